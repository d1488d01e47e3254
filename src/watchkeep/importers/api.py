"""Importing files, and the rules and origins that go with it."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Annotated, Any, Literal

from pydantic import BeforeValidator

from watchkeep.core.errors import Forbidden, InvalidInput
from watchkeep.core.inputs import Name, When, checked
from watchkeep.core.kinds import CallRecord
from watchkeep.core.operations import Calls, CallStyle, Group, listing, read, task, write
from watchkeep.core.principals import ADMINS, OPERATORS, Roles
from watchkeep.core.registry import Registry
from watchkeep.core.results import Answer, Written
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import existing
from watchkeep.importers.documents import shaped
from watchkeep.importers.options import ImportOptions, TableMapping
from watchkeep.importers.origins import OriginStatus, list_origins
from watchkeep.importers.report import ImportReport
from watchkeep.importers.rules import RULES, EntityRule, ImportRules, LabelRule

IMPORTERS: Roles = OPERATORS | {"ingest"}
_SMALL_BYTES = 64 * 1024
_RESTORERS = Registry[Callable[..., ImportReport | None]]("RESTORERS")


def _mappings(given: object) -> list[TableMapping]:
    from watchkeep.importers.files import read_documents

    if isinstance(given, str | os.PathLike):
        given = read_documents(given)
    return [
        shaped(TableMapping, one) for one in (given if isinstance(given, list | tuple) else [given] if given else [])
    ]


def _importables(given: object) -> object:
    from watchkeep.importers.files import check_path

    several = given if isinstance(given, list | tuple) else [given]
    if not several or not all(isinstance(one, str | os.PathLike) or hasattr(one, "read") for one in several):
        raise InvalidInput("expected a path or a binary stream, or a list of them")
    if any(isinstance(one, io.TextIOBase) for one in several):
        raise InvalidInput("open the stream in binary mode")
    return [check_path(one) if isinstance(one, str | os.PathLike) else one for one in several]


class CurrentImportRules(ImportRules, Answer):
    pass


class SavedImportRules(ImportRules, Written):
    pass


@task(IMPORTERS, local=True)
def import_file(
    session: Session,
    path: Annotated[Any, BeforeValidator(checked(_importables))],
    format: Name | None = None,
    *,
    origin: Name | None = None,
    at: When | None = None,
    dry_run: bool = False,
    about: Name | None = None,
    domain: Name | None = None,
    end_missing: bool = False,
    metric: Name | None = None,
    mapping: Annotated[Any, BeforeValidator(checked(_mappings))] = (),
    date_format: Name | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: Name | None = None,
    progress: Callable[[str, int], object] | None = None,
    relative_to: Path | None = None,
) -> ImportReport:
    """Import a file, a folder or a binary stream, or a list of them. The format is detected from the content.

    A bad file leaves nothing. Alone, it raises; among others, it is listed in the report's `failed`.
    A large file is written in steps. If that is interrupted, `origins` says so, and importing it again completes it.
    `domain` is for its records and new entities. `end_missing` lets a snapshot end an unusual share of itself.
    `mapping` is a mapping file's path or its content. `progress` is told a file's name and a count of items done.
    `relative_to` is a folder above the files that is left out of their names and origins, such as a temporary one.
    """
    options = ImportOptions(
        format=format,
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
    )
    unpacked_in = f"{relative_to.resolve()}{os.sep}" if relative_to else None
    return run_import(session, path, options, progress=progress, unpacked_in=unpacked_in)


def run_import(
    session: Session,
    inputs: Sequence[Path | IO[bytes]],
    options: ImportOptions,
    *,
    progress: Callable[[str, int], object] | None = None,
    unpacked_in: Path | str | None = None,
    whole: bool = False,
) -> ImportReport:
    """The one way in for files, uploads and webhooks. A stream goes by its `name`, if it has one.

    `unpacked_in` is the real path of a temporary folder that holds an upload, and is left out of its files' names.
    With `whole`, each file is one transaction, however large.
    """
    from watchkeep.importers.run import Run

    import_file.permit(session.principal)
    for restore in _RESTORERS.values() if len(inputs) == 1 and not options.format else ():
        if restored := restore(session, inputs[0], options, progress):
            return restored
    run = Run(session, options, progress, str(unpacked_in or ""), whole)
    if not session.call or options.dry_run:
        return run.inputs(inputs)
    if sum(map(_size, inputs)) > _SMALL_BYTES and not session.store.writing:
        return _large_once(session, lambda: run.inputs(inputs))
    # Files can be read only once, so this shares no transaction, which might have to be run again.
    with session.write():
        return session.write_once(ImportReport, lambda _: run.inputs(inputs))


def _size(given: Path | IO[bytes]) -> int:
    """A pipe may hold any amount."""
    try:
        if isinstance(given, Path):
            return sum(path.stat().st_size for path in (given, *given.rglob("*")) if path.is_file())
        here, end = given.tell(), given.seek(0, os.SEEK_END)
        return end - given.seek(here)
    except (OSError, AttributeError):
        return sys.maxsize


def _large_once(session: Session, run: Callable[[], ImportReport]) -> ImportReport:
    """An import in steps uses up its idempotency key only at its end, so that a repeat completes an interrupted one."""
    unused = ImportReport(files=[])
    if (earlier := session.write_once(ImportReport, lambda _: unused)).files:
        return earlier
    report = run()

    def keep(tx: Writer) -> ImportReport:
        tx.append(CallRecord())
        # These may quote records, and would outlast their erasure.
        files = [file.model_copy(update={"skips": [], "remarks": []}) for file in report.files]
        return report.model_copy(update={"files": files})

    session.write_once(ImportReport, keep)
    return report


@read(OPERATORS)
def get_rules(view: View) -> CurrentImportRules:
    """The rules that give imported entities a domain and a criticality, and alerts and series an entity."""
    rules = RULES.get(view) or ImportRules()
    if not view.restricted:
        return CurrentImportRules(**dict(rules))
    view.degrade("only the rules for your own domains and entities are shown")
    return CurrentImportRules(
        entities=[rule for rule in rules.entities if _is_open(view, rule.id, rule.domain)],
        labels=[rule for rule in rules.labels if _is_open(view, rule.entity, None)],
    )


def _is_open(view: View, id: str | None, domain: str | None) -> bool:
    """A pattern can spell out a hidden name, so a rule is shown only if its domain or its very entity is open."""
    number = view.names.number("entity", id) if id else None
    if number and not view.sees([number]):
        return False
    return view.reader.holds(domain) if domain else bool(number and existing(view, [number]))


@write(ADMINS)
def set_rules(
    tx: Writer,
    *,
    entities: Sequence[EntityRule | Mapping[str, Any]] = (),
    labels: Sequence[LabelRule | Mapping[str, Any]] = (),
) -> SavedImportRules:
    """Replace the rules. They apply to later imports, and never move an entity that has been given a domain."""
    if tx.restricted:
        raise Forbidden("the rules are replaced as a whole, so only an admin of every domain may set them")
    rules = shaped(ImportRules, {"entities": entities, "labels": labels})
    RULES.put(tx, rules)
    return SavedImportRules(**dict(rules))


@listing(command="origins")
def origins(view: View) -> Iterable[OriginStatus]:
    """List the systems that the graph comes from: when each was last imported, and whether it is overdue."""
    return list_origins(view)


class RuleCalls(Calls[CallStyle]):
    """What imports make of the entities and labels that they meet."""

    get = get_rules
    set = set_rules


class ImportCalls(Calls[CallStyle]):
    import_file = import_file
    import_rules: Group[RuleCalls[CallStyle]] = Group(RuleCalls)
    origins = origins
