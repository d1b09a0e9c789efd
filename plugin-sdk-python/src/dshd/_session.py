"""An open session. It lasts through the death of any plugin, and of the daemon."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import time
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from ._call import Call
from ._errors import RpcError, hint
from ._hosting import Attendance, Toolbox
from ._link import Link, Standing
from ._options import (
    Answer,
    Content,
    Limits,
    SessionOptions,
    answer_to,
    blocks,
    named_tools,
    new_key,
    opening,
)
from ._tables import Code
from ._threads import Job, in_new_thread
from ._turn import AsyncTurn
from ._values import Question, Result, Update, Usage, update_of

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from . import api
    from ._overloads import CallTable

T = TypeVar("T")

# How long, in seconds, the processes of a dead daemon may keep a session's lock.
LOCK_HANDOVER = 10

_DELIVERIES = ("queue", "steer", "inject")


class AsyncSession:
    """Get one from `AsyncClient.open`."""

    def __init__(self, link: Link, options: SessionOptions) -> None:
        self._link = link
        self._toolbox = Toolbox(self, options.get("tools", ()))
        self._attendance = Attendance(self, options.get("on_question"))
        self._opening = opening(options, list(self._toolbox.tools))
        self._named_tools = named_tools(options)
        self.id = self._opening["session"]
        self._scope = f"session:{self.id}"
        self._is_detached = options.get("detach", False)
        # The daemon knows this program's input by this key, and by those that start with it and a slash.
        self._key = new_key()
        self._inputs = 0
        self._owner: Standing | None = None
        self._turns: list[AsyncTurn[Any]] = []
        self._generation: int | None = None
        self._was_opened = self._resumed = self._is_closed = self._was_refused = False
        self._is_new = options.get("resume") is None
        self._establishing, self._sending = asyncio.Lock(), asyncio.Lock()

    @overload
    async def prompt(
        self, content: Content, *, output: None = None, **limits: Unpack[Limits]
    ) -> Result[str]: ...
    @overload
    async def prompt(self, content: Content, *, output: type[T], **limits: Unpack[Limits]) -> Result[T]: ...
    @overload
    async def prompt(self, content: Content, *, output: object, **limits: Unpack[Limits]) -> Result[Any]: ...
    async def prompt(self, content: Content, *, output: Any = None, **limits: Unpack[Limits]) -> Result[Any]:
        """Sends input, and waits for the answer and for its subagents. Cancelling the task cancels the work.

        `output` is a type or a JSON Schema for the result's `value`. With no answer, it raises a `TurnError`.
        """
        return await AsyncTurn[Any](self, content, output, limits)._finish()

    @overload
    def stream(
        self, content: Content, *, output: None = None, questions: bool = False, **limits: Unpack[Limits]
    ) -> AsyncTurn[str]: ...
    @overload
    def stream(
        self, content: Content, *, output: type[T], questions: bool = False, **limits: Unpack[Limits]
    ) -> AsyncTurn[T]: ...
    @overload
    def stream(
        self,
        content: Content,
        *,
        output: object,
        questions: bool = False,
        **limits: Unpack[Limits],
    ) -> AsyncTurn[Any]: ...
    def stream(
        self, content: Content, *, output: Any = None, questions: bool = False, **limits: Unpack[Limits]
    ) -> AsyncTurn[Any]:
        """As `prompt`, with updates. With `questions`, each `Question` is one, and waits for `answer`."""
        return AsyncTurn(self, content, output, limits, questions)

    async def send(self, content: Content, delivery: api.Delivery = "queue") -> str:
        """Puts input in the inbox, and does not wait for the answer. Gives its key once it is on the disk."""
        if delivery not in _DELIVERIES:
            raise ValueError(f"`{delivery}` is not a delivery; {hint(delivery, _DELIVERIES)}")
        async with self._sending:
            return await self._send(blocks(content), delivery)

    async def follow(self, start: int = 0) -> AsyncGenerator[Update, None]:
        """Yields each event from a sequence number on, once, and what is live meanwhile. It has no end."""
        async for item in self._follow(start):
            if update := update_of(item):
                yield update

    async def answer(self, question: Question, answer: Answer) -> bool:
        """False if the question is no longer open, as when another frontend has answered it."""
        try:
            await self._ask("approval.answer", id=question.id, answer=answer_to(question, answer))
        except RpcError as error:
            # After a fault, a question that has not got its answer is asked again.
            if error.code == Code.NOT_FOUND or error.interrupted:
                return False
            raise
        return True

    async def cancel(self) -> None:
        """Ends the running turn and its commands, and drops the input that waits."""
        try:
            # After the daemon's death the session is not opened for this, since that would resume the turn.
            await self._link.call("agents.cancel", {"session": self.id})
        except RpcError as error:
            if error.code != Code.CONFLICT:
                raise
            await self._ask("agents.cancel", session=self.id)

    async def usage(self) -> Usage:
        """What the whole session has taken, with its subagents."""
        return Usage._of(await self._link.call("usage.read", {"session": self.id}))

    @property
    def call(self) -> CallTable:
        """Calls a method in the session's scope, where `fs` and `subprocess` obey its sandbox."""
        return cast("CallTable", self.call_raw)

    def call_raw(self, method: str, params: Any = None) -> Call[Any, Any]:
        """As `call`, with no types, for a method that dshd does not have itself."""
        return Call(self._link.peer, method, params, {"scope": self._scope}, ready=self._ready)

    async def close(self) -> None:
        """Ends what is left of this program's work, unless it is detached or another frontend is attached."""
        if self._is_closed:
            return
        self._is_closed = True
        for turn in self._turns:
            turn._fail(RpcError(Code.CANCELLED, f"the session {self.id} was closed"))
        # This program must not count as that other frontend.
        self._attendance.stop()
        try:
            if self._owner:
                await Call(self._link.peer, "agents.leave", {"session": self.id, "input": self._key})
            elif self._was_opened:
                await Call(self._link.peer, "agents.close", {"session": self.id})
        except RpcError as error:
            # All has ended with the daemon.
            if error.code != Code.DISCONNECTED and not self._link.is_ending:
                raise
        finally:
            self._toolbox.stop()
            if self._owner:
                self._owner.stop()
        # A wrong option must not leave an empty session behind.
        if self._is_new and self._was_opened and self._was_refused and not self._inputs:
            with contextlib.suppress(RpcError):
                await self._delete_if_unused()

    async def _delete_if_unused(self) -> None:
        """Work may have come by `call`, or from another frontend."""
        work = {"session": self.id, "types": ["input/queued", "subagent/started", "side/request"]}
        page: Any = await Call(self._link.peer, "sessions.read", work)
        if not page["events"] and page.get("next") is None:
            await Call(self._link.peer, "sessions.delete", {"session": self.id})

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _runner(self, job: Job) -> None:
        """Plain functions run in the thread that waits for a prompt, if one does."""
        next((turn._runner for turn in self._turns if turn._runner), in_new_thread)(job)

    @property
    def _next_key(self) -> str:
        return f"{self._key}/{self._inputs}" if self._inputs else self._key

    async def _send(self, content: list[api.Block], delivery: api.Delivery) -> str:
        key = self._next_key
        self._inputs += 1
        await self._insist(
            "agents.send", {"session": self.id, "content": content, "key": key, "delivery": delivery}
        )
        return key

    def _ask(self, method: str, **params: object) -> Call[Any, Any]:
        return Call(self._link.peer, method, params, ready=self._ready)

    async def _insist(self, method: str, params: dict[str, Any]) -> None:
        """For a call that needs the session open, which another frontend may have closed."""
        try:
            await self._ask(method, **params)
        except RpcError as error:
            if error.code != Code.SCOPE_CLOSED:
                raise
            self._generation = None
            await self._ask(method, **params)

    async def _follow(self, start: int) -> AsyncGenerator[api.Followed, None]:
        while True:
            await self._ready()
            call: Call[None, list[api.Followed]]
            call = Call(self._link.peer, "sessions.follow", {"session": self.id, "from": start})
            try:
                async for items in call:
                    for item in items:
                        start = item["event"]["seq"] + 1 if "event" in item else start
                        yield item
                return
            except RpcError as error:
                if not (error.interrupted or error.code == Code.DISCONNECTED):
                    raise
            finally:
                call._leave()

    async def _ready(self) -> None:
        """Returns once the session is open in the daemon of the present connection."""
        link, patient_until = self._link, 0.0
        async with self._establishing:
            while self._generation != link.generation or not link.peer.connected:
                if self._is_closed:
                    raise RpcError(
                        Code.SCOPE_CLOSED, f"the session {self.id} is closed; open it with `resume`"
                    )
                await link.ready()
                generation = link.generation
                if self._was_opened and not patient_until:
                    patient_until = time.monotonic() + LOCK_HANDOVER
                try:
                    await self._establish()
                    self._generation = generation
                except RpcError as error:
                    if error.code == Code.DISCONNECTED:
                        patient_until = time.monotonic() + LOCK_HANDOVER
                    elif error.code == Code.CONFLICT and time.monotonic() < patient_until:
                        await asyncio.sleep(0.02)
                    else:
                        raise

    async def _establish(self) -> None:
        peer = self._link.peer
        self._attendance.update()
        # Paused, so that an unfinished turn goes on only once it has its owner and its tools.
        opened: api.Opened = await Call(peer, "agents.open", {**self._opening, "paused": True})
        if not self._was_opened:
            self._was_opened, self._resumed = True, opened.get("resumed", False)
            # The log has the directory and the settings, which may change before the next opening.
            self._opening = {"session": self.id, "env": self._opening["env"]}
        if not self._is_detached and (self._owner is None or self._owner.ended):
            own = {"session": self.id, "input": self._key, "resumed": self._resumed, "pid": os.getpid()}
            self._owner = Standing(functools.partial(Call, peer, "agents.own", own))
            await self._owner.established()
        await self._toolbox.provide()
        if self._inputs or self._is_detached:
            await Call(peer, "agents.open", {"session": self.id})

    async def _open(self) -> Self:
        try:
            await self._ready()
            await self._check_named_tools()
        except BaseException:
            self._was_refused = True
            with contextlib.suppress(RpcError):
                await self.close()
            raise
        return self

    async def _check_named_tools(self) -> None:
        """A misspelt name in `deny_tools` would leave the tool there without a word."""
        if self._named_tools:
            await self.call("scope/settle")
            known = [
                tool["name"].lower() for tool in await self.call("contribution/list", {"point": "tools"})
            ]
            for name in self._named_tools:
                if name.lower() not in known:
                    raise ValueError(f"the session has no tool `{name}`; {hint(name.lower(), known)}")
