"""Erasure and retention of what conversations, warehouses and looks leave in the store."""

import pytest

from tests.support.stores import everything_in
from tests.support.warehouse import Shop

CENTS = "UPDATE orders SET amount = amount * 100 WHERE {new}"


def forget(memory, clock, how, target, category):
    if how == "erased":
        memory.erase(target, reason="asked")
    else:
        memory.retention.set(category, "1h", confirm=True)
        clock.advance(hours=2)
        memory.retention.run()


@pytest.mark.parametrize("how", ["erased", "expired"])
def test_a_candidate_quotes_no_message_that_has_gone(local, clock, target, how):
    local.graph.put("account:a1", name="Acme")
    for person, name in ("contact:c1", "Jonas Weber"), ("contact:c2", "Petra Klein"):
        local.graph.put(person, name=name)
        local.graph.state(person, "account", "account:a1", valid_from="2020-01-01")
    said = {"speaker": "Petra Klein", "content": "Jonas Weber has left the company for a xylophone maker."}
    local.extract([said], about="account:a1", idempotency_key="k")
    assert "xylophone" in local.review(kind="candidate")[0].passages[0]
    local.retention.set("payloads", "1h", confirm=True)
    forget(local, clock, how, "contact:c2", "narratives")
    assert "xylophone" not in f"{local.review()}{local.brief('Prepare the call', about='account:a1').text}"
    assert b"xylophone" not in everything_in(target)


@pytest.mark.parametrize("how", ["erased", "expired"])
def test_healthy_looks_go(local, clock, target, how):
    local.learn_normal({"service:api": {"logs": "INFO tuned the xylophone for user:zelda"}}, idempotency_key="k")
    local.diagnose("It fails", signals={"service:api": {"logs": "ERROR refused"}})
    forget(local, clock, how, "user:zelda", "narratives")
    assert local.diagnose("It fails", signals={"service:api": {"logs": "ERROR refused"}}).verdict == "unknown"
    assert b"xylophone" not in everything_in(target)


@pytest.mark.parametrize("how", ["erased", "expired"])
def test_the_watch_goes_on_without_a_tables_loads(local, clock, target, tmp_path, how):
    shop = Shop(local, clock, tmp_path / "shop.db").create()
    shop.watch.cover("shop")
    assert shop.next_day(CENTS)
    forget(local, clock, how, "table:orders", "samples")
    assert b"coupon" not in everything_in(target)
    shop.next_day()
    assert [one.entity for one in shop.watch.tables()] == ([] if how == "erased" else ["table:orders"])
