import pytest

from tests.importers.test_tables import series
from watchkeep.core.time import micros


def imported(memory, tmp_path, text):
    (path := tmp_path / "cpu.csv").write_text(text)
    return memory.import_file(path, about="service:api")


def values(memory):
    return {metric: [value for _, value in points] for (_, metric), points in series(memory).items()}


@pytest.mark.parametrize("column", ["host", "shard"])
def test_labels_tell_series_apart_and_other_columns_do_not(local, tmp_path, column):
    rows = [f"{n},2026-01-0{1 + n // 2},web{n % 2},{n},%,{'odd' * (n == 3)},{n / 7}" for n in range(6)]
    imported(local, tmp_path, "\n".join([f"id,timestamp,{column},value,unit,note,other", *rows]))
    assert values(local) == {f'value{{{column}="web0"}}': [0, 2, 4], f'value{{{column}="web1"}}': [1, 3, 5]}


def test_hosts_in_separate_files_stay_apart(local, tmp_path):
    for number in (1, 2):
        imported(local, tmp_path, f"timestamp,Host,value\n2026-01-01,web{number},{number}\n")
    assert values(local) == {'value{host="web1"}': [1], 'value{host="web2"}': [2]}


def test_a_second_value_for_a_time_is_reported(local, tmp_path):
    report = imported(local, tmp_path, "timestamp,value\n2026-01-01,1\n2026-01-01,2\n")
    assert values(local) == {"value": [2]}
    assert "1 row gave a second value for a time" in report.model_dump_json()


@pytest.mark.parametrize(
    "text",
    [
        *("2026031409", "202603140900", "202603140900.0", "20260314090000", "20260314090000000", "20260314T0900"),
        *("20260314090000Z", "202603141000+0100", "1773478800", "1773478800000"),
    ],
)
def test_compact_and_unix_times_are_told_apart(local, tmp_path, text):
    imported(local, tmp_path, f"timestamp,value\n{text},1\n")
    with local._transport.session.read() as view:
        assert view.db.column("SELECT latest FROM series") == [micros("2026-03-14T09:00")]


@pytest.mark.parametrize("text", ["202613140900", "260314090000", "20260230090000"])
def test_a_faulty_compact_time_is_no_unix_time(local, tmp_path, text):
    report = imported(local, tmp_path, f"timestamp,value\n2026-01-01,1\n{text},2\n")
    assert values(local) == {"value": [1]}
    assert f"{text} is no date like 202603140900" in report.model_dump_json()
