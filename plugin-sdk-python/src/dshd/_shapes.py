"""One annotation gives both a JSON Schema and the way to make that type from JSON."""

from __future__ import annotations

import dataclasses
import inspect
import os
import re
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args, get_origin

from ._json import plain

Schema: TypeAlias = dict[str, Any]

MISSING: Any = inspect.Parameter.empty

_SCALARS: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
_FORMATS = {"datetime.datetime": "date-time", "datetime.date": "date", "uuid.UUID": "uuid"}
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection)


class Mismatch(ValueError):
    """A value does not fit its type."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(f"`{path.lstrip('.')}`: {problem}" if path else problem)
        self.problem, self.path = problem, path


class Shape(NamedTuple):
    schema: Schema
    read: Callable[[Any], Any]
    """Makes the type from JSON, or raises `Mismatch`."""


class Field(NamedTuple):
    name: str
    annotation: Any
    required: bool
    default: Any = MISSING
    description: str | None = None


def shape_of(annotation: Any, *, terse: bool = False) -> Shape:
    """With `terse`, a field that may be left out is not also said to take null."""
    builder = _Builder(terse)
    return builder.whole(builder.of(annotation))


def shape_of_fields(fields: Iterable[Field]) -> Shape:
    """For a function's parameters. It reads them as a dict."""
    builder = _Builder(terse=True)
    return builder.whole(builder.record(fields, dict))


def hints_of(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, {**_globals(owner), **_own_name(owner)}, include_extras=True)
    except NameError as error:
        raise TypeError(
            f"an annotation of `{owner.__name__}` cannot be read: {error}; "
            "define or import that type at the top level of its module"
        ) from None


def _globals(owner: Any) -> dict[str, Any]:
    if isinstance(owner, type):
        modules = [inspect.getmodule(base) for base in reversed(owner.__mro__)]
        return {name: value for module in modules if module for name, value in vars(module).items()}
    return getattr(inspect.unwrap(owner), "__globals__", {})


def _own_name(owner: Any) -> dict[str, Any]:
    """So that a class which is defined in a function can name itself."""
    return {owner.__name__: owner} if isinstance(owner, type) else {}


