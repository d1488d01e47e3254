"""Recognising what was erased, so that an import or a repeated alert does not bring it back.

The log keeps a salted digest of each erased id or text. It gives no text away, but it confirms a right guess.
"""

import hmac
import re
import unicodedata
from collections.abc import Iterable

from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import ERASED
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

_ID = re.compile(r"(?<![\w-])\w[\w-]*:[\w@/.:+-]*\w")


class Barred(Model):
    """The digest is the setting's key."""

    erasure: int
    """A position that stands for the erasure. What was barred together is let back together."""


_BARRED = Setting("erased", Barred)


def was_erased(view: View, text: str) -> bool:
    """Whether this is the id or an alias of an erased entity, or the whole text of an erased record."""
    record = _BARRED.record(view, _digest(view, text)) if _any_barred(view) else None
    if record is None or _BARRED.value(record) is None:
        return False
    if (entity := view.names.number("entity", text)) is None:
        return True
    # One that is older than the erasure is another entity, whose id differs in case. An operator can define it anew.
    definitions = view.cores(view.about([entity], [EntityRecord.kind])).values()
    return entity > record.position and not any(one.confirmed and one.origin is None for one in definitions)


def fact_text(subject: str, predicate: str, object_or_value: object) -> str:
    """What stands for a fact in `was_erased`."""
    return f"{subject} {predicate} {object_or_value}"


def subject_text(thread: str) -> str:
    """What stands for the subject of a ticket or a thread of mail. Another thread may have the same words."""
    return f"subject of {thread}"


def without_erased(view: View, text: str) -> str:
    """The text with "[erased]" in place of each erased id, or of all of it if it is an erased record's text."""
    if not _any_barred(view):
        return text
    if was_erased(view, text):
        return ERASED
    return _ID.sub(lambda found: ERASED if was_erased(view, found[0]) else found[0], text)


def bar(tx: Writer, texts: Iterable[str], *, together: int) -> None:
    """Call it with the drop. `together` is a position in the log that no other erasure's texts are barred under."""
    for text in texts:
        _BARRED.put(tx, Barred(erasure=together), _digest(tx, text))
    tx.transaction.forget_lookups()


def readmit(tx: Writer, text: str) -> bool:
    """Let in again all that was erased together with this id or text. Returns whether it was barred."""
    if (named := _BARRED.get(tx, _digest(tx, text))) is None:
        return False
    for digest, barred in _BARRED.all(tx).items():
        if barred == named:
            _BARRED.remove(tx, digest)
    return True


def _any_barred(view: View) -> bool:
    # A text is only ever barred together with a drop, and a drop empties the cache.
    sql = "SELECT 1 FROM settings WHERE section = ? LIMIT 1"
    return view.cache(_any_barred, lambda: view.db.value(sql, _BARRED.section) is not None)


def _digest(view: View, text: str) -> str:
    """Case and spacing make no difference. The salt is the store's identity, which copies and exports keep."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return hmac.digest(view.store.identity.encode(), plain.encode(errors="replace"), "sha256").hex()
