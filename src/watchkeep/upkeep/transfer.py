"""Moving a whole log into another database, or through an export. Every record is checked on the way.

An export is JSON Lines: a manifest, then a record a line. docs/storage.md specifies it.
"""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, get_args

from watchkeep.core import log, schema, signing
from watchkeep.core.backends.database import Connection, Database
from watchkeep.core.errors import Conflict, Corrupt, Forbidden, InvalidInput, Unavailable, WatchkeepError
from watchkeep.core.files import private_file
from watchkeep.core.index import Index
from watchkeep.core.log import MALFORMED, LogAudit, StoredPart, StoredRecord, read_log
from watchkeep.core.proof import merkle
from watchkeep.core.proof.header import decode_header
from watchkeep.core.proof.signed_notes import from_base64, to_base64
from watchkeep.core.records import DropCause, encode_json
from watchkeep.core.schema import Progress
from watchkeep.core.session import Session
from watchkeep.core.signing import origin_of, public_keys, stored_checkpoint
from watchkeep.core.store import Store
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.report import ImportReport, ReportBuilder, total

_MAGIC = b'{"watchkeep":"export"'
"""How every export begins."""
_DAMAGED = (OSError, EOFError, zlib.error)


class Manifest(NamedTuple):
    """What a log says of itself, against which its records are checked."""

    identity: str
    size: int
    root: bytes
    checkpoint: str


def read_manifest(db: Connection) -> Manifest:
    head = log.read_head(db)
    identity, checkpoint = log.read_identity(db)
    return Manifest(identity, head.size, merkle.root(head.frontier), checkpoint)


def copy_store(store: Store, target: Database, progress: Progress | None) -> Manifest:
    """Copy one snapshot, in one transaction of the target's. The source's writers carry on meanwhile."""
    with target.transaction("read") as db:
        _require_empty(db, target)
    try:
        with store.database.transaction("read") as source, target.transaction("write") as db:
            _require_empty(db, target)
            manifest = read_manifest(source)
            schema.create_tables(db, store.indexes)
            _load(db, store.indexes, manifest, read_log(source), progress)
            for table in (table for index in store.indexes for table in index.caches if index.copies_caches):
                for row in source.stream(f"SELECT * FROM {table.name}"):
                    db.insert(table.name, row)
    except BaseException:
        # An empty file must not pass for a backup.
        with suppress(WatchkeepError):
            target.remove_if_empty()
        raise
    return manifest


def _load(
    db: Connection,
    indexes: Sequence[Index],
    manifest: Manifest,
    records: Iterable[StoredRecord],
    progress: Progress | None,
) -> None:
    """Make a store of these records in a database whose tables are empty."""
    apply, audit = schema.applier(db, indexes), LogAudit()
    for stored in schema.intact(schema.reporting(records, manifest.size, progress), audit):
        stored.insert(db)
        apply(stored)
    _require_whole(audit, manifest)
    frontier = b"".join(audit.frontier or ())
    db.insert("head", (log.FORMAT, manifest.identity, audit.size, audit.recorded_at, frontier, manifest.checkpoint))
    _, signed = stored_checkpoint(db, public_keys(db))
    if signed.origin != origin_of(manifest.identity) or not manifest.identity.isalnum():
        raise Corrupt("the log is damaged: its identity is not the one that its keys name")
    if not signing.extends(db, signed, manifest.size, manifest.root):
        raise Corrupt("the log is damaged: it does not extend its last checkpoint")


def _require_whole(audit: LogAudit, manifest: Manifest) -> None:
    if audit.size != manifest.size:
        raise Corrupt(f"the log is damaged or cut short: it has {audit.size:,} records of {manifest.size:,}")
    if merkle.root(audit.frontier or ()) != manifest.root:
        raise Corrupt("the log is damaged: its records do not give its tree root")


def _require_empty(db: Connection, target: Database) -> None:
    if db.tables():
        raise Conflict(f"{target.name} is not empty; a copy needs a new file or a new schema")


def export_store(store: Store, path: Path, progress: Progress | None) -> Manifest:
    with store.database.transaction("read") as db, private_file(path) as file:
        manifest, audit = read_manifest(db), LogAudit()
        described = manifest._asdict() | {"root": to_base64(manifest.root)}
        _write_line(file, {"watchkeep": "export", "format": log.FORMAT, **described})
        for stored in schema.intact(schema.reporting(read_log(db), manifest.size, progress), audit):
            parts = {name: _encode_part(part) for name, part in sorted(stored.parts.items())}
            _write_line(file, {"header": stored.header.decode(), "parts": parts})
        _require_whole(audit, manifest)
    return manifest


