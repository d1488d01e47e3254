"""Dates, numbers and truth values as people write them. What is ambiguous is refused, never guessed."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache

from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import DAY, SECOND, micros

DATE_ORDERS = ("day-first", "month-first")

_EARLIEST, _LATEST = micros("0002-01-01"), micros("9999-01-01")
_EPOCH_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{2}|\d{4}|\d{6})(?:(?<=\d{14})\.?(\d{3}|\d{6})|\.0*)? ?(Z|[-+]\d\d:?\d\d)?")
_SPREADSHEET_DAY = re.compile(r"[2-6]\d{4}([.,]\d+)?")
_SPREADSHEET_EPOCH = micros("1899-12-30")
CURRENCY = re.compile("[$€£¥₹] ?")
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(\D|$))")
_NUMBER_WITH = {
    ".": re.compile(r"[-+]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?"),
}
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|\x00")
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)


class Ambiguous(InvalidInput):
    """The value can be read in two ways. This stops the whole file, since its other values are in doubt too."""


def read_time(value: object, date_format: str | None = None) -> int:
    if isinstance(value, date):
        return micros(value)
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    if date_format and date_format not in DATE_ORDERS:
        try:
            return micros(datetime.strptime(text, date_format))  # noqa: DTZ007
        except (ValueError, re.error):
            raise InvalidInput(f"{text!r:.80} does not match the date format {date_format}") from None
    if (compact := _from_compact(text)) is not None:
        return compact
    if _EPOCH_NUMBER.fullmatch(text):
        return _from_epoch(float(text))
    with suppress(InvalidInput):
        return micros(text)
    if _SPREADSHEET_DAY.fullmatch(text):
        return _SPREADSHEET_EPOCH + round(float(text.replace(",", ".")) * DAY / SECOND) * SECOND
    readings = date_readings(text)
    if not readings:
        raise InvalidInput(f"{value!r:.80} is not a date that can be read; write it as 2026-03-01T09:30:00Z")
    if date_format is None and len(set(readings.values())) > 1:
        raise Ambiguous(f"{text!r} could be day-first or month-first; pass --date-format day-first or month-first")
    if date_format and date_format not in readings:
        raise InvalidInput(f"{text!r} is not a {date_format} date")
    return readings[date_format] if date_format else next(iter(readings.values()))


@lru_cache(4096)
def date_readings(text: str) -> dict[str, int]:
    """The time that the text gives in each order of day and month that it allows."""
    from dateutil.parser import parse

    if len(text) > 64:
        return {}
    text = unicodedata.normalize("NFKC", text)
    # With day first, the library would read 2026/03/04 as year, day, month.
    leading = re.match(r"(?:[A-Za-z]+,? )?(\d{1,2})([-/.])\d{1,2}\2\d", text)
    readings = {}
    for order in DATE_ORDERS:
        day_first = bool(leading) and order == "day-first"
        with suppress(ValueError, ArithmeticError, InvalidInput):
            when = parse(text, default=datetime.min, dayfirst=day_first, tzinfos=_known_offset)  # noqa: DTZ901
            if when.year > 1000 and (not leading or int(leading[1]) == (when.day if day_first else when.month)):
                readings[order] = micros(when)
    return readings


def _known_offset(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(f"{name} names several time zones")
    return offset


def _from_compact(text: str) -> int | None:
    """A date and time with no separators, such as 202603140900."""
    if not (match := _COMPACT.fullmatch(text)):
        return None
    day, clock, fraction, zone = match.groups("")
    try:
        time = micros(f"{day}T{clock}{fraction and '.'}{fraction}{zone}")
    except InvalidInput:
        return None
    if len(clock) == 2 and not zone:
        # 2026031409 is also a Unix time in 2034. The one nearer to the present is meant.
        now = micros(datetime.now(UTC))
        return min(time, _from_epoch(float(text)), key=lambda reading: abs(reading - now))
    return time


def _from_epoch(number: float) -> int:
    """Seconds, or milli-, micro- or nanoseconds: only one of them gives a date between 1973 and 5138."""
    # These would be in the 1970s, or centuries ahead. They are compact dates with a short year or a mistake.
    if 1e11 <= number < 3.2e11 or 1e13 <= number < 1e14 or 1e16 <= number < 1e17:
        raise InvalidInput(f"{number:.0f} is no date like 202603140900, nor a likely Unix time; pass --date-format")
    scale = next((scale for scale in (1e6, 1e3, 1.0) if number * scale < 1e17), 1e-3)
    return round(number * scale)


def is_open_end(time: int) -> bool:
    return not _EARLIEST <= time < _LATEST


def read_number(value: object, decimal: str | None = None) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    readings = number_readings(str(value))
    if decimal is None and len(set(readings.values())) > 1:
        raise Ambiguous(f"{value!r} has either decimals or thousands; pass --decimal . or --decimal ,")
    number = readings.get(decimal) if decimal else next(iter(readings.values()), None)
    if number is None:
        raise InvalidInput(f"{value!r:.80} is not a finite number" + (f" with {decimal!r} decimals" * bool(readings)))
    return number


def number_readings(text: str) -> dict[str, float]:
    """The number that the text gives with each decimal mark that it allows."""
    text = _GROUPING.sub("", CURRENCY.sub("", unicodedata.normalize("NFKC", text)).strip().replace("−", "-"))
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text.strip("()").removesuffix("-")
    readings = {}
    for mark, grouping in ((".", ","), (",", ".")):
        if _NUMBER_WITH[mark].fullmatch(text):
            with suppress(ValueError):
                readings[mark] = float(text.replace(grouping, "").replace(mark, "."))
    return {mark: number for mark, number in readings.items() if math.isfinite(number)}


def plain_text(text: str) -> str:
    """Without what pasting and exporting leave unseen: no-break spaces, colour codes, NULs and split accents."""
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFC", _UNSEEN.sub("", text)).replace("\N{NO-BREAK SPACE}", " ")


def read_boolean(value: object) -> bool:
    if (truth := _TRUTH.get(str(value).casefold())) is None:
        raise InvalidInput(f"{value!r:.80} is neither true nor false")
    return truth


def finite(value: object) -> float | None:
    """A machine-written number, or None for anything else, NaN and the infinities included."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str | int | float) and not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    return None
