import json
import math
from datetime import UTC, datetime, timedelta

import pytest

from watchkeep import Cause, Conflict, Forbidden, InvalidInput, NotFound

INDEX = Cause(entity="db:orders", fault="missing_index")


def closed(mem, outcome="succeeded", *, minutes=10, fix="add the index", cause=INDEX):
    episode = mem.episodes.open("pool exhausted", about="service:checkout", occurred_at="2026-05-01T10:00")
    end = episode.occurred_at + timedelta(minutes=minutes)
    return mem.episodes.close(episode.id, outcome, cause=cause, fix=fix, occurred_at=end)


def test_an_episode_tells_its_whole_story(mem):
    episode = mem.episodes.open("pool exhausted", about="service:checkout", severity="sev2", occurred_at="2026-05-01")
    assert episode.outcome is None
    mem.episodes.attempt(episode.id, "restart the pods", "failed", detail="back within minutes")
    done = mem.episodes.close(
        episode.id, "succeeded", cause=INDEX, fix="add the index", discriminator="scans rose", occurred_at="2026-05-02"
    )
    assert (done.cause, done.fix, done.discriminator, done.fixed_by) == (INDEX, "add the index", "scans rose", "admin")
    assert [(attempt.action, attempt.result) for attempt in done.attempts] == [("restart the pods", "failed")]
    assert (done.severity, done.seconds_to_close, done.precedent) == ("sev2", 86400, True)


def test_find_orders_and_filters_on_occurrence_time(mem):
    late, early, middle = (mem.episodes.open("x", about="a:b", occurred_at=f"2026-05-0{day}").id for day in (3, 1, 2))
    mem.episodes.open("elsewhere", about="a:c", occurred_at="2026-05-02")
    assert [e.id for e in mem.episodes.find(about="a:b")] == [early, middle, late]
    assert [e.id for e in mem.episodes.find(about="a:b", since="2026-05-02", until="2026-05-03")] == [middle]
    assert [e.id for e in mem.episodes.find(at="2026-05-01T12:00")] == [early]


def test_a_closing_holds_only_from_when_it_happened(mem):
    episode = closed(mem)
    (then,) = mem.episodes.find(at="2026-05-01T10:05")
    assert (then.id, then.outcome, then.precedent) == (episode.id, None, False)
    assert (then.cause, then.fix) == (None, None)
    mem.episodes.reclassify(episode.id, cause=Cause(fault="leak"), reason="a closer look")
    assert [mem.episodes.find(at=f"2026-05-01T10:{minute}")[0].fix for minute in ("05", "10")] == [
        None,
        "add the index",
    ]


def test_an_operators_unknown_overrides_an_agents_outcome_but_a_recovery_does_not(mem):
    episode = mem.episodes.open("pool exhausted")
    mem.acting_as("bot", role="agent").episodes.close(episode.id, "succeeded")
    assert mem.episodes.recover(episode.id).outcome == "succeeded"
    overridden = mem.episodes.close(episode.id, "unknown")
    assert (overridden.outcome, overridden.observed) == ("unknown", False)


def test_an_episode_is_found_by_its_cause(mem):
    episode = closed(mem)
    assert [found.id for found in mem.episodes.find(about="db:orders")] == [episode.id]


def test_closing_again_alike_writes_nothing_and_differently_is_a_conflict(mem):
    episode = closed(mem)
    position = mem.position()
    mem.episodes.close(episode.id, "succeeded", cause=INDEX, fix="add the index")
    with pytest.raises(Conflict, match="closed as succeeded"):
        mem.episodes.close(episode.id, "failed")
    with pytest.raises(Conflict, match="another fix"):
        mem.episodes.close(episode.id, "succeeded", fix="restart")
    with pytest.raises(Conflict, match="no more attempts"):
        mem.episodes.attempt(episode.id, "restart")
    assert mem.position() == position


def test_a_confirmed_closing_overrides_an_observed_one_and_never_the_reverse(mem):
    bot = mem.acting_as("bot", role="agent")
    episode = mem.episodes.open("pool exhausted")
    guess = bot.episodes.close(episode.id, "succeeded", cause=Cause(fault="leak"), fix="restart")
    assert (guess.outcome, guess.observed, guess.cause.fault) == ("succeeded", True, "leak")
    truth = mem.episodes.close(episode.id, "failed", cause=INDEX, reason="wrong_diagnosis")
    assert (truth.outcome, truth.observed, truth.cause, truth.fix) == ("failed", False, INDEX, None)
    assert [finding.fix for finding in truth.proposed] == ["restart"]
    with pytest.raises(Conflict):
        bot.episodes.close(episode.id, "succeeded")


