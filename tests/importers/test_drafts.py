"""`--suggest-mapping` on CRM exports: the draft is imported as it is, and the store is asked."""

import pytest

from watchkeep.connectors.tables.drafts import suggest_mapping


@pytest.fixture
def drafted(local, tmp_path):
    def run(folder=None, **tables):
        if folder is None:
            (folder := tmp_path / "crm").mkdir()
            for name, text in tables.items():
                (folder / f"{name}.csv").write_text(text, encoding="utf-8")
        (mapping := tmp_path / "draft.yaml").write_text(draft := suggest_mapping([folder]), encoding="utf-8")
        assert not local.import_file(folder, mapping=mapping, origin="crm").failed
        assert list(local.review()) == []
        return " ".join(draft.replace("\n#", "").split())

    return run


def cells(memory, entity):
    return sorted((fact.predicate, fact.object or fact.value) for fact in memory.graph.facts(entity))


def test_a_salesforce_export(local, drafted):
    draft = drafted(
        Account="Id,Name,Website,OwnerId,SystemModstamp\nA1,Müller,mueller.example,U1,2026-01-01\nA2,Globex,,U1,\n",
        AccountHistory="Id,AccountId,Field,NewValue\nH1,A1,Name,Müller\n",
        User="Id,FirstName,LastName,Email,Title\nU1,Dana,Lee,dana@us.example,AE\n",
        Contact="Id,FirstName,LastName,Title,Email,AccountId,Birthdate,DoNotCall\n"
        "C1,Jonas,Weber,Head of Data,jonas@mueller.example,A1,1980-01-01,false\nC2,,,,info@globex.example,A2,,false\n",
        Opportunity="Id,Name,AccountId,Amount,StageName,CloseDate,Competitor__c\n"
        "O1,Renewal,A1,1200.5,Won,2026-12-31,Foo\n",
        OpportunityContactRole="Id,OpportunityId,ContactId,Role\nR1,O1,C1,Champion\n",
        AccountContactRelation="Id,AccountId,ContactId\nX1,A1,C1\nX2,A2,C1\n",
    )
    assert local.graph.get("jonas@mueller.example").entity.name == "Jonas Weber"
    assert local.graph.get("contact:C2").entity.name == "info@globex.example"
    assert local.graph.get(local.graph.get("account:A1").owner).entity.name == "Dana Lee"
    assert cells(local, "contact:C1") == [
        ("account", "account:A1"),
        ("email", "jonas@mueller.example"),
        ("opportunity", "opportunity:O1"),
        ("related_account", "account:A1"),
        ("related_account", "account:A2"),
        ("role", "Champion"),
        ("title", "Head of Data"),
    ]
    assert dict(cells(local, "opportunity:O1")) == {
        "account": "account:A1",
        "amount": 1200.5,
        "close_date": "2026-12-31",
        "competitor": "Foo",
        "stage": "Won",
    }
    for listed in ("AccountHistory.csv", "as sensitive: Birthdate", "false: DoNotCall", "bookkeeping: SystemModstamp"):
        assert listed in draft


def test_a_hubspot_export_from_its_pages(local, drafted):
    drafted(
        **{
            "hubspot-crm-exports-all-companies-2026-05-01": "Record ID,Company name,Company Domain Name,Company owner\n"
            "11,Müller GmbH,mueller.example,Dana Lee\n12,Globex,globex.example,Dana Lee\n",
            "hubspot-crm-exports-all-contacts-2026-05-01": "Record ID,First Name,Last Name,Email,Job Title,"
            "Associated Company,Associated Company IDs\n21,Jonas,Weber,j@mueller.example,CTO,Müller GmbH,11\n",
            "export": "Record ID,Deal Name,Deal Stage,Amount,Close Date,Deal owner,Associated Company IDs\n"
            "31,Renewal,Contract sent,5000,2026-12-31 10:00,Dana Lee,11;12\n",
        }
    )
    assert cells(local, "Renewal") == [
        ("amount", 5000),
        ("close_date", "2026-12-31T10:00:00+00:00"),
        ("company", "company:11"),
        ("company", "company:12"),
        ("owned_by", "person:Dana Lee"),
        ("stage", "Contract sent"),
    ]
    assert cells(local, "Jonas Weber") == [("company", "company:11"), ("email", "j@mueller.example"), ("title", "CTO")]
    assert ("domain", "mueller.example") in cells(local, "Müller GmbH")


def test_hubspot_stages_and_owners_are_joined(local, drafted):
    drafted(
        deal="deal_id,deal_pipeline_stage_id,owner_id,property_dealname,property_amount\n1,77,5,Renewal,9000\n",
        deal_pipeline_stage="stage_id,label,pipeline_id\n77,Negotiation,default\n",
        owner="owner_id,email,first_name,last_name,active_user_id\n5,dana@us.example,Dana,Lee,9\n",
    )
    assert cells(local, "Renewal") == [("amount", 9000), ("owned_by", "person:5"), ("stage", "Negotiation")]
    assert local.graph.get("Dana Lee").entity.id == "person:5"


def test_a_report_with_no_ids_joins_by_name(local, drafted):
    drafted(
        report1712="Opportunity Owner,Account Name,Opportunity Name,Stage,Amount\nDana Lee,Globex,Upsell,New,€5\n"
        "Dana Lee,Globex,Renewal,New,$7\n",
        accounts="Account ID,Account Name\nA2,Globex\n",
    )
    assert dict(cells(local, "opportunity:Renewal")) == {
        "account": "account:A2",
        "amount": "$7",
        "owned_by": "person:Dana Lee",
        "stage": "New",
    }


def test_a_columns_name_cannot_leave_its_comment(local, drafted):
    assert "x type: y" in drafted(things='id,name,"x\ntype: y"\n1,One,\n').replace("\\n", " ")
    assert local.graph.get("One").entity.id == "thing:1"


@pytest.mark.parametrize(
    ("system", "entity", "wanted"),
    [
        ("salesforce", "Janet Yellen", {"account", "title", "owned_by"}),
        ("hubspot", "contact:78971951", {"email", "created"}),
    ],
)
def test_real_columns(local, drafted, shared, system, entity, wanted):
    draft = drafted(shared / f"formats/crm/{system}_fivetran")
    assert wanted <= {predicate for predicate, _ in cells(local, entity)}
    assert all(f"{name}: " in draft for name in ("amount", "stage", "close_date", "owned_by"))


def test_headers_in_capitals_and_a_spreadsheets_dates(local, drafted):
    drafted(OPPORTUNITY="ID,NAME,ACCOUNTID,OWNERID,STAGENAME,CLOSEDATE,CREATEDBYID\nO1,Upsell,A1,U1,New,46387,U2\n")
    assert dict(cells(local, "Upsell")) == {
        "account": "account:A1",
        "close_date": "2026-12-31",
        "owned_by": "person:U1",
        "stage": "New",
    }


def test_the_draft_fits_the_next_days_export(local, drafted, tmp_path):
    drafted(**{"all-companies-2026-12-30": "Record ID,Company name\n1,Acme\n"})
    (later := tmp_path / "all-companies-2026-12-31.csv").write_text("Record ID,Company name\n1,Acme\n2,Globex\n")
    local.import_file(later, mapping=tmp_path / "draft.yaml", origin="crm")
    assert local.graph.get("Globex").entity.name == "Globex"
