#!/usr/bin/env python3
"""Runs pi on a folder of `dshd eval` tasks, with the same checks and limits. See docs/guides/eval.md.

pi has no sandbox, so it and the checks run in bubblewrap, with the disk read-only and the tasks hidden from pi.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import threading
import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path

import harnesses
from harnesses import Harness


@dataclass
class Run:
    task: str
    solved: bool = False
    steps: int = 0
    input: int = 0
    output: int = 0
    #: The provider's failure, if that ended the run.
    error: str | None = None


def confined(home: Path, hidden: list[Path]) -> list[str]:
    command = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--die-with-parent"]
    command += ["--cap-drop", "ALL", "--tmpfs", "/tmp", "--tmpfs", "/run"]
    command += ["--ro-bind", str(harnesses.PEERS), str(harnesses.PEERS), "--bind", str(home), str(home)]
    return command + [word for path in hidden for word in ("--tmpfs", str(path))] + ["--chdir", str(home / "work")]


def shell(pi: Harness, folder: Path, script: str, answer: str = "") -> bool:
    command = [*confined(pi.work.parent, []), "--ro-bind", str(folder), str(folder), "bash", "-ec", script]
    env = pi.env | {"TASK_DIR": str(folder)}
    try:
        return subprocess.run(command, input=answer.encode(), env=env, capture_output=True, timeout=60).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def attempt(pi: Harness, folder: Path, name: str, args: argparse.Namespace) -> Run:
    task, run, answer = tomllib.loads((folder / "task.toml").read_text()), Run(name), ""
    if (folder / "files").exists():
        shutil.copytree(folder / "files", pi.work, dirs_exist_ok=True)
    if not shell(pi, folder, task.get("setup", "")):
        raise SystemExit(f"the setup of {name} failed")
    command = [*confined(pi.work.parent, [args.tasks, args.out]), *pi.command, "--mode", "json", task["prompt"].strip()]
    with (
        subprocess.Popen(command, env=pi.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as child,
        open(args.out / f"{name.replace('/', '-')}.jsonl", "w") as log,
    ):
        timer = threading.Timer(args.timeout, child.kill)
        timer.start()
        for line in child.stdout or []:
            event = json.loads(line)
            if event["type"] != "turn_end":
                continue
            log.write(line)
            reply = event["message"]
            run.steps += 1
            run.input += reply["usage"]["input"] + reply["usage"]["cacheRead"]
            run.output += reply["usage"]["output"]
            run.error = reply.get("errorMessage")
            text = "".join(block.get("text", "") for block in reply["content"])
            answer = "" if event["toolResults"] else text
            if run.steps == args.max_steps:
                child.kill()
                break
        timer.cancel()
    if run.steps == 0:
        run.error = "pi got no reply"
    run.solved = shell(pi, folder, task["check"], answer)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=lambda path: Path(path).resolve())
    parser.add_argument("url", help="a chat-completions server, ending in /v1")
    parser.add_argument("--out", type=lambda path: Path(path).resolve(), required=True, help="a folder for pi's replies")
    parser.add_argument("--only", action="append", help="a part of the names of the tasks to run")
    parser.add_argument("--max-steps", type=int, default=6)
    parser.add_argument("--max-tokens", type=int, default=300)
    parser.add_argument("--window", type=int, default=16384)
    parser.add_argument("--timeout", type=int, default=600, help="in seconds")
    args = parser.parse_args()
    harnesses.install(["node", "npm"])
    args.out.mkdir(parents=True, exist_ok=True)
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        # One path for all tasks, so that the server's cache of the prompt holds.
        home = Path(scratch) / "home"
        for file in sorted(args.tasks.rglob("task.toml")):
            name = str(file.parent.relative_to(args.tasks))
            if args.only and not any(part in name for part in args.only):
                continue
            pi = harnesses.prepare("pi", "", home, args.url, args.window, args.max_tokens)
            runs.append(attempt(pi, file.parent, name, args))
            print(json.dumps(asdict(runs[-1])), flush=True)
            shutil.rmtree(home)
    print(json.dumps({"solved": sum(run.solved for run in runs), "runs": len(runs)}))


if __name__ == "__main__":
    main()
