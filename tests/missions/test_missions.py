import hashlib

import pytest

import watchkeep
from watchkeep import Conflict, Corrupt, Forbidden, InvalidInput, NotFound


@pytest.fixture
def note(mem):
    mem.graph.put("model:revenue", domain="finance")
    mem.graph.state("model:revenue", "depends_on", "source:orders")
    return mem.remember("The orders export runs late on Mondays", about="source:orders")


@pytest.fixture
def bundle(mem, note):
    return mem.dispatch("bot", "Why is revenue late?", about="model:revenue", domains=["finance"])


@pytest.fixture
def worker(mem):
    return mem.acting_as("bot", role="worker", domains=[])


def test_the_ledger_keeps_what_was_delivered_and_the_brief_replays(mem, note, bundle):
    assert note.id in bundle.cited
    assert bundle.sha256 == hashlib.sha256(bundle.text.encode()).hexdigest()
    edited = mem.edit(note.id, "The orders export is on time now")
    assert mem.ledger.bundle(bundle.id).text == bundle.text
    replayed = mem.brief("Why is revenue late?", about="model:revenue", at=bundle.at, known_at=bundle.position)
    assert replayed.text == bundle.text
    difference = mem.ledger.diff(bundle.id)
    assert [(c.record, c.became, c.successor) for c in difference.changes] == [(note.id, "replaced", edited.id)]
    assert [edited.id] in [item.cited for item in difference.added]


def test_a_bundle_draws_only_on_the_recipients_domains(mem, note):
    secret = mem.remember("Revenue is restated in May", about="model:revenue")
    unknown = mem.dispatch("stranger", "revenue", about=["model:revenue", "source:orders"])
    assert (secret.id in unknown.cited, note.id in unknown.cited) == (False, True)
    assert any("outside the domains" in reason for reason in unknown.degraded)
    mem.token.create("bot", role="worker", domains=["finance"])
    assert secret.id in mem.dispatch("bot", "revenue", about="model:revenue").cited
    operator = mem.acting_as("ops", role="operator", domains=["hr"])
    assert secret.id not in operator.dispatch("bot", "revenue", about="source:orders", domains=["finance"]).cited


def test_a_bundle_and_its_write_back_need_every_domain_that_it_cites(mem, bundle, worker):
    worker.write_back("done", bundle=bundle.id, learned=["The export retries twice"])
    outsider = mem.acting_as("ops", role="operator", domains=["hr"])
    with pytest.raises(NotFound):
        outsider.ledger.bundle(bundle.id)
    assert "The export retries twice" not in [hit.text for hit in outsider.recall("export retries twice").hits]
    assert outsider.ledger.missions() == []


def test_a_worker_takes_its_mission_and_each_step_is_a_record(mem, bundle, worker):
    assert [mission.id for mission in worker.missions.poll()] == [bundle.mission]
    assignment = worker.missions.take(keys=mem.ledger.keys()[-1].key)
    assert assignment.bundle.text == bundle.text
    assert worker.missions.take() is None
    with pytest.raises(Conflict):
        worker.missions.acknowledge(bundle.id, sha256=bundle.sha256)
    more = worker.missions.supplement(bundle.mission, "What is known of orders?", about="source:orders")
    report = worker.write_back(
        "Waited for the export",
        bundle=bundle.id,
        topics=["lateness"],
        decisions=[{"text": "Do not rerun", "why": "It would read half a file"}],
        learned=["The export lands by nine"],
        open_threads=["Ask the vendor for a schedule"],
    )
    chain = mem.ledger.mission(bundle.mission)
    assert [step.step for step in chain.steps] == [
        *("dispatched", "fetched", "acknowledged"),
        *("dispatched", "fetched"),
        *("reported", "closed"),
    ]
    assert (chain.mission.state, chain.mission.outcome) == ("reported", "succeeded")
    assert ([one.id for one in chain.bundles], chain.write_back) == ([bundle.id, more.id], report)
    assert mem.note(report.learned[0]).status == "observed"
    assert len(report.decisions) == 1
    following = mem.dispatch("bot", "Check revenue", about="model:revenue", domains=["finance"])
    assert report.open_threads[0] in following.cited


