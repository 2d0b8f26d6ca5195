"""admitd keygen"""

import os
from pathlib import Path

import click

from admitd.contracts.errors import AdmitdError
from admitd.snapshot.keys import generate_key, key_id, private_pem, public_pem


@click.command("keygen")
@click.argument("name")
def command(name: str) -> None:
    """Make an Ed25519 key pair for signing snapshots.

    Writes NAME.key, which only you can read, and NAME.pub. It never overwrites a file.

    \b
    Example:
      admitd keygen keys/release
    """
    private, public = Path(f"{name}.key"), Path(f"{name}.pub")
    for path in (private, public):
        if os.path.lexists(path):
            raise AdmitdError(f"{path} exists already: choose another name")
    key = generate_key()
    private.parent.mkdir(parents=True, exist_ok=True)
    _create(private, private_pem(key), 0o600)
    _create(public, public_pem(key.public_key()), 0o644)
    click.echo(f"Wrote {private} (keep it secret) and {public}, key id {key_id(key.public_key())}")


def _create(path: Path, data: bytes, mode: int) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
