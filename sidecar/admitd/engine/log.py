"""The sidecar's logger."""

import sys

# Where rich is installed, structlog loads it for a console style that we do not use: 5 MB.
_hidden = sys.modules.setdefault("rich", None) is None  # type: ignore[arg-type]
import structlog  # noqa: E402

if _hidden:
    del sys.modules["rich"]

log = structlog.get_logger()
