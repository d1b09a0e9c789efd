"""What a client's caller is given: the updates of a stream, questions, and a prompt's result."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, cast

if TYPE_CHECKING:
    from . import api

Value = TypeVar("Value", covariant=True)


@dataclass(frozen=True)
class Text:
    """A piece of the model's reply. After a fault, pieces may be lost or come again."""

    text: str


@dataclass(frozen=True)
class Reasoning:
    """A piece of the model's reasoning."""

    text: str


@dataclass(frozen=True)
class ToolOutput:
    """A piece of what a running tool prints."""

    call_id: str
    text: str


@dataclass(frozen=True)
class Event:
    """An event of the session's log. Skip one whose type you do not know."""

    type: str
    data: Any
    seq: int
    time: int
    """Milliseconds since 1970."""

    @property
    def record(self) -> api.Record:
        """`type` and `data`, in a form that a type checker can tell apart by `record["type"]`."""
        return cast("api.Record", {"type": self.type, "data": self.data})


@dataclass(frozen=True)
class Question:
    """An approval, or another question for the user. All its text may be the model's."""

    id: str
    session: str
    """The session that asks, which may be a subagent."""
    title: str
    exhibits: list[api.Exhibit]
    """What the user needs to see in order to answer. For an approval, that is what will run."""
    choices: list[api.Choice]
    multiple: bool = False
    free_text: bool = False
    tool: str | None = None
    """The tool whose call it is about, if that is known."""

    @property
    def is_approval(self) -> bool:
        return {"once", "deny"} <= {choice["id"] for choice in self.choices}

    @property
    def command(self) -> str | None:
        """The shell command that would run, if it is about one."""
        return next((it["text"] for it in self.exhibits if it["format"] == "command"), None)

    def __str__(self) -> str:
        """The title and the exhibits, without the characters that would control a terminal or hide text."""
        text = "\n".join([self.title, *(exhibit["text"] for exhibit in self.exhibits)])
        return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


Update: TypeAlias = Text | Reasoning | ToolOutput | Event | Question


@dataclass(frozen=True)
class Refusal:
    """A call that a rule, a guard or an answer did not allow, or that needed a user when there was none."""

    tool: str
    arguments: str
    reason: str


@dataclass(frozen=True)
class Usage:
    """What some work has taken, with its subagents."""

    steps: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    """Those of `input_tokens` that came from the provider's cache."""
    output_tokens: int = 0
    cost: float | None = None
    """None if the price of a reply is not known."""

    @classmethod
    def _of(cls, spending: api.Spending) -> Usage:
        total = spending.get("total", {})
        return cls(
            spending.get("steps", 0),
            total.get("input", 0),
            total.get("cached", 0),
            total.get("output", 0),
            None if spending.get("unpriced") else total.get("cost", 0.0),
        )


@dataclass(frozen=True)
class Result(Generic[Value]):
    """The answer to a prompt."""

    text: str
    value: Value
    """With `output`, the answer as that type. Otherwise the text."""
    session: str
    usage: Usage
    refused: list[Refusal] = field(default_factory=list)

    def __str__(self) -> str:
        return self.text


def update_of(item: api.Followed) -> Update | None:
    if "event" in item:
        event = item["event"]
        return Event(event["type"], event["data"], event["seq"], event["time"])
    live = item["live"]
    if "output" in live:
        return ToolOutput(live["output"]["callId"], live["output"]["text"])
    if "delta" in live and "text" in (delta := live["delta"]):
        return Text(delta["text"])
    if "delta" in live and "reasoning" in (delta := live["delta"]):
        return Reasoning(delta["reasoning"])
    return None
