"""Which predicates hold one value at a time."""

from watchkeep.core.errors import Conflict
from watchkeep.core.results import Written
from watchkeep.core.settings import Setting
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

DEPENDS_ON = "depends_on"
OWNED_BY = "owned_by"

_BUILT_IN = {DEPENDS_ON: False, OWNED_BY: True}


class Predicate(Written):
    name: str
    single: bool


_DECLARED = Setting("predicates", Predicate)


def is_single(view: View, predicate: str) -> bool:
    if predicate in _BUILT_IN:
        return _BUILT_IN[predicate]
    declared = _DECLARED.get(view, predicate)
    return declared is not None and declared.single


def single_predicates(view: View) -> list[str]:
    declared = {name: predicate.single for name, predicate in _DECLARED.all(view).items()}
    return sorted(name for name, single in (declared | _BUILT_IN).items() if single)


def declare_predicate(tx: Writer, name: str, *, single: bool) -> Predicate:
    predicate = Predicate(name=name, single=single)
    if name not in _BUILT_IN:
        _DECLARED.put(tx, predicate, name)
    elif single != _BUILT_IN[name]:
        raise Conflict(f"{name} is built in, and holds {'one value' if _BUILT_IN[name] else 'many values'}")
    return predicate
