"""Symptoms and anomalies.

A symptom is one way in which one entity departs from normal. An anomaly is a symptom on record, with the steps that it
has taken since. A notice, as callers see it, is a group of anomalies that are put down to one fault.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from watchkeep.briefs.entries import Entry, Wording, remarks
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core.records import Record, Status
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.alerts import Alert, load_alerts
from watchkeep.watch.queries import Step, latest, steps_of, take_step, unended
from watchkeep.watch.records import Kind, NoticeRecord, StepName, StepRecord

State = Literal["open", "acknowledged", "snoozed", "escalated", "dismissed", "expected", "resolved"]
Key = tuple[int | None, str, str]

OPEN: frozenset[State] = frozenset({"open", "acknowledged", "escalated"})
DEPARTURES: frozenset[Kind] = frozenset({"spike", "shift", "flat"})
HANDLING: tuple[StepName, ...] = ("acknowledged", "snoozed", "dismissed", "reopened", "escalated")
OF_SERIES = DEPARTURES | {"silence"}
OF_CHECKS: frozenset[Kind] = frozenset({"error", "failure", "stale", "warning", "unchecked", "skipped"})

INFO, WARNING, ERROR, CRITICAL = range(4)
"""Severities. Only an alert can be critical."""

_REVISIONS: tuple[StepName, ...] = ("worsened", "aggravated", "eased")
_MUCH_WORSE = 0.2


@dataclass(frozen=True, slots=True)
class Symptom:
    """`subject` is the metric, check, alert or pattern. Only an alert can lack an entity."""

    entity: int | None
    kind: Kind
    subject: str
    text: str
    since: int
    size: float
    """How bad it is, from 0 to 1."""
    evidence: tuple[int, ...] = ()
    """Positions, with that of the check result, samples, alert or event first."""
    expected_by: int | None = None
    historical: bool = False
    """It was old when the store learnt of it, so nothing is done about it."""
    until: int | None = None
    """When it recovered or, for a precursor, when the warning lapses."""
    alert: Alert | None = None
    """The alert as it stands now, for its labels. It is not stored with the notice."""
    columns: tuple[str, ...] = ()
    """Those that a bad load has broken. Empty when it is whole rows that are missing or extra."""

    @property
    def environment(self) -> str:
        """What does not say is taken for production."""
        return (self.alert and self.alert.environment) or "production"

    @property
    def cluster(self) -> str | None:
        return self.alert.cluster if self.alert else None

    @property
    def namespace(self) -> str | None:
        return self.alert.labels.get("namespace") if self.alert else None

    @property
    def team(self) -> str | None:
        return self.alert.team if self.alert else None

    @property
    def severity(self) -> int:
        if self.kind == "alert":
            return CRITICAL if self.size >= 1 else ERROR if self.size > 0.5 else WARNING if self.size > 0.2 else INFO
        if self.kind in ("error", "failure"):
            return ERROR
        return WARNING if self.kind in OF_SERIES or self.kind in ("stale", "load") else INFO

    @property
    def identity(self) -> Hashable:
        """The same for each time that one alert, check or series goes wrong in one place, in whatever way."""
        feed = "series" if self.kind in OF_SERIES else "check" if self.kind in OF_CHECKS else self.kind
        what = self.alert.identity if self.alert and not self.entity else self.subject
        return self.entity, feed, what, self.environment, self.cluster, self.namespace

    @property
    def pattern(self) -> Key:
        """The same for each time that this goes wrong in this way."""
        return self.entity, "departure" if self.kind in DEPARTURES else self.kind, self.subject

    @property
    def key(self) -> tuple[Key, tuple[int, ...]]:
        """The same while one occurrence lasts."""
        if self.kind == "alert":
            return (self.entity, self.kind, ""), self.evidence[:1]  # Its title can be edited.
        return self.pattern, self.evidence[:1] if self.kind == "precursor" else ()


@dataclass(frozen=True, slots=True)
class Anomaly:
    record: NoticeRecord
    symptom: Symptom
    steps: Sequence[Step]
    state: State
    status: Status
    retracted: bool
    revisions: Sequence[StepRecord]
    """The steps that changed its size, in order."""
    resolution: StepRecord | None

    @property
    def position(self) -> int:
        return self.record.position

    @property
    def incident(self) -> int | None:
        step = latest(self.steps, "escalated", "released")
        return step.link if step else None

    @property
    def incidents(self) -> list[int]:
        """Every one that it has had, those that it has outlived included."""
        return [step.link for step in self.steps if step.name == "escalated" and step.link]

    @property
    def pages(self) -> bool:
        """It is a critical alert and no old history, so its owner must hear of it by name."""
        return self.symptom.severity == CRITICAL and not self.symptom.historical

    def size_at(self, position: int) -> float:
        sizes = (one.size for one in reversed(self.revisions) if one.position <= position and one.size is not None)
        return next(sizes, self.record.size)

    @property
    def dismissed(self) -> bool:
        """Whether or not it has resolved since."""
        step = standing_act(self.steps)
        return step is not None and step.name == "dismissed"

    @property
    def ended_at(self) -> int | None:
        step = _ending(self.steps)
        return step.time if step else None

    @property
    def recovered(self) -> bool:
        """It was seen to recover, and did not merely fall silent."""
        return bool(self.resolution and self.resolution.recovered)

    @property
    def warned(self) -> bool:
        """It was a live sign of trouble, as against history, something expected or a gap in what is known."""
        symptom = self.symptom
        return not (symptom.historical or symptom.expected_by or symptom.kind in ("unchecked", "skipped"))


def much_worse(size: float, than: float) -> bool:
    """An alert has risen by a severity, or a deviation has grown fourfold."""
    return round(size - than, 4) >= _MUCH_WORSE


def worst_first(anomalies: Iterable[Anomaly]) -> list[Anomaly]:
    """Each once."""
    distinct = {one.position: one for one in anomalies}.values()
    return sorted(distinct, key=lambda one: (-one.symptom.severity, -one.symptom.size))


def spells(ended: Iterable[Anomaly]) -> int:
    """How many times trouble came. Anomalies that overlap or touch, as those of several pods do, count once."""
    count, over = 0, -1
    for anomaly in sorted(ended, key=lambda one: one.symptom.since):
        count += anomaly.symptom.since > over
        over = max(over, anomaly.ended_at or 0)
    return count


def standing_act(steps: Sequence[Step]) -> Step | None:
    """The last thing that someone did with a notice. It lapses when that gets much worse, or outlives its incident."""
    step = latest(steps, *HANDLING, "aggravated", "released")
    return step if step and step.name in HANDLING else None


def record_anomaly(tx: Writer, symptom: Symptom) -> Record:
    """It is hidden and erased with its evidence."""
    sources = tx.records(symptom.evidence).values()
    about = [] if symptom.entity is None else [symptom.entity]
    draft = NoticeRecord(
        symptom_kind=symptom.kind,
        since=symptom.since,
        size=symptom.size,
        expected_by=symptom.expected_by,
        historical=symptom.historical or None,
        until=symptom.until,
        subject=symptom.subject,
        columns=list(symptom.columns) or None,
        text=symptom.text,
    )
    record = tx.stamping(source="monitor", confirmed=False).append(
        draft,
        about=about,
        needs=[entity for source in sources for entity in source.about + source.needs if entity not in about],
        domains=[domain for source in sources for domain in source.domains],
        derived_from=symptom.evidence,
        quotes=dict.fromkeys(("subject", "text", *(["columns"] if symptom.columns else [])), symptom.evidence),
    )
    if symptom.until is not None and symptom.until <= tx.at:
        take_step(tx, record, "resolved", time=symptom.until, recovered=True if symptom.alert else None)
    return record


def load_anomalies(view: View, positions: Iterable[int]) -> list[Anomaly]:
    """Those that are visible and had begun by the view's time, retracted ones included."""
    records = [one for one in view.load(NoticeRecord, positions).values() if not one.dropped and one.since <= view.at]
    steps = steps_of(view, (record.position for record in records))
    standings = view.standings(record.position for record in records)
    wanted = (step.position for own in steps.values() for step in own if step.name in (*_REVISIONS, "resolved"))
    step_records = view.load(StepRecord, wanted)
    alerts = load_alerts(view, (record.derived_from[0] for record in records if record.symptom_kind == "alert"))
    anomalies = []
    for record in records:
        own, standing = steps[record.position], standings[record.position]
        loaded = [step_records[step.position] for step in own if step.position in step_records]
        revisions = [one for one in loaded if one.step in _REVISIONS]
        resolution = next((one for one in loaded if one.step == "resolved"), None)
        symptom = _symptom(record, revisions, alerts)
        state, status = _state(view, symptom, own), standing.status(record.confirmed)
        anomalies.append(Anomaly(record, symptom, own, state, status, not standing.live, revisions, resolution))
    return anomalies


