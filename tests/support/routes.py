"""Every route of the server: who may call it, and a body that works on the store that `seed` fills.

The roles are written out here, apart from the product's, so that a change to either has to be meant.
"""

import json
import sqlite3
from contextlib import closing
from string import Template
from tempfile import TemporaryDirectory

from watchkeep import Cause

ADMIN = {"admin"}
OPERATORS = ADMIN | {"operator"}
READERS = OPERATORS | {"agent"}
REPORTERS = READERS | {"worker"}
SENDERS = READERS | {"ingest"}
IMPORTERS = OPERATORS | {"ingest"}
EVERYONE = REPORTERS | SENDERS
OPEN = None

HIDDEN = "hush"
"""It stands in all the text of the domain finance, and in no request."""

_FOLDER = TemporaryDirectory()

DB, WHEN = "db:ledger", "2026-06-01T11:00:00Z"
ALERTS = {
    "version": "4",
    "receiver": "watchkeep",
    "status": "firing",
    "alerts": [{"status": "firing", "labels": {"alertname": "Late", "entity": DB}, "startsAt": WHEN}],
}
INCIDENT = {"type": "incident", "id": "P1", "title": "Late", "service": {"summary": "books"}}
LINEAGE = {"eventTime": WHEN, "producer": "test", "job": {"namespace": "etl", "name": "load"}}
RECALL = {"name": "recall", "arguments": {"query": "the ledger is slow"}}
CHANGE = {"entity": DB, "kind": "deploy"}

