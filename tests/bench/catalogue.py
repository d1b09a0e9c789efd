#!/usr/bin/env python3
"""What the catalogue and the built-in providers add to a start, in time and in memory.

Usage: tests/bench/catalogue.py DSHD BEFORE

DSHD is a release build, and BEFORE is one without the catalogue. Each round starts a daemon and looks up two models.
Then it reads the memory of the plugin `llm`, and the CPU time that it has used, which includes the parse of
providers.toml. Each figure is a median, with the two builds taking turns. No request is sent.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

ROUNDS = 61

# A gateway's model that nobody makes is the slowest look-up: it searches each maker's part of the table.
ENVIRONMENTS = {
    "vendor": {"DEEPSEEK_API_KEY": "unused"},
    "gateway": {"DSHD_BASE_URL": "https://gateway.invalid/v1", "DSHD_MODEL": "unheard-of-20260101"},
}


def timed(stream: IO[str], method: str, params: dict[str, Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    print(json.dumps({"id": 1, "method": method, "params": params}), file=stream, flush=True)
    return json.loads(stream.readline())["result"], (time.perf_counter() - began) * 1e3


def measure(executable: str, home: Path) -> dict[str, float]:
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "DSHD_HOME": str(home)}
    figures: dict[str, float] = {}
    with subprocess.Popen([executable, "serve"], env=env, stdout=subprocess.PIPE) as daemon:
        try:
            assert daemon.stdout is not None
            daemon.stdout.readline()
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(str(home / "run/dshd.sock"))
                stream = connection.makefile("rw")
                timed(stream, "scope/settle", {})
                for name, variables in ENVIRONMENTS.items():
                    _, figures[f"first look-up, {name} (ms)"] = timed(stream, "llm.resolve", {"env": variables})
                [pid] = [entry["pid"] for entry in timed(stream, "plugin/list", {})[0] if entry["id"] == "llm"]
                process = Path(f"/proc/{pid}")
                sums = (process / "smaps_rollup").read_text()
                figures["memory of llm, PSS (KiB)"] = int(sums.split("Pss:")[1].split()[0])
                # Nanoseconds on a CPU: all that the process has done since its exec, with no noise from the others.
                figures["CPU time of llm (ms)"] = int((process / "schedstat").read_text().split()[0]) / 1e6
        finally:
            daemon.terminate()
    return figures


def main(executable: str, before: str) -> None:
    with tempfile.TemporaryDirectory() as root:
        homes = [Path(root, "now"), Path(root, "before")]
        rounds = [(measure(executable, homes[0]), measure(before, homes[1])) for _ in range(ROUNDS)]
    for figure in rounds[0][0]:
        now, then = (statistics.median(pair[side][figure] for pair in rounds) for side in (0, 1))
        print(f"{figure}: {then:.2f} before, {now - then:+.2f} now")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(os.path.abspath, sys.argv[1:]))
