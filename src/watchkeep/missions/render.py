"""Missions, bundles and write-backs as text."""

from collections.abc import Iterator

from watchkeep.core.render import Aside, Block, Fields, render, row
from watchkeep.core.text import clip, plural
from watchkeep.missions.api import Committed
from watchkeep.missions.bundles import Bundle
from watchkeep.missions.custody import Assignment, Mission
from watchkeep.missions.write_backs import WriteBack


@row(Mission, empty="No such missions. An operator starts one with `watchkeep dispatch AGENT TASK`.")
def mission_row(mission: Mission) -> Fields:
    return {
        "id": mission.id,
        "dispatched": mission.dispatched_at,
        "agent": mission.agent,
        "state": mission.state,
        "outcome": mission.outcome,
        "task": clip(mission.task, 70),
    }


@render.register
def bundle_text(bundle: Bundle) -> Iterator[Block]:
    yield {"bundle": bundle.id, "mission": bundle.mission, "task": bundle.task, "sha256": bundle.sha256}
    yield f"\n{bundle.text}"


@render.register
def assignment_text(assignment: Assignment) -> Iterator[Block]:
    yield from bundle_text(assignment.bundle)
    for change in assignment.changes:
        yield Aside(f"{change.record} has since been {change.became}" + (f": {change.reason}" if change.reason else ""))


@render.register
def acknowledgement(committed: Committed) -> Iterator[Block]:
    yield f"Acknowledged, in {committed.id}."


@render.register
def recorded_write_back(report: WriteBack) -> Iterator[Block]:
    if report.queued:
        yield "Queued until the server can be reached."
        return
    made = [(report.learned, "note"), (report.decisions, "decision"), (report.open_threads, "open thread")]
    held = ", ".join(plural(len(ids), noun) for ids, noun in made if ids)
    closed = f" Mission {report.mission} {report.outcome}." if report.mission else ""
    yield f"Recorded {report.id}{f', with {held}' if held else ''}, as observed.{closed}"
