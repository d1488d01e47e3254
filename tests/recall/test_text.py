from datetime import timedelta

import pytest

from watchkeep.core.time import micros, moment
from watchkeep.core.words import count_terms, names_in, stems, words
from watchkeep.recall.dates import period_named, years_in

A_WEDNESDAY = micros("2026-06-10T15:00")


def finds(query, text):
    terms, _ = count_terms(text)
    return bool(words(query)) and all(terms.keys() & set(word.terms) for word in words(query))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("fct_orders", "rebuilt analytics.fct_orders today"),
        ("orders", "rebuilt fct_orders today"),
        ("order service", "OrderService crashed"),
        ("orderservice", "OrderService crashed"),
        ("OrderService", "the order-service crashed"),
        ("err-4012", "saw (ERR-4012)."),
        ("4012", "saw ERR-4012"),
        ("10.0.0.7", "cannot reach 10.0.0.7:5432, again"),
        ("http", "HTTPServer hung"),
        ("db-01", "db01 is full"),
        ("Datenbank", "Die Datenbanken wurden migriert"),
        ("Verbindungen", "Verbindung fehlgeschlagen"),
        ("Größe", "Die GRÖSSE der Tabelle"),
        ("база данных", "Резервная копия базы данных"),
        ("отчет", "Отчёты готовы"),
        ("数据库", "昨天数据库连接失败"),
        ("池", "连接池耗尽"),
        ("redis", "重启Redis以后恢复"),
        ("タイムアウト", "接続がタイムアウトしました"),
        ("Jimenez", "ask Jiménez"),
        ("cafe\u0301", "the café"),
        ("ＡＰＩ", "the api"),
        ("freeze", "deploys are frozen"),
        ("Dana", "Dana’s call"),
        ("IT", "ask IT for access"),
        ("down", "the site is down"),
    ],
)
def test_a_query_finds_a_text(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [("10.0.0.7", "10.0.7.0"), ("db-01", "db-02"), ("1-23", "12-3"), ("serve", "the server is up"), ("the", "the")],
)
def test_a_query_does_not_find_a_look_alike(query, text):
    assert not finds(query, text)


@pytest.mark.parametrize("piece", ["_", "a.", "aB", "a", "字"])
def test_the_longest_words_are_analysed(piece):
    assert finds("end", piece * 20_000 + "' end")


def test_names_are_capitals_within_a_sentence_and_identifiers():
    found = [word.text for word in names_in("Ask Priya about ledger_v2. Wait here")]
    assert found == ["Priya", "ledger_v2", "ledger", "v2"]


@pytest.mark.parametrize(
    ("query", "first", "last"),
    [
        ("what failed on 2026-03-04?", "2026-03-04", "2026-03-04"),
        ("on 4th of March, 2025", "2025-03-04", "2025-03-04"),
        ("March 4, 2025", "2025-03-04", "2025-03-04"),
        ("in February 2024", "2024-02-01", "2024-02-29"),
        ("from 1996 to Jul 1999", "1996-01-01", "1999-07-31"),
        ("between May 3 and May 5, 2020", "2020-05-03", "2020-05-05"),
        ("the 2019 outage", "2019-01-01", "2019-12-31"),
        ("between 2001 and 2003", "2001-01-01", "2003-12-31"),
        ("on 2 May it failed", "2026-05-02", "2026-05-02"),
        ("who ran it in 1894", "1894-01-01", "1894-12-31"),
        ("the owner, 1346 to 1347", "1346-01-01", "1347-12-31"),
        ("revenue in 2015-16", "2015-01-01", "2016-12-31"),
        ("in December", "2025-12-01", "2025-12-31"),
        ("yesterday", "2026-06-09", "2026-06-09"),
        ("last Friday", "2026-06-05", "2026-06-05"),
        ("three days ago", "2026-06-07", "2026-06-07"),
        ("in the past 2 weeks", "2026-05-27", "2026-06-10"),
    ],
)
def test_a_named_period(query, first, last):
    period = period_named(query, A_WEDNESDAY, A_WEDNESDAY)
    assert (period.start, moment(period.end) - timedelta(days=1)) == (micros(first), moment(micros(last)))


@pytest.mark.parametrize(
    "query",
    [
        "port 1433",
        "the port moved from 1433 to 1434",
        "raised from 1500 to 1800",
        "from 1024 to 2048",
        "done in 1500",
        "the 1603 error",
        "ticket 1234-05",
        "builds 2001-2009",
        "a total of 1987",
        "pool=1990-2010",
        "port 2049 is closed",
        "in 2000 ms",
        "from 1900 to 2000 connections",
        "from 2000 to 4000",
        "the 2048-bit key",
        "after 2000 requests",
        "build 2024",
        "node 2 may fail",
        "it may fail",
        "ERR-2019",
        "10.0.0.2000",
        "31 February 2026",
        "2026-13-01",
    ],
)
def test_what_is_no_date(query):
    assert period_named(query, A_WEDNESDAY, A_WEDNESDAY) is None


@pytest.mark.parametrize(
    ("text", "years"),
    [
        ("Since May 2019 Jenkins listens on port 2049", [2019]),
        ("Dana (born 1984) led it 2011\u20132015", [1984, 2011, 2015]),
        ("On 2024-03-05 we lost 1987 rows from pid 2011", [2024]),
        ("In March 2000 rows were lost", []),
        ("ERR-2019 at 1920x1080, 2048 MB, id: 1999", []),
    ],
)
def test_the_years_in_a_text(text, years):
    assert years_in(text) == years


def test_stems_keep_small_words_and_split_identifiers():
    assert stems("No db_cpu_pct: CrashLoopBackOff failing, 数据") == [
        *("no", "db", "cpu", "pct", "crash", "loop", "back", "off", "fail", "数", "据")
    ]
