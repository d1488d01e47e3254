"""Two servers, a dispatcher and seven workers. One server and one worker are killed midway."""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import watchkeep

HERE = Path(__file__).parent
WORKERS = [f"worker-{number}" for number in range(1, 8)]
ROUNDS = 4


def prepare(admin: watchkeep.Memory) -> None:
    admin.episodes.sweep_after("mission", "20s")
    for worker in WORKERS:
        admin.graph.put(f"service:{worker}", domain="fleet")
        admin.graph.state(f"service:{worker}", "depends_on", "db:inventory")
    admin.remember("The inventory is locked for a minute on the hour.", about="db:inventory")


def run_fleet(store: str, admin: watchkeep.Memory, key: str, out: Path) -> None:
    with ExitStack() as running:

        def start(name: str, *command: object, **settings: str) -> subprocess.Popen[str]:
            log = running.enter_context((out / f"{name}.log").open("w"))
            arguments, environment = [sys.executable, *map(str, command)], os.environ | settings
            process = subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, stderr=log, text=True)
            running.enter_context(process)
            running.callback(process.terminate)
            return process

        def join(name: str, role: str, *command: object) -> subprocess.Popen[str]:
            token = admin.token.create(name, role=role, domains=["fleet"], expires_in="1h").token
            return start(name, *command, WATCHKEEP_DB=urls, WATCHKEEP_TOKEN=token)

        serve = ("-m", "watchkeep", "serve", "--port=0", "--json")
        servers = [start(f"server-{number}", *serve, WATCHKEEP_DB=store) for number in (1, 2)]
        urls = ",".join(json.loads(server.stdout.readline())["url"] for server in servers)
        workers = [join(name, "worker", HERE / "worker.py", key) for name in WORKERS]
        for worker in workers:
            worker.stdout.readline()
        dispatcher = join("dispatcher", "operator", HERE / "dispatcher.py", ROUNDS, *WORKERS)

        for _ in range(ROUNDS // 2):
            mission = workers[0].stdout.readline().split()[1]
        # Every client starts with the first server, so all of them have to move to the second.
        workers[0].kill()
        servers[0].kill()
        print(f"Killed server-1, and {WORKERS[0]} during the mission {mission}.", flush=True)

        if dispatcher.wait():
            raise SystemExit(f"the dispatcher failed; see {out / 'dispatcher.log'}")
        # The surviving server's background loop sweeps what the dead worker will never report.
        while any(mission.outcome is None for mission in admin.ledger.missions()):
            time.sleep(1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", help="the postgresql:// URL of an empty store")
    parser.add_argument("--out", type=Path, default=Path("fleet-evidence"), help="for the evidence and the logs")
    arguments = parser.parse_args()
    out, began = arguments.out, datetime.now(UTC)
    out.mkdir(parents=True, exist_ok=True)
    with watchkeep.open(arguments.store, embedder=None) as admin:
        if admin.graph.entities(limit=1):
            parser.error("the store is in use; give the example an empty one")
        prepare(admin)
        (out / "key.txt").write_text(key := admin.ledger.keys()[-1].key)
        run_fleet(arguments.store, admin, key, out)
        (out / "pack.tlog-proof").write_text(admin.ledger.report(since=began).text)
    return subprocess.call([sys.executable, HERE / "audit.py", out])


if __name__ == "__main__":
    sys.exit(main())
