"""What an import did, or would do."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from watchkeep.core.results import Model, Written

Outcome = Literal["added", "changed", "ended", "unchanged", "skipped"]
Progress = Callable[[str, int], object]
"""Told a file's name and how many more of its items are done."""

LISTED = 10_000
"""How many skips and differences a file's report lists. The counts are always whole."""


class ImportCounts(Model):
    added: int = 0
    changed: int = 0
    ended: int = 0
    unchanged: int = 0
    skipped: int = 0


class ImportSkip(Model):
    file: str
    line: int | None
    reason: str


class ImportDifference(Model):
    outcome: Outcome
    kind: str
    what: str


class FileReport(ImportCounts):
    file: str
    format: str | None = None
    origin: str | None = None
    error: str | None = None
    """Why it failed. Nothing of a file that failed was written, unless this says so."""
    kinds: dict[str, ImportCounts] = {}
    """The counts for each of entities, facts, notes and so on."""
    held: dict[str, int] = {}
    """What the file held, in its format's own terms: rows, spans, events."""
    skips: list[ImportSkip] = []
    remarks: list[str] = []
    held_back: int = 0
    """How much it would have ended, had that not been an unusual share. `end_missing` ends it."""
    differences: list[ImportDifference] = []
    """Listed for a dry run."""
    episodes: list[str] = []
    """The ids of the episodes that it opened or changed."""


class ImportReport(ImportCounts, Written):
    dry_run: bool = False
    files: list[FileReport]

    @property
    def failed(self) -> list[FileReport]:
        return [file for file in self.files if file.error]

    @property
    def skips(self) -> list[ImportSkip]:
        return [skip for file in self.files for skip in file.skips]

    @property
    def remarks(self) -> list[str]:
        return [remark for file in self.files for remark in file.remarks]


def total(files: list[FileReport], dry_run: bool, masked: list[str]) -> ImportReport:
    sums = {outcome: sum(getattr(file, outcome) for file in files) for outcome in ImportCounts.model_fields}
    return ImportReport(files=files, dry_run=dry_run, masked=masked, **sums)


@dataclass
class ReportBuilder:
    """One file's report while it is being written."""

    file: str
    format: str | None = None
    origin: str | None = None
    error: str | None = None
    lists_differences: bool = False
    held_back: int = 0
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    held: Counter[str] = field(default_factory=Counter)
    skips: list[ImportSkip] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    differences: list[ImportDifference] = field(default_factory=list)
    episodes: dict[str, None] = field(default_factory=dict)

    def count(self, kind: str, outcome: Outcome, what: str = "", number: int = 1) -> None:
        if number:
            (self.counts.get(kind) or self.counts.setdefault(kind, Counter()))[outcome] += number
        if number and self.lists_differences and what and outcome != "unchanged" and len(self.differences) < LISTED:
            self.differences.append(ImportDifference(outcome=outcome, kind=kind, what=what))

    def skip(self, reason: str, line: int | None) -> None:
        self.count("", "skipped")
        if len(self.skips) < LISTED:
            self.skips.append(ImportSkip(file=self.file, line=line, reason=_encodable(reason)))

    def remark(self, text: str) -> None:
        if len(self.remarks) < 100 and (text := _encodable(text)) not in self.remarks:
            self.remarks.append(text)

    def report(self) -> FileReport:
        return FileReport(
            file=self.file,
            format=self.format,
            origin=self.origin,
            error=self.error,
            kinds={kind: ImportCounts(**counts) for kind, counts in self.counts.items() if kind},
            held={_encodable(name): count for name, count in self.held.items()},
            skips=self.skips,
            remarks=self.remarks,
            held_back=self.held_back,
            differences=self.differences,
            episodes=list(self.episodes),
            **sum(self.counts.values(), Counter()),
        )


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no output could carry."""
    return text.encode(errors="replace").decode()
