import pytest

from tests.diagnosis.conftest import ALERT
from watchkeep.diagnosis.cases import Live, fingerprint
from watchkeep.diagnosis.discriminators import Examiner, weigh

RISEN = {"before": [10, 11, 10], "during": [90, 95]}
STEADY = {"before": [10, 11, 10], "during": [10, 11]}


@pytest.mark.parametrize(
    ("discriminator", "symptom", "signals", "holds"),
    [
        ("db_cpu > 80", "", {"db_cpu": 95}, True),
        ("db_cpu > 80", "", {"db_cpu": 20}, False),
        ("db_cpu > 80", "", {"db_cpu": RISEN}, True),
        ("db_cpu > 80", "db cpu looks odd", {}, None),
        ("db_cpu > 80", "", {"db_cpu": float("nan")}, None),
        ("db_cpu > 80", "", {"db_cpu": "busy"}, None),
        ("service:a.pool_size <= 8", "", {"pool_size": 8, "pool_wait": 900}, True),
        ("DB CPU is above 80%", "", {"db_cpu": 0.95}, True),
        ("DB CPU is not above 80%", "", {"db_cpu_pct": 95}, False),
        ("pool wait over 2 s", "", {"pool_wait_ms": 900}, False),
        ("region == 'EU'", "", {"region": "eu"}, True),
        ("deployed = true", "", {"deployed": False}, False),
        ("db_cpu > 80 and pool_size < 10", "", {"db_cpu": 95, "pool_size": 40}, False),
        ("Database CPU spikes", "", {"db_cpu": RISEN}, True),
        ("Database CPU spikes", "", {"db_cpu": STEADY}, False),
        ("DB CPU stays low", "", {"db_cpu": STEADY}, True),
        ("DB CPU is high", "", {"db_cpu_pct": 97}, True),
        ("the queue is high", "", {"queue": 97}, None),
        ("there was no recent deploy", "", {"recent_deploy": True}, False),
        ("a deploy happened just before", "", {"recent_deploy": True}, True),
        ("the pool size was lowered", "", {"pool_size_lowered": False}, False),
        ("the plan is a sequential scan", "", {"plan": "sequential scan"}, True),
        ("sequential scans in the slow query log", "the slow query log shows sequential scans", {}, True),
        ("sequential scans in the slow query log", "no sequential scans in the slow query log", {}, False),
        ("request rate is flat", "pool exhausted, request rate tripled", {}, False),
        ("request rate is flat", "request rate isn't rising", {}, None),
        ("deployed is false", "", {"deployed": False}, True),
        ("deployed is true", "", {"deployed": False}, False),
        ("queue_depth is 0", "", {"queue_depth": 0}, True),
        ("the pool size was 8", "", {"pool_size": 9}, None),
        ("errors only in eu-west", "", {"region": "eu-west"}, True),
        ("the log says too many clients", "", {"log": "FATAL: sorry, too many clients already"}, True),
        ("no deploy preceded it", "there was no deploy", {}, True),
        ("replica lag is high", "pool exhausted", {"db_cpu": 95}, None),
    ],
)
def test_a_discriminator_holds_fails_or_is_undecided(discriminator, symptom, signals, holds):
    examiner = Examiner(Live(symptom, fingerprint({"service:a": signals}), at=0), lambda column: None)
    weight = weigh(examiner.examine(discriminator))
    assert (weight > 0 if weight else None) is holds


@pytest.mark.parametrize(
    ("fits", "misfits", "symptom", "signals"),
    [
        ("db_cpu_pct > 80", "db_cpu_pct < 50", ALERT, {"db_cpu_pct": 95}),
        ("DB CPU is high", "DB CPU stays low", ALERT, {"db_cpu_pct": 95}),
        ("Idle transactions pile up", "Sequential scans in the plan", f"{ALERT}; idle transactions pile up", {}),
        ("errors only in the eu region", "errors only in the us region", f"{ALERT}, errors in the eu region", {}),
    ],
)
@pytest.mark.parametrize("right", ["first", "second"])
def test_swapping_two_discriminators_swaps_the_answer(lab, right, fits, misfits, symptom, signals):
    for fault in ("first", "second"):
        lab.closed(fault, {"service:checkout": {"pool": 99}}, discriminator=fits if fault == right else misfits)
    answer = lab.memory.diagnose(symptom, signals={"service:checkout": {"pool": 99} | signals})
    lead, rival = answer.hypotheses
    assert (lead.cause.fault, answer.verdict) == (right, "unsure")
    assert any(fits in evidence for evidence in lead.evidence)
    assert misfits in rival.ruled_out or fits in rival.ruled_out


def test_one_that_cannot_be_decided_becomes_the_next_check(shop):
    shop.closed("leak", discriminator="Connections stay open after requests finish")
    shop.closed("missing_index")
    answer = shop.memory.diagnose(ALERT)
    assert answer.verdict == "unsure"
    assert [hypothesis.ruled_out for hypothesis in answer.hypotheses] == [None, None]
    assert "“Connections stay open after requests finish”" in answer.next_check


def test_the_critic_can_be_turned_off(lab):
    lab.closed("first", discriminator="db_cpu > 80")
    lab.closed("second", discriminator="db_cpu < 50")
    signals = {"service:checkout": {"db_cpu": 95}}
    assert lab.memory.diagnose(ALERT, signals=signals).overturned.fault == "second"
    assert lab.memory.diagnose(ALERT, signals=signals, critic=False).hypotheses[0].cause.fault == "second"


def test_a_failed_condition_keeps_a_close_match_from_being_likely(lab):
    for _ in range(5):
        lab.closed("missing_index", discriminator="db_cpu > 80")
    verdicts = [lab.memory.diagnose(ALERT, signals={"service:checkout": {"db_cpu": cpu}}).verdict for cpu in (95, 20)]
    assert verdicts == ["likely", "unknown"]


def test_a_cause_whose_incidents_fired_other_alerts_is_ruled_out(lab):
    for fault, alert in [("leak", "PoolExhausted"), ("full_disk", "DiskFull")] * 3:
        lab.closed(fault, {"service:checkout": {alert: "firing"}}, summary=alert)
    answer = lab.memory.diagnose("PoolExhausted", signals={"service:checkout": {"PoolExhausted": "firing"}})
    reason = "service:checkout PoolExhausted is firing, but in its 3 precedents other alerts fired"
    assert (answer.verdict, answer.hypotheses[1].ruled_out) == ("likely", reason)


@pytest.mark.parametrize("then", [None, {"service:checkout": {"cpu_pct": 95}}])
def test_a_sole_cause_is_out_when_its_discriminator_is_false(lab, then):
    lab.closed("missing_index", then, discriminator="cpu_pct > 80")
    answer = lab.memory.diagnose(ALERT, signals={"service:checkout": {"cpu_pct": 12}})
    assert (answer.verdict, answer.unknown) == ("unknown", "novel")
    assert "cpu_pct is 12" in answer.hypotheses[0].ruled_out and "cpu_pct is 12" in answer.summary
    assert lab.memory.diagnose(ALERT, signals={"service:checkout": {"cpu_pct": 93}}).verdict == "unsure"
