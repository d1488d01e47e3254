"""Signed notes and checkpoints with Ed25519 keys, as in c2sp.org/signed-note. Each value has one spelling."""

import base64
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from watchkeep.core.proof.merkle import HASH_BYTES

_ED25519 = b"\x01"
_KEY_BYTES = 32
_ID_BYTES = 4
_MOST_SIGNATURES = 100
_PRIVATE_PREFIX = "PRIVATE+KEY+"
_KEY = re.compile(r"([^\s+\x00-\x1f\ud800-\udfff]+)\+([0-9a-f]{8})\+(\S+)")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_NOT_TEXT = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff]")


class BadProof(ValueError):
    """A key, note, checkpoint or receipt is malformed, or does not prove what it claims."""


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str, what: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise BadProof(f"{what} is not base64") from None
    if to_base64(data) != text:
        raise BadProof(f"{what} is not base64")
    return data


def from_decimal(text: str, what: str) -> int:
    if not re.fullmatch(r"0|[1-9][0-9]{0,18}", text):
        raise BadProof(f"{what} is not a number")
    return int(text)


def as_written(text: str) -> str:
    """A note or a receipt without what mail, editors and shells do to a file's line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").strip() + "\n"


@dataclass(frozen=True)
class PublicKey:
    name: str
    material: bytes

    @classmethod
    def parse(cls, text: str) -> "PublicKey":
        """Read `name+id+base64`."""
        name, key_id, material = _parse_key(text.strip(), "public key")
        key = cls(name, material)
        if key.id != key_id:
            raise BadProof("the public key is damaged: its id does not match it")
        return key

    @cached_property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.material).digest()[:_ID_BYTES]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.material)}"

    def signed(self, text: str, signature: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(self.material).verify(signature, text.encode())
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class PrivateKey:
    name: str
    seed: bytes = field(repr=False)

    @classmethod
    def generate(cls, name: str) -> "PrivateKey":
        return cls(name, secrets.token_bytes(_KEY_BYTES))

    @classmethod
    def parse(cls, text: str) -> "PrivateKey":
        """Read `PRIVATE+KEY+name+id+base64`, the form that Go's `note` package writes."""
        if not (text := text.strip()).startswith(_PRIVATE_PREFIX):
            raise BadProof(f"not a private key, which starts with {_PRIVATE_PREFIX}")
        name, key_id, seed = _parse_key(text.removeprefix(_PRIVATE_PREFIX), "private key")
        key = cls(name, seed)
        if key.public.id != key_id:
            raise BadProof("the private key is damaged: its id does not match it")
        return key

    def reveal(self) -> str:
        return f"{_PRIVATE_PREFIX}{self.name}+{self.public.id.hex()}+{to_base64(_ED25519 + self.seed)}"

    @cached_property
    def public(self) -> PublicKey:
        return PublicKey(self.name, self._signer.public_key().public_bytes_raw())

    @cached_property
    def _signer(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self.seed)

    def sign(self, text: str) -> str:
        """The signed note of a text that ends in a newline."""
        return f"{text}\n— {self.name} {to_base64(self.public.id + self._signer.sign(text.encode()))}\n"


def split_note(note: str) -> tuple[str, list[str]]:
    """A note's text, which nothing vouches for yet, and its signature lines."""
    text, separator, signatures = note.rpartition("\n\n")
    if not separator or not signatures.endswith("\n") or _NOT_TEXT.search(note):
        raise BadProof("not a signed note: expected text, an empty line and signature lines")
    lines = signatures[:-1].split("\n")
    if len(lines) > _MOST_SIGNATURES:
        raise BadProof(f"a note has at most {_MOST_SIGNATURES} signatures")
    return text + "\n", lines


def open_note(note: str, keys: Iterable[PublicKey]) -> tuple[str, PublicKey]:
    """A note's text and the first of these keys to have signed it. Other keys' signatures are ignored."""
    text, lines = split_note(note)
    known = {(key.name, key.id): key for key in keys}
    signers = []
    for line in lines:
        if not (found := _SIGNATURE.fullmatch(line)) or len(data := from_base64(found[2], "a signature")) <= _ID_BYTES:
            raise BadProof("a signature line is malformed")
        if key := known.get((found[1], data[:_ID_BYTES])):
            if not key.signed(text, data[_ID_BYTES:]):
                raise BadProof(f"the signature by {key.name}+{key.id.hex()} does not match the text")
            signers.append(key)
    if not signers:
        raise BadProof("it is not signed by any of the trusted keys")
    return text, signers[0]


def _parse_key(text: str, what: str) -> tuple[str, bytes, bytes]:
    if not (found := _KEY.fullmatch(text)):
        raise BadProof(f"not a {what}, which reads name+id+base64")
    data = from_base64(found[3], f"the {what}")
    if data[:1] != _ED25519 or len(data) != 1 + _KEY_BYTES:
        raise BadProof(f"the {what} is not an Ed25519 key")
    return found[1], bytes.fromhex(found[2]), data[1:]


class TreeHead(NamedTuple):
    origin: str
    size: int
    root: bytes

    @classmethod
    def parse(cls, text: str) -> "TreeHead":
        """Read a checkpoint's text. Extension lines are allowed, and ignored."""
        *lines, last = text.split("\n")
        if len(lines) < 3 or last or not all(lines):
            raise BadProof("not a checkpoint: expected an origin, a size and a root, a line each")
        head = cls(lines[0], from_decimal(lines[1], "the tree's size"), from_base64(lines[2], "the tree's root"))
        if len(head.root) != HASH_BYTES:
            raise BadProof("the tree's root is not a SHA-256 hash")
        return head


def sign_checkpoint(key: PrivateKey, size: int, root: bytes) -> str:
    """The key's name is the log's origin."""
    return key.sign(f"{key.name}\n{size}\n{to_base64(root)}\n")


def open_checkpoint(note: str, keys: Iterable[PublicKey]) -> tuple[TreeHead, PublicKey]:
    """What a checkpoint says, and which of these keys vouches for it."""
    text, key = open_note(note, keys)
    head = TreeHead.parse(text)
    if head.origin != key.name:
        raise BadProof(f"the checkpoint is of the log {head.origin!r}, but its key is for {key.name!r}")
    return head, key
