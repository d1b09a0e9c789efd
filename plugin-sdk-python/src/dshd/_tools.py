"""A function as a tool: its schema comes from its annotations, and its texts from its docstring."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, overload

from ._cx import Cx
from ._errors import RpcError, check_options
from ._json import plain, present
from ._shapes import MISSING, Field, Mismatch, hints_of, shape_of_fields
from ._tables import Code
from ._threads import Runner, in_new_thread, invoke

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import api

Function = TypeVar("Function", bound=Callable[..., Any])


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    read_only: bool
    """It has no side effects, so it may run beside others, and again after a crash."""
    timeout: float
    """In seconds. 0 is no limit. Left out, the default of the `tools` service."""
    category: str
    kind: api.ToolKind
    roles: dict[str, api.Role]
    """The arguments that are commands, paths or URLs, so that rules, approvals and hooks see them."""
    heading: list[str]
    examples: list[dict[str, Any]]


class Shown:
    """A tool's value, with its own text or blocks for the model."""

    def __init__(self, value: object, content: str | Sequence[api.Block], *, detail: object = None) -> None:
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
        self._output = present(value=value, content=blocks, detail=detail)


@overload
def tool(function: Function, /, **options: Unpack[ToolOptions]) -> Function: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Function], Function]: ...
def tool(function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Gives options to a function for `tools=[...]`. A function that needs none can be passed as it is."""
    check_options("a tool", options, ToolOptions.__annotations__)
    if function is None:
        return lambda function: tool(function, **options)

    # The function itself may be a method, or be used twice with different options.
    @functools.wraps(function)
    def marked(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **named)

    @functools.wraps(function)
    async def marked_async(*arguments: Any, **named: Any) -> Any:
        return await function(*arguments, **named)

    wrapper: Any = marked_async if inspect.iscoroutinefunction(function) else marked
    wrapper.__dshd_tool__ = {**getattr(function, "__dshd_tool__", {}), **options}
    return wrapper


class Tool:
    def __init__(self, function: Callable[..., Any], options: ToolOptions | None = None) -> None:
        if not callable(function):
            raise TypeError(
                f"a tool is a function, and not {function!r}; to hide built-in ones, use `deny_tools`"
            )
        source, bound = _source_of(function)
        given: dict[str, Any] = {**getattr(function, "__dshd_tool__", {}), **(options or {})}
        check_options("a tool", given, ToolOptions.__annotations__)
        self.name: str = given.pop("name", getattr(source, "__name__", ""))
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise TypeError(
                f"`{self.name}` cannot be a tool's name; give a `name` of letters, digits, `_` and `-`"
            )
        if inspect.isgeneratorfunction(source) or inspect.isasyncgenfunction(source):
            raise TypeError(f"the tool `{self.name}` is a generator; have it return a list")
        description, notes = read_docstring(inspect.getdoc(source) or "")
        given.setdefault("description", description)
        if not given["description"]:
            raise TypeError(f"the tool `{self.name}` needs a docstring, which tells the model what it does")

        hints, fields = hints_of(source), []
        self._function = function
        self.cx_parameter: str | None = None
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(
                    f"the tool `{self.name}` cannot take `{parameter}`; give each argument a name"
                )
            if type(parameter.default).__name__ == "FieldInfo":
                raise TypeError(
                    f"`{name}` of the tool `{self.name}` needs its `Field` inside `Annotated[...]`"
                )
            if hints.get(name) is Cx:
                self.cx_parameter = name
            elif name not in bound:
                default = parameter.default
                fields.append(Field(name, hints.get(name, Any), default is MISSING, default, notes.get(name)))
        try:
            self._input = shape_of_fields(fields)
        except TypeError as error:
            raise TypeError(f"the tool `{self.name}`: {error}") from None
        timeout = given.pop("timeout", None)
        wire = present(
            readOnly=given.pop("read_only", None),
            timeoutMs=None if timeout is None else round(timeout * 1000),
        )
        self.data: dict[str, Any] = {**given, **wire, "input": self._input.schema}

    async def run(self, invocation: api.Invocation, cx: Cx | None, runner: Runner = in_new_thread) -> Any:
        """Gives the `Output` of the wire."""
        try:
            arguments = self._input.read(invocation["arguments"])
        except Mismatch as error:
            raise RpcError(Code.INVALID_PARAMS, f"`{self.name}` was not run: {error}") from None
        if self.cx_parameter:
            arguments[self.cx_parameter] = cx
        value = await invoke(functools.partial(self._function, **arguments), runner)
        return plain(value._output if isinstance(value, Shown) else {"value": value})


def _source_of(function: Any) -> tuple[Any, set[str]]:
    """The function that has the annotations, and the arguments that `partial` has fixed for the model."""
    bound: set[str] = set()
    while isinstance(inner := inspect.unwrap(function), functools.partial):
        bound.update(inner.keywords)
        function = inner.func
    return (function if inspect.isroutine(function) else function.__call__), bound


_SPHINX = re.compile(r"^:param (?:[^:\n]* )?(\w+):(.*(?:\n[ \t]+.*)*)\n?", re.MULTILINE)
_GOOGLE = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?|\n)+)", re.MULTILINE)
_NUMPY = re.compile(r"^Parameters\n-+\n((?:(?!\w[\w ]*\n-+\n).*\n?)+)", re.MULTILINE)
_GOOGLE_ITEM = re.compile(r"^(\w+)(?: \(.*?\))?:(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_NUMPY_ITEM = re.compile(r"^(\w+)(?: *:.*)?((?:\n[ \t]+.*)+)", re.MULTILINE)


def read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and the text of each parameter, in the style of Google, NumPy or Sphinx."""
    items = _SPHINX.findall(text)
    text = _SPHINX.sub("", text)
    for section, item in ((_GOOGLE, _GOOGLE_ITEM), (_NUMPY, _NUMPY_ITEM)):
        if found := section.search(text):
            items += item.findall(inspect.cleandoc("\n" + found[1]))
            text = text[: found.start()] + text[found.end() :]
    return text.strip(), {name: " ".join(note.split()) for name, note in items}
