"""Everything that `import watchkeep` offers: `open`, the errors, and each type that a call takes or returns."""

from watchkeep.briefing.brief import Brief, BriefItem
from watchkeep.briefing.dossier import Dossier, RecordedChange
from watchkeep.briefing.profiles import Profile, ProfileRoute
from watchkeep.curation.decisions import Decision
from watchkeep.curation.queue import ReviewedRecord, ReviewItem, SimilarIncident
from watchkeep.curation.spread import Derived, Recipient, Spread
from watchkeep.diagnosis.results import (
    Accuracy,
    Backtest,
    Confusion,
    Contrast,
    Diagnosis,
    GradedDiagnosis,
    Hypothesis,
    Precedent,
    RecordedDiagnosis,
    Replay,
    Stage,
    Suspect,
)
from watchkeep.dispatch.audit import Given, Step, Told
from watchkeep.dispatch.bundles import Bundle
from watchkeep.dispatch.changes import Change
from watchkeep.dispatch.missions import Mission
from watchkeep.dispatch.write_backs import Decided, WriteBack
from watchkeep.episodes.lag import Lag
from watchkeep.episodes.models import Attempt, Cause, Episode, Finding, Outcome
from watchkeep.episodes.track_record import TrackRecord
from watchkeep.extraction.endpoint import LanguageModel
from watchkeep.feeds.checks import CheckKind, CheckStatus
from watchkeep.graph.entities import Entity
from watchkeep.graph.facts import Fact
from watchkeep.graph.predicates import Predicate
from watchkeep.importers.mapping import ColumnReference, ColumnValue, TableMapping
from watchkeep.importers.origins import OriginStatus
from watchkeep.importers.report import FileReport, ImportCounts, ImportDifference, ImportReport, ImportSkip
from watchkeep.importers.rules import EntityRule, LabelRule
from watchkeep.maintenance.retention import RetentionRule
from watchkeep.memory import Memory, open
from watchkeep.model.errors import Conflict, Corrupt, Forbidden, InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.model.inputs import Duration, KnownAt, When
from watchkeep.model.principals import Role, Source
from watchkeep.model.records import Status, Verdict
from watchkeep.model.results import Answer, Listing, Written
from watchkeep.operations.aio import Asynchronous
from watchkeep.operations.caller import Caller
from watchkeep.operations.decisions import NewFact
from watchkeep.operations.episodes import Account, Bounds, Swept
from watchkeep.operations.extraction import Extracted, Extraction, ModelChoice, StoredExtraction, Worked
from watchkeep.operations.graph import Link, Resolved, Walk
from watchkeep.operations.imports.calls import CurrentImportRules, SavedImportRules
from watchkeep.operations.items import Fetched, Matches, Place, Stored
from watchkeep.operations.ledger.audit import BundleDiff, Chain, EvidencePack, Knowledge
from watchkeep.operations.ledger.offline import CheckedReceipt, ProvedRecord, check_receipt
from watchkeep.operations.ledger.proofs import Checkpoint, Receipt, Rotation, SigningKey, Verification
from watchkeep.operations.mirror.calls import MirrorStatus, QueuedWrite
from watchkeep.operations.mirror.pages import CopiedName, CopiedRecord, Page
from watchkeep.operations.missions.assignments import Assignment, check_assignment
from watchkeep.operations.missions.bundles import Committed
from watchkeep.operations.missions.dispatching import RunningMission
from watchkeep.operations.notes import SearchMode, StoredNote
from watchkeep.operations.records import Annotation, Quarantine, RawOutput
from watchkeep.operations.review import CurrentPolicy, Promotion, Settled
from watchkeep.operations.tokens import NewToken, Revocation, Token
from watchkeep.operations.tools import ToolResult
from watchkeep.operations.upkeep.calls import LogSnapshot
from watchkeep.operations.upkeep.forgetting import ErasedRecord, Erasure, Expiry, Hold, KeptRecord
from watchkeep.operations.upkeep.history import HistoryEntry, RelatedRecord, Why
from watchkeep.operations.upkeep.status import StoreStatus
from watchkeep.operations.vocabulary import Term
from watchkeep.operations.watch.baselines import Baseline, Deviation, Expectation, Reading, Readings, Tuned
from watchkeep.operations.watch.feeds import ChangeEvent, CheckResult, Fed
from watchkeep.operations.watch.monitors import Configured, NamedConnection, NamedMonitor
from watchkeep.operations.watch.notices import Handled, NoticeDetail, NoticeStep
from watchkeep.operations.watch.settings import CurrentSettings, SavedPolicy, SavedSettings
from watchkeep.recall.embedding import Embedder
from watchkeep.recall.endpoint import EndpointEmbedder
from watchkeep.recall.items import Item
from watchkeep.recall.notes import NearCopy, Note
from watchkeep.recall.search import Hit, Recall
from watchkeep.watch.acting.proposals import Proposal
from watchkeep.watch.acting.rehearsal import Rehearsed
from watchkeep.watch.acting.settings import Handler, Policy, Remedy, Route
from watchkeep.watch.learning.precursors import Precursor
from watchkeep.watch.learning.report import Report, Reviewed
from watchkeep.watch.monitors.polling import Polled
from watchkeep.watch.notices.models import Effect, Notice
from watchkeep.watch.notices.rails import Investigation, Lead
from watchkeep.watch.passes import Pass

