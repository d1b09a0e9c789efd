"""What a prompt still waits for, by the events of the log."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import api


class Awaited:
    """Its own input, and what plugins send the agent once its turn has begun, such as a subagent's report.

    Other people's input is not waited for.
    """

    def __init__(self, key: str) -> None:
        self.key = key
        self.inputs, self.untaken = {key}, {key}
        self.has_begun = self.in_turn = self.has_delegated = False
        self.tasks: dict[str, str | None] = {}
        """The subagents that are at work, by the keys of their tasks."""
        self.end: api.TurnEnd | None = None
        self.dropped: str | None = None

    @property
    def is_answered(self) -> bool:
        """Nothing is left for the model to answer, though a subagent may yet report."""
        return not self.untaken and not self.in_turn

    @property
    def has_failed(self) -> bool:
        return self.dropped is not None or (self.end is not None and self.end["outcome"] != "completed")

    def take(self, record: api.Record) -> None:
        if record["type"] == "input/queued":
            queued = record["data"]
            if self.has_begun and "source" in queued and queued["delivery"] != "inject":
                self.inputs.add(queued["key"])
                self.untaken.add(queued["key"])
        elif record["type"] == "turn/start" or record["type"] == "user/message":
            if (key := record["data"].get("input", "")) in self.untaken:
                self.untaken.remove(key)
                self.has_begun = self.in_turn = True
        elif record["type"] == "input/dropped":
            if record["data"]["key"] == self.key and self.key in self.untaken:
                self.dropped = record["data"]["reason"]
            self.untaken.discard(record["data"]["key"])
        elif record["type"] == "turn/end" and self.in_turn:
            self.in_turn, self.end = False, record["data"]
        elif record["type"] == "subagent/started" and self.in_turn:
            self.has_delegated = True
            self.tasks[record["data"]["key"]] = record["data"].get("subagent")
        elif record["type"] == "subagent/ended":
            self.tasks.pop(record["data"]["key"], None)
