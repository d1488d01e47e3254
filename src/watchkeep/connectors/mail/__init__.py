"""Mail: one message as an .eml file, or many in an mbox, which is read a message at a time."""

import codecs
import email
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message as Mail
from email.utils import getaddresses, parsedate_to_datetime
from typing import IO

from watchkeep.connectors.mail.markup import html_text
from watchkeep.connectors.mail.replies import forwarded, has_lost_answers, newly_written, questions_answered
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import micros
from watchkeep.extraction.days import full_date_in
from watchkeep.importers.items import Item, Message, OwnDomain, Person, Remark, Skip, Tally
from watchkeep.importers.source import Format, Source
from watchkeep.importers.values import read_time

# A body may hold "From " lines that nobody escaped, so a separator needs its time of day and a header after it.
_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)?From \S.*\d:\d\d.*\d{4}|(?:\xef\xbb\xbf)?From \S*\s*$")
_HEADER = re.compile(rb"[!-9;-~]+:")
_HEADERS = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)+")
_SENDER = re.compile(rb"^from:.*(?:\n[ \t].*)*?(?:@| at )|^message-id:", re.IGNORECASE | re.MULTILINE)
_OF_MAIL = re.compile(rb"^(?:to|date|subject|message-id|received|mime-version):", re.IGNORECASE | re.MULTILINE)
_ESCAPED_FROM = re.compile(rb">+From ")
_ID = re.compile(r"<([^<>]+)>")
_ARCHIVED_ADDRESS = re.compile(r"(?:^|(?<=[<,]))\s*([\w.+=-]+) at ([\w-]+(?:\.[\w-]+)+)")
_LOOSE_ADDRESS = re.compile(r"(?:([^<>,;]{1,100})<)?(?<![\w.+'-])([\w.+'-]+@[\w.-]+)")
_REPLY_MARKS = re.compile(r"^(?:\s*(?:re|aw|fwd?|wg|sv|tr|rv|antw)\s*(?:\[\d+\])?:|\s*\[ext\w*\])+\s*", re.IGNORECASE)
_FORWARD_MARK = re.compile(r"\s*(?:\[ext\w*\]\s*)?(?:fwd?|wg|tr|rv)\s*:", re.IGNORECASE)
_MOST_FORWARDS = 5
_PRIVATE_SUBJECT = re.compile(r"\b(?:private?|confidenti[ae]l|personal|vertraulich|persönlich)\b", re.IGNORECASE)
_MACHINE = re.compile(r"(?:no-?reply|do-?not-?reply|notifications?|mailer-daemon)[^@]*@")
_BIN = re.compile(r"(?:^|,)\s*(?:Spam|Trash|Drafts?)\s*(?:,|$)")


def _start(source: Source) -> bytes:
    source.file.seek(0)
    return source.file.read(256 * limits.KIB).removeprefix(codecs.BOM_UTF8).lstrip()


def _is_eml(source: Source) -> bool:
    if source.named_markdown or not (block := _HEADERS.match(_start(source) + b"\n")):
        return False
    return source.name.lower().endswith(".eml") or bool(_SENDER.search(block[0]) and _OF_MAIL.search(block[0]))


def _is_mbox(source: Source) -> bool:
    first, _, rest = _start(source).partition(b"\n")
    return bool(_SEPARATOR.match(first) and _HEADER.match(rest))


def _parse_eml(source: Source) -> Iterator[Item]:
    source.file.seek(0)
    yield from _items(source.file.read().removeprefix(codecs.BOM_UTF8).lstrip(), 1, source.options.encoding)


def _parse_mbox(source: Source) -> Iterator[Item]:
    count = 0
    for line, content in _split(source.file):
        count += 1
        yield from _items(content, line, source.options.encoding)
    yield Tally({"mails": count})


