"""One call of `import`: files in turn, each read to its end and then written."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

from watchkeep.core import lookups
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound, WatchkeepError
from watchkeep.core.session import Session
from watchkeep.core.time import DAY, HOUR, micros, micros_or, show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.importers.apply import apply_items, refuse_if_hidden
from watchkeep.importers.apply.alerts import subject_for
from watchkeep.importers.apply.ending import end_absent, is_unusual, refuse_if_cut
from watchkeep.importers.apply.graph import hide_shared_facts, report_dangling
from watchkeep.importers.apply.job import NAMELESS, Held, Job, Work, label
from watchkeep.importers.apply.messages import tie_anew
from watchkeep.importers.apply.steps import asked_domain, record_end, record_import, run_job, take_over
from watchkeep.importers.conversations.directory import Directory
from watchkeep.importers.conversations.queries import any_message
from watchkeep.importers.files import File, choose_format, files_at, order, why_empty, with_whole_folders
from watchkeep.importers.items import Alert, Include, Item, Origin, Remark, Skip
from watchkeep.importers.options import ImportOptions, turn_of
from watchkeep.importers.queries import holds_more_than, last_imports
from watchkeep.importers.records import ImportRecord
from watchkeep.importers.report import ImportReport, Progress, ReportBuilder, total
from watchkeep.importers.rules import RULES, ImportRules, Placer
from watchkeep.importers.source import Format, Source, Unrecognised
from watchkeep.importers.spool import SMALL, Spool

_EARLIEST = micros("1900-01-01")
_FOLDER = "folder"
"""The scope of the record that keeps a folder's domain."""


class _Undo(Exception):
    pass


