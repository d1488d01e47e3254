"""Notes from other memories. One that a person has since edited, retracted or confirmed is left as they left it."""

from collections import defaultdict

from watchkeep.core.inputs import check_text
from watchkeep.core.kinds import AnnotationRecord
from watchkeep.core.records import Record
from watchkeep.core.text import clip
from watchkeep.graph.entities import named_in
from watchkeep.importers.apply.job import Job, label
from watchkeep.importers.items import Note
from watchkeep.importers.queries import EVER
from watchkeep.notes.reading import notes_about
from watchkeep.notes.records import NoteRecord, SightingRecord, details_of, occurred_at
from watchkeep.notes.writing import write_note

_MOST_MENTIONS = 5


def apply_notes(job: Job, items: list[Note]) -> None:
    def keyed(about: tuple[int, ...]) -> dict[str | None, Record]:
        if about not in job.keyed_notes:
            job.keyed_notes[about] = {details_of(note).get("key"): note for note in notes_about(job.tx, about)}
        return job.keyed_notes[about]

    earlier = earlier_notes(job)
    for item in items:
        with job.writing(item) as tx:
            text, key = tx.mask(check_text(item.text)), item.key and label(item.key)
            about = tuple(job.exact(id) for id in item.about)
            tags = sorted(map(label, item.tags))
            if (text, about, key) in job.noted:
                continue
            job.noted.add((text, about, key))
            same = [note for note in earlier.get(text, ()) if _is_same(job, note, about, key, tags)]
            # The source's ids hold across files, so an older export must not undo a newer one.
            rival = keyed(about).get(key) if key else None
            if same or (
                rival and _in_place(job, rival) and (rival.text == text or occurred_at(rival) > job.time(item.at))
            ):
                job.report.count("notes", "unchanged")
                for note in same:
                    job.keep(note.position)
                    job.found_unchanged("notes", note.position)
                    job.domains.update(note.domains)
                continue
            at = job.time(item.at)
            written = write_note(
                tx,
                text,
                about=_subjects(job, about, text),
                domain=job.placer.domain,
                tags=tags,
                occurred_at=at if item.at is not None or job.dated else None,
                valid_to=item.until,
                key=key,
                thread=item.thread and label(item.thread),
                speaker=item.speaker and label(item.speaker),
            )
            job.keep(written.record.position)
            job.domains.update(written.record.domains)
            job.report.count("notes", "changed" if written.replaced or written.repeated else "added", clip(text, 100))


def _is_same(job: Job, note: Record, about: tuple[int, ...], key: str | None, tags: list[str]) -> bool:
    details = details_of(note)
    if not set(about) <= set(note.about) or details.get("key") != key:
        return False
    return job.tx.standing(note).verdict is not None or (details.get("tags", []) == tags and _in_place(job, note))


def _in_place(job: Job, note: Record) -> bool:
    """False for one that was misdated, or imported before its file had a domain: it is written anew."""
    misplaced = job.placer.domain and not note.domains
    misdated = job.held and occurred_at(note) > job.horizon
    return not misplaced and not misdated


def _subjects(job: Job, stated: tuple[int, ...], text: str) -> list[int]:
    return [*stated, *job.given_entity()] or named_in(job.tx, text)[:_MOST_MENTIONS]


def earlier_notes(job: Job) -> dict[str, list[Record]]:
    """By text, the notes that this origin has written or repeated, and not taken back."""
    if job.earlier_notes is None:
        tx = job.tx
        positions = [position for page in job.written(NoteRecord.kind, EVER) for position in page]
        for page in job.written(SightingRecord.kind, EVER):
            positions += [repeat.target for repeat in tx.load(SightingRecord, page).values()]
        verdicts = [standing.annotation or 0 for standing in tx.standings(positions).values() if not standing.live]
        by_import = {verdict.target for verdict in tx.load(AnnotationRecord, verdicts).values() if verdict.origin}
        job.earlier_notes = defaultdict(list)
        for note in tx.stream([position for position in positions if position not in by_import]):
            job.earlier_notes[note.shown()].append(note)
    return job.earlier_notes


def retractable(job: Job, absent: list[int]) -> list[int]:
    """Those of these notes that are still this origin's to take back: nobody has confirmed or repeated them."""
    tx = job.tx
    standings = tx.standings(absent)
    repeated = {one.target for one in tx.load(SightingRecord, tx.derived_from(absent, [SightingRecord.kind])).values()}
    return [
        position
        for position, note in tx.records(absent).items()
        if standings[position].live and not standings[position].trusted(note.confirmed) and position not in repeated
    ]


def retract(job: Job, positions: list[int]) -> None:
    for note in job.tx.stream(positions):
        job.tx.annotate(note, "retracted", "no longer in its file")
        job.report.count("notes", "ended", clip(note.shown(), 100))
