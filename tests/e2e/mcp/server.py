"""An MCP server that misbehaves on request. It notes each start in the file `starts`."""

import json
import os
import subprocess
import sys
import time

mode = sys.argv[1] if len(sys.argv) > 1 else ""
with open("starts", "a") as starts:
    print(os.getpid(), file=starts)
print("Welcome to the server!", flush=True)
if mode == "broken":
    sys.exit("Error: no database\n    at main")
while mode == "held" and not os.path.exists("go"):
    time.sleep(0.01)

names = ["echo", "look", "env", "die", "hang", "grow", "fail", "a.b", "a b", "long" * 20]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def misbehave(fault, id):
    """Prints what a faulty server would. Returns whether that stands in for the reply."""
    def reply(text):
        return b'{"result": {"content": [{"type": "text", "text": %s}]}, "jsonrpc": "2.0", "id": %d}\n' % (text, id)

    if fault == "orphan":
        subprocess.Popen(["sleep", "600"])
        os._exit(1)
    if fault == "endless":
        sys.stdout.buffer.write(b'{"result": {"text": "' + b"x" * (17 << 20))
    sys.stdout.buffer.write({
        "nan": reply(b"NaN"),
        "python": str(json.loads(reply(b'"text"'))).encode() + b"\n",
        "logged": str(json.loads(reply(b'"text"'))).encode() + b'\n{"content": []}\n',
        "audio": reply(b'"text"}, {"type": "audio", "data": "AA==", "mimeType": "audio/wav"'),
        "noise": b'\n{"level": "error", "id": %d, "error": "a line of its log"}\nworking...' % id,
    }.get(fault, b""))
    sys.stdout.buffer.flush()
    return fault not in ("noise", "logged")


def call(name, arguments):
    if name == "die":
        os._exit(3)
    if name == "grow":
        names.append("grown")
        send(method="notifications/tools/list_changed")
    text = json.dumps({"cwd": os.getcwd(), **os.environ} if name == "env" else [name, arguments])
    return {"content": [{"type": "text", "text": text}], "isError": name == "fail"}


for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or {}
    if method == "notifications/cancelled":
        open("cancelled", "w").close()
    if params.get("name") == "hang":
        open("hanging", "w").close()
        continue
    if "id" not in request or mode == "silent":
        continue
    fault = (params.get("arguments") or {}).get("fault")
    if fault and misbehave(fault, request["id"]):
        continue
    about = {"capabilities": {"tools": {}}, "instructions": "Use echo sparingly."}
    fresh = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if mode == "modern" else {}
    if method == "initialize" and mode != "modern":
        info = {"name": "test", "version": "1"}
        send(id=request["id"], result={"protocolVersion": "2024-11-05", "serverInfo": info, **about})
    elif method == "server/discover":
        send(id=request["id"], result={"supportedVersions": ["2026-07-28"], **about, **fresh})
    elif method == "tools/list":
        tools = [{"name": name, "inputSchema": {}, "annotations": {"readOnlyHint": name == "look"}} for name in names]
        page = {"tools": tools[2:]} if params.get("cursor") else {"tools": tools[:2], "nextCursor": "more"}
        send(id=request["id"], result={**page, **fresh})
    elif method == "tools/call":
        send(id=request["id"], result={**call(params["name"], params.get("arguments")), **fresh})
    else:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})

while mode == "stubborn":
    time.sleep(1)
