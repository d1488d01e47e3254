"""What is amiss with a load, in words."""

from collections.abc import Sequence

from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import DAY, HOUR, moment, show_time
from watchkeep.watch.tables.judge import Finding
from watchkeep.watch.tables.periods import Periods
from watchkeep.watch.tables.profile import SLOTS

_NAMED = 3
_SHARES = {
    "nulls": "is null",
    "invalid": "is not a number",
    "placeholders": "is a placeholder such as 1970-01-01",
    "zeros": "is zero",
    "negatives": "is negative",
    "fractions": "has decimals",
    "falses": "is false",
    "empties": "is empty",
    "padded": "has spaces around it",
    "upper": "has capital letters",
    "lower": "has lower-case letters",
    "repeats": "repeats another row's value",
}

_MEASURES = {
    "slots": f"parts of the period with rows, of {SLOTS}",
    "last": "time of the last row",
    "added": "rows added",
    "duplicates": "duplicate rows",
    "distinct": "distinct values",
    "size": "typical size",
    "length": "mean length",
    "ahead": "days after its row's time",
    "behind": "days before its row's time",
    "mix": "share of some labels",
}


def measure_name(measure: str) -> str:
    return (_SHARES | _MEASURES).get(measure.partition(" ")[0], measure)


def load_name(periods: Periods, start: int) -> str:
    if periods.length == HOUR:
        return f"{moment(start):%Y-%m-%d %H:%M} UTC"
    if periods.length == DAY:
        return f"{moment(start + DAY // 2):%Y-%m-%d}"
    return f"the week from {moment(start):%Y-%m-%d}"


def schedule(periods: Periods) -> str:
    """As in "day, from 05:00 UTC"."""
    start = moment(periods.offset)
    if periods.length > DAY:
        return f"week, from {start:%A}"
    return f"day, from {show_time(start)[-5:]} UTC" if periods.offset else periods.grain.name


def describe(findings: Sequence[Finding]) -> str:
    """The worst of each column, for the first few."""
    worst: dict[str | None, Finding] = {}
    for finding in findings:
        worst.setdefault(finding.column or finding.measure.replace("last", "slots"), finding)
    said = [_words(finding) for finding in list(worst.values())[:_NAMED]]
    more = len(worst) - len(said)
    return "; ".join(said) + (f"; and {plural(more, 'more change')}" if more else "")


def column_name(name: str) -> str:
    return clip(inline(name), 60)


def _words(finding: Finding) -> str:
    column, value, usual = column_name(finding.column or ""), finding.value, finding.usual
    match finding.measure.partition(" ")[0]:
        case "missing":
            return f"no rows have arrived, {_where_usual(usual)}"
        case "unchanged":
            return "the table has not changed, though it has by this time on other days"
        case "rows":
            return f"there {'is' if round(value) == 1 else 'are'} {plural(round(value), 'row')}, {_where_usual(usual)}"
        case "added":
            return f"{value:,.0f} rows were added, {_where_usual(usual)}"
        case "slots":
            return f"the rows cover {_percent(value / SLOTS)} of the period (usually {_percent(min(usual / SLOTS, 1))})"
        case "last":
            return f"the rows stop {_percent(value)} of the way through the period (usually {_percent(usual)})"
        case "duplicates":
            return f"{_percent(value)} of the rows are duplicates (usually {_percent(usual)})"
        case "size":
            return f"{column} is {_ratio(value / usual)} its usual size"
        case "mean":
            return f"{column} has a mean of {_ratio(value / usual)} the usual"
        case "spread":
            return f"{column} varies far {'more' if value > usual else 'less'} than usual"
        case "distinct":
            return f"{column} has {plural(round(value), 'distinct value')} (usually {usual:,.0f})"
        case "length":
            return f"{column} is {value:.3g} characters long on average (usually {usual:.3g})"
        case "ahead" | "behind":
            side = "after" if finding.measure == "ahead" else "before"
            return f"{column} lies about {plural(round(value), 'day')} {side} its row's time (usually {usual:,.0f})"
        case "mix":
            return f"{column} has another mix: some labels make up {_percent(value)} of it (usually {_percent(usual)})"
    return f"{column} {_SHARES[finding.measure]} in {_percent(value)} of rows (usually {_percent(usual)})"


def _where_usual(rows: float) -> str:
    return "where 1 is usual" if round(rows) == 1 else f"where about {rows:,.0f} are usual"


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.01 else f"{share:.0%}"


def _ratio(ratio: float) -> str:
    """No more exact than a day's noise allows, so that a change of unit reads as one."""
    times = max(ratio, 1 / ratio)
    if 1 / 8 < ratio < 1.95:
        return f"about {ratio:.0%} of"
    rounded = float(f"{times:.{1 if times >= 8 else 2}g}")
    power = 10 ** (len(f"{times * 1.25:.0f}") - 1)
    rounded = power if 0.8 <= times / power <= 1.25 else rounded
    shown = f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"
    return f"about {shown} times" if ratio > 1 else f"about 1/{shown} of"
