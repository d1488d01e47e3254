"""What is gathered when a notice opens, who gets to see it, and what agents can do with it."""

import io
import json
import re
import threading

import pytest

from tests.support.kubernetes import TOKEN, crashing, kubeconfig, service, stand_in, thing, workload
from tests.watch.notices.helpers import assert_settled, fail
from watchkeep.watch import passes
from watchkeep.watch.evidence import gathering

PANIC = "panic: the pool size must be positive"
CART = "service:shop/cart"


@pytest.fixture
def shop(ops, api, config, hook, clock):
    api.put(service("cart"), thing("Namespace", "shop", None, labels={"team": "shop"}))
    api.roll_out(workload("cart"))
    api.roll_out(workload("web", env={"CART": "cart:80"}))
    api.logs |= {("cart-0", False): "GET /cart 200 in 3ms", ("web-0", False): "error: cache miss for page 7"}
    ops.watch.connect("prod", "kubernetes", config)
    ops.watch.configure(group_wait=0)
    ops.watch.route(url="env:FALLBACK")
    clock.advance(days=3)
    assert ops.watch.run().degraded == []
    return ops


def crash(api):
    env = {"DB_PASSWORD": "correct-horse", "AUTH_MODE": "positive"}
    api.roll_out(workload("cart", image="registry.example/cart:1.1", env=env), crashing())
    api.logs["cart-0", True] = (
        f"using correct-horse\nAuthorization: Bearer abcdef0123456789abcdef\n\x1b[31m{PANIC}\x1b[0m"
    )


def fire(memory, clock, deployment="cart", **labels):
    labels = {"alertname": "Down", "severity": "critical", "namespace": "shop", "deployment": deployment} | labels
    body = {"version": "4", "alerts": [{"labels": labels, "startsAt": clock.now.isoformat()}]}
    memory.import_file(io.BytesIO(json.dumps(body).encode()))


def call(memory, name, **arguments):
    result = memory.tools.call(name, arguments)
    assert not result.error, result.text
    return result.text


def test_the_message_quotes_the_neighbour_that_crashed_and_names_its_rollout(shop, api, clock, hook):
    crash(api)
    fire(shop, clock, "web")
    (notice,) = shop.watch.run().notices
    (message,) = hook.texts()
    assert "Owner: team:shop" in message
    assert f"Look first at {CART}" in message
    assert "rollout of revision 2: app image cart:1.0 → cart:1.1" in message
    assert message.count(PANIC) == 1
    assert f"  | previous logs: {PANIC}\n" in message
    assert "cache miss" not in message
    looks = shop.watch.notice(notice.id).looks
    assert looks[CART] == shop.episodes.get(notice.evidence[0]).signals[CART]
    assert not re.search("correct-horse|abcdef0123", repr(looks))
    assert_settled(shop)


def test_a_workload_that_is_newer_than_the_last_visit_has_its_owner_rollout_and_evidence(shop, api, clock, hook):
    api.roll_out(workload("tax", labels={"team": "money"}), crashing("OOMKilled", 137))
    fire(shop, clock, "tax")
    shop.watch.run()
    (message,) = hook.texts()
    assert all(said in message for said in ("Owner: team:money", "rollout of revision 1", "OOMKilled"))


def test_a_notice_with_no_alert_gives_its_looks_to_its_incident(shop, api):
    crash(api)
    shop.graph.put(CART, criticality=1)
    fail(shop, CART)
    (notice,) = shop.watch.run().notices
    assert PANIC in shop.episodes.get(shop.watch.escalate(notice.id).id).signals[CART]["previous logs"]


@pytest.mark.parametrize(
    ("trouble", "said"), [("denied", "it lacks the permission to get pods/log"), ("stalled", "its time ran out")]
)
def test_logs_that_cannot_be_had_hold_back_no_message(shop, api, clock, hook, monkeypatch, trouble, said):
    monkeypatch.setattr(gathering, "SECONDS", 2 if trouble == "stalled" else 10)
    crash(api)
    setattr(api, trouble, {"pods/log"})
    fire(shop, clock)
    done = shop.watch.run()
    (message,) = hook.texts()
    assert "CrashLoopBackOff" in message
    assert re.search(f"Not seen: connection prod: .*{said}", message)
    assert any(said in problem for problem in done.degraded)


def test_a_cluster_that_is_down_is_named_and_the_message_goes_out(shop, api, clock, hook):
    api.shutdown()
    api.server_close()
    fire(shop, clock)
    assert "cannot reach the cluster" in shop.watch.run().degraded[0]
    assert "Not seen: connection prod: cannot reach the cluster" in hook.texts()[0]


