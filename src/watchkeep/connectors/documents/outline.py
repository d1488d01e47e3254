"""The headings that a line of a runbook or a memory file stands under, and the alerts that they name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from watchkeep.core.text import clip
from watchkeep.watch.acting.runbooks import runbook_tag

_ALERT_NAME = re.compile(r"\b[A-Z][A-Za-z\d]*[a-z\d][A-Z][A-Za-z\d]*\b|\b[A-Z]{2,}[a-z]{2}\w*\b")
_ALERT_LABEL = re.compile(r"alert(?:s| ?names?)? ?: *([\w ,-]{1,200})", re.IGNORECASE)
_SECTION = re.compile(
    r"[\W\d]*(meaning|summary|overview|description|impact|symptoms?|severity|(possible |root )?causes?|diagnosis|triage"
    r"|investigation|troubleshooting|mitigations?|remediation|resolution|recovery|solution|(how to )?fix|procedure"
    r"|actions?|what to do|verification|escalation|links|references|steps?( \d+.*| to \w+)?)( steps)?\W*",
    re.IGNORECASE,
)
_HEADING_CHARACTERS = 100


@dataclass
class Outline:
    _headings: dict[float, list[str]] = field(default_factory=dict)
    """By level: the heading, and the alerts that were named under it."""

    def name_file(self, names: Iterable[str]) -> None:
        """Names that hold for the whole file, whatever headings follow."""
        self._headings[0] = list(names)

    def enter(self, heading: str, level: float) -> None:
        # "Mitigation" belongs to the heading before it, even when the two are of one level.
        level += 0.5 if _SECTION.fullmatch(heading) else 0
        self._headings = {above: names for above, names in self._headings.items() if above < level}
        self._headings[level] = [heading]

    def read(self, line: str) -> None:
        """A line such as "Alert: DiskFull" names the part that it stands in."""
        if label := _ALERT_LABEL.fullmatch(line):
            parts = [level for level, names in self._headings.items() if level == int(level)]
            self._headings[max(parts)] += [name.strip() for name in label[1].split(",") if name.strip()]

    def above(self, text: str) -> str:
        """The text after its headings, which say what a line such as "restart it" is about."""
        trail = [clip(name.replace(": ", " - ").rstrip(":"), _HEADING_CHARACTERS) for name in self._names()]
        return f"{' > '.join(trail)}: {text}" if trail else text

    def tags(self, file_stem: str) -> list[str]:
        """One for each name by which an alert may ask for this part."""
        names = [name for name in (file_stem, *self._names()) if not _SECTION.fullmatch(name)]
        names += [word for name in names for word in _ALERT_NAME.findall(name)]
        return sorted(set(map(runbook_tag, names)) - {runbook_tag(word) for word in ("", "readme", "index", "runbook")})

    def _names(self) -> list[str]:
        names = (name for level in sorted(self._headings) for name in self._headings[level])
        return [name for name in dict.fromkeys(names) if name and not name.lower().endswith(".md")]


def is_alert_name(name: str) -> bool:
    return bool(_ALERT_NAME.fullmatch(name))
