"""What an alert is about, with no rules of the user's."""

import pytest

import watchkeep
from tests.support.imports import alert_group, component, stream

KSM = {"job": "kube-state-metrics", "service": "prom-kube-state-metrics", "instance": "10.1.2.3:8080"}
KSM_POD = KSM | {"pod": "prom-kube-state-metrics-6f7c9d5b84-x2x9q", "container": "kube-state-metrics"}
NODE = {"job": "node-exporter", "pod": "prom-node-exporter-x2k4q", "container": "node-exporter"}
KUBELET = {"job": "kubelet", "service": "prom-kubelet", "node": "worker-1", "namespace": "shop"}
KNOWN = [
    *("component:checkout", "component:payments-api", "resource:orders-db", "host:worker-1", "host:db1"),
    *("component:search", "database:search", "team:ledger", "model:ledger", "queue:mail", "cache:mail"),
    *("component:eu/cart", "component:us/cart", "resource:db-11"),
]
SUBJECTS = [
    (KSM_POD | {"deployment": "checkout"}, "component:checkout"),
    (KSM_POD | {"statefulset": "orders-db"}, "resource:orders-db"),
    (KSM_POD | {"daemonset": "node-exporter"}, "service:node-exporter"),
    (KSM_POD | {"job_name": "backup-29012345"}, "service:backup"),
    (KSM_POD | {"cronjob": "backup"}, "service:backup"),
    (KSM_POD | {"horizontalpodautoscaler": "keda-hpa-checkout"}, "component:checkout"),
    (KSM_POD | {"exported_pod": "checkout-7d9f8b6c5-x2k4q"}, "component:checkout"),
    (KSM_POD | {"node": "worker-1"}, "host:worker-1"),
    (KSM | {"pod": "backup-29012345-q7w2z"}, "service:backup"),
    (KSM | {"pod": "orders-db-0", "container": "postgres"}, "resource:orders-db"),
    (KSM | {"pod": "log-agent-x2k4q"}, "service:log-agent"),
    (KSM | {"pod": "nginx-proxy"}, "service:nginx-proxy"),
    (KSM | {"pod": "node-exporter-x2k4q"}, "service:node-exporter"),
    (KSM | {"pod": "shop-checkout-7d9f8b6c5-x2k4q", "container": "checkout"}, "component:checkout"),
    (KSM | {"pod": "thumbs-7d9f8b6c5-x2k4q", "container": "search"}, "service:thumbs"),
    (KSM | {"namespace": "media"}, "namespace:media"),
    (KSM | {"alertname": "TargetDown", "namespace": "monitoring"}, "service:prom-kube-state-metrics"),
    (KUBELET | {"pod": "thumbs-7d9f8b6c5-x2k4q"}, "service:thumbs"),
    (KUBELET | {"persistentvolumeclaim": "data-orders-db-0"}, "resource:orders-db"),
    (KUBELET | {"persistentvolumeclaim": "scratch"}, "volume:scratch"),
    (KUBELET, "host:worker-1"),
    (NODE | {"instance": "db1.example.com:9100"}, "host:db1"),
    (NODE | {"instance": "10.0.0.7:9100"}, "host:10.0.0.7"),
    (NODE | {"instance": "10.0.0.7:9100", "node": "worker-1"}, "host:worker-1"),
    ({"job": "blackbox", "instance": "https://bob:pw@checkout.example.com/health"}, "component:checkout"),
    ({"job": "blackbox", "instance": "http://cart2.shop.svc.cluster.local:80"}, "service:cart2"),
    ({"job": "probe/shop/site", "instance": "https://www.example.com"}, "endpoint:www.example.com"),
    ({"job": "postgres-exporter", "instance": "orders-db:9187"}, "resource:orders-db"),
    ({"job": "orders-db-postgres-exporter", "instance": "10.0.0.9:9187"}, "resource:orders-db"),
    ({"job": "postgres_exporter", "datname": "billing"}, "database:billing"),
    ({"job": "kubernetes-pods", "app": "checkout"}, "component:checkout"),
    ({"job": "shop/checkout"}, "component:checkout"),
    ({"service": "orders-db"}, "resource:orders-db"),
    ({"service": "Payments API"}, "component:payments-api"),
    ({"service": "payments_api"}, "component:payments-api"),
    ({"service": "Checkout Service"}, "component:checkout"),
    ({"service": "search"}, "component:search"),
    ({"service": "cart", "namespace": "us"}, "component:us/cart"),
    ({"service": "ledger"}, "service:ledger"),
    ({"service": "mail"}, "service:mail"),
    ({"service": "db-1-1"}, "service:db-1-1"),
    ({"service": "checkout-staging"}, "service:checkout-staging"),
]


def about(memory, options=None, **labels):
    report = memory.import_file(stream(alert_group(**labels)), **options or {})
    return memory.episodes.get(report.files[0].episodes[0]).episode.about


def test_the_subject_is_found_and_not_the_reporter(local):
    for id in KNOWN:
        local.graph.put(id, name=id.partition(":")[2].rpartition("/")[2])
    assert [(labels, about(local, **labels)) for labels, _ in SUBJECTS] == [(labels, [id]) for labels, id in SUBJECTS]


def test_a_placeholder_does_not_outrank_a_catalogued_entity(local):
    assert about(local, service="orders-db") == ["service:orders-db"]
    local.graph.put("resource:orders-db")
    assert about(local, service="orders-db", shard="2") == ["resource:orders-db"]


def test_about_is_for_alerts_that_name_nothing(local):
    assert about(local, {"about": "service:unsorted"}, service="checkout") == ["service:checkout"]
    assert about(local, {"about": "service:unsorted"}) == ["service:unsorted"]


def test_a_hidden_entity_is_not_matched_and_does_not_lose_the_rest_of_the_group(local):
    local.graph.put("resource:payroll-db", domain="hr")
    local.graph.put("service:salaries", domain="hr")
    sender = local.acting_as("shop-alerts", role="ingest", domains=["shop"])
    group = alert_group(service="salaries")
    with pytest.raises(watchkeep.Forbidden):
        sender.import_file(stream(group))
    group["alerts"] += alert_group(service="payroll-db")["alerts"]
    assert sender.import_file(stream(group)).skipped == 1
    assert [episode.about for episode in local.episodes.find()] == [["service:payroll-db"]]


def test_the_consumer_of_an_api_depends_on_its_provider(local, clock):
    def reached(entity, direction):
        return [step.entity for step in local.graph.walk(entity, direction=direction)]

    local.import_file(stream(component("web", consumesApis=["charges"])), origin="web")
    local.import_file(stream(component("payments", providesApis=["charges"])), origin="payments")
    assert reached("component:web", "upstream") == ["component:payments"]
    assert reached("component:payments", "downstream") == ["component:web"]
    clock.advance(days=1)
    local.import_file(stream(component("payments")), origin="payments")
    assert reached("component:web", "upstream") == []
