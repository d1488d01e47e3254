"""What an agent reports when its work ends. All of it is observed, whoever hands it in."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Literal

from pydantic import Field

from watchkeep.briefs.memories import OPEN_THREAD
from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Name, Text
from watchkeep.core.records import ERASED, Status
from watchkeep.core.results import Model, Written
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.reading import load_chains
from watchkeep.episodes.writing import close_episode
from watchkeep.graph.entities import mention_all, named_in
from watchkeep.missions import queries
from watchkeep.missions.bundles import open_bundle, require_recipient, unrestricted, within_bundle
from watchkeep.missions.records import BundleRecord, Reported, WriteBackRecord
from watchkeep.notes.records import DecisionRecord, NoteRecord, SightingRecord
from watchkeep.notes.writing import record_decision, write_note

WRITE_BACK_FILE = "watchkeep/write-back/1"

_MOST_ITEMS = 200
_MOST_NAMED = 10


class Decided(Model):
    text: Text
    why: Text | None = None


class Report(Model):
    summary: Text
    outcome: Reported = "succeeded"
    reason: Name | None = None
    about: list[Name] = Field([], max_length=_MOST_ITEMS)
    topics: list[Name] = Field([], max_length=_MOST_ITEMS)
    decisions: list[Decided | Text] = Field([], max_length=_MOST_ITEMS)
    learned: list[Text] = Field([], max_length=_MOST_ITEMS)
    open_threads: list[Text] = Field([], max_length=_MOST_ITEMS)

    @property
    def decided(self) -> list[Decided]:
        return [Decided(text=given) if isinstance(given, str) else given for given in self.decisions]


class ReportFile(Report):
    """A write-back that travels as a file. The hash ties it to its bundle, and so to the right store."""

    format: Literal["watchkeep/write-back/1"]
    bundle: Name
    sha256: Name | None


class WriteBack(Written):
    id: str
    agent: str
    bundle: str | None
    mission: str | None
    summary: str
    outcome: Reported
    topics: list[str]
    decisions: list[str]
    learned: list[str]
    open_threads: list[str]
    """These three are ids: of decision records, and of notes."""
    status: Status
    reported_at: datetime
    queued: bool = False
    """The server could not be reached. It waits in the outbox, and has no id yet."""


def record_write_back(tx: Writer, report: Report, bundle: BundleRecord | None) -> WriteBackRecord:
    """Write the report and what it holds, and close the bundle's mission. The same report again writes nothing."""
    named = mention_all(tx, report.about)
    if bundle:
        require_recipient(tx, bundle)
    tx = _as_recipient(tx, bundle) if bundle else tx.stamping(source="agent", confirmed=False)
    mission = bundle.mission if bundle else None
    if mission and (earlier := write_back_of(unrestricted(tx), mission)):
        if not _repeats(tx, report, earlier):
            raise Conflict(f"the mission {record_id(mission)} has been reported, in {earlier.id}")
        return earlier
    anchors = [anchor for anchor in bundle.anchors if tx.names.text(anchor) != ERASED] if bundle else []
    about = named or anchors
    record = tx.append(
        WriteBackRecord(
            at=tx.now,
            outcome=report.outcome,
            agent=tx.number("author", tx.reader.name),
            mission=mission,
            bundle=bundle.position if bundle else None,
            text=report.summary,
            topics=report.topics or None,
        ),
        about=about,
        needs=bundle.needs if bundle else (),
        domains=(bundle and bundle.domains) or tx.domains_for(about),
        derived_from=[bundle.position] if bundle else (),
    )
    # Names in the report are looked up among the entities that the agent could see, whoever hands it in.
    _unpack(tx, report, record, within_bundle(tx, bundle) if bundle else tx)
    if mission:
        _close(tx, mission, report, record)
    return record


def record_report_file(tx: Writer, report: ReportFile) -> WriteBackRecord:
    bundle = open_bundle(tx, report.bundle)
    if "sha256" not in bundle.dropped and report.sha256 != bundle.sha256:
        raise InvalidInput(f"the write-back is not for this store's bundle {bundle.id}: the hashes differ")
    return record_write_back(tx, report, bundle)


def write_back_of(view: View, mission: int) -> WriteBackRecord | None:
    reports = view.load(WriteBackRecord, queries.of_mission(view.db, mission, WriteBackRecord.kind))
    return next(iter(reports.values()), None)


def present_write_back(view: View, record: WriteBackRecord) -> WriteBack:
    made = list(
        view.stream(view.derived_from([record.position], [NoteRecord.kind, SightingRecord.kind, DecisionRecord.kind]))
    )
    # What was learnt before is a sighting of the note that says it.
    sighted = view.records(one.target for one in made if isinstance(one, SightingRecord))
    notes = [one for one in (*made, *sighted.values()) if isinstance(one, NoteRecord) and one.source != "tool"]
    threads = [note.id for note in notes if OPEN_THREAD in note.details.get("tags", ())]
    return WriteBack(
        id=record.id,
        agent=view.names.text(record.agent),
        bundle=record_id(record.bundle) if record.bundle else None,
        mission=record_id(record.mission) if record.mission else None,
        summary=record.shown(),
        outcome=record.outcome,
        topics=record.topics or [],
        decisions=[one.id for one in made if isinstance(one, DecisionRecord)],
        learned=[note.id for note in notes if note.id not in threads],
        open_threads=threads,
        status=view.status(record),
        reported_at=moment(record.recorded_at),
    )


def _repeats(tx: Writer, report: Report, earlier: WriteBackRecord) -> bool:
    held = present_write_back(tx, earlier)
    texts = {tx.record(made).text for made in (*held.learned, *held.open_threads, *held.decisions)}
    given = [*report.learned, *report.open_threads, *(decided.text for decided in report.decided)]
    return (held.summary, held.outcome, texts) == (tx.mask(report.summary), report.outcome, set(tx.mask(given)))


def _as_recipient(tx: Writer, bundle: BundleRecord) -> Writer:
    """The report is the agent's even when an operator hands it in, and may name what its bundle did."""
    caller, agent = tx.reader, tx.names.text(bundle.agent)
    cited = [tx.names.text(n) for n in (*bundle.domains, *map(tx.names.domain, bundle.needs)) if n]
    writer = tx.stamping(source="agent", confirmed=False)
    writer.reader = replace(
        caller,
        name=agent,
        domains=None if caller.domains is None else tuple(dict.fromkeys([*caller.domains, *cited])),
        via=caller.via or (None if caller.name == agent else caller.name),
    )
    return writer


def _unpack(tx: Writer, report: Report, record: WriteBackRecord, known: View) -> None:
    def about(text: str) -> list[int]:
        return list(dict.fromkeys([*record.about, *named_in(known, text)[:_MOST_NAMED]]))

    sources = [record.position]
    write = partial(write_note, tx, domains=record.domains, derived_from=sources, quotes=sources)
    for text in report.learned:
        write(text, about=about(text), outcome=report.outcome)
    for text in report.open_threads:
        write(text, about=about(text), tags=[OPEN_THREAD])
    for decided in report.decided:
        record_decision(
            tx,
            decided.text,
            why=decided.why,
            about=about(decided.text),
            domains=record.domains,
            bundle=record.bundle,
            evidence=sources,
            quotes=sources,
        )


def _close(tx: Writer, mission: int, report: Report, record: WriteBackRecord) -> None:
    """A late report is kept even when someone has closed the mission for good."""
    episode = load_chains(tx, [mission]).get(mission)
    if episode and (episode.closing is None or episode.closing.outcome == "unknown"):
        close_episode(tx, episode.opening, report.outcome, reason=report.reason, derived_from=[record.position])
