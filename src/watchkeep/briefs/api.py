"""Briefs, their profiles, and direct look-ups."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from watchkeep.briefs.boot import BOOT_TOKENS, boot_brief
from watchkeep.briefs.brief import Brief, Composed, compose
from watchkeep.briefs.dossier import Dossier, dossier_on
from watchkeep.briefs.entries import Entry
from watchkeep.briefs.packing import TokenCounter
from watchkeep.briefs.profiles import DEFINED, Profile, ProfileRoute, all_profiles
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.briefs.wording import Wording, remarks
from watchkeep.core.errors import NotFound
from watchkeep.core.inputs import Count, Name, Names, Text, listed
from watchkeep.core.operations import Calls, CallStyle, Group, listing, read, write
from watchkeep.core.principals import ADMINS
from watchkeep.core.text import count_tokens, fold
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import resolve, resolve_all
from watchkeep.importers.origins import overdue_origins
from watchkeep.importers.queries import attributes_of
from watchkeep.missions.custody import open_missions
from watchkeep.missions.sessions import lines_given
from watchkeep.notes.api import decide
from watchkeep.recall.api import decisions
from watchkeep.watch.notices.symptoms import open_anomalies


def compose_brief(
    view: View,
    task: str,
    anchors: Sequence[int],
    budget: int,
    profile: str | None = None,
    *,
    agent: str | None = None,
    counter: TokenCounter = count_tokens,
    given: Sequence[str] = (),
) -> Composed:
    """A brief and its lines. `agent` is whose open threads it shows, if not the reader's."""

    def supplement(around: Neighbourhood, wording: Wording) -> list[Entry]:
        return [*_notices(view, around, wording), *_overdue(view, around)]

    return compose(view, task, anchors, budget, profile, agent or view.reader.name, supplement, counter, given)


def _notices(view: View, around: Neighbourhood, wording: Wording) -> Iterator[Entry]:
    findings = open_anomalies(view, around.places) if around.places else []
    wording.learn_subjects(finding.record.about for finding in findings)
    for finding in findings:
        symptom, (lead, named) = finding.symptom, wording.subject(finding.record.about, always=True)
        said = remarks(f"since {show_time(symptom.since)}", None if finding.state == "open" else finding.state)
        yield Entry(
            "notices",
            around.weight(finding.record.about) * (0.6 + 1.2 * symptom.size),
            lead + wording.excerpt(symptom.text, 0.4) + said,
            cited=(finding.position,),
            entities=named,
            quoted=tuple(step.position for step in finding.steps if step.name == "worsened"),
            sort="notice",
        )


def _overdue(view: View, around: Neighbourhood) -> Iterator[Entry]:
    for status in overdue_origins(view, {claim.origin for claim in around.claims if claim.origin}):
        text = f"the import from {status.origin} is overdue, so its facts are as of {show_time(status.latest)}."
        yield Entry("caveats", 1.5, text)


@read()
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

    The walk starts from `about`, else from the entities that the task names. `profile` is chosen to suit them unless
    it is given. `counter` counts a text's tokens, in place of bytes / 3; it cannot be sent to a server. With
    `session`, an agent whose answers are recorded is not given again what it was given under that name.
    """
    anchors, given = resolve_all(view, about), lines_given(view, session) if session else ()
    return compose_brief(view, task, anchors, budget, profile, counter=counter or count_tokens, given=given).brief


@read()
def boot(
    view: View,
    agent: Name | None = None,
    *,
    budget: Annotated[int, Field(ge=1, le=BOOT_TOKENS)] = BOOT_TOKENS,
    session: Name | None = None,
    resumed: bool = False,
) -> Brief:
    """An agent's pinned identity notes and its open work, in at most 1,000 tokens. It defaults to the caller.

    It starts `session` afresh, so that briefs give every line again, unless it is `resumed` with its context intact.
    """
    name = agent or view.reader.name
    given = lines_given(view, session) if session and resumed else ()
    return boot_brief(view, name, budget, open_missions(view, name), given)


@read()
def about(view: View, entity: Name, *, limit: Count | None = None) -> Dossier:
    """All that is known about one entity, with no search. `limit` applies to each list."""
    number = resolve(view, entity)
    return dossier_on(view, number, dict(attributes_of(view, [number]).get(number, {})), limit)


@listing()
def profiles(view: View) -> Iterable[Profile]:
    """The profiles that a brief can use: your own, then the shipped ones."""
    return all_profiles(view).values()


@write(ADMINS)
def put_profile(
    tx: Writer,
    name: Name,
    routes: Annotated[Sequence[ProfileRoute], Field(min_length=1, max_length=20)],
    *,
    recent_days: Annotated[int, Field(ge=1, le=36_500)] = 365,
    types: Names = (),
    words: Names = (),
) -> Profile:
    """Define a profile, or take a shipped one's place. It is chosen for anchors of `types` and tasks with `words`."""
    profile = Profile(
        name=name,
        routes=list(routes),
        recent_days=recent_days,
        types=list(listed(types)),
        words=[fold(word) for word in listed(words)],
    )
    DEFINED.put(tx, profile, name)
    return profile


@write(ADMINS)
def remove_profile(tx: Writer, name: Name) -> Profile:
    """Remove a profile of your own. A shipped one of the same name comes back."""
    if (profile := DEFINED.get(tx, name)) is None:
        raise NotFound(f"there is no profile {name!r} of your own")
    DEFINED.put(tx, None, name)
    return profile


class Profiles(Calls[CallStyle]):
    list = profiles
    put = put_profile
    remove = remove_profile


class ContextCalls(Calls[CallStyle]):
    brief = brief
    boot = boot
    about = about
    decide = decide
    decisions = decisions
    profiles: Group[Profiles[CallStyle]] = Group(Profiles)
