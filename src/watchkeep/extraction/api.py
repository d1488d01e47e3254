"""`memory.extract`, and `memory.extraction` for its queue and its optional model."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import PlainValidator

from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.ids import position_of, record_id
from watchkeep.core.inputs import Duration, Name, Names, Reference, When, checked, parse_duration
from watchkeep.core.operations import Calls, CallStyle, Group, read, task, write
from watchkeep.core.principals import ADMINS, OPERATORS, READERS
from watchkeep.core.records import Record
from watchkeep.core.results import Answer, Model, Written
from watchkeep.core.session import Session
from watchkeep.core.time import optional_micros
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.models import Episode
from watchkeep.episodes.reading import load_episode
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.episodes.writing import Explanation, explain_episode
from watchkeep.extraction import queue
from watchkeep.extraction.candidates import MODEL, LanguageModel, Url, explanation_by_model
from watchkeep.extraction.chat import Message, as_text
from watchkeep.extraction.queries import waiting
from watchkeep.extraction.queue import keep_raw, text_of
from watchkeep.extraction.records import ExtractionRecord, RawRecord
from watchkeep.graph.entities import entity_number, mention_all
from watchkeep.missions.records import WriteBackRecord
from watchkeep.notes.records import details_of
from watchkeep.review.spread import gist

_EXPLAINED = ("cause", "fix", "discriminator")

TextOrMessages = Annotated[
    str | Sequence[Message | Mapping[str, Any]],
    PlainValidator(checked(as_text), json_schema_input_type=str | list[Message]),
]


class Extracted(Model):
    id: str
    kind: str
    text: str
    key: str | None
    start: int
    end: int
    """Where its passage lies in the stored text, in characters."""
    passage: str | None
    """For operators, while the text is kept."""


class Extraction(Written):
    id: str
    """The record that holds the text. Pass it to `payload` for the whole."""
    state: Literal["waiting", "failed", "done"]
    by: Literal["rules", "model"] | None = None
    memories: list[Extracted] = []
    fault: str | None = None


class StoredExtraction(Extraction, Answer):
    pass


class Worked(Model):
    done: list[str]
    waiting: int
    failed: int
    fault: str | None


class ModelChoice(Written):
    model: LanguageModel | None


@task(READERS)
def extract(
    session: Session,
    text: TextOrMessages,
    *,
    about: Names = (),
    tool: Name | None = None,
    occurred_at: When | None = None,
    thread: Name | None = None,
) -> Extraction:
    """Keep tool output, a transcript or chat messages as a payload, and remember what is worth it, as observations.

    A message has `content`, and may have a `role`, a `speaker` and its time, `at`. `occurred_at` dates the rest.

    `tool` names the tool that produced it: its failures and quirks become keyed notes about `tool:NAME`. With no model
    the rules run at once; with one, the text waits in the queue.
    """
    if not as_text(text).strip():
        raise InvalidInput("text: the text is empty")

    def keep(tx: Writer) -> Extraction:
        producer = entity_number(tx, f"tool:{tool.removeprefix('tool:')}") if tool else None
        raw = keep_raw(tx, as_text(text), mention_all(tx, about), producer, optional_micros(occurred_at), thread)
        return Extraction(id=raw.id, state="waiting")

    kept = session.write_once(Extraction, keep)
    with session.read() as view:
        model = MODEL.get(view)
    if model is None:
        queue.distil(session, position_of(kept.id) or 0, None)
    with session.read() as view:
        return _describe(view, view.record(kept.id)).model_copy(update={"masked": kept.masked})


@read(command="extraction get r7k2m9qx")
def get(view: View, record: Name) -> StoredExtraction:
    """What was made of a text or a write-back, and from which passages."""
    return StoredExtraction(**dict(_describe(view, view.record(record, RawRecord.kind, WriteBackRecord.kind))))


@task(OPERATORS, command="extraction run --retry")
def run(session: Session, *, retry: bool = False) -> Worked:
    """Distil what is due, as the background loop does.

    Args:
        retry: Also take what is put off or has failed.
    """
    done = queue.work_through(session, retry=retry)
    with session.read() as view:
        left = queue.status_lines(view)
    return Worked.model_validate(
        {"done": list(map(record_id, done)), "fault": left.get("last fault")}
        | {count: left.get(count, 0) for count in ("waiting", "failed")}
    )


@write(ADMINS)
def use_model(
    tx: Writer, url: Url | None, model: Name = "default", *, api_key: Reference | None = None, timeout: Duration = 120
) -> ModelChoice:
    """Distil with a model at an OpenAI-compatible endpoint or, given None, by rules.

    `api_key` is a reference, as env:NAME or file:PATH.
    """
    seconds = parse_duration(timeout).total_seconds()
    chosen = LanguageModel(url=url, model=model, api_key=api_key, timeout=seconds) if url else None
    MODEL.put(tx, chosen)
    return ModelChoice(model=chosen)


@task(OPERATORS)
def explain(session: Session, episode: Name) -> Episode:
    """Have the model find a post-mortem's missing cause, fix and discriminator, as observations to review."""
    with session.read() as view:
        opening = view.get(EpisodeRecord, episode)
        if (model := MODEL.get(view)) is None:
            raise Conflict("this needs a model; name one with `watchkeep extraction use-model`")
        known = load_episode(view, opening)
        whole = (view.payload(opening) or b"").decode(errors="replace")
    found = explanation_by_model(model, whole or "\n\n".join([known.summary, *known.details.get("passages", ())]))
    missing = Explanation(**{name: getattr(found, name) for name in _EXPLAINED if not getattr(known, name)})

    def propose(tx: Writer) -> Episode:
        if "text" in tx.record(episode).dropped:
            raise Conflict(f"{episode} was erased while the model read it")
        explain_episode(tx.stamping(source="tool", confirmed=False), opening, missing)
        return load_episode(tx, opening)

    return session.write_once(Episode, propose)


def _describe(view: View, source: Record) -> Extraction:
    done = next(
        iter(view.load(ExtractionRecord, view.derived_from([source.position], [ExtractionRecord.kind])).values()), None
    )
    if done is None:
        tried = next(iter(waiting(view, source.position)), None)
        return Extraction(
            id=source.id, state="failed" if tried and tried.failed else "waiting", fault=tried and tried.fault
        )
    text = text_of(view, source) if view.reader.confirms else ""
    records = view.records(position for position, _, _ in done.made)
    memories = [
        Extracted(
            id=record.id,
            kind=record.kind,
            text=gist(view, record),
            key=details_of(record).get("key"),
            start=start,
            end=end,
            passage=text[start:end] or None,
        )
        for position, start, end in done.made
        if (record := records.get(position))
    ]
    return Extraction(id=source.id, state="done", by=done.by, memories=memories)


class Extractions(Calls[CallStyle]):
    """The queue of texts to distil, and the optional model that does it."""

    get = get
    run = run
    use_model = use_model
    explain = explain


class ExtractionCalls(Calls[CallStyle]):
    extract = extract
    extraction: Group[Extractions[CallStyle]] = Group(Extractions)