__all__ = [
    "Account",
    "Accuracy",
    "Annotation",
    "Answer",
    "Assignment",
    "Asynchronous",
    "Attempt",
    "Backtest",
    "Baseline",
    "Bounds",
    "Brief",
    "BriefItem",
    "Bundle",
    "BundleDiff",
    "Caller",
    "Cause",
    "Chain",
    "Change",
    "ChangeEvent",
    "CheckKind",
    "CheckResult",
    "CheckStatus",
    "CheckedReceipt",
    "Checkpoint",
    "ColumnReference",
    "ColumnValue",
    "Committed",
    "Configured",
    "Conflict",
    "Confusion",
    "Contrast",
    "CopiedName",
    "CopiedRecord",
    "Corrupt",
    "CurrentImportRules",
    "CurrentPolicy",
    "CurrentSettings",
    "Decided",
    "Decision",
    "Derived",
    "Deviation",
    "Diagnosis",
    "Dossier",
    "Duration",
    "Effect",
    "Embedder",
    "EndpointEmbedder",
    "Entity",
    "EntityRule",
    "Episode",
    "ErasedRecord",
    "Erasure",
    "EvidencePack",
    "Expectation",
    "Expiry",
    "Extracted",
    "Extraction",
    "Fact",
    "Fed",
    "Fetched",
    "FileReport",
    "Finding",
    "Forbidden",
    "Given",
    "GradedDiagnosis",
    "Handled",
    "Handler",
    "HistoryEntry",
    "Hit",
    "Hold",
    "Hypothesis",
    "ImportCounts",
    "ImportDifference",
    "ImportReport",
    "ImportSkip",
    "InvalidInput",
    "Investigation",
    "Item",
    "KeptRecord",
    "Knowledge",
    "KnownAt",
    "LabelRule",
    "Lag",
    "LanguageModel",
    "Lead",
    "Link",
    "Listing",
    "LogSnapshot",
    "Matches",
    "Memory",
    "MirrorStatus",
    "Mission",
    "ModelChoice",
    "NamedConnection",
    "NamedMonitor",
    "NearCopy",
    "NewFact",
    "NewToken",
    "NotFound",
    "Note",
    "Notice",
    "NoticeDetail",
    "NoticeStep",
    "OriginStatus",
    "Outcome",
    "Page",
    "Pass",
    "Place",
    "Policy",
    "Polled",
    "Precedent",
    "Precursor",
    "Predicate",
    "Profile",
    "ProfileRoute",
    "Promotion",
    "Proposal",
    "ProvedRecord",
    "Quarantine",
    "QueuedWrite",
    "RawOutput",
    "Reading",
    "Readings",
    "Recall",
    "Receipt",
    "Recipient",
    "RecordedChange",
    "RecordedDiagnosis",
    "Rehearsed",
    "RelatedRecord",
    "Remedy",
    "Replay",
    "Report",
    "Resolved",
    "RetentionRule",
    "ReviewItem",
    "Reviewed",
    "ReviewedRecord",
    "Revocation",
    "Role",
    "Rotation",
    "Route",
    "RunningMission",
    "SavedImportRules",
    "SavedPolicy",
    "SavedSettings",
    "SearchMode",
    "Settled",
    "SigningKey",
    "SimilarIncident",
    "Source",
    "Spread",
    "Stage",
    "Status",
    "Step",
    "StoreStatus",
    "Stored",
    "StoredExtraction",
    "StoredNote",
    "Suspect",
    "Swept",
    "TableMapping",
    "Term",
    "Token",
    "Told",
    "ToolResult",
    "TrackRecord",
    "Tuned",
    "Unavailable",
    "Verdict",
    "Verification",
    "Walk",
    "WatchkeepError",
    "When",
    "Why",
    "Worked",
    "WriteBack",
    "Written",
    "check_assignment",
    "check_receipt",
    "open",
]
