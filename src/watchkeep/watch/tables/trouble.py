"""From a table's bad loads and lost columns to its one trouble: when that begins, goes on and ends."""

from collections.abc import Iterable
from itertools import takewhile

from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import DAY, WEEK
from watchkeep.watch.tables import wording
from watchkeep.watch.tables.assessment import shortfall
from watchkeep.watch.tables.history import History, Load, Lost, Trouble
from watchkeep.watch.tables.judge import Finding
from watchkeep.watch.tables.profile import ROWS, Column, Floats

_LOST_FOR = WEEK
"""After this long without it, a table or a column is not coming back."""
_LOST_SCORE = 8
_FAULTS_NAMED = 3
_UNNOTICED = 0.4
"""A loss of up to this share of a load may not show in its count of rows."""
_STRONG = 2
"""A finding of this score is a new fault, even in a table that has one already."""


def take_columns(history: History, columns: tuple[Column, ...], now: int) -> str | None:
    """Lay the history out for today's columns, and say how they have changed. A new column breaks nothing."""
    before, after = ({column.name: column for column in each} for each in (history.layout.columns, columns))
    lost = [
        one
        for one in history.standing.lost
        if one.kind == "rows" or (one.column and (one.column not in after or after[one.column].kind != one.kind))
    ]
    known = {one.column for one in history.standing.lost}
    changes = [f"added {wording.column_name(name)}" for name in after if name not in before]
    for name, column in before.items():
        shown, today = wording.column_name(name), after.get(name)
        if today and today.type == column.type:
            continue
        retyped = today and clip(inline(f"from {column.type or 'untyped'} to {today.type or 'untyped'}"), 100)
        changes.append(f"retyped {shown} {retyped}" if today else f"removed {shown}")
        if name not in known and (not today or today.kind != column.kind):
            text = f"{shown} has changed {retyped}" if today else f"the column {shown} has gone"
            lost.append(Lost(column=name, kind=column.kind, text=text, since=now))
    history.update(lost=lost)
    if columns != history.layout.columns:
        history.lay_out(columns)
        history.changed.update(list(history.loads)[-1:])
    return f"columns changed: {'; '.join(changes)}" if changes else None


def take_absence(history: History, now: int) -> None:
    """The table is no longer in the catalogue. One that was hardly ever loaded is not missed."""
    gone = next((one for one in history.standing.lost if not one.column and not one.kind), None)
    if sum(bool(load.rows) for load in history.loads.values()) < 5 or (gone and now - gone.since >= _LOST_FOR):
        stop_covering(history, "the table has gone")
    elif not gone:
        history.update(lost=[Lost(column=None, text="the table has gone, or may no longer be read", since=now)])


def take_old_load(history: History, load: Load, profile: Floats | None, now: int) -> None:
    """Only its rows are compared, as their values may rightly have changed since."""
    rows, lost = 0 if profile is None else int(profile[ROWS]), history.standing.lost
    if rows >= load.rows / 2:
        history.update(lost=[one for one in lost if one.kind != "rows"])
    elif all(one.kind != "rows" for one in lost):
        name = wording.load_name(history.periods, load.start)
        text = f"old rows have gone: the load of {name}, read as a sample, had {load.rows:,} and now has {rows:,}"
        history.update(lost=[*lost, Lost(column=None, kind="rows", text=text, since=now)])


def stop_covering(history: History, reason: str) -> None:
    history.update(covered=False, lost=[], trouble=None, ending=reason)


def accept(history: History, dismissed: Iterable[tuple[int, int]]) -> None:
    """Learn from the loads that were flagged within these spans of time, as their notices were dismissed."""
    for since, until in dismissed:
        for load in history.loads.values():
            if load.bad and load.flagged_at and since <= load.flagged_at <= until:
                load.accepted = True
                history.put(load)


def sum_up(history: History, now: int) -> None:
    """Bring the table's trouble into line with its loads."""
    held, lapsed = history.standing.trouble, [one for one in history.standing.lost if now - one.since >= _LOST_FOR]
    history.update(lost=[one for one in history.standing.lost if one not in lapsed])
    if any(one.kind == "rows" for one in lapsed):
        history.update(plan=history.standing.plan.model_copy(update={"kept": 0}))
    _accept_what_has_lasted(history)
    found = _current(history, now)
    if found is None:
        if held:
            history.update(trouble=None, ending="the change has lasted a week" if lapsed else _ending(history, held))
        return
    trouble, strong = found
    if held and set(held.keys) & set(trouble.keys) and strong <= set(held.keys):
        goes_on: dict[str, object] = {"since": held.since, "subject": held.subject}
        goes_on |= {"keys": sorted({*held.keys, *trouble.keys}), "starts": sorted({*held.starts, *trouble.starts})}
        trouble = trouble.model_copy(update=goes_on)
    history.update(trouble=trouble, ending=None)


