"""A link to the background service that outlasts the daemon: if that dies, it is started again."""

from __future__ import annotations

import asyncio
import functools
import json
import os
import subprocess
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._call import Call
from ._errors import RpcError
from ._peer import Peer, Request
from ._tables import PROTOCOL, Code
from ._threads import invoke

if TYPE_CHECKING:
    from . import api

# A daemon that dies more often than this within the window, in seconds, is not started again.
DEATHS, DEATH_WINDOW = 10, 60


class Link:
    def __init__(
        self, home: str | os.PathLike[str] | None, executable: str | os.PathLike[str] | None
    ) -> None:
        self.peer = Peer(self._hear)
        self.generation = 0
        """Counts the connections. What was set up over an earlier one is gone."""
        self._home = os.path.abspath(os.path.expanduser(home or os.environ.get("DSHD_HOME") or "~/.dshd"))
        self._executable = os.fspath(executable or os.environ.get("DSHD_BIN") or "dshd")
        self._socket = os.path.join(self._home, "run", "dshd.sock")
        self._flags: list[str] = []
        self._deaths: list[float] = []
        self._end: str | None = None
        self._dialling = asyncio.Lock()

    @property
    def is_ending(self) -> bool:
        """The daemon is being stopped, or the client closed."""
        return self._end is not None

    def call(self, method: str, params: Any = None, scope: str | None = None) -> Call[Any, Any]:
        return Call(self.peer, method, params, {"scope": scope} if scope else None, ready=self.ready)

    async def ready(self) -> None:
        """Connects, if there is no connection. A daemon that was stopped on purpose is not started again."""
        async with self._dialling:
            while not self.peer.connected:
                if self._end:
                    raise RpcError(Code.DISCONNECTED, self._end)
                self._deaths = [at for at in self._deaths if at > time.monotonic() - DEATH_WINDOW]
                if len(self._deaths) > DEATHS:
                    raise RpcError(Code.DISCONNECTED, "the daemon keeps dying; see `dshd logs`")
                await self._dial()

    async def close(self) -> None:
        self._end = "the client is closed"
        if self.peer.connected:
            self.peer.close()
            await self.peer.closed.wait()

    async def _hear(self, request: Request) -> None:
        if request.method == "daemon/stopping":
            self._end = "the daemon was stopped"

    async def _dial(self) -> None:
        if not await self._connect():
            self._socket = await invoke(self._start_service)
            await self._connect()
        self._deaths.append(time.monotonic())
        self.generation += 1
        try:
            status: api.Status = await Call(self.peer, "daemon/status")
        except RpcError as error:
            if error.code == Code.DISCONNECTED:
                return
            raise
        if status["protocol"] != PROTOCOL:
            self._end = (
                f"the daemon is release {status['release']} (protocol {status['protocol']}), and this package "
                f"speaks protocol {PROTOCOL}; install the package of that release"
            )
            self.peer.close()
            await self.peer.closed.wait()
        # After its death it must come back as it was, with the guards of its patches.
        self._flags = [f"--profile={status['profile']}", *(f"--patch={patch}" for patch in status["patches"])]
        self._flags += ["--safe-mode"] if status["safeMode"] else []

    async def _connect(self) -> bool:
        try:
            await asyncio.get_running_loop().create_unix_connection(lambda: self.peer, self._socket)
        except OSError:
            return False
        return True

    def _start_service(self) -> str:
        """Gives its socket, which is outside the home if the home's path is long."""
        run: Callable[..., subprocess.CompletedProcess[str]] = functools.partial(
            subprocess.run,
            env={**os.environ, "DSHD_HOME": self._home},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        for arguments in (["start", *self._flags], ["status", "--json"]):
            try:
                ran = run([self._executable, *arguments])
            except OSError as error:
                raise RpcError(
                    Code.UNAVAILABLE,
                    f"cannot run `{self._executable}`: {error.strerror}; install dshd, or set DSHD_BIN to its path",
                ) from None
            if ran.returncode != 0:
                raise RpcError(Code.UNAVAILABLE, f"`dshd {arguments[0]}` failed: {ran.stderr.strip()}")
        return str(json.loads(ran.stdout)["socket"])


class Standing:
    """A call that is kept open through restarts of its plugin, for as long as its connection lasts."""

    def __init__(
        self,
        start: Callable[[], Call[Any, Any]],
        on_item: Callable[[Any], None] = lambda item: None,
        on_break: Callable[[], None] = lambda: None,
    ) -> None:
        """The call is sent before this returns, so it is ahead of the caller's next."""
        self._start, self._on_item, self._on_break = start, on_item, on_break
        self._call = start()
        self._settled = asyncio.Event()
        self._refusal: RpcError | None = None
        self._task = asyncio.ensure_future(self._keep())

    @property
    def ended(self) -> bool:
        return self._task.done()

    async def established(self) -> None:
        """Waits for the first item. It raises if the call was refused before that."""
        await self._settled.wait()
        if self._refusal:
            raise self._refusal

    def stop(self) -> None:
        """The cancel is sent before this returns."""
        self._call.cancel()
        self._task.cancel()
        self._settled.set()
        self._on_break()

    async def _keep(self) -> None:
        pause = 0.0
        while True:
            try:
                async for item in self._call:
                    pause = 0.0
                    self._settled.set()
                    self._on_item(item)
            except RpcError as error:
                if not (self._settled.is_set() or error.interrupted):
                    self._refusal = error
                if self._refusal or error.code == Code.DISCONNECTED:
                    self._settled.set()
                    return self._on_break()
            self._on_break()
            await asyncio.sleep(pause)
            pause = min(2 * pause + 0.02, 2)
            self._call = self._start()
