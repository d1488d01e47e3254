"""The kinds of record that make up an episode: its opening, and those that follow it."""

import re
from typing import Any, Literal

from watchkeep.core.ids import record_id
from watchkeep.core.records import Record, field, json_part, text_part
from watchkeep.core.text import fold
from watchkeep.core.view import View

Kind = Literal["incident", "alert", "mission", "action"]
Outcome = Literal["succeeded", "failed", "abandoned", "superseded", "unknown"]
Result = Literal["worked", "failed", "unknown"]


class EpisodeRecord(Record, kind="episode", expires="narratives", claim="memory"):
    """The opening of an episode. Raw output may be attached as its payload."""

    episode_kind: Kind = field(stored_as="kind")
    at: int
    payload_type: Literal["text", "bytes"] | None = field(default=None, stored_as="payload")
    history: bool | None = None
    """It was read from a file."""
    live: bool | None = None
    """For an alert: the message said that it was firing at that moment."""
    sent: int | None = None
    """For an alert: when the message was sent, if the sender says."""
    refired: bool | None = None
    """For an alert: it fired again with an old start, so `at` is when that was heard."""
    text: str | None = text_part(prose=True)
    severity: str | None = text_part()
    key: str | None = text_part()
    """Its id in the system that it came from."""
    details: dict[str, Any] | None = json_part()


class AlertUpdateRecord(Record, kind="alert_update", expires="narratives", remark=True):
    """An alert is still firing. With a text, it also describes the alert anew."""

    episode: int = field(parent=True)
    at: int
    live: bool | None = None
    sent: int | None = None
    text: str | None = text_part(prose=True)
    severity: str | None = text_part()
    details: dict[str, Any] | None = json_part()


class SignalsRecord(Record, kind="signals", expires="narratives"):
    """An episode's signals. Each entity's are in the part `signals.NUMBER`, to be hidden and erased with it."""

    episode: int = field(parent=True)
    unnamed: dict[str, Any] | None = json_part(stored_as="signals")
    """Those under a name that is no entity's."""


class AttemptRecord(Record, kind="attempt", expires="narratives", claim="statement", remark=True):
    episode: int = field(parent=True)
    result: Result
    at: int
    text: str | None = text_part(prose=True)
    detail: str | None = text_part()

    def describe(self, view: View) -> str:
        return self.result


class ClosingRecord(
    Record, kind="closing", expires="narratives", claim="statement", remark=True, applies_while_hidden=True
):
    episode: int = field(parent=True)
    outcome: Outcome
    at: int
    superseded_by: int | None = None
    recovered: bool | None = None
    """The symptom has gone, which says nothing of the outcome."""
    reason: str | None = text_part()

    def describe(self, view: View) -> str:
        return f"closed {record_id(self.episode)} as {self.outcome}"


class FindingRecord(Record, kind="finding", expires="narratives", claim="memory", remark=True):
    """A cause, a fix or a discriminator. It is `about` the cause's entity."""

    episode: int = field(parent=True)
    at: int | None = None
    fault: str | None = text_part()
    description: str | None = text_part(prose=True)
    fix: str | None = text_part(prose=True)
    discriminator: str | None = text_part(prose=True)
    fixed_by: str | None = text_part()
    cause: str | None = text_part()
    """Empty. A finding that only names an entity needs a part, so that there is one to drop."""

    def describe(self, view: View) -> str:
        said = [("cause", view.names.text(entity)) for entity in self.about]
        said += [
            (part, self.shown(part)) for part in ("fault", "description", "fix", "discriminator") if part in self.parts
        ]
        return "; ".join(f"{part}: {text}" for part, text in said)


class SubjectsRecord(Record, kind="subjects", expires="narratives", remark=True):
    """A correction of what an episode is about. It is `about` the right entities, and its text says why."""

    episode: int = field(parent=True)
    text: str | None = text_part()

    def describe(self, view: View) -> str:
        return f"{record_id(self.episode)} is about {', '.join(map(view.names.text, self.about))}"


class JoinRecord(Record, kind="join", remark=True, applies_while_hidden=True):
    """An alert or a report becomes a member of an incident."""

    episode: int = field(parent=True)
    member: int

    @property
    def affected(self) -> list[int]:
        return [self.episode, self.member]

    def describe(self, view: View) -> str:
        return f"joined {record_id(self.member)} to {record_id(self.episode)}"


def spelling_key(term: str) -> str:
    """Equal for "Missing index", "missing-index" and "missing_index"."""
    return re.sub(r"[\s_-]+", "_", fold(term))[:512]