def _split(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each mail with its first line's number. `mailbox` needs a path, and splits at every line that begins "From "."""
    file.seek(0)
    start, lines = 0, list[bytes]()
    for number, line in enumerate(file, 1):
        if lines and _SEPARATOR.match(lines[-1]) and _HEADER.match(line):
            if start:
                yield start, b"".join(lines[:-1])
            start, lines = number - 1, [lines[-1].removeprefix(codecs.BOM_UTF8)]
        lines.append(line[1:] if _ESCAPED_FROM.match(line) else line)
    if start:
        yield start, b"".join(lines)


def _items(content: bytes, line: int, encoding: str | None) -> list[Item]:
    try:
        items = list(_read(email.message_from_bytes(content), encoding))
    except RecursionError:
        items = [Skip("the mail's parts are nested too deeply")]
    for item in items:
        item.line = line
    return items


def _read(mail: Mail, encoding: str | None) -> Iterator[Item]:
    headers: dict[str, list[str]] = {}
    for field, value in mail.raw_items():
        text = _decode(value.encode("ascii", "surrogateescape"), encoding)
        headers.setdefault(field.lower(), []).append(" ".join(text.split()))
    header = {name: values[0] for name, values in headers.items()}.get
    if not (senders := _people(headers.get("from", []))):
        yield Skip("the mail has no sender")
        return
    if _BIN.search(header("x-gmail-labels", "")):
        yield Skip("the mail is a draft, spam or in the bin", invalid=False)
        return
    for owner in _people(headers.get("delivered-to", [])[:1]):
        yield OwnDomain((owner.address or "").rpartition("@")[2])
    if mail.get_content_type() == "multipart/report":
        yield Skip("the mail is a delivery report", invalid=False)
        return
    written = _words(header("subject", ""))
    subject = _REPLY_MARKS.sub("", written)
    body, name = _body(mail, encoding), senders[0].name
    audience = _people([value for name in ("to", "cc", "bcc") for value in headers.get(name, [])])
    yield from _passed_on(body, written, senders[0])
    if _FORWARD_MARK.match(written) and any(part.get_content_type() == "message/rfc822" for part in mail.walk()):
        yield Remark("mail that was forwarded as an attachment is left out; save it as an .eml file and import that")
    if has_lost_answers(body, name):
        yield Remark("answers written into quoted mail are left out where only a colour marks them")
    # Some mail says it all in the subject.
    if not (text := newly_written(body, name) or (subject if subject == written else "")):
        yield Skip("the mail has no text of its own", invalid=False)
        return
    own = [*_ID.findall(header("message-id", "")), header("message-id")][0]
    key = own or " ".join([senders[0].address or "", header("date", ""), subject, *text.split()])
    earlier = [*_ID.findall(header("references", "")), *_ID.findall(header("in-reply-to", ""))]
    marked = header("sensitivity", "normal").lower() != "normal" or _PRIVATE_SUBJECT.search(subject)
    # A receipt or a sign-in link is personal, even if it comes from a firm that is a customer too.
    marked = marked or _MACHINE.search(senders[0].address or "")
    yield Message(
        text,
        key=f"mail/{key}",
        thread=f"mail/{earlier[0] if earlier else own or _digest(subject or str(senders[0].address))}",
        speaker=senders[0],
        audience=audience,
        at=_time(header("date", ""), header("received", "").rpartition(";")[2], _postmark(mail)),
        title=subject,
        asked=questions_answered(body, name),
        parent=f"mail/{earlier[0]}" if earlier else None,
        privacy="private" if marked else "mail",
    )


def _passed_on(body: str, subject: str, forwarder: Person) -> Iterator[Message]:
    """Each is its first writer's. It is private, as the forwarder may have written into it and its marks are lost."""
    for _ in range(_MOST_FORWARDS):
        if not (inner := forwarded(body, by_subject=bool(_FORWARD_MARK.match(subject)))):
            return
        body, subject, day = inner.body, inner.subject, full_date_in(inner.headers)
        writers = _people([re.sub(r"\[mailto:(.*)\]", r"<\1>", inner.sender)])
        if writers and (text := newly_written(body, writers[0].name)):
            key = f"forward/{_digest(' '.join([writers[0].shown or '', *text.split()]))}"
            at, title = micros(day) if day else None, _REPLY_MARKS.sub("", subject)
            yield Message(text, key, key, writers[0], [forwarder], at=at, title=title, privacy="private")


def _digest(text: str) -> str:
    """A thread's name outlasts the erasure of its subject, so it holds no words."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _postmark(mail: Mail) -> str:
    found = re.search(r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) .*", mail.get_unixfrom() or "")
    return re.sub(r"([+-]\d{4}) (\d{4})", r"\2 \1", found[0]) if found else ""


def _time(*readings: str) -> int | None:
    """The first that can be read."""
    for text in filter(None, readings):
        with suppress(ValueError, OverflowError, InvalidInput):
            time = parsedate_to_datetime(text)
            return micros(time if time.tzinfo else time.replace(tzinfo=UTC))
        with suppress(InvalidInput):
            return read_time(text)
    return None


def _people(values: list[str]) -> list[Person]:
    people = []
    for value in values:
        value = _ARCHIVED_ADDRESS.sub(r"\1@\2", value)
        # Outlook parts recipients with semicolons. A family name before an unquoted comma comes out on its own.
        family = ""
        pairs = getaddresses([value.replace(";", ",").rstrip(", ")])
        if not any("@" in address for _, address in pairs):  # It gives up on a whole header for one fault.
            pairs = [(name.strip(), address) for name, address in _LOOSE_ADDRESS.findall(value)]
        for name, address in pairs:
            if "@" in address:
                shown = f"{_words(name)} {_words(family)}".strip("'\" ")
                people.append(Person(shown if shown and "@" not in shown else None, address.lower()))
            family = "" if "@" in address else address
        if not people and (name := _words(value.partition("<")[0]).strip("'\" ")) and ":" not in name:
            people.append(Person(name))
    return people


def _words(header: str) -> str:
    """A header with its encoded words decoded."""

    def decoded(found: re.Match[str]) -> str:
        try:
            return "".join(
                part if isinstance(part, str) else _decode(part, charset) for part, charset in decode_header(found[0])
            )
        except HeaderParseError:
            return found[0]

    return re.sub(r"=\?\S+\?[bBqQ]\?[^?]*\?=(?:\s*=\?\S+\?[bBqQ]\?[^?]*\?=)*", decoded, header)


def _decode(content: bytes, charset: str | None) -> str:
    """Mail often names no character set, or the wrong one. What calls itself Latin-1 is Windows-1252."""
    for name in ("utf_8",) if charset in (None, "iso-8859-1") else (charset, "utf_8"):
        with suppress(LookupError, ValueError):
            return content.decode(name)
    return content.decode("cp1252", "replace")


def _body(part: Mail, encoding: str | None) -> str:
    """The text of one alternative, plain for choice, without attachments and attached mail."""
    if part.get_content_disposition() == "attachment" or part.get_content_maintype() not in ("text", "multipart"):
        return ""
    if part.is_multipart():
        parts = [one for one in part.get_payload() if isinstance(one, Mail) and not one.get_filename()]
        if part.get_content_subtype() != "alternative":
            return "\n\n".join(filter(None, (_body(one, encoding) for one in parts)))
        parts.sort(key=lambda one: one.get_content_type() != "text/plain")
        return next((text for one in parts if (text := _body(one, encoding)).strip()), "")
    content = part.get_payload(decode=True)
    text = _decode(content, part.get_content_charset(encoding)) if isinstance(content, bytes) else ""
    text = text.replace("\r\n", "\n")
    if part.get_content_subtype() == "html":
        return html_text(text)
    if str(part.get_param("format")).lower() == "flowed":
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?m)^(?!>|-- $)(.*) \n(?=[^>\n])", rf"\1{joint}", text)
    return text if part.get_content_subtype() == "plain" else ""


FORMATS = [
    Format("mbox", _is_mbox, _parse_mbox, "memory", holds="message", binary=True, streams=True),
    Format("eml", _is_eml, _parse_eml, "memory", holds="message", binary=True),
]
