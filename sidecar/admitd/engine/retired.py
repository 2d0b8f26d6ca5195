"""Definitions that a new snapshot replaced, so that their running calls can still complete."""

from contextlib import suppress

from admitd.admission.record import DecisionRecord
from admitd.contracts.errors import Denial
from admitd.engine.keeper import Keeper
from admitd.registry.registry import Tool
from admitd.snapshot.snapshot import Snapshot

_KEPT = 1024


class RetiredTools:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._seen = keeper, keeper.latest
        self._texts: dict[str, str] = {}
        """By digest, oldest first."""
        self._called: set[tuple[str, str]] = set()
        """Names and versions that were called under an earlier snapshot, and are unchanged."""
        keeper.on_change.append(self._note_change)

    def tool_of(self, record: DecisionRecord) -> Tool | None:
        """Return the definition that a call was admitted under, or else today's of its version."""
        # Not `current`: a tool that has run is completed even under an expired snapshot.
        tool = _find(self._keeper.latest, record.tool, record.version)
        if tool and tool.digest == record.definition_digest:
            return tool
        text = self._texts.get(record.definition_digest)
        return Tool(text) if text else tool

    def _note_change(self) -> None:
        before, self._seen = self._seen, self._keeper.latest
        for tool in before.registry.tools if before else ():
            # A schema is compiled at the first call, so a tool without one has no running call.
            if "input_validator" in vars(tool) or (tool.name, tool.version) in self._called:
                self._called.add((tool.name, tool.version))
                successor = _find(self._seen, tool.name, tool.version)
                if successor is None or successor.text != tool.text:
                    self._retire(tool)

    def _retire(self, tool: Tool) -> None:
        self._called.discard((tool.name, tool.version))
        self._texts.pop(tool.digest, None)
        self._texts[tool.digest] = tool.text
        if len(self._texts) > _KEPT:
            del self._texts[next(iter(self._texts))]


def _find(snapshot: Snapshot | None, name: str, version: str) -> Tool | None:
    with suppress(Denial):
        return snapshot.registry.find(name, version) if snapshot else None
    return None
