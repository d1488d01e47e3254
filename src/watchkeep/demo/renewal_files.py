"""A year with two made-up customers, as a firm would export it: CRM tables, a mailbox, Slack and a transcript."""

import json
import mailbox
from datetime import datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime
from pathlib import Path

_ALEX, _FRAN = "Alex Seller <alex@outfitters.example>", "Fran Finance <fran@outfitters.example>"
_CASEY, _BLAKE = "Casey Lind <casey@summit-hikes.example>", "Blake Marsh <blake@summit-hikes.example>"
_RORY = "Rory Banks <rory@river-rafts.example>"

# Each thread: how many days ago, its subject, its two people, and what they write in turn.
_MAIL = (
    (
        280,
        "Order form",
        _BLAKE,
        _ALEX,
        "Will we get the 15% again next year?",
        "No, it is a one-off for the late vans.",
    ),
    (240, "Planning", _CASEY, _ALEX, "Hope the move went well! Our budget is capped at 100,000."),
    (90, "Paperwork", _ALEX, _BLAKE, "Could you sign on a Monday?", "I'm afraid not. I only sign on Thursdays."),
    (30, "Our renewal", _RORY, _ALEX, "Our lawyers need six weeks to prepare the renewal."),
    (21, "Renewal deck", _BLAKE, _ALEX, "Could you send the renewal deck as a PDF?", "Attached. Have a good weekend!"),
    (14, "Kick-off", _ALEX, _BLAKE, "I've sent a calendar invite for the Summit Hikes renewal kick-off.", "Thanks!"),
    (7, "Notes", _ALEX, _BLAKE, "The notes for the Summit Hikes renewal are in the shared folder.", "Got it, thanks."),
)
_SLACK = (
    (_ALEX, "How far can I go on price with Summit Hikes?"),
    (_FRAN, "Up to 8%, but only on a two-year term."),
    (_ALEX, "River Rafts signed their renewal at list price."),
)
_CALL = (
    ("Alex Seller", "Can everyone hear me?"),
    ("Blake Marsh", "Loud and clear. Casey Lind has left the company, by the way."),
    ("Alex Seller", "Oh, I had no idea."),
    ("Blake Marsh", "The board has raised our budget to 150,000."),
)
_MAPPING = """
file: accounts.csv
type: account
key: Id
name: Name
---
file: contacts.csv
type: contact
key: Id
name: Name
references: {account: {column: Account, type: account}}
values: {role: Role, email: Email}
---
file: deals.csv
type: deal
key: Id
name: Name
references: {account: {column: Account, type: account}}
values: {stage: Stage, amount: {column: Amount, type: number}}
---
file: tickets.csv
type: ticket
key: Id
name: Subject
references: {account: {column: Account, type: account}}
values: {status: Status}
"""
_TABLES = {
    "accounts": ["Id,Name", "summit-hikes,Summit Hikes Ltd", "river-rafts,River Rafts Inc"],
    "contacts": [
        "Id,Name,Role,Email,Account",
        "c1,Casey Lind,Champion,casey@summit-hikes.example,summit-hikes",
        "c2,Blake Marsh,Signer,blake@summit-hikes.example,summit-hikes",
        "c3,Rory Banks,Signer,rory@river-rafts.example,river-rafts",
    ],
    "deals": ["Id,Name,Stage,Amount,Account", "d1,Annual gear contract,Negotiation,120000,summit-hikes"],
    "tickets": [
        "Id,Subject,Status,Account",
        "t0,Invoices show the wrong address,Open,summit-hikes",
        *(f"t{number},Password reset,Closed,summit-hikes" for number in range(1, 31)),
    ],
}


def write_files(folder: Path, today: datetime) -> None:
    """`crm/` and `crm.yaml`, `sales.mbox`, `slack/` and `calls/`."""
    for name in ("crm", "slack/deals", "calls"):
        (folder / name).mkdir(parents=True)
    for name, rows in _TABLES.items():
        (folder / "crm" / f"{name}.csv").write_text("\n".join([*rows, ""]))
    (folder / "crm.yaml").write_text(_MAPPING)
    _write_mail(folder / "sales.mbox", today)
    _write_slack(folder / "slack", today - timedelta(days=10))
    cues = (f"00:0{n}:00.000 --> 00:0{n}:30.000\n<v {who}>{text}\n" for n, (who, text) in enumerate(_CALL))
    (folder / "calls" / f"{today - timedelta(days=45):%Y-%m-%d} Review.vtt").write_text("\n".join(["WEBVTT\n", *cues]))


def _write_mail(file: Path, today: datetime) -> None:
    box = mailbox.mbox(file)
    for days, subject, first, second, *texts in _MAIL:
        for turn, text in enumerate(texts):
            mail = EmailMessage()
            mail["From"], mail["To"] = (second, first) if turn else (first, second)
            mail["Subject"], mail["Message-ID"] = subject, f"<{days}.{turn}@outfitters.example>"
            mail["Date"] = format_datetime(today - timedelta(days=days, hours=-turn))
            if turn:
                mail["In-Reply-To"] = f"<{days}.0@outfitters.example>"
            mail.set_content(text)
            box.add(mail)
    box.close()


def _write_slack(folder: Path, start: datetime) -> None:
    ids = {_ALEX: "U1", _FRAN: "U2"}
    people = {id: person.rstrip(">").split(" <") for person, id in ids.items()}
    files = {
        "users.json": [{"id": id, "profile": {"real_name": name, "email": to}} for id, (name, to) in people.items()],
        "channels.json": [{"id": "C1", "name": "deals"}],
        f"deals/{start:%Y-%m-%d}.json": [
            {"type": "message", "user": ids[who], "text": text, "ts": f"{start.timestamp() + 60 * turn:.6f}"}
            for turn, (who, text) in enumerate(_SLACK)
        ],
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
