"""A newer snapshot ends what it omits, within its origin, and never what a person said."""

import pytest

import watchkeep
from tests.support.imports import component, dataset, edges, manifest, model, run_event, stream, write
from watchkeep.feeds.changes import read_changes
from watchkeep.feeds.checks import latest_checks

A, B, C = "model:shop.a", "model:shop.b", "model:shop.c"


def read(memory, function):
    with memory._transport.session.read() as view:
        return function(view)


def events(memory):
    return read(memory, lambda view: [(view.names.text(c.entity), c.kind, c.summary) for c in read_changes(view)])


def test_a_target_folder_gives_checks_on_models(local, formats):
    local.import_file(formats / "dbt/v12_captured_failures")
    checks = read(local, lambda view: {(view.names.text(c.entity), c.name): c for c in latest_checks(view)})
    assert {key: check.status for key, check in checks.items() if check.status != "pass"} == {
        ("model:shop.stg_payments", "run"): "error",
        ("model:shop.stg_orders", "unique_stg_orders_id"): "fail",
        ("model:shop.stg_customers", "not_null_stg_customers_email"): "warn",
        ("model:shop.revenue", "run"): "skipped",
        ("exposure:shop.board_dashboard", "run"): "skipped",
        ("source:shop.raw.raw_customers", "freshness"): "warn",
        ("source:shop.raw.raw_payments", "freshness"): "fail",
        ("source:shop.raw.raw_empty", "freshness"): "fail",
        ("source:shop.raw.raw_missing", "freshness"): "unchecked",
    }
    assert checks["source:shop.raw.raw_empty", "freshness"].message == "the table is empty"
    assert local.graph.get("shop.main.stg_customers").owner == "team:Growth"


def test_lineage_passes_through_semantic_models(local, formats):
    local.import_file(formats / "dbt/v12_bouncer_dbt2/manifest.json")
    (parent,) = local.graph.facts("metric:dbt_bouncer_test_project.total_order_amount", "depends_on")
    assert parent.object.startswith("model:")


def test_a_newer_manifest_ends_what_it_omits(local):
    local.import_file(stream(manifest(1, model("a"), model("b", "a"), model("c", "b"))))
    report = local.import_file(stream(manifest(2, model("a"), model("b"))))
    assert (report.added, report.ended, report.unchanged) == (0, 3, 2)
    assert edges(local) == []
    assert edges(local, at="2026-05-01T12:00") == [(B, A), (C, B)]
    assert local.graph.get(C).entity.retired_at.day == 2

    local.import_file(stream(manifest(3, model("a"), model("b"), model("c", "b"))))
    assert edges(local) == [(C, B)]
    assert local.graph.get(C).entity.retired_at is None


def test_an_older_manifest_undoes_nothing_even_when_the_newest_changed_nothing(local):
    for day in (1, 3):
        local.import_file(stream(manifest(day, model("a"), model("b", "a"))))
    position = local.position()
    report = local.import_file(stream(manifest(2, model("c"))))
    assert "newer snapshot" in report.skips[0].reason
    assert local.position() == position


def test_another_origin_ends_nothing(local):
    both = model("a", owner="data"), model("b", "a", owner="data")
    local.import_file(stream(manifest(1, *both)))
    local.import_file(stream(manifest(2, *both)), origin="dev")
    assert edges(local) == [(B, A)]
    local.import_file(stream(manifest(3, both[0])), origin="dev")
    assert edges(local) == [(B, A)]
    found = local.graph.get(B)
    assert (found.owner, found.entity.retired_at) == ("team:data", None)


def test_changes_of_schema_code_and_owner_are_events(local):
    local.import_file(stream(manifest(1, model("a", owner="data", columns=["id", "total"]))))
    local.import_file(stream(manifest(2, model("a", owner="finance", columns=["ID", "cents"], checksum="new"))))
    assert events(local) == [
        (A, "schema", "columns changed: added cents; removed total"),
        (A, "rewritten", "its code changed"),
        (A, "owner", "owner changed from team:data to team:finance"),
    ]
    assert edges(local, "owned_by") == [(A, "team:finance")]


def test_what_a_person_said_stands(local):
    nodes = model("a", owner="data"), model("b", "a"), model("c", "a")
    local.import_file(stream(manifest(1, *nodes)))
    first, second = local.graph.facts(predicate="depends_on")
    local.graph.end(first.id, valid_to="2026-05-01T12:00")
    local.annotate(second.id, "retracted", reason="wrong")
    local.graph.put(A, name="Orders", criticality=0.9)
    local.graph.state(A, "owned_by", "team:platform", valid_from="2026-05-01T12:00")
    local.import_file(stream(manifest(2, model("a", owner="finance"), *nodes[1:])))
    assert edges(local) == []
    found = local.graph.get(A)
    assert (found.entity.name, found.entity.criticality, found.owner) == ("Orders", 0.9, "team:platform")


def test_notes_follow_a_rename(local):
    local.import_file(stream(manifest(1, model("a", checksum="same"))))
    note = local.remember("Backfills take an hour.", about=A)
    local.import_file(stream(manifest(2, model("b", checksum="same"))))
    assert [hit.id for hit in local.recall("backfills", about=B).hits] == [note.id]