@dataclass
class Run:
    session: Session
    options: ImportOptions
    progress: Progress | None = None
    hidden_prefix: str = ""
    whole: bool = False
    """Each file is one transaction, however large."""
    _reports: list[ReportBuilder] = field(default_factory=list)
    _errors: list[WatchkeepError] = field(default_factory=list)
    _masked: list[str] = field(default_factory=list)
    _references: list[tuple[dict[int, int | None], ReportBuilder]] = field(default_factory=list)
    _queue: deque[File] = field(default_factory=deque)
    _seen: set[str] = field(default_factory=set)
    _files: list[File] = field(default_factory=list)
    _surveys: dict[Callable[[Source], Any], list[Any]] = field(default_factory=dict)
    _directory: Directory | None = None
    _projects: dict[Path, str] = field(default_factory=dict)
    """The project whose manifest lies in each folder, since its other artifacts do not name it."""
    _unfinished: dict[tuple[str, str], Job] = field(default_factory=dict)
    """Snapshots that later files may add to, because the caller gave them all one origin."""

    def inputs(self, inputs: Sequence[Path | IO[bytes]]) -> ImportReport:
        self._check_time()
        streams = [given for given in inputs if not isinstance(given, Path)]
        with self._whole():
            for path in sorted((given for given in inputs if isinstance(given, Path)), key=lambda path: order(path)[0]):
                with self._guarded(str(path).removeprefix(self.hidden_prefix)):
                    self._enqueue(with_whole_folders(files_at(path, self.hidden_prefix)))
            self._queue = deque(sorted(self._queue, key=lambda file: turn_of(file.name, self.options.mapping)))
            self._seen.update(map(repr, streams))
            for stream in streams:
                name = name if isinstance(name := getattr(stream, "name", None), str) else "<stream>"
                with self._guarded(name):
                    self._import(Source.read(stream, name, self.options), None)
            while self._queue:
                file = self._queue.popleft()
                with self._guarded(file.name, named=file.named):
                    self._import(file.open(self.options), file)
            for job in self._unfinished.values():
                self._finish(job)
            for folder in (given for given in inputs if isinstance(given, Path) and given.is_dir()):
                name = File(folder, folder, hidden_prefix=self.hidden_prefix).real_name
                if self.options.domain and any(report.format for report in self._reports):
                    self._remember_domain(name, self.options.domain)
                if not self.options.origin:
                    self._end_departed(name)
            self._tie_messages()
            # Only now, since a later file often defines what an earlier one refers to.
            for referred, report in self._references:
                with self.session.read() as view:
                    report_dangling(view, referred, report)
        return self._result()

    def _tie_messages(self) -> None:
        """Earlier messages may belong to the accounts and people that these files have brought."""
        kinds = {kind for report in self._reports for kind in report.counts}
        if not self.session.principal.confirms or kinds.isdisjoint({"entities", "facts", "messages"}):
            return
        with self.session.read() as view:
            if not any_message(view.db):
                return
        report = self._new_report("conversations", "tied to accounts")
        stepped = self._may_step

        def begin(tx: Writer) -> tuple[Job, Work]:
            stamped = tx.stamping(source="tool", confirmed=False)
            job = Job(stamped, self.options, ImportRules(), report, "messages", stepped=stepped)
            return job, tie_anew(job)

        run_job(self.session, begin)
        if report.counts:
            self._reports.append(report)

    @property
    def _may_step(self) -> bool:
        """Ask outside a job's transaction. A batch and a dry run have one already."""
        return not self.whole and not self.session.store.writing

    def _check_time(self) -> None:
        with self.session.read() as view:
            if not _EARLIEST <= (at := micros_or(self.options.at, view.at)) <= view.at + DAY:
                when = "in the future" if at > view.at else "before 1900"
                raise InvalidInput(f"--at is {show_time(at)}, {when}; it is {show_time(view.at)} now")

    def _enqueue(self, files: list[File]) -> None:
        for file in files:
            if file.real_name not in self._seen:
                self._seen.add(file.real_name)
                self._queue.append(file)
                self._files.append(file)

    def _survey(self, read: Callable[[Source], Any]) -> list[Any]:
        if read not in self._surveys:
            self._surveys[read] = []
            for file in self._files:
                # A file that cannot be read is reported in its own turn.
                with suppress(InvalidInput), closing((source := file.open(self.options)).file):
                    self._surveys[read].append(read(source))
        return self._surveys[read]

    def items(self, format: Format, items: Iterable[Item]) -> ImportReport:
        """Write what a connector has read from a live system, as if from a file. Its first item names the origin."""
        origin, rest = _opening(iter(items))
        self._apply(format, origin, rest, self._new_report(origin.name or format.name, format.name), None)
        return self._result()

    @contextmanager
    def _whole(self) -> Iterator[None]:
        """A dry run is the real thing in one transaction, which is then undone."""
        if self.options.dry_run:
            with suppress(_Undo), self.session.write():
                yield
                raise _Undo
        else:
            yield

    @contextmanager
    def _guarded(self, name: str, *, named: bool = True) -> Iterator[None]:
        try:
            yield
        except (InvalidInput, Forbidden, NotFound, Conflict) as error:
            reason = str(error).encode(errors="replace").decode()
            if isinstance(error, Unrecognised) and not named:
                passed_over = ReportBuilder(name)
                passed_over.skip(reason, None)
                self._reports.append(passed_over)
            else:
                kind = InvalidInput if isinstance(error, Unrecognised) else type(error)
                self._errors.append(kind(f"{name}: {reason}"))
                self._reports.append(ReportBuilder(name, error=reason))

    def _result(self) -> ImportReport:
        if len(self._reports) == 1 and self._errors:
            raise self._errors[0]
        if not any(report.format for report in self._reports):
            first = self._errors[0] if self._errors else f"{self._reports[0].file}: {self._reports[0].skips[0].reason}"
            raise InvalidInput(f"none of the files could be imported; {first}")
        return total(
            [builder.report() for builder in self._reports], self.options.dry_run, list(dict.fromkeys(self._masked))
        )

    def _import(self, source: Source, file: File | None) -> None:
        with closing(source.file):
            format = choose_format(source)
            source.survey = self._survey
            caller = self.session.principal
            if caller.role == "ingest" and format.nature != "feed":
                raise Forbidden(f"the role ingest may send samples, events, alerts and lineage, but not {format.name}")
            origin, items = _opening(iter(format.parse(source)))
            report = self._new_report(source.name, format.name)
            if not format.binary and source.encoding_guessed:
                report.remark("read as Windows-1252; if names look wrong, pass --encoding")
            self._apply(format, origin, items, report, file)

    def _apply(
        self, format: Format, origin: Origin, items: Iterator[Item], report: ReportBuilder, file: File | None
    ) -> None:
        may_step, spool = self._may_step, Spool()

        def begin(tx: Writer) -> tuple[Job, Work]:
            job = self._job(tx, format, origin, report, file)
            job.directory, self._directory = self._directory, None
            job.stepped = may_step and (spool.effort > SMALL or (bool(origin.snapshot) and _may_end_much(job)))
            return job, self._write(job, format, origin, spool, file)

        with closing(spool):
            spool.fill(items)
            job = run_job(self.session, begin, self.progress)
        # Reading it costs as much as the CRM is large, so a folder of mail shares one.
        self._directory = job.directory if report.counts.keys() <= {"messages", "tickets", "candidates", ""} else None
        self._masked += job.masked
        if job.referred:
            self._references.append((job.referred, report))
        report.origin = job.tx.origin
        self._reports.append(report)

    def _job(self, tx: Writer, format: Format, origin: Origin, report: ReportBuilder, file: File | None) -> Job:
        stated = origin.name
        if file and stated and origin.snapshot:
            self._projects[file.path.parent] = stated
        elif file and format.build_folder:
            stated = self._projects.get(file.path.parent, stated)
        named = self.options.origin or stated
        name = tx.mask(label(named or (file.real_name if file else report.file)))
        observed = format.nature == "memory"
        stamped = tx.stamping(
            source="tool" if observed else "system", confirmed=not observed, origin=name, file=report.file
        )
        rules = RULES.get(tx) or ImportRules()
        scope = origin.snapshot or f"{format.name} events"
        job = Job(
            stamped,
            self.options,
            rules,
            report,
            scope,
            not named and (not origin.snapshot or name in NAMELESS),
            origin.at,
            from_file=file is not None,
            lasting=origin.lasting,
            lacks_line_end=origin.lacks_line_end,
            from_build_folder=format.build_folder is not None,
            feed=format.nature == "feed",
        )
        asked = self.options.domain or (None if name in NAMELESS else _remembered_domain(job, file))
        if asked and not tx.reader.holds(asked):
            raise tx.refusal("domain", asked)
        # What a tool has built has a path of its own, and the output folder says nothing about it.
        path = "" if format.build_folder else file.real_name if file else report.file
        job.placer = Placer(rules.entities, name, path, asked)
        return job

    def _write(self, job: Job, format: Format, origin: Origin, spool: Spool, file: File | None) -> Work:
        key = (job.tx.origin or "", job.scope)
        # Two streams with no name and no origin need not come from one system, so neither ends the other.
        is_snapshot = origin.snapshot and job.tx.origin not in NAMELESS
        has_fellows = bool(is_snapshot and self.options.origin and not origin.name and len(self._seen) > 1)
        if job.stepped:
            yield partial(refuse_if_hidden, job, spool)
            if is_snapshot and not has_fellows:
                yield partial(refuse_if_cut, job, spool)
        if is_snapshot:
            if job.dated and job.at < (newest := _newest_snapshot(job)):
                job.report.skip(
                    f"it dates from {show_time(job.at)}; the store has a newer snapshot, of {show_time(newest)}", 1
                )
                return
            begun = self._unfinished.get(key)
            job.held = (begun and begun.held) or Held(job.tx.position)
            job.earlier_notes = begun.earlier_notes if begun else None
            job.held.reports.append(job.report)
        if job.placer.asked:
            job.tx.domain_number(job.placer.asked)
        job.facts_hidden = bool(job.placer.domain and (last := job.last_import()) and last.hidden)
        take_over(job)
        if job.at > job.tx.at + HOUR:
            job.report.remark(f"it is dated {show_time(job.at)}, in the future, so reads will not show it until then")
        includes = yield from apply_items(job, spool)
        self._follow(includes, file, job.report)
        if not job.report.counts and not includes:
            job.report.remark(why_empty(format))
        if has_fellows:
            self._unfinished[key] = job
        elif job.held:
            yield from end_absent(job, job.held)
        if job.placer.domain:
            yield from hide_shared_facts(job)
        record_import(job, more=has_fellows)

    def _finish(self, job: Job) -> None:
        """End what none of a snapshot's several files holds."""
        held = job.held
        assert held
        held.complete &= not self._errors
        may_step = self._may_step

        def work() -> Work:
            take_over(job)
            yield from end_absent(job, held)
            record_end(job)

        def begin(tx: Writer) -> tuple[Job, Work]:
            job.bind(tx)
            job.stepped, job.resumes_after = may_step and _may_end_much(job), None
            return job, work()

        with self._guarded(job.report.file):
            run_job(self.session, begin)

    def _remember_domain(self, folder: str, domain: str) -> None:
        """Files that later appear in the folder get its domain too."""
        with self.session.write() as tx:
            if _folder_domain(tx, [PurePath(folder)]) != domain:
                number = tx.domain_number(domain)
                record = ImportRecord(scope=_FOLDER, start=tx.position, time=tx.at, dated=False, domain=number)
                tx.stamping(source="system", confirmed=True, origin=label(folder)).append(record, domains=[number])

    def _end_departed(self, folder: str) -> None:
        """A file that has left the folder is a snapshot that holds nothing."""
        with self.session.read() as view:
            origins = {row.number: row.text or "" for row in lookups.names_starting(view.db, "origin", folder + os.sep)}
            latest = [
                (origins[record.origin or 0], record) for record in last_imports(view, origins) if record.snapshot
            ]
        departed = [
            (origin, record)
            for origin, record in latest
            if not Path(self.hidden_prefix + origin).exists() and (record.feed or self.session.principal.confirms)
        ]
        if is_unusual(len(departed), len(latest)) and not self.options.end_missing:
            report = ReportBuilder(folder, "removed", held_back=len(departed))
            report.remark(
                f"nothing was ended for the {len(departed):,} files that have left the folder, as they are so many; "
                "if they are really gone, import it again with --end-missing"
            )
            self._reports.append(report)
            return
        for origin, record in departed:
            with self._guarded(origin):
                run_job(self.session, partial(self._begin_departed, origin, record, self._may_step))

    def _begin_departed(self, origin: str, last: ImportRecord, may_step: bool, tx: Writer) -> tuple[Job, Work]:
        stamped = tx.stamping(source=last.source, confirmed=last.confirmed, origin=origin, file=origin)
        job = Job(stamped, self.options, ImportRules(), self._new_report(origin, "removed"), last.scope, feed=last.feed)
        job.held, job.domains, job.placer = Held(tx.position), set(last.domains), Placer(asked=asked_domain(tx, last))
        job.stepped = may_step and _may_end_much(job)

        def work(held: Held) -> Work:
            if job.at < last.time <= job.horizon:
                return
            take_over(job)
            ended = yield from end_absent(job, held)
            record_end(job)
            for record in job.tx.stream(sorted({last.position, job.span})) if ended else ():
                job.tx.stamping(confirmed=True).annotate(record, "retracted", "its file is gone")
            self._reports.append(job.report)

        return job, work(job.held)

    def _new_report(self, file: str, format: str) -> ReportBuilder:
        # The role ingest has no reads, and a difference would tell it what the store holds.
        return ReportBuilder(
            file, format, lists_differences=self.options.dry_run and self.session.principal.role != "ingest"
        )

    def _follow(self, includes: list[Include], file: File | None, report: ReportBuilder) -> None:
        for include in includes:
            try:
                if file is None:
                    raise InvalidInput(f"{include.target:.200} is included, but a stream has no folder to find it in")
                if file.hops >= include.hops:
                    raise InvalidInput(f"{include.target:.200} is more than {include.hops} includes deep")
                self._enqueue(file.include(include.target))
            except InvalidInput as error:
                report.skip(str(error), include.line)


