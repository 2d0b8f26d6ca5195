"""JSON as one text to search, whose parts can then be changed in place."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from json.decoder import scanstring  # type: ignore[attr-defined]

import orjson

from admitd.policy.detectors import Span

_VALUE = re.compile(rb'"\s*:\s*"([^"]+)')


class JsonParts:
    """A part is a string or what lies between two strings, and is given as a span of `lines`.

    No list of the parts is made, which would take longer than the search.
    """

    def __init__(self, text: str) -> None:
        """`text` is valid JSON. Raises UnicodeError if it has half a surrogate pair."""
        self._text, self._data, self._escaped = text, text.encode(), "\\" in text
        self._last = 0, -1
        if self._escaped:  # so that each quote that is left begins or ends a string
            self._spelt = text.replace("\\\\", "\\u005c").replace('\\"', "\\u0022")
            self.lines = _read(self._spelt.replace('"', "\n"))
        else:
            self.lines = self._data.replace(b'"', b"\n")
        """The JSON with its escapes undone, and a line end for each quote around a string."""

    def touched_by(self, start: int, end: int) -> Iterator[Span]:
        """A line end belongs to the part before it."""
        while start < end:
            if not self._last[0] <= start <= self._last[1]:  # one long string may hold thousands
                self._last = self._quotes.rfind(b'"', 0, start) + 1, _end(self._quotes, start)
            start = self._last[1] + 1
            yield self._last

    def with_quotes(self) -> Iterator[Span]:
        """Yield each string that holds a quote."""
        after = 0
        while (at := self.lines.find(b'"', after)) >= 0:
            [(start, after)] = self.touched_by(at, at + 1)
            yield start, after

    def member_text(self, offset: int) -> Iterator[Span]:
        """If the offset is in a member's name, and its value is text, yield that."""
        if match := _VALUE.match(self._quotes, _end(self._quotes, offset)):
            yield match.span(1)

    def changed(self, parts: Iterable[Span], change: Callable[[Span, bool], str]) -> str:
        """Return the JSON, as written but for these parts. `change` is told if one is a string."""
        if not (parts := sorted(parts)):
            return self._text
        data = self._data
        written = data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if self._escaped else data
        kept: list[bytes] = []
        done = at = passed = number = 0
        for start, end in parts:
            number += (ahead := self._quotes.count(b'"', passed, start))
            # As written, the way there is at least as long as it is without the escapes.
            at, earlier = at + start - passed, at
            for _ in range(ahead - written.count(b'"', earlier, at) if self._escaped else 0):
                at = written.index(b'"', at) + 1
            text = change((start, end), is_string := number % 2 == 1)
            kept += data[done:at], orjson.dumps(text)[1:-1] if is_string else text.encode()
            done, passed = _end(written, at), start
        return b"".join([*kept, data[done:]]).decode()

    @cached_property
    def _quotes(self) -> bytes:
        """Like `lines`, with a quote between two parts and nowhere else."""
        if not self._escaped:
            return self._data
        return _read(self._spelt.replace("\\u0022", "_").replace('"', '\\"'))


def _read(text: str) -> bytes:
    """Undo the escapes of one long string, which may hold raw line ends."""
    read: str = scanstring(text + '"', 0, False)[0]
    return read.encode()


def _end(data: bytes, start: int) -> int:
    return len(data) if (at := data.find(b'"', start)) < 0 else at
