"""The programs that `mod.rs` runs, each by its name. What they print is what the tests read."""

import asyncio
import os
import signal
import sqlite3
import sys
import threading
from dataclasses import dataclass
from typing import Any

import dshd


def approval() -> None:
    def decide(question: dshd.Question) -> Any:
        print(question.tool, question.command, threading.current_thread().name)
        return question.command == "touch ../yes" or {"chosen": ["deny"], "text": "不要"}

    with dshd.Client() as client:
        session = client.open(on_question=decide)
        result = session.prompt("go")
        print(
            result.text,
            [refusal.tool for refusal in result.refused],
            result.usage.steps,
            session.usage().cost,
        )


def broken_callback() -> None:
    with dshd.Client() as client:
        session = client.open(on_question=lambda _: "onse")
        try:
            session.prompt("go")
        except ValueError as error:
            print(error)
        print(session.prompt("again"))


@dataclass
class Part:
    name: str
    amount: int

    def __post_init__(self) -> None:
        if self.amount < 0:
            raise ValueError("it is negative")


def tools() -> None:
    database = sqlite3.connect(":memory:")
    database.execute("create table parts (name, amount)")

    def store(part: Part) -> Part:
        """Store a part."""
        database.execute("insert into parts values (?, ?)", (part.name, part.amount))
        return part

    async def divide(by: int) -> float:
        """Divide one."""
        return 1 / by

    def erase() -> None:
        """Erase all parts."""
        database.execute("delete from parts")

    def refuse(question: dshd.Question) -> bool:
        print("asked about", question.tool)
        return False

    with dshd.Client() as client:
        session = client.open(tools=[store, divide, erase], allow_tools=["read"], on_question=refuse)
        client.open().prompt("another session")
        try:
            client.open(deny_tools=["mcp__later", "web_*", "bsh"])
        except ValueError as error:
            print(error)
        session.prompt("go")
    print(database.execute("select * from parts").fetchall(), session.id)
    database.close()


def faults() -> None:
    calls = []

    @dshd.tool(read_only=True)
    def look() -> str:
        """Look."""
        calls.append("look")
        return f"call {len(calls)}"

    with dshd.Client() as client:
        turn = client.open(tools=[look], on_question=lambda _: True).stream("go")
        seqs = [update.seq for update in turn if isinstance(update, dshd.Event)]
    print(turn.result, seqs == list(range(seqs[0], seqs[-1] + 1)))


def interrupted() -> None:
    # Tests that a shell runs in the background inherit an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def wait() -> None:
        """Wait."""
        print("waiting", flush=True)
        threading.Event().wait()

    with dshd.Client() as client:
        session = client.open(tools=[wait])
        for _ in range(2):
            try:
                session.prompt("go")
            except KeyboardInterrupt:
                print("interrupted", flush=True)
        for update in session.stream("go"):
            if isinstance(update, dshd.Text):
                break
        print(session.prompt("again"))


async def cancelled() -> None:
    began, ended = asyncio.Event(), asyncio.Event()

    async def wait() -> None:
        """Wait."""
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    async with dshd.AsyncClient() as client:
        session = await client.open(tools=[wait])
        for by_task in (True, False):
            prompt = asyncio.ensure_future(session.prompt("go"))
            await began.wait()
            if by_task:
                prompt.cancel()
            else:
                await session.cancel()
            print(type((await asyncio.gather(prompt, return_exceptions=True))[0]).__name__)
            await ended.wait()
            began.clear()
            ended.clear()
        async for update in session.stream("go"):
            if isinstance(update, dshd.Text):
                break
        print(await session.prompt("again"))


def two_prompts() -> None:
    def wait() -> None:
        """Wait."""
        print("waiting", flush=True)
        threading.Event().wait()

    session = dshd.Client().open(tools=[wait], detach="detach" in os.environ)
    session.prompt("start a job")
    session.prompt("wait")


def delegating() -> None:
    print(dshd.run("delegate"))


def outputs() -> None:
    import pydantic

    class Verdict(pydantic.BaseModel):
        score: int = pydantic.Field(ge=0)

    with dshd.Client() as client:
        session = client.open()
        print(repr(session.prompt("go", output=Verdict).value))
        print(session.prompt("go", output={"type": "array"}).value)
        options: Any
        for options in ({"output": Part}, {"max_steps": 1}, {"max_cost": 1}, {}, {"timeout": 0.2}):
            try:
                session.prompt("go", **options)
            except dshd.RpcError as error:
                print(type(error).__name__, error.code == dshd.Code.NO_PRICE)


def limits() -> None:
    @dshd.tool(read_only=True)
    def hang() -> None:
        """Hang."""
        threading.Event().wait()

    def erase() -> None:
        """Erase."""
        print("erased")

    print([it.tool for it in dshd.run("go", tools=[erase], permission="read-only").refused])
    options: Any
    for options in (
        {"max_cost": 0.5},
        {"max_cost": 1, "model": "paid/free"},
        {"timeout": 1, "tools": [hang]},
    ):
        try:
            dshd.run("go", **options)
        except dshd.RpcError as error:
            print(repr(error.result.text) if isinstance(error, dshd.LimitReached) else "refused")


if asyncio.iscoroutine(begun := globals()[sys.argv[1]]()):
    asyncio.run(begun)
