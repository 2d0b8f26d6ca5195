"""Reads text as people really save it."""

import codecs

from admitd.contracts.errors import AdmitdError

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


class EncodingError(AdmitdError):
    def __init__(self, line: int, encoding: str) -> None:
        super().__init__(f"this is not {encoding.upper()} text: save the file as UTF-8")
        self.line = line


def decode_text(data: bytes) -> str:
    """Decode UTF-8, -16 or -32, with or without a byte order mark, and end all lines with LF."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise EncodingError(line, encoding.removesuffix("-sig")) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Our formats begin with an ASCII character, so a NUL beside it gives UTF-16 away.
    if data[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if data[1:2] == b"\0" else "utf-8"
