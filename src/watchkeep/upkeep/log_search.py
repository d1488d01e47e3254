"""Searching the log for what an erasure must find."""

from collections import defaultdict
from collections.abc import Collection, Hashable

from watchkeep.core import log, lookups
from watchkeep.core.view import View
from watchkeep.upkeep.mentions import Part, Sought, parts_holding
from watchkeep.upkeep.queries import likely_spans


class LogSearch:
    """It remembers what it found on a snapshot, so that under the writer's lock it reads only what is newer."""

    def __init__(self) -> None:
        self._found: dict[Hashable, tuple[log.Mark, list[Part]]] = {}

    def holders(self, view: View, wanted: Collection[Sought]) -> dict[str, list[Part]]:
        """For each text, the kept parts that hold it."""
        db, found = view.db, defaultdict[str, list[Part]](list)
        by_start: defaultdict[log.Mark, list[Sought]] = defaultdict(list)
        for sought in wanted:
            by_start[self._found.get(sought.key, (log.NO_MARK, []))[0]].append(sought)
        for mark, group in by_start.items():
            start = 0 if log.read_head(db, mark).rewound else mark[0]
            for sought in group if start else ():
                earlier = self._found[sought.key][1]
                found[sought.text] += set(lookups.part_names(db, {one for one, _ in earlier})).intersection(earlier)
            word_sets = [words for sought in group for words in sought.word_sets]
            for after, through in likely_spans(db, word_sets, after=start, through=view.position):
                for sought, part in parts_holding(lookups.parts_between(db, after, through), group):
                    found[sought.text].append(part)
        # What a transaction has written may yet be rolled back, which the mark would show.
        self._found |= {sought.key: (view.transaction.head.mark, found[sought.text]) for sought in wanted}
        return found
