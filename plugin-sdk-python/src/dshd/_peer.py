"""One end of a connection to the daemon: JSON-RPC in both directions, one message a line."""

from __future__ import annotations

import asyncio
import contextlib
import json
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from ._errors import RpcError, to_wire
from ._json import encode
from ._tables import Code

if TYPE_CHECKING:
    from . import api
    from ._call import Call

MESSAGE_BYTES = 32 << 20

LOST: api.Error = {"code": Code.DISCONNECTED, "message": "the connection to the daemon was lost"}


class Request:
    """A request from the other end."""

    def __init__(self, id: int | str | None, method: str, params: Any) -> None:
        self.id, self.method, self.params = id, method, {} if params is None else params
        self.meta: api.Meta = params.pop("_meta", {}) if isinstance(params, dict) else {}
        self.cancelled = False
        self.task: asyncio.Task[Any] | None = None
        self.resumed = asyncio.Event()
        self.resumed.set()


Answerer: TypeAlias = Callable[[Request], Coroutine[Any, Any, Any]]


class Peer(asyncio.Protocol):
    """It can be given a new connection when one has ended. Only its event loop's thread may use it."""

    def __init__(self, answer: Answerer) -> None:
        self._answer = answer
        self._output: asyncio.WriteTransport | None = None
        self._unfinished: list[bytes] = []
        self._last_id = 0
        self._made: dict[int, Call[Any, Any]] = {}
        self._served: set[Request] = set()
        self._by_id: dict[int | str, Request] = {}
        self._writable = asyncio.Event()
        self._thread = 0
        self.closed = asyncio.Event()

    @property
    def connected(self) -> bool:
        return self._output is not None

    @property
    def is_in_loop(self) -> bool:
        return threading.get_ident() == self._thread

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        # A plugin has two pipes, and connects the one that it writes to first.
        if self._output is None:
            self._output = cast("asyncio.WriteTransport", transport)
            self.loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
            self._unfinished.clear()
            self._writable.set()
            self.closed.clear()

    def connection_lost(self, exc: Exception | None) -> None:
        self._output = None
        self._writable.set()
        made, self._made = self._made, {}
        for call in made.values():
            call._end(LOST, None)
        self.closed.set()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def close(self) -> None:
        if self._output:
            self._output.close()

    def data_received(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        self._unfinished.append(rest)
        for line in lines:
            self._receive(json.loads(line), len(line))

    def start(self, call: Call[Any, Any], method: str, params: Any, meta: api.Meta) -> int:
        if not self.connected:
            raise RpcError(LOST["code"], LOST["message"])
        self._last_id += 1
        self._send({"id": self._last_id, "method": method, "params": _with_meta(params, meta)})
        self._made[self._last_id] = call
        return self._last_id

    def notify(self, method: str, params: Any, meta: api.Meta) -> None:
        self._send({"method": method, "params": _with_meta(params, meta)})

    def signal(self, method: str, id: int) -> None:
        """Cancels, pauses or resumes a call that is still open."""
        if id in self._made:
            self._send({"method": method, "params": {"id": id}})

    async def progress(self, request: Request, value: object) -> None:
        if request.id is None or self._by_id.get(request.id) is not request:
            return
        self._send({"method": "$/progress", "params": {"id": request.id, "value": value}})
        # A handler that does nothing but stream must let pings, pauses and cancels through.
        await asyncio.sleep(0)
        await self._writable.wait()
        await request.resumed.wait()

    def _send(self, message: dict[str, Any]) -> None:
        line = encode({"jsonrpc": "2.0", **message})
        if len(line) >= MESSAGE_BYTES:
            raise RpcError(Code.LIMIT, "a message is larger than 32 MiB; send it in parts, or pass a path")
        if self._output and not self._output.is_closing():
            self._output.write(line + b"\n")

    def _receive(self, message: dict[str, Any], size: int) -> None:
        method, params = message.get("method"), message.get("params")
        if method is None:
            if call := self._made.pop(message.get("id", 0), None):
                call._end(message.get("error"), message.get("result"))
        elif method == "$/progress" and params:
            if call := self._made.get(params["id"]):
                call._take(params.get("value"), size)
        elif method.startswith("$/") and params:
            if request := self._by_id.get(params["id"]):
                self._steer(request, method)
        else:
            emitter = self._made.get(params["call"]) if method == "event/action" and params else None
            self._serve(Request(message.get("id"), method, params), emitter._action if emitter else None)

    def _steer(self, request: Request, method: str) -> None:
        if method == "$/pause" and not request.cancelled:
            request.resumed.clear()
        elif method == "$/resume":
            request.resumed.set()
        elif method == "$/cancelRequest" and request.task and not request.cancelled:
            request.cancelled = True
            request.task.cancel()
            request.resumed.set()

    def _serve(self, request: Request, action: Answerer | None) -> None:
        self._served.add(request)
        if request.id is not None:
            self._by_id[request.id] = request
        request.task = asyncio.ensure_future((action or self._answer)(request))
        request.task.add_done_callback(lambda task: self._reply(request, task))

    def _reply(self, request: Request, task: asyncio.Task[Any]) -> None:
        self._served.discard(request)
        error = RpcError(Code.CANCELLED, "cancelled") if task.cancelled() else task.exception()
        if request.id is None:
            return
        del self._by_id[request.id]
        try:
            outcome = {"result": task.result()} if error is None else {"error": to_wire(error)}
            self._send({"id": request.id, **outcome})
        except Exception as unsendable:
            self._send({"id": request.id, "error": to_wire(unsendable)})

    def soon(self, action: Callable[[], None]) -> None:
        """Runs it in the event loop's thread, from any thread."""
        if self.is_in_loop:
            action()
        else:
            with contextlib.suppress(RuntimeError):
                self.loop.call_soon_threadsafe(action)


def _with_meta(params: Any, meta: api.Meta) -> Any:
    """Params that are not an object have no place for `_meta`, and go without."""
    return {"_meta": meta, **(params or {})} if params is None or isinstance(params, dict) else params
