"""Import reports and origins as text."""

from collections.abc import Iterator
from functools import partial

from watchkeep.core.render import Fields, row
from watchkeep.core.text import inline, plural
from watchkeep.core.time import SECOND, show_duration
from watchkeep.importers.origins import OriginStatus
from watchkeep.importers.report import ImportReport

_SIGNS = {"added": "+", "changed": "~", "ended": "-"}


def report_lines(report: ImportReport, *, verbose: bool) -> Iterator[str]:
    listed = partial(_listed, most=None if verbose else 10)
    for file in (file for file in report.files if file.format):
        yield inline(f"{file.file} ({file.format})")
        for kind, counts in file.kinds.items():
            yield f"  {kind}: {', '.join(f'{count:,} {outcome}' for outcome, count in counts if count)}"
        differences = [f"{_SIGNS[change.outcome]} {change.what}" for change in file.differences]
        yield from _listed("  ", differences, most=None if verbose else 50)
        yield from listed("  skipped ", [f"line {skip.line or 1}: {skip.reason}" for skip in file.skips])
        yield from _listed("  note: ", file.remarks, most=None)
    passed_over = [f"{skip.file}: {skip.reason}" for file in report.files if not file.format for skip in file.skips]
    yield from listed("skipped ", passed_over)
    sums = ", ".join(f"{getattr(report, name):,} {name}" for name in (*_SIGNS, "unchanged", "skipped"))
    failed = f"; {plural(len(report.failed), 'file')} failed" if report.failed else ""
    yield f"{'Dry run, nothing written: ' if report.dry_run else ''}{sums}{failed}."


def _listed(prefix: str, lines: list[str], *, most: int | None) -> Iterator[str]:
    yield from (prefix + inline(line) for line in lines[:most])
    if most and len(lines) > most:
        yield f"{prefix}… and {len(lines) - most:,} more; --verbose lists them"


@row(OriginStatus, empty="Nothing has been imported. Try `watchkeep import PATH`.")
def origin_row(origin: OriginStatus) -> Fields:
    return {
        "origin": origin.origin,
        "supplies": origin.scope,
        "imports": origin.imports,
        "latest": origin.latest,
        "usually every": origin.usual_gap_seconds and show_duration(origin.usual_gap_seconds * SECOND),
        "overdue": origin.overdue,
        "unfinished": origin.unfinished,
        "record": origin.record,
    }
