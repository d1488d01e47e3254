"""Notices as callers get them."""

from datetime import datetime

from watchkeep.core.records import Status
from watchkeep.core.results import Model
from watchkeep.watch.notices.symptoms import Kind, State
from watchkeep.watch.settings import Factor


class Effect(Model):
    """A further deviation that is put down to the same fault."""

    id: str
    entity: str | None
    kind: Kind
    text: str
    since: datetime


class Notice(Model):
    id: str
    entity: str | None
    """The likely origin. None only for an alert whose labels name no entity."""
    kind: Kind
    subject: str
    """The metric, check, alert or pattern."""
    text: str
    since: datetime
    noticed_at: datetime
    state: State
    status: Status
    score: float
    factors: dict[Factor, float]
    reasons: dict[Factor, str]
    """Each factor in words."""
    quiet: bool
    """Nobody is told and nothing is proposed: see `why_quiet`."""
    why_quiet: str | None
    """It scores too low, or is flaky, expected, disputed or old history."""
    environment: str | None
    """As an alert's labels give it."""
    cluster: str | None
    owner: str | None
    owner_of: str | None
    """What the owner owns: the notice's entity or, with neither an owner nor a `team` label, the nearest that has."""
    victims: list[str]
    """The other entities that deviate, alert or were skipped because of it."""
    effects: list[Effect]
    evidence: list[str]
    """The check result, samples, alert or events that it rests on."""
    expected_by: str | None
    """The expectation that covers it."""
    historical: bool
    incident: str | None
    snoozed_until: datetime | None
    resolved_at: datetime | None
