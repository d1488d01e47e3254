"""Post-mortems, incident tables and other memories."""

import pytest

from tests.support.imports import stream, write

REPORT = """# Checkout outage

**Date:** 3 March 2026

## Summary
Payments failed in checkout for an hour. This was noticed because a customer rang. It may have been the cache.

## Timeline
- 10:00 first error

## Resolution
We restarted the pods.
"""
DATES = {
    "Memory overload": "2020-08-28",
    "Openscapes": "2025-07-21",
    "Docker dies": "2017-10-10",
    "kubeadm": "2017-03-28",
    "live cluster DOWN": "2023-07-25",
    "OOM": "2017-12-01",  # The evening before, in PST.
    "pod limit": "2022-06-02",
    "Cascading": "2021-07-11",
    "docs.rs": "2019-10-21",
}


def titled(memory, words):
    (episode,) = [episode for episode in memory.episodes.find() if words in episode.summary.partition("\n")[0]]
    return episode


def test_real_reports_are_dated_and_quoted(local, formats):
    report = local.import_file(formats / "postmortems")
    assert (report.added, report.skipped) == (12, 5)
    assert {words: str(titled(local, words).occurred_at.date()) for words in DATES} == DATES
    assert "never cleared that directory" in titled(local, "docs.rs").cause.description
    assert "NotReady" in titled(local, "kubeadm").cause.description
    unsure = titled(local, "connection surge")
    assert unsure.cause is None and "not sure" in unsure.details["passages"][0]
    assert "dated 2022-06-02, though the title says 2022-01-27" in report.remarks


def test_the_look_alikes_come_first(local, formats):
    local.import_file(formats / "postmortems")
    alike = {episode.id for episode in local.episodes.find() if "Prometheus" in episode.summary}
    diagnosis = local.diagnose("Prometheus is down and keeps restarting, metrics are missing")
    precedents = [precedent for hypothesis in diagnosis.hypotheses for precedent in hypothesis.precedents]
    assert len(alike) == 3 and set(precedents[:3]) == alike


def test_from_import_through_labelling_to_a_backtest(local, formats):
    local.import_file(formats / "postmortems")
    assert (local.backtest().without_cause, len(local.review("incident"))) == (12, 12)
    alike = [item for item in local.review("incident") if "Prometheus" in item.records[0].text]
    for item in alike:
        assert item.passages and item.similar
        local.settle(item.id, "explain", entity="service:prometheus", fault="restart_loop")
    backtest = local.backtest()
    assert (len(alike), len(local.review("incident")), backtest.without_cause, len(backtest.replays)) == (3, 9, 9, 3)


def test_two_reports_with_one_title_are_two_incidents_and_a_copy_is_none(local, tmp_path):
    for name, text in ("a", REPORT), ("b", REPORT.replace("Payments", "Refunds")), ("c", REPORT):
        write(tmp_path / f"reports/{name}.md", text)
    reports = [local.import_file(tmp_path / "reports") for _ in range(2)]
    assert [(report.added, report.changed) for report in reports] == [(2, 0), (0, 0)]


def test_a_cause_is_never_guessed_and_a_label_outlasts_a_revision(local, tmp_path):
    local.graph.put("service:checkout")
    path = write(tmp_path / "report.md", REPORT)
    assert "no cause" in local.import_file(path).remarks[0]
    (episode,) = local.episodes.find()
    assert (episode.cause, episode.fix, episode.about) == (None, "We restarted the pods.", ["service:checkout"])

    local.import_file(write(path, REPORT.replace("restarted", "replaced")))
    (episode,) = local.episodes.find()
    assert episode.fix == "We replaced the pods."

    local.episodes.explain(episode.id, cause={"entity": "service:checkout", "fault": "leak"})
    assert local.import_file(write(path, REPORT + "\n## Root cause\nA leak in the client.\n")).changed == 1
    (episode,) = local.episodes.find()
    assert (episode.cause.fault, episode.cause.description) == ("leak", "A leak in the client.")


