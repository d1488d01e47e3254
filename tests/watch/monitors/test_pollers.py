from datetime import timedelta

from watchkeep.feeds.samples import record_samples
from watchkeep.watch.monitors import polling


class Counting(polling.Poller):
    every = timedelta(minutes=1)

    def check_connection(self, connection):
        pass

    def check_monitor(self, monitor):
        pass

    def poll(self, poll):
        with poll.session.write() as tx:
            poll.points += record_samples(tx, *poll.entities, "pods", [(poll.now, 3)])


def test_a_new_kind_of_monitor_is_a_poller_and_its_registration(local, clock, monkeypatch):
    monkeypatch.setattr(polling, "POLLERS", {**polling.POLLERS, "cluster": Counting()})
    local.watch.connect("prod", "cluster")
    local.watch.monitor("pods", "prod", "service:cart")
    assert [one.points for one in local.watch.poll()] == [1]
    assert local.watch.poll() == []
    clock.advance(minutes=1)
    local.watch.poll()
    assert [one.value for one in local.watch.readings("service:cart", "pods")] == [3, 3]


class Syncing(Counting):
    def visit_every(self, view, name):
        return timedelta(minutes=5)

    def visit(self, visit):
        visit.problems.append(f"{visit.name} is out of reach")


def test_a_connection_is_visited_with_no_monitor(local, clock, monkeypatch):
    monkeypatch.setattr(polling, "POLLERS", {**polling.POLLERS, "cluster": Syncing()})
    local.watch.connect("prod", "cluster")
    assert local.watch.run().degraded == local.watch.run().degraded == ["connection prod: prod is out of reach"]
    assert local.watch.poll() == []
    assert [one.name for one in local.watch.poll("prod")] == ["prod"]
    clock.advance(minutes=5)
    assert [one.name for one in local.watch.poll()] == ["prod"]


def test_a_removal_is_told_from_a_saving(local):
    assert not local.watch.connect("shop", "sqlite", "shop.db").removed
    assert local.watch.disconnect("shop").removed
