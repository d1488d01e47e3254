"""Ending what a snapshot no longer holds, unless the file seems to have been cut short."""

from array import array
from collections import Counter
from collections.abc import Generator, Iterator, Sequence

from watchkeep.core.errors import InvalidInput
from watchkeep.core.kinds import EntityRecord
from watchkeep.graph.records import FactRecord
from watchkeep.importers.apply import graph, notes
from watchkeep.importers.apply.job import Held, Job
from watchkeep.importers.queries import EVER
from watchkeep.importers.spool import Spool
from watchkeep.notes.records import NoteRecord

_FEWEST_GUARDED = 20
_USUAL_SHARE = 0.3
_PAGE = 100
_CUT_SHORT = (
    "it seems to be cut short: its last line is not ended as it used to be, and it holds less than before; "
    "if it is whole, import it with --end-missing"
)


def is_unusual(lost: int, among: int) -> bool:
    """Whether so many going at once looks more like a file that was cut short than like a change."""
    return among >= _FEWEST_GUARDED and lost > _USUAL_SHARE * among


class _Absent:
    """What earlier imports made, and a snapshot does not hold."""

    def __init__(self) -> None:
        self.facts, self.notes, self.entities = array("q"), array("q"), dict[int, None]()

    def find(self, job: Job, held: Held) -> Iterator[None]:
        for page in job.written(FactRecord.kind, job.at):
            self.facts.extend(graph.endable_facts(job, [position for position in page if position not in held], job.at))
            yield
        for page in job.written(NoteRecord.kind, EVER):
            self.notes.extend(notes.retractable(job, [position for position in page if position not in held]))
            yield
        for page in job.written(EntityRecord.kind, job.horizon):
            patches = job.tx.stream([position for position in page if position not in held])
            named = dict.fromkeys(patch.about[0] for patch in patches)
            self.entities |= dict.fromkeys(graph.retirable(job, [entity for entity in named if entity not in held]))
            yield

    def counts(self) -> dict[str, int]:
        return {"entities": len(self.entities), "notes": len(self.notes), "facts": len(self.facts)}

    def is_less(self, added_facts: int) -> bool:
        return bool(self.entities) or len(self.facts) > added_facts


def end_absent(job: Job, held: Held) -> Generator[None, None, bool]:
    """End what earlier imports made and this one does not hold. False if that was held back."""
    if not held.complete:
        if job.import_times():
            job.report.remark("nothing was ended, since what is missing may be in the part that could not be read")
        return False
    absent = _Absent()
    yield from absent.find(job, held)
    if _has_lost_its_line_end(job) and absent.is_less(job.report.counts.get("facts", Counter())["added"]):
        raise InvalidInput(_CUT_SHORT)
    if not job.options.end_missing and (loss := _unusual_loss(held, absent.counts())):
        job.report.remark(
            f"nothing was ended, since {loss} would have gone, as when a file is cut short; "
            "if they are really gone, import it again with --end-missing"
        )
        job.report.held_back = sum(absent.counts().values())
        return False
    # Each page is looked at again, as someone may have ended, confirmed or erased part of it since.
    for page in _pages(absent.facts):
        graph.end_facts(job, graph.endable_facts(job, page, job.at), job.at)
        yield
    for page in _pages(absent.notes):
        notes.retract(job, notes.retractable(job, page))
        yield
    for page in _pages(list(absent.entities)):
        graph.retire(job, graph.retirable(job, page))
        yield
    return True


def refuse_if_cut(job: Job, spool: Spool) -> None:
    """What `end_absent` would find only after a large file had been written, worked out by reading alone."""
    if _has_lost_its_line_end(job):
        held, absent = Held(job.tx.position), _Absent()
        added = sum(graph.mark_held(job, held, chunk) for chunk in spool)
        if held.complete:
            list(absent.find(job, held))
            if absent.is_less(added):
                raise InvalidInput(_CUT_SHORT)


def _pages(numbers: Sequence[int]) -> Iterator[list[int]]:
    return (list(numbers[start : start + _PAGE]) for start in range(0, len(numbers), _PAGE))


def _has_lost_its_line_end(job: Job) -> bool:
    if not job.lacks_line_end or job.options.end_missing:
        return False
    return bool((last := job.last_import()) and not last.lacks_line_end)


def _unusual_loss(held: Held, ending: dict[str, int]) -> str | None:
    for kind, count in ending.items():
        counts = sum((report.counts.get(kind, Counter()) for report in held.reports), Counter[str]())
        before = count + counts["unchanged"] + counts["changed"] - held.added_before[kind]
        if kind == "entities" and 0 < before < _FEWEST_GUARDED and not ending["notes"]:
            return None  # A small snapshot, however many facts it has.
        # A new value or wording takes an old one's place, which is no loss. Another entity does not.
        if is_unusual(count if kind == "entities" else count - counts["added"] - held.added_before[kind], before):
            return f"{count:,} of its {before:,} {kind}"
    return None
