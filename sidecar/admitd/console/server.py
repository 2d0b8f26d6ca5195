"""Runs the console on loopback."""

import os
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from admitd.client.admin import Admin
from admitd.console.watcher import Watcher
from admitd.contracts.errors import AdmitdError

try:
    import uvicorn

    from admitd.console.app import make_app
except ModuleNotFoundError as error:
    raise AdmitdError(
        f"the console needs admitd's `console` extra, and {error.name} is not installed"
    ) from None


def serve(admin: Admin, actor: str, project: str, port: int, tell: Callable[[str], None]) -> None:
    """Tell the link that opens the page, and serve until SIGINT or SIGTERM."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise AdmitdError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}"
        ) from None
    # uvicorn raises the signal again once it has stopped, and the caller still has to clean up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    token = secrets.token_urlsafe(32)
    with suppress(KeyboardInterrupt), listener, Watcher(admin, project) as watcher:
        config = uvicorn.Config(
            make_app(admin, watcher, actor, project, token),
            ws="none",
            lifespan="off",
            log_level="error",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        # A browser sends no fragment, so the token is in no request line and no log.
        tell(f"http://127.0.0.1:{listener.getsockname()[1]}/#token={token}")
        uvicorn.Server(config).run([listener])
