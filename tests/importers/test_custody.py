"""An import leaks nothing across domains, ends nothing by accident, and brings back nothing that was erased."""

from datetime import timedelta

import pytest

import watchkeep
from tests.support.imports import component, edges, stream, write

REPORT = "# Payroll outage\nDate: 2026-03-04\nServices: payroll\n\n## Root cause\nA lock.\n\n## Resolution\nFreed it.\n"
ALERT = (
    '{"version": "4", "status": "firing", "receiver": "r", "alerts": [{"status": "firing",'
    ' "labels": {"alertname": "Down", "service": "payroll"}, "startsAt": "2026-03-04T10:00:00Z"}]}'
)
FILES = {
    "alert.json": ALERT,
    "report.md": REPORT,
    "incidents.csv": "title,date,service,cause\nLate,2026-03-04,payroll,A lock\n",
    "series.csv": "timestamp,entity,value\n2026-03-04 10:00,service:payroll,1\n",
    "change.json": '{"service": "payroll", "kind": "deploy", "summary": "v2", "at": "2026-03-04T10:00:00Z"}',
    "compose.yaml": "services:\n  payroll: {}\n",
}
ACCOUNTS = {"type": "account", "key": "id", "name": "name", "values": {"arr": "arr"}}


def outsider(memory):
    return memory.acting_as("outsider", role="operator", domains=["finance"])


def accounts(folder, count, arr=1):
    return write(folder / "accounts.csv", "id,name,arr\n" + "".join(f"{n},A{n},{arr}\n" for n in range(count)))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("rule", [{"id": "service:pay*"}, {"path": "people/*"}, None])
def test_a_domain_applies_on_every_way_in(local, tmp_path, name, rule):
    local.import_rules.set(entities=[rule | {"domain": "hr"}] if rule else [])
    local.import_file(write(tmp_path / "people" / name, FILES[name]), domain=None if rule else "hr")
    entity = local.graph.get("service:payroll").entity
    assert (entity.domain, entity.placeholder) == ("hr", name != "compose.yaml")
    other = outsider(local)
    assert [*other.graph.entities(), *other.episodes.find(), *other.origins()] == []


def test_a_files_domain_hides_what_it_says_of_shared_entities(mem, tmp_path):
    mem.graph.put("service:payroll")
    mem.graph.put("account:0")
    paths = [write(tmp_path / name, FILES[name]) for name in ("report.md", "series.csv")]
    report = mem.import_file([*paths, write(tmp_path / "MEMORY.md", "- payroll is late\n")], domain="hr")
    mem.import_file(accounts(tmp_path, 1), mapping=ACCOUNTS, domain="hr")
    assert "service:payroll is shared" in report.failed[0].error
    other = outsider(mem)
    assert [*other.episodes.find(), *other.notes(), *other.graph.facts("account:0"), *other.origins()] == []
    assert [entity.id for entity in other.graph.entities()] == ["account:0", "service:payroll"]
    assert (len(mem.episodes.find()), len(mem.notes()), len(mem.graph.facts("account:0"))) == (1, 1, 1)


def test_a_domain_given_late_applies_and_is_remembered(local, tmp_path):
    path = write(tmp_path / "MEMORY.md", "- One\n")
    local.import_file(path)
    local.import_file(path, domain="hr")
    local.import_file(write(path, "- One\n- Two\n"))
    assert ([note.domain for note in local.notes()], list(outsider(local).notes())) == (["hr", "hr"], [])


def test_a_later_rule_moves_an_entity_unless_a_person_placed_it(local, tmp_path):
    path = write(tmp_path / "compose.yaml", "services:\n  payroll: {}\n  payslips: {}\n")
    local.import_file(path)
    for domain in ("hr", ""):
        local.graph.put("service:payslips", domain=domain)
    local.import_rules.set(entities=[{"id": "service:pay*", "domain": "hr"}])
    local.import_file(path)
    assert [entity.domain for entity in local.graph.entities()] == ["hr", None]


def test_what_a_file_only_refers_to_is_placed_by_its_id_alone(local):
    local.import_rules.set(entities=[{"id": "resource:ledger", "domain": "finance"}])
    local.import_file(stream(component("payroll", dependsOn=["resource:db", "resource:ledger"])), domain="hr")
    assert [entity.domain for entity in local.graph.entities()] == ["hr", None, "finance"]


def test_a_limited_reader_gets_only_its_own_rules(local):
    own = {"id": "service:ledger*", "domain": "finance"}
    hidden = [{"id": "service:layoffs", "domain": "hr"}, {"id": "service:layoff*", "criticality": 1}]
    local.import_rules.set(entities=[own, *hidden], labels=[{"entity": "service:layoffs"}])
    rules = outsider(local).import_rules.get()
    assert ([rule.id for rule in rules.entities], rules.labels) == ([own["id"]], [])


