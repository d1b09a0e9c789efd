"""A guard with config. While it is down, no tool runs."""

from dataclasses import dataclass, field
from fnmatch import fnmatch

from dshd import Next, Plugin, api


@dataclass
class Config:
    patterns: list[str] = field(default_factory=lambda: ["*.lock"])


plugin = Plugin()
config = plugin.config(Config)


@plugin.wrap("tools/pre-execute", guard=True)
async def protect(call: api.PreExecute, next: Next[api.Verdict]) -> api.Verdict:
    roles = call.get("traits", {}).get("roles", {})
    paths = [str(call["arguments"].get(name, "")) for name, role in roles.items() if role == "path"]
    for path in paths:
        if not call["readOnly"] and any(fnmatch(path, pattern) for pattern in config.patterns):
            return {"action": "deny", "reason": f"{path} is generated; run the tool that makes it"}
    return await next()
