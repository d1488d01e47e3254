"""Every operation, in its place in the public API."""

from watchkeep.access.api import CallerCalls, TokenCalls
from watchkeep.briefs.api import ContextCalls
from watchkeep.core.operations import CallStyle, Group, register
from watchkeep.diagnosis.api import DiagnosisCalls
from watchkeep.episodes.api import Episodes
from watchkeep.extraction.api import ExtractionCalls
from watchkeep.feeds.api import FeedCalls
from watchkeep.graph.api import Graph
from watchkeep.importers.api import ImportCalls
from watchkeep.ledger.api import AuditCalls
from watchkeep.ledger.proofs_api import ProofCalls
from watchkeep.missions.api import MissionCalls
from watchkeep.recall.api import RecallCalls
from watchkeep.recall.items import Items
from watchkeep.review.api import ReviewCalls
from watchkeep.tools.api import Tools
from watchkeep.upkeep.api import UpkeepCalls
from watchkeep.upkeep.mirror import MirrorCalls
from watchkeep.watch.api import NoticeCalls
from watchkeep.watch.baselines.api import BaselineCalls
from watchkeep.watch.monitors.api import MonitorCalls
from watchkeep.watch.tables.api import TableCalls


class Watch(
    FeedCalls[CallStyle],
    BaselineCalls[CallStyle],
    MonitorCalls[CallStyle],
    TableCalls[CallStyle],
    NoticeCalls[CallStyle],
):
    """Learn what is normal, notice what is not, and act within limits."""


class Ledger(ProofCalls[CallStyle], AuditCalls[CallStyle]):
    """What each agent was told, and the proof of it."""


class Surface(
    CallerCalls[CallStyle],
    RecallCalls[CallStyle],
    ContextCalls[CallStyle],
    ReviewCalls[CallStyle],
    DiagnosisCalls[CallStyle],
    MissionCalls[CallStyle],
    ImportCalls[CallStyle],
    ExtractionCalls[CallStyle],
    UpkeepCalls[CallStyle],
    TokenCalls[CallStyle],
    MirrorCalls[CallStyle],
):
    graph: Group[Graph[CallStyle]] = Group(Graph)
    episodes: Group[Episodes[CallStyle]] = Group(Episodes)
    watch: Group[Watch[CallStyle]] = Group(Watch)
    ledger: Group[Ledger[CallStyle]] = Group(Ledger)
    items: Group[Items[CallStyle]] = Group(Items)
    tools: Group[Tools[CallStyle]] = Group(Tools)


OPERATIONS = register(Surface)
