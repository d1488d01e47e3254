"""Diagnosis from logs and tools' output."""

import json
import random

import pytest

import watchkeep
from benchmarks.application_logs import generate
from watchkeep.core.errors import Forbidden, InvalidInput
from watchkeep.diagnosis.results import UnusualLine
from watchkeep.episodes.models import Cause

SERVICES = ["service:shop/cart", "service:shop/search", "service:shop/mail"]
NO_NODE = "Warning FailedScheduling 71s 0/4 nodes are available: 4 didn't match Pod's node affinity/selector."
FAULTS = {
    "selector": {"selector": "disk=ssd", "event": NO_NODE},
    "affinity": {"event": NO_NODE},
    "image": {"event": "Warning Failed 9s Failed to pull image: manifest unknown"},
    "volume": {"event": "Warning FailedMount 3m2s secret tls not found"},
}
chance = random.Random(0)


def status(entity, selector="<none>", event="", port=8080):
    name = entity.rpartition("/")[2]
    pod = f"{name}-7d9f8b6c5-{''.join(chance.sample('bcdfghjk2456', 5))}"
    lines = [f"Name: {pod}", f"IP: 10.0.3.{chance.randrange(250)}", f"Age: {chance.randrange(1, 9999)}s"]
    lines += [f"Port: {port}", f"Node-Selectors: {selector}", f"Status: {'Pending' if event else 'Running'}", event]
    return {"status": "\n".join(lines)}


def cluster(struck=None, **fault):
    return {entity: status(entity, **fault if entity == struck else {}) for entity in SERVICES}


def closed(mem, signals, entity=None, fault=None, summary="Shop is down"):
    episode = mem.episodes.open(summary, signals=signals)
    told = {"cause": Cause(entity=entity, fault=fault), "fix": f"mend the {fault}"} if fault else {}
    mem.episodes.close(episode.id, "succeeded" if fault else "unknown", **told)
    return episode.id


def learn(mem):
    return [mem.learn_normal(cluster()) for _ in range(3)]


def texts(answer, entity):
    return [line.text for line in answer.unusual.get(entity, [])]


def test_with_no_precedent_the_new_and_the_gone_lines_are_quoted(mem):
    source = learn(mem)[-1].records[SERVICES[1]]
    answer = mem.diagnose("down", signals=cluster(SERVICES[1], **FAULTS["selector"], port=8081))
    assert list(answer.unusual) == [answer.suspects[0].entity] == [SERVICES[1]]
    assert NO_NODE in answer.summary
    assert {"Node-Selectors: disk=ssd", "Port: 8081", "Status: Pending"} < set(texts(answer, SERVICES[1]))
    assert (
        UnusualLine(look="status", text="Status: Running", gone=True, seen_in=f"[{source}]")
        in answer.unusual[SERVICES[1]]
    )


def test_a_fault_is_recognised_on_another_entity_and_told_from_its_look_alike(local):
    learn(local)
    for fault, shown in FAULTS.items():
        closed(local, cluster(SERVICES[0], **shown), SERVICES[0], fault)
    for fault, shown in FAULTS.items():
        lead = local.diagnose("down", signals=cluster(SERVICES[2], **shown)).hypotheses[0]
        assert (lead.cause, lead.fix) == (Cause(entity=SERVICES[2], fault=fault), f"mend the {fault}")
        assert shown["event"] in lead.evidence[0]
    lead, rival, *_ = local.diagnose("down", signals=cluster(SERVICES[2], selector="zone=b", event=NO_NODE)).hypotheses
    assert (lead.cause.fault, rival.cause.fault) == ("selector", "affinity")
    assert "zone=b" in rival.ruled_out
    assert (rival.contrasts[0].metric, rival.contrasts[0].favours) == ("status", "leading")
    assert local.diagnose("Shop is down", signals=cluster()).unknown == "healthy"


