"""Facts. They are compared with what imports last said, so whatever a person has since ended or retracted stays so."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import check_json, check_name
from watchkeep.core.records import SHARED
from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph import claims
from watchkeep.graph.entities import describe
from watchkeep.graph.facts import end_fact, state_fact
from watchkeep.graph.queries import name_key
from watchkeep.graph.records import OWNED_BY
from watchkeep.importers.apply.entities import record_event
from watchkeep.importers.apply.job import Job
from watchkeep.importers.items import Fact
from watchkeep.importers.report import ReportBuilder

_REFERENCES_CHECKED = 200_000


@dataclass(slots=True)
class _Imported:
    position: int
    object: int | None
    start: int
    end: int | None
    value: Any = None
    counted: bool = False


class _Known:
    """The imported facts of some subjects, by predicate, and by what they say."""

    def __init__(self, job: Job, subjects: list[int]) -> None:
        self.of: defaultdict[tuple[int, str], list[_Imported]] = defaultdict(list)
        self.saying: defaultdict[tuple[int, str, int | str], list[_Imported]] = defaultdict(list)
        tx, own = job.tx, job.origin
        sql = "SELECT position, subject, predicate, object, valid_from, valid_to, origin FROM facts WHERE subject IN ?"
        rows = [row for row in tx.db.query(sql, subjects) if row[6] and (row[6] == own or not job.held)]
        positions = [row[0] for row in rows]
        values = tx.records(row[0] for row in rows if row[3] is None)
        cuts = tx.records(tx.db.column("SELECT position FROM fact_ends WHERE fact IN ?", positions)).values()
        ends = {cut.data["fact"]: cut.data["valid_to"] for cut in cuts if cut.origin}
        standings = tx.standings(positions)
        for position, subject, predicate, target, start, end, _ in sorted(rows):
            if standings[position].verdict != "replaced":
                value = values[position].json("value") if position in values else None
                self.add(subject, predicate, _Imported(position, target, start, ends.get(position, end), value))

    def add(self, subject: int, predicate: str, fact: _Imported) -> None:
        self.of[subject, predicate].append(fact)
        self.saying[subject, predicate, fact.object or repr(fact.value)].append(fact)


def apply_facts(job: Job, items: list[Fact]) -> None:
    job.numbers(item.object for item in items if item.object)
    known = _Known(job, job.numbers(item.subject for item in items))
    for item in items:
        with job.writing(item) as tx:
            subject, predicate = job.exact(item.subject), check_name(item.predicate)
            target = _target(job, item)
            value = None if target else next(iter(tx.mask({predicate: check_json(item.value)}).values()))
            same = known.saying[subject, predicate, target or repr(value)]
            domains = job.domains_for([]) if job.placer.domain and tx.names.domain(subject) == SHARED else ()
            if match := _match(job, item, same, known.of[subject, predicate]):
                # The same edge can be given twice, as from both of its ends.
                job.report.count("facts", "unchanged", number=int(not match.counted))
                match.counted = True
                job.keep(match.position)
                continue
            start = job.time(item.valid_from)
            record = state_fact(
                tx, subject, predicate, target, value=value, valid_from=start, valid_to=item.valid_to, domains=domains
            )
            fact = _Imported(record.position, target, start, item.valid_to, value, counted=True)
            outdated = [
                old for old in same if item.valid_from == old.start and job.held and old.position not in job.held
            ]
            for old in tx.stream([old.position for old in outdated]):
                tx.annotate(old, "replaced", "its end changed", successor=record.position)
            job.report.count(
                "facts", "changed" if outdated else "added", f"{item.subject} {predicate} {item.object or value}"
            )
            if predicate == OWNED_BY:
                _hand_over(job, tx, subject, fact, known.of[subject, predicate])
            known.add(subject, predicate, fact)


def _match(job: Job, item: Fact, same: list[_Imported], rivals: list[_Imported]) -> _Imported | None:
    if job.held:
        # One that a mistyped date put in the future does not say what holds today.
        begun = (
            old
            for old in same
            if item.valid_from == old.start or (item.valid_from is None and old.start <= job.horizon)
        )
        return next((old for old in begun if old.end == item.valid_to), None)
    start = job.at if item.valid_from is None else item.valid_from
    # Events are evidence: they add nothing to an edge that is known to stand, but an owner has a time.
    timed = item.predicate == OWNED_BY and len(rivals) > len(same)
    standing = (old for old in same if (old.end is None or start < old.end) and not (timed and start < old.start))
    return next(standing, None) or next((old for old in same if old.start == start), None)


def _hand_over(job: Job, tx: Writer, subject: int, new: _Imported, earlier: list[_Imported]) -> None:
    for old in earlier:
        if old.object == new.object or not (old.object and new.object):
            continue
        if old.start <= new.start and (old.end is None or old.end >= new.start):
            before, after = tx.names.text(old.object), tx.names.text(new.object)
            summary, details = f"owner changed from {before} to {after}", {"from": before, "to": after}
            record_event(job, tx, subject, "owner", new.start, summary, details, old.object, new.object)
            if not job.held:
                old.end = new.start
                end_facts(job, [old.position], new.start)
    # An event that arrives late gives an owner only until the next one that is known.
    if not job.held and (later := [old.start for old in earlier if old.start > new.start]):
        new.end = min(later)
        end_facts(job, [new.position], new.end)


def _target(job: Job, item: Fact) -> int | None:
    if item.object is None:
        return None
    id = check_name(item.object)
    if item.by_name and (named := _by_name(job, id)):
        return named
    target = job.exact(id)
    if len(job.referred) < _REFERENCES_CHECKED:
        job.referred.setdefault(target, item.line)
    return target


def _by_name(job: Job, id: str) -> int | None:
    type, _, name = id.partition(":")
    candidates = describe(job.tx, job.tx.db.column("SELECT entity FROM entity_names WHERE name = ?", name_key(name)))
    named = {
        number: entity.id
        for number, entity in candidates.items()
        if entity.type == type and not entity.placeholder and fold(name) in map(fold, (entity.name, *entity.aliases))
    }
    if len(named) > 1:
        raise InvalidInput(f"{name!r} could be {' or '.join(sorted(named.values())):.300}; refer to it by key")
    return next(iter(named), None)


def endable_facts(job: Job, positions: Iterable[int], at: int) -> list[int]:
    """Those of them that still hold at that time, and that this import may end."""
    return [
        claim.position
        for claim in claims.at_positions(job.tx, positions)
        if not claim.dropped
        and (claim.end is None or claim.end > max(at, claim.start))
        and (job.tx.confirmed or not claim.trusted)
    ]


def end_facts(job: Job, positions: Iterable[int], at: int) -> None:
    tx = job.tx
    for record in tx.stream(endable_facts(job, positions, at)):
        end_fact(tx, record, max(at, record.data["valid_from"]))
        said = tx.names.text(target) if (target := record.data.get("object")) else record.json("value")
        job.report.count("facts", "ended", f"{tx.names.text(record.about[0])} {record.data['predicate']} {said}")


def report_dangling(view: View, referred: dict[int, int | None], report: ReportBuilder) -> None:
    """Name the objects that nothing defines. They stay as placeholders, for another file to fill in."""
    if dangling := [number for number, entity in describe(view, referred).items() if entity.placeholder]:
        report.held["undefined_targets"] = len(dangling)
        named = ", ".join(f"{view.names.text(entity)} (line {referred[entity] or 1})" for entity in dangling[:5])
        more = f" and {len(dangling) - 5:,} more" if len(dangling) > 5 else ""
        report.remark(f"referred to but not defined, so kept as placeholders: {named}{more}")
