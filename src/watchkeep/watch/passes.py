"""One pass: take in what is new, record notices, propose what to do, and do what is allowed."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from functools import partial

from watchkeep.core.ids import record_id
from watchkeep.core.kinds import DropRecord, EntityRecord
from watchkeep.core.lookups import position_at, positions_of
from watchkeep.core.records import Record
from watchkeep.core.results import Answer
from watchkeep.core.reuse import reused
from watchkeep.core.session import Session
from watchkeep.core.time import SECOND, moment
from watchkeep.core.view import View
from watchkeep.episodes.queries import episodes_of, events_of
from watchkeep.episodes.records import AlertUpdateRecord, ClosingRecord
from watchkeep.feeds.records import CheckRecord, SamplesRecord
from watchkeep.watch.acting.performing import perform_due
from watchkeep.watch.acting.proposals import Proposal, load_proposals, pending, present
from watchkeep.watch.acting.responses import responses, withdrawals
from watchkeep.watch.acting.threads import revise_threads
from watchkeep.watch.adjustments import coverage, dismissals, misses
from watchkeep.watch.baselines.learning import is_known, watched
from watchkeep.watch.evidence.gathering import gather_evidence, retry_evidence
from watchkeep.watch.evidence.healthy import learn_healthy
from watchkeep.watch.evidence.lookers import in_background
from watchkeep.watch.monitors.polling import poll, visited
from watchkeep.watch.monitors.queries import load_progress
from watchkeep.watch.notices.sensing import reconcile
from watchkeep.watch.notices.triage import Notice, open_notices
from watchkeep.watch.precursors import warnings
from watchkeep.watch.queries import Write, progress, save_progress
from watchkeep.watch.records import MissRecord, NoticeRecord, ProposalRecord, StepRecord
from watchkeep.watch.settings import ROUTES, watch_settings

Plan = Callable[[View], Iterable[Write]]


_GRACE = 5 * SECOND
_PATIENCE_SECONDS = 1.0
"""How long a message waits for the polls, which may show where its trouble began."""
_UNSETTLING = [kind.kind for kind in (NoticeRecord, ProposalRecord, StepRecord, MissRecord, DropRecord)]


def _carry_out(session: Session, plan: Plan, degraded: list[str]) -> list[Record]:
    """Plan on a snapshot, then write. If another pass or an erasure came between, plan again under the lock."""
    with session.read() as view:
        view.degraded = degraded
        writes, position = list(plan(view)), view.position
    if not writes:
        return []
    with session.write() as tx:
        tx.degraded = degraded
        if positions_of(tx.db, _UNSETTLING, after=position, limit=1):
            writes = list(plan(tx))
        return [record for write in writes if (record := write(tx))]


def _poll(session: Session) -> list[str]:
    """The problems of the monitors that were due, and of each connection's last visit, whenever that was."""
    polled = poll(session)
    with session.read() as view:
        visits = {name: load_progress(view.db, one).problems.splitlines() for name, (one, _) in visited(view).items()}
    return [
        *(f"connection {name}: {problem}" for name, problems in visits.items() for problem in problems),
        *(f"monitor {one.name}: {it}" for one in polled for it in one.problems if it not in visits.get(one.name, ())),
    ]


def _looking(work: Callable[[Session], list[str]], session: Session) -> list[str]:
    """The problems of some polls or looks. Whatever goes wrong with them, the messages must still go out."""
    try:
        return work(session)
    except Exception as error:
        logging.getLogger(__name__).exception("%s failed", work.__name__)
        return [f"looking at the connected systems failed with {type(error).__name__}"]


class Pass(Answer):
    notices: list[Notice]
    """All that are open now, most urgent first."""
    raised: list[str]
    """The ids of those that are new."""
    resolved: list[str]
    """The ids of the notices, and of their effects, that have just recovered."""
    proposals: list[Proposal]
    """Those that this pass made or attempted."""
    missed: list[str]
    """The ids of the incidents that it found to have had no warning."""


def run_pass(session: Session) -> Pass:
    """Only a caller who sees every domain can tell who should be told, or what nothing warned of."""
    rounds = _Rounds(session)
    polling = rounds.whole and session.principal.role == "admin" and not rounds.batched
    polled = rounds.meanwhile(_poll) if polling else []
    rounds.run()
    looked = rounds.meanwhile(_look_around) if polling else []
    with session.read() as view:
        view.degraded = list(dict.fromkeys([*polled, *rounds.problems, *looked, *rounds.degraded]))
        return _outcome(view, rounds.start, rounds.written, rounds.attempted)


def _look_around(session: Session) -> list[str]:
    return [*retry_evidence(session), *learn_healthy(session)]


