"""Briefs, profiles and dossiers as text. The tools give a model the same cited lines."""

from collections.abc import Iterable, Iterator

from watchkeep.briefs.api import Dossier
from watchkeep.briefs.compose import Brief
from watchkeep.briefs.entries import harmless
from watchkeep.briefs.profiles import Profile, RemovedProfile
from watchkeep.core.render import Block, Fields, Heading, render, row
from watchkeep.core.text import clip
from watchkeep.core.time import show_time
from watchkeep.episodes.models import Episode
from watchkeep.graph.facts import Fact
from watchkeep.notes.reading import Decision, Memo

_LINE_CHARACTERS = 600


@render.register
def brief_text(brief: Brief) -> Iterator[Block]:
    yield from _with_headings(brief.text.splitlines())
    if brief.items:
        return
    if brief.omitted:
        yield "Nothing fits; raise --budget."
    elif brief.profile:
        yield "Nothing is known yet. Try --about with one of `watchkeep graph entities`, or use `watchkeep remember`."
    else:
        yield "Nothing is known yet. Pin a note with `watchkeep remember TEXT --about agent:NAME --tag pinned`."


@render.register
def saved_profile(profile: Profile) -> Iterator[Block]:
    yield f"Saved the profile {profile.name}. `watchkeep profiles list` shows those in use."


@render.register
def removed_profile(profile: RemovedProfile) -> Iterator[Block]:
    yield f"Removed the profile {profile.name}."


@row(Profile, empty="")
def profile_row(profile: Profile) -> Fields:
    return {
        "name": profile.name,
        "routes": profile.routes,
        "recent days": profile.recent_days,
        "types": profile.types,
        "words": profile.words,
    }


@render.register
def dossier_text(dossier: Dossier) -> Iterator[Block]:
    entity = dossier.entity
    yield Heading(entity.id)
    imported = {harmless(name): clip(str(value), 200) for name, value in dossier.attributes.items() if value}
    own = entity.model_dump(include={"name", "aliases", "domain", "criticality"})
    yield imported | own | {"retired": entity.retired_at, "linked": dossier.linked, "owner": dossier.owner}
    yield from _with_headings(dossier_lines(dossier))


def _with_headings(lines: Iterable[str]) -> Iterator[Block]:
    return (Heading(line) if line.startswith("#") else line for line in lines)


def dossier_lines(dossier: Dossier) -> Iterator[str]:
    yield from section("Holds now", map(_fact_line, dossier.facts))
    yield from section("Notes", map(memo_line, dossier.notes))
    yield from section("Decisions", map(_decision_line, dossier.decisions))
    yield from section("Episodes", map(_episode_line, dossier.episodes))
    changes = (
        cited_line(c.id, clip(c.summary or c.kind, 200), c.kind, show_time(c.occurred_at)) for c in dossier.changes
    )
    yield from section("Changes", changes)
    yield from section("Ended", map(_fact_line, dossier.ended))
    yield from section("Unconfirmed", map(_fact_line, dossier.observations))
    if dossier.left_out:
        yield "Left out: " + ", ".join(f"{count} {name}" for name, count in dossier.left_out.items())


def memo_line(memo: Memo) -> str:
    marks = [*(f"stale: {reason}" for reason in memo.stale), *memo.doubts]
    about = f"{', '.join(memo.about[:3])}: " if memo.about else ""
    return cited_line(memo.id, about + memo.text, memo.status, memo.author, show_time(memo.occurred_at), *marks)


def _fact_line(fact: Fact) -> str:
    return cited_line(
        fact.id,
        f"{fact.subject} {fact.predicate} {fact.said()}",
        f"from {show_time(fact.valid_from)}",
        fact.valid_to and f"until {show_time(fact.valid_to)}",
        fact.status == "disputed" and fact.status,
        fact.conflict and "in conflict",
    )


def _decision_line(decision: Decision) -> str:
    approval = decision.approved_by and f"approved by {decision.approved_by}"
    return cited_line(decision.id, decision.text, decision.status, show_time(decision.occurred_at), approval)


def _episode_line(episode: Episode) -> str:
    when, cause = show_time(episode.occurred_at), episode.cause and f"cause {episode.cause.title}"
    return cited_line(episode.id, clip(episode.summary, 200), episode.kind, when, episode.outcome or "open", cause)


def cited_line(record: str, text: str, *remarks: object) -> str:
    """A record's id, its text, and in brackets those remarks that are not blank."""
    said = ", ".join(str(remark) for remark in remarks if remark)
    return f"- [{record}] {clipped(text)}" + (f" ({clipped(said)})" if said else "")


def clipped(text: str) -> str:
    return harmless(clip(text, _LINE_CHARACTERS))


def section(title: str, lines: Iterable[str]) -> list[str]:
    return [f"## {title}", *listed] if (listed := list(lines)) else []
