"""The file in which a worker that has no route to the server reports on its mission."""

from collections.abc import Iterator
from typing import Any

from watchkeep.core.text import clip
from watchkeep.importers.apply.job import Job
from watchkeep.importers.documents import each, shaped
from watchkeep.importers.items import Item, WriteBack
from watchkeep.importers.source import Format, Source
from watchkeep.missions.write_backs import ReportFile, record_report_file


def _report(document: Any) -> Iterator[Item]:
    yield WriteBack(shaped(ReportFile, document))


def _detect(source: Source) -> bool:
    return str(source.first.get("format")).startswith("watchkeep/write-back/")


def apply_write_backs(job: Job, items: list[WriteBack]) -> None:
    for item in items:
        # A write-back is its worker's word, whatever carried it, so it bears no origin.
        tx = job.tx.stamping(source=job.tx.reader.source)
        tx.origin, start = None, tx.position
        record_report_file(tx, item.report)
        job.report.count("write-backs", "added" if tx.position > start else "unchanged", clip(item.report.summary, 100))


FORMATS = [Format("write-back", _detect, lambda source: each(source.documents(), _report))]
