"""Six weeks of a data estate, with the watch running every morning and whenever something happens."""

import random
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from watchkeep.core.text import plural
from watchkeep.core.time import SECOND, show_duration
from watchkeep.demo.stage import Stage
from watchkeep.episodes.models import Cause
from watchkeep.watch.notices.triage import Notice

HOUR, DAY = timedelta(hours=1), timedelta(days=1)

STOCK, RETURNS_FEED, LOADER = "source:dw.supplier_stock", "source:dw.returns_feed", "job:dw.currency_loader"
SALES, REVENUE, BOARD = "model:dw.stg_sales", "model:dw.daily_revenue", "exposure:dw.board_pack"
RETURNS, PRICES, SCRATCH = "model:dw.returns", "model:dw.price_list", "model:dw.scratch_clicks"
MARGIN, REORDERS = "model:dw.margin", "exposure:dw.reorder_plan"

_DEPENDS_ON = {
    REVENUE: [SALES],
    MARGIN: [REVENUE, RETURNS],
    BOARD: [MARGIN],
    RETURNS: [RETURNS_FEED],
    PRICES: [LOADER],
    REORDERS: [STOCK],
}
_OWNERS = {SALES: "ingestion", REVENUE: "analytics", RETURNS_FEED: "ingestion", PRICES: "pricing", STOCK: "supply"}
_USUAL_ROWS = {STOCK: 5_000, RETURNS_FEED: 800, REVENUE: 12_000, SCRATCH: 300}


class Estate:
    """Each table reports its rows every two hours. Times are counted from the start of the six weeks."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.memory, self.watch = stage, stage.memory, stage.memory.watch
        self.start = stage.today - 42 * DAY
        self.fed_until = self.start - 7 * DAY
        self.noise = random.Random(7)
        self.factors: dict[tuple[str, datetime], float] = {}
        self.raised: list[Notice] = []

    def play(self) -> None:
        self._define()
        events: list[tuple[timedelta, Callable[[], object]]] = [
            (day * DAY + 8 * HOUR, self._morning) for day in range(42)
        ]
        for day, hour, breaks in ((2, 10, True), (9, 15, True), (17, 13, False), (26, 18, True), (38, 11, True)):
            time = day * DAY + hour * HOUR
            events.append((time, partial(self.watch.change, LOADER, "config", "edited the currency table")))
            if breaks:
                events.append((time + timedelta(minutes=40), self._wrong_prices))
        for day in (20, 34):
            events.append((day * DAY + 14 * HOUR, partial(self._scale, RETURNS_FEED, 0.96)))
            events.append((day * DAY + 17 * HOUR, self._short_returns))
        events.append((41 * DAY + 22 * HOUR, self._failed_build))
        for offset, happen in sorted(events, key=lambda event: event[0]):
            self.stage.clock.now = self.start + offset
            happen()
            self._feed()
            self._look()

    def _define(self) -> None:
        graph = self.memory.graph
        with self.memory.batch():
            for entity in dict.fromkeys([*_DEPENDS_ON, *_USUAL_ROWS, SALES, LOADER]):
                graph.put(entity, criticality=0.9 if entity == BOARD else None)
            for entity, sources in _DEPENDS_ON.items():
                for source in sources:
                    graph.state(entity, "depends_on", source)
            for entity, team in _OWNERS.items():
                graph.state(entity, "owned_by", f"team:{team}")
            self.watch.expect(STOCK, "The supplier's file is late on Mondays", late=True, days="monday")

    def _feed(self) -> None:
        now = self.stage.clock.now
        times = [self.fed_until + step * 2 * HOUR for step in range(1, (now - self.fed_until) // (2 * HOUR) + 1)]
        with self.memory.batch():
            for entity, rows in _USUAL_ROWS.items():
                due = [time for time in times if not (entity == STOCK and self._supplier_is_late(time))]
                values = [rows * self.factors.get((entity, time), self.noise.uniform(0.98, 1.02)) for time in due]
                self.watch.observe(entity, "rows", list(zip(due, map(round, values), strict=True)))
        self.fed_until = max(times, default=self.fed_until)

    def _supplier_is_late(self, time: datetime) -> bool:
        return time >= self.start and time.weekday() == 0 and time.hour < 12

    def _look(self) -> None:
        done = self.watch.run()
        self.raised += [notice for notice in done.notices if notice.id in done.raised]
        for proposal in done.proposals:
            if (proposal.action, proposal.entity) == ("sensitivity", RETURNS_FEED):
                self.memory.acting_as("on-call", role="operator").watch.approve(proposal.id)

    def _scale(self, entity: str, factor: float) -> None:
        self.factors[entity, self.stage.clock.now] = factor

    def _morning(self) -> None:
        if (self.stage.clock.now - self.start).days % 8 == 3:
            self._scale(SCRATCH, self.noise.uniform(1.4, 1.9))

    def _wrong_prices(self) -> None:
        self._incident("Prices show in the wrong currency", PRICES, LOADER, "bad_config", "Revert the currency table")

    def _short_returns(self) -> None:
        self._incident("Refunds are missing", RETURNS, RETURNS_FEED, "partial_load", "Reload the day's returns")

    def _incident(self, summary: str, entity: str, origin: str, fault: str, fix: str) -> None:
        incident = self.memory.episodes.open(summary, about=entity)
        self.stage.clock.now += timedelta(minutes=25)
        self.memory.episodes.close(incident.id, "succeeded", cause=Cause(entity=origin, fault=fault), fix=fix)

    def _failed_build(self) -> None:
        self.watch.check(SALES, "run", "error", kind="run", message='column "net_total" does not exist')
        self._scale(REVENUE, 0.1)
        for entity in (MARGIN, BOARD):
            self.watch.check(entity, "run", "skipped", kind="run")


def tell(stage: Stage) -> None:
    estate = Estate(stage)
    estate.play()
    watch = stage.memory.watch
    stage.scene("What should I notice? Six weeks of the data warehouse")

    excused = [notice for notice in watch.notices(STOCK, state="any") if notice.expected_by]
    spikes = [notice for notice in estate.raised if notice.entity == SCRATCH]
    loud = sum(not notice.quiet for notice in (*excused, *spikes))
    stage.narrate(
        f"The supplier's file was late every Monday, as someone had noted: {len(excused)} recorded as expected, and the"
        f" rest learnt as normal. A table that nobody uses spiked {plural(len(spikes), 'time')}. Alerts raised: {loud}."
    )

    stage.narrate("Last night one build failed, and everything downstream of it went wrong.")
    stage.ask("watch notices")
    for notice in watch.notices():
        stage.answer(f"{notice.score:.2f}  {notice.entity}: {notice.text}")
        stage.answer(f"      owner {notice.owner}; victims {', '.join(notice.victims)}")

    stage.narrate("Prices kept going wrong, and the watch found what comes first.")
    stage.ask("watch precursors")
    for precursor in watch.precursors():
        stage.answer(precursor.text)

    stage.narrate("It missed an incident, looked back, and proposed a change that the on-call engineer approved.")
    stage.ask("watch report")
    report = watch.report()
    for adjustment in report.adjustments:
        if adjustment.state == "succeeded":
            stage.answer(adjustment.text.replace(": ", ":\n  ", 1))
    for one in report.incidents:
        outcome = f"warned {show_duration(one.lead.total_seconds() * SECOND)} ahead" if one.lead else "missed"
        stage.answer(f"{one.occurred_at:%b %d}  {one.summary:<35}{outcome}")
    stage.answer(f"{report.caught} caught, {report.missed} missed, {plural(report.false_alarms, 'false alarm')}")