ROUTES = {
    "GET /healthz": (OPEN, None),
    "GET /readyz": (OPEN, None),
    "GET /openapi.json": (OPEN, None),
    "GET /metrics": (EVERYONE, None),
    "/api/v1/lineage": (IMPORTERS, LINEAGE),
    "/api/v1/lineage/batch": (IMPORTERS, [LINEAGE]),
    "webhooks/alertmanager": (IMPORTERS, ALERTS),
    "webhooks/grafana": (IMPORTERS, ALERTS),
    "webhooks/pagerduty": (
        IMPORTERS,
        {"event": {"event_type": "incident.triggered", "occurred_at": WHEN, "data": INCIDENT}},
    ),
    "webhooks/changes": (IMPORTERS, CHANGE),
    "webhooks/slack": (
        OPERATORS,
        'payload={"user": {"id": "U1"}, "actions": [{"action_id": "acknowledge", "value": "$notice"}]}',
    ),
    "import_file": (IMPORTERS, CHANGE),
    "/mcp": (READERS, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": RECALL}),
    "about": (READERS, {"entity": DB}),
    "annotate": (READERS, {"record": "$note", "verdict": "disputed"}),
    "backtest": (READERS, {}),
    "boot": (READERS, {}),
    "brief": (READERS, {"task": "why is the ledger slow"}),
    "decide": (READERS, {"text": "wait", "about": DB}),
    "decisions": (READERS, {}),
    "diagnose": (READERS, {"symptom": "the ledger is slow"}),
    "diagnoses/accuracy": (READERS, {}),
    "diagnoses/grades": (READERS, {}),
    "diagnoses/record": (READERS, {"episode": "$open"}),
    "dispatch": (OPERATORS, {"agent": "worker", "task": "look", "about": DB}),
    "edit": (READERS, {"note_id": "$note", "text": "changed"}),
    "episodes/attempt": (READERS, {"episode": "$open", "action": "restart"}),
    "episodes/close": (READERS, {"episode": "$open", "outcome": "succeeded"}),
    "episodes/explain": (READERS, {"episode": "$closed", "discriminator": "locks"}),
    "episodes/faults/list": (READERS, {}),
    "episodes/faults/merge": (OPERATORS, {"fault": "full_disk", "into": "bad_deploy"}),
    "episodes/faults/rename": (OPERATORS, {"fault": "full_disk", "name": "no_space"}),
    "episodes/find": (READERS, {}),
    "episodes/get": (READERS, {"episode": "$closed"}),
    "episodes/join": (READERS, {"incident": "$open", "members": ["$alert"]}),
    "episodes/lag": (READERS, {}),
    "episodes/open": (READERS, {"summary": "slow", "about": DB}),
    "episodes/reasons/add": (OPERATORS, {"reason": "gremlins"}),
    "episodes/reasons/list": (READERS, {}),
    "episodes/reasons/rename": (OPERATORS, {"reason": "weather", "name": "storm"}),
    "episodes/reclassify": (OPERATORS, {"episode": "$closed", "reason": "looked again", "fix": "other"}),
    "episodes/recover": (READERS, {"episode": "$alert"}),
    "episodes/supersede": (OPERATORS, {"episode": "$open", "by": "$closed"}),
    "episodes/sweep": (OPERATORS, {}),
    "episodes/sweep_after": (ADMIN, {"kind": "mission", "bound": "1h"}),
    "episodes/track_record": (READERS, {}),
    "erase": (ADMIN, {"target": "$note", "reason": "asked"}),
    "extract": (READERS, {"text": "We decided to wait for the load.", "about": DB}),
    "extraction/explain": (OPERATORS, {"episode": "$closed"}),
    "extraction/get": (READERS, {"record": "$raw"}),
    "extraction/run": (OPERATORS, {}),
    "extraction/use_model": (ADMIN, {"url": None}),
    "graph/declare": (OPERATORS, {"predicate": "tier"}),
    "graph/end": (READERS, {"fact": "$fact"}),
    "graph/entities": (READERS, {}),
    "graph/facts": (READERS, {}),
    "graph/get": (READERS, {"entity": DB}),
    "graph/link": (OPERATORS, {"first": DB, "second": "db:ledger-new"}),
    "graph/near": (READERS, {"entity": "db:ledgr"}),
    "graph/put": (OPERATORS, {"entity": DB, "name": "Books"}),
    "graph/state": (READERS, {"subject": DB, "predicate": "tier", "value": 1}),
    "graph/unlink": (OPERATORS, {"first": DB, "second": "db:ledger-old"}),
    "graph/walk": (READERS, {"entity": "service:books"}),
    "history": (READERS, {"target": DB}),
    "hold": (ADMIN, {"target": "$note", "reason": "audit"}),
    "holds": (ADMIN, {}),
    "import_rules/get": (OPERATORS, {}),
    "items/get": (READERS, {"namespace": ["books"], "key": "k"}),
    "items/namespaces": (READERS, {}),
    "items/put": (READERS, {"namespace": ["books"], "key": "other", "value": {"n": 1}}),
    "items/refresh": (READERS, {"items": ["$item"]}),
    "items/search": (READERS, {"query": "ledger"}),
    "learn_normal": (OPERATORS, {"signals": {DB: {"logs": "ready"}}}),
    "ledger/bundle": (REPORTERS, {"bundle": "$bundle"}),
    "ledger/checkpoint": (OPERATORS, {}),
    "ledger/deliveries": (OPERATORS, {}),
    "ledger/diff": (OPERATORS, {"bundle": "$bundle"}),
    "ledger/keys": (EVERYONE, {}),
    "ledger/knew": (OPERATORS, {"agent": "worker"}),
    "ledger/mission": (OPERATORS, {"mission": "$bundle"}),
    "ledger/missions": (OPERATORS, {}),
    "ledger/receipt": (OPERATORS, {"record": "$note"}),
    "ledger/report": (OPERATORS, {"since": "2026-01-01"}),
    "ledger/rotate": (ADMIN, {}),
    "ledger/told": (OPERATORS, {"record": "$note"}),
    "ledger/verify": (OPERATORS, {}),
    "missions/acknowledge": (REPORTERS, {"bundle": "$bundle", "sha256": "$sha256"}),
    "missions/fetch": (REPORTERS, {"bundle": "$bundle"}),
    "missions/poll": (REPORTERS, {}),
    "missions/supplement": (REPORTERS, {"mission": "$bundle", "task": "more"}),
    "note": (READERS, {"note_id": "$note"}),
    "notes": (READERS, {}),
    "origins": (READERS, {}),
    "payload": (OPERATORS, {"record": "$closed"}),
    "profiles/list": (READERS, {}),
    "profiles/put": (ADMIN, {"name": "near", "routes": [{}]}),
    "profiles/remove": (ADMIN, {"name": "far"}),
    "promotion/get": (OPERATORS, {}),
    "promotion/run": (ADMIN, {}),
    "promotion/set": (ADMIN, {"authors": 3}),
    "quarantine": (OPERATORS, {"producer": "admin", "since": "2026-01-01", "reason": "faulty"}),
    "readmit": (ADMIN, {"text": "person:gone"}),
    "recall": (READERS, {"query": "the ledger is slow"}),
    "release": (ADMIN, {"target": "$held", "reason": "done"}),
    "remember": (READERS, {"text": "a note", "about": DB}),
    "remember_many": (READERS, {"notes": [{"text": "the ledger is slow", "about": DB}]}),
    "retention/rules": (OPERATORS, {}),
    "retention/run": (ADMIN, {}),
    "retention/set": (ADMIN, {"category": "payloads", "keep": "1d", "confirm": True}),
    "review": (OPERATORS, {}),
    "search_mode": (READERS, {}),
    "import_rules/set": (ADMIN, {}),
    "settle": (OPERATORS, {"record": "$note", "action": "retract", "reason": "wrong"}),
    "spread": (OPERATORS, {"record": "$note"}),
    "status": (OPERATORS, {}),
    "sync_page": (OPERATORS, {}),
    "token/create": (ADMIN, {"name": "new", "role": "agent", "domains": "finance"}),
    "token/list": (ADMIN, {}),
    "token/revoke": (ADMIN, {"token": "$token"}),
    "tools/call": (READERS, RECALL),
    "watch/acknowledge": (OPERATORS, {"notice": "$notice"}),
    "watch/approve": (OPERATORS, {"proposal": "$proposal"}),
    "watch/backlog": (READERS, {}),
    "watch/baselines": (READERS, {}),
    "watch/change": (SENDERS, CHANGE),
    "watch/changes": (READERS, {}),
    "watch/check": (SENDERS, {"entity": DB, "name": "fresh", "status": "pass"}),
    "watch/checks": (READERS, {}),
    "watch/configure": (ADMIN, {"group_wait": 5}),
    "watch/connect": (ADMIN, {"name": "other", "driver": "sqlite3", "target": "env:WATCHKEEP_UNSET"}),
    "watch/connections": (ADMIN, {}),
    "watch/cover": (ADMIN, {"connection": "shop"}),
    "watch/table": (READERS, {"entity": "table:stock"}),
    "watch/tables": (READERS, {}),
    "watch/uncover": (ADMIN, {"connection": "shop"}),
    "watch/deviations": (READERS, {}),
    "watch/disconnect": (ADMIN, {"name": "spare"}),
    "watch/dismiss": (OPERATORS, {"notice": "$notice"}),
    "watch/dry_run": (OPERATORS, {"alerts": json.dumps(ALERTS)}),
    "watch/escalate": (OPERATORS, {"notice": "$notice"}),
    "watch/expect": (READERS, {"entity": DB, "text": "late on Mondays"}),
    "watch/expectations": (READERS, {}),
    "watch/handlers": (OPERATORS, {}),
    "watch/investigate": (READERS, {"notice": "$notice"}),
    "watch/look": (OPERATORS, {"entity": DB}),
    "watch/monitor": (ADMIN, {"name": "more", "connection": "warehouse", "entity": DB, "table": "books"}),
    "watch/monitors": (OPERATORS, {}),
    "watch/notice": (READERS, {"notice": "$notice"}),
    "watch/notices": (READERS, {}),
    "watch/observe": (SENDERS, {"entity": DB, "metric": "rows", "points": [[WHEN, 2]]}),
    "watch/policies": (READERS, {}),
    "watch/policy": (ADMIN, {"action": "fix", "mode": "auto", "domain": "finance"}),
    "watch/poll": (ADMIN, {}),
    "watch/precursors": (READERS, {}),
    "watch/proposals": (READERS, {}),
    "watch/readings": (READERS, {"entity": DB, "metric": "rows"}),
    "watch/register": (ADMIN, {"name": "free", "fault": "full_disk", "entity": DB}),
    "watch/reject": (OPERATORS, {"proposal": "$proposal"}),
    "watch/reopen": (OPERATORS, {"notice": "$notice"}),
    "watch/report": (READERS, {}),
    "watch/route": (ADMIN, {"owner": DB, "url": "env:WATCHKEEP_UNSET"}),
    "watch/routes": (OPERATORS, {}),
    "watch/run": (OPERATORS, {}),
    "watch/settings": (READERS, {}),
    "watch/snooze": (OPERATORS, {"notice": "$notice", "duration": "1h"}),
    "watch/tune": (OPERATORS, {"entity": DB, "metric": "rows", "sensitivity": 0.5}),
    "watch/undo": (OPERATORS, {"proposal": "$proposal"}),
    "watch/unmonitor": (ADMIN, {"name": "$monitor"}),
    "watch/unpolicy": (ADMIN, {"action": "monitor"}),
    "watch/unregister": (ADMIN, {"name": "$handler"}),
    "watch/unroute": (ADMIN, {"owner": "db:ledger-new"}),
    "whoami": (EVERYONE, {}),
    "why": (READERS, {"record": "$note"}),
    "write_back": (REPORTERS, {"summary": "done", "bundle": "$bundle"}),
}


def address(route):
    """Its method and its path."""
    method, _, path = route.rpartition(" ")
    return method or "POST", path if path.startswith("/") else f"/v1/{path}"


def body_for(route, ids):
    body = ROUTES[route][1]
    return Template(body if isinstance(body, str) else json.dumps(body)).substitute(ids).encode()


def seed(admin):
    """Fill the domain finance, and return the ids that the bodies name. Nothing here points at a host or a file."""
    for entity in (DB, "db:ledger-new", "db:ledger-old", "db:hush"):
        admin.graph.put(entity, aliases=[f"hush {entity}"], domain="finance", criticality=1)
    admin.erase(admin.graph.put("person:gone").id, reason="asked")
    admin.graph.link(DB, "db:ledger-old")
    admin.graph.state("service:books", "depends_on", "db:hush")
    closed = admin.episodes.open("hush: the ledger is slow", about=DB, payload="hush", signals={DB: {"hush": 1}})
    admin.episodes.close(closed.id, "succeeded", cause=Cause(entity=DB, fault="hush_fault"), fix="hush")
    for fault in ("full_disk", "bad_deploy"):
        admin.episodes.close(admin.episodes.open(f"a {fault}").id, "succeeded", cause=Cause(fault=fault))
    admin.episodes.reasons.add("weather")
    admin.acting_as("hush-bot", role="agent").remember("hush, says the agent", about=DB)
    admin.decide("hush the ledger", about=DB)
    admin.profiles.put("far", [{"hops": 3}])
    admin.hold(held := admin.remember("hush and held", domain="finance").id, reason="hush")
    watch = admin.watch
    watch.policy("monitor", "suggest")
    for metric in ("rows", "hush"):
        watch.observe(DB, metric, [("2026-06-01T10:00:00Z", 1)])
    watch.change(DB, "deploy", "hush")
    watch.check(DB, "hush", "pass")
    watch.expect(DB, "hush", metric="other")
    watch.configure(group_wait=0, incident_from=0)
    alert = admin.episodes.open("hush: the ledger is down", about=DB, kind="alert")
    ran = watch.run()
    for connection in ("warehouse", "spare"):
        watch.connect(connection, "sqlite3", "env:WATCHKEEP_UNSET")
    with closing(sqlite3.connect(file := f"{_FOLDER.name}/shop.db")) as shop:
        shop.execute("CREATE TABLE IF NOT EXISTS stock AS SELECT 1 AS units")
    watch.connect("shop", "sqlite", file)
    watch.cover("shop")
    watch.monitor("rows", "warehouse", DB, table="hush")
    watch.register("restart", fault="hush_fault", entity=DB)
    watch.route("db:ledger-new", url="env:WATCHKEEP_HUSH")
    note = admin.remember("hush: the ledger is slow at month end", about=DB)
    bundle = admin.dispatch("worker", "hush", about=DB, domains="finance")
    return {
        "note": note.id,
        "held": held,
        "raw": admin.extract("We decided to hush the ledger.", about=DB).id,
        "item": admin.acting_as("books", domains="finance").items.put(["books"], "k", {"a": "hush"}, ttl="1d").id,
        "fact": admin.graph.state(DB, "kept_by", value="hush", valid_from="2026-01-01").id,
        "open": admin.episodes.open("hush: slow again", about=DB).id,
        "closed": closed.id,
        "alert": alert.id,
        "notice": ran.notices[0].id,
        "proposal": ran.proposals[0].id,
        "bundle": bundle.id,
        "sha256": bundle.sha256,
        "token": admin.token.create("hush-holder", role="agent", domains="finance").id,
        "monitor": "rows",
        "handler": "restart",
    }
