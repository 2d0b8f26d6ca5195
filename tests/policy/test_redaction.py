import json
import re

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from admitd.policy.definitions import Redaction
from admitd.policy.detectors import DETECTORS
from admitd.policy.errors import CannotTell
from admitd.policy.redaction import Redactor

ALL = Redaction(id="all", detect=tuple(DETECTORS), patterns=(r"EMP-\d{6}",))
PHONE = Redaction(id="phone", fields=("/customer/phone", "/rows/*/pin"))
KEY = (
    Ed25519PrivateKey.from_private_bytes(bytes(32))
    .private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    .decode()
    .strip()
)
# Put together here, so that no scanner takes this file for a leak.
SECRETS = [
    "4111111111111111",
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "3782 822463 10005",
    "AKIA" + "A2" * 8,
    "ghp_" + "a1" * 18,
    "xoxb-" + "12-" * 6 + "a",
    "sk_live_" + "a1" * 12,
    "sk-ant-" + "api03-" + "a_" * 20,
    "eyJhbGciOiJub25lIn0" + ".eyJzdWIiOiJhIn0.c2ln",
    "DE89370400440532013000",
    "GB82 WEST 1234 5698 7654 32",
    "536-90-4399",
    "ann@shop.test",
    "EMP-123456",
    KEY,
]


def text(value, *entries, **options):
    return Redactor(entries or (ALL,)).text(value, **options)


def output(value, *entries):
    return json.loads(Redactor(entries or (ALL,)).output(json.dumps(value)))


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_masked_wherever_it_stands(secret):
    assert text(f"é: {secret}, and more") == "é: [masked], and more"
    assert output({"a": [f"x\n{secret}"], secret: 1}) == {"a": ["x\n[masked]"], "[masked]": 1}
    nested = json.dumps({"b": json.dumps([f'"{secret}"'])})
    assert json.loads(json.loads(output([nested])[0])["b"]) == ['"[masked]"']
    escaped = "".join(f"\\u{ord(c):04x}" for c in secret)
    assert text(f'{{"a": "{escaped}"}}') == '{"a": "[masked]"}'
    assert text(f'log:\n{{"a": "{escaped}"}}\n') == 'log:\n{"a": "[masked]"}\n'


@pytest.mark.parametrize(
    "plain",
    [
        "4111111111111112",
        "1735084800000 and 1735084800000000",
        "0.4111111111111111",
        "ab4111111111111111",
        "DE89370400440532013001",
        "000-12-3456",
        "task-" + "a" * 40,
        "password: string",
        "password = args.password",
        "PASSWORD=$SECRET",
        "-----BEGIN PUBLIC KEY-----",
        '{ "n": 12345678901234567890123, "s": "\\u00e9" }',
    ],
)
def test_what_only_looks_like_one_stays(plain):
    assert text(plain) == plain


@pytest.mark.parametrize(
    ("sent", "masked"),
    [
        ("7 4111 1111 1111 1111 12 27", "7 [masked] 12 27"),
        ("4111111111111111 5555555555554444", "[masked] [masked]"),
        ("pay DE89 3704 0044 0532 0130 00 NOW", "pay [masked] NOW"),
        ("DB_PASSWORD=hunter2x", "DB_PASSWORD=[masked]"),
        ('password: "two words"', 'password: "[masked]"'),
        ("postgres://app:hunter2@db/x", "postgres://app:[masked]@db/x"),
        ("Authorization: Bearer " + "a1" * 16, "Authorization: Bearer [masked]"),
        (KEY[:70], "[masked]"),
        ('{"card": 4111111111111111, "n": [1e2]}', '{"card": "[masked]", "n": [1e2]}'),
        ('{"db_password": "a b", "n": 1}', '{"db_password": "[masked]", "n": 1}'),
        ('{"password"\n: "\\n\\"a", "b": "\\/"}', '{"password"\n: "[masked]", "b": "\\/"}'),
        ('{"pass\\u0077ord": "a", "secret": ""}', '{"pass\\u0077ord": "[masked]", "secret": ""}'),
        ('["password", ":", "a"]', '["password", ":", "a"]'),
    ],
)
def test_only_the_secret_goes(sent, masked):
    assert text(sent) == masked


def test_a_pattern_s_anchors_and_groups_mean_the_same_in_json():
    entry = Redaction(id="own", patterns=(r"^(K)\d+$", "x*"))
    assert output(["K12", "a K12"], entry) == ["[masked]", "a K12"]


def test_a_field_is_masked_in_the_text_too():
    redactor = Redactor((PHONE,))
    sent = {"customer": {"phone": "+1 555 0100", "name": "Ann"}, "rows": [{"pin": 4321}, {}]}
    masked = {"customer": {"phone": "[masked]", "name": "Ann"}, "rows": [{"pin": "[masked]"}, {}]}
    assert json.loads(redactor.output(json.dumps(sent))) == masked
    assert redactor.text("Ann is on +1 555 0100, pin 4321.") == "Ann is on [masked], pin [masked]."
    assert redactor.counts == {"phone": 4}
    assert json.loads(text(json.dumps(sent, indent=1), PHONE)) == masked
    assert "555" not in text(f"Found:\n```json\n{json.dumps(sent, indent=1)}\n```", PHONE)
    assert "555" not in json.dumps(output({"body": json.dumps(sent)}, PHONE))
    assert "555" not in json.dumps(output({"customer": json.dumps(sent["customer"])}, PHONE))


def test_what_cannot_be_searched_is_refused():
    with pytest.raises(CannotTell):
        text('{"customer": {"phone": ["1', PHONE, whole=False)
    with pytest.raises(CannotTell):
        Redactor((ALL,)).output("{")
    with pytest.raises(CannotTell):
        text("a", Redaction(id="bad", patterns=("(",)))


LEAVES = st.none() | st.integers(-9, 9) | st.text('ab"\\\n{}[],:é😀\0\1\2\x7f', max_size=6)
VALUES = st.recursive(
    LEAVES | st.just("EMP-123456") | st.just('\x7f"\\EMP-123456\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from('a"\\'), inner),
    max_leaves=8,
)


@settings(max_examples=150)
@given(VALUES, st.booleans(), st.sampled_from([None, "\t"]), st.sampled_from(['\\"', "\\u0022"]))
def test_masking_changes_nothing_else_in_json(value, ascii_only, indent, quote):
    sent = json.dumps(value, ensure_ascii=ascii_only, indent=indent)
    sent = re.sub(r"\\.", lambda escape: quote if escape[0] == '\\"' else escape[0], sent)
    masked, expected = Redactor((ALL,)).output(sent), sent.replace("EMP-123456", "[masked]")
    assert json.loads(masked) == json.loads(expected)
    assert masked == expected or "\\EMP" in sent  # a string that changes is written anew
