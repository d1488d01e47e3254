"""How notices are scored, how high a score must be for anything to happen, and where messages link to."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from watchkeep.core.inputs import Fraction, Name
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.view import View

Factor = Literal["criticality", "use_cases", "consumers", "size", "history"]
Weight = Annotated[float, Field(ge=0, le=1000)]


class WatchSettings(Model):
    weights: dict[Factor, Weight] = {
        "criticality": 0.25,
        "use_cases": 0.25,
        "consumers": 0.15,
        "size": 0.2,
        "history": 0.15,
    }
    """A score is the mean of the factors under these weights."""
    notify_from: Fraction = 0.3
    """A notice that scores less is listed, but nobody is told and nothing is proposed. An alert always counts."""
    incident_from: Fraction = 0.6
    """From this score an incident is proposed."""
    group_wait: timedelta = timedelta(seconds=15)
    """How long a new alert waits for others from the same fault, before anything is done about it."""
    recovery_wait: timedelta = timedelta(minutes=10)
    """How long trouble must stay away before its recovery is told. If it is back sooner, it is the same trouble."""
    console_url: Name | None = None
    """Messages link to their notice under it."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not any(self.weights.values()):
            raise ValueError("at least one weight must be above 0")
        if self.console_url and not re.fullmatch(r"https?://[^\s<>|@?#]+", self.console_url):
            raise ValueError("console_url starts with http:// or https://, and has no password, query or space")
        return self


SETTINGS = Setting("watch", WatchSettings)


def watch_settings(view: View) -> WatchSettings:
    return SETTINGS.get(view) or WatchSettings()