def test_one_precedent_with_no_healthy_look_brings_its_fix_only_to_its_like(local):
    cart, search = SERVICES[:2]
    closed(local, {cart: status(cart, event=NO_NODE)}, cart, "affinity")
    same = local.diagnose("Shop is down", signals={search: status(search, event=NO_NODE)})
    assert (same.verdict, same.hypotheses[0].cause.entity, texts(same, search)) == ("unsure", search, [NO_NODE])
    assert same.next_check and same.hypotheses[0].confidence > 0.6
    other = local.diagnose("Shop is down", signals={search: status(search, **FAULTS["volume"])})
    assert other.unknown == "novel" and other.hypotheses[0].confidence < 0.2


def test_looks_and_causes_apply_across_linked_ids(local):
    cart, search = SERVICES[:2]
    for _ in range(3):
        local.learn_normal({"component:search": status(search), cart: status(cart)})
    closed(local, cluster(cart, event=NO_NODE), "component:cart", "affinity")
    local.graph.link("component:cart", cart)
    local.graph.link("component:search", search)
    answer = local.diagnose("down", signals=cluster(search, event=NO_NODE, port=9))
    assert answer.hypotheses[0].cause == Cause(entity=search, fault="affinity")
    assert "Port: 9" in texts(answer, search)


def test_a_failure_that_recurs_unexplained_does_not_become_normal(local):
    for _ in range(4):
        closed(local, {SERVICES[0]: status(SERVICES[0], event=NO_NODE)})
    answer = local.diagnose("down", signals={SERVICES[0]: status(SERVICES[0], event=NO_NODE)})
    assert texts(answer, SERVICES[0]) == [NO_NODE]


def test_a_look_that_was_not_taken_is_the_next_check(local):
    cart, crash = SERVICES[0], "Warning BackOff restarting failed container"
    for fault, line in (("heap", "java.lang.OutOfMemoryError: heap space"), ("login", "FATAL: role is unknown")):
        closed(local, {cart: status(cart, event=crash) | {"previous logs": f"starting\n{line}"}}, cart, fault)
    answer = local.diagnose("Shop is down", signals={cart: status(cart, event=crash)})
    assert answer.verdict == "unsure" and not any(one.ruled_out for one in answer.hypotheses)
    assert answer.next_check.startswith(f"Check previous logs on {cart}")


def test_blame_follows_the_errors_of_callers_to_a_service_that_logs_nothing(local):
    incidents = {one["cause"]["fault"]: one for one in generate(each=1)}
    silent = incidents.pop("port_closed")
    for incident in list(incidents.values())[:3]:
        closed(local, incident["evidence"])
    first = local.diagnose("errors", signals=silent["evidence"]).suspects[0]
    assert first.entity == silent["cause"]["entity"]
    assert "connection refused" in first.reasons[0]


def test_values_in_json_lines_are_not_news_but_a_status_is(local):
    def log(users, code=200):
        fields = ({"ts": f"2026-01-0{chance.randint(1, 9)}T10:00:00Z", "user": one, "status": code} for one in users)
        return {"service:api": {"logs": "\n".join(json.dumps({"msg": "served"} | one) for one in fields)}}

    local.learn_normal(log(["ann", "bo", "cy", "di", "ed", "flo", "gus"]))
    assert local.diagnose("slow", signals=log(["zed", "yan"])).unusual == {}
    failing = local.diagnose("slow", signals=log(["zed", "zed"], 503))
    assert texts(failing, "service:api")[0] == "msg=served user=zed status=503"


def test_a_long_log_is_cut_to_what_matters(mem):
    routine = [f"2026-01-01T10:00:00Z GET /cart/{number} took {number % 97}ms" for number in range(3000)]
    log = "\n".join([*routine, "ERROR certificate has expired", *routine])
    episode = mem.episodes.open("down", signals={"service:api": {"logs": log}})
    kept = mem.episodes.get(episode.id).signals["service:api"]["logs"].splitlines()
    assert kept == ["[5,999 of 6,001 lines left out]", "ERROR certificate has expired", routine[-1]]
    assert texts(mem.diagnose(log, signals={"service:api": {"logs": log}}), "service:api") == kept[1:2]


