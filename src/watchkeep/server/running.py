"""Listening on a port, until a signal says to stop."""

import ctypes
import os
import platform
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from watchkeep.core.errors import Unavailable

_DRAIN_SECONDS = 20
# Longer than clients and proxies keep a connection idle, so that it is they who close it.
_KEEP_ALIVE_SECONDS = 75
_M_ARENA_MAX = -8


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes a free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise Unavailable(f"cannot listen on {host}:{port}: {reason}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    return uvicorn.Server(config)


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Returns after SIGTERM or SIGINT, once the requests in hand are answered."""
    if platform.libc_ver()[0] == "glibc":
        # It would give the request threads up to eight heaps a core, each of which keeps what its largest call used.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    server = http_server(app)
    # uvicorn raises the signal again when it is done, which would end the process before the store is closed.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, server.handle_exit)
    server.run([listener])
