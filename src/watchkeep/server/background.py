"""The background loop, as a service of the application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.concurrency import contextmanager_in_threadpool

from watchkeep.maintenance.loop import Loop
from watchkeep.model.principals import Principal
from watchkeep.operations.upkeep.chores import CHORES
from watchkeep.store.session import Session


@asynccontextmanager
async def background_work(app: FastAPI) -> AsyncIterator[None]:
    loop = Loop(Session(app.state.gate.store, Principal("watchkeep")), CHORES)
    app.state.on_alert = lambda: loop.wake("alerts")
    async with contextmanager_in_threadpool(loop.in_background()):
        yield
