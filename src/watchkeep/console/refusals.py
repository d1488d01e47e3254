"""A form that was not carried out: why, in the page's own words, and which field that is about."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.datastructures import FormData

from watchkeep.core.errors import InvalidInput, WatchkeepError

# Messages name an argument as Python and the command line do. These are the labels of the same things here.
_LABELS = {
    "--about": "Entity of a series",
    "--date-format": "Date format",
    "--decimal": "Decimal mark",
    "--encoding": "Encoding",
    "--end-missing": "End what is missing",
    "--format": "Format",
    "--mapping": "Mapping",
    "--option": "Options",
    "console_url": "This console’s URL",
    "max_age": "Stale after",
    "updated_column": "Its column of update times",
    "valid_to": "Holds until",
}
_REWORDINGS = {
    r"look again, or overrule that with seen=\d+ \(--seen \d+\)": "this page now shows that, so decide again",
    r" \(--confirm, or confirm=True\)": " below",
    r"--suggest-mapping": "“Draft a mapping”",
    r"\bpass (?=“)": "set ",
}
_PLUMBING = {"csrf", "do", "item", "seen", "once", "sure", "verdict", "record", "version", "agreed", "resumed", "token"}


class Question(InvalidInput):
    """A refusal that its sender can overrule, by ticking `answer` and sending the form again."""

    def __init__(self, message: str, *, answer: str, about: str) -> None:
        super().__init__(message)
        self.answer = answer
        self.about = about
        """What was typed. The tick holds for that alone."""


@contextmanager
def asking(kind: type[WatchkeepError], beginning: str, *, answer: str, about: str) -> Iterator[None]:
    """Turn an operation's refusal that begins in this way into a Question."""
    try:
        yield
    except kind as error:
        if not str(error).startswith(beginning):
            raise
        raise Question(str(error), answer=answer, about=about) from None


@dataclass
class Refusal:
    form: FormData
    message: str
    field: str | None = None
    question: Question | None = None
    shown: bool = False
    """A form or a field on the page has shown the message."""
    refilled: bool = False
    """The form is still on the page, with what was typed."""

    @classmethod
    def of(cls, error: WatchkeepError, form: FormData) -> "Refusal":
        message, question = str(error), error if isinstance(error, Question) else None
        argument, _, complaint = message.partition(": ")
        if (name := argument.rpartition(".")[2]) in form and complaint:
            return cls(form, in_page_words(complaint), name, question)
        quoted = (
            name
            for name, value in typed_in(form).items()
            if any(repr(part.strip()) in message for part in (value, *value.split(",")))
        )
        return cls(form, in_page_words(message), next(quoted, None), question)

    def claim(self, field: str | None = None) -> bool:
        """Whether the message goes here: under its own field or, once no field has taken it, above the form."""
        if self.shown or field not in (None, self.field):
            return False
        self.shown = True
        return True

    def refill(self) -> FormData:
        self.refilled = True
        return self.form


def typed_in(form: FormData) -> dict[str, str]:
    return {name: value for name, value in form.items() if isinstance(value, str) and value and name not in _PLUMBING}


def in_page_words(message: str) -> str:
    """What the message quotes is the user's, and stays."""
    names = "|".join(_LABELS)
    message = re.sub(
        rf"(?<!\w)'[^']*'|`[^`]*`|(?<![\w-])(?:{names})(?![\w-])",
        lambda found: f"“{_LABELS[found[0]]}”" if found[0] in _LABELS else found[0],
        message,
    )
    for pattern, words in _REWORDINGS.items():
        message = re.sub(pattern, words, message)
    return message
