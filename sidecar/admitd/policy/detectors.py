"""The kinds of secret that `detect` finds: for each an RE2 pattern, and a check of its match."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

Span = tuple[int, int]


def _as_found(data: bytes, start: int, end: int) -> Iterator[Span]:
    yield start, end


class Detector(NamedTuple):
    pattern: str
    """If it has groups, the one that matched is the secret."""
    check: Callable[[bytes, int, int], Iterator[Span]] = _as_found


# A log may spell a line end as `\n`, which would hide the start of a word.
_START = r"(?:\b|\\[nrt])"
_TOKENS = (
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{22,}",
    r"gl(?:pat|ptt|rt|dt)-[\w.-]{19,}\w",
    r"xox[abeprs]-[\w-]{10,}",  # Slack
    r"xapp-\d-[\w-]{10,}",
    r"hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{20,}",
    r"[rs]k_(?:live|test|prod)_[A-Za-z0-9]{10,}",  # Stripe
    r"whsec_[A-Za-z0-9+/=]{24,}",
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}",  # model providers
    r"sk-[A-Za-z0-9]{32,}",
    r"AIza[\w-]{35}",  # Google
    r"ya29\.[\w.-]{30,}",
    r"GOCSPX-[\w-]{24,}",
    r"(?:npm|hf|gsk)_[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{40,}",
    r"SG\.[\w-]{16,}\.[\w-]{30,}",  # SendGrid
    r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",
    r"do[opr]_v1_[0-9a-f]{64}",
    r"dckr_pat_[\w-]{20,}",
    r"hv[sb]\.[\w-]{24,}",  # Vault
    r"lin_api_\w{30,}",
)
_JWT = r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
_KEY_KIND = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_SECRET_NAME = (
    r"(?i:passw(?:or)?d|passphrase|secret(?:_?(?:access_?)?key)?|api[_-]?key|access[_-]?token)"
)
_VALUE = r"""[^\s"'`,;&(){}\[\]<>\\]"""

_DIGITS = re.compile(rb"[0-9]+")
_CARD = re.compile(
    rb"4(?:.{12}|.{15}|.{18})|(?:5[1-5]|2[2-7]).{14}|3[47].{13}|3[0689].{12}|(?:35|6[0245]).{14,17}"
)
_PART_OF_MORE_BEFORE = re.compile(rb"(?:(?<!\\)[nrt]|[0-9A-Za-mo-qsu-z]|[0-9]\.|[0-9a-f]-)\Z")
_PART_OF_MORE_AFTER = re.compile(rb"[0-9A-Za-z]|\.[0-9]|-[0-9a-f]{4}")


def _card_numbers(data: bytes, start: int, end: int) -> Iterator[Span]:
    """A run of digits may hold a card between other numbers, such as its expiry date."""
    from stdnum import luhn

    groups = list(_DIGITS.finditer(data, start, end))
    if _PART_OF_MORE_BEFORE.search(data[max(start - 2, 0) : start]):
        del groups[0]
    if groups and _PART_OF_MORE_AFTER.match(data, end):
        del groups[-1]
    for at, first in enumerate(groups):
        digits = b""
        for last in groups[at : at + 5] if len(first[0]) >= 4 else ():
            digits += last[0]
            if _CARD.fullmatch(digits) and luhn.is_valid(digits.decode()):
                yield first.start(), last.end()
            if len(last[0]) < 4:
                break


def _ibans(data: bytes, start: int, end: int) -> Iterator[Span]:
    """The pattern may have run on into the next word."""
    from stdnum import iban

    while end - start >= 15:
        if iban.is_valid(data[start:end].decode(), check_country=False):
            yield start, end
            return
        end = data.rfind(b" ", start, end)


def _ssns(data: bytes, start: int, end: int) -> Iterator[Span]:
    from stdnum.us import ssn

    if ssn.is_valid(data[start:end].decode()):
        yield start, end


def _passwords(data: bytes, start: int, end: int) -> Iterator[Span]:
    """`password: string` and `password = args.password` are code, and `$PASSWORD` is a name."""
    value, quoted = data[start:end], data[start - 1 : start] in b"\"'\n="
    if not value.startswith((b"$", b"***", b"https://")) and (quoted or _DIGITS.search(value)):
        yield start, end


DETECTORS = {
    "api_token": Detector(rf"{_START}({'|'.join(_TOKENS)})|(?i:\bbearer) ([\w.~+/-]{{24,}}=*)"),
    "card_number": Detector(r"\d(?:[ -]?\d){12,}", _card_numbers),
    "email": Detector(r"[\w.%+'-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}"),
    "iban": Detector(rf"{_START}([A-Z]{{2}}\d\d(?: ?[A-Z0-9]){{11,30}})", _ibans),
    "jwt": Detector(_JWT),
    "password": Detector(
        rf"""{_SECRET_NAME}(?:\\?["']|\n)?[ \t]*[:=][ \t]*"""
        rf"""(?:"([^"\n]{{4,}})"|'([^'\n]{{4,}})'|({_VALUE}{{6,}}))"""
        rf"|://[^\s:/@]*:([^\s/@]{{3,}})@",
        _passwords,
    ),
    # One that has no end is masked as far as it looks like a key.
    "private_key": Detector(
        rf"-----BEGIN {_KEY_KIND}(?:[^-]|-[^-])*-----END {_KEY_KIND}"
        rf"|-----BEGIN {_KEY_KIND}(?:(?:\s|\\[nr])*[A-Za-z0-9+/=]{{16,}})+"
    ),
    "us_ssn": Detector(r"\b\d{3}-\d\d-\d{4}\b", _ssns),
}
SECRET_MEMBER = Detector(rf"{_SECRET_NAME}\n\s*:")
"""For `password`, in JSON with line ends for quotes: a member whose text is a secret."""
