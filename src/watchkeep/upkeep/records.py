"""The records that upkeep writes, besides the drops of the core."""

from watchkeep.core.records import Record, field, text_part
from watchkeep.core.view import View


class HoldRecord(Record, kind="hold", remark=True, bookkeeping=True, readers="admins", mirrored=False):
    """A legal hold was placed on a record or an entity, or released."""

    target: int = field(parent=True)
    held: bool
    text: str | None = text_part(prose=True)

    def describe(self, view: View) -> str:
        return "placed a legal hold" if self.held else "released a legal hold"
