"""From what the caller has (words, names, signals, an episode or a notice) to a live incident."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from watchkeep.core.ids import position_of
from watchkeep.core.records import Record
from watchkeep.core.time import MINUTE, micros
from watchkeep.core.view import View
from watchkeep.diagnosis.cases import Live
from watchkeep.diagnosis.clues import Watched
from watchkeep.diagnosis.fingerprint import RawSignals, fingerprint
from watchkeep.diagnosis.surroundings import Surroundings, gather_signals, survey
from watchkeep.episodes.reading import load_episode, load_episodes, signals_of
from watchkeep.feeds.changes import Change
from watchkeep.graph.entities import existing, find, named_in, resolve

ASSUMED_AGE = 10 * MINUTE
"""How long ago a symptom with no time of its own is taken to have begun."""
NAMED_TEXT = 2000
MOST_NAMED = 5


@dataclass(frozen=True)
class Question:
    symptom: str
    about: Sequence[str] = ()
    """Entity ids."""
    signals: RawSignals = field(default_factory=dict)
    onset: int | None = None
    """When it began. With this, or with no signals, the store's own samples, checks and changes are gathered."""
    own: Collection[int] = ()
    """The episodes that are this very incident, and so no precedent for it."""
    victims: Sequence[str] = ()
    """Further entities that show it. Suspects are sought upstream of them too."""
    midpoint: int | None = None
    """When half of its symptoms had begun."""
    watched: Watched | None = None
    applies: Callable[[Change], bool] = lambda _: True
    """Whether a change was made where the symptom is, and not in another environment."""

    def adding(self, other: "Question") -> "Question":
        return replace(
            self,
            symptom="\n".join(filter(None, (self.symptom, other.symptom))),
            about=list(dict.fromkeys([*self.about, *other.about])),
            signals=merged(self.signals, other.signals),
            watched=self.watched or other.watched,
        )


def asked(view: View, symptom: str, about: Iterable[str] = (), signals: RawSignals | None = None) -> Question:
    """An id that the store has never met is no error in `signals`, nor in `about` when it is in `signals` too."""
    given = signals or {}
    known = entity_numbers(view, given)
    ids = {name: name if name in known else _id_of(view, name) for name in given}
    entities = [ids[name] if name in ids else view.names.text(resolve(view, name)) for name in about]
    return Question(symptom, list(dict.fromkeys(entities)), merged(*({ids[name]: given[name]} for name in given)))


def about_episode(view: View, opening: Record) -> Question:
    episode = load_episode(view, opening)
    incident = load_episodes(view, filter(None, [position_of(episode.incident or "")]))
    relatives = [*episode.members, *(member for whole in incident.values() for member in whole.members)]
    own = {opening.position, *incident, *filter(None, map(position_of, relatives))}
    signals = signals_of(view, [opening.position])[opening.position]
    return Question(opening.text or "", episode.about, signals, micros(episode.occurred_at), own)


def about_notice(view: View, notice: Record) -> Question:
    about = [view.names.text(entity) for entity in notice.about]
    alerts = signals_of(view, notice.derived_from)
    onset = notice.data.get("since", notice.recorded_at)
    return Question(notice.text or "", about, merged(*alerts.values()), onset, own=alerts.keys())


def observe(view: View, question: Question) -> tuple[Live, Surroundings, bool]:
    """The live incident, what lies upstream of it, and whether any of its signals came from the store."""
    numbers = entity_numbers(view, [*question.about, *question.signals])
    anchors = [numbers[entity] for entity in question.about or sorted(question.signals) if entity in numbers]
    if not question.about and not question.signals:
        anchors = list(islice(named_in(view, question.symptom[:NAMED_TEXT]), MOST_NAMED))
    around = survey(view, anchors, view.now - ASSUMED_AGE if question.onset is None else question.onset)
    gathered = gather_signals(view, around) if question.onset is not None or not question.signals else {}
    prints = fingerprint(merged(gathered, question.signals))
    return Live(question.symptom, prints, view.at, tuple(question.about), around.depends_on), around, bool(gathered)


def merged(*sets: RawSignals) -> dict[str, dict[str, Any]]:
    """The later take precedence."""
    signals: dict[str, dict[str, Any]] = {}
    for each in sets:
        for entity, metrics in each.items():
            signals.setdefault(entity, {}).update(metrics)
    return signals


def entity_numbers(view: View, ids: Iterable[str]) -> Mapping[str, int]:
    """Of those among these exact ids that exist for this reader."""
    rows = view.db.query("SELECT text, number FROM names WHERE space = 'entity' AND text IN ?", list(set(ids)))
    known = existing(view, (number for _, number in rows))
    return {text: number for text, number in rows if number in known}


def linked_ids(view: View, ids: Iterable[str]) -> dict[str, list[str]]:
    """For each id that is linked to others, all of them in order, itself included."""
    sets = view.linked_sets(entity_numbers(view, ids).values())
    view.names.fetch(sets)
    return {view.names.text(one): sorted(map(view.names.text, same)) for one, same in sets.items() if len(same) > 1}


def _id_of(view: View, name: str) -> str:
    number = find(view, name)
    return view.names.text(number) if number else name
