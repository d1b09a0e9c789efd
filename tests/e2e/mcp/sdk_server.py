"""A server made with the official Python SDK. With `http`, it prints its port."""

import contextlib
import os
import socket
import sys
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Elicit, ElicitationResult, ListRoots, MCPServer, Resolve
from mcp_types import ListRootsResult
from pydantic import BaseModel, Field
from starlette.applications import Starlette
from starlette.routing import Mount

server = MCPServer("python")


class Person(BaseModel):
    name: str
    age: int = Field(default=30, ge=1)


def ask_person() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


def ask_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def add(a: Annotated[int, Field(json_schema_extra={"x-mcp-header": "A"})], b: int) -> dict[str, int]:
    return {"sum": a + b}


@server.tool()
async def work(until: str, ctx: Context) -> str:
    await ctx.report_progress(1, 2, "half")
    while not os.path.exists(until):
        await anyio.sleep(0.01)
    return str(ctx.protocol_version)


@server.tool()
def greet(person: Annotated[ElicitationResult[Person], Resolve(ask_person)]) -> str:
    return f"{person.data.name} is {person.data.age}" if person.action == "accept" else person.action


@server.tool()
def where(roots: Annotated[ListRootsResult, Resolve(ask_roots)]) -> str:
    return " ".join(str(root.uri) for root in roots.roots)


@server.tool()
async def grow(name: str, ctx: Context) -> str:
    server.add_tool(lambda: "new", name=name)
    await ctx.notify_tools_changed()
    await ctx.session.send_tool_list_changed()
    return "grown"


@contextlib.asynccontextmanager
async def lifespan(_: Starlette) -> AsyncIterator[None]:
    async with server.session_manager.run():
        yield


if sys.argv[1] == "stdio":
    server.run()
else:
    # Mounted like this, `/mcp` redirects to `/mcp/`.
    routes = [Mount("/mcp", server.streamable_http_app(streamable_http_path="/")), Mount("/old", server.sse_app())]
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"at {listener.getsockname()[1]}.", flush=True)
    uvicorn.Server(uvicorn.Config(Starlette(routes=routes, lifespan=lifespan), log_level="warning")).run([listener])
