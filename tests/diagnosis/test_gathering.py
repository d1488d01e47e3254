"""Signals from the store's own samples and changes, and suspects from the graph."""

import json
import shutil
from datetime import datetime, timedelta

from tests.diagnosis.conftest import ALERT, NORMAL
from watchkeep.core.time import DAY
from watchkeep.diagnosis.questions import split_at
from watchkeep.episodes.models import Cause

CHAIN = ["service:web", "service:api", "db:orders"]
RISEN = {"before": [100, 102, 98, 101], "during": [900, 950]}
STEADY = {"before": [100, 102, 98, 101], "during": [100, 101]}


def chain(mem):
    for caller, callee in [CHAIN[:2], CHAIN[1:], ("service:api", "service:cache")]:
        mem.graph.state(caller, "depends_on", callee)
    mem.graph.state("db:orders", "owned_by", "team:storage")


def sampled(shop, fault):
    """An hour of normal samples, then an incident that began five minutes ago."""
    began = shop.clock.advance(days=1) - timedelta(minutes=5)
    for metric, level in shop.levels(fault).items():
        values = shop.near(NORMAL[metric], 60) + shop.near(level, 5)
        points = [(began + timedelta(minutes=minute), value) for minute, value in enumerate(values, -60)]
        shop.memory.watch.observe("db:orders" if metric.startswith("db") else "service:api", metric, points)
    return shop.memory.episodes.open(ALERT, about="service:api", occurred_at=began).id


def test_with_no_precedent_the_end_of_the_trail_is_the_first_suspect(mem):
    chain(mem)
    signals = {entity: {"latency": RISEN} for entity in [*CHAIN, "service:unrelated"]}
    answer = mem.diagnose("slow", about="service:web", signals=signals | {"service:cache": {"latency": STEADY}})
    first = answer.suspects[0]
    assert (answer.unknown, first.entity, first.path, first.owner) == ("no_history", "db:orders", CHAIN, "team:storage")
    assert "service:cache" not in [suspect.entity for suspect in answer.suspects]


def test_a_recent_change_upstream_is_a_suspect_and_an_old_one_is_not(mem, clock):
    chain(mem)
    mem.watch.change("service:cache", "deploy", occurred_at=clock.now - timedelta(days=9))
    mem.watch.change("db:orders", "schema", summary="dropped an index", occurred_at=clock.now - timedelta(hours=1))
    for answer in (mem.diagnose("slow", about="service:web"), mem.diagnose("service:web is slow")):
        (suspect,) = answer.suspects
        assert suspect.entity == "db:orders"
        assert "dropped an index" in suspect.reasons[0]


def test_episodes_with_no_signals_are_told_apart_by_the_stored_samples(lab):
    chain(lab.memory)
    for fault in ["missing_index", "leak"] * 3:
        lab.memory.episodes.close(sampled(lab, fault), "succeeded", cause=Cause(fault=fault))
    for fault in ("missing_index", "leak"):
        answer = lab.memory.diagnose(episode=sampled(lab, fault))
        assert (answer.verdict, answer.hypotheses[0].cause.fault) == ("likely", fault)
    assert lab.memory.backtest().replays[-1].grade == "right"


def test_an_episode_is_no_precedent_for_itself(shop):
    episode = shop.closed("leak")
    assert shop.memory.diagnose(episode=episode).unknown == "no_history"
    other = shop.closed("leak")
    lead = shop.memory.diagnose(episode=episode).hypotheses[0]
    assert (lead.precedents, lead.track_record.worked) == ([other], 1)


def test_a_daily_series_is_read_from_its_latest_point_unless_that_is_overdue():
    points = [(day * DAY, value) for day, value in enumerate([7, 8, 7, 8, 7, 2])]
    assert split_at(points, 5 * DAY + DAY // 2) == {"before": [7, 8, 7, 8, 7], "during": [2]}
    assert split_at(points, 9 * DAY) is None


def test_a_move_that_began_before_anyone_noticed_is_not_taken_as_normal():
    points = list(enumerate([10.0] * 40 + [90.0] * 60))
    assert split_at(points, onset=95) == {"before": [10] * 30, "during": [90] * 5}


def test_the_next_failed_dbt_run_gets_the_last_cause_and_fix(lab, shared, tmp_path):
    def first_notice(folder):
        lab.memory.import_file(folder)
        lab.memory.watch.run()
        return lab.memory.watch.notices()[0]

    captured = shared / "formats" / "dbt" / "v12_captured_failures"
    run = json.loads((captured / "run_results.json").read_text())
    day = run["metadata"]["generated_at"][:10]
    lab.clock.now = datetime.fromisoformat(run["metadata"]["generated_at"]) + timedelta(minutes=5)
    notice = first_notice(captured)
    episode = lab.memory.episodes.open(f"{notice.entity} failed", about=notice.entity)
    cause = Cause(entity=notice.entity, fault="renamed_column")
    lab.memory.episodes.close(episode.id, "succeeded", cause=cause, fix="Use the new name")

    run["metadata"]["invocation_id"] = "the-next-run"
    next_day = str(lab.clock.advance(days=1).date())
    shutil.copy(captured / "manifest.json", tmp_path)
    (tmp_path / "run_results.json").write_text(json.dumps(run).replace(day, next_day))
    answer = lab.memory.diagnose(notice=first_notice(tmp_path).id)
    assert (answer.verdict, answer.hypotheses[0].cause, answer.hypotheses[0].fix) == (
        "unsure",
        cause,
        "Use the new name",
    )
