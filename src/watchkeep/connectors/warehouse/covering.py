"""One visit to a covered warehouse: list its tables, look at those that the budget allows, and store what is new."""

import logging
import time
from dataclasses import dataclass, field

from watchkeep.connectors.warehouse.database import Database, Table, connect
from watchkeep.connectors.warehouse.profiling import profile_queries, read_profiles
from watchkeep.connectors.warehouse.selection import UNREADABLE, Chosen, check_time_columns, choose, weights
from watchkeep.connectors.warehouse.times import choose_plan
from watchkeep.core.erased import was_erased
from watchkeep.core.errors import Unavailable
from watchkeep.core.time import DAY, HOUR, WEEK
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.changes import record_change
from watchkeep.graph.entities import entity_number, link_entities
from watchkeep.watch.monitors.polling import Visit
from watchkeep.watch.monitors.settings import Cover
from watchkeep.watch.notices.loads import dismissed_spans
from watchkeep.watch.tables import assessment, trouble
from watchkeep.watch.tables.history import History, Plan, Standing, latest, load_history, save_history, standing_in
from watchkeep.watch.tables.periods import AHEAD, Arrival, cadence
from watchkeep.watch.tables.profile import ROWS, Floats, layout_of
from watchkeep.watch.tables.queries import Look, latest_records, load_looks, save_looks
from watchkeep.watch.tables.results import Survey, describe_table

_LONGEST_SECONDS = 300
"""A pass waits for its visits, so the tables that are left after this long come first in the next."""
_TABLES_A_WRITE = 25
_ROWS_AN_HOUR = 1_000_000
"""A table with no time column is read whole, so a large one is read less often, down to once a day."""


@dataclass
class _Change:
    """What one look has to store."""

    entity: str
    history: History
    position: int | None
    """Of the record that it follows."""
    look: Look | None = None
    schema: str | None = None
    successor: str | None = None


