import io
import json
from datetime import timedelta
from itertools import permutations

import pytest


def events(clock, job, ending):
    def event(kind, seconds, run=None, **datasets):
        return {
            "eventType": kind,
            "eventTime": (clock() - timedelta(seconds=100 - seconds)).isoformat(),
            "producer": "https://example.com",
            "run": {"runId": "one", "facets": run or {}},
            "job": {"namespace": job, "name": "load"},
            **{side: [{"namespace": job, "name": side, "facets": facets}] for side, facets in datasets.items()},
        }

    assertions = [{"assertion": "unique", "name": "keys", "column": name, "success": name == "b"} for name in "ab"]
    read = {"dataQualityMetrics": {"rowCount": 7}, "dataQualityAssertions": {"assertions": assertions}}
    return [
        event("START", 0, inputs=read),
        event("RUNNING", 30, {"errorMessage": {"message": "disk full"}}, outputs={"outputStatistics": {"rowCount": 5}}),
        event(ending, 90, inputs={"dataQualityMetrics": {"rowCount": 8}}),
    ]


def send(memory, body):
    return memory.import_file(io.BytesIO(json.dumps(body).encode()), format="openlineage", origin="lineage")


@pytest.mark.parametrize(
    ("ending", "status", "values"),
    [
        ("COMPLETE", "pass", {"run_seconds": 90, "row_count": 8, "rows_written": 5}),
        ("FAIL", "error", {"row_count": 8}),
    ],
)
def test_events_sent_one_at_a_time_in_any_order_give_what_a_batch_does(local, clock, ending, status, values):
    ended = clock() - timedelta(seconds=10)
    for number, order in enumerate([None, *permutations(range(3))]):
        run = events(clock, job := f"etl{number}", ending)
        for body in [run[index] for index in order] if order else [run]:
            send(local, body)
        assert send(local, run).added == 0
        series = [one for one in local.watch.baselines() if f":{job}/" in one.entity]
        assert {one.metric: one.latest.value for one in series} == values
        assert {(one.points, one.latest.time) for one in series} == {(1, ended)}
        checks = {one.name: one.status for one in local.watch.checks() if f":{job}/" in one.entity}
        assert (checks.pop("run"), sorted(checks.values())) == (status, ["fail", "pass"])
    assert local.ledger.verify(deep=True).ok


def test_an_error_that_is_told_after_the_end_reaches_the_check(local, clock):
    _, running, failed = events(clock, "etl", "FAIL")
    send(local, failed)
    send(local, running)
    assert [one.message for one in local.watch.checks("job:etl/load")] == ["disk full"]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_run_that_failed_stays_failed_when_it_also_completes(local, clock, order):
    failed = events(clock, "etl", "FAIL")[-1]
    clock.advance(seconds=1)
    endings = [failed, events(clock, "etl", "COMPLETE")[-1]]
    for index in order:
        send(local, endings[index])
    assert [one.status for one in local.watch.checks("job:etl/load")] == ["error"]
