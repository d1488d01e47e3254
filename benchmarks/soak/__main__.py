"""Clients on two servers with mixed reads, writes and dispatches, through a server kill and a database failover.

    python -m benchmarks.soak

It starts everything on loopback, and needs PostgreSQL's server programs. A quarter of the way in, one server is
killed, and soon started again. Half way, the primary crashes and its synchronous standby is promoted. The exit status
is 1 if an acknowledged write is lost, the log does not verify, or writes did not go on afterwards.
"""

import argparse
import os
import sched
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import watchkeep

from . import report
from .clients import MIX, Client, seed
from .cluster import Server, replicated_databases

_READINGS = 20
_KILL, _RESTART, _FAILOVER = 0.25, 0.28, 0.5


def hold(clients, servers, databases, seconds):
    """Runs the clients and the faults. Returns the start, when each fault was complete, and the memory readings."""
    schedule, stopping, started = sched.scheduler(), threading.Event(), time.monotonic()
    readings, events = [], {}

    def happen(name, action):
        action()
        events[name] = time.monotonic()
        print(f"{events[name] - started:.0f} s: {name}", flush=True)

    def read_memory():
        readings.append((time.monotonic(), [server.resident_megabytes() for server in servers]))

    schedule.enter(seconds * _KILL, 1, happen, ("server 1 killed", servers[0].kill))
    schedule.enter(seconds * _RESTART, 1, happen, ("server 1 started again", servers[0].start))
    schedule.enter(seconds * _FAILOVER, 1, happen, ("primary crashed, standby promoted", databases.fail_over))
    for step in range(1, _READINGS + 1):
        schedule.enter(seconds * step / _READINGS, 0, read_memory)
    with ThreadPoolExecutor(len(clients)) as pool:
        running = [pool.submit(client.run, started + seconds, stopping) for client in clients]
        try:
            schedule.run()
        finally:
            stopping.set()
        for client in running:
            client.result()
    return started, events, readings


def ask_each(urls, token):
    """Fails unless every server answers. It also has each load its model."""
    for url in urls:
        with watchkeep.open(url, token=token) as memory:
            memory.search_mode()


def soak(options, out, databases, running):
    key, embedder = out / "signing.key", None if options.embedder == "none" else options.embedder
    served = f"{databases.url}&standbys={databases.standby_address}" if options.standby_reads else databases.url
    settings = {"WATCHKEEP_DB": served, "WATCHKEEP_KEY": str(key), "WATCHKEEP_EMBEDDER": options.embedder}
    with watchkeep.open(databases.url, key=key, embedder=embedder) as admin:
        seed(admin)
        servers = [running.enter_context(Server(settings, out / f"server-{number}.log")) for number in (1, 2)]
        urls = [server.wait_for_url() for server in servers]
        clients = [Client(number, admin, urls, options.operations, options.role) for number in range(options.clients)]
        token = admin.token.create("inspector", role="admin").token
        checkpoint = admin.ledger.checkpoint().text
    ask_each(urls, token)

    started, events, readings = hold(clients, servers, databases, options.seconds)
    calls = [call for client in clients for call in client.calls]
    writes = [call for call in calls if call.is_acknowledged_write]
    report.print_operations(calls, max(call.ended for call in calls) - started)
    report.print_timeline(calls, started, readings)
    report.print_faults(calls, started, sorted(call.ended for call in writes))

    with watchkeep.open(databases.url, key=key, embedder=None) as admin:
        lost = [write for client in clients for write in client.acknowledged if not write.is_in(admin)]
        verified = admin.ledger.verify(deep=True, against=checkpoint)
        print(f"Acknowledged writes: {len(writes):,}. Lost: {len(lost)}.", *(write.id for write in lost[:20]))
        print(f"The log of {admin.position():,} records verifies in depth: {verified.ok}.", *verified.problems[:20])
    resumed = any(call.ended - call.seconds > max(events.values()) for call in writes)
    print(f"Writes went on after the failover: {resumed}.")
    servers[0].wait_for_url()
    ask_each(urls, token)
    print("Both servers answer.")
    return not lost and verified.ok and resumed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--operations", nargs="+", choices=MIX, default=list(MIX), help="of the mix, only these")
    parser.add_argument("--role", choices=["agent", "operator"], default="agent", help="an agent's reads are recorded")
    parser.add_argument("--standby-reads", action="store_true", help="let the standby answer reads")
    parser.add_argument("--embedder", default="default", help="the servers' model, or none")
    options = parser.parse_args()
    if options.clients < 1 or options.seconds <= 0:
        parser.error("--clients and --seconds must be positive")
    out = Path(tempfile.mkdtemp(prefix="watchkeep-soak-"))
    print(f"{options.clients} clients for {options.seconds:.0f} s; they, the servers and the databases share")
    print(f"{os.cpu_count()} cores. Embedder: {options.embedder}. The servers' logs are in {out}.", flush=True)
    with replicated_databases() as databases, ExitStack() as running:
        return 0 if soak(options, out, databases, running) else 1


if __name__ == "__main__":
    sys.exit(main())
