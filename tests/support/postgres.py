"""A real PostgreSQL server on loopback, and a schema per test.

The suite runs on PostgreSQL too when WATCHKEEP_TEST_POSTGRES holds a server's URL. To start a server for one command:

    python -m tests.support.postgres pytest
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

VARIABLE = "WATCHKEEP_TEST_POSTGRES"
URL = os.environ.get(VARIABLE)
SKIPPED = f"PostgreSQL: {VARIABLE} is not set; `make test-all` starts a server"

# PostgreSQL refuses to run as root.
_ACCOUNT = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def _program(name):
    # Debian keeps the server's programs off the path.
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    if not found:
        raise SystemExit(f"{name} was not found: install the PostgreSQL server, or set {VARIABLE} to one's URL")
    return str(found)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """A throwaway cluster. As a context manager it is started, and then stopped and removed."""

    def __init__(self, *, fsync=False):
        self.folder = Path(tempfile.mkdtemp(prefix="watchkeep-postgres-"))
        if _ACCOUNT:
            shutil.chown(self.folder, _ACCOUNT["user"], _ACCOUNT["group"])
        self.fsync, port = fsync, _free_port()
        self.address = f"127.0.0.1:{port}"
        self.url = f"postgresql://watchkeep@{self.address}/postgres"
        self._run("initdb", "--encoding=UTF8", "--username=watchkeep", "--auth=trust", "--no-sync")
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\n"
                f"fsync = {fsync}\nmax_connections = 300\nmax_locks_per_transaction = 256\n"
            )

    def _run(self, program, *arguments):
        command = [_program(program), f"--pgdata={self.folder}/data", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False, **_ACCOUNT)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")

    def start(self):
        self._run("pg_ctl", f"--log={self.folder}/log", "--wait", "start")

    def stop(self):
        """Stop as a crash does: at once, with recovery at the next start."""
        self._run("pg_ctl", "--mode=immediate", "--wait", "stop")

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)


class Standby(Server):
    """A streaming copy of a running server."""

    def __init__(self, primary):
        super().__init__(fsync=primary.fsync)
        data = self.folder / "data"
        settings = (data / "postgresql.conf").read_text()
        shutil.rmtree(data)
        self._run("pg_basebackup", f"--dbname={primary.url}", "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
        (data / "postgresql.conf").write_text(settings)

    def promote(self):
        self._run("pg_ctl", "--wait", "promote")


@contextmanager
def pgbouncer(server):
    """The URL of a PgBouncer in transaction mode, which hands its three sessions round in turn."""
    port, settings = _free_port(), server.folder / "pgbouncer.ini"
    host, _, server_port = server.address.partition(":")
    settings.write_text(
        f"[databases]\npostgres = host={host} port={server_port} user=watchkeep\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        "log_connections = 0\nlog_disconnections = 0\n"
    )
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    with subprocess.Popen([program, settings], stderr=subprocess.PIPE, text=True, **_ACCOUNT) as process:
        try:
            assert any("process up" in line for line in process.stderr), "PgBouncer did not start"
            yield f"postgresql://watchkeep@127.0.0.1:{port}/postgres"
        finally:
            process.kill()


@contextmanager
def schema(url=None):
    """The URL of a store that does not exist yet, in a schema of its own, which is dropped afterwards."""
    import psycopg

    url = url or URL
    name = f"test_{uuid.uuid4().hex}"
    try:
        yield f"{url}{'&' if '?' in url else '?'}schema={name}"
    finally:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")


def main(command):
    if URL:
        return subprocess.call(command)
    with Server() as server:
        return subprocess.call(command, env=os.environ | {VARIABLE: server.url})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