def test_a_credential_in_a_live_log_is_not_quoted(local):
    log = "starting\nERROR cannot reach postgres://app:hunter2secret@db/app"
    answer = local.diagnose("down", signals={"service:api": {"logs": log}})
    assert "cannot reach" in answer.summary and "hunter2secret" not in answer.model_dump_json()


def test_normal_lines_keep_to_scope_replay_and_erasure(local, target, clock):
    live = {"service:api": {"logs": "started\nERROR the cache is cold"}}
    local.graph.put("service:payroll", domain="hr")
    outsider = local.acting_as("bot", domains=["shop"])
    before = local.diagnose("down", signals=live)
    local.acting_as("clerk", role="operator", domains=["hr"]).learn_normal(live)
    assert local.diagnose("down", signals=live).unusual == {}
    assert outsider.diagnose("down", signals=live).unusual == before.unusual != {}
    assert local.diagnose("down", signals=live, at=before.at, known_at=before.position) == before
    (record,) = local.learn_normal(live).records.values()
    assert outsider.diagnose("down", signals=live).unusual == {}
    local.erase(record, reason="asked to")
    assert outsider.diagnose("down", signals=live).unusual == before.unusual


def test_a_new_process_reads_the_same_lines_from_the_cache(local, target, clock):
    for fault, entity in zip(FAULTS, SERVICES, strict=False):
        closed(local, cluster(entity, **FAULTS[fault]), entity, fault)
    live = cluster(SERVICES[0], **FAULTS["image"])
    with watchkeep.open(target, embedder=None, clock=clock) as cold:
        assert cold.diagnose("down", signals=live) == local.diagnose("down", signals=live)


def test_healthy_looks_are_checked_and_not_kept_for_ever_more(local):
    assert [len(learnt.records) for learnt in (*learn(local), *learn(local))] == [3, 3, 3, 0, 0, 0]
    with pytest.raises(InvalidInput, match="cpu must be text"):
        local.learn_normal({"service:api": {"cpu": 3}})
    with pytest.raises(Forbidden):
        local.acting_as("bot", role="agent").learn_normal(cluster())


@pytest.mark.parametrize(
    "later", ["Port: 80\nMode: fast\nERROR push failed", "Port: 81\nMode: fast", "Port: 80\nstarted"]
)
def test_what_lasts_while_all_is_well_becomes_normal(local, later):
    for turn in "abcdefgh":
        local.learn_normal({"service:api": {"status": f"Port: 80\nMode: fast\nturn {turn}"}})
    signals = {"service:api": {"status": f"{later}\nturn h"}}
    assert local.diagnose("down", signals=signals).unusual
    kept = [len(local.learn_normal(signals).records) for _ in range(7)]
    assert (local.diagnose("down", signals=signals).unusual, kept[-1]) == ({}, 0)


@pytest.mark.parametrize("source", ["healthy", "episode", "peer"])
def test_a_line_that_is_gone_is_hidden_and_erased_with_the_look_that_had_it(local, source):
    owner = "service:twin" if source == "peer" else "service:api"
    keeper, usual = local.acting_as("kim", role="operator", domains=["money"]), "Tenant: zanzibar\nPhase: up"
    if source == "episode":
        erased = closed(keeper, {owner: {"status": usual}, "db:orders": {"lag": 9}}, "db:orders", "lag")
    else:
        erased = keeper.learn_normal({owner: {"status": usual}}).records[owner]
    signals = {"service:api": {"status": "Phase: up\nstarted"}}
    if source == "peer":
        signals[owner] = {"status": "Phase: up\nstarted"}
    bot = local.acting_as("bot", role="agent")
    assert "zanzibar" in bot.tools.call("diagnose", {"symptom": "down", "signals": signals}).text
    assert "zanzibar" in repr(local.ledger.knew("bot"))
    assert "zanzibar" not in repr(local.acting_as("eve", role="operator", domains=["front"]).ledger.knew("bot"))
    local.erase(erased, reason="asked")
    assert "zanzibar" not in repr(local.ledger.knew("bot"))


