"""`watchkeep import`, and the commands for its rules."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from watchkeep.cli.base import command
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import inline, plural


@command(
    "import",
    does="write",
    example="import target/\nimport postmortems/ catalog-info.yaml --dry-run\nimport accounts.csv --mapping crm.yaml",
)
def import_(
    run: Run,
    paths: Annotated[list[Path], Argument(help="Files or folders, gzipped or not; - is standard input.")],
    format: Annotated[str | None, Option(help="The format's name. [default: detected from the content]")] = None,
    origin: Annotated[str | None, Option(help="The system they speak for. [default: dbt project, or path]")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="The time of whatever is undated. [default: now]")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the difference and write nothing.")] = False,
    about: Annotated[str | None, Option(help="The entity that the series, alerts or notes are about.")] = None,
    domain: Annotated[str | None, Option(help="The domain for their records and new entities.")] = None,
    end_missing: Annotated[bool, Option("--end-missing", help="Let a snapshot end much of what it made.")] = False,
    metric: Annotated[str | None, Option(help="The name for series that have none.")] = None,
    mapping: Annotated[Path | None, Option(help="A file that says what a table's columns mean.")] = None,
    suggest_mapping: Annotated[bool, Option("--suggest-mapping", help="Print a draft of that file.")] = False,
    date_format: Annotated[str | None, Option(help="day-first, month-first or a pattern such as %d.%m.%y.")] = None,
    decimal: Annotated[Literal[".", ","] | None, Option(metavar=".|,", help="The decimal mark in tables.")] = None,
    encoding: Annotated[str | None, Option(help="For text that is not UTF-8, UTF-16 or Windows-1252.")] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="List every skip and difference.")] = False,
) -> None:
    """Import dbt artifacts, lineage, catalogs, traces, alerts, series, post-mortems, tables and other memories."""
    from watchkeep.importers.render import report_lines

    inputs = [sys.stdin.buffer if str(path) == "-" else path for path in paths]
    if suggest_mapping:
        _suggest(run, inputs, encoding)
        return
    if not any(not isinstance(given, Path) or given.exists() for given in inputs):
        raise InvalidInput(f"{paths[0]}: no such file or directory")
    if dry_run and "://" not in run.db and not Path(run.db).exists():
        scratch = Path(run.opened.enter_context(TemporaryDirectory()))
        run.db, run.key, run.embedder = str(scratch / "empty.db"), str(scratch / "empty.key"), "none"
    with _progress() as progress:
        report = run.memory.import_file(
            inputs,
            format,
            origin=origin,
            at=at,
            dry_run=dry_run,
            about=about,
            domain=domain,
            end_missing=end_missing,
            metric=metric,
            mapping=mapping,
            date_format=date_format,
            decimal=decimal,
            encoding=encoding,
            progress=progress,
        )
    run.show(report, "\n".join(report_lines(report, verbose=verbose)))
    for file in report.failed:
        print(f"error: {inline(f'{file.file}: {file.error}')}", file=sys.stderr)
    if report.failed:
        raise typer.Exit(1)


def _suggest(run: Run, inputs: list[Any], encoding: str | None) -> None:
    import yaml

    from watchkeep.connectors.tables.drafts import suggest_mapping

    draft = suggest_mapping(inputs, encoding=encoding)
    print(json.dumps(list(yaml.safe_load_all(draft)), indent=2) if run.json else draft.rstrip())


@contextmanager
def _progress() -> Iterator[Callable[[str, int], object] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}  {task.completed:,.0f} items", markup=False)
    with Progress(SpinnerColumn(), text, TimeElapsedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=None)
        yield lambda file, count: bar.update(task, description=inline(file), advance=count)


@command("get", does="read", example="import-rules get > rules.yaml")
def get_rules(run: Run) -> None:
    """Print the rules for domains, criticality and alert labels, as `import-rules set` takes them."""
    import yaml

    rules = run.memory.import_rules.get()
    stated = rules.model_dump(include={"entities", "labels"}, exclude_defaults=True)
    empty = "# No rules. Set some with `watchkeep import-rules set FILE`."
    run.show(rules, yaml.safe_dump(stated, sort_keys=False, allow_unicode=True).rstrip() if stated else empty)


@command("set", does="write", example="import-rules set rules.yaml")
def set_rules(run: Run, file: Annotated[Path, Argument(help="YAML with `entities` and `labels` lists.")]) -> None:
    """Replace the rules that give imported entities a domain and a criticality, and alerts and series an entity."""
    from watchkeep.importers.documents import shaped
    from watchkeep.importers.files import read_documents
    from watchkeep.importers.rules import ImportRules

    first, *others = read_documents(file)
    if others:
        raise InvalidInput(f"{file}: expected one map, with the lists `entities` and `labels`")
    rules = shaped(ImportRules, first)
    saved = run.memory.import_rules.set(entities=rules.entities, labels=rules.labels)
    run.show(
        saved, f"Saved {plural(len(saved.entities), 'entity rule')} and {plural(len(saved.labels), 'label rule')}."
    )
