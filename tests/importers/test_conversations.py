"""Whom and which account a message is tied to, who may read it, and what erasure does to it."""

import json
import mailbox
from email.message import EmailMessage

import pytest

import watchkeep

DANA, TOM = "Dana Okafor <dana@seller.example>", "Tom Reyes <tom@seller.example>"
JONAS, HANK = "Jonas Weber <jonas@mueller.example>", "Hank Scorpio <hank@gx.example>"
MUELLER, GLOBEX, UNFILED = "account:A1", "account:A2", "inbox:unfiled"
MAPPING = [
    {"file": "accounts.csv", "type": "account", "key": "id", "name": "name"},
    {
        "file": "contacts.csv",
        "type": "contact",
        "key": "id",
        "name": "name",
        "references": {"account": {"column": "account", "type": "account"}},
        "values": {"email": "email"},
    },
]


class Office:
    """Writes files, imports them, and reads back what became of them."""

    def __init__(self, memory, folder):
        self.memory, self.folder, self.count = memory, folder, 0

    def crm(self, accounts=(), contacts=()):
        (folder := self.folder / "crm").mkdir(exist_ok=True)
        rows = ["id,name", "A1,Müller GmbH", "A2,Globex Inc", *accounts]
        (folder / "accounts.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
        rows = [
            "id,name,email,account",
            "C1,Jonas Weber,Jonas@Mueller.example,A1",
            "C2,Hank Scorpio,hank@gx.example,A2",
        ]
        (folder / "contacts.csv").write_text("\n".join([*rows, *contacts]) + "\n", encoding="utf-8")
        return self.memory.import_file(folder, mapping=MAPPING, origin="crm", at="2025-01-01")

    def mail(self, sender, to, text, subject="Hello", **headers):
        self.count += 1
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Subject"] = sender, to, subject
        mail["Date"], mail["Message-ID"] = f"Mon, 3 Mar 2025 10:{self.count:02}:00 +0000", f"<{self.count}@x.example>"
        for name, value in headers.items():
            mail[name.replace("_", "-")] = value
        mail.set_content(text)
        (path := self.folder / f"{self.count}.eml").write_bytes(bytes(mail))
        return path

    def slack(self, channels, private=()):
        """Each channel's posts as (seconds, text) or (seconds, text, more fields)."""
        (root := self.folder / "slack").mkdir(exist_ok=True)
        dana = {"id": "U1", "profile": {"real_name": "Dana Okafor", "email": "dana@seller.example"}}
        (root / "users.json").write_text(json.dumps([dana]))
        (root / "channels.json").write_text(json.dumps([{"name": name} for name in channels if name not in private]))
        for name, posts in channels.items():
            (root / name).mkdir(exist_ok=True)
            day = [{"user": "U1", "ts": stamp(at), "text": text, **dict(*more)} for at, text, *more in posts]
            (root / name / "2025-03-03.json").write_text(json.dumps(day))
        return root

    def call(self, *turns):
        self.count += 1
        cues = [f"00:{n:02}.000 --> 00:{n:02}.900\n<v {who}>{text}\n" for n, (who, text) in enumerate(turns)]
        (path := self.folder / f"2025-03-{self.count:02} call.vtt").write_text("\n".join(["WEBVTT\n", *cues]), "utf-8")
        return path

    def take(self, *paths, crm=None, **options):
        """`crm` says whether the CRM comes "first" or "last"."""
        if crm == "first":
            self.crm()
        report = self.memory.import_file(list(paths), **options)
        if crm == "last":
            self.crm()
        return report

    def on(self, entity):
        return {note.text for note in self.memory.notes(about=entity)}


def stamp(seconds):
    return f"{1741000000 + seconds}.000100"


def texts(memory):
    return {note.text for note in memory.notes()}


@pytest.fixture
def office(local, tmp_path):
    return Office(local, tmp_path)


either_order = pytest.mark.parametrize("crm", ["first", "last"])


@either_order
def test_mail_is_tied_by_address_domain_and_name(mem, tmp_path, crm):
    office = Office(mem, tmp_path)
    office.take(
        office.mail(JONAS, DANA, "We sign on Thursdays."),
        office.mail("Petra Klein <petra@eu.mueller.example>", DANA, "I am new here."),
        office.mail(DANA, HANK, "Here is the quote."),
        office.mail(TOM, DANA, "Mueller's discount was a one-off."),
        office.mail(TOM, DANA, "Lunch?"),
        crm=crm,
    )
    assert office.on(MUELLER) == {"We sign on Thursdays.", "I am new here.", "Mueller's discount was a one-off."}
    assert office.on("contact:C1") == {"We sign on Thursdays."}
    assert office.on(GLOBEX) == {"Here is the quote."}
    assert office.on(UNFILED) == {"Lunch?"}
    position = mem.status().position
    office.crm()
    assert mem.status().position == position


@either_order
def test_a_message_on_two_customers_is_cut_between_them(office, crm):
    text = "Müller will renew. They want three years.\n\nGlobex may churn. The budget is gone."
    text += "\n\nGlobex pays more than Müller."
    aside = "Globex had the same fault. They got a refund. Your fix ships on Monday."
    office.take(office.mail(TOM, DANA, text), office.mail(DANA, JONAS, aside), crm=crm)
    assert office.on(MUELLER) == {"Müller will renew. They want three years.", "Your fix ships on Monday."}
    assert office.on(GLOBEX) == {"Globex may churn. The budget is gone."}
    brief = office.memory.brief("Prepare the renewal: budget, refund, churn", about=MUELLER).text
    assert "three years" in brief
    assert not [word for word in ("Globex", "budget is gone", "got a refund") if word in brief]


@either_order
def test_a_neighbour_in_a_channel_is_tied_only_as_an_answer(office, crm):
    in_thread = {"thread_ts": stamp(9000)}
    posts = [
        (0, "Can Müller have 8%?"),
        (10, "Approved, this once"),
        (20, "globex wants 30%"),
        (30, "They would churn otherwise"),
        (5000, "Müller signed"),
        (5010, "Initech asked for 40% off"),
        (9000, "Hank Scorpio called", in_thread),
        (99000, "Sent the contract", in_thread),
    ]
    office.take(office.slack({"deals": posts, "acct-mueller": [(0, "The pilot starts in May")]}), crm=crm)
    assert office.on(MUELLER) == {
        "Can Müller have 8%?",
        "Approved, this once",
        "Müller signed",
        "The pilot starts in May",
    }
    assert office.on(GLOBEX) == {"globex wants 30%", "Hank Scorpio called", "Sent the contract"}


def test_staff_tie_nothing_though_the_crm_lists_them_as_contacts(office):
    office.crm(["A3,Seller Ltd"], ["C3,Dana Okafor,dana@seller.example,A3", "C4,Tom Reyes,tom@seller.example,A1"])
    office.take(
        office.mail(DANA, JONAS, "Seller can offer 5%."),
        office.mail(DANA, HANK, "Here is the quote."),
        office.mail(TOM, DANA, "Lunch?"),
    )
    assert (office.on(MUELLER), office.on(GLOBEX)) == ({"Seller can offer 5%."}, {"Here is the quote."})
    assert office.on(UNFILED) == {"Lunch?"}


def test_a_public_mail_domain_and_a_common_word_tie_nothing(office):
    office.crm(["A3,Target Corp"], ["C3,Bo Lind,bo@gmail.com,A3"])
    office.take(office.mail("Mum <mum@gmail.com>", DANA, "Did you hit your target? Frau Müller says hello."))
    assert len(office.on(UNFILED)) == 1


@pytest.mark.parametrize("crm_first", [True, False])
def test_namesakes_are_one_or_a_question(office, crm_first):
    annas = ["C3,Anna Schmidt,anna@mueller.example,A1", "C4,Anna Schmidt,anna@gx.example,A2"]
    if crm_first:
        office.crm(contacts=annas)
    office.take(
        office.call(("Weber, Jonas", "Hello"), ("Anna Schmidt", "Our budget is fixed")),
        office.call(("Dana Okafor", "Go on"), ("Anna Schmidt", "We want a refund")),
    )
    office.crm(contacts=annas)
    assert (office.on("contact:C3"), office.on("contact:C4")) == ({"Our budget is fixed"}, set())
    (unclear,) = (note for note in office.memory.notes() if note.tags)
    assert (unclear.text, unclear.tags, unclear.about) == ("We want a refund", ["unclear:Anna Schmidt"], [UNFILED])
    assert len(list(office.memory.review(kind="namesake"))) == 1
    office.memory.settle(unclear.id, "assign", entity="contact:C4")
    office.crm(["A3,Initech"], annas)
    assert office.on(GLOBEX) == {"Go on", "We want a refund"}
    assert not list(office.memory.review(kind="namesake"))


@either_order
def test_an_agent_reads_business_with_customers_and_nothing_private(mem, tmp_path, crm):
    office = Office(mem, tmp_path)
    report = office.take(
        office.mail(JONAS, DANA, "We sign on Thursdays."),
        office.mail(JONAS, DANA, "Between you and me, I am interviewing."),
        office.mail(JONAS, DANA, "My operation is in May.", Sensitivity="Private"),
        office.mail("Ida Frost <ida@clinic.example>", DANA, "Your results are in."),
        office.slack({"deals": [(0, "Müller signed")], "D01": [(0, "Müller is a pain")]}, private=["D01"]),
        crm=crm,
    )
    assert any("private:messages" in remark for remark in report.remarks)
    assert len(texts(mem)) == 6
    assert "a pain" in mem.brief("Prepare the Müller renewal").text
    for domains in (None, []):
        bot = mem.acting_as("bot", role="agent", domains=domains)
        assert texts(bot) == {"We sign on Thursdays.", "Müller signed"}
        assert not bot.recall("results pain operation interviewing").hits
        assert "a pain" not in bot.brief("Prepare the Müller renewal").text
        with pytest.raises(watchkeep.NotFound):
            bot.about("person:ida@clinic.example")
    assert len(texts(mem.acting_as("assistant", role="agent", domains=["private:messages"]))) == 6
    with pytest.raises(watchkeep.Forbidden):
        mem.acting_as("bot", role="agent").acting_as("bot", domains=["private:messages"])


def test_an_operator_of_one_domain_reads_the_private_mail_that_they_import(office):
    seller = office.memory.acting_as("dana", role="operator", domains=["sales"])
    seller.import_file(office.mail(TOM, DANA, "Your bonus is 9,000."))
    assert [hit.text for hit in seller.recall("bonus").hits] == ["Your bonus is 9,000."]
    assert not seller.acting_as("bot", role="agent").recall("bonus").hits
    assert not office.memory.acting_as("fin", role="operator", domains=["finance"]).recall("bonus").hits


def test_a_domain_that_is_given_later_moves_the_messages(office):
    office.take(export := office.slack({"deals": [(0, "We hold the price")]}))
    assert office.take(export, domain="sales").changed == 1
    assert not texts(office.memory.acting_as("bot", role="agent", domains=[]))


def test_a_mail_is_one_message_in_any_file(office):
    first = office.mail(JONAS, DANA, "Yes\nFrom now on we pay yearly.")
    office.take(first)
    box = mailbox.mbox(office.folder / "all.mbox")
    box.add(first.read_bytes())
    box.add(office.mail(JONAS, DANA, "Yes").read_bytes())
    box.close()
    report = office.take(office.folder / "all.mbox")
    assert (report.added, report.unchanged) == (1, 1)
    position = office.memory.status().position
    office.take(office.folder)
    assert office.memory.status().position == position


def test_an_edit_replaces_a_post_and_an_older_export_does_not_undo_it(office):
    office.take(office.slack({"deals": [(0, "The cap is 100")]}))
    office.take(office.slack({"deals": [(0, "The cap is 150", {"edited": {"ts": stamp(60)}})]}))
    office.take(office.slack({"deals": [(0, "The cap is 100")]}))
    assert texts(office.memory) == {"The cap is 150"}


@either_order
def test_a_ticket_reaches_its_account_with_its_latest_status(office, crm):
    def export(status, day):
        ticket = {"id": 7, "subject": "SSO login", "description": "Nobody gets in", "requester_id": 1, "status": status}
        ticket |= {"created_at": "2025-03-01T10:00:00Z", "updated_at": f"2025-03-0{day}T10:00:00Z"}
        users = [{"id": 1, "name": "Jonas Weber", "email": "jonas@mueller.example"}]
        (path := office.folder / f"{day}.json").write_text(json.dumps({"tickets": [ticket], "users": users}))
        return path

    office.take(export("new", 1), export("solved", 3), crm=crm)
    office.take(export("open", 2))
    facts = office.memory.graph.facts("ticket:zendesk/7")
    assert {fact.predicate: fact.said() for fact in facts} == {"status": "solved", "account": MUELLER}
    assert len(facts) == 2
    assert office.on(MUELLER) == {"Nobody gets in"}


def test_comments_that_come_before_their_ticket_reach_its_account(office):
    first = {"id": 1, "author_id": 5, "body": "Nobody gets in", "created_at": "2025-03-01T10:00:00Z"}
    second = first | {"id": 2, "body": "Still down", "created_at": "2025-03-02T10:00:00Z"}
    via = {"source": {"from": {"address": "jonas@mueller.example"}}}
    ticket = {"id": 7, "description": first["body"], "requester_id": 5, "created_at": first["created_at"], "via": via}
    (office.folder / "comments.json").write_text(json.dumps({"comments": [first, second]}))
    (office.folder / "ticket.json").write_text(json.dumps({"ticket": ticket}))
    office.take(office.folder / "comments.json", office.folder / "ticket.json", crm="first")
    assert office.on("contact:C1") == texts(office.memory) == {"Nobody gets in", "Still down"}
    assert office.take(office.folder / "comments.json", office.folder / "ticket.json").changed == 0


def test_a_mailbox_may_pass_the_limit_on_a_files_size(office, monkeypatch):
    box = mailbox.mbox(path := office.folder / "all.mbox")
    box.add(office.mail(JONAS, DANA, "Yes").read_bytes())
    box.close()
    monkeypatch.setattr("watchkeep.core.limits.IMPORT_BYTES", 100)
    assert office.take(path).added == 1


def test_a_retracted_message_stays_so(office):
    office.take(mail := office.mail(JONAS, DANA, "We will cancel."))
    office.memory.annotate(next(iter(office.memory.notes())).id, "retracted", reason="wrong")
    office.take(mail, crm="first")
    assert not texts(office.memory)


@either_order
def test_erasing_a_person_takes_their_messages_for_good(office, crm):
    files = [
        office.mail(JONAS, DANA, "My salary is zanzibar."),
        office.mail(DANA, JONAS, "Noted."),
        office.call(("Jonas Weber", "I live in quillon"), ("Dana Okafor", "Nice")),
    ]
    office.take(*files, crm=crm)
    office.memory.erase("contact:C1", reason="asked")
    later = [office.mail(JONAS, DANA, "More zanzibar."), office.call(("Weber, Jonas", "More quillon"))]
    assert office.take(*files, *later, crm="first").added == 0
    assert texts(office.memory) == {"Noted.", "Nice"}
    office.memory.export(dump := office.folder / "dump.jsonl")
    assert not [word for word in ("zanzibar", "quillon", "jonas") if word in dump.read_text().lower()]
    office.memory.readmit("contact:C1")
    office.take(*files, crm="first")
    assert "My salary is zanzibar." in office.on(MUELLER)


def test_erasing_a_colleague_takes_their_messages_too(office):
    office.take(mail := office.mail(DANA, JONAS, "Here is the quote."), crm="first")
    office.memory.erase("Dana Okafor", reason="left")
    office.take(mail)
    assert not texts(office.memory)


def lines(memory, account=MUELLER):
    return memory.brief("Prepare the renewal", about=account).text


@either_order
def test_a_name_that_fits_a_parent_and_its_subsidiary_means_the_parent(office, crm):
    graph = office.memory.graph
    graph.put("account:H", name="Halden Logistics")
    graph.put("account:N", name="Halden Nordic")
    graph.state("account:N", "part_of", "account:H")
    office.take(
        office.slack({"acct-halden": [(0, "We promised the fix.")], "sales": [(9000, "Halden Nordic is growing.")]}),
        office.mail(TOM, DANA, "Halden may churn."),
        office.mail("Elsa Lind <elsa@haldennordic.example>", DANA, "Halden Logistics must approve any contract."),
        crm=crm,
    )
    assert office.on("account:H") == {"We promised the fix.", "Halden may churn."}
    assert office.on("account:N") == {"Halden Nordic is growing.", "Halden Logistics must approve any contract."}
    assert "Halden Logistics must approve" in lines(office.memory, "account:N")
    assert "churn" not in lines(office.memory, "account:N")


def test_a_name_of_unrelated_accounts_is_reported_and_an_alias_settles_it(office):
    office.crm(["H,Halden Logistics", "N,Halden Nordic"])
    mail = office.mail(TOM, DANA, "Halden may churn.")
    assert "“Halden” fits several accounts" in str(office.take(mail))
    office.memory.graph.put("account:H", aliases=["Halden"])
    office.take(mail)
    assert office.on("account:H") == {"Halden may churn."}


def test_a_confidence_is_private_wherever_it_is_said_and_its_line_says_so(office):
    opening, closing = "Don't tell me that the price is up.", "Now that they are gone, what is our floor?"
    office.take(
        office.mail(JONAS, DANA, "I am on sick leave for 6 weeks. Please do not tell anyone on your team."),
        office.call(("Jonas Weber", "We may be acquired, but don\u2019t share this with anyone.")),
        office.call(("Jonas Weber", opening), ("Dana Okafor", closing), ("Tom Reyes", "We can go to 180,000.")),
        crm="first",
    )
    assert texts(office.memory.acting_as("bot", role="agent")) == {opening}
    assert "(Jonas Weber, 2025-03-03, private)" in lines(office.memory)


@pytest.mark.parametrize("name", ["Kickoff March 1 2025", "kickoff_1st_Mar_2025", "01.03.2025"])
def test_a_calls_date_may_be_in_words(office, name):
    office.take(office.call(("Jonas Weber", "Hello.")).rename(office.folder / f"{name}.vtt"))
    assert [f"{note.occurred_at:%F}" for note in office.memory.notes()] == ["2025-03-01"]


def test_an_undated_call_supersedes_nothing_until_it_is_dated(office):
    call = office.call(("Jonas Weber", "Our budget is 150,000.")).rename(office.folder / "kickoff.vtt")
    report = office.take(office.mail(JONAS, DANA, "Our budget is now 300,000."), call, crm="first")
    assert "some messages have no date" in str(report)
    assert "(Jonas Weber, undated)" in lines(office.memory)
    assert "superseded" not in lines(office.memory)
    assert len(office.memory.review("candidate")) == 2
    office.take(call, at="2025-02-01")
    assert "150,000. (Jonas Weber, 2025-02-01; earlier statement, superseded on 2025-03-03)" in lines(office.memory)


def test_a_statement_that_was_turned_down_supersedes_nothing(office):
    office.take(*(office.mail(JONAS, DANA, f"Our budget is {sum}.") for sum in ("300,000", "150,000")), crm="first")
    (item,) = office.memory.review("candidate")
    office.memory.settle(item.id, "retract")
    assert "150,000. (Jonas Weber, 2025-03-03; turned down in review)" in lines(office.memory)
    assert "superseded" not in lines(office.memory)


@pytest.mark.parametrize(
    "passed_on",
    [
        f"---------- Forwarded message ---------\nFrom: {JONAS}\nDate: Mar 1, 2025, 3:00 PM\nTo: {TOM}\n\nAn RFP.",
        "From: Jonas Weber [mailto:jonas@mueller.example]\nSent: Saturday, 1 March 2025 15:00\nSubject: x\n\nAn RFP.",
        f"Begin forwarded message:\n\n> From: {JONAS}\n> Date: 1 March 2025 at 15:00\n>\n> An RFP.",
    ],
)
def test_a_forwarded_mail_is_its_first_writers_and_private(office, passed_on):
    office.take(*(office.mail(TOM, DANA, f"FYI\n\n{passed_on}", "FW: news") for _ in range(2)), crm="first")
    (note,) = office.memory.notes(about=MUELLER)
    assert (note.speaker, f"{note.occurred_at:%F}", note.text) == ("Jonas Weber", "2025-03-01", "An RFP.")
    assert texts(office.memory) == {"FYI", "An RFP."}
    assert not texts(office.memory.acting_as("bot", role="agent"))


def test_answers_within_quoted_mail_come_with_their_questions(office):
    earlier = f"From: {DANA}\nSent: Monday\n\nIs the DPA fine?"
    older = f"From: {JONAS}\nSent: Friday\n\n[JW] An old answer."
    report = office.take(
        office.mail(JONAS, DANA, f"See below.\n\n{earlier} [JW] No, we require EU hosting.\n\n{older}"),
        office.mail(JONAS, DANA, "> Can you commit to\n> three years?\n\nNo, one at most."),
        office.mail(JONAS, DANA, "> Do you want the discount that Globex got?\n\nYes, we insist on a discount."),
        office.mail(JONAS, DANA, f"My answers are in red.\n\n{earlier} Never."),
        crm="first",
    )
    assert "only a colour marks them" in str(report)
    brief = lines(office.memory)
    assert "“Is the DPA fine?” — No, we require EU hosting." in brief
    assert "“Can you commit to three years?” — No, one at most." in brief
    assert "Globex" not in brief
    assert not any("old answer" in text or "?" in text for text in texts(office.memory))
    office.memory.erase("person:dana@seller.example", reason="asked")
    assert "three years" not in lines(office.memory)
    assert "No, one at most." in office.on(MUELLER)


@pytest.mark.parametrize("step", [1, -1])
def test_a_contacts_home_address_makes_no_namesake(office, step):
    office.crm()
    files = [office.mail("Jonas Weber <jw77@gmail.com>", DANA, "Hi."), office.call(("Jonas Weber", "We need seats."))]
    for file in files[::step]:
        office.take(file)
    assert office.on(MUELLER) == {"We need seats."}


def test_an_erasure_leaves_a_reply_its_speaker_and_lists_first_names(office):
    office.take(
        office.mail(JONAS, DANA, "Here it is.", "Budget"),
        office.mail(DANA, "petra@mueller.example", "Jonas has told me.", "Re: Budget", In_Reply_To="<1@x.example>"),
        office.mail(HANK, DANA, "Our Jonas is away."),
        crm="first",
    )
    erasure = office.memory.erase("contact:C1", reason="asked")
    (reply,) = office.memory.notes(about=MUELLER)
    assert reply.speaker == "Dana Okafor"
    assert [(one.id, one.why) for one in erasure.kept] == [(reply.id, "mentions a part of its name")]


def test_a_namesake_does_not_inherit_what_was_said_of_someone_erased(office):
    office.crm(contacts=["C3,Chris Lee,lee@mueller.example,A1", "C4,Chris Lee,lee@gx.example,A2"])
    office.take(chat := office.slack({"sales": [(0, "Chris Lee is furious.")]}))
    office.memory.erase("contact:C4", reason="asked")
    office.take(chat, office.call(("Chris Lee", "We will cancel.")), office.mail(JONAS, DANA, "Chris Lee signs."))
    assert office.on(MUELLER) == {"Chris Lee signs."}


def test_a_leaver_keeps_the_former_role_that_an_undated_crm_gave(office, clock):
    graph = office.memory.graph
    office.crm(contacts=["C3,Petra Klein,petra@mueller.example,A1"])
    for contact, title in ("contact:C1", "CTO"), ("contact:C3", "CFO"):
        graph.state(contact, "title", value=title)
    graph.state("contact:C3", "no_longer_with_company", value=False)
    assert "left" not in lines(office.memory)
    office.take(office.mail("Petra Klein <petra@mueller.example>", DANA, "Jonas Weber left the company in February."))
    clock.advance(minutes=1)
    office.memory.settle(office.memory.review("candidate")[0].id, "confirm")
    clock.advance(minutes=1)
    assert "left on 2025-02-01; formerly title CTO" in lines(office.memory)


def test_a_contact_that_the_crm_flags_as_gone_holds_no_role(office):
    office.crm()
    office.memory.graph.state("contact:C1", "title", value="CTO")
    office.memory.graph.state("contact:C1", "no_longer_with_company", value=True, valid_from="2025-06-01")
    assert "had left by 2025-06-01; formerly title CTO" in lines(office.memory)


def test_our_figure_does_not_supersede_theirs_and_a_past_one_is_no_candidate(office):
    office.take(
        office.mail(JONAS, DANA, "Our budget is now 300,000."),
        office.mail(DANA, JONAS, "We can go down to 190,000 if needed."),
        office.mail(DANA, JONAS, "The 15% discount was a one-off and will not be repeated."),
        crm="first",
    )
    assert "superseded" not in lines(office.memory)
    assert [item.passages for item in office.memory.review("candidate")] == [["Our budget is now 300,000."]]


def test_a_file_that_no_pattern_fits_is_told_so(office):
    (file := office.folder / "accounts-2.csv").write_text("id,name\nA1,Müller GmbH\n", encoding="utf-8")
    with pytest.raises(watchkeep.InvalidInput, match=r"fits no `file:` of the mapping \(accounts.csv, contacts.csv\)"):
        office.take(file, mapping=MAPPING)
