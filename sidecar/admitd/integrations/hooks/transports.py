"""How the hook reaches the sidecar: by the socket's HTTP twin, or else by gRPC.

Messages are dicts in protobuf's JSON form. A refusal raises ClientError.
"""

import _socket  # `socket` takes 5 ms longer to load
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from admitd.client.errors import ClientError
from admitd.contracts.socket_paths import trusted_twin
from admitd.integrations.twin_heads import END, read_reply_head, request_head

Send = Callable[[str, dict[str, Any]], dict[str, Any]]


def connect(socket: str) -> Send:
    """0.1.0 has no twin, and a sidecar that was killed leaves one on which nothing listens."""
    with suppress(OSError):
        if twin := trusted_twin(socket):
            return partial(_post, dial(twin))
    return _over_grpc(socket)


def dial(path: str) -> _socket.socket:
    link = _socket.socket(_socket.AF_UNIX)
    try:
        link.connect(path)
    except OSError:
        link.close()
        raise
    return link


def _post(link: _socket.socket, rpc: str, message: dict[str, Any]) -> dict[str, Any]:
    body = json.dumps(message, ensure_ascii=False).encode()
    while True:
        try:
            link.sendall(request_head(rpc, "json", len(body)) + body)
            succeeded, headers, reply = _reply(link)
        except OSError as error:
            raise ClientError(f"the connection broke: {error.strerror}", "UNAVAILABLE") from None
        if succeeded:
            return reply
        if "grpc-retry-pushback-ms" not in headers or "connection" in headers:
            raise ClientError(reply["message"], reply["code"].upper())
        time.sleep(int(headers["grpc-retry-pushback-ms"]) / 1000)


def _reply(link: _socket.socket) -> tuple[bool, dict[str, str], dict[str, Any]]:
    data = bytearray()

    def read_more() -> None:
        if not (part := link.recv(1 << 16)):
            raise ClientError("the connection was closed before the answer", "UNAVAILABLE")
        data.extend(part)

    while (end := data.find(END)) < 0:
        read_more()
    succeeded, headers = read_reply_head(data[:end])
    while len(data) < end + 4 + int(headers["content-length"]):
        read_more()
    return succeeded, headers, json.loads(data[end + 4 :])


def _over_grpc(socket: str) -> Send:
    from urllib.parse import quote

    import grpc
    from google.protobuf.json_format import MessageToDict

    from admitd.client.connection import CHANNEL_OPTIONS, blocking_error
    from admitd.v1 import admission_pb2 as pb
    from admitd.v1.admission_pb2_grpc import AdmissionServiceStub

    channel = grpc.insecure_channel("unix:" + quote(os.fsencode(socket)), CHANNEL_OPTIONS)

    def send(rpc: str, message: dict[str, Any]) -> dict[str, Any]:
        request = getattr(pb, f"{rpc}Request")(**message)
        try:
            return MessageToDict(getattr(AdmissionServiceStub(channel), rpc)(request))
        except grpc.RpcError as error:
            raise blocking_error(error, socket) from None

    return send