@pytest.mark.parametrize(("before", "after", "ended"), [(40, 20, 0), (40, 36, 8), (19, 1, 36)])
def test_an_unusual_share_ends_only_when_the_user_says_so(local, tmp_path, clock, before, after, ended):
    local.import_file(accounts(tmp_path, before), mapping=ACCOUNTS)
    clock.advance(days=1)
    report = local.import_file(accounts(tmp_path, after), mapping=ACCOUNTS)
    assert (report.ended, "--end-missing" in " ".join(report.remarks)) == (ended, not ended)
    clock.advance(days=1)
    report = local.import_file(accounts(tmp_path, after), mapping=ACCOUNTS, end_missing=True)
    assert report.ended == 2 * (before - after) - ended


def test_new_values_in_every_row_are_no_loss(local, tmp_path, clock):
    local.import_file(accounts(tmp_path, 30), mapping=ACCOUNTS)
    clock.advance(days=1)
    assert local.import_file(accounts(tmp_path, 30, arr=2), mapping=ACCOUNTS).ended == 30


def test_a_folder_that_lost_most_of_its_files_ends_nothing(local, tmp_path, clock):
    paths = [write(tmp_path / f"notes/{n}.md", f"Note {n}.") for n in range(20)]
    local.import_file(tmp_path / "notes")
    for path in paths[5:]:
        path.unlink()
    assert [local.import_file(tmp_path / "notes", end_missing=said).ended for said in (False, True)] == [0, 15]


def test_a_note_is_stale_only_while_its_entity_is_gone(local, tmp_path, clock):
    both = "services:\n  db: {}\n  web: {}\n"
    local.import_file(write(tmp_path / "compose.yaml", both))
    note, stale = local.remember("Restart it gently", about="service:web"), []
    for text in ("services:\n  db: {}\n", both):
        clock.advance(hours=1)
        local.import_file(write(tmp_path / "compose.yaml", text))
        stale.append(bool(local.note(note.id).stale))
    assert stale == [True, False]


def test_a_mistyped_time_blocks_no_later_import(local, tmp_path, clock):
    path = write(tmp_path / "compose.yaml", "services:\n  db: {}\n  web: {depends_on: [db]}\n")
    with pytest.raises(watchkeep.InvalidInput, match="in the future"):
        local.import_file(path, at="2062-03-01")
    local.import_file(path, at=clock() + timedelta(hours=20))
    local.import_file(path)
    assert edges(local) == [("service:web", "service:db")]


@pytest.mark.parametrize(
    ("name", "text", "lacking"),
    [("MEMORY.md", "# Team\n\n## Deploys\n", "text"), ("traces.json", '{"resourceSpans": []}', "span")],
)
def test_an_import_that_finds_nothing_says_why(local, tmp_path, name, text, lacking):
    assert f"holds no {lacking}" in local.import_file(write(tmp_path / name, text)).remarks[0]


@pytest.mark.parametrize("name", sorted(FILES.keys() - {"alert.json"}))
def test_what_was_erased_does_not_come_back(local, tmp_path, name):
    path = write(tmp_path / name, FILES[name])
    local.import_file(path)
    local.erase("service:payroll", reason="asked to")
    report = local.import_file(path)
    assert (report.added, list(local.graph.entities())) == (0, [])
    assert "erased" in report.remarks[0]


def test_a_folders_domain_covers_the_files_that_come_later(mem, tmp_path):
    path = write(tmp_path / "hr/MEMORY.md", "- The salary list\n")
    mem.import_file(tmp_path / "hr", domain="hr")
    path.rename(path.with_name("CLAUDE.md"))
    mem.import_file(write(tmp_path / "hr/2026/report.md", REPORT))
    mem.import_file(tmp_path / "hr")
    mem.import_file(write(tmp_path / "hr-open/MEMORY.md", "- Lunch is at noon\n"))
    other = outsider(mem)
    assert ([note.text for note in other.notes()], list(other.episodes.find())) == (["Lunch is at noon"], [])
    assert (len(mem.notes()), len(mem.episodes.find())) == (2, 1)


@pytest.mark.parametrize("origin", [None, "crm"])
def test_facts_follow_their_file_into_a_domain(local, tmp_path, clock, origin):
    def load(arr, **options):
        clock.advance(days=1)
        paths = [accounts(tmp_path, 2, arr), write(tmp_path / "more.csv", "id,name,arr\n9,A9,7\n")]
        return local.import_file(paths, mapping=ACCOUNTS, origin=origin, **options)

    for number in (0, 1, 9):
        local.graph.put(f"account:{number}")
    load(1)
    load(2)
    local.graph.end(local.graph.facts("account:9")[0].id, valid_to=clock())
    load(3, domain="hr")
    assert list(outsider(local).graph.facts(predicate="arr", history=True)) == []
    assert [fact.value for fact in local.graph.facts(predicate="arr")] == ["3", "3"]
    assert sorted(fact.value for fact in local.graph.facts("account:0", history=True)) == ["1", "2", "3"]
    again = load(3)
    assert (again.added, again.changed, again.ended) == (0, 0, 0)


