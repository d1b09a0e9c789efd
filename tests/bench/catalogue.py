#!/usr/bin/env python3
"""What the catalogue and the built-in providers add to a start, in time and in memory.

Usage: tests/bench/catalogue.py DSHD

Each round starts a daemon and looks up two models. Then it reads the memory of the plugin `llm` and the CPU time that
it has used, which includes the parse of providers.toml, and takes off those of `loop-guard`, which does next to nothing
at a start. So the figures are upper bounds: they have all that `llm` does. Each is a median. No request is sent.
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


def used(pid: int) -> dict[str, float]:
    process = Path(f"/proc/{pid}")
    sums = (process / "smaps_rollup").read_text()
    return {
        "memory, PSS (KiB)": int(sums.split("Pss:")[1].split()[0]),
        "of that, not pages of the executable (KiB)": int(sums.split("Pss_Anon:")[1].split()[0]),
        # Nanoseconds on a CPU: all that the process has done since its exec, with no noise from the others.
        "CPU time (ms)": int((process / "schedstat").read_text().split()[0]) / 1e6,
    }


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
                pids = {entry["id"]: entry.get("pid") for entry in timed(stream, "plugin/list", {})[0]}
                own, bare = used(pids["llm"]), used(pids["loop-guard"])
                figures |= {name: own[name] - bare[name] for name in own}
        finally:
            daemon.terminate()
    return figures


def main(executable: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        rounds = [measure(executable, Path(home)) for _ in range(ROUNDS)]
    for figure in rounds[0]:
        print(f"{figure}: {statistics.median(figures[figure] for figures in rounds):.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(os.path.abspath(sys.argv[1]))
