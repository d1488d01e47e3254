"""What a catalogue says of a table and its columns. It is searched like a note, but does not age or need review."""

from collections import defaultdict
from collections.abc import Iterable

from watchkeep.core.view import View
from watchkeep.notes.records import DescriptionRecord


def descriptions_of(view: View, entities: Iterable[int]) -> defaultdict[int, list[DescriptionRecord]]:
    """Those that no import has replaced. A person may have disputed or retracted some."""
    positions = view.about(entities, [DescriptionRecord.kind])
    current = [position for position, standing in view.standings(positions).items() if standing.verdict != "replaced"]
    found: defaultdict[int, list[DescriptionRecord]] = defaultdict(list)
    for record in view.load(DescriptionRecord, current).values():
        found[record.about[0]].append(record)
    return found
