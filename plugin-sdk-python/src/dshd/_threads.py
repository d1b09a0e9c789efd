"""Runs the author's functions, plain or async, without blocking the event loop."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

Job: TypeAlias = Callable[[], None]

Runner: TypeAlias = Callable[[Job], None]
"""Has a job run, soon, in a thread other than the event loop's."""


def in_new_thread(job: Job) -> None:
    # A pool's threads are joined at exit, so a function that hangs would keep the program alive.
    threading.Thread(target=contextvars.copy_context().run, args=(job,), daemon=True).start()


async def invoke(function: Callable[[], Any], runner: Runner = in_new_thread) -> Any:
    """A plain function cannot be stopped once it has begun. After a cancel, its result is dropped."""
    try:
        value = function() if inspect.iscoroutinefunction(function) else await _apart(function, runner)
        while inspect.isawaitable(value):
            value = await value
    except SystemExit as error:
        raise _wrapped(error) from error
    return value


def _wrapped(error: BaseException) -> Exception:
    """For the errors that would end the event loop, or that a future cannot hold."""
    return RuntimeError(f"it raised {error!r}").with_traceback(error.__traceback__)


def _apart(function: Callable[[], Any], runner: Runner) -> asyncio.Future[Any]:
    loop = asyncio.get_running_loop()
    future = loop.create_future()

    def settle(how: Callable[[Any], None], outcome: object) -> None:
        if not future.done():
            how(outcome)

    def job() -> None:
        if future.done():
            return
        try:
            end = functools.partial(settle, future.set_result, function())
        except (SystemExit, StopIteration, asyncio.CancelledError) as error:
            end = functools.partial(settle, future.set_exception, _wrapped(error))
        except Exception as error:
            end = functools.partial(settle, future.set_exception, error)
        # The loop has closed if nobody waits any longer.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(end)

    runner(job)
    return future
