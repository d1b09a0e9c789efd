#!/usr/bin/env python3
"""How soon the terminal UI answers: at a cold start, while a reply streams, and when it attaches to a long session.

Usage: tests/bench/terminal.py DSHD [start|keys|attach]

DSHD is a release build of the executable. It runs in a pseudo-terminal, and a time ends when the bytes that
show the key come out of that. The exit status is 1 if a figure misses its target.
"""

import fcntl
import json
import os
import pty
import random
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path

sys.dont_write_bytecode = True
from growth import Service  # noqa: E402
from harnesses import Harness, prepare  # noqa: E402
from model import ANSWER, Handler, Server  # noqa: E402

RUNS = 9
KEYS = 300
EVENTS = 10_000
PIECES_A_SECOND = 500
PATIENCE = 60

#: The keys that are typed. Nothing else prints them.
MARKS = "αβγδεζηθικλμνξοπρστυφχψω"
BACKSPACE = "\x7f"
FRAME_END = "\x1b[?2026l"

PROSE = "The **parser** reads `input` a line at a time, and keeps what it needs for the next one. "
CODE = "export async function read(path: string, limit = 20): Promise<Row[]> { return parse(`${path}.csv`); } // rows\n"
#: The start of each reply, and what it then repeats without end.
REPLIES = {
    "paragraphs": ("", PROSE * 4 + "\n\n"),
    "one code block": ("```typescript\n", CODE),
    "one list": ("", f"- {PROSE}\n"),
    "one line, from 1 MB on": (PROSE * 12_000, PROSE),
}


class Terminal:
    """The UI in a window of 100 columns and 40 rows."""

    def __init__(self, dshd: Harness, *arguments: str) -> None:
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 100, 0, 0))
        # Otherwise the terminal itself would show a key that comes before the UI has taken it.
        modes = termios.tcgetattr(slave)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        command, env = ["setsid", "--ctty", dshd.command[0], *arguments], {**dshd.env, "TERM": "xterm-256color"}
        self.began = time.perf_counter()
        self.process = subprocess.Popen(command, env=env, cwd=dshd.work, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def wait_for(self, *texts: str) -> float:
        """The time at which the frame ends that has the last of these."""
        missing, seen, deadline = [text.encode() for text in texts], b"", time.monotonic() + PATIENCE
        while missing or FRAME_END.encode() not in seen:
            if not select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]:
                sys.exit(f"the terminal does not show {texts}: {seen[-500:]!r}")
            seen += os.read(self.master, 1 << 16)
            if found := [at for text in missing if (at := seen.find(text)) >= 0]:
                missing, seen = [text for text in missing if text not in seen], seen[max(found) :]
        return time.perf_counter()

    def pass_time(self, seconds: float) -> None:
        """Reads on meanwhile, as a terminal does."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([self.master], [], [], left)[0]:
                os.read(self.master, 1 << 16)

    def until_ready(self, *texts: str) -> float:
        """Types a key at once, and gives the ms from the start until that and the texts are shown."""
        self.type(MARKS[0])
        return 1000 * (self.wait_for(MARKS[0], *texts) - self.began)


class Endless(Handler):
    """Streams a reply in small pieces until the client hangs up."""

    reply = ("", "")
    streaming = threading.Event()

    def do_POST(self) -> None:
        is_turn = b'"tools"' in self.rfile.read(int(self.headers["Content-Length"]))
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        if not is_turn:
            return self.say("A title", "stop")
        start, repeated = self.reply
        self.say(start)
        self.streaming.set()
        began, pieces = time.monotonic(), cycle(repeated[at : at + 8] for at in range(0, len(repeated), 8))
        for sent in count():
            time.sleep(max(0, began + sent / PIECES_A_SECOND - time.monotonic()))
            self.say(next(pieces))

    def say(self, text: str, finish: str | None = None) -> None:
        chunk = {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())


@contextmanager
def scratch(executable: str, server: Server) -> Iterator[Harness]:
    with tempfile.TemporaryDirectory(dir=Path.home()) as root:
        dshd = prepare("dshd", executable, Path(root), server.url)
        try:
            yield dshd
        finally:
            stop(dshd)


def stop(dshd: Harness) -> None:
    subprocess.run([dshd.command[0], "stop"], env=dshd.env, capture_output=True)


def report(name: str, times: list[float], target: int) -> bool:
    """A figure meets its target if 95 in 100 do."""
    most = statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"| {name} | {statistics.median(times):.1f} | {most:.1f} | {max(times):.1f} | {target} |", flush=True)
    return most <= target


def start(executable: str) -> list[bool]:
    times = []
    with scratch(executable, Server()) as dshd:
        for _ in range(RUNS + 1):
            with Terminal(dshd) as terminal:
                times.append(terminal.until_ready())
                terminal.pass_time(0.5)
            stop(dshd)
    # The first run also makes the home.
    return [report("From a start with no daemon to a key in the composer", times[1:], 100)]


def keys(executable: str) -> list[bool]:
    server, chance, met = Server(), random.Random(1), []
    server.RequestHandlerClass = Endless
    for name, Endless.reply in REPLIES.items():
        Endless.streaming.clear()
        with scratch(executable, server) as dshd, Terminal(dshd) as terminal:
            terminal.until_ready()
            terminal.type(f"{BACKSPACE}Go on.\r")
            if not Endless.streaming.wait(PATIENCE):
                sys.exit("the model was not asked")
            times = []
            for _, mark in zip(range(KEYS), cycle(MARKS[1:])):
                terminal.pass_time(chance.uniform(0.01, 0.05))
                began = time.perf_counter()
                terminal.type(BACKSPACE * bool(times) + mark)
                times.append(1000 * (terminal.wait_for(mark) - began))
            terminal.wait_for("Writing")
        met.append(report(f"A key, while a reply streams: {name}", times, 16))
    return met


def attach(executable: str) -> list[bool]:
    server = Server()
    with scratch(executable, server) as dshd:
        service = Service(dshd, server)
        service.call("agents.open", create=True, cwd=str(dshd.work), env=dshd.env)
        while service.length() < EVENTS:
            service.turn(20)
        times: dict[str, list[float]] = {"open": [], "closed": [], "transcript": [], "search": []}
        for state in ["open", "closed"] * RUNS:
            if state == "closed":
                service.call("agents.close")
            with Terminal(dshd, "attach", "long") as terminal:
                times[state].append(terminal.until_ready(ANSWER))
                terminal.pass_time(0.2)
                for name, typed, shown in [("transcript", "\x0f", "Transcript"), ("search", "/nowhere\r", "Not found")]:
                    began = time.perf_counter()
                    terminal.type(typed)
                    times[name].append(1000 * (terminal.wait_for(shown) - began))
    return [
        report(f"Attaching to an open session of {EVENTS:,} events", times["open"], 300),
        report("The same, if it was closed", times["closed"], 300),
        report("Opening its transcript", times["transcript"], 16),
        report("Searching all of that", times["search"], 100),
    ]


if __name__ == "__main__":
    benchmarks: list[Callable[[str], list[bool]]] = [start, keys, attach]
    chosen = [benchmark for benchmark in benchmarks if sys.argv[2:] in ([], [benchmark.__name__])]
    if len(sys.argv) < 2 or not chosen:
        sys.exit(__doc__)
    print("| Figure, in ms | Median | 95 in 100 | Worst | Target |\n|---|--:|--:|--:|--:|")
    sys.exit(not all([met for benchmark in chosen for met in benchmark(os.path.abspath(sys.argv[1]))]))
