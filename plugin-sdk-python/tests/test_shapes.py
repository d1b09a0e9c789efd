"""Annotations as schemas. They are strings here, which is the harder case."""

from __future__ import annotations

import enum
import unittest
from dataclasses import dataclass, field
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import pydantic
from dshd._json import plain
from dshd._shapes import Mismatch, shape_of
from typing_extensions import NotRequired


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Tree:
    name: str
    children: list[Tree] = field(default_factory=list)


@dataclass
class Even:
    number: int

    def __post_init__(self) -> None:
        if self.number % 2:
            raise ValueError("it is odd")


@dataclass
class Named:
    name: str


class Point(TypedDict):
    x: float
    label: NotRequired[str]


class Line(pydantic.BaseModel):
    number: int = pydantic.Field(ge=1, alias="lineNumber")


class Finding(pydantic.BaseModel):
    lines: list[Line]
    day: date


TEXT, NUMBER, INTEGER = ({"type": kind} for kind in ("string", "number", "integer"))


class Shapes(unittest.TestCase):
    def test_an_annotation_gives_its_schema(self) -> None:
        cases: list[tuple[Any, Any]] = [
            (Any, {}),
            (list[int], {"type": "array", "items": INTEGER}),
            (dict[str, float], {"type": "object", "additionalProperties": NUMBER}),
            (str | None, {"anyOf": [TEXT, {"type": "null"}]}),
            (Literal["a", "b"], {**TEXT, "enum": ["a", "b"]}),
            (Colour, {**TEXT, "enum": ["red"]}),
            (date, {**TEXT, "format": "date"}),
            (
                Annotated[int, "How many.", {"minimum": 1}],
                {**INTEGER, "description": "How many.", "minimum": 1},
            ),
            (Annotated[int, pydantic.Field(le=3)], {**INTEGER, "maximum": 3}),
            (Point, {"type": "object", "properties": {"x": NUMBER, "label": TEXT}, "required": ["x"]}),
        ]
        for annotation, schema in cases:
            with self.subTest(annotation):
                self.assertEqual(shape_of(annotation).schema, schema)

    def test_the_definitions_of_nested_classes_are_at_the_root(self) -> None:
        self.assertEqual(list(shape_of(list[Finding]).schema["$defs"]), ["Line"])
        tree = shape_of(list[Tree]).schema["$defs"]["Tree"]
        self.assertEqual(tree["properties"]["children"]["items"], {"$ref": "#/$defs/Tree"})

    def test_json_becomes_the_type_and_comes_back(self) -> None:
        finding = Finding(lines=[Line(lineNumber=2)], day=date(2024, 2, 29))
        cases: list[tuple[Any, Any]] = [
            (Tree, Tree("根", [Tree("leaf")])),
            (Named | Tree, Tree("both fit", [Tree("leaf")])),
            (dict[str, Colour], {"a": Colour.RED}),
            (tuple[int, Path], (1, Path("a/b"))),
            (set[int], {1, 2}),
            (datetime, datetime(2024, 1, 2, tzinfo=timezone.utc)),
            (Point, {"x": 1.5}),
            (list[Finding], [finding]),
        ]
        for annotation, value in cases:
            with self.subTest(annotation):
                self.assertEqual(shape_of(annotation).read(plain(value)), value)

    def test_what_models_often_write_is_understood(self) -> None:
        self.assertIs(type(shape_of(int).read(2.0)), int)
        self.assertEqual(shape_of(Tree).read({"name": "a", "children": None}), Tree("a"))
        self.assertEqual(shape_of(datetime).read("2024-01-02T00:00:00Z").tzinfo, timezone.utc)

    def test_a_mismatch_names_its_place(self) -> None:
        cases: list[tuple[Any, Any, str]] = [
            (int, True, "expected a value of the type integer, and got True"),
            (int, 1.5, "expected a value of the type integer, and got 1.5"),
            (Tree, {"name": "a", "children": [{}]}, "`children[0].name`: it is missing"),
            (Tree | None, {"name": 1}, "`name`: expected a value of the type string, and got 1"),
            (list[Even], [{"number": 1}], "`[0]`: it is odd"),
            (Colour, "blue", "expected one of ['red'], and got 'blue'"),
            (Line, {"lineNumber": 0}, "`lineNumber`: Input should be greater than or equal to 1"),
        ]
        for annotation, value, message in cases:
            with self.subTest(annotation), self.assertRaises(Mismatch) as raised:
                shape_of(annotation).read(value)
            self.assertEqual(str(raised.exception), message)

    def test_a_type_that_json_cannot_hold_is_refused(self) -> None:
        for annotation in (bytes, dict[int, str], list[unittest.TestCase], "text"):
            with self.subTest(annotation), self.assertRaisesRegex(TypeError, "has no JSON Schema"):
                shape_of(annotation)
