"""Signed snapshots, and each way in which one can be bad."""

import base64
import gzip
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from admitd.snapshot.envelope import seal
from admitd.snapshot.errors import (
    ExpiredError,
    MalformedError,
    RollbackError,
    SignatureError,
    WrongRegistryError,
)
from admitd.snapshot.keys import generate_key
from tests.support.decisions import payload, rule, tool

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))


def signed(*tools, keys=(KEY,), **fields):
    return seal(payload(*tools, **fields), keys)


_NEWER = signed(sequence=6)
_TOOL = json.loads(payload())["tools"][0]


def _envelope(**members):
    return json.dumps(json.loads(_NEWER) | members).encode()


def _invalid(cause, **members):
    content = json.loads(payload(sequence=6)) | members
    return seal(json.dumps(content).encode(), [KEY]), MalformedError, cause


def _tool(**members):
    return [json.dumps(json.loads(_TOOL) | members)]


BAD = {
    "empty": (b"", MalformedError, "not a DSSE envelope"),
    "cut short": (_NEWER[:-20], MalformedError, "not a DSSE envelope"),
    "bare payload": (payload(sequence=6), MalformedError, "not a DSSE envelope"),
    "binary": (bytes(range(128, 256)), MalformedError, "not a DSSE envelope"),
    "nested deeply": (b'{"a":' * 100_000, MalformedError, "not a DSSE envelope"),
    "damaged gzip": (gzip.compress(_NEWER)[:-9], MalformedError, "gzip data is damaged"),
    "not base64": (_envelope(payload="{}{}"), MalformedError, "not base64"),
    "another payload type": (_envelope(payloadType="a/b"), MalformedError, "payload type"),
    "65 signatures": (_envelope(signatures=[{"sig": ""}] * 65), MalformedError, "more than 64"),
    "unsigned": (_envelope(signatures=[]), SignatureError, "unsigned"),
    "untrusted key": (signed(sequence=6, keys=[generate_key()]), SignatureError, "not trusted"),
    "altered": (
        _envelope(payload=base64.b64encode(payload(sequence=7)).decode()),
        SignatureError,
        "altered",
    ),
    "expired": (signed(sequence=6, expires_ms=1000), ExpiredError, "expired at 1970"),
    "another registry": (signed(sequence=6, name="x"), WrongRegistryError, "'x', not 'test'"),
    "older": (signed(sequence=4), RollbackError, "4 is older than the accepted 5"),
    "same sequence": (signed(sequence=5, revision="x"), RollbackError, "differs"),
    "payload not JSON": (seal(b"\xff", [KEY]), MalformedError, "payload is not valid"),
    "unknown field": _invalid("unknown field `later`", later=1),
    "unknown field of a tool": _invalid("unknown field `later`", tools=_tool(later=1)),
    "unknown field of a rule": _invalid("unknown field `later`", rules=[rule("deny", later=1)]),
    "unknown field of a role": _invalid("unknown field `later`", roles={"r": {"later": 1}}),
    "unknown field of a project": _invalid("unknown field `later`", projects={"p": {"later": 1}}),
    "later kind of definition": _invalid("@v2", tools=_tool(schema="admitd/definition@v2")),
    "negative sequence": _invalid("sequence", sequence=-1),
    "tool defined twice": _invalid("defined twice", tools=[_TOOL, _TOOL]),
    "alias of another tool": _invalid("alias", tools=[_TOOL, *_tool(name="u", aliases=["t"])]),
    "unknown default": _invalid("default version", defaults={"t": "9.0.0"}),
    "unknown role": _invalid("unknown role", roles={}),
    "too many tools": (
        signed(*(tool(f"t{n}") for n in range(129)), sequence=6, strict=True),
        MalformedError,
        "more than 128 tools",
    ),
}
"""For a sidecar that has accepted `signed(sequence=5)`: the bytes, the error and its words."""
