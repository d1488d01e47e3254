"""What `import watchkeep` offers: `open`, the errors, what callers construct, and the main types of result."""

from watchkeep.aio import AsyncMemory
from watchkeep.briefs.api import Dossier
from watchkeep.briefs.compose import Brief
from watchkeep.briefs.profiles import ProfileRoute
from watchkeep.core.errors import Conflict, Corrupt, Forbidden, InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.core.principals import Role, Source
from watchkeep.core.proof.receipts import check_receipt
from watchkeep.core.records import Status
from watchkeep.core.results import Listing
from watchkeep.diagnosis.results import Diagnosis, Hypothesis
from watchkeep.episodes.models import Cause, Episode
from watchkeep.extraction.candidates import LanguageModel
from watchkeep.graph.entities import Entity
from watchkeep.graph.facts import Fact
from watchkeep.importers.options import ColumnReference, ColumnValue, TableMapping
from watchkeep.importers.report import ImportReport
from watchkeep.importers.rules import EntityRule, LabelRule
from watchkeep.memory import Memory, open
from watchkeep.missions.bundles import Bundle
from watchkeep.missions.custody import Assignment, Mission, check_assignment
from watchkeep.missions.write_backs import Decided, WriteBack
from watchkeep.notes.api import NewFact, NewNote
from watchkeep.notes.reading import Decision, Note
from watchkeep.recall.embedding import Embedder, EndpointEmbedder
from watchkeep.recall.search import Hit, Recall
from watchkeep.watch.acting.proposals import Proposal
from watchkeep.watch.notices.triage import Notice

__all__ = [
    "Assignment",
    "AsyncMemory",
    "Brief",
    "Bundle",
    "Cause",
    "ColumnReference",
    "ColumnValue",
    "Conflict",
    "Corrupt",
    "Decided",
    "Decision",
    "Diagnosis",
    "Dossier",
    "Embedder",
    "EndpointEmbedder",
    "Entity",
    "EntityRule",
    "Episode",
    "Fact",
    "Forbidden",
    "Hit",
    "Hypothesis",
    "ImportReport",
    "InvalidInput",
    "LabelRule",
    "LanguageModel",
    "Listing",
    "Memory",
    "Mission",
    "NewFact",
    "NewNote",
    "NotFound",
    "Note",
    "Notice",
    "ProfileRoute",
    "Proposal",
    "Recall",
    "Role",
    "Source",
    "Status",
    "TableMapping",
    "Unavailable",
    "WatchkeepError",
    "WriteBack",
    "check_assignment",
    "check_receipt",
    "open",
]
