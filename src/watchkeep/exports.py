"""Everything that `import watchkeep` offers: `open`, the errors, and each type that a call takes or returns."""

from watchkeep.access.api import Caller, NewToken, Revocation, Token
from watchkeep.aio import Asynchronous
from watchkeep.briefs.api import Dossier, RecordedChange
from watchkeep.briefs.compose import Brief, BriefItem
from watchkeep.briefs.profiles import Profile, ProfileRoute
from watchkeep.core.errors import Conflict, Corrupt, Forbidden, InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.core.inputs import Duration, KnownAt, When
from watchkeep.core.principals import Role, Source
from watchkeep.core.proof.receipts import CheckedReceipt, ProvedRecord, check_receipt
from watchkeep.core.records import Status, Verdict
from watchkeep.core.results import Answer, Listing, Written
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
from watchkeep.episodes.api import Account, Bounds, Swept, Term
from watchkeep.episodes.models import Attempt, Cause, Episode, Finding, Outcome, TrackRecord
from watchkeep.episodes.reading import Lag
from watchkeep.extraction.api import Extracted, Extraction, ModelChoice, StoredExtraction, Worked
from watchkeep.extraction.candidates import LanguageModel
from watchkeep.feeds.api import ChangeEvent, CheckResult, Fed
from watchkeep.feeds.checks import CheckKind, CheckStatus
from watchkeep.graph.api import Link, Resolved, Walk
from watchkeep.graph.entities import Entity
from watchkeep.graph.facts import Fact
from watchkeep.graph.records import Predicate
from watchkeep.importers.api import CurrentImportRules, SavedImportRules
from watchkeep.importers.options import ColumnReference, ColumnValue, TableMapping
from watchkeep.importers.origins import OriginStatus
from watchkeep.importers.report import FileReport, ImportCounts, ImportDifference, ImportReport, ImportSkip
from watchkeep.importers.rules import EntityRule, LabelRule
from watchkeep.ledger.api import BundleDiff, Chain, EvidencePack, Knowledge
from watchkeep.ledger.audit import Given, Step, Told
from watchkeep.ledger.proofs_api import Checkpoint, Receipt, Rotation, SigningKey, Verification
from watchkeep.memory import Memory, open
from watchkeep.missions.api import Committed, RunningMission
from watchkeep.missions.bundles import Bundle, Change
from watchkeep.missions.custody import Assignment, Mission, check_assignment
from watchkeep.missions.write_backs import Decided, WriteBack
from watchkeep.notes.api import NewFact, StoredNote
from watchkeep.notes.reading import Decision, NearCopy, Note
from watchkeep.recall.api import SearchMode
from watchkeep.recall.embedding import Embedder, EndpointEmbedder
from watchkeep.recall.items import Fetched, Item, Matches, Place, Stored
from watchkeep.recall.search import Hit, Recall
from watchkeep.review.api import Annotation, CurrentPolicy, Promotion, Quarantine, RawOutput, Settled
from watchkeep.review.queue import ReviewedRecord, ReviewItem, SimilarIncident
from watchkeep.review.spread import Derived, Recipient, Spread
from watchkeep.tools.api import ToolResult
from watchkeep.upkeep.api import ErasedRecord, Erasure, Expiry, Hold, KeptRecord, LogSnapshot
from watchkeep.upkeep.history import HistoryEntry, RelatedRecord, Why
from watchkeep.upkeep.mirror import CopiedName, CopiedRecord, MirrorStatus, Page, QueuedWrite
from watchkeep.upkeep.retention import RetentionRule
from watchkeep.upkeep.status import StoreStatus
from watchkeep.watch.acting.proposals import Proposal
from watchkeep.watch.acting.responses import Rehearsed
from watchkeep.watch.api import Handled, NoticeDetail, NoticeStep
from watchkeep.watch.baselines.api import Baseline, Deviation, Expectation, Reading, Readings, Tuned
from watchkeep.watch.monitors.api import Configured, NamedConnection, NamedMonitor
from watchkeep.watch.monitors.polling import Polled
from watchkeep.watch.notices.triage import Effect, Notice
from watchkeep.watch.notices.where_to_look import Investigation, Lead
from watchkeep.watch.passes import Pass
from watchkeep.watch.precursors import Precursor
from watchkeep.watch.report import Report, Reviewed
from watchkeep.watch.settings import Handler, Policy, Remedy, Route
from watchkeep.watch.settings_api import CurrentSettings, SavedPolicy, SavedSettings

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
