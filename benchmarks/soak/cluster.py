"""A PostgreSQL primary with a synchronous standby, and watchkeep servers in front of them, all on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg

from tests.support import postgres

_PATIENCE_SECONDS = 60


class Databases:
    def __init__(self, primary, standby):
        self._primary, self._standby = primary, standby
        self.standby_address = standby.address
        self.url = (
            f"postgresql://watchkeep@{primary.address},{standby.address}/postgres?target_session_attrs=read-write"
        )

    def fail_over(self):
        self._primary.stop()
        self._standby.promote()


@contextmanager
def replicated_databases():
    with postgres.Server(fsync=True) as primary, postgres.Standby(primary) as standby:
        with psycopg.connect(primary.url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
            connection.execute("SELECT pg_reload_conf()")
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not connection.execute("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'").fetchone():
                if time.monotonic() > deadline:
                    raise SystemExit("the standby never became synchronous")
                time.sleep(0.1)
        yield Databases(primary, standby)


class Server:
    """`watchkeep serve`, which comes back on the same port after a kill."""

    def __init__(self, settings, log):
        self._settings, self._log, self._port = settings, log, 0

    def start(self):
        command = [sys.executable, "-m", "watchkeep", "serve", "--host=127.0.0.1", f"--port={self._port}", "--json"]
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                command, env=os.environ | self._settings, stdout=subprocess.PIPE, stderr=log
            )

    def wait_for_url(self):
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"a server did not start; see {self._log}")
        url = json.loads(line)["url"]
        self._port = urlsplit(url).port
        return url

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def resident_megabytes(self):
        """None while it is not running."""
        if self._process.poll() is not None:
            return None
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self._process.pid)])) / 1e3

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
