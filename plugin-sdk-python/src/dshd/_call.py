"""A call to a service, with its stream."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from ._errors import RpcError, from_wire
from ._tables import IDEMPOTENT, Code

if TYPE_CHECKING:
    from . import api
    from ._peer import Answerer, Peer

Output = TypeVar("Output", covariant=True)
Item = TypeVar("Item", covariant=True)

# How often an idempotent call is made again after its callee or the daemon has died.
REPEATS = 5

# A reader that is this far behind pauses the source, until a quarter of it is left.
WINDOW = 1 << 20

# The same while nothing is read, as when a caller writes a process's input before it reads any output.
SLACK = 16 << 20


class Call(Generic[Output, Item]):
    """Await it for its result, perhaps after reading its stream with `async for`.

    It is cancelled if that loop is left early, or if the task that waits for it is cancelled.
    """

    def __init__(
        self,
        peer: Peer,
        method: str,
        params: Any = None,
        meta: api.Meta | None = None,
        *,
        ready: Callable[[], Awaitable[None]] | None = None,
        unread: Callable[[Any], Awaitable[None]] | None = None,
        action: Answerer | None = None,
    ) -> None:
        """With `ready`, which makes the connection, it is sent when it is awaited, and otherwise at once."""
        self._peer, self._request = peer, (method, params, meta or {})
        self._ready, self._unread, self._action = ready, unread, action
        self._repeats = REPEATS if method in IDEMPOTENT else 0
        self._id: int | None = None
        self._items: deque[tuple[Any, int]] = deque()
        self._backlog = 0
        self._ended = self._paused = self._reading = self._left = False
        self._error: RpcError | None = None
        self._result: Any = None
        self._changed = asyncio.Event()
        if ready is None and (peer.is_in_loop or not peer.connected):
            self._send()

    def cancel(self) -> None:
        """Asks the callee to stop. The call ends once it has."""
        self._repeats = 0
        if self._id is not None:
            self._peer.signal("$/cancelRequest", self._id)
        elif not self._ended:
            self._end({"code": Code.CANCELLED, "message": "cancelled"}, None)

    def __await__(self) -> Generator[Any, None, Output]:
        return self._finish().__await__()

    async def __aiter__(self) -> AsyncGenerator[Item, None]:
        try:
            while await self._has_item():
                yield cast("Item", self._pop())
        finally:
            self._leave()

    async def _finish(self) -> Output:
        try:
            while await self._has_item():
                item = self._pop()
                if self._unread:
                    await self._unread(item)
        finally:
            self._leave()
        return cast("Output", self._result)

    async def _has_item(self) -> bool:
        """Waits for an item or the end. It raises if the call has failed."""
        self._reading = True
        while not self._items:
            if self._ended:
                if self._error is None:
                    return False
                is_lost = self._error.code == Code.DISCONNECTED and self._ready is not None
                if not ((self._error.interrupted or is_lost) and self._repeats > 0):
                    raise self._error
                self._repeats -= 1
                self._id, self._ended = None, False
            elif self._id is None:
                if self._ready:
                    await self._ready()
                self._send()
            else:
                self._changed.clear()
                await self._changed.wait()
        return True

    def _send(self) -> None:
        if self._id is None and not self._ended:
            try:
                self._id = self._peer.start(self, *self._request)
            except RpcError as error:
                self._ended, self._error = True, error

    def _pop(self) -> Any:
        item, size = self._items.popleft()
        self._backlog -= size
        self._pace(self._backlog > (WINDOW // 4 if self._paused else WINDOW))
        return item

    def _leave(self) -> None:
        if not self._ended and not self._left:
            self.cancel()
            # Nobody reads the rest, and a callee that tidies up must not wait for that.
            self._left = True
            self._items.clear()
            self._pace(False)

    def _take(self, item: Any, size: int) -> None:
        # The caller would see the start of the stream twice.
        self._repeats = 0
        if not self._left:
            self._items.append((item, size))
            self._backlog += size
            self._pace(self._paused or self._backlog > (WINDOW if self._reading else SLACK))
            self._changed.set()

    def _end(self, error: api.Error | None, result: Any) -> None:
        self._ended, self._error, self._result = True, from_wire(error) if error else None, result
        self._changed.set()

    def _pace(self, paused: bool) -> None:
        if paused != self._paused and self._id is not None:
            self._peer.signal("$/pause" if paused else "$/resume", self._id)
        self._paused = paused
