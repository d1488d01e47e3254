"""Large imports, which are written in steps. Here every file is large, and every few items are a step."""

import pytest

import watchkeep
from watchkeep.core import session
from watchkeep.importers import api, run, spool

MAPPING = {"type": "account", "key": "id", "name": "name", "values": {"tier": {"column": "tier"}}}


class Stop(Exception):
    pass


@pytest.fixture(autouse=True)
def _short_steps(monkeypatch):
    monkeypatch.setattr(run, "SMALL", 0)
    monkeypatch.setattr(api, "_SMALL_BYTES", 0)
    monkeypatch.setattr(spool, "_CHUNK", 10)
    monkeypatch.setattr(session, "STEP_SECONDS", 0)


@pytest.fixture
def table(tmp_path):
    def write(ids, tier="gold", name="accounts.csv", end="\n"):
        path = tmp_path / name
        path.write_text("\n".join(["id,name,tier", *(f"{id},Firm {id},{tier}" for id in ids)]) + end)
        return path

    return write


def at_step(number, act):
    """A `progress` that acts once, between two steps."""
    steps = iter(range(1, 10_000))
    return lambda *_: next(steps) == number and act()


def interrupt(memory, path, step, **options):
    def stop():
        raise Stop

    with pytest.raises(Stop):
        memory.import_file(path, mapping=MAPPING, progress=at_step(step, stop), **options)


def tiers(memory):
    return {int(fact.subject.partition(":")[2]): fact.value for fact in memory.graph.facts(predicate="tier")}


def test_progress_counts_every_item_and_errors_keep_their_kind(mem, table):
    told = []
    report = mem.import_file(table(range(20)), mapping=MAPPING, progress=lambda _, count: told.append(count))
    assert (report.added, sum(told)) == (40, 41)
    assert len(told) > 4
    with pytest.raises(watchkeep.InvalidInput, match="no rows"):
        mem.import_file(table([]), mapping=MAPPING, progress=print)


def test_a_fault_in_the_last_row_leaves_nothing(local, table):
    size = local.position()
    with pytest.raises(watchkeep.InvalidInput, match="quotes"):
        local.import_file(table(range(40), end='\n41,"Firm'), mapping=MAPPING)
    assert local.position() == size


def test_an_interrupted_import_says_so_ends_nothing_and_is_completed(local, table, clock):
    local.import_file(table(range(30)), mapping=MAPPING)
    clock.advance(hours=1)
    path = table(range(2, 30), "silver")
    interrupt(local, path, 10, idempotency_key="night")
    (origin,) = local.origins()
    assert (origin.unfinished, origin.imports) == (True, 1)
    assert "only partly imported" in local.status().model_dump_json()
    assert "is unfinished" in local.brief("Renew", about="account:2").text
    assert (tiers(local)[0], tiers(local)[2], tiers(local)[29]) == ("gold", "silver", "gold")

    clock.advance(hours=1)
    report = local.import_file(path, mapping=MAPPING, idempotency_key="night")
    assert (report.files[0].held_back, tiers(local)) == (0, dict.fromkeys(range(2, 30), "silver"))
    assert [(one.unfinished, one.imports) for one in local.origins()] == [(False, 2)]
    size = local.position()
    assert local.import_file(path, mapping=MAPPING, idempotency_key="night").ended == report.ended > 0
    assert (local.import_file(path, mapping=MAPPING).unchanged, local.position()) == (56, size)


def test_what_others_write_between_steps_is_not_the_imports(local, table, clock):
    def write():
        local.graph.put("account:9", name="Stated")
        local.remember("Calls on Mondays", about="account:1")
        local.import_file(table([50], name="other.csv"), mapping=MAPPING)

    report = local.import_file(table(range(10)), mapping=MAPPING, progress=at_step(1, write))
    assert report.files[0].kinds["entities"].changed == 1
    clock.advance(hours=1)
    assert local.import_file(table(range(9)), mapping=MAPPING).ended == 2
    assert set(tiers(local)) == {*range(9), 50}


