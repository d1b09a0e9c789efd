#!/usr/bin/env python3
"""Times dshd beside other harnesses on one scripted model, and measures it as a service.

Each figure is a median, with the harnesses taking turns, in a network namespace that has only loopback.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True
from harnesses import Harness, install, prepare  # noqa: E402
from model import ANSWER, Script, Server  # noqa: E402

SESSIONS = 200


@dataclass
class Turn:
    script: Script
    began: float
    cpu: float
    peak_mib: float

    def start_ms(self) -> float:
        return (self.script.arrivals[0] - self.began) * 1e3

    def step_ms(self) -> float:
        return statistics.median(self.script.gaps()[-50:]) * 1e3


Play = Callable[[Script], Turn]

FIGURES: dict[str, Callable[[Play], float]] = {
    "cold start to first request, ms": lambda play: play(Script()).start_ms(),
    "overhead of a step, ms": lambda play: play(Script(steps=50)).step_ms(),
    "the same at step 500, ms": lambda play: play(Script(steps=500)).step_ms(),
    "peak PSS of all processes, MiB": lambda play: play(Script(steps=50, pause=0.01)).peak_mib,
    "CPU for 20,000 stream chunks, ms": lambda play: (play(Script(chunks=20_000)).cpu - play(Script()).cpu) * 1e3,
    "first request, bytes": lambda play: play(Script()).script.first_bytes,
}


def family(pid: int) -> list[int]:
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return []
    return [pid, *(member for child in " ".join(lists).split() for member in family(int(child)))]


def total(pid: int, files: str, read: Callable[[str], float]) -> float:
    """Sums a figure over a process and its descendants, some of which may end meanwhile."""
    figures = []
    for member in family(pid):
        try:
            figures += [read(path.read_text()) for path in Path(f"/proc/{member}").glob(files)]
        except (OSError, IndexError):
            pass
    return sum(figures)


def mebibytes(pid: int) -> float:
    return total(pid, "smaps_rollup", lambda text: int(text.split("Pss:")[1].split()[0]) / 1024)


def cpu_ms(pid: int) -> float:
    return total(pid, "task/*/schedstat", lambda text: int(text.split()[0]) / 1e6)


def turn(harness: Harness, server: Server, script: Script) -> Turn:
    """Memory is sampled only if the script pauses, because sampling takes a core from the harness."""
    server.script, peak = script, 0.0
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen([*harness.command, "Do the task."], env=harness.env, cwd=harness.work, **streams)
        while (ended := os.wait4(process.pid, os.WNOHANG if script.pause else 0))[0] == 0:
            peak = max(peak, mebibytes(process.pid))
            time.sleep(0.03)
        output.seek(0)
        said = output.read()
    _, status, usage = ended
    if status or ANSWER not in said or script.unanswered or len(script.arrivals) != script.steps + 1:
        sys.exit(f"{harness.name} did not do the task: {said[-500:]}")
    return Turn(script, began, usage.ru_utime + usage.ru_stime, peak)


def compare(harnesses: list[Harness], server: Server, runs: int) -> None:
    print(f"| Figure | {' | '.join(harness.name for harness in harnesses)} |\n|---|{'--:|' * len(harnesses)}")
    for harness in harnesses:
        turn(harness, server, Script(steps=1))
    for figure, measure in FIGURES.items():
        rounds = [[measure(lambda script: turn(harness, server, script)) for harness in harnesses] for _ in range(runs)]
        print(f"| {figure} | {' | '.join(f'{statistics.median(column):,.1f}' for column in zip(*rounds))} |", flush=True)


def crowd(dshd: Harness, server: Server, pid: int, path: str) -> float:
    """Runs many sessions at once, and returns the MiB that each adds while all wait for the model."""
    before, during = mebibytes(pid), []
    server.script = Script(steps=3, barrier=threading.Barrier(SESSIONS, lambda: during.append(mebibytes(pid)), 120))
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        stream = connection.makefile("rw")

        def send(method: str, **params: object) -> None:
            lines = ({"id": f"{method}{n}", "method": method, "params": {"session": f"s{n}", **params}} for n in range(SESSIONS))
            stream.writelines(json.dumps(line) + "\n" for line in lines)
            stream.flush()

        send("agents.open", create=True, cwd=str(dshd.work), env=dshd.env)
        if any("error" in json.loads(stream.readline()) for _ in range(SESSIONS)):
            sys.exit("a session did not open")
        send("sessions.follow")
        send("agents.send", content=[{"type": "text", "text": "Do the task."}])
        outcomes = []
        while len(outcomes) < SESSIONS:
            events = [item.get("event", {}) for item in json.loads(stream.readline()).get("params", {}).get("value", [])]
            outcomes += [event["data"]["outcome"] for event in events if event.get("type") == "turn/end"]
    if set(outcomes) != {"completed"} or server.script.unanswered:
        sys.exit(f"{outcomes.count('completed')} of {SESSIONS} turns completed")
    return (during[0] - before) / SESSIONS


def service(dshd: Harness, server: Server, runs: int) -> None:
    def command(*arguments: str) -> str:
        return subprocess.run([dshd.command[0], *arguments], env=dshd.env, check=True, capture_output=True, text=True).stdout

    def row(figure: str, value: float) -> None:
        print(f"| {figure} | {value:,.2f} |", flush=True)

    print("\n| Figure | dshd |\n|---|--:|")
    row("overhead of a step at step 5,000, ms", turn(dshd, server, Script(steps=5000)).step_ms())
    command("start")
    try:
        status = json.loads(command("status", "--json"))
        turn(dshd, server, Script(steps=1))
        starts = [turn(dshd, server, Script()).start_ms() for _ in range(3 * runs)]
        row("start to first request with the daemon running, ms", statistics.median(starts))
        time.sleep(120)  # Until the sessions have left memory.
        before = cpu_ms(status["pid"])
        time.sleep(120)
        row("CPU of an idle daemon and its plugins in its third and fourth minute, ms", cpu_ms(status["pid"]) - before)
        row(f"PSS for each of {SESSIONS} sessions at once, MiB", crowd(dshd, server, status["pid"], status["socket"]))
    finally:
        command("stop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dshd", type=os.path.abspath, help="a release build of the executable")
    parser.add_argument("peers", nargs="*", help="any of codex, pi and dsh; they are installed in $PEERS")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=["compare", "service"])
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        if options.peers:
            install()
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        os.execvp("unshare", [*unshare, "sh", "-c", 'ip link set lo up && exec "$@" --isolated', "-", sys.executable, *sys.argv])

    server = Server()
    # Not in /tmp, which may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=Path.home()) as root:
        harnesses = [prepare(name, options.dshd, Path(root, name), server.url) for name in ["dshd", *options.peers]]
        if options.only != "service":
            compare(harnesses, server, options.runs)
        if options.only != "compare":
            service(harnesses[0], server, options.runs)


if __name__ == "__main__":
    main()
