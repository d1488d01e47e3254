"""The tools that write. A client may send a call again after a broken connection, so a repeat writes nothing new."""

from collections.abc import Mapping
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import Field

from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.inputs import Name, Text, When
from watchkeep.core.operations import write
from watchkeep.core.records import Record
from watchkeep.core.results import Written
from watchkeep.core.time import MINUTE
from watchkeep.core.writer import Writer
from watchkeep.episodes import api as episodes
from watchkeep.episodes.models import Cause, Result
from watchkeep.episodes.reading import load_chains, load_episode, signals_of
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.episodes.signals import append_signals, number_signals
from watchkeep.graph import api as graph
from watchkeep.graph import claims
from watchkeep.graph.entities import mention, mention_all
from watchkeep.graph.facts import present
from watchkeep.notes import api as notes
from watchkeep.notes.records import DecisionRecord
from watchkeep.review import api as review
from watchkeep.tools.read_tools import About, Cited, ToolSignals
from watchkeep.watch import api as watch
from watchkeep.watch.notices.triage import Triage
from watchkeep.watch.queries import take_step

_RETRIES_WITHIN = 10 * MINUTE
_RECORDS_SEARCHED = 50

Time = Annotated[When | None, Field(description="ISO 8601")]


class Done(Written):
    text: str


@write()
def remember(
    tx: Writer,
    text: Text,
    about: About = (),
    key: Annotated[Name | None, Field(description="A later note with this key replaces this one")] = None,
    valid_to: Time = None,
) -> Done:
    """Store one short, self-contained thing that will help next time. Name the entities that it is about; a new
    type:name makes one. Do not store secrets, or what you were just told by these tools."""
    note = notes.remember.function(tx, text, about=about, key=key, valid_to=valid_to)
    similar = "".join(f" It is nearly the same as [{near.id}]; dispute that if it is wrong." for near in note.similar)
    replaced = "".join(f" It replaces [{old}], which had the same key." for old in note.replaces)
    return Done(text=f"Remembered as [{note.id}].{replaced}{similar}")


@write()
def state_fact(
    tx: Writer,
    subject: Name,
    predicate: Annotated[Name, Field(description="Such as depends_on or owned_by")],
    object: Annotated[Name | None, Field(description="An entity; or give value")] = None,
    value: bool | int | float | Text | None = None,
    valid_from: Time = None,
    valid_to: Time = None,
) -> Done:
    """Record a relation between entities, or a value, that you have observed. A person confirms it later."""
    if valid_from is None and valid_to is None:
        target = object and tx.names.text(mention(tx, object))
        held = claims.holding(tx, subjects=[mention(tx, subject)], predicates=[predicate], observed=True)
        for fact in present(tx, held):
            if (fact.author, fact.object, fact.value) == (tx.reader.name, target, value):
                return Done(text=f"Stated as [{fact.id}].")
    fact = graph.state.function(tx, subject, predicate, object, value=value, valid_from=valid_from, valid_to=valid_to)
    return Done(text=f"Stated as [{fact.id}].")


@write()
def decide(tx: Writer, text: Text, why: Text, about: About = (), exception_to: Text | None = None) -> Done:
    """Record a decision that you took and why, and any rule that it departs from."""
    made = _just_written(
        tx, DecisionRecord, mention_all(tx, about), text=text, why=why, exception_to=exception_to
    ) or notes.decide.function(tx, text, about=about, why=why, exception_to=exception_to)
    return Done(text=f"Recorded as [{made.id}].")


@write()
def open_episode(
    tx: Writer,
    summary: Text | None = None,
    about: About = (),
    signals: ToolSignals = None,
    severity: Name | None = None,
    notice: Cited | None = None,
) -> Done:
    """Open an incident when you start work on a failure: give a summary, or a notice's id to take over its evidence.
    Gives the id for record_attempt and close_episode."""
    if notice:
        opening = tx.record(watch.escalate.function(tx, notice, summary=summary, severity=severity).id)
        if signals and not _has_signals(tx, opening, signals):
            append_signals(tx, opening, number_signals(tx, signals))
        return Done(text=f"Opened [{opening.id}].")
    if not summary:
        raise InvalidInput("give a summary, or a notice's id")
    earlier = _just_written(tx, EpisodeRecord, mention_all(tx, about), text=summary)
    still_open = earlier and any(chain.closing is None for chain in load_chains(tx, [earlier.position]).values())
    opened = (
        earlier
        if earlier and still_open
        else episodes.open_.function(tx, summary, about=about, signals=signals, severity=severity)
    )
    return Done(text=f"Opened [{opened.id}].")


