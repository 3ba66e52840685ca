"""Work that no call waits for. It runs under the plugin's own context, and ends when the plugin does."""

import asyncio
import contextvars
import importlib
import time
from collections.abc import Callable
from typing import Any

from ._bindings import call, context, find, kernel, maybe_await
from ._host import log, sleep

# A wait can't be cancelled, so a long one is made in parts. A timer that was cancelled is then soon gone.
_MAX_SLEEP = 1.0
own: list[Any] = []
_runtime: list[Any] = []


class Task:
    """Background work, which `cancel` stops at its next pause."""

    def __init__(self) -> None:
        self._canceller = kernel().Canceller(own_context())
        self._context = self._canceller.context()

    def cancel(self) -> None:
        self._canceller.cancel()

    def cancelled(self) -> bool:
        return bool(self._context.is_cancelled())

    async def _pause(self, seconds: float) -> bool:
        left = max(seconds, 0.001)
        while left > 0 and not self.cancelled():
            await sleep(min(left, _MAX_SLEEP))
            left -= _MAX_SLEEP
        return not self.cancelled()

    async def _attempt(self, work: Callable[[], Any]) -> None:
        try:
            await maybe_await(work())
        except Exception as cause:  # noqa: BLE001
            if not self.cancelled():
                log(f"background work failed: {type(cause).__name__}: {cause}", "warn")

    def _start(self, work: Callable[[], Any]) -> "Task":
        async def run() -> None:
            context.set(self._context)
            await self._attempt(work)

        _runtime[0].spawn(run())
        return self


def own_context() -> Any:
    if not own:
        raise RuntimeError("the top level of a plugin runs at build time; do this in a function, such as in @dsh.start")
    return own[0]


def spawn(work: Callable[[], Any]) -> Task:
    """Runs the function without waiting for it. An error is logged."""
    return Task()._start(work)


def after(seconds: float, work: Callable[[], Any]) -> Task:
    """Runs the function once, later."""
    task = Task()

    async def run() -> None:
        if await task._pause(seconds):
            await maybe_await(work())

    return task._start(run)


def every(seconds: float, work: Callable[[], Any]) -> Task:
    """Runs the function again and again, with a pause before each run."""
    task = Task()

    async def run() -> None:
        while await task._pause(seconds):
            await task._attempt(work)

    return task._start(run)


async def watch(path: str, listener: Callable[[], Any]) -> Task:
    """Calls the function after each change to a file or a folder within the `fs` grant."""
    task, files = Task(), find("host/watch", "imported", "uses")
    first = await call(files, "changed", path, None)

    async def run() -> None:
        seen = first
        while True:
            seen = await call(files, "changed", path, seen)
            await task._attempt(listener)

    return task._start(run)


def give_asyncio_timers() -> None:
    """The toolchain's event loop has no clock, which `asyncio.sleep` and `asyncio.timeout` need."""
    _runtime.append(importlib.import_module("componentize_py_async_support"))

    def call_later(_: Any, delay: float, callback: Any, *arguments: Any, context: Any = None) -> Task:
        variables = context or contextvars.copy_context()
        return after(delay, lambda: variables.run(callback, *arguments))

    def call_at(loop: Any, when: float, callback: Any, *arguments: Any, context: Any = None) -> Task:
        return call_later(loop, when - time.monotonic(), callback, *arguments, context=context)

    loop: Any = type(asyncio.get_event_loop())
    loop.call_later, loop.call_at, loop.time = call_later, call_at, lambda _: time.monotonic()
