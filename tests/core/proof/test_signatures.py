import json

import pytest

from tests.support.trees import Tree
from watchkeep.core.proof.signed_notes import (
    BadProof,
    PrivateKey,
    PublicKey,
    open_checkpoint,
    open_note,
    sign_checkpoint,
    to_base64,
)

KEY = PrivateKey("example.org/log", bytes(range(32)))
OTHER = PrivateKey("example.org/log", bytes(32))
ROOT = to_base64(bytes(32))


def test_the_specifications_example_note(shared):
    folder = shared / "formats/ledger/note"
    text = (folder / "c2sp_example.vkey").read_text()
    key = PublicKey.parse(text)
    assert str(key) == text.strip()
    assert open_note((folder / "c2sp_example.note").read_text(), [key]) == ("This is an example message.\n", key)


def test_every_checkpoint_of_a_tessera_log(shared):
    folder = shared / "formats/ledger/tessera_log"
    log = json.loads((folder / "log.json").read_text())
    key, tree = PublicKey.parse(log["vkey"]), Tree(leaf.encode() for leaf in log["leaves_utf8"])
    for size in range(16):
        head, _ = open_checkpoint((folder / f"checkpoint.{size}").read_text(), [key])
        assert head == (key.name, size, tree.roots[size])


def test_a_private_key_survives_its_text_form_and_stays_out_of_its_repr():
    assert PrivateKey.parse(KEY.reveal() + "\n") == KEY
    assert repr(KEY) == "PrivateKey(name='example.org/log')"


def test_signatures_of_unknown_keys_are_ignored():
    witnesses = [
        PrivateKey.generate(f"witness{number}").sign("text\n").removeprefix("text\n\n") for number in range(16)
    ]
    note = OTHER.sign("text\n") + "".join(witnesses) + KEY.sign("text\n").removeprefix("text\n\n")
    assert open_note(note, [KEY.public]) == ("text\n", KEY.public)


@pytest.mark.parametrize(
    ("note", "complaint"),
    [
        pytest.param(sign_checkpoint(KEY, 5, bytes(32)).replace("\n5\n", "\n6\n"), "does not match", id="changed size"),
        pytest.param(sign_checkpoint(OTHER, 5, bytes(32)), "not signed by any", id="another key"),
        pytest.param(sign_checkpoint(KEY, 5, bytes(32))[:-1], "not a signed note", id="no last newline"),
        pytest.param(sign_checkpoint(KEY, 5, bytes(32)).replace("—", "-"), "malformed", id="hyphen for dash"),
        pytest.param(KEY.sign(f"{KEY.name}\n5\n{ROOT}\n\x1b\n"), "not a signed note", id="control character"),
        pytest.param(KEY.sign(f"{KEY.name}\n05\n{ROOT}\n"), "not a number", id="leading zero"),
        pytest.param(KEY.sign(f"{KEY.name}\n5\nAAAA\n"), "SHA-256", id="short root"),
        pytest.param(KEY.sign(f"{KEY.name}\n5\n"), "not a checkpoint", id="no root"),
        pytest.param(KEY.sign(f"elsewhere\n5\n{ROOT}\n"), "elsewhere", id="another log"),
        pytest.param("", "not a signed note", id="empty"),
    ],
)
def test_a_damaged_checkpoint_is_refused(note, complaint):
    with pytest.raises(BadProof, match=complaint):
        open_checkpoint(note, [KEY.public])


@pytest.mark.parametrize("text", ["", "a+b+c", str(KEY.public)[:-4], "x" + str(KEY.public), KEY.reveal()])
def test_a_damaged_public_key_is_refused(text):
    with pytest.raises(BadProof, match="public key"):
        PublicKey.parse(text)
