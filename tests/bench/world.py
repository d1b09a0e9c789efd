#!/usr/bin/env python3
"""What the sandbox adds to a command and to a session's start, and how `grep` compares with ripgrep.

Usage: tests/bench/world.py DSHD [sandbox|grep]

DSHD is a release build of the executable. Each figure is a median, with the contestants taking turns.
"""

import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

COMMAND_ROUNDS = 500
SESSION_ROUNDS = 20
GREP_ROUNDS = 15
FILES = 50_000


class Daemon:
    """A daemon in a scratch home, with a client of its socket."""

    def __init__(self, executable: str, root: Path, config: str = "") -> None:
        home = Path(tempfile.mkdtemp(dir=root))
        (home / "config.toml").write_text(config)
        self.executable = executable
        self.env = {**os.environ, "DSHD_HOME": str(home), "TMPDIR": str(root)}

    def __enter__(self) -> "Daemon":
        self.run("start")
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(json.loads(self.run("status", "--json"))["socket"])
        self.stream = connection.makefile("rw")
        return self

    def __exit__(self, *_: object) -> None:
        self.run("stop")

    def run(self, *arguments: str) -> bytes:
        return subprocess.run([self.executable, *arguments], env=self.env, check=True, capture_output=True).stdout

    def call(self, method: str, scope: str, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": {"scope": scope}}}
        print(json.dumps(request), file=self.stream, flush=True)
        reply = next(message for message in map(json.loads, self.stream) if message.get("id") == 1)
        if "error" in reply:
            sys.exit(f"{method}: {reply['error']['message']}")
        return reply["result"]

    def open(self, name: str, cwd: Path, permission: str) -> None:
        self.call("scope/open", "root", name=name, data={"cwd": str(cwd), "permission": permission})


def medians(rounds: int, contestants: dict[str, Callable[[], object]]) -> dict[str, float]:
    """In milliseconds, after a round that warms up."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, run in contestants.items():
            began = time.perf_counter()
            run()
            times[name].append(1000 * (time.perf_counter() - began))
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


def sandbox(executable: str, root: Path) -> None:
    plain, secret = root / "plain", root / "secret"
    for project in [plain, secret]:
        subprocess.run(["git", "init", "-q", project], check=True)
    (secret / ".env").write_text("API_KEY=not-a-real-one")
    means = {
        "newest Landlock": "",
        "Landlock ABI 3": "max_landlock_abi = 3",
        "no namespaces": "namespaces = false",
        "bubblewrap": "max_landlock_abi = 0",
    }
    scopes = {"unconfined": (plain, "full"), "plain": (plain, "workspace-write"), "env": (secret, "workspace-write")}
    for name, config in means.items():
        with Daemon(executable, root, f"[plugins.subprocess.config.sandbox]\n{config}") as daemon:

            def run(scope: str) -> object:
                return daemon.call("subprocess.run", scope, command={"argv": ["true"], "explain": True}, keepBytes=100)

            def command(scope: str) -> Callable[[], object]:
                daemon.open(scope, *scopes[scope])
                return lambda: run(scope)

            def start(scope: str) -> Callable[[], object]:
                """The first command of a new session."""
                names = [f"{scope}-{number}" for number in range(SESSION_ROUNDS + 1)]
                for new in names:
                    daemon.open(new, *scopes[scope])
                return lambda: run(names.pop())

            base, without, with_env = medians(COMMAND_ROUNDS, {scope: command(scope) for scope in scopes}).values()
            first, first_without, first_with = medians(SESSION_ROUNDS, {scope: start(scope) for scope in scopes}).values()
        print(
            f"{name}: a command {without - base:+.2f} ms, {with_env - base:+.2f} ms with a .env; "
            f"a session's start {first_without - first:+.1f} ms, {first_with - first:+.1f} ms; unconfined {base:.2f} ms"
        )


def grep(executable: str, root: Path) -> None:
    tree, chance = root / "tree", random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(2, 10))) for _ in range(5000)]
    lines = [" ".join(chance.choices(words, k=7)) + "\n" for _ in range(20_000)]
    for index in range(FILES):
        file = tree / f"{index // 1000}" / f"{index // 25 % 40}" / f"{index}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(chance.choices(lines, k=80)) + "a rare_needle_42 here\n" * (index % 500 == 0))
    with Daemon(executable, root) as daemon:
        daemon.open("search", tree, "workspace-write")
        for pattern in ["rare_needle", r"\w+_needle_\d+", words[0]]:
            call = {"id": "a", "name": "grep", "arguments": json.dumps({"pattern": pattern})}
            ripgrep = ["rg", "--no-config", "--line-number", "--hidden", pattern, str(tree)]
            contestants = {
                "dshd": lambda: daemon.call("tools.execute", "search", call=call)["value"]["total"],
                "ripgrep": lambda: subprocess.run(ripgrep, check=True, capture_output=True).stdout.count(b"\n"),
            }
            counts = {run() for run in contestants.values()}
            if len(counts) != 1:
                sys.exit(f"the counts of {pattern} differ: {counts}")
            ours, theirs = medians(GREP_ROUNDS, contestants).values()
            print(f"{pattern} ({counts.pop()} lines): {ours:.0f} ms, ripgrep {theirs:.0f} ms, {ours / theirs:.2f}x")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for benchmark in [sandbox, grep]:
        if sys.argv[2:] in ([], [benchmark.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(os.path.abspath(sys.argv[1]), Path(scratch))
