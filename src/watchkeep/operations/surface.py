"""Every operation, in its place in the public API."""

from watchkeep.operations.base import Group, register
from watchkeep.operations.caller import CallerCalls
from watchkeep.operations.context import ContextCalls
from watchkeep.operations.diagnosis import DiagnosisCalls
from watchkeep.operations.episodes import Episodes
from watchkeep.operations.extraction import ExtractionCalls
from watchkeep.operations.graph import Graph
from watchkeep.operations.imports.calls import ImportCalls
from watchkeep.operations.items import Items
from watchkeep.operations.ledger.audit import AuditCalls
from watchkeep.operations.ledger.proofs import ProofCalls
from watchkeep.operations.mirror.calls import MirrorCalls
from watchkeep.operations.missions.dispatching import MissionCalls
from watchkeep.operations.notes import NoteCalls
from watchkeep.operations.records import RecordCalls
from watchkeep.operations.review import ReviewCalls
from watchkeep.operations.tokens import TokenCalls
from watchkeep.operations.tools import Tools
from watchkeep.operations.upkeep.calls import UpkeepCalls
from watchkeep.operations.watch.feeds import FeedCalls
from watchkeep.operations.watch.notices import NoticeCalls


class Watch(FeedCalls, NoticeCalls):
    """Learn what is normal, notice what is not, and act within limits."""


class Ledger(ProofCalls, AuditCalls):
    """What each agent was told, and the proof of it."""


class Surface(
    CallerCalls,
    NoteCalls,
    ContextCalls,
    ReviewCalls,
    DiagnosisCalls,
    MissionCalls,
    RecordCalls,
    ImportCalls,
    ExtractionCalls,
    UpkeepCalls,
    TokenCalls,
    MirrorCalls,
):
    graph = Group(Graph)
    episodes = Group(Episodes)
    watch = Group(Watch)
    ledger = Group(Ledger)
    items = Group(Items)
    tools = Group(Tools)


OPERATIONS = register(Surface)
