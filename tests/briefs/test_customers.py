"""A customer's brief: its records, whose it is, and how the task names it."""

import re

import pytest

from watchkeep.briefs import traversal
from watchkeep.graph import claims

TASK = "Prepare the Müller renewal"
MAPPING = """
file: Account.csv
type: account
key: Id
name: Name
references: {owned_by: {column: Owner, type: person}}
---
file: Opportunity.csv
type: opportunity
key: Id
name: Name
references: {account: {column: Account, type: account}, owned_by: {column: Owner, type: person}}
values: {stage: Stage, amount: {column: Amount, type: number}}
---
file: Contact.csv
type: contact
key: Id
name: Name
references: {account: {column: Account, type: account}}
values: {role: Role, email: Email}
---
file: Ticket.csv
type: ticket
key: Id
name: Subject
references: {account: {column: Account, type: account}, contact: {column: Contact, type: contact}}
values: {status: Status, created: {column: Created, type: date}}
"""


@pytest.fixture
def import_crm(tmp_path):
    def run(mem, resets=0):
        tables = {
            "Account": ["Id,Name,Owner", "A1,Müller GmbH,max", "A2,Globex Shipping Ltd,max"],
            "Opportunity": [
                "Id,Name,Stage,Amount,Account,Owner",
                "O1,Renewal 2027,Negotiation,120000,A1,max",
                "O2,Renewal,Proposal,7000,A2,max",
            ],
            "Contact": [
                "Id,Name,Role,Email,Account",
                "C1,Jonas Weber,Champion,jonas@mueller.example,A1",
                "C2,Petra Klein,Signer,petra@mueller.example,A1",
                "C3,Hank Stone,Signer,hank@globex.example,A2",
            ],
            "Ticket": [
                "Id,Subject,Status,Created,Account,Contact",
                "T1,SSO login fails,Open,2025-01-01,A1,C2",
                "T2,Data lost in the upgrade,Closed,2025-01-02,A1,C2",
                *(f"K{n},Password reset {n},Closed,2025-{n % 12 + 1:02}-13,A1,C2" for n in range(resets)),
            ],
        }
        (folder := tmp_path / "crm").mkdir()
        for name, rows in tables.items():
            (folder / f"{name}.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
        (tmp_path / "crm.yaml").write_text(MAPPING)
        mem.import_file(folder, mapping=tmp_path / "crm.yaml", origin="crm", at="2026-01-05")
        mem.graph.put("person:max", name="Max Seller")
        return mem

    return run


@pytest.fixture
def crm(local, import_crm):
    return import_crm(local)


def item(brief, words):
    (found,) = [item for item in brief.items if words in item.text]
    return found


def said(item):
    return re.sub(r"- (\[\w+\] )+", "", item.text)


def test_an_entity_has_one_line_in_names_that_cites_each_fact(crm):
    deal = item(crm.brief(TASK), "Renewal 2027")
    assert said(deal) == "Renewal 2027 (opportunity): stage Negotiation; owned_by Max Seller; amount 120000"
    assert set(deal.cited) == {fact.id for fact in crm.graph.facts("opportunity:O1") if fact.predicate != "account"}
    assert "opportunity:O1" in deal.entities


def test_lesser_cells_wait_for_room_unless_the_task_asks(crm):
    assert "petra@" in crm.brief(TASK).text
    tight = crm.brief(TASK, budget=200).text
    assert ("Petra Klein" in tight, "petra@" in tight) == (True, False)
    assert "@mueller" in crm.brief("Find the email of Müller's people", budget=200).text


def test_thirty_alike_are_one_line_and_the_unusual_one_keeps_its_own(local, import_crm):
    brief = import_crm(local, resets=30).brief(TASK)
    assert said(item(brief, "Password")) == "31 closed tickets (2025-01-02 to 2025-12-13): 30 like “Password reset 23”"
    order = [brief.text.index(words) for words in ("Renewal 2027", "SSO login", "Data lost")]
    assert order == sorted(order)
    tight = local.brief(TASK, budget=185).text
    assert all(words in tight for words in ("Renewal 2027", "SSO login", "Petra Klein"))
    assert "Data lost" not in tight
    assert "Password reset 23 (ticket)" in local.brief("Müller asks about a password").text


def test_what_is_open_survives_the_cut_at_a_hub(mem, import_crm, monkeypatch):
    for module in (claims, traversal):
        monkeypatch.setattr(module, "HUB_FACTS", 12)
    monkeypatch.setattr(claims, "_PAGE", 10)
    text = import_crm(mem, resets=16).brief(TASK, budget=400).text
    assert all(words in text for words in ("Renewal 2027", "SSO login", "Jonas Weber", "at least 12 closed tickets"))


@pytest.mark.parametrize("how", ["retired", "link ended"])
def test_someone_who_left_does_not_hold_their_role(crm, how):
    crm.graph.state("account:A1", "championed_by", "contact:C1", valid_from="2026-01-05")
    if how == "retired":
        crm.graph.put("contact:C1", retired_at="2026-04-01")
    else:
        crm.graph.end(crm.graph.facts("contact:C1", "account")[0].id, valid_to="2026-04-01")
    brief = crm.brief(TASK)
    assert {one.section for one in brief.items if "Jonas" in one.text} == {"changes"}
    assert "Jonas Weber (contact) left on 2026-04-01; formerly role Champion" in brief.text
    assert item(crm.brief(TASK, at="2026-03-01"), "role Champion").section == "facts"


def test_what_is_unconfirmed_stands_beside_the_fact_that_it_contradicts(crm):
    bot = crm.acting_as("bot", role="agent")
    guess = bot.graph.state("opportunity:O1", "amount", value=90000)
    chat = [{"speaker": "Petra Klein", "content": "Jonas Weber has left the company.", "at": "2026-05-02"}]
    bot.extract(chat, about="account:A1")
    brief = crm.brief(TASK)
    assert "amount 120000 (contradicted, unconfirmed: 90000, from bot)" in item(brief, guess.id).text
    jonas = item(brief, "Jonas")
    assert "role Champion (contradicted)" in jonas.text
    assert jonas.text.endswith("Unconfirmed: has left. “Jonas Weber has left the company.” (Petra Klein, 2026-05-02)")


def test_nothing_of_another_customer_comes_in(crm):
    for account in ("account:A1", "account:A2"):
        crm.graph.state(account, "discussed_in", "channel:deals")
    crm.graph.state("opportunity:O2", "advised_by", "contact:C2")
    crm.graph.state("person:max", "looks_after", "account:A2")
    bot = crm.acting_as("bot", role="agent")
    bot.remember("They can have 31% off.", about="channel:deals", speaker="Max Seller")
    bot.remember("They can have 32% off.", about="person:max", thread="deals")
    crm.remember("Max promised Globex Shipping 33% off.", about="person:max")
    crm.remember("The renewal is at 34% off.", about=["person:max", "opportunity:O2"])
    crm.remember("Hank Stone wants 35% off at renewal.")
    crm.decide("36% off", about=["account:A2", "person:max"])
    both = "Müller wants 5% off. Globex Shipping got 37% off. They pay 38% late. Müller must not hear of it."
    bot.remember(both, about=["account:A1", "account:A2"], speaker="Max Seller")
    away = crm.remember("Max is on leave in June.", about="person:max")
    brief = crm.brief(TASK, budget=5000)
    assert not re.search(r"Globex|Hank|7000|3\d%|A2", brief.text)
    assert "Müller wants 5% off. Müller must not hear of it." in brief.text
    assert away.id in brief.cited


def test_a_brief_on_a_deal_has_its_customers_people_and_no_others(crm):
    text = crm.brief("Get ready", about="opportunity:O1").text
    assert ("Petra Klein" in text, "Hank" in text) == (True, False)


def test_a_users_notes_stay_out_of_another_users_brief(mem):
    mem.graph.state("user:alice", "married_to", "user:bob")
    mem.graph.state("user:alice", "likes", "place:roma")
    mem.graph.state("user:bob", "salary", value=90000)
    bot = mem.acting_as("bot", role="agent")
    own = bot.remember("Alice is allergic to peanuts.", about="user:alice")
    for about in (["user:bob"], ["user:bob", "place:roma"], ["user:bob", "user:alice"]):
        bot.remember(f"A secret dinner plan, number {len(about)}.", about=about)
    bot.remember("Book the secret dinner.", about="user:bob", tags="open-thread")
    brief = bot.brief("Book a dinner", about="user:alice")
    assert own.id in brief.cited
    assert not re.search("secret|90000", brief.text)
    assert bot.brief("Book a dinner").cited == bot.brief("Book a dinner for bob", about="user:new").cited == []


@pytest.mark.parametrize(
    ("task", "anchors"),
    [
        ("prepare the mueller renewal", ["account:A1"]),
        ("What does Globex pay?", ["account:A2"]),
        ("Prepare the Müller renewal; our target is 5% more", ["account:A1"]),
        ("Call Petra Klein of Müller", ["contact:C2", "account:A1"]),
    ],
)
def test_a_task_names_a_customer_as_people_do(crm, task, anchors):
    crm.graph.put("account:A3", name="Target Corp")
    crm.graph.put("contact:C4", name="Petra Klein")
    crm.graph.state("contact:C4", "account", "account:A2")
    brief = crm.brief(task)
    assert (brief.anchors, brief.candidates) == (anchors, {})


def test_an_unclear_name_gets_its_candidates_and_none_of_their_affairs(crm):
    crm.graph.put("account:A3", name="Müller AG")
    crm.remember("The Müller renewal is at risk.", about="account:A3")
    brief = crm.brief("Prepare for Müller")
    assert (brief.anchors, brief.cited, brief.candidates) == ([], [], {"Müller": ["account:A1", "account:A3"]})
    assert "could mean Müller GmbH (account:A1) or Müller AG (account:A3)" in brief.text
    assert crm.brief(TASK).candidates == brief.candidates
    assert crm.brief(TASK).anchors == []
    assert crm.brief("Call Jonas Weber at Müller").anchors == ["contact:C1", "account:A1"]
    assert crm.brief("Write to Weber").candidates == {"Weber": ["contact:C1"]}
    assert "account:A1" in crm.brief("Write to Mülller").candidates["Mülller"]


def test_a_new_user_is_no_error_and_an_agent_gets_no_users_note_through_a_shop(local):
    bot = local.acting_as("bot", role="agent")
    personal = bot.remember("Alice owes the shop money.", about=["user:alice", "shop:roma"])
    assert bot.about("user:new").notes == bot.about("shop:roma").notes == []
    assert bot.brief("look", about="shop:roma").cited == []
    assert [note.id for note in bot.about("user:alice").notes] == [personal.id]
    assert local.dispatch("bot", "What does alice owe?", about="user:new").cited == []
