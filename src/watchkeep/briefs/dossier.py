"""All that is known about one entity, with no search and no ranking."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from watchkeep.core.results import Answer, Model
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.episodes.models import Episode
from watchkeep.episodes.reading import find_episodes
from watchkeep.feeds.changes import read_changes
from watchkeep.graph import claims
from watchkeep.graph.entities import Entity, describe
from watchkeep.graph.facts import Fact, present
from watchkeep.notes.reading import Decision, Note, notes_about, present_decisions, present_notes
from watchkeep.recall.corpus import decisions_about

T = TypeVar("T")


class RecordedChange(Model):
    id: str
    kind: str
    summary: str | None
    occurred_at: datetime


class Dossier(Answer):
    """Each list has the newest first."""

    entity: Entity
    linked: list[str]
    """Other ids for the same thing. What is known about them is included."""
    owner: str | None
    attributes: dict[str, Any]
    """What imports say about it, such as its description."""
    facts: list[Fact]
    """The confirmed facts that hold, with it as their subject or their object."""
    observations: list[Fact]
    """The unconfirmed facts that hold."""
    ended: list[Fact]
    notes: list[Note]
    decisions: list[Decision]
    episodes: list[Episode]
    changes: list[RecordedChange]
    left_out: dict[str, int]
    """By list, how many lay beyond `limit`."""


def dossier_on(view: View, entity: int, attributes: dict[str, Any], limit: int | None) -> Dossier:
    left_out: dict[str, int] = {}

    def first(name: str, items: Sequence[T]) -> Sequence[T]:
        if limit is not None and len(items) > limit:
            left_out[name] = len(items) - limit
        return items[:limit]

    linked = view.linked_sets([entity])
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
    owner = claims.owners(view, [entity]).get(entity)
    return Dossier(
        entity=describe(view, [entity])[entity],
        linked=sorted(map(view.names.text, same - {entity})),
        owner=view.names.text(owner) if owner else None,
        attributes=attributes,
        facts=present(view, first("facts", [claim for claim in held if claim.trusted])),
        observations=present(view, first("observations", [claim for claim in held if not claim.trusted])),
        ended=present(view, first("ended", [claim for _, claim in ended])),
        notes=present_notes(view, first("notes", notes_about(view, same))),
        decisions=present_decisions(view, first("decisions", decisions_about(view, same))),
        episodes=list(first("episodes", list(find_episodes(view, about=same, newest_first=True)))),
        changes=[
            RecordedChange(id=c.record.id, kind=c.kind, summary=c.summary, occurred_at=moment(c.time))
            for c in first("changes", read_changes(view, same)[::-1])
        ],
        left_out=left_out,
    )
