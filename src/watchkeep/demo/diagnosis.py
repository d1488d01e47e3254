"""The diagnosis story: four failures that all exhaust one connection pool, a fifth that is new, and one in logs."""

import random
from datetime import datetime, timedelta
from typing import NamedTuple

from watchkeep.demo.stage import Stage
from watchkeep.diagnosis.render import report
from watchkeep.episodes.models import Cause
from watchkeep.episodes.signals import SignalSet
from watchkeep.memory import Memory

CHECKOUT, DATABASE, GATEWAY = "service:checkout", "db:orders", "service:card-gateway"
NORMAL = {
    (CHECKOUT, "pool_wait_ms"): 20,
    (CHECKOUT, "pool_size"): 40,
    (CHECKOUT, "connection_age_s"): 30,
    (CHECKOUT, "requests_per_s"): 200,
    (DATABASE, "cpu_pct"): 30,
    (DATABASE, "rows_scanned"): 900,
    (GATEWAY, "dns_lookup_ms"): 4,
    (GATEWAY, "latency_ms"): 120,
}
EXHAUSTED = {(CHECKOUT, "pool_wait_ms"): 3000}
ALERT = "Checkout pool exhausted"


class Failure(NamedTuple):
    cause: Cause
    wording: str
    moves: dict[tuple[str, str], int]
    fix: str
    discriminator: str


FAILURES = (
    Failure(
        Cause(entity=DATABASE, fault="missing_index"),
        "order pages slow",
        {(DATABASE, "cpu_pct"): 92, (DATABASE, "rows_scanned"): 400_000},
        "Create the missing index concurrently",
        "db:orders cpu_pct > 80",
    ),
    Failure(
        Cause(entity=CHECKOUT, fault="connection_leak"),
        "timeouts after a deploy",
        {(CHECKOUT, "connection_age_s"): 2400},
        "Roll back the deploy",
        "Connection age climbs while DB CPU stays low",
    ),
    Failure(
        Cause(entity=CHECKOUT, fault="pool_ceiling_lowered"),
        "requests queueing",
        {(CHECKOUT, "pool_size"): 8},
        "Restore the pool size",
        "Pool size dropped",
    ),
    Failure(
        Cause(entity=CHECKOUT, fault="retry_storm"),
        "error rate rising",
        {(CHECKOUT, "requests_per_s"): 1100},
        "Turn on backoff in the client",
        "Requests multiply",
    ),
)
NEVER_SEEN = {(GATEWAY, "dns_lookup_ms"): 5000, (GATEWAY, "latency_ms"): 5200}

SEARCH, MAILER = "service:search", "service:mailer"
CHRONIC = "10:45:30 ERROR metrics push failed: connection reset"
EXPIRED = "10:46:02 ERROR handshake with the {} failed: x509: certificate has expired"


def tell(stage: Stage) -> None:
    memory, chance = stage.memory, random.Random(0)

    def signals(moves: dict[tuple[str, str], int]) -> SignalSet:
        return _windows(chance, EXHAUSTED | moves)

    start = stage.today - timedelta(weeks=14)
    with memory.batch():
        for upstream in (DATABASE, GATEWAY):
            memory.graph.state(CHECKOUT, "depends_on", upstream, valid_from=start)
        memory.graph.state(DATABASE, "owned_by", "team:storage", valid_from=start)
        for week, failure in enumerate(FAILURES * 3, 1):
            _live_through(memory, failure, signals(failure.moves), start + timedelta(weeks=week))
    alert = memory.episodes.open(f"{ALERT}, {FAILURES[1].wording}", about=CHECKOUT, signals=signals(FAILURES[0].moves))

    stage.scene("Have we seen this, and what is it not?")
    stage.narrate(f'An alert: "{alert.summary}". Fourteen weeks ago, with nothing in memory:')
    stage.answer(memory.diagnose(alert.summary, about=CHECKOUT, signals=signals(FAILURES[0].moves), at=start).summary)
    answer = memory.diagnose(episode=alert.id)
    nearest = answer.episodes[answer.nearest_text or ""]
    stage.narrate(f"Today a search by words finds {nearest.id}, a {nearest.cause}. The critic knows better:")
    stage.ask(f"diagnose --episode {alert.id}")
    stage.answer("\n".join(report(answer)))

    stage.narrate(f'Four alerts that each say only "{ALERT}", and a fifth of a kind never seen:')
    for moves in (*(failure.moves for failure in FAILURES), NEVER_SEEN):
        stage.answer(memory.diagnose(ALERT, about=CHECKOUT, signals=signals(moves)).summary)
    _from_text(stage)


def _from_text(stage: Stage) -> None:
    memory = stage.memory

    def logs(service: str, *more: str) -> SignalSet:
        routine = [f"10:4{minute}:07 INFO GET /{minute * 37} status=200 in {minute + 9}ms" for minute in range(5)]
        return {service: {"logs": "\n".join([*routine, CHRONIC, *more])}}

    for service in (SEARCH, MAILER):
        memory.learn_normal(logs(service))
    stage.narrate("Now only logs, with nothing labelled. Both services log one error even when they are well:")
    evidence = logs(SEARCH, EXPIRED.format("index")) | logs(MAILER)
    first = memory.diagnose("Requests fail", signals=evidence).suspects[0]
    stage.answer(f"Look first at {first.entity}: {first.reasons[0]}")
    episode = memory.episodes.open("Requests fail", signals=evidence)
    cause = Cause(entity=SEARCH, fault="expired_certificate")
    memory.episodes.close(episode.id, "succeeded", cause=cause, fix="Renew the client certificate")
    stage.narrate("That is closed with its cause. Then the same fault strikes the other service:")
    answer = memory.diagnose("Requests fail", signals=logs(SEARCH) | logs(MAILER, EXPIRED.format("relay")))
    stage.answer("\n".join(report(answer.model_copy(update={"suspects": []}))))


def _live_through(memory: Memory, failure: Failure, signals: SignalSet, began: datetime) -> None:
    episode = memory.episodes.open(f"{ALERT}, {failure.wording}", about=CHECKOUT, signals=signals, occurred_at=began)
    memory.episodes.attempt(episode.id, "Restart the pods", "failed", occurred_at=began + timedelta(minutes=5))
    memory.episodes.close(
        episode.id,
        "succeeded",
        cause=failure.cause,
        fix=failure.fix,
        discriminator=failure.discriminator,
        fixed_by="Olly Oncall",
        occurred_at=began + timedelta(minutes=25),
    )


def _windows(chance: random.Random, moves: dict[tuple[str, str], int]) -> SignalSet:
    def around(level: int, count: int) -> list[float]:
        return [round(level * chance.gauss(1, 0.03), 1) for _ in range(count)]

    signals: SignalSet = {}
    for (entity, metric), level in NORMAL.items():
        during = moves.get((entity, metric), level)
        signals.setdefault(entity, {})[metric] = {"before": around(level, 10), "during": around(during, 5)}
    return signals
