"""The tables that this package derives from the log."""

from watchkeep.notes import queries as notes
from watchkeep.recall.queries import SearchIndex
from watchkeep.recall.vectors import EmbedAfterCommit

INDEXES = (*notes.INDEXES, SearchIndex(), EmbedAfterCommit())
