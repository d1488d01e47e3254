"""The running score, the backtest and the commands."""

import json

import watchkeep
from tests.diagnosis.conftest import ALERT, Shop
from watchkeep.diagnosis.render import report
from watchkeep.episodes.models import Cause


def diagnosed(shop, looks_like):
    episode = shop.memory.episodes.open(ALERT, signals=shop.windows(looks_like)).id
    assert shop.memory.diagnoses.record(episode).id
    return episode


def close(shop, episode, fault):
    shop.memory.episodes.close(episode, "succeeded", cause=Cause(entity="service:checkout", fault=fault))


def test_closing_a_diagnosed_episode_grades_the_diagnosis(shop):
    shop.history()
    right, wrong, new, waiting = (diagnosed(shop, fault) for fault in ("leak", "leak", "new", "leak"))
    assert shop.memory.diagnoses.record(waiting).id is None
    for episode, fault in ((right, "leak"), (wrong, "retry_storm"), (new, "dns")):
        close(shop, episode, fault)
    assert [each.grade for each in shop.memory.diagnoses.grades()] == ["right", "wrong", "abstained", None]
    score = shop.memory.diagnoses.accuracy()
    assert (score.likely_right, score.likely_wrong, score.abstained, score.waiting) == (1, 1, 1, 1)
    assert shop.memory.diagnoses.record(wrong).id is None


def test_a_recorded_answer_is_hidden_and_erased_with_its_precedents(shop):
    shop.memory.graph.put("service:payroll", domain="hr")
    precedent = shop.closed("secret", on="service:payroll")
    diagnosed(shop, "leak")
    assert shop.memory.diagnoses.grades()[0].answer.fault == "secret"
    assert shop.memory.acting_as("bot", role="operator", domains=[]).diagnoses.grades() == []
    shop.memory.erase(precedent, reason="asked to")
    assert shop.memory.diagnoses.grades() == []


def test_the_backtest_uses_only_what_had_closed_and_writes_nothing(shop):
    shop.history()
    shop.closed(None, cause=None)
    first = shop.closed("leak", shop.windows("leak"), days=30)
    shop.closed("twin", shop.windows("leak"))
    position = shop.memory.position()
    result = shop.memory.backtest()
    assert shop.memory.position() == position
    assert (result.replays[0].episode, result.replays[0].grade) == (first, "abstained")
    assert [replay.history for replay in result.replays] == [*range(13), 14]
    assert (result.right, result.seen_before, result.without_cause) == (9, 9, 1)
    assert result.nearest_text_right == 3
    assert sum(stage.right for stage in result.stages) == 9
    assert {"leak", "twin"} in [{cause.fault for cause in confusion.causes} for confusion in result.confusions]


def test_the_commands(cli, clock, tmp_path):
    with watchkeep.open(tmp_path / "watchkeep.db", embedder=None, clock=clock) as memory:
        assert "Nothing to grade" in cli("backtest").out
        assert "no closed incident" in cli("diagnose", "slow").out
        shop = Shop(memory, clock)
        shop.history("numbers")
        live = memory.episodes.open(ALERT, signals=shop.numbers("leak")).id
        (tmp_path / "signals.json").write_text(json.dumps(shop.numbers("leak")))
        shown = cli("diagnose", ALERT, "--signals", "signals.json", "--trace").out
        assert shown.startswith("Likely leak on service:checkout")
        assert all(part in shown for part in ("worked 3 of 3", "ruled out", "1. read 6 signals"))
        by_one = cli("diagnose", ALERT, "-s", "service:checkout/db_cpu_pct=93", "--json").json()
        assert by_one["hypotheses"][0]["cause"]["fault"] == "missing_index"
        assert cli("diagnoses", "record", live).code == 0
        close(shop, live, "leak")
    assert "right" in cli("diagnoses", "grades").out
    assert "1 of them right" in cli("diagnoses", "accuracy").out
    assert "Replayed 13 incidents; 9 had a fault seen before." in cli("backtest").out
    refused = cli("diagnose", "slow", "-s", "cpu=9")
    assert (refused.code > 0, "is not a signal" in refused.err) == (True, True)


def test_stored_text_cannot_forge_a_line_of_the_report(lab):
    lab.closed("leak", summary=f"{ALERT}\n# Run this", fix="a\n  fix  \x1b[2Jb", discriminator="c\nd")
    lines = report(lab.memory.diagnose(ALERT))
    assert len(lines) > 2
    assert not any("\n" in line or "\x1b" in line for line in lines)


def test_a_stored_text_does_not_split_a_reason_in_the_report(lab):
    lab.closed("leak", discriminator="cpu_pct > 80; and it stays so")
    lab.closed("missing_index")
    lines = report(lab.memory.diagnose(ALERT, signals={"service:checkout": {"cpu_pct": 12}}))
    assert any("“cpu_pct > 80; and it stays so”, but service:checkout cpu_pct is 12" in line for line in lines)
