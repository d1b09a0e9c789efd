"""What a plugin adds. One decorator gives both the manifest's line and its handler."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict, TypeVar, cast, overload

from ._call import Call
from ._cx import Cx
from ._errors import check_options, hint
from ._json import encode, present
from ._tables import MODES
from ._threads import invoke
from ._tools import Function, Tool, ToolOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack as Unpack

    from . import api
    from ._overloads import OnTable, ServeTable, WrapTable

Input = TypeVar("Input", covariant=True)
Output = TypeVar("Output")
Answer = TypeVar("Answer", covariant=True)

Gives: TypeAlias = Output | Awaitable[Output]
Routed: TypeAlias = Callable[[Any, Cx], Awaitable[Any]]


class Next(Protocol[Answer]):
    def __call__(self, changes: Mapping[str, Any] | None = None, /) -> Call[Answer, Any]:
        """Runs the rest of a waterfall, with changes to the fields that the listener `writes`.

        Awaiting it passes its stream on. Iterating it takes the stream over.
        """


class Handles(Protocol[Input, Output]):
    def __call__(
        self,
        handler: Callable[[Input], Gives[Output]]
        | Callable[[Input, Cx], Gives[Output]]
        | Callable[[], Gives[Output]],
        /,
    ) -> Callable[..., Gives[Output]]:
        """Takes a function of the input and the context. It may leave out the last, or both."""


class Wraps(Protocol[Input, Output]):
    def __call__(
        self,
        listener: Callable[[Input, Next[Output]], Gives[Output | None]]
        | Callable[[Input, Next[Output], Cx], Gives[Output | None]],
        /,
    ) -> Callable[..., Any]:
        """Takes a function of the payload, `next`, and perhaps the context."""


class ListenerOptions(TypedDict, total=False):
    name: str
    """Shown in traces and in `dshd plugin info`."""
    priority: int
    """Higher runs first. The default is 0, and equals run in config order."""
    guard: bool
    """The event fails if this listener fails or is absent. Otherwise it would be skipped."""
    timeout: float
    """In seconds, not counting `next` and waits for the user. 0 is no limit."""
    writes: list[str]
    """The fields of a waterfall's payload that it may change."""


# Tells apart the listeners that have no name of their own.
_listeners = itertools.count(1)


def adapted(function: Callable[..., Any], most: int) -> Callable[..., Awaitable[Any]]:
    """The function, plain or async, as one that is given `most` arguments, whatever number it takes."""
    parameters = inspect.signature(function).parameters.values()
    taken = min(most, sum(it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD) for it in parameters))
    if any(it.kind == it.VAR_POSITIONAL for it in parameters):
        taken = most
    try:
        inspect.signature(function).bind(*range(taken))
    except TypeError as error:
        raise TypeError(f"`{_name_of(function)}` is given {most} arguments at most: {error}") from None
    return lambda *arguments: invoke(functools.partial(function, *arguments[:taken]))


