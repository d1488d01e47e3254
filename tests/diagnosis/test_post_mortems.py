"""A new user's history: a few post-mortems and runbooks."""

import io
import json

import pytest

from watchkeep.episodes.models import Cause

# By fault: the title, the summary, the cause, the fix, and what did not work.
REPORTS = {
    "missing_index": (
        "Checkout returns 503",
        "Requests timed out waiting for a connection, and the database CPU was pinned.",
        "A migration dropped the index on orders-db.",
        "We recreated the index.",
        "Adding replicas made it worse.",
    ),
    "pool_exhausted": (
        "Checkout returns 503 after a release",
        "Requests timed out waiting for a connection, and the database was idle.",
        "It was not a missing index. The chart set the pool to 5 connections.",
        "Rolled back the chart.",
        "Restarting the pods did nothing.",
    ),
    "cert_expired": (
        "Browsers refuse the site",
        "Visitors saw TLS errors.",
        "The certificate of ingress had expired.",
        "Renewed it by hand.",
        "Flushing the CDN did nothing.",
    ),
}


@pytest.fixture
def history(local, tmp_path):
    for entity in ("service:checkout", "db:orders-db", "service:ingress"):
        local.graph.put(entity)
    for day, (fault, (title, summary, cause, fix, failed)) in enumerate(REPORTS.items(), 1):
        (path := tmp_path / f"{fault}.md").write_text(
            f"# Post-mortem: {title}\n\nDate: 2026-05-0{day}\n\n## Summary\n\n{summary}\n\n## Root cause\n\n{cause}\n\n"
            f"## Resolution\n\n{fix}\n\n## What didn't work\n\n{failed}\n"
        )
        local.import_file(path)
    return local


def test_review_proposes_labels_and_taking_them_changes_no_answer(history):
    def answers():
        asked = ["timed out waiting for a connection after a release", "database CPU pinned", "TLS errors", "a jam"]
        found = [history.diagnose(symptom, about=about) for symptom in asked for about in ((), "checkout")]
        assert all(one.next_check for one in found if one.verdict == "unsure")
        return [None if one.unknown else one.hypotheses[0].cause.description for one in found]

    before, items = answers(), history.review(kind="incident")
    assert before[::2] == [REPORTS[fault][2] for fault in ("pool_exhausted", "missing_index", "cert_expired")] + [None]
    assert [item.proposed for item in items] == [
        Cause(entity="service:ingress", fault="cert_expired"),
        Cause(entity="service:checkout", fault="pool_exhausted"),
        Cause(entity="db:orders-db", fault="missing_index"),
    ]
    for item in reversed(list(items)):
        history.settle(item.id, "explain", entity=item.proposed.entity, fault=item.proposed.fault)
        assert answers() == before


def test_what_did_not_work_is_a_warning(history):
    assert history.diagnose("database CPU pinned").hypotheses[0].warnings == [
        "“Adding replicas made it worse.” failed 1 time"
    ]


def test_a_recalled_incident_tells_its_lesson_until_that_is_erased(history):
    lesson = history.recall("TLS errors", kind="episode").hits[0].lesson
    assert (lesson.cause.description, lesson.fix, *lesson.failed) == REPORTS["cert_expired"][2:]
    told = history.acting_as("bot", role="agent").tools.call("recall", {"query": "TLS errors"}).text
    assert "Fix: Renewed it by hand. | Did not work: Flushing the CDN did nothing." in told
    history.erase(lesson.records[0], reason="asked")
    assert "by hand" not in repr((history.ledger.knew("bot"), history.recall("TLS errors")))


def test_a_fix_that_failed_is_not_recalled_as_the_fix(local):
    episode = local.episodes.open("The queue is stuck")
    local.episodes.close(episode.id, "failed", cause=Cause(fault="lag"), fix="Restart it", reason="wrong_diagnosis")
    assert local.recall("queue stuck").hits[0].lesson.lines() == ["Did not work: Restart it"]


def test_a_diagnosis_cites_the_steps_of_its_alerts_runbook(local, clock, tmp_path):
    (path := tmp_path / "relay.md").write_text(
        "# Runbook: RelayBacklogHigh\n\n## Meaning\n\nMail is piling up.\n\n## Mitigation\n\nRun `relay drain`.\n"
    )
    local.import_file(path)
    alert = {"labels": {"alertname": "RelayBacklogHigh", "service": "relay"}, "startsAt": clock.now.isoformat()}
    local.import_file(io.BytesIO(json.dumps({"version": "4", "alerts": [alert]}).encode()))
    runbook = local.diagnose(notice=local.watch.run().notices[0].id).runbook
    assert [step.text for step in runbook.steps][:2] == ["Mitigation:", "Run `relay drain`."]
    for symptom in ("[FIRING:1] relay backlog high (mail)", "we got paged for RelayBacklogHigh again"):
        assert local.diagnose(symptom, about="relay").runbook == runbook
    assert local.diagnose("the relay is slow").runbook is None
    told = local.tools.call("diagnose", {"symptom": "RelayBacklogHigh", "about": ["relay"]}).text
    assert f"[{runbook.steps[1].id}] Run `relay drain`." in told
