"""How to install and run each harness that the benchmark compares, against its own model server."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/dshd-peers"))
WINDOW = 1_000_000


@dataclass
class Harness:
    name: str
    #: The task is its last argument.
    command: list[str]
    env: dict[str, str]
    work: Path


def install(folders: Sequence[str] = ("node", "dsh", "npm")) -> None:
    """Fetches the peers' released builds, about 1 GB, with micromamba, pip and npm."""
    path = {**os.environ, "PATH": f"{PEERS}/node/bin:{os.environ['PATH']}"}
    for folder, command in [
        ("node", "micromamba create -q -y -c conda-forge nodejs=24 -p"),
        ("dsh", "pip install -q --no-deps deepseek-harness-runtime-bin==0.2.1rc2 --target"),
        ("npm", "npm install --ignore-scripts @openai/codex@0.177.3 @earendil-works/pi-coding-agent@1.10.0 --prefix"),
    ]:
        if folder in folders and not (PEERS / folder).exists():
            subprocess.run([*command.split(), PEERS / folder], env=path, check=True)


def prepare(name: str, dshd: str, home: Path, url: str, window: int = WINDOW, max_tokens: int = 32_000) -> Harness:
    """Gives a harness a home of its own, with its default tools and with telemetry and updates off."""
    (home / "work").mkdir(parents=True)
    env = {"PATH": f"{PEERS}/node/bin:/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
    env["BENCH_KEY"] = "none"
    model = {"id": "bench", "contextWindow": window, "maxTokens": max_tokens}
    match name:
        case "dshd":
            command = [dshd, "run"]
            env |= {"DSHD_BASE_URL": url, "DSHD_MODEL": "bench"}
        case "codex":
            vendor = PEERS / "npm/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl"
            provider = f'{{name="bench",base_url="{url}",wire_api="responses",env_key="BENCH_KEY"}}'
            settings = [f"model_providers.bench={provider}", "model_provider=bench", f"model_context_window={window}"]
            settings += ["web_search=disabled", "check_for_update_on_startup=false", "analytics.enabled=false"]
            settings += ["otel.metrics_exporter=none", "features.plugins=false", "features.apps=false"]
            command = [str(vendor / "bin/codex"), "exec", "--skip-git-repo-check", "-s", "workspace-write", "-m", "bench"]
            command += [f"--config={setting}" for setting in settings]
        case "pi":
            provider = json.dumps({"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [model]})
            (home / "models.json").write_text(f'{{"providers": {{"bench": {provider}}}}}')
            env |= {"PI_CODING_AGENT_DIR": str(home), "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
            command = [str(PEERS / "npm/node_modules/.bin/pi"), "--offline", "--provider", "bench", "--model", "bench", "-p"]
        case "dsh":
            endpoint = {"apiKeyEnv": "BENCH_KEY", "api": "openai-completions", "baseURL": url, "models": [model]}
            patch = [
                {"id": "llm-pi-ai", "config": {"providers": {"bench": endpoint}}},
                {"id": "agent-default-model", "config": {"provider": "bench", "model": "bench"}},
                {"id": "session-telemetry-otel", "disabled": True},
                {"id": "session-log-deepseek", "config": {"enabled": False}},
                {"id": "plugin-package-inventory-deepseek", "config": {"enabled": False}},
            ]
            (home / "patch.yml").write_text(json.dumps(patch))
            env["DSH_TELEMETRY_DISABLED"] = "1"
            runtime = PEERS / "dsh/deepseek_harness_runtime/runtime/deepseek-harness-sdk-runtime-linux-x64"
            command = [str(runtime), "--profile", "headless", "--patch", str(home / "patch.yml")]
        case _:
            raise SystemExit(f"there is no harness `{name}`; choose from dshd, codex, pi and dsh")
    return Harness(name, command, env, home / "work")
