"""Reports, incident tables and runbooks that are easy to misread."""

import pytest

from tests.support.imports import write
from watchkeep.diagnosis.runbooks import runbook_for, section_of, step_text

HEAD = "# Checkout outage\nDate: 2026-03-04\n\n## Summary\nIt was down.\n\n## Root cause\nA lock.\n\n"


def only(memory, folder, text, name="report.md"):
    memory.import_file(write(folder / name, text))
    (episode,) = memory.episodes.find()
    return episode


def failed(episode):
    return [attempt.action for attempt in episode.attempts if attempt.result == "failed"]


def runbook(memory, alert):
    with memory._transport.session.read() as view:
        found = runbook_for(view, alert)
        return found and (found.title, [(section_of(note), step_text(note)) for note in found.steps])


@pytest.mark.parametrize(
    ("body", "fix", "in_vain"),
    [
        (
            "## Resolution\nNot yet resolved. Restarting the pods did not help.",
            None,
            ["Restarting the pods did not help."],
        ),
        ("## Resolution\nTBD", None, []),
        ("## Resolution\nNone yet.", None, []),
        ("## Resolution\nWe are still working on a fix.", None, []),
        ("## Resolution\nWe will add an index.", None, []),
        ("## Status\nOngoing\n\n## Mitigation\nWe doubled the pool.", None, []),
        ("## Details\nResolved: no\n\n## Resolution\nWe doubled the pool.", None, []),
        ("| Resolved? | No |\n|-|-|\n\n## Resolution\nWe doubled the pool.", None, []),
        (
            "## Timeline\n- 10:05 Restarted pods, no change\n- 10:20 Scaled to 12 replicas. This made things worse.\n"
            "\n## What didn't work\n- Restarting the pods",
            None,
            ["Restarting the pods", "Scaled to 12 replicas. This made things worse."],
        ),
        ("## Proposed fix\nAdd an index.", None, []),
        ("## Resolution\nResolved after 2h 15m, at 14:57 UTC.", None, []),
        ("## Stats\n- Time to resolution: 47 minutes\n- Recovery time: about an hour", None, []),
        ("## Resolution\nTime to resolve: 47 minutes\n\nWe freed it.", "We freed it.", []),
        (
            "## Resolution\nIt is not yet fixed upstream. We mitigated it by pinning v2.",
            "We mitigated it by pinning v2.",
            [],
        ),
        (
            "## Resolution\nWe scaled up. That had no effect. We freed it.",
            "We freed it.",
            ["We scaled up. That had no effect."],
        ),
        ("## Resolution\nA restart didn't work, so we rolled back.", "We rolled back.", ["A restart didn't work"]),
        (
            "## Fix\nWe freed it.\n\n## What didn't work\n- Restarting\n- More pods",
            "We freed it.",
            ["Restarting", "More pods"],
        ),
        (
            "## Lessons learned\n### What did not work\n- Failing over\n### What didn't work well\n- Paging",
            None,
            ["Failing over"],
        ),
        ("## Fix\nWe freed it.\n\n**What didn't work:** a restart", "We freed it.", ["a restart"]),
        (
            "## Timeline\n- 10:00 Login does not work\n- 10:05 Restarted the pods, no change",
            None,
            ["Restarted the pods, no change"],
        ),
    ],
)
def test_only_what_ended_it_is_the_fix(local, tmp_path, body, fix, in_vain):
    episode = only(local, tmp_path, HEAD + body)
    assert (episode.fix, failed(episode), episode.outcome) == (fix, in_vain, "succeeded" if fix else "unknown")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("## Timeline\nAll times in CEST.\n\n- 2026-06-16 14:10 It fails", "2026-06-16 12:10"),
        ("## Timeline (Pacific Time)\n- 2026-03-16 18:10 It fails", "2026-03-17 01:10"),
        ("## Timeline\n| Time (UTC+5:30) | Event |\n|-|-|\n| 2026-03-16 14:10 | It fails |", "2026-03-16 08:40"),
        ("Timezone: Europe/Berlin\n\n## Timeline\n- 2026-01-16 14:10 It fails", "2026-01-16 13:10"),
        ("## Timeline\nTimes are IST.\n\n- 2026-03-16 14:10 It fails", "2026-03-16 00:00"),
        ("## Timeline\nAll times are local.\n\n- 2026-03-16 14:10 It fails", "2026-03-16 00:00"),
        ("## Timeline\nAll times in CET.\n\n- 2026-03-16 14:10 UTC It fails", "2026-03-16 14:10"),
        ("## Timeline\n- 2026-03-16 14:10 GET requests fail", "2026-03-16 14:10"),
        ("## Timeline\n- 2026-03-15 09:00 A release\n- 2026-03-16 14:10 It fails", "2026-03-16 14:10"),
        ("## Timeline\n- 2026-01-05 An alert is added\n- 2026-03-16 14:10 It fails\n- 14:20 Paged", "2026-03-16 14:10"),
        ("Date: 11\N{EN DASH}15 May 2026", "2026-05-11 00:00"),
        ("Date: 2026-06-16 14:10 CEST", "2026-06-16 12:10"),
        ("## Timeline\nAll times in CET.\n\n- 2026-01-16 4:10 pm PST It fails", "2026-01-17 00:10"),
        ("Date: 2026-06-16 14:10 IST", "2026-06-16 00:00"),
        ("Date: May 11-15, 2026", "2026-05-11 00:00"),
        ("From 30 December to 2 January 2026 it was slow.", "2025-12-30 00:00"),
        ("Incident 12 - 15 May 2026", "2026-05-15 00:00"),
    ],
)
def test_it_is_dated_from_the_start_of_the_trouble(local, tmp_path, clock, body, expected):
    clock.advance(days=365)
    episode = only(local, tmp_path, f"# Post-mortem\n\n{body}\n\n## Root cause\nA lock.\n")
    assert f"{episode.occurred_at:%Y-%m-%d %H:%M}" == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", "# Post-mortems\nWhere we keep each postmortem.\n"),
        ("README.md", "# Postmortem\n## Summary\nOne line.\n## Timeline\nIn order.\n## Root cause\nBe blameless.\n"),
        ("TEMPLATE.md", HEAD),
        ("new.md", "# Incident\n## Summary\nDescribe what happened.\n## Root cause\nWhy did it happen?\n"),
    ],
)
def test_a_readme_or_a_template_is_no_incident(local, tmp_path, name, text):
    write(tmp_path / "reports" / name, text)
    write(tmp_path / "reports/2026-03-04/README.md", HEAD.replace("Checkout", "Template rendering"))
    local.import_file(tmp_path / "reports")
    assert [episode.summary for episode in local.episodes.find()] == ["Template rendering outage\nIt was down."]


