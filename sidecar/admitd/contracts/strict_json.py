"""Reads JSON text that can mean only one thing, to every language's parser.

`_careful` is the definition. `_quick` answers only where it provably gives the same bytes.
The value handed back is read from the canonical bytes, so that no spelling shows through in it.
"""

import json
import math
import re
from decimal import Decimal
from typing import Any, NoReturn

from admitd.contracts.canonical import (
    BIG_INTEGERS,
    MAX_SAFE_INTEGER,
    MIN_PLAIN_FRACTION,
    NotJsonError,
    canonical,
    number_text,
)
from admitd.contracts.distribution import CLIENT_ONLY
from admitd.contracts.errors import Denial
from admitd.contracts.reasons import Reason
from admitd.contracts.sizes import DEFAULT
from admitd.contracts.types import JsonObject

if not CLIENT_ONLY:
    import msgspec
    import orjson

_LEVELS = DEFAULT.argument_levels
_BACKSLASH = ord("\\")
# The first byte of U+E000 to U+FFFF, then the rest of a string that a colon follows.
_HIGH_KEY = re.compile(rb'[\xee\xef](?:[^"\\\xee\xef]|\\.)*+":', re.DOTALL)
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")


def parse_object(
    text: str, max_bytes: int, what: str = "arguments", *, big_integers: bool = False
) -> tuple[JsonObject, bytes]:
    """Return one object and its canonical bytes. Empty text means `{}`. Raises Denial."""
    if not text:
        return {}, b"{}"
    parsed = parse_value(text, max_bytes, what, big_integers=big_integers)
    if type(parsed[0]) is not dict:
        raise Denial(Reason.INVALID_JSON, f"The {what} must be one JSON object.")
    return parsed


def parse_value(
    text: str, max_bytes: int, what: str = "arguments", *, big_integers: bool = False
) -> tuple[Any, bytes]:
    """Return any JSON value and its canonical bytes. `max_bytes` bounds both texts.

    `big_integers` only accepts more: text that is read without it gives the same bytes with it.
    """
    if len(text) > max_bytes:
        raise _too_large(what, max_bytes)
    try:
        sent = text.encode()
        if len(sent) > max_bytes:
            raise _too_large(what, max_bytes)
        form = (not CLIENT_ONLY and _quick(sent)) or _careful(text, big_integers)
    except UnicodeEncodeError:
        raise _invalid(what, "a string holds half of a surrogate pair") from None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise _invalid(what, f"{cause[0].lower()}{cause[1:]} at character {error.pos}") from None
    except NotJsonError as error:
        raise _invalid(what, str(error)) from None
    except RecursionError:
        raise _too_deep(what) from None
    if len(form) > max_bytes:
        raise _too_large(what, max_bytes)
    value = json.loads(form) if CLIENT_ONLY else orjson.loads(form)
    is_flat = len(form) < 1024 and form.count(b"{") + form.count(b"[") <= _LEVELS
    if not is_flat and _is_too_deep(value):
        raise _too_deep(what)
    return value, form


def _quick(sent: bytes) -> bytes | None:
    try:
        form = orjson.dumps(_decode_quickly(sent), option=_QUICK_OPTIONS)
    except (msgspec.DecodeError, orjson.JSONEncodeError, NotJsonError, RecursionError):
        return None
    # A repeated key takes its colon with it, and only an escape could make up for that.
    if form != sent and _colons(form) != _colons(sent):
        return None
    if _BACKSLASH in sent and _ESCAPED_COLON.search(sent):
        return None
    return form if form.isascii() or not _may_be_missorted(form) else None


def _colons(text: bytes) -> int:
    """`count` takes fifteen times as long over a long string."""
    return len(text) - len(text.replace(b":", b""))


def _may_be_missorted(form: bytes) -> bool:
    """By code point, as orjson sorts, U+E000 to U+FFFF come before UTF-16's surrogate pairs."""
    has_pair = any(lead in form for lead in range(0xF0, 0xF5))
    return has_pair and (0xEE in form or 0xEF in form) and bool(_HIGH_KEY.search(form))


def _quick_fraction(literal: str) -> "int | float | orjson.Fragment":
    number = float(literal)
    if MIN_PLAIN_FRACTION <= abs(number) < MAX_SAFE_INTEGER or not number:
        return int(number) if number.is_integer() else number
    return orjson.Fragment(number_text(_number(literal)))


def _careful(text: str, big_integers: bool = False) -> bytes:
    value = (_decode_big_integers if big_integers else _decode_carefully)(text)
    if _is_too_deep(value):
        raise RecursionError
    return canonical(value, big_integers=big_integers)


def _number(literal: str) -> float:
    number = float(literal)
    if abs(number) < MAX_SAFE_INTEGER:
        return number
    if math.isfinite(number):
        exact = Decimal(literal)
        if exact.copy_abs() <= MAX_SAFE_INTEGER or exact == Decimal(repr(number)):
            return number
    raise NotJsonError("a number is too large to be held exactly; send it as a string")


def _number_or_big_integer(literal: str) -> int | float:
    if MAX_SAFE_INTEGER < abs(float(literal)) <= BIG_INTEGERS.stop:
        exact = Decimal(literal)
        if exact == int(exact) and int(exact) in BIG_INTEGERS:
            return int(exact)
    return _number(literal)


def _object(pairs: list[tuple[str, Any]]) -> JsonObject:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise NotJsonError("an object holds a duplicate key; send each key once")
    return members


def _constant(_: str) -> NoReturn:
    raise NotJsonError("a number is not finite")


if not CLIENT_ONLY:
    _QUICK_OPTIONS = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER
    _decode_quickly = msgspec.json.Decoder(float_hook=_quick_fraction).decode
_decode_carefully = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_number, parse_float=_number, parse_constant=_constant
).decode
_decode_big_integers = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=_number_or_big_integer,
    parse_float=_number_or_big_integer,
    parse_constant=_constant,
).decode


def _is_too_deep(value: Any) -> bool:
    level = [value] if type(value) is dict or type(value) is list else []
    for _ in range(_LEVELS):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _invalid(what: str, cause: str) -> Denial:
    return Denial(Reason.INVALID_JSON, f"Invalid JSON in the {what}: {cause}.")


def _too_large(what: str, max_bytes: int) -> Denial:
    return Denial(Reason.TOO_LARGE, f"The {what} may take at most {max_bytes} bytes.")


def _too_deep(what: str) -> Denial:
    return Denial(Reason.TOO_LARGE, f"The {what} may be nested at most {_LEVELS} levels deep.")
