"""Checking a mission where it is carried out, and carrying it to and fro as files. None of this needs a store."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from watchkeep.core.errors import Conflict, Corrupt, InvalidInput, Unavailable
from watchkeep.core.files import write_private
from watchkeep.core.inputs import explain
from watchkeep.core.proof.receipts import check_receipt
from watchkeep.core.results import Answer
from watchkeep.missions.bundles import Bundle, digest
from watchkeep.missions.changes import Change
from watchkeep.missions.write_backs import WRITE_BACK_FILE

_MISSION, _TEXT, _RECEIPT, _WRITE_BACK = "mission.json", "bundle.md", "receipt.tlog-proof", "write-back.json"


class Assignment(Answer):
    bundle: Bundle
    receipt: str | None
    """None when no process with the signing key has covered the bundle yet."""
    key: str | None
    changes: list[Change]
    """What has been disputed, replaced or ended since the bundle was put together."""

    def save(self, folder: str | Path) -> None:
        """Write the mission as files, with a write-back to fill in and import."""
        target, bundle = Path(folder), self.bundle
        require_room(target)
        blank = {"format": WRITE_BACK_FILE, "bundle": bundle.id, "sha256": bundle.sha256, "summary": ""}
        blank_lists: dict[str, list[str]] = {name: [] for name in ("topics", "decisions", "learned", "open_threads")}
        files = {
            _TEXT: bundle.text,
            _RECEIPT: self.receipt or "",
            _WRITE_BACK: json.dumps(blank | {"outcome": "succeeded"} | blank_lists, indent=2),
            _MISSION: self.model_dump_json(indent=2, exclude={"receipt": True, "bundle": {"text"}}),
        }
        try:
            target.mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                write_private(target / name, text.encode())
        except OSError as error:
            raise Unavailable(f"the mission cannot be saved in {target}: {error.strerror}") from None

    @classmethod
    def load(cls, folder: str | Path) -> "Assignment":
        """Read a mission's files. `check_assignment` says whether to believe them."""
        try:
            mission, text, receipt = (
                (Path(folder) / name).read_bytes().decode() for name in (_MISSION, _TEXT, _RECEIPT)
            )
            fields = json.loads(mission)
            return cls.model_validate(
                fields | {"bundle": fields["bundle"] | {"text": text}, "receipt": receipt or None}
            )
        except ValidationError as error:
            raise InvalidInput(f"{Path(folder) / _MISSION}: {explain(error)}") from None
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InvalidInput(f"{folder} does not hold a mission, as `dispatch --out` writes one: {error}") from None


def require_room(folder: Path) -> None:
    if folder.is_file():
        raise InvalidInput(f"{folder} is a file; a mission needs a folder")
    if (folder / _MISSION).exists():
        raise Conflict(f"{folder} holds a mission already; give each its own folder")


def check_assignment(assignment: Assignment, keys: str | Sequence[str] | None) -> None:
    """Raise `Corrupt` unless the text, the task and the recipient are those that the ledger holds.

    With no keys, the key that came with the assignment is trusted, and one that is unsigned is checked by its hash.
    """
    bundle = assignment.bundle
    if bundle.sha256 is not None and digest(bundle.text) != bundle.sha256:
        raise Corrupt(f"the text of {bundle.id} does not match its hash")
    if assignment.receipt is None or assignment.key is None:
        if keys is not None:
            raise Corrupt(f"{bundle.id} came with no receipt: the store had no signing key")
        return
    proved = check_receipt(assignment.receipt, assignment.key if keys is None else keys).record
    if proved.kind != "bundle" or proved.id != bundle.id:
        raise Corrupt(f"the receipt is for {proved.id}, not for the bundle {bundle.id}")
    parts = {name: f"[{cause}]" for name, cause in proved.absent.items() if cause != "withheld"} | proved.parts
    lines = [parts.get(f"line.{number}") for number in range(proved.data["lines"])]
    if None in lines or "\n".join(map(str, lines)) != bundle.text:
        raise Corrupt(f"the text of {bundle.id} is not the one in its receipt")
    if (parts.get("task"), parts.get("agent")) != (bundle.task, bundle.agent):
        raise Corrupt(f"the task or the recipient of {bundle.id} is not the one in its receipt")
