"""What a conversation says has changed waits in review, and one act applies it."""

from datetime import UTC, datetime

import pytest

import watchkeep
from tests.extraction.wordings import WORDINGS

SAID_AT = "2026-09-14T10:00:00Z"
ACCOUNT = {"account": {"column": "Account", "type": "account"}}
TABLES = {
    "account": ("Id,Name\nA1,Müller GmbH\nA2,Globex\n", {}),
    "contact": (
        "Id,Name,Role,Account\nC1,Jonas Weber,Champion,A1\nC2,Petra Klein,Signer,A1\nC3,Omar Haddad,Analyst,A1\n"
        "C4,Anna Schmidt,Buyer,A1\nC5,Anna Schmidt,Counsel,A1\nC6,Jonas Lind,Buyer,A2\n",
        {"references": ACCOUNT, "values": {"role": "Role"}},
    ),
    "opportunity": (
        "Id,Name,Stage,Amount,Account\nO1,Renewal 2027,Negotiation,120000,A1\nO2,First year,Closed Won,80000,A1\n",
        {"references": ACCOUNT, "values": {"stage": "Stage", "amount": {"column": "Amount", "type": "number"}}},
    ),
}


def import_crm(memory, folder, at="2026-01-05", **changed):
    (folder / "crm").mkdir(exist_ok=True)
    for name, (text, _) in TABLES.items():
        (folder / "crm" / f"{name}.csv").write_text(changed.get(name, text), encoding="utf-8")
    mapping = [{"file": f"{n}.csv", "type": n, "key": "Id", "name": "Name", **more} for n, (_, more) in TABLES.items()]
    memory.import_file(folder / "crm", mapping=mapping, origin="crm", at=at)


@pytest.fixture
def crm(local, clock, tmp_path):
    clock.now = datetime(2026, 10, 5, tzinfo=UTC)
    import_crm(local, tmp_path)
    return local


def say(memory, text, at=SAID_AT, speaker="Petra Klein", about="account:A1"):
    return memory.extract([{"speaker": speaker, "content": text, "at": at}], about=about)


def values(memory, subject, predicate, **when):
    return [fact.said() for fact in memory.graph.facts(subject, predicate, **when)]


def test_natural_wordings_give_their_candidates_and_no_others(tmp_path):
    with watchkeep.open(
        tmp_path / "wordings.db", embedder=None, clock=lambda: datetime(2026, 10, 5, tzinfo=UTC)
    ) as mem:
        import_crm(mem, tmp_path)
        wrong = {}
        for sentence, wanted in WORDINGS.items():
            made = {memory.id for memory in say(mem, sentence).memories if memory.kind == "fact"}
            found = []
            for item in mem.review("candidate") if made else ():
                fact = item.records[0]
                assert fact.id in made
                day = "" if fact.occurred_at == item.said_at else f" @{fact.occurred_at.date()}"
                found.append(fact.text.replace('"', "") + day)
                mem.annotate(fact.id, "retracted")
            if sorted(found) != sorted(wanted):
                wrong[sentence] = found
        assert wrong == {}


def test_a_confirmed_departure_ends_the_roles_and_retracting_it_restores_them(mem, clock, tmp_path):
    clock.now = datetime(2026, 10, 5, tzinfo=UTC)
    import_crm(mem, tmp_path)
    mem.graph.state("opportunity:O1", "champion", "contact:C1", valid_from="2026-02-01")
    say(mem, "Hello! You asked about Jonas. He left us in July.")
    (item,) = mem.review()
    assert (item.kind, item.speaker, str(item.said_at.date())) == ("candidate", "Petra Klein", "2026-09-14")
    assert item.passages == ["He left us in July."]
    assert values(mem, "contact:C1", "role") == ["Champion"]

    assert sorted(mem.settle(item.id, "confirm").changes.values()) == ["confirmed", "ended", "ended", "ended"]
    assert [fact.predicate for fact in mem.graph.facts("contact:C1")] == ["left"]
    assert values(mem, "opportunity:O1", "champion") == []
    assert values(mem, "contact:C1", "role", at="2026-06-30") == ["Champion"]
    import_crm(mem, tmp_path, at="2026-10-04")
    say(mem, "As I said, Jonas has left the company.", at="2026-09-20")
    assert (values(mem, "contact:C1", "role"), list(mem.review())) == ([], [])

    mem.settle(item.id, "retract")
    assert values(mem, "contact:C1", "role") == ["Champion"]