class _Builder:
    def __init__(self, terse: bool) -> None:
        self._terse = terse
        self._definitions: Schema = {}
        # The classes that are being described. Only one that holds itself becomes a definition.
        self._open: dict[type, list[Shape]] = {}
        self._recursive: set[type] = set()

    def whole(self, shape: Shape) -> Shape:
        return Shape({**shape.schema, "$defs": self._definitions}, shape.read) if self._definitions else shape

    def of(self, kind: Any) -> Shape:
        origin, arguments = get_origin(kind) or kind, get_args(kind)
        if kind in (Any, object, MISSING):
            return Shape({}, lambda value: value)
        if origin is Annotated:
            return self._annotated(kind, arguments[0], arguments[1:])
        if origin is Literal:
            return _choice(arguments)
        if origin in (typing.Union, types.UnionType):
            return _union([self.of(argument) for argument in arguments])
        if hasattr(kind, "__supertype__"):
            return self.of(kind.__supertype__)
        if type(kind).__name__ == "TypeAliasType":
            return self.of(kind.__value__)
        if origin is tuple and arguments and arguments[-1] is not ...:
            return _tuple([self.of(argument) for argument in arguments])
        if origin in (*_LISTS, tuple, set, frozenset):
            return _array(self.of(arguments[0] if arguments else Any), list if origin in _LISTS else origin)
        if origin in (dict, abc.Mapping, abc.MutableMapping) and arguments[:1] in ((), (str,), (Any,)):
            return _mapping(self.of(arguments[1] if arguments else Any))
        if kind is None or (isinstance(kind, type) and kind in _SCALARS):
            return _scalar(kind or type(None))
        if isinstance(kind, type) and not arguments and (shape := self._class(kind)):
            return shape
        raise TypeError(
            f"`{getattr(kind, '__name__', kind) if not arguments else kind}` has no JSON Schema; use a text, a "
            "number, a list, a dict with text keys, an enum, a dataclass, a TypedDict or a pydantic model"
        )

    def _annotated(self, whole: Any, kind: Any, notes: tuple[Any, ...]) -> Shape:
        is_pydantic = any(type(note).__module__.startswith(("pydantic", "annotated_types")) for note in notes)
        schema, read = self._pydantic(whole) if is_pydantic else self.of(kind)
        for note in notes:
            schema = {**schema, **({"description": note} if isinstance(note, str) else _keywords(note))}
        return Shape(schema, read)

    def _class(self, kind: Any) -> Shape | None:
        if hasattr(kind, "__pydantic_validator__") or hasattr(kind, "__get_pydantic_core_schema__"):
            return self._pydantic(kind)
        if issubclass(kind, Enum):
            return _choice(tuple(kind))
        if issubclass(kind, os.PathLike):
            return _parsed({}, kind)
        if name := _FORMATS.get(f"{kind.__module__}.{kind.__name__}"):
            # Python 3.10 does not read the Z of UTC.
            from_time = lambda text: kind.fromisoformat(re.sub("Z$", "+00:00", text))  # noqa: E731
            return _parsed({"format": name}, kind if name == "uuid" else from_time)
        if not (dataclasses.is_dataclass(kind) or (issubclass(kind, dict) and hasattr(kind, "__total__"))):
            return None
        if kind in self._open:
            self._recursive.add(kind)
            later = self._open[kind]
            return Shape({"$ref": f"#/$defs/{kind.__name__}"}, lambda value: later[0].read(value))
        self._open[kind] = []
        shape = self.record(_fields_of(kind), kind)
        # A dataclass with no docstring is given its signature as one.
        if (text := kind.__doc__) and not text.startswith(f"{kind.__name__}("):
            shape.schema["description"] = inspect.cleandoc(text)
        self._open.pop(kind).append(shape)
        if kind in self._recursive:
            self._define({kind.__name__: shape.schema})
        return shape

    def _pydantic(self, kind: Any) -> Shape:
        import pydantic

        adapter = pydantic.TypeAdapter(kind)
        schema = adapter.json_schema()
        self._define(schema.pop("$defs", {}))

        def read(value: Any) -> Any:
            import json

            try:
                return adapter.validate_json(json.dumps(value))
            except pydantic.ValidationError as error:
                first = error.errors()[0]
                path = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in first["loc"])
                raise Mismatch(first["msg"], path) from None

        return Shape(schema, read)

    def _define(self, definitions: Schema) -> None:
        for name, schema in definitions.items():
            if self._definitions.setdefault(name, schema) != schema:
                raise TypeError(f"two classes of one schema are called `{name}`; rename one")

    def record(self, fields: Iterable[Field], make: Callable[..., Any]) -> Shape:
        shapes = [(field, self._field(field)) for field in fields]
        schema: Schema = {"type": "object", "properties": {field.name: it.schema for field, it in shapes}}
        if required := [field.name for field, _ in shapes if field.required]:
            schema["required"] = required

        def read(value: Any) -> Any:
            _expect(isinstance(value, dict), "an object", value)
            values = {}
            for field, shape in shapes:
                if field.name in value:
                    try:
                        values[field.name] = _at(f".{field.name}", shape, value[field.name])
                    except Mismatch:
                        # Models often write null for a field that they mean to leave out.
                        if field.required or value[field.name] is not None:
                            raise
                elif field.required:
                    raise Mismatch("it is missing", f".{field.name}")
            return _made(lambda: make(**values))

        return Shape(schema, read)

    def _field(self, field: Field) -> Shape:
        try:
            schema, read = self.of(field.annotation)
        except TypeError as error:
            raise TypeError(f"`{field.name}`: {error}") from None
        schema = dict(schema)
        others = [it for it in schema.get("anyOf", []) if it != {"type": "null"}]
        if self._terse and field.default is None and len(others) == 1:
            del schema["anyOf"]
            schema = {**others[0], **schema}
        if field.description:
            schema.setdefault("description", field.description)
        if field.default is not MISSING and field.default is not None:
            try:
                schema["default"] = plain(field.default)
            except (TypeError, ValueError):
                schema.pop("default", None)
        return Shape(schema, read)


