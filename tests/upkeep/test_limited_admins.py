"""An admin who holds only some domains changes and reads nothing beyond them."""

from contextlib import suppress

import pytest

from watchkeep import Forbidden, NotFound, WatchkeepError
from watchkeep.core.ids import record_id


@pytest.fixture
def fin(local):
    local.graph.put("account:acme", domain="finance")
    local.graph.put("table:layoffs", domain="hr")
    local.graph.put("db:shared")
    return local.acting_as("fin", role="admin", domains=["finance"])


def test_settings_of_the_whole_store_are_refused(fin):
    for call in (
        lambda: fin.retention.set("samples", "1d"),
        lambda: fin.import_rules.set(entities=[]),
        lambda: fin.watch.route(url="env:ELSEWHERE"),
        lambda: fin.watch.connections(),
        lambda: fin.readmit("table:layoffs"),
    ):
        with pytest.raises(Forbidden, match="spans the whole store"):
            call()


def test_erasure_and_holds_keep_within_its_domains(local, fin):
    local.remember("Layoffs are listed here", about="db:shared", domain="hr")
    with pytest.raises(Forbidden, match="reaches beyond"):
        fin.erase("db:shared", reason="asked")
    local.hold("db:shared", reason="case 31")
    with pytest.raises(Forbidden, match="shared by every domain"):
        fin.release("db:shared", reason="over")
    with pytest.raises(NotFound):
        fin.erase("table:layoffs", reason="asked", dry_run=True)
    fin.hold("account:acme", reason="case 32")
    fin.release("account:acme", reason="over")
    assert fin.erase("account:acme", reason="asked").id


def test_no_listing_or_record_names_what_is_hidden(local, fin, tmp_path):
    local.token.create("layoffs-bot", role="agent", domains=["hr"])
    local.import_rules.set(entities=[{"id": "service:layoffs", "domain": "hr"}])
    local.watch.connect("layoffs-db", "sqlite", str(tmp_path / "absent.db"))
    local.watch.monitor("layoffs", "layoffs-db", "table:layoffs", table="layoffs")
    local.watch.poll()
    local.erase(local.remember("A draft", domain="hr").id, reason="named the layoffs")
    local.hold("table:layoffs", reason="layoffs case")
    shown = [fin.status(), fin.holds(), fin.token.list(), fin.retention.rules()]
    for position in range(1, local.position() + 1):
        for read in fin.history, fin.why, fin.ledger.receipt:
            with suppress(WatchkeepError):
                shown.append(read(record_id(position)))
    assert [text for one in shown if "layoffs" in (text := one.model_dump_json())] == []
    with pytest.raises(Forbidden):
        fin.token.create("layoffs-bot", role="agent")