@dataclass
class _Covering:
    visit: Visit
    cover: Cover
    database: Database
    survey: Survey = field(default_factory=Survey)
    changes: list[_Change] = field(default_factory=list)
    looks: dict[int, Look] = field(default_factory=dict)
    dismissed: dict[int, list[tuple[int, int]]] = field(default_factory=dict)

    def run(self, *, dry_run: bool, new: bool) -> None:
        visit, deadline = self.visit, time.monotonic() + _LONGEST_SECONDS
        tables = self.database.tables()
        if new:
            check_time_columns(self.cover, tables)
        with visit.session.read() as view:
            held = {entity: standing_in(record) for entity, record in latest(view).items()}
            chosen, self.survey.left_out = choose(view, visit.name, self.cover, self.database.dialect, tables, held)
            erased = {one.table.relation for one in chosen if was_erased(view, one.entity)}
            self.survey.left_out |= dict.fromkeys(erased, "it was erased; `watchkeep readmit` lets it back")
            chosen = [one for one in chosen if one.table.relation not in erased]
            numbers = view.names.numbers("entity", {one.entity for one in chosen})
            self.looks, self.dismissed = load_looks(view.db), dismissed_spans(view, numbers.values())
            order = self._in_order(view, chosen, numbers)
            if not dry_run:
                self._end_the_rest(
                    view, chosen, {entity: one for entity, one in held.items() if one.connection == visit.name}
                )
        looked = 0
        for one in order:
            if looked >= self.cover.budget or time.monotonic() > deadline:
                self.survey.waiting.append(one.table.relation)
                continue
            number = numbers.get(one.entity)
            try:
                looked += self._rehearse(one) if dry_run else self._look(one, number)
            except Exception as error:  # Whatever one table holds, the others and the rest of the pass must go on.
                if not isinstance(error, Unavailable):
                    logging.getLogger(__name__).exception("the look at %s failed", one.table.relation)
                looked += 1
                visit.problems.append(f"cannot read {one.table.relation}: {error}")
                self.survey.left_out[one.table.relation] = f"it cannot be read: {error}"
                if number:  # It waits its turn like the rest.
                    self.looks[number] = self.looks.get(number, Look())._replace(looked_at=visit.now)
            if len(self.changes) >= _TABLES_A_WRITE:
                self._store()
        if not dry_run:
            self._store()
            with visit.session.store.transaction("cache") as transaction:
                save_looks(transaction.db, self.looks)

    def _in_order(self, view: View, chosen: list[Chosen], numbers: dict[str, int]) -> list[Chosen]:
        """By how much each matters times how long it has waited, so that none waits for ever."""
        weight = weights(view, list(numbers.values()))

        def urgency(one: Chosen) -> float:
            number = numbers.get(one.entity, 0)
            looked_at = self.looks.get(number, Look()).looked_at
            return weight.get(number, 1) * (DAY * 20 if looked_at is None else abs(self.visit.now - looked_at) + 1)

        return sorted(chosen, key=urgency, reverse=True)

    def _end_the_rest(self, view: View, chosen: list[Chosen], held: dict[int, Standing]) -> None:
        """The tables that have gone, are now left out, or have turned out to be another entity."""
        entities = {one.table.relation: one.entity for one in chosen}
        ended = [
            number
            for number, one in held.items()
            if one.covered and entities.get(one.relation) != view.names.text(number)
        ]
        for number, record in latest(view, ended).items():
            history, relation = load_history(view, record), held[number].relation
            if successor := entities.get(relation):
                trouble.stop_covering(history, f"the table is now covered as {successor}")
            elif self.survey.left_out.get(relation, UNREADABLE) != UNREADABLE:
                trouble.stop_covering(history, "the table is no longer covered")
            else:
                trouble.take_absence(history, self.visit.now)
                if history.standing.covered:
                    trouble.sum_up(history, self.visit.now)
            self.changes.append(_Change(view.names.text(number), history, record.position, successor=successor))

    def _readable(self, table: Table) -> Table:
        return table if table.columns else table._replace(columns=self.database.view_columns(table))

    def _new_history(self, table: Table, plan: Plan) -> History:
        return History(
            Standing(connection=self.visit.name, relation=table.relation, plan=plan), layout_of(table.columns)
        )

    def _rehearse(self, chosen: Chosen) -> bool:
        table, now = self._readable(chosen.table), self.visit.now
        history = self._new_history(table, plan := choose_plan(self.database, table, chosen.time_column, (), now))
        queries = profile_queries(
            self.database.dialect, table, plan, [(assessment.read_from(history, now), now + AHEAD)]
        )
        self.survey.tables.append(describe_table(chosen.entity, history, list(queries)))
        return True

    def _look(self, chosen: Chosen, number: int | None) -> bool:
        """Whether the warehouse was asked."""
        table, now = self._readable(chosen.table), self.visit.now
        with self.visit.session.read() as view:
            position = latest_records(view, [number]).get(number) if number else None
            record = latest(view, [number]).get(number) if number else None
            history = load_history(view, record) if record else None
        look, schema = self.looks.get(number or 0, Look()), None
        gap = now - look.looked_at if look.looked_at and look.looked_at <= now else 0
        if history and not (history.standing.covered and history.standing.relation == table.relation):
            history = None
        if history:
            schema = trouble.take_columns(history, table.columns, now)
            if not schema and not self.visit.forced and gap and gap < _rest(history):
                return False
        reading, since = (
            self._read(table, history) if history and _fits(history.standing.plan, chosen, table) else (None, 0)
        )
        if history and reading and history.standing.plan.column:
            look = _with_arrival(look, assessment.newest_row(history.periods, reading), now)
        if history is None or reading is None or _doubtful(history, look, now):
            plan = choose_plan(self.database, table, chosen.time_column, look.arrivals, now)
            look = look._replace(planned_at=now)
            if history is None or reading is None or _improves(plan, history.standing.plan):
                history = _carried_over(self._new_history(table, plan), history)
                reading, since = self._read(table, history)
                look = _with_arrival(look, assessment.newest_row(plan.periods, reading) if plan.column else None, now)
        trouble.accept(history, self.dismissed.get(number or 0, ()))
        if history.standing.plan.column:
            assessment.take_periods(history, reading, since, now, gap)
        else:
            assessment.take_whole(history, reading[since], now, gap)
        trouble.sum_up(history, now)
        self.survey.tables.append(describe_table(chosen.entity, history))
        self.changes.append(_Change(chosen.entity, history, position, look._replace(looked_at=now), schema))
        return True

    def _read(self, table: Table, history: History) -> tuple[dict[int, Floats], int]:
        """The recent periods, and the start of the first. The same query shows whether old rows are still there."""
        now = self.visit.now
        since, old = assessment.read_from(history, now), assessment.old_load(history, now)
        spans = [*([(old.start, old.start + history.periods.length)] if old else []), (since, now + AHEAD)]
        reading = read_profiles(self.database, table, history.layout, history.standing.plan, spans)
        if old:
            trouble.take_old_load(history, old, reading.pop(old.start, None), now)
        return reading, since

    def _store(self) -> None:
        changes, self.changes = self.changes, []
        if fresh := [one for one in changes if one.history.changed or one.history.standing != one.history.stored]:
            with self.visit.session.write() as tx:
                for change in fresh:
                    self._write(tx, change)
        with self.visit.session.read() as view:
            numbers = view.names.numbers("entity", {one.entity for one in changes})
        self.looks |= {numbers[one.entity]: one.look for one in changes if one.look and one.entity in numbers}

    def _write(self, tx: Writer, change: _Change) -> None:
        if was_erased(tx, change.entity):
            return
        entity = entity_number(tx, change.entity)
        if latest_records(tx, [entity]).get(entity) != change.position:
            return  # Another process has looked meanwhile.
        if change.schema:
            record_change(tx, entity, "schema", self.visit.now, summary=change.schema)
        save_history(tx, entity, change.history, self.visit.now)
        self.visit.points += len(change.history.changed)
        if change.successor and change.entity.startswith("table:"):
            # What was said of the bare table, such as its owner, holds of what dbt calls it.
            successor = entity_number(tx, change.successor)
            if tx.names.domain(successor) == tx.names.domain(entity):
                link_entities(tx, entity, successor, "they are one table of the warehouse")


