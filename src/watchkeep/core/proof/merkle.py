"""The Merkle tree of RFC 6962. Leaves are indexed from 0.

A *frontier* is the roots of a tree's perfect subtrees, largest first: all that is needed to grow it or to get its root.
"""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()

Node = Callable[[int, int], bytes]
"""`node(level, index)` is the root of the `2**level` leaves that start at leaf `index << level`."""


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\x00" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def append(frontier: list[bytes], size: int, leaf: bytes) -> list[bytes]:
    """Add a leaf hash to the frontier of a tree of `size` leaves, in place.

    Returns the roots of the subtrees that the leaf completes, level 0 (the leaf itself) first.
    """
    completed = [leaf]
    while size & 1:
        leaf = node_hash(frontier.pop(), leaf)
        completed.append(leaf)
        size >>= 1
    frontier.append(leaf)
    return completed


def root(frontier: Sequence[bytes]) -> bytes:
    if not frontier:
        return EMPTY_ROOT
    result = frontier[-1]
    for left in reversed(frontier[:-1]):
        result = node_hash(left, result)
    return result


def frontier_of(node: Node, size: int) -> list[bytes]:
    """The frontier of the first `size` leaves."""
    return list(_subtrees(node, 0, size))


def inclusion_proof(node: Node, index: int, size: int) -> list[bytes]:
    """The hashes that lead from leaf `index` up to the root of the first `size` leaves."""
    if not 0 <= index < size:
        raise ValueError(f"a tree of {size} leaves has no leaf {index}")
    proof = []
    start, end = 0, size
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            proof.append(_range_root(node, middle, end))
            end = middle
        else:
            proof.append(_range_root(node, start, middle))
            start = middle
    return proof[::-1]


def consistency_proof(node: Node, old_size: int, new_size: int) -> list[bytes]:
    """The hashes that show the tree of `old_size` leaves to be a prefix of the tree of `new_size`."""
    if not 0 < old_size <= new_size:
        raise ValueError(f"there is no consistency proof from {old_size} leaves to {new_size}")
    proof = []
    start, end = 0, new_size
    while end != old_size:
        middle = _split(start, end)
        if old_size <= middle:
            proof.append(_range_root(node, middle, end))
            end = middle
        else:
            proof.append(_range_root(node, start, middle))
            start = middle
    if start:
        proof.append(_range_root(node, start, end))
    return proof[::-1]


def verify_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], tree_root: bytes) -> bool:
    """Whether `proof` places the leaf hash at `index` in the tree of `size` leaves that has this root."""
    if not 0 <= index < size or len(leaf) != HASH_BYTES:
        return False
    sides = list(_siblings_on_left(index, size - 1))
    if len(sides) != len(proof):
        return False
    for on_left, sibling in zip(sides, proof, strict=True):
        leaf = node_hash(sibling, leaf) if on_left else node_hash(leaf, sibling)
    return leaf == tree_root


def verify_consistency(old_size: int, new_size: int, proof: Sequence[bytes], old_root: bytes, new_root: bytes) -> bool:
    """Whether `proof` shows that the new tree only appends to the old one."""
    if not 0 < old_size <= new_size:
        return False
    if old_size == new_size:
        return not proof and old_root == new_root
    level = (old_size & -old_size).bit_length() - 1
    path = [old_root, *proof] if old_size == 1 << level else proof
    sides = list(_siblings_on_left((old_size - 1) >> level, (new_size - 1) >> level))
    if len(path) != len(sides) + 1:
        return False
    old = new = path[0]
    for on_left, sibling in zip(sides, path[1:], strict=True):
        if on_left:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    return old == old_root and new == new_root


def _siblings_on_left(index: int, last: int) -> Iterator[bool]:
    """For each sibling on the way up from node `index` of a row that ends at `last`, whether it lies on the left."""
    while last:
        if index & 1 or index < last:
            yield bool(index & 1)
        index >>= 1
        last >>= 1


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def _subtrees(node: Node, start: int, end: int) -> Iterator[bytes]:
    while start < end:
        level = (end - start).bit_length() - 1
        yield node(level, start >> level)
        start += 1 << level


def _range_root(node: Node, start: int, end: int) -> bytes:
    return root(list(_subtrees(node, start, end)))
