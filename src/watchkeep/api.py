"""Everything that `import watchkeep` offers."""

from watchkeep.briefing.brief import Brief, BriefItem
from watchkeep.briefing.dossier import Dossier
from watchkeep.briefing.profiles import Profile, ProfileRoute
from watchkeep.curation.decisions import Decision
from watchkeep.curation.queue import ReviewItem
from watchkeep.diagnosis.results import Backtest, Diagnosis, Hypothesis, Precedent, Suspect
from watchkeep.dispatch.bundles import Bundle
from watchkeep.dispatch.missions import Mission
from watchkeep.dispatch.write_backs import WriteBack
from watchkeep.episodes.models import Attempt, Cause, Episode
from watchkeep.episodes.track_record import TrackRecord
from watchkeep.graph.entities import Entity
from watchkeep.graph.facts import Fact
from watchkeep.importers.report import ImportReport
from watchkeep.memory import Memory, open
from watchkeep.model.errors import Conflict, Corrupt, Forbidden, InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.model.results import Listing
from watchkeep.operations.decisions import NewFact
from watchkeep.operations.extraction import Extraction
from watchkeep.operations.ledger.offline import check_receipt
from watchkeep.operations.ledger.proofs import Checkpoint, Receipt, Verification
from watchkeep.operations.missions.assignments import Assignment, check_assignment
from watchkeep.operations.records import Annotation
from watchkeep.operations.tools import ToolResult
from watchkeep.operations.upkeep.forgetting import Erasure
from watchkeep.operations.watch.baselines import Baseline, Deviation, Reading
from watchkeep.recall.endpoint import EndpointEmbedder
from watchkeep.recall.notes import Note
from watchkeep.recall.search import Hit, Recall
from watchkeep.watch.acting.proposals import Proposal
from watchkeep.watch.notices.models import Notice
from watchkeep.watch.notices.rails import Investigation

__all__ = [
    "Annotation",
    "Assignment",
    "Attempt",
    "Backtest",
    "Baseline",
    "Brief",
    "BriefItem",
    "Bundle",
    "Cause",
    "Checkpoint",
    "Conflict",
    "Corrupt",
    "Decision",
    "Deviation",
    "Diagnosis",
    "Dossier",
    "EndpointEmbedder",
    "Entity",
    "Episode",
    "Erasure",
    "Extraction",
    "Fact",
    "Forbidden",
    "Hit",
    "Hypothesis",
    "ImportReport",
    "InvalidInput",
    "Investigation",
    "Listing",
    "Memory",
    "Mission",
    "NewFact",
    "NotFound",
    "Note",
    "Notice",
    "Precedent",
    "Profile",
    "ProfileRoute",
    "Proposal",
    "Reading",
    "Recall",
    "Receipt",
    "ReviewItem",
    "Suspect",
    "ToolResult",
    "TrackRecord",
    "Unavailable",
    "Verification",
    "WatchkeepError",
    "WriteBack",
    "check_assignment",
    "check_receipt",
    "open",
]
