"""Any mutation of a valid file gives a report or an InvalidInput, and never another exception."""

import copy
import io
import json
import os
import random
from contextlib import suppress
from zipfile import ZipFile, ZipInfo

import pytest
from openpyxl import Workbook

import watchkeep
from tests.support.imports import manifest, model
from watchkeep.importers.files import formats as known_formats

ROUNDS = int(os.environ.get("WATCHKEEP_TEST_MUTATIONS", 25))
MAPPING = {
    "type": "row",
    "key": "id",
    "valid_from": "at",
    "values": {"size": {"column": "size", "type": "number"}},
    "references": {"of": {"column": "parent", "type": "row", "by": "name"}},
}
TABLE = "id,at,size,parent\n1,2026-03-01,1.5,\n2,25/03/2026,2,1\n"
TEST = {"name": "t", "attached_node": "model.shop.a", "depends_on": {"nodes": ["model.shop.a"]}}
PROJECT = manifest(1, model("a", owner="data", columns=["id"], tags=["x"]), model("b", "a", group="g"))
PROJECT["nodes"]["test.shop.t"] = TEST
MAIL = (
    "From: =?utf-8?q?J=C3=B6?= <jo@a.example>\nTo: Al <al@b.example>\nDate: Mon, 4 May 2026 09:00:00 +0200\n"
    "Message-ID: <2@a>\nReferences: <1@b>\nSubject: Re: Deal\nContent-Type: text/html; charset=utf-8\n\n"
    "<p>Our budget is 90,000.</p><blockquote>How much?</blockquote>\n"
)
SLACK = {
    "users.json": [{"id": "U1", "name": "al", "profile": {"real_name": "Al", "email": "al@b.example"}}],
    "channels.json": [{"id": "C1", "name": "deals", "members": ["U1"]}],
    "deals/2026-05-04.json": [{"type": "message", "user": "U1", "text": "Hi <@U1>", "ts": "1777885200.000100"}],
}
TICKET = {"id": 1, "subject": "Down", "description": "It is down", "status": "open", "requester_id": 2}
CONTAINER = {"name": "a", "image": "a:1", "args": ["--db=db:5432"], "env": [{"name": "DB", "value": "db"}]}
WORKLOAD = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "a", "namespace": "shop", "labels": {"team": "pay"}},
    "spec": {"replicas": 1, "template": {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [CONTAINER]}}},
}
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}, "spec": {"selector": {"app": "a"}}}
SEEDS = [
    ("eml", MAIL),
    ("mbox", f"From jo@a.example Mon May  4 09:00:00 2026\n{MAIL}\n" * 2),
    ("slack", "zip"),
    ("vtt", "WEBVTT\n\n1\n00:00:01.000 --> 00:00:02.000\n<v Jo>We sign in May.</v>\n"),
    ("srt", "1\n00:00:01,000 --> 00:00:02,000\nJo: We sign in May.\n\n2\n00:00:02,000 --> 00:00:03,000\nAl: Good.\n"),
    ("zendesk", json.dumps({"tickets": [TICKET | {"created_at": "2026-05-04T09:00:00Z"}]})),
    ("kubernetes", json.dumps({"apiVersion": "v1", "items": [WORKLOAD, SERVICE], "kind": "List"})),
    ("dbt", json.dumps(PROJECT)),
    ("dbt", "dbt/v12_captured_failures/run_results.json"),
    ("dbt", "dbt/v12_captured_failures/sources.json"),
    ("dbt", "dbt/v12_bouncer_dbt2/catalog.json"),
    ("openlineage", "openlineage/marquez_full.json"),
    ("otlp", "otlp/proto_example.json"),
    ("alertmanager", "alertmanager/captured_mixed.json"),
    ("grafana", "grafana/zulip_v8_resolved.json"),
    ("grafana", "grafana/cloudforet_legacy_0.json"),
    ("pagerduty", "pagerduty/zulip_service_updated_v3.json"),
    ("pagerduty", "pagerduty/zulip_annotated_v3.json"),
    ("prometheus", "prometheus/captured_no_labels.json"),
    ("mem0", "mem0/docs_platform_get_all.json"),
    ("mcp-memory", '[{"name":"a","entityType":"b","observations":["c"]},{"from":"a","to":"d","relationType":"e"}]'),
    (
        "changes",
        '{"service": "api", "kind": "deploy", "at": "2026-01-01", "id": 7, "details": {"a": 1}}',
    ),
    ("write-back", None),
    ("backstage", "backstage/scaup_catalog-info.yaml"),
    ("compose", "compose/marquez.yml"),
    (
        "compose",
        '{"services":{"a":{"depends_on":{"b":{}}},"b":{"extends":"a"}}}',
    ),
    ("table", TABLE),
    ("table", "xlsx"),
    ("series", "timestamp,value,entity\n2026-03-01 10:00,1.5,api\n1772359200,2,api\n"),
    ("incidents", "date,title,service,cause,fault,fix,severity,end\n2026-03-01,Slow,api,Index,slow,Add,2,2026-03-02\n"),
    ("postmortem", "postmortems/moj_2024-04-15-prometheus.md"),
    (
        "notes",
        "---\nname: n\n---\n# A\n\n- **b**: c @d.md\n  - e\n\n1. f\n\n```\ng\n```\n|a|b|\n|-|-|\n|1|2|\n",
    ),
]
ODD_VALUES = [
    None, True, 0, -1, 10**30, 1e308, float("nan"), "", " ", "\0", "\ud800", "a\nb", ":", "x" * 600,
    "0001-01-01T00:00:00+05:00",
    "9999-12-31T23:59:59-05:00", "password=hunter2hunter2",
    [], [None], [[]], {}, {"": None}, {"\ud800\0": "\ud800\0"},
]  # fmt: skip
ODD_BYTES = [
    b"\0",
    b"\xff",
    b'"',
    b"\n",
    b",",
    b": ",
    b"{",
    b"[",
    b"*a",
    b"&a ",
    b"!!int ",
    b"\\ud800",
    b"9" * 30,
    b"#",
    b"\r",
    b"**",
]


