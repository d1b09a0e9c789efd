"""The plain client. Each method runs the async one in a thread of its own, and waits."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import os
import queue
import sys
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast, overload

from ._call import Call
from ._client import AsyncClient, split
from ._errors import RpcError
from ._options import Answer, Content, Limits, RunOptions, SessionOptions
from ._session import AsyncSession
from ._tables import Code
from ._threads import Job
from ._turn import AsyncTurn
from ._values import Question, Result, Update, Usage, Value

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from . import api
    from ._overloads import BlockingCallTable, BlockingStreamTable

T = TypeVar("T")

_END: Any = object()


class _Loop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="dshd", daemon=True)
        self._thread.start()
        self._waits: set[asyncio.Task[Any]] = set()
        self.is_closed = False

    def wait(self, start: Callable[[], Awaitable[T]], jobs: queue.SimpleQueue[Job] | None = None) -> T:
        """Runs the `jobs` that come meanwhile. On Ctrl-C it cancels the work, and waits for that."""
        if threading.current_thread() is self._thread:
            raise RuntimeError(
                "an async function cannot use its own `Client`; make it plain, or use `AsyncClient`"
            )
        if self.is_closed:
            raise RpcError(Code.DISCONNECTED, "the client is closed")
        inbox = jobs or queue.SimpleQueue()
        ended: concurrent.futures.Future[asyncio.Task[T]] = concurrent.futures.Future()
        begun: list[asyncio.Task[T]] = []

        async def work() -> T:
            return await start()

        def end(task: asyncio.Task[T]) -> None:
            self._waits.discard(task)
            ended.set_result(task)
            inbox.put(lambda: None)

        def begin() -> None:
            begun.append(task := self._loop.create_task(work()))
            self._waits.add(task)
            task.add_done_callback(end)

        self._loop.call_soon_threadsafe(begin)
        try:
            while not ended.done():
                inbox.get()()
        except BaseException:
            self._loop.call_soon_threadsafe(lambda: begun[0].cancel())
            if not (task := ended.result()).cancelled():
                task.exception()
            raise
        if ended.result().cancelled():
            raise RpcError(Code.DISCONNECTED, "the client is closed")
        return ended.result().result()

    def iterate(self, items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        try:
            while (item := self.wait(lambda: anext(items, _END))) is not _END:
                yield item
        finally:
            self.tidy(items.aclose)

    def tidy(self, start: Callable[[], Awaitable[None]]) -> None:
        """For a generator's end, which the garbage collector may bring about in any thread, or at exit."""
        if self.is_closed or sys.is_finalizing():
            return
        if threading.current_thread() is self._thread:
            self._waits.add(asyncio.ensure_future(start()))
        else:
            self.wait(start)

    def close(self) -> None:
        async def end_tasks() -> None:
            if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks, timeout=1)
            await self._loop.shutdown_asyncgens()

        self.is_closed = True
        asyncio.run_coroutine_threadsafe(end_tasks(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class _Caller:
    _loop: _Loop

    def _start(self, method: str, params: Any) -> Call[Any, Any]:
        raise NotImplementedError

    @property
    def call(self) -> BlockingCallTable:
        """Calls a method of any service, or of the kernel: `client.call("sessions.list")`."""
        return cast("BlockingCallTable", self.call_raw)

    def call_raw(self, method: str, params: Any = None) -> Any:
        """As `call`, with no types, for a method that dshd does not have itself."""
        return self._loop.wait(lambda: self._start(method, params))

    @property
    def call_stream(self) -> BlockingStreamTable:
        """As `call`, but it yields the call's stream. Leaving the loop early cancels the call."""
        return cast("BlockingStreamTable", self._call_stream)

    def _call_stream(self, method: str, params: Any = None) -> Generator[Any, None, Any]:
        call = self._start(method, params)
        yield from self._loop.iterate(call.__aiter__())
        return self._loop.wait(lambda: call)


class Client(_Caller):
    """A client of the background service. It connects at first use, and starts the service if needed.

    Any thread may use it, also one in which an event loop runs, as in a notebook.

    Args:
        home: dshd's home. The default is `DSHD_HOME`, or `~/.dshd`.
        executable: What starts the service. The default is `DSHD_BIN`, or the `dshd` on the PATH.
    """

    def __init__(
        self, *, home: str | os.PathLike[str] | None = None, executable: str | os.PathLike[str] | None = None
    ) -> None:
        self._client, self._loop = AsyncClient(home=home, executable=executable), _Loop()

    def open(self, **options: Unpack[SessionOptions]) -> Session:
        """Opens a new session, or the one that `resume` names."""
        return Session(self._loop, self._loop.wait(lambda: self._client.open(**options)))

    def close(self) -> None:
        """Closes its sessions, and then the connection. The service runs on."""
        if not self._loop.is_closed:
            try:
                self._loop.wait(self._client.close)
            finally:
                self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, method: str, params: Any) -> Call[Any, Any]:
        return self._client.call_raw(method, params)


class Turn(Generic[Value]):
    """Read it with `for`, and then take its `result`. Leaving that loop early cancels the work."""

    def __init__(self, loop: _Loop, turn: AsyncTurn[Value]) -> None:
        self._loop, self._turn = loop, turn
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()

    @property
    def result(self) -> Result[Value]:
        return self._turn.result

    def __iter__(self) -> Iterator[Update]:
        with self._running_jobs():
            while (update := self._loop.wait(self._turn._read, self._jobs)) is not None:
                yield update

    def _finish(self) -> Result[Value]:
        with self._running_jobs():
            return self._loop.wait(self._turn._finish, self._jobs)

    @contextlib.contextmanager
    def _running_jobs(self) -> Iterator[None]:
        """Plain tools and callbacks run in the thread that waits, so they can use what belongs to it."""
        # The waiting thread could not raise at the time limit while it is in a function.
        if "timeoutMs" not in self._turn._terms:
            self._turn._runner = self._jobs.put
        try:
            yield
        finally:
            self._loop.tidy(self._end)

    async def _end(self) -> None:
        await self._turn._abandon()
        self._turn._runner = None
        # They may be for the next turn, which another thread waits for.
        while not self._jobs.empty():
            self._turn._session._runner(self._jobs.get())


class Session(_Caller):
    """Get one from `Client.open`. Its calls are made in the session's scope."""

    def __init__(self, loop: _Loop, session: AsyncSession) -> None:
        self._loop, self._session = loop, session
        self.id = session.id

    @overload
    def prompt(self, content: Content, *, output: None = None, **limits: Unpack[Limits]) -> Result[str]: ...
    @overload
    def prompt(self, content: Content, *, output: type[T], **limits: Unpack[Limits]) -> Result[T]: ...
    @overload
    def prompt(self, content: Content, *, output: object, **limits: Unpack[Limits]) -> Result[Any]: ...
    def prompt(self, content: Content, *, output: Any = None, **limits: Unpack[Limits]) -> Result[Any]:
        """Sends input, and waits for the answer and for its subagents. Ctrl-C cancels the work.

        `output` is a type or a JSON Schema for the result's `value`. With no answer, it raises a `TurnError`.
        """
        return Turn(self._loop, AsyncTurn[Any](self._session, content, output, limits))._finish()

    @overload
    def stream(
        self, content: Content, *, output: None = None, questions: bool = False, **limits: Unpack[Limits]
    ) -> Turn[str]: ...
    @overload
    def stream(
        self, content: Content, *, output: type[T], questions: bool = False, **limits: Unpack[Limits]
    ) -> Turn[T]: ...
    @overload
    def stream(
        self,
        content: Content,
        *,
        output: object,
        questions: bool = False,
        **limits: Unpack[Limits],
    ) -> Turn[Any]: ...
    def stream(
        self, content: Content, *, output: Any = None, questions: bool = False, **limits: Unpack[Limits]
    ) -> Turn[Any]:
        """As `prompt`, with updates. With `questions`, each `Question` is one, and waits for `answer`."""
        return Turn(self._loop, AsyncTurn(self._session, content, output, limits, questions))

    def send(self, content: Content, delivery: api.Delivery = "queue") -> str:
        """Puts input in the inbox, and does not wait for the answer. Gives its key once it is on the disk."""
        return self._loop.wait(lambda: self._session.send(content, delivery))

    def follow(self, start: int = 0) -> Generator[Update, None, None]:
        """Yields each event from a sequence number on, once, and what is live meanwhile. It has no end."""
        return self._loop.iterate(self._session.follow(start))

    def answer(self, question: Question, answer: Answer) -> bool:
        """False if the question is no longer open, as when another frontend has answered it."""
        return self._loop.wait(lambda: self._session.answer(question, answer))

    def cancel(self) -> None:
        """Ends the running turn and its commands, and drops the input that waits."""
        self._loop.wait(self._session.cancel)

    def usage(self) -> Usage:
        """What the whole session has taken, with its subagents."""
        return self._loop.wait(self._session.usage)

    def close(self) -> None:
        """Ends what is left of this program's work, unless it is detached or another frontend is attached."""
        if not self._loop.is_closed:
            self._loop.wait(self._session.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, method: str, params: Any) -> Call[Any, Any]:
        return self._session.call_raw(method, params)


@overload
def run(content: Content, *, output: None = None, **options: Unpack[RunOptions]) -> Result[str]: ...
@overload
def run(content: Content, *, output: type[T], **options: Unpack[RunOptions]) -> Result[T]: ...
@overload
def run(content: Content, *, output: object, **options: Unpack[RunOptions]) -> Result[Any]: ...
def run(content: Content, *, output: Any = None, **options: Unpack[RunOptions]) -> Result[Any]:
    """Does one task in a session of its own. It takes the options of `open` and of `prompt`."""
    for_session, limits = split(content, output, options)
    with Client() as client:
        result: Result[Any] = client.open(**for_session).prompt(content, output=output, **limits)
        return result
