"""Asking a model at an OpenAI-compatible endpoint for JSON."""

import re
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, Field

from watchkeep.core.errors import Unavailable
from watchkeep.core.inputs import Name, Reference, reveal
from watchkeep.core.results import Written
from watchkeep.core.settings import Setting

if TYPE_CHECKING:
    import httpx2

M = TypeVar("M", bound=BaseModel)

Url = Annotated[Name, Field(pattern=r"^https?://[^@\s]+$")]

# A small model needs both. OpenAI's reasoning models refuse both, and are asked again without.
_SAMPLING = {"temperature": 0, "max_tokens": 1_000}
_REFUSED_SAMPLING = re.compile("temperature|max_tokens|maximum context length")
# Thinking counts against the cap, so a model that runs out is asked again with this one.
_THINKING_TOKENS = 16_000
# Some servers leave the thinking in the answer, and some models fence their JSON.
_WRAPPING = re.compile(r"\A(?:(?!\s*\{).*?</think>)?\s*(?:```(?:json)?)?|```\s*\Z", re.DOTALL)


class LanguageModel(Written):
    url: Url
    """The base of the API, such as http://localhost:11434/v1."""
    model: Name
    api_key: Reference | None = None
    timeout: float = 120


MODEL = Setting("extraction", LanguageModel)


class Busy(Unavailable):
    def __init__(self, seconds: int) -> None:
        super().__init__("the model's endpoint is rate-limited")
        self.seconds = seconds


class Declined(Unavailable):
    """Asking again would give the same."""


class _Part(BaseModel, defer_build=True):
    text: str = ""


class _Message(BaseModel, defer_build=True):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(BaseModel, defer_build=True):
    message: _Message = Field(default_factory=_Message)
    finish_reason: str | None = None


def ask(model: LanguageModel, instructions: str, passage: str, answer: type[M]) -> M:
    """Any fault is `Unavailable`, with a message that repeats nothing of the passage or the reply."""
    schema = {"name": answer.__name__, "schema": answer.model_json_schema(), "strict": True}
    body: dict[str, Any] = {
        "model": model.model,
        "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": passage}],
        "response_format": {"type": "json_schema", "json_schema": schema},
    }
    choice = _complete(model, body, _SAMPLING)
    if choice.finish_reason == "length":
        # At a temperature of 0 a thinking model tends to go round in circles.
        choice = _complete(model, body, {"max_tokens": _THINKING_TOKENS})
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise Declined("the model refused to read the text")
    content = choice.message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    try:
        return answer.model_validate_json(_WRAPPING.sub("", text), extra="ignore")
    except ValueError:
        if choice.finish_reason == "length":
            raise Declined("the model ran out of tokens; give it a longer context, or turn its thinking off") from None
        raise Unavailable("the model's answer was not the JSON that was asked for") from None


def _complete(model: LanguageModel, body: dict[str, Any], sampling: dict[str, int]) -> _Choice:
    response = _post(model, body | sampling)
    if response.status_code == HTTPStatus.BAD_REQUEST and _REFUSED_SAMPLING.search(response.text):
        response = _post(model, body)
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        wait = response.headers.get("Retry-After", "")
        raise Busy(int(wait[:5]) if wait.isdecimal() else 0)
    if response.status_code == HTTPStatus.BAD_REQUEST and "content_filter" in response.text:
        raise Declined("the endpoint's content filter refused the text")
    if not response.is_success:
        raise Unavailable(f"the model's endpoint answered {response.status_code}")
    try:
        return _Choice.model_validate(response.json()["choices"][0])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Unavailable("the model's answer was not the JSON that was asked for") from None


def _post(model: LanguageModel, body: dict[str, Any]) -> "httpx2.Response":
    import httpx2

    url = f"{model.url.rstrip('/')}/chat/completions"
    headers = {"Authorization": f"Bearer {reveal(model.api_key)}"} if model.api_key else {}
    try:
        return httpx2.post(url, json=body, headers=headers, timeout=model.timeout)
    except (httpx2.LocalProtocolError, httpx2.InvalidURL, UnicodeError):
        raise Unavailable("the model's URL or key has a character that HTTP does not allow") from None
    except httpx2.HTTPError as error:
        raise Unavailable(f"the model's endpoint did not answer ({type(error).__name__})") from None
