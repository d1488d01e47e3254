"""Manifests and lists, as files."""

import io
import json

import pytest
import yaml

from tests.support.kubernetes import service, thing, workload
from watchkeep import InvalidInput


def load(memory, *objects):
    return memory.import_file(io.BytesIO(yaml.safe_dump_all(objects).encode()))


def edges(memory, predicate="depends_on"):
    return {
        (fact.subject.split("/")[-1], fact.object.split("/")[-1]) for fact in memory.graph.facts(predicate=predicate)
    }


def test_a_folder_is_resolved_across_its_files_and_a_second_import_writes_nothing(ops, tmp_path):
    objects = [
        workload("web", envFrom=[{"configMapRef": {"name": "web"}}]),
        workload("report", kind="CronJob", args=["--source=shop-db:5432"]),
        thing("ConfigMap", "web", data={"DATABASE": "postgres://web:pw@shop-db.shop.svc.cluster.local/shop"}),
        *(workload("postgres", kind="StatefulSet"), service("shop-db", "postgres"), workload("shop"), service("shop")),
        thing("Ingress", "web"),
    ]
    (folder := tmp_path / "manifests").mkdir()
    for number, one in enumerate(objects):
        (folder / f"{number}.yaml").write_text(yaml.safe_dump(one))
    (folder / "chart.yaml").write_text("apiVersion: v1\nkind: Service\n{{- if .Values.on }}\nmetadata: {}\n")
    assert ops.import_file(folder).failed == []
    assert edges(ops) == {("web", "postgres"), ("report", "postgres")}
    assert ops.graph.get("shop-db").entity.id == "service:shop/postgres"
    before = ops.position()
    ops.import_file(folder)
    assert ops.position() == before


def test_a_host_is_told_from_a_word_that_only_looks_like_one(ops):
    calling = [
        {"env": {"CART": "cart"}},
        {"env": {"PEERS": "other:80, cart:80"}},
        {"env": {"TARGET": "dns:///cart.shop:50051"}},
        {"env": {"URI": "mongodb://u:p@other:1,cart-0.cart:2/db"}},
        {"env": {"DSN": "dbname=x host=cart"}},
        {"args": ["--upstream", "cart"]},
        {"command": ["sh", "-c", "until nc -z cart 80; do sleep 1; done"]},
    ]
    not_calling = [
        {"env": {"DB_NAME": "cart", "POSTGRES_USER": "cart", "FILE": "cart.conf"}},
        {"env": {"A": "cart-db:80", "B": "http://cart:pw@other/cart", "C": "cart.example.com", "D": "cart.other:80"}},
        {"command": ["cart"], "args": ["echo the cart is full"]},
    ]
    callers = [workload(f"yes{number}", **given) for number, given in enumerate(calling)]
    others = [workload(f"no{number}", **given) for number, given in enumerate(not_calling)]
    load(ops, workload("cart"), service("cart"), *callers, *others, workload("far", "other", env={"CART": "cart"}))
    assert edges(ops) == {(f"yes{number}", "cart") for number in range(len(calling))}


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_a_list_from_kubectl_keeps_no_credential(ops, dump, tmp_path):
    items = [
        thing("Secret", "db", data={"password": "not base64: swordfish" + " " * 70_000}),
        workload("web", env={"ANYTHING": "swordfish"}, args=["-p", "swordfish"], annotations={"applied": "swordfish"}),
        thing("Node", "worker-1", None),
    ]
    ops.import_file(io.BytesIO(dump({"apiVersion": "v1", "items": items, "kind": "List"}).encode()))
    assert {one.id for one in ops.graph.entities()} == {"service:shop/web", "namespace:shop", "node:worker-1"}
    assert "swordfish" not in repr([ops.about("web"), list(ops.history("web"))])


def test_owners_come_from_the_usual_labels_and_annotations(ops):
    load(
        ops,
        workload("a", labels={"team": "Payments", "owner": "dana"}),
        workload("b", annotations={"backstage.io/owner": "group:default/search"}),
        workload("c", annotations={"a8r.io/owner": "dana@shop.example"}),
    )
    assert edges(ops, "owned_by") == {("a", "team:payments"), ("b", "team:search"), ("c", "person:dana@shop.example")}


def test_the_production_workload_is_joined_to_the_catalog_and_to_traces(ops):
    component = {"apiVersion": "backstage.io/v1alpha1", "kind": "Component", "spec": {"owner": "payments"}}
    load(ops, component | {"metadata": {"name": "till", "annotations": {"backstage.io/kubernetes-id": "checkout"}}})
    ops.graph.state("service:basket", "depends_on", "service:tax")
    load(
        ops,
        workload("checkout"),
        workload("checkout", "staging"),
        workload("cart", env={"OTEL_SERVICE_NAME": "basket"}),
    )
    assert ops.about("service:shop/checkout").owner == "team:payments"
    assert ops.about("service:staging/checkout").owner is None
    assert [fact.object for fact in ops.graph.facts("service:shop/cart", "depends_on")] == ["service:tax"]


def test_bad_manifests_name_their_fault(ops):
    with pytest.raises(InvalidInput, match="helm template"):
        ops.import_file(io.BytesIO(b"apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Values.name }}\n"))
    with pytest.raises(InvalidInput, match=r"a Deployment has no metadata\.name"):
        load(ops, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": []})
    load(ops, thing("Deployment", "odd", spec={"template": {"spec": {"containers": [3, {"env": "x", "args": {}}]}}}))
    assert ops.graph.get("odd").entity.id == "service:shop/odd"