def test_a_write_back_file_is_recorded_once(local):
    bundle = local.dispatch("worker", "Check the queue")
    report = {"format": "watchkeep/write-back/1", "bundle": bundle.id, "sha256": bundle.sha256, "summary": "Done"}
    assert [local.import_file(stream(report | {"learned": ["It is slow."]})).added for _ in range(2)] == [1, 0]
    assert [(note.text, note.status) for note in local.notes()] == [("It is slow.", "observed")]


def test_an_incident_table(local, tmp_path):
    table = "Date,Title,Service,Root Cause,Resolution,Resolved at\n"
    table += "2026-03-01 10:00,Slow,api; db,No index,Added it,2026-03-01 11:00\n"
    local.import_file(write(tmp_path / "log.csv", table))
    (episode,) = local.episodes.find(about="service:db")
    assert (episode.cause.description, episode.fix, episode.seconds_to_close) == ("No index", "Added it", 3600)


@pytest.mark.parametrize("title", ["Disk full", "Incident runbook"])
def test_a_runbook_is_not_an_incident(local, tmp_path, title):
    text = f"# {title}\n\n## Impact\nWrites fail.\n\n## Cause\nLogs.\n\n## Resolution\n1. Stop it.\n2. Trim the logs.\n"
    assert local.import_file(write(tmp_path / "disk.md", text)).files[0].format == "notes"
    assert f"{title} > Resolution: 1. Stop it.\n2. Trim the logs." in [note.text for note in local.notes()]


def test_notes_are_observed_and_follow_their_file(local, tmp_path, clock):
    local.graph.put("service:checkout")
    text = "# Ops\n<!-- hidden -->\n- Drain checkout first.\n- No deploys on Friday.\n- Page Ana.\n"
    text += "\n## Build\n```\n# not a heading\n```\n"
    path = write(tmp_path / "CLAUDE.md", text)
    local.import_file(path)
    notes = {note.text: note for note in local.notes()}
    assert set(notes) == {
        "Ops: Drain checkout first.",
        "Ops: No deploys on Friday.",
        "Ops: Page Ana.",
        "Ops > Build: ```\n# not a heading\n```",
    }
    assert {(note.status, note.source) for note in notes.values()} == {("observed", "tool")}
    assert notes["Ops: Drain checkout first."].about == ["service:checkout"]

    local.edit(notes["Ops: Page Ana."].id, "Page Bo.")
    clock.advance(days=1)
    report = local.import_file(write(path, text.replace("- No deploys on Friday.\n", "")))
    assert (report.added, report.ended) == (0, 1)
    assert not {"Ops: No deploys on Friday.", "Ops: Page Ana."} & {note.text for note in local.notes()}
    assert local.import_file(write(path, text)).added == 1


def test_memory_files_lead_to_others(local, tmp_path):
    write(tmp_path / "AGENTS.md", "Run the tests. See @1.md")
    for hop in range(1, 6):
        write(tmp_path / f"{hop}.md", f"Step {hop}. @{hop + 1}.md")
    report = local.import_file(write(tmp_path / "CLAUDE.md", "@AGENTS.md"))
    assert (len(local.notes()), report.skips[0].reason) == (4, "4.md is more than 4 includes deep")
    write(tmp_path / "topic.md", "The topic.")
    assert local.import_file(write(tmp_path / "MEMORY.md", "- [Topic](topic.md)")).added == 2


def test_a_mem0_memory_is_replaced_by_its_id_and_not_by_an_older_export(local):
    def export(text, day):
        memory = {"id": "m1", "memory": text, "user_id": "alex", "updated_at": f"2026-05-0{day}T00:00:00-08:00"}
        return stream({"count": 2, "next": "https://example.com/page2", "results": [memory]})

    reports = [local.import_file(export(*version)) for version in (("Vegetarian", 1), ("Vegan", 3), ("Pescatarian", 2))]
    assert [(note.text, note.about) for note in local.notes()] == [("Vegan", ["user:alex"])]
    assert "one page of several" in reports[0].remarks[0]


def test_a_memory_file_may_open_with_a_line_of_another_type(local):
    report = local.import_file(stream({"type": "meta"}, {"type": "entity", "name": "Ada", "entityType": "person"}))
    assert (report.skipped, [entity.id for entity in local.graph.entities()]) == (1, ["person:Ada"])
