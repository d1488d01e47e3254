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
