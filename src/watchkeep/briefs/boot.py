"""What an agent loads when it starts: who it is, and what it has left open. The rest it asks for."""

from collections.abc import Iterable, Sequence

import numpy as np

from watchkeep.briefs.brief import Brief, finish
from watchkeep.briefs.entries import Gathered, Line, Section
from watchkeep.briefs.history import episode_entries
from watchkeep.briefs.notes import OPEN_THREAD, note_entries
from watchkeep.briefs.packing import pack, without
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.briefs.wording import Wording, harmless
from watchkeep.core.text import count_tokens
from watchkeep.core.view import View
from watchkeep.notes.staleness import PINNED
from watchkeep.recall.arrays import Mask
from watchkeep.recall.catalogue import CONFIRMED
from watchkeep.recall.corpus import Filters, VisibleCorpus

BOOT_TOKENS = 1_000

_LOADED = 60
_CHARACTERS = 900


def boot_brief(view: View, agent: str, budget: int, missions: Iterable[int], given: Sequence[str]) -> Brief:
    """`missions` is the positions of the open missions that were dispatched to it."""
    corpus = VisibleCorpus(view)
    entity = view.names.number("entity", f"agent:{agent}")
    own = corpus.passing(Filters(authors=[agent]))
    # Another agent's observation must not be able to tell this one who it is.
    assigned = corpus.passing(Filters(about=[entity])) & (corpus.states == CONFIRMED) if entity else own
    wording = Wording(view, Neighbourhood([entity] if entity else [], view.at), "", _CHARACTERS)
    gathered = Gathered()

    def newest(section: Section, positions: list[int], worth: float) -> dict[int, float]:
        gathered.unread[section] += len(positions[_LOADED:])
        return {position: worth - rank / 1_000 for rank, position in enumerate(positions[:_LOADED])}

    rings: tuple[tuple[Section, str, float], ...] = (("identity", PINNED, 2.0), ("work", OPEN_THREAD, 1.0))
    for section, tag, worth in rings:
        notes = _newest_first(corpus, (own | assigned) & corpus.labelled("tag", [tag]))
        gathered.entries += note_entries(view, wording, newest(section, notes, worth), section)
    begun = _still_open(view, _newest_first(corpus, own & corpus.passing(Filters(kinds=["episode"]))))
    episodes = newest("work", sorted({*begun, *view.records(missions)}, reverse=True), 1.0)
    gathered.entries += [
        entry._replace(section="work") for entry in episode_entries(view, wording, episodes, work=True)
    ]
    packed = pack(Line(f"# Boot context for {harmless(agent)}"), gathered, budget, count_tokens)
    return finish(view, wording, without(packed, given), count_tokens).brief


def _newest_first(corpus: VisibleCorpus, chosen: Mask) -> list[int]:
    order = np.argsort(corpus.times[chosen], kind="stable")[::-1]
    return [int(position) for position in corpus.positions[chosen][order]]


def _still_open(view: View, episodes: list[int]) -> list[int]:
    sql = "SELECT position, episode FROM episode_events WHERE episode IN ? AND kind = 'closing' AND happened <= ?"
    closings = {row[0]: row[1] for row in view.db.query(sql, episodes, view.at) if row[0] <= view.position}
    closed = {closings[position] for position, standing in view.standings(closings).items() if standing.live}
    return [episode for episode in episodes if episode not in closed]
