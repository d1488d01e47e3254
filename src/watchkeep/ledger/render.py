"""The ledger's answers and proofs as text."""

import json
from collections.abc import Iterator

from watchkeep.core.proof.receipts import CheckedReceipt
from watchkeep.core.render import Block, Fields, Table, render, row
from watchkeep.core.results import Listing
from watchkeep.core.text import clip, plural
from watchkeep.ledger.api import BundleDiff, ChainOfCustody, Knowledge
from watchkeep.ledger.audit import Given, Told
from watchkeep.ledger.proofs_api import SigningKey, Verification
from watchkeep.missions.records import BundleRecord


@render.register
def mission_chain(chain: ChainOfCustody) -> Iterator[Block]:
    yield chain.mission.model_dump(include={"id", "agent", "task", "state", "outcome"})
    yield ""
    yield Table(
        {"id": s.id, "when": s.recorded_at, "step": s.step, "by": s.author, "detail": clip(s.detail or "", 90)}
        for s in chain.steps
    )


@render.register
def what_it_knew(known: Knowledge) -> Iterator[Block]:
    rows = ({**_given_row(given), "cited": clip(", ".join(given.cited), 60)} for given in known.given)
    yield Table(rows, f"The ledger holds nothing given to {known.agent}. See `ledger missions`.")
    yield "\nThe ledger cannot see:"
    yield from (f"- {blind_spot}" for blind_spot in known.blind_spots)


@row(Given, empty="Nothing is on record as given in that time.")
def delivery_row(given: Given) -> Fields:
    return {"agent": given.agent, **_given_row(given)}


@row(Told, empty="No agent is on record as given it. `watchkeep why RECORD` shows what came from it.")
def told_row(told: Told) -> Fields:
    acts = "; ".join(f"{act.step} {clip(act.detail or act.id, 60)}" for act in told.next)
    return {"agent": told.agent, **_given_row(told), "next": acts}


def _given_row(given: Given) -> Fields:
    way = given.way if given.received else f"{given.way}, not fetched"
    return {"id": given.id, "when": given.given_at, "way": way, "asked": clip(given.question, 70)}


@render.register
def bundle_diff(found: BundleDiff) -> Iterator[Block]:
    for change in found.changes:
        by = f" by {change.successor}" if change.successor else ""
        yield {f"{change.became}{by}:": change.line.removeprefix("- "), "  because": change.reason}
    yield from ({"new:": item.text.removeprefix("- ")} for item in found.added)
    if not (found.changes or found.added):
        yield f"Nothing has changed since {found.bundle}."


@render.register
def verification(result: Verification) -> Iterator[Block]:
    if not result.ok:
        yield f"FAILED: {plural(len(result.problems), 'problem')}."
        yield from (f"  {problem}" for problem in result.problems)
        return
    signed = "all signed" if result.signed == result.position else f"the first {result.signed:,} signed"
    yield f"OK: {plural(result.position, 'record')}, {signed}."
    if result.erased or result.expired:
        yield f"The log accounts for {plural(result.erased, 'erased part')} and {result.expired:,} expired."


@render.register(Listing[SigningKey])
def public_keys(keys: Listing[SigningKey]) -> Iterator[Block]:
    yield from (key.key for key in keys)


@render.register
def what_it_proves(checked: CheckedReceipt) -> Iterator[Block]:
    yield f"OK: signed by {checked.key}\nwhen the log had {plural(checked.size, 'record')}."
    for record in (checked.record, *checked.others):
        parts = record.parts | {name: f"[{cause}]" for name, cause in record.absent.items()}
        count = record.data["lines"] if record.kind == BundleRecord.kind else 0
        lines = "\n".join(parts.pop(f"line.{number}") for number in range(count))
        heading = {"record": record.id, "kind": record.kind, "recorded": record.recorded_at.isoformat()}
        data = json.dumps(record.data) if record.data else None
        yield ""
        yield heading | {"author": record.author, "about": record.about, "data": data} | parts
        yield from (f"  | {line}" for line in lines.splitlines())
