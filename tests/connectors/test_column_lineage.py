"""Who uses a column, from dbt's SQL and OpenLineage's facet, and what descriptions say of it."""

import pytest

from tests.support.imports import dataset, manifest, model, run_event, stream
from watchkeep.connectors.dbt.sql import columns_read

TABLES = {"shop.main.orders": "orders", "shop.main.users": "users"}


@pytest.mark.parametrize(
    ("sql", "wrong"),
    [
        ("select id, coupon as code from shop.main.orders", {"code"}),
        ("select id from orders", set()),
        ("with orders as (select * from main.orders) select id from orders", set()),
        ("with o as (select * from orders) select upper(o.Coupon) c, c || id as d from o", {"c", "d"}),
        ("select * from orders", {"coupon"}),
        ("select * exclude (coupon) from orders", set()),
        ("select * rename (coupon as code) from orders", {"code"}),
        ("select u.coupon from orders o join users u on u.id = o.user_id", set()),
        ("select u.* from orders o join users u using (coupon)", None),
        ("select count(*) n from orders where coupon is null", None),
        ("select coupon, sum(amount) from orders group by 1", None),
        ("select coupon, sum(amount) from orders group by all", None),
        ("select day, max(coupon) best from orders group by all", {"best"}),
        ("select id, rank() over w as place from orders window w as (order by coupon)", {"place"}),
        ("select name, id from users union all select coupon, id from orders", {"name"}),
        ("select (select max(coupon) from orders o where o.user_id = u.id) best, name from users u", {"best"}),
        ("select name from users u where exists (select 1 from orders where coupon = u.code)", None),
        ("with t (a, b) as (select id, coupon from orders) select b from t", {"b"}),
        ("select count(*) n from (select distinct * from orders)", None),
        ("select id from (select id, coupon from orders union select id, name from users)", None),
        ("select count(*) n from (select * from orders group by all)", None),
        ("select distinct * from orders", {"coupon"}),
        ("select distinct id, coupon from orders", {"coupon"}),
        ("select coupon.code from orders", {"code"}),
        ("select tag from orders, unnest(coupon) as t(tag)", None),
    ],
)
def test_a_wrong_column_spreads_to_what_is_made_from_it(sql, wrong):
    assert columns_read(sql, "duckdb", TABLES)["orders"].spread(frozenset({"coupon"})) == wrong


@pytest.mark.parametrize(
    "sql",
    [
        "select to_json(o) from orders o",
        "select columns('c.*') from orders",
        "select 1 from orders natural join users",
        "select from where orders (",
        "select " + "(" * 5000 + "1" + ")" * 5000 + " from orders",
    ],
    ids=range(5),
)
def test_sql_that_cannot_be_traced_claims_nothing(sql):
    assert columns_read(sql, "duckdb", TABLES) == {}


def project(day, promotions="select id, coupon as code from shop.main.staged", **orders):
    document = manifest(
        day,
        model("orders", **orders),
        model("staged", "orders", raw_code="{{ config(tags=['a']) }} select * from {{ ref('orders') }}"),
        model("promotions", "staged", owner="marketing", compiled_code=promotions),
        model("revenue", "staged", compiled_code="select sum(amount) total from shop.main.staged"),
        model("forecast", "staged", raw_code="{{ forecast(ref('staged')) }}"),
    )
    document["exposures"] = {
        f"exposure.shop.{name}": {"name": name, "depends_on": {"nodes": [f"model.shop.{parent}"]}}
        for name, parent in [("campaigns", "promotions"), ("board", "revenue")]
    }
    return stream(document)


def said_of_coupon(memory, table="orders", **options):
    brief = memory.brief(f"Can I drop coupon from {table}?", **options)
    return [item.text for item in brief.items if "column coupon" in item.text]


def test_a_brief_says_who_uses_a_column(mem):
    mem.import_file(project(1))
    assert sorted(line.partition("shop.orders ")[2] for line in said_of_coupon(mem)) == [
        "is only passed on, with *, by model:shop.staged",
        "is used by model:shop.promotions (owner team:marketing)",
        "may be used by these, whose columns are not known: model:shop.forecast, exposure:shop.campaigns",
    ]
    assert {entity.type for entity in mem.graph.entities()} == {"model", "exposure", "team"}
    assert {fact.predicate for fact in mem.graph.facts()} == {"depends_on", "owned_by"}


def test_a_column_is_found_however_it_is_asked_about_and_a_typo_is_called_one(local):
    local.import_file(project(1, columns=["coupon"]))
    for task in "Is it safe to remove orders.coupon?", "Can I drop the coupon column?":
        assert "is used by model:shop.promotions" in local.brief(task).text
    for task in "Can I drop cupon from orders?", "Who reads orders.cupon?":
        text = local.brief(task).text
        assert "no column cupon of model:shop.orders is known" in text and "Did you mean coupon?" in text
    assert "no column" not in local.brief("Why is orders late?").text


def test_lineage_follows_the_code_and_an_unchanged_project_writes_nothing(local):
    local.import_file(project(1, columns=["coupon"]))
    before = local.position()
    local.import_file(project(1, columns=["coupon"]))
    assert local.position() == before
    unused = "select id from shop.main.staged"
    local.import_file(project(2, unused, columns=["coupon"]), origin="dev")
    assert "promotions" in str(said_of_coupon(local))
    local.import_file(project(2, unused, columns=["coupon"]))
    assert "promotions" not in str(said_of_coupon(local))
    assert "promotions" in str(said_of_coupon(local, known_at=before))


def test_a_hidden_model_is_not_named_as_a_user(local):
    local.import_file(project(1, columns=["coupon"]))
    local.graph.put("model:shop.promotions", domain="marketing")
    said = str(said_of_coupon(local.acting_as("bot", role="agent", domains=["finance"])))
    assert "staged" in said and "promotions" not in said and "campaigns" not in said


def test_openlineage_gives_the_jobs_and_tables_that_use_a_column(local):
    def made_from(name, field):
        read = {"namespace": "postgres://db", "name": "orders", "field": field}
        event = run_event("01T06:00", run=name, inputs=[dataset("orders")])
        event["outputs"] = [dataset(name, columnLineage={"fields": {"value": {"inputFields": [read]}}})]
        return event | {"job": {"namespace": "etl", "name": f"build_{name}"}}

    local.import_file(stream(made_from("promotions", "Coupon"), made_from("revenue", "amount")))
    [line] = said_of_coupon(local)
    assert line.endswith("is used by job:etl/build_promotions, dataset:postgres://db/promotions")


def test_descriptions_are_searched_and_briefed_until_they_change(mem):
    def describe(day, unit):
        document = manifest(day, model("orders", description="One row for each order."))
        columns = {"amount": {"description": f"In {unit}."}, "day": {"description": "Local time."}}
        document["nodes"]["model.shop.orders"]["columns"] = columns
        mem.import_file(stream(document))

    describe(1, "cents")
    describe(2, "euros")
    [hit] = mem.recall("amount", kind="description")
    assert (hit.text, hit.about) == ("orders.amount: In euros.\norders.day: Local time.", ["model:shop.orders"])
    text = mem.brief("What unit has the amount in orders?").text
    assert "In euros" in text and "One row for each order" in text
    assert "cents" not in text and "Local time" not in text
    assert not list(mem.review())
