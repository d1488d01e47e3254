"""An alert's own expression, asked of the connected Prometheus when its notice opens."""

import io
import json
from urllib.parse import quote

import pytest

from tests.watch.monitors.test_prometheus import prometheus as prometheus


def link(expression):
    return f"http://prometheus.example/graph?g0.expr={quote(expression)}&g0.tab=1"


@pytest.mark.parametrize(
    ("expression", "measured"),
    [
        ('rate(errors{code!="200"}[5m]) > 0.5', 'rate(errors{code!="200"}[5m]) is 1.5, against 1.5 before it fired'),
        ("errors > 1 and requests > 5", "errors > 1 and requests > 5 is 1.5"),
    ],
)
def test_the_alerts_own_series_is_measured(local, clock, prometheus, expression, measured):
    prometheus.rules = [("Errors", expression)]
    assert local.watch.notice(fire(local, clock, expression).notices[0].id).looks == {
        "service:cart": {"alert expression": measured}
    }


@pytest.mark.parametrize("rules", [[], [("Errors", "errors > 1")], [("Revenue", "revenue > 0")]])
def test_an_expression_that_is_not_the_alerts_rule_is_not_run(local, clock, prometheus, rules):
    prometheus.rules = rules
    done = fire(local, clock, "revenue > 0")
    assert (prometheus.asked, local.watch.notice(done.notices[0].id).looks) == ([], {})
    assert done.degraded == ["connection metrics: an alert's expression is not among its rules, and was not run"]


def fire(local, clock, expression):
    local.watch.unmonitor("errors")
    labels = {"alertname": "Errors", "job": "cart"}
    alert = {"labels": labels, "startsAt": clock.now.isoformat(), "generatorURL": link(expression)}
    local.import_file(io.BytesIO(json.dumps({"version": "4", "alerts": [alert]}).encode()))
    return local.watch.run()
