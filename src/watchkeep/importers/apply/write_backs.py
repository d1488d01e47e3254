"""Workers' write-back files."""

from watchkeep.core.text import clip
from watchkeep.importers.apply.job import Job
from watchkeep.importers.items import WriteBack
from watchkeep.missions.write_backs import record_report_file


def apply_write_backs(job: Job, items: list[WriteBack]) -> None:
    for item in items:
        # A write-back is its worker's word, whatever carried it, so it bears no origin.
        tx = job.tx.stamping(source=job.tx.reader.source)
        tx.origin, start = None, tx.position
        record_report_file(tx, item.report)
        job.report.count("write-backs", "added" if tx.position > start else "unchanged", clip(item.report.summary, 100))
