"""Entities and facts, the events that their changes make, links and retirement.

Both are compared with what imports last said, so whatever a person has since ended or retracted stays so.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import PurePath
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import check_json, check_name
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import ERASED, SHARED
from watchkeep.core.text import clip, fold
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.changes import record_change
from watchkeep.graph import claims
from watchkeep.graph.entities import describe, link_entities, links_between, place_entity, put_entity
from watchkeep.graph.facts import end_fact, state_fact
from watchkeep.graph.queries import ends_of, entities_called, stated_facts
from watchkeep.graph.records import OWNED_BY, EndRecord, FactRecord
from watchkeep.importers.apply.job import Held, Job, label
from watchkeep.importers.items import Entity, Fact, Item, Skip, present
from watchkeep.importers.queries import (
    EVER,
    answering_to,
    file_of,
    imported_about,
    latest_attributes,
    used_as_identifiers,
)
from watchkeep.importers.records import AttributesRecord
from watchkeep.importers.report import ReportBuilder


def apply_entities(job: Job, items: list[Entity]) -> None:
    numbers = job.numbers(item.id for item in items)
    described = _current_attributes(job, numbers)
    defined = _definitions(job, numbers)
    new = []
    for item in items:
        with job.writing(item) as tx:
            entity = job.exact(item.id)
            # A snapshot that gives one entity twice would undo itself on every import, so its first word holds.
            if job.held and job.held.was_added(entity) and entity in defined:
                continue
            job.keep(entity)
            known = entity in defined or entity in described
            written = _apply_entity(job, tx, entity, item, described, defined.get(entity, {}))
            job.report.count("entities", "unchanged" if not written else "changed" if known else "added", item.id)
            if not written:
                job.found_unchanged("entities", entity)
            if checksum := item.attributes.get("checksum"):
                job.checksums[checksum] = None if known or checksum in job.checksums else entity
            if not known:
                defined[entity] = {}
                new.append(tx.names.text(entity))
    job.identifiers.update(used_as_identifiers(job.tx.db, new))


def _apply_entity(
    job: Job, tx: Writer, entity: int, item: Entity, described: dict[int, AttributesRecord], defined: dict[str, Any]
) -> bool:
    earlier = described.get(entity)
    if earlier and not job.held and job.time(item.at) < earlier.time:
        # A late event only fills in what newer ones left out.
        item = replace(item, name=None, attributes={**item.attributes, **earlier.attributes}, at=earlier.time)
    if record := _describe(job, tx, entity, item, earlier):
        described[entity] = record
    elif earlier and earlier.origin != job.origin:
        return False
    return (item.name is not None and _define(job, tx, entity, item, defined)) or bool(record)


def latest_of_each(job: Job, items: list[Entity]) -> list[Entity]:
    """A snapshot gives an entity's latest state. Events give each of its states, but one for any one moment."""
    merged: dict[tuple[str, int | None], Entity] = {}
    for item in sorted(items, key=lambda item: item.at or 0):
        key = (item.id, None if job.held else item.at)
        if earlier := merged.get(key):
            item.attributes = {**earlier.attributes, **item.attributes}
        merged[key] = item
    return list(merged.values())


def _current_attributes(job: Job, entities: list[int]) -> dict[int, AttributesRecord]:
    own, rows = job.origin, latest_attributes(job.tx.db, entities)
    positions = [row.position for row in rows if row.scope == job.scope and (job.shares_origin or row.origin == own)]
    return {record.about[0]: record for record in job.tx.load(AttributesRecord, positions).values()}


def _definitions(job: Job, entities: list[int]) -> dict[int, dict[str, Any]]:
    """For each entity that anyone has defined, the fields that this origin gave it."""
    own = job.origin
    found: dict[int, dict[str, Any]] = {}
    for patch in job.tx.load(EntityRecord, job.tx.about(entities, [EntityRecord.kind])).values():
        if patch.placed:
            continue
        fields = found.setdefault(patch.about[0], {})
        if own and patch.origin == own:
            job.keep(patch.position)
            stated = {"criticality": patch.criticality, "retired_at": patch.retired_at}
            fields |= {name: value for name, value in stated.items() if value is not None}
            fields |= {"name": None} if patch.names is None else patch.names
    return found


