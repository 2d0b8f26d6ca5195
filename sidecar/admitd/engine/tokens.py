"""Turns a token into a verified caller or actor, before anything is decided.

The code that reads tokens is loaded only once a snapshot lists an issuer.
"""

import asyncio
import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from admitd.contracts.errors import ForbiddenError
from admitd.contracts.types import Caller, Pin, is_subject
from admitd.engine.actors import Actor
from admitd.engine.snapshots.reloader import Reloader
from admitd.policy.definitions import Issuer
from admitd.policy.identity import Identity, TokenError, with_identity
from admitd.state.clock import Clock

if TYPE_CHECKING:
    from admitd.engine.issuers import Issuers, Passed

_RECENT_CALLERS = 256
_FIRST_KEYS_SECONDS = 3
"""How long a start waits for the issuers."""


class Tokens:
    def __init__(
        self,
        reloader: Reloader,
        clock: Clock,
        ca: Path | None = None,
        token_files: Mapping[str, Path] | None = None,
    ) -> None:
        """`ca` and `token_files`, by origin, are for fetching the issuers' keys."""
        self._reloader, self._clock = reloader, clock
        self._ca, self._token_files = ca, token_files or {}
        self._listed: tuple[Issuer, ...] = ()
        self._issuers: Issuers | None = None
        self._recent: dict[Hashable, tuple[Caller, Passed]] = {}
        reloader.on_change.append(self._follow)
        self._follow()

    async def wait_for_keys(self) -> None:
        """Give the issuers a moment, so that the first callers find their keys."""
        end = time.monotonic() + _FIRST_KEYS_SECONDS
        for source in list(self._issuers.fetched.values() if self._issuers else ()):
            await asyncio.to_thread(source.tried.wait, end - time.monotonic())

    def close(self) -> None:
        if self._issuers:
            self._issuers.close()

    def recent_caller(self, sent: Hashable) -> Caller | None:
        """Return what `caller` gave for the same `sent`, while its token still counts."""
        known = self._recent.get(sent)
        return known[0] if known and known[1].holds(self._clock.now_ms()) else None

    def caller(
        self, claimed: Caller, pin: Pin | None, token: str, authorization: str, sent: Hashable
    ) -> Caller:
        """Return the caller as its token names it, or else with the `token_problem` to deny it.

        `sent` stands for all the other arguments, or is None if they are too large to keep.
        """
        try:
            if authorization:
                bearer = _bearer(authorization)
                if token not in ("", bearer):
                    raise TokenError("caller.token and the Authorization header differ")
                token = bearer
            passed = self._check(token)
            caller = _filled(claimed, passed.identities, pin)
        except TokenError as error:
            return replace(claimed, token_problem=refusal(error))
        if sent is not None:
            if len(self._recent) >= _RECENT_CALLERS:
                self._recent.clear()
            self._recent[sent] = caller, passed
        return caller

    def check(self, authorization: str) -> None:
        """Raises TokenError unless the header holds a valid token, whoever it names."""
        self._check(_bearer(authorization))

    def actor(self, claimed: str, pin: Pin | None, authorization: str) -> Actor:
        """Raises TokenError, or ForbiddenError if the request or the socket names someone else."""
        access = (self._reloader.latest or self._reloader.current()).access
        identities = self._check(_bearer(authorization)).identities
        identity = next((i for i in identities if pin and i.counts_in(pin.project)), identities[0])
        names = identity.names
        subject = names.get("subject") or names.get("on_behalf_of", "")
        if not is_subject(subject):
            raise TokenError("its issuer's entry gives no subject")
        if claimed not in ("", subject):
            raise ForbiddenError(f"this token speaks only for {subject}")
        if pin is not None and (pin.subject != subject or not identity.counts_in(pin.project)):
            raise ForbiddenError(f"this socket speaks only for {pin.subject} in {pin.project}")

        @cache
        def reaches(project: str) -> bool:
            if not project:  # any one name stands for all that fit a glob
                globs = (*identity.projects, *access.projects)
                return any(reaches(each.replace("*", "_")) for each in globs)
            return identity.counts_in(project) and bool(
                access.roles_held(project, subject, identity.groups)
            )

        project = pin.project if pin else names.get("project") or _only_project(identity)
        return Actor(subject, project, pin is not None, True, identity.groups, reaches)

    def _check(self, token: str) -> "Passed":
        if self._issuers is None:
            raise TokenError("the registry lists no issuers")
        return self._issuers.check(token, self._clock.now_ms())

    def _follow(self) -> None:
        snapshot, earlier = self._reloader.latest, self._issuers
        listed = snapshot.payload.issuers if snapshot else ()
        if listed == self._listed:
            return
        self._listed, self._issuers = listed, None
        self._recent.clear()
        if listed:
            from admitd.engine.issuers import Issuers
            from admitd.outbound.issuer_keys import IssuerKeys

            fetch = partial(IssuerKeys, ca=self._ca, token_files=self._token_files)
            self._issuers = Issuers(listed, fetch, earlier)
        if earlier:
            earlier.close()


def refusal(error: TokenError) -> str:
    return f"The token is refused: {error}."


def _filled(claimed: Caller, identities: tuple[Identity, ...], pin: Pin | None) -> Caller:
    for identity in identities[:-1]:
        with suppress(TokenError):
            return with_identity(claimed, identity, pin)
    return with_identity(claimed, identities[-1], pin)


def _bearer(authorization: str) -> str:
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise TokenError("the Authorization header is not `Bearer TOKEN`")
    return token.strip()


def _only_project(identity: Identity) -> str:
    first, *others = identity.projects
    return "" if others or "*" in first else first
