"""Users and what is theirs. A user is an entity `user:NAME`, and a memory about one is personal."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from watchkeep.core.inputs import listed
from watchkeep.core.view import View
from watchkeep.graph.entities import ENTITY_ID, find, resolve

_PREFIX = "user:"
# In a namespace, these stand before a user's name.
_USER_LABELS = ("users", "user")
# LangGraph's guides put these on either side of the name.
_TOPIC_LABELS = ("memories", "memory", "preferences", "profile", "profiles")
# These sort memories, and are nobody's name.
_SORTS = (*_TOPIC_LABELS, *_USER_LABELS, "facts", "notes", "semantic", "episodic", "procedural", "episodes", "triples")


def is_user(entity_id: str) -> bool:
    return entity_id.startswith(_PREFIX) and bool(ENTITY_ID.fullmatch(entity_id))


def name_of(user: str) -> str:
    return user.removeprefix(_PREFIX)


def users_of(view: View, entities: Iterable[int]) -> set[int]:
    """The users among these entities."""
    view.names.fetch(numbers := list(entities))
    return {entity for entity in numbers if is_user(view.names.text(entity))}


def resolve_known(view: View, names: str | Sequence[str]) -> list[int]:
    """Like `resolve_all`, but a user of whom nothing is known yet is left out, and is no error."""
    found = (find(view, name) if is_user(name) else resolve(view, name) for name in listed(names))
    return list(dict.fromkeys(filter(None, found)))


def owner_of_item(namespace: Sequence[str], key: str | None = None) -> str | None:
    """The id of the user to whom a key-value item belongs, going by the usual ways to name a namespace."""
    if spelt_out := next(filter(is_user, namespace), None):
        return spelt_out
    for label, name in pairwise([*namespace, key] if key else namespace):
        if label in _USER_LABELS and name not in _TOPIC_LABELS:
            return _PREFIX + name
    # A namespace narrows from left to right, so in ("acme", "memories", "bob") the first is a tenant.
    for label, name in (*pairwise(namespace), *pairwise(reversed(namespace))):
        if label in _TOPIC_LABELS and name not in _SORTS:
            return _PREFIX + name
    return None
