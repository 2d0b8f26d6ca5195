"""JSON as one text to search, whose parts can then be changed in place."""

import re
from collections.abc import Callable, Iterable, Iterator

import msgspec
import orjson

from admitd.policy.detectors import Span

_MARK = b"\x7f"
"""Stands between two parts. A JSON string may hold it as it is, and seldom does."""
_OWN_MARK = re.compile(rb"\x7f|\\u007[fF]")
_VALUE = re.compile(rb"\x7f\s*:\s*\x7f([^\x7f]+)")
_JSON_START = re.compile(rb'\x7f\s*[{["]')


class JsonParts:
    """A part is a string or what lies between two strings, and is given as a span of `lines`.

    No list of the parts is made, which would take longer than the search.
    """

    def __init__(self, text: str) -> None:
        """`text` is valid JSON. Raises msgspec.DecodeError if it has half a surrogate pair."""
        self._text, self._data, self._last = text, text.encode(), (0, -1)
        self._written = written = self._data
        """Of the same length, but each quote that is left begins or ends a string."""
        if escaped := b"\\" in written:  # JSON has no raw control character, so these are free
            self._written = written = written.replace(b"\\\\", b"\1\1").replace(b'\\"', b"\1\2")
        has_own = _MARK in written or (escaped and b"\\u007" in written)
        self._marked = _read(_OWN_MARK.sub(b"_", written) if has_own else written)
        """Like `lines`, with the mark between two parts and nowhere else."""
        self.lines = self._marked.replace(_MARK, b"\n")
        """The JSON with its escapes undone, and a line end for each quote around a string."""
        if has_own:
            self.lines = _read(written.replace(b'"', b"\\n"))

    def touched_by(self, start: int, end: int) -> Iterator[Span]:
        """A line end belongs to the part before it."""
        marked = self._marked
        while start < end:
            if not self._last[0] <= start <= self._last[1]:  # one long string may hold thousands
                self._last = marked.rfind(_MARK, 0, start) + 1, _end(marked, _MARK, start)
            start = self._last[1] + 1
            yield self._last

    def like_json(self) -> Iterator[Span]:
        """Yield each string that begins as JSON does, and holds a quote."""
        marked = self._marked
        for match in _JSON_START.finditer(marked) if b'"' in marked else ():
            start, end = match.start() + 1, _end(marked, _MARK, match.end())
            if marked.find(b'"', start, end) >= 0:
                yield start, end

    def member_text(self, offset: int) -> Iterator[Span]:
        """If the offset is in a member's name, and its value is text, yield that."""
        if match := _VALUE.match(self._marked, _end(self._marked, _MARK, offset)):
            yield match.span(1)

    def changed(self, parts: Iterable[Span], change: Callable[[Span, bool], str]) -> str:
        """Return the JSON, as written but for these parts. `change` is told if one is a string."""
        if not (parts := sorted(parts)):
            return self._text
        data, written = self._data, self._written
        is_longer = len(written) > len(self.lines)
        kept: list[bytes] = []
        done = at = passed = number = 0
        for start, end in parts:
            number += (ahead := self._marked.count(_MARK, passed, start))
            # As written, the way there is at least as long as it is without the escapes.
            at, earlier = at + start - passed, at
            for _ in range(ahead - written.count(b'"', earlier, at) if is_longer else 0):
                at = written.index(b'"', at) + 1
            text = change((start, end), is_string := number % 2 == 1)
            kept += data[done:at], orjson.dumps(text)[1:-1] if is_string else text.encode()
            done, passed = _end(written, b'"', at), start
        return b"".join([*kept, data[done:]]).decode()


def _read(written: bytes) -> bytes:
    """Put marks for the quotes, and undo the escapes by reading all of it as one string."""
    data = written.replace(b'"', _MARK).replace(b"\1", b"\\").replace(b"\2", b'"')
    if b"\\" not in data:
        return data
    for raw, escape in ((b"\n", b"\\n"), (b"\r", b"\\r"), (b"\t", b"\\t")):
        data = data.replace(raw, escape)
    return msgspec.json.decode(b'"%b"' % data, type=str).encode()


def _end(data: bytes, byte: bytes, start: int) -> int:
    return len(data) if (at := data.find(byte, start)) < 0 else at
