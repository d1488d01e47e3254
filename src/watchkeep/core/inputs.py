"""The types of operations' arguments, each with its checks."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationError

from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.time import parse_time

T = TypeVar("T")

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-zA-Z]+)")
_DURATION_UNITS = {
    spelling: length
    for spellings, length in {
        "s sec secs second seconds": timedelta(seconds=1),
        "m min mins minute minutes": timedelta(minutes=1),
        "h hr hrs hour hours": timedelta(hours=1),
        "d day days": timedelta(days=1),
        "w wk wks week weeks": timedelta(weeks=1),
        "mo month months": timedelta(days=365.25 / 12),
        "y yr yrs year years": timedelta(days=365.25),
    }.items()
    for spelling in spellings.split()
}


def check_name(name: str) -> str:
    if len(name) > limits.NAME_CHARACTERS:
        raise InvalidInput(f"an id or name has at most {limits.NAME_CHARACTERS} characters; this one has {len(name):,}")
    if not (name := name.strip()):
        raise InvalidInput("an id or name cannot be empty")
    if _CONTROL.search(name):
        raise InvalidInput(f"{name!r:.80} holds a line break or another control character")
    return unicodedata.normalize("NFC", name)


def check_size(text: str) -> str:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InvalidInput("the text is not valid Unicode") from None
    if size > limits.TEXT_BYTES:
        raise InvalidInput(f"the limit is {limits.TEXT_BYTES // limits.KIB} KiB; this text has {size:,} bytes")
    return text


def check_text(text: str) -> str:
    if not check_size(text).strip():
        raise InvalidInput("the text is empty")
    return text


def check_payload(payload: str | bytes) -> str | bytes:
    size = len(payload.encode(errors="replace") if isinstance(payload, str) else payload)
    if size > limits.PAYLOAD_BYTES:
        raise InvalidInput(f"the limit is {limits.PAYLOAD_BYTES // limits.MIB} MiB; this payload has {size:,} bytes")
    return payload


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(limits.NESTING_DEPTH + 1):
        # By identity, so that a value which holds itself twice does not double at each level.
        containers = {id(item): item for item in level if isinstance(item, Mapping | list | tuple)}.values()
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, Mapping) else item)]
    raise InvalidInput(f"the limit is {limits.NESTING_DEPTH} levels of nesting")


def check_json(value: object) -> Any:
    check_depth(value)
    try:
        return json.loads(check_size(json.dumps(value, allow_nan=False, ensure_ascii=False)))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"not a JSON value: {error}") from None


def parse_duration(duration: object) -> timedelta:
    """Read a timedelta, a number of seconds, or text such as "90s", "5m", "12h", "30d", "2w", "6 months" or "1y"."""
    try:
        if isinstance(duration, str) and (match := _DURATION.fullmatch(duration.strip())):
            duration = _in_units(*match.groups()) if match[2].lower() in _DURATION_UNITS else duration
        elif isinstance(duration, int | float) and not isinstance(duration, bool):
            duration = timedelta(seconds=duration)
    except (OverflowError, ValueError):
        pass
    if isinstance(duration, timedelta) and timedelta(0) <= duration <= timedelta(days=365_000):
        return duration
    raise InvalidInput(f"{duration!r:.80} is not a length of time; write it as 90s, 5m, 12h, 30d, 2w, 6mo or 1y")


def _in_units(count: str, unit: str) -> timedelta:
    if unit == "M":
        raise InvalidInput(f"{count}M is ambiguous: it could be minutes or months; write {count}min or {count}mo")
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", count):
        whole = count.replace(".", "")
        raise InvalidInput(
            f"{count}{unit} is ambiguous: the point may mark thousands; write {whole}{unit} or {count}0{unit}"
        )
    length = _DURATION_UNITS[unit.lower()]
    # Months and years vary, so they are taken at their mean length, to the nearest day.
    days = float(count) * length / timedelta(days=1)
    return timedelta(days=round(days)) if length > timedelta(weeks=1) else float(count) * length


def listed(names: str | Sequence[str]) -> Sequence[str]:
    """One name or several, as several."""
    return (names,) if isinstance(names, str) else names


def explain(error: ValidationError) -> InvalidInput:
    """The first of pydantic's complaints, as one line that names the argument."""
    first = error.errors(include_url=False)[0]
    where = ".".join(str(step)[:80] for step in first["loc"] if not (isinstance(step, str) and "[" in step))
    messages = {"extra_forbidden": "not understood", "missing": "required"}
    message = messages.get(first["type"], first["msg"].removeprefix("Value error, "))
    return InvalidInput(f"{where}: {message}" if where else message)


def checked(check: Callable[[Any], T]) -> Callable[[Any], T]:
    """A check that raises InvalidInput as a validator, so that pydantic adds the argument's name."""

    def validate(value: Any) -> T:
        try:
            return check(value)
        except InvalidInput as error:
            raise ValueError(str(error)) from None

    return validate


def _check_known_at(known_at: object) -> int | datetime:
    return known_at if isinstance(known_at, int) and not isinstance(known_at, bool) else parse_time(known_at)


def check_names(names: object) -> tuple[str, ...]:
    items = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str | Mapping) else (names,)
    if not all(isinstance(item, str) for item in items):
        raise InvalidInput("expected an id or name, or a list of them")
    return tuple(dict.fromkeys(check_name(str(item)) for item in items))


Name = Annotated[str, AfterValidator(checked(check_name))]
Names = Annotated[str | Sequence[str], PlainValidator(checked(check_names), json_schema_input_type=str | list[str])]
Text = Annotated[str, AfterValidator(checked(check_text))]
Payload = Annotated[str | bytes, AfterValidator(checked(check_payload))]
When = Annotated[datetime | date | str, PlainValidator(checked(parse_time), json_schema_input_type=datetime)]
KnownAt = Annotated[
    int | datetime | date | str, PlainValidator(checked(_check_known_at), json_schema_input_type=int | datetime)
]
Duration = Annotated[
    timedelta | float | str, PlainValidator(checked(parse_duration), json_schema_input_type=float | str)
]
JsonValue = Annotated[Any, BeforeValidator(checked(check_json))]
Fraction = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1, lt=2**31)]


# A secret is named by reference, as `env:NAME` or `file:PATH`. It is read at use, and never enters the log.


def is_reference(text: str) -> bool:
    scheme, _, rest = text.partition(":")
    return scheme in ("env", "file") and bool(rest.strip()) and "\0" not in rest


def _check_reference(text: str) -> str:
    if not is_reference(text):
        raise ValueError("a secret is never stored; name it as env:NAME or file:PATH")
    return text


Reference = Annotated[str, AfterValidator(_check_reference)]


def reveal(text: str) -> str:
    """What a reference names. Any other text is returned as it is."""
    if not is_reference(text):
        return text
    scheme, _, name = text.partition(":")
    try:
        secret = os.environ.get(name, "") if scheme == "env" else Path(name).expanduser().read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"cannot read {text}: {getattr(error, 'strerror', 'it is not text')}") from None
    if not secret.strip():
        raise Unavailable(f"{text} is empty or not set")
    return secret.strip()


if TYPE_CHECKING:
    ModelOrDict: TypeAlias = T | Mapping[str, Any]
else:

    class ModelOrDict:
        """Lets a type checker accept a dictionary of a model's fields. Validation turns that into the model."""

        def __class_getitem__(cls, model: type) -> type:
            return model
