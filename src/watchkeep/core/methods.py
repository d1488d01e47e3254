"""Operations as a type checker sees them: with their own signature, and the options that their sort adds.

Nothing can follow a ParamSpec, so the options stand before it. Each overload takes one more positional argument off
the front of the signature, puts the options next, and leaves the rest to be given by name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar, overload

from watchkeep.core.inputs import KnownAt, When

Function = TypeVar("Function", covariant=True)
P = ParamSpec("P")
R = TypeVar("R")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")


class _End:
    """Nothing is of this type, so that a further positional argument cannot pass for an option."""


class ReadMethod(Protocol[Function]):
    """A read or a listing."""

    @overload
    def __call__(self: ReadMethod[Callable[P, R]], *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(
        self: ReadMethod[Callable[P, R]],
        _: _End = ...,
        /,
        at: When | None = ...,
        known_at: KnownAt | None = ...,
        limit: int | None = ...,
        cursor: str | None = ...,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...
    @overload
    def __call__(
        self: ReadMethod[Callable[Concatenate[A, P], R]],
        a: A,
        _: _End = ...,
        /,
        at: When | None = ...,
        known_at: KnownAt | None = ...,
        limit: int | None = ...,
        cursor: str | None = ...,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...
    @overload
    def __call__(
        self: ReadMethod[Callable[Concatenate[A, B, P], R]],
        a: A,
        b: B,
        _: _End = ...,
        /,
        at: When | None = ...,
        known_at: KnownAt | None = ...,
        limit: int | None = ...,
        cursor: str | None = ...,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...
    @overload
    def __call__(
        self: ReadMethod[Callable[Concatenate[A, B, C, P], R]],
        a: A,
        b: B,
        c: C,
        _: _End = ...,
        /,
        at: When | None = ...,
        known_at: KnownAt | None = ...,
        limit: int | None = ...,
        cursor: str | None = ...,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...


class WriteMethod(Protocol[Function]):
    """A write or a task."""

    @overload
    def __call__(self: WriteMethod[Callable[P, R]], *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(
        self: WriteMethod[Callable[P, R]],
        _: _End = ...,
        /,
        idempotency_key: str | None = ...,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...
    @overload
    def __call__(
        self: WriteMethod[Callable[Concatenate[A, P], R]],
        a: A,
        _: _End = ...,
        /,
        idempotency_key: str | None = ...,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...
    @overload
    def __call__(
        self: WriteMethod[Callable[Concatenate[A, B, P], R]],
        a: A,
        b: B,
        _: _End = ...,
        /,
        idempotency_key: str | None = ...,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...
    @overload
    def __call__(
        self: WriteMethod[Callable[Concatenate[A, B, C, P], R]],
        a: A,
        b: B,
        c: C,
        _: _End = ...,
        /,
        idempotency_key: str | None = ...,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...
