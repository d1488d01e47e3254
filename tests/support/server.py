"""Real HTTP servers on loopback, in threads of the test's process."""

import itertools
import socket
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

import httpx2
from starlette.responses import Response
from starlette.routing import Mount, Router

import watchkeep
from watchkeep.core.principals import Principal
from watchkeep.memory import Memory, open_session
from watchkeep.server.app import create_app
from watchkeep.server.running import http_server, listen, url_of
from watchkeep.transport import LocalTransport

_numbers = itertools.count()


@dataclass
class Site:
    """A served store."""

    url: str
    admin: Memory
    """In this process, not over HTTP."""
    app: object

    def token(self, name="tester", role="admin", **options):
        return self.admin.token.create(name, role=role, **options).token

    def open(self, name="tester", role="admin", **options):
        return watchkeep.open(self.url, token=self.token(name, role, **options))

    def post(self, path, token=None, headers=None, **request):
        authorization = {"Authorization": f"Bearer {token}"} if token else {}
        return _http().post(self.url + path, headers=authorization | (headers or {}), **request)

    def get(self, path, token=None):
        return _http().get(self.url + path, headers={"Authorization": f"Bearer {token}"} if token else {})


@cache
def _http():
    return httpx2.Client(timeout=120)


def _start(app, port=0):
    listener, server = listen("127.0.0.1", port), http_server(app)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    return url_of(listener), server, thread


@contextmanager
def running(app, port=0):
    """The URL of a server of the app's own, which also runs its services."""
    url, server, thread = _start(app, port)
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()


@cache
def _shared_server():
    """Stopping a server takes a fifth of a second, so the tests share one, each under a path of its own."""
    router = Router()
    return router, _start(router)[0]


@contextmanager
def site(target, *, clock=None, embedder=None, **options):
    session = open_session(target, Principal("admin"), embedder=embedder, clock=clock)
    router, url = _shared_server()
    mount = Mount(f"/{next(_numbers)}", create_app(session.store, **options))
    router.routes.append(mount)
    try:
        yield Site(url + mount.path, Memory(LocalTransport(session)), mount.app)
    finally:
        router.routes.remove(mount)
        session.store.close()


@contextmanager
def served(target, *, clock):
    """An admin's handle over HTTP, with no embedder."""
    with site(target, clock=clock) as serving, serving.open("admin") as memory:
        yield memory


class Flaky:
    """A second server for a site's store, which can be stopped and started on one port, and can lose its answers."""

    def __init__(self, site):
        self.site = site
        self.admin = site.admin
        self.losing = 0
        """How many more calls of `remember` are done, and then answered 502 as by a proxy that gave up."""
        self._running = ExitStack()
        # Bound but not listening, it refuses connections and keeps other tests off the port while this is stopped.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self.url = url_of(self._reserved)
        self.start()

    def stop(self):
        self._running.close()

    def start(self):
        self._running.enter_context(running(self, self._reserved.getsockname()[1]))

    async def __call__(self, scope, receive, send):
        async def lose(message):
            pass

        if scope["type"] == "lifespan":
            return
        if self.losing and scope["path"] == "/v1/remember":
            self.losing -= 1
            await self.site.app(scope, receive, lose)
            await Response(status_code=502)(scope, receive, send)
        else:
            await self.site.app(scope, receive, send)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        self._reserved.close()
