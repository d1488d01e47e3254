"""`watchkeep ledger`: verification, checkpoints, receipts and keys."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from watchkeep.cli.base import Limit, Reason, command
from watchkeep.cli.commands.keys import trusted_keys
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput
from watchkeep.core.files import write_private
from watchkeep.core.text import plural

if TYPE_CHECKING:
    from watchkeep.core.proof.receipts import CheckedReceipt, ProvedRecord
    from watchkeep.ledger.proofs_api import Verification


Out = Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Write it to this file.")]


@command(does="read", example="ledger verify --deep\nledger verify --against monday.checkpoint")
def verify(
    run: Run,
    deep: Annotated[bool, Option("--deep", help="Also rebuild every derived table and compare it.")] = False,
    against: Annotated[Path | None, Option(metavar="FILE", help="A checkpoint that the log must extend.")] = None,
) -> None:
    """Check the log for damage and tampering. The exit code is 1 if there is any."""
    result = run.memory.ledger.verify(deep=deep, against=_read(against) if against else None)
    run.show(result, _verdict(result, deep, against))
    if not result.ok:
        raise Exit(1)


def _verdict(result: "Verification", deep: bool, against: Path | None) -> str:
    if not result.ok:
        return "\n".join([f"FAILED: {plural(len(result.problems), 'problem')}.", *(f"  {p}" for p in result.problems)])
    signed = "all signed" if result.signed == result.position else f"the first {result.signed:,} signed"
    lines = [f"OK: {plural(result.position, 'record')}, {signed}."]
    if result.erased or result.expired:
        lines.append(f"The log accounts for {plural(result.erased, 'erased part')} and {result.expired:,} expired.")
    if deep:
        lines.append("Every derived table matches the log.")
    if against:
        lines.append(f"The log extends {against}.")
    return "\n".join(lines)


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
    key: Annotated[list[str], Option(help="A trusted public key, or a file with one a line. Repeat for more.")],
) -> None:
    """Verify a receipt, with no store and no network, and show what it proves."""
    from watchkeep.core.proof.receipts import check_receipt

    checked = check_receipt(_read(file), trusted_keys(key))
    run.show(checked, lambda: _show_proved(run, checked))


def _show_proved(run: Run, checked: "CheckedReceipt") -> None:
    run.say(f"OK: signed by {checked.key}\nwhen the log had {plural(checked.size, 'record')}.")
    for record in (checked.record, *checked.others):
        run.say()
        _show_record(run, record)


def _show_record(run: Run, record: "ProvedRecord") -> None:
    parts = record.parts | {name: f"[{cause}]" for name, cause in record.absent.items()}
    lines = [parts.pop(f"line.{number}") for number in range(record.data["lines"] if record.kind == "bundle" else 0)]
    heading = {"record": record.id, "kind": record.kind, "recorded": record.recorded_at.isoformat()}
    data = json.dumps(record.data) if record.data else None
    run.fields(heading | {"author": record.author, "about": record.about, "data": data} | parts)
    for line in "\n".join(lines).splitlines():
        run.say(f"  | {line}")


@command(does="read", example="ledger keys > trusted-keys.txt")
def keys(run: Run, limit: Limit = None) -> None:
    """Print the public keys, one a line. The last one signs now."""
    found = run.memory.ledger.keys(limit=limit)
    run.show(found, "\n".join(key.key for key in found))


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