@pytest.mark.parametrize(
    "link", ["Full post-mortem: https://example.com/1", "[Incident review](https://example.com/1)"]
)
def test_a_link_is_no_title(local, tmp_path, link):
    assert only(local, tmp_path, f"{link}\n\n{HEAD}").summary == "Checkout outage\nIt was down."


def test_a_retitled_or_redated_report_is_one_incident_and_another_in_its_file_is_two(local, tmp_path):
    for text in HEAD, HEAD.replace("Checkout", "Cart"), HEAD.replace("Checkout", "Cart").replace("03-04", "02-04"):
        assert only(local, tmp_path, text).summary.split()[0] == text.split()[1]
    local.import_file(write(tmp_path / "report.md", HEAD.replace("03-04", "04-20")))
    assert len(local.episodes.find()) == 2


def test_two_services_reports_under_one_origin_are_two_incidents(local, tmp_path):
    for service in ("cart", "search"):
        write(tmp_path / f"reports/{service}/report.md", HEAD.replace("It was", f"The {service} was"))
    assert [local.import_file(tmp_path / "reports", origin="wiki").added for _ in range(2)] == [2, 0]
    assert len(local.episodes.find()) == 2


def test_two_services_rows_stay_two_through_a_revision(local, tmp_path):
    table = "title,date,service,fix\nSlow,2026-03-04,cart,rollback\nSlow,2026-03-04,search,{}\n"
    reports = [
        local.import_file(write(tmp_path / "log.csv", table.format(fix))) for fix in ("TBD", "promote", "promote")
    ]
    assert [(report.added, report.changed) for report in reports] == [(2, 0), (0, 1), (0, 0)]
    assert {(*one.about, one.fix) for one in local.episodes.find()} == {
        ("service:cart", "rollback"),
        ("service:search", "promote"),
    }


@pytest.mark.parametrize(
    ("status", "cause", "fix", "expected"),
    [
        ("Open", "TBD", "TBD", (None, None)),
        ("Investigating", "under investigation", "Restarted it", (None, None)),
        ("Closed", "?", "Won't Fix", (None, None)),
        ("Closed", "A lock", "47 min", ("A lock", None)),
        ("Resolved", "A lock", "Freed it", ("A lock", "Freed it")),
    ],
)
def test_a_row_gives_only_what_is_known(local, tmp_path, status, cause, fix, expected):
    table = f"title,date,status,cause,resolution,resolved at\nSlow,2026-03-04,{status},{cause},{fix},-\n"
    episode = only(local, tmp_path, table, "log.csv")
    assert (episode.cause and episode.cause.description, episode.fix) == expected