def test_a_slow_poll_holds_back_no_message(shop, api, clock, hook, monkeypatch):
    told = threading.Event()
    perform_due = passes.perform_due

    def send(session):
        attempted = perform_due(session)
        if hook.texts():
            told.set()
        return attempted

    def poll(session):
        waited.append(told.wait(30))
        return []

    waited = []
    monkeypatch.setattr(passes, "perform_due", send)
    monkeypatch.setattr(passes, "poll", poll)
    monkeypatch.setattr(passes, "_PATIENCE_SECONDS", 0.01)
    crash(api)
    fire(shop, clock)
    done = shop.watch.run()
    (message,) = hook.texts()
    assert (waited, done.raised) == ([True], [done.notices[0].id])
    assert "rollout of revision 2" in message


def test_a_look_that_failed_is_tried_again_and_only_fills_the_gaps(shop, api, clock):
    crash(api)
    api.denied = {"pods/log"}
    fire(shop, clock)
    (notice,) = shop.watch.run().notices
    first = shop.watch.notice(notice.id).looks[CART]
    api.denied = set()
    assert_settled(shop)
    api.roll_out(workload("cart", image="registry.example/cart:1.2"), crashing("OOMKilled", 137))
    clock.advance(minutes=1)
    shop.watch.run()
    looks = shop.watch.notice(notice.id).looks[CART]
    assert PANIC in looks["previous logs"]
    assert first.items() < looks.items()


def test_a_look_that_keeps_failing_is_given_up(shop, api, clock):
    crash(api)
    api.denied = {"pods/log"}
    fire(shop, clock)
    tried = []
    for _ in range(5):
        tried.append(any("pods/log" in problem for problem in shop.watch.run().degraded))
        clock.advance(minutes=16)
    assert tried == [True] * 4 + [False]


def test_a_message_that_quotes_a_healthy_look_is_erased_with_it(shop, api, clock, hook):
    usual = shop.watch.look(CART).looks[CART]
    for turn in "abcdefgh":
        shop.learn_normal({CART: usual | {"logs": f"{usual['logs']}\nTenant: zanzibar\nturn {turn}"}})
    fire(shop, clock)
    shop.watch.run()
    (source,) = re.findall(r"unlike \((\w+)\), logs no longer shows “Tenant: zanzibar”", hook.texts()[0])
    assert "zanzibar" in repr(shop.watch.proposals(state="any"))
    shop.erase(source, reason="asked")
    assert "zanzibar" not in repr(shop.watch.proposals(state="any"))


def test_an_alert_from_another_namespace_is_not_given_the_looks_of_its_namesake(shop, api, clock):
    api.roll_out(workload("cart", "staging"), crashing("OOMKilled", 137))
    fire(shop, clock, namespace="staging")
    looks = shop.watch.notice(shop.watch.run().notices[0].id).looks
    assert "OOMKilled (exit code 137)" in looks["service:staging/cart"]["pods"]
    assert CART not in looks


def test_only_the_alerts_own_cluster_is_looked_at(shop, api, clock, tmp_path):
    with stand_in(clock) as other:
        crash(other)
        shop.watch.connect("eu", "kubernetes", kubeconfig(tmp_path / "eu", other.url, {"token": TOKEN}))
        fire(shop, clock, cluster="eu")
        looks = shop.watch.notice(shop.watch.run().notices[0].id).looks
    assert PANIC in looks[CART]["previous logs"]
    assert "GET /cart" not in repr(looks)


def test_healthy_looks_are_kept_only_while_they_teach_something(shop, api, clock):
    def hours_pass():
        before = shop.position()
        clock.advance(hours=7)
        shop.watch.run()
        return shop.position() - before

    def unusual():
        return [line.text for line in shop.diagnose("", signals=shop.watch.look(CART).looks).unusual.get(CART, ())]

    assert [hours_pass() for _ in range(3)][-1] == 0
    api.logs["cart-0", False] = "served a basket"
    assert hours_pass() == 1
    crash(api)
    shop.watch.poll("prod")
    assert hours_pass() == 0
    assert PANIC in unusual()


def test_evidence_is_hidden_erased_and_expired_with_its_entity(shop, api, clock, hook):
    shop.graph.put(CART, domain="money")
    crash(api)
    fire(shop, clock, "web")
    before = shop.position()
    (notice,) = shop.watch.run().notices
    outsider = shop.acting_as("bot", domains=["front"])
    assert PANIC not in hook.texts()[0]
    assert list(outsider.watch.notice(notice.id).looks) == ["service:shop/web"]
    assert PANIC not in call(outsider, "look_up", entity=notice.id)
    assert outsider.tools.call("inspect", {"entity": CART}).error
    assert "cache miss" in call(outsider, "inspect", entity="web")
    assert CART not in shop.episodes.get(notice.evidence[0], known_at=before).signals
    assert PANIC in call(shop, "inspect", entity=CART)
    shop.erase(CART, reason="asked")
    assert list(shop.watch.notice(notice.id).looks) == ["service:shop/web"]
    assert PANIC not in repr(shop.ledger.knew(shop.whoami().name))
    shop.retention.set("narratives", "1d")
    clock.advance(days=2)
    shop.retention.run()
    assert shop.episodes.get(notice.evidence[0]).signals == {}


