"""Past incidents, as closed episodes. A revised report replaces its episode until someone has worked on that."""

import hashlib
from pathlib import PurePath

from watchkeep.diagnosis.indexes import keep_case_afterwards
from watchkeep.episodes.models import Cause
from watchkeep.episodes.reading import load_episode
from watchkeep.episodes.writing import Explanation, close_episode, explain_episode, open_episode
from watchkeep.graph.resolution import named_in
from watchkeep.importers.apply.job import Job, label, prose
from watchkeep.importers.items import Incident, present
from watchkeep.importers.report import Outcome
from watchkeep.model import limits
from watchkeep.model.inputs import check_text
from watchkeep.model.records import PLACE, Record, encode_json
from watchkeep.model.text import clip
from watchkeep.recall.backlog import embed_afterwards
from watchkeep.store.writer import Writer

_MOST_MENTIONS = 8
_WORK = ("finding", "attempt", "join", "annotation", "closing", "signals")


def apply_incidents(job: Job, items: list[Incident]) -> None:
    for item in items:
        with job.writing(item) as tx:
            key, title = label(f"incident/{item.key}"), clip(item.summary.partition("\n")[0], 100)
            if key in job.incidents:
                job.report.skip(f"{title!r} is given twice; the first holds", item.line)
                continue
            job.incidents.add(key)
            explanation = _explanation(job, item)
            outcome, episode = _revise(job, tx, key, item, explanation)
            job.report.count("incidents", outcome, title)
            if outcome != "unchanged":
                job.report.episodes[episode.id] = None
            if not explanation.cause:
                job.report.held["without_cause"] += 1
                job.report.remark("no cause is stated, so it is left empty; `watchkeep review` asks for one")


def _earlier(job: Job, key: str, item: Incident, digest: str) -> Record | None:
    sql = "SELECT position FROM episodes WHERE external_key = ? ORDER BY position DESC"
    found = list(job.tx.stream(job.tx.db.column(sql, key)))
    if item.text is not None:
        # Two reports can share a day and a title, so one from another file is the same only if it says the same.
        name = PurePath(job.report.file).name
        own = [
            one
            for one in found
            if one.origin == job.origin and PurePath(one.json(PLACE, {}).get("file", "")).name == name
        ]
        found = own or [one for one in found if one.json("details", {}).get("revision") == digest]
    return next(iter(found), None)


def _revise(job: Job, tx: Writer, key: str, item: Incident, explanation: Explanation) -> tuple[Outcome, Record]:
    digest = _digest(tx, item)
    if (earlier := _earlier(job, key, item, digest)) is None:
        return "added", _record(job, tx, key, item, explanation, digest)
    if earlier.json("details", {}).get("revision") == digest or not tx.standing(earlier).live:
        return "unchanged", earlier
    if all(record.origin for record in tx.stream(tx.derived_from([earlier.position], _WORK))):
        tx.annotate(earlier, "retracted", "its report was revised")
        return "changed", _record(job, tx, key, item, explanation, digest)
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
    said = encode_json(tx.mask([*read, item.fault, item.fix, item.passages]))
    return hashlib.sha256(said.encode(errors="replace")).hexdigest()[:12]


def _explanation(job: Job, item: Incident) -> Explanation:
    entity = item.cause_entity and job.tx.names.text(job.entity(item.cause_entity))
    given = present(entity=entity, fault=item.fault and label(item.fault), description=prose(item.cause))
    return Explanation(Cause(**given) if given else None, prose(item.fix))


def _record(job: Job, tx: Writer, key: str, item: Incident, explanation: Explanation, digest: str) -> Record:
    at, summary = job.time(item.at), check_text(prose(item.summary) or "")
    about = _subjects(job, item)
    episode = open_episode(
        tx,
        summary,
        about,
        domains=job.domains_for(about),
        occurred_at=at,
        severity=item.severity and label(item.severity),
        payload=item.text if item.text and len(item.text.encode()) <= limits.PAYLOAD_BYTES else None,
        key=key,
        details=present(passages=list(item.passages), revision=digest),
        history=True,
    )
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
