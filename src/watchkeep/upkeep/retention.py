"""Retention: parts expire by their category, their source and the time since they were recorded.

A kind's policy gives its category. One with none never expires, but for its payload.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Annotated, Any, get_args

from pydantic import PlainValidator

from watchkeep.core import log, lookups
from watchkeep.core.errors import InvalidInput
from watchkeep.core.idempotency import expire_results
from watchkeep.core.inputs import checked, parse_duration
from watchkeep.core.kinds import CallRecord, ClockRecord
from watchkeep.core.principals import Source
from watchkeep.core.records import PAYLOAD, Category, Record, kinds_where
from watchkeep.core.results import Written
from watchkeep.core.session import Session
from watchkeep.core.settings import Setting
from watchkeep.core.time import DAY, LONGEST_SILENCE, SECOND, SKEW, Jump, count_back, show_duration, show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.upkeep import queries
from watchkeep.upkeep.holds import held_among
from watchkeep.watch.queries import unended
from watchkeep.watch.records import NoticeRecord, ProposalRecord

_RECORDS_PER_DROP = 200
# A shorter jump may be a wrong year on the clock, or a store that lay idle. It is believed once it has lasted a month.
_LONGEST_BELIEVED = 548 * DAY
_PROBATION = 30 * DAY


def _check_keep(keep: object) -> str:
    """Refuses 6m and 90, which mean minutes and seconds elsewhere, but here are likelier to mean months and days."""
    if keep in ("forever", "default"):
        return str(keep)
    if isinstance(keep, str) and (match := re.fullmatch(r"([\d.]+) ?m", keep.strip())):
        raise InvalidInput(f"{keep} is ambiguous: it could be minutes or months; write {match[1]}min or {match[1]}mo")
    if isinstance(keep, int | float) and 0 < keep < 3600:
        raise InvalidInput(f"{keep} is ambiguous: it could be seconds or days; write {keep}s or {keep}d")
    return f"{parse_duration(keep) / timedelta(hours=1):.12f}h"


Keep = Annotated[timedelta | float | str, PlainValidator(checked(_check_keep), json_schema_input_type=float | str)]


class RetentionRule(Written):
    category: Category
    source: Source | None = None
    """None is every source that has no rule of its own."""
    keep: timedelta | None
    """None is for good."""


_RULES = Setting("retention", RetentionRule)
_DEFAULTS = {
    category: RetentionRule(category=category, keep=timedelta(days=30) if category == "payloads" else None)
    for category in get_args(Category)
}


def rules(view: View) -> list[RetentionRule]:
    """Those in force, the defaults included."""
    found = _DEFAULTS | _RULES.all(view)
    return sorted(found.values(), key=lambda rule: (get_args(Category).index(rule.category), rule.source or ""))


def set_rule(tx: Writer, category: Category, source: Source | None, rule: RetentionRule | None) -> RetentionRule:
    """Set a rule or, with None, remove it. Returns the one that now applies."""
    _RULES.put(tx, rule, _key(category, source))
    return rule or next(one for one in rules(tx) if one.category == category and one.source is None)


def newly_due(view: View, category: Category, source: Source | None, rule: RetentionRule | None) -> int:
    """How many more records a run would take parts from after `set_rule`, were the clock trusted."""
    others = [one for one in rules(view) if (one.category, one.source) != (category, source)]
    changed = [_DEFAULTS[category], *others, *filter(None, [rule])]
    before, after = _cutoffs(view, category, rules(view), []), _cutoffs(view, category, changed, [])
    going = 0
    for page in _pages(_candidates(view, category, after)):
        due = _due(view, category, page, after).keys() - _due(view, category, page, before).keys()
        going += len(due - held_among(view, due).keys())
    return going


def expire(session: Session, *, dry_run: bool = False, trust_clock: bool = False) -> tuple[Counter[Category], int]:
    """Drop what is past its time, in short transactions, so that other writers get their turns.

    Returns how many records lost parts in each category, and how many a hold spared.
    """
    expired, spared = Counter[Category](), set[tuple[Category, int]]()

    def cutoffs(view: View, category: Category) -> dict[Source, int]:
        return _cutoffs(view, category, rules(view), [] if trust_clock else _doubted(view))

    def drop(category: Category, view: View, pages: Iterator[list[int]]) -> None:
        latest = cutoffs(view, category)
        for page in pages:
            due = _due(view, category, page, latest)
            held = held_among(view, due)
            parts = {position: names for position, names in due.items() if position not in held}
            expired[category] += len(parts)
            spared.update((category, position) for position in held)
            if parts and isinstance(view, Writer):
                copies = {} if category == "payloads" else dict(_copies_in_calls(view, list(parts)))
                view.drop(parts | copies, "expired")

    while not dry_run and session.commit(expire_results):
        pass
    for category in get_args(Category):
        with session.read() as view:
            pages = _pages(_candidates(view, category, cutoffs(view, category)))
            if dry_run:
                drop(category, view, pages)
        session.in_steps(pages, partial(drop, category))
    return +expired, len(spared)


def _pages(positions: list[int]) -> Iterator[list[int]]:
    return (positions[start : start + _RECORDS_PER_DROP] for start in range(0, len(positions), _RECORDS_PER_DROP))


def check_clock(tx: Writer, *, trusted: bool) -> None:
    """Confirm the time in the log, if its jumps can be believed or if the store would soon look as if it had one."""
    jumps = tx.jumps()
    queries.note_jumps(tx.db, jumps)
    if jumps:
        confirm = trusted or not _doubted(tx)
    else:
        confirm = tx.position > 1 and tx.now - log.recorded_at(tx.db, tx.position) > LONGEST_SILENCE // 2
    if confirm:
        tx.append(ClockRecord())


def _doubted(view: View) -> list[Jump]:
    """The jumps that add to no record's age."""
    return [
        jump
        for jump in view.jumps()
        if jump.end - jump.start >= _LONGEST_BELIEVED or view.now - queries.first_seen(view.db, jump) < _PROBATION
    ]


