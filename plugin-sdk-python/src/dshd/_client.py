"""The async client. The plain one is this, in a thread of its own."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from ._call import Call
from ._errors import check_options
from ._link import Link
from ._options import Content, Limits, RunOptions, SessionOptions, blocks, output_shape, terms
from ._session import AsyncSession
from ._values import Result

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from ._overloads import CallTable

T = TypeVar("T")


class AsyncClient:
    """A client of the background service. It connects at first use, and starts the service if needed.

    Args:
        home: dshd's home. The default is `DSHD_HOME`, or `~/.dshd`.
        executable: What starts the service. The default is `DSHD_BIN`, or the `dshd` on the PATH.
    """

    def __init__(
        self, *, home: str | os.PathLike[str] | None = None, executable: str | os.PathLike[str] | None = None
    ) -> None:
        self._link = Link(home, executable)
        self._sessions: list[AsyncSession] = []

    async def open(self, **options: Unpack[SessionOptions]) -> AsyncSession:
        """Opens a new session, or the one that `resume` names."""
        session = await AsyncSession(self._link, options)._open()
        self._sessions = [*(other for other in self._sessions if not other._is_closed), session]
        return session

    @property
    def call(self) -> CallTable:
        """Calls a method of any service, or of the kernel: `await client.call("sessions.list")`."""
        return cast("CallTable", self.call_raw)

    def call_raw(self, method: str, params: Any = None) -> Call[Any, Any]:
        """As `call`, with no types, for a method that dshd does not have itself."""
        return self._link.call(method, params)

    async def close(self) -> None:
        """Closes its sessions, and then the connection. The service runs on."""
        async with contextlib.AsyncExitStack() as closing:
            closing.push_async_callback(self._link.close)
            for session in self._sessions:
                closing.push_async_callback(session.close)

    async def __aenter__(self) -> Self:
        await self._link.ready()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


@overload
async def run_async(
    content: Content, *, output: None = None, **options: Unpack[RunOptions]
) -> Result[str]: ...
@overload
async def run_async(content: Content, *, output: type[T], **options: Unpack[RunOptions]) -> Result[T]: ...
@overload
async def run_async(content: Content, *, output: object, **options: Unpack[RunOptions]) -> Result[Any]: ...
async def run_async(content: Content, *, output: Any = None, **options: Unpack[RunOptions]) -> Result[Any]:
    """Does one task in a session of its own. It takes the options of `open` and of `prompt`."""
    for_session, limits = split(content, output, options)
    async with AsyncClient() as client:
        session = await client.open(**for_session)
        result: Result[Any] = await session.prompt(content, output=output, **limits)
        return result


def split(content: Content, output: Any, options: RunOptions) -> tuple[SessionOptions, Limits]:
    """It checks the prompt, so that a wrong one leaves no empty session behind."""
    check_options("`run`", options, ["output", *RunOptions.__annotations__])
    limits = cast("Limits", {key: it for key, it in options.items() if key in Limits.__annotations__})
    blocks(content)
    terms(limits, output_shape(output))
    return cast("SessionOptions", {key: it for key, it in options.items() if key not in limits}), limits
