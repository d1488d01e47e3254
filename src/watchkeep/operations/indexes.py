"""Every feature's index, in the order in which a record reaches them."""

from watchkeep.briefing import indexes as briefing
from watchkeep.curation import indexes as curation
from watchkeep.diagnosis import indexes as diagnosis
from watchkeep.dispatch import indexes as dispatch
from watchkeep.episodes import indexes as episodes
from watchkeep.extraction import indexes as extraction
from watchkeep.feeds import indexes as feeds
from watchkeep.graph import indexes as graph
from watchkeep.importers import indexes as importers
from watchkeep.maintenance import indexes as maintenance
from watchkeep.recall import indexes as recall
from watchkeep.store.index import Index
from watchkeep.watch import indexes as watch

INDEXES: tuple[Index, ...] = (
    *graph.INDEXES,
    *feeds.INDEXES,
    *episodes.INDEXES,
    *recall.INDEXES,
    *diagnosis.INDEXES,
    *curation.INDEXES,
    *briefing.INDEXES,
    *dispatch.INDEXES,
    *watch.INDEXES,
    *extraction.INDEXES,
    *importers.INDEXES,
    *maintenance.INDEXES,
)
