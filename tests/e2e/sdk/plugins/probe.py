"""Does what it is asked

The Python part of the conformance suite. It does all that `probe.ts` does, as the service `py`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypedDict

from dshd import Code, Cx, Declare, Next, Plugin, RpcError, Shown, api


@dataclass
class Config:
    greeting: Annotated[str, "What it says."] = "hello"
    fail_at: str | None = None


class Text(TypedDict):
    text: str


plugin = Plugin(inject=["greeter"], optional=["ts", "sessions"])
config = plugin.config(Config)
journal = Path()
removals: list[Callable[[], Awaitable[None]]] = []

plugin.define("probe/told", "emit", Text)


def note(line: str) -> None:
    with journal.open("a") as file:
        print(line, file=file)


def step(name: str) -> None:
    if config.fail_at == name:
        raise RpcError(Code.FAILED, f"refused to {name}")
    note(name)


@plugin.initialize
def initialize(params: api.InitializeParams) -> None:
    global journal
    journal = Path(params["dataDir"], "journal")
    step("initialize")


def add_effect(name: str) -> None:
    @plugin.effect
    def effect() -> Iterator[None]:
        note(f"set up {name}")
        yield
        note(f"undo {name}")


add_effect("a")
add_effect("b")
plugin.activate(lambda: step("activate"))
plugin.shutdown(lambda removed: note(f"shutdown {str(removed).lower()}"))


@plugin.deactivate
async def deactivate(reason: str, cx: Cx) -> None:
    note(f"deactivate {reason}: {await cx.call_raw('greeter.greet', {'name': 'you'})}")


@plugin.on("probe/told")
async def told(event: Text) -> None:
    note(f"told {event['text']}")


plugin.on("probe/gathered")(lambda event: note(f"gathered {event['text']}"))
plugin.on("probe/asked", priority=-1)(lambda: "last")
plugin.on("probe/asked")(lambda event: "py answers" if event["text"] == "py" else None)


@plugin.wrap("probe/wrapped", priority=2, guard=True, writes=["text"])
async def wrapper(event: Text, next: Next[str], cx: Cx) -> str:
    if event["text"] == "skip":
        return "skipped"
    if event["text"] == "overstep":
        return await next({"fixed": "changed"})
    rest = next({"text": f"{event['text']}>py"})
    if event["text"] == "shout":
        async for item in rest:
            await cx.progress(item.upper())
    return f"py({await rest})"


@plugin.tool(read_only=True)
def py_greet(name: str, times: int | None = None) -> Shown:
    """Greet someone.

    Args:
        name: Who.
    """
    if not name:
        raise RpcError(Code.FAILED, "nobody to greet")
    return Shown(times or 1, f"{config.greeting} {name}")


plugin.section("py")(lambda: f"Say {config.greeting}.")
plugin.command("py")(lambda text: text.upper())


@plugin.contribute("models", "py")
async def generate(request: api.Generate, cx: Cx) -> api.Reply:
    history = await cx.call(
        "sessions.history", {"session": request["session"], "position": request["position"]}
    )
    texts = [block["text"] for block in history["messages"][-1]["content"] if block["type"] == "text"]
    text = f"{request['model']} heard {' '.join(texts)}"
    await cx.progress([{"text": text}])
    return {"content": [{"type": "text", "text": text}]}


plugin.serve("py.echo")(lambda params: params["value"])
plugin.serve("py.large")(lambda: "x" * (33 << 20))


@plugin.serve("py.about")
async def about(_: Any, cx: Cx) -> Any:
    context = {"scope": cx.scope, "trace": cx.trace, "caller": cx.caller}
    return {"greeting": config.greeting, **context, "data": await cx.scope_data()}


@plugin.serve("py.fail")
def fail() -> None:
    raise RpcError(1234, "as asked", {"why": "test"})


@plugin.serve("py.crash")
def crash() -> None:
    raise TypeError("a bug")


@plugin.serve("py.print")
def stray_print(params: Text, cx: Cx) -> None:
    print("printed", params["text"])
    cx.log("warn", f"logged {params['text']}")


@plugin.serve("py.count")
async def count(params: Any, cx: Cx) -> str:
    for number in range(params["to"]):
        await cx.progress(number + 1)
    return "counted"


@plugin.serve("py.flood")
async def flood(params: Any, cx: Cx) -> str:
    for number in range(params["to"]):
        await cx.progress(f"{number + 1}{' ' * 100_000}")
        note("sent")
    return "flooded"


@plugin.serve("py.hang")
async def hang(params: Text, cx: Cx) -> str:
    try:
        await cx.progress("started")
        await (plugin.draining if params["text"] == "drain" else asyncio.Event()).wait()
    except asyncio.CancelledError:
        if params["text"] != "tidy":
            raise
        note("tidied")
        return "tidied"
    raise RpcError(Code.AGAIN, "call again")


@plugin.serve("py.relay")
async def relay(params: Any, cx: Cx) -> Any:
    call = cx.call_raw(params["method"], params["params"])
    async for item in call:
        await cx.progress(item)
    return await call


@plugin.serve("py.dispatch")
async def dispatch(params: Text, cx: Cx) -> Any:
    cx.emit("probe/told", params)
    await cx.parallel("probe/gathered", params)
    return await cx.serial("probe/asked", params)


@plugin.serve("py.waterfall")
async def waterfall(params: Text, cx: Cx) -> Any:
    async def action(event: Text, cx: Cx) -> str:
        await cx.progress("acting")
        return event["text"]

    return await cx.waterfall("probe/wrapped", {**params, "fixed": "fixed"}, action)


@plugin.serve("py.add")
async def add() -> None:
    added = Declare()
    added.tool(lambda: "extra", name="extra", description="Added later.")
    removals.append(await plugin.add(added))


@plugin.serve("py.remove")
async def remove() -> None:
    await removals.pop()()


@plugin.serve("py.mount")
async def mount(params: Text, cx: Cx) -> None:
    await cx.mount("child", {"path": params["text"]})
