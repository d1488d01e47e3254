"""Asking a model at an OpenAI-compatible endpoint for JSON."""

from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, Field

from watchkeep.model.errors import Unavailable
from watchkeep.model.inputs import Name
from watchkeep.model.results import Written
from watchkeep.store.settings import Setting
from watchkeep.watch.monitors.references import Reference, reveal

if TYPE_CHECKING:
    import httpx2

M = TypeVar("M", bound=BaseModel)

Url = Annotated[Name, Field(pattern=r"^https?://[^@\s]+$")]

# A small model needs both. OpenAI's reasoning models refuse both, and are asked again without.
_SAMPLING = {"temperature": 0, "max_tokens": 1_000}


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


def ask(model: LanguageModel, instructions: str, passage: str, answer: type[M]) -> M:
    """Any fault is `Unavailable`, with a message that repeats nothing of the passage or the reply."""
    schema = {"name": answer.__name__, "schema": answer.model_json_schema(), "strict": True}
    body: dict[str, Any] = {
        "model": model.model,
        "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": passage}],
        "response_format": {"type": "json_schema", "json_schema": schema},
    }
    response = _post(model, body | _SAMPLING)
    if response.status_code == HTTPStatus.BAD_REQUEST and any(name in response.text for name in _SAMPLING):
        response = _post(model, body)
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        wait = response.headers.get("Retry-After", "")
        raise Busy(int(wait[:5]) if wait.isdecimal() else 0)
    if not response.is_success:
        raise Unavailable(f"the model's endpoint answered {response.status_code}")
    try:
        return answer.model_validate_json(response.json()["choices"][0]["message"]["content"], extra="ignore")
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
