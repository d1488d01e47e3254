"""An alert's life: one episode for each occurrence, however often and in whatever order its messages arrive.

Senders repeat themselves, lose resolutions and reuse starts. So a message is placed among the occurrences of its key by
its times, and a live one that says "firing" always leaves one of them open.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from watchkeep.core.erased import was_erased, without_erased
from watchkeep.core.errors import Forbidden
from watchkeep.core.records import ERASED, Record, encode_json
from watchkeep.core.text import clip, printable
from watchkeep.core.time import MINUTE, micros_or
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.alerts import OLD, Alert, Occurrences, alert_of
from watchkeep.episodes.labels import erased_names, redact, subject_of
from watchkeep.episodes.reading import Chain
from watchkeep.episodes.records import (
    AlertUpdateRecord,
    ClosingRecord,
    EpisodeRecord,
)
from watchkeep.episodes.signals import check_signals
from watchkeep.episodes.writing import lapse_alert, open_episode, record_recovery, repeat_interval, update_alert
from watchkeep.feeds.changes import record_change
from watchkeep.importers import items
from watchkeep.importers.apply.job import Job, label, prose
from watchkeep.importers.report import Outcome
from watchkeep.importers.rules import ImportRules, ruled_entity
from watchkeep.notes.writing import write_note

_OVERTAKEN = 2 * MINUTE
"""How far out of order two messages may arrive, as from a pair of Alertmanagers."""
_DETAIL_CHARACTERS = 4_000


def apply_alerts(job: Job, alerts: list[items.Alert]) -> None:
    refusals = []
    for item in alerts:
        try:
            with job.writing(item) as tx:
                _Message(job, tx.stamping(source="monitor", confirmed=tx.reader.confirms), item).apply()
        except Forbidden as refusal:
            # Alertmanager does not send a refused group again, so the others in it must get through.
            refusals.append(refusal)
            job.report.skip(str(refusal), item.line)
    if len(refusals) == len(alerts) and "alerts" not in job.report.counts:
        raise refusals[0]


def subject_for(view: View, rules: ImportRules, labels: Mapping[str, str]) -> str | None:
    ruled = ruled_entity(rules.labels, labels)
    return subject_of(view, labels, ruled.entity if ruled else None)


@dataclass
class _Message:
    job: Job
    tx: Writer
    item: items.Alert

    def __post_init__(self) -> None:
        job, item = self.job, self.item
        self.key = label(f"alert/{item.key}")
        self.occurrences = Occurrences(self.tx, self.key, sender=job.options.origin and self.tx.origin)
        self.now = micros_or(job.options.at, self.tx.now)
        self.sent = self.now if item.sent_at is None else item.sent_at
        undated_log = item.sent_at is None and (item.logged or job.from_file)
        self.live = not undated_log and self.tx.now - self.sent <= OLD
        self.opened = False

    def apply(self) -> None:
        item, before = self.item, self.tx.position
        if item.comment is not None:
            episode = self._comment(item.comment)
        else:
            episode = self._resolved() if item.resolved else self._firing()
        outcome: Outcome = "added" if self.opened else "changed" if self.tx.position > before else "unchanged"
        self.job.report.count("alerts", outcome, item.summary + " (resolved)" * item.resolved)
        if episode and outcome != "unchanged":
            self.job.report.episodes[episode.id] = None

    def _firing(self) -> Record:
        item = self.item
        # The latest time at which it is known to have fired: all that Alertmanager tells is the start.
        start = self.sent if item.started_at is None else item.started_at
        seen = start if item.sent_at is None else max(start, item.sent_at)
        current = self.occurrences.current()
        if self.live and item.sent_at is None and current and not _follows(current, start, item):
            if current.closing is None or current.swept:
                return self._still_firing(current)
            if not self._is_late_copy(current, start):
                return self._open(self.now, refired=True)
        earlier = self.occurrences.last_begun_by(seen)
        if earlier and not _follows(earlier, start, item):
            ended = _ended_at(earlier)
            if ended is None or seen <= ended:
                return self._still_firing(earlier) if self._is_news(earlier, current) else earlier.opening
            start = seen
        later = self.occurrences.first_begun_after(seen)
        if later and (later.opening.details or {}).get("start_unknown"):
            return later.opening
        opening = self._open(start)
        if later and not self.tx.unconfirmed(later.opening.at):
            lapse_alert(self.tx, opening, later.opening.at)
        return opening

    def _resolved(self) -> Record:
        item = self.item
        end = self.sent if item.at is None else item.at
        start = end if item.started_at is None else min(item.started_at, end)
        current = self.occurrences.current()
        own = self.occurrences.last_begun_by(end if start == end else end - 1)
        ended = own and own.recovered_at
        if current and current.closing is None and end > (ended or 0) and self._began_too_late(current, end):
            own = current
        elif own and _follows(own, start, item):
            own = None
        elif ended and item.at and end > ended + _OVERTAKEN:
            # It fired again with the old start, and only this resolution tells of that.
            own, start = None, end - 1
        opening = own.opening if own else self._open(start)
        if not item.vanished:
            record_recovery(self.tx, opening, end)
        elif not (own and own.closing):
            lapse_alert(self.tx, opening, end)
        for other in self.occurrences.open():
            if other.opening.at < end:
                lapse_alert(self.tx, other.opening, end)
        return opening

    def _began_too_late(self, chain: Chain, end: int) -> bool:
        """Whether its start may lie after its own end: it is when a refire was heard, or is in the future."""
        opening = chain.opening
        refired_just_then = opening.refired and opening.at < end + _OVERTAKEN
        return self.live and (refired_just_then or self.tx.unconfirmed(opening.at))

    def _is_late_copy(self, ended: Chain, start: int) -> bool:
        """Whether a message that says "firing" was overtaken just now: by its resolution, or by a later occurrence.

        In any other case the alert may really have fired again, and a missed page is worse than a second.
        """
        opening = ended.opening
        resolution_first = (opening.details or {}).get("resolution_first")
        superseded = start < opening.at and not opening.refired
        just_now = not self.tx.waited(opening.written_at, _OVERTAKEN)
        return bool(ended.recovered_at and just_now and (resolution_first or superseded))

    def _is_news(self, chain: Chain, current: Chain | None) -> bool:
        """Whether a dated message is the last word on an occurrence that is open, or was swept before it was sent."""
        if self.item.sent_at is None or not current or current.opening.position != chain.opening.position:
            return False
        if closing := chain.closing:
            return self.live and chain.swept and self.sent >= closing.at
        return all(self.sent >= (one.core.sent or 0) for one in chain.of(AlertUpdateRecord)) and self.sent >= (
            chain.opening.sent or 0
        )

    def _still_firing(self, chain: Chain) -> Record:
        """Most repeats write nothing. One is noted when it changes something, or keeps the sweeper away."""
        tx, item, alert = self.tx, self.item, alert_of(self.tx, chain)
        reopened = chain.closing is not None
        for closing in chain.records(ClosingRecord):
            if not closing.recovered:
                tx.stamping(confirmed=True).annotate(closing, "retracted", "it is still firing")
        due = tx.waited(alert.heard, repeat_interval(tx))
        changed = item.moved or _severity(item) != alert.severity
        if changed or (self.live and (reopened or due or chain.last_heard is None)):
            self._update(alert, routine=self.live and not changed)
        return chain.opening

    def _update(self, alert: Alert, *, routine: bool) -> None:
        tx, (item, entity) = self.tx, self._described()
        entity = entity or alert.entity
        same = (entity, tx.mask(_severity(item))) == (alert.entity, alert.severity)
        if same and not routine:
            return
        news: dict[str, Any] = (
            {} if same else {"text": _summary(item), "severity": _severity(item), "details": _details(item)}
        )
        update = AlertUpdateRecord(
            episode=alert.record.position, at=tx.now, live=self.live or None, sent=item.sent_at, **news
        )
        update_alert(tx, alert.record, update, None if same else entity)
        if entity and item.moved and entity != alert.entity:
            record_change(tx, entity, "incident", self.sent, summary=prose(f"took over: {item.summary}"))

    def _open(self, start: int, *, refired: bool = False) -> EpisodeRecord:
        tx, (item, entity) = self.tx, self._described()
        for earlier in self.occurrences.open():
            if earlier.opening.at <= start or tx.unconfirmed(earlier.opening.at):
                lapse_alert(tx, earlier.opening, start)
        name, about = _name(item), [entity] if entity else []
        values = {name: "firing"} | {_label(f"{name} {metric}"): value for metric, value in item.signals.items()}
        if entity is None:
            self.job.report.remark(
                "no rule or label ties an alert to an entity; see `import-rules set`, or pass --about"
            )
        self.opened = True
        return open_episode(
            tx,
            _summary(item),
            about,
            kind="alert",
            occurred_at=start,
            severity=_severity(item),
            signals=check_signals({tx.names.text(entity): values}) if entity and "alertname" in item.labels else None,
            payload=encode_json(item.payload),
            key=self.key,
            details=_details(item)
            | items.present(
                start_unknown=item.started_at is None, resolution_first=item.resolved and item.started_at is not None
            ),
            history=self.job.from_file or item.logged,
            domains=self.job.domains_for(about),
            live=self.live,
            sent=item.sent_at,
            refired=refired,
        )

    def _described(self) -> tuple[items.Alert, int | None]:
        """The message without what has been erased, and its entity."""
        job = self.job
        item = _without_erased(self.tx, self.item)
        id = subject_for(self.tx, job.rules, {name: text for name, text in item.labels.items() if ERASED not in text})
        if id and not was_erased(self.tx, id):
            return item, job.exact(id)
        if job.options.about and not was_erased(self.tx, job.options.about):
            return item, job.given_entity()[0]
        return item, None

    def _comment(self, comment: str) -> Record | None:
        """A note says nothing of the state. It often follows the resolution, so it opens no alert."""
        job, tx = self.job, self.tx.stamping(source="tool", confirmed=False)
        text = tx.mask(prose(without_erased(tx, comment)))
        key = label(f"{self.key}/{self.sent}/{zlib.crc32((text or '').encode()):08x}")
        # Those that came before their alert are found through the import that wrote them.
        loose = (note for page in job.written("note", self.sent) for note in tx.stream(page))
        if text in (None, ERASED) or (key,) in job.noted or any(n.json("details", {}).get("key") == key for n in loose):
            return None
        chain = self.occurrences.last_begun_by(self.sent) or self.occurrences.first_begun_after(self.sent)
        if chain is None:
            job.noted.add((key,))
            item, entity = self._described()
            about, text = [entity] if entity else [], f"{clip(_summary(item), _DETAIL_CHARACTERS)}: {text}"
            write_note(tx, text, about=about, domains=self.job.domains_for(about), occurred_at=self.sent, key=key)
            return None
        episode = chain.opening
        if all(note.text != text for note in tx.stream(tx.derived_from([episode.position], ["note"]))):
            write_note(
                tx,
                text,
                about=chain.latest.about,
                domains=episode.domains,
                needs=episode.about,
                occurred_at=self.sent,
                thread=episode.id,
                derived_from=[episode.position],
            )
        return episode


def _ended_at(chain: Chain) -> int | None:
    """The sweeper only guesses that an alert is over, so its closing does not count."""
    closing = chain.closing
    return chain.recovered_at or (closing.at if closing and not chain.swept else None)


def _follows(chain: Chain, start: int, item: items.Alert) -> bool:
    """Whether a message's own start makes it a later occurrence than this one."""
    return item.started_at is not None and start > chain.opening.at and start >= (chain.recovered_at or start)


