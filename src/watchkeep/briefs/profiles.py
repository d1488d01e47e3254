"""Profiles say which relations matter for a kind of task, and how far back "recent" goes."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import Field, model_validator

from watchkeep.core.errors import NotFound
from watchkeep.core.inputs import Name
from watchkeep.core.results import Model, Written
from watchkeep.core.settings import Setting
from watchkeep.core.view import View
from watchkeep.graph.queries import words_of
from watchkeep.graph.records import DEPENDS_ON

GENERAL = "general"
_TECHNICAL = words_of("service model source seed snapshot exposure metric job dataset db table host component api")
TECHNICAL_TYPES = frozenset(_TECHNICAL)
"""Those who work with such things know them by their ids."""


class ProfileRoute(Model):
    """One way out from the anchors."""

    predicates: list[Name] = []
    """An empty list follows every predicate."""
    direction: Literal["upstream", "downstream", "both"] = "both"
    """Upstream goes from a fact's subject to its object."""
    hops: Annotated[int, Field(ge=1, le=10)] = 1
    weight: Annotated[float, Field(gt=0, le=1)] = 0.7
    """The share of an entity's importance that passes to its neighbour."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        """A route may be written as `str` shows it, and its last fields may be left out."""
        if not isinstance(given, str):
            return given
        predicates, *rest = given.split(":", 3)
        named = [] if predicates == "*" else predicates.split(",")
        return {"predicates": named, **dict(zip(("direction", "hops", "weight"), rest, strict=False))}

    def __str__(self) -> str:
        return f"{','.join(self.predicates) or '*'}:{self.direction}:{self.hops}:{self.weight}"

    def follows(self, predicate: str) -> bool:
        return not self.predicates or predicate in self.predicates


class Profile(Written):
    name: str
    routes: list[ProfileRoute]
    recent_days: int = 365
    """What ended or changed longer ago than this is left to the archive."""
    types: list[str] = []
    """It is chosen for anchors of these types."""
    words: list[str] = []
    """It is chosen for tasks with these words."""


class RemovedProfile(Profile):
    """A profile as it was before its removal."""


_LINEAGE = [
    ProfileRoute(predicates=[DEPENDS_ON], direction="upstream", hops=6, weight=0.85),
    ProfileRoute(predicates=[DEPENDS_ON], direction="downstream", hops=3, weight=0.6),
]
_SHIPPED = [
    Profile(
        name="incident",
        routes=[*_LINEAGE, ProfileRoute(weight=0.7)],
        recent_days=30,
        types=_TECHNICAL,
        words=words_of("incident outage alert down failing failed failure errors slow latency stale broken debug"),
    ),
    Profile(
        name="account",
        routes=[ProfileRoute(hops=2, weight=0.8)],
        # A renewal looks back over a yearly contract, and a little before it.
        recent_days=400,
        types=words_of("account customer client company contract deal opportunity contact"),
        words=words_of("renewal renew upsell churn negotiate quote pricing discount"),
    ),
    Profile(name=GENERAL, routes=[*_LINEAGE, ProfileRoute(hops=2, weight=0.7)]),
]

DEFINED = Setting("brief_profiles", Profile)


def all_profiles(view: View) -> dict[str, Profile]:
    """The user's own come first, and one with a shipped profile's name takes its place."""
    defined = DEFINED.all(view)
    return defined | {profile.name: profile for profile in _SHIPPED if profile.name not in defined}


def choose_profile(view: View, name: str | None, task: str, types: Collection[str]) -> Profile:
    """The one named, else the one that best suits the anchors' types and the task's words."""
    profiles = all_profiles(view)
    if name is not None:
        if name not in profiles:
            raise NotFound(f"there is no profile {name!r}; the profiles are {', '.join(profiles)}")
        return profiles[name]
    words = set(words_of(task))

    def fit(profile: Profile) -> float:
        return 1.5 * any(kind in types for kind in profile.types) + len(words.intersection(profile.words))

    best = max(profiles.values(), key=fit)
    return best if fit(best) else profiles[GENERAL]