def test_a_departure_still_to_come_ends_the_role_on_its_day(crm):
    say(crm, "My last day at Müller is 16 October.")
    crm.annotate(crm.review()[0].id, "confirmed")
    assert values(crm, "contact:C2", "role") == ["Signer"]
    assert values(crm, "contact:C2", "role", at="2026-10-17") == []


def test_the_later_figure_leads_in_whatever_order_they_arrive(crm):
    say(crm, "The budget was raised to 150,000.", at="2026-09-20")
    say(crm, "The budget is capped at 100,000.", at="2026-08-01")
    (item,) = crm.review()
    assert item.records[0].text == "account:A1 budget 150000"
    crm.settle(item.id, "confirm")
    say(crm, "Our budget is now 140k.", at="2026-10-01")
    crm.settle(crm.review()[0].id, "confirm")
    assert (values(crm, "account:A1", "budget"), list(crm.review())) == (["140000"], [])


def test_a_figure_changes_the_open_deal_unless_the_crm_has_changed_since(crm, tmp_path):
    say(crm, "The renewal is now 135,000.")
    (item,) = crm.review(about="account:A1")
    assert [record.text for record in item.records][::2] == [f"opportunity:O1 amount {n}" for n in (135000, 120000)]
    import_crm(crm, tmp_path, at="2026-10-01", opportunity=TABLES["opportunity"][0].replace("120000", "128000"))
    assert list(crm.review()) == []
    say(crm, "The renewal went down to 110k.", at="2026-10-02")
    crm.settle(crm.review()[0].id, "confirm")
    assert (values(crm, "opportunity:O1", "amount"), list(crm.review())) == (["110000"], [])


def test_a_confirmed_approval_is_a_decision_that_goes_with_its_message(crm):
    note = say(crm, "Omar approved a one-off 15% discount.").memories[0]
    (item,) = crm.review()
    crm.settle(item.id, "confirm")
    (decision,) = crm.decisions("account:A1")
    assert (decision.text, decision.approved_by) == ("Omar approved a one-off 15% discount.", "Omar Haddad")
    crm.erase(note.id, reason="asked")
    assert (list(crm.decisions("account:A1")), values(crm, "account:A1", "approved")) == ([], [])


def test_what_is_said_twice_is_one_item_and_is_retracted_together(crm):
    say(crm, "Jonas left in July.")
    say(crm, "Jonas is no longer with us.", at="2026-09-20", speaker="Omar Haddad")
    (item,) = crm.review()
    assert item.passages == ["Jonas left in July."]
    crm.settle(item.id, "retract")
    assert list(crm.review()) == []


def test_a_candidate_is_as_private_as_its_message_and_is_erased_with_its_speaker(crm):
    crm.graph.put("project:secret", domain="board")
    before = crm.whoami().position
    say(crm, "Jonas Weber left Müller in July.", about="project:secret")
    outsider = crm.acting_as("sam", role="operator", domains=["sales"])
    assert (list(outsider.review()), values(outsider, "contact:C1", "left", observed=True)) == ([], [])
    assert "July" not in outsider.brief("Prepare the renewal for Müller GmbH").text
    assert (len(crm.review()), list(crm.review(known_at=before))) == (1, [])
    crm.erase("contact:C2", reason="asked")
    assert (list(crm.review()), values(crm, "contact:C1", "left", observed=True)) == ([], [])


