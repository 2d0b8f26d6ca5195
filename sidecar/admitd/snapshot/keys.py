"""Ed25519 keys in PEM form."""

import hashlib
import re

from cryptography.exceptions import InternalError, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from admitd.contracts.errors import AdmitdError
from admitd.contracts.text import decode_text

_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END \1-----")


class KeyFormatError(AdmitdError):
    """The text is not the kind of key that is needed."""


def generate_key() -> Ed25519PrivateKey:
    return Ed25519PrivateKey.generate()


def private_pem(key: Ed25519PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def public_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def parse_private_key(data: bytes) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(_blocks(data, "PRIVATE KEY")[0], password=None)
    except (ValueError, InternalError, UnsupportedAlgorithm):
        raise KeyFormatError("the private key is damaged") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise KeyFormatError("the private key is not an Ed25519 key")
    return key


def parse_public_keys(data: bytes) -> list[Ed25519PublicKey]:
    keys = []
    for block in _blocks(data, "PUBLIC KEY"):
        try:
            key = serialization.load_pem_public_key(block)
        except (ValueError, InternalError, UnsupportedAlgorithm):
            raise KeyFormatError("a public key is damaged") from None
        if not isinstance(key, Ed25519PublicKey):
            raise KeyFormatError("a public key is not an Ed25519 key")
        keys.append(key)
    return keys


def _blocks(data: bytes, label: str) -> list[bytes]:
    """Return the PEM blocks, free of the indents and line ends that pasting adds."""
    text = decode_text(data)
    found = _BLOCK.findall(text)
    if not found or len(found) != text.count("-----BEGIN"):
        raise KeyFormatError(f"expected a whole PEM block that begins -----BEGIN {label}-----")
    for other, _ in found:
        if other != label:
            raise KeyFormatError(f"expected a {label}, but found a PEM block of type {other}")
    return [
        f"-----BEGIN {label}-----\n{''.join(body.split())}\n-----END {label}-----\n".encode()
        for _, body in found
    ]
