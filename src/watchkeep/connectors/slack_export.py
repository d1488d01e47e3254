"""A Slack workspace's export, as a zip or a folder: lists of users and channels, and a file for each channel's day."""

import html
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import Field

from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import SECOND
from watchkeep.importers.documents import Document, Shape, each, json_documents, shaped
from watchkeep.importers.items import Item, Message, OwnDomain, Person, Skip
from watchkeep.importers.source import Format, Source, Unrecognised

_USERS, _CHANNELS = "users.json", "channels.json"
_LISTS = {_USERS, _CHANNELS, "org_users.json", "groups.json", "dms.json", "mpims.json", "integration_logs.json"}
_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
_SPOKEN = {"", "bot_message", "me_message", "thread_broadcast", "reply_broadcast", "file_share", "file_comment"}
_MARKUP = re.compile(r"<((?:[@#!]|[a-z][\w+.-]*:)[^<>|]+)(?:\|([^<>]*))?>")
_EMPHASIS = re.compile(r"(?<![\w*/])([*_])(?=\S)([^*_\n]+)(?<=\S)\1(?![\w*/])")
_CODE = re.compile(r"(```.*?```)", re.DOTALL)
_QUOTED = re.compile(r"^&gt; .*\n?", re.MULTILINE)

_Stamp = Annotated[str, Field(pattern=r"^\d{1,11}(\.\d+)?$")]


class _Profile(Shape):
    real_name: str = ""
    display_name: str = ""
    name: str = ""
    email: str = ""


class _User(Shape):
    id: str
    name: str = ""
    real_name: str = ""
    profile: _Profile = _Profile()
    is_bot: bool = False
    is_restricted: bool = False
    is_ultra_restricted: bool = False
    is_stranger: bool = False

    @property
    def is_member(self) -> bool:
        return not (self.is_bot or self.is_restricted or self.is_ultra_restricted or self.is_stranger)

    @property
    def shown(self) -> str:
        return self.profile.display_name or self.profile.real_name or self.real_name or self.name or self.id


class _Channel(Shape):
    id: str = ""
    name: str = ""
    is_private: bool = False


class _Attachment(Shape):
    pretext: str = ""
    title: str = ""
    text: str = ""
    fallback: str = ""


class _Edit(Shape):
    ts: _Stamp


class _Post(Shape):
    ts: _Stamp
    subtype: str = ""
    text: str = ""
    user: str = ""
    username: str = ""
    bot_id: str = ""
    bot_profile: _Profile = _Profile()
    user_profile: _Profile = _Profile()
    thread_ts: _Stamp | None = None
    edited: _Edit | None = None
    attachments: list[_Attachment] = []


@dataclass
class _Workspace:
    users: dict[str, _User]
    channels: list[_Channel]

    def own_domain(self) -> str | None:
        """That of most of its full members."""
        emails = [user.profile.email.lower() for user in self.users.values() if user.is_member and user.profile.email]
        counts = Counter(email.rpartition("@")[2] for email in emails)
        return next((domain for domain, count in counts.items() if 2 * count > len(emails)), None)

    def read(self, channel: str, listed: _Channel | None, value: Any) -> Iterator[Item]:
        post = shaped(_Post, value)
        if post.subtype not in _SPOKEN:
            return
        # A person's attachments are previews of links and of other people's messages.
        cards = [" ".join(filter(None, (a.pretext, a.title, a.text))) or a.fallback for a in post.attachments]
        if text := self._plain(post.text or ("\n".join(cards) if post.bot_id or not post.user else "")):
            id = (listed and listed.id) or channel  # A channel can be renamed between exports.
            yield Message(
                text,
                key=f"slack/{id}/{post.ts}",
                thread=f"#{channel}/{post.thread_ts}" if post.thread_ts else f"#{channel}",
                speaker=self._speaker(post),
                at=_time(post.ts),
                title=channel,
                parent=post.thread_ts and f"slack/{id}/{post.thread_ts}",
                loose=not post.thread_ts,
                edited_at=_time(post.edited.ts) if post.edited else None,
                privacy=None if listed and not listed.is_private else "private",
            )

    def _speaker(self, post: _Post) -> Person:
        user = self.users.get(post.user) or _User(id=post.user, profile=post.user_profile, is_stranger=True)
        if user.is_bot or not post.user:
            return Person(post.username or post.bot_profile.name or user.shown or "bot", is_bot=True)
        address = user.profile.email.lower() or None
        handle = None if address else f"{'staff' if user.is_member else 'slack'}/{user.id}"
        full_name = user.profile.real_name or user.real_name
        return Person(full_name or user.profile.name or user.shown, address, handle)

    def _plain(self, text: str) -> str:
        parts = _CODE.split(text)
        parts[::2] = [_EMPHASIS.sub(r"\2", _QUOTED.sub("", prose)) for prose in parts[::2]]
        own = "".join(parts).replace("```", "").strip() or text.removeprefix("&gt; ")
        # Angle brackets that a person typed are escaped, so they are brought back last.
        return re.sub("&(?:lt|gt|amp);", lambda found: html.unescape(found[0]), _MARKUP.sub(self._resolved, own))

    def _resolved(self, found: re.Match[str]) -> str:
        target, label = found[1], found[2]
        match target[0]:
            case "@":
                user = self.users.get(target[1:])
                return f"@{user.shown if user else label or target[1:]}"
            case "#":
                return f"#{label or next((one.name for one in self.channels if one.id == target[1:]), target[1:])}"
            case "!":
                return label or f"@{target[1:].partition('^')[0]}"
        bare = re.sub("^(?:mailto|tel):", "", target)
        return label or bare if not label or label in target or bare != target else f"{label} ({target})"