def clock_warnings(view: View) -> list[str]:
    warnings = []
    if view.now < view.at:
        warnings.append(
            f"the log has reached {show_time(view.at)}, {show_duration(view.at - view.now)} ahead of this clock, so"
            " this clock is behind or a write was made under one that ran ahead; new records bear the log's time until"
            " the clock catches up, while tokens, retention, the sweeper and the watch go by the clock"
        )
    for jump in _doubted(view):
        # The times of writes are hidden from a reader that lacks some domains.
        span = "" if view.restricted else f", from {show_time(jump.start)} to {show_time(jump.end)}"
        wait = f", or wait {show_duration(_PROBATION)}" if jump.end - jump.start < _LONGEST_BELIEVED else ""
        warnings.append(
            f"the clock jumped by {show_duration(jump.end - jump.start)}{span}, so dropping is paused: retention and"
            " the sweeper do not count that time; put the clock right or, if the store really lay idle, run"
            f" `watchkeep retention run --trust-clock`{wait}"
        )
    return warnings


def _key(category: Category, source: Source | None) -> str:
    return f"{category}/{source}" if source else category


def _cutoffs(view: View, category: Category, given: list[RetentionRule], jumps: list[Jump]) -> dict[Source, int]:
    """For each source that expires, the latest record time that is past keeping."""
    keep = {rule.source: rule.keep for rule in given if rule.category == category}
    periods = {source: keep.get(source, keep[None]) for source in get_args(Source)}
    return {
        source: count_back(view.now, int(period.total_seconds() * SECOND), jumps)
        for source, period in periods.items()
        if period is not None
    }


def _candidates(view: View, category: Category, cutoffs: dict[Source, int]) -> list[int]:
    if not cutoffs:
        return []
    # A record that is stamped ahead of the clock may be of any age.
    spans: list[dict[str, Any]] = [
        {"through": lookups.position_at(view.db, max(cutoffs.values()))},
        {"after": lookups.position_at(view.db, view.now + SKEW)},
    ]
    if category == "payloads":
        return sorted({position for span in spans for position in lookups.with_parts(view.db, name=PAYLOAD, **span)})
    kinds = kinds_where(lambda policy: policy.expires == category)
    old = {position for span in spans for position in lookups.with_parts(view.db, kinds=kinds, but=[PAYLOAD], **span)}
    # Without its text, a notice or a proposal that is still open would be raised and sent again.
    return sorted(old.difference(unended(view, NoticeRecord.kind), unended(view, ProposalRecord.kind)))


def _due(view: View, category: Category, positions: list[int], cutoffs: dict[Source, int]) -> dict[int, set[str]]:
    """Checked again in the transaction that drops them, as a rule may have changed or another process been first."""
    records = log.load_cores(view.db, positions)
    written = _written_by(view, records)
    old = [p for p, record in records.items() if record.source in cutoffs and written[p] <= cutoffs[record.source]]
    due: defaultdict[int, set[str]] = defaultdict(set)
    for position, name in lookups.part_names(view.db, old):
        if (name == PAYLOAD) == (category == "payloads"):
            due[position].add(name)
    return due


def _written_by(view: View, records: dict[int, Record]) -> dict[int, int]:
    """The latest time at which each can have been written. Under a wrong clock, that is when it was put right."""

    def clock_at(position: int) -> int | None:
        return log.load_cores(view.db, [position])[position].clock

    ahead = {position: record for position, record in records.items() if view.unconfirmed(record.recorded_at)}
    later = range(max((p for p, record in ahead.items() if not record.clock), default=view.position), view.position + 1)
    first = bisect_left(later, True, key=lambda position: clock_at(position) is not None)
    corrected = clock_at(later[first]) if first < len(later) else None
    times = {position: record.recorded_at for position, record in records.items()}
    return times | {position: record.clock or corrected or record.recorded_at for position, record in ahead.items()}


def _copies_in_calls(view: View, positions: list[int]) -> Iterator[tuple[int, set[str]]]:
    """The results that format 1 kept for retries. Other quotations have a category, and a time, of their own."""
    calls = [position for _, position, _ in lookups.references(view.db, positions, kinds=[CallRecord.kind])]
    return ((position, {"outcome"}) for position, call in log.load(view.db, calls).items() if "outcome" in call.parts)