def current_anomalies(view: View, *, since: int | None = None, about: Iterable[int] | None = None) -> list[Anomaly]:
    """Those that have not resolved or, with `since`, had not by then: all, or those of just these entities."""
    anomalies = load_anomalies(view, unended(view, NoticeRecord.kind, since=since, about=about))
    return [anomaly for anomaly in anomalies if not anomaly.retracted]


def anomalies_about(view: View, entities: Iterable[int], *, since: int) -> list[Anomaly]:
    """Those that began from this time on, whatever has become of them."""
    return [one for one in current_anomalies(view, since=since, about=entities) if one.symptom.since >= since]


def notice_entries(view: View, around: Neighbourhood, wording: Wording) -> Iterator[Entry]:
    """The lines of a brief for what is amiss nearby. Nothing is grouped or scored, so the cost stays small."""
    anomalies = [one for one in current_anomalies(view, about=around.places) if one.state in OPEN]
    wording.learn_subjects(anomaly.record.about for anomaly in anomalies)
    for anomaly in anomalies:
        symptom, (lead, named) = anomaly.symptom, wording.subject(anomaly.record.about, always=True)
        said = remarks(f"since {show_time(symptom.since)}", None if anomaly.state == "open" else anomaly.state)
        yield Entry(
            "notices",
            around.weight(anomaly.record.about) * (0.6 + 1.2 * symptom.size),
            lead + wording.excerpt(symptom.text, 0.4) + said,
            cited=(anomaly.position,),
            entities=named,
            quoted=tuple(step.position for step in anomaly.revisions),
            sort="notice",
        )


