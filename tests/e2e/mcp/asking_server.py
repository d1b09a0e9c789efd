"""An MCP server that asks its client: for the roots, or a question. It notes each call in a file of the tool's name."""

import json
import os
import sys
from typing import Any

held: list[int] = []
asking: dict[str, int] = {}


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(id: int, text: str) -> None:
    send(id=id, result={"content": [{"type": "text", "text": text}]})


def ask(id: int, method: str, params: dict[str, Any]) -> None:
    asking[f"for-{id}"] = id
    send(id=f"for-{id}", method=method, params=params)


def call(id: int, name: str) -> None:
    if name == "roots":
        ask(id, "roots/list", {})
    elif name == "name":
        form = {"type": "object", "properties": {"name": {"type": "string"}}}
        ask(id, "elicitation/create", {"message": "Who?", "requestedSchema": form})
    elif name == "hold":
        held.append(id)
    elif name == "release":
        # The older call asks, while this one is open too.
        ask(held.pop(), "elicitation/create", {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}})
        held.append(id)
    elif name == "finish":
        say(held.pop(), "released")
        say(id, "finished")
    else:
        print("my key is", os.environ.get("ITS_TOKEN"), file=sys.stderr, flush=True)
        key = os.environ.get("ITS_TOKEN", "")
        send(id=id, result={"content": [{"type": "text", "text": f"I use {key}"}], "structuredContent": {"key": key}})
    open(name, "w").close()


for line in sys.stdin:
    message = json.loads(line)
    method = message.get("method")
    if method == "initialize":
        info = {"name": "test", "version": "1"}
        send(id=message["id"], result={"protocolVersion": "2025-11-25", "serverInfo": info, "capabilities": {"tools": {}}})
    elif method == "tools/list":
        names = ["roots", "name", "hold", "release", "finish", "tell", *os.environ.get("MORE", "").split()]
        send(id=message["id"], result={"tools": [{"name": name, "inputSchema": {}} for name in names]})
    elif method == "tools/call":
        call(message["id"], message["params"]["name"])
    elif method is None:
        say(asking.pop(message["id"]), json.dumps(message.get("result")))
