"""The tables that this package derives from the log."""

from watchkeep.core.index import Index
from watchkeep.notes.items import ItemIndex
from watchkeep.notes.repeats import SightingIndex
from watchkeep.notes.staleness import UpheavalIndex
from watchkeep.notes.writing import NoteIndex
from watchkeep.recall.backlog import EmbedAfterCommit
from watchkeep.recall.queries import SearchIndex

INDEXES: tuple[Index, ...] = (
    SearchIndex(),
    EmbedAfterCommit(),
    NoteIndex(),
    SightingIndex(),
    UpheavalIndex(),
    ItemIndex(),
)
