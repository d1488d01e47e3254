import random
from datetime import timedelta

from tests.watch.notices.helpers import assert_settled, chain, fail, feed, steady
from watchkeep.core.time import DAY, HOUR
from watchkeep.watch.precursors import associate


def deploys_and_incidents(mem, clock):
    """Four deploys in six weeks, three of them followed by an incident."""
    chain(mem, "job:loader", "model:revenue")
    for days, hour, follows in ((42, 3, True), (30, 9, True), (19, 15, False), (8, 20, True)):
        time = clock.now - timedelta(days=days, hours=hour)
        mem.watch.change("job:loader", "deploy", occurred_at=time)
        if follows:
            last = mem.episodes.open(
                "Revenue is wrong", about="model:revenue", occurred_at=time + timedelta(minutes=40)
            )
    return last


def test_a_precursor_is_stated_with_its_evidence_and_warns_ahead(mem, clock):
    deploys_and_incidents(mem, clock)
    words = "deploy on job:loader came before an incident 3 times of 4 in 6 weeks, about 40 minutes ahead"
    assert [(one.entity, one.text) for one in mem.watch.precursors()] == [("model:revenue", words)]
    done = mem.watch.run()
    assert (done.notices, done.missed) == ([], [])

    mem.watch.change("job:loader", "deploy")
    (warning,) = mem.watch.run().notices
    assert (warning.entity, warning.kind, warning.text, warning.quiet) == ("model:revenue", "precursor", words, False)
    assert_settled(mem)
    clock.advance(minutes=40)
    mem.episodes.open("Revenue is wrong", about="model:revenue")
    clock.advance(hours=1)
    done = mem.watch.run()
    assert (done.resolved, done.missed) == ([warning.id], [])
    report = mem.watch.report()
    assert (report.caught, report.missed, report.median_lead) == (1, 0, timedelta(minutes=40))


def test_a_precursor_does_not_outlive_its_evidence_or_show_to_one_who_cannot_see_it(mem, clock):
    mem.graph.put("job:loader", domain="finance")
    last = deploys_and_incidents(mem, clock)
    mem.watch.change("job:loader", "deploy")
    assert len(mem.watch.run().notices) == 1
    outsider = mem.acting_as("bot", role="agent", domains=[])
    assert (outsider.watch.precursors(), outsider.watch.notices()) == ([], [])
    mem.annotate(last.id, "retracted")
    assert mem.watch.precursors() == []


def test_a_shared_time_of_day_is_no_precursor():
    nightly = [day * DAY + 2 * HOUR for day in range(42)]
    incidents = [nightly[day] + HOUR // 2 for day in (3, 11, 17, 25, 33, 40)]
    assert associate(nightly, incidents, 0, 42 * DAY, 1) is None
    assert associate([time - HOUR // 2 for time in incidents], incidents, 0, 42 * DAY, 1) is not None


def test_the_number_of_patterns_tried_is_allowed_for():
    rng = random.Random(3)
    incidents = [5 * DAY + HOUR, 20 * DAY + 9 * HOUR, 35 * DAY + 17 * HOUR]
    events = sorted([time - HOUR // 2 for time in incidents] + [rng.randrange(42 * DAY) for _ in range(30)])
    assert associate(events, incidents, 0, 42 * DAY, 1) is not None
    assert associate(events, incidents, 0, 42 * DAY, 1000) is None


def sag_then_incident(mem, clock):
    done = feed(mem, clock, feed=98)
    feed(mem, clock, feed=100)
    incident = mem.episodes.open("Totals are short", about="model:totals")
    return done, incident, mem.watch.run()


def test_a_miss_proposes_the_sensitivity_that_catches_the_repeat(mem, clock):
    chain(mem, "model:feed", "model:totals")
    steady(mem, clock, "model:feed", hours=300)
    before, incident, after = sag_then_incident(mem, clock)
    assert (before.notices, after.missed) == ([], [incident.id])
    (lesson,) = [one for one in after.proposals if one.action == "sensitivity"]
    assert "60 minutes ahead, at the cost of" in lesson.text
    assert_settled(mem)

    mem.watch.approve(lesson.id)
    clock.advance(days=14)
    steady(mem, clock, "model:feed", hours=14 * 24, seed=2)
    mem.watch.run()
    before, _, after = sag_then_incident(mem, clock)
    assert (len(before.raised), after.missed) == (1, [])
    report = mem.watch.report()
    assert (report.caught, report.missed, report.median_lead) == (1, 1, timedelta(hours=1))
    assert lesson.id in report.incidents[0].proposals

    mem.watch.undo(lesson.id)
    assert mem.watch.baselines()[0].sensitivity == 1


def test_a_cause_that_nothing_watches_gets_a_monitor_proposed(mem):
    incident = mem.episodes.open("Checkout is down", about="journey:checkout")
    assert mem.watch.run().proposals == []
    mem.episodes.close(incident.id, "succeeded", cause={"entity": "service:cart"})
    mem.watch.connect("metrics", "prometheus", "env:PROMETHEUS")
    (proposal,) = mem.watch.run().proposals
    assert proposal.plan["monitor"]["query"] == 'sum(up{job="cart"})' and "missed" in proposal.text


def test_dismissals_propose_a_lower_sensitivity(mem, clock):
    mem.watch.configure(notify_from=0)
    steady(mem, clock, "model:a", hours=300)
    for value in (106, 93):
        mem.watch.dismiss(feed(mem, clock, a=value).raised[0])
        done = feed(mem, clock, a=100)
    (lesson,) = done.proposals
    assert lesson.plan["value"] < 1 and "2 dismissed notices" in lesson.text
    assert_settled(mem)
    mem.watch.approve(lesson.id)
    assert feed(mem, clock, a=106).notices == []
    assert (mem.watch.report().false_alarms, mem.watch.report().dismissed) == (2, 2)


def test_a_notice_is_a_false_alarm_once_a_day_has_passed_with_no_incident(mem, clock):
    for status in ("error", "pass"):
        fail(mem, "model:a", status)
        mem.watch.run()
        clock.advance(hours=1)
    assert mem.watch.report().false_alarms == 0
    clock.advance(days=1)
    assert mem.watch.report().false_alarms == 1
