"""What the rules can read about one call."""

from collections.abc import Collection
from typing import Any

from admitd.contracts.pointers import parse_selector, select
from admitd.contracts.types import Caller, JsonObject
from admitd.policy.errors import CannotTell
from admitd.policy.paths import normalise
from admitd.registry.definitions import Definition

VARIABLES = ("args", "paths", "facts", "caller", "tool", "session")
_STATED = ("project", "subject", "session", "on_behalf_of", "cwd", "agent_type")
CALLER_FIELDS = (*_STATED, "role")


class Scope:
    """The variables of one call. Each is worked out when a rule first reads it."""

    __slots__ = (
        "_completed",
        "_definition",
        "_facts",
        "_labels",
        "_role",
        "arguments",
        "caller",
        "memo",
    )

    def __init__(
        self,
        definition: Definition,
        caller: Caller,
        arguments: JsonObject,
        facts: JsonObject,
        role: str = "",
        labels: Collection[str] = (),
        completed: Collection[str] = (),
    ) -> None:
        self._definition = definition
        self.caller = caller
        self.arguments = arguments
        self._facts = facts
        self._role = role
        self._labels = labels
        self._completed = completed
        self.memo: dict[Any, Any] = {}
        """Work that the rules of this call share: converted variables, parsed lines."""

    def variable(self, name: str) -> Any:
        """Return one of VARIABLES as plain JSON. Reading `paths` may raise CannotTell."""
        match name:
            case "args":
                return self.arguments
            case "facts":
                return self._facts
            case "paths":
                return self._paths()
            case "caller":
                return self._caller()
            case "tool":
                return self._tool()
        return {
            "id": self.caller.session,
            "labels": sorted(self._labels),
            "completed": sorted(self._completed),
        }

    def _paths(self) -> list[str]:
        found = []
        for selector in self._definition.paths:
            steps = parse_selector(selector)
            values = [value for _, value in select(self.arguments, steps)]
            for value in values or filter(None, self._definition.defaults_at(steps)):
                for path in value if isinstance(value, list) else [value]:
                    if isinstance(path, str):
                        found.append(normalise(path, self.caller.cwd))
                    elif path is not None:
                        raise CannotTell("a path argument is not text")
        return found

    def _caller(self) -> JsonObject:
        stated = {name: getattr(self.caller, name) for name in _STATED}
        return {**stated, "role": self._role}

    def _tool(self) -> JsonObject:
        definition = self._definition
        return {
            "name": definition.name,
            "version": definition.version,
            "effect": definition.effect,
            "risk": definition.risk,
            "level": definition.required_level,
            "labels": sorted(definition.labels),
            "permissions": sorted(definition.permissions),
        }
