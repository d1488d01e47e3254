import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Receiver(HTTPServer):
    """A webhook on loopback. It answers with the statuses in `replies`, and then with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.replies = []
        self.delivered = []
        """The requests that it answered with 200."""

    def url(self, path):
        return f"http://127.0.0.1:{self.server_port}/{path}"

    def texts(self, path="fallback"):
        return [json.loads(body)["text"] for to, _, body in self.requests if to == f"/{path}"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append((self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))))
        status = self.server.replies.pop(0) if self.server.replies else 200
        self.server.delivered += self.server.requests[-1:] * (status == 200)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(monkeypatch):
    """`env:FALLBACK`, `env:DATA` and `env:FIXER` name paths of one receiver."""
    with Receiver() as receiver:
        for name in ("fallback", "data", "fixer"):
            monkeypatch.setenv(name.upper(), receiver.url(name))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        thread = threading.Thread(target=receiver.serve_forever, args=[0.01])
        thread.start()
        yield receiver
        receiver.shutdown()
        thread.join()
