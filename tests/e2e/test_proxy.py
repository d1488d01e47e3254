"""From a routed message to its notice in a browser, on PostgreSQL and behind the nginx of deploy/nginx.conf."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

import watchkeep
from tests.support import browser
from tests.support.processes import eventually, free_port, program, serving, started
from tests.support.prometheus import exporter_and_chat

SHIPPED = Path(__file__).parents[2] / "deploy" / "nginx.conf"
HOST = "memory.localhost"
"""Browsers take it for this machine, and the console answers under it only once it is configured."""


@contextmanager
def nginx(folder, port, upstream):
    site = SHIPPED.read_text()
    own = {"127.0.0.1:8787": upstream, "listen 443": f"listen 127.0.0.1:{port}", "/etc/ssl/watchkeep": str(folder)}
    for shipped, here in (own | {"memory.example.com": HOST}).items():
        assert shipped in site
        site = site.replace(shipped, here)
    files = ["-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem"]
    certify = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={HOST}", *files]
    subprocess.run(certify, check=True, capture_output=True)
    spools = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    main = f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {spools}\n{site} }}")
    command = [program("nginx", "/usr/sbin/nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    with started(command, folder / "nginx.log"):
        eventually(lambda: is_listening(port))
        yield


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_routed_message_links_to_its_notice(new_target, tmp_path):
    program("chromium", "chromium-browser", "google-chrome")
    target, port = new_target("postgres"), free_port()
    with watchkeep.open(target, embedder=None) as admin, exporter_and_chat() as outside:
        admin.graph.put("db:orders", criticality=1)
        admin.graph.state("db:orders", "owned_by", "team:payments", valid_from="2026-01-01")
        admin.watch.configure(console_url=f"https://{HOST}:{port}", notify_from=0)
        admin.watch.route("team:payments", url="env:PAYMENTS_CHAT")
        admin.watch.check("db:orders", "replication", "fail", message="the replica is 40 minutes behind")
        with (
            serving(target, tmp_path / "server.log", PAYMENTS_CHAT=f"http://{outside.address}/chat") as url,
            nginx(tmp_path, port, url.removeprefix("http://")),
            browser.chromium() as chromium,
        ):
            ((_, message),) = eventually(lambda: outside.messages)
            link = re.search(r"https://[^\s|>]+", message)[0]
            page = chromium.new_page(viewport=browser.NARROW, ignore_https_errors=True)
            page.goto(link)
            page.get_by_label("Token").fill(admin.token.create("ada", role="operator").token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_role("heading", level=1)).to_contain_text("40 minutes behind", timeout=30_000)
            assert page.url == link
            assert [(cookie["secure"], cookie["httpOnly"]) for cookie in page.context.cookies()] == [(True, True)]
            page.get_by_role("button", name="Acknowledge").click()
            expect(page.get_by_role("status")).to_contain_text("Acknowledged", timeout=30_000)
        notice = admin.watch.notice(link.rpartition("/")[2])
        assert (notice.notice.state, notice.steps[-1].author) == ("acknowledged", "ada")
