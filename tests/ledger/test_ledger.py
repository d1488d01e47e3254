import shutil
import stat
from pathlib import Path

import pytest

import watchkeep
from tests.support.stores import everything_in, populate, raw
from watchkeep import Corrupt, Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.core.proof.receipts import check_receipt


def opened(path, **options):
    return watchkeep.open(path, embedder=None, **options)


def test_a_growing_log_extends_each_of_its_checkpoints(mem):
    kept = [mem.ledger.checkpoint()]
    for number in range(5):
        mem.remember(f"note {number}")
        kept.append(mem.ledger.checkpoint())
    assert kept[-1].size == mem.position() == mem.ledger.verify().signed
    assert all(mem.ledger.verify(against=checkpoint.text).ok for checkpoint in kept)
    with pytest.raises(InvalidInput, match="not a checkpoint"):
        mem.ledger.verify(against="hello")


def test_a_kept_checkpoint_catches_a_rollback_a_rewrite_by_the_key_holder_and_a_swap(tmp_path):
    live, backup, key = tmp_path / "live.db", tmp_path / "backup.db", tmp_path / "key"
    with opened(live, key=key) as memory:
        memory.remember("first")
    shutil.copy(live, backup)
    with opened(live, key=key) as memory:
        memory.remember("the inconvenient note")
        kept = memory.ledger.checkpoint().text
    with opened(backup, key=key) as forged:
        assert "rolled back" in forged.ledger.verify(against=kept).problems[0]
        forged.remember("a convenient note")
        forged.ledger.checkpoint()
        assert forged.ledger.verify(deep=True).ok, "alone, a rewritten history is consistent"
        assert "history was rewritten" in forged.ledger.verify(against=kept).problems[0]
    with opened(tmp_path / "other.db") as other:
        assert "not of this log" in other.ledger.verify(against=kept).problems[0]


def test_a_history_rewritten_without_the_key_is_found_and_never_signed(tmp_path):
    live, fork = tmp_path / "live.db", tmp_path / "fork.db"
    opened(live).close()
    shutil.copy(live, fork)
    for path, text in (live, "true"), (fork, "false"):
        with opened(path) as memory:
            memory.remember(text)
    with raw(live) as honest, raw(fork) as forger:
        forger(f"UPDATE head SET checkpoint = '{honest('SELECT checkpoint FROM head')[0][0]}'")
    with opened(fork, key=f"{live}.key") as memory:
        assert "history was rewritten" in memory.ledger.verify().problems[0]
        with pytest.raises(Corrupt, match="does not extend"):
            memory.ledger.checkpoint()


def test_a_receipt_proves_text_author_and_time_but_holds_no_payload(mem, clock):
    records = populate(mem)
    receipt = mem.ledger.receipt(records.note.id)
    proved = check_receipt(receipt.text, receipt.key).record
    assert (proved.id, proved.author, proved.about) == (records.note.id, records.note.author, ["db:orders"])
    assert (proved.parts, proved.recorded_at) == ({"text": records.note.text}, clock.now)
    episode = check_receipt(mem.ledger.receipt(records.episode.id).text, receipt.key).record
    assert episode.absent == {"payload": "withheld"}
    erased = check_receipt(mem.ledger.receipt(records.erased.id).text, receipt.key).record
    assert (erased.parts, erased.absent) == ({}, {"text": "erased"})


def test_a_receipt_discloses_only_what_its_reader_may_see(mem):
    mem.graph.put("db:payroll", domain="people")
    hidden = mem.remember("salaries", about="db:payroll")
    episode = mem.episodes.open("slow", about="db:open", signals={"db:payroll": {"cpu": 1}, "db:open": {"cpu": 2}})
    outsider = mem.acting_as("olga", role="operator", domains=[])
    with pytest.raises(NotFound):
        outsider.ledger.receipt(hidden.id)
    (signals,) = outsider.why(episode.id).derived
    receipt = outsider.ledger.receipt(signals.id)
    assert list(check_receipt(receipt.text, receipt.key).record.parts.values()) == ['{"cpu":2.0}']
    with pytest.raises(Forbidden):
        outsider.ledger.verify(deep=True)


def test_old_receipts_and_checkpoints_outlive_a_rotation(target, tmp_path):
    key = tmp_path / "keys/signing"
    with opened(target, key=key) as memory, opened(target, key=key) as another_process:
        note = memory.remember("before")
        old, kept, secret = another_process.ledger.receipt(note.id), memory.ledger.checkpoint(), key.read_text()
        rotation = memory.ledger.rotate(reason="yearly")
        memory.remember("after")
        new = another_process.ledger.receipt(note.id)
        keys = memory.ledger.keys()
        assert [(one.key, one.current) for one in keys] == [(old.key, False), (rotation.key, True)]
        assert [check_receipt(one.text, [old.key, new.key]).key for one in (old, new)] == [old.key, rotation.key]
        with pytest.raises(Corrupt, match="not signed by any"):
            check_receipt(new.text, old.key)
        assert memory.ledger.verify(deep=True, against=kept.text).ok
        assert secret not in key.read_text()
        assert stat.S_IMODE(key.stat().st_mode) == 0o600
        assert key.read_bytes().split(b"+", 4)[-1].strip() not in everything_in(target)


