"""How rules fail."""

from admitd.contracts.errors import AdmitdError


class CannotTell(AdmitdError):
    """A rule has no answer for this call. The message says why, and quotes no value."""


class BadExpression(CannotTell):
    """An expression, or a pattern in it, can work for no call."""
