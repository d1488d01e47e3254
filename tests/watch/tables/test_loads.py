from datetime import timedelta

import pytest

import watchkeep
from tests.support.warehouse import Shop

CENTS = "UPDATE orders SET amount = amount * 100 WHERE {new}"
EUROS = "UPDATE orders SET amount = amount / 100 WHERE amount > 500"


def test_a_change_of_unit_is_told_once_and_recovers_when_put_right(mem, clock, tmp_path):
    shop = Shop(mem, clock, tmp_path / "shop.db").create()
    (table,) = mem.watch.cover("shop").tables
    assert (table.entity, table.time_column, table.schedule, table.loads) == ("table:orders", "created_at", "day", 20)
    before = mem.position()
    assert shop.look() == [] and mem.position() == before

    (notice,) = shop.next_day(CENTS)
    assert notice.text == "amount is about 100 times its usual size, in the load of 2026-06-02"
    assert (notice.kind, notice.columns, notice.quiet) == ("load", ["amount"], False)
    assert [one.id for one in shop.next_day(CENTS)] == [notice.id]
    history = mem.watch.table("orders")
    (size,) = (one for one in history.metrics if (one.column, one.measure) == ("amount", "size"))
    assert [load.bad for load in history.history[-3:]] == [False, True, True] and size.amiss == [20, 21]
    assert size.values[-1] == pytest.approx(3300, rel=0.2)

    assert shop.later(EUROS) == [] and shop.ending(notice) is None
    assert not any(load.bad for load in mem.watch.table("orders").history)
    assert mem.watch.table("orders", known_at=history.position).history[-1].bad


@pytest.mark.parametrize(
    ("spoil", "said", "columns"),
    [
        ("DELETE FROM orders WHERE {new}", "no rows have arrived, where about", []),
        ("DELETE FROM orders WHERE {new} AND TIME(created_at) > '12'", "there are 30 rows", []),
        ("INSERT INTO orders SELECT * FROM orders WHERE {new} AND id % 5 = 0", "of the rows are duplicates", []),
        ("UPDATE orders SET country = NULL WHERE {new} AND id % 5 = 0", "country is null in 20% of rows", ["country"]),
        ("UPDATE orders SET country = 'DE' WHERE {new}", "country has", ["country"]),
        ("UPDATE orders SET amount = '12,34' WHERE {new}", "amount is not a number in 100% of rows", ["amount"]),
        ("UPDATE orders SET country = NULL", "and at least 2 earlier ones", ["country"]),
        ("ALTER TABLE orders DROP COLUMN coupon", "the column coupon has gone", ["coupon"]),
        ("DROP TABLE orders", "the table has gone", []),
    ],
)
def test_faults_are_put_in_words(covered, spoil, said, columns):
    (notice,) = covered.next_day(spoil)
    assert said in notice.text and notice.columns == columns


def test_a_bad_load_that_is_left_is_not_called_recovered_and_hides_no_other(covered):
    (first,) = covered.next_day(CENTS)
    (second,) = covered.next_day(CENTS, "UPDATE orders SET country = '' WHERE {new}")
    assert second.id != first.id and set(second.columns) == {"amount", "country"}
    assert covered.next_day() == []
    assert covered.ending(second) == "later loads look normal, but 2 from 2026-06-02 to 2026-06-03 were not put right"


def test_a_dismissed_change_is_the_new_normal(covered):
    covered.watch.dismiss(covered.next_day(CENTS)[0].id, reason="we keep cents now")
    assert [covered.next_day(CENTS) for _ in range(9)] == [[]] * 9
    assert not any(load.bad for load in covered.watch.table("orders").history)


def test_a_load_is_not_judged_until_it_is_whole_or_overdue(covered):
    covered.clock.advance(hours=20)
    covered.look()
    assert covered.later(covered.insert("orders", covered.day(), hours=12, rows=30)) == []
    assert [len(covered.later()) for _ in range(5)] == [0, 0, 0, 0, 1]
    assert covered.later(covered.insert("orders", covered.day(0.5), hours=12, rows=30)) == []


def test_lateness_can_be_expected(covered):
    covered.watch.expect("orders", "late on Wednesdays")
    assert covered.next_day(skip=["orders"]) == []
    assert covered.watch.notices(state="expected")[0].subject == "freshness"


def test_a_late_load_that_bears_its_time_of_loading_is_made_up_by_the_next(shop):
    shop.create(stamp=lambda time: f"'{time + timedelta(1):%Y-%m-%d} 05:00:00'")
    shop.execute("ALTER TABLE orders RENAME created_at TO loaded_at")
    shop.watch.cover("shop")
    (notice,) = shop.next_day(skip=["orders"])
    assert shop.next_day(shop.insert("orders", shop.day(0), rows=60)) == [] and shop.ending(notice) is None


def test_columns_that_settle_after_loading_are_learnt(shop):
    shop.create().execute(f"UPDATE orders SET country = NULL WHERE created_at > '{shop.day():%Y-%m-%d}'")
    shop.watch.cover("shop")
    filled = "COALESCE(country, SUBSTR('DEDEFRNL', id % 4 * 2 + 1, 2))"
    settle = "UPDATE orders SET country = CASE WHEN NOT {new} THEN " + filled + " END"
    assert [shop.next_day(settle) for _ in range(5)][2:] == [[]] * 3
    assert shop.next_day(settle, CENTS)[0].columns == ["amount"]


