"""Searching and listing notes and decisions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator, Field

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name, Names, Text, When, listed
from watchkeep.core.operations import CallStyle, listing, read
from watchkeep.core.principals import Source
from watchkeep.core.records import Status
from watchkeep.core.results import Answer
from watchkeep.core.store import Store
from watchkeep.core.time import optional_micros
from watchkeep.core.view import View
from watchkeep.notes.api import NoteCalls
from watchkeep.notes.reading import Decision, Note, present_decisions, present_notes
from watchkeep.notes.records import DecisionRecord, NoteRecord
from watchkeep.notes.users import is_user, resolve_known
from watchkeep.recall.business import search_with_records
from watchkeep.recall.corpus import Filters, asking_about, newest_first
from watchkeep.recall.embedding import Encoder
from watchkeep.recall.queries import Kind
from watchkeep.recall.search import Recall, search
from watchkeep.recall.vectors import Backlog

T = TypeVar("T")
_one_or_more = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
OneOrMore = Annotated[Sequence[T] | T, _one_or_more]
MOST_HITS = 1_000
_MOST_ALIKE = 100
_PAGE = 100


class SearchMode(Answer):
    keywords_only: str | None
    """Why searches go by keywords alone. None when they also go by meaning."""


@read(command='recall "why is checkout slow" --about service:checkout --status confirmed')
def recall(
    view: View,
    query: Text,
    *,
    about: Names = (),
    limit: Annotated[int, Field(ge=1, le=MOST_HITS)] = 10,
    kind: OneOrMore[Literal[Kind, "record"]] = (),
    source: OneOrMore[Source] = (),
    status: OneOrMore[Status] = (),
    author: Names = (),
    thread: Name | None = None,
    speaker: Name | None = None,
    tags: Names = (),
    since: When | None = None,
    until: When | None = None,
    ended: bool = False,
) -> Recall:
    """Search notes, decisions, episodes and write-backs. A query that matches nothing relevant has no hits.

    A hit has all of `tags`, and any one of each other list. For a user's own memories, give `about` as user:NAME.

    Args:
        kind: note, decision, episode, write-back, description or record (a row of a mapped table).
        source: human, system, feedback, agent, tool or monitor.
        status: confirmed, observed or disputed.
        since: Only what occurred at or after this.
        until: Only what occurred before this.
        ended: Include notes that are past their end.
    """
    filters = _filters(view, about, kind, source, status, author, thread, speaker, None, tags, since, until, ended)
    return Recall(hits=search_with_records(view, query, filters, limit))


@listing(command="notes --about db:orders --limit 20")
def notes(
    view: View,
    *,
    about: Names = (),
    source: OneOrMore[Source] = (),
    status: OneOrMore[Status] = (),
    author: Names = (),
    thread: Name | None = None,
    speaker: Name | None = None,
    key: Name | None = None,
    tags: Names = (),
    since: When | None = None,
    until: When | None = None,
    ended: bool = False,
) -> Iterator[Note]:
    """The notes that hold, newest first by occurrence. The filters are those of `recall`."""
    filters = _filters(
        view, about, NoteRecord.kind, source, status, author, thread, speaker, key, tags, since, until, ended
    )
    for page in newest_first(view, filters):
        yield from present_notes(view, page)


@listing(command='decisions --about account:acme --like "discount after an outage"', flags=["about"])
def decisions(view: View, about: Names = (), *, like: Text | None = None) -> Iterable[Decision]:
    """Decisions about these entities, newest first; or, with `like`, those that resemble it, best first.

    Args:
        like: Only those that resemble this, best first.
    """
    filters = replace(_about(view, about), kinds=[DecisionRecord.kind])
    if like is None:
        records = [one for page in newest_first(view, filters) for one in page if isinstance(one, DecisionRecord)]
    else:
        found = search(view, like, filters, _MOST_ALIKE)
        records = [hit.appraised.record for hit in found if isinstance(hit.appraised.record, DecisionRecord)]
        if len(records) == _MOST_ALIKE:
            view.degrade(f"these are the {_MOST_ALIKE} most alike; there may be more")
    for start in range(0, len(records), _PAGE):
        yield from present_decisions(view, records[start : start + _PAGE])


@read()
def search_mode(view: View) -> SearchMode:
    """Whether searches go by meaning as well as by keywords and, if not, why. It loads the embedder."""
    backlog = view.store.attached(Backlog)
    return SearchMode(keywords_only=backlog.encoder.fault() if backlog else "the store was opened with no embedder")


def _filters(
    view: View,
    about: Names,
    kind: Names,
    source: Names,
    status: Names,
    author: Names,
    thread: str | None,
    speaker: str | None,
    key: str | None,
    tags: Names,
    since: When | None,
    until: When | None,
    ended: bool,
) -> Filters:
    start, end = optional_micros(since), optional_micros(until)
    if start is not None and end is not None and end < start:
        raise InvalidInput("until is before since")
    return replace(
        _about(view, about),
        kinds=listed(kind),
        sources=listed(source),
        statuses=listed(status),
        authors=listed(author),
        tags=listed(tags),
        thread=thread,
        speaker=speaker,
        key=key,
        since=start,
        until=end,
        ended=ended,
    )


def _about(view: View, names: Names) -> Filters:
    return asking_about(view, resolve_known(view, names), [name for name in listed(names) if is_user(name)])


class RecallCalls(NoteCalls[CallStyle]):
    recall = recall
    notes = notes
    decisions = decisions
    search_mode = search_mode


def attach_embedder(store: Store, embedder: object) -> None:
    """Give a newly opened store its embedder, which loads on first use."""
    if embedder is not None:
        store.attach(Backlog(store, Encoder(embedder)))
