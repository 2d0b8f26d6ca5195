"""Roles, projects, rules and limits, as they are written and signed."""

from typing import Annotated, Literal

from msgspec import Meta

from admitd.contracts import durations
from admitd.contracts.types import Effect, Level
from admitd.registry.definitions import Record, Word

Subject = Annotated[str, Meta(pattern=r"^(?:user:.|agent:.|service:.|\*)", max_length=256)]


class Role(Record, frozen=True, cache_hash=True):
    level: Level = "read"
    permissions: tuple[Word, ...] = ()


class Project(Record, frozen=True):
    bindings: dict[Subject, Word] = {}
    archived: bool = False
    unmatched: Literal["default", "deny"] = "default"
    unattended: bool = False
    host_approval: bool = False


class Selector(Record, frozen=True, kw_only=True, rename={"excepted": "except"}):
    """Picks tools. `tools` and `effects` must both fit, and one that is empty fits all."""

    id: Word
    tools: tuple[Word, ...] = ()
    effects: tuple[Effect, ...] = ()
    excepted: tuple[Word, ...] = ()
    message: str = ""


class Rule(Selector, frozen=True, kw_only=True):
    when: str = ""
    then: Literal["deny", "ask", "allow"]
    shadow: bool = False


class Limit(Selector, frozen=True, kw_only=True):
    per: Literal["session", "subject", "project"]
    key: str = ""
    window: Annotated[str, Meta(pattern=durations.PATTERN)]
    max: Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0)]
    amount: str = ""
    then: Literal["deny", "ask"] = "deny"
