"""Real Prometheus and Alertmanager on loopback, between a mock exporter and a mock chat."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tests.support.processes import free_port, program, started


@contextmanager
def exporter_and_chat():
    """It serves `metrics` to Prometheus, and keeps each chat message in `messages`, after the path that it came to."""
    state = SimpleNamespace(metrics="", messages=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(state.metrics.encode())

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.messages.append((self.path.strip("/"), body["text"]))
            self.reply(b"ok")

        def reply(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *line):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        state.address = f"127.0.0.1:{listener.server_port}"
        yield state
        listener.shutdown()


@contextmanager
def prometheus_and_alertmanager(folder, rules, scraped, url, token):
    """Prometheus scrapes one address each second, and Alertmanager posts what the rules raise to watchkeep."""
    alertmanager, prometheus = (f"127.0.0.1:{free_port()}" for _ in range(2))
    webhook = {"url": f"{url}/v1/webhooks/alertmanager", "http_config": {"authorization": {"credentials": token}}}
    files = {
        "rules": {"groups": [{"name": "all", "rules": rules}]},
        "prometheus": {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [
                {"job_name": "scraped", "honor_labels": True, "static_configs": [{"targets": [scraped]}]}
            ],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
        },
        "alertmanager": {
            "route": {"receiver": "watchkeep", "group_wait": "0s", "group_interval": "1s", "repeat_interval": "2s"},
            "receivers": [{"name": "watchkeep", "webhook_configs": [webhook]}],
        },
    }
    for name, content in files.items():
        (folder / f"{name}.yaml").write_text(json.dumps(content))
    commands = {
        "alertmanager": [
            program("prometheus-alertmanager", "alertmanager"),
            f"--storage.path={folder}/silences",
            f"--web.listen-address={alertmanager}",
            "--cluster.listen-address=",
        ],
        "prometheus": [
            program("prometheus"),
            f"--storage.tsdb.path={folder}/series",
            f"--web.listen-address={prometheus}",
            "--rules.alert.resend-delay=1s",
        ],
    }
    first, second = (
        started([*command, f"--config.file={folder}/{name}.yaml"], folder / f"{name}.log")
        for name, command in commands.items()
    )
    with first, second:
        yield f"http://{prometheus}"