def _fields_of(kind: Any) -> Iterable[Field]:
    hints = hints_of(kind)
    if dataclasses.is_dataclass(kind):
        for it in dataclasses.fields(kind):
            default = MISSING if it.default is dataclasses.MISSING else it.default
            if it.init:
                required = default is MISSING and it.default_factory is dataclasses.MISSING
                yield Field(it.name, hints[it.name], required, default)
        return
    for name, annotation in hints.items():
        required = name in kind.__required_keys__
        # The class does not see these where annotations are strings.
        while (mark := getattr(get_origin(annotation), "_name", "")) in (
            "Required",
            "NotRequired",
            "ReadOnly",
        ):
            annotation, required = (
                get_args(annotation)[0],
                required if mark == "ReadOnly" else mark == "Required",
            )
        yield Field(name, annotation, required)


def _keywords(note: object) -> Schema:
    return note if isinstance(note, dict) else {}


def _expect(holds: bool, what: str, value: object) -> None:
    if not holds:
        raise Mismatch(f"expected {what}, and got {value!r:.80}")


def _at(step: str, shape: Shape, value: object) -> Any:
    try:
        return shape.read(value)
    except Mismatch as error:
        raise Mismatch(error.problem, step + error.path) from None


def _made(make: Callable[[], Any]) -> Any:
    """A constructor's own check, as in `__post_init__`, is a mismatch too."""
    try:
        return make()
    except ValueError as error:
        raise Mismatch(str(error)) from error


def _scalar(kind: type) -> Shape:
    def read(value: Any) -> Any:
        is_same_number = (kind, type(value)) in ((float, int), (int, float)) and kind(value) == value
        _expect(type(value) is kind or is_same_number, f"a value of the type {_SCALARS[kind]}", value)
        return kind(value) if is_same_number else value

    return Shape({"type": _SCALARS[kind]}, read)


def _parsed(keywords: Schema, parse: Callable[[str], Any]) -> Shape:
    text = _scalar(str)
    return Shape({**text.schema, **keywords}, lambda value: _made(lambda: parse(text.read(value))))


def _choice(choices: tuple[Any, ...]) -> Shape:
    values = plain(choices)
    kinds = {_SCALARS.get(type(value)) for value in values}

    def read(value: Any) -> Any:
        _expect(value in values, f"one of {values}", value)
        return choices[values.index(value)]

    return Shape(
        {**({"type": kinds.pop()} if len(kinds) == 1 and None not in kinds else {}), "enum": values}, read
    )


def _union(shapes: list[Shape]) -> Shape:
    def read(value: Any) -> Any:
        keys = set(value) if isinstance(value, dict) else set()
        problems = []
        # Of two classes that both fit, the one that drops fewer keys is meant.
        for shape in sorted(shapes, key=lambda it: len(keys.difference(it.schema.get("properties", keys)))):
            try:
                return shape.read(value)
            except Mismatch as error:
                problems.append(error)
        raise max(problems, key=lambda error: len(error.path))

    return Shape({"anyOf": [shape.schema for shape in shapes]}, read)


def _array(item: Shape, make: Callable[[Any], Any]) -> Shape:
    def read(value: Any) -> Any:
        _expect(isinstance(value, list), "a list", value)
        return make(_at(f"[{at}]", item, it) for at, it in enumerate(value))

    return Shape({"type": "array", "items": item.schema}, read)


def _tuple(items: list[Shape]) -> Shape:
    def read(value: Any) -> Any:
        _expect(isinstance(value, list) and len(value) == len(items), f"a list of {len(items)}", value)
        return tuple(_at(f"[{at}]", item, value[at]) for at, item in enumerate(items))

    schemas = [item.schema for item in items]
    return Shape(
        {"type": "array", "prefixItems": schemas, "minItems": len(items), "maxItems": len(items)}, read
    )


def _mapping(item: Shape) -> Shape:
    def read(value: Any) -> Any:
        _expect(isinstance(value, dict), "an object", value)
        return {key: _at(f".{key}", item, it) for key, it in value.items()}

    return Shape({"type": "object", **({"additionalProperties": item.schema} if item.schema else {})}, read)
