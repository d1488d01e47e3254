"""A route for each operation."""

from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from watchkeep.client import wire
from watchkeep.core.operations import Operation
from watchkeep.core.session import Session
from watchkeep.server.endpoints import Endpoint, answer, read_body
from watchkeep.server.gate import Gate
from watchkeep.surface import OPERATIONS
from watchkeep.transport import LocalTransport


def _endpoint(operation: Operation[..., Any]) -> Endpoint:
    def perform(session: Session, body: bytes) -> Response:
        request = operation.parse(wire.decode_arguments(body))
        return answer(LocalTransport(session, way="http").call(operation, request))

    async def handle(request: Request) -> Response:
        gate: Gate = request.app.state.gate
        session = await gate.session(request)
        operation.permit(session.principal)
        # An answer to an agent is recorded, so its reads write too.
        only_reads = "known_at" in operation.options and session.principal.confirms
        return await (run_in_threadpool if only_reads else gate.write)(perform, session, await read_body(request))

    path = wire.path_of(operation.name)
    return Endpoint(
        "POST", path, handle, operation.__doc__, operation.roles, lambda: operation.request, lambda: operation.result
    )


ENDPOINTS = [_endpoint(operation) for operation in OPERATIONS.values() if not operation.local]