def test_a_process_without_the_key_works_unsigned_and_says_so(target, tmp_path):
    with opened(target) as memory:
        signed = memory.remember("signed at close")
    with opened(target, key=tmp_path / "absent") as memory:
        unsigned = memory.remember("later")
        checkpoint = memory.ledger.checkpoint()
        assert checkpoint.size < checkpoint.position
        assert "unsigned" in checkpoint.degraded[0]
        assert "cannot sign" in memory.status().degraded[0]
        assert memory.ledger.receipt(signed.id).degraded
        with pytest.raises(Unavailable, match="no private key"):
            memory.ledger.receipt(unsigned.id)
        assert not (tmp_path / "absent").exists()
        memory.ledger.rotate(reason="the key was lost")
        assert not memory.ledger.receipt(unsigned.id).degraded


def test_a_file_that_is_no_key_file_is_never_overwritten(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes")
    with pytest.raises(Unavailable, match="not a key file"):
        opened(tmp_path / "new.db", key=notes)
    assert notes.read_text() == "my notes"


def test_nothing_uncommitted_is_signed(local):
    with local.batch(), pytest.raises(InvalidInput, match="batch"):
        local.ledger.checkpoint()


def test_proof_on_the_command_line(cli):
    note = cli("remember", "The limit is fifty", "--json").json()["id"]
    Path("kept").write_text(cli("ledger", "checkpoint").out)
    assert cli("ledger", "rotate").out.endswith(f"a copy of {Path('watchkeep.db.key').resolve()}\n")
    assert "The log extends kept" in cli("ledger", "verify", "--deep", "--against", "kept").out
    Path("keys.txt").write_text(cli("ledger", "keys").out)
    suggested = cli("ledger", "receipt", note).out.splitlines()[1].split()[1:]
    for file in Path().glob("watchkeep.db*"):
        file.unlink()
    assert "The limit is fifty" in cli(*suggested).out
    assert cli("ledger", "check", f"{note}.tlog-proof", "--key", "keys.txt", "--json").json()["record"]["id"] == note
    Path("cut").write_text(Path(f"{note}.tlog-proof").read_text()[:-9])
    for file, complaint in ("cut", "does not verify"), ("keys.txt", "not a receipt"), ("absent", "No such file"):
        result = cli("ledger", "check", file, "--key", "keys.txt")
        assert (result.code, result.out) == (1, "")
        assert complaint in result.err
    assert not Path("watchkeep.db").exists()


def test_a_bundles_receipt_shows_its_lines_in_order_with_the_erased_one_in_place(cli):
    gone = cli("remember", "The vault phrase", "--about", "db:orders", "--json").json()["id"]
    cli("remember", "The pool holds fifty", "--about", "db:orders")
    bundle = cli("dispatch", "bot", "Check it", "--about", "db:orders", "--json").json()
    cli("erase", gone, "--reason", "secret")
    shown = cli(*cli("ledger", "receipt", bundle["id"]).out.splitlines()[1].split()[1:]).out
    expected = ["[erased]" if gone in line else line for line in bundle["text"].splitlines()]
    assert [line.removeprefix("  | ") for line in shown.splitlines() if line.startswith("  |")] == expected
    assert "given to bot, for: Check it" in cli("why", gone).out


def test_proofs_take_both_clocks(mem, clock):
    first = mem.remember("first")
    then = mem.ledger.checkpoint()
    clock.advance(days=1)
    later = mem.remember("second")
    past = mem.as_of(known_at=then.position).ledger
    assert past.checkpoint() == then
    verified = past.verify(against=then.text)
    assert (verified.ok, verified.at, verified.position, verified.signed) == (True, then.at, then.size, then.size)
    receipt = past.receipt(first.id)
    assert check_receipt(receipt.text, receipt.key).record.parts == {"text": "first"}
    with pytest.raises(NotFound):
        past.receipt(later.id)
    with pytest.raises(InvalidInput, match="known_at"):
        mem.ledger.verify(known_at=mem.position() + 1)


def test_a_receipt_survives_being_pasted_and_must_be_text(local):
    receipt = local.ledger.receipt(local.remember("first").id)
    pasted = "\n" + receipt.text.strip().replace("\n", "\r\n")
    assert check_receipt(pasted, receipt.key) == check_receipt(receipt.text, [receipt.key])
    for text, keys in (receipt.text.encode(), receipt.key), (receipt.text, None), (receipt.text, receipt.key.encode()):
        with pytest.raises(InvalidInput, match="is text"):
            check_receipt(text, keys)
