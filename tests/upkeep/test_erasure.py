import json
import random
import sqlite3
from contextlib import closing

import pytest

import watchkeep
from tests.support import postgres
from tests.support.stores import everything_in, raw
from watchkeep import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.core.backends import sqlite
from watchkeep.core.backends.database import Table
from watchkeep.core.erased import fact_text, was_erased
from watchkeep.core.principals import Principal
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.episodes.models import Cause
from watchkeep.graph.entities import mention
from watchkeep.memory import Memory, open_session
from watchkeep.transport import LocalTransport


def test_an_erased_entity_leaves_no_copy_anywhere(local, target):
    local.graph.put("person:zelda", name="Zelda Quux", aliases=["zq-alias"])
    local.graph.link("person:zelda", "person:zelda-old")
    note = local.remember("Takes xylophone lessons", about="person:zelda", thread="thread-zz", idempotency_key="k")
    local.edit(note.id, "Takes xylophone lessons on Fridays")
    local.remember("Known earlier for marzipan", about="person:zelda-old")
    local.annotate(local.graph.state("person:zelda", "phone", value="555-zebra").id, "disputed", reason="555-zebra?")
    local.graph.state("db:orders", "owned_by", "person:zelda")
    local.watch.observe("person:zelda", "quokka_count", [("2026-05-01", 1.0)])
    episode = local.episodes.open(
        "Slow", about="db:orders", signals={"person:zelda": {"yak_hours": 3}}, payload="by person:zelda"
    )
    local.episodes.close(episode.id, "succeeded", cause=Cause(fault="leak"), fix="Restart")
    local.remember("Ask person:zelda about it")
    neighbour = local.remember("Ask person:zelda2, who is someone else")
    secrets = [
        b"zelda-old",
        b"Quux",
        b"zq-alias",
        b"xylophone",
        b"thread-zz",
        b"marzipan",
        b"zebra",
        b"quokka",
        b"yak_",
    ]
    assert all(secret in everything_in(target) for secret in secrets)

    local.erase("Zelda Quux", reason="person:zelda asked")

    left = everything_in(target)
    assert [secret for secret in secrets if secret in left] == []
    assert b"person:zelda" not in left.replace(b"person:zelda2", b"")
    assert [one.id for one in local.notes()] == [neighbour.id]
    assert local.episodes.get(episode.id).episode.fix == "Restart"
    assert local.payload(episode.id).state == "erased"
    with pytest.raises(NotFound):
        local.graph.get("person:zelda")
    assert local.graph.facts("db:orders") == []


def test_a_scrub_clears_the_stale_copies_that_page_splits_leave(tmp_path):
    chance, path = random.Random(3), tmp_path / "store.db"
    names = [f"{chance.getrandbits(60):x}" for _ in range(4000)]
    with closing(sqlite.SqliteDatabase(path)) as database, database.transaction("write") as db:
        db.create(Table("names", "name TEXT, number INTEGER", key="name, number"))
        for name in names:
            db.insert("names", (name * chance.randint(1, 20), 1))
        for name in names[::2]:
            db.query("DELETE FROM names WHERE name >= ? AND name < ?", name, name + "z")

    def left():
        files = everything_in(path)
        return [name for name in names[::2] if name.encode() in files]

    if not left():
        pytest.skip("this SQLite leaves no stale copies")
    with closing(sqlite.SqliteDatabase(path)) as database:
        database.scrub(1)
        assert left() == []


def test_a_bundle_loses_the_erased_line_and_its_hash_and_keeps_the_rest(local, target):
    note = local.remember("The vault phrase is xylophone", about="db:orders")
    local.remember("The pool holds fifty", about="db:orders")
    bundle = local.dispatch("worker", "Check the orders", about="db:orders", idempotency_key="k")
    local.write_back("Checked", bundle=bundle.id, learned=["I read that: The vault phrase is xylophone."])
    with local.batch():
        local.erase(note.id, reason="secret")
    after = local.ledger.bundle(bundle.id)
    expected = ["[erased]" if note.id in line else line for line in bundle.text.splitlines()]
    assert (after.text.splitlines(), after.sha256) == (expected, None)
    assert not any(secret in everything_in(target) for secret in (b"xylophone", bundle.sha256.encode()))