@pytest.mark.parametrize(
    "table",
    [
        "title,fix,Start (CET)\nSlow,Freed it,2026-03-04 14:10\n",
        "title,fix,start\nSlow,Freed it,2026-03-04 14:10 CET\n",
        "title,fix,start,timezone\nSlow,Freed it,2026-03-04 14:10,Europe/Paris\n",
        "title,fix,date,time\nSlow,Freed it,25/03/2026,13:10\n",
        "title,fix,date,start time,end time,tz\nSlow,Freed it,2026-03-04,2:10 PM,00:30,CET\n",
        "All times in CET,,\ntitle,fix,start\nSlow,Freed it,2026-03-04 14:10\n",
        "title,fix,Start (PST)\nSlow,Freed it,2026-03-04T13:10:00Z\n",
    ],
)
def test_a_tables_zone_is_honoured(local, tmp_path, table):
    assert f"{only(local, tmp_path, table, 'log.csv').occurred_at:%H:%M}" == "13:10"


@pytest.mark.parametrize(
    ("name", "opening", "title"),
    [
        ("mail.md", "---\ntitle: Mail piles up\n---\n# RelayBacklog\n", "RelayBacklog"),
        ("mail.md", "---\nalert: RelayBacklog\n---\n", "RelayBacklog"),
        ("mail.md", "# Mail piles up\nAlert: RelayBacklog\n", "RelayBacklog"),
        ("RelayBacklog.md", "# Mail piles up\n", "RelayBacklog"),
        ("relay-backlog.md", "# Mail piles up\n", "Mail piles up"),
        ("all.md", "# Runbooks\n## DiskFull\n## Mitigation\nTrim.\n## RelayBacklog\n", "RelayBacklog"),
    ],
)
def test_a_runbooks_steps_are_found_from_its_alert(local, tmp_path, name, opening, title):
    text = f"{opening}\n## Meaning\nIt waits.\n\n## Mitigation\n### If refused\n1. Switch.\n2. Flush.\n"
    local.import_file(write(tmp_path / name, text))
    found, steps = runbook(local, "RelayBacklog")
    assert (found, steps[0], steps[-1]) == (title, ("If refused", "1. Switch.\n2. Flush."), ("Meaning", "It waits."))
    assert "Trim" not in str(steps)
    assert runbook(local, "Mitigation") is None


@pytest.mark.parametrize("day", ["03-04", "03-06"])
def test_another_incident_under_a_reused_file_name_replaces_nothing(local, tmp_path, day):
    other = f"# Billing DNS outage\nDate: 2026-{day}\n\n## Summary\nNames failed.\n\n## Root cause\nThe zone was bad.\n"
    for text in (HEAD, other):
        local.import_file(write(tmp_path / "report.md", text))
    assert len(local.episodes.find()) == 2


@pytest.mark.parametrize(
    ("first", "second", "fixes"),
    [
        ("INC-1,Slow,2026-03-04 10:00", "INC-1,Slow,2026-03-04 09:45", {"flush"}),
        ("INC-1,Slow,2026-02-04 10:00", "INC-1,Slow,2026-03-04 10:00", {"flush"}),
        ("1,Slow,2026-03-04 10:00", "1,Slow,2026-03-04 09:45", {"flush"}),
        ("1,Slow,2026-02-04 10:00", "1,Slow,2026-03-04 10:00", {"grow", "flush"}),
        ("1,Slow,2026-03-03 10:00", "1,Down,2026-03-04 10:00", {"grow", "flush"}),
    ],
)
def test_a_row_is_known_by_its_id_when_its_start_is_corrected(local, tmp_path, first, second, fixes):
    for row in (f"{first},grow", f"{second},flush"):
        local.import_file(write(tmp_path / "log.csv", f"id,title,date,fix\n{row}\n"))
    assert {episode.fix for episode in local.episodes.find()} == fixes


@pytest.mark.parametrize("opening", ["---\nservice: Payments API\n---\n# Slow\n", "# Slow\nService: payments-api\n"])
def test_a_runbook_is_tagged_with_its_service(local, tmp_path, opening):
    local.import_file(write(tmp_path / "slow.md", f"{opening}\n## Mitigation\nRestart it.\n"))
    assert "runbook:servicepaymentsapi" in local.notes()[0].tags


@pytest.mark.parametrize("named", [{"entity": "service:orders-db"}, {"service": "Orders_DB"}])
def test_a_change_reaches_the_entity_that_an_alert_would(local, tmp_path, named):
    local.graph.put("resource:orders-db")
    report = local.import_file(write(tmp_path / "change.json", named | {"kind": "deploy", "summary": "v2"}))
    assert (report.added, [entity.id for entity in local.graph.entities()]) == (1, ["resource:orders-db"])


@pytest.mark.parametrize(
    ("name", "text"), [("report.md", HEAD), ("log.csv", "title,date,cause\nCheckout outage,2026-03-04,A lock.\n")]
)
@pytest.mark.parametrize("unseen", [(" ", "\xa0"), ("Checkout", "\x1b[32mCheckout\x1b[0m"), ("outage", "outage\0")])
def test_what_pasting_leaves_unseen_changes_nothing(local, tmp_path, name, text, unseen):
    episode = only(local, tmp_path, text.replace(*unseen), name)
    assert (episode.summary.split("\n")[0], episode.cause.description) == ("Checkout outage", "A lock.")
