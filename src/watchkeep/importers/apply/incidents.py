"""Past incidents, as closed episodes. A revised report replaces its episode until someone has worked on that."""

import hashlib
from pathlib import PurePath

from watchkeep.core import limits
from watchkeep.core.inputs import check_text
from watchkeep.core.kinds import AnnotationRecord
from watchkeep.core.records import PAYLOAD, Record, encode_json
from watchkeep.core.text import clip
from watchkeep.core.time import DAY
from watchkeep.core.writer import Writer
from watchkeep.episodes.models import Cause
from watchkeep.episodes.queries import episodes_of
from watchkeep.episodes.reading import load_episode
from watchkeep.episodes.records import (
    AttemptRecord,
    ClosingRecord,
    EpisodeRecord,
    FindingRecord,
    JoinRecord,
    SignalsRecord,
)
from watchkeep.episodes.writing import Explanation, close_episode, explain_episode, open_episode, record_attempt
from watchkeep.graph.entities import named_in
from watchkeep.graph.queries import words_of
from watchkeep.importers.apply.job import NAMELESS, Job, label, prose
from watchkeep.importers.items import Incident, present
from watchkeep.importers.queries import file_of, incidents_named, row_id
from watchkeep.importers.report import Outcome

_MOST_MENTIONS = 8
_MOST_ATTEMPTS = 20
_SAME_INCIDENT = 3 * DAY
_FOLLOWING = [one.kind for one in (FindingRecord, AttemptRecord, JoinRecord, ClosingRecord, SignalsRecord)]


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


def _earlier(job: Job, key: str, item: Incident, about: list[int], digest: str) -> EpisodeRecord | None:
    """The episode that an earlier import made of this incident. Two incidents can share a day and a title."""
    tx, is_report = job.tx, item.text is not None
    positions = set(episodes_of(tx.db, key=key))
    if job.report.file not in NAMELESS if is_report else item.has_id:
        positions.update(incidents_named(tx.db, PurePath(job.report.file).name if is_report else row_id(key)))
    unclaimed = tx.load(EpisodeRecord, sorted(positions - job.episodes, reverse=True)).values()
    found = [one for one in unclaimed if one.key == key or one.origin == job.origin or not is_report]
    found = [one for one in found if not _was_revised(tx, one)]
    same = [one for one in found if _revision(one) == digest]
    alike = [one for one in found if not (about and one.about) or set(about) & set(one.about)]
    if is_report:
        revised = [one for one in (found if job.from_file else alike) if _is_same_report(job, one, item, about)]
        return next(iter(revised + same), None)
    own = [one for one in found if item.has_id and one.origin == job.origin]
    keyed = [one for one in alike + own if one.key == key]
    corrected = [one for one in alike if _same_title(one, item) and _is_near(one, item)]
    # An id such as INC-7 is given out once, where a bare number may only count rows.
    if not row_id(key).isdigit():
        corrected += [one for one in own if _same_title(one, item) or _is_near(one, item)]
    return next(iter(same + keyed + corrected), None)


def _revision(episode: EpisodeRecord) -> str | None:
    return (episode.details or {}).get("revision")


def _same_title(episode: EpisodeRecord, item: Incident) -> bool:
    return episode.shown().partition("\n")[0] == item.summary.partition("\n")[0]


def _is_near(episode: EpisodeRecord, item: Incident) -> bool:
    return item.at is None or abs(item.at - episode.at) <= _SAME_INCIDENT


def _was_revised(tx: Writer, episode: Record) -> bool:
    standing = tx.standing(episode)
    return not standing.live and any(verdict.origin for verdict in tx.stream([standing.annotation or 0]))


def _is_same_report(job: Job, episode: EpisodeRecord, item: Incident, about: list[int]) -> bool:
    """Whether it came from this file, which has not since been given over to another incident."""
    tx, before, now = job.tx, file_of(episode), PurePath(job.report.file)
    # Under one --origin, checkout/index.md and search/index.md differ only in their folders.
    steps = min(len(before.parts), len(now.parts), 2 if job.options.origin else 1)
    if episode.origin != job.origin or before.parts[-steps:] != now.parts[-steps:]:
        return False
    findings = tx.load(FindingRecord, tx.derived_from([episode.position], [FindingRecord.kind])).values()
    cause = next((finding.description for finding in findings if finding.origin), None)
    same_cause, other_cause = _alike(cause, item.cause), bool(cause and item.cause) and not _alike(cause, item.cause)
    same_story = _alike(episode.shown().partition("\n")[2], item.summary.partition("\n")[2])
    if _same_title(episode, item):
        return _is_near(episode, item) or same_story or not other_cause
    if item.at is None or item.at // DAY == episode.at // DAY:
        return not other_cause or same_story or bool(set(about) & set(episode.about))
    return _is_near(episode, item) and (same_cause or (same_story and not other_cause))


def _alike(first: str | None, second: str | None) -> bool:
    """Whether over half of the words of the shorter text are in the other."""
    one, other = (set(words_of(text or "")) for text in (first, second))
    return 2 * len(one & other) > min(len(one), len(other))


def _revise(
    job: Job, tx: Writer, key: str, item: Incident, about: list[int], explanation: Explanation
) -> tuple[Outcome, Record]:
    digest, domains = _digest(tx, item), job.domains_for(about)
    if (earlier := _earlier(job, key, item, about, digest)) is None:
        return "added", _record(job, tx, key, item, about, domains, explanation)
    misplaced = bool(job.placer.domain and not earlier.domains)
    if (_revision(earlier) == digest and not misplaced) or not tx.standing(earlier).live:
        return "unchanged", earlier
    added = list(tx.stream(tx.derived_from([earlier.position], [*_FOLLOWING, AnnotationRecord.kind])))
    if all(record.origin for record in added):
        tx.annotate(earlier, "retracted", "its report was revised")
        return "changed", _record(job, tx, key, item, about, domains or earlier.domains, explanation)
    if misplaced:
        followers = [record for record in added if record.kind in _FOLLOWING]
        return "changed", job.move_to_domain(earlier, followers, **{PAYLOAD: _payload(item)})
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
        payload=_payload(item),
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
    return episode


def _payload(item: Incident) -> str | None:
    return item.text if item.text and len(item.text.encode()) <= limits.PAYLOAD_BYTES else None


def _subjects(job: Job, item: Incident) -> list[int]:
    """The services that it lists or, failing that, the known ones that its story names."""
    tx = job.tx
    stated = [*map(job.entity, item.about), *job.given_entity()]
    named = [] if stated else named_in(tx, f"{item.summary}\n{item.cause or ''}\n{item.fix or ''}")
    return (
        stated
        or [entity for entity in named if not tx.names.text(entity).startswith(("team:", "person:"))][:_MOST_MENTIONS]
    )
