import pytest


@pytest.mark.parametrize(
    ("name", "written", "found"),
    [
        ("Müller GmbH & Co. KG", "The Müller contract", True),
        ("Müller GmbH", "Mueller's contract", True),
        ("Müller GmbH", "The contract of Muller GmbH", True),
        ("Acme, Inc.", "The Acme contract", True),
        ("The Harbour Company Ltd", "The Harbour contract", True),
        ("Société Rhône S.A.", "The Societe Rhone contract", True),
        ("Target Corp", "The contract is our target", False),
        ("Müller GmbH", "The contract is with Anna Müller", False),
        ("Müller GmbH", "Dr. Müller has the contract", False),
    ],
)
def test_a_firm_is_named_without_its_legal_form_or_accents(local, name, written, found):
    local.graph.put("account:a1", name=name)
    local.remember("They pay late.", about="account:a1")
    assert bool(local.recall(written).hits) == found
