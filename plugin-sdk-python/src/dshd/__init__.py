"""Drive dshd from Python, or write a plugin for it.

import dshd

def weather(city: str) -> str:
    "Give today's weather in a city."
    return "sunny"

print(dshd.run("Do I need an umbrella in Lyon?", tools=[weather]).text)
"""

# Each module is imported at the first use of one of its names, so that importing the package is quick.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from . import api as api
    from ._blocking import Client as Client
    from ._blocking import Session as Session
    from ._blocking import Turn as Turn
    from ._blocking import run as run
    from ._call import Call as Call
    from ._client import AsyncClient as AsyncClient
    from ._client import run_async as run_async
    from ._cx import Cx as Cx
    from ._declare import Declare as Declare
    from ._declare import Next as Next
    from ._errors import InvalidOutput as InvalidOutput
    from ._errors import LimitReached as LimitReached
    from ._errors import RpcError as RpcError
    from ._errors import TurnCancelled as TurnCancelled
    from ._errors import TurnError as TurnError
    from ._plugin import Plugin as Plugin
    from ._session import AsyncSession as AsyncSession
    from ._tables import Code as Code
    from ._tools import Shown as Shown
    from ._tools import tool as tool
    from ._turn import AsyncTurn as AsyncTurn
    from ._values import Event as Event
    from ._values import Question as Question
    from ._values import Reasoning as Reasoning
    from ._values import Refusal as Refusal
    from ._values import Result as Result
    from ._values import Text as Text
    from ._values import ToolOutput as ToolOutput
    from ._values import Update as Update
    from ._values import Usage as Usage

__version__ = "0.1.0"

_MODULES = {
    "_blocking": "Client Session Turn run",
    "_call": "Call",
    "_client": "AsyncClient run_async",
    "_cx": "Cx",
    "_declare": "Declare Next",
    "_errors": "InvalidOutput LimitReached RpcError TurnCancelled TurnError",
    "_plugin": "Plugin",
    "_session": "AsyncSession",
    "_tables": "Code",
    "_tools": "Shown tool",
    "_turn": "AsyncTurn",
    "_values": "Event Question Reasoning Refusal Result Text ToolOutput Update Usage",
}

if not TYPE_CHECKING:
    __all__ = ["api"] + [name for names in _MODULES.values() for name in names.split()]

    def __dir__() -> list[str]:
        return __all__

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "api":
            return import_module(".api", __name__)
        for module, names in _MODULES.items():
            if name in names.split():
                globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module 'dshd' has no attribute '{name}'")