def test_what_is_erased_between_steps_stays_erased(local, table):
    local.import_file(table(range(10)), mapping=MAPPING)
    erase = at_step(1, lambda: local.erase("account:3", reason="asked"))
    report = local.import_file(table(range(10), "silver"), mapping=MAPPING, progress=erase)
    assert (report.skipped, set(tiers(local))) == (1, set(range(10)) - {3})


def test_the_later_of_two_imports_of_one_origin_takes_over(local, table, clock):
    def overtake():
        clock.advance(minutes=1)
        local.import_file(table(range(1, 10), "silver", "new.csv"), mapping=MAPPING, origin="crm")

    with pytest.raises(watchkeep.Conflict, match="taken over"):
        local.import_file(table(range(15)), mapping=MAPPING, origin="crm", progress=at_step(2, overtake))
    assert tiers(local) == dict.fromkeys(range(1, 10), "silver")
    assert not local.origins()[0].unfinished


def test_a_cut_file_is_refused_before_its_first_step(local, table):
    local.import_file(table(range(15)), mapping=MAPPING)
    size = local.position()
    with pytest.raises(watchkeep.InvalidInput, match="cut short"):
        local.import_file(table(range(14), "silver", end=""), mapping=MAPPING)
    assert local.position() == size
    assert local.import_file(table(range(15), "silver", end=""), mapping=MAPPING).added == 15


def test_domains_hold_through_an_interruption(local, table):
    interrupt(local, path := table(range(15)), 2, domain="sales")
    support = local.acting_as("desk", role="operator", domains=["support"])
    assert not support.origins()
    local.import_file(path, mapping=MAPPING)
    assert (len(tiers(local)), tiers(support)) == (15, {})
    size = local.position()
    with pytest.raises(watchkeep.Forbidden, match="account:3"):
        support.import_file(table([*range(20, 40), 3], name="desk.csv"), mapping=MAPPING)
    assert local.position() == size


def test_a_snapshot_of_several_files_is_unfinished_until_the_last(local, table, clock):
    def files(tier):
        return [table(range(15), tier, "a.csv"), table(range(15, 30), tier, "b.csv")]

    local.import_file(files("gold"), mapping=MAPPING, origin="crm")
    clock.advance(hours=1)
    interrupt(local, files("silver"), 8, origin="crm")
    assert local.origins()[0].unfinished
    clock.advance(hours=1)
    assert local.import_file(files("silver"), mapping=MAPPING, origin="crm").ended == 30
    assert not local.origins()[0].unfinished


def test_a_batch_and_a_dry_run_stay_one_transaction(local, table):
    size = local.position()
    assert local.import_file(table(range(15)), mapping=MAPPING, dry_run=True).added == 30
    with local.batch():
        interrupt(local, table(range(15)), 3)
    assert local.position() == size


def test_messages_are_tied_anew_in_steps(local, tmp_path):
    mails = (
        f"From a@nordwind.example Mon Jan  5 10:{n:02}:00 2026\nFrom: Ann Berg <a@nordwind.example>\n"
        f"To: me@own.example\nSubject: Matter {n}\nMessage-ID: <{n}@own.example>\n\nPlease send invoice {n}.\n\n"
        for n in range(60)
    )
    (tmp_path / "in.mbox").write_text("".join(mails))
    (tmp_path / "crm.csv").write_text("id,name,tier\n1,Nordwind,gold\n")
    assert local.import_file(tmp_path / "in.mbox").files[0].kinds["messages"].added == 60
    assert local.import_file(tmp_path / "crm.csv", mapping=MAPPING).files[-1].kinds["messages"].changed == 60
    assert len(local.import_file(tmp_path / "crm.csv", mapping=MAPPING).files) == 1


def test_a_brief_warns_of_an_import_that_has_written_its_entity_and_no_facts(local, table):
    local.graph.put("account:other")
    interrupt(local, path := table(range(30)), 1)
    assert not local.graph.facts("account:1")
    assert local.brief("Renew", about="account:1").text.count("is unfinished") == 1
    assert "is unfinished" not in local.brief("Renew", about="account:other").text
    assert any("only partly imported" in line for line in local.status().degraded)
    local.import_file(path, mapping=MAPPING)
    assert "is unfinished" not in local.brief("Renew", about="account:1").text
    assert not local.status().degraded
