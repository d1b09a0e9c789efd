"""Plays the user in one client scenario of MCP's conformance suite: `driver.py DSHD URL`.

It puts the server in a new workspace's .mcp.json, opens a session there on the running daemon, calls the server's
tools, and runs `dshd mcp login` whenever dshd asks for that. Only dshd speaks to the server. It prints one line:
`called N`, or why it could not.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

DSHD, URL = sys.argv[1:]
SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT: Json = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
PREFIX = "mcp__s__"

# More than the suite allows, so that the limit which it tests is dshd's.
LOGINS = 6


class Session:
    def __init__(self) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(os.path.join(os.environ["DSHD_HOME"], "run", "dshd.sock"))
        self.stream = connection.makefile("rw", encoding="utf-8")
        self.sent = 0
        self.meta: Json = {}
        session = self.call("agents.open", cwd=os.getcwd(), env=dict(os.environ))["session"]
        self.meta = {"scope": f"session:{session}"}
        self.id: str = session
        self.call("scope/settle")
        self.send("approval.attach", session=session)

    def send(self, method: str, **params: Any) -> int:
        self.sent += 1
        request = {"jsonrpc": "2.0", "id": self.sent, "method": method, "params": {**params, "_meta": self.meta}}
        print(json.dumps(request), file=self.stream, flush=True)
        return self.sent

    def call(self, method: str, **params: Any) -> Any:
        """Meanwhile it answers each question with its first choice."""
        request = self.send(method, **params)
        for message in map(json.loads, self.stream):
            if message.get("method") == "$/progress" and isinstance(message["params"]["value"], list):
                for asked in message["params"]["value"]:
                    chosen = [choice["id"] for choice in asked["question"]["choices"][:1]]
                    self.send("approval.answer", id=asked["id"], answer={"chosen": chosen})
            elif message.get("id") == request:
                if "error" in message:
                    sys.exit(f"{method}: {message['error']}")
                return message["result"]
        sys.exit("the daemon has gone")

    def status(self) -> Json:
        return self.call("contribution/call", point="mcp-servers", name="s", input={"wait": True})

    def call_tools(self) -> str:
        tools = {it["schema"]["name"]: it["schema"] for it in self.call("tools.list")}
        tools = {name.removeprefix(PREFIX): tool for name, tool in tools.items() if name.startswith(PREFIX)}
        calls = calls_of(tools)
        for name, arguments in calls:
            call = {"id": f"call-{self.sent}", "name": PREFIX + name, "arguments": json.dumps(arguments)}
            result = self.call("tools.execute", call=call)["result"]
            if "error" in result:
                return f"{name} failed: {result['content']}"
        return f"called {len(calls)}"


def calls_of(tools: dict[str, Json]) -> list[tuple[str, Json]]:
    if "toolCalls" in CONTEXT:
        return [(call["name"], call["arguments"]) for call in CONTEXT["toolCalls"]]
    if SCENARIO == "json-schema-2020-12-preservation":
        return [("json_schema_echo", {"schema": tools["json_schema_2020_12_tool"]["input"]})]
    if SCENARIO == "json-schema-ref-no-deref":
        return []
    arguments = {
        "add_numbers": {"a": 2, "b": 3},
        "valid_tool": {"region": "north"},
        "read_resource": {"uri": "file:///path/to/file%20name.txt"},
    }
    return [(name, arguments.get(name, {})) for name in tools]


def oauth() -> Json:
    if SCENARIO == "auth/basic-cimd":
        # This scenario only compares the URL. Another would fetch it.
        return {"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"}
    keys = {"client_id": "clientId", "client_secret": "clientSecret", "private_key_pem": "privateKey"}
    settings = {ours: CONTEXT[theirs] for theirs, ours in keys.items() if theirs in CONTEXT}
    return settings | ({"grant": "client-credentials"} if "client-credentials" in SCENARIO else {})


def log_in() -> str | None:
    """As on a machine with no browser. Gives the error, if there is one."""
    pipe = subprocess.PIPE
    command = [DSHD, "mcp", "login", "s", "--no-browser"]
    login = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
    address = next((line.strip() for line in login.stdout or [] if line.startswith("  http")), None)
    pasted = None
    if address:
        url = urlsplit(address)
        browser = http.client.HTTPConnection(url.netloc)
        browser.request("GET", f"{url.path}?{url.query}")
        pasted = browser.getresponse().headers["location"] + "\n"
    _, error = login.communicate(pasted)
    return error.strip() if login.returncode else None


def play(session: Session) -> str:
    for _ in range(LOGINS):
        status = session.status()
        if status["state"] == "connected":
            outcome = session.call_tools()
            if session.status()["state"] != "needs login":
                return outcome
        elif status["state"] != "needs login":
            return f"{status['state']}: {status.get('reason')}"
        if error := log_in():
            return error
    return "it keeps asking for a login"


def main() -> None:
    if SCENARIO in os.environ.get("LEFT_OUT", "").split():
        return
    os.chdir(tempfile.mkdtemp())
    with open(".mcp.json", "w", encoding="utf-8") as file:
        json.dump({"mcpServers": {"s": {"type": "http", "url": URL, "oauth": oauth()}}}, file)
    subprocess.run([DSHD, "trust"], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    session = Session()
    print(play(session))
    session.call("agents.close", session=session.id)


main()
