"""Signing the log, and proving what it holds.

The public keys are records of the log, and the private one is in a file outside it. The store keeps only its latest
checkpoint, which vouches for all that the earlier ones did.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from watchkeep.core import log, lookups
from watchkeep.core.backends.database import Connection, Database, Mode
from watchkeep.core.errors import Corrupt, InvalidInput, Unavailable
from watchkeep.core.files import private_file
from watchkeep.core.kinds import KeyRecord
from watchkeep.core.proof import merkle
from watchkeep.core.proof.merkle import HASH_BYTES
from watchkeep.core.proof.signed_notes import (
    BadProof,
    PrivateKey,
    PublicKey,
    TreeHead,
    open_checkpoint,
    sign_checkpoint,
    split_note,
)


class LoggedKey(NamedTuple):
    record: KeyRecord
    key: PublicKey


def origin_of(identity: str) -> str:
    """The name of a store's log, and of its keys."""
    return f"watchkeep/{identity}"


def logged_keys(db: Connection) -> list[LoggedKey]:
    """Oldest first. The last one signs."""
    records = cast(dict[int, KeyRecord], log.load(db, lookups.positions_of(db, [KeyRecord.kind])))
    try:
        keys = [LoggedKey(record, PublicKey.parse(record.key)) for record in records.values()]
    except (BadProof, KeyError):
        keys = []
    if not keys:
        raise Corrupt("the log's public keys are damaged; run `watchkeep ledger verify`")
    return keys


def public_keys(db: Connection) -> list[PublicKey]:
    return [logged.key for logged in logged_keys(db)]


class KeyFile:
    """A key a line. It holds two of one store during a rotation, so that a crash at any point leaves the right one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._found: PrivateKey | None = None

    def find(self, public: PublicKey) -> PrivateKey:
        if not (self._found and self._found.public == public):
            self._found = next((key for key in self._read() if key.public == public), None)
        if not self._found:
            raise Unavailable(f"the private key is not in {self.path}; name its file with key= or WATCHKEEP_KEY")
        return self._found

    def generate(self, origin: str) -> PrivateKey:
        key = PrivateKey.generate(origin)
        self._write([*self._read(), key])
        return key

    def discard(self, *retired: PublicKey) -> None:
        self._write([key for key in self._read() if key.public not in retired])

    def _read(self) -> list[PrivateKey]:
        try:
            return [PrivateKey.parse(line) for line in self.path.read_text().split()]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise Unavailable(f"cannot read the private key in {self.path}: {error.strerror}") from error
        except ValueError as error:
            raise Unavailable(f"{self.path} is not a key file") from error

    def _write(self, keys: list[PrivateKey]) -> None:
        if not keys:
            self.path.unlink(missing_ok=True)
            return
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(f"cannot make a folder for the private key {self.path}: {error.strerror}") from error
        with private_file(self.path) as file:
            file.writelines(f"{key.reveal()}\n".encode() for key in keys)


def root_at(db: Connection, size: int) -> bytes:
    return merkle.root(_from_rows(db, lambda node: merkle.frontier_of(node, size)))


def inclusion_proof(db: Connection, position: int, size: int) -> list[bytes]:
    return _from_rows(db, lambda node: merkle.inclusion_proof(node, position - 1, size))


def extends(db: Connection, earlier: TreeHead, size: int, root: bytes) -> bool:
    """Whether the tree with this size and root has only grown since the earlier one."""
    if not 0 < earlier.size <= size:
        return earlier.size == 0
    proof = _from_rows(db, lambda node: merkle.consistency_proof(node, earlier.size, size))
    return merkle.verify_consistency(earlier.size, size, proof, earlier.root, root)


def _from_rows(db: Connection, build: Callable[[merkle.Node], list[bytes]]) -> list[bytes]:
    """Build twice: once to learn which rows are needed, so that one query fetches them all."""
    wanted = []

    def note(level: int, index: int) -> bytes:
        wanted.append((index + 1) << level)
        return b""

    def node(level: int, index: int) -> bytes:
        hashes = rows.get((index + 1) << level)
        if not isinstance(hashes, bytes):
            raise Corrupt("the log's tree is damaged; run `watchkeep ledger verify`")
        return hashes[level * HASH_BYTES : (level + 1) * HASH_BYTES]

    build(note)
    rows: dict[int, object] = dict(db.query("SELECT position, hashes FROM records WHERE position IN ?", wanted))
    return build(node)


class Signable(Protocol):
    """What signing needs of a `Store`."""

    database: Database
    key_file: KeyFile
    last_signed: str | None

    @property
    def writing(self) -> object: ...


def sign(store: Signable, keeping: Mode = "cache") -> str:
    """A checkpoint of all that is committed. Without the private key this is `Unavailable`, unless one is stored."""
    if store.writing:
        raise InvalidInput("a checkpoint covers only committed records, so none can be signed inside a batch")
    with store.database.transaction("read") as db:
        head, keys = log.read_head(db), public_keys(db)
        stored, earlier = stored_checkpoint(db, keys, store.last_signed)
        root = merkle.root(head.frontier)
        # A signature must never vouch for a history that was rewritten behind the key's back.
        if not extends(db, earlier, head.size, root):
            raise Corrupt("the log does not extend its last checkpoint; run `watchkeep ledger verify`")
    if earlier.size == head.size:
        return stored
    note = sign_checkpoint(store.key_file.find(keys[-1]), head.size, root)
    store.last_signed = note
    # The note holds even where it cannot be stored, as on a full disk.
    with suppress(Unavailable), store.database.transaction(keeping) as db:
        db.query("UPDATE head SET checkpoint = ? WHERE checkpoint = ?", note, stored)
    return note


def latest(store: Signable, keeping: Mode = "spare") -> tuple[str, list[str]]:
    """A new checkpoint or, when none can be signed, the stored one and the reason for `degraded`."""
    try:
        return sign(store, keeping), []
    except Unavailable as error:
        with store.database.transaction("read") as db:
            note, head = stored_checkpoint(db, public_keys(db))
        return note, [f"records past position {head.size} are unsigned: {error}"]


def signer_of(db: Connection, note: str) -> PublicKey:
    return open_checkpoint(note, public_keys(db))[1]


def stored_checkpoint(db: Connection, keys: Sequence[PublicKey], own: str | None = None) -> tuple[str, TreeHead]:
    """`own` is a note that this process has signed, and so need not verify."""
    if (note := str(db.value("SELECT checkpoint FROM head"))) == own:
        return note, TreeHead.parse(split_note(note)[0])
    try:
        return note, open_checkpoint(note, keys)[0]
    except BadProof as error:
        raise Corrupt(f"the checkpoint in the table head is damaged: {error}") from None
