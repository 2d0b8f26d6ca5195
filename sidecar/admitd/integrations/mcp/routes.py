"""Matches signed tools with what the servers offer now. Only a match is ever listed or run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from admitd.client.values import Tool
from admitd.contracts.errors import AdmitdError
from admitd.integrations.mcp.upstream import Upstream
from admitd.registry.definitions import Source, parse_definition


class NotOffered(AdmitdError):
    """The tool is not one of these servers'."""


class Withheld(AdmitdError):
    """The tool may be one of theirs, but cannot be trusted to be what was signed."""


class Down(Withheld):
    """Its server does not answer."""


@dataclass(frozen=True, slots=True)
class Route:
    upstream: Upstream
    name: str


class Routes:
    def __init__(self, upstreams: Sequence[Upstream]) -> None:
        """Only a lone upstream may be without a name."""
        self.upstreams = upstreams
        self._sources: list[Source] = []
        self._guesses: list[str] = []

    def learn(self, tools: Sequence[Tool]) -> None:
        """Take the caller's tools, and work out which of their servers an unnamed one is."""
        self._sources = [source for tool in tools if (source := _source(tool))]
        if self.upstreams[0].name:
            return
        offers = self.upstreams[0].offers
        named = [source for source in self._sources if source.name in offers]
        alike = [source for source in named if offers[source.name] == source.digest]
        ranks = Counter(server for server, _ in {(s.server, s.name) for s in alike or named})
        self._guesses = sorted(s for s in ranks if ranks[s] == max(ranks.values()))

    def candidates(self, tool: Tool) -> Sequence[Upstream]:
        source = _source(tool)
        return [each for each in self.upstreams if source is None or self._is_from(source, each)]

    def find(self, tool: Tool) -> Route:
        """Raises NotOffered or Withheld."""
        source, candidates = _source(tool), self.candidates(tool)
        name = source.name if source else tool.name
        offering = [each for each in candidates if name in each.offers and not each.fault]
        if not offering and (faults := [each.fault for each in candidates if each.fault]):
            raise Down(faults[0])
        if not offering:
            raise NotOffered(tool.name)
        upstream, *others = offering
        if others:
            raise Withheld(f"it has no `source`, and {upstream} and {others[0]} both offer it")
        if source is None:
            # The imported tool has the digest and the rules. A namesake must not lead around them.
            if any(s.name == name and self._is_from(s, upstream) for s in self._sources):
                raise NotOffered(tool.name)
        elif len(self._guesses) > 1:
            servers = " or ".join(self._guesses)
            raise Withheld(f"the server could be the registry's {servers}: name it with --server")
        elif upstream.offers[name] != source.digest:
            raise Withheld(
                "the server's definition has changed since it was imported, and needs a review"
            )
        return Route(upstream, name)

    def _is_from(self, source: Source, upstream: Upstream) -> bool:
        if upstream.name:
            return source.server == upstream.name
        # Deferred tools are in no list, so there may be nothing to guess from.
        return source.server in self._guesses or not self._guesses


def _source(tool: Tool) -> Source | None:
    return parse_definition(tool.definition_json).source
