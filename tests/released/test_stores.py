"""What any release stored opens whole in this one. Each `format-N` folder comes from scripts/released_store.py."""

import gc
import gzip
import json
import operator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pytest

import watchkeep
from scripts import released_store
from scripts.released_store import DB, SERVICE, Letters
from tests.support.stores import everything_in, raw
from watchkeep.core import log
from watchkeep.core.operations import Listed, Read
from watchkeep.core.records import KINDS
from watchkeep.core.settings import Setting
from watchkeep.surface import OPERATIONS

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))
NEW_FORMAT = "This needs a new format: see 'Changing what is stored' in CONTRIBUTING.md."
POOL = "The pool drains during the nightly export. Größe: 日本語"
ERASED = (b"xylophone", b"marzipan", b"zelda", b"Quux")


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


def opened(target):
    return watchkeep.open(target, embedder=Letters(), clock=lambda: datetime(2026, 6, 2, tzinfo=UTC))


def unpacked(folder, tmp_path):
    (path := tmp_path / "released.db").write_bytes(gzip.decompress((folder / "store.db.gz").read_bytes()))
    return path


def exported(folder):
    manifest, *records = map(json.loads, (folder / "export.jsonl").read_bytes().splitlines())
    return manifest, records


@pytest.fixture(params=["store", "export into sqlite", "export into postgres"])
def released(request, folder, tmp_path, new_target):
    is_store = request.param == "store"
    with opened(unpacked(folder, tmp_path) if is_store else new_target(request.param.split()[-1])) as memory:
        if not is_store:
            memory.import_file(folder / "export.jsonl")
        yield memory


def test_it_verifies_and_extends_its_signed_checkpoint(released, folder):
    manifest, records = exported(folder)
    verified = released.ledger.verify(deep=True, against=manifest["checkpoint"])
    assert verified.problems == [], f"An index makes other rows than it did. {NEW_FORMAT}"
    assert verified.signed == verified.position == len(records)
    causes = [part.get("dropped") for record in records for part in record["parts"].values()]
    assert (verified.erased, verified.expired) == (causes.count("erased"), causes.count("expired"))
    assert verified.erased and verified.expired


def test_it_gives_the_answers_that_it_gave(released):
    for check in (graph, notes, episodes, watch, missions, settings):
        check(released)


