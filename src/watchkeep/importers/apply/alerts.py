"""Alerts: one episode for each occurrence, however often and in whatever order its messages arrive."""

from watchkeep.episodes.signals import check_signals
from watchkeep.episodes.threads import load_threads
from watchkeep.episodes.writing import open_episode, record_recovery
from watchkeep.feeds.changes import record_change
from watchkeep.importers.apply.job import Job, label, prose
from watchkeep.importers.items import Alert, present
from watchkeep.importers.report import Outcome
from watchkeep.model.inputs import check_json
from watchkeep.model.records import Record, encode_json
from watchkeep.recall.backlog import embed_afterwards
from watchkeep.recall.writing import write_note
from watchkeep.store.writer import Writer

_LOOKUP = "SELECT position FROM episodes WHERE external_key = ? AND occurred_at {} ? ORDER BY occurred_at {} LIMIT 1"


def apply_alerts(job: Job, items: list[Alert]) -> None:
    for item in items:
        with job.writing(item) as stamped:
            tx = stamped.stamping(source="monitor", confirmed=stamped.reader.confirms)
            key = label(f"alert/{item.key}")
            entity = job.subject(item.labels)[0]
            known = _occurrence(job, key, item)
            episode = known or _open(job, tx, key, entity, item)
            start = tx.position
            if item.resolved and not _has_ended(tx, episode, None):
                record_recovery(tx, episode, job.time(item.at))
            if item.comment and item.comment.strip():
                _comment(tx, episode, item)
            if entity and item.moved and entity not in episode.about:
                record_change(tx, entity, "incident", job.time(item.at), summary=prose(f"took over: {item.summary}"))
            outcome: Outcome = "added" if not known else "changed" if tx.position > start else "unchanged"
            job.report.count("alerts", outcome, item.summary + " (resolved)" * item.resolved)
            if outcome != "unchanged":
                job.report.episodes[episode.id] = None


def _occurrence(job: Job, key: str, item: Alert) -> Record | None:
    def nearest(comparison: str, order: str, time: int) -> Record | None:
        return next(job.tx.stream(job.tx.db.column(_LOOKUP.format(comparison, order), key, time)), None)

    if item.started_at is not None:
        # A message that gave no start may have come first.
        found = nearest(">=", "ASC", item.started_at)
        matches = found and (found.data["at"] == item.started_at or found.json("details", {}).get("start_unknown"))
        return found if matches else None
    time = job.time(item.at)
    latest = nearest("<=", "DESC", time)
    fires_anew = latest and not item.resolved and not item.comment and _has_ended(job.tx, latest, time)
    return None if fires_anew else latest


def _has_ended(tx: Writer, episode: Record, before: int | None) -> bool:
    thread = load_threads(tx.shifted(at=2**62), [episode.position]).get(episode.position)
    if thread is None:
        return before is None
    return thread.recovered_at is not None and (before is None or thread.recovered_at < before)


def _open(job: Job, tx: Writer, key: str, entity: int | None, item: Alert) -> Record:
    name = label(item.labels.get("alertname", "").strip() or "alert")
    values = {name: "firing"} | {label(f"{name} {metric}"): value for metric, value in item.signals.items()}
    if entity is None:
        job.report.remark("no rule or label ties an alert to an entity; see `import-rules set`, or pass --about")
    embed_afterwards(tx)
    return open_episode(
        tx,
        prose(item.summary) or name,
        [entity] if entity else [],
        kind="alert",
        occurred_at=job.time(item.at if item.started_at is None else item.started_at),
        severity=label(item.severity) if item.severity and item.severity.strip() else None,
        signals=check_signals({tx.names.text(entity): values}) if entity and "alertname" in item.labels else None,
        payload=encode_json(item.payload),
        key=key,
        details=check_json(present(labels=dict(item.labels), start_unknown=item.started_at is None)),
        history=job.from_file,
    )


def _comment(tx: Writer, episode: Record, item: Alert) -> None:
    text = tx.mask(prose(item.comment))
    if all(note.text() != text for note in tx.stream(tx.derived_from([episode.position], ["note"]))):
        write_note(
            tx.stamping(source="tool", confirmed=False),
            text,
            about=episode.about,
            domains=episode.domains,
            occurred_at=item.at,
            thread=episode.id,
            derived_from=[episode.position],
        )
