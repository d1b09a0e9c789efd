#!/usr/bin/env python3
"""Measures what reading Claude Code's files costs a start and a step, with none of them and with a large set-up."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
from compare import turn  # noqa: E402
from harnesses import Harness, prepare  # noqa: E402
from model import Script, Server  # noqa: E402


def add_setup(dshd: Harness) -> None:
    """500 rules, a hook that no call matches, and 50 each of commands, agents and rules with paths."""
    rules = {"allow": [f"Bash(tool{n} run:*)" for n in range(450)], "deny": [f"Bash(danger{n}:*)" for n in range(50)]}
    hooks = {"PreToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "true"}]}]}
    files = {"settings.json": json.dumps({"permissions": rules, "hooks": hooks})}
    for n in range(50):
        files[f"commands/job{n}.md"] = f"---\ndescription: Job {n}\n---\nDo job {n} on $ARGUMENTS.\n"
        files[f"agents/helper{n}.md"] = f"---\nname: helper{n}\ndescription: Helps with {n}\ntools: Read\n---\nHelp.\n"
        files[f"rules/part{n}.md"] = f"---\npaths: part{n}/**\n---\nKeep part {n} tidy.\n"
    for name, text in files.items():
        path = dshd.work / ".claude" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    subprocess.run([dshd.command[0], "trust", "--yes"], env=dshd.env, cwd=dshd.work, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dshd", type=os.path.abspath, help="a release build of the executable")
    parser.add_argument("--beside", type=os.path.abspath, help="another build, which is measured with no files")
    parser.add_argument("--runs", type=int, default=31)
    options = parser.parse_args()
    builds = {"no files": options.dshd, "no files, `claude` disabled": options.dshd, "a large set-up": options.dshd}
    builds |= {"the other build": options.beside} if options.beside else {}

    server = Server()
    with tempfile.TemporaryDirectory(dir=Path.home()) as root:
        cases = [prepare("dshd", build, Path(root, str(n)), server.url) for n, build in enumerate(builds.values())]
        subprocess.run([options.dshd, "plugin", "disable", "claude"], env=cases[1].env, check=True, capture_output=True)
        add_setup(cases[2])
        rounds = [[turn(case, server, Script(steps=10)) for case in cases] for _ in range(options.runs)]
    print("| Case | Cold start, ms | A step, ms | First request, bytes |\n|---|--:|--:|--:|")
    for name, turns in zip(builds, zip(*rounds)):
        start, step = statistics.median(it.start_ms() for it in turns), statistics.median(it.step_ms() for it in turns)
        print(f"| {name} | {start:.1f} | {step:.1f} | {turns[-1].script.first_bytes:,} |")


if __name__ == "__main__":
    main()
