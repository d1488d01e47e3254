"""Entities: their definitions and profiles, the events that a change makes, links and retirement."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.records import ERASED, SHARED, Record
from watchkeep.core.text import clip
from watchkeep.core.writer import Writer
from watchkeep.feeds.changes import record_change
from watchkeep.graph.entities import describe, link_entities, links_between, place_entity, put_entity
from watchkeep.importers.apply.job import Job, label
from watchkeep.importers.items import Entity, present
from watchkeep.importers.queries import answering_to


def apply_entities(job: Job, items: list[Entity]) -> None:
    numbers = job.numbers(item.id for item in items)
    profiles = current_profiles(job, numbers)
    defined = _definitions(job, numbers)
    new = []
    for item in _latest_of_each(job, items):
        with job.writing(item) as tx:
            entity = job.exact(item.id)
            # A snapshot that gives one entity twice would undo itself on every import, so its first word holds.
            if job.held and entity in job.held and entity in defined:
                continue
            job.keep(entity)
            known = entity in defined or entity in profiles
            written = _apply_entity(job, tx, entity, item, profiles, defined.get(entity, {}))
            job.report.count("entities", "unchanged" if not written else "changed" if known else "added", item.id)
            if checksum := item.attributes.get("checksum"):
                job.checksums[checksum] = None if known or checksum in job.checksums else entity
            if not known:
                defined[entity] = {}
                new.append(tx.names.text(entity))
    job.identifiers.update(job.tx.db.column("SELECT identifier FROM identifiers WHERE identifier IN ?", new))


def _apply_entity(
    job: Job, tx: Writer, entity: int, item: Entity, profiles: dict[int, Record], held: dict[str, Any]
) -> bool:
    earlier = profiles.get(entity)
    if earlier and not job.held and job.time(item.at) < earlier.data["time"]:
        # A late event only fills in what newer ones left out.
        newer = earlier.json("profile", {}).get("attributes", {})
        item = replace(item, name=None, attributes={**item.attributes, **newer}, at=earlier.data["time"])
    if profile := _describe(job, tx, entity, item, earlier):
        profiles[entity] = profile
    elif earlier and earlier.origin != job.origin:
        return False
    return (item.name is not None and _define(job, tx, entity, item, held)) or bool(profile)


def _latest_of_each(job: Job, items: list[Entity]) -> Iterable[Entity]:
    """A snapshot gives an entity's latest state. Events give each of its states, but one for any one moment."""
    merged: dict[tuple[str, int | None], Entity] = {}
    for item in sorted(items, key=lambda item: item.at or 0):
        key = (item.id, None if job.held else item.at)
        if earlier := merged.get(key):
            item.attributes = {**earlier.attributes, **item.attributes}
        merged[key] = item
    return merged.values()


def current_profiles(job: Job, entities: list[int]) -> dict[int, Record]:
    rows = job.tx.db.query("SELECT position, origin, scope FROM profiles WHERE entity IN ?", entities)
    own = job.origin
    positions = [row[0] for row in rows if row[2] == job.scope and (job.shares_origin or row[1] == own)]
    return {record.about[0]: record for record in job.tx.stream(sorted(positions))}


def _definitions(job: Job, entities: list[int]) -> dict[int, dict[str, Any]]:
    """For each entity that anyone has defined, the fields that this origin gave it."""
    own = job.origin
    found: dict[int, dict[str, Any]] = {}
    for patch in job.tx.records(job.tx.about(entities, ["entity"])).values():
        if "placed" in patch.data:
            continue
        fields = found.setdefault(patch.about[0], {})
        if own and patch.origin == own:
            job.keep(patch.position)
            fields |= patch.data | patch.json("names", {"name": None})
    return found


def _define(job: Job, tx: Writer, entity: int, item: Entity, held: dict[str, Any]) -> bool:
    placement = job.placer.of(item.id, item.attributes)
    if held and placement.domain and tx.names.domain(entity) == SHARED:
        _place_late(job, tx, entity, placement.domain)
    name = label(item.name or item.id)
    aliases = [label(alias) for alias in item.aliases if alias.strip() and alias != name]
    # Most are as they were, and asking the graph about each would take most of the time.
    same_names = (held.get("name"), held.get("aliases", [])) == (name, aliases)
    if same_names and not held.get("retired_at") and placement.criticality in (None, held.get("criticality")):
        return False
    return bool(
        put_entity(
            tx,
            entity,
            name=name,
            aliases=aliases if aliases or (job.held and held.get("aliases")) else None,
            domain=placement.domain,
            criticality=placement.criticality,
            retired_at=False,
        )
    )


def _place_late(job: Job, tx: Writer, entity: int, domain: str) -> None:
    """A rule that was set after the first import still applies, unless another origin or a person defined it too."""
    alone = all(patch.origin == job.origin for patch in tx.stream(tx.about([entity], ["entity"])))
    if alone and (domain != job.placer.asked or tx.reader.role == "admin"):
        place_entity(tx, entity, domain)
    if tx.names.domain(entity) == SHARED:
        job.report.remark(f"some entities were already shared and stay so; `graph put --domain {domain}` moves one")
    else:
        job.report.count("domains", "changed", f"{tx.names.text(entity)} moves to {domain}")


def _describe(job: Job, tx: Writer, entity: int, item: Entity, earlier: Record | None) -> Record | None:
    before = earlier.json("profile", {}) if earlier else {}
    attributes, identifiers = dict(item.attributes), {label(identifier) for identifier in item.identifiers}
    if not job.held:
        # An event tells only what it happens to know.
        attributes = before.get("attributes", {}) | attributes
        identifiers.update(before.get("identifiers", ()))
    profile = present(attributes=attributes, identifiers=sorted(identifiers))
    if profile != before:
        # What was stored is masked, so only the masked form can tell whether anything has changed.
        profile = tx.mask(profile)
    if profile == before and (earlier or job.held):
        return None
    time = job.time(item.at)
    data = {"scope": job.scope, "time": time, "replaces": earlier and earlier.position}
    record = tx.append_untyped("profile", {"profile": profile}, data=data, about=[entity])
    fresh = set(profile.get("identifiers", ())).difference(before.get("identifiers", ()))
    job.identifiers.update(identifier for identifier in fresh if not identifier.startswith("check:"))
    for kind, summary, details in (
        _changes(before.get("attributes", {}), profile.get("attributes", {})) if before else ()
    ):
        record_event(job, tx, entity, kind, time, summary, details)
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


def record_event(
    job: Job, tx: Writer, entity: int, kind: str, time: int, summary: str, details: Mapping[str, Any], *needs: int
) -> None:
    if record_change(tx, entity, kind, time, summary=summary, details=details, needs=needs):
        job.report.count("events", "added", f"{tx.names.text(entity)}: {summary}")


def link_identical(job: Job) -> None:
    """Link entities that share an identifier, unless two of one type claim it: then it identifies nothing."""
    tx = job.tx
    for identifier in sorted(job.identifiers):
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
    tx, profiles = job.tx, current_profiles(job, entities)
    for entity in entities:
        put_entity(tx, entity, retired_at=job.at)
        job.report.count("entities", "ended", tx.names.text(entity))
        profile = profiles[entity].json("profile", {}) if entity in profiles else {}
        if renamed := job.checksums.get(profile.get("attributes", {}).get("checksum")):
            _link(job, entity, renamed, "the same code under a new name")
        elif describe(tx, [entity])[entity].retired_at:
            record_change(tx, entity, "retired", job.at, summary="no longer in its system of record")
