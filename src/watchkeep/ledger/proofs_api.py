"""`memory.ledger`: checkpoints, receipts, keys and verification."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import Annotated, Any, Concatenate, NamedTuple

from pydantic import BaseModel, StringConstraints

from watchkeep.core import signing
from watchkeep.core.errors import Corrupt, InvalidInput, NotFound, Unavailable
from watchkeep.core.inputs import KnownAt, Name, Text, When
from watchkeep.core.kinds import KeyRecord
from watchkeep.core.operations import A, Calls, CallStyle, Operation, P, Read, listing, stamped, task
from watchkeep.core.principals import ADMINS, EVERYONE, OPERATORS
from watchkeep.core.proof.signed_notes import BadProof, TreeHead, as_written, sign_checkpoint, split_note, to_base64
from watchkeep.core.receipts import receipt_for
from watchkeep.core.results import Answer, Model, Written
from watchkeep.core.session import Session
from watchkeep.core.signing import logged_keys, origin_of, public_keys
from watchkeep.core.time import micros, micros_or, moment
from watchkeep.core.verification import Verifier
from watchkeep.core.view import View
from watchkeep.core.writer import Writer


class Verification(Answer):
    ok: bool
    problems: list[str]
    """Each names the record, or the table and row, that is damaged."""
    signed: int
    """The store's latest checkpoint covers the records up to this position."""
    erased: int
    expired: int
    """How many parts were dropped for each cause. The log accounts for these, so they are no problem."""


class Checkpoint(Answer):
    text: str
    """The signed note. Keep it where the store's admins cannot change it."""
    origin: str
    size: int
    root: str


class Receipt(Answer):
    id: str
    text: str
    """The whole file, which `watchkeep.check_receipt` verifies with no store."""
    key: str
    """The public key that signed it. A verifier must get this from someone it trusts, not from the receipt's bearer."""


class SigningKey(Model):
    key: str
    position: int
    since: datetime | None
    """None for the first key, which is as old as the store."""
    current: bool


class Rotation(Written):
    id: str
    key: str
    retired: str


class _Caller(NamedTuple):
    """A session, and the two clocks that its call gave."""

    session: Session
    at: When | None
    known_at: KnownAt | None

    def read(self) -> AbstractContextManager[View]:
        return self.session.read(self.at, self.known_at)


class _Proof(Operation[P, A]):
    """A read that opens its own transactions, since it first signs, or must work on a store that is damaged."""

    options = Read.options

    def __init__(self, function: Callable[Concatenate[_Caller, P], A]) -> None:
        super().__init__(function, OPERATORS, {})

    def _run(self, session: Session, arguments: dict[str, Any], **options: Any) -> BaseModel:
        answer: BaseModel = self.function(_Caller(session, **options), **arguments)
        return answer


@_Proof
def verify(
    caller: _Caller,
    *,
    deep: bool = False,
    against: Annotated[str, StringConstraints(max_length=1_000_000)] | None = None,
) -> Verification:
    """Check every record against its header, the tree and the latest checkpoint.

    `deep` also rebuilds every derived table and compares it row by row. `against` is the text of a checkpoint that was
    kept elsewhere: today's log must extend it. Damage has no date, so the whole store is checked whatever the clocks.
    """
    store = caller.session.store
    if deep:
        caller.session.require_every_domain("a deep verification")
    if against is not None:
        _head_of(against := as_written(against))
    known = None
    if caller.known_at is not None:
        with caller.read() as view:
            known = view.at, view.position
    with store.database.transaction("read") as db:
        verifier = Verifier(db, store.indexes)
        problems = verifier.problems(deep=deep, against=against)
    at, position = known or (micros_or(caller.at, max(micros(store.clock()), verifier.log.recorded_at)), None)
    return Verification(
        ok=not problems,
        problems=problems,
        signed=verifier.signed if position is None else min(verifier.signed, position),
        at=moment(at),
        position=verifier.log.size if position is None else position,
        degraded=verifier.unchecked,
        **verifier.log.dropped,
    )


@_Proof
def checkpoint(caller: _Caller) -> Checkpoint:
    """Sign the log up to `known_at`. Without the private key this is the latest stored checkpoint, and `degraded`."""
    note, degraded = signing.latest(caller.session.store)
    with caller.read() as view:
        head = _head_of(note := _cut_back(view, note))
        signed = Checkpoint(text=note, origin=head.origin, size=head.size, root=to_base64(head.root), degraded=degraded)
        return stamped(view, signed)


def _cut_back(view: View, note: str) -> str:
    """A checkpoint that ends where the view does, if this one goes further."""
    latest = _head_of(note)
    if latest.size <= view.position:
        return note
    earlier = TreeHead(latest.origin, view.position, signing.root_at(view.db, view.position))
    if not signing.extends(view.db, earlier, latest.size, latest.root):
        raise Corrupt("the log's tree is damaged; run `watchkeep ledger verify`")
    try:
        return sign_checkpoint(view.store.key_file.find(public_keys(view.db)[-1]), earlier.size, earlier.root)
    except Unavailable as error:
        view.degrade(f"this is the stored checkpoint, which goes on to position {latest.size}: {error}")
        return note


@_Proof
def receipt(caller: _Caller, record: Name) -> Receipt:
    """One self-contained file that proves what a record or bundle said, and when it was recorded."""
    note, degraded = signing.latest(caller.session.store)
    with caller.read() as view:
        found = view.record(record)
        if not view.open_to(found):
            raise NotFound(f"there is no record {record!r}")
        text = receipt_for(view, note, found)
        return stamped(
            view, Receipt(id=found.id, text=text, key=str(signing.signer_of(view.db, note)), degraded=degraded)
        )


@listing(EVERYONE, command="ledger keys > trusted-keys.txt")
def keys(view: View) -> Iterator[SigningKey]:
    """The public keys, oldest first. A receipt verifies for good with the key that signed it."""
    known = [logged for logged in logged_keys(view.db) if logged.record.position <= view.position]
    for record, key in known:
        since = moment(record.recorded_at) if record.position > 1 else None
        yield SigningKey(key=str(key), position=record.position, since=since, current=key == known[-1].key)


@task(ADMINS)
def rotate(session: Session, *, reason: Text | None = None) -> Rotation:
    """Make a new signing key and destroy the old one. It needs no old key, so it also replaces one that is lost."""
    store = session.store
    session.require_every_domain("a key rotation")
    if store.writing:
        raise InvalidInput("a key cannot be rotated inside a batch")

    def publish(tx: Writer) -> Rotation:
        old, new = public_keys(tx.db)[-1], store.key_file.generate(origin_of(store.identity)).public
        record = tx.append(KeyRecord(key=str(new), text=reason))
        return Rotation(id=record.id, key=str(new), retired=str(old))

    rotation = session.write_once(Rotation, publish)
    with suppress(Unavailable):
        signing.sign(store)
    with session.write() as tx:
        store.key_file.discard(*public_keys(tx.db)[:-1])
    return rotation


def _head_of(note: str) -> TreeHead:
    try:
        return TreeHead.parse(split_note(note)[0])
    except BadProof as error:
        raise InvalidInput(f"not a checkpoint, as `watchkeep ledger checkpoint` prints one ({error})") from None


class ProofCalls(Calls[CallStyle]):
    verify = verify
    checkpoint = checkpoint
    receipt = receipt
    keys = keys
    rotate = rotate