def _define(job: Job, tx: Writer, entity: int, item: Entity, defined: dict[str, Any]) -> bool:
    placement = job.placer.of(item.id, item.attributes)
    if defined and placement.domain and tx.names.domain(entity) == SHARED:
        _place_late(job, tx, entity, placement.domain)
    name = label(item.name or item.id)
    aliases = [label(alias) for alias in item.aliases if alias.strip() and alias != name]
    if entity == tx.position:  # Its id has only just been logged, so there is nothing to compare with.
        names = {"name": name, "aliases": list(dict.fromkeys(aliases))} if aliases else {"name": name}
        domain = tx.domain_number(placement.domain) if placement.domain else None
        tx.append(EntityRecord(names=names, criticality=placement.criticality, domain=domain), about=(entity,))
        return True
    # Most are as they were, and asking the graph about each would take most of the time.
    same_names = (defined.get("name"), defined.get("aliases", [])) == (name, aliases)
    if same_names and not defined.get("retired_at") and placement.criticality in (None, defined.get("criticality")):
        return False
    return bool(
        put_entity(
            tx,
            entity,
            name=name,
            aliases=aliases if aliases or (job.held and defined.get("aliases")) else None,
            domain=placement.domain,
            criticality=placement.criticality,
            retired_at=False,
        )
    )


def _place_late(job: Job, tx: Writer, entity: int, domain: str) -> None:
    """A rule that was set after the first import still applies, unless another origin or a person defined it too."""
    alone = all(patch.origin == job.origin for patch in tx.stream(tx.about([entity], [EntityRecord.kind])))
    if alone and (domain != job.placer.asked or tx.reader.role == "admin"):
        place_entity(tx, entity, domain)
    if tx.names.domain(entity) == SHARED:
        job.report.remark(f"some entities were already shared and stay so; `graph put --domain {domain}` moves one")
    else:
        job.report.count("domains", "changed", f"{tx.names.text(entity)} moves to {domain}")


def _describe(
    job: Job, tx: Writer, entity: int, item: Entity, earlier: AttributesRecord | None
) -> AttributesRecord | None:
    if job.held and not (earlier or item.attributes or item.identifiers):
        return None
    before = earlier.content if earlier else {}
    attributes, identifiers = dict(item.attributes), {label(identifier) for identifier in item.identifiers}
    if not job.held:
        # An event tells only what it happens to know.
        attributes = before.get("attributes", {}) | attributes
        identifiers.update(before.get("identifiers", ()))
    content = present(attributes=attributes, identifiers=sorted(identifiers))
    if content != before:
        # What was stored is masked, so only the masked form can tell whether anything has changed.
        content = tx.mask(content)
    if content == before and (earlier or job.held):
        return None
    time = job.time(item.at)
    draft = AttributesRecord(
        scope=job.scope, time=time, replaces=earlier.position if earlier else None, content=content
    )
    record = tx.append(draft, about=[entity])
    fresh = set(content.get("identifiers", ())).difference(before.get("identifiers", ()))
    job.identifiers.update(identifier for identifier in fresh if not identifier.startswith("check:"))
    for kind, summary, details in (
        _changes(before.get("attributes", {}), content.get("attributes", {})) if before else ()
    ):
        _record_event(job, tx, entity, kind, time, summary, details)
    return record


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterable[tuple[str, str, dict[str, Any]]]:
    for key in ("columns", "warehouse_columns"):
        old, new = before.get(key) or {}, after.get(key) or {}
        differences = present(
            added=[column for column in new if column not in old],
            removed=[column for column in old if column not in new],
            retyped=[
                f"{column} ({old[column]} to {new[column]})" for column in new if _differs(old.get(column), new[column])
            ],
        )
        if old and differences:
            summary = "; ".join(f"{verb} {', '.join(columns)}" for verb, columns in differences.items())
            yield "schema", clip(f"columns changed: {summary}", 1000), differences
    if _differs(before.get("checksum"), after.get("checksum")):
        yield "rewritten", "its code changed", {}
    if _differs(before.get("image"), after.get("image")):
        yield "config", f"image changed from {before['image']} to {after['image']}", {}