def _has_signals(tx: Writer, episode: Record, signals: Mapping[str, Mapping[str, Any]]) -> bool:
    held = signals_of(tx, [episode.position])[episode.position]
    return all(
        metrics.items() <= held.get(tx.names.text(entity) if isinstance(entity, int) else entity, {}).items()
        for entity, metrics in number_signals(tx, tx.mask(signals)).items()
    )


@write()
def acknowledge(tx: Writer, notice: Cited) -> Done:
    """Say that you are working on a notice. Its owner is still told."""
    origin = Triage(tx).group_of(notice).origin
    if origin.state == "resolved":
        raise Conflict(f"the notice {origin.record.id} has resolved already")
    earlier = tx.records(step.position for step in origin.steps if step.name == "attended").values()
    if tx.reader.name not in [tx.names.text(step.author) for step in earlier]:
        take_step(tx, origin.record, "attended")
    return Done(text=f"Acknowledged [{origin.record.id}]. Its owner is still told.")


@write()
def record_attempt(tx: Writer, episode: Cited, action: Text, result: Result, detail: Text | None = None) -> Done:
    """Record each thing that you tried in an open episode, and how it went. Failures matter most."""
    tried = [(a.action, a.result, a.detail) for a in load_episode(tx, tx.get(EpisodeRecord, episode)).attempts]
    if tried[-1:] != [(tx.mask(action), result, tx.mask(detail))]:
        episodes.attempt.function(tx, episode, action, result, detail=detail)
    return Done(text=f"Recorded in [{episode}].")


@write()
def close_episode(
    tx: Writer,
    episode: Cited,
    outcome: Literal["succeeded", "failed", "abandoned"],
    cause: Annotated[Name | None, Field(description="The entity at fault, by id or name")] = None,
    fault: Annotated[Name | None, Field(description="A short reusable term, such as missing_index")] = None,
    fix: Text | None = None,
    discriminator: Annotated[Text | None, Field(description="What told it from similar failures")] = None,
) -> Done:
    """Close an episode when the work ends. Give the cause only if you established it."""
    found = Cause(entity=cause, fault=fault) if cause or fault else None
    episodes.close.function(tx, episode, outcome, cause=found, fix=fix, discriminator=discriminator)
    return Done(text=f"Closed [{episode}] as {outcome}.")


@write()
def dispute(tx: Writer, record: Annotated[Cited, Field(description="The id in brackets")], reason: Text) -> Done:
    """Mark a memory as wrong when you have evidence against it. It stays, marked, until a person reviews it."""
    target = tx.record(record)
    standing = tx.standing(target)
    earlier = tx.records([standing.annotation]).values() if standing.disputed and standing.annotation else ()
    if tx.mask(reason) not in [annotation.text for annotation in earlier]:
        review.judge(tx, target, "disputed", reason)
    return Done(text=f"Disputed [{target.id}].")


def _just_written(tx: Writer, kind: type[Record], about: list[int], **parts: str | None) -> Record | None:
    """The caller's own record with these words from a moment ago."""
    wanted = [tx.reader.name, *(tx.mask(text) for text in parts.values())]
    for record in islice(tx.each(kind, newest_first=True), _RECORDS_SEARCHED):
        if record.written_at < tx.now - _RETRIES_WITHIN:
            break
        same_words = [tx.names.text(record.author), *map(record.part, parts)] == wanted
        if same_words and (not about or set(about) == set(record.about)):
            return record
    return None


TOOLS = (remember, state_fact, decide, acknowledge, open_episode, record_attempt, close_episode, dispute)
