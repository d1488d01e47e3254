"""What is read from mail, Slack exports, transcripts and Zendesk's JSON."""

import base64
import json
import zipfile

import pytest

import watchkeep
from watchkeep.connectors.mail.markup import html_text
from watchkeep.connectors.mail.replies import newly_written


@pytest.fixture
def read(tmp_path, clock):
    """Imports a file, and gives all the store's notes in order of time."""
    with watchkeep.open(tmp_path / "store.db", embedder=None, clock=clock) as memory:

        def read(name, content=None):
            if content is not None:
                text = content if isinstance(content, str | bytes) else json.dumps(content)
                (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
            read.report = memory.import_file(tmp_path / name)
            return sorted(memory.notes(), key=lambda note: note.occurred_at)

        yield read


def said(notes):
    return [(note.speaker, note.text) for note in notes]


@pytest.mark.parametrize(
    "body",
    [
        "Agreed.\n\nOn Mon, 3 Mar 2025 at 10:00, Dana Okafor <\ndana@x.example> wrote:\n\n> Old",
        "Agreed.\n\nOn Mon, 3 Mar 2025 at 10:00, Dana Okafor <dana@x.example\n> wrote:\n\n> Old",
        "Agreed.\n\nDana Okafor <dana@x.example> schrieb am Mo., 3. März 2025,\n10:00:\n\n> Old",
        "Am 03.03.2025 um 10:00 schrieb Dana:\n> Old\n>> Older\n\nAgreed.",
        "Agreed.\n\n2025-03-03 10:00 GMT+01:00 Dana <dana@x.example>:\n> Old",
        "Agreed.\n\n2025年3月3日(月) 10:00 Dana <dana@x.example>:\n\n> Old",
        "Agreed.\n\nLe 3 mars 2025 à 10:00, Dana a écrit :\nOld",
        "Dana Okafor <dana at x.example> writes:\n\n> Old\n\nAgreed.",
        "Agreed.\n\n-----Original Message-----\nOld",
        "Agreed.\n________________\nVon: Dana\nGesendet: Montag\nAn: Jonas\n\nOld",
        "Agreed.\n\n---- On Mon, 03 Mar 2025 Dana wrote ----\nOld",
        "Agreed.\n\n---------- Forwarded message ---------\nFrom: Dana\n\nOld",
        "Agreed.\n-- \nJonas, who writes a long signature.",
        "Agreed.\n\nSent from my iPhone",
        "Agreed.\n\nMit freundlichen Grüßen\nJonas Weber\nHead of Data | Müller GmbH\n+49 30 1234",
        "Agreed.\n\nJonas",
        "Agreed.\n\nThanks,\nJonas\n\nJonas Weber\njonas at mueller.example",
        "Agreed.\n_______________\nSales mailing list\nsales at x.example",
        "Agreed.\n-------------- next part --------------\nAn HTML attachment was scrubbed...",
        "Agreed.\n\nThis email and any attachments are confidential and\nmeant for the addressee.",
    ],
)
def test_only_what_was_newly_written_is_kept(body):
    assert newly_written(body, "Jonas Weber") == "Agreed."


@pytest.mark.parametrize(
    "body",
    [
        "Thanks!",
        "Hi Dana,\n\nThanks!",
        "Got it.\nThanks!\nThe budget is 150,000 now.",
        "On 3 March 2025 we decided this:\nNo discount.",
        "From: 1 March\nTo: 1 April",
        "Sent from my side yesterday.",
        "We need\n>500 seats",
    ],
)
def test_words_that_only_look_like_history_or_a_signature_stay(body):
    assert newly_written(body, "Jonas Weber") == body


def test_answers_between_quotations_and_a_postscript_stay():
    body = "> Price?\nToo high.\n> Term?\nTwo years.\n\nBest,\nJonas\n\nPS: I leave in July."
    assert newly_written(body, "Jonas Weber") == "Too high.\n\nTwo years.\n\nPS: I leave in July."


def test_html_mail_loses_its_markup_quotations_and_signature():
    html = (
        "<html><head><style>p{}</style></head><body><![if !x]><p>R&amp;D said&nbsp;<b>yes</b>."
        "<div class=gmail_signature><div>Jonas</div></div>"
        "<div class=gmail_quote><div class=gmail_attr>On Monday Dana wrote:</div>"
        "<blockquote>Old<br>lines</blockquote></div><div>Two years.</div>"
    )
    assert newly_written(html_text(html)) == "R&D said yes.\n\nTwo years."


def test_a_mailbox_of_mixed_encodings_and_missing_headers(read):
    box = (
        b"From jonas at mueller.example  Mon Mar  3 10:00:00 2025\n"
        b"Subject: a\nFrom: jonas at mueller.example (=?iso-8859-1?q?J=F6rg?= Weber)\nReferences: <gone@x>\n"
        b"Message-ID: <1@x>\nContent-Type: text/plain; charset=iso-8859-1\n\nGr\xfcn.\n\nFrom here on, yes.\n\n"
        b"From - Mon Mar  3 11:00:00 2025\nFrom: Okafor, Dana <dana@x.example>\nIn-Reply-To: <1@x>\n"
        b"Date: Mon, 3 Mar 2025 13:00:00 +0100\nContent-Type: multipart/alternative; boundary=b\n\n--b\n"
        b"Content-Type: text/html\n\n<p>Twice</p>\n--b\nContent-Transfer-Encoding: base64\n\n"
        + base64.b64encode("Schön".encode())
        + b"\n--b--\n"
    )
    first, second = read("list.txt", box)
    assert said([first, second]) == [("Jörg Weber", "Grün.\n\nFrom here on, yes."), ("Dana Okafor", "Schön")]
    assert (first.occurred_at.hour, second.occurred_at.hour) == (10, 12)
    assert first.thread == second.thread


def test_a_mail_without_date_or_id_is_not_added_twice(read, clock):
    mail = "X-Mailer: x\r\nTo: dana@x.example\r\nFrom: jonas@mueller.example\r\n\r\nOK\r\n"
    read("a.eml", mail)
    clock.advance(days=1)
    assert said(read("b.eml", mail)) == [("jonas@mueller.example", "OK")]


SLACK = {
    "users.json": [{"id": "U1", "name": "dana", "profile": {"display_name": "", "real_name": "Dana Okafor"}}],
    "channels.json": [{"id": "C1", "name": "deals"}],
    "deals/2025-03-02.json": [
        {"ts": "1741000000.000100", "user": "U1", "subtype": "channel_join", "text": "<@U1> has joined"},
        {"ts": "1741000001.000100", "user": "U1", "text": "<!here> <@U1> in <#C1>: *is* &lt;b&gt; <tel:1|one> ok?"},
        {"ts": "1741000002.000100", "bot_id": "B1", "username": "CI", "text": "", "attachments": [{"text": "Passed"}]},
        {"ts": "soon", "text": "Lost"},
    ],
    "deals/2025-03-03.json": [],
}


def test_a_slack_export_reads_the_same_as_a_zip_and_as_a_folder(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, content in SLACK.items():
            archive.writestr(f"Workspace/{name}", json.dumps(content))
        archive.extractall(tmp_path / "unpacked")
    notes = read("export.zip")
    assert said(notes) == [("Dana Okafor", "@here @Dana Okafor in #deals: is <b> one ok?"), ("CI", "Passed")]
    assert [note.thread for note in notes] == ["#deals", "#deals"]
    assert notes[0].occurred_at.isoformat() == "2025-03-03T11:06:41.000100+00:00"
    assert read.report.skips[0].reason.startswith("deals/2025-03-02.json: ts")
    assert read("unpacked") == notes


def test_one_day_of_slack_is_refused_with_the_remedy(read):
    with pytest.raises(watchkeep.InvalidInput, match="whole folder or zip"):
        read("2025-03-02.json", [{"type": "message", "ts": "1741000000.000100", "text": "Hi"}])


@pytest.mark.parametrize(
    ("content", "turns"),
    [
        (
            "WEBVTT\n\nNOTE made by Teams\n\nab/1\n0:0:1.5 --> 0:0:2.0\n<v Jonas Weber>We need</v>\n\n"
            "0:0:2.0 --> 0:0:3.0\n<v Jonas Weber>R&amp;D\nseats.</v>\n\n"
            "0:0:4.0 --> 0:0:5.0\n<v.loud Dana>Note: yes</v>",
            [("Jonas Weber", "We need R&D seats."), ("Dana", "Note: yes")],
        ),
        (
            "\ufeffWEBVTT\r\n\r\n1\r\n00:00:01.000 --> 00:00:02.000\r\nJonas Weber: One thing: price\r\n\r\n"
            "2\r\n00:00:03.000 --> 00:00:04.000\r\nhere is why: cost.\r\n\r\n"
            "3\r\n00:00:05.000 --> 00:00:06.000\r\nOkay.\r\n",
            [("Jonas Weber", "One thing: price here is why: cost."), (None, "Okay.")],
        ),
        (
            "WEBVTT\nKind: captions\n\n00:00:00.000 --> 00:00:02.000 align:start\n \nwe<00:00:01.000><c> ship</c>\n\n"
            "00:00:02.000 --> 00:00:02.010\nwe ship\n \n\n00:00:02.010 --> 00:00:04.000\nwe ship\nin May\n",
            [(None, "we ship in May")],
        ),
        (
            '1\n00:00:01,000 --> 00:00:02,000\n<font color="red">DANA: Keep it <5% or > 9</font>\n'
            "2\n00:00:03,000 --> 00:00:04,000\n{\\an8}JONAS: 150\n",
            [("DANA", "Keep it <5% or > 9"), ("JONAS", "150")],
        ),
        (
            "WEBVTT\n\n00:08.000 --> 00:12.000\n(Dana Okafor)\nWhen?\n-\n\n(Jonas Weber)\nIn May\n",
            [("Dana Okafor", "When?"), ("Jonas Weber", "In May")],
        ),
        (
            'WEBVTT\n\n1 "Dana Okafor" (4711)\n00:08.000 --> 00:12.000\nPricing: flat\n',
            [("Dana Okafor", "Pricing: flat")],
        ),
    ],
    ids=["teams", "zoom", "youtube", "srt", "meet", "webex"],
)
def test_a_transcript_becomes_turns_once(read, clock, content, turns):
    assert said(read("call", content)) == turns
    clock.advance(days=1)
    assert said(read("renamed", content)) == turns


def test_a_call_is_dated_by_its_name(read):
    (note,) = read("GMT20250303-150000_Recording.vtt", "WEBVTT\n\n01:30.000 --> 01:31.000\nHello")
    assert note.occurred_at.isoformat() == "2025-03-03T15:01:30+00:00"


def test_a_ticket_and_its_page_of_comments_are_one_thread(read):
    via = {"source": {"from": {"name": "Jonas Weber", "address": "jonas@mueller.example"}}}
    ticket = {"id": 7, "subject": "SSO", "description": "Login fails", "created_at": "2025-03-03T10:00:00Z"}
    read("ticket.json", {"ticket": ticket | {"requester_id": 1, "via": via}})
    comments = [
        {"id": 11, "author_id": 1, "body": "Login fails", "created_at": "2025-03-03T10:00:01Z"},
        {"id": 12, "author_id": 1, "plain_body": "", "body": "Any news?", "created_at": "2025-03-04T10:00:00Z"},
        {"id": 13, "author_id": 1, "plain_body": "Any&nbsp;news?", "created_at": "2025-03-05T10:00:00Z"},
    ]
    notes = read("comments.json", {"count": 3, "next_page": None, "comments": comments})
    assert said(notes) == [("Jonas Weber", "Login fails"), ("Jonas Weber", "Any news?"), ("Jonas Weber", "Any news?")]
    assert {note.thread for note in notes} == {"zendesk/7"}


def test_one_reply_to_two_tickets_at_once_is_two_messages(read):
    reply = {"author_id": 2, "body": "Fixed", "created_at": "2025-03-03T10:00:00Z"}
    ticket = {"description": "Down", "subject": "Down", "created_at": "2025-03-03T09:00:00Z"}
    tickets = [ticket | {"id": n, "comments": [reply | {"id": n}]} for n in (1, 2)]
    notes = read("tickets.json", {"tickets": tickets, "users": [{"id": 2, "name": "Dana Okafor"}]})
    assert said(notes) == [("Dana Okafor", "Fixed")] * 2
