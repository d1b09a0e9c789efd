"""A plugin: its manifest, its config and its lifecycle."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ._cx import Cx
from ._declare import Declare, adapted
from ._errors import RpcError, report
from ._json import present
from ._shapes import Mismatch, Shape, shape_of
from ._tables import Code
from ._tools import Function

if TYPE_CHECKING:
    from . import api

Config = TypeVar("Config")


class Plugin(Declare):
    """A plugin's file has one, named `plugin`.

    The file is also run to make the manifest, so its top level should only declare.

    Args:
        description: One line on what it does. The default is the first of the file's docstring.
        inject: Services that must be there before it is activated.
        optional: Services that it may call, and can be active without.
        after: Entries or services that are activated first, if they are there.
        lazy: It has no process until it is first used, nor after long disuse.
        seamless: A restart loses nothing that callers rely on, so dependents stay active through it.
        exclusive: Two of it must never be active at once.
    """

    def __init__(
        self,
        description: str = "",
        *,
        inject: Sequence[str] = (),
        optional: Sequence[str] = (),
        after: Sequence[str] = (),
        lazy: bool = False,
        seamless: bool = False,
        exclusive: bool = False,
    ) -> None:
        super().__init__()
        self._facts: dict[str, Any] = {
            "lazy": lazy,
            "seamless": seamless,
            "exclusive": exclusive,
            "defines": [],
        }
        for key, names in (("inject", inject), ("optional", optional), ("after", after)):
            self._facts[key] = [names] if isinstance(names, str) else list(names)
        self._description = description
        self._config: _Config | None = None
        self._steps: dict[str, list[Callable[..., Awaitable[Any]]]] = {}
        self._activation: _Activation | None = None

    def config(self, kind: type[Config]) -> Config:
        """States its config, as a dataclass, a TypedDict or a pydantic model. Read the result in handlers."""
        self._check_is_open()
        if self._config is not None:
            raise TypeError("`config` is called twice; give all the fields at once")
        self._config = _Config(shape_of(kind, terse=True))
        return cast("Config", self._config)

    def define(self, event: str, mode: api.Mode, payload: type | None = None) -> None:
        """States that the plugin emits this event."""
        self._check_is_open()
        schema = shape_of(payload).schema if payload else None
        self._facts["defines"].append(present(event=event, mode=mode, payload=schema))

    def initialize(self, step: Function) -> Function:
        """Decorates what acquires and validates. It may take an `api.InitializeParams`."""
        return self._step("initialize", step, 1)

    def activate(self, step: Function) -> Function:
        """Decorates what runs once all that it injects is there. It may take a `Cx`."""
        return self._step("activate", step, 1)

    def deactivate(self, step: Function) -> Function:
        """Decorates what runs once its calls have drained. It may take the reason and a `Cx`."""
        return self._step("deactivate", step, 2)

    def shutdown(self, step: Function) -> Function:
        """Decorates what runs last. It may take whether the entry is being removed."""
        return self._step("shutdown", step, 1)

    def effect(self, generator: Function) -> Function:
        """Decorates a generator that yields once. It runs to there at each activation, and on at its end."""
        is_async = inspect.isasyncgenfunction(generator)
        if not (is_async or inspect.isgeneratorfunction(generator)):
            raise TypeError(f"the effect `{generator.__name__}` must `yield` between its set-up and its undo")
        taken = len(inspect.signature(generator).parameters)

        async def set_up(cx: Cx) -> None:
            undos, arguments = self._active().undos, [cx][:taken]
            if is_async:
                await undos.enter_async_context(contextlib.asynccontextmanager(generator)(*arguments))
            else:
                undos.enter_context(contextlib.contextmanager(generator)(*arguments))

        self.activate(set_up)
        return generator

    async def add(self, declared: Declare) -> Callable[[], Awaitable[None]]:
        """Adds what the manifest could not know of, until the plugin deactivates. Gives what removes it sooner."""
        activation, ids = self._active(), list[int]()
        declared._sealed = True
        activation.added.insert(0, declared)

        async def remove() -> None:
            while ids and self._activation is activation:
                await activation.cx.call("effect/remove", {"id": ids.pop()})
            activation.added = [other for other in activation.added if other is not declared]

        try:
            for effect in declared._effects:
                ids.append(await activation.cx.call_raw("effect/add", {"effect": effect}))
        except RpcError:
            await remove()
            raise
        return remove

    @property
    def draining(self) -> asyncio.Event:
        """Is set when a reload waits for this process's calls. A long one should then raise `Code.AGAIN`."""
        return self._active().draining

    def _manifest(self, name: str) -> dict[str, Any]:
        contributes: dict[str, list[Any]] = {}
        for effect in self._effects:
            if added := effect.get("contribute"):
                contributes.setdefault(added["point"], []).append(added["item"])
        schema = self._config._shape.schema if self._config is not None else {"type": "object"}
        return {
            **self._facts,
            "name": name,
            "description": self._description,
            "concurrent": True,
            "config": {"additionalProperties": False, **schema},
            "provides": [effect["provide"] for effect in self._effects if "provide" in effect],
            "listens": [effect["listen"] for effect in self._effects if "listen" in effect],
            "contributes": contributes,
        }

    def _step(self, name: str, step: Function, arguments: int) -> Function:
        self._check_is_open()
        self._steps.setdefault(name, []).append(adapted(step, arguments))
        return step

    async def _run_steps(self, name: str, *arguments: object) -> None:
        """Steps that start run in the order of declaration, and steps that stop in reverse."""
        steps = self._steps.get(name, [])
        for step in steps if name in ("initialize", "activate") else reversed(steps):
            await step(*arguments)

    async def _initialize(self, params: api.InitializeParams) -> None:
        if self._config is not None:
            try:
                self._config._value = self._config._shape.read(params["config"])
            except Mismatch as error:
                raise RpcError(Code.INVALID_PARAMS, f"config: {error}") from None
        await self._run_steps("initialize", params)

    async def _activate(self, cx: Cx) -> None:
        self._activation = _Activation(cx)
        try:
            await self._run_steps("activate", cx)
        except BaseException:
            await self._end()
            raise

    async def _deactivate(self, reason: api.Reason, cx: Cx) -> None:
        try:
            await self._run_steps("deactivate", reason, cx)
        finally:
            await self._end()

    async def _end(self) -> None:
        if activation := self._activation:
            try:
                await activation.undos.aclose()
            except Exception as error:
                activation.cx.log("error", f"an undo failed: {report(error)}")
        self._activation = None

    def _active(self) -> _Activation:
        if self._activation is None:
            raise TypeError("the plugin is not active; do this in a handler, an effect or `activate`")
        return self._activation


class _Activation:
    def __init__(self, cx: Cx) -> None:
        self.cx = cx
        self.draining = asyncio.Event()
        self.undos = contextlib.AsyncExitStack()
        # What was added at run time, the latest first.
        self.added: list[Declare] = []


class _Config:
    """Stands for the config, which comes only with `initialize`."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._value: Any = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._known(name), name)

    def __getitem__(self, name: str) -> Any:
        return self._known(name)[name]

    def __contains__(self, name: str) -> bool:
        return name in self._known(name)

    def __repr__(self) -> str:
        return repr(self._value)

    def _known(self, name: str) -> Any:
        if self._value is None:
            raise TypeError(f"`{name}` of the config is not known yet; read it in a handler or an effect")
        return self._value