def cover_warehouse(visit: Visit, cover: Cover, *, dry_run: bool = False, new: bool = False) -> Survey:
    """The options of a `new` cover are checked. Later, a column that has gone must not stop the visit."""
    with connect(visit.connection) as database:
        covering = _Covering(visit, cover, database)
        covering.run(dry_run=dry_run, new=new)
    return covering.survey


def _rest(history: History) -> float:
    """How long a table is left alone between looks."""
    if history.standing.plan.column or not history.loads:
        return 0
    return min(history.loads[max(history.loads)].profile[ROWS] // _ROWS_AN_HOUR * HOUR, DAY - HOUR / 2)


def _fits(plan: Plan, chosen: Chosen, table: Table) -> bool:
    """Whether its time column is still there, of a kind to match, and nobody has named another."""
    time = plan.column or plan.stamp
    kind = next((one.kind for one in table.columns if one.name == time), None)
    usable = time is None or (kind is not None and (plan.form != "time" or kind == "time"))
    return usable and plan.wanted == chosen.time_column


def _with_arrival(look: Look, newest: int | None, now: int) -> Look:
    if newest is None or (look.arrivals and newest <= look.arrivals[-1].newest):
        return look
    return look._replace(arrivals=(*look.arrivals[-3:], Arrival(now, newest)))


def _doubtful(history: History, look: Look, now: int) -> bool:
    """Whether what has been seen of its loads is a reason to choose its periods again."""
    plan, age = history.standing.plan, abs(now - look.planned_at)
    if plan.column is None:
        return age >= (DAY - HOUR if plan.stamp else WEEK)
    seen = cadence(look.arrivals)
    if seen is None or look.arrivals[-1].seen != now or history.standing.trouble:
        return False
    if seen != plan.periods.length:
        return seen > plan.periods.length or age >= DAY / 4
    # Loads that keep ending in the middle of a period are being cut in two.
    places = [(one.newest - plan.periods.offset) % seen / seen for one in look.arrivals[-3:]]
    return seen != HOUR and age >= 3 * seen and len(places) == 3 and not plan.stamped and max(places) < 0.7


def _improves(plan: Plan, held: Plan) -> bool:
    """A table that has stopped being loaded keeps its periods, so that it is still missed."""
    return plan.column is not None and (plan.column, plan.periods) != (held.column, held.periods)


def _carried_over(history: History, before: History | None) -> History:
    if before:
        lost = [one for one in before.standing.lost if one.kind != "rows"]
        history.update(lost=lost, trouble=before.standing.trouble)
    return history
