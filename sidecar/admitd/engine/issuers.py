"""Checks tokens against one snapshot's issuers, and remembers the recent ones that passed."""

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from admitd.log import log
from admitd.outbound.issuer_keys import IssuerKeys
from admitd.policy.definitions import Issuer
from admitd.policy.identity import ClaimsReader, Identity, TokenError
from admitd.policy.tokens import Key, Token, UnknownKeyError, read_keys

_REMEMBERED = 512


class _WrittenKeys:
    """Those that the registry itself holds."""

    def __init__(self, issuer: Issuer) -> None:
        self.keys: tuple[Key, ...] = ()
        try:
            self.keys = read_keys(issuer.jwks)
        except TokenError as error:  # `build` refuses it, but a snapshot may be made by other means
            log.error("issuer's keys not read", issuer=issuer.issuer, cause=str(error))

    def hurry(self) -> None:
        pass


class _Entry(NamedTuple):
    issuer: Issuer
    source: IssuerKeys | _WrittenKeys
    reader: ClaimsReader


class Passed(NamedTuple):
    identities: tuple[Identity, ...]
    """What each entry that takes the token reads from it."""
    from_ms: float
    until_ms: float
    keys: tuple[tuple[IssuerKeys | _WrittenKeys, tuple[Key, ...]], ...]
    """Each set that vouched for it, as it was then."""

    def is_stale(self) -> bool:
        for source, keys in self.keys:  # noqa: SIM110 - a generator would cost a microsecond
            if source.keys is not keys:
                return True
        return False

    def holds(self, now_ms: int) -> bool:
        return self.from_ms <= now_ms < self.until_ms and not self.is_stale()


class Issuers:
    def __init__(
        self,
        issuers: Sequence[Issuer],
        fetch: Callable[[Issuer], IssuerKeys],
        earlier: "Issuers | None",
    ) -> None:
        """Keys that `earlier` has fetched are taken over, so that a new snapshot leaves no gap."""
        self.fetched: dict[tuple[str, str], IssuerKeys] = {}
        self._entries: dict[str, list[_Entry]] = {}
        self._passed: dict[bytes, Passed] = {}
        kept = earlier.fetched if earlier else {}
        for issuer in issuers:
            place = issuer.issuer, issuer.jwks_url
            if issuer.jwks is None and place not in self.fetched:
                self.fetched[place] = kept.pop(place) if place in kept else fetch(issuer)
            source = self.fetched[place] if issuer.jwks is None else _WrittenKeys(issuer)
            entry = _Entry(issuer, source, ClaimsReader(issuer))
            self._entries.setdefault(issuer.issuer, []).append(entry)

    def close(self) -> None:
        for each in self.fetched.values():
            each.close()

    def check(self, text: str, now_ms: int) -> Passed:
        """Raises TokenError."""
        name = hashlib.sha256(text.encode()).digest()
        passed = self._passed.pop(name, None)
        if passed is None or passed.is_stale():
            passed = self._verify(Token(text))
        if now_ms >= passed.until_ms:
            raise TokenError("it has expired")
        if now_ms < passed.from_ms:
            raise TokenError("it is not valid yet")
        self._passed[name] = passed
        if len(self._passed) > _REMEMBERED:
            del self._passed[next(iter(self._passed))]
        return passed

    def _verify(self, token: Token) -> Passed:
        name = token.claims.get("iss")
        if not isinstance(name, str) or name not in self._entries:
            raise TokenError("its issuer is not one that the registry lists")
        identities, vouchers = [], []
        problem = TokenError("it is meant for another audience")
        for issuer, source, reader in self._entries[name]:
            if not token.is_for(issuer):
                continue
            try:
                token.check_signature(keys := source.keys)
                identities.append(reader.read(token.claims))
                vouchers.append((source, keys))
            except TokenError as error:
                problem = error
                if isinstance(error, UnknownKeyError):
                    source.hurry()
        if not identities:
            raise problem
        return Passed(tuple(identities), *token.lifetime_ms(), tuple(vouchers))
