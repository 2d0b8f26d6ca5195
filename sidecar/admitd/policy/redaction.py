"""Masks fields and patterns in a result, in plain text and in JSON at any depth of quoting."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import orjson

from admitd.contracts.pointers import MASK, children, parse_selector
from admitd.contracts.sizes import MIB
from admitd.policy.definitions import Redaction
from admitd.policy.detectors import Span
from admitd.policy.errors import CannotTell
from admitd.policy.json_parts import JsonParts
from admitd.policy.secret_patterns import compile_pattern, escape, patterns_of

_MAX_SECONDS = 0.2
"""Of CPU time, for one result."""
_MAX_JSON_CHARS = 4 * MIB
_MAX_QUOTING = 16
_TELLING_CHARS = 6
"""A field's value is masked wherever else it stands. A shorter one only in plain text."""
_NUMBER = re.compile(rb"-?[0-9][0-9.eE+-]*")
_NUMBER_BYTES = b"0123456789+-.eE"


class Redactor:
    """For one result. A method raises CannotTell if it cannot be sure to have masked everything."""

    def __init__(self, entries: tuple[Redaction, ...]) -> None:
        self.counts: Counter[str] = Counter()
        """By entry."""
        self._patterns, self._deadline = patterns_of(entries), time.thread_time() + _MAX_SECONDS
        self._earliest_end = time.monotonic() + _MAX_SECONDS
        self._fields = [(each.id, parse_selector(f)) for each in entries for f in each.fields]
        self._values: dict[str, set[str]] = {}
        """By entry: what its fields held."""

    def output(self, text: str) -> str:
        """Mask structured output. Call it before `text`, which masks the same values."""
        if (masked := self._json(text, 0)) is None:
            raise CannotTell("its structured output is too large or is not JSON")
        return masked

    def text(self, text: str, whole: bool = True) -> str:
        if _is_like_json(text):
            if whole and (masked := self._json(text, 0)) is not None:
                return masked
            if self._fields and (not whole or len(text) > _MAX_JSON_CHARS):
                raise CannotTell("its JSON is too large to find the fields in")
        if len(text) <= _MAX_JSON_CHARS and (self._fields or "\\" in text):
            text = self._json_lines(text)
        data = text.encode()
        spans = self._spans(data)
        return _masked(data, spans).decode(errors="replace") if spans else text

    def _json_lines(self, text: str) -> str:
        lines = text.split("\n") if "\n{" in text or text.startswith("{") else [text]
        for n, line in enumerate(lines):
            if line.startswith("{") and (self._fields or "\\" in line):
                lines[n] = self._json(line, 0) or line
        return "\n".join(lines)

    def _json(self, text: str, depth: int) -> str | None:
        """Return None if it is not JSON. All that is not masked stays as it was written."""
        self._keep_time()
        if depth > _MAX_QUOTING:
            raise CannotTell("it holds JSON that is quoted too deeply")
        if len(text) > _MAX_JSON_CHARS:
            return None
        try:
            msgspec.json.decode(text, type=msgspec.Raw)
            text = self._without_fields(text, self._fields) if self._fields else text
            parts = JsonParts(text)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None
        if quoted := dict(self._in_quoted_json(parts, depth)):
            parts = JsonParts(parts.changed(quoted, lambda part, _: quoted[part]))
        return self._in_parts(parts)

    def _in_quoted_json(self, parts: JsonParts, depth: int) -> Iterator[tuple[Span, str]]:
        for start, end in parts.like_json():
            text = parts.lines[start:end].decode()
            if (masked := self._json(text, depth + 1) or text) != text:
                yield (start, end), masked

    def _in_parts(self, parts: JsonParts) -> str:
        """Search all the strings, and what is between them, as one text with a line for each."""
        within: dict[Span, list[Span]] = {}
        for start, end in self._spans(parts.lines, parts):
            self._keep_time()
            for part in parts.touched_by(start, end):
                within.setdefault(part, []).append((max(start - part[0], 0), end - part[0]))

        def change(part: Span, is_string: bool) -> str:
            data, found = parts.lines[part[0] : part[1]], within[part]
            masked = (
                _masked(data, found) if is_string else _masked(data, _numbers(data, found), '"')
            )
            return masked.decode(errors="replace")

        return parts.changed(within, change)

    def _without_fields(self, text: str, fields: list[tuple[str, tuple[str, ...]]]) -> str:
        before, value = self.counts.total(), msgspec.json.decode(text)
        for entry_id, steps in fields:
            self._mask_field(entry_id, value, steps)
        if self.counts.total() == before:
            return text
        compact = msgspec.json.encode(value)
        return msgspec.json.format(compact, indent=2 if "\n" in text.strip() else -1).decode()

    def _mask_field(self, entry_id: str, value: Any, steps: Sequence[str]) -> None:
        for key, child in children(value, steps[0]):
            if len(steps) == 1 and child not in (None, MASK):
                self._values.setdefault(entry_id, set()).update(_leaves(child))
                value[key] = MASK
                self.counts[entry_id] += 1
            elif len(steps) > 1 and isinstance(child, str) and _is_like_json(child):
                with suppress(msgspec.DecodeError):
                    value[key] = self._without_fields(child, [(entry_id, tuple(steps[1:]))])
            elif len(steps) > 1:
                self._mask_field(entry_id, child, steps[1:])

    def _spans(self, data: bytes, parts: JsonParts | None = None) -> list[Span]:
        """Return what to mask, in order and with no overlap. Plain text has no `parts`."""
        found = []
        for entry_id, span in (
            *self._timed(self._patterns.find(data, parts.member_text if parts else None)),
            *self._timed(self._field_spans(data, plain=parts is None)),
        ):
            if data[span[0] : span[1]].strip(b'"') != MASK.encode():
                found.append((*span, entry_id))
        spans: list[Span] = []
        for start, end, entry_id in sorted(found):
            if spans and start < spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
                self.counts[entry_id] += 1
        return spans

    def _field_spans(self, data: bytes, plain: bool) -> Iterator[tuple[str, Span | None]]:
        for entry_id, values in self._values.items():
            spelt = {s for each in values for s in (each, orjson.dumps(each).decode()[1:-1])}
            literals = [
                escape(s) for s in sorted(spelt, key=len, reverse=True) if len(s) >= _TELLING_CHARS
            ]
            literals += [
                rf"\b{escape(s)}\b" for s in spelt if plain and 3 <= len(s) < _TELLING_CHARS
            ]
            for match in compile_pattern("|".join(literals)).finditer(data) if literals else ():
                yield entry_id, match.span()
        # JSON inside other text has no known root, so there a field goes by its name alone.
        for entry_id, steps in self._fields if plain else ():
            if steps[-1] != "*" and steps[-1].encode() in data:
                member = rf'"{escape(steps[-1])}"\s*:\s*(?:"((?:[^"\\]|\\.)+)|(-?\d[\d.eE+-]*))'
                for match in compile_pattern(member).finditer(data):
                    yield entry_id, match.span(match.lastindex)

    def _timed(self, found: Iterator[tuple[str, Span | None]]) -> Iterator[tuple[str, Span]]:
        for entry_id, span in found:
            self._keep_time()
            if span:
                yield entry_id, span

    def _keep_time(self) -> None:
        # The first clock is ten times as cheap to read, and cannot be the slower one.
        if time.monotonic() > self._earliest_end and time.thread_time() > self._deadline:
            raise CannotTell("it takes too long to mask")


def _is_like_json(text: str) -> bool:
    return text[:256].lstrip().startswith(("{", "[", '"'))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _numbers(data: bytes, spans: list[Span]) -> list[Span]:
    """Widen each span to the JSON numbers that it touches."""
    found: dict[Span, None] = {}
    for start, end in spans:
        while start and data[start - 1] in _NUMBER_BYTES:
            start -= 1
        for match in _NUMBER.finditer(data, start):
            if match.start() >= end:
                break
            found[match.span()] = None
    return list(found)


def _masked(data: bytes, spans: list[Span], quote: str = "") -> bytes:
    kept, at = [], 0
    for start, end in spans:
        kept.append(data[at:start])
        at = end
    return f"{quote}{MASK}{quote}".encode().join([*kept, data[at:]])
