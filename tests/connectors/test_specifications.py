"""What other systems' documentation allows, and the sample files do not show."""

import pytest

import watchkeep
from tests.support.imports import component, edges, manifest, model, run_event, stream, write


def test_compose_depends_on_what_lends_it_volumes_or_a_network(local, tmp_path):
    base = """services:
      app: {volumes_from: ["data:ro", "container:outside"], network_mode: "service:vpn"}
      job: {network_mode: "service:vpn"}
      data: {network_mode: host}
      vpn: {}
    """
    write(tmp_path / "project/compose.yaml", base)
    write(tmp_path / "project/compose.override.yml", "services:\n  job: {network_mode: bridge}\n")
    local.import_file(tmp_path / "project")
    assert edges(local) == [("service:app", "service:data"), ("service:app", "service:vpn")]


@pytest.mark.parametrize(
    ("attributes", "peer"),
    [
        ({"service.peer.name": "billing"}, "service:billing"),
        ({"peer.service": "billing"}, "service:billing"),
        ({"messaging.system": "kafka", "messaging.destination.name": "orders"}, "queue:orders"),
        ({"messaging.system": "kafka", "messaging.destination": "orders"}, "queue:orders"),
    ],
)
def test_a_span_names_its_peer_by_either_convention(local, attributes, peer):
    def listed(values):
        return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]

    span = {"traceId": "a1", "spanId": "b1", "kind": 3, "attributes": listed(attributes)}
    resource = {"resource": {"attributes": listed({"service.name": "web"})}, "scopeSpans": [{"spans": [span]}]}
    local.import_file(stream({"resourceSpans": [resource]}))
    assert edges(local) == [("service:web", peer)]


def test_dbt_freshness_covers_models_and_sources_whose_rule_is_in_their_config(local, tmp_path):
    rule = {"freshness": {"warn_after": {"count": 1, "period": "hour"}}}
    sources = {"source.shop.raw.orders": {"name": "orders", "source_name": "raw", "config": rule}}
    write(tmp_path / "target/manifest.json", manifest(1, model("a", config=rule)) | {"sources": sources})
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/freshness/v0.json", "generated_at": "2026-05-02"}
    result = {"unique_id": "model.shop.a", "resource_type": "model", "status": "Error", "max_loaded_at": "2026-05-01"}
    write(tmp_path / "target/freshness.json", {"metadata": metadata, "results": [result]})
    local.import_file(tmp_path / "target")
    assert {check.entity: check.status for check in local.watch.checks()} == {
        "model:shop.a": "fail",
        "source:shop.raw.orders": "unchecked",
    }


def test_a_mem0_memory_lasts_through_its_expiration_date(local):
    local.import_file(stream({"memory": "On a trial", "created_at": "2026-05-01", "expiration_date": "2026-05-10"}))
    assert [len(local.notes(at=at)) for at in ("2026-05-10T23:59", "2026-05-11")] == [1, 0]


def test_the_tags_of_a_run_do_not_hide_those_of_its_job(local):
    local.import_rules.set(entities=[{"labels": {"team": "finance"}, "domain": "finance"}])
    event = run_event("01T10:00", tags={"tags": [{"key": "team", "value": "finance"}]})
    event["run"]["facets"] = {"tags": {"tags": [{"key": "client_version", "value": "1"}]}}
    local.import_file(stream(event))
    assert local.graph.get("job:etl/load").entity.domain == "finance"


def test_a_backstage_description_may_be_a_substitution(local):
    document = component("web", owner="shop")
    document["metadata"]["description"] = {"$text": "./README.md"}
    local.import_file(stream(document))
    assert edges(local, "owned_by") == [("component:web", "team:shop")]


def test_half_an_emoji_costs_one_character_and_the_file_imports_once(local):
    cut = "Whole \U0001f600, spelt \\ud83d, cut \ud83d"
    local.import_file(stream({"memory": cut}))
    assert [note.text for note in local.notes()] == [cut[:-1] + "\ufffd"]
    described = manifest(1, model("a", description=f"password=hunter22 {cut}"))
    assert local.import_file(stream(described)).masked == ["password"]
    position = local.position()
    assert (local.import_file(stream(described)).unchanged, local.position()) == (1, position)


@pytest.mark.parametrize("path", ["\ud800", "a\0b"])
def test_a_path_that_no_file_can_have_is_refused(local, path):
    for call in (local.import_file, local.export, local.copy, lambda path: local.import_file(stream(), mapping=path)):
        with pytest.raises(watchkeep.InvalidInput, match="no file's name"):
            call(path)


def test_a_bad_first_memory_and_an_ambiguous_date_are_skipped_with_their_reasons(local):
    results = [{"memory": None}, {"memory": "Dated", "created_at": "01/05/2026"}, {"memory": "Fine"}]
    report = local.import_file(stream({"results": results}))
    assert report.added == 1
    assert [skip.reason for skip in report.skips] == [
        "memory: required",
        "created_at: '01/05/2026' could be day-first or month-first; write it as 2026-03-01",
    ]
