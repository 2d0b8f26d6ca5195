"""Whether a snapshot may be served.

Signatures come first: no byte of a payload is parsed until enough trusted keys vouch for it.
"""

from collections.abc import Iterable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from msgspec import Struct

from admitd.contracts.durations import format_time
from admitd.snapshot.envelope import Envelope, open_envelope, signed_bytes
from admitd.snapshot.errors import ExpiredError, RollbackError, SignatureError, WrongRegistryError
from admitd.snapshot.snapshot import Snapshot


class Trust:
    """The keys that may sign, and how many distinct ones must."""

    def __init__(self, keys: Iterable[Ed25519PublicKey], threshold: int = 1) -> None:
        if threshold < 1:
            raise ValueError("the threshold must be at least 1")
        self.keys = frozenset(key.public_bytes_raw() for key in keys)
        self.threshold = threshold


class Floor(Struct, frozen=True):
    """The newest snapshot accepted so far."""

    name: str
    sequence: int = -1
    digest: str = ""


def verify(data: bytes, trust: Trust, floor: Floor | None = None, now_ms: int = 0) -> Snapshot:
    """Return the snapshot in `data`, or raise the SnapshotError that says why not."""
    envelope = open_envelope(data)
    check_signatures(envelope, trust)
    snapshot = Snapshot(envelope.payload)
    if snapshot.is_expired(now_ms):
        raise ExpiredError(f"it expired at {format_time(snapshot.expires_ms or 0)}")
    if floor is None:
        return snapshot
    fence = snapshot.fence
    if snapshot.name != floor.name:
        raise WrongRegistryError(f"it is of the registry {snapshot.name!r}, not {floor.name!r}")
    if fence.sequence < floor.sequence:
        raise RollbackError(
            f"its sequence {fence.sequence} is older than the accepted {floor.sequence}"
        )
    if fence.sequence == floor.sequence and fence.digest != floor.digest:
        raise RollbackError(f"it differs from the accepted one of sequence {floor.sequence}")
    return snapshot


def check_signatures(envelope: Envelope, trust: Trust) -> None:
    if not envelope.signatures:
        raise SignatureError("it is unsigned")
    message = signed_bytes(envelope.payload)
    signers = sum(
        any(_signs(key, signature.sig, message) for signature in envelope.signatures)
        for key in trust.keys
    )
    if signers == 0:
        raise SignatureError("no signature is valid: it was altered, or its key is not trusted")
    if signers < trust.threshold:
        raise SignatureError(
            f"it has the signatures of {signers} trusted key(s); the threshold is {trust.threshold}"
        )


def _signs(key: bytes, signature: bytes, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except InvalidSignature:
        return False
    return True
