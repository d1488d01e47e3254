"""Past incidents, as closed episodes. A revised report replaces its episode until someone has worked on that."""

import hashlib
from pathlib import PurePath

from watchkeep.core import limits
from watchkeep.core.inputs import check_text
from watchkeep.core.records import PLACE, Record, encode_json
from watchkeep.core.text import clip
from watchkeep.core.time import DAY
from watchkeep.core.writer import Writer
from watchkeep.diagnosis.queries import keep_case_afterwards
from watchkeep.episodes.models import Cause
from watchkeep.episodes.reading import load_episode
from watchkeep.episodes.writing import Explanation, close_episode, explain_episode, open_episode, record_attempt
from watchkeep.graph.entities import named_in
from watchkeep.importers.apply.job import NAMELESS, Job, label, prose
from watchkeep.importers.items import Incident, present
from watchkeep.importers.report import Outcome
from watchkeep.recall.vectors import embed_afterwards

_MOST_MENTIONS = 8
_MOST_ATTEMPTS = 20
_SAME_INCIDENT = 3 * DAY
_WORK = ("finding", "attempt", "join", "annotation", "closing", "signals")


def apply_incidents(job: Job, items: list[Incident]) -> None:
    for item in items:
        with job.writing(item) as tx:
            key, title = label(f"incident/{item.key}"), clip(item.summary.partition("\n")[0], 100)
            identity = key if item.has_id else f"{key} {sorted(item.about)}"
            if identity in job.incidents:
                job.report.skip(f"{title!r} is given twice; the first holds", item.line)
                continue
            about, explanation = _subjects(job, item), _explanation(job, item)
            outcome, episode = _revise(job, tx, key, item, about, explanation)
            job.incidents.add(identity)
            job.episodes.add(episode.position)
            job.report.count("incidents", outcome, title)
            if outcome != "unchanged":
                job.report.episodes[episode.id] = None
            if not explanation.cause:
                job.report.held["without_cause"] += 1
                job.report.remark("no cause is stated, so it is left empty; `watchkeep review` asks for one")


def _earlier(job: Job, key: str, item: Incident, about: list[int], digest: str) -> Record | None:
    """The episode that an earlier import made of this incident. Two incidents can share a day and a title."""
    positions = job.tx.db.column("SELECT position FROM episodes WHERE external_key = ?", key)
    if item.text is not None and job.report.file not in NAMELESS:
        sql = "SELECT position FROM incident_reports WHERE origin = ? AND file = ?"
        positions += job.tx.db.column(sql, job.origin, PurePath(job.report.file).name)
    unclaimed = job.tx.stream(sorted(set(positions) - job.episodes, reverse=True))
    found = [one for one in unclaimed if not _was_revised(job.tx, one)]
    same = [one for one in found if one.json("details", {}).get("revision") == digest]
    alike = [one for one in found if not (about and one.about) or set(about) & set(one.about)]
    if item.text is None:
        own = [one for one in found if item.has_id and one.origin == job.origin]
        return next(iter(same + alike + own), None)
    revised = [one for one in (found if job.from_file else alike) if _is_same_report(job, one, item)]
    return next(iter(revised + same), None)


def _was_revised(tx: Writer, episode: Record) -> bool:
    standing = tx.standing(episode)
    return not standing.live and any(verdict.origin for verdict in tx.stream([standing.annotation or 0]))


def _is_same_report(job: Job, episode: Record, item: Incident) -> bool:
    """Whether it came from this file, which has not since been given over to another incident."""
    before, now = PurePath(episode.json(PLACE, {}).get("file", "")), PurePath(job.report.file)
    # Under one --origin, checkout/index.md and search/index.md differ only in their folders.
    steps = min(len(before.parts), len(now.parts), 2 if job.options.origin else 1)
    if episode.origin != job.origin or before.parts[-steps:] != now.parts[-steps:]:
        return False
    same_title = episode.shown().partition("\n")[0] == item.summary.partition("\n")[0]
    return same_title or item.at is None or abs(item.at - episode.data["at"]) <= _SAME_INCIDENT


