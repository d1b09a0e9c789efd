"""The context in which a plugin's handler runs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, cast

from ._call import Call
from ._threads import invoke

if TYPE_CHECKING:
    from . import api
    from ._overloads import CallTable
    from ._peer import Answerer, Peer, Request


class Cx:
    """The context of a call: its scope, its trace and its cancellation, which calls made through it inherit."""

    def __init__(self, peer: Peer, meta: api.Meta, request: Request | None = None) -> None:
        self._peer, self._meta, self._request = peer, meta, request

    @classmethod
    def _of(cls, peer: Peer, request: Request) -> Cx:
        meta = {key: value for key, value in request.meta.items() if key in ("scope", "trace")}
        return cls(peer, cast("api.Meta", {**meta, "parent": request.id}), request)

    @property
    def call(self) -> CallTable:
        """Calls a method of a service, or of the kernel: `await cx.call("fs.read", {"path": path})`."""
        return cast("CallTable", self.call_raw)

    def call_raw(self, method: str, params: Any = None) -> Call[Any, Any]:
        """As `call`, with no types, for a method that dshd does not have itself."""
        if not self._peer.is_in_loop:
            raise TypeError(
                f"a plain function cannot call `{method}`; make it `async def`, and await the call"
            )
        return Call(self._peer, method, params, self._meta)

    async def scope_data(self) -> api.SessionData:
        """The scope's data. In a session, that is its id, directory, environment and permission."""
        return cast("api.SessionData", await self.call("scope/data"))

    async def progress(self, item: object) -> None:
        """Sends one item of the stream of the call being answered. Waits if the reader is far behind."""
        if self._request:
            await self._peer.progress(self._request, item)

    def log(self, level: api.Level, message: str) -> None:
        """Writes to the daemon's log, with the trace id."""
        self.detached()._notify("log/write", {"level": level, "message": message})

    def emit(self, event: str, payload: object) -> None:
        """Tells the listeners, and does not wait for them."""
        self._notify("event/dispatch", {"event": event, "mode": "emit", "payload": payload})

    async def parallel(self, event: str, payload: object) -> None:
        """Runs all listeners at once, and waits for them."""
        await self.call("event/dispatch", {"event": event, "mode": "parallel", "payload": payload})

    async def serial(self, event: str, payload: object) -> Any:
        """Asks the listeners in order, until one answers other than None."""
        dispatched = await self.call("event/dispatch", {"event": event, "mode": "serial", "payload": payload})
        return dispatched.get("result")

    async def waterfall(self, event: str, payload: object, action: Callable[[Any, Cx], Any]) -> Any:
        """Runs `action` inside the listeners, with the payload as they have left it, at most once."""

        async def act(request: Request) -> Any:
            cx = Cx._of(self._peer, request)
            return await invoke(functools.partial(action, request.params["payload"], cx))

        dispatch = {"event": event, "mode": "waterfall", "payload": payload}
        dispatched = await self._relaying("event/dispatch", dispatch, act)
        if dispatched["heard"]:
            return dispatched.get("result")
        return await invoke(functools.partial(action, payload, self))

    async def mount(self, id: str, entry: api.EntryConfig) -> Callable[[], Awaitable[None]]:
        """Adds a child entry in this scope, until the plugin deactivates. Gives what removes it sooner."""
        mounted = await self.call("entry/mount", {"id": id, "entry": entry})
        return lambda: self.detached().call("entry/unmount", {"id": mounted})

    @contextlib.contextmanager
    def without_deadline(self) -> Iterator[None]:
        """For a wait for the user. Meanwhile the listeners that wait for this call have no deadline."""
        suspended = self.call("deadline/suspend")
        try:
            yield
        finally:
            suspended.cancel()

    @property
    def scope(self) -> str:
        return self._meta.get("scope", "root")

    @property
    def trace(self) -> str | None:
        return self._meta.get("trace")

    @property
    def caller(self) -> str | None:
        """The entry that made the call being answered. None for a client of the socket."""
        return self._request.meta.get("caller") if self._request else None

    @property
    def cancelled(self) -> bool:
        """For a plain function, which cannot be stopped. An async one gets `CancelledError`."""
        return self._request is not None and self._request.cancelled

    def within(self, scope: str) -> Cx:
        """The same context in another scope, which must be the plugin's own or one beneath it."""
        return Cx(self._peer, {**self._meta, "scope": scope}, self._request)

    def detached(self) -> Cx:
        """For work that outlives the call: the same scope and trace, with fresh cancellation and depth."""
        meta = self._meta.copy()
        meta.pop("parent", None)
        return Cx(self._peer, meta)

    def _notify(self, method: str, params: object) -> None:
        self._peer.soon(lambda: self._peer.notify(method, params, self._meta))

    def _relaying(self, method: str, params: object, action: Answerer | None = None) -> Call[Any, Any]:
        """A call whose stream, unless it is read, becomes that of the call being answered."""
        return Call(self._peer, method, params, self._meta, unread=self.progress, action=action)
