"""What a catalogue says of columns: their lineage and their descriptions."""

from collections import defaultdict

from watchkeep.core.erased import was_erased, without_erased
from watchkeep.graph.column_lineage import latest_columns
from watchkeep.graph.records import ColumnsRecord
from watchkeep.importers.apply.job import Job, prose
from watchkeep.importers.items import ColumnLineage, Description
from watchkeep.importers.queries import EVER, imported_about
from watchkeep.notes.records import DescriptionRecord


def apply_column_lineage(job: Job, items: list[ColumnLineage]) -> None:
    """Tracing SQL is slow, so it is done only for code that has changed."""
    records = latest_columns(job.tx, job.numbers(item.entity for item in items))
    # Each project's manifest has its own say, so that one from development changes nothing in production.
    own = {one.about: one for one in records if one.snapshot == bool(job.held) and one.speaker in (None, job.origin)}
    for item in items:
        with job.writing(item) as tx:
            time = job.time(item.at)
            pairs = {table: (job.exact(item.entity), job.exact(table)) for table in item.tables if table != item.entity}
            outdated = {table: pair for table, pair in pairs.items() if _is_outdated(own.get(pair), item, time)}
            traced = item.trace() if outdated else {}
            for table, pair in outdated.items():
                if table in traced or pair in own:
                    content = {"version": item.version, "reads": traced.get(table)}
                    draft = ColumnsRecord(time=time, snapshot=bool(job.held), content=content)
                    own[pair] = tx.append(draft, about=pair, domains=job.domains_for(pair))


def _is_outdated(record: ColumnsRecord | None, item: ColumnLineage, time: int) -> bool:
    if record is None:
        return True
    is_late = not record.snapshot and time < record.time
    return not is_late and not record.content.get("version", "").startswith(item.version)


def apply_descriptions(job: Job, items: list[Description]) -> None:
    current = imported_about(job.tx.db, job.numbers(item.entity for item in items), DescriptionRecord.kind, EVER)
    held: defaultdict[int, list[DescriptionRecord]] = defaultdict(list)
    for record in job.tx.load(DescriptionRecord, current).values():
        held[record.about[0]].append(record)
    for item in items:
        with job.writing(item) as tx:
            entity = job.exact(item.entity)
            masked = (tx.mask(prose(passage) or "") for passage in item.passages)
            texts = dict.fromkeys(without_erased(tx, text) for text in masked if not was_erased(tx, text))
            for old in held[entity]:
                if old.text in texts:
                    del texts[old.text]
                elif old.text and old.origin == job.origin and (tx.confirmed or not old.confirmed):
                    tx.annotate(old, "replaced", "the description changed")
            for text in texts:
                tx.append(DescriptionRecord(text=text), about=[entity], domains=job.domains_for([entity]))
