"""Gives the offline commands a snapshot, from registry files or from a signed file."""

from collections.abc import Sequence
from pathlib import Path

from admitd.authoring.build import build_payload, is_snapshot
from admitd.contracts.errors import AdmitdError
from admitd.snapshot.envelope import open_envelope
from admitd.snapshot.errors import SnapshotError
from admitd.snapshot.snapshot import Snapshot
from admitd.snapshot.trust import verify
from admitd.state.files import read_trust


def load_snapshot(sources: Sequence[Path], trust: Sequence[Path] = ()) -> Snapshot:
    """Build the sources, or open the one snapshot named. Its expiry is left to the caller."""
    signed = [source for source in sources if is_snapshot(source)]
    if not signed:
        if trust:
            raise AdmitdError("keys were given to verify a snapshot, but no source is one")
        return Snapshot(build_payload(sources).payload)
    if len(sources) > 1:
        raise AdmitdError(f"{signed[0]} is a snapshot, and cannot be merged with other sources")
    data = signed[0].read_bytes()
    try:
        return verify(data, read_trust(trust)) if trust else Snapshot(open_envelope(data).payload)
    except SnapshotError as error:
        raise AdmitdError(f"{signed[0]}: {error}") from None