def test_erasing_an_entity_revives_no_setting_that_was_replaced_by_one_about_it(target):
    class Route(Model):
        to: str

    routes, session = Setting("routes", Route), open_session(target, Principal("admin"), embedder=None)
    with closing(session.store):
        with session.write() as tx:
            routes.put(tx, Route(to="old"))
            routes.put(tx, Route(to="team:new"), about=[mention(tx, "team:new")])
        Memory(LocalTransport(session)).erase("team:new", reason="asked")
        with session.read() as view:
            assert routes.get(view) is None


def test_a_dry_run_lists_what_goes_and_changes_nothing(mem):
    note = mem.remember("Dana lives at 12 Elm Street")
    dispute = mem.annotate(note.id, "disputed", reason="It is 14")
    position = mem.position()
    plan = mem.erase(note.id, reason="asked", dry_run=True)
    assert (plan.id, [one.id for one in plan.erased], mem.position()) == (None, [note.id, dispute.id], position)
    assert mem.erase(note.id, reason="asked").erased == plan.erased
    first, _, drop = mem.history(note.id)
    assert (first.status, first.text, drop.kind, drop.text[-7:]) == ("erased", "[erased]", "drop", ": asked")
    assert mem.recall("Dana", known_at=position).hits == []
    assert mem.ledger.verify().erased >= 2
    assert mem.erase(note.id, reason="again").id is None


def test_drafts_and_verbatim_copies_go_and_what_only_derives_is_listed(mem):
    draft = mem.remember("The door code is 4711")
    note = mem.edit(draft.id, 'The door code is "4712"')
    copy = mem.graph.state("site:hq", "access", value='The door code is "4712"', evidence=note.id)
    inference = mem.graph.state("site:hq", "locked", value=True, evidence=note.id)
    cleaned = mem.edit(note.id, "Ask reception for the door code")
    twin = mem.remember("The door code is 4711", about="site:annex")
    erasure = mem.erase(note.id, reason="secret")
    assert {one.id for one in erasure.erased} == {draft.id, note.id, copy.id}
    assert {one.id for one in erasure.kept} == {inference.id, cleaned.id, twin.id}
    assert {one.id for one in mem.erase(note.id, reason="all", with_derived=True).erased} == {inference.id, cleaned.id}


def test_an_erasure_revives_nothing(mem):
    mem.graph.state("db:orders", "owned_by", "team:old", valid_from="2026-01-01")
    mem.graph.state("db:orders", "owned_by", "team:new", valid_from="2026-02-01")
    mem.remember("limit is 50", key="limit")
    mem.erase(mem.remember("limit is 80", key="limit").id, reason="asked")
    mem.erase("team:new", reason="asked")
    assert (mem.graph.facts("db:orders"), mem.notes()) == ([], [])


def test_erasure_needs_an_admin_a_reason_and_something_erasable(mem):
    note = mem.remember("text")
    with pytest.raises(Forbidden):
        mem.acting_as("olga", role="operator").erase(note.id, reason="asked")
    with pytest.raises(InvalidInput, match="reason"):
        mem.erase(note.id, reason=" ")
    with pytest.raises(NotFound):
        mem.erase("person:nobody", reason="asked")
    with pytest.raises(InvalidInput, match="rely on it"):
        mem.erase(mem.ledger.rotate().id, reason="asked")


@pytest.mark.parametrize("held", ["note", "entity", "linked entity"])
def test_a_legal_hold_stops_erasure_until_it_is_released(mem, held):
    mem.graph.link("customer:acme", "customer:acme-ltd")
    note = mem.remember("Acme was overcharged", about="customer:acme")
    target = {"note": note.id, "entity": "customer:acme", "linked entity": "customer:acme-ltd"}[held]
    hold = mem.hold(target, reason="case 31")
    assert [(one.target, one.reason) for one in mem.holds()] == [(target, "case 31")]
    for doomed in note.id, "customer:acme":
        with pytest.raises(Conflict, match=hold.id):
            mem.erase(doomed, reason="asked")
    mem.release(target, reason="settled")
    assert mem.holds() == []
    assert mem.erase("customer:acme", reason="asked").id


