"""The day that a sentence names, such as "in July" or "two weeks ago", as its speaker meant it."""

import re
from calendar import monthrange
from datetime import date, timedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = {"a": 1, "one": 1, "a couple of": 2, "two": 2, "a few": 3, "three": 3, "four": 4, "five": 5, "six": 6}
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\b"
)
_EDGE = r"(?:(?P<edge>end|start|beginning|middle|mid|early|late)(?: of)?[ -])"
_YEAR = r"(?:,? (?P<year>(?:19|20)\d\d)| (?P<which_year>last|this|next) year)?"
_FORMS = [
    re.compile(rf"\b(?:{form})\b", re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})-(?P<number>\d\d)-(?P<day>\d\d)",
        r"(?P<day>\d\d?)\.(?P<number>\d\d?)\.(?P<year>\d{4})",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)? (?:of )?(?P<month>{_MONTH}){_YEAR}",
        rf"(?P<month>{_MONTH}) (?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)?\b{_YEAR}",
        rf"(?:{_EDGE}|(?:in|since|from|of|effective|starting|last|this|next) )"
        rf"(?:(?P<month>{_MONTH})|Q(?P<quarter>[1-4])){_YEAR}",
        rf"(?:{_EDGE}(?:the |this )?|(?=last|next|this))(?P<which>last |next |this )?(?P<period>week|month|quarter"
        r"|year)",
        rf"(?P<count>\d\d?|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s? (?:ago|back)",
        rf"(?P<ahead>in) (?P<count>\d\d?|{'|'.join(_COUNTS)}) (?P<unit>day|week|month)s?",
        r"(?:in|since) (?P<year>(?:19|20)\d\d)",
        rf"(?P<near>yesterday|today|tomorrow|{'|'.join(_WEEKDAYS)})",
    )
]


def day_named(words: str, today: date, *, ahead: bool) -> date | None:
    """A period gives its first day, or its last for "the end of". With no year it is the last, or `ahead` the next."""
    for form in _FORMS:
        if found := form.search(words):
            try:
                return _day(
                    {name: text.lower().strip() for name, text in found.groupdict().items() if text}, today, ahead
                )
            except (ValueError, OverflowError):
                return None
    return None


def full_date_in(words: str) -> date | None:
    """The first that is written with its day, month and year, so that it means the same whenever it is read."""
    dates = (found[0] for form in _FORMS[:4] for found in form.finditer(words) if found["year"])
    return next(filter(None, (day_named(text, date.min, ahead=False) for text in dates)), None)


def _day(said: dict[str, str], today: date, ahead: bool) -> date:
    if near := said.get("near"):
        if near not in _WEEKDAYS:
            return today + timedelta(("yesterday", "today", "tomorrow").index(near) - 1)
        gap = _WEEKDAYS.index(near) - today.weekday()
        return today + timedelta(gap % 7 if ahead else -(-gap % 7))
    if count := said.get("count"):
        days = (_COUNTS.get(count) or int(count)) * _DAYS_IN[said["unit"]]
        return today + timedelta(days if "ahead" in said else -days)
    edge, steps = said.get("edge"), {"last": -1, "next": 1}
    if period := said.get("period"):
        step = steps.get(said.get("which", ""), 0)
        if not step and not edge:
            return today
        if period == "week":
            return today + timedelta(7 * step - today.weekday() + (4 if edge == "end" else 0))
        months = {"month": 1, "quarter": 3, "year": 12}[period]
        year, month = divmod(((today.year * 12 + today.month - 1) // months + step) * months, 12)
        day = _within(year, month + 1, months, edge)
        # In January, "left at the end of the year" means the one before.
        return _within(year, month + 1, months, None) - timedelta(1) if day > today and not ahead and not step else day
    return _in_calendar(said, today, ahead)


def _in_calendar(said: dict[str, str], today: date, ahead: bool) -> date:
    months = 3 if "quarter" in said else 1
    if "month" in said:
        month = _MONTHS.index(said["month"][:3]) + 1
    else:
        month = 3 * int(said["quarter"]) - 2 if "quarter" in said else int(said.get("number", 1))

    def in_year(year: int, edge: str | None = said.get("edge")) -> date:
        return date(year, month, int(said["day"])) if "day" in said else _within(year, month, months, edge)

    if "year" in said:
        return in_year(int(said["year"]))
    if which := said.get("which_year"):
        return in_year(today.year + ("last", "this", "next").index(which) - 1)
    if ahead:
        # News can lag behind the present tense: "as of 1 September she is our CFO" may be said on the 14th.
        years = (today.year - 1, today.year, today.year + 1)
        return in_year(next(year for year in years if in_year(year, "end") > today - timedelta(90)))
    return in_year(today.year - (in_year(today.year, None) > today))


def _within(year: int, month: int, months: int, edge: str | None) -> date:
    if edge == "end":
        return date(year, month + months - 1, monthrange(year, month + months - 1)[1])
    return date(year, month, {"mid": 15, "middle": 15, "late": 20}.get(edge or "", 1))