class _Rounds:
    """The rounds of one pass. Each records what is new and sends what is due. There is one, unless a system is slow."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.whole, self.batched = session.principal.domains is None, session.store.writing is not None
        # Other domains' monitors are named in their problems, so those are kept from all that is written.
        self.degraded, self.problems = list[str](), list[str]()
        self.written, self.attempted = list[Record](), list[int]()
        with session.read() as view:
            self.start, self._backlog = view.position, has_backlog(view)

    def meanwhile(self, work: Callable[[Session], list[str]]) -> list[str]:
        """Wait for work on outside systems, and keep the messages going. Returns its problems."""
        running = in_background(partial(_looking, work, self._session))
        while wait([running], _PATIENCE_SECONDS).not_done:
            if self._backlog or _alerted(self._session):
                self.run(polled=False)
            else:
                self.attempted += perform_due(self._session)
        return running.result()

    def run(self, *, polled: bool = True) -> None:
        session, self._backlog = self._session, False
        with session.read() as view:
            start, after = view.position, progress(view)
        self._write(partial(reconcile, after=after, polled=polled))
        if not self.whole:
            self.degraded.append(
                "only notices were recorded: warnings, proposals and actions need a pass over every domain"
            )
            return
        self.problems += [] if self.batched else _looking(gather_evidence, session)
        self._write(partial(warnings, after=after), withdrawals, responses)
        # Messages go out before the slower looking back begins.
        self.attempted += [] if self.batched else perform_due(session)
        learnt = self._write(partial(misses, after=after), partial(dismissals, after=after), coverage)
        if self.batched:
            self.degraded.append("no monitor is polled and no action is taken inside a batch")
        else:
            self.attempted += perform_due(session) if learnt else []
            self.problems += revise_threads(session)
        if start != after:
            with session.store.transaction("cache") as transaction:
                save_progress(transaction.db, start)

    def _write(self, *plans: Plan) -> list[Record]:
        self.written += (new := [one for plan in plans for one in _carry_out(self._session, plan, self.degraded)])
        return new


def attend_to_alerts(session: Session) -> None:
    """A pass with no polls, if an alert calls for one. Finding none is cheap."""
    if _alerted(session):
        _Rounds(session).run(polled=False)


def _alerted(session: Session) -> bool:
    """An alert has just arrived or changed, or is still waiting for others."""
    with session.read() as view:
        waited = view.at - watch_settings(view).group_wait.total_seconds() * SECOND - _GRACE
        seen = progress(view) or 0
        settled = min(seen, position_at(view.db, int(waited)))
        changes = events_of(view.db, kinds=[AlertUpdateRecord.kind, ClosingRecord.kind], after=seen)
        return bool(changes or episodes_of(view.db, "alert", after=settled))


def has_backlog(view: View) -> bool:
    """Samples count only before the first pass, since a feed is always a little ahead of the last one."""
    seen = progress(view)
    fed = view.scan([CheckRecord.kind] if seen else [CheckRecord.kind, SamplesRecord.kind], after=seen or 0)
    return any(fed) or any(view.stream(episodes_of(view.db, "alert", after=seen or 0)))


def _outcome(view: View, start: int, written: list[Record], attempted: list[int]) -> Pass:
    notices, new = open_notices(view), {record.id for record in written if isinstance(record, NoticeRecord)}
    made = [record.position for record in view.each(ProposalRecord, after=start)]
    proposals = [present(view, one) for one in load_proposals(view, sorted({*made, *attempted}))]
    for proposal in proposals:
        if proposal.state in ("failed", "unknown") or proposal.retry_at:
            view.degrade(f"{proposal.action} {proposal.id} did not go through: {proposal.detail}")
    return Pass(
        notices=notices,
        raised=[notice.id for notice in notices if notice.id in new],
        resolved=[record_id(one.target) for one in written if isinstance(one, StepRecord) and one.step == "resolved"],
        proposals=proposals,
        missed=[record_id(record.derived_from[0]) for record in written if isinstance(record, MissRecord)],
        at=moment(view.at),
        position=view.position,
        degraded=view.degraded,
    )


def _count_pending(view: View) -> Counter[str]:
    return Counter("retrying" if one.last == "deferred" else present(view, one).state for one in pending(view))


def status_lines(view: View) -> dict[str, str | int]:
    """Only what there is some of."""
    notices = open_notices(view)
    proposals = reused(view, _count_pending, [ProposalRecord.kind, StepRecord.kind, EntityRecord.kind])
    counts = {
        "series": sum(is_known(view, item) for item in watched(view)),
        "open notices": len(notices),
        "of which quiet": sum(notice.quiet for notice in notices),
        "proposals waiting for approval": proposals["waiting"],
        "messages to be tried again": proposals["retrying"],
    }
    lines: dict[str, str | int] = {label: count for label, count in counts.items() if count}
    if not ROUTES.all(view) and not all(notice.quiet for notice in notices):
        lines["routes"] = "none, so nobody is told; add one with `watchkeep watch route`"
    return lines
