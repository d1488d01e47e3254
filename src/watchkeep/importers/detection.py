"""The parsers, and the choice between them."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points

from watchkeep.core.errors import InvalidInput
from watchkeep.core.registry import Registry
from watchkeep.importers.source import Format, Source, Unrecognised

_CONNECTORS = Registry[list[Format]]("FORMATS")

_SOUGHT = {
    "dbt": "model, source or result", "openlineage": "job or dataset", "otlp": "span with a service.name",
    "alertmanager": "alert", "grafana": "alert", "pagerduty": "event about an incident", "prometheus": "sample",
    "mem0": "memory", "mcp-memory": "entity or relation", "changes": "change", "backstage": "entity",
    "compose": "service", "notes": "text besides its headings and comments",
}  # fmt: skip


@cache
def formats() -> dict[str, Format]:
    added = [_load(point.name, point.load) for point in entry_points(group="watchkeep.formats")]
    built_in = [format for connector in _CONNECTORS.values() for format in connector]
    known: dict[str, Format] = {}
    for format in added + built_in:
        known.setdefault(format.name, format)
    return known


def choose_format(source: Source) -> Format:
    name = source.options.format
    if name and name not in formats():
        raise InvalidInput(f"there is no format {name!r}; choose from {', '.join(sorted(formats()))}")
    if not source.is_zip and not source.head.strip():
        raise Unrecognised("the file is empty")
    if name:
        return formats()[name]
    if "json-schema.org" in str(source.first.get("$schema")):
        raise Unrecognised("this is a JSON Schema, which describes a format and holds no data")
    if found := next((format for format in formats().values() if format.detect(source)), None):
        return found
    if source.first:
        raise Unrecognised(f"JSON in no format that watchkeep reads (its keys: {', '.join(source.first):.100})")
    if source.head.lstrip().startswith("```"):
        raise Unrecognised("the content is wrapped in a Markdown fence; remove the lines that begin with ```")
    if source.head.lstrip("[{ \n\t").startswith(("//", "/*")):
        raise Unrecognised("it has a comment, which JSON does not allow")
    raise Unrecognised(
        "not in a format that watchkeep reads; a table needs --mapping (draft one with --suggest-mapping), "
        "a list of incidents --format incidents, and plain text --format notes"
    )


def why_empty(format: Format) -> str:
    return f"nothing to import: it was read as {format.name}, and holds no {_SOUGHT.get(format.name, format.holds)}"


def _load(name: str, load: Callable[[], object]) -> Format:
    try:
        format = load()
    except Exception as error:
        raise InvalidInput(f"the installed import format {name!r} cannot be loaded: {error}") from error
    if not isinstance(format, Format):
        raise InvalidInput(f"the installed import format {name!r} is not a Format")
    return format