def _revise(
    job: Job, tx: Writer, key: str, item: Incident, about: list[int], explanation: Explanation
) -> tuple[Outcome, Record]:
    digest, domains = _digest(tx, item), job.domains_for(about)
    if (earlier := _earlier(job, key, item, about, digest)) is None:
        return "added", _record(job, tx, key, item, about, domains, explanation)
    misplaced = job.placer.domain and not earlier.domains
    if (earlier.json("details", {}).get("revision") == digest and not misplaced) or not tx.standing(earlier).live:
        return "unchanged", earlier
    if all(record.origin for record in tx.stream(tx.derived_from([earlier.position], _WORK))):
        tx.annotate(earlier, "retracted", "its report was revised")
        return "changed", _record(job, tx, key, item, about, domains or earlier.domains, explanation)
    if misplaced:
        job.report.remark(f"{earlier.id} has been worked on, so it stays outside {job.placer.domain}, and as it was")
        return "unchanged", earlier
    held = load_episode(tx, earlier)
    described = explanation.cause and explanation.cause.description
    lacking = Explanation(
        Cause(description=described) if described and not (held.cause and held.cause.description) else None,
        None if held.fix else explanation.fix,
    )
    job.report.remark(f"{earlier.id} has been worked on, so a revised report only fills in what it lacks")
    filled_in = (lacking.cause or lacking.fix) and explain_episode(tx, earlier, lacking)
    return "changed" if filled_in else "unchanged", earlier


def _digest(tx: Writer, item: Incident) -> str:
    """Of what was read from the report, so that a change of layout is no revision."""
    read = [item.summary, item.at, item.ended_at, item.about, item.severity, item.cause, item.cause_entity]
    said = encode_json(tx.mask([*read, item.fault, item.fix, item.passages, *item.failed, *["open"] * item.still_open]))
    return hashlib.sha256(said.encode(errors="replace")).hexdigest()[:12]


def _explanation(job: Job, item: Incident) -> Explanation:
    entity = item.cause_entity and job.tx.names.text(job.entity(item.cause_entity))
    given = present(entity=entity, fault=item.fault and label(item.fault), description=prose(item.cause))
    return Explanation(Cause(**given) if given else None, None if item.still_open else prose(item.fix))


def _record(
    job: Job, tx: Writer, key: str, item: Incident, about: list[int], domains: tuple[int, ...], explanation: Explanation
) -> Record:
    at, summary = job.time(item.at), check_text(prose(item.summary) or "")
    episode = open_episode(
        tx,
        summary,
        about,
        domains=domains,
        occurred_at=at,
        severity=item.severity and label(item.severity),
        payload=item.text if item.text and len(item.text.encode()) <= limits.PAYLOAD_BYTES else None,
        key=key,
        details=present(passages=list(item.passages), revision=_digest(tx, item)),
        history=True,
    )
    for action in filter(None, map(prose, item.failed[:_MOST_ATTEMPTS])):
        record_attempt(tx, episode, action, "failed", occurred_at=at)
    if item.still_open and (unproven := prose(item.fix)):
        record_attempt(tx, episode, unproven, "unknown", occurred_at=at)
    found = explanation if explanation.cause or explanation.fix else None
    close_episode(
        tx, episode, "succeeded" if explanation.fix else "unknown", found, occurred_at=max(item.ended_at or at, at)
    )
    embed_afterwards(tx)
    keep_case_afterwards(tx, load_episode(tx, episode))
    return episode


def _subjects(job: Job, item: Incident) -> list[int]:
    """The services that it lists or, failing that, the known ones that its story names."""
    tx = job.tx
    stated = [*map(job.entity, item.about), *job.given_entity()]
    named = [] if stated else named_in(tx, f"{item.summary}\n{item.cause or ''}\n{item.fix or ''}")
    return (
        stated
        or [entity for entity in named if not tx.names.text(entity).startswith(("team:", "person:"))][:_MOST_MENTIONS]
    )
