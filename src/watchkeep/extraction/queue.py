"""Working through the queue. No transaction is open while a model thinks, and a fault only puts a text off."""

from typing import Literal, NamedTuple

from watchkeep.core.errors import WatchkeepError
from watchkeep.core.records import Record
from watchkeep.core.session import Session
from watchkeep.core.time import DAY, HOUR, SECOND
from watchkeep.core.view import View
from watchkeep.extraction.endpoint import MODEL, Busy, Declined, LanguageModel
from watchkeep.extraction.prompts import PASSAGE_CHARACTERS, by_model
from watchkeep.extraction.rules import Candidate, by_rules
from watchkeep.extraction.writing import author_of, text_of, write_extraction
from watchkeep.graph.entities import named_in

_TRIES = 8
_FIRST_PAUSE = 30 * SECOND
_LONGEST_PAUSE = HOUR
_PER_PASS = 100
# A model reads this much of a text, and the rules read the rest.
_READ_BY_MODEL = 10 * PASSAGE_CHARACTERS


class Waiting(NamedTuple):
    position: int
    tries: int
    due: int
    fault: str | None

    @property
    def failed(self) -> bool:
        return self.tries >= _TRIES


def waiting(view: View, only: int | None = None) -> list[Waiting]:
    """All, or the one at a position. The oldest come first, and hidden ones are included."""
    rows = view.db.query(
        "SELECT position, COALESCE(tries, 0), COALESCE(due, 0), fault FROM extraction_queue"
        " LEFT JOIN extraction_tries USING (position) WHERE position >= ? AND position <= ? ORDER BY position",
        *(only or 0, only or view.position),
    )
    return [Waiting(*row) for row in rows]


def work_through(session: Session, *, retry: bool = False) -> list[int]:
    """Distil the texts that are due or, with `retry`, all that wait. Returns the positions of those done."""
    with session.read() as view:
        model = MODEL.get(view)
        due = [one for one in waiting(view) if retry or not model or _is_due(view, one)]
    done = []
    for one in due[:_PER_PASS]:
        try:
            done += [one.position] if distil(session, one.position, model) else []
        except WatchkeepError as error:
            _put_off(session, one, error)
            if isinstance(error, Busy):
                break
    return done


def _is_due(view: View, one: Waiting) -> bool:
    """No pause is two days long, so a time further off was set by a wrong clock."""
    return not one.failed and not view.now < one.due < view.now + 2 * DAY


def distil(session: Session, position: int, model: LanguageModel | None) -> bool:
    with session.read() as view:
        if (source := view.records([position]).get(position)) is None:
            return False
        text = text_of(view, source) if view.standing(source).live else ""
        candidates = _by_rules(
            view.shifted(reader=author_of(view, source)), source, text, _READ_BY_MODEL if model else 0
        )
        last_drop = view.transaction.head.last_drop
    if model:
        offsets = range(0, min(len(text), _READ_BY_MODEL), PASSAGE_CHARACTERS)
        candidates = [
            found for offset in offsets for found in by_model(model, text, offset, from_tool="tool" in source.data)
        ] + candidates
    by: Literal["rules", "model"] = "model" if model else "rules"
    with session.write() as tx:
        # Another process may have done it meanwhile, and erased text must not come back.
        queued = tx.db.value("SELECT 1 FROM extraction_queue WHERE position = ?", position)
        if not queued or tx.transaction.head.last_drop != last_drop:
            return False
        write_extraction(tx, source, candidates, by)
        tx.db.query("DELETE FROM extraction_tries WHERE position = ?", position)
    return True


def status_lines(view: View) -> dict[str, str | int]:
    queued = waiting(view)
    queued = [one for one in queued if view.records([one.position])] if view.restricted else queued
    failed = sum(one.failed for one in queued)
    fault = next((one.fault for one in reversed(queued) if one.fault), None)
    return (
        {"waiting": len(queued) - failed, "failed": failed, **({"last fault": fault} if fault else {})}
        if queued
        else {}
    )


def _by_rules(view: View, source: Record, text: str, start: int) -> list[Candidate]:
    found = by_rules(text[start:], lambda sentence: bool(named_in(view, sentence)), from_tool="tool" in source.data)
    # A write-back is a memory itself, so a note that says all of it again adds nothing.
    return [
        candidate._replace(start=start + candidate.start, end=start + candidate.end)
        for candidate in found
        if source.kind == "raw" or candidate.text != text.strip()
    ]


def _put_off(session: Session, one: Waiting, error: WatchkeepError) -> None:
    pause = min(_FIRST_PAUSE * 2 ** min(one.tries, _TRIES), _LONGEST_PAUSE)
    tries = max(one.tries + 1, _TRIES if isinstance(error, Declined) else 0)
    with session.read() as view:
        due = view.now + max(pause, error.seconds * SECOND if isinstance(error, Busy) else 0)
    with session.store.transaction("cache") as transaction:
        transaction.db.query("DELETE FROM extraction_tries WHERE position = ?", one.position)
        transaction.db.insert("extraction_tries", (one.position, tries, due, str(error)))
