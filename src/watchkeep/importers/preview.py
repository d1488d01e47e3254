"""What an alert would be about, without importing it."""

from pathlib import Path
from typing import IO

from watchkeep.core.errors import InvalidInput
from watchkeep.core.view import View
from watchkeep.importers.apply.alerts import subject_for
from watchkeep.importers.detection import choose_format
from watchkeep.importers.files import File
from watchkeep.importers.items import Alert, Skip
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.rules import RULES, ImportRules
from watchkeep.importers.source import Source


def read_alerts(view: View, given: Path | IO[bytes]) -> list[tuple[Alert, str | None]]:
    """Each alert in a file or a stream, with the id of its subject. The entity need not exist yet."""
    options = ImportOptions()
    source = (
        File(given, given.parent).open(options) if isinstance(given, Path) else Source.read(given, "alerts", options)
    )
    with source.file:
        format = choose_format(source)
        items = list(format.parse(source))
    if not (alerts := [item for item in items if isinstance(item, Alert) and item.comment is None]):
        reasons = (item.reason for item in items if isinstance(item, Skip))
        raise InvalidInput(f"this {format.name} file holds no alert: {next(reasons, 'give a webhook body')}")
    rules = RULES.get(view) or ImportRules()
    return [(alert, subject_for(view, rules, alert.labels)) for alert in alerts]