def test_a_users_own_chat_proposes_nothing_about_others(crm):
    made = crm.extract([{"role": "user", "content": "Jonas Weber left Müller in July."}], about="user:alice")
    assert ([memory.kind for memory in made.memories], list(crm.review())) == (["note"], [])


def test_a_namesake_is_a_question_whose_answer_ties_the_message(crm):
    (memory,) = say(crm, "Anna Schmidt has left the company.").memories
    assert crm.note(memory.id).about == ["account:A1", "contact:C2"]
    (item,) = crm.review()
    assert (item.kind, item.choices) == ("namesake", ["contact:C4", "contact:C5"])
    with pytest.raises(watchkeep.InvalidInput, match="could mean contact:C4, contact:C5"):
        crm.settle(item.id, "assign", entity="contact:C1")
    crm.settle(item.id, "assign", entity="contact:C5")
    assert [item.records[0].text for item in crm.review()] == ["contact:C5 left account:A1"]
    assert [note.status for note in crm.notes(about="contact:C5")] == ["observed"]


def test_a_column_holds_one_value(crm, tmp_path):
    crm.graph.state("opportunity:O1", "amount", value=90000, valid_from="2026-09-01")
    assert (values(crm, "opportunity:O1", "amount"), list(crm.review())) == (["90000"], [])
    assert values(crm, "opportunity:O1", "amount", at="2026-08-01") == ["120000"]
    import_crm(crm, tmp_path, at="2026-10-01", opportunity=TABLES["opportunity"][0].replace("120000", "95000"))
    (item,) = crm.review()
    assert (item.kind, values(crm, "opportunity:O1", "amount")) == ("conflict", ["90000", "95000"])
    crm.settle(item.id, "keep")
    assert values(crm, "opportunity:O1", "amount") == ["95000"]

    crm.graph.state("contact:C1", "account", "account:A2")
    assert "contact:C1" not in [fact.subject for fact in crm.graph.facts(predicate="account", object="account:A1")]
    for value in (1, 2):
        crm.graph.state("invoice:9", "amount", value=value)
    assert values(crm, "invoice:9", "amount") == ["1", "2"]
    crm.graph.declare("account")
    assert values(crm, "contact:C1", "account") == ["account:A1", "account:A2"]


def test_an_association_table_holds_many_values(crm, tmp_path):
    (path := tmp_path / "roles.csv").write_text("Deal,Contact\nO1,C1\nO1,C2\n")
    link = {"contact": {"column": "Contact", "type": "contact"}}
    crm.import_file(
        path, mapping={"type": "opportunity", "key": "Deal", "defines": False, "references": link}, origin="crm"
    )
    assert (values(crm, "opportunity:O1", "contact"), list(crm.review())) == (["contact:C1", "contact:C2"], [])


def test_imported_mail_proposes_within_its_domain_and_only_once(crm, tmp_path):
    crm.graph.put("contact:C2", aliases=["petra@mueller.example"])
    (path := tmp_path / "news.eml").write_text(
        "From: Petra Klein <petra@mueller.example>\nTo: Dana <dana@seller.example>\nSubject: News\n"
        "Date: Mon, 14 Sep 2026 10:00:00 +0000\nMessage-ID: <1@mueller.example>\n\n"
        "Hi Dana,\n\nJonas left us in\nJuly. The budget was raised to\n150,000. See you!\n\n> Omar has resigned.\n"
    )
    for _ in range(2):
        crm.import_file(path, domain="sales")
    assert [(item.records[0].text, item.speaker) for item in crm.review()] == [
        ("account:A1 budget 150000", "Petra Klein"),
        ("contact:C1 left account:A1", "Petra Klein"),
    ]
    assert list(crm.acting_as("sam", role="operator", domains=["support"]).review()) == []
    crm.settle(crm.review()[1].id, "confirm")
    assert values(crm, "contact:C1", "role") == []
