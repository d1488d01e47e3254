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
