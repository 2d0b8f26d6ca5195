"""Every size that admitd bounds."""

import sys
from typing import NamedTuple

KIB = 1024
MIB = 1024 * KIB
SOCKET_PATH_BYTES = 103 if sys.platform == "darwin" else 107


class Sizes(NamedTuple):
    """Sizes of one profile. A schema bound of None means that the profile has none."""

    tools: int = 20_000
    argument_bytes: int = MIB
    """Also for facts."""
    thread_chars: int = 128 * KIB
    """A call with more JSON is planned in a thread: a megabyte of tiny values can take a second."""
    argument_levels: int = 64
    output_bytes: int = 256 * KIB
    """Of the text that a model gets."""
    metadata_bytes: int = 16 * KIB
    batch_calls: int = 256
    message_bytes: int = 16 * MIB
    snapshot_bytes: int = 256 * MIB
    """Of the envelope, after unzipping."""
    name_chars: int = 256
    """Of a project, subject, session, call id or other name in a request."""
    text_chars: int = 4096
    """Of a working folder, a query or an approver's reason."""
    filter_globs: int = 1024
    violations: int = 16
    """Reported for one call."""
    waiters: int = 10_000
    """Calls that wait for a lease, in one sidecar."""
    session_waiters: int = 1000
    nesting: int = 16
    """Of calls made by running tools."""
    attempts: int = 3
    """Of a call that is safe to retry."""
    ancestors: int = 1024
    """Sessions above a sub-agent's."""
    lookups: int = 1024
    """Different values that the rules of one call look up."""
    said_chars: int = 64 * KIB
    """Of a value that `user_said` can find."""
    remembered_output_chars: int = 4 * MIB
    """Of a result that `remember` reads."""
    result_keys: int = 20_000
    result_value_bytes: int = 4 * MIB
    """Of all that one `remember` entry keeps of one result."""
    remembered_bytes: int = 16 * KIB
    """Of one value."""
    grant_keys: int = 64
    """Of one call."""

    permissions: int | None = None
    """Of one tool."""
    schema_levels: int | None = None
    schema_nodes: int | None = None
    schema_properties: int | None = None
    enum_values: int | None = None
    array_items: int | None = None


DEFAULT = Sizes()
STRICT = Sizes(
    tools=128,
    argument_bytes=64 * KIB,
    permissions=16,
    schema_levels=8,
    schema_nodes=256,
    schema_properties=64,
    enum_values=64,
    array_items=256,
)
