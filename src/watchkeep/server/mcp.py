"""MCP's streamable HTTP transport, behind the server's tokens."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from watchkeep.core import limits
from watchkeep.core.errors import Forbidden
from watchkeep.core.principals import READERS
from watchkeep.memory import Memory
from watchkeep.server.endpoints import JSON, Endpoint
from watchkeep.tools.api import call
from watchkeep.transport import LocalTransport


class _HandedOver(Response):
    """The MCP library reads the request and writes the response itself."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["app"].state.mcp.handle_request(scope, receive, send)


async def _handle(request: Request) -> Response:
    # Only a browser sends Origin, and the transport's specification has a server refuse another site's pages.
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2].lower() != request.headers.get("Host", "").lower():
        raise Forbidden("a page from another origin cannot use MCP here")
    session = await request.app.state.gate.session(request)
    call.permit(session.principal)
    request.state.memory = Memory(LocalTransport(session))
    return _HandedOver()


@asynccontextmanager
async def mcp_service(app: FastAPI) -> AsyncIterator[None]:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from watchkeep.integrations.mcp import mcp_server

    # With no sessions, any server behind a load balancer can answer, and each request shows its own token.
    app.state.mcp = StreamableHTTPSessionManager(
        mcp_server(lambda context: cast(Request, context.request).state.memory),
        json_response=True,
        stateless=True,
        max_request_body_size=limits.HTTP_BODY_BYTES,
    )
    async with app.state.mcp.run():
        yield


ENDPOINTS = [Endpoint("POST", "/mcp", _handle, "The Model Context Protocol, over streamable HTTP.", READERS, JSON)]