def _label(text: str) -> str:
    """An alert must page even if its name holds a control character."""
    return label(printable(text))


def _name(item: items.Alert) -> str:
    return _label(item.labels.get("alertname", "").strip() or "alert")


def _summary(item: items.Alert) -> str:
    return prose(item.summary) or _name(item)


def _severity(item: items.Alert) -> str | None:
    return _label(item.severity) if item.severity and item.severity.strip() else None


def _details(item: items.Alert) -> dict[str, Any]:
    """Cut to fit, since an alert with a huge annotation must still page. The payload has the whole."""

    def fitted(texts: dict[str, str]) -> dict[str, str]:
        return {prose(name) or "": clip(prose(text) or "", _DETAIL_CHARACTERS) for name, text in texts.items()}

    details = {"labels": fitted(dict(item.labels)), "annotations": fitted(item.payload.get("annotations", {}))}
    return details | items.present(url=prose(item.payload.get("url")), values=dict(item.signals))


def _without_erased(view: View, item: items.Alert) -> items.Alert:
    """An alert that names something erased still pages, with "[erased]" in the name's place."""
    clean = partial(redact, view, erased_names(view, item.labels, item.summary))
    summary, labels = clean(item.summary), {name: clean(text) for name, text in item.labels.items()}
    annotations = {name: clean(text) for name, text in item.payload.get("annotations", {}).items()}
    if (summary, labels, annotations) == (item.summary, item.labels, item.payload.get("annotations", {})):
        return item
    if summary == ERASED:
        # The summary is made of the annotations.
        summary, annotations = f"{clean(_name(item))}: {ERASED}", {}
    # The link and the names of the values repeat the labels, in forms that cannot be searched.
    payload = items.present(labels=labels, annotations=annotations)
    return replace(item, summary=summary, labels=labels, payload=payload, signals={})