def test_it_gives_them_after_a_migration_to_the_next_format(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(log, "FORMAT", log.FORMAT + 1)
    with opened(unpacked(folder, tmp_path)) as memory:
        assert memory.ledger.verify(deep=True).problems == []
        test_it_gives_the_answers_that_it_gave(memory)


def test_format_2_keeps_columns_loads_conversations_and_healthy_looks(tmp_path):
    with opened(unpacked(FOLDERS[1], tmp_path)) as memory:
        told = memory.brief("Can I drop amount from sales?").text
        assert "is used by model:shop.takings" in told and "Amounts are in cents" in told
        assert [table.entity for table in memory.watch.tables()] == ["table:visits"]
        assert "I only sign on Thursdays. (Ada Buyer, 2026-05-04)" in memory.brief("Prepare the Acme renewal").text
        unusual = memory.diagnose("Mail", signals={"service:mailer": {"logs": "started\nlost the relay"}}).unusual
        assert [line.text for line in unusual["service:mailer"] if not line.gone] == ["lost the relay"]


def graph(memory):
    found = memory.graph.get("shop.main.orders")
    assert (found.entity.id, found.entity.domain, found.linked) == (DB, "shop", ["db:orders-old"])
    assert sorted(fact.object for fact in memory.graph.facts(SERVICE, "depends_on")) == [DB, "service:cache"]
    sizes = [memory.graph.facts(DB, "pool_size", at=at) for at in ("2026-02-01", "2026-05-01", "2027-02-01")]
    assert [[fact.value for fact in facts] for facts in sizes] == [[50], [80], []]
    assert [(one.origin, one.scope, one.imports) for one in memory.origins() if one.scope == "compose"] == [
        ("production", "compose", 1)
    ]
    assert memory.graph.get(SERVICE).entity.criticality == 0.9
    assert memory.acting_as("outsider", role="operator", domains=[]).graph.facts(predicate="pool_size") == []
    with pytest.raises(watchkeep.NotFound):
        memory.graph.get("person:zelda")


def notes(memory):
    assert {note.text: note.status for note in memory.notes() if not note.speaker} == {
        POOL: "confirmed",
        "The cache needs no warming.": "disputed",
        "Failover takes a minute.": "confirmed",
        "We decided to page team:payments before any restart of db:orders.": "observed",
        "Mondays are busiest.": "observed",
        "prefs colour": "confirmed",
    }
    hit = memory.recall("the pool drains in the nightly export", kind="note").hits[0]
    assert hit.text == POOL
    draft = memory.history(hit.id)[0]
    assert (draft.text, draft.status) == ("The pool drains at midnight.", "replaced")
    assert [note.text for note in memory.notes(about=DB, known_at=draft.position)] == [draft.text]
    assert hit.id in memory.brief("Why does the pool drain?", about=DB).cited
    assert [(one.text, one.why) for one in memory.decisions(about=DB)] == [
        ("Keep the export at night.", "Traffic is lowest then.")
    ]
    assert memory.items.get(["prefs"], "colour").item.value == {"value": "green"}
    gone = {entry.status: entry.text for entry in memory.history(DB) if entry.kind == "note"}
    assert (gone["erased"], gone["expired"]) == ("[erased]", "[expired]")


def episodes(memory):
    closed, still_open = memory.episodes.find(about=DB, kind="incident")
    assert (closed.outcome, closed.fix, still_open.outcome) == ("succeeded", "Add the index", None)
    assert (closed.cause.entity, closed.cause.fault) == (DB, "missing_index")
    assert [(attempt.action, attempt.result) for attempt in closed.attempts] == [("Restart the pods", "failed")]
    assert memory.payload(closed.id).content == b"\xff\0"
    assert memory.diagnose(episode=still_open.id).hypotheses[0].precedents == [closed.id]
    assert still_open.id in [graded.episode for graded in memory.diagnoses.grades()]


def watch(memory):
    watch = memory.watch
    assert [reading.value for reading in watch.readings(DB, "rows")] == [1029, 1030, 1031]
    assert [(one.metric, one.sensitivity) for one in watch.baselines(about=DB)] == [("rows", 2)]
    assert [one.text for one in watch.expectations()] == ["Loads are late on Mondays."]
    assert [(one.kind, one.summary) for one in watch.changes(about=SERVICE)] == [("deploy", "Version 2")]
    assert [(one.name, one.status) for one in watch.checks()] == [("not_null", "pass")]
    assert [one.entity for one in watch.notices(state="acknowledged")] == ["service:cache"]
    assert "incident" in [one.action for one in watch.proposals()]


def missions(memory):
    (mission,) = memory.ledger.missions()
    chain = memory.ledger.mission(mission.id)
    assert (mission.agent, chain.write_back.summary) == ("worker", "The export holds every connection.")
    bundle = memory.ledger.bundle(chain.bundles[0].id)
    assert (POOL in bundle.text, bundle.text.splitlines().count("[erased]"), bundle.sha256) == (True, 1, None)
    (given,) = memory.ledger.knew("triage-bot").given
    assert POOL in given.text
    assert len(memory.ledger.keys()) == 2


def settings(memory):
    watch = memory.watch
    assert [rule.id for rule in memory.import_rules.get().entities] == ["service:*"]
    assert ("fix", "ask", "shop") in [(one.action, one.mode, one.domain) for one in watch.policies()]
    assert [(one.owner, one.url) for one in watch.routes()] == [("team:payments", "env:PAYMENTS_WEBHOOK")]
    named = [[one.name for one in listed] for listed in (watch.handlers(), watch.connections(), watch.monitors())]
    assert named == [["add-index"], ["warehouse"], ["order-rows"]]
    assert (watch.settings().incident_from, memory.promotion.get().authors) == (0, 3)
    assert memory.profiles.list()[0].name == "far"
    assert "weather" in [term.name for term in memory.episodes.reasons.list()]
    assert [(token.name, bool(token.revoked_at)) for token in memory.token.list()] == [("retired-bot", True)]
    kept = {rule.category: rule.keep.days for rule in memory.retention.rules() if rule.keep}
    assert kept == {"payloads": 30, "samples": 60}
    assert [(hold.target, hold.reason) for hold in memory.holds()] == [("team:payments", "case 31")]


def test_every_stored_setting_still_reads_and_every_read_without_arguments_answers(folder, tmp_path):
    sections = {setting.section: setting for setting in settings_in_the_code()}
    for section, value in stored_settings(folder):
        assert value is None or sections[section].model.model_validate(value)
    with opened(unpacked(folder, tmp_path)) as memory:
        for name, operation in OPERATIONS.items():
            needs_nothing = not any(field.is_required() for field in operation.request.model_fields.values())
            if isinstance(operation, Read | Listed) and needs_nothing and name != "diagnose":
                assert operator.attrgetter(name)(memory)().position == memory.position(), name


def test_it_takes_further_writes_and_a_new_key(released, folder):
    size = released.position()
    # An export has a keyed write's key, but no longer its result.
    with suppress(watchkeep.Conflict):
        released.graph.state(SERVICE, "depends_on", DB, valid_from="2026-01-01", idempotency_key="edge")
    assert released.position() == size, "a call that the earlier release answered is not done again"
    note = released.remember("The replica lags on Fridays.", about=DB)
    assert released.recall("replica lags").hits[0].id == note.id
    assert released.ledger.checkpoint().degraded, "the private key is not among the files"
    key = released.ledger.rotate().key
    assert watchkeep.check_receipt(released.ledger.receipt(note.id).text, key).record.parts["text"] == note.text
    released.release("team:payments", reason="closed")
    released.erase(released.recall(POOL, kind="note").hits[0].id, reason="asked")
    assert released.ledger.verify(deep=True, against=exported(folder)[0]["checkpoint"]).problems == []


def test_the_receipt_verifies_offline(folder):
    receipt, key = ((folder / name).read_text("utf-8") for name in ("receipt.tlog-proof", "public-key.txt"))
    checked = watchkeep.check_receipt(receipt, key)
    bundle = checked.record
    assert (checked.size, bundle.kind, bundle.author) == (exported(folder)[0]["size"], "bundle", "admin")
    assert bundle.parts["task"] == "Why does the pool drain?"
    assert any(POOL in line for line in bundle.parts.values())
    assert set(bundle.absent.values()) == {"erased"}


def test_the_files_hold_no_private_key_and_nothing_that_was_erased(folder, tmp_path):
    assert {file.name for file in folder.iterdir()} == {
        "store.db.gz", "export.jsonl", "receipt.tlog-proof", "public-key.txt",
    }  # fmt: skip
    content = everything_in(unpacked(folder, tmp_path)) + (folder / "export.jsonl").read_bytes()
    assert [word for word in (b"PRIVATE+KEY", *ERASED) if word in content] == []


def test_once_opened_it_has_the_tables_of_a_new_store(folder, tmp_path):
    def tables(path):
        opened(path).close()
        with raw(path) as run:
            return dict(run("SELECT name, sql FROM sqlite_master"))

    assert tables(unpacked(folder, tmp_path)) == tables(tmp_path / "new.db"), f"A table has changed. {NEW_FORMAT}"


def test_what_no_released_format_holds_is_written_under_a_new_one():
    newest = FOLDERS[-1]
    assert newest.name == f"format-{log.FORMAT - 1}" or contents(newest) == writable(), NEW_FORMAT


def test_the_script_still_writes_all_of_it(tmp_path):
    assert released_store.write_files(tmp_path) == log.FORMAT
    assert contents(tmp_path) == writable(), "Add it to scripts/released_store.py."


def contents(folder):
    kinds = {json.loads(record["header"])["kind"] for record in exported(folder)[1]}
    return kinds | {f"setting {section}" for section, _ in stored_settings(folder)}


def stored_settings(folder):
    for record in exported(folder)[1]:
        if "text" in (setting := record["parts"].get("setting", {})):
            yield json.loads(record["parts"]["core"]["text"])["data"]["section"], json.loads(setting["text"])["value"]


def settings_in_the_code():
    found = [one for one in gc.get_objects() if type(one) is Setting]
    return [setting for setting in found if setting.model.__module__.startswith("watchkeep.")]


@cache
def writable():
    only_read = {"call", "upgrade"}
    return set(KINDS) - only_read | {f"setting {setting.section}" for setting in settings_in_the_code()}
