"""The accounts' stories, written out as a firm would export them: CRM tables, a mailbox, Slack and call transcripts."""

import csv
import json
import mailbox
import random
from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime
from pathlib import Path
from typing import NamedTuple

import yaml

HERE = Path(__file__).parent
ROUTINE = yaml.safe_load((HERE / "routine.yaml").read_text(encoding="utf-8"))
CLOSED_TICKETS = 30
ROUTINE_EXCHANGES = 60


class Person(NamedTuple):
    name: str
    email: str


STAFF = {
    name.split()[0].lower(): Person(name, f"{name.split()[0].lower()}@lumenfeld.example")
    for name in ("Dana Okafor", "Tom Reyes", "Ingrid Holm", "Wei Zhang", "Marcus Bell")
}


def read_accounts(folder):
    return [yaml.safe_load(path.read_text(encoding="utf-8")) for path in sorted((HERE / folder).glob("*.yaml"))]


def people_of(account):
    return {key: Person(name, f"{key}@{account['domain']}") for key, (name, *_) in account["contacts"].items()}


def write_crm(folder, accounts):
    tables = defaultdict(list)
    tables["User"] = [{"Id": f"005{key}", "Name": one.name, "Email": one.email} for key, one in STAFF.items()]
    for number, account in enumerate(accounts):
        own, people = f"001A{number}", people_of(account)
        tables["Account"].append(
            {"Id": own, "Name": account["name"], "Website": account["domain"], "OwnerId": "005dana"}
        )
        for key, (name, title, role) in account["contacts"].items():
            first, last = name.split()
            row = {"Id": f"003{key}", "FirstName": first, "LastName": last, "Email": people[key].email}
            tables["Contact"].append(row | {"Title": title, "Role": role, "AccountId": own})
        deal = dict(zip(("Name", "StageName", "Amount", "CloseDate"), account["deal"], strict=True))
        tables["Opportunity"].append({"Id": f"006D{number}", **deal, "AccountId": own, "OwnerId": "005dana"})
        subject, asker, description = account["open_ticket"]
        tickets = [(subject, description, "Open", "High", date(2026, 11, 9))]
        for n in range(CLOSED_TICKETS):
            tickets.append((*ROUTINE["closed_tickets"][n % 3], "Closed", "Low", date(2026, 1, 7) + timedelta(11 * n)))
        for n, ticket in enumerate(tickets):
            row = dict(zip(("Subject", "Description", "Status", "Priority", "CreatedDate"), ticket, strict=True))
            tables["Case"].append({"Id": f"500K{number}x{n}", **row, "AccountId": own, "ContactId": f"003{asker}"})
    folder.mkdir()
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


def conversations_of(account):
    """Its story among the routine, as (medium, title, start, turns). Some small talk falls inside the story's calls."""
    chance, people = random.Random(account["name"]), STAFF | people_of(account)
    routine = chance.sample(ROUTINE["exchanges"], ROUTINE_EXCHANGES)

    def small_talk(pair):
        return [(pair[n % 2], text) for n, text in enumerate(routine.pop())]

    def start(day):
        return datetime.combine(day, time(chance.randrange(8, 17), chance.randrange(60)), UTC)

    def any_day():
        return date(2026, 1, 5) + timedelta(chance.randrange(330))

    for told in account["conversations"]:
        medium = next(medium for medium in ("mail", "call", "slack") if medium in told)
        turns = [(people[who], text) for turn in told["turns"] for who, text in turn.items()]
        if medium == "call":
            pair = [next(who for who, _ in turns if (who in STAFF.values()) == staff) for staff in (False, True)]
            turns = [*small_talk(pair), *small_talk(pair), *turns, *small_talk(pair)]
        yield medium, told[medium], start(told["day"]), turns
    # Whoever leaves or retires in the story says nothing afterwards, so the routine is with the last contact.
    customer = list(people.values())[-1]
    while routine:
        turns = small_talk([customer, STAFF[chance.choice(["dana", "tom", "wei"])]])
        yield "mail", chance.choice(["Quick question", "Next week", "Hello", "Follow-up"]), start(any_day()), turns
    for text in ROUTINE["chatter"]:
        turn = chance.choice(list(STAFF.values())), text.format(account=account["name"])
        yield "slack", chance.choice(["deals", "customer-success"]), start(any_day()), [turn]


def mails(account, subject, start, turns):
    everyone = list(dict.fromkeys(who for who, _ in turns))
    if all(who not in STAFF.values() for who in everyone):
        everyone.append(STAFF["dana"])
    thread, quoted = [], ""
    for n, (who, text) in enumerate(turns):
        mail, sent = EmailMessage(), start + timedelta(minutes=47 * n)
        others = [other for other in everyone if other != who]
        mail["From"] = Address(who.name, addr_spec=who.email)
        mail["To"] = [Address(other.name, addr_spec=other.email) for other in others]
        mail["Subject"], mail["Date"] = "Re: " * bool(n) + subject, format_datetime(sent)
        if thread:
            mail["In-Reply-To"], mail["References"] = thread[-1], " ".join(thread)
        thread.append(f"<{sent:%Y%m%d%H%M}.{len(text)}@{account['domain']}>")
        mail["Message-ID"] = thread[-1]
        greeting, first_name = f"Hi {others[0].name.split()[0]},", who.name.split()[0]
        body = f"{greeting}\n\n{text}\n\nBest,\n{first_name}\n\n-- \n{who.name}\n{who.email}\n{quoted}"
        mail.set_content(body)
        quoted = f"\nOn {sent:%a, %d %b %Y at %H:%M}, {who.name} <{who.email}> wrote:\n"
        quoted += "".join(f"> {line}\n" for line in body.splitlines())
        yield mail


def transcript(turns):
    cues = (
        f"00:{n:02}:00.000 --> 00:{n:02}:40.000\n<v {who.name}>{text.replace('&', '&amp;')}</v>\n"
        for n, (who, text) in enumerate(turns)
    )
    return "\n".join(["WEBVTT\n", *cues])


def write_slack(folder, threads):
    ids = {who: f"U{n:04}" for n, who in enumerate(STAFF.values())}
    files = defaultdict(list)
    files["users.json"] = [
        {"id": id, "name": who.email.partition("@")[0], "profile": {"real_name": who.name, "email": who.email}}
        for who, id in ids.items()
    ]
    channels = sorted({channel for channel, _, _ in threads})
    files["channels.json"] = [{"id": f"C{n:04}", "name": name} for n, name in enumerate(channels)]
    for channel, start, turns in sorted(threads):
        for n, (who, text) in enumerate(turns):
            stamp = f"{start.timestamp() + 60 * n:.6f}"
            message = {"type": "message", "user": ids[who], "text": text.replace("&", "&amp;"), "ts": stamp}
            files[f"{channel}/{start:%Y-%m-%d}.json"].append(message)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))


def write_conversations(folder, accounts):
    (folder / "calls").mkdir()
    box, threads = mailbox.mbox(folder / "sales.mbox"), []
    for account in accounts:
        for medium, title, start, turns in conversations_of(account):
            if medium == "mail":
                for mail in mails(account, title, start, turns):
                    box.add(mail)
            elif medium == "call":
                path = folder / "calls" / f"{start:%Y-%m-%d} {title}.vtt"
                path.write_text(transcript(turns), encoding="utf-8")
            else:
                threads.append((title, start, turns))
    box.close()
    write_slack(folder / "slack", threads)
