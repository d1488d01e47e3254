"""The `kubernetes` driver: a connection that is visited each minute, and that offers looks."""

from datetime import timedelta

from watchkeep.connectors.kubernetes import looks
from watchkeep.connectors.kubernetes.client import NAME, namespaces_of
from watchkeep.connectors.kubernetes.kubeconfig import pinned
from watchkeep.connectors.kubernetes.sync import sync
from watchkeep.core.errors import InvalidInput
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.episodes.alerts import Alert, environment_of, same_environment
from watchkeep.watch.evidence.lookers import Looker, Looking
from watchkeep.watch.monitors.polling import Poll, Poller, Visit
from watchkeep.watch.monitors.settings import Connection, Monitor

_OPTIONS = ("context", "namespaces", "cluster", "ca")
_VISIT_SECONDS = 20


class KubernetesPoller(Poller, Looker):
    every = timedelta(minutes=1)
    watches_services = True

    def check_connection(self, connection: Connection) -> Connection:
        if unknown := [option for option in connection.options if option not in _OPTIONS]:
            raise InvalidInput(f"the options of a cluster are {', '.join(_OPTIONS)}; {unknown[0]!r} is none")
        if wrong := [name for name in namespaces_of(connection) if not NAME.fullmatch(name)]:
            raise InvalidInput(f"{wrong[0]!r:.80} is not the name of a namespace")
        if connection.user:
            raise InvalidInput("a cluster takes no user; choose one with --option context=NAME")
        return pinned(connection)

    def check_monitor(self, monitor: Monitor) -> None:
        raise InvalidInput(f"{monitor.connection} is a cluster, which is followed with no monitors")

    def poll(self, poll: Poll) -> None:
        self.check_monitor(poll.monitor)

    def visit_every(self, view: View, name: str) -> timedelta:
        return self.every

    def visit(self, visit: Visit) -> None:
        visit.problems += sync(visit.session, visit.name, visit.connection, _VISIT_SECONDS)

    def catch_up(self, session: Session, name: str, connection: Connection, seconds: float) -> list[str]:
        return sync(session, name, connection, seconds)

    def look(self, looking: Looking) -> None:
        looks.look(looking)

    def serves(self, name: str, connection: Connection, alert: Alert) -> bool:
        """A workload of the same name in another cluster would be false evidence."""
        cluster = str(connection.options.get("cluster", ""))
        if cluster and alert.cluster:
            return cluster == alert.cluster
        # A namespace says nothing of its cluster, as staging often runs beside production.
        here = environment_of({"cluster": cluster or name})
        there = environment_of({key: value for key, value in alert.labels.items() if key != "namespace"})
        return not (here and there and alert.cluster) or same_environment(here, there)


POLLER = KubernetesPoller()
