"""Why the engine refuses a request that is not a decision. The server maps each to a status."""

from admitd.contracts.errors import AdmitdError


class UnavailableError(AdmitdError):
    """There is no snapshot to decide by."""


class NotFoundError(AdmitdError):
    """There is no such thing, or it is someone else's."""


class ForbiddenError(AdmitdError):
    """The actor may not do this."""


class TooLateError(AdmitdError):
    """It was decided, held or completed already."""


class ExhaustedError(AdmitdError):
    """A queue is full, a wait was too long, or a reply would not fit."""


class AbortedError(AdmitdError):
    """A lease was taken away, or waiting for it would deadlock."""
