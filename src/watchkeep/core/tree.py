"""Roots and proofs from the hashes that the log's rows hold."""

from collections.abc import Callable

from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import Corrupt
from watchkeep.core.proof import merkle
from watchkeep.core.proof.merkle import HASH_BYTES
from watchkeep.core.proof.signed_notes import TreeHead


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
