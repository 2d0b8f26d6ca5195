"""Sends each call's Admit and Complete to the socket's HTTP twin, which is much cheaper than gRPC.

Everything else goes by gRPC, and so do these where the twin cannot be reached before sending.
"""

import asyncio
import json
import os
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from admitd.client.async_client import AsyncClient
from admitd.client.connection import Connection
from admitd.contracts.sizes import KIB
from admitd.contracts.socket_paths import trusted_twin
from admitd.integrations.twin_heads import END, read_reply_head, request_head
from admitd.v1 import admission_pb2 as pb

_Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_REPLIES: dict[str, type[Message]] = {"Admit": pb.AdmitResponse, "Complete": pb.CompleteResponse}
_REQUEST_BYTES = 64 * KIB
_IDLE_SECONDS = 10
"""Well within the time after which the sidecar may close a quiet connection."""


class _Stub:
    def __init__(self, by_grpc: Any, connection: "TwinConnection") -> None:
        self._by_grpc, self._connection = by_grpc, connection

    def __getattr__(self, rpc: str) -> Any:
        method = getattr(self._by_grpc, rpc)
        return partial(self._connection.post, rpc, method) if rpc in _REPLIES else method


class TwinConnection(Connection):
    def __init__(self, socket: str | os.PathLike[str] | None, timeout: float) -> None:
        super().__init__(socket, timeout)
        self._idle: tuple[_Stream, float] | None = None

    @property
    def stub(self) -> Any:
        return _Stub(super().stub, self)

    async def post(
        self, rpc: str, by_grpc: Any, request: Message, timeout: float, **more: Any
    ) -> Any:
        """It fails as the gRPC method would, so that the client treats both alike."""
        body = request.SerializeToString()
        stream = await self._take() if len(body) <= _REQUEST_BYTES and timeout > 0 else None
        if stream is None:
            return await by_grpc(request, timeout=timeout, **more)
        reusable = False
        try:
            async with asyncio.timeout(timeout):
                stream[1].write(
                    request_head(rpc, "proto", len(body), int(timeout * 1000) + 1) + body
                )
                succeeded, headers = read_reply_head(await stream[0].readuntil(END))
                reply = await stream[0].readexactly(int(headers["content-length"]))
            reusable = "connection" not in headers and not (self._idle or self._closed)
        except TimeoutError:
            raise _failure("deadline_exceeded", "", {}) from None
        except (OSError, EOFError):
            raise _failure("unavailable", "the connection broke", {}) from None
        finally:
            if reusable:
                self._idle = stream, asyncio.get_running_loop().time()
            else:
                stream[1].close()
        if not succeeded:
            error = json.loads(reply)
            raise _failure(error["code"], error["message"], headers)
        return _REPLIES[rpc].FromString(reply)

    async def close(self) -> None:
        if self._idle:
            self._idle[0][1].close()
        await super().close()

    async def _take(self) -> _Stream | None:
        if self._idle:
            (stream, since), self._idle = self._idle, None
            fresh = asyncio.get_running_loop().time() < since + _IDLE_SECONDS
            if fresh and not (stream[0].at_eof() or stream[1].is_closing()):
                return stream
            stream[1].close()
        with suppress(OSError):
            if twin := trusted_twin(self.socket):
                return await asyncio.open_unix_connection(twin)
        return None


class TwinClient(AsyncClient):
    _connection_type = TwinConnection


def _failure(code: str, message: str, headers: dict[str, str]) -> grpc.aio.AioRpcError:
    status = grpc.StatusCode["CANCELLED" if code == "canceled" else code.upper()]
    return grpc.aio.AioRpcError(
        status, grpc.aio.Metadata(), grpc.aio.Metadata(*headers.items()), message
    )