def _differs(old: str | None, new: str | None) -> bool:
    return bool(old and new and old != new)


def _record_event(
    job: Job, tx: Writer, entity: int, kind: str, time: int, summary: str, details: Mapping[str, Any], *needs: int
) -> None:
    # An event has no domain but its entity's, so on a shared one it would tell everyone what the file says.
    if job.placer.domain and tx.names.domain(entity) == SHARED and entity <= job.start:
        return
    if record_change(tx, entity, kind, time, summary=summary, details=details, needs=needs):
        job.report.count("events", "added", f"{tx.names.text(entity)}: {summary}")


def link_identical(job: Job) -> Iterator[None]:
    """Link entities that share an identifier, unless two of one type claim it: then it identifies nothing."""
    for identifier in sorted(job.identifiers):
        yield
        tx = job.tx
        itself = tx.names.number("entity", identifier)
        entities = [entity for entity in answering_to(tx, identifier) if entity != itself and tx.sees([entity])]
        types = Counter(tx.names.text(entity).partition(":")[0] for entity in entities)
        if itself and tx.sees([itself]):
            entities.append(itself)
            types["itself"] = 1
        if len(types) > 1 and len(entities) > len(types):
            ids = ", ".join(sorted(map(tx.names.text, entities)))
            job.report.remark(f"{ids:.500} all go by {identifier}; join the right pair with `graph link`")
        elif len(types) > 1:
            for first, second in combinations(entities, 2):
                _link(job, first, second, f"both are {identifier}")


def _link(job: Job, first: int, second: int, reason: str) -> None:
    # A link that someone has undone stays undone.
    if links_between(job.tx, first, second):
        return
    try:
        link_entities(job.tx, first, second, reason)
    except InvalidInput as error:
        job.report.remark(f"not linked, though {reason}: {error}")
    else:
        job.report.count("links", "added", f"{job.tx.names.text(first)} = {job.tx.names.text(second)}")


def retirable(job: Job, entities: list[int]) -> list[int]:
    """Those of them that this origin has not retired already, and that do not outlive it."""
    own = _definitions(job, entities)
    return [
        entity
        for entity in entities
        if (id := job.tx.names.text(entity)) != ERASED
        and id.partition(":")[0] not in job.lasting
        and own.get(entity)
        and not 0 < own[entity].get("retired_at", 0) <= job.horizon
    ]


def retire(job: Job, entities: list[int]) -> None:
    tx, described = job.tx, _current_attributes(job, entities)
    for entity in entities:
        put_entity(tx, entity, retired_at=job.at)
        job.report.count("entities", "ended", tx.names.text(entity))
        if renamed := entity in described and job.checksums.get(described[entity].attributes.get("checksum", "")):
            _link(job, entity, renamed, "the same code under a new name")
        elif describe(tx, [entity])[entity].retired_at:
            record_change(tx, entity, "retired", job.at, summary="no longer in its system of record")


