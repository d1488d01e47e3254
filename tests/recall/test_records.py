"""The rows of mapped tables are found by their names and texts."""

from tests.extraction.test_candidates import ACCOUNT, import_crm

MAPPING = {
    "type": "case",
    "key": "Id",
    "name": "Subject",
    "references": ACCOUNT,
    "values": {"status": "Status", "description": "Description"},
}
CASES = (
    "Id,Subject,Description,Status,Account\nK1,SSO login fails,Nobody gets past the identity provider.,Open,A1\n"
    "K2,SSO login slow,It took a minute.,Closed,A2\nK3,Password reset,The login works again.,Closed,A1\n"
)


def import_cases(memory, folder, text=CASES, **options):
    (folder / "cases.csv").write_text(text, encoding="utf-8")
    memory.import_file(folder / "cases.csv", mapping=MAPPING, **options)


def found(memory, query, **filters):
    return [hit.about[0] for hit in memory.recall(query, **filters)]


def test_a_ticket_is_found_by_its_subject_or_its_text(mem, tmp_path):
    import_crm(mem, tmp_path)
    import_cases(mem, tmp_path)
    mem.remember("Their SSO runs on Okta.", about="account:A1")
    assert found(mem, "SSO login") == ["case:K1", "case:K2", "account:A1"]
    (hit,) = mem.recall("identity providers")
    assert hit.kind == "record"
    assert hit.text.startswith(
        "SSO login fails: description Nobody gets past the identity provider.; account Müller GmbH"
    )
    assert found(mem, "SSO login", about="Globex") == ["case:K2"]
    assert found(mem, "SSO login", kind="note") == ["account:A1"]
    assert found(mem, "SSO login", kind="record", limit=1) == ["case:K1"]
    assert found(mem, "SSO login", about="user:new") == found(mem, "quarterly invoice") == []


def test_only_what_holds_for_the_reader_is_found(local, clock, tmp_path):
    before = local.whoami().position
    import_cases(local, tmp_path, domain="support")
    assert found(local, "identity provider") == ["case:K1"]
    assert found(local, "identity provider", known_at=before) == []
    assert found(local.acting_as("bot", role="agent", domains=["sales"]), "SSO login") == []

    clock.advance(days=1)
    import_cases(local, tmp_path, CASES.replace("identity provider", "second factor").partition("K3")[0])
    assert found(local, "identity provider") == found(local, "password reset") == []
    assert found(local, "second factor") == ["case:K1"]
    local.erase("case:K1", reason="asked")
    assert found(local, "SSO login") == ["case:K2"]


def test_a_row_is_found_by_its_number(local, tmp_path):
    (tmp_path / "cases.csv").write_text("Id,No,Subject\n71,00000999,Login fails\n72,00000998,Error 999 on export\n")
    mapping = {"type": "case", "key": "Id", "name": "Subject", "values": {"number": "No"}}
    local.import_file(tmp_path / "cases.csv", mapping=mapping)
    for query in ("00000999", "case 00000999", "What became of ticket #999?", "case 71"):
        assert found(local, query) == ["case:71"]
    local.erase("case:71", reason="asked")
    assert found(local, "00000999") == []
    assert local.ledger.verify(deep=True).ok


def test_a_help_desks_ticket_is_a_row(local, tmp_path):
    ticket = '{"id": 71, "subject": "Webhook deliveries dropped", "description": "Every night.", "requester_id": 1}'
    (tmp_path / "tickets.json").write_text(f'{{"tickets": [{ticket[:-1]}, "status": "open"}}]}}')
    local.import_file(tmp_path / "tickets.json")
    assert found(local, "ticket 71", kind="record") == found(local, "webhook", kind="record") == ["ticket:zendesk/71"]
