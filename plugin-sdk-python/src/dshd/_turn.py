"""One prompt, from its input to its result."""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from typing import TYPE_CHECKING, Any, Generic

from ._awaited import Awaited
from ._errors import InvalidOutput, LimitReached, RpcError, TurnCancelled, TurnError, from_wire
from ._options import Content, Limits, blocks, output_shape, terms
from ._tables import Code
from ._threads import Runner
from ._values import Event, Refusal, Result, Update, Usage, Value, update_of

if TYPE_CHECKING:
    from . import api
    from ._session import AsyncSession

# How long, in seconds, a prompt waits for a log that cannot be written, as on a full disk.
STALL = 10

# How long, in seconds, a cancel waits for a daemon that does not answer.
CANCEL_WAIT = 10


class AsyncTurn(Generic[Value]):
    """Read it with `async for`, and then take its `result`. Leaving that loop early cancels the work."""

    def __init__(
        self, session: AsyncSession, content: Content, output: Any, limits: Limits, questions: bool = False
    ) -> None:
        self._session, self._content, self._output = session, blocks(content), output_shape(output)
        self._terms, self._takes_questions = terms(limits, self._output), questions
        self._runner: Runner | None = None
        self._awaited: Awaited | None = None
        self._updates: deque[Update] | None = None
        self._changed = asyncio.Event()
        self._next = 0
        self._task: asyncio.Task[Result[Value]] | None = None
        self._failure: Exception | None = None
        self._is_ending = False

    @property
    def result(self) -> Result[Value]:
        if self._task is None or not self._task.done() or self._task.cancelled():
            raise RuntimeError("the turn has no result until its stream has been read to the end")
        return self._task.result()

    async def __aiter__(self) -> AsyncGenerator[Update, None]:
        try:
            while (update := await self._read()) is not None:
                yield update
        finally:
            await self._abandon()

    async def _read(self) -> Update | None:
        """The next update, or None at the end. It raises if the turn has failed."""
        if self._updates is None:
            self._updates = deque()
        task = self._begin()
        await self._until(lambda: bool(self._updates) or task.done())
        if self._updates:
            return self._updates.popleft()
        await self._finish()
        return None

    async def _finish(self) -> Result[Value]:
        task = self._begin()
        try:
            await asyncio.wait([task])
        finally:
            await self._abandon()
        if task.cancelled():
            raise self._failure or RpcError(Code.CANCELLED, "cancelled")
        return task.result()

    def _begin(self) -> asyncio.Task[Result[Value]]:
        if self._task is None:
            self._session._turns.append(self)
            self._task = asyncio.ensure_future(self._run())
            self._task.add_done_callback(self._ended)
        return self._task

    def _ended(self, task: asyncio.Task[Result[Value]]) -> None:
        self._session._turns.remove(self)
        self._changed.set()
        # Its reader may have gone, and asyncio would then complain of an error that nobody took.
        if not task.cancelled():
            task.exception()

    async def _abandon(self) -> None:
        if self._task and not self._task.done():
            self._fail(RpcError(Code.CANCELLED, "cancelled"))
            await asyncio.wait([self._task])

    def _fail(self, error: Exception) -> None:
        """Cancels the work. Whoever waits for it then gets the error."""
        self._failure = self._failure or error
        if self._task and not self._is_ending:
            self._is_ending = True
            self._task.cancel()

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            self._changed.clear()
            await self._changed.wait()

    def _show(self, update: Update) -> None:
        if self._updates is not None:
            self._updates.append(update)
        self._changed.set()

    async def _run(self) -> Result[Value]:
        session, attendance = self._session, self._session._attendance
        if self._takes_questions:
            attendance.streams.append(self._show)
        try:
            start, awaited = await self._send()
            following = asyncio.ensure_future(self._follow(start, awaited))
            try:
                await self._until_done(awaited)
            finally:
                following.cancel()
        except asyncio.CancelledError:
            if self._awaited and not session._is_closed:
                self._is_ending = True
                with contextlib.suppress(RpcError, asyncio.TimeoutError):
                    await asyncio.wait_for(self._cancel(self._awaited), CANCEL_WAIT)
            raise
        finally:
            if self._takes_questions:
                attendance.streams.remove(self._show)
                attendance.update()
        try:
            spending = await session._ask(
                "usage.read", session=session.id, input=awaited.key, **{"from": start}
            )
        except RpcError as error:
            if session._link.is_ending:
                raise RpcError(Code.DISCONNECTED, "the daemon was stopped") from error
            raise
        return self._conclude(awaited, spending)

    async def _send(self) -> tuple[int, Awaited]:
        session = self._session
        async with session._sending:
            start = await self._position() + 1
            # The cancel of an earlier turn would drop this input too.
            if ending := [turn._task for turn in session._turns if turn._is_ending and turn._task]:
                await asyncio.wait(ending)
            session._attendance.update()
            if self._terms:
                resumed = session._resumed and not session._inputs
                bound = {"session": session.id, "input": session._next_key, "terms": self._terms}
                try:
                    await session._insist("terms.set", {**bound, "resumed": resumed})
                except asyncio.CancelledError:
                    # The key may have these terms now, and the next prompt must not get them.
                    session._inputs += 1
                    raise
                except RpcError:
                    session._was_refused = True
                    raise
            self._awaited = Awaited(session._next_key)
            await session._send(self._content, "queue")
        return start, self._awaited

    async def _position(self) -> int:
        return int((await self._session._ask("sessions.state", session=self._session.id))["seq"])

    async def _follow(self, start: int, awaited: Awaited) -> None:
        stalled_at: float | None = None
        try:
            async for item in self._session._follow(start):
                if isinstance(update := update_of(item), Event):
                    self._next, stalled_at = update.seq + 1, None
                    awaited.take(update.record)
                    self._changed.set()
                elif "live" in item and "stalled" in (live := item["live"]):
                    error, stalled_at = from_wire(live["stalled"]), stalled_at or time.monotonic()
                    may_pass = error.code in (Code.UNWRITABLE, Code.UNAVAILABLE)
                    if not may_pass or time.monotonic() - stalled_at >= STALL:
                        raise error
                if update and awaited.has_begun:
                    self._show(update)
            raise RpcError(Code.SCOPE_CLOSED, f"the session {self._session.id} ended before it answered")
        except Exception as error:
            self._fail(error)

    async def _until_done(self, awaited: Awaited) -> None:
        """Waits for its turn, for its subagents, and for the turns that their reports start."""
        reported_by = None
        while True:
            await self._until(lambda: awaited.is_answered or awaited.has_failed)
            if awaited.has_failed or not awaited.has_delegated:
                return
            try:
                await self._session.call("subagents.list", {"wait": True})
            except RpcError as error:
                if error.code not in (Code.CANCELLED, Code.SCOPE_CLOSED):
                    raise
            earlier, reported_by = reported_by, await self._position()
            while self._next <= reported_by:
                self._changed.clear()
                await self._changed.wait()
            if awaited.is_answered and (not awaited.tasks or earlier == reported_by):
                return

    async def _cancel(self, awaited: Awaited) -> None:
        """Ends its own work. If its input still waits, the turn that runs is another's, and goes on."""
        session = self._session
        await session._ask("agents.cancelInputs", session=session.id, keys=list(awaited.inputs))
        if not awaited.tasks:
            return
        for subagent in filter(None, awaited.tasks.values()):
            with contextlib.suppress(RpcError):
                await session.call("subagents.interrupt", {"subagent": subagent})
        # One may have reported just before. The key of a report ends with that of its task.
        state: api.SessionsState = await session._ask("sessions.state", session=session.id)
        keys = [it["key"] for it in state["inbox"]] + ([state["turn"]["input"]] if "turn" in state else [])
        reports = [key for key in keys if key.endswith(tuple(awaited.tasks))]
        await session._ask("agents.cancelInputs", session=session.id, keys=reports)

    def _conclude(self, awaited: Awaited, spending: api.Spending) -> Result[Any]:
        id, usage, end = self._session.id, Usage._of(spending), awaited.end
        refused = [Refusal(it["tool"], it["arguments"], it["reason"]) for it in spending.get("refused", [])]
        text = end.get("reply", "") if end else ""
        unfinished = Result(text, None, id, usage, refused)
        if reached := spending.get("reached"):
            if reached["term"] == "output-schema":
                raise InvalidOutput(Code.FAILED, reached["message"], unfinished)
            raise LimitReached(Code.LIMIT, reached["message"], unfinished)
        if end is None:
            raise TurnCancelled(Code.CANCELLED, f"the input was dropped: {awaited.dropped}", unfinished)
        if end["outcome"] == "cancelled":
            raise TurnCancelled(Code.CANCELLED, "the turn was cancelled", unfinished)
        if end["outcome"] != "completed":
            error = end.get("error") or {"code": Code.FAILED, "message": "the turn failed"}
            raise TurnError(error["code"], error["message"], unfinished)
        try:
            value = self._output.read(json.loads(text)) if self._output else text
        except ValueError as error:
            raise InvalidOutput(
                Code.FAILED, f"the answer does not fit `output`: {error}", unfinished
            ) from None
        result, limit = Result(text, value, id, usage, refused), self._terms.get("maxCost")
        # The daemon stops only a further request, so the last reply can pass the limit.
        if limit is not None and (usage.cost is None or usage.cost > limit):
            spent = "the cost of a reply is not known" if usage.cost is None else f"{usage.cost:.4f} is spent"
            raise LimitReached(Code.LIMIT, f"the limit of cost, {limit}, was reached: {spent}", result)
        return result
