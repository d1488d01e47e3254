"""Zendesk's tickets and their comments, as its API and its JSON export give them."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import AliasPath, Field

from watchkeep.connectors.mail.markup import html_text
from watchkeep.connectors.mail.replies import newly_written
from watchkeep.importers.documents import Document, OptionalTime, Shape, each, shaped
from watchkeep.importers.items import Item, Message, OwnDomain, Person, Remark, Skip, Ticket, present
from watchkeep.importers.source import Format, Source

_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
_TICKET_IN_URL = re.compile(r"/tickets/(\d+)")


class _User(Shape):
    id: str = ""
    name: str | None = None
    email: str | None = None
    role: str = ""


class _Written(Shape):
    id: str = ""
    created_at: OptionalTime = None
    sender_name: str | None = Field(default=None, validation_alias=AliasPath("via", "source", "from", "name"))
    sender_address: str | None = Field(default=None, validation_alias=AliasPath("via", "source", "from", "address"))


class _Comment(_Written):
    author_id: str = ""
    ticket_id: str = ""
    plain_body: str = ""
    body: str = ""
    html_body: str = ""
    public: bool = True


class _Ticket(_Written):
    id: str
    subject: str = ""
    description: str = ""
    status: str = ""
    priority: str = ""
    updated_at: OptionalTime = None
    is_public: bool = True
    requester_id: str = ""
    submitter_id: str = ""
    requester: _User | None = None
    submitter: _User | None = None
    assignee: _User | None = None
    comments: list[_Comment] = []


@dataclass
class _Desk:
    users: dict[str, _User]

    def ticket(self, value: Any) -> Iterator[Item]:
        ticket = shaped(_Ticket, value)
        if ticket.status == "deleted":
            yield Skip("the ticket was deleted", invalid=False)
            return
        self.users |= {user.id: user for user in (ticket.requester, ticket.submitter, ticket.assignee) if user}
        ticket.requester_id = ticket.requester.id if ticket.requester else ticket.requester_id
        description = _Comment(
            author_id=ticket.submitter.id if ticket.submitter else ticket.submitter_id or ticket.requester_id,
            body=ticket.description or ticket.subject,
            public=ticket.is_public,
        ).model_copy(update={name: getattr(ticket, name) for name in _Written.model_fields})
        asked = not ticket.requester_id or description.author_id == ticket.requester_id
        requester = self._person(ticket.requester_id, ticket if asked else _Written())
        description.id = ""
        thread = f"zendesk/{ticket.id}"
        # The subject of an internal ticket is no more for everyone than its text is.
        about = [f"ticket:{thread}"] if ticket.is_public else []
        for id in about:
            values = present(status=ticket.status, priority=ticket.priority)
            yield Ticket(id, ticket.subject or f"Ticket {ticket.id}", values, ticket.updated_at or ticket.created_at)
        for comment in ticket.comments or [description]:
            for message in self._message(comment, thread, [requester] if requester else []):
                yield replace(message, title=ticket.subject, about=about)

    def comments(self, page: dict[str, Any], ticket_id: str, line: int) -> Iterator[Item]:
        """A page that does not name its ticket is known by its first comment."""
        comments = [Document(value, line) for value in page["comments"]]
        authors = [one.value for one in comments if isinstance(one.value, dict)]
        named = _TICKET_IN_URL.search(f"{page.get('next_page')} {page.get('previous_page')} {page.get('links')}")
        ticket = ticket_id or (named[1] if named else f"comment-{authors[0].get('id') if authors else ''}")
        known = [self._person(str(one.get("author_id")), _Written()) for one in authors]
        audience = list(dict.fromkeys(filter(None, known)))

        def read(value: Any) -> Iterator[Item]:
            comment = shaped(_Comment, value)
            own = comment.ticket_id
            return self._message(comment, f"zendesk/{own or ticket}", [] if own else audience)

        items = list(each(comments, read))
        # If the ticket has been imported, its description is the first of them, and shows their thread.
        if not ticket_id and not named and (said := [one for one in items if isinstance(one, Message)]):
            first = min(said, key=lambda one: one.at or 0)
            for message in said:
                message.parent = first.key if message.thread == first.thread and message is not first else None
        return iter(items)

    def _message(self, comment: _Comment, thread: str, audience: list[Person]) -> Iterator[Message]:
        speaker = self._person(comment.author_id, comment)
        body = html.unescape(comment.plain_body) or _BOLD.sub(r"\1", comment.body) or html_text(comment.html_body)
        if text := newly_written(body, speaker.name if speaker else None):
            yield Message(
                text,
                # A ticket's description is also its first comment, and only the author and the words tell so.
                key=f"zendesk/{comment.author_id}/{''.join(filter(str.isalnum, text))[:200] or text}",
                thread=thread,
                speaker=speaker,
                audience=audience,
                at=comment.created_at,
                serial=int(comment.id) if comment.id.isdecimal() and len(comment.id) < 16 else None,
                privacy=None if comment.public else "private",
            )

    def _person(self, id: str, written: _Written) -> Person | None:
        user = self.users.get(id) or _User()
        name, address = user.name or written.sender_name, user.email or written.sender_address
        if not (name or address or id):
            return None
        return Person(name, address.lower() if address and "@" in address else None, f"zendesk/{id}" if id else None)


def _parse(source: Source) -> Iterator[Item]:
    lines = source.lines_of(r'"id": *(\d+)')
    for document in source.documents():
        page = document.value if isinstance(document.value, dict) else {}
        users = [shaped(_User, user) for user in _listed(page, "users")]
        desk = _Desk({user.id: user for user in users})
        domains = {user.email.rpartition("@")[2] for user in users if user.email and user.role in ("agent", "admin")}
        yield from (OwnDomain(domain.lower()) for domain in sorted(domains))
        if isinstance(ticket := page.get("ticket"), dict):
            tickets = [{"comments": page.get("comments")} | ticket]
        elif _is_ticket(page) or not page.keys() & {"tickets", "results", "comments"}:
            tickets = [document.value]
        else:
            tickets = _listed(page, "tickets") or list(filter(_is_ticket, _listed(page, "results")))
            if _listed(page, "comments"):
                yield from desk.comments(page, str(page.get("ticket_id") or ""), document.line)
        for ticket in tickets:
            key = str(ticket.get("id")) if isinstance(ticket, dict) else ""
            yield from each([Document(ticket, lines.get(key, document.line))], desk.ticket)
        if page.get("next_page") and not page.get("end_of_stream"):
            yield Remark("the file is one page of several; import the pages that `next_page` leads to as well")


def _listed(page: Any, key: str) -> list[Any]:
    return page[key] if isinstance(page.get(key), list) else []


def _is_ticket(value: Any) -> bool:
    keys = value.keys() if isinstance(value, dict) else set()
    return len(keys & {"id", "created_at", "description", "subject", "requester_id", "submitter_id", "via"}) > 3


def _is_zendesk(source: Source) -> bool:
    page = source.first
    if page.get("tickets") == [] or any(
        isinstance(one, dict) and "author_id" in one for one in _listed(page, "comments")
    ):
        return True
    wrapped = [page.get("ticket"), *_listed(page, "tickets")[:20], *_listed(page, "results")[:20]]
    return any(map(_is_ticket, wrapped)) or (_is_ticket(page) and {"via", "description"} <= page.keys())


FORMATS = [Format("zendesk", _is_zendesk, _parse, "memory", holds="ticket or comment")]