class Declare:
    """Tools, commands, sections, services and listeners. A `Plugin` is one."""

    def __init__(self) -> None:
        self._effects: list[dict[str, Any]] = []
        self._handlers: dict[tuple[str, ...], Routed] = {}
        # By the routes of listeners, whether each wraps.
        self._wrapping: dict[tuple[str, ...], bool] = {}
        self._sealed = False

    @overload
    def tool(self, function: Function, /, **options: Unpack[ToolOptions]) -> Function: ...
    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[Function], Function]: ...
    def tool(self, function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
        """Gives the model a tool. A parameter of the type `Cx` gets the call's context."""
        if function is None:
            return lambda function: self.tool(function, **options)
        tool = Tool(function, options)
        self.contribute("tools", tool.name, tool.data)(tool.run)
        return function

    @overload
    def command(self, function: Function, /) -> Function: ...
    @overload
    def command(self, name: str = ..., /, *, usage: str = ...) -> Callable[[Function], Function]: ...
    def command(self, name: Any = None, /, *, usage: str | None = None) -> Any:
        """Adds a slash command, with the function's name and docstring.

        The function takes the text after the name, and gives a text for the user or an `api.CommandOutcome`.
        """
        if callable(name):
            return self.command()(name)

        def add(function: Function) -> Function:
            run = adapted(function, 2)

            async def answer(line: api.CommandLine, cx: Cx) -> Any:
                outcome = await run(line["arguments"], cx)
                return outcome if isinstance(outcome, dict) else present(text=outcome and str(outcome))

            data = present(description=(inspect.getdoc(function) or "").partition("\n")[0], usage=usage)
            self.contribute("commands", name or _name_of(function).replace("_", "-"), data)(answer)
            return function

        return add

    def section(
        self, name: str, text: str | None = None, *, order: int | None = None, changing: bool | None = None
    ) -> Callable[[Function], Function]:
        """Adds a section to the system prompt: a fixed text, or else the function that this decorates."""
        if not isinstance(name, str):
            raise TypeError('a section needs a name; write `@plugin.section("NAME")`')
        return self.contribute("prompt", name, present(text=text, order=order, changing=changing))

    def contribute(
        self, point: str, name: str, data: Mapping[str, Any] | None = None
    ) -> Callable[[Function], Function]:
        """Contributes an item to any point. If it has a handler, this decorates it."""
        self._register({"contribute": {"point": point, "item": {**(data or {}), "name": name}}})
        return lambda handler: self._handle(("contribution", point, name), handler)

    @property
    def serve(self) -> ServeTable:
        """Answers a method, and so provides its service: `@plugin.serve("counter.add")`."""
        return cast("ServeTable", self._serve)

    @property
    def on(self) -> OnTable:
        """Listens to an event. In a serial one, an answer other than None ends it."""
        return cast("OnTable", functools.partial(self._listen, False))

    @property
    def wrap(self) -> WrapTable:
        """Listens to a waterfall, around the rest of it."""
        return cast("WrapTable", functools.partial(self._listen, True))

    def _serve(self, method: str) -> Callable[[Function], Function]:
        if not (isinstance(method, str) and re.fullmatch(r"[^./]+\.[^/]+", method)):
            raise TypeError('`serve` needs the name of a method; write `@plugin.serve("SERVICE.METHOD")`')
        if (effect := {"provide": method.partition(".")[0]}) not in self._effects:
            self._register(effect)
        return lambda handler: self._handle(("method", method), handler)

    def _listen(self, wraps: bool, event: str, /, **options: Any) -> Callable[[Function], Function]:
        if not isinstance(event, str):
            raise TypeError('a listener needs the name of an event, as in `@plugin.on("agent/turn-ended")`')
        check_options("a listener", options, ListenerOptions.__annotations__)
        check_event(event, MODES.get(event), wraps)
        if "timeout" in options:
            options["timeoutMs"] = round(options.pop("timeout") * 1000)

        def add(function: Function) -> Function:
            name = options.get("name") or _name_of(function)
            if "name" not in options and ("listener", event, name) in self._handlers:
                name += f"#{next(_listeners)}"
            self._register({"listen": {**options, "event": event, "name": name}})
            self._handle(("listener", event, name), _wrapper(event, function) if wraps else function)
            self._wrapping["listener", event, name] = wraps
            return function

        return add

    def _register(self, effect: dict[str, Any]) -> None:
        self._check_is_open()
        self._effects.append(effect)

    def _handle(self, route: tuple[str, ...], handler: Function) -> Function:
        self._check_is_open()
        if route in self._handlers:
            raise TypeError(f"`{route[-1]}` is declared twice; give one of them another name")
        self._handlers[route] = adapted(handler, 2)
        return handler

    def _check_is_open(self) -> None:
        if self._sealed:
            raise TypeError("the plugin is running, so its manifest is fixed; use `plugin.add`")


def check_event(event: str, mode: str | None, wraps: bool) -> None:
    if mode is None:
        if kin := [known for known in MODES if known.partition("/")[0] == event.partition("/")[0]]:
            raise TypeError(f"there is no event `{event}`; {hint(event, kin)}")
    elif mode == "waterfall" and not wraps:
        raise TypeError(f"`{event}` is a waterfall; listen to it with `wrap`, not `on`")
    elif mode != "waterfall" and wraps:
        raise TypeError(f"`{event}` is not a waterfall; listen to it with `on`, not `wrap`")


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _wrapper(event: str, function: Callable[..., Any]) -> Routed:
    listener = adapted(function, 3)

    async def handle(payload: dict[str, Any], cx: Cx) -> Any:
        # The listener may change the payload in place, at any depth.
        received = {field: encode(value) for field, value in payload.items()}
        rest: Call[Any, Any] | None = None

        def run_rest(changes: Mapping[str, Any] | None = None, /) -> Call[Any, Any]:
            nonlocal rest
            now = {**dict.fromkeys(received), **payload, **(changes or {})}
            changed = {field: value for field, value in now.items() if encode(value) != received.get(field)}
            rest = cx._relaying("event/next", {"changes": changed})
            return rest

        answer = await listener(payload, run_rest, cx)
        if answer is not None:
            return answer
        if rest is None:
            raise TypeError(
                f"a listener of `{event}` gave no answer and did not call `next`; return `next()`"
            )
        # One that only watches need not return what `next` gave.
        return await rest

    return handle
