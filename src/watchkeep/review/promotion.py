"""The optional policy that promotes an observation once enough independent authors agree on it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from watchkeep.core.records import Record
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.notes.reading import appraise
from watchkeep.recall.corpus import Filters, VisibleCorpus
from watchkeep.review.agreement import Witnesses
from watchkeep.review.queries import with_trait


class PromotionPolicy(Model):
    authors: int
    """How many must agree."""


POLICY = Setting("promotion", PromotionPolicy)


def agreed(view: View, positions: list[int] | None = None) -> Iterator[tuple[Record, list[str]]]:
    """The observations that meet the policy, among these or all, each with the authors who agree.

    What contradicts a confirmed record, or rests on a disputed one, is left for a person.
    """
    if (policy := POLICY.get(view)) is None:
        return
    witnesses = Witnesses(view)
    weighed: set[int] = set()
    for record in view.stream(_repeated(view) if positions is None else positions):
        if record.position in weighed or record.dropped or view.standing(record).verdict is not None:
            continue
        agreement = witnesses.agreement(record)
        weighed.update(copy.position for copy in agreement.copies)
        contested = agreement.rivals or agreement.redundant
        if len(agreement.authors) >= policy.authors and not contested and not appraise(view, [record])[0].marks.doubts:
            yield record, agreement.authors


def promote_agreed(tx: Writer, positions: list[int] | None = None) -> list[Record]:
    due = list(agreed(tx, positions))
    for record, authors in due:
        tx.stamping(source="feedback").annotate(record, "confirmed", f"promoted by policy: {', '.join(authors)} agree")
    return [record for record, _ in due]


def _repeated(view: View) -> list[int]:
    """The observed notes and facts that more than one author could have stated."""
    sql = "SELECT position, subject, predicate, author FROM facts WHERE position IN ?"
    slots: defaultdict[tuple[int, str], dict[int, int]] = defaultdict(dict)
    for position, subject, predicate, author in view.db.query(sql, with_trait(view, "observed")):
        slots[subject, predicate][position] = author
    facts = [position for authors in slots.values() if len(set(authors.values())) > 1 for position in authors]
    corpus = VisibleCorpus(view)
    observed = corpus.passing(Filters(kinds=["note"], statuses=["observed"]))
    notes = corpus.positions[observed]
    # Equal words have equal sketches.
    _, sketch, counts = np.unique(corpus.column("sketch")[observed], axis=0, return_inverse=True, return_counts=True)
    sighted = np.isin(notes, view.db.column("SELECT DISTINCT note FROM sightings"))
    return sorted(facts + notes[sighted | (counts[sketch.ravel()] > 1)].tolist())
