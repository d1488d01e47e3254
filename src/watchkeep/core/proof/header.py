"""A record's header, which is its leaf in the Merkle tree, and the commitments in it."""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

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


def decode_header(data: bytes) -> Header:
    """Raises `ValueError` when the bytes are not a header."""
    try:
        match json.loads(data):
            case {"position": int(position), "kind": str(kind), "time": int(time), "parts": dict(parts)}:
                return Header(position, kind, time, {name: bytes.fromhex(value) for name, value in parts.items()})
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError("not a record header") from error
    raise ValueError("not a record header")