def test_a_worker_can_neither_query_nor_touch_anothers_mission(mem, bundle, worker):
    other = mem.acting_as("other", role="worker")
    with pytest.raises(Forbidden):
        worker.recall("orders")
    with pytest.raises(NotFound):
        other.ledger.bundle(bundle.id)
    for call in (lambda: other.missions.fetch(bundle.id), lambda: other.write_back("mine", bundle=bundle.id)):
        with pytest.raises(Forbidden):
            call()
    impostor = mem.acting_as("spy", role="agent", domains=[]).acting_as("bot")
    for outsider in (impostor, mem.acting_as("bot", role="agent", domains=[])):
        with pytest.raises(NotFound):
            outsider.ledger.bundle(bundle.id)
    assert other.missions.poll() == impostor.missions.poll() == []


def test_a_fetch_warns_of_what_has_been_disputed(mem, note, bundle, worker):
    mem.annotate(note.id, "disputed", reason="it is Tuesdays")
    (change,) = worker.missions.fetch(bundle.id).changes
    assert (change.record, change.became, change.reason) == (note.id, "disputed", "it is Tuesdays")


def test_a_wrong_hash_is_not_acknowledged(bundle, worker):
    with pytest.raises(Conflict, match="not the hash"):
        worker.missions.acknowledge(bundle.id, sha256="0" * 64)


def test_a_mission_is_reported_once_and_a_late_report_beats_the_sweeper(mem, clock, bundle, worker):
    clock.advance(days=2)
    mem.episodes.sweep()
    assert [(m.state, m.outcome) for m in mem.ledger.missions("bot")] == [("closed", "unknown")]
    assert worker.missions.poll() == []
    first = worker.write_back("late but done", bundle=bundle.id, learned=["a lesson"])
    position = mem.position()
    assert worker.write_back("late but done", bundle=bundle.id, learned=["a lesson"]) == first
    with pytest.raises(Conflict):
        worker.write_back("late but done", bundle=bundle.id, learned=["another lesson"])
    assert (mem.position(), mem.ledger.mission(bundle.id).mission.outcome) == (position, "succeeded")


def test_a_retried_dispatch_commits_one_bundle(mem, note):
    first, again = (mem.dispatch("bot", "task", about="source:orders", idempotency_key="k") for _ in range(2))
    assert (first.id, first.text, len(mem.ledger.missions())) == (again.id, again.text, 1)


def test_a_label_gathers_bundles_into_one_mission(mem):
    first, second = (mem.dispatch("bot", task, mission="OPS-12") for task in ("look", "look again"))
    assert mem.ledger.mission("OPS-12").mission.bundles == [first.id, second.id]


def test_no_dispatch_inside_a_batch(local):
    with local.batch(), pytest.raises(InvalidInput, match="inside a batch"):
        local.dispatch("bot", "task")


def test_erasing_a_note_blanks_its_line_and_the_hash(mem, note, bundle, worker):
    mem.erase(note.id, reason="asked to")
    kept = worker.missions.take().bundle
    changed = [
        (old, new) for old, new in zip(bundle.text.split("\n"), kept.text.split("\n"), strict=True) if old != new
    ]
    assert [(note.id in old, new) for old, new in changed] == [(True, "[erased]")]
    assert kept.sha256 is None


def test_who_knew_what_and_when(mem, clock, note, bundle, worker):
    dispatched = clock.now
    clock.advance(hours=3)
    worker.missions.take()
    worker.write_back("Waited", bundle=bundle.id, outcome="failed", reason="timeout")
    assert [(g.id, g.received) for g in mem.ledger.knew("bot", at=dispatched).given] == [(bundle.id, False)]
    assert [(g.text, g.received) for g in mem.ledger.knew("bot").given] == [(bundle.text, True)]
    assert mem.ledger.knew("bot", at="2026-01-01").given == []
    (told,) = mem.ledger.told(note.id)
    assert (told.agent, [act.detail for act in told.next]) == ("bot", ["failed: Waited"])


def test_an_agents_answers_over_http_are_deliveries(new_target, clock):
    from tests.support.server import served

    with served(new_target("sqlite"), clock=clock) as mem:
        note = mem.remember("The export runs late", about="source:orders")
        bot = mem.acting_as("bot", role="agent")
        bot.recall("export")
        bot.remember("Waiting for the export")
        mem.recall("export")
        (told,) = mem.ledger.told(note.id)
        assert (told.way, "runs late" in told.text, told.next[0].detail) == ("http", True, "Waiting for the export")
        mem.erase(note.id, reason="asked to")
        assert [given.text for given in mem.ledger.knew("bot").given] == ["[erased]"]


