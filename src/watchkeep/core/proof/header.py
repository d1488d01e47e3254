"""A record's header, which is its leaf in the Merkle tree, and the commitments in it."""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from watchkeep.core.proof.merkle import HASH_BYTES

SALT_BYTES = 16


class Header(NamedTuple):
    position: int
    kind: str
    recorded_at: int
    commitments: dict[str, bytes]


def commit(salt: bytes, body: bytes) -> bytes:
    """The commitment to a part. Without the salt it says nothing about the body, however short that is."""
    return sha256(salt + body).digest()


def opens(commitment: bytes, salt: bytes, body: bytes) -> bool:
    """Whether this is the part committed to. The salt has one length, so no byte can move between it and the body."""
    return len(salt) == SALT_BYTES and commit(salt, body) == commitment


def encode_header(position: int, kind: str, recorded_at: int, commitments: Mapping[str, bytes]) -> bytes:
    """Compact JSON. The kind and the part names are the program's own words, which need no escaping."""
    parts = ",".join([f'"{name}":"{commitment.hex()}"' for name, commitment in commitments.items()])
    return f'{{"position":{position},"kind":"{kind}","time":{recorded_at},"parts":{{{parts}}}}}'.encode()


def pack_header(commitments: Mapping[str, bytes]) -> bytes:
    """A header as a store keeps it, beside the record's position, kind and time, in under half the bytes."""
    return b"\0".join([",".join(commitments).encode(), b"".join(commitments.values())])


def unpack_header(position: int, kind: str, recorded_at: int, stored: bytes) -> bytes:
    """The header's own bytes. Format 1 stored those as they are, and what is damaged is also left as it is."""
    if isinstance(stored, bytes) and not stored.startswith(b"{"):
        listed, _, digests = stored.partition(b"\0")
        names = listed.decode(errors="replace").split(",")
        if len(digests) == len(names) * HASH_BYTES:
            commitments = {name: digests[n * HASH_BYTES : (n + 1) * HASH_BYTES] for n, name in enumerate(names)}
            return encode_header(position, kind, recorded_at, commitments)
    return stored


def decode_header(data: bytes) -> Header:
    """Raises `ValueError` when the bytes are not a header."""
    try:
        match json.loads(data):
            case {"position": int(position), "kind": str(kind), "time": int(time), "parts": dict(parts)}:
                return Header(position, kind, time, {name: bytes.fromhex(value) for name, value in parts.items()})
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError("not a record header") from error
    raise ValueError("not a record header")
