"""Unix sockets: one gRPC server for each, because the socket is the caller's identity."""

import asyncio
from collections.abc import Callable
from urllib.parse import quote

from grpc import aio

from admitd.contracts.sizes import DEFAULT, KIB
from admitd.log import log
from admitd.server.open_calls import MAX_WAITERS, streams_for
from admitd.server.socket_files import Address, SocketFile

_MAX_SERVERS = 8
_OPTIONS = (
    ("grpc.max_receive_message_length", DEFAULT.message_bytes),
    ("grpc.max_send_message_length", DEFAULT.message_bytes),
    # Keepalive is of no use here, but a client that sends it anyway must not be cut off.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_ping_strikes", 0),
    # What a client may send of a request that is not being read yet: enough for the strict
    # profile's largest arguments, with the rest of their message.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 72 * KIB),
    ("grpc.enable_channelz", 0),
    # Or calls that have ended, but are not freed yet, would count as open.
    ("grpc.http.overload_protection", 0),
    # Waiters come in thousands, and gRPC would cancel those that it cannot hand over at once.
    ("grpc.server.max_pending_requests", 4 * DEFAULT.waiters),
    ("grpc.server.max_pending_requests_hard_limit", 8 * DEFAULT.waiters),
)


class Listener:
    def __init__(
        self, address: Address, mode: int, group: int | None, max_waiters: int = MAX_WAITERS
    ) -> None:
        self._options = (*_OPTIONS, ("grpc.max_concurrent_streams", streams_for(max_waiters)))
        self.address, self._file = address, SocketFile(address.path, mode, group)
        self._servers: list[aio.Server] = []

    def claim(self) -> None:
        self._file.claim()

    async def serve(self, register: Callable[[aio.Server], None]) -> None:
        server = aio.server(options=self._options)
        register(server)
        with self._file.binding():
            server.add_insecure_port(f"unix:{quote(bytes(self._file.path), safe='')}")
        await server.start()
        self._servers.append(server)

    async def restore(self, register: Callable[[aio.Server], None]) -> None:
        """Serve the path again if it was deleted. Open connections stay with the old server."""
        if not self._file.is_ours():
            self.claim()
            if len(self._servers) == _MAX_SERVERS:
                # The first has the runtime's connections. Stopping unlinks the path, so do it now.
                await self._servers.pop(1).stop(0)
            await self.serve(register)
            log.warning("socket was deleted, and is served again", path=str(self._file.path))

    async def stop(self, grace_seconds: float) -> None:
        # gRPC would wait for ever to write to a client that does not read.
        if stops := [asyncio.create_task(each.stop(grace_seconds)) for each in self._servers]:
            await asyncio.wait(stops, timeout=grace_seconds + 1)
        self._servers.clear()
        self._file.release()
