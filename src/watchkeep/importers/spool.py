"""A file's items, read to the end before any is written, so that a fault in the file leaves nothing in the store."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from tempfile import SpooledTemporaryFile

from watchkeep.core import limits
from watchkeep.importers import items
from watchkeep.importers.items import Item

_CHUNK = 2000
_POINTS = 5000
# How long an item takes to write, roughly, against an entity or a fact.
_EFFORT = {items.Entity: 1, items.Fact: 1, items.Skip: 0, items.ColumnLineage: 50, items.JobRun: 20}
_USUAL_EFFORT = 10
_POINTS_PER_EFFORT = 10
_BATCH_EFFORT = 500
SMALL = 2000
"""The effort that one transaction may take."""


class Spool:
    """Gives the items in chunks, as often as asked. Those of a large file wait on the disk."""

    def __init__(self) -> None:
        self.effort = 0
        self._file = SpooledTemporaryFile(limits.MIB)  # noqa: SIM115
        self._chunks: list[list[Item] | int] = []
        """Each chunk, or its place in the file."""

    def fill(self, parsed: Iterable[Item]) -> None:
        remaining = iter(parsed)
        while chunk := list(islice(remaining, _CHUNK)):
            self.effort += sum(map(_effort, chunk))
            self._chunks.append(chunk)
            # Lineage holds on to its manifest, and an item that cannot be pickled stays in memory too.
            if len(self._chunks) > 1 and items.ColumnLineage not in set(map(type, chunk)):
                with suppress(pickle.PicklingError, TypeError, AttributeError):
                    pickled, self._chunks[-1] = pickle.dumps(chunk), self._file.tell()
                    self._file.write(pickled)

    def __iter__(self) -> Iterator[list[Item]]:
        for chunk in self._chunks:
            if isinstance(chunk, int):
                self._file.seek(chunk)
                yield pickle.load(self._file)
            else:
                yield chunk

    def close(self) -> None:
        self._file.close()


def batches(chunk: list[Item]) -> Iterator[list[Item]]:
    """Items of one type, in portions that each take well under a step."""
    batch: list[Item] = []
    effort = 0
    for item in _shortened(chunk):
        batch.append(item)
        if (effort := effort + _effort(item)) >= _BATCH_EFFORT:
            yield batch
            batch, effort = [], 0
    if batch:
        yield batch


def _shortened(chunk: list[Item]) -> Iterator[Item]:
    for item in chunk:
        if isinstance(item, items.Samples) and len(points := item.points) > _POINTS:
            yield from (replace(item, points=points[at : at + _POINTS]) for at in range(0, len(points), _POINTS))
        else:
            yield item


def _effort(item: Item) -> int:
    if isinstance(item, items.Samples):
        return 2 + len(item.points) // _POINTS_PER_EFFORT
    return _EFFORT.get(type(item), _USUAL_EFFORT)
