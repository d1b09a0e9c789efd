#!/usr/bin/env python3
"""Makes the archive beside this file: a home and a workspace, as a release of dshd left them.

    tests/samples/release-home/make.py PATH/TO/dshd d82a062

The archive of a release is never made again: every later release must open it. Trust, notes and snapshots
are keyed by the workspace's path, so the script runs under bwrap, with the workspace at PROJECT.
"""

import http.server
import json
import os
import struct
import subprocess
import sys
import tarfile
import threading
import zlib
from pathlib import Path

ROOT = Path("/tmp/dshd-fixture")
HOME, PROJECT, DSHD = ROOT / "home", ROOT / "project", ROOT / "dshd"

CONFIG = """\
# The key of this provider is stored by `dshd login`.
[plugins.llm.config]
model = "local/mock"

[plugins.llm.config.providers.local]
base_url = "http://fixture.invalid/v1"
base_url_env = "FIXTURE_URL"  # the mock's port differs from run to run

[plugins.agents.config]
linger_ms = 30_000

[plugins.notes]
disabled = false
"""

WORKSPACE_CONFIG = """\
[plugins.system-prompt.config]
append = "The workspace is trusted."

[plugins.rules.config]
deny = [{ tool = "bash", arguments.command = "touch denied*" }]
"""


class Model(http.server.BaseHTTPRequestHandler):
    """Input such as `call NAME {...}` gets that call. All else gets a few words."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        last = request["messages"][-1]
        delta: dict[str, object] = {"content": "Done." if request.get("tools") else "The work so far, in short."}
        if last["role"] == "user" and isinstance(last["content"], str) and last["content"].startswith("call "):
            _, name, arguments = last["content"].split(" ", 2)
            delta = {"tool_calls": [{"index": 0, "function": {"name": name, "arguments": arguments}}]}
        chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


def dshd(*args: str, stdin: str = "") -> str:
    return subprocess.run([DSHD, *args], cwd=PROJECT, input=stdin, text=True, stdout=subprocess.PIPE, check=True).stdout


def call(name: str, /, **arguments: object) -> str:
    return f"call {name} {json.dumps(arguments)}"


def bash(command: str) -> str:
    return call("bash", command=command, description="Change the files")


def begin(title: str, task: str, *flags: str) -> str:
    dshd("run", *flags, task)
    session = json.loads(dshd("session", "list", "--json", *flags))[0]["id"]
    dshd("session", "rename", session, title, *flags)
    return session


def write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def red_pixel() -> bytes:
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(b"\0\xff\0\0"), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def talk() -> None:
    session = begin("talk", call("subagent", description="helper", prompt="Count the quinces."))
    dshd("run", "--resume", session, call("note_write", name="build", text="Build with make."))
    dshd("run", "--resume", session, call("note_write", name="style", text="Short answers.", shared=True))
    dshd("call", "agents.open", json.dumps({"session": session, "env": dict(os.environ)}))
    dshd("call", "commands.run", json.dumps({"session": session, "line": "/compact"}))
    dshd("call", "agents.close", json.dumps({"session": session}))
    (ROOT / "red.png").write_bytes(red_pixel())
    dshd("run", "--resume", session, "--image", str(ROOT / "red.png"), "What colour is this?")
    fork = dshd("session", "fork", session).strip()
    dshd("session", "rename", fork, "fork")
    dshd("run", "--resume", fork, "Only the fork hears of medlars.")


def change_files() -> None:
    session = begin("files", bash("echo one > story.txt; echo 'echo hi' > run.sh; chmod +x run.sh"))
    dshd("run", "--resume", session, bash("echo two > story.txt; rm old.txt; mkdir src; echo new > src/new.txt"))
    dshd("run", "--resume", session, bash("echo three > story.txt; rm run.sh; ln -s story.txt link"))
    # Only the snapshot that the rewind takes has this file.
    write(PROJECT / "mine.txt", "the user's own\n")
    dshd("session", "rewind", session, "3")


def make() -> None:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["FIXTURE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
    write(HOME / "config.toml", CONFIG)
    write(HOME / "sqlite.toml", '[plugins.store]\nuse = "store-sqlite"\n')
    write(PROJECT / ".dshd/config.toml", WORKSPACE_CONFIG)
    for name, content in {"story.txt": "zero", "old.txt": "old", ".gitignore": "*.log", "build.log": "ignored"}.items():
        write(PROJECT / name, content + "\n")
    dshd("login", "local", stdin="fixture-key\n")
    dshd("trust")
    begin("tables", "This one is in SQLite.", "--patch", str(HOME / "sqlite.toml"))
    dshd("start")
    try:
        talk()
        change_files()
        dshd("session", "search", "quinces")
    finally:
        dshd("stop")

    def neutral(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return None if member.name in ("home/logs", "home/data/web") else member

    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|gz") as archive:
        archive.add(HOME, "home", filter=neutral)
        archive.add(PROJECT, "work", filter=neutral)


def main(executable: str, release: str) -> None:
    script = Path(__file__).resolve()
    mounts = ["--dev-bind", "/", "/", "--tmpfs", "/tmp", "--ro-bind", executable, DSHD, "--ro-bind", script, ROOT / "make.py"]
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(ROOT / "user"), "DSHD_HOME": str(HOME)}
    made = subprocess.run(["bwrap", *mounts, "python3", ROOT / "make.py"], env=env, stdout=subprocess.PIPE, check=True)
    script.with_name(f"{release}.tar.gz").write_bytes(made.stdout)


if __name__ == "__main__":
    make() if Path(__file__).parent == ROOT else main(*sys.argv[1:])
