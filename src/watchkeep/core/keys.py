"""Signing keys. The public ones are records of the log; the private one is in a file outside it."""

from pathlib import Path
from typing import NamedTuple

from watchkeep.core import log
from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import Corrupt, Unavailable
from watchkeep.core.files import private_file
from watchkeep.core.proof.encoding import BadProof
from watchkeep.core.proof.signed_notes import PrivateKey, PublicKey
from watchkeep.core.records import Record


class LoggedKey(NamedTuple):
    record: Record
    key: PublicKey


def origin_of(identity: str) -> str:
    """The name of a store's log, and of its keys."""
    return f"watchkeep/{identity}"


def logged_keys(db: Connection) -> list[LoggedKey]:
    """Oldest first. The last one signs."""
    records = log.load(db, db.column("SELECT position FROM records WHERE kind = 'key' ORDER BY position"))
    try:
        keys = [LoggedKey(record, PublicKey.parse(record.data["key"])) for record in records.values()]
    except (BadProof, KeyError):
        keys = []
    if not keys:
        raise Corrupt("the log's public keys are damaged; run `watchkeep ledger verify`")
    return keys


def public_keys(db: Connection) -> list[PublicKey]:
    return [logged.key for logged in logged_keys(db)]


class KeyFile:
    """A key a line. It holds two of one store during a rotation, so that a crash at any point leaves the right one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._found: PrivateKey | None = None

    def find(self, public: PublicKey) -> PrivateKey:
        if not (self._found and self._found.public == public):
            self._found = next((key for key in self._read() if key.public == public), None)
        if not self._found:
            raise Unavailable(f"the private key is not in {self.path}; name its file with key= or WATCHKEEP_KEY")
        return self._found

    def generate(self, origin: str) -> PrivateKey:
        key = PrivateKey.generate(origin)
        self._write([*self._read(), key])
        return key

    def discard(self, *retired: PublicKey) -> None:
        self._write([key for key in self._read() if key.public not in retired])

    def _read(self) -> list[PrivateKey]:
        try:
            return [PrivateKey.parse(line) for line in self.path.read_text().split()]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise Unavailable(f"cannot read the private key in {self.path}: {error.strerror}") from error
        except ValueError as error:
            raise Unavailable(f"{self.path} is not a key file") from error

    def _write(self, keys: list[PrivateKey]) -> None:
        if not keys:
            self.path.unlink(missing_ok=True)
            return
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(f"cannot make a folder for the private key {self.path}: {error.strerror}") from error
        with private_file(self.path) as file:
            file.writelines(f"{key.reveal()}\n".encode() for key in keys)
