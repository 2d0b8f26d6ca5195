"""Cuts English and Chinese text, and identifiers, into the terms that search compares."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

import Stemmer  # type: ignore[import-not-found]

# Han, kana and hangul: scripts whose words are found by pairs of characters, not by spaces.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U000323af"
UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(f"[^\\W_{_UNSPACED}]{{1,64}}")
_SEAM = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{2})(?=[0-9])")
_ACCENT = re.compile("[\u0300-\u036f]")

# Words of grammar. Particles such as `up` and `off` stay: they tell one tool from its opposite.
_GRAMMAR = """
a about also am an and any are as at be because been being both but by can could d did do does doing
don each for from had has have having he hello her here hers hey hi him his how i if in into is it
its just kindly ll m may me might mine must my myself need of or our ours please re s shall she
should so some such t than thank thanks that the their theirs them then there these they this those
through to too us ve very want was we were what when where which while who whom whose why will with
would you your yours
"""
_STOP_WORDS = frozenset(_GRAMMAR.split())
_STOP_CHARACTERS = frozenset("的了吗呢吧啊我你您他她它们这那是和与或及把请很也")


def terms(text: str) -> list[str]:
    """Return stems of words, and single characters and pairs of Chinese, repeats included."""
    if text.isascii():
        return list(chain.from_iterable(map(_word_terms, _WORD.findall(text))))
    text = _plain(text)
    found = list(chain.from_iterable(map(_word_terms, _WORD.findall(text))))
    for run in UNSPACED_RUN.findall(text):
        found += [char for char in run if char not in _STOP_CHARACTERS]
        found += map(str.__add__, run, run[1:])
    return found


def spelling(name: str) -> str:
    """Return what `read_file`, `ReadFile` and `read file` have in common."""
    return "".join(filter(str.isalnum, _plain(name).casefold()))


def spaced(name: str) -> str:
    """Write an identifier as words."""
    return _SEAM.sub(" ", re.sub(r"[_.-]+", " ", name))


def _plain(text: str) -> str:
    """Fold full-width forms and accents."""
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


@lru_cache(maxsize=16_384)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = _SEAM.split(word)
    if len(parts) > 1:
        parts.append(word)  # `GitHub` is also `github`
    kept = [part for part in map(str.casefold, parts) if part not in _STOP_WORDS]
    # A stemmer holds state, so threads cannot share one.
    return tuple(Stemmer.Stemmer("english", 0).stemWords(kept))