_REFERENCES_CHECKED = 200_000
_MOVED_AT_ONCE = 500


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

    def __init__(self, job: Job, items: list[Fact], *, snapshot: bool) -> None:
        self.of: defaultdict[tuple[int, str], list[_Imported]] = defaultdict(list)
        self.saying: defaultdict[tuple[int, str, int | str], list[_Imported]] = defaultdict(list)
        tx, own = job.tx, job.origin
        job.numbers(item.object for item in items if item.object)
        subjects = job.numbers(item.subject for item in items)
        # What ended before any of these items begins or ends can neither match nor rival one.
        times = {time for item in items for time in (item.valid_from, item.valid_to) if time is not None}
        recent = imported_about(tx.db, subjects, FactRecord.kind, min([job.at, *times]))
        rows = [row for row in stated_facts(tx.db, position=recent) if row.origin == own or not snapshot]
        positions = [row.position for row in rows]
        values = tx.load(FactRecord, (row.position for row in rows if row.object is None))
        cuts = tx.load(EndRecord, sorted(ends_of(tx.db, positions))).values()
        ends = {cut.fact: cut.valid_to for cut in cuts if cut.origin}
        standings = tx.standings(positions)
        for position, subject, predicate, target, start, end, *_ in sorted(rows):
            if standings[position].verdict != "replaced":
                value = values[position].value if position in values else None
                self.add(subject, predicate, _Imported(position, target, start, ends.get(position, end), value))

    def add(self, subject: int, predicate: str, fact: _Imported) -> None:
        self.of[subject, predicate].append(fact)
        self.saying[subject, predicate, fact.object or repr(fact.value)].append(fact)


def apply_facts(job: Job, items: list[Fact]) -> None:
    known = _Known(job, items, snapshot=bool(job.held))
    for item in items:
        with job.writing(item) as tx:
            subject, predicate = job.exact(item.subject), check_name(item.predicate)
            target = _target(job, item)
            value = None if target else _value(tx, predicate, item)
            same = known.saying[subject, predicate, target or repr(value)]
            domains = job.domains_for([]) if job.placer.domain and tx.names.domain(subject) == SHARED else ()
            if same and (match := _match(job, item, same, known.of[subject, predicate])):
                # The same edge can be given twice, as from both of its ends.
                job.report.count("facts", "unchanged", number=int(not match.counted))
                if not match.counted:
                    job.found_unchanged("facts", match.position)
                match.counted = True
                (job.held or job.repeated_facts).add(match.position)
                continue
            start = job.time(item.valid_from)
            record = state_fact(
                tx, subject, predicate, target, value=value, valid_from=start, valid_to=item.valid_to, domains=domains
            )
            fact = _Imported(record.position, target, start, item.valid_to, value, counted=True)
            outdated = [
                old for old in same if item.valid_from == old.start and job.held and old.position not in job.held
            ]
            for old in tx.stream([old.position for old in outdated]) if outdated else ():
                tx.annotate(old, "replaced", "its end changed", successor=record.position)
            job.report.count(
                "facts", "changed" if outdated else "added", f"{item.subject} {predicate} {item.object or value}"
            )
            if predicate == OWNED_BY and (rivals := known.of[subject, predicate]):
                _hand_over(job, tx, subject, fact, rivals)
            known.add(subject, predicate, fact)


def _value(tx: Writer, predicate: str, item: Fact) -> Any:
    return next(iter(tx.mask({predicate: check_json(item.value)}).values()))


def mark_held(job: Job, held: Held, chunk: list[Item]) -> int:
    """Without writing, mark the entities and facts that a snapshot's items keep. Returns how many facts they add."""
    job.forget_ids()
    held.complete &= not any(isinstance(item, Skip) and item.invalid for item in chunk)
    for entity in job.numbers(item.id for item in chunk if isinstance(item, Entity)):
        held.add(entity)
    facts = [item for item in chunk if isinstance(item, Fact)]
    known, added = _Known(job, facts, snapshot=True), 0
    for item in facts:
        try:
            target = (_by_name(job, item.object) if item.object and item.by_name else None) or job.known.get(
                item.object or ""
            )
            said = target or repr(item.object or _value(job.tx, item.predicate, item))
        except InvalidInput:
            held.complete = False
            continue
        if match := _match_in_snapshot(job, item, known.saying[job.known.get(item.subject, 0), item.predicate, said]):
            held.add(match.position)
        else:
            added += 1
    return added


