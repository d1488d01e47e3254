"""A mapped column of numbers stays one."""

import pytest

import watchkeep


def test_a_figure_as_text_does_not_replace_a_number(local, clock, tmp_path):
    (tmp_path / "deals.csv").write_text("Id,Amount\nD1,240000\n")
    mapping = {"type": "deal", "key": "Id", "values": {"amount": {"column": "Amount", "type": "number"}}}
    local.import_file(tmp_path / "deals.csv", mapping=mapping)
    clock.advance(days=1)
    for text in ("225,000", "$225k", "225 000 EUR", "225000"):
        with pytest.raises(watchkeep.InvalidInput, match="is a number, now 240000"):
            local.graph.state("deal:D1", "amount", value=text)
    local.graph.state("deal:D1", "amount", value=225_000)
    assert [fact.value for fact in local.graph.facts("deal:D1", "amount")] == [225_000]
