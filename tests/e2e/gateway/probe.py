"""A plugin with a service whose calls stream, wait and fail on request."""

import json
import sys
from typing import Any


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


held: set[int] = set()
echoes = 0
for line in sys.stdin:
    message = json.loads(line)
    method, call, params = message["method"], message.get("id"), message.get("params")
    if method == "$/cancelRequest" and params["id"] in held:
        held.remove(params["id"])
        send(id=params["id"], error={"code": -32800, "message": "cancelled"})
    elif method == "probe.hold":
        held.add(call)
        send(method="$/progress", params={"id": call, "value": "held"})
    elif method == "probe.count":
        for number in range(params["to"]):
            send(method="$/progress", params={"id": call, "value": [number, "x" * params["bytes"]]})
        send(id=call, result="counted")
    elif method == "probe.fail":
        send(id=call, error={"code": -32007, "message": "not there", "data": [1]})
    elif method == "probe.echo":
        echoes += 1
        send(id=call, result=params)
    elif method == "probe.large":
        send(id=call, result="x" * params["bytes"])
    elif call is not None:
        send(id=call, result={"held": len(held), "echoes": echoes})
