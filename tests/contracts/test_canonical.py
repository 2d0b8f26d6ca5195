import datetime
import json
import struct

import pytest
import rfc8785
from hypothesis import given, settings

from admitd.contracts.canonical import NotJsonError, canonical
from admitd.contracts.strict_json import parse_value
from tests.support.data import public_data
from tests.support.json_values import json_values


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_rfc_8785_pairs(name):
    sent = public_data("jcs", "input", f"{name}.json").read_bytes().decode()
    expected = public_data("jcs", "output", f"{name}.json").read_bytes()
    assert canonical(json.loads(sent)) == expected
    assert parse_value(sent, 4096)[1] == expected


def test_ten_thousand_numbers():
    lines = public_data("jcs", "es6-numbers-10k.txt").read_text().split()
    assert len(lines) == 10_000
    for line in lines:
        bits, expected = line.split(",")
        (number,) = struct.unpack(">d", bytes.fromhex(bits.zfill(16)))
        assert canonical(number).decode() == expected
        assert parse_value(repr(number), 100)[1].decode() == expected


@settings(max_examples=300)
@given(json_values)
def test_equals_the_reference_library(value):
    assert canonical(value) == rfc8785.dumps(value)


def test_a_large_integer_becomes_the_nearest_double():
    assert canonical((2**63 - 1, -(2**53) - 1)) == b"[9223372036854776000,-9007199254740992]"


def _looped():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (float("nan"), "not finite"),
        ([float("-inf")], "not finite"),
        (10**400, "too large"),
        ({1: 2}, "key is not a string"),
        ("\ud800", "surrogate"),
        ({"\udc00": 1}, "surrogate"),
        (datetime.date(2020, 1, 1), "date is not JSON"),
        (b"x", "bytes is not JSON"),
        (_looped(), "too deeply"),
        (json.loads("[" * 300 + "]" * 300), "too deeply"),
    ],
    ids=lambda case: case if isinstance(case, str) and case.isascii() else "",
)
def test_refuses_what_is_not_json(value, cause):
    with pytest.raises(NotJsonError, match=cause):
        canonical(value)
