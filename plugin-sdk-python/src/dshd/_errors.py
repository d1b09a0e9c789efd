"""Errors, and how they cross the wire."""

from __future__ import annotations

import os
import sysconfig
import traceback
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._tables import Code

if TYPE_CHECKING:
    from . import api
    from ._values import Result


class RpcError(Exception):
    """An error with a code. A failed call raises one. Raise one in a handler to choose what the caller gets."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(code, message, data)
        self.code, self.message, self.data = code, message, data

    def __str__(self) -> str:
        return self.message

    @property
    def interrupted(self) -> bool:
        """Whether a call that is safe to repeat should be made again."""
        return self.code in (Code.OUTCOME_UNKNOWN, Code.AGAIN)


class TurnError(RpcError):
    """A prompt got no answer, or none within its limits. `result` has what it used until then."""

    def __init__(self, code: int, message: str, result: Result[Any]) -> None:
        super().__init__(code, message, result)
        self.data, self.result = None, result


class TurnCancelled(TurnError):
    """The turn was cancelled, by `cancel` or by another frontend."""


class LimitReached(TurnError):
    """The work reached `max_steps`, `max_cost` or `timeout`."""


class InvalidOutput(TurnError):
    """The model gave no answer that fits `output`."""


def from_wire(error: api.Error) -> RpcError:
    return RpcError(error["code"], error["message"], error.get("data"))


def is_bug(error: BaseException) -> bool:
    """Whether the error points at a fault in the author's code, rather than a failure that it meant."""
    return not isinstance(error, RpcError) or error.code == Code.FORBIDDEN


def to_wire(error: BaseException) -> api.Error:
    """A bug's message ends with its place in the author's code."""
    frames = _author_frames(error) if is_bug(error) else []
    place = f" (at {os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
    if isinstance(error, RpcError):
        return {"code": error.code, "message": error.message + place, "data": error.data}
    return {"code": Code.FAILED, "message": f"{type(error).__name__}: {error}".removesuffix(": ") + place}


def report(error: BaseException) -> str:
    """The error with its stack, less the frames of the SDK and of libraries."""
    lines = traceback.format_list(_author_frames(error)) + traceback.format_exception_only(error)
    return "".join(lines).rstrip()


def _author_frames(error: BaseException) -> list[traceback.FrameSummary]:
    # The first is the name that this package's modules have when the executable supplies them.
    foreign = ["dshd:", "<", sysconfig.get_path("stdlib") + os.sep, sysconfig.get_path("purelib") + os.sep]
    foreign.append(os.path.dirname(_author_frames.__code__.co_filename) + os.sep)
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith(tuple(foreign))]


def hint(given: str, known: Iterable[str]) -> str:
    """The end of a message about a wrong name: the nearest right one, or else all."""
    import difflib

    names = list(known)
    nearest = difflib.get_close_matches(given, names, n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else "use one of " + ", ".join(names)


def check_options(what: str, given: Iterable[str], known: Iterable[str]) -> None:
    """A misspelt option would otherwise leave a limit or a guard off without a word."""
    names = list(known)
    for name in given:
        if name not in names:
            raise TypeError(f"{what} has no option `{name}`; {hint(name, names)}")
