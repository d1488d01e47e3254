"""A bundle is a brief as one agent was given it: how it is stored, who may read it, and what has changed since."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from watchkeep.briefs.entries import Line
from watchkeep.core import log
from watchkeep.core.errors import Forbidden, InvalidInput
from watchkeep.core.ids import record_id
from watchkeep.core.kinds import NameRecord
from watchkeep.core.mentions import possible_ids
from watchkeep.core.records import SHARED, Record
from watchkeep.core.results import Answer, Model, Written
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.reading import load_episodes
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.graph import claims
from watchkeep.graph.records import FactRecord
from watchkeep.missions import queries
from watchkeep.missions.records import BundleRecord


class Bundle(Answer, Written):
    id: str
    agent: str
    mission: str
    task: str
    about: list[str]
    text: str
    """Exactly as it was given, but for lines that read [erased] or [expired]."""
    sha256: str | None
    """Of the text in UTF-8. It goes when any line does."""
    cited: list[str]
    briefed_at: datetime
    known_at: int
    """With `briefed_at`, the clocks at which `brief` gives this text."""
    caveats: list[str]
    """What was degraded when it was put together."""
    dispatched_by: str
    dispatched_at: datetime


Became = Literal[
    "disputed", "retracted", "replaced", "confirmed", "ended", "closed", "reclassified", "erased", "expired"
]


class CitationChange(Model):
    """What has become of a record since a bundle cited it."""

    record: str
    became: Became
    line: str
    """The bundle's line that cites it."""
    reason: str | None = None
    successor: str | None = None
    """The record that took its place."""


# Who may read a copy of what an agent was told


class Scope(NamedTuple):
    """The entities and domains that a reader needs."""

    entities: list[int]
    domains: list[int]


def scope_of(view: View, quoted: Iterable[int]) -> Scope:
    """All that a reader needs in order to see these records and entities."""
    return widened(view, Scope([], []), *log.load(view.db, set(quoted)).values())


def scope_of_lines(view: View, lines: Sequence[Line], anchors: Sequence[int]) -> Scope:
    sources = {line.loaded.position: line.loaded for line in lines if line.loaded}
    sources |= log.load(view.db, {source for line in lines for source in line.records} - sources.keys())
    entities = [*anchors, *(entity for line in lines for entity in line.entities)]
    return widened(view, Scope(entities, []), *sources.values())


def widened(view: View, scope: Scope, *sources: Record) -> Scope:
    entities, domains = set(scope.entities), set(scope.domains)
    for source in sources:
        entities.update([source.position] if isinstance(source, NameRecord) else source.about + source.needs)
        domains.update(source.domains)
    view.names.fetch(entities)
    domains.update(map(view.names.domain, entities))
    return Scope(sorted(entities), sorted(domains - {SHARED}))


def entities_in(view: View, text: str) -> list[int]:
    """The visible entities whose ids stand in a text, such as a title or a caveat, that cites no record of them."""
    named = view.names.numbers("entity", possible_ids(text))
    return sorted(entity for entity in named.values() if view.sees([entity]))


def unrestricted(view: View) -> View:
    return view.shifted(reader=replace(view.reader, domains=None))


def as_briefed(view: View, bundle: BundleRecord) -> View:
    """Today, with the domains that a bundle was drawn from, whether or not the reader holds them."""
    held = bundle.read_with
    domains = None if held is None else tuple(map(view.names.text, held))
    return view.shifted(reader=replace(view.reader, domains=domains))


def within_bundle(view: View, bundle: BundleRecord) -> View:
    """Today, with those of the bundle's domains that the reader holds."""
    return narrowed(view, as_briefed(view, bundle).reader.domains)


def narrowed(view: View, domains: Iterable[str] | None) -> View:
    """With those of these domains that the reader holds. None is all of the reader's."""
    held = view.reader.domains if domains is None else tuple(filter(view.reader.holds, domains))
    return view.shifted(reader=replace(view.reader, domains=held))


def require_recipient(view: View, bundle: BundleRecord) -> None:
    """An operator may handle a bundle on its recipient's behalf."""
    if not (view.reader.confirms or is_recipient(view, bundle)):
        raise Forbidden(f"{bundle.id} was given to another agent than {view.reader.name}")


def is_recipient(view: View, bundle: BundleRecord) -> bool:
    """A worker may have its own bundle whatever that cites, as it can read nothing else."""
    return view.names.text(bundle.agent) == view.reader.name and (is_worker(view) or view.sees_record(bundle))


def is_worker(view: View) -> bool:
    """Whether the reader is a worker under its own name, and not one that another caller has borrowed."""
    return view.reader.role == "worker" and view.reader.via is None


# Storing and reading


