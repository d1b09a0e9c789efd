# Generated from the Rust contracts by `UPDATE=1 cargo test --test e2e generated`.
from typing import Final

PROTOCOL: Final = 1


class Code:
    "What kind of error it is."

    PARSE: Final = -32700
    INVALID_REQUEST: Final = -32600
    UNKNOWN_METHOD: Final = -32601
    "No such service, method or contribution."
    INVALID_PARAMS: Final = -32602
    INTERNAL: Final = -32603
    CANCELLED: Final = -32800
    FAILED: Final = -32000
    "The work was tried, and failed."
    OUTCOME_UNKNOWN: Final = -32001
    "The callee died with the call open. It may or may not have done the work."
    UNAVAILABLE: Final = -32002
    "The plugin that should answer is not active. Nothing was done."
    FORBIDDEN: Final = -32003
    "The caller may not do this."
    LIMIT: Final = -32004
    "One of the stated limits was passed."
    SCOPE_CLOSED: Final = -32005
    "The call's scope is not open."
    AGAIN: Final = -32006
    "The call was broken off at a safe point, by a reload or for a slow reader. Call again."
    NOT_FOUND: Final = -32007
    "The thing that the call names does not exist."
    CONFLICT: Final = -32008
    "The thing that the call names is held or was changed by someone else."
    DISCONNECTED: Final = -32009
    "The connection to the daemon ended. This never crosses the wire."
    DENIED: Final = 1200
    "A listener of `tools/pre-execute` refused the call."
    TIMED_OUT: Final = 1201
    "The tool ran out of time."
    NO_MODEL: Final = 1100
    "No model is set up, or the one that was named is unknown."
    UNAUTHORIZED: Final = 1101
    "The key was refused, or has no credit."
    REFUSED: Final = 1102
    "The server refused the request, and would again."
    OVERFLOW: Final = 1103
    "The request does not fit the model's window."
    TRANSIENT: Final = 1104
    "A rate limit, a 5xx, a time-out, or a cut or empty stream."
    UNREACHABLE: Final = 1105
    "No connection could be made."
    NO_IMAGES: Final = 1106
    "The server refused the request's images. `llm` sends it again with placeholders."
    OVERSIZED: Final = 1107
    "The reply passed a limit on its size. `llm.stream` answers with the deltas so far, if there are any."
    DAMAGED: Final = 1000
    "The log cannot be read, and is left as it is."
    UNWRITABLE: Final = 1001
    "The log cannot be written, as when the disk is full. Nothing was appended."
    LEFT_BEHIND: Final = 1002
    "The session is deleted, but the store or a guard of `session/deleted` has yet to remove what it kept of it."
    UNATTENDED: Final = 1400
    "No frontend is attached to the session, so nobody can answer."
    NO_SANDBOX: Final = 1300
    "The world cannot enforce the policy, so the command was not run. The message has the remedy."
    NO_PRICE: Final = 1900
    "`maxCost` was given for a model whose price is not known."


IDEMPOTENT: Final = {
    "tools.list",
    "llm.resolve",
    "llm.checkChoice",
    "llm.access",
    "llm.models",
    "llm.endpoint",
    "llm.login",
    "llm.wire",
    "sessions.create",
    "sessions.list",
    "sessions.children",
    "sessions.append",
    "sessions.state",
    "sessions.read",
    "sessions.seal",
    "sessions.history",
    "sessions.request",
    "sessions.verify",
    "sessions.hold",
    "sessions.release",
    "sessions.rename",
    "sessions.archive",
    "sessions.fork",
    "sessions.delete",
    "sessions.expire",
    "agents.open",
    "agents.send",
    "agents.cancel",
    "agents.cancelInputs",
    "agents.close",
    "agents.configure",
    "agents.comparePresets",
    "agents.withdraw",
    "agents.wait",
    "agents.list",
    "agents.work",
    "agents.leave",
    "agents.turns",
    "agentLoop.crowdedAt",
    "systemPrompt.build",
    "systemPrompt.sections",
    "approval.ask",
    "approval.attended",
    "approval.hold",
    "approval.allow",
    "changes.list",
    "changes.read",
    "changes.annotate",
    "changes.message",
    "changes.revert",
    "changes.undo",
    "changes.reverts",
    "clientTools.finish",
    "commands.list",
    "commands.images",
    "commit.status",
    "commit.make",
    "extensions.presets",
    "extensions.presetTools",
    "extensions.lostPreset",
    "extensions.restorePreset",
    "extensions.skills",
    "extensions.read",
    "extensions.create",
    "extensions.write",
    "extensions.remove",
    "fs.stat",
    "fs.locate",
    "fs.list",
    "fs.read",
    "fs.lines",
    "fs.glob",
    "fs.grep",
    "fs.spill",
    "images.put",
    "images.get",
    "insight.context",
    "insight.spending",
    "insight.status",
    "insight.jobs",
    "insight.job",
    "insight.stopJob",
    "local.plan",
    "local.remove",
    "llm.providers",
    "llm.modelsWith",
    "llm.connections",
    "llm.disconnect",
    "mcpServers.switch",
    "mcpServers.remove",
    "mcpServers.logOut",
    "overview.list",
    "overview.markRead",
    "web.serve",
    "rewind.turns",
    "rewind.rewinds",
    "rewind.diff",
    "rewind.sessionDiff",
    "rewind.treeDiff",
    "rewind.changed",
    "rewind.contents",
    "sandbox.policy",
    "sandbox.wrapper",
    "sessionSearch.find",
    "sessionSearch.count",
    "skills.list",
    "skills.check",
    "store.read",
    "store.list",
    "store.lock",
    "store.unlock",
    "store.remove",
    "subagents.run",
    "subagents.interrupt",
    "subagents.list",
    "subagents.agentType",
    "subagents.model",
    "subprocess.resize",
    "subprocess.programs",
    "terms.set",
    "trust.snapshot",
    "trust.review",
    "trust.grant",
    "trust.revoke",
    "trust.list",
    "trust.parts",
    "trust.preview",
    "usage.read",
    "userFiles.list",
    "userFiles.open",
    "userFiles.save",
    "userFiles.compare",
    "userTerminal.open",
    "userTerminal.list",
    "userTerminal.write",
    "userTerminal.resize",
    "userTerminal.close",
}

MODES: Final = {
    "scope/closed": "emit",
    "entry/deactivated": "emit",
    "entry/listener-skipped": "emit",
    "tools/pre-execute": "waterfall",
    "tools/starting": "parallel",
    "tools/execute": "waterfall",
    "tools/post-execute": "waterfall",
    "tools/file-used": "parallel",
    "tools/spill": "waterfall",
    "llm/stream": "waterfall",
    "session/deleted": "parallel",
    "agent/opened": "parallel",
    "agent/turn-starting": "parallel",
    "agent/pre-step": "waterfall",
    "agent/request": "waterfall",
    "agent/crowded": "serial",
    "agent/compacting": "serial",
    "agent/compacted": "parallel",
    "agent/acting": "parallel",
    "agent/request-error": "serial",
    "agent/response": "waterfall",
    "agent/reply": "waterfall",
    "agent/turn-stopping": "serial",
    "agent/turn-ended": "parallel",
    "agent/closing": "parallel",
    "approval/needed": "waterfall",
    "approval/waiting": "parallel",
    "commands/list": "waterfall",
    "commands/run": "waterfall",
    "mcp/elicitation": "waterfall",
    "skills/command": "serial",
    "shell/environment": "waterfall",
}
