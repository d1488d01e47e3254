"""Replay, scope, annotations and erasure."""

import pytest

import watchkeep
from tests.diagnosis.conftest import ALERT, Shop
from watchkeep.core.errors import NotFound
from watchkeep.episodes.models import Cause


def test_an_answer_replays_whatever_was_written_since_and_whatever_is_cached(local, target, clock):
    shop = Shop(local, clock)
    episodes = shop.history()
    signals = shop.windows("leak")
    first = local.diagnose(ALERT, signals=signals)
    shop.history("numbers", each=1)
    local.annotate(episodes[1], "disputed", reason="mislabelled")
    later = local.diagnose(ALERT, signals=signals)
    assert episodes[1] in set(first.hypotheses[0].precedents) - set(later.hypotheses[0].precedents)
    assert local.diagnose(ALERT, signals=signals, at=first.at, known_at=first.position) == first
    with watchkeep.open(target, embedder=None, clock=clock) as cold:
        assert cold.diagnose(ALERT, signals=signals, at=first.at, known_at=first.position) == first
        assert cold.diagnose(ALERT, signals=signals) == later


def test_only_what_had_closed_by_then_is_a_precedent(shop):
    before = shop.clock.now
    episode = shop.closed("leak")
    for at, precedents in [(None, [episode]), (before, []), (None, [episode])]:
        assert [h.precedents[0] for h in shop.memory.diagnose(ALERT, at=at).hypotheses] == precedents


def test_hidden_episodes_change_nothing(shop):
    shop.memory.graph.put("service:payroll", domain="hr")
    shop.history(each=2)
    outsider, signals = shop.memory.acting_as("bot", role="operator", domains=["shop"]), shop.windows("leak")
    before = outsider.diagnose(ALERT, signals=signals)
    for _ in range(3):
        shop.closed("secret", shop.windows("leak", "service:payroll"), on="service:payroll")
    after = outsider.diagnose(ALERT, signals=signals)
    assert [(h.cause, h.precedents) for h in after.hypotheses] == [(h.cause, h.precedents) for h in before.hypotheses]
    assert after.model_dump() | {"position": 0} == outsider.diagnose(
        ALERT, signals=signals, at=after.at, known_at=before.position
    ).model_dump() | {"position": 0}
    assert "secret" in shop.memory.diagnose(ALERT, signals=signals).model_dump_json()
    with pytest.raises(NotFound):
        outsider.diagnose(ALERT, about="service:payroll")


def test_an_id_that_only_hidden_records_mention_is_unknown(mem):
    mem.remember("It is to be closed", about="db:ledger", domain="hr")
    outsider, signals = mem.acting_as("bot", domains=["shop"]), {"db:ledger": {"up": False}}
    assert "among 1 entity" in mem.diagnose(ALERT, signals=signals).trace[-1]
    assert outsider.diagnose(ALERT, signals=signals).trace == mem.diagnose(ALERT, signals=signals, known_at=1).trace


def test_moving_an_entity_hides_its_cause_at_once(shop):
    for entity in ("db:orders", "service:checkout"):
        shop.memory.graph.put(entity, domain="shop")
    shop.closed("leak", cause=Cause(entity="db:orders", fault="secret"))
    reader = shop.memory.acting_as("bot", role="operator", domains=["shop"])
    assert reader.diagnose(ALERT).hypotheses[0].cause.fault == "secret"
    shop.memory.graph.put("db:orders", domain="hr")
    assert "secret" not in reader.diagnose(ALERT).model_dump_json()


def test_an_erased_episode_is_gone(shop):
    episode = shop.closed("leak")
    assert shop.memory.diagnose(ALERT).hypotheses
    shop.memory.erase(episode, reason="asked to")
    assert shop.memory.diagnose(ALERT).unknown == "no_history"


def test_merged_faults_and_linked_entities_are_one_cause(shop):
    shop.closed("leak")
    shop.closed("connection leak", on="service:cart")
    assert len(shop.memory.diagnose(ALERT).hypotheses) == 2
    shop.memory.episodes.faults.merge("connection leak", "leak")
    shop.memory.graph.link("service:cart", "service:checkout")
    (only,) = shop.memory.diagnose(ALERT).hypotheses
    assert (only.cause.fault, len(only.precedents)) == ("leak", 2)


def test_what_an_agent_concluded_is_marked_as_observed(shop):
    Shop(shop.memory.acting_as("bot", role="agent"), shop.clock).closed("leak")
    assert shop.memory.diagnose(ALERT).hypotheses[0].observed


def test_a_batch_that_is_undone_leaves_no_precedent(lab):
    with pytest.raises(KeyError), lab.memory.batch():
        lab.closed("leak")
        assert lab.memory.diagnose(ALERT).hypotheses
        raise KeyError
    assert lab.memory.diagnose(ALERT).unknown == "no_history"