def workbook():
    book, file = Workbook(), io.BytesIO()
    for line in TABLE.split():
        book.active.append(line.split(","))
    book.save(file)
    return file.getvalue()


def slack_export():
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for name, content in SLACK.items():
            archive.writestr(ZipInfo(name), json.dumps(content))
    return file.getvalue()


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutate(data, rng):
    if data[:1] in b"{[" and rng.random() < 0.8:
        document = json.loads(data)
        spots = list(places(document))
        for parent, key in rng.sample(spots, 1 + len(spots) // 60):
            parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
        return json.dumps(document).encode()
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 1, 5, 40, len(data)])
        data = data[:start] + rng.choice([b"", data[start:end] * 2, *ODD_BYTES]) + data[end:]
    return data


def test_every_format_has_a_seed():
    assert {name for name, _ in SEEDS} == set(known_formats())


@pytest.mark.parametrize("target", ["sqlite"], indirect=True)
@pytest.mark.parametrize(("format", "seed"), SEEDS, ids=[name for name, _ in SEEDS])
def test_a_mutation_is_reported_or_refused(local, formats, format, seed):
    if seed is None:
        bundle = local.dispatch("worker", "Check the queue")
        seed = json.dumps(
            {
                "format": "watchkeep/write-back/1",
                "bundle": bundle.id,
                "sha256": bundle.sha256,
                "summary": "Done",
                "learned": ["It is slow"],
            }
        )
    is_sample = seed.endswith((".json", ".yaml", ".yml", ".md"))
    made = {"xlsx": workbook, "zip": slack_export}
    data = made[seed]() if seed in made else (formats / seed).read_bytes() if is_sample else seed.encode()
    options = {"mapping": MAPPING if format == "table" else (), "origin": "test"}
    assert local.import_file(io.BytesIO(data), dry_run=True, **options).files[0].format == format
    # A write-back names a bundle, which may not exist or may have been reported on.
    refusals = [watchkeep.InvalidInput, *([watchkeep.NotFound, watchkeep.Conflict] if format == "write-back" else [])]
    rng = random.Random(format)
    for number in range(ROUNDS):
        with suppress(*refusals):
            report = local.import_file(
                io.BytesIO(mutate(data, rng)), format if number % 2 else None, dry_run=number % 5 > 0, **options
            )
            assert json.loads(report.model_dump_json())["files"]
