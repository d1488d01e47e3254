import pytest

from watchkeep import Forbidden, NotFound


def test_an_agent_cannot_reach_an_item_by_its_record_id(mem):
    owner, other = (mem.acting_as(name, role="agent") for name in ("assistant", "other"))
    item = owner.items.put(["users", "ana"], "diet", {"allergy": "nuts"}, text="allergic to nuts", ttl="1h").id
    for reach in (
        other.note,
        other.history,
        other.why,
        lambda record: other.annotate(record, "disputed"),
        lambda record: other.remember("so I hear", evidence=record),
    ):
        with pytest.raises((NotFound, Forbidden)):
            reach(item)
    assert mem.note(item).status == "observed"
    assert owner.items.refresh(item).id
    assert owner.items.get(["users", "ana"], "diet").item.value == {"allergy": "nuts"}


def test_only_an_item_can_be_refreshed(mem):
    with pytest.raises(NotFound, match="no item"):
        mem.items.refresh(mem.remember("a plain note").id)