def test_a_post_mortem_that_quotes_the_line_is_found(local):
    closed(local, None, "service:auth", "cert", "Logins failed. The log said x509: certificate has expired")
    closed(local, None, "service:auth", "disk", "Uploads failed. The log said no space left on device")
    answer = local.diagnose("down", signals={"service:api": {"logs": "started\nERROR x509: certificate has expired"}})
    assert (answer.verdict, answer.hypotheses[0].cause.fault) == ("unsure", "cert")


def test_the_envelope_of_a_webhook_is_no_evidence(local):
    def webhook(name, summary):
        alert = {"status": "firing", "labels": {"alertname": name, "severity": "critical"}}
        alert |= {"annotations": {"summary": summary}, "generatorURL": "http://prometheus.example/graph?g0.tab=1"}
        return json.dumps({"version": "4", "receiver": "on-call", "truncatedAlerts": 0, "alerts": [alert]})

    closed(local, None, "db:orders", "disk", webhook("DiskFull", "The volume has no space"))
    assert local.diagnose(webhook("CertExpiry", "Renew it soon")).unknown == "novel"
    assert local.diagnose(webhook("DiskFull", "The volume has little space")).verdict == "unsure"


class Topics:
    """An embedder to which all failures are much alike, as they are to some real ones."""

    def embed_query(self, text):
        topics = [("dns", "hostnames"), ("disk", "space"), ("tls", "certificate"), ("printer",)]
        found = [float(any(word in text.lower() for word in words)) for words in topics]
        return [1.5 * any(found), float(not any(found)), *found]

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


def test_a_symptom_is_matched_by_meaning(tmp_path):
    with watchkeep.open(tmp_path / "ops.db", embedder=Topics()) as mem:
        for fault in ("DNS", "disk", "TLS"):
            closed(mem, None, "service:api", fault, f"{fault} outage")
        answer = mem.diagnose("nothing can resolve hostnames")
        assert (answer.verdict, answer.hypotheses[0].cause.fault) == ("unsure", "DNS")
        assert mem.diagnose("the printer jams").unknown == "novel"


def test_passing_checks_and_steady_windows_do_not_make_two_failures_alike(local):
    calm = {"db:orders": {"check unique": "pass", "rows": {"before": [99, 101, 100], "during": [100]}}}
    closed(local, calm, "db:orders", "renamed", "Binder error: the column amount was not found")
    unrelated = local.diagnose("The export has duplicate keys", signals=calm)
    assert unrelated.unknown and unrelated.hypotheses[0].confidence < 0.2
    assert local.diagnose("Binder error: the column total was not found", signals=calm).hypotheses[0].confidence > 0.6


def test_the_symptoms_metric_is_followed_past_louder_noise(local):
    def window(usual, now):
        return {"availability": {"before": [usual] * 9, "during": [now] * 3}}

    for caller, callee in ("ab", "bc", "ad", "de", "af"):
        local.graph.state(f"service:{caller}", "depends_on", f"service:{callee}")
    # `e` is cut off from the symptom by a healthy caller, and `f` has got better.
    levels = {"a": (100, 99), "b": (100, 98), "c": (100, 98), "d": (100, 100), "e": (100, 0), "f": (20, 90)}
    signals = {f"service:{name}": window(*pair) for name, pair in levels.items()}
    first = local.diagnose("availability is low", about="service:a", signals=signals).suspects[0]
    assert (first.entity, first.reasons) == ("service:c", ["availability is down from 100 to 98"])


