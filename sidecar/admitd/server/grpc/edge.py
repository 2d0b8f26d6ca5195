"""Serves services over gRPC."""

import time
from contextlib import aclosing
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc import aio
from grpc_health.v1.health_pb2_grpc import add_HealthServicer_to_server
from grpc_reflection.v1alpha import reflection

from admitd.contracts.types import Pin
from admitd.engine.engine import Engine
from admitd.server.grpc.health import HealthService
from admitd.server.grpc.reads import Reads
from admitd.server.intake import SMALL_BYTES, Intake
from admitd.server.service import Context, Method, Service, methods_of
from admitd.server.statuses import StatusError, status_of

_Call = aio.ServicerContext[bytes, bytes]


class GrpcEdge:
    def __init__(self, engine: Engine, intake: Intake) -> None:
        self._engine, self._intake = engine, intake
        # Results are the largest messages by far, so no decision stands in line behind them.
        self._reads, self._result_reads = Reads(intake, at_once=2), Reads(intake, at_once=1)

    def add(self, service: Service, pin: Pin | None, server: aio.Server) -> None:
        """Add it with the standard health and reflection services."""
        name = service.descriptor.full_name
        handlers = {method.name: self._handler(method, pin) for method in methods_of(service)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
        add_HealthServicer_to_server(HealthService(self._engine, name), server)
        names = [name, "grpc.health.v1.Health", reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)

    def _handler(self, method: Method, pin: Pin | None) -> "grpc.RpcMethodHandler[Any, Any]":
        """It is declared to take a stream, since gRPC would read a unary request unasked."""
        reply = _stream if method.streams else _unary
        reads = self._result_reads if method.name == "Complete" else self._reads
        read, intake = reads.read, self._intake

        async def answer(_: object, call: _Call) -> bytes | None:
            context, box = _context(call, pin), [await read(call.read)]
            try:
                if type(box[0]) is not bytes:
                    raise StatusError("INVALID_ARGUMENT", "the request has no message")
                if (size := len(box[0])) <= SMALL_BYTES:
                    return await reply(method, box, context, call)
                return await intake.run(
                    size, method.brief, lambda: reply(method, box, context, call)
                )
            except aio.BaseError:
                raise
            except Exception as error:
                _fail(call, status_of(error))
                return None

        if method.streams:
            return grpc.stream_stream_rpc_method_handler(answer)
        return grpc.stream_unary_rpc_method_handler(answer)


async def _unary(method: Method, box: list[bytes], context: Context, _: _Call) -> bytes | None:
    data: bytes = (await method.call(_parsed(method, box), context)).SerializeToString()
    return data


async def _stream(method: Method, box: list[bytes], context: Context, call: _Call) -> bytes | None:
    async with aclosing(method.call(_parsed(method, box), context)) as messages:
        async for message in messages:
            await call.write(message.SerializeToString())
    return None


def _parsed(method: Method, box: list[bytes]) -> object:
    """The bytes come in a list and are taken out, so that nothing keeps a second copy alive."""
    try:
        return method.request_type.FromString(box.pop())
    except DecodeError:
        name = method.request_type.DESCRIPTOR.name
        raise StatusError("INVALID_ARGUMENT", f"the message is not a valid {name}") from None


def _fail(call: _Call, status: StatusError) -> None:
    """Not by `abort`: it makes a cycle, which keeps the call and its request until a collection."""
    call.set_code(grpc.StatusCode[status.code])
    call.set_details(str(status))
    call.set_trailing_metadata(status.trailers)


def _context(call: _Call, pin: Pin | None) -> Context:
    authorization = ""
    for key, value in call.invocation_metadata() or ():
        if key == "authorization":
            # Joined as HTTP joins them, so that two are refused and neither is picked.
            authorization = f"{authorization}, {value!s}" if authorization else str(value)
    remaining: float | None = call.time_remaining()
    return Context(pin, authorization, None if remaining is None else time.monotonic() + remaining)
