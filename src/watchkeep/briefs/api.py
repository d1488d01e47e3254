"""Briefs, their profiles, and all that is known about one entity."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from watchkeep.briefs.boundary import Boundary
from watchkeep.briefs.compose import (
    BOOT_TOKENS,
    INPUTS,
    Brief,
    compose_boot,
    compose_brief,
)
from watchkeep.briefs.packing import TokenCounter
from watchkeep.briefs.profiles import DEFINED, Profile, ProfileRoute, RemovedProfile, all_profiles
from watchkeep.core.errors import NotFound
from watchkeep.core.inputs import Count, ModelOrDict, Name, Names, Text, listed
from watchkeep.core.operations import Calls, CallStyle, Group, listing, read, write
from watchkeep.core.principals import ADMINS
from watchkeep.core.records import Record
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import count_tokens, fold
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.models import Episode
from watchkeep.episodes.reading import episode_positions, load_episodes
from watchkeep.feeds.changes import change_positions, load_changes
from watchkeep.graph import claims
from watchkeep.graph.entities import Entity, describe
from watchkeep.graph.facts import Fact, present
from watchkeep.graph.queries import default_name
from watchkeep.importers.queries import attributes_of
from watchkeep.notes.reading import Decision, Note, present_decisions, present_notes
from watchkeep.notes.records import DecisionRecord, NoteRecord
from watchkeep.notes.users import resolve_known
from watchkeep.recall.corpus import Filters, asking_about, filtered

T = TypeVar("T")
R = TypeVar("R", bound=Record)


class RecordedChange(Model):
    id: str
    kind: str
    summary: str | None
    occurred_at: datetime


class Dossier(Answer):
    """Each list has the newest first."""

    entity: Entity
    linked: list[str] = []
    """Other ids for the same thing. What is known about them is included."""
    owner: str | None
    attributes: dict[str, Any] = {}
    """What imports say about it, such as its description."""
    facts: list[Fact] = []
    """The confirmed facts that hold, with it as their subject or their object."""
    observations: list[Fact] = []
    """The unconfirmed facts that hold."""
    ended: list[Fact] = []
    notes: list[Note] = []
    decisions: list[Decision] = []
    episodes: list[Episode] = []
    changes: list[RecordedChange] = []
    left_out: dict[str, int] = {}
    """By list, how many lay beyond `limit`."""


@read(command='brief "why is checkout slow?" --about service:checkout --budget 800', flags=["about"])
def brief(
    view: View,
    task: Text,
    about: Names = (),
    *,
    budget: Count = 1500,
    profile: Name | None = None,
    counter: SkipJsonSchema[TokenCounter | None] = None,
    session: Name | None = None,
) -> Brief:
    """What to know for a task, as cited lines that fit a budget of tokens.

    Args:
        about: An entity to start from. The default is those that the task names.
        budget: The most tokens to use.
        profile: incident, account, general or your own. The default suits the entities and the task.
        counter: Counts a text's tokens, in place of bytes / 3. It cannot be sent to a server.
        session: An agent whose answers are recorded is not given again what it was given under this name.
    """
    anchors, given = resolve_known(view, about), INPUTS["lines_given"](view, session) if session else ()
    count = counter or count_tokens
    return compose_brief(view, task, anchors, budget, profile, counter=count, given=given, from_task=not about).brief


@read(command="boot triage-bot")
def boot(
    view: View,
    agent: Name | None = None,
    *,
    budget: Annotated[int, Field(ge=1, le=BOOT_TOKENS)] = BOOT_TOKENS,
    session: Name | None = None,
    resumed: bool = False,
) -> Brief:
    """An agent's pinned identity notes and its open work, in at most 1,000 tokens. It defaults to the caller.

    Args:
        session: Starts this session afresh, so that its briefs give every line again.
        resumed: The model still has the session's context, so it is not started afresh.
    """
    given = INPUTS["lines_given"](view, session) if session and resumed else ()
    return compose_boot(view, agent or view.reader.name, budget, given)


@read(command="about service:checkout", command_limit=20)
def about(view: View, entity: Name, *, limit: Count | None = None) -> Dossier:
    """All that is known about one entity, with no search. `limit` applies to each list."""
    if not (known := resolve_known(view, entity)):
        return _nothing_known(entity)
    number = known[0]
    left_out: dict[str, int] = {}

    def first(name: str, items: Sequence[T]) -> Sequence[T]:
        if limit is not None and len(items) > limit:
            left_out[name] = len(items) - limit
        return items[:limit]

    linked = view.linked_sets([number])
    same = set(linked)
    own = claims.over_time(view, subjects=same, observed=True)
    if limit is None or limit > claims.HUB_FACTS:
        inward = claims.over_time(view, objects=same, observed=True)
    else:
        inward, cut = claims.around(view, "object", linked, None, lambda claim: claim.start <= view.at)
        for _, predicate in cut:
            view.degrade(f"more than {claims.HUB_FACTS:,} {predicate} facts point to it; only the latest are counted")
    # Its own facts come before those that point to it, of which a hub has thousands.
    held = list(dict.fromkeys(claims.holding_among(view, own)[::-1] + claims.holding_among(view, inward)[::-1]))
    history = {claim for claim in own + inward if claim.trusted}
    ended = sorted(((c.end, c) for c in history if c.end is not None and c.start < c.end <= view.at), reverse=True)
    boundary = Boundary(view, [number])

    def newest(kind: type[R], name: str, filters: Filters) -> list[R]:
        """Only those that are shown are loaded."""
        corpus, passing = filtered(view, replace(filters, kinds=[kind.kind]))
        positions = corpus.positions[passing][corpus.times[passing].argsort(kind="stable")[::-1]].tolist()
        if not view.reader.confirms:
            positions = [one.position for one in view.cores(positions).values() if not boundary.is_personal(one, same)]
        return list(view.load(kind, first(name, positions)).values())

    owner = claims.owners(view, [number]).get(number)
    return Dossier(
        entity=describe(view, [number])[number],
        linked=sorted(map(view.names.text, same - {number})),
        owner=view.names.text(owner) if owner else None,
        attributes=attributes_of(view, [number]).get(number, {}),
        facts=present(view, first("facts", [claim for claim in held if claim.trusted])),
        observations=present(view, first("observations", [claim for claim in held if not claim.trusted])),
        ended=present(view, first("ended", [claim for _, claim in ended])),
        notes=present_notes(view, newest(NoteRecord, "notes", Filters(about=same))),
        decisions=present_decisions(view, newest(DecisionRecord, "decisions", asking_about(view, same))),
        episodes=list(load_episodes(view, first("episodes", episode_positions(view, same))).values()),
        changes=[
            RecordedChange(id=c.record.id, kind=c.kind, summary=c.summary, occurred_at=moment(c.time))
            for c in load_changes(view, first("changes", change_positions(view, same)))
        ],
        left_out=left_out,
    )


def _nothing_known(user: str) -> Dossier:
    """A user who is new has no memories, which is no error."""
    entity = Entity(id=user, type="user", name=default_name(user), placeholder=True)
    return Dossier(entity=entity, owner=None)


@listing(command="profiles list")
def profiles(view: View) -> Iterable[Profile]:
    """The profiles that a brief can use: your own, then the shipped ones."""
    return all_profiles(view).values()


@write(
    ADMINS,
    command="profiles put sourcing --route supplied_by:upstream:3 --type part",
    flags=["routes"],
    creates_store=True,
)
def put_profile(
    tx: Writer,
    name: Name,
    routes: Annotated[Sequence[ModelOrDict[ProfileRoute]], Field(min_length=1, max_length=20)],
    *,
    recent_days: Annotated[int, Field(ge=1, le=36_500)] = 365,
    types: Names = (),
    words: Names = (),
) -> Profile:
    """Define a profile, or take a shipped one's place.

    Args:
        routes: PREDICATE[,…][:upstream|downstream|both[:HOPS[:WEIGHT]]], with * for any predicate.
        recent_days: How far back an end or a change is still shown.
        types: Choose it for entities of this type.
        words: Choose it for tasks with this word.
    """
    profile = Profile(
        name=name,
        routes=[ProfileRoute.model_validate(route) for route in routes],
        recent_days=recent_days,
        types=list(listed(types)),
        words=[fold(word) for word in listed(words)],
    )
    DEFINED.put(tx, profile, name)
    return profile


@write(ADMINS, command="profiles remove sourcing")
def remove_profile(tx: Writer, name: Name) -> RemovedProfile:
    """Remove a profile of your own. A shipped one of the same name comes back."""
    if (profile := DEFINED.get(tx, name)) is None:
        raise NotFound(f"there is no profile {name!r} of your own")
    DEFINED.put(tx, None, name)
    return RemovedProfile(**dict(profile))


class Profiles(Calls[CallStyle]):
    """Which relations a brief follows for each kind of task."""

    list = profiles
    put = put_profile
    remove = remove_profile


class ContextCalls(Calls[CallStyle]):
    brief = brief
    boot = boot
    about = about
    profiles: Group[Profiles[CallStyle]] = Group(Profiles)