def test_a_long_reader_delays_the_scrub_and_the_result_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_WAIT_FOR_READERS_SECONDS", 0)
    path = tmp_path / "store.db"
    with watchkeep.open(path, embedder=None) as memory:
        note = memory.remember("xylophone")
        with closing(sqlite3.connect(path)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM parts").fetchall()
            assert "retention run" in memory.erase(note.id, reason="asked").degraded[0]
            assert "erased text" in memory.status().degraded[0]
            with pytest.raises(Unavailable, match="the batch is committed"), memory.batch():
                memory.erase(memory.remember("marimba").id, reason="asked")
        memory.retention.run()
        assert memory.status().degraded == []
        assert b"xylophone" not in everything_in(path)


def test_credentials_are_masked_before_the_write(local, target):
    note = local.remember("Use postgresql://app:hunter22@db/shop")
    fact = local.graph.state("db:shop", "login", value={"user": "app", "password": "letmein"})
    episode = local.episodes.open("Leak", payload=b"\xff password=opensesame \xfe")
    assert (note.masked, fact.masked, episode.masked) == (["password"],) * 3
    assert fact.value == {"user": "app", "password": "[masked:password]"}
    assert local.payload(episode.id).content == b"\xff password=[masked:password] \xfe"
    assert not any(secret in everything_in(target) for secret in (b"hunter22", b"letmein", b"opensesame"))


def test_forgetting_on_the_command_line(cli):
    note = cli("remember", "Dana's address", "--about", "person:dana", "--json").json()["id"]
    assert cli("erase", "person:dana").code != 0
    assert cli("hold", "dana", "--reason", "case 31").code == 0
    assert "case 31" in cli("holds").out
    assert "legal hold" in cli("erase", note, "--reason", "asked").err
    assert cli("release", "dana", "--reason", "settled").code == 0
    assert cli("erase", "dana", "--reason", "asked", "--dry-run").out.startswith("Would erase")
    assert note in cli("erase", "dana", "--reason", "asked").out
    assert "[erased]" in cli("history", note).out


@pytest.mark.parametrize("erased", ["entity", "records"])
def test_what_an_agent_repeats_from_its_bundle_goes_with_the_source(local, target, erased):
    local.graph.state("service:api", "depends_on", "db:crm")
    fact = local.graph.state("db:crm", "contact", value="ring the xylophone desk")
    episode = local.episodes.open("It was slow", about="db:crm")
    local.episodes.close(episode.id, "succeeded", fix="Retune the marimba")
    bundle = local.dispatch("bot", "Why is it slow?", about="service:api")
    learned = ["If stuck, ring the xylophone desk", "Last time: Retune the marimba", "Mondays are busy"]
    local.write_back("Done", bundle=bundle.id, learned=learned)
    for source in ["db:crm"] if erased == "entity" else [fact.id, episode.id]:
        local.erase(source, reason="a request")
    assert [word for word in (b"xylophone", b"marimba") if word in everything_in(target)] == []
    assert [note.text for note in local.notes()] == ["Mondays are busy"]


def test_an_erased_bundle_takes_its_task_out_of_the_mission(local, target):
    local.erase(local.dispatch("bot", "Tune the xylophone").id, reason="a request")
    assert b"xylophone" not in everything_in(target)


@pytest.mark.parametrize(
    ("name", "mentions", "others"),
    [
        ("Dana Whitlock", ["DANA  whitlock", "> Dana\r\n> Whitlock", "_Dana\u00a0Whitlock_"], ["Dana Whitlocke"]),
        (
            "Bob",
            ["ask bob.", "Bob's desk", "Al/Bob/Cy", "bob@example.com", "担当はBobです"],
            ["Bobsleigh", "kebob", "bob_v2"],
        ),
        ("José Groß", ["JOSE GROSS", "Jose\u0301 Groß"], ["Josef Groß"]),
        ("山田 太郎", ["担当は山田太郎です", "山田太\n郎さん"], ["山田次郎"]),
        (
            "Dana Müller",
            ["Müller, Dana left", "Dana Mueller", "MUELLER Dana", "dana.mueller@example.com"],
            ["Dana Miller", "Dana Müllerson"],
        ),
        ("Mueller, Manuel", ["Manuel Müller", "Mueller, Manuel"], ["Manuela Müller"]),
        ("Søren A. Holm", ["Soeren Holm", "Holm, Soren"], ["Soren Holmes"]),
        ("Pat O'Brien", ["Pat O\u2019Brien is ill", "O'Brien, Pat"], ["Pat Brien"]),
        ("김철수", ["김철수는 휴가 중"], ["김철호"]),
    ],
)
def test_a_name_is_found_however_it_is_written(tmp_path, name, mentions, others):
    with watchkeep.open(tmp_path / "store.db", embedder=None) as memory:
        memory.graph.put("person:p1", name=name)
        expected = set()
        for text in mentions + others:
            written = [
                memory.remember(text),
                memory.graph.state("db:orders", "remark", value={"said": f"first\n{text}"}),
                memory.episodes.open("Slow", payload=json.dumps({"body": json.dumps(f"first\n{text}")})),
            ]
            expected |= {one.id for one in written if text in mentions}
        erasure = memory.erase("person:p1", reason=f"asked: {mentions[0]}")
        assert {one.id for one in erasure.kept} == expected
        assert "[erased]" in memory.history(erasure.id)[0].text


def test_an_id_goes_in_any_case_unless_that_is_another_entitys(local):
    for entity in "person:zelda", "account:001A", "account:001a":
        local.graph.put(entity)
    local.remember("Ask Person:Zelda")
    local.remember("Bill account:001A")
    twin = local.remember("Bill account:001a")
    local.erase("person:zelda", reason="asked")
    assert twin.id in [one.id for one in local.erase("account:001A", reason="asked").kept]
    assert [note.id for note in local.notes()] == [twin.id]
    assert keeps_out(local, "account:001A", "account:001a") == ["account:001A"]


@pytest.mark.parametrize(
    ("erased", "other"),
    [("person:王伟", "person:王伟明"), ("客户:华星", "大客户:华星"), ("person:dana", "person:dana+1")],
)
def test_an_entity_whose_id_holds_the_erased_one_keeps_its_records(local, erased, other):
    for entity in erased, other:
        local.graph.put(entity)
    local.import_rules.set(entities=[{"id": other, "domain": "hr"}])
    own = local.remember(f"{other} owns billing", about=other)
    both = local.remember(f"{other} works with {erased}")
    assert own.id in [one.id for one in local.erase(erased, reason="asked").kept]
    assert [local.note(one.id).text for one in (own, both)] == [own.text, "[erased]"]
    assert [rule.id for rule in local.import_rules.get().entities] == [other]


def test_a_record_that_holds_a_persons_address_or_number_is_listed(local):
    telling = {"email": "dm@corp.example", "phone": "+49 170 1234567", "home": "12 Elm Street", "post": "Hauptstraße 5"}
    common = {"tier": "gold", "joined": "2026-01-05", "level": "L4", "title": "Head of Sales"}
    notes = {}
    for predicate, value in (telling | common).items():
        local.graph.state("person:p1", predicate, value=value)
        notes[local.remember(f"Seen: {value} again").id] = predicate
    erasure = local.erase("person:p1", reason="dm@corp.example asked")
    assert {notes[one.id] for one in erasure.kept} == telling.keys()
    assert "dm@" not in local.history(erasure.id)[0].text


@pytest.mark.parametrize("erased", ["person", "note"])
def test_an_erased_line_stays_out_under_another_heading(local, tmp_path, erased):
    file = tmp_path / "MEMORY.md"
    local.graph.put("person:w", name="Wim Quast")
    file.write_text("# People\n- Wim Quast is ill\n")
    local.import_file(file)
    local.erase("person:w" if erased == "person" else local.notes()[0].id, reason="asked")
    file.write_text("# Team\n- Wim Quast is ill\n- The office is closed\n")
    local.import_file(file)
    assert [note.text for note in local.notes()] == ["Team: The office is closed"]


def test_erasure_takes_only_the_rules_that_name_the_entity(local, target):
    others = [{"id": "service:pay*", "domain": "hr"}, {"id": "service:pay-*", "criticality": 0.5}]
    local.import_rules.set(entities=[{"id": "service:pay", "criticality": 0.1}])
    local.import_rules.set(entities=[{"id": "Service:Pay", "criticality": 1}, *others])
    local.graph.put("service:pay")
    local.erase("service:pay", reason="asked")
    assert [rule.model_dump(exclude_defaults=True) for rule in local.import_rules.get().entities] == others
    assert b'service:pay"' not in everything_in(target).lower()


def keeps_out(memory, *texts):
    with memory._transport.session.read() as view:
        return [text for text in texts if was_erased(view, text)]


def test_what_was_erased_is_recognised_until_it_is_let_back(local, tmp_path):
    local.graph.put("person:zelda", aliases=["zq@example.com"])
    local.erase("person:zelda", reason="asked")
    local.erase(local.remember("The door code is 4711").id, reason="secret")
    local.erase(local.graph.state("site:hq", "phone", value=555).id, reason="secret")
    texts = ["person:zelda", "ZQ@example.com", "the door code\nis 4711", fact_text("site:hq", "phone", 555)]
    local.remember("A mention does not let it back", about="person:zelda")
    local.export(tmp_path / "export.jsonl")
    with watchkeep.open(tmp_path / "restored.db", embedder=None) as restored:
        restored.import_file(tmp_path / "export.jsonl")
        assert keeps_out(restored, *texts, "person:zelda2") == texts
    local.graph.put("person:zelda")
    local.readmit("The door code is 4711")
    assert keeps_out(local, *texts) == [texts[1], texts[3]]
    with pytest.raises(NotFound):
        local.readmit("The door code is 4711")


def test_a_line_that_named_an_erased_entity_stays_out_until_the_entity_is_readmitted(local, tmp_path):
    lines = ["Call person:zelda on 555-0100", "Zelda Quux has the spare key", "Restart the pool"]
    (runbook := tmp_path / "runbook.md").write_text("".join(f"- {line}\n" for line in lines))
    local.graph.put("person:zelda", name="Zelda Quux", aliases=["zq@example.com"])
    local.import_file(runbook)
    local.erase("person:zelda", reason="asked")
    local.import_file(runbook)
    assert [note.text for note in local.notes()] == lines[2:]
    local.readmit("person:zelda")
    local.import_file(runbook)
    assert ({note.text for note in local.notes()}, keeps_out(local, "zq@example.com")) == (set(lines), [])


@pytest.mark.skipif(not postgres.URL, reason=postgres.SKIPPED)
def test_postgres_loses_its_dead_rows_and_the_result_says_what_remains():
    # A server of its own, as another test's open snapshot would keep the dead rows.
    with (
        postgres.Server() as server,
        watchkeep.open(target := f"{server.url}?schema=own", embedder=None) as memory,
        raw(target) as run,
    ):
        note = memory.remember("xylophone")
        assert "write-ahead log" in memory.erase(note.id, reason="asked").degraded[0]
        run("CHECKPOINT")
        files = run(
            "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class"
            " WHERE relnamespace = current_schema()::regnamespace"
        )
    assert not any(b"xylophon" in content for (content,) in files)


def test_repeating_an_erasure_that_was_killed_clears_the_files(tmp_path, monkeypatch):
    def killed(store):
        raise KeyboardInterrupt

    with watchkeep.open(path := tmp_path / "store.db", embedder=None) as memory:
        memory.remember("Brumwick likes tea", about="person:brumwick")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("watchkeep.upkeep.erasing._clear_files", killed)
            memory.erase("person:brumwick", reason="left")
        assert memory.status().degraded
        with pytest.raises(watchkeep.NotFound):
            memory.erase("person:brumwick", reason="left")
        assert not memory.status().degraded
        assert b"rumwick" not in everything_in(path)