def _symptom(record: NoticeRecord, revisions: Sequence[StepRecord], alerts: Mapping[int, Alert]) -> Symptom:
    last = revisions[-1] if revisions else record
    return Symptom(
        entity=record.about[0] if record.about else None,
        kind=last.symptom_kind or record.symptom_kind,
        subject=record.shown("subject"),
        text=last.text or record.shown(),
        since=record.since,
        size=last.size or record.size,
        evidence=record.derived_from,
        expected_by=record.expected_by,
        historical=bool(record.historical),
        until=record.until,
        alert=alerts.get(record.derived_from[0]) if record.symptom_kind == "alert" else None,
        columns=tuple(record.columns or ()),
    )


def _ending(steps: Sequence[Step]) -> Step | None:
    step = latest(steps, "resolved", "closed", "released")
    return step if step and step.name != "released" else None


def _state(view: View, symptom: Symptom, steps: Sequence[Step]) -> State:
    if _ending(steps) or (symptom.until is not None and symptom.until <= view.now):
        return "resolved"
    step = standing_act(steps)
    match step.name if step else None:
        case "acknowledged" | "dismissed" | "escalated" as state:
            return state
        case "snoozed" if step and view.now < (step.until or 0) and not view.unconfirmed(step.time):
            return "snoozed"
    if (last := latest(steps, "escalated", "released")) and last.name == "escalated":
        return "escalated"
    return "expected" if symptom.expected_by else "open"