def traceback(exception):
    frames = [("flask/app.py", "response = self.full_dispatch_request()"), ("orders.py", "return handle(order)")]
    stack = "".join(f'  File "/app/{file}", line 41, in run\n    {source}\n    ^^^^^^\n' for file, source in frames)
    return f"ERROR Exception on /orders [POST]\nTraceback (most recent call last):\n{stack}{exception}"


POOL = traceback("sqlalchemy.exc.TimeoutError: QueuePool limit of size 5 reached, connection timed out")
WRITE = "started\nlevel=error msg=request failed status=500 error=write /data/wal: "
UNPLACED = "Pod is Pending\nWarning FailedScheduling: 0/1 nodes are available: 1 {}. Preemption is not helpful."


@pytest.mark.parametrize(
    ("past", "other"),
    [
        (POOL, traceback("KeyError: 'currency'")),
        (WRITE + "no space left on device", WRITE + "permission denied"),
        (WRITE + "input/output error", WRITE + "permission denied"),
        (UNPLACED.format("Insufficient cpu"), UNPLACED.format("Insufficient memory")),
        (UNPLACED.format("Insufficient cpu"), UNPLACED.format("node(s) didn't match Pod's node affinity/selector")),
    ],
    ids=["exception", "denied", "unnamed", "resource", "selector"],
)
def test_errors_that_share_only_their_boilerplate_are_different_faults(local, past, other):
    cart, search = SERVICES[:2]
    closed(local, {cart: {"logs": past}}, cart, "known")
    same, different = (local.diagnose("Shop is down", signals={search: {"logs": log}}) for log in (past, other))
    assert (same.verdict, different.unknown) == ("unsure", "novel")
    assert past.splitlines()[-1] in same.next_check
    assert different.hypotheses[0].confidence < 0.2
    assert texts(different, search)[0] == other.splitlines()[-1]
    assert not any("dispatch" in text or "Traceback" in text for text in texts(different, search))


def test_a_post_mortem_of_the_same_alert_is_offered_only_if_it_tells_of_these_lines(local):
    alert = "KubePodCrashLooping: Pod is crash looping"
    closed(local, None, "service:auth", "memory", f"{alert}. For an hour the pods of auth were OOMKilled at 128Mi")
    closed(local, None, "service:mail", "secret", alert)

    def answer(ending):
        pods = f"Container app is waiting: CrashLoopBackOff\nContainer app was terminated: {ending}"
        return local.diagnose(alert, signals={"service:api": {"pods": pods}})

    killed = answer("OOMKilled (exit code 137)")
    assert (killed.verdict, killed.hypotheses[0].cause.fault) == ("unsure", "memory")
    assert answer("Error (exit code 1)").unknown == "novel"


def test_an_alerts_name_alone_brings_a_fix_only_to_the_same_place_and_with_less_confidence(local):
    cart, search = SERVICES[:2]
    firing = {"ReplicasMismatch": "firing"}
    closed(local, {cart: firing | status(cart, event=NO_NODE)}, cart, "affinity", "ReplicasMismatch")
    full, here, elsewhere = (
        local.diagnose("ReplicasMismatch", signals=signals)
        for signals in ({search: firing | status(search, event=NO_NODE)}, {cart: firing}, {search: firing})
    )
    assert (full.verdict, here.verdict, elsewhere.verdict) == ("unsure", "unsure", "unknown")
    assert here.hypotheses[0].confidence < 0.5 < full.hypotheses[0].confidence


def test_a_log_given_as_the_symptom_is_matched_with_past_logs(local):
    cart = SERVICES[0]
    closed(local, {cart: {"logs": POOL}}, cart, "pool")
    answer = local.diagnose(POOL, about=cart)
    assert (answer.verdict, answer.hypotheses[0].fix) == ("unsure", "mend the pool")
    assert local.diagnose(traceback("KeyError: 'currency'"), about=cart).unknown == "novel"
    assert not local.diagnose("Carts fail.\nUsers see an error.", about=cart).unusual
