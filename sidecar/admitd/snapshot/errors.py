"""Why a snapshot is refused, with one class for each cause."""

from admitd.contracts.errors import AdmitdError


class SnapshotError(AdmitdError):
    """A snapshot cannot be used."""


class MalformedError(SnapshotError):
    """It is not a snapshot, or holds a field that this release does not know."""


class SignatureError(SnapshotError):
    """Too few trusted keys signed exactly these bytes."""


class ExpiredError(SnapshotError):
    """Its time is over."""


class WrongRegistryError(SnapshotError):
    """It belongs to another registry."""


class RollbackError(SnapshotError):
    """It is older than one that was accepted, or differs from it under the same sequence."""
