"""How a feature keeps tables of its own beside the log."""

from collections.abc import Collection, Iterable, Sequence

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.records import Record


class Index:
    """Tables derived from the log, in the transaction that writes it.

    Their rows must depend on the log alone, as it stands after any drops, and not on how writes were batched.
    Rebuilding and deep verification rely on that.
    """

    kinds: Collection[str] | None = ()
    """The kinds of record that it is given. None is every kind."""
    tables: Sequence[Table] = ()
    caches: Sequence[Table] = ()
    """Tables that are filled outside the log's transactions and can be emptied at any time."""

    copies_caches = True
    """Whether a copy of the store takes the caches along."""

    def apply(self, db: Connection, record: Record) -> None:
        """Take in the next record. On a rebuild, some of its parts may have been dropped."""

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        """A record has lost parts. Leave the rows that `apply` makes from `after`, and nothing of it in a cache."""

    def audit(self, db: Connection) -> Iterable[str]:
        """Name any damage to the cache tables."""
        return ()