@pytest.mark.parametrize("order", [1, -1])
def test_an_exact_identifier_links_two_systems_until_someone_undoes_it(local, order):
    files = [manifest(1, model("a")), run_event("01T10:00", outputs=[dataset("SHOP.main.a"), dataset("shop.main.a1")])]
    for document in files[::order]:
        local.import_file(stream(document))
    assert local.graph.get(A).linked == ["dataset:postgres://db/SHOP.main.a"]
    local.graph.unlink(A, "dataset:postgres://db/SHOP.main.a")
    local.import_file(stream(manifest(2, model("a", columns=["id"]))))
    assert local.graph.get(A).linked == []


def test_an_identifier_that_two_datasets_have_links_nothing(local):
    local.import_file(stream(manifest(1, model("a"))))
    report = local.import_file(stream(run_event("01T10:00", outputs=[dataset("shop.main.a", n) for n in "xy"])))
    assert local.graph.get(A).linked == []
    assert "graph link" in report.remarks[0]


def test_a_component_is_the_service_of_its_name(local, tmp_path):
    local.import_file(stream(component("checkout", owner="shop")))
    local.import_file(write(tmp_path / "compose.yaml", "services:\n  checkout: {}\n"))
    assert local.graph.get("service:checkout").owner == "team:shop"
    assert local.graph.get("checkout").linked


def test_run_events_merge_and_a_late_one_undoes_nothing(local):
    def run(time, owner, *columns):
        table = dataset("t", schema={"fields": [{"name": column} for column in columns]})
        return run_event(time, run=time, outputs=[table], ownership={"owners": [{"name": owner}]})

    for event in run("01T10:00", "team:a", "id"), run("03T10:00", "team:c", "id", "x"), run("02T10:00", "user:b", "y"):
        local.import_file(stream(event))
    owners = [edges(local, "owned_by", at=f"2026-05-0{day}T12:00")[0][1:] for day in (1, 2, 3)]
    assert owners == [("team:a",), ("person:b",), ("team:c",)]
    assert [summary for _, kind, summary in events(local) if kind == "schema"] == ["columns changed: added x"]


def test_files_under_one_origin_are_one_snapshot(local, tmp_path, clock):
    for name in "ab":
        write(tmp_path / "catalog" / f"{name}.json", component(name, dependsOn=["resource:db"]))
    local.import_file(tmp_path / "catalog", origin="catalog")
    assert len(edges(local)) == 2
    clock.advance(hours=1)
    write(tmp_path / "catalog/a.json", '{"apiVersion": "backst')
    assert local.import_file(tmp_path / "catalog", origin="catalog").ended == 0
    (tmp_path / "catalog/a.json").unlink()
    local.import_file(tmp_path / "catalog", origin="catalog")
    assert edges(local) == [("component:b", "resource:db")]


def test_a_file_that_leaves_its_folder_is_ended(mem, tmp_path, clock):
    for name in "ab":
        write(tmp_path / "catalog" / f"{name}.json", component(name, dependsOn=["resource:db"]))
    mem.import_file(tmp_path / "catalog")
    clock.advance(hours=1)
    (tmp_path / "catalog/a.json").unlink()
    assert mem.import_file(tmp_path / "catalog").ended == 2
    assert edges(mem) == [("component:b", "resource:db")]
    position = mem.position()
    clock.advance(hours=1)
    mem.import_file(tmp_path / "catalog")
    assert mem.position() == position


def test_an_origin_is_overdue_against_its_own_rhythm(local):
    for day in (1, 2, 3, 4):
        local.import_file(stream(manifest(day, model("a"), model("b", "a"))))
    assert not local.origins(at="2026-05-05T09:00")[0].overdue
    (origin,) = local.origins(at="2026-05-08T06:00")
    assert origin.warning == "shop is overdue: last imported 4 days ago, usually every 24 hours"
    assert "overdue" in local.brief("Check it", about=A).text
    assert "overdue" in local.status().model_dump_json()
    local.annotate(origin.record, "retracted", reason="the project is closed")
    assert not local.origins()[0].overdue


def test_rules_place_entities_and_hide_them(local):
    rules = [{"path": "models/a*", "domain": "finance"}, {"tag": "GOLD", "criticality": 0.9}]
    local.import_rules.set(entities=rules)
    local.import_file(stream(manifest(1, model("a", tags=["gold"]), model("b", "a"))))
    placed = {entity.id: (entity.domain, entity.criticality) for entity in local.graph.entities()}
    assert placed == {A: ("finance", 0.9), B: (None, None)}
    outsider = local.acting_as("outsider", role="operator", domains=[])
    assert (edges(outsider), list(outsider.origins())) == ([], [])
    with pytest.raises(watchkeep.Forbidden):
        outsider.import_file(stream(manifest(2, model("a"))))
    with pytest.raises(watchkeep.InvalidInput, match="sets a domain"):
        local.import_rules.set(entities=[{"tag": "gold"}])


def test_erasing_an_entity_takes_its_profile(local):
    local.import_file(stream(manifest(1, model("a", description="a very secret plan"), model("b", "a"))))
    local.erase(A, reason="asked to")
    kept = read(local, lambda view: b"".join(filter(None, view.db.column("SELECT body FROM parts"))))
    assert b"secret plan" not in kept and b"shop.main.a" not in kept and b"shop.main.b" in kept
    assert local.import_file(stream(manifest(2, model("b")))).added == 0


def test_a_dbt_owner_is_a_team_unless_it_is_written_as_a_person(local, tmp_path):
    models = model("a", owner="Growth"), model("b", owner="person:dana"), model("c", owner="team:data")
    local.import_file(write(tmp_path / "manifest.json", manifest(1, *models)))
    assert [owner.casefold() for _, owner in edges(local, "owned_by")] == ["team:growth", "person:dana", "team:data"]