def _match_in_snapshot(job: Job, item: Fact, same: list[_Imported]) -> _Imported | None:
    # One that a mistyped date put in the future does not say what holds today.
    begun = (
        old for old in same if item.valid_from == old.start or (item.valid_from is None and old.start <= job.horizon)
    )
    return next((old for old in begun if old.end == item.valid_to), None)


def _match(job: Job, item: Fact, same: list[_Imported], rivals: list[_Imported]) -> _Imported | None:
    if job.held:
        return _match_in_snapshot(job, item, same)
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
            _record_event(job, tx, subject, "owner", new.start, summary, details, old.object, new.object)
            if not job.held:
                old.end = new.start
                end_facts(job, endable_facts(job, [old.position], new.start), new.start)
    # An event that arrives late gives an owner only until the next one that is known.
    if not job.held and (later := [old.start for old in earlier if old.start > new.start]):
        new.end = min(later)
        end_facts(job, endable_facts(job, [new.position], new.end), new.end)


def _target(job: Job, item: Fact) -> int | None:
    if item.object is None:
        return None
    id = item.object if item.object in job.known else check_name(item.object)
    if item.by_name and (named := _by_name(job, id)):
        return named
    target = job.exact(id)
    if len(job.referred) < _REFERENCES_CHECKED:
        job.referred.setdefault(target, item.line)
    return target


def _by_name(job: Job, id: str) -> int | None:
    type, _, name = id.partition(":")
    candidates = describe(job.tx, entities_called(job.tx.db, [name]))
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
    for fact in tx.load(FactRecord, positions).values():
        end_fact(tx, fact, max(at, fact.valid_from))
        said = tx.names.text(fact.object) if fact.object else fact.value
        job.report.count("facts", "ended", f"{tx.names.text(fact.subject)} {fact.predicate} {said}")


def hide_shared_facts(job: Job) -> Iterator[None]:
    """Move to the file's domain the facts that it gave before it had one, ended ones included."""
    name, repeated = PurePath(job.report.file).name, sorted(job.repeated_facts)
    # Other files under one --origin need not have this one's domain.
    all_are_own = bool(job.placer.asked or not job.options.origin)
    if not job.held:
        pages = iter([repeated[start : start + _MOVED_AT_ONCE] for start in range(0, len(repeated), _MOVED_AT_ONCE)])
    else:
        pages = iter(()) if job.facts_hidden else job.written(FactRecord.kind, EVER)
    for page in pages:
        yield
        tx, own = job.tx, job.origin
        rows = [row for row in stated_facts(tx.db, position=page) if row.origin == own]
        tx.names.fetch(row.subject for row in rows)
        for fact in tx.stream(sorted(row.position for row in rows if tx.names.domain(row.subject) == SHARED)):
            is_own = all_are_own or file_of(fact).name == name
            if is_own and not fact.domains and not fact.dropped and tx.standing(fact).live:
                copy = job.move_to_domain(fact, tx.stream(sorted(ends_of(tx.db, [fact.position]))))
                job.report.count("domains", "changed", f"{fact.id} moves to {job.placer.domain}")
                if job.held:
                    job.held.pass_on(fact.position, copy.position)
    job.facts_hidden = bool(job.held) and all_are_own and not job.tx.restricted


def report_dangling(view: View, referred: dict[int, int | None], report: ReportBuilder) -> None:
    """Name the objects that nothing defines. They stay as placeholders, for another file to fill in."""
    if dangling := [number for number, entity in describe(view, referred).items() if entity.placeholder]:
        report.held["undefined_targets"] = len(dangling)
        named = ", ".join(f"{view.names.text(entity)} (line {referred[entity] or 1})" for entity in dangling[:5])
        more = f" and {len(dangling) - 5:,} more" if len(dangling) > 5 else ""
        report.remark(f"referred to but not defined, so kept as placeholders: {named}{more}")
