import pytest

from tests.support.trees import Tree
from watchkeep.core.proof import merkle
from watchkeep.core.proof.header import commit, decode_header, encode_header
from watchkeep.core.proof.receipts import Entry, open_receipt, write_receipt
from watchkeep.core.proof.signed_notes import BadProof, PrivateKey, sign_checkpoint

KEY = PrivateKey("example.org/log", bytes(32))
SALT = bytes(range(16))
HEADERS = [encode_header(position, "note", 7, {"text": commit(SALT, b"hello")}) for position in range(1, 6)]
TREE = Tree(HEADERS)
CHECKPOINT = sign_checkpoint(KEY, 5, TREE.roots[5])


def entry(index, **changes):
    proof = merkle.inclusion_proof(TREE.node, index, 5)
    return Entry(HEADERS[index], {"text": (SALT, b"hello")}, proof)._replace(**changes)


def test_a_receipt_proves_its_record_and_the_related_ones():
    checked = open_receipt(write_receipt(entry(2), [entry(4, parts={})], CHECKPOINT), [KEY.public])
    assert checked.record == (decode_header(HEADERS[2]), {"text": b"hello"})
    assert checked.related == [(decode_header(HEADERS[4]), {})]
    assert checked.head.size == 5


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"parts": {"text": (SALT, b"hullo")}}, id="changed text"),
        pytest.param({"parts": {"text": (SALT + b"h", b"ello")}}, id="text moved into the salt"),
        pytest.param({"parts": {"other": (SALT, b"hello")}}, id="invented part"),
        pytest.param({"header": HEADERS[2].replace(b'"time":7', b'"time":6')}, id="backdated"),
        pytest.param({"proof": entry(3).proof}, id="another record's proof"),
    ],
)
def test_a_forged_entry_is_refused_wherever_it_stands(changes):
    for main, related in (entry(2, **changes), []), (entry(0), [entry(2, **changes)]):
        with pytest.raises(BadProof, match="position 3"):
            open_receipt(write_receipt(main, related, CHECKPOINT), [KEY.public])


def test_no_character_can_be_changed_or_cut():
    receipt = write_receipt(entry(2), [entry(1)], CHECKPOINT)
    for place, character in enumerate(receipt):
        for damaged in receipt[:place], receipt[:place] + chr(ord(character) ^ 1) + receipt[place + 1 :]:
            with pytest.raises(BadProof):
                open_receipt(damaged, [KEY.public])


@pytest.mark.parametrize(
    "data", [b"", b"[]", b"\xff", b'{"position":1}', HEADERS[0].replace(b'"text":"', b'"text":"z')]
)
def test_foreign_bytes_are_not_a_header(data):
    with pytest.raises(ValueError, match="not a record header"):
        decode_header(data)