def test_late_rows_raise_nothing_and_a_load_among_them_can_be_put_right(shop):
    shop.create(days=0)
    shop.execute(*(shop.insert("orders", shop.day(ago), rows=210 if ago == 1 else 300) for ago in range(16, 0, -1)))
    shop.watch.cover("shop")

    def load(factor=1):
        batch = [shop.insert("orders", shop.day(ago), rows=rows, factor=factor) for ago, rows in ((1, 90), (0, 210))]
        return shop.next_day(*batch, skip=["orders"])

    assert [shop.look(), load(), load(), load()] == [[]] * 4
    (notice,) = load(factor=100)
    assert notice.columns == ["amount"]
    assert shop.later(EUROS) == [] and shop.ending(notice) is None
    assert load() == []


def test_dates_and_json_are_judged(shop):
    def stamp(time):
        return f"'{time:%F %T}', '{time + timedelta(1 + time.minute % 4):%F}', '[1]'"

    shop.create(time="TIMESTAMP, due DATE, props JSON", stamp=stamp).watch.cover("shop")
    assert shop.next_day() == []
    for change, said in {
        "due = DATE(due, '30 days')": "due lies about 32 days after its row's time (usually 2)",
        "due = DATE(due, '-30 days')": "due lies about 28 days before",
        "due = '1970-01-01'": "due is a placeholder such as 1970-01-01 in 100% of rows",
        "props = 'null'": "props is empty in 100% of rows",
    }.items():
        (notice,) = shop.next_day(f"UPDATE orders SET {change} WHERE {{new}}")
        assert notice.text.startswith(said)


def test_a_time_that_an_update_moves_is_no_fault(shop):
    shop.create().execute("ALTER TABLE orders ADD updated_at TIMESTAMP", "UPDATE orders SET updated_at = created_at")
    shop.watch.cover("shop")
    assert shop.later(f"UPDATE orders SET updated_at = '{shop.clock.now:%F %T}'") == []


def test_the_loss_of_old_rows_is_told_until_they_are_back_or_it_has_lasted(covered):
    prune = f"DELETE FROM orders WHERE created_at < '{covered.day(4):%F}'"
    covered.execute("CREATE TABLE _dlt_copy AS SELECT * FROM orders")
    (notice,) = covered.later(prune)
    assert notice.text.startswith("old rows have gone: the load of 2026-05-2") and notice.subject == "rows"
    assert covered.later("INSERT INTO orders SELECT * FROM _dlt_copy EXCEPT SELECT * FROM orders") == []
    assert covered.ending(notice) is None
    assert [len(covered.next_day(prune)) for _ in range(9)] == [1] * 7 + [0] * 2


def test_a_table_with_no_time_column_is_judged_whole(shop):
    shop.create(days=2).execute("CREATE TABLE prices AS SELECT id, amount FROM orders", "DROP TABLE orders")
    assert shop.watch.cover("shop").tables[0].why == "it has no time column"
    (notice,) = shop.later("UPDATE prices SET amount = amount * 100")
    assert notice.text == "amount is about 100 times its usual size, as of 2026-06-02"
    assert shop.later("UPDATE prices SET amount = amount / 100") == []


def test_a_table_that_is_rebuilt_each_night_is_missed_when_it_is_not(shop):
    def rebuild(days):
        return f"UPDATE orders SET created_at = '{shop.day(-days):%Y-%m-%d} 03:00:00'"

    shop.create(days=1).execute(rebuild(0))
    shop.watch.cover("shop")
    assert not any(shop.next_day(rebuild(1), skip=["orders"]) for _ in range(7))
    assert shop.next_day(skip=["orders"])[0].text.startswith("the table has not changed")


def test_hourly_loads(shop):
    shop.create(days=0)
    hour = timedelta(hours=1)
    shop.execute(*(shop.insert("orders", shop.clock.now - ago * hour, hours=1, rows=22) for ago in range(50, 0, -1)))
    assert shop.watch.cover("shop").tables[0].schedule == "hour"
    assert shop.later(shop.insert("orders", shop.clock.now, hours=1, rows=22)) == []
    (notice,) = shop.later(shop.insert("orders", shop.clock.now, hours=1, rows=22, factor=100))
    assert notice.text == "amount is about 100 times its usual size, in the load of 2026-06-02 07:00 UTC"
    assert "no rows have arrived" in shop.later()[0].text


def test_the_same_fault_brings_its_fix_and_another_does_not(covered):
    memory = covered.memory
    incident = covered.watch.escalate(covered.next_day(CENTS)[0].id)
    cause = watchkeep.Cause(entity="table:orders", fault="unit_change")
    memory.episodes.close(incident.id, "succeeded", cause=cause, fix="Divide amount by 100 in the loader")
    assert covered.later() == []
    assert len(covered.next_day(CENTS)) == 1  # Closing its incident hides no later load.
    covered.next_day(EUROS)
    again = memory.diagnose(notice=covered.next_day(CENTS)[0].id)
    assert again.verdict != "unknown" and "Divide amount by 100" in again.summary
    other = covered.next_day(EUROS, "UPDATE orders SET country = NULL WHERE {new}")
    assert memory.diagnose(notice=other[0].id).verdict == "unknown"
