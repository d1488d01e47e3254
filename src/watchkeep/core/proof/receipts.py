"""Receipts: one file that proves records to be in a log, with no store and no network.

A receipt is a c2sp.org/tlog-proof. Its `extra` line holds the record's header and parts, and any further records that
explain it, each with a proof of its own under the same checkpoint. Nothing there is trusted until it is hashed.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from watchkeep.core.proof import merkle
from watchkeep.core.proof.encoding import BadProof, from_base64, from_decimal, to_base64
from watchkeep.core.proof.header import Header, decode_header, opens
from watchkeep.core.proof.signed_notes import PublicKey, TreeHead, open_checkpoint

FIRST_LINE = "c2sp.org/tlog-proof@v1"
_LAYOUT = re.compile(rf"{re.escape(FIRST_LINE)}\nextra (\S+)\nindex (\S+)\n((?:\S+\n)*)\n(.*)", re.DOTALL)


class Entry(NamedTuple):
    """What a receipt claims about one record."""

    header: bytes
    parts: Mapping[str, tuple[bytes, bytes]]
    """The salt and body of each part that is disclosed."""
    proof: Sequence[bytes]


class Proved(NamedTuple):
    header: Header
    parts: dict[str, bytes]


class Checked(NamedTuple):
    head: TreeHead
    key: PublicKey
    record: Proved
    related: list[Proved]


def write_receipt(entry: Entry, related: Iterable[Entry], checkpoint: str) -> str:
    others = [_encode(other) | {"proof": [to_base64(step) for step in other.proof]} for other in related]
    extra = json.dumps(_encode(entry) | {"related": others}, separators=(",", ":"))
    lines = [FIRST_LINE, f"extra {to_base64(extra.encode())}", f"index {decode_header(entry.header).position - 1}"]
    return "\n".join([*lines, *map(to_base64, entry.proof), "", checkpoint])


def check_receipt(receipt: str, keys: Iterable[PublicKey]) -> Checked:
    """What the receipt proves to one who trusts these keys. Raises `BadProof` if any of it fails."""
    if not (found := _LAYOUT.fullmatch(receipt)):
        raise BadProof(f"not a receipt, which has the lines {FIRST_LINE}, extra and index, a proof and a checkpoint")
    head, key = open_checkpoint(found[4], keys)
    try:
        extra = json.loads(from_base64(found[1], "the extra line"))
        entry = _decode(extra, found[3].split())
        others = [_decode(other, other["proof"]) for other in extra["related"]]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise BadProof("the receipt's record or proof is malformed") from None
    record = _prove(entry, head)
    if record.header.position - 1 != from_decimal(found[2], "the index"):
        raise BadProof("the index is not the record's")
    return Checked(head, key, record, [_prove(other, head) for other in others])


def _encode(entry: Entry) -> dict[str, Any]:
    parts = {name: {"salt": to_base64(salt), "body": to_base64(body)} for name, (salt, body) in entry.parts.items()}
    return {"header": entry.header.decode(), "parts": parts}


def _decode(data: Any, proof: Iterable[str]) -> Entry:
    parts = {
        name: (from_base64(part["salt"], "a salt"), from_base64(part["body"], "a part"))
        for name, part in data["parts"].items()
    }
    return Entry(data["header"].encode(), parts, [from_base64(step, "a proof") for step in proof])


def _prove(entry: Entry, head: TreeHead) -> Proved:
    try:
        header = decode_header(entry.header)
    except ValueError:
        raise BadProof("a record's header is malformed") from None
    leaf = merkle.leaf_hash(entry.header)
    if not merkle.verify_inclusion(leaf, header.position - 1, head.size, entry.proof, head.root):
        raise BadProof(f"the record at position {header.position} is not in the signed tree")
    for name, (salt, body) in entry.parts.items():
        if not opens(header.commitments.get(name, b""), salt, body):
            raise BadProof(f"the part {name!r:.40} of the record at position {header.position} was changed")
    return Proved(header, {name: body for name, (_, body) in entry.parts.items()})
