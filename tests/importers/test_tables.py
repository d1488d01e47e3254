"""Tables as people save them."""

import gzip
import unicodedata
from datetime import UTC, datetime

import pytest

import watchkeep
from tests.support.imports import edges, write
from watchkeep.connectors.tables.drafts import suggest_mapping
from watchkeep.core.time import micros
from watchkeep.feeds.samples import list_series, read_samples

CLEAN = "id,name,owner,discount,start\n007,Café Müller,ana,1234.5,2026-03-04\n008,Peña,bo,0.25,2026-03-25\n"
SEMICOLONS = "id;name;owner;discount;start\n007;Café Müller;ana;1.234,5;04.03.2026\n008;Peña;bo;0,25;25.03.2026\n"
MAPPING = {
    "type": "account",
    "key": "id",
    "name": "name",
    "references": {"owned_by": {"column": "owner", "type": "person"}},
    "values": {"discount": {"column": "discount", "type": "number"}},
    "valid_from": "start",
}
FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "code page": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": SEMICOLONS,
    "title": "Accounts, as of May\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "letter case": CLEAN.replace("id,name,owner", "ID, Name ,OWNER"),
    "month names": CLEAN.replace("2026-03-04", "4 Mar 2026").replace("2026-03-25", '"March 25, 2026"'),
    "month first": CLEAN.replace("2026-03-04", "3/4/2026").replace("2026-03-25", "3/25/2026"),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"'),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "totals": CLEAN + "Total,,,1234.75,\n",
}


def assert_accounts(memory):
    assert [(e.id, e.name) for e in memory.graph.entities("account")] == [
        ("account:007", "Café Müller"),
        ("account:008", "Peña"),
    ]
    discounts = [(fact.value, str(fact.valid_from.date())) for fact in memory.graph.facts(predicate="discount")]
    assert discounts == [(1234.5, "2026-03-04"), (0.25, "2026-03-25")]
    assert edges(memory, "owned_by") == [("account:007", "person:ana"), ("account:008", "person:bo")]


def series(memory):
    with memory._transport.session.read() as view:
        return {
            (view.names.text(s.entity), s.metric): read_samples(view, [s.entity], s.metric) for s in list_series(view)
        }


@pytest.mark.parametrize("target", ["sqlite"], indirect=True)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(local, tmp_path, form):
    local.import_file(write(tmp_path / "accounts.csv", FORMS[form]), mapping=MAPPING)
    assert_accounts(local)