def _time(stamp: str) -> int:
    return int(Decimal(stamp) * SECOND)


def _members(archive: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """By their paths within the export, which may lie in a folder of the zip. Empty if the zip is no export."""
    paths = {PurePosixPath(one.filename.replace("\\", "/")): one for one in archive.infolist()}
    roots = [path.parent for path in paths if path.name == _CHANNELS]
    root = min(roots, key=lambda path: len(path.parts), default=None)
    return {path.relative_to(root): one for path, one in paths.items() if root and path.is_relative_to(root)}


def _documents(archive: zipfile.ZipFile, member: zipfile.ZipInfo | None) -> list[Document]:
    if member is None:
        return []
    try:
        with archive.open(member) as stream:
            source = Source.read(stream, member.filename)
        with source.file:
            return [] if "".join(source.head.split()) in ("", "[]") else list(json_documents(source.text))
    except (InvalidInput, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InvalidInput(f"{member.filename}: {error}") from None


def _parse(source: Source) -> Iterator[Item]:
    if not source.is_zip:
        raise InvalidInput(
            "this is one day of a Slack channel; import the export's whole folder or zip, whose users.json and "
            "channels.json say who wrote it and who may read it"
        )
    with _open(source) as archive:
        if sum(one.file_size for one in archive.infolist() if one.filename.endswith(".json")) > limits.IMPORT_BYTES:
            raise InvalidInput(f"the limit for an imported file is {limits.IMPORT_BYTES // limits.MIB} MiB")
        members = _members(archive)

        def listed(*names: str) -> list[Any]:
            return [one.value for name in names for one in _documents(archive, members.get(PurePosixPath(name)))]

        users = [shaped(_User, one) for one in listed("org_users.json", _USERS)]
        workspace = _Workspace({user.id: user for user in users}, [shaped(_Channel, one) for one in listed(_CHANNELS)])
        if domain := workspace.own_domain():
            yield OwnDomain(domain)
        by_name = {channel.name: channel for channel in workspace.channels}
        for path in sorted(path for path in members if len(path.parts) == 2 and _DAY.fullmatch(path.name)):
            channel = path.parent.name
            try:
                posts = _documents(archive, members[path])
            except InvalidInput as error:
                yield Skip(str(error))
                continue
            for item in each(posts, partial(workspace.read, channel, by_name.get(channel))):
                yield Skip(f"{path}: {item.reason}", line=item.line) if isinstance(item, Skip) else item


def _open(source: Source) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(source.file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise Unrecognised("the zip file is damaged or cut short") from None


def _is_export(source: Source) -> bool:
    if not source.is_zip:
        return source.first.get("type") == "message" and "ts" in source.first
    # A workbook is a zip too, and its own reader says what is wrong with a damaged one.
    if not source.name.lower().endswith(".zip") and not zipfile.is_zipfile(source.file):
        return False
    with _open(source) as archive:
        return bool(_members(archive))


def _export_of(path: Path, found: Collection[Path]) -> Path | None:
    root = path.parent.parent if _DAY.fullmatch(path.name) else path.parent if path.name in _LISTS else None
    return root if root and root / _CHANNELS in found and root / _USERS in found else None


FORMATS = [Format("slack", _is_export, _parse, "memory", holds="message", folder_of=_export_of)]