def test_the_sweeper_closes_by_kind_and_a_real_outcome_wins(mem, clock):
    incident, action = mem.episodes.open("slow"), mem.episodes.open("restart", kind="action")
    clock.advance(days=2)
    assert mem.episodes.sweep().episodes == [action.id]
    mem.episodes.sweep_after("incident", "1d")
    assert mem.episodes.sweep().episodes == [incident.id]
    assert mem.episodes.sweep().episodes == []
    assert mem.episodes.get(incident.id).episode.outcome == "unknown"
    assert mem.acting_as("bot", role="agent").episodes.close(incident.id, "succeeded").outcome == "succeeded"


def test_a_block_closes_its_episode(mem):
    with mem.episodes.running("deploy", kind="action"):
        pass
    with pytest.raises(KeyError), mem.episodes.running("deploy", kind="action"):
        raise KeyError("image")
    with mem.episodes.running("deploy", kind="action") as episode:
        mem.episodes.close(episode.id, "abandoned")
    good, bad, left = mem.episodes.find()
    assert (good.outcome, bad.outcome, bad.reason, left.outcome) == ("succeeded", "failed", "exception", "abandoned")
    assert bad.attempts[0].detail == "KeyError: 'image'"


def test_alerts_recover_join_an_incident_and_count_once(mem):
    alert = mem.episodes.open("PoolFull", kind="alert", signals={"db:orders": {"waiting": 40}})
    recovered = mem.episodes.recover(alert.id)
    assert (recovered.outcome, recovered.recovered_at is not None) == ("unknown", True)
    incident = mem.episodes.open("checkout down", about="service:checkout")
    mem.episodes.close(incident.id, "succeeded")
    report = closed(mem)
    joined = mem.episodes.join(incident.id, [alert.id, report.id])
    assert (joined.members, joined.cause) == ([alert.id, report.id], INDEX)
    assert mem.episodes.get(incident.id).signals == {"db:orders": {"waiting": 40}}
    assert [(r.worked, r.episodes) for r in mem.episodes.track_record()] == [(1, [incident.id])]
    with pytest.raises(Conflict):
        mem.episodes.join(mem.episodes.open("another").id, alert.id)


def test_a_cause_can_be_added_later_and_corrected(mem):
    episode = closed(mem, cause=None)
    assert mem.episodes.explain(episode.id, cause=INDEX).cause == INDEX
    before = mem.position()
    leak = Cause(entity="service:checkout", fault="leak")
    with pytest.raises(Conflict, match="reclassify"):
        mem.episodes.explain(episode.id, cause=leak)
    corrected = mem.episodes.reclassify(episode.id, cause=leak, reason="the heap dump shows it")
    assert (corrected.cause, corrected.fix) == (leak, "add the index")
    assert mem.episodes.get(episode.id, known_at=before).episode.cause == INDEX
    assert mem.episodes.find(about="db:orders") == []


def test_an_observed_cause_waits_for_confirmation(mem):
    episode = closed(mem, cause=None)
    proposal = mem.acting_as("bot", role="agent").episodes.explain(episode.id, cause=INDEX)
    assert proposal.cause is None
    mem.annotate(proposal.proposed[0].id, "confirmed")
    assert mem.episodes.get(episode.id).episode.cause == INDEX


def test_the_track_record_counts_closed_undisputed_episodes(mem):
    for minutes in (10, 20, 60):
        closed(mem, minutes=minutes)
    closed(mem, "failed", fix="Add the index.")
    closed(mem, "unknown")
    mem.annotate(closed(mem).id, "disputed")
    mem.episodes.supersede(closed(mem).id, by=mem.episodes.open("the real story").id)
    mem.episodes.attempt(mem.episodes.open("still open").id, "add the index", "worked")
    (record,) = mem.episodes.track_record("index", fault="Missing Index")
    assert (record.worked, record.failed, record.unknown, record.median_seconds) == (3, 1, 1, 1200)


def test_faults_are_one_vocabulary(mem):
    for fault in ("missing_index", "Missing index", "no_index"):
        closed(mem, cause=Cause(fault=fault))
    before = mem.position()
    assert [(term.name, term.episodes) for term in mem.episodes.faults.list()] == [
        ("missing_index", 2),
        ("no_index", 1),
    ]
    with pytest.raises(Conflict):
        mem.episodes.faults.rename("no_index", "missing_index")
    mem.episodes.faults.merge("no_index", "missing_index")
    mem.episodes.faults.rename("missing_index", "no_index")
    assert [(term.name, term.episodes) for term in mem.episodes.faults.list()] == [("no_index", 3)]
    assert len(mem.episodes.faults.list(known_at=before)) == 2


