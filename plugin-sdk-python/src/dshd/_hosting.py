"""What a program does for its session: it runs its tools, and answers its questions."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ._call import Call
from ._errors import RpcError, is_bug, to_wire
from ._link import Standing
from ._options import OnQuestion
from ._tables import Code
from ._threads import invoke
from ._tools import Tool
from ._values import Question

if TYPE_CHECKING:
    from . import api
    from ._session import AsyncSession

log = logging.getLogger("dshd")


class Toolbox:
    """Provides the tools through the plugin `client-tools`."""

    def __init__(self, session: AsyncSession, functions: Sequence[Callable[..., Any]]) -> None:
        self._session = session
        self.tools: dict[str, Tool] = {}
        for tool in map(
            Tool, [functions] if callable(functions) or isinstance(functions, str) else functions
        ):
            if tool.cx_parameter:
                raise TypeError(
                    f"`{tool.name}` takes a `Cx`, which only a plugin has; use the session instead"
                )
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise TypeError(f"two tools are called `{tool.name}`; rename one with `dshd.tool(name=...)`")
        self._standing: Standing | None = None
        self._running: dict[str, asyncio.Task[None]] = {}

    async def provide(self) -> None:
        self.stop()
        if self.tools:
            tools = {"tools": {name: tool.data for name, tool in self.tools.items()}}
            start = functools.partial(self._call, "clientTools.provide", tools)
            self._standing = Standing(start, self._take, self._cancel_all)
            await self._standing.established()

    def stop(self) -> None:
        if self._standing:
            self._standing.stop()

    def _call(self, method: str, params: object) -> Call[Any, Any]:
        return Call(self._session._link.peer, method, params, {"scope": self._session._scope})

    def _cancel_all(self) -> None:
        for task in self._running.values():
            task.cancel()

    def _take(self, request: api.ToolRequest) -> None:
        if request["type"] == "call":
            id = request["id"]
            self._running[id] = asyncio.ensure_future(self._run(id, request["name"], request["invocation"]))
            self._running[id].add_done_callback(lambda _: self._running.pop(id))
        elif request["type"] == "cancel" and request["id"] in self._running:
            self._running[request["id"]].cancel()

    async def _run(self, id: str, name: str, invocation: api.Invocation) -> None:
        try:
            output = await self.tools[name].run(invocation, None, self._session._runner)
            await self._call("clientTools.finish", {"id": id, "output": output})
        except Exception as error:
            if is_bug(error):
                log.info("the tool `%s` failed", name, exc_info=True)
            wire = to_wire(error)
            failure = {"error": wire["code"], "content": [{"type": "text", "text": wire["message"]}]}
            # If this fails too, the plugin has gone, and the model is told of that.
            with contextlib.suppress(RpcError):
                await self._call("clientTools.finish", {"id": id, "output": failure})


class Attendance:
    """Is attached to the session's questions while something can answer them. It asks one at a time."""

    def __init__(self, session: AsyncSession, callback: OnQuestion | None) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"`on_question` is a function of a question, and not {callback!r:.80}")
        self._session, self._callback = session, callback
        self.streams: list[Callable[[Question], None]] = []
        """Those that take the questions in place of the callback."""
        self._standing: Standing | None = None
        self._open: dict[str, api.OpenQuestion] = {}
        self._handled: set[str] = set()
        self._asking: tuple[str, asyncio.Task[None]] | None = None

    def update(self) -> None:
        """Attaches or detaches, as is needed now. The message is sent before this returns."""
        if self._session._is_closed or not (self._callback or self.streams):
            self.stop()
        elif self._standing is None or self._standing.ended:
            params = {"session": self._session.id}
            start = functools.partial(Call, self._session._link.peer, "approval.attach", params)
            # An answer may be lost with the plugin, and its question is then asked again.
            self._standing = Standing(start, self._take, self._forget)

    def stop(self) -> None:
        if self._standing:
            self._standing.stop()
        self._standing = None
        self._take([])

    def _forget(self) -> None:
        self._open = {}
        self._handled.clear()

    def _take(self, questions: list[api.OpenQuestion]) -> None:
        self._open = {question["id"]: question for question in questions}
        self._handled.intersection_update(self._open)
        if self._asking and self._asking[0] not in self._open:
            self._asking[1].cancel()
        self._ask_next()

    def _ask_next(self) -> None:
        waiting = next((it for id, it in self._open.items() if id not in self._handled), None)
        if waiting and not self._asking:
            self._handled.add(waiting["id"])
            self._asking = waiting["id"], asyncio.ensure_future(self._ask(waiting))
            self._asking[1].add_done_callback(self._asked)

    def _asked(self, _: object) -> None:
        self._asking = None
        self._ask_next()

    async def _ask(self, asked: api.OpenQuestion) -> None:
        session, fields = self._session, asked["question"]
        question = Question(
            asked["id"],
            asked["session"],
            fields.get("title", ""),
            fields.get("exhibits", []),
            fields.get("choices", []),
            fields.get("multiple", False),
            fields.get("freeText", False),
            await self._tool_of(asked),
        )
        if self.streams:
            return self.streams[0](question)
        try:
            if self._callback:
                answer = await invoke(functools.partial(self._callback, question), session._runner)
                await session.answer(question, answer)
        except Exception as error:
            if isinstance(error, RpcError) and error.code == Code.DISCONNECTED:
                return
            if session._turns:
                return session._turns[0]._fail(error)
            log.exception("`on_question` failed, so the question is dismissed")
            with contextlib.suppress(RpcError):
                await session.answer(question, None)

    async def _tool_of(self, asked: api.OpenQuestion) -> str | None:
        with contextlib.suppress(RpcError):
            state: api.SessionsState = await self._session._ask("sessions.state", session=asked["session"])
            if "turn" in state and (phase := state["turn"]["phase"])["at"] == "calling":
                calls = (it["call"] for it in phase["calls"])
                return next((it["name"] for it in calls if it["id"] == asked["question"].get("callId")), None)
        return None