def test_an_evidence_pack_verifies_offline(mem, bundle, worker):
    worker.missions.take()
    worker.write_back("done", bundle=bundle.id)
    pack = mem.ledger.report(since="2026-01-01")
    checked = watchkeep.check_receipt(pack.text, pack.key)
    kinds = [record.kind for record in (checked.record, *checked.others)]
    assert kinds == ["episode", "bundle", "custody", "custody", "write-back", "closing"]
    with pytest.raises(NotFound):
        mem.ledger.report(since="2025-01-01", until="2026-01-01")


@pytest.mark.parametrize("field", ["text", "task", "agent"])
def test_a_changed_assignment_fails_its_check(bundle, worker, field):
    assignment = worker.missions.fetch(bundle.id)
    forged = assignment.bundle.model_copy(update={field: "forged", "sha256": None})
    with pytest.raises(Corrupt):
        watchkeep.check_assignment(assignment.model_copy(update={"bundle": forged}), assignment.key)


def test_a_block_closes_its_mission(mem, note):
    with mem.mission("bot", "look", about="source:orders") as mission:
        assert note.id in mission.text
    with pytest.raises(KeyError), mem.mission("bot", "look"):
        raise KeyError("tool")
    with mem.mission("bot", "look") as mission:
        mission.write_back("gave up", outcome="abandoned")
    assert [found.outcome for found in mem.ledger.missions()] == ["abandoned", "failed", "succeeded"]


def test_a_mission_is_hidden_wherever_its_bundle_is(mem, note):
    mem.remember("The auditors have asked about it", about="source:orders", domain="finance")
    bundle = mem.dispatch("bot", "Prepare for the audit", about="source:orders", domains=["finance"])
    assert list(mem.acting_as("outsider", domains=[]).episodes.find()) == []
    mem.acting_as("bot", role="worker", domains=[]).write_back("Prepared", bundle=bundle.id)
    assert [episode.outcome for episode in mem.episodes.find()] == ["succeeded"]


def test_a_report_that_an_operator_hands_in_names_only_what_its_agent_could_see(mem, note):
    mem.graph.put("project:falcon", aliases=["export"], domain="legal")
    bundle = mem.dispatch("bot", "Why is it late?", about="source:orders")
    (learned,) = mem.write_back("Done", bundle=bundle.id, learned=["The export waits for a lock"]).learned
    assert mem.acting_as("bot", role="agent", domains=[]).note(learned).about == ["source:orders"]


def test_a_mission_whose_closing_is_retracted_waits_and_is_swept_again(mem, clock):
    mission = mem.dispatch("bot", "Check the pool").mission
    mem.episodes.close(mission, "abandoned")
    closing, bot = mem.ledger.mission(mission).steps[-1].id, mem.acting_as("bot", role="worker")
    for verdict, waiting in (("retracted", [mission]), ("confirmed", []), ("retracted", [mission])):
        mem.annotate(closing, verdict)
        assert [found.id for found in bot.missions.poll()] == waiting
    clock.advance(days=2)
    assert mem.episodes.sweep().episodes == [mission]


def test_a_bundle_can_be_compared_after_its_profile_is_removed(mem):
    mem.profiles.put("near", [{"hops": 1}])
    bundle = mem.dispatch("bot", "Check it", about=mem.graph.put("db:main").id, profile="near")
    mem.profiles.remove("near")
    note = mem.remember("It moved to a new host.", about="db:main")
    diff = mem.ledger.diff(bundle.id)
    assert [item.cited for item in diff.added] == [[note.id]]
    assert "profile near has been removed" in diff.degraded[0]


def test_a_mission_is_not_taken_when_its_folder_is_in_use(cli):
    cli("graph", "put", "db:main")
    for task in ("First", "Second"):
        cli("dispatch", "tester", task)
    assert cli("missions", "take", "--out", "work").code == 0
    assert "holds a mission already" in cli("missions", "take", "--out", "work").err
    assert [mission["task"] for mission in cli("missions", "poll", "--json").json()["items"]] == ["Second"]