def test_reasons_can_be_added_and_renamed(mem):
    episode = mem.episodes.open("deploy")
    with pytest.raises(InvalidInput, match="not a known reason"):
        mem.episodes.close(episode.id, "failed", reason="quota")
    mem.episodes.reasons.add("quota")
    mem.episodes.close(episode.id, "failed", reason="quota")
    assert mem.episodes.reasons.rename("quota", "over_quota").episodes == 1
    assert mem.episodes.get(episode.id).episode.reason == "over_quota"


def test_one_call_disputes_a_faulty_window(mem, clock):
    bot = mem.acting_as("bot", role="agent")
    made = []
    for _ in range(3):
        made.append(bot.episodes.open("by the bot").id)
        mem.episodes.open("by a person")
        clock.advance(hours=1)
    marked = mem.quarantine("bot", since="2026-06-01T13:00", until="2026-06-01T14:00", reason="its parser was broken")
    assert marked.disputed == [made[1]]
    assert [e.id for e in mem.episodes.find() if e.status == "disputed"] == [made[1]]


def test_implausible_times_are_flagged_and_lag_is_reported(mem, clock):
    bot = mem.acting_as("bot", role="agent")
    assert "after it was recorded" in mem.episodes.open("x", occurred_at=clock.now + timedelta(hours=3)).time_warning
    assert "live feed" in bot.episodes.open("x", occurred_at=clock.now - timedelta(days=3)).time_warning
    assert mem.episodes.open("history", occurred_at=datetime(2020, 1, 1, tzinfo=UTC)).time_warning is None
    assert len(mem.episodes.find()) == 3
    lag = {row.source: row for row in mem.episodes.lag()}
    assert (lag["bot"].median_seconds, lag["bot"].implausible) == (3 * 86400, 1)


def test_a_closing_applies_everywhere_but_its_cause_and_hidden_signals_do_not(mem):
    mem.graph.put("db:payroll", domain="hr")
    signals = {"db:payroll": {"locks": 9}, "service:api": {"errors": 3}}
    episode = mem.episodes.open("api slow", about="service:api", signals=signals)
    mem.episodes.close(episode.id, "succeeded", cause=Cause(entity="db:payroll", fault="locks"), fix="kill the job")
    outsider = mem.acting_as("bot", role="agent", domains=[])
    seen = outsider.episodes.get(episode.id)
    assert (seen.episode.outcome, seen.episode.cause, seen.episode.fix) == ("succeeded", None, None)
    assert seen.signals == {"service:api": {"errors": 3}}
    hidden = mem.episodes.open("no about", signals=signals)
    with pytest.raises(NotFound):
        outsider.episodes.get(hidden.id)
    with pytest.raises(Forbidden):
        outsider.episodes.close(hidden.id, "failed")


def test_odd_signals_are_kept(mem):
    signals = {"db:a": {"nan": math.nan, "window": {"during": [1, math.inf]}, "flag": True}, "bare name": {"n": "x"}}
    assert mem.episodes.get(mem.episodes.open("x", signals=signals).id).signals == {
        "db:a": {"nan": None, "window": {"before": [], "during": [1, None]}, "flag": True},
        "bare name": {"n": "x"},
    }


@pytest.mark.parametrize("content", ["raw output", b"\x00\xff raw"])
def test_a_payload_is_fetched_on_purpose_by_operators(mem, content):
    episode = mem.episodes.open("x", payload=content)
    assert (episode.payload, mem.payload(episode.id).content) == ("kept", content)
    with pytest.raises(Forbidden):
        mem.acting_as("bot", role="agent").payload(episode.id)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"signals": {"a:b": 1}}, "expected {entity id"),
        ({"signals": {"a:b": {"m": {"after": [1]}}}}, "a:b m must be"),
        ({"signals": {"a:b": {str(n): n for n in range(20_001)}}}, "20,000 signals"),
        ({"payload": b"x" * (16 * 2**20 + 1)}, "16 MiB"),
        ({"kind": "party"}, "kind"),
        ({"occurred_at": "last week"}, "not a time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_writes_nothing(local, arguments, message):
    position = local.position()
    with pytest.raises(InvalidInput, match=message):
        local.episodes.open("x", about="service:new", **arguments)
    assert local.position() == position


def test_a_command_says_how_the_episode_stands(cli):
    episode = json.loads(cli("episodes", "open", "pool exhausted", "--json").out)["id"]
    recovered = cli("episodes", "recover", episode).out
    assert recovered.startswith(f"{episode} is closed: recovered.") and "Add its cause" in recovered
    assert "Add its cause" not in cli("episodes", "explain", episode, "--fault", "leak").out
    corrected = cli("episodes", "reclassify", episode, "--fault", "missing_index", "--reason", "the plan shows it").out
    assert corrected.startswith(f"{episode} is closed") and "missing_index" in corrected and "leak" not in corrected