def test_a_workbook_gives_the_same(local, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Accounts")
    for row in ["Accounts"], [], [None, *CLEAN.split()[0].split(",")]:
        sheet.append(row)
    sheet.append([None, "007", "Café Müller", "ana", 1234.5, datetime(2026, 3, 4, tzinfo=UTC).date()])
    sheet.append([None, "008", "Peña", "bo", 0.25, "25 March 2026"])
    book.save(tmp_path / "accounts.xlsx")
    local.import_file(tmp_path / "accounts.xlsx", mapping=MAPPING)
    assert_accounts(local)


@pytest.mark.parametrize(
    ("row", "message", "options", "point"),
    [
        ("03/04/2026,1", "line 2.*03/04/2026.*--date-format", {"date_format": "day-first"}, ("2026-04-03", 1)),
        ('2026-03-04,"1,234"', "line 2.*1,234.*--decimal", {"decimal": "."}, ("2026-03-04", 1234)),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(local, tmp_path, row, message, options, point):
    path = write(tmp_path / "load.csv", f"timestamp,value\n{row}\n")
    with pytest.raises(watchkeep.InvalidInput, match=message):
        local.import_file(path)
    local.import_file(path, about="service:api", metric="load", **options)
    assert series(local) == {("service:api", "load"): [(micros(point[0]), point[1])]}


def test_a_series_is_its_whole_label_set(local, formats):
    local.import_file([formats / "prometheus/captured_pool.json", formats / "prometheus/holmes_node_cpu.json"])
    found = series(local)
    assert len(found) == 10
    assert ("series:holmes_node_cpu", 'value{mode="idle"}') in found
    assert [metric for entity, metric in found if entity == "service:checkout"][0].startswith("db_pool_utilisation{")  # noqa: RUF015


def test_bad_rows_are_listed_and_end_nothing(local, tmp_path, clock):
    path = write(tmp_path / "accounts.csv", CLEAN)
    local.import_file(path, mapping=MAPPING)
    clock.advance(days=1)
    write(path, CLEAN.replace("Peña", "Peña, S.A.") + ",Nobody,,,\n009,X,,lots,\n")
    report = local.import_file(path, mapping=MAPPING)
    assert [(skip.line, skip.reason.split()[-1]) for skip in report.skips] == [
        (3, "unquoted?"),
        (4, "empty"),
        (5, "number"),
    ]
    assert "nothing was ended" in report.remarks[0]
    assert_accounts(local)


def test_a_deleted_row_ends_and_a_window_can_change(local, tmp_path, clock):
    mapping = {
        "type": "c",
        "key": "id",
        "values": {"tier": "tier"},
        "valid_from": "from",
        "valid_to": "to",
        "deleted": "x",
    }
    for rows in (
        "1,gold,2026-01-01,9999-12-31,false\n2,gold,,,false",
        "1,gold,2026-01-01,2026-02-01,false\n2,gold,,,true",
    ):
        clock.advance(days=1)
        local.import_file(write(tmp_path / "c.csv", f"id,tier,from,to,x\n{rows}\n"), mapping=mapping)
    assert list(local.graph.facts()) == []
    assert [fact.valid_to.month for fact in local.graph.facts(at="2026-01-15")] == [2]
    assert local.graph.get("c:2").entity.retired_at == clock.now


def test_references_by_name_join_whatever_the_order_of_the_files(local, tmp_path):
    write(tmp_path / "crm/a_deals.csv", "id,product\n1,gtx pro\n2,GTXPro\n3,GTX Basic\n")
    write(tmp_path / "crm/products.csv", "id,name\n9,GTX Pro\n")
    reference = {"column": "product", "type": "product", "by": "name", "spellings": {"GTXPro": "GTX Pro"}}
    mapping = [
        {"file": "products*", "type": "product", "key": "id", "name": "name"},
        {"file": "*deals*", "type": "deal", "key": "id", "references": {"sells": reference}},
    ]
    report = local.import_file(tmp_path / "crm", mapping=mapping)
    assert [product for _, product in edges(local, "sells")] == ["product:9", "product:9", "product:GTX Basic"]
    assert "product:GTX Basic (line 4)" in report.remarks[-1]


def test_tables_without_headers(local, formats):
    history = {
        "file": "SalesTerritoryHistory.csv",
        "columns": ["person", "territory", "start", "end", "guid", "modified"],
        "type": "person",
        "key": "person",
        "defines": False,
        "references": {"covers": {"column": "territory", "type": "territory"}},
        "valid_from": "start",
        "valid_to": "end",
    }
    stores = {"file": "Store.csv", "columns": list("abcdef"), "type": "store", "key": "a", "name": "b"}
    folder = formats / "crm/adventureworks"
    local.import_file(
        [folder / history["file"], folder / "Store.csv"],
        mapping=[history, stores | {"delimiter": "+|", "row_end": "&|"}],
    )
    covered = [local.graph.facts("person:275", at=at)[0].object for at in ("2023-01-01", "2024-01-01")]
    assert covered == ["territory:2", "territory:3"]
    assert local.graph.get("Next-Door Bike Store").entity.id == "store:292"
    assert len(local.graph.entities("store")) == 701


def test_a_suggested_mapping_imports(local, formats, tmp_path):
    folder = formats / "crm/salesforce_fivetran"
    mapping = write(tmp_path / "mapping.yaml", suggest_mapping([folder]))
    assert not local.import_file(folder, mapping=mapping).failed
    assert local.graph.facts(predicate="account")


def test_a_mapping_names_its_faults(local, tmp_path):
    path = write(tmp_path / "accounts.csv", CLEAN)
    with pytest.raises(watchkeep.InvalidInput, match=r"column 'number'; the table has id, name"):
        local.import_file(path, mapping=MAPPING | {"key": "number"})
    with pytest.raises(watchkeep.InvalidInput, match="refs: not understood"):
        local.import_file(path, mapping=MAPPING | {"refs": {}})
    with pytest.raises(watchkeep.InvalidInput, match="--suggest-mapping"):
        local.import_file(path)


def test_amounts_in_several_currencies_are_not_one_number(local, tmp_path):
    with pytest.raises(watchkeep.InvalidInput, match=r"line 3: discount has amounts in € and \$"):
        local.import_file(
            write(tmp_path / "a.csv", CLEAN.replace("1234.5", "€1").replace("0.25", "$1")), mapping=MAPPING
        )


@pytest.mark.parametrize(
    "text", ["timestamp,value,timezone\n2026-03-01 10:00,1,Asia/Tokyo\n", "date,time,value\n2026-03-01,01:00,1\n"]
)
def test_a_series_time_may_span_columns(local, tmp_path, text):
    local.import_file(write(tmp_path / "s.csv", text), about="service:a")
    assert series(local) == {("service:a", "value"): [(micros("2026-03-01T01:00:00Z"), 1.0)]}


@pytest.mark.parametrize(("names", "count"), [("abababab", 2), ("aaaabaaa", 1)])
def test_a_column_whose_values_take_turns_is_a_label(local, tmp_path, names, count):
    rows = "".join(f"2026-03-01 10:0{n // 2}:0{n % 2},{name},1\n" for n, name in enumerate(names))
    local.import_file(write(tmp_path / "s.csv", f"timestamp,rig,value\n{rows}"), about="service:a")
    assert len(series(local)) == count
