"""A record that belongs to another is hidden and erased with it, even if its writer says nothing of that."""

import pytest

from tests.support.stores import everything_in
from watchkeep import NotFound
from watchkeep.core.ids import position_of
from watchkeep.core.kinds import AnnotationRecord
from watchkeep.core.session import Session


@pytest.mark.parametrize("hidden_by", [{"about": "db:payroll"}, {"domain": "hr"}])
def test_a_bare_remark_follows_its_parent(local, target, hidden_by):
    local.graph.put("db:payroll", domain="hr")
    note = local.remember("Salaries go up in May", **hidden_by)
    session = local._transport.session
    remark = session.commit(
        lambda tx: tx.append(AnnotationRecord(target=position_of(note.id), verdict="disputed", text="xylophone"))
    )

    def read_by(domain):
        with Session(session.store, session.principal.narrowed("ada", "operator", [domain])).read() as view:
            return view.record(remark.id).text

    assert read_by("hr") == "xylophone"
    with pytest.raises(NotFound):
        read_by("sales")
    local.erase(note.id, reason="asked")
    assert b"xylophone" not in everything_in(target)
