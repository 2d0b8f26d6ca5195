"""Scores tools by the words of a query, with BM25F."""

import math
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from sys import intern
from typing import Any

from admitd.discovery.words import terms
from admitd.registry.definitions import Definition

# What one occurrence of a term counts for. The ceilings keep the order of the fields: no amount of
# repeating in descriptions outweighs a keyword, and no keyword with them outweighs an alias.
_ALIAS, _KEYWORD, _NAME, _DESCRIPTION, _PARAMETER = 8.0, 3.5, 2.5, 1.0, 0.4
_DESCRIPTION_CEILING, _PARAMETER_CEILING = 2.5, 0.8
# BM25's usual constants: how soon repeats stop counting, and how much length counts against a text.
_K1, _B = 1.2, 0.75
_FIELDS = ("alias", "keyword", "name", "description", "parameter")
_FIELD_CHARS = 8192
_QUERY_TERMS = 256
# A term that begins another, or that another begins, counts for this much of an equal one.
_RELATED = 0.4
_PREFIX_CHARS = 4
_LONGER_TERMS = 16


class _Postings:
    """The tools that hold one term, its weight in each, and the weightiest field that it is in."""

    __slots__ = ("fields", "tools", "weights")

    def __init__(self) -> None:
        self.tools = array("I")
        self.weights = array("f")
        self.fields = bytearray()


class WordScores:
    """How well each tool fits one query. A tool that the caller cannot see may have a score too."""

    def __init__(self, size: int, found: Sequence[tuple[float, _Postings]]) -> None:
        self._found = found
        self.scores = scores = [0.0] * size
        for rarity, postings in found:
            for tool, weight in zip(postings.tools, postings.weights, strict=True):
                scores[tool] += rarity * weight

    def field(self, tool: int) -> str:
        """Name the field that gave the tool most of its score."""
        shares = [0.0] * len(_FIELDS)
        for rarity, postings in self._found:
            at = bisect_left(postings.tools, tool)
            if at < len(postings.tools) and postings.tools[at] == tool:
                shares[postings.fields[at]] += rarity * postings.weights[at]
        return _FIELDS[shares.index(max(shares))]


class WordIndex:
    """Names tools by position. `visible` has a byte for each: 1 if the caller may find it."""

    def __init__(self, definitions: Sequence[Definition]) -> None:
        self._size = len(definitions)
        descriptions = [_terms_of(definition.description) for definition in definitions]
        parameters = [_terms_of(" ".join(_texts(d.input_schema))) for d in definitions]
        usual_description, usual_parameters = _mean_length(descriptions), _mean_length(parameters)
        index: defaultdict[str, _Postings] = defaultdict(_Postings)
        for tool, definition in enumerate(definitions):
            fields = (
                dict.fromkeys(terms(" ".join(definition.aliases)), _ALIAS),
                dict.fromkeys(terms(" ".join(definition.keywords)), _KEYWORD),
                dict.fromkeys(terms(definition.name), _NAME),
                _counts(descriptions[tool], usual_description, _DESCRIPTION, _DESCRIPTION_CEILING),
                _counts(parameters[tool], usual_parameters, _PARAMETER, _PARAMETER_CEILING),
            )
            totals: dict[str, float] = {}
            for field, counts in enumerate(fields):
                for term, count in counts.items():
                    if term in totals:
                        totals[term] += count
                    else:
                        totals[term] = count
                        index[term].fields.append(field)
            for term, count in totals.items():
                postings = index[term]
                postings.tools.append(tool)
                postings.weights.append(_saturated(count))
        self._index = dict(index)
        self._vocabulary = sorted(index)

    def score(self, query: str, visible: bytes) -> WordScores:
        total = visible.count(1)

        def holders(term: str) -> int:
            """Count only visible tools, so that a score betrays no other tool's words."""
            tools = self._index[term].tools if term in self._index else ()
            return len(tools) if total == self._size else sum(map(visible.__getitem__, tools))

        found = []
        for term, repeats in islice(Counter(terms(query)).items(), _QUERY_TERMS):
            forms = {form: n for form in (term, *self._relatives(term)) if (n := holders(form))}
            family = min(total, sum(forms.values()))
            for form, count in forms.items():
                weight = (
                    _rarity(count, total) if form == term else _RELATED * _rarity(family, total)
                )
                found.append((weight * _saturated(repeats), self._index[form]))
        return WordScores(self._size, found)

    def _relatives(self, term: str) -> list[str]:
        """Return what stemming leaves apart: `repo` and `repository`, `finance` and `financial`."""
        if len(term) < _PREFIX_CHARS or not term.isalpha():
            return []
        first = bisect_left(self._vocabulary, term)
        longer = [w for w in self._vocabulary[first : first + _LONGER_TERMS] if w.startswith(term)]
        return longer + [term[:end] for end in range(_PREFIX_CHARS, len(term))]


def _rarity(holders: int, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def _saturated(count: float) -> float:
    return count * (_K1 + 1) / (count + _K1)


def _terms_of(text: str) -> list[str]:
    # Every tool's terms are held until the mean length is known: share the equal ones.
    return list(map(intern, terms(text[:_FIELD_CHARS])))


def _mean_length(texts: Sequence[list[str]]) -> float:
    lengths = [len(text) for text in texts if text]
    return sum(lengths) / len(lengths) if lengths else 1.0


def _counts(text: list[str], usual: float, weight: float, ceiling: float) -> dict[str, float]:
    each = weight / (1 - _B + _B * len(text) / usual)
    return {term: min(count * each, ceiling) for term, count in Counter(text).items()}


def _texts(schema: Any) -> Iterator[str]:
    """Yield the names, descriptions and allowed values of the parameters, outermost first."""
    queue = [schema]
    for node in queue:
        if not isinstance(node, dict):
            continue
        for keyword, value in node.items():
            if keyword in ("description", "const") and isinstance(value, str):
                yield value
            elif keyword == "items":
                queue.append(value)
            elif isinstance(value, list):
                if keyword == "enum":
                    yield from (item for item in value if isinstance(item, str))
                elif keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
                    queue += value
            elif isinstance(value, dict) and keyword in ("properties", "$defs", "definitions"):
                queue += value.values()
                if keyword == "properties":
                    yield from value