def _restore(session: Session, lines: Iterable[bytes], progress: Progress | None = None) -> int:
    """Turn a new store into the exported one, whole or not at all. Returns how many records that took.

    A store that is already the exported one is left as it is.
    """
    store, lines = session.store, iter(lines)
    if session.principal.role != "admin" or session.principal.domains is not None:
        raise Forbidden("only an admin of every domain can restore an export")
    if store.writing:
        raise InvalidInput("an export cannot be restored inside a batch")
    manifest = _decode_manifest(next(lines, b""))
    with store.database.transaction("write") as db:
        present = read_manifest(db)
        if present.root == manifest.root:
            return 0
        if present.size > 1:
            raise Conflict(f"{store.database.name} already holds records; an export is restored into a new store")
        unused = public_keys(db)[-1]
        for table in (*log.TABLES, *schema.derived_tables(store.indexes)):
            db.reset(table)
        _load(db, store.indexes, manifest, _decode_records(lines), progress)
    with suppress(Unavailable):
        store.key_file.discard(unused)
    store.adopt(manifest.identity)
    return manifest.size


def _write_line(file: IO[bytes], value: object) -> None:
    file.write(f"{encode_json(value)}\n".encode())


def _encode_part(part: StoredPart) -> dict[str, Any]:
    if part.salt is None or part.body is None:
        return {"dropped": part.dropped}
    try:
        return {"salt": to_base64(part.salt), "text": part.body.decode()}
    except UnicodeDecodeError:
        return {"salt": to_base64(part.salt), "base64": to_base64(part.body)}


def _decode_part(part: dict[str, Any]) -> StoredPart:
    if part.get("dropped") in get_args(DropCause):
        return StoredPart(None, None, part["dropped"])
    body = part["text"].encode() if "text" in part else from_base64(part["base64"], "a part")
    return StoredPart(from_base64(part["salt"], "a salt"), body, None)


def _decode_manifest(line: bytes) -> Manifest:
    with suppress(*MALFORMED):
        match json.loads(line):
            case {"watchkeep": "export", "format": int(version)} if version > log.FORMAT:
                raise InvalidInput(f"the export has format {version}, and this release reads {log.FORMAT}: upgrade it")
            case {
                "watchkeep": "export",
                "identity": str(name),
                "size": int(size),
                "root": root,
                "checkpoint": str(note),
            }:
                return Manifest(name, size, from_base64(root, "the root"), note)
    raise InvalidInput("not a watchkeep export: its first line is not a manifest")


def _decode_records(lines: Iterable[bytes]) -> Iterator[StoredRecord]:
    frontier: list[bytes] = []
    for size, line in enumerate(filter(bytes.strip, lines)):
        try:
            data = json.loads(line)
            raw = data["header"].encode()
            header, parts = decode_header(raw), {name: _decode_part(part) for name, part in data["parts"].items()}
        except MALFORMED:
            raise Corrupt(f"line {size + 2:,} of the export is damaged or cut short") from None
        hashes = b"".join(merkle.append(frontier, size, merkle.leaf_hash(raw)))
        yield StoredRecord(header.position, header.kind, header.recorded_at, raw, hashes, parts)


def restore_if_export(
    session: Session, given: Path | IO[bytes], options: ImportOptions, progress: Callable[[str, int], object] | None
) -> ImportReport | None:
    """How an import restores an export. None for any other file, of which nothing has then been consumed."""
    name = str(given if isinstance(given, Path) else getattr(given, "name", "<stream>"))
    with ExitStack() as opened:
        if (lines := _opened_export(given, opened)) is None:
            return None
        if options.dry_run:
            raise InvalidInput(f"{name} is an export, which is restored whole and has no dry run")
        shown = 0

        def advance(done: int, _: int) -> None:
            nonlocal shown
            if progress:
                progress(name, done - shown)
            shown = done

        try:
            restored = _restore(session, lines, advance)
        except _DAMAGED as error:
            raise InvalidInput(f"{name} is damaged or cut short ({error})") from None
    report = ReportBuilder(name, "export")
    report.count("records", "added", number=restored)
    report.remark("the store is now the exported one" if restored else "the store is already the exported one")
    return total([report.report()], dry_run=False, masked=[])


def _opened_export(given: Path | IO[bytes], opened: ExitStack) -> IO[bytes] | gzip.GzipFile | None:
    with suppress(*_DAMAGED, ValueError):
        if isinstance(given, Path) and not given.is_file():
            return None
        stream = opened.enter_context(given.open("rb")) if isinstance(given, Path) else given
        head = _peek(stream)
        if head.startswith(_MAGIC):
            return stream
        if zlib.decompressobj(31).decompress(head, len(_MAGIC)) == _MAGIC:
            return gzip.GzipFile(fileobj=stream, mode="rb")
    return None


def _peek(stream: Any) -> bytes:
    if isinstance(stream, io.BufferedReader):
        return stream.peek()
    if not hasattr(stream, "seekable") or not stream.seekable():
        return b""
    head: bytes = stream.read(4096)
    stream.seek(-len(head), io.SEEK_CUR)
    return head
