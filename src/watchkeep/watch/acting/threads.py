"""Threads, where a sender has them: later messages reply to a notice's first, which is kept up to date."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from watchkeep.core.ids import position_of
from watchkeep.core.session import Session
from watchkeep.core.text import plural
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.watch.acting.messages import Explanations
from watchkeep.watch.acting.proposals import StoredProposal, load_proposals
from watchkeep.watch.acting.routing import History
from watchkeep.watch.notices.symptoms import Anomaly, load_anomalies, standing_act
from watchkeep.watch.notices.triage import Triage
from watchkeep.watch.queries import latest, steps_of, take_step, who_did
from watchkeep.watch.records import StepRecord
from watchkeep.watch.settings import ROUTES, SENDERS, Revision

_NAMED = 5
_OPEN = "Open"


class Thread(NamedTuple):
    first: StoredProposal
    address: str
    """Where the sender put the first message."""


def thread_for(view: View, message: StoredProposal) -> Thread | None:
    """The thread in which this destination was first told of the message's notice."""
    notices = filter(None, (message.record.notice, position_of(message.plan["data"]["notice"])))
    steps = (step for own in steps_of(view, notices).values() for step in own if step.name in ("routed", "held"))
    earlier = load_proposals(view, sorted({step.link or 0 for step in steps} - {message.record.position}))
    return next(filter(None, (_thread_of(view, one) for one in earlier if one.url == message.url)), None)


def _thread_of(view: View, message: StoredProposal) -> Thread | None:
    if not (sent := latest(message.steps, "succeeded")):
        return None
    if sent.link:
        return next((_thread_of(view, first) for first in load_proposals(view, [sent.link])), None)
    step = view.load(StepRecord, [sent.position]).get(sent.position)
    return Thread(message, step.posted) if step and step.posted else None


def revise_threads(session: Session) -> list[str]:
    """Rewrite each first message whose notice has spread, been handled or ended. Returns what went wrong."""
    with session.read() as view:
        outdated = list(_outdated(view))
    for first, revision, digest in outdated:
        revise = SENDERS[first.plan["format"]].revise
        assert revise is not None
        outcome = revise(revision)
        problem = [f"the message {first.record.id} was not brought up to date: {outcome.detail}"]
        if outcome.result == "deferred":
            return problem
        with session.write() as tx:
            for notice in tx.records([first.record.notice or 0]).values():
                take_step(tx, notice, "shown", link=first.record.position, digest=digest)
        if outcome.result == "failed":
            return problem
    return []


def _outdated(view: View) -> Iterator[tuple[StoredProposal, Revision, int]]:
    routes = {route.url: route for route in ROUTES.all(view).values() if SENDERS[route.format].revise}
    if not routes:
        return
    history, explanations = History(Triage(view)), Explanations(view)
    threads: dict[str, Thread] = {}
    members: defaultdict[str, dict[int, Anomaly]] = defaultdict(dict)
    for anomaly in history.recent:
        for _, message in history.messages(anomaly):
            if message.url in routes and (thread := _thread_of(view, message)):
                threads[thread.address] = thread
                members[thread.address][anomaly.position] = anomaly
    for address, (first, _) in threads.items():
        if first.event == "recovery" or not (chiefs := load_anomalies(view, [first.record.notice or 0])):
            continue
        # The channel may be shared by several owners, so this draws on the domains of the notice alone.
        narrowed = explanations.about(chiefs[0], None).view
        visible = [members[address][position] for position in narrowed.records(members[address])]
        status, notice = _status(narrowed, first, visible or chiefs)
        if (digest := zlib.crc32(f"{status} {notice}".encode())) != _last_shown(view, first, chiefs[0]):
            route = routes[first.plan["url"]]
            yield first, Revision(route.secret, address, first.text, status, notice), digest


def _last_shown(view: View, first: StoredProposal, chief: Anomaly) -> int | None:
    shown = [step.position for step in chief.steps if (step.name, step.link) == ("shown", first.record.position)]
    if not shown:
        return zlib.crc32(f"{_OPEN} {chief.record.id}".encode())
    return next((step.digest for step in view.load(StepRecord, shown[-1:]).values()), None)


def _status(view: View, first: StoredProposal, members: Sequence[Anomaly]) -> tuple[str, str | None]:
    """How things stand, in a line, and the notice that can still be acted on."""
    if not (going_on := [one for one in members if one.ended_at is None]):
        ending = "Recovered" if all(one.recovered for one in members) else "No longer heard of"
        return f"{ending} since {show_time(max(one.ended_at or 0 for one in members))} UTC", None
    lead = min(going_on, key=lambda one: (one.position != first.record.notice, one.position))
    act = standing_act(lead.steps) if lead.state != "open" else None
    parts = [f"{lead.state.capitalize()}: {who_did(view, act)}" if act else _OPEN]
    later = (one.symptom.entity for one in going_on if one.position > first.record.position)
    if spread := [
        view.names.text(entity) for entity in dict.fromkeys(later) if entity and entity != lead.symptom.entity
    ]:
        more = f" and {len(spread) - _NAMED:,} more" if len(spread) > _NAMED else ""
        parts.append(f"It has spread to {', '.join(spread[:_NAMED])}{more}")
    if ended := {one.symptom.identity for one in members} - {one.symptom.identity for one in going_on}:
        parts.append(f"{plural(len(ended), 'symptom')} ended")
    return ". ".join(parts), None if lead.state == "dismissed" else lead.record.id