def _accept_what_has_lasted(history: History) -> None:
    """Loads that fail to come never become normal."""
    run = list(takewhile(lambda load: load.bad, (one for one in reversed(history.loads.values()) if one.rows)))
    if len(run) > history.periods.grain.patience and run[0].findings[0].measure != "unchanged":
        lasting = {one.key for one in run[-1].findings}
        for load in run:
            if any(one.key in lasting for one in load.findings):
                load.accepted = True
                history.put(load)


def _standing(history: History) -> list[Load]:
    """The bad loads that no sound one has come after, the latest first."""
    loads, whole = list(reversed(history.loads.values())), history.standing.plan.column is None
    sound = next((load for load in loads if not load.bad and (load.rows or whole)), None)
    return [
        load
        for load in loads
        if load.bad
        if not sound or load.start > sound.start or (load.flagged_at and load.flagged_at >= (sound.stored_at or 0))
    ]


def _current(history: History, now: int) -> tuple[Trouble, set[str]] | None:
    """With the keys of its strong findings."""
    loads, lost = _standing(history), history.standing.lost
    if not loads and not lost:
        return None
    findings = loads[0].findings if loads else []
    findings = sorted(findings, key=lambda finding: finding.column is not None)
    said = [one.text for one in lost[:3]] + ([f"and {plural(len(lost) - 3, 'more column')}"] if len(lost) > 3 else [])
    faults = _faults(history, loads)
    thinned = _may_lack_rows(findings)
    said += [*faults[:1], *["their rows may be missing"] * thinned, *faults[1:]]
    columns = [*(one.column for one in lost), *(one.column for one in findings)]
    late = not lost and findings[0].measure in ("missing", "unchanged")
    keys = {f"lost {one.column or one.kind}" for one in lost}
    subject = "freshness" if late else "rows" if lost or thinned else findings[0].column or "rows"
    trouble = Trouble(
        since=now,
        subject="schema" if any(one.kind != "rows" for one in lost) else subject,
        text="; ".join(said),
        columns=[] if None in columns else list(dict.fromkeys(filter(None, columns))),
        score=max([_LOST_SCORE if lost else 1, *(finding.score for finding in findings)]),
        keys=sorted(keys | {finding.key for finding in findings}),
        starts=sorted(load.start for load in loads),
    )
    # Of a column's findings only the worst tells one fault from another. The rest come and go.
    worst = {finding.column: finding for finding in reversed(findings)}
    return trouble, keys | {finding.key for finding in worst.values() if finding.score >= _STRONG}


def _faults(history: History, loads: list[Load]) -> list[str]:
    """In words, the latest first. Loads are counted together only if the same is amiss with them."""
    alike: dict[frozenset[tuple[str, bool]], list[Load]] = {}
    for load in loads if history.standing.plan.column else loads[:1]:
        worst = {finding.column: finding for finding in reversed(load.findings)}.values()
        alike.setdefault(frozenset((one.key, one.measure == "missing") for one in worst), []).append(load)
    said = []
    for latest, *others in list(alike.values())[:_FAULTS_NAMED]:
        name = wording.load_name(history.periods, latest.start)
        # What spoilt a load after it came may have spoilt older ones, which are not read again.
        least = "at least " if others and others[-1].flagged_at != others[-1].stored_at else ""
        earlier = f" and {least}{plural(len(others), 'earlier one')}" if others else ""
        where = f"in the load of {name}{earlier}" if history.standing.plan.column else f"as of {name}"
        said.append(f"{wording.describe(sorted(latest.findings, key=lambda one: one.column is not None))}, {where}")
    rest = sum(map(len, list(alike.values())[_FAULTS_NAMED:]))
    return said + ([f"and {plural(rest, 'more bad load')}"] if rest else [])


def _may_lack_rows(findings: list[Finding]) -> bool:
    """Whether some labels have dwindled, and nothing has taken their place."""
    mix = [one for one in findings if one.measure.startswith("mix") and one.column == findings[0].column]
    lack = sum(max(one.usual - one.value, 0) for one in mix)
    others = [*mix, *(one for one in findings if one.measure == "nulls")]
    return 0 < lack < _UNNOTICED and all(one.value * (1 - lack) - one.usual < lack / 2 for one in others)


def _ending(history: History, trouble: Trouble) -> str | None:
    """None if it was put right."""
    left = [
        history.loads[start] for start in trouble.starts if start in history.loads and history.loads[start].findings
    ]
    if any(load.accepted for load in left):
        return "such loads are now taken as normal"
    if not left or history.standing.plan.column is None or _made_up(history, left[-1]):
        return None
    first, last = (wording.load_name(history.periods, one.start) for one in (left[0], left[-1]))
    which = f"that of {last} was" if len(left) == 1 else f"{len(left)} from {first} to {last} were"
    return f"later loads look normal, but {which} not put right"


def _made_up(history: History, last: Load) -> bool:
    """Whether the next load brought the rows that were owed, as when they bear the time of loading."""
    after = next((load for start, load in history.loads.items() if start > last.start and load.rows), None)
    owed = shortfall(history, last.start + 1)
    if not after or not owed or after.start - last.start > max(3 * DAY, history.periods.length):
        return False
    return after.rows >= owed[0].usual + 0.6 * sum(one.usual - one.value for one in owed)
