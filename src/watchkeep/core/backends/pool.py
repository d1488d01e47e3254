"""Connections that are kept between transactions."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from watchkeep.core.errors import Unavailable


class Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Closable)


class Pool(Generic[C]):
    """Connects in the caller's thread, so a failure comes at once with its cause and the next call tries afresh."""

    def __init__(self, name: str, connect: Callable[[], C]) -> None:
        self._name = name
        self._connect = connect
        self._idle: list[C] = []
        self._closed = False

    def take(self) -> C:
        if self._closed:
            raise Unavailable(f"{self._name} has been closed")
        return self._take_idle() or self._connect()

    def give_back(self, connection: C) -> None:
        self._idle.append(connection)
        if self._closed:
            self.drain()

    def drain(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def close(self) -> None:
        self._closed = True
        self.drain()

    def _take_idle(self) -> C | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
