"""Folders, includes, limits, failures and the command."""

import gzip
import io
import json
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import watchkeep
from tests.support.imports import edges, manifest, model, stream, write
from watchkeep.core import limits
from watchkeep.importers import files as parsers
from watchkeep.importers import items
from watchkeep.importers.source import Format

MANIFEST = json.dumps(manifest(1, model("a"), model("b", "a")))
LAUGHS = "services:\n  a0: &a0 {x: y}\n" + "".join(
    f"  a{n + 1}: &a{n + 1} {{k: [{f'*a{n},' * 9}]}}\n" for n in range(9)
)
HOSTS = Format("hosts", lambda source: source.head.startswith("hosts:"), lambda source: [items.Entity("host:a", "a")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (MANIFEST[:-20], "cut short"),
        (gzip.compress(MANIFEST.encode())[:-20], "cut short"),
        ('{"name": "left-pad"}', "no format"),
        ("// exported today\n" + MANIFEST, "comment"),
        ('timestamp,value\n2026-01-01,"1', "line 2: the row is cut short"),
        (bytes(range(256)), "not text"),
        ('{"a":' * 101 + "1" + "}" * 101, "100 levels"),
        ('{"a":' * 5000, "100 levels"),
        ("services:\n  a: " + "[" * 5000 + "]" * 5000, "100 levels"),
        (LAUGHS, "aliases expanded"),
        ("services:\n  a: &a {b: *a}", "refers to itself"),
        ("services:\n  a: {extends: a}", "extends itself"),
        (json.dumps(manifest(1, model("a"), model("b", depends_on=7))), "model.shop.b: depends_on"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
@pytest.mark.parametrize("target", ["sqlite"], indirect=True)
def test_a_bad_file_gets_one_message_and_leaves_nothing(local, tmp_path, content, message):
    position = local.position()
    with pytest.raises(watchkeep.InvalidInput, match=f"input: .*{message}"):
        local.import_file(write(tmp_path / "input", content))
    assert local.position() == position


def test_the_size_limit_applies_after_decompression(local, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_BYTES", limits.MIB)
    with pytest.raises(watchkeep.InvalidInput, match="1 MiB"):
        local.import_file(io.BytesIO(gzip.compress(b" " * 2 * limits.MIB)))


def test_a_file_that_fails_late_leaves_nothing_and_the_others_go_on(local, tmp_path):
    lines = "".join(json.dumps({"service": "api", "kind": "deploy", "id": n}) + "\n" for n in range(2001))
    write(tmp_path / "in/changes.jsonl", lines + '{"service": ')
    write(tmp_path / "in/manifest.json", MANIFEST)
    write(tmp_path / "in/package.json", {"name": "left-pad"})
    report = local.import_file(tmp_path / "in")
    assert [Path(file.file).name for file in report.failed] == ["changes.jsonl"]
    assert report.skipped == 1
    assert [entity.id for entity in local.graph.entities()] == ["model:shop.a", "model:shop.b"]


def test_includes_stay_within_the_folder(local, tmp_path):
    outside = write(tmp_path / "outside.yaml", "services:\n  secret: {}\n")
    write(tmp_path / "app/parts/db.yaml", "services:\n  db: {}\n")
    (tmp_path / "app/link.yaml").symlink_to(outside)
    includes = ["parts/db.yaml", "../outside.yaml", "link.yaml", "https://example.com/c.yaml", "compose.yaml"]
    path = write(
        tmp_path / "app/compose.yaml",
        {"include": includes, "services": {"web": {"extends": {"file": "../outside.yaml", "service": "secret"}}}},
    )
    for given in (path, path.parent):
        report = local.import_file(given)
        assert [entity.id for entity in local.graph.entities()] == ["service:db", "service:web"]
        assert report.skipped == 4


def test_compose_merges_as_compose_does_and_keeps_no_environment(local, tmp_path):
    base = """x-common: &common
  depends_on: [db]
  environment: {GREETING: hunter2}
services:
  web: {<<: *common, links: ["cache:redis"]}
  job: {<<: *common}
  cron: {extends: web}
  api: {depends_on: {db: {condition: service_healthy}, cache: {}}}
"""
    override = """services:
  web: {depends_on: !override [api]}
  job: {depends_on: !reset []}
  api: {depends_on: {cache: !reset null}}
"""
    write(tmp_path / "app/compose.yaml", base)
    write(tmp_path / "app/compose.override.yaml", override)
    local.import_file(tmp_path / "app")
    found = [">".join(edge).replace("service:", "") for edge in edges(local)]
    assert found == ["api>db", "cron>cache", "cron>db", "web>api", "web>cache"]
    with local._transport.session.read() as view:
        assert b"hunter2" not in b"".join(view.db.column("SELECT body FROM parts"))


def test_an_undated_file_takes_the_callers_time_and_records_its_line(local, tmp_path):
    path = write(tmp_path / "stack.yml", "services:\n  db: {}\n  web:\n    depends_on: [db]\n")
    assert local.import_file(path, at="2026-02-01").remarks == ["the file gives no time, so --at (2026-02-01) is used"]
    (fact,) = local.graph.facts()
    assert (fact.valid_from.month, fact.origin, fact.source) == (2, str(path.resolve()), "system")
    with local._transport.session.read() as view:
        assert view.record(fact.id).json("place") == {"file": str(path), "line": 3}


def test_an_idempotency_key_replays_the_report(local, tmp_path):
    path = write(tmp_path / "manifest.json", MANIFEST)
    assert [local.import_file(path, idempotency_key="k").added for _ in range(2)] == [3, 3]


def test_another_package_adds_a_format(local, monkeypatch):
    monkeypatch.setitem(sys.modules, "hosts_plugin", sys.modules[__name__])
    monkeypatch.setattr(parsers, "entry_points", lambda group: [EntryPoint("hosts", "hosts_plugin:HOSTS", group)])
    monkeypatch.setattr(parsers, "formats", parsers.formats.__wrapped__)
    assert local.import_file(io.BytesIO(b"hosts: a")).files[0].format == "hosts"
    assert local.graph.get("a").entity.id == "host:a"


def test_a_dry_run_shows_the_difference_and_writes_nothing(cli, tmp_path):
    path = write(tmp_path / "manifest.json", MANIFEST)
    assert "+ model:shop.b depends_on model:shop.a" in cli("import", path, "--dry-run").out
    assert not (tmp_path / "watchkeep.db").exists()
    assert cli("import", path).out.endswith("3 added, 0 changed, 0 ended, 0 unchanged, 0 skipped.\n")
    write(path, manifest(2, model("a")))
    assert "- model:shop.b depends_on model:shop.a" in cli("import", path, "--dry-run").out
    assert cli("import", path, "--json").json()["ended"] == 2


def test_the_command_reads_standard_input_and_reports_failures(cli, tmp_path, monkeypatch):
    missing = cli("import", "nowhere.json")
    assert missing.code and "nowhere.json: no such file" in missing.err
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream(manifest(1, model("a")))))
    mixed = cli("import", "-", write(tmp_path / "empty.json", ""))
    assert mixed.code == 1 and "1 added" in mixed.out and "empty.json: the file is empty" in mixed.err
    assert "shop" in cli("origins").out


def test_rules_make_a_round_trip(cli, tmp_path):
    rules = "entities:\n- tag: gold\n  criticality: 0.9\nlabels:\n- entity: host:{instance}\n"
    assert cli("import-rules", "set", write(tmp_path / "rules.yaml", rules)).code == 0
    assert cli("import-rules", "get").out == rules


def test_an_export_is_restored(cli, tmp_path):
    cli("import", write(tmp_path / "manifest.json", MANIFEST))
    assert cli("export", "backup.jsonl").code == 0
    packed = write(tmp_path / "backup.jsonl.gz", gzip.compress((tmp_path / "backup.jsonl").read_bytes()))
    assert cli("import", packed, "--db", "new.db", "--json").json()["files"][0]["format"] == "export"
    assert "model:shop.b" in cli("graph", "entities", "--db", "new.db").out
