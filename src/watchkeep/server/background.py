"""The background loop, as a service of the application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.concurrency import contextmanager_in_threadpool

from watchkeep.core.principals import Principal
from watchkeep.core.session import Session
from watchkeep.upkeep.loop import CHORES, Loop


@asynccontextmanager
async def background_work(app: FastAPI) -> AsyncIterator[None]:
    loop = Loop(Session(app.state.gate.store, Principal("watchkeep")), CHORES)
    app.state.on_alert = lambda: loop.wake("alerts")
    async with contextmanager_in_threadpool(loop.in_background()):
        yield
