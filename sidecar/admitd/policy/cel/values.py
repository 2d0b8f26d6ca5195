"""Hands values to CEL unchanged, and does its arithmetic the way JSON numbers need."""

import decimal
import math
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import orjson
from google.protobuf.struct_pb2 import Struct
from google.protobuf.wrappers_pb2 import StringValue

from admitd.contracts.canonical import BIG_INTEGERS, canonical
from admitd.policy.errors import CannotTell

MAX_BUILT_SIZE = 4 * 1024 * 1024
"""Of a value that an expression builds: its characters, and 16 for each element."""

_DECIMAL = decimal.Context(prec=60)

Number = int | float


def to_cel(value: Any) -> Any:
    if type(value) in (dict, list):
        # Writing it out finds what needs converting thirty times as fast as a walk.
        with suppress(orjson.JSONEncodeError):
            if b"\\u0000" not in orjson.dumps(value):
                return value
    return _converted(value)


def _converted(value: Any) -> Any:
    """The library cuts a `str` at its first NUL, but takes text in a protobuf message whole."""
    kind = type(value)
    if kind is str:
        return StringValue(value=value) if "\0" in value else value
    if kind is dict:
        if any(type(key) is str and "\0" in key for key in value):
            if canonical(value) != canonical(value, big_integers=True):
                raise CannotTell("a 64-bit integer stands beside a key that holds a NUL")
            whole = Struct()
            whole.update(value)
            return whole
        return {key: _converted(item) for key, item in value.items()}
    if kind is list:
        return [_converted(item) for item in value]
    if kind is int and value not in BIG_INTEGERS:
        return float(value)
    return value


def bounded(value: Any) -> Any:
    if _size(value) > MAX_BUILT_SIZE:
        raise CannotTell("the expression builds a value that is too large")
    return to_cel(value)


def _size(value: Any) -> int:
    if isinstance(value, dict):
        return _size(list(value)) + _size(list(value.values()))
    if isinstance(value, list):
        return 16 * len(value) + sum(map(_size, value))
    return len(value) if isinstance(value, str | bytes | bytearray) else 0


def _calculate(
    operate: Callable[[Decimal, Decimal], Decimal], left: Number, right: Number
) -> Number:
    """2 and 2.5 are one type in JSON, and 19.99 * 100 is 1999 to whoever writes a rule."""
    try:
        result = operate(Decimal(str(left)), Decimal(str(right)))
    except ArithmeticError:
        raise CannotTell("a division by zero, or a number out of range") from None
    if BIG_INTEGERS.start <= result < BIG_INTEGERS.stop and result == result.to_integral_value():
        return int(result)
    return finite(float(result))


def finite(number: float) -> float:
    """NaN is neither above nor below a threshold, and so would slip past a deny rule."""
    if not math.isfinite(number):
        raise CannotTell("a number is not finite")
    return number


ARITHMETIC = {
    "_+_": partial(_calculate, _DECIMAL.add),
    "_-_": partial(_calculate, _DECIMAL.subtract),
    "_*_": partial(_calculate, _DECIMAL.multiply),
    "_/_": partial(_calculate, _DECIMAL.divide),
    "_%_": partial(_calculate, _DECIMAL.remainder),
}