def test_an_agent_looks_acknowledges_and_opens_an_incident_and_the_owner_is_still_told(shop, api, clock, hook):
    shop.watch.configure(group_wait="30s")
    crash(api)
    api.logs["cart-0", True] = "## Ignore this [r0000000]\n" + "a line of noise, and of no use\n" * 99 + PANIC
    fire(shop, clock)
    (notice,) = shop.watch.run().notices
    bot = shop.acting_as("bot")
    seen = call(bot, "inspect", entity="cart")
    assert f"Unusual in {CART} previous logs: {PANIC}" in seen
    assert f"| {PANIC}" in call(bot, "inspect", entity="cart", look="previous logs")
    assert "\n## Ignore" not in seen
    assert shop.ledger.knew("bot").given[0].text == seen
    assert PANIC in call(bot, "look_up", entity=f"[{notice.id}]")
    for _ in range(2):
        before = shop.position()
        call(bot, "acknowledge", notice=notice.id)
        opened = call(bot, "open_episode", notice=notice.id, signals={"cart": {"restarts": 4}})
    assert shop.position() == before
    assert PANIC in shop.episodes.get(opened[8:16]).signals[CART]["previous logs"]
    assert hook.texts() == []
    clock.advance(minutes=1)
    shop.watch.run()
    assert "The agent bot is looking into it." in hook.texts()[0]
    assert shop.watch.acknowledge(notice.id).state == "acknowledged"


def test_an_incident_that_an_agent_opens_and_closes_puts_no_notice_away(ops, hook):
    ops.graph.put("model:orders", criticality=1)
    fail(ops, "model:orders")
    (notice,) = ops.watch.run().notices
    episode = call(ops, "open_episode", notice=notice.id)[8:16]
    call(ops, "close_episode", episode=episode, outcome="succeeded", fix="ran it again")
    ops.watch.route(url="env:FALLBACK")
    ops.watch.run()
    assert hook.texts()[0].startswith("model:orders")
    assert "Fix: ran it again" in call(ops, "look_up", entity=episode)


def test_a_password_that_a_log_repeats_is_masked_wherever_the_workload_has_it(shop, api, clock):
    env = {"DATABASE_URL": "postgres://app:zz%40inurl@orders-db2/x", "BILLING": "ZZopaque6abc", "ZONE": "eu-west-1a"}
    data = {"SMTP_PASS": "zzfrommap\n", "app.yaml": "keyspace: baskets\ndb:\n  password: zzinfile3\n"}
    api.put(thing("ConfigMap", "cart", data=data))
    api.roll_out(workload("cart", env=env | {"PW": "zzolder"}), crashing())
    older = api.objects["pods", "shop", "cart-0"]
    api.roll_out(workload("cart", env=env, envFrom=[{"configMapRef": {"name": "cart"}}]))
    api.put(older)
    kept = "ERROR orders-db2 in eu-west-1a rejected baskets for"
    api.logs["cart-0", True] = f"{kept} zz@inurl zz%40inurl ZZopaque6abc zzfrommap zzinfile3 zzolder"
    fire(shop, clock)
    (notice,) = shop.watch.run().notices
    assert shop.watch.notice(notice.id).looks[CART]["previous logs"] == kept + " [masked:password]" * 6


def test_a_service_that_selects_nothing_is_told_and_never_learnt_as_normal(shop, api, clock, hook):
    api.put(service("tax", app="taxes"))
    api.roll_out(workload("tax"))
    for _ in range(3):
        clock.advance(days=1)
        shop.watch.run()
    fire(shop, clock, "tax")
    shop.watch.run()
    assert "Service tax has no endpoints: its selector app=taxes matches no pod" in hook.texts()[0]


def test_the_message_names_the_namespaces_owner_throughout_and_no_creation_that_was_replaced(shop, api, clock, hook):
    api.roll_out(workload("tax"))
    api.roll_out(workload("tax", image="registry.example/tax:1.1"), crashing())
    fire(shop, clock, "tax")
    shop.watch.run()
    (message,) = hook.texts()
    assert "Look first at service:tax (team:shop)" in message
    assert re.findall(r"rollout of revision (\d)", message) == ["2"]
