"""A store as one file of JSON Lines: a manifest, then a record a line. docs/storage.md specifies it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, get_args

from watchkeep.core import log, schema
from watchkeep.core.errors import Conflict, Corrupt, Forbidden, InvalidInput, Unavailable
from watchkeep.core.files import private_file
from watchkeep.core.log import MALFORMED, LogAudit, StoredPart, StoredRecord, read_log
from watchkeep.core.proof import merkle
from watchkeep.core.proof.header import decode_header
from watchkeep.core.proof.signed_notes import from_base64, to_base64
from watchkeep.core.records import DropCause, encode_json
from watchkeep.core.schema import Progress
from watchkeep.core.session import Session
from watchkeep.core.signing import public_keys
from watchkeep.core.store import Store
from watchkeep.upkeep.transfer import Manifest, load, read_manifest, require_whole

MAGIC = b'{"watchkeep":"export"'
"""How every export begins."""


def export_store(store: Store, path: Path, progress: Progress | None) -> Manifest:
    with store.database.transaction("read") as db, private_file(path) as file:
        manifest, audit = read_manifest(db), LogAudit()
        described = manifest._asdict() | {"root": to_base64(manifest.root)}
        _write_line(file, {"watchkeep": "export", "format": log.FORMAT, **described})
        for stored in schema.intact(schema.reporting(read_log(db), manifest.size, progress), audit):
            parts = {name: _encode_part(part) for name, part in sorted(stored.parts.items())}
            _write_line(file, {"header": stored.header.decode(), "parts": parts})
        require_whole(audit, manifest)
    return manifest


def restore(session: Session, lines: Iterable[bytes], progress: Progress | None = None) -> int:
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
        load(db, store.indexes, manifest, _decode_records(lines), progress)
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
