"""Searches a text for all the patterns and detectors of a tool's redactions, in linear time."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import re2  # type: ignore[import-untyped]

from admitd.policy.definitions import Redaction
from admitd.policy.detectors import DETECTORS, SECRET_MEMBER, Detector, Span
from admitd.policy.errors import CannotTell

escape = re2.escape


def compile_pattern(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error:
        raise CannotTell("a pattern does not compile") from None


class SecretPatterns:
    """All the patterns of a tool. One pass tells which of them need a pass of their own."""

    def __init__(self, entries: tuple[Redaction, ...]) -> None:
        self._each: list[tuple[str, Any, Detector, bool]] = []
        self._set = re2.Set.SearchSet()
        for entry in entries:
            own = [(Detector(pattern), False) for pattern in entry.patterns]
            own += [(SECRET_MEMBER, False)] if "password" in entry.detect else []
            for detector, grouped in own + [(DETECTORS[name], True) for name in entry.detect]:
                self._each.append((entry.id, compile_pattern(detector.pattern), detector, grouped))
                self._set.Add(f"(?m){detector.pattern}".encode())
        # It always matches, so that a search that ran out of memory is not taken for a clean text.
        # An empty pattern would do so at each byte, which takes three times as long.
        self._set.Add(rb"\A")
        try:
            self._set.Compile()
        except re2.error:
            self._set = None

    def find(
        self, data: bytes, member_text: Callable[[int], Iterator[Span]] | None = None
    ) -> Iterator[tuple[str, Span | None]]:
        """Yield each secret. None is a match that was not one, so that time can be kept.

        For JSON, `member_text` finds the value that belongs to a name.
        """
        hits = self._each and self._set and self._set.Match(data)
        for n, (entry_id, pattern, detector, grouped) in enumerate(self._each):
            if hits and n not in hits:
                continue
            for match in pattern.finditer(data):
                yield entry_id, None
                start, end = match.span((grouped and match.lastindex) or 0)
                if detector is not SECRET_MEMBER and end > start:
                    yield from ((entry_id, span) for span in detector.check(data, start, end))
                elif detector is SECRET_MEMBER and member_text:
                    yield from ((entry_id, span) for span in member_text(start))


patterns_of = lru_cache(maxsize=64)(SecretPatterns)
