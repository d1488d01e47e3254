"""The commands of missions and of the ledger that read or write files. The rest derive from their operations."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from watchkeep.cli.base import About, Reason, command
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput
from watchkeep.core.files import write_private
from watchkeep.core.text import plural

if TYPE_CHECKING:
    from watchkeep.missions.custody import Assignment

Out = Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Write it to this file.")]
Folder = Annotated[Path | None, Option("--out", "-o", metavar="DIR", help="Write the mission as files, to carry away.")]
BundleId = Annotated[str, Argument(help="A bundle's id, or its mission's.")]
_KEY = Option(help="A trusted public key, or a file with one a line. Repeat for more.")


@command(does="change", example='dispatch triage-bot "Why is revenue late?" --about revenue --domain finance')
def dispatch(
    run: Run,
    agent: Annotated[str, Argument(help="Who is to do it.")],
    task: str,
    about: About = None,
    budget: Annotated[int, Option(help="At most this many tokens.")] = 1500,
    domain: Annotated[list[str] | None, Option(help="Draw on this domain. [default: the agent's token's]")] = None,
    mission: Annotated[str | None, Option(help="A label of your own, or an open mission's id.")] = None,
    profile: Annotated[str | None, Option(help="The kind of brief, such as incident.")] = None,
    out: Folder = None,
) -> None:
    """Brief an agent for a task, and commit what it is told to the ledger."""
    if out and out.exists() and any(out.iterdir()):
        raise InvalidInput(f"{out} is not empty; give each mission its own folder")
    bundle = run.memory.dispatch(
        agent, task, about=about or (), budget=budget, domains=domain or None, mission=mission, profile=profile
    )
    if not out:
        run.show(bundle)
        return
    assignment = run.memory.missions.fetch(bundle.id, idempotency_key=None)
    assignment.save(out)
    run.show(
        bundle,
        f"Wrote bundle {bundle.id} to {out}. On the worker:\n"
        f"  watchkeep missions check {out} --key {assignment.key or 'KEY'}\n"
        f"Then fill in write-back.json, bring it back, and run:\n  watchkeep import {out / 'write-back.json'}",
    )


@command(does="manage", example="missions take --key trusted-keys.txt --out work/")
def take(run: Run, key: Annotated[list[str] | None, _KEY] = None, out: Folder = None) -> None:
    """Fetch, check and acknowledge your oldest waiting mission."""
    from watchkeep.missions.custody import require_room

    if out:
        # Once it is acknowledged, a mission is not offered again.
        require_room(out)
    assignment = run.memory.missions.take(keys=_trusted_keys(key) if key else None)
    if assignment is None:
        run.say("null" if run.json else "No mission waits for you.")
    else:
        _hand_over(run, assignment, out)


@command(does="change", example="missions fetch r7k2m9qx")
def fetch(run: Run, bundle: BundleId, out: Folder = None) -> None:
    """Fetch a bundle, with what has been disputed or replaced since."""
    _hand_over(run, run.memory.missions.fetch(bundle), out)


@command("check", does="offline", example="missions check work/ --key trusted-keys.txt")
def check_mission(run: Run, folder: Path, key: Annotated[list[str], _KEY]) -> None:
    """Verify a mission's files, with no store and no network."""
    from watchkeep.missions.custody import Assignment, check_assignment

    assignment = Assignment.load(folder)
    check_assignment(assignment, _trusted_keys(key))
    bundle = assignment.bundle
    run.show(assignment, f"OK: this is bundle {bundle.id} for {bundle.agent}, as the ledger holds it.")


@command(does="read", example="ledger bundle r7k2m9qx | sha256sum")
def bundle(run: Run, bundle: BundleId) -> None:
    """Print exactly the text that was delivered."""
    given = run.memory.ledger.bundle(bundle)
    # A brief holds no control characters, and a pipe must get the very bytes that were hashed.
    run.show(given, lambda: print(given.text, end="\n" if sys.stdout.isatty() else ""))


