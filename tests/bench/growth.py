#!/usr/bin/env python3
"""Measures each operation with a log of 2,000 events among 200 sessions, and with ten times as many of both.

A figure is the median CPU time of the daemon and its plugins, in ms. Usage: growth.py DSHD
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
from compare import cpu_ms  # noqa: E402
from harnesses import Harness, prepare  # noqa: E402
from model import Script, Server  # noqa: E402

SIZES = (2_000, 20_000)
RUNS = 7


class Service:
    def __init__(self, dshd: Harness, server: Server) -> None:
        self.dshd, self.server, self.ids, self.steps = dshd, server, count(), 0
        self.command("start")
        status = json.loads(self.command("status", "--json"))
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(status["socket"])
        self.pid, self.stream = status["pid"], connection.makefile("rw")

    def command(self, *arguments: str) -> str:
        command, options = [self.dshd.command[0], *arguments], {"env": self.dshd.env, "cwd": self.dshd.work}
        return subprocess.run(command, stdin=subprocess.DEVNULL, check=True, capture_output=True, text=True, **options).stdout

    def call(self, method: str, session: str = "long", **params: object) -> Any:
        print(json.dumps({"id": 1, "method": method, "params": {"session": session, **params}}), file=self.stream, flush=True)
        reply = next(message for message in map(json.loads, self.stream) if "id" in message)
        return reply["result"] if "result" in reply else sys.exit(f"{method}: {reply['error']['message']}")

    def turn(self, steps: int) -> None:
        self.steps += steps
        self.server.script = Script(steps=self.steps)
        self.call("agents.send", content=[{"type": "text", "text": "Go on."}])
        if self.call("agents.wait")["outcome"] != "completed":
            sys.exit("a turn did not complete")

    def run(self, *arguments: str) -> None:
        self.server.script = Script()
        self.command("run", *arguments, "Go on.")

    def create(self) -> str:
        session = f"other{next(self.ids)}"
        self.call("sessions.create", session, cwd="/elsewhere")
        return session

    def length(self) -> int:
        return self.call("sessions.state")["seq"]

    def measure(self, operation: Callable[["Service"], object]) -> float:
        times = []
        for _ in range(RUNS):
            before = cpu_ms(self.pid)
            operation(self)
            times.append(cpu_ms(self.pid) - before)
        return statistics.median(times)


OPERATIONS: dict[str, Callable[[Service], object]] = {
    "a turn with one command": lambda it: it.turn(1),
    "`dshd run` in a new session": lambda it: it.run(),
    "the session's state": lambda it: it.length(),
    "the log's last page": lambda it: it.call("sessions.read", **{"from": it.length() - 50}),
    "the log's events of a rare type": lambda it: it.call("sessions.read", types=["session/settings"]),
    "a rename": lambda it: it.call("sessions.rename", title=f"Title {next(it.ids)}"),
    "a cancel": lambda it: it.call("agents.cancel"),
    "the list of work under way": lambda it: it.call("agents.work"),
    "`/goal`": lambda it: it.call("commands.run", line="/goal"),
    "`/approvals`": lambda it: it.call("commands.run", line="/approvals"),
    "`/diff`": lambda it: it.call("commands.run", line="/diff"),
    "the list of rewinds": lambda it: it.call("rewind.rewinds"),
    "creating and deleting a session": lambda it: it.call("sessions.delete", it.create()),
    "a search with no hit": lambda it: it.call("sessionSearch.find", query="nowhere"),
    "the list of sessions": lambda it: it.call("sessions.list"),
    "closing and opening the session": lambda it: (it.call("agents.close"), it.call("agents.open", env=it.dshd.env)),
    "`dshd run --resume`": lambda it: it.run("--resume", "long"),
}


def main() -> None:
    server, columns = Server(), []
    with tempfile.TemporaryDirectory(dir=Path.home()) as root:
        service = Service(prepare("dshd", os.path.abspath(sys.argv[1]), Path(root), server.url), server)
        try:
            for size in SIZES:
                service.call("agents.open", create=True, cwd=str(service.dshd.work), env=service.dshd.env)
                while service.length() < size:
                    service.turn(3)
                for _ in range(size // 10 - len(service.call("sessions.list"))):
                    service.create()
                columns.append([service.measure(operation) for operation in OPERATIONS.values()])
        finally:
            service.command("stop")
    print(f"| Operation | {' | '.join(f'{size:,} events' for size in SIZES)} |\n|---|{'--:|' * len(SIZES)}")
    for name, *figures in zip(OPERATIONS, *columns):
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