def _may_end_much(job: Job) -> bool:
    return holds_more_than(job.tx.db, job.origin, job.at, SMALL)


def _newest_snapshot(job: Job) -> int:
    """Its time. One that is only partly written counts too."""
    last = job.last_import()
    begun = [last.time] if last and last.more and last.time <= job.horizon else []
    return max([*job.import_times(), *begun], default=job.at)


def _remembered_domain(job: Job, file: File | None) -> str | None:
    """The one last asked for its origin, else for a folder that it lies in. Forgetting the option must not share it."""
    folders = PurePath(file.real_name).parents if file else ()
    return asked_domain(job.tx, job.last_import()) or _folder_domain(job.tx, folders)


def _folder_domain(tx: Writer, folders: Sequence[PurePath]) -> str | None:
    """That of the first of them that has one."""
    names = [tx.mask(label(str(folder))) for folder in folders]
    numbers = tx.names.numbers("origin", names)
    records = (record for name in names if name in numbers for record in last_imports(tx, [numbers[name]], _FOLDER))
    return asked_domain(tx, next(records, None))


def _opening(items: Iterator[Item]) -> tuple[Origin, Iterator[Item]]:
    """The file's origin, which only skips and remarks can come before, and its other items."""
    before: list[Item] = []
    for item in items:
        if isinstance(item, Origin):
            return item, chain(before, items)
        before.append(item)
        if not isinstance(item, Skip | Remark) or len(before) > 100_000:
            break
    return Origin(), chain(before, items)


def read_alerts(view: View, stream: IO[bytes]) -> list[tuple[Alert, str | None]]:
    """Each alert in a webhook's body, with the id of its subject, without importing it."""
    source = Source.read(stream, "alerts", ImportOptions())
    with source.file:
        format = choose_format(source)
        items = list(format.parse(source))
    if not (alerts := [item for item in items if isinstance(item, Alert) and item.comment is None]):
        reasons = (item.reason for item in items if isinstance(item, Skip))
        raise InvalidInput(f"this {format.name} file holds no alert: {next(reasons, 'give a webhook body')}")
    rules = RULES.get(view) or ImportRules()
    return [(alert, subject_for(view, rules, alert.labels)) for alert in alerts]