@command(does="manage", example="ledger report --since 2026-01-01 --until 2026-04-01 --out q1.tlog-proof")
def report(
    run: Run,
    since: Annotated[str, Option(metavar="TIME")],
    until: Annotated[str | None, Option(metavar="TIME", help="[default: now]")] = None,
    agent: Annotated[str | None, Option(help="Only what this agent was given, and reported.")] = None,
    out: Annotated[Path, Option("--out", "-o", metavar="FILE")] = Path("evidence.tlog-proof"),
) -> None:
    """Export a period's missions and deliveries as an evidence pack that verifies offline."""
    pack = run.memory.ledger.report(since=since, until=until, agent=agent)
    write_private(out, pack.text.encode())
    counted = plural(sum(pack.records.values()), "record")
    run.show(
        pack, f"Wrote {counted} to {out}. Check it anywhere with:\n  watchkeep ledger check {out} --key {pack.key}"
    )


@command(does="read", example="ledger verify --deep\nledger verify --against monday.checkpoint")
def verify(
    run: Run,
    deep: Annotated[bool, Option("--deep", help="Also rebuild every derived table and compare it.")] = False,
    against: Annotated[Path | None, Option(metavar="FILE", help="A checkpoint that the log must extend.")] = None,
) -> None:
    """Check the log for damage and tampering. The exit code is 1 if there is any."""
    result = run.memory.ledger.verify(deep=deep, against=_read(against) if against else None)
    run.show(result)
    if not result.ok:
        raise Exit(1)
    if deep and not run.json:
        run.say("Every derived table matches the log.")
    if against and not run.json:
        run.say(f"The log extends {against}.")


@command(does="read", example="ledger checkpoint > monday.checkpoint")
def checkpoint(run: Run, out: Out = None) -> None:
    """Print a signed checkpoint, to keep where the store's admins cannot change it."""
    signed = run.memory.ledger.checkpoint()
    if out:
        out.write_bytes(signed.text.encode())
    run.show(signed, f"Wrote a checkpoint of {plural(signed.size, 'record')} to {out}." if out else signed.text[:-1])


@command(does="read", example="ledger receipt r7k2m9qx --out evidence.tlog-proof")
def receipt(run: Run, record: Annotated[str, Argument(help="A record's or a bundle's id.")], out: Out = None) -> None:
    """Write one file that proves a record offline: ID.tlog-proof, unless --out names another."""
    made = run.memory.ledger.receipt(record)
    path = out or Path(f"{made.id}.tlog-proof")
    write_private(path, made.text.encode())
    run.show(made, f"Wrote {path}. Check it anywhere with:\n  watchkeep ledger check {path} --key {made.key}")


@command(does="offline", example="ledger check evidence.tlog-proof --key trusted-keys.txt")
def check(
    run: Run,
    file: Annotated[Path, Argument(help="A receipt or an evidence pack.")],
    key: Annotated[list[str], _KEY],
) -> None:
    """Verify a receipt, with no store and no network, and show what it proves."""
    from watchkeep.core.proof.receipts import check_receipt

    # A checked receipt is the core's type, so its look is not found beside it.
    import_module("watchkeep.ledger.render")
    run.show(check_receipt(_read(file), _trusted_keys(key)))


@command(does="change", example='ledger rotate --reason "yearly rotation"')
def rotate(run: Run, reason: Reason = None) -> None:
    """Make a new signing key and destroy the old one. Old receipts still verify with the old public key."""
    from watchkeep.memory import is_server

    rotation = run.memory.ledger.rotate(reason=reason)
    file = "the key file of the server that answered" if is_server(run.db) else run.session.store.key_file.path
    run.show(rotation, f"The new public key is\n  {rotation.key}\nGive every process that signs a copy of {file}")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text") from None


def _hand_over(run: Run, assignment: "Assignment", out: Path | None) -> None:
    if out:
        assignment.save(out)
    run.show(assignment)
    if out:
        run.warn(f"wrote the mission to {out}")


def _trusted_keys(given: list[str]) -> list[str]:
    """Each is a key, or a file with one a line."""
    keys = []
    for text in given:
        is_key = "+" in text and not Path(text).is_file()
        keys += [text] if is_key else Path(text).read_text(encoding="utf-8-sig", errors="replace").split()
    return keys
