"""The file in which a worker that has no route to the server reports on its mission."""

from collections.abc import Iterator
from typing import Any

from watchkeep.importers.items import Item, WriteBack
from watchkeep.importers.reading.shapes import each, shaped
from watchkeep.importers.source import Format, Source
from watchkeep.missions.write_backs import ReportFile


def _report(document: Any) -> Iterator[Item]:
    yield WriteBack(shaped(ReportFile, document))


def _detect(source: Source) -> bool:
    return str(source.first.get("format")).startswith("watchkeep/write-back/")


FORMATS = [Format("write-back", _detect, lambda source: each(source.documents(), _report))]
