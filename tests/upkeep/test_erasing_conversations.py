import json

from tests.support.stores import everything_in

USERS = [
    {"id": 1, "name": "Zelda Quux", "email": "zelda@acme.example", "role": "end-user"},
    {"id": 2, "name": "Al Agent", "email": "al@us.example", "role": "agent"},
    {"id": 3, "name": "Bo Other", "email": "bo@acme.example", "role": "end-user"},
]


def ticket(number, requester, subject, *replies):
    said = [(requester, f"Please help with case {number}."), *((2, reply) for reply in replies)]
    comments = [
        {"id": 10 * number + n, "author_id": author, "body": body, "created_at": f"2026-01-0{n + 1}T10:00:00Z"}
        for n, (author, body) in enumerate(said)
    ]
    fields = {"subject": subject, "description": said[0][1], "status": "open", "created_at": "2026-01-01T10:00:00Z"}
    return {"id": number, "requester_id": requester, "comments": comments, **fields}


def test_a_tickets_subject_goes_with_its_requester_and_stays_out(local, target, tmp_path):
    def load(*replies):
        tickets = [ticket(7, 1, "My xylophone is broken", *replies), ticket(8, 3, "Invoice is late", "It is sent.")]
        (file := tmp_path / "tickets.json").write_text(json.dumps({"tickets": tickets, "users": USERS}))
        local.import_file(file)

    load("We have shipped a spare mallet.")
    local.dispatch("bot", "What is open?", about="ticket:zendesk/7")
    local.erase("Zelda Quux", reason="asked")
    assert b"xylophone" not in everything_in(target)
    load("We have shipped a spare mallet.", "Has the parcel come?")
    assert b"xylophone" not in everything_in(target)
    replies = [(note.speaker, note.text) for note in local.notes(about="ticket:zendesk/7")]
    assert sorted(replies) == [("Al Agent", "Has the parcel come?"), ("Al Agent", "We have shipped a spare mallet.")]
    assert all(word in local.recall(word).hits[0].text for word in ("mallet", "parcel"))
    assert "open" in local.brief("What is open?", about="ticket:zendesk/7").text
    local.erase("Al Agent", reason="asked")
    assert local.graph.get("ticket:zendesk/8").entity.name == "Invoice is late"


def test_the_subject_of_a_mail_goes_from_the_replies_with_its_writer(local, target, tmp_path):
    (file := tmp_path / "mail.mbox").write_text(
        "From x Mon Jan  5 10:00:00 2026\nFrom: Zelda Quux <zelda@acme.example>\nTo: Al Agent <al@us.example>\n"
        "Subject: My xylophone\nMessage-ID: <1@x>\nDate: Mon, 5 Jan 2026 10:00:00 +0000\n\nIt has broken.\n\n"
        "From x Mon Jan  5 11:00:00 2026\nFrom: Al Agent <al@us.example>\nTo: Zelda Quux <zelda@acme.example>\n"
        "Subject: Re: My xylophone\nMessage-ID: <2@x>\nIn-Reply-To: <1@x>\nDate: Mon, 5 Jan 2026 11:00:00 +0000\n\n"
        "We have shipped a spare mallet.\n"
    )
    local.import_file(file)
    local.erase("Zelda Quux", reason="asked")
    local.import_file(file)
    assert b"xylophone" not in everything_in(target)
    assert len(local.recall("mallet").hits) == 1