def test_a_worked_on_incident_moves_to_its_domain_with_the_work(mem, tmp_path):
    mem.graph.put("service:payroll")
    path = write(tmp_path / "report.md", REPORT)
    (episode,) = mem.import_file(path).files[0].episodes
    mem.episodes.reclassify(episode, cause={"entity": "service:payroll", "fault": "lock"}, reason="settled")
    assert [mem.import_file(path, domain="hr").changed for _ in range(2)] == [1, 0]
    mem.import_file(write(path, REPORT.replace("Freed it", "Freed the lock")))
    (moved,) = mem.episodes.find()
    assert (moved.cause.fault, moved.fix, moved.outcome) == ("lock", "Freed it.", "succeeded")
    assert list(outsider(mem).episodes.find()) == []


@pytest.mark.parametrize("name", ["series.csv", "change.json"])
def test_a_rule_refuses_the_signals_of_a_shared_entity(local, tmp_path, name):
    local.graph.put("service:payroll")
    local.import_rules.set(entities=[{"path": "people/*", "domain": "hr"}])
    with pytest.raises(watchkeep.InvalidInput, match="service:payroll is shared"):
        local.import_file(write(tmp_path / "people" / name, FILES[name]))


def test_an_erased_note_does_not_return_under_another_heading(local, tmp_path):
    local.graph.put("person:w", name="Wim Quast")
    local.import_file(write(tmp_path / "MEMORY.md", "# People\n- Wim Quast is ill\n"))
    local.erase("person:w", reason="asked to")
    local.import_file(write(tmp_path / "MEMORY.md", "# Team\n- Wim Quast is ill\n- Lunch is at noon\n"))
    assert [note.text for note in local.notes() if "erased" not in note.text] == ["Team: Lunch is at noon"]


def test_every_piece_of_a_long_table_is_masked(local, tmp_path):
    rows = "".join(f"| db-{n} | plumtree{n} |\n" for n in range(300))
    local.import_file(write(tmp_path / "MEMORY.md", f"| Host | Password |\n|-|-|\n{rows}"))
    texts = [note.text for note in local.notes()]
    assert len(texts) > 1
    assert ("db-299" in str(texts), "plumtree" in str(texts)) == (True, False)


def test_a_masked_value_is_unchanged_on_the_next_import(local, tmp_path):
    path, mapping = (
        write(tmp_path / "a.csv", "id,pw\n1,plumtree9\n"),
        {"type": "db", "key": "id", "values": {"password": "pw"}},
    )
    local.import_file(path, mapping=mapping)
    again = local.import_file(path, mapping=mapping)
    assert (again.added, again.ended, "plumtree" in local.graph.facts("db:1")[0].value) == (0, 0, False)


def test_a_table_cut_in_its_last_field_is_refused(local, tmp_path, clock):
    path = accounts(tmp_path, 10, arr=125000)
    whole = path.read_text()
    local.import_file(path, mapping=ACCOUNTS)
    assert local.import_file(write(path, whole + "10,A10,5"), mapping=ACCOUNTS, dry_run=True).added == 2
    clock.advance(days=1)
    with pytest.raises(watchkeep.InvalidInput, match="cut short"):
        local.import_file(write(path, whole[: whole.index("\n8,") - 3]), mapping=ACCOUNTS)
    assert {fact.value for fact in local.graph.facts(predicate="arr")} == {"125000"}
    assert local.import_file(path, mapping=ACCOUNTS, end_missing=True).ended == 5
    # From now on, a last line with no end is how this file is saved.
    clock.advance(days=1)
    assert local.import_file(write(path, whole[: whole.index("\n7,")]), mapping=ACCOUNTS).ended == 2


def test_a_short_last_row_is_skipped_and_ends_nothing(local, tmp_path):
    path = accounts(tmp_path, 10)
    local.import_file(path, mapping=ACCOUNTS)
    report = local.import_file(write(path, path.read_text().partition("7,1")[0]), mapping=ACCOUNTS)
    assert (report.changed, report.ended, "cut short" in report.skips[0].reason) == (0, 0, True)


def test_a_year_with_a_digit_astray_is_refused(local, tmp_path):
    with pytest.raises(watchkeep.InvalidInput, match="before 1900"):
        local.import_file(write(tmp_path / "MEMORY.md", "- One\n"), at="0226-12-01")


def test_one_misdated_write_makes_no_origin_overdue(local, tmp_path, clock):
    for _ in range(3):
        clock.advance(days=1)
        local.import_file(write(tmp_path / "compose.yaml", FILES["compose.yaml"]), at=clock())
    clock.advance(days=3650)
    local.remember("Written with the clock years ahead")
    assert [origin.overdue for origin in local.origins()] == [True]
    clock.advance(days=-3650)
    assert [origin.overdue for origin in local.origins()] == [False]
