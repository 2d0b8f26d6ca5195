"""What a call must have to itself, or have a share of, while it runs."""

import hashlib
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from admitd.admission.plan import Action
from admitd.contracts.canonical import canonical
from admitd.contracts.pointers import Path, parse_selector, select
from admitd.policy.errors import CannotTell
from admitd.policy.paths import normalise

_UNBOUNDED = 1 << 40


class Share(Struct, frozen=True, gc=False):
    """A call takes `weight` of a resource that has `capacity`."""

    resource: str
    weight: int = 1
    capacity: int = 1
    is_lock: bool = False


Claim = tuple[tuple[Share, ...], ...]
"""Shares in stages, narrowest scope first. All are granted at once."""


def claim_of(action: Action, cwd: str, capacity: Mapping[str, int], tenant: str = "") -> Claim:
    """A `tenant` has locks of its own. Projects with an entry of their own share theirs."""
    definition, session = action.tool.outline, action.session_key
    weight = _UNBOUNDED if definition.parallelism == "exclusive" else 1
    values = sorted(set(_lock_values(action, cwd)))
    locks = tuple(Share(f"lock {value}{tenant}", is_lock=True) for value in values)
    # A call that leaves out all of its lock arguments might touch anything.
    serial = not definition.concurrency_safe and not locks
    slots = capacity.get(definition.effect)
    return (
        (Share(f"session {session}", weight, _UNBOUNDED),),
        (Share(f"tool {session} {definition.name}"),) if serial else locks,
        (Share(f"effect {definition.effect}", 1, slots),) if slots else (),
    )


def _lock_values(action: Action, cwd: str) -> Iterator[str]:
    definition = action.tool.outline
    if not definition.lock:
        return
    paths = {place for place, _ in _values(action, definition.paths)}
    for place, value in _values(action, definition.lock):
        if isinstance(value, str) and (place in paths or value.startswith("/")):
            value = _path(value, cwd)
        # Hashed, since a value can be large. The id 7 and the id "7" are one lock.
        text = value.encode() if isinstance(value, str) else canonical(value, big_integers=True)
        yield hashlib.sha256(text).hexdigest()


def _values(action: Action, selectors: tuple[str, ...]) -> Iterator[tuple[Path, Any]]:
    """Yield what the selectors reach; a list stands for its elements."""
    for steps in map(parse_selector, selectors):
        for place, value in list(select(action.arguments, steps)) or _default(action, steps):
            if isinstance(value, list):
                yield from select(value, ("*",), place)
            elif value is not None:
                yield place, value


def _default(action: Action, steps: tuple[str, ...]) -> list[tuple[Path, Any]]:
    """The tool fills in an absent argument, and then touches what its default names."""
    return [(steps, value) for value in action.tool.outline.defaults_at(steps)]


def _path(path: str, cwd: str) -> str:
    try:
        return normalise(path, cwd)
    except CannotTell:
        return posixpath.normpath(path)
