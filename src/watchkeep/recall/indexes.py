"""The tables that this package derives from the log."""

from watchkeep.core.index import Index
from watchkeep.notes.repeats import SightingIndex
from watchkeep.notes.staleness import UpheavalIndex
from watchkeep.notes.writing import NoteIndex
from watchkeep.recall.items import ItemIndex
from watchkeep.recall.queries import SearchIndex
from watchkeep.recall.vectors import EmbedAfterCommit

INDEXES: tuple[Index, ...] = (
    SearchIndex(),
    EmbedAfterCommit(),
    NoteIndex(),
    SightingIndex(),
    UpheavalIndex(),
    ItemIndex(),
)
