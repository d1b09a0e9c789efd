#!/usr/bin/env python3
"""The room that snapshots take, and the time that they add to a turn.

Usage: tests/bench/rewind.py DSHD [room|delay]

It exits with 1 if the snapshots of 200 turns, each of which appends to a file of 8 MiB, take 64 MiB or more.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from world import Daemon

TURNS = 200
FILE_BYTES = 8 << 20
GOAL_BYTES = 64 << 20
FILES = 20_000

PLAY = """
[[script]]
when = "append"
reply = [{ calls = [{ name = "bash", arguments = { command = "date +%N >> app.db" } }] }, { text = "Done." }]
"""


class Session:
    """Each of its turns appends a line to `app.db`."""

    def __init__(self, daemon: Daemon, work: Path) -> None:
        play = work.with_name("play.toml")
        play.write_text(PLAY)
        self.daemon = daemon
        settings = {"model": f"scripted/{play}"}
        self.id = daemon.call("agents.open", "root", cwd=str(work), env=daemon.env, settings=settings)["session"]

    def turn(self) -> float:
        """Its length in milliseconds. It returns once the snapshot after it is taken too."""
        began = time.perf_counter()
        self.daemon.call("agents.send", "root", session=self.id, content=[{"type": "text", "text": "append"}])
        self.daemon.call("agents.wait", "root", session=self.id)
        taken = 1000 * (time.perf_counter() - began)
        if "app.db" not in self.daemon.call("rewind.diff", "root", session=self.id)["text"]:
            sys.exit("the turn's change is in no snapshot")
        return taken


def room(daemon: Daemon, work: Path) -> None:
    first = random.Random(1).randbytes(FILE_BYTES)
    (work / "app.db").write_bytes(first)
    session = Session(daemon, work)
    for _ in range(TURNS):
        session.turn()
    daemon.call("rewind.to", "root", session=session.id, turn=1)
    if (work / "app.db").read_bytes() != first:
        sys.exit("the first version did not come back")
    files = Path(daemon.env["DSHD_HOME"], "data/rewind").rglob("*")
    used = sum(file.stat().st_size for file in files if file.is_file())
    print(f"{TURNS} turns that append to a file of {FILE_BYTES >> 20} MiB: {used / (1 << 20):.1f} MiB of snapshots")
    if used >= GOAL_BYTES:
        sys.exit(1)


def delay(daemon: Daemon, work: Path) -> None:
    chance = random.Random(1)
    for index in range(FILES):
        file = work / f"{index // 1000}" / f"{index // 25 % 40}" / f"{index}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(chance.randbytes(2048).hex("\n", 32))
    session = Session(daemon, work)
    first, *later = [session.turn() for _ in range(16)]
    print(f"a turn among {FILES} files of 4 KiB: {first:.0f} ms at first, then {statistics.median(later):.0f} ms")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for benchmark in [room, delay]:
        if sys.argv[2:] in ([], [benchmark.__name__]):
            with tempfile.TemporaryDirectory() as scratch, Daemon(os.path.abspath(sys.argv[1]), Path(scratch)) as running:
                Path(scratch, "work").mkdir()
                benchmark(running, Path(scratch, "work"))