def commit_bundle(
    tx: Writer,
    briefing: View,
    lines: Sequence[Line],
    *,
    agent: str,
    task: str,
    episode: Record,
    anchors: Sequence[int] = (),
    budget: int = 1500,
    profile: str | None = None,
    scope: Scope | None = None,
) -> BundleRecord:
    """Log lines that were composed under the view `briefing`, for the mission or action that relies on them.

    Pass the `scope` of the lines and anchors if it is at hand.
    """
    texts = {f"line.{number}": line.text for number, line in enumerate(lines)}
    quotes = {part: (*line.records, *line.entities) for part, line in zip(texts, lines, strict=True)}
    entities, domains = scope or scope_of_lines(tx, lines, anchors)
    in_caveats = entities_in(briefing, "\n".join(briefing.degraded))
    scope = widened(tx, Scope([*entities, *in_caveats], domains), episode)
    held = briefing.reader.domains
    bundle = BundleRecord(
        agent=tx.number("author", agent),
        mission=episode.position,
        anchors=list(anchors),
        lines=len(lines),
        budget=budget,
        briefed_at=briefing.at,
        known_at=briefing.position,
        read_with=None if held is None else [tx.number("domain", domain) for domain in held],
        agent_name=agent,
        task=task,
        context={"profile": profile, "caveats": briefing.degraded},
    )
    # Bytes are not masked again, so what is stored is what was hashed.
    exact = {part: text.encode() for part, text in (texts | {"sha256": digest("\n".join(texts.values()))}).items()}
    return tx.append(
        bundle,
        parts=exact,
        needs=scope.entities,
        domains=scope.domains,
        derived_from=[cited for line in lines for cited in line.cited],
        quotes=quotes | {"task": [episode.position, *anchors], "context": in_caveats},
    )


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def open_bundle(view: View, name: str) -> BundleRecord:
    """A bundle, or a mission's first. A worker may have only its own."""
    whole = unrestricted(view)
    record = whole.record(name)
    found = record if isinstance(record, BundleRecord) else next(iter(bundles_of(whole, record.position)), None)
    if found and is_recipient(view, found):
        return found
    if view.reader.role == "worker" or not view.sees_record(found or record):
        raise view.refusal("record", name)
    if found is None:
        raise InvalidInput(f"{name} is a record of the kind {record.kind}; this takes a bundle or a mission")
    return found


def bundles_of(view: View, mission: int) -> list[BundleRecord]:
    return list(view.load(BundleRecord, queries.of_mission(view.db, mission, BundleRecord.kind)).values())


def present_bundle(view: View, bundle: BundleRecord) -> Bundle:
    return Bundle(
        id=bundle.id,
        agent=view.names.text(bundle.agent),
        mission=record_id(bundle.mission),
        task=bundle.shown("task"),
        about=[view.names.text(anchor) for anchor in bundle.anchors],
        text=bundle.whole_text,
        sha256=bundle.sha256,
        cited=[record_id(position) for position in bundle.derived_from],
        briefed_at=moment(bundle.briefed_at),
        known_at=bundle.known_at,
        caveats=bundle.context.get("caveats", []),
        dispatched_by=view.names.text(bundle.author),
        dispatched_at=moment(bundle.recorded_at),
    )


# What has happened since to the records that it cites


def changes_since(view: View, bundle: BundleRecord) -> list[CitationChange]:
    then = view.shifted(at=bundle.briefed_at, position=bundle.known_at)
    lines = {
        source: bundle.shown(part) for part in reversed(bundle.line_parts) for source in bundle.quotes.get(part, ())
    }
    cited = view.records(bundle.derived_from)
    found = {
        **dict(_episodes(view, then, cited)),
        **dict(_facts(view, then, cited)),
        **dict(_verdicts(view, then, cited)),
    }
    return [
        CitationChange.model_validate(
            {"record": record_id(position), "line": lines.get(position, ""), **found[position]}
        )
        for position in cited
        if position in found
    ]


def _verdicts(view: View, then: View, cited: dict[int, Record]) -> Iterator[tuple[int, dict[str, str | None]]]:
    for position, standing in view.standings(cited).items():
        gone = cited[position].dropped
        if cause := gone.get("text") or gone.get("value"):
            yield position, {"became": cause}
        elif standing.annotation and standing.annotation > then.position:
            visible = view.records(filter(None, (standing.annotation, standing.successor)))
            annotation, successor = visible.get(standing.annotation), visible.get(standing.successor or 0)
            yield (
                position,
                {
                    "became": standing.verdict,
                    "reason": annotation.text if annotation else None,
                    "successor": successor.id if successor else None,
                },
            )


def _facts(view: View, then: View, cited: dict[int, Record]) -> Iterator[tuple[int, dict[str, str | None]]]:
    facts = [record for record in cited.values() if isinstance(record, FactRecord)]
    subjects, predicates = {fact.subject for fact in facts}, {fact.predicate for fact in facts}
    held, holds = (
        {claim.position for claim in claims.holding(when, subjects=subjects, predicates=predicates, observed=True)}
        for when in (then, view)
    )
    return ((position, {"became": "ended"}) for position in held - holds)


def _episodes(view: View, then: View, cited: dict[int, Record]) -> Iterator[tuple[int, dict[str, str | None]]]:
    positions = [position for position, record in cited.items() if isinstance(record, EpisodeRecord)]
    before = load_episodes(then, positions)
    for position, now in load_episodes(view, before).items():
        if now.outcome != before[position].outcome:
            yield position, {"became": "closed", "reason": now.outcome}
        elif (now.cause, now.fix) != (before[position].cause, before[position].fix):
            yield position, {"became": "reclassified", "reason": now.cause.title if now.cause else None}
