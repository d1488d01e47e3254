"""Signing the log. The store keeps only its latest checkpoint, which vouches for all that the earlier ones did."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from watchkeep.core import log, tree
from watchkeep.core.backends.database import Connection, Mode
from watchkeep.core.errors import Corrupt, InvalidInput, Unavailable
from watchkeep.core.keys import public_keys
from watchkeep.core.proof import merkle
from watchkeep.core.proof.encoding import BadProof
from watchkeep.core.proof.signed_notes import PublicKey, TreeHead, open_checkpoint, sign_checkpoint, split_note

if TYPE_CHECKING:
    from watchkeep.core.store import Store


def sign(store: "Store", keeping: Mode = "cache") -> str:
    """A checkpoint of all that is committed. Without the private key this is `Unavailable`, unless one is stored."""
    if store.writing:
        raise InvalidInput("a checkpoint covers only committed records, so none can be signed inside a batch")
    with store.database.transaction("read") as db:
        head, keys = log.read_head(db), public_keys(db)
        stored, earlier = stored_checkpoint(db, keys, store.last_signed)
        root = merkle.root(head.frontier)
        # A signature must never vouch for a history that was rewritten behind the key's back.
        if not tree.extends(db, earlier, head.size, root):
            raise Corrupt("the log does not extend its last checkpoint; run `watchkeep ledger verify`")
    if earlier.size == head.size:
        return stored
    note = sign_checkpoint(store.key_file.find(keys[-1]), head.size, root)
    store.last_signed = note
    # The note holds even where it cannot be stored, as on a full disk.
    with suppress(Unavailable), store.database.transaction(keeping) as db:
        db.query("UPDATE head SET checkpoint = ? WHERE checkpoint = ?", note, stored)
    return note


def latest(store: "Store", keeping: Mode = "spare") -> tuple[str, list[str]]:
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
