"""`memory.missions`: the recipient's side of a mission."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from watchkeep.dispatch.bundles import Bundle, bundles_of, open_bundle, present_bundle
from watchkeep.dispatch.changes import changes_since
from watchkeep.dispatch.missions import Mission, describe_mission, record_step, require_open, steps_of, waiting_for
from watchkeep.dispatch.scope import as_briefed, is_recipient, require_recipient, unrestricted
from watchkeep.model.errors import Conflict, Unavailable
from watchkeep.model.ids import record_id
from watchkeep.model.inputs import Count, Name, Names, Text, listed
from watchkeep.model.principals import REPORTERS
from watchkeep.model.records import Record
from watchkeep.operations.base import Calls, listing, stamped, task, write
from watchkeep.operations.missions.assignments import Assignment, check_assignment
from watchkeep.operations.missions.bundles import Committed, Order, give_bundle
from watchkeep.store import signing
from watchkeep.store.receipts import receipt_for
from watchkeep.store.session import Session
from watchkeep.store.view import View
from watchkeep.store.writer import Writer


def _held(view: View, name: str) -> Record:
    """A bundle that the caller was given, or that an operator handles on the recipient's behalf."""
    bundle = open_bundle(view, name)
    require_recipient(view, bundle)
    return bundle


@listing(REPORTERS)
def poll(view: View) -> Iterator[Mission]:
    """The caller's open missions that it has not acknowledged, the oldest first."""
    whole = unrestricted(view)
    own = (bundle for bundle in waiting_for(whole, view.reader.name) if is_recipient(view, bundle))
    return filter(None, (describe_mission(whole, bundle.data["mission"]) for bundle in own))


@task(REPORTERS)
def fetch(session: Session, bundle: Name) -> Assignment:
    """A bundle, by its id or its mission's, with its receipt and any warnings. The fetch is recorded."""

    def record(tx: Writer) -> Committed:
        found = _held(tx, bundle)
        record_step(tx, found, "fetched")
        return Committed(id=found.id)

    fetched = session.write_once(Committed, record)
    checkpoint, unsigned = signing.latest(session.store)
    with session.read() as view:
        whole = unrestricted(view)
        found = whole.record(fetched.id)
        receipt = key = None
        with suppress(Unavailable):
            receipt, key = receipt_for(whole, checkpoint, found), str(signing.signer_of(view.db, checkpoint))
        warnings = [change for change in changes_since(as_briefed(view, found), found) if change.became != "confirmed"]
        given = stamped(view, present_bundle(view, found))
        return stamped(view, Assignment(bundle=given, receipt=receipt, key=key, changes=warnings, degraded=unsigned))


@write(REPORTERS)
def acknowledge(tx: Writer, bundle: Name, *, sha256: Name | None) -> Committed:
    """Take a mission on, giving the hash of the text that arrived. Only one process can: the rest get a Conflict."""
    found = _held(tx, bundle)
    require_open(unrestricted(tx), found.data["mission"])
    if "acknowledged" in steps_of(tx, found):
        raise Conflict(f"{found.id} has been acknowledged")
    if "sha256" not in found.dropped and sha256 != found.text("sha256"):
        raise Conflict(f"that is not the hash of {found.id}; fetch it again")
    return Committed(id=record_step(tx, found, "acknowledged").id)


@task(REPORTERS)
def supplement(session: Session, mission: Name, task: Text, *, about: Names = (), budget: Count = 1500) -> Bundle:
    """Ask for more on an open mission. The answer is another recorded bundle, from no more domains than the first."""
    with session.read() as view:
        asked = _held(view, mission)
        first = bundles_of(unrestricted(view), asked.data["mission"])[0]
        agent, domains = view.names.text(first.data["agent"]), as_briefed(view, first).reader.domains
    order = Order(agent, task, listed(about), budget, None, domains, record_id(first.data["mission"]), True)
    return give_bundle(session, order)


class Missions(Calls):
    """The recipient's side of a mission."""

    poll = poll
    fetch = fetch
    acknowledge = acknowledge
    supplement = supplement

    def take(self, *, keys: str | Sequence[str] | None = None) -> Assignment | None:
        """Fetch, check and acknowledge the caller's oldest waiting mission. None when there is none.

        Pass the public `keys` that you trust. Without them the receipt is checked against the store's own word.
        """
        for mission in self.poll(limit=10):
            assignment = self.fetch(mission.id)
            check_assignment(assignment, keys)
            try:
                self.acknowledge(assignment.bundle.id, sha256=assignment.bundle.sha256)
            except Conflict:
                continue
            return assignment
        return None
