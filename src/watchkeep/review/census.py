"""How many memories a store holds, where they came from and how many have gone stale."""

import numpy as np

from watchkeep.core.view import View
from watchkeep.notes.reading import appraise
from watchkeep.review.candidates import Search, maybe_stale
from watchkeep.review.queries import with_trait
from watchkeep.review.queue import stale_reasons

_EXAMINED = 2_000


def count_memories(view: View) -> dict[str, int]:
    """Of the notes, decisions, episodes and write-backs that recall can return.

    Where too many may be stale to examine them all, that figure is scaled up from an even sample, and says so.
    """
    search = Search(view)
    retained = search.corpus.positions
    imported = int(np.isin(with_trait(view, "imported"), retained).sum())
    suspects = np.intersect1d(maybe_stale(search), retained, assume_unique=True)
    size = min(len(suspects), _EXAMINED)
    sample = suspects[np.linspace(0, len(suspects), size, endpoint=False, dtype=np.intp)].tolist()
    stale = sum(bool(stale_reasons(memory)) for memory in appraise(view, view.records(sample).values()))
    counts = {"retained": len(retained), "learnt_live": len(retained) - imported, "stale": stale}
    if size < len(suspects):
        counts |= {"stale": round(stale * len(suspects) / size), "stale_estimated_from": size}
    return counts
