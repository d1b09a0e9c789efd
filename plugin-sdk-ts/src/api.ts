// Generated from the Rust contracts by `UPDATE=1 cargo test --test e2e generated`.

/** The version of the wire. */
export const PROTOCOL = 1;

/** What kind of error it is. */
export const Code = {
  PARSE: -32700,
  INVALID_REQUEST: -32600,
  /** No such service, method or contribution. */
  UNKNOWN_METHOD: -32601,
  INVALID_PARAMS: -32602,
  INTERNAL: -32603,
  CANCELLED: -32800,
  /** The work was tried, and failed. */
  FAILED: -32000,
  /** The callee died with the call open. It may or may not have done the work. */
  OUTCOME_UNKNOWN: -32001,
  /** The plugin that should answer is not active. Nothing was done. */
  UNAVAILABLE: -32002,
  /** The caller may not do this. */
  FORBIDDEN: -32003,
  /** One of the stated limits was passed. */
  LIMIT: -32004,
  /** The call's scope is not open. */
  SCOPE_CLOSED: -32005,
  /** The call was broken off at a safe point, by a reload or for a slow reader. Call again. */
  AGAIN: -32006,
  /** The thing that the call names does not exist. */
  NOT_FOUND: -32007,
  /** The thing that the call names is held or was changed by someone else. */
  CONFLICT: -32008,
  /** The connection to the daemon ended. This never crosses the wire. */
  DISCONNECTED: -32009,
  /** A listener of `tools/pre-execute` refused the call. */
  DENIED: 1200,
  /** The tool ran out of time. */
  TIMED_OUT: 1201,
  /** No model is set up, or the one that was named is unknown. */
  NO_MODEL: 1100,
  /** The key was refused, or has no credit. */
  UNAUTHORIZED: 1101,
  /** The server refused the request, and would again. */
  REFUSED: 1102,
  /** The request does not fit the model's window. */
  OVERFLOW: 1103,
  /** A rate limit, a 5xx, a time-out, or a cut or empty stream. */
  TRANSIENT: 1104,
  /** No connection could be made. */
  UNREACHABLE: 1105,
  /** The server refused the request's images. `llm` sends it again with placeholders. */
  NO_IMAGES: 1106,
  /** The reply passed a limit on its size. `llm.stream` answers with the deltas so far, if there are any. */
  OVERSIZED: 1107,
  /** The log cannot be read, and is left as it is. */
  DAMAGED: 1000,
  /** The log cannot be written, as when the disk is full. Nothing was appended. */
  UNWRITABLE: 1001,
  /** The session is deleted, but the store or a guard of `session/deleted` has yet to remove what it kept of it. */
  LEFT_BEHIND: 1002,
  /** No frontend is attached to the session, so nobody can answer. */
  UNATTENDED: 1400,
  /** The world cannot enforce the policy, so the command was not run. The message has the remedy. */
  NO_SANDBOX: 1300,
  /** `maxCost` was given for a model whose price is not known. */
  NO_PRICE: 1900,
} as const;

export const IDEMPOTENT: ReadonlySet<string> = new Set([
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
]);

export const MODES: ReadonlyMap<string, Mode> = new Map([
  ["scope/closed", "emit"],
  ["entry/deactivated", "emit"],
  ["entry/listener-skipped", "emit"],
  ["tools/pre-execute", "waterfall"],
  ["tools/starting", "parallel"],
  ["tools/execute", "waterfall"],
  ["tools/post-execute", "waterfall"],
  ["tools/file-used", "parallel"],
  ["tools/spill", "waterfall"],
  ["llm/stream", "waterfall"],
  ["session/deleted", "parallel"],
  ["agent/opened", "parallel"],
  ["agent/turn-starting", "parallel"],
  ["agent/pre-step", "waterfall"],
  ["agent/request", "waterfall"],
  ["agent/crowded", "serial"],
  ["agent/compacting", "serial"],
  ["agent/compacted", "parallel"],
  ["agent/acting", "parallel"],
  ["agent/request-error", "serial"],
  ["agent/response", "waterfall"],
  ["agent/reply", "waterfall"],
  ["agent/turn-stopping", "serial"],
  ["agent/turn-ended", "parallel"],
  ["agent/closing", "parallel"],
  ["approval/needed", "waterfall"],
  ["approval/waiting", "parallel"],
  ["commands/list", "waterfall"],
  ["commands/run", "waterfall"],
  ["mcp/elicitation", "waterfall"],
  ["skills/command", "serial"],
  ["shell/environment", "waterfall"],
]);

export interface Methods {
  /** The first request. Acquire and validate here; no service can be called yet. */
  "initialize": {
    input: {
      protocol: number;
      release: string;
      /** The entry's id. */
      id: string;
      scope: string;
      /** Checked against the manifest's schema, with the defaults filled in. */
      config: unknown;
      /** A folder for this entry alone. It exists, and outlives the process. */
      dataDir: string;
      /** dshd's home. */
      home: string;
    };
    output: Initialized;
    progress: never;
  };
  /** All that the plugin injects is there. Its effects become visible when it answers. */
  "activate": {
    input: object;
    output: unknown;
    progress: never;
  };
  /** The plugin's effects are undone. It can still call what it injects. `activate` may follow. */
  "deactivate": {
    input: { reason: Reason };
    output: unknown;
    progress: never;
  };
  /** The last request. End of input follows. */
  "shutdown": {
    input: {
      /** The entry is going for good, so it may clear up what it stored. */
      removed: boolean;
    };
    output: unknown;
    progress: never;
  };
  /** Any answer will do, an error too. */
  "plugin/ping": {
    input: object;
    output: unknown;
    progress: never;
  };
  /** No new calls will come. End endless ones with the code `AGAIN`. Sent to `concurrent` plugins. */
  "plugin/drain": {
    input: object;
    output: unknown;
    progress: never;
  };
  /** An event, for one of the plugin's listeners. */
  "event/handle": {
    input: {
      event: string;
      mode: Mode;
      /** The listener's name. */
      listener: string;
      payload: unknown;
    };
    output: unknown;
    progress: unknown;
  };
  /** Asks the emitter of a waterfall to run its own action. */
  "event/action": {
    input: {
      /** The id of the emitter's `event/dispatch`. */
      call: Id;
      payload: unknown;
    };
    output: unknown;
    progress: unknown;
  };
  /** Sends an event to the listeners on the path of the call's scope. */
  "event/dispatch": {
    input: {
      event: string;
      mode: Mode;
      payload?: unknown;
      /** If nobody listens, the daemon sends `event/changed` as soon as somebody might. Until then the emitter need not dispatch the event in this scope again. */
      watch?: boolean;
      /** The fields of a waterfall's payload that no untrusted listener may change, even if no guard writes them. */
      guarded?: string[];
    };
    output: Dispatched;
    progress: unknown;
  };
  /** Runs the rest of a waterfall, at most once. Its parent is the `event/handle` being answered. */
  "event/next": {
    input: {
      /** New values for fields of the payload that the listener declared it writes. */
      changes?: { [key: string]: unknown };
    };
    output: unknown;
    progress: unknown;
  };
  /** Says that its parent call waits for the user, or for work that has a time limit of its own. The listeners that wait for that call have no deadline until this is cancelled or the parent ends. */
  "deadline/suspend": {
    input: object;
    output: void;
    progress: never;
  };
  /** Adds an effect in the caller's own scope, until it deactivates. Answers with the effect's id. A guard belongs in the manifest, where it holds its place while the plugin is down. */
  "effect/add": {
    input: { effect: Effect };
    output: number;
    progress: never;
  };
  "effect/remove": {
    input: { id: number };
    output: void;
    progress: never;
  };
  /** Adds an entry in the call's scope, or changes the one added before. Answers with its full id, on acceptance: `scope/settle` waits for it to load. */
  "entry/mount": {
    input: {
      id: string;
      entry: EntryConfig;
      /** The entry belongs to the scope, not to the caller, and so outlives the caller. */
      keep?: boolean;
      untrusted?: Untrusted;
    };
    output: string;
    progress: never;
  };
  /** Removes a mounted entry, by its full id. Answers when it is gone. */
  "entry/unmount": {
    input: { id: string };
    output: void;
    progress: never;
  };
  /** The contributions to a point that the call's scope sees, in config order. */
  "contribution/list": {
    input: { point: string };
    output: Contributed[];
    progress: never;
  };
  /** Calls a contribution's handler. Its plugin receives the same request. */
  "contribution/call": {
    input: { point: string; name: string; input?: unknown };
    output: unknown;
    progress: unknown;
  };
  /** Opens a scope. If it is open already, `data`, `allow` and `hide` are laid over what it has, key by key. To move it beneath another preset, close it first. */
  "scope/open": {
    input: {
      name: string;
      /** Opens it beneath this preset, which is mounted if this is its first use. Without one it is opened beneath the call's scope. */
      preset?: string;
      data?: { [key: string]: unknown };
      /** By point, patterns for the only contributions from above that the scope sees. */
      allow?: { [key: string]: string[] };
      /** By point, patterns for contributions from above that the scope does not see. */
      hide?: { [key: string]: string[] };
      tie?: Tie;
      /** After `daemon/restart`, the scope's own data is in a scope of this name beneath the root. Other scopes are gone then. Only a client or an entry of the root scope may ask for it. */
      carryTo?: string;
    };
    output: void;
    progress: never;
  };
  /** Closes a scope and those beneath it: their calls are cancelled and their entries removed. */
  "scope/close": {
    input: { name: string };
    output: void;
    progress: never;
  };
  /** The data of the call's scope, laid over that of the scopes above it. */
  "scope/data": {
    input: object;
    output: unknown;
    progress: never;
  };
  "scope/list": {
    input: object;
    output: ScopeInfo[];
    progress: never;
  };
  /** Waits, within a deadline, until nothing on the scope's path is loading, unloading or waiting to restart. */
  "scope/settle": {
    input: {
      /** Also wait for the retries of entries that have never worked. */
      strict?: boolean;
    };
    output: Settled;
    progress: never;
  };
  "preset/list": {
    input: object;
    output: PresetInfo[];
    progress: never;
  };
  /** Fails with the first fault that a preset's file would have if it were saved. It runs nothing that the text names, so a plugin that is given by `path` need only be there. */
  "preset/check": {
    input: { name: string; text: string };
    output: void;
    progress: never;
  };
  /** Every entry, in config order. */
  "plugin/list": {
    input: object;
    output: EntryStatus[];
    progress: never;
  };
  /** Streams the list of entries: now, and after each change. It leaves `memory` out. */
  "plugin/watch": {
    input: object;
    output: void;
    progress: EntryStatus[];
  };
  "plugin/info": {
    input: { id: string };
    output: EntryDetails;
    progress: never;
  };
  /** Replaces an entry's process, or gives a failed entry a new start. Answers on acceptance. */
  "plugin/reload": {
    input: { id: string };
    output: void;
    progress: never;
  };
  /** One value or table of the merged config. References stay as written, and secrets are hidden. */
  "config/get": {
    input: {
      /** As in `config/set`. */
      key: string;
    };
    output: unknown;
    progress: never;
  };
  /** Changes one value in the home's `config.toml`, and applies the file. Null removes the value. */
  "config/set": {
    input: {
      /** A dotted TOML key, such as `plugins.greeter.disabled`. */
      key: string;
      value?: unknown;
    };
    output: void;
    progress: never;
  };
  /** What a form needs to know of an entry of the config. References stay as written, and secrets are hidden. */
  "config/entry": {
    input: { id: string };
    output: ConfigOfEntry;
    progress: never;
  };
  /** Changes values of one entry in the home's `config.toml`, all or none, and answers once its plugin has started with them. If a plugin that worked refuses them, the file is put back and the call fails. */
  "config/change": {
    input: {
      id: string;
      edits: ConfigEdit[];
      /** From `config/entry`. If the table has changed since, and lacks the edits, the call fails with `CONFLICT`. */
      stamp?: string;
      /** Only check the edits, and say what they would do. */
      preview?: boolean;
    };
    output: ConfigEffects;
    progress: never;
  };
  /** Whether a value holds something that `config/get` would hide as a secret. */
  "config/hides": {
    input: {
      /** As in `config/change`. */
      path: string[];
      value: unknown;
    };
    output: boolean;
    progress: never;
  };
  /** Reads the config and the plugins' files again now, without waiting for the watcher. */
  "config/reload": {
    input: object;
    output: void;
    progress: never;
  };
  /** Adds a line to the daemon's log, under the caller's name and the call's trace id. */
  "log/write": {
    input: { level?: Level; message: string };
    output: void;
    progress: never;
  };
  "daemon/status": {
    input: object;
    output: Status;
    progress: never;
  };
  /** Unloads every entry and exits. Answers on acceptance; the connection closes at the exit. */
  "daemon/stop": {
    input: object;
    output: void;
    progress: never;
  };
  /** Puts a new daemon in this one's place, with the same process id, socket, set-up and environment. It fails, and changes nothing, if the executable cannot start. Otherwise it answers, and then ends the connections and the plugins as its death would. Connect again at once: the socket stays open. */
  "daemon/restart": {
    input: {
      /** An absolute path. Left out, the one that the daemon was started from. */
      program?: string;
      /** Only find out whether the executable can start. */
      dryRun?: boolean;
    };
    output: void;
    progress: never;
  };
  /** The stop is deliberate, so the client should not start the daemon again. */
  "daemon/stopping": {
    input: object;
    output: void;
    progress: never;
  };
  /** Events that had no listener may have one now. It comes before any message that depends on the change. */
  "event/changed": {
    input: object;
    output: void;
    progress: never;
  };
  /** The tools of the call's scope, in a stable order. */
  "tools.list": {
    input: {
      /** The `PROVIDER/MODEL` that they are for. Without it, those for certain models are left out. */
      model?: string;
      /** The caller keeps deferred tools from the model, and unwraps its calls of `call_tool`. */
      mayDefer?: boolean;
      /** The model's, in tokens. With a small one, tools are deferred sooner. */
      contextWindow?: number;
    };
    output: Listed[];
    progress: never;
  };
  /** Runs one call through the pipeline, in the call's scope. In a session's scope it logs `tool/started` before a tool with side effects; the caller logs the result. Whatever goes wrong with the tool or its policy is a result. The call itself fails only if it was cancelled or the log could not be written. */
  "tools.execute": {
    input: {
      call: ToolCall;
      /** For a program: the limits that are meant for the model do not cut the value. */
      whole?: boolean;
    };
    output: Executed;
    progress: string;
  };
  /** Finds the model that a name means in the call's scope. */
  "llm.resolve": {
    input: {
      /** `PROVIDER/MODEL`, or a model of the default provider. Left out, the default model. */
      model?: string;
      /** For a caller outside a session. Left out, the environment of the session's scope. */
      env?: { [key: string]: string };
    };
    output: Model;
    progress: never;
  };
  /** Fails if a model or an effort that the user has chosen is known to be wrong. The message has the nearest right value. A server is asked for its list only about a name that is new here, and briefly. */
  "llm.checkChoice": {
    input: {
      /** As in `Resolve`. */
      model?: string;
      /** The model is the one in use, and is named only for the effort. */
      keepsModel?: boolean;
      effort?: string;
    };
    output: CheckedChoice;
    progress: never;
  };
  /** Where a model's requests go in the call's scope. The answer has no secret. */
  "llm.access": {
    input: {
      /** As in `Resolve`. */
      model?: string;
    };
    output: ModelAccess;
    progress: never;
  };
  /** Sends the request that the log holds at a position, with retries. The caller logs the reply. The stream has the deltas of every attempt, failed ones too. */
  "llm.stream": {
    input: { session: string; position: number };
    output: Reply;
    progress: Delta[];
  };
  /** Ends the session's `llm.stream` early. That call answers with the reply so far, as `stopped`, or is cancelled if nothing has come. The answer is false if no such call is open. */
  "llm.stop": {
    input: { session: string };
    output: boolean;
    progress: never;
  };
  /** Asks a model something outside the session's history, and logs both the request and the reply. The header's model is a name as in `Resolve`. Left empty, it is the session's. */
  "llm.complete": {
    input: { session: string; request: SideRequest };
    output: Reply;
    progress: Delta[];
  };
  /** The models of each provider that is set up: those in config, and those that its server lists. If it lists none, those of the built-in catalogue. */
  "llm.models": {
    input: {
      /** Only this provider's. */
      provider?: string;
      /** As in `Resolve`. */
      env?: { [key: string]: string };
    };
    output: Listing[];
    progress: never;
  };
  /** A provider's address and key in the call's scope, for its other services, such as search. Only a plugin may ask. */
  "llm.endpoint": {
    input: { provider: string };
    output: Endpoint;
    progress: never;
  };
  /** Stores a provider's key where only the user can read it. Answers with the file's path. */
  "llm.login": {
    input: {
      provider: string;
      /** Left out, the stored key is removed. */
      key?: string;
      /** The address that the key is for, if that is not the provider's own. A provider that has none, as `azure`, fails with `NO_MODEL` without it. */
      baseUrl?: string;
    };
    output: string;
    progress: never;
  };
  /** The body of the last HTTP request of a step, as its server got it, but for any secret of config. */
  "llm.wire": {
    input: {
      session: string;
      /** From 1, counted through the whole session. */
      step: number;
    };
    output: Wire;
    progress: never;
  };
  /** Starts a log with `session/created`, unless it exists. */
  "sessions.create": {
    input: {
      session: string;
      cwd: string;
      /** The session whose subagent it is. */
      parent?: string;
    };
    output: void;
    progress: never;
  };
  /** All sessions, archived ones and subagents too, most recently changed first. It reads no log's body. */
  "sessions.list": {
    input: object;
    output: Summary[];
    progress: never;
  };
  /** Streams the changes that this daemon makes to `sessions.list`, without end. A session is in it when it is made, named, moved or archived, when input joins its inbox or is dropped, and when a turn starts or ends. The first item comes at once. After an interruption, call again. */
  "sessions.watch": {
    input: {
      /** The first item has all sessions. Otherwise it is empty. */
      withList?: boolean;
    };
    output: void;
    progress: SessionChanges;
  };
  /** A session's own subagents and forks, in the order of `sessions.list`. The session itself may be deleted. */
  "sessions.children": {
    input: { session: string };
    output: Summary[];
    progress: never;
  };
  /** Appends events, all or none. It is safe to repeat if they have keys. A built-in event that does not fit the session's state, such as a second result for a call, is refused with `CONFLICT`. A `turn/end` first closes what its turn left open: its calls, its step and its input. */
  "sessions.append": {
    input: {
      session: string;
      events: NewEvent[];
      /** Answer only once they are on the disk. */
      sync?: boolean;
      /** Answer with the state after them. */
      state?: boolean;
    };
    output: Appended;
    progress: never;
  };
  "sessions.state": {
    input: { session: string };
    output: SessionsState;
    progress: never;
  };
  /** A page of events, bounded in bytes. It works on a session that another daemon holds. */
  "sessions.read": {
    input: {
      session: string;
      from?: number;
      /** Only events of these types. Empty means all. */
      types?: string[];
      /** At most this many events. */
      limit?: number;
    };
    output: Page;
    progress: never;
  };
  /** Streams the events from a position on, without end, and what is published meanwhile. After an interruption, call again from the position after the last event seen. */
  "sessions.follow": {
    input: { session: string; from?: number };
    output: void;
    progress: Followed[];
  };
  /** Passes something live to the session's followers. Send it as a notification. */
  "sessions.publish": {
    input: { session: string; live: Live[] };
    output: void;
    progress: never;
  };
  /** Logs `request/start` with the request's digest, and syncs the log. It refuses a position that is not in the log, or that has no header. */
  "sessions.seal": {
    input: {
      session: string;
      position: number;
      attempt: number;
      /** The key of the append. */
      key: string;
    };
    output: Sealed;
    progress: never;
  };
  /** What the model sees at a position. At a `side/request`, it is that request. */
  "sessions.history": {
    input: {
      session: string;
      position: number;
      /** The `cursor` of the answer that the caller still has. Only what is new is sent then. */
      since?: unknown;
    };
    output: History;
    progress: never;
  };
  /** The last request that was sent in a step, rebuilt from the log. */
  "sessions.request": {
    input: {
      session: string;
      /** From 1, counted through the whole session. */
      step: number;
    };
    output: ModelRequest;
    progress: never;
  };
  /** Rebuilds every request from the stored log, and checks it against the digest logged with it. */
  "sessions.verify": {
    input: { session: string };
    output: Verified;
    progress: never;
  };
  /** Makes this daemon the session's one writer, until it is released. If another daemon holds it, the error is `CONFLICT` and names that daemon. */
  "sessions.hold": {
    input: { session: string };
    output: SessionsState;
    progress: never;
  };
  "sessions.release": {
    input: { session: string };
    output: void;
    progress: never;
  };
  /** Logs the user's title. */
  "sessions.rename": {
    input: { session: string; title: string };
    output: void;
    progress: never;
  };
  "sessions.archive": {
    input: {
      session: string;
      /** False brings it back. */
      archived: boolean;
    };
    output: void;
    progress: never;
  };
  /** Starts a new session with a copy of a log. A turn that is open in the copy is closed as cancelled, and its inbox is emptied. */
  "sessions.fork": {
    input: {
      session: string;
      /** The new session's id. */
      into: string;
      /** The last event to copy. Left out, the log's last. */
      position?: number;
      /** The session whose subagent the new one is. */
      parent?: string;
    };
    output: void;
    progress: never;
  };
  /** Removes a session and its subagents' sessions, and spares its forks. If one of them is open, it is refused and nothing changes. It answers once the listeners of `session/deleted` have. */
  "sessions.delete": {
    input: { session: string };
    output: void;
    progress: never;
  };
  /** Has a session deleted once a process of this machine has ended and the session is closed. Call it before the session is made. If the daemon dies, the next one does it. */
  "sessions.expire": {
    input: { session: string; pid: number };
    output: void;
    progress: never;
  };
  /** Gives a session a live agent. If its log has an open turn, the turn goes on. */
  "agents.open": {
    input: {
      /** Left out, a new session is made. */
      session?: string;
      /** Make the named session if there is none. A client that names its new session can repeat the call. */
      create?: boolean;
      /** Where the agent works. A new session needs it; an old one defaults to where it was. */
      cwd?: string;
      /** Left empty, an open session keeps the one that it has. */
      env?: { [key: string]: string };
      settings?: Settings;
      /** Opens it as a subagent of this open session, whose directory, environment and settings are its defaults. It closes with its parent. */
      parent?: string;
      /** If the session is not open yet, its unfinished turn, input and subagents wait until input is sent or it is opened without this. If the caller has gone by the end of the call, it stays closed. */
      paused?: boolean;
    };
    output: Opened;
    progress: never;
  };
  /** Puts input in an open session's inbox. Answers once it is on the disk. For a session that is not open, the error is `SCOPE_CLOSED`. */
  "agents.send": {
    input: {
      session: string;
      content: Block[];
      /** With a key, sending the same input again adds nothing. */
      key?: string;
      delivery?: Delivery;
      /** The plugin whose own words these are. Absent for the user's. */
      source?: string;
    };
    output: void;
    progress: never;
  };
  /** Ends the running turn, with its commands and the subagents that it waits for, and drops the input that would start another. Answers once `turn/end` is on the disk. The session need not be open. */
  "agents.cancel": {
    input: { session: string };
    output: void;
    progress: never;
  };
  /** As `agents.cancel`, for an open session, but only for these inputs: those that wait are dropped, and the running turn ends if one of them started it. */
  "agents.cancelInputs": {
    input: { session: string; keys: string[] };
    output: void;
    progress: never;
  };
  /** Lets go of a session once it is idle: its scope closes, and another daemon can open it. What that ends, such as a job, is named in a `session/notice`. */
  "agents.close": {
    input: { session: string };
    output: void;
    progress: never;
  };
  /** Changes an open session's settings, from its next step on. A new preset is refused during a turn. */
  "agents.configure": {
    input: { session: string; settings: Settings };
    output: void;
    progress: never;
  };
  /** What a session could do under one preset that it cannot under another. It mounts both. */
  "agents.comparePresets": {
    input: { from: string; to: string };
    output: PresetWidening;
    progress: never;
  };
  /** Takes input out of the inbox, unless a turn has taken it. */
  "agents.withdraw": {
    input: { session: string; key: string };
    output: void;
    progress: never;
  };
  /** Waits until an open session has no turn to run. Answers with the end of its last. */
  "agents.wait": {
    input: { session: string };
    output: TurnEnd | null;
    progress: never;
  };
  /** The sessions that are open in this daemon. */
  "agents.list": {
    input: object;
    output: LiveAgent[];
    progress: never;
  };
  /** What is under way, and would end if its session were closed or the daemon stopped. */
  "agents.work": {
    input: ListWork;
    output: Work[];
    progress: never;
  };
  /** Ties what comes of an input to the caller. The call stays open, and streams one item once the tie holds; send the input after that. If the call is cancelled or the caller dies, that counts as `agents.leave`. After an interruption, call again. */
  "agents.own": {
    input: {
      session: string;
      /** The input's key. Later inputs are the caller's too if their keys are this, a slash and more. */
      input: string;
      /** As `agents.open` answered: once its input is sent, the caller also owns what was unfinished. */
      resumed?: boolean;
      /** The caller's process. While that lives, a call that broke off is expected to be made again. */
      pid?: number;
    };
    output: void;
    progress: Owned;
  };
  /** The owner of an input leaves. Its turns and subagents end, and the session closes with its jobs, unless that would end another client's work. Nothing ends if a frontend is attached to the session's questions. */
  "agents.leave": {
    input: {
      session: string;
      input: string;
      /** The owner's turn ends even if a frontend is attached. */
      cancel?: boolean;
    };
    output: Left;
    progress: never;
  };
  /** The turns that run in this daemon, oldest first. Those of subagents count as part of their parent's. */
  "agents.turns": {
    input: object;
    output: RunningTurn[];
    progress: never;
  };
  /** Takes the session's open turn from where the log has it to its answer. It is called in the session's scope. `agents` logs `turn/start` before it and `turn/end` after it, and calls again after an interruption. So a loop logs the steps, and nothing more. */
  "agentLoop.run": {
    input: { session: string };
    output: Finished;
    progress: never;
  };
  /** While this call is open, no turn begins a tool call that has side effects. It streams those that have begun, or wait for approval: now, and after each change. */
  "agentLoop.pause": {
    input: object;
    output: void;
    progress: ActiveCall[];
  };
  /** The share of the model's window at which the loop emits `agent/crowded`. */
  "agentLoop.crowdedAt": {
    input: object;
    output: number;
    progress: never;
  };
  /** Joins the sections that the call's scope sees. */
  "systemPrompt.build": {
    input: Build;
    output: Prompt;
    progress: never;
  };
  /** The text of each section in the system prompt, in its order, without the empty and the `appended` ones. */
  "systemPrompt.sections": {
    input: {
      session: string;
      /** Leave out the `changing` ones, which a `request/header` has by name. */
      onlyFixed?: boolean;
    };
    output: SectionText[];
    progress: never;
  };
  /** Asks the user of the call's session, and waits for the answer. Cancelling the call takes the question back. With no frontend attached it fails with `UNATTENDED`. A tool that asks should keep its own time, with `timeoutMs` 0. */
  "approval.ask": {
    input: { question: Question };
    output: Answer;
    progress: never;
  };
  /** Makes the caller a frontend of a session and its subagents. Streams their open questions, oldest first: now, and after each change. The session need not be open yet, so attach before `agents.open`. After an interruption, call again. Cancel the call before leaving, or the next question waits a little for the caller to come back. */
  "approval.attach": {
    input: {
      /** Left out, the questions of all sessions are streamed, and the caller is a frontend of none. */
      session?: string;
      /** The caller stays attached while the user looks at something else. It makes no question wait while the session has an owner, so a script is not held up because someone has looked at its session. */
      inBackground?: boolean;
    };
    output: void;
    progress: OpenQuestion[];
  };
  /** Only a client of the socket may answer, or an entry that `approval` names in its config. The error is `NOT_FOUND` if the question is no longer open. */
  "approval.answer": {
    input: { id: string; answer: Answer };
    output: void;
    progress: never;
  };
  /** Whether a frontend is attached to the session at this moment. One whose connection broke is not. */
  "approval.attended": {
    input: {
      session: string;
      /** Leave out those that attached with `inBackground`. */
      inForeground?: boolean;
    };
    output: boolean;
    progress: never;
  };
  /** The user is leaving work that goes on, and will come back. Until their next input, a question of the session or its subagents waits as if a frontend had just left, and is not refused at once. Also the data of the log's `approval/held`. */
  "approval.hold": {
    input: { session: string };
    output: void;
    progress: never;
  };
  /** Makes exceptions to the sandbox for an open session and its subagents, as if the user had chosen that in a question. Only those who may answer may call it. If one is wrong, none is made. */
  "approval.allow": {
    input: {
      session: string;
      /** Directories that exist, and may be changed. */
      directories?: string[];
      /** As in `exceptions` of the sandbox's policy. A path must exist, or end in a slash. */
      exceptions?: string[];
    };
    output: void;
    progress: never;
  };
  /** The changed files, without their lines. What the user has reverted is not in it. */
  "changes.list": {
    input: { session: string; span: ReviewSpan };
    output: ReviewList;
    progress: never;
  };
  /** The lines of up to 32 files. A large answer has only the first few of them. */
  "changes.read": {
    input: { session: string; files: WantedDiff[] };
    output: ReviewDiff[];
    progress: never;
  };
  /** Says what each line of some unified diffs is, such as those of tool calls. It takes 8 MiB of text. */
  "changes.annotate": {
    input: { texts: string[] };
    output: AnnotatedDiff[];
    progress: never;
  };
  /** Writes the message for some comments, with the numbers that their lines have in the files now. It sends nothing. */
  "changes.message": {
    input: { session: string; comments: ReviewComment[] };
    output: ReviewMessage;
    progress: never;
  };
  /** Puts a file or a hunk back to its old side, and tells the model. It fails with `CONFLICT` if the file is not its new side any more. */
  "changes.revert": {
    input: {
      session: string;
      /** A second call with the same key changes nothing. */
      key: string;
      file: ReviewFile;
      /** Left out, the whole file, with its name and mode. */
      hunk?: HunkRange;
      /** Of the diff or the preview that the user saw. A hunk needs it. */
      digest?: string;
      /** Only checks that it can be done. */
      preview?: boolean;
    };
    output: PastRevert;
    progress: never;
  };
  /** It fails with `CONFLICT` if the file has changed since the revert. */
  "changes.undo": {
    input: { session: string; key: string };
    output: PastRevert;
    progress: never;
  };
  /** The session's last 100 reverts, oldest first. */
  "changes.reverts": {
    input: { session: string };
    output: PastRevert[];
    progress: never;
  };
  /** Gives the session these tools for as long as the call is open. Open the session with the entry `client-tools` in its settings, and call in its scope. After an interruption, call again. While another client provides tools there, the error is `CONFLICT`. */
  "clientTools.provide": {
    input: { tools: { [key: string]: Tool } };
    output: void;
    progress: ToolRequest;
  };
  /** Gives the output of a call. It does nothing if the call has ended. */
  "clientTools.finish": {
    input: { id: string; output: Output };
    output: void;
    progress: never;
  };
  /** The commands of an open session, by name. */
  "commands.list": {
    input: { session: string };
    output: ListedCommand[];
    progress: never;
  };
  /** Runs what the user typed, such as `/model fast`, in an open session. An unknown name fails with `NOT_FOUND`, and with the data `{"isMessage": true}` if the line reads as a message, such as `/tmp is full`. A command that has to wait for the turn fails with `CONFLICT` and the data `{"waitsForTurn": true}`, and has done nothing. Cancelling the call stops the command. */
  "commands.run": {
    input: {
      session: string;
      line: string;
      /** The user has queued it, so any plugin's command has to wait for the turn. */
      afterTurn?: boolean;
      /** The key with which the frontend will send the command's prompt. With it, `command/prompted` is logged. */
      input?: string;
    };
    output: CommandOutcome;
    progress: CommandProgress;
  };
  /** Stores the images that a message for an open session names, as in `@shot.png`. Any other file that it names is for the agent to read. */
  "commands.images": {
    input: { session: string; text: string };
    output: NamedImages;
    progress: never;
  };
  /** What a commit could hold, and what it would run. It runs no program that a repository names. */
  "commit.status": {
    input: { session: string };
    output: CommitStatus;
    progress: never;
  };
  /** Has the session's model write a message for these files, and streams its pieces. It is a logged side request. */
  "commit.draft": {
    input: { session: string; files: CommitChoice[] };
    output: string;
    progress: string;
  };
  /** Commits these files, and leaves the rest of the index as it is. Streams what the hooks print. It fails with `CONFLICT` if `state` or a file's version is out of date, so a repeat never commits twice. Cancelling the call stops git. */
  "commit.make": {
    input: {
      session: string;
      state: string;
      files: CommitChoice[];
      message: string;
    };
    output: CommitMade;
    progress: string;
  };
  /** Streams the file's text in pieces. It writes nothing, and the session need not be open. */
  "export.read": {
    input: { session: string; format: ExportFormat };
    output: ExportedFile;
    progress: string;
  };
  /** The shipped presets and then the user's, each with what is wrong with its file. */
  "extensions.presets": {
    input: object;
    output: DescribedPresets;
    progress: never;
  };
  /** The tools that a new session of that preset would have there, with the default model. */
  "extensions.presetTools": {
    input: { cwd: string; env: { [key: string]: string }; name: string };
    output: PresetTool[];
    progress: never;
  };
  /** Null if the session's preset exists. */
  "extensions.lostPreset": {
    input: { session: string };
    output: LostPreset | null;
    progress: never;
  };
  /** Puts back the file that `extensions.remove` has removed. One that is there stays. */
  "extensions.restorePreset": {
    input: { name: string };
    output: void;
    progress: never;
  };
  /** The skills of a new session in that directory, in detail. */
  "extensions.skills": {
    input: { cwd: string; env: { [key: string]: string } };
    output: DescribedSkills;
    progress: never;
  };
  /** Null if there is no such file. */
  "extensions.read": {
    input: {
      /** An absolute path in the home's `presets` or `skills`. */
      file: string;
    };
    output: ExtensionText | null;
    progress: never;
  };
  /** A text with a mistake is refused, and so is a name whose file has another text. */
  "extensions.create": {
    input: { kind: ExtensionKind; name: string; text: string };
    output: void;
    progress: never;
  };
  /** Replaces a file's text, and keeps its BOM, line ends, mode and links. A text with a mistake is refused. Answers with the path of the copy, if it made one. */
  "extensions.write": {
    input: {
      file: string;
      text: string;
      /** Of the text that the user started from, or absent if the file is gone. Otherwise the error is `CONFLICT`. */
      digest?: string;
      /** Keep a copy of the text that is replaced. */
      keepsCopy?: boolean;
    };
    output: string | null;
    progress: never;
  };
  /** Removes a preset, or a skill with its folder. It refuses the default preset, and one that another extends. */
  "extensions.remove": {
    input: {
      file: string;
      /** That of an earlier answer. Without it, nothing is removed. */
      digest?: string;
    };
    output: ExtensionRemoval;
    progress: never;
  };
  /** Looks at many paths in one call. One that is missing or hidden gives null. A symlink to such a path gives its own path, as `other`. */
  "fs.stat": {
    input: { paths: string[] };
    output: (Info | null)[];
    progress: never;
  };
  /** Where each path leads, also one that is missing or hidden. It is for a question to the user. */
  "fs.locate": {
    input: { paths: string[] };
    output: Place[];
    progress: never;
  };
  /** What a directory holds, by name. A symlink has its own path, and all else of its target. */
  "fs.list": {
    input: { path: string };
    output: Info[];
    progress: never;
  };
  /** A whole file. One that passes the limit on a file's size fails with `LIMIT`. */
  "fs.read": {
    input: { path: string };
    output: Contents;
    progress: never;
  };
  /** Some lines of a text file of any size, without a BOM or line ends. They are numbered from 1, and one that is `cut` is longer than its `text`. */
  "fs.lines": {
    input: {
      path: string;
      /** From 1. */
      from: number;
      maxLines: number;
      maxLineChars: number;
      /** It stops after the line that passes this. */
      maxBytes: number;
    };
    output: Lines;
    progress: never;
  };
  /** Makes or replaces a file, and the directories above it. A file that is replaced keeps its mode, and a symlink is written through. */
  "fs.write": {
    input: {
      path: string;
      data: Bytes;
      /** If the file is otherwise, the call fails with `CONFLICT`. */
      expect?: Expect;
      /** For this call alone, in place of the scope's. */
      permission?: Permission;
      /** The user has typed the change. So it may drop a secret, and one that it adds is kept from the model. */
      isTyped?: boolean;
    };
    output: Written;
    progress: never;
  };
  /** Removes a file, a symlink or an empty directory. */
  "fs.remove": {
    input: {
      path: string;
      /** For this call alone, in place of the scope's. */
      permission?: Permission;
    };
    output: void;
    progress: never;
  };
  /** Gives a file or a symlink another path, and makes the directories above that. If something is there already, it fails with `CONFLICT`. */
  "fs.rename": {
    input: {
      from: string;
      to: string;
      /** For this call alone, in place of the scope's. */
      permission?: Permission;
    };
    output: void;
    progress: never;
  };
  /** The files that match, newest first. Ignore files are honoured, unless the search starts in an ignored directory. */
  "fs.glob": {
    input: {
      /** One without a slash matches a file's name at any depth. */
      pattern: string;
      path?: string;
      limit: number;
      /** Also find what ignore files name. */
      ignored?: boolean;
    };
    output: Globbed;
    progress: never;
  };
  /** The lines that match a regular expression, by path and number. Ignore files count as for `fs.glob`. Lines of a binary file are given only if it is the `path`. */
  "fs.grep": {
    input: {
      pattern: string;
      /** A directory or a file. */
      path?: string;
      /** A pattern as for `fs.glob`. */
      include?: string;
      limit: number;
      /** Of a longer line, the part around the match is given. */
      maxLineChars: number;
      /** One of ripgrep's file types, or an extension. */
      fileType?: string;
      /** Also search what ignore files name. */
      ignored?: boolean;
      ignoreCase?: boolean;
      /** A match may span lines, and each of its lines counts. */
      multiline?: boolean;
      /** Lines of context before each match. */
      before?: number;
      /** Lines of context after each match. */
      after?: number;
      /** Give `files` in place of `matches`. `limit` and `total` then count files. */
      byFile?: boolean;
    };
    output: Grepped;
    progress: never;
  };
  /** Keeps text that is too long for the model in a capped, expiring file. Answers with its path. */
  "fs.spill": {
    input: { text: string };
    output: string;
    progress: never;
  };
  /** Adds to a spill file, for output that comes in parts. */
  "fs.appendSpill": {
    input: {
      /** From an earlier answer. Without it, a new file is made. */
      path?: string;
      data: Bytes;
      /** Nobody has been told of the file yet, so newer ones must not push it out. It is held until a call without this, or until its scope closes. */
      hold?: boolean;
    };
    output: SpillFile;
    progress: never;
  };
  /** Checks a PNG, JPEG, WebP or GIF, scales it down to what models take, and stores it by content. */
  "images.put": {
    input: {
      /** Base64. */
      data: string;
    };
    output: StoredImage;
    progress: never;
  };
  /** Answers with the image's `data`. */
  "images.get": {
    input: { id: string };
    output: Image;
    progress: never;
  };
  /** What the session's next request holds. It asks no model. */
  "insight.context": {
    input: { session: string };
    output: ContextUse;
    progress: never;
  };
  /** Adds up the replies in all stored sessions, with side requests and subagents. The part that a fork has copied counts once. Only the logs that have changed since the first start are read. */
  "insight.spending": {
    input: {
      /** When each period starts, such as each midnight in the user's time zone: at most 1,000, in rising order, in milliseconds since 1970. The last has no end. A reply's time is rounded down to a quarter of an hour. */
      starts: number[];
    };
    output: SpendingReport;
    progress: never;
  };
  "insight.status": {
    input: { session: string };
    output: SessionStatus;
    progress: never;
  };
  /** The jobs, terminals and left-over processes of a session and its subagents, without their output. Some that have ended are kept. */
  "insight.jobs": {
    input: { session: string };
    output: BackgroundJob[];
    progress: never;
  };
  /** One of them, with its latest output. The model can still read that. */
  "insight.job": {
    input: { session: string; id: string };
    output: BackgroundJob;
    progress: never;
  };
  /** Ends one of them, and tells its agent that the user did. One that has ended is left as it is. */
  "insight.stopJob": {
    input: { session: string; id: string };
    output: BackgroundJob;
    progress: never;
  };
  /** Streams what `insight.jobs` gives: now, and within a second of each change. */
  "insight.watchJobs": {
    input: { session: string };
    output: void;
    progress: BackgroundJob[];
  };
  /** Streams what `insight.job` gives: now, and after each change, a few times a second at most. It ends with the job. */
  "insight.followJob": {
    input: { session: string; id: string };
    output: void;
    progress: BackgroundJob;
  };
  /** Says what `local.install` would do. It changes nothing, and uses the network only for a repository that is named. */
  "local.plan": {
    input: {
      /** `OWNER/REPOSITORY`, with `:QUANTIZATION` or `/FILE.gguf` if need be, or the absolute path of a file, or the name of an installed model. Left out, the default for this machine's memory. */
      source?: string;
      /** The user's environment, for `PATH`, `HF_ENDPOINT`, `HF_TOKEN` and proxies. */
      env?: { [key: string]: string };
    };
    output: LocalPlan;
    progress: never;
  };
  /** Carries out a plan that the user has agreed to, and answers with the model's name. It goes on from where an earlier call was broken off. The caller may then make the model the default, with `config/set`. */
  "local.install": {
    input: {
      /** These two are the plan's. A download that turns out to be much larger is refused. */
      source: string;
      bytes: number;
      /** As in `PlanLocalModel`. */
      env?: { [key: string]: string };
    };
    output: string;
    progress: Downloaded;
  };
  /** Deletes a model, or what has been downloaded of it, and answers with its name as `PROVIDER/MODEL`. A file of the user's own stays. */
  "local.remove": {
    input: { model: string };
    output: string;
    progress: never;
  };
  /** The providers that a user can choose from, the common ones first. It does not use the network. */
  "llm.providers": {
    input: {
      /** The user's environment. */
      env?: { [key: string]: string };
    };
    output: KnownProvider[];
    progress: never;
  };
  /** As `llm.models`, for one provider. It stores nothing. Some servers list their models for any key. */
  "llm.modelsWith": {
    input: { credentials: Credentials };
    output: Listing;
    progress: never;
  };
  /** Sends the model a request of a few tokens. Only if that is answered, it stores the key and the address. Call `scope/settle` before using the model. */
  "llm.connect": {
    input: {
      credentials: Credentials;
      /** Its name at the provider. It becomes the default model. Left out, the provider's usual model is asked, and the default stays as it is. */
      model?: string;
      /** `model` is only added to the provider's models, as for a server that lists none. */
      keepsDefault?: boolean;
      /** A new key with no `baseUrl` is for the address that the provider has now, from a variable or a login. */
      keepsAddress?: boolean;
    };
    output: ConnectedModel;
    progress: never;
  };
  /** The providers that are set up, in the order of `llm.models`. It does not use the network, and gives no secret. */
  "llm.connections": {
    input: {
      /** The user's environment. */
      env?: { [key: string]: string };
    };
    output: ProviderConnection[];
    progress: never;
  };
  /** Removes a provider's stored key, its table in `config.toml`, and its models from the default and from `fallback`. */
  "llm.disconnect": {
    input: {
      provider: string;
      /** As `llm.connections` gave it. If the provider has another now, the call fails with `CONFLICT`. */
      address?: string;
      /** The user's environment. */
      env?: { [key: string]: string };
      /** Only say what would go. */
      preview?: boolean;
    };
    output: ProviderRemoval;
    progress: never;
  };
  /** Sends a request of a few tokens to the default model and to each of `fallback`, all at once and with no retry. */
  "llm.check": {
    input: {
      /** The user's environment. */
      env?: { [key: string]: string };
    };
    output: CheckedModel[];
    progress: never;
  };
  /** Streams the servers of a new session in that directory, also those that do not run: now, and after each change. The workspace's own servers run for as long as the call does. */
  "mcpServers.watch": {
    input: { cwd: string; env: { [key: string]: string } };
    output: void;
    progress: ListedMcpServer[];
  };
  /** Adds servers to `config.toml`, or changes one. Each is started once first, and nothing is saved if one fails. That error has the data `{"maySkipCheck": true}` unless a server that works would be replaced. */
  "mcpServers.save": {
    input: {
      cwd?: string;
      env?: { [key: string]: string };
      /** It may be empty if `target` has a name. */
      name?: string;
      /** A URL, a command line, a line such as `claude mcp add ...`, or JSON with `mcpServers`. */
      target?: string;
      headers?: McpValue[];
      variables?: McpValue[];
      /** To change a server, its `digest`. The error is `CONFLICT` if it has changed since. */
      digest?: string;
      /** Only say what would be saved. Nothing is run. */
      preview?: boolean;
      skipCheck?: boolean;
    };
    output: PlannedMcpServer[];
    progress: never;
  };
  /** Enables or disables one server, and no other of its entry. */
  "mcpServers.switch": {
    input: { entry: string; name: string; enabled: boolean };
    output: void;
    progress: never;
  };
  /** Removes one server from `config.toml`. Its login is kept. */
  "mcpServers.remove": {
    input: { entry: string; name: string; digest: string };
    output: void;
    progress: never;
  };
  /** Streams the page that the user must open, and answers once the login is stored. */
  "mcpServers.logIn": {
    input: { cwd: string; env: { [key: string]: string }; name: string };
    output: void;
    progress: McpLoginPage;
  };
  /** For a browser on another machine: the address of the login's last page, which did not load there. */
  "mcpServers.finishLogin": {
    input: { name: string; url: string };
    output: void;
    progress: never;
  };
  /** Answers with a sentence for each token that could not be revoked. */
  "mcpServers.logOut": {
    input: { cwd: string; env: { [key: string]: string }; name: string };
    output: string[];
    progress: never;
  };
  /** The user's own sessions that are open, unread or interrupted, in the order of `ActiveStatus`. One that has failed or was interrupted is `unread` here, and its `outcome` tells which. Its cost does not grow with the number of stored sessions, so a frontend can call it every second. */
  "overview.list": {
    input: object;
    output: ActiveSession[];
    progress: never;
  };
  /** Streams the overview: now, and after each change. After an interruption, call again. A session that runs meanwhile with no frontend in the foreground, such as a script's, stays listed until it is read, also once it is closed. The newest 200 of the closed ones are kept. */
  "overview.watch": {
    input: object;
    output: void;
    progress: OverviewUpdate;
  };
  /** The user has seen the turns that have ended. A frontend calls it as it leaves a session that stays open, or that may have been unread. */
  "overview.markRead": {
    input: {
      session: string;
      /** The last turn that was shown. A later one stays unread. */
      turn?: number;
    };
    output: void;
    progress: never;
  };
  /** Serves the page on 127.0.0.1, from now on and whenever the background service starts. */
  "web.serve": {
    input: {
      /** 0 takes a free one. Left out, the one that it had last, or 3080. */
      port?: number;
      /** The directory that the page offers for a new session. */
      cwd: string;
      /** The environment of the sessions that the page opens. It is held in memory only. */
      env?: { [key: string]: string };
    };
    output: PageAddress;
    progress: never;
  };
  /** Every turn of the log, those that a rewind has taken back too. */
  "rewind.turns": {
    input: { session: string };
    output: PastTurn[];
    progress: never;
  };
  /** Every rewind and undo of the log. `rewind.undo` goes back to the state that any of them left. */
  "rewind.rewinds": {
    input: { session: string };
    output: PastRewind[];
    progress: never;
  };
  /** Goes back to just before a turn. It is refused while another session's turn writes in the directory. */
  "rewind.to": {
    input: {
      session: string;
      turn: number;
      /** Left out, both. */
      only?: RewindPart;
      /** Also takes back the changes that the session did not make. */
      all?: boolean;
      /** Changes nothing, and answers with what would be done. */
      preview?: boolean;
      /** The `digest` of a preview. If the call would now do anything else, it fails with `CONFLICT`. */
      expect?: string;
    };
    output: Rewound;
    progress: never;
  };
  /** Goes back to just before a rewind. An undo counts as one, so a second takes back the first. */
  "rewind.undo": {
    input: {
      session: string;
      /** Left out, the last. */
      rewind?: number;
      /** Also takes back the changes that the session did not make. */
      all?: boolean;
      /** Changes nothing, and answers with what would be done. */
      preview?: boolean;
      /** The `digest` of a preview. If the call would now do anything else, it fails with `CONFLICT`. */
      expect?: string;
    };
    output: Rewound;
    progress: never;
  };
  "rewind.diff": {
    input: {
      session: string;
      /** Left out, the last turn that made a call with side effects. */
      turn?: number;
    };
    output: TurnDiff;
    progress: never;
  };
  /** Each file from before the session's first change to after its last, with its subagents' and its rewinds. */
  "rewind.sessionDiff": {
    input: { session: string };
    output: TurnDiff;
    progress: never;
  };
  /** The files of the git repository around the session's directory, untracked ones too, against a commit. Git runs in the session's sandbox, starts no program that its config names, and changes nothing. */
  "rewind.treeDiff": {
    input: {
      session: string;
      /** A branch, a tag or a commit. The diff starts where `HEAD` parted from it. Left out, `HEAD`. */
      against?: string;
    };
    output: TurnDiff;
    progress: never;
  };
  /** The files of one of those diffs, all of them and with no text. */
  "rewind.changed": {
    input: { session: string; span: ReviewSpan };
    output: ReviewList;
    progress: never;
  };
  /** The content of sides that `rewind.changed` gave, of snapshots and commits. A large answer has only the first few. */
  "rewind.contents": {
    input: {
      session: string;
      sides: WantedSide[];
      /** For one side. More than 7 MiB counts as that. */
      maxBytes: number;
    };
    output: SideContent[];
    progress: never;
  };
  /** The policy of the call's scope. Callers keep it while the scope's revision stays the same, so it must follow from the scope's data and from config alone. */
  "sandbox.policy": {
    input: object;
    output: Policy;
    progress: never;
  };
  /** A program and its arguments which, put before a command, run it on this machine under the policy that the call's scope has now. It is for what the daemon starts, such as an untrusted plugin. */
  "sandbox.wrapper": {
    input: {
      /** In place of the scope's. */
      permission?: Permission;
    };
    output: string[];
    progress: never;
  };
  /** The sessions that hold every term, best first: in their titles, messages, calls or results. */
  "sessionSearch.find": {
    input: {
      /** Words, or phrases in double quotes. Case and accents are ignored, and a word's start is enough. */
      query: string;
      /** Left out, 20. */
      limit?: number;
      /** Make the index afresh from the logs first. */
      rebuild?: boolean;
    };
    output: FoundSession[];
    progress: never;
  };
  /** As `sessionSearch.find`, with the number of all the sessions that match. */
  "sessionSearch.count": {
    input: { query: string; limit?: number };
    output: SessionHits;
    progress: never;
  };
  /** An open session's skills, and the commands in the user's files. */
  "skills.list": {
    input: {
      session: string;
      /** Also give each skill's `inPrompt`, and among the problems all that is changed or left out of a skill. */
      inDetail?: boolean;
    };
    output: SkillList;
    progress: never;
  };
  /** Fails with the reason why a skill's file with this text could not be read. */
  "skills.check": {
    input: { text: string };
    output: void;
    progress: never;
  };
  /** Adds events, all or none, also in a crash. It takes the log's lock, and keeps it. The first event must follow the log's last, or the error is `CONFLICT`; at position 0 it makes the log. */
  "store.write": {
    input: {
      session: string;
      events: Event[];
      /** Answer only once the whole log is on the disk. */
      sync: boolean;
      /** Replaces the log's label. */
      label?: Label;
    };
    output: void;
    progress: never;
  };
  /** Events from a position on, with or without the lock. A log that is not there is `NOT_FOUND`. */
  "store.read": {
    input: {
      session: string;
      from: number;
      /** The page ends with the event that passes this size. */
      bytes: number;
    };
    output: Page;
    progress: never;
  };
  /** Every log, in any order. */
  "store.list": {
    input: {
      /** The store may leave out the logs whose first event does not name this session as `parent` or `forkedFrom`. */
      childrenOf?: string;
    };
    output: StoredLog[];
    progress: never;
  };
  /** Takes the lock of a log that exists. If another daemon has it, the error is `CONFLICT` and names it. */
  "store.lock": {
    input: { session: string };
    output: void;
    progress: never;
  };
  "store.unlock": {
    input: { session: string };
    output: void;
    progress: never;
  };
  /** Removes a log, damaged or not, unless another daemon has its lock. */
  "store.remove": {
    input: { session: string };
    output: void;
    progress: never;
  };
  /** Gives a subagent a task, and waits until it has ended. Cancelling the call cancels the task. If the parent has its full number of subagents at work, the call waits for a place. Also the data of `subagent/started` in the parent's log, where `subagent` is always present. */
  "subagents.run": {
    input: Delegate;
    output: Subagent;
    progress: never;
  };
  /** Cancels a subagent's task, and answers once it has ended. */
  "subagents.interrupt": {
    input: { subagent: string };
    output: Subagent;
    progress: never;
  };
  /** The session's subagents, oldest first. */
  "subagents.list": {
    input: {
      /** First wait until none is at work. */
      wait?: boolean;
    };
    output: Subagent[];
    progress: never;
  };
  /** The agent type that a name in `preset` means, also in another spelling. The answer is null for a preset's name, and an error for an unknown one. */
  "subagents.agentType": {
    input: { name: string };
    output: ListedAgentType | null;
    progress: never;
  };
  /** The model that a name or an alias in `model` means. The answer is null for the session's own, which also stands in for one that it cannot reach. */
  "subagents.model": {
    input: { name: string };
    output: string | null;
    progress: never;
  };
  /** Runs a command to its end, and keeps a bounded part of its output. The stream is a preview of both outputs, which skips when the command writes fast. */
  "subprocess.run": {
    input: {
      command: Command;
      /** All of its standard input. */
      input?: Bytes;
      /** How much of each output to keep. */
      keepBytes: number;
    };
    output: Ran;
    progress: string;
  };
  /** Runs a command and streams all of its output. The call lasts as long as the process. */
  "subprocess.spawn": {
    input: { command: Command; input?: Stdin };
    output: Exit;
    progress: Activity;
  };
  /** Answers once the process's input has taken the data. Writes arrive in the order of the calls. */
  "subprocess.write": {
    input: {
      process: string;
      data?: Bytes;
      /** Then ends its input. */
      close?: boolean;
    };
    output: void;
    progress: never;
  };
  /** Signals the process's group or, in a terminal, the group in the foreground. */
  "subprocess.signal": {
    input: {
      process: string;
      /** Such as `SIGINT`. */
      signal: string;
    };
    output: void;
    progress: never;
  };
  "subprocess.resize": {
    input: { process: string; size: SubprocessSize };
    output: void;
    progress: never;
  };
  /** What a process runs: itself first, then those that it has started, without their descendants. */
  "subprocess.programs": {
    input: { process: string };
    output: RunningProgram[];
    progress: never;
  };
  /** Binds an input to terms. Call it for an open session, and send the input only once this has succeeded. Wrong terms fail with `INVALID_PARAMS` or `NO_PRICE`. A later call for the same input replaces them. They hold for the turn that takes the input, the subagents that this starts at any depth, and the turns that their reports start. Other input in the session is not bound. Also the data of the log's `terms/set`. */
  "terms.set": {
    input: {
      session: string;
      /** The `key` that the input will be sent with. */
      input: string;
      terms: Terms;
      /** As `agents.open` answered: the limits also hold for what the log has unfinished. */
      resumed?: boolean;
      /** The process of a caller that runs a slash command first. While that lives and no turn has started, the limits also hold for the work outside turns. */
      pid?: number;
    };
    output: void;
    progress: never;
  };
  /** The trusted files of the workspace that a directory is in. Null if the user has trusted none. */
  "trust.snapshot": {
    input: {
      /** Left out, the directory of the call's session. A remote session has no snapshot. */
      cwd?: string;
    };
    output: TrustedSnapshot | null;
    progress: never;
  };
  /** What `trust.grant` would trust. */
  "trust.review": {
    input: { cwd: string };
    output: Reviewed;
    progress: never;
  };
  /** Takes the snapshot. Only a client of the socket may. The error is `CONFLICT` if the files are no longer those that were reviewed. */
  "trust.grant": {
    input: { cwd: string; digest: string };
    output: void;
    progress: never;
  };
  /** Removes the snapshot. Answers whether there was one. */
  "trust.revoke": {
    input: { cwd: string };
    output: boolean;
    progress: never;
  };
  "trust.list": {
    input: object;
    output: TrustedSnapshot[];
    progress: never;
  };
  /** What a session in that directory would make of the user's instructions, skills and other programs' files. */
  "trust.parts": {
    input: {
      cwd: string;
      env: { [key: string]: string };
      /** As if the workspace's present files were trusted. Nothing that they name is run. */
      asTrusted?: boolean;
    };
    output: Part[];
    progress: never;
  };
  /** What a session in that directory would get from its trusted workspace and from other programs' files. Nothing is run. Only a client of the socket may ask, since config may hold secrets. */
  "trust.preview": {
    input: { cwd: string; env: { [key: string]: string } };
    output: SessionPreview;
    progress: never;
  };
  /** Adds up the logs of a session and its subagents. The session need not be open. The part that a fork has copied is not counted. */
  "usage.read": {
    input: {
      session: string;
      /** Only the events from this position on, and the subagents' tasks that start there. */
      from?: number;
      /** Only the work that comes of the input with this key. `from` must not be past that input or its terms. */
      input?: string;
    };
    output: Spending;
    progress: never;
  };
  /** The first entries of a folder: its folders and then the rest, each by name. */
  "userFiles.list": {
    input: {
      session: string;
      path: string;
      /** At most 5,000 are given. */
      limit: number;
    };
    output: UserFolder;
    progress: never;
  };
  /** As much of a file as a frontend can show at once. */
  "userFiles.open": {
    input: {
      session: string;
      path: string;
      /** The first line to give, if the text is too large to give whole. */
      from?: number;
    };
    output: UserFile;
    progress: never;
  };
  /** Stores the user's edit of a file in the workspace, also if the session is read-only, and tells the model that the file has changed. Only a client of the socket may call it. It fails with `CONFLICT` if the file has neither this version nor, as after a repeat, this text. */
  "userFiles.save": {
    input: {
      session: string;
      path: string;
      text: string;
      /** The one that was edited. Left out, the file must not exist. */
      version?: string;
    };
    output: UserFile;
    progress: never;
  };
  /** What saving this text would do to the file as it is now. */
  "userFiles.compare": {
    input: { session: string; path: string; text: string };
    output: UserFileComparison;
    progress: never;
  };
  /** Runs a command in an open session's world and directory, with no sandbox, also during a turn. Only a client of the socket may call it, and only with what the user has typed. Cancelling the call stops the command, which is logged all the same. */
  "userShell.run": {
    input: {
      session: string;
      command: string;
      /** The model is not told of it. Otherwise it gets the command and its output at its next step. */
      isPrivate?: boolean;
    };
    output: ShellRan;
    progress: CommandProgress;
  };
  /** Starts a shell in an open session's directory. If the session has a terminal with this id, that is the answer. */
  "userTerminal.open": {
    input: {
      session: string;
      /** The caller makes it up: up to 64 letters, digits and dashes. */
      id: string;
      /** From 2 to 500 rows, and from 10 to 500 columns. */
      size: SubprocessSize;
    };
    output: UserTerminal;
    progress: never;
  };
  /** A session's terminals, oldest first. */
  "userTerminal.list": {
    input: { session: string };
    output: UserTerminal[];
    progress: never;
  };
  /** Streams that list: now, and after each change. */
  "userTerminal.watch": {
    input: { session: string };
    output: void;
    progress: UserTerminal[];
  };
  /** Streams what to draw. The call ends after about 128 kB. Draw that, then call again with the last `position`, so that a flood never piles up on its way to a slow client. */
  "userTerminal.attach": {
    input: {
      session: string;
      id: string;
      /** Without it, or if it is too far back, the stream starts with the whole screen. */
      from?: number;
    };
    output: void;
    progress: TerminalOutput;
  };
  /** Types into a terminal. A write is taken only if it is its writer's next, so a repeat does no harm, and nothing that follows a lost write is taken. One with no data is never taken, and so only asks for the receipt. */
  "userTerminal.write": {
    input: {
      session: string;
      id: string;
      /** The caller makes it up, like an id. */
      writer: string;
      /** A writer's first is 0. */
      number: number;
      /** At most 1 MiB may wait for the program to read it. */
      data: Bytes;
      /** It is not taken after this time, by the clock of the receipts. Keys that a stalled connection delivers late would otherwise run when nobody expects it. */
      expires?: number;
    };
    output: TerminalReceipt;
    progress: never;
  };
  /** A terminal has one size, for all who show it. */
  "userTerminal.resize": {
    input: { session: string; id: string; size: SubprocessSize };
    output: void;
    progress: never;
  };
  /** Ends a terminal and all that runs in it, and answers with an empty list. If a program runs in it that `ending` does not name, nothing is ended, and the answer names all that run. The shell itself does not count. */
  "userTerminal.close": {
    input: {
      session: string;
      id: string;
      /** The programs that the user has agreed to end. */
      ending?: string[];
    };
    output: string[];
    progress: never;
  };
}

export interface Events {
  "scope/closed": {
    mode: "emit";
    input: { scope: string };
    output: void;
    progress: never;
  };
  /** An entry's activation has ended, cleanly or by a fault. Let go of what was kept for it. */
  "entry/deactivated": {
    mode: "emit";
    input: { entry: string };
    output: void;
    progress: never;
  };
  /** An event in this scope went on without a listener, which failed, met its deadline or is not running. */
  "entry/listener-skipped": {
    mode: "emit";
    input: { entry: string; event: string; reason: string };
    output: void;
    progress: never;
  };
  /** Policy. The tool runs only if every listener calls `next` and the answer is `allow`, and it runs with the arguments that came through. A change to `name`, `readOnly` or `traits` denies the call. */
  "tools/pre-execute": {
    mode: "waterfall";
    input: PreExecute;
    output: Verdict;
    progress: never;
  };
  /** A call with side effects has passed policy. It starts once the listeners have answered. */
  "tools/starting": {
    mode: "parallel";
    input: { session: string; callId: string };
    output: void;
    progress: never;
  };
  /** Around the tool's handler. Policy has seen the arguments, so a change to them has no effect. */
  "tools/execute": {
    mode: "waterfall";
    input: { session?: string; callId: string; name: string; arguments: unknown };
    output: Output;
    progress: string;
  };
  /** The tool has ended, well or not, and the result is not yet logged. Its `content` is filled in. */
  "tools/post-execute": {
    mode: "waterfall";
    input: {
      session?: string;
      callId: string;
      name: string;
      arguments: unknown;
      /** The tool's, with the defaults filled in. */
      traits?: ToolTraits;
      output: Output;
    };
    output: Output;
    progress: never;
  };
  /** A call has ended with a `FileDetail`. Its result is logged after the listeners have answered. */
  "tools/file-used": {
    mode: "parallel";
    input: {
      session?: string;
      /** As `fs` gave it. */
      path: string;
    };
    output: void;
    progress: never;
  };
  /** A result is too long for the model. The emitter's own action answers with its head, its tail and the path of a file that has it; a listener may shorten it in another way. */
  "tools/spill": {
    mode: "waterfall";
    input: {
      callId: string;
      name: string;
      content: Block[];
      /** The bytes of text that the model should get at most. */
      limit: number;
    };
    output: Block[];
    progress: never;
  };
  /** One attempt, around the adapter's call. */
  "llm/stream": {
    mode: "waterfall";
    input: { session: string; position: number; model: string; attempt: number };
    output: Reply;
    progress: Delta[];
  };
  /** A session's log is gone, so remove what was stored for it. It is emitted in the root scope, for each subagent too, and starts a lazy listener. A listener that is a guard never misses it. Until every guard has succeeded it is emitted again, also after a restart, so a listener may hear it more than once. */
  "session/deleted": {
    mode: "parallel";
    input: {
      session: string;
      /** The session whose subagent it was. */
      parent?: string;
      /** Where it worked last. It is empty if the log was damaged from its start. */
      cwd: string;
      /** The ssh host of `cwd`. */
      remote?: string;
      /** The other places in which it had turns. */
      earlier?: Workplace[];
      /** The ids of the stored images that its log named, each with the time of the last event that did. */
      images?: { [key: string]: number };
    };
    output: void;
    progress: never;
  };
  /** A session's scope was opened, opened again or configured. It is emitted in that scope, where a listener may mount entries, and no new turn runs until it is over. So a listener must not wait for a turn of that session, nor open, configure or close it. */
  "agent/opened": {
    mode: "parallel";
    input: { session: string };
    output: void;
    progress: never;
  };
  /** A turn is about to take its first step, or to go on after a restart. Entries that a listener mounts take part in all of it. */
  "agent/turn-starting": {
    mode: "parallel";
    input: { session: string };
    output: void;
    progress: never;
  };
  /** Before each step, with the input that the step takes from the inbox, if any. */
  "agent/pre-step": {
    mode: "waterfall";
    input: {
      session: string;
      /** The step that is about to start. */
      step: number;
      /** How many steps this turn has had, and how many of the last of them were alike in calls and results. */
      turnSteps: number;
      repeats: number;
      /** A listener may rewrite these, take some out, or add its own. */
      input: Input[];
    };
    output: Admission;
    progress: never;
  };
  /** Before each model request. The header that comes out is logged, if it differs from the last. */
  "agent/request": {
    mode: "waterfall";
    input: { session: string; step: number; header: Header };
    output: Header;
    progress: never;
  };
  /** The next request nearly fills the model's window, or was refused as too long. Listeners make room by replacing parts of the history, the gentlest first, until one has made enough. */
  "agent/crowded": {
    mode: "serial";
    input: {
      session: string;
      /** The size of the window, and the size to get the request under, in the bytes of `State.size`. */
      windowBytes: number;
      goalBytes: number;
    };
    output: Relieved | null | void;
    progress: never;
  };
  /** The history is about to be replaced with a summary, unless a listener refuses. */
  "agent/compacting": {
    mode: "serial";
    input: {
      session: string;
      /** The user has asked for it. */
      isManual: boolean;
      /** What the user wants kept. It may be empty. */
      focus: string;
    };
    output: Refused | null | void;
    progress: never;
  };
  /** The summary is logged. A `user/message` that a listener appends is part of the next request. */
  "agent/compacted": {
    mode: "parallel";
    input: { session: string; isManual: boolean; summary: string };
    output: void;
    progress: never;
  };
  /** The turn is about to make its first call with side effects. After a fault it may come again. */
  "agent/acting": {
    mode: "parallel";
    input: { session: string; turn: number };
    output: void;
    progress: never;
  };
  /** The request has failed for good, and the turn will too unless a listener fixes the cause. A listener may replace history, or append a changed `request/header`. Of that, the loop keeps `repairs` while the model is the same, and `forTurn`. */
  "agent/request-error": {
    mode: "serial";
    input: {
      session: string;
      step: number;
      error: Error;
      /** The request's header. Its `forTurn` is filled in for this turn. */
      header?: RequestHeader;
      /** If no listener answers, the loop makes room. If it cannot, the event comes again without this. */
      canMakeRoom?: boolean;
    };
    output: Retry | null | void;
    progress: never;
  };
  /** The model has replied, and the reply is not yet logged. */
  "agent/response": {
    mode: "waterfall";
    input: { session: string; step: number; reply: Reply };
    output: Reply;
    progress: never;
  };
  /** The answer on its way to the user. Changing it does not change the model's history. */
  "agent/reply": {
    mode: "waterfall";
    input: { session: string; text: string };
    output: string;
    progress: never;
  };
  /** The turn is about to end. */
  "agent/turn-stopping": {
    mode: "serial";
    input: { session: string; reply: string };
    output: Continue | null | void;
    progress: never;
  };
  /** `turn/end` is logged. It is emitted in the session's scope. The next turn does not wait for its listeners, but the closing of the session does, for a short while. */
  "agent/turn-ended": {
    mode: "parallel";
    input: { session: string; end: TurnEnd };
    output: void;
    progress: never;
  };
  /** A session's scope closes once the listeners have answered. It is emitted in that scope, and not when the daemon stops. A listener must not send input to the session, nor open, configure or close it. */
  "agent/closing": {
    mode: "parallel";
    input: { session: string };
    output: void;
    progress: never;
  };
  /** The user is about to be asked whether a call may run, also if nobody is there. A listener may deny it. The answer `allow` only lets the question be asked. */
  "approval/needed": {
    mode: "waterfall";
    input: {
      /** With its final arguments. */
      call: PreExecute;
      /** A listener writes this to allow the call once, with no question. It has no effect if the call has an `ask`, and no untrusted listener may write it. */
      isAllowed: boolean;
    };
    output: Verdict;
    progress: never;
  };
  /** A question is shown to the user. The listeners are cancelled when it is answered or taken back. */
  "approval/waiting": {
    mode: "parallel";
    input: { open: OpenQuestion };
    output: void;
    progress: never;
  };
  /** A listener adds the commands that differ from session to session, such as a project's skills, and answers for them in `commands/run`. */
  "commands/list": {
    mode: "waterfall";
    input: { session: string };
    output: ListedCommand[];
    progress: never;
  };
  /** A command as the user typed it. */
  "commands/run": {
    mode: "waterfall";
    input: CommandLine;
    output: CommandOutcome;
    progress: CommandProgress;
  };
  /** A server asks for input during a call of this scope. The emitter's own action asks the user. If the event fails, the request is declined. */
  "mcp/elicitation": {
    mode: "waterfall";
    input: {
      server: string;
      /** The params of MCP's `elicitation/create`. */
      request: unknown;
    };
    output: Elicited;
    progress: never;
  };
  /** A command in a skill's text is about to be put to `tools`. A listener refuses it by answering with the reason. */
  "skills/command": {
    mode: "serial";
    input: {
      session: string;
      skill: string;
      /** With its arguments filled in. */
      command: string;
      callId: string;
      /** If not, the user started the skill. */
      byModel: boolean;
    };
    output: string | null | void;
    progress: never;
  };
  /** A shell for the model's commands is about to start. The answer is laid over its environment. It is not emitted for a command with a wider permission or an exception, which such variables could steer. */
  "shell/environment": {
    mode: "waterfall";
    input: object;
    output: { [key: string]: string };
    progress: never;
  };
}

export interface Points {
  /** Gives the values of `${NAME:KEY}` in config. Its handler takes the key. */
  "schemes": {
    data: object;
    input: string;
    output: string;
    progress: never;
  };
  /** A tool's contract. */
  "tools": {
    data: Tool;
    input: Invocation;
    output: Output;
    progress: string;
  };
  /** Completes the arguments of its entry's tool of the same name before policy sees them, as with the paths that a patch names. An error refuses the call. */
  "tool-arguments": {
    data: object;
    input: unknown;
    output: unknown;
    progress: never;
  };
  /** An adapter speaks one wire format. A provider in `llm`'s config names it; with none, its models are called `ADAPTER/MODEL`. */
  "models": {
    data: { description?: string };
    input: Generate;
    output: Reply;
    progress: Delta[];
  };
  /** Gives the body that the adapter of this name would send, and sends nothing. The endpoint has no address or key. */
  "bodies": {
    data: object;
    input: Generate;
    output: string;
    progress: never;
  };
  /** Asks a server for its models. It has the name of the adapter for that server's format. */
  "catalogs": {
    data: object;
    input: Endpoint;
    output: Served[];
    progress: never;
  };
  /** Lists what a plugin keeps running for a session, so that the user is told before it is ended. Its handler is called in the session's scope. It must not wait for `agents`. */
  "work": {
    data: object;
    input: ListWork;
    output: Work[];
    progress: never;
  };
  /** A part of the system prompt. Sections are asked for at the start of each turn, and when the scope's plugins or data change. A new text breaks the provider's cache, unless the section is `changing`. */
  "prompt": {
    data: {
      /** With `{{variables}}`. Left out, the contribution's handler is asked. */
      text?: string;
      /** Lower comes first. Equals come in config order. */
      order?: number;
      /** The system prompt keeps the text that this had at the session's first request, and the model gets each new text as a message. */
      changing?: boolean;
      /** Like `changing`, but its first text is a message too, so it is never in the system prompt. */
      appended?: boolean;
    };
    input: Build;
    output: string;
    progress: never;
  };
  /** A kind of subagent. It has no handler. A subagent keeps what its agent type was at its start. */
  "agent-types": {
    data: AgentType;
    input: null;
    output: void;
    progress: never;
  };
  /** Gives the agent types that a translator has listed in its additions. Its handler is called in the parent's scope when a subagent starts, and an error refuses that subagent. */
  "agent-type-sources": {
    data: object;
    input: ReadAgentType;
    output: AgentType;
    progress: never;
  };
  /** Shows the user what a call would do, before they approve it. It has the name of a tool of the same entry. For a tool without one, the arguments are shown. */
  "previews": {
    data: object;
    input: Invocation;
    output: Exhibit;
    progress: never;
  };
  /** A slash command. Its handler is called in the session's scope, and is cancelled if the user stops it. */
  "commands": {
    data: {
      description?: string;
      /** What may follow the name, such as `[MODEL]`. */
      usage?: string;
      /** It cannot run during a turn. Frontends hold it until then, and hold messages while it runs. */
      waitsForTurn?: boolean;
      /** A skill or command of the user's with this name runs in its place. */
      isReplaceable?: boolean;
    };
    input: CommandLine;
    output: CommandOutcome;
    progress: CommandProgress;
  };
  /** Finds the errors in a file, before and after a tool changes it. It answers null for a file that it cannot check. */
  "checkers": {
    data: object;
    input: CheckFile;
    output: Problem[] | null;
    progress: never;
  };
  /** Lets the user see and stop what a plugin runs in the background. Its handler is called in the session's scope. */
  "jobs": {
    data: object;
    input: JobRequest;
    output: BackgroundJob[];
    progress: never;
  };
  /** Makes the cheapest request that proves an address, a key and a model. It has the name of its adapter, and fails as that does. */
  "probes": {
    data: object;
    input: ProbeRequest;
    output: void;
    progress: never;
  };
  /** A panel beside the chat. Its handler is called in the session's scope: when the panel is opened, when a button is pressed, and after each turn. To keep the panel live, it streams views. */
  "panels": {
    data: { title: string };
    input: PanelRequest;
    output: View;
    progress: View;
  };
  /** Draws the results of the tool whose name it has. */
  "cards": {
    data: object;
    input: CardRequest;
    output: View;
    progress: never;
  };
  /** Reads another program's files. It is asked when a session opens, at each turn and slash command, and every few seconds within a turn. If it fails, so does the turn, since the files may hold guards. */
  "translators": {
    data: {
      /** It is asked only where one of these exists. A relative path is looked for from the session's directory up to the root of its repository. A path may also start with `~`, `$DSHD_HOME` or another variable. */
      paths: string[];
    };
    input: Survey;
    output: Translation;
    progress: never;
  };
  /** Tells what became of the user's files that a plugin reads by itself. Its handler is called in a scope that has a session's data and no log. */
  "parts": {
    data: object;
    input: null;
    output: Part[];
    progress: never;
  };
  /** Instructions that the model loads when it needs them. It has no handler. A skill in a file wins over one of the same name here. */
  "skills": {
    data: {
      /** When to use it. The model sees this up front. */
      description: string;
      text: string;
    };
    input: null;
    output: void;
    progress: never;
  };
  /** Honours further keys of a skill's front matter. Its handler is called only for a skill that has one of them: first with no `start`, and then with one if the skill does start. */
  "skill-keys": {
    data: {
      /** Letter case, `-` and `_` make no difference. */
      keys?: string[];
    };
    input: KeysUse;
    output: KeysAnswer;
    progress: never;
  };
  /** A search provider. Its handler is called in the session's scope. It fails with `UNAVAILABLE` if it is not set up, saying how to do that, and the next provider is tried. */
  "searchers": {
    data: object;
    input: WebQuery;
    output: WebHit[];
    progress: never;
  };
}

export type Initialized = {
  /** The version of the wire that the plugin speaks. Left out, it is the daemon's. */
  protocol?: number;
};

export type Reason =
  | "disabled" | "removed"
  /** The daemon is stopping. */
  | "stop"
  /** A new process takes over. */
  | "reload"
  /** Something that it injects is going. */
  | "dependency"
  /** It is lazy, and has long been unused. */
  | "idle";

export type Mode =
  /** Listeners are told, and not waited for. */
  | "emit"
  /** All listeners run at once, and are waited for. */
  | "parallel"
  /** Listeners run in order, and the first answer other than null ends it. */
  | "serial"
  /** Each listener wraps the rest, and the emitter's own action is innermost. */
  | "waterfall";

export type Id =
  | number
  | string;

export type Dispatched = {
  /** If nobody listens to a waterfall, the emitter runs its action unasked. */
  heard: boolean;
  /** The answer of a serial event or a waterfall. */
  result?: unknown;
};

/** Something that a plugin adds, and that the daemon takes away when the plugin goes. The fourth kind, a child entry, is added with `entry/mount`. */
export type Effect =
  | { provide: string }
  | { contribute: { point: string; item: Contribution } }
  | { listen: Listener };

export type Contribution = { name: string; [key: string]: unknown };

export type Listener = {
  event: string;
  /** Tells a plugin's listeners apart. It is sent back with each event. */
  name?: string;
  /** Higher runs first, and so further out in a waterfall. Equals run in config order. */
  priority?: number;
  /** The event fails if this listener fails or is absent. Other listeners are skipped. */
  guard?: boolean;
  /** The fields of a waterfall's payload that it may change. */
  writes?: string[];
  /** How long it may take, not counting `next` and waits for the user. 0 is no limit. The default is the daemon's `listener_ms`. */
  timeoutMs?: number;
};

/** One `[plugins.ID]` table of a config file. */
export type EntryConfig = {
  /** A built-in or installed plugin. The default is the entry's id. */
  use?: string;
  /** A plugin's folder or file. */
  path?: string;
  disabled?: boolean;
  /** Overrides the manifest's `lazy`. */
  lazy?: boolean;
  config?: { [key: string]: unknown };
};

/** The terms of a plugin that the user has not vouched for. It adds only new names, and its listeners can neither skip nor follow a guard. */
export type Untrusted = {
  /** A program and its arguments, put before the plugin's command whenever that is run. */
  wrapper: string[];
  /** Patterns for the methods that it may call, such as `fs.*`. It needs none to log, to pass a waterfall on, or to add and remove its own effects. */
  grants: string[];
  /** Patterns for the keys that `scope/data` gives it. Left out, none. */
  data?: string[];
  /** Patterns for the events that it may listen to. Left out, any. */
  events?: string[];
  /** Patterns for the points that it may contribute to. Left out, any, though the input of some holds keys. */
  points?: string[];
};

export type Contributed = { name: string; entry: string; data: unknown };

/** Binds a scope to one on another path. That scope's guards apply in it too, and it closes when that scope does. */
export type Tie = {
  scope: string;
  /** Services that are looked up from that scope instead. */
  services: string[];
};

export type ScopeInfo = { name: string; parent?: string };

export type Settled = {
  /** False if the deadline passed first. */
  settled: boolean;
  /** As in `_meta`. */
  revision: number;
};

export type PresetInfo = { name: string; description: string };

export type EntryStatus = {
  id: string;
  /** The plugin's name. */
  plugin: string;
  scope: string;
  state: State;
  /** Why it is not active, or why its newest version is not the one that serves. */
  reason?: string | null;
  pid?: number | null;
  restarts: number;
  /** A new version is loading beside the one that serves. */
  reloading: boolean;
  /** Its newest version proved broken, and an older one stands in. */
  rejected: boolean;
  /** The proportional set size of its process, in bytes. */
  memory?: number;
  provides: string[];
  inject: string[];
  optional: string[];
  listens: Listener[];
  /** The names of its contributions, by point. */
  contributes: { [key: string]: string[] };
};

export type State =
  | "disabled" | "loading" | "active" | "unloading"
  /** It waits for something: a service, or the time to restart. */
  | "pending"
  /** Lazy, and without a process. Its manifest's effects are visible. */
  | "idle"
  /** It stays so until an edit or `plugin/reload`. */
  | "failed";

export type EntryDetails = {
  status: EntryStatus;
  manifest: Manifest;
  /** Its folder or file. A built-in plugin has none. */
  path?: string;
};

/** A plugin's `plugin.toml`, or what its program prints as JSON when it is run with `--manifest`. */
export type Manifest = {
  name?: string;
  description?: string;
  /** The program and its arguments, run in the plugin's folder. */
  command?: string[];
  /** The rest of the manifest is what `command` prints when it is run with `--manifest`. */
  introspect?: boolean;
  /** The services that it answers. */
  provides?: string[];
  /** Services that must be there before it is activated. */
  inject?: string[];
  /** Services that it may call, which are looked up at each call. */
  optional?: string[];
  /** Entries or services that are activated first, if they are there, and that outlast it at a stop. */
  after?: string[];
  /** A restart loses nothing that callers rely on, so dependents stay active through it. */
  seamless?: boolean;
  /** Two of it must never be active at once. */
  exclusive?: boolean;
  /** It has no process until it is first used. */
  lazy?: boolean;
  /** It answers pings while it has calls open. */
  concurrent?: boolean;
  /** The JSON Schema of its config, with the defaults. */
  config?: unknown;
  /** The events that it emits. */
  defines?: Definition[];
  listens?: Listener[];
  /** Its contributions, by point. */
  contributes?: { [key: string]: Contribution[] };
};

export type Definition = {
  event: string;
  mode: Mode;
  /** The JSON Schema of the payload. */
  payload?: unknown;
};

export type ConfigOfEntry = {
  /** Its `config` table in the home's `config.toml`. */
  written: { [key: string]: unknown };
  /** What its plugin gets: with the defaults and the other layers. */
  effective: { [key: string]: unknown };
  /** It changes when the entry's table in `config.toml` does, and when the daemon restarts. */
  stamp: string;
};

export type ConfigEdit = {
  /** Within the entry's table, such as `["config", "retries"]` or `["disabled"]`. */
  path: string[];
  /** Null removes it. */
  value?: unknown;
};

export type ConfigEffects = {
  /** The keys of its config that may allow more than before. `disabled` means that it had guards or restrictions. */
  widens: string[];
  /** The entries that stop with it, since they need its services. */
  stops: string[];
  /** Why an edit has no effect, or why the entry still does not run. */
  notes: string[];
};

export type Level = "info" | "warn" | "error";

export type Status = {
  pid: number;
  socket: string;
  home: string;
  profile: string;
  patches: string[];
  safeMode: boolean;
  /** The files and folders outside the home from which it loads config or code. */
  sources: string[];
  secrets?: SecretPlaces;
  release: string;
  protocol: number;
  uptimeSeconds: number;
  /** What is wrong with the config files. While there is an error, the last good tree runs. */
  problems: string[];
  /** The executable that it was started from. */
  program?: string;
  /** That file has been replaced or removed since. */
  isReplaced?: boolean;
};

/** Where the values of config keys such as `api_key` and `token` are. It holds none of the values. */
export type SecretPlaces = {
  /** Those that `${env:...}` names, or a key such as `api_key_env`. */
  variables: string[];
  /** Those that `${file:...}` names, and config files in which such a value is written out. */
  files: string[];
};

/** A call's context, which travels in `params._meta`. */
export type Meta = {
  /** Where names are looked up. The default is the parent's scope, then the caller's own. */
  scope?: string;
  /** Ties the calls of one piece of work together. The default is the parent's. */
  trace?: string;
  /** The id of the request that the sender is answering with this call. */
  parent?: Id;
  /** The calling entry, stamped by the daemon. Absent when a client of the socket calls. */
  caller?: string;
  /** Stamped by the daemon. While it stays the same, so do the scope's data, its contributions and who provides its services. */
  revision?: number;
};

/** A JSON-RPC error. Its message names the cause and, where there is one, the remedy. Any standard error converts into it, so `?` works in a handler. */
export type Error = { code: KernelCode; message: string; data?: unknown };

/** What kind of error it is. The numbers never change. Services define their own from 1000 up. */
export type KernelCode = number;

export type Listed = {
  /** As the model is shown it. */
  schema: ToolSchema;
  readOnly: boolean;
  /** To log with each `tool/call`. Absent if the tool declares none. */
  traits?: ToolTraits;
  /** The model is not shown it. It finds it with `load_tools`, and calls it through `call_tool`. */
  deferred?: boolean;
};

export type ToolSchema = { name: string; description: string; input: unknown };

/** What a tool does, what its arguments are, and how it is shown. The model sees none of it. */
export type ToolTraits = {
  kind?: ToolKind;
  /** What each argument is, by its name. */
  roles?: { [key: string]: Role };
  /** The arguments that are shown after the tool's name. An empty list shows the name alone. */
  heading?: string[];
  resultFormat?: ResultFormat;
  /** The tools whose work it does. It is available only where they all are, and their `deny` and `ask` rules apply to it. */
  standsFor?: string[];
};

/** What a tool does, as in the Agent Client Protocol. It grants nothing. */
export type ToolKind =
  | "read" | "edit" | "delete" | "move" | "search" | "think" | "fetch"
  /** It runs commands, code or agents. */
  | "execute"
  /** Also any kind that the reader does not know. */
  | "other";

/** What an argument is. */
export type Role =
  /** A line of shell. */
  | "command"
  /** The directory in which a command runs. */
  | "directory"
  /** A path, or a list of paths. */
  | "path"
  /** A URL, or a list of URLs. */
  | "url"
  /** A program, shown as code. */
  | "code"
  /** A long text, shown as Markdown. */
  | "markdown"
  /** A list of `{content, status}`, shown as a checklist. */
  | "todos"
  /** A few words about the call, shown if it has no argument of the heading. */
  | "description"
  /** Any role that the reader does not know. It is skipped. */
  | "other";

/** What the text of a successful result is. */
export type ResultFormat =
  /** Lines of the file that the call names. */
  | "file"
  /** Lines of `PATH:NUMBER:TEXT`. */
  | "matches"
  /** Plain text. Also any format that the reader does not know. */
  | "text";

export type ToolCall = {
  id: string;
  name: string;
  /** As the model wrote them, so perhaps not JSON. */
  arguments: string;
  replay?: unknown;
};

export type Executed = { result: ToolResult; value: unknown };

/** The data of `tool/result`. */
export type ToolResult = {
  /** The call's id. */
  id: string;
  content: Block[];
  detail?: unknown;
  /** Present if the call failed. */
  error?: KernelCode;
};

export type Block =
  | {
    type: "text";
    text: string;
    /** What the provider needs back with the block. Only its adapter reads it. */
    replay?: unknown;
  }
  | { type: "reasoning"; text: string; replay?: unknown }
  | Image & { type: "image" }
  | ToolCall & { type: "tool-call" };

/** It has either `data` or `id`. `images.put` turns the first into the second. */
export type Image = {
  mediaType: string;
  /** Base64. */
  data?: string;
  /** What `images.get` knows it by. */
  id?: string;
};

/** Policy. The tool runs only if every listener calls `next` and the answer is `allow`, and it runs with the arguments that came through. A change to `name`, `readOnly` or `traits` denies the call. */
export type PreExecute = {
  session?: string;
  callId: string;
  name: string;
  arguments: unknown;
  readOnly: boolean;
  /** The tool's, with the defaults filled in. */
  traits?: ToolTraits;
  /** A listener writes this when the user has allowed the call a wider permission. Without it, a call that asks for more than its scope has is denied. */
  granted?: Permission;
  /** A listener writes this to have `approval` ask the user, and it says why. `approval` takes it out once the user agrees. A call that still has it at the end is denied. */
  ask?: string;
  /** A listener writes this when the user has allowed the call's `sandbox_allow`. Each item of that is a key, and the tool gets the value in its place: a real path, or null to leave out one that is not needed. A call with an item that is not here is denied. */
  grantedExceptions?: { [key: string]: string | null };
  /** A listener writes this when the sandbox allows the call as it is. The tool then gets no `sandbox_permissions`. */
  staysConfined?: boolean;
};

/** What the model's tools may change, from the narrowest to the widest. */
export type Permission =
  | "read-only" | "full"
  /** The session's directory and a temp directory. */
  | "workspace-write";

export type Verdict =
  | { action: "allow" }
  /** The model is told the reason. */
  | { action: "deny"; reason: string };

/** What a tool's handler gives. It may also fail: the model is then told the error's message. */
export type Output = {
  /** For programs. It is not logged. */
  value?: unknown;
  /** For the model. Left out, it is the value as text. */
  content?: Block[];
  /** For frontends and plugins. It is logged, and the model does not see it. Its field `diff` is shown as a unified diff of the file at the absolute `path`. */
  detail?: unknown;
  /** Present if the call failed. */
  error?: KernelCode;
};

/** A tool's contract. */
export type Tool = {
  description?: string;
  /** With many tools, the model gets an index by category. A tool that has none is always shown whole. */
  category?: string;
  /** The JSON Schema of its arguments. */
  input?: unknown;
  /** The JSON Schema of its value. */
  output?: unknown;
  /** The codes that it fails with. */
  errors?: KernelCode[];
  /** Left out, the `tools` service's default. 0 for a tool that keeps its own time. */
  timeoutMs?: number;
  /** Arguments that are shown to the model. */
  examples?: unknown[];
  /** It has no side effects, so it may run beside others, and again after a crash. */
  readOnly?: boolean;
  /** It is listed only for the models whose `PROVIDER/MODEL` matches one of these patterns, and then in place of the tools that it stands for. Left out, it is listed for all. */
  models?: string[];
  kind?: ToolKind;
  /** What each argument is, by its name. */
  roles?: { [key: string]: Role };
  /** The arguments that are shown after the tool's name. An empty list shows the name alone. */
  heading?: string[];
  resultFormat?: ResultFormat;
  /** The tools whose work it does. It is available only where they all are, and their `deny` and `ask` rules apply to it. */
  standsFor?: string[];
};

/** What a tool's handler takes. */
export type Invocation = {
  callId: string;
  /** Checked against the tool's schema. */
  arguments: unknown;
  /** A program reads the value, and would not notice a cut. Give all of it, or fail with `LIMIT`. */
  whole?: boolean;
};

export type Model = {
  /** `PROVIDER/MODEL`. */
  name: string;
  /** In tokens, if it is known. */
  contextWindow?: number;
  /** False if it is known to take none. */
  images: boolean;
  /** Absent if it is not known. A very long prompt may cost more. */
  price?: Price;
};

/** For a million tokens. The built-in prices are in US dollars. */
export type Price = {
  input: number;
  output: number;
  /** For input that is read from the provider's cache. */
  cached: number;
};

export type CheckedChoice = {
  /** The effort as it is to be stored. It is empty for `default`. */
  effort?: string;
  /** For the user: why a value that is accepted looks wrong. */
  doubts?: string[];
  /** For the user: why nothing is known of the model's name. */
  unchecked?: string;
};

export type ModelAccess = {
  /** The scheme, host and port of its server. */
  origin?: string;
  /** Where its key is: `$NAME`, a file's path, or a key of config. Absent if none is sent. */
  keySource?: string;
};

export type Reply = {
  content: Block[];
  /** `PROVIDER/MODEL`. An adapter may leave it for `llm` to fill in. */
  model?: string;
  stop?: Stop;
  usage?: Usage;
};

export type Stop =
  | "refusal"
  /** The model finished, with or without calls. */
  | "end"
  /** It was cut at the limit of output tokens. */
  | "length"
  /** Its turn was cancelled. It has the text and the reasoning that had come, and no calls. */
  | "stopped"
  /** It was cut where it passed what the log takes. It has text and reasoning, and no calls. */
  | "oversized";

export type Usage = {
  /** All input tokens, cached ones too. */
  input?: number;
  /** The input tokens that were read from the provider's cache. */
  cached?: number;
  /** The input tokens that were written to it, where that has a price of its own. */
  cacheWritten?: number;
  /** All output tokens, reasoning too. */
  output?: number;
  /** In the currency of the model's `price`, if it has one. `llm` fills it in. */
  cost?: number;
};

/** A piece of a reply. */
export type Delta =
  | { text: string }
  | { reasoning: string }
  /** A piece of a call's arguments, to show progress. An adapter need not send any, and a short call has none. */
  | {
    call: {
      /** It tells the calls of one reply apart. */
      index: number;
      name: string;
      arguments: string;
    };
  };

/** A request outside the model's history, as for a title or a summary. Append it, give its position to `llm.stream`, and log the answer as `side/reply`. */
export type SideRequest = {
  /** Such as `title` or `summary`. */
  purpose: string;
  header: Header;
  /** This part of the history comes first. */
  history?: Places;
  messages: Message[];
};

/** All of a request but its messages. */
export type Header = {
  /** `PROVIDER/MODEL`. */
  model: string;
  system: string;
  tools: ToolSchema[];
  /** How hard the model thinks: `off`, or one of its provider's levels. */
  effort?: string;
  temperature?: number;
  maxTokens?: number;
  /** Absent until this model's server has refused a request of the session. */
  repairs?: Repairs;
};

/** What an adapter changes in a request, because the server refused it as it was. */
export type Repairs = {
  /** The user and the model take turns, and no message of the user directly follows a tool's result. */
  strictRoles?: boolean;
  /** The system prompt is sent as the start of the user's first message. */
  withoutSystem?: boolean;
  /** Each tool's schema is cut down to the keywords that every server takes. */
  plainSchemas?: boolean;
  /** These tools are left out. */
  withoutTools?: string[];
  /** No earlier reasoning or replay data is sent. */
  withoutReasoning?: boolean;
  /** The most output tokens that the server takes. The header's `max_tokens` is already within it. */
  outputLimit?: number;
};

/** A range of the history, with both its ends. A message's place is the position of the event that logged it, so places never go down along the history, and stay put when others are replaced. */
export type Places = { from: number; to: number };

/** One message of the model's history. */
export type Message =
  | { role: "user"; content: Block[] }
  | {
    role: "assistant";
    content: Block[];
    /** The `PROVIDER/MODEL` that wrote it. Replay data is sent back to that model alone. */
    model: string;
  }
  /** The result of one call. It follows the assistant message that made the call. */
  | { role: "tool"; callId: string; content: Block[]; isError: boolean };

export type Listing = {
  provider: string;
  models: Model[];
  /** Why the server's own list is missing. */
  error?: string;
  errorCode?: KernelCode;
};

/** How to reach a model. It holds secrets, so it must never be logged. */
export type Endpoint = {
  provider?: string;
  baseUrl?: string;
  apiKey?: string;
  headers?: { [key: string]: string };
  /** As in the session's `HTTPS_PROXY` or its kin, and its `NO_PROXY`. */
  proxy?: string;
  noProxy?: string;
  /** How long the server may be silent, and how long a whole reply may take. */
  idleMs?: number;
  deadlineMs?: number;
  /** An adapter that holds more of a reply than this gives up, with `OVERSIZED`. */
  replyBytes?: number;
  /** If false, placeholders are sent for images. */
  images?: boolean;
  /** These two are for a header that has none. */
  maxTokens?: number;
  effort?: string;
  /** Fields to lay over those of each request. A null takes one out. */
  body?: { [key: string]: unknown };
  /** How this server differs from others of its format. Only the adapter reads it. */
  options?: { [key: string]: unknown };
  /** The model's window, and the most that it can write in one reply, in tokens, if they are known. */
  contextWindow?: number;
  outputLimit?: number;
  /** Absent if it is not known how the model reasons. */
  reasoning?: Reasoning;
};

/** How a model's reasoning is controlled. */
export type Reasoning = {
  kind: ReasoningKind;
  /** Whether the server takes a request that turns it off. */
  optional: boolean;
  /** The levels of effort that it takes, lowest first, without `off`. Empty if they are not known. */
  efforts?: string[];
};

export type ReasoningKind =
  /** The model does not reason, and its server may refuse any field about reasoning. */
  | "none"
  /** By a level of effort. */
  | "effort"
  /** The model decides how much, within a level of effort. */
  | "adaptive"
  /** By a budget of tokens. */
  | "budget"
  /** It is on or off, and has no levels. */
  | "switch";

export type Wire = {
  body: string;
  /** Why it may differ from what was sent. */
  warning?: string;
};

/** Asks an adapter for one reply. It gets the messages from `sessions.history`, and never retries. */
export type Generate = {
  session: string;
  position: number;
  /** The model's name at its provider. */
  model: string;
  endpoint: Endpoint;
  /** Present for a side request. */
  purpose?: string;
};

export type Served = {
  /** The model's name at its provider. */
  model: string;
  contextWindow?: number;
  /** Its other names. `*` stands for any text. */
  aliases?: string[];
};

export type Summary = {
  id: string;
  cwd: string;
  /** Milliseconds since 1970. */
  created: number;
  updated: number;
  /** Until one is given, the start of the first input. While no input has had text, it is `(image)`. */
  title?: string;
  archived: boolean;
  parent?: string;
  forkedFrom?: ForkPoint;
  /** Why it cannot be opened. */
  damage?: string;
};

export type ForkPoint = { session: string; position: number };

export type SessionChanges = { changed: Summary[]; deleted: string[] };

/** An event that is yet to be appended. */
export type NewEvent = {
  type: string;
  data: unknown;
  /** If the log has an event with this key, this one is not appended. */
  key?: string;
};

export type Appended = {
  /** The position of the last of these events, also if it was logged before. */
  seq: number;
  state?: SessionsState;
};

/** Where a session stands. It follows from the log alone, so any process can pick the work up. */
export type SessionsState = {
  /** The position of the last event. */
  seq: number;
  /** The position for the model's next request: that of the last event that changed what it sees. */
  position: number;
  cwd: string;
  parent?: string;
  /** Absent until a `session/titled`. */
  title?: string;
  settings: Settings;
  /** How many turns and steps have started. */
  turns: number;
  steps: number;
  inbox: Input[];
  /** The position of the `request/header` in force. */
  header?: number;
  turn?: OpenTurn;
  /** How the last turn ended. Absent while one is open. */
  ended?: TurnEnd;
  size: Size;
  /** The changing sections of the prompt, by name: the BLAKE3, in hex, of the last text that the header or the history has for each. */
  facts: { [key: string]: string };
  /** How often the history has lost more than parts of results, as by a compaction or a rewind. */
  losses: number;
};

/** The user's choices. Each field that is present replaces the earlier one. */
export type Settings = {
  /** As the user named it. */
  model?: string;
  effort?: string;
  preset?: string;
  permission?: Permission;
  /** The ssh host on which the session's files and commands are. */
  remote?: string;
  /** Entries of this session alone, such as plan mode's. They are mounted in its scope before any turn, also after a restart. Each replaces the earlier one of its id. Subagents inherit none. */
  plugins?: { [key: string]: EntryConfig };
  /** The agent type that it runs as. Subagents do not inherit it. */
  agentType?: ActiveAgentType;
  /** These add to the earlier ones. Only one with a name can be replaced. Subagents inherit them. */
  limits?: Limits[];
  /** Takes the place of the system prompt's first section. It has no `{{variables}}`. Subagents do not inherit it. */
  systemPrompt?: string;
  /** Follows the system prompt's fixed sections. It has no `{{variables}}`. Subagents inherit it. */
  appendSystemPrompt?: string;
};

/** The agent type that a session runs as. */
export type ActiveAgentType = {
  name?: string;
  /** These two are as in `AgentType`. */
  prompt?: string;
  maxSteps?: number;
};

/** What a session and all its subagents may use. Each item is a name with `*` and `?`, in any letter case. */
export type Limits = {
  /** In a session's settings, it replaces the earlier one of this name. A subagent cannot replace its parent's. */
  name?: string;
  /** Left out, all tools. */
  tools?: string[];
  hiddenTools?: string[];
  /** The agent types and presets of the subagents that it may start. The empty name is for a call that names none. */
  subagents?: string[];
  hiddenSubagents?: string[];
  /** A call that asks for a wider permission or an exception is refused, whatever the user has allowed. */
  staysConfined?: boolean;
};

/** Input in the inbox. It leaves as a `user/message`, or by `input/dropped`. */
export type Input = {
  /** Chosen by the sender, so that sending again is safe. */
  key: string;
  delivery: Delivery;
  content: Block[];
  /** The plugin that sent it. Absent for the user. */
  source?: string;
};

export type Delivery =
  /** It starts a turn of its own, after the running one. */
  | "queue"
  /** It joins the running turn at its next step, or starts a turn. */
  | "steer"
  /** It joins the next step, whenever that is, and wakes nobody. */
  | "inject";

export type OpenTurn = {
  trace: string;
  /** The key of the input that started it. */
  input: string;
  /** How many steps it has started. */
  steps: number;
  /** How often it has been resumed since its last `step/end`. */
  resumes: number;
  /** How many of its last steps in a row made the same calls and got the same results. */
  repeats: number;
  phase: Phase;
};

export type Phase =
  /** No step is open, and the model has yet to see something: the input, or tool results. */
  | { at: "due" }
  /** A step is open, and the model has not replied. */
  | { at: "requesting" }
  /** The model has replied. These calls have no result yet. With none, the step can end. */
  | { at: "calling"; calls: OpenCall[] }
  /** The last step ended with a reply that made no call. */
  | { at: "answered"; reply: string; stop?: Stop };

export type OpenCall = {
  call: ToolCall;
  /** `tool/started` is logged, so it must not be run again. */
  started: boolean;
};

export type TurnEnd = {
  turn: number;
  outcome: Outcome;
  /** The answer for the user, after `agent/reply`. */
  reply?: string;
  error?: Error;
};

export type Outcome = "completed" | "cancelled" | "failed";

/** How large the next request is. */
export type Size = {
  /** The header and the messages, as JSON. */
  bytes: number;
  /** An estimate, from what the provider has counted so far. */
  tokens: number;
  /** What the provider counted for the last reply. Absent once the history or header was replaced. */
  usage?: Usage;
  /** The part of `bytes` that `usage` covers, input and output together. */
  countedBytes: number;
  /** The largest input in the history that the model has not replied to. */
  input?: InputSize;
};

export type InputSize = { place: number; bytes: number };

export type Page = {
  events: Event[];
  /** Where the next page starts. Absent at the end of the log. */
  next?: number;
};

/** An event as it is stored. Its `data` is described by `Record`, unless a plugin made up its type. */
export type Event = {
  /** Its position in the log, from 0, with no gaps. */
  seq: number;
  type: string;
  /** Milliseconds since 1970. */
  time: number;
  data: unknown;
  /** The key that it was appended with. */
  key?: string;
};

export type Followed =
  | { event: Event }
  | { live: Live };

/** What is shown as it happens and is not logged, because the log gets the whole afterwards. */
export type Live =
  /** A piece of the reply to the last `request/start`. */
  | { delta: Delta }
  /** A piece of a running tool's output. */
  | { output: { callId: string; text: string } }
  /** The log cannot be written, so not even the turn's end is in it. `agents` keeps trying. */
  | { stalled: Error };

export type Sealed = {
  /** The header's model. */
  model: string;
  /** Present for a side request, whose deltas are not published. */
  purpose?: string;
  /** The largest event that the log takes, and so the largest reply. */
  maxEventBytes?: number;
  size?: RequestSize;
};

/** What a server has to count, if it reads all of a request. */
export type RequestSize = {
  /** The system prompt and the tools. */
  headerBytes: number;
  /** Those, and the text and calls of the messages. Reasoning is left out, since many servers drop it. */
  textBytes: number;
};

export type History = {
  /** Present when the history starts afresh: drop what was kept. */
  header?: Header;
  /** The messages to add. */
  messages: Message[];
  /** The place of each. See `history/replaced`. */
  places: number[];
  cursor: unknown;
  /** The answer is bounded in bytes, and there is more: ask again with `cursor`. */
  more: boolean;
};

export type ModelRequest = { position: number; digest: string; header: Header; messages: Message[] };

export type Verified = {
  events: number;
  requests: number;
  /** The positions of the `request/start` events whose digest differs. Empty if all is well. */
  mismatches: number[];
  /** The requests that do not extend the one before. */
  breaks: PrefixBreak[];
};

export type PrefixBreak = {
  /** The position of the `request/start`. */
  seq: number;
  /** The reasons of the replacements since the request before, `rewind`, or the header's changed fields. */
  causes: string[];
};

export type Workplace = { cwd: string; remote?: string };

/** The built-in types of event. */
export type Record =
  | { type: "session/created"; data: SessionCreated }
  | { type: "session/settings"; data: Settings }
  | { type: "session/moved"; data: SessionMoved }
  | { type: "session/titled"; data: SessionTitled }
  | { type: "session/archived"; data: SessionArchived }
  | { type: "session/notice"; data: Notice }
  | { type: "input/queued"; data: Input }
  | { type: "input/dropped"; data: InputDropped }
  | { type: "turn/start"; data: TurnStart }
  | { type: "turn/resumed"; data: TurnResumed }
  | { type: "step/start"; data: StepStart }
  | { type: "user/message"; data: UserMessage }
  | { type: "request/header"; data: RequestHeader }
  | { type: "request/start"; data: RequestStart }
  | { type: "request/route"; data: RequestRoute }
  | { type: "request/failed"; data: RequestFailed }
  | { type: "assistant/message"; data: Reply }
  | { type: "tool/call"; data: LoggedCall }
  | { type: "tool/started"; data: ToolStarted }
  | { type: "tool/result"; data: ToolResult }
  | { type: "step/end"; data: StepEnd }
  | { type: "turn/end"; data: TurnEnd }
  | { type: "history/replaced"; data: HistoryReplaced }
  | { type: "history/rewound"; data: HistoryRewound }
  | { type: "context/kept"; data: Kept }
  | { type: "side/request"; data: SideRequest }
  | { type: "side/reply"; data: SideReply }
  | { type: "nested/call"; data: NestedCall }
  | { type: "nested/result"; data: NestedResult }
  | { type: "todo/written"; data: Todos }
  | { type: "goal/changed"; data: Goal }
  | { type: "subagent/started"; data: Delegate }
  | { type: "subagent/ended"; data: SubagentEnded };

/** The first event of every log. */
export type SessionCreated = {
  format: number;
  id: string;
  cwd: string;
  /** The session whose subagent this is. */
  parent?: string;
  /** The events up to that position are copies, so the two logs are independent. */
  forkedFrom?: ForkPoint;
};

/** The session was opened in another directory. */
export type SessionMoved = { cwd: string };

export type SessionTitled = {
  title: string;
  /** The plugin that made it up. Absent for the user, whose title no plugin's replaces. */
  source?: string;
};

export type SessionArchived = { archived: boolean };

/** Something that a plugin tells the user. Frontends show it, and the model does not see it. */
export type Notice = { text: string };

export type InputDropped = { key: string; reason: string };

export type TurnStart = {
  /** From 1. */
  turn: number;
  /** The trace id of the turn's calls. */
  trace: string;
  /** The key of the input that woke the agent. */
  input: string;
};

/** The turn was picked up from the log after a fault. */
export type TurnResumed = { cause: string };

export type StepStart = {
  /** From 1, counted through the whole session. */
  step: number;
};

/** It is refused while a call waits for its result. Input that is injected waits instead. */
export type UserMessage = {
  content: Block[];
  /** The plugin that wrote it. Absent for the user. */
  source?: string;
  /** The key of the input that it takes out of the inbox. */
  input?: string;
  /** The name of the changing section of the prompt whose new text this is. */
  fact?: string;
};

/** The model, prompt and tools of the requests from here on. Any but the first breaks the prefix. */
export type RequestHeader = {
  header: Header;
  /** The fields that differ from the header before. */
  changed: string[];
  /** The changing sections of the prompt, by name, as its system prompt has them. */
  facts?: { [key: string]: string };
  /** Absent unless a failure has changed the header for one turn. */
  forTurn?: ForTurn;
};

/** The parts of a header that the loop keeps until its turn ends, or the user chooses a model. */
export type ForTurn = {
  turn: number;
  /** The `model` of the session's settings at that time. */
  setting?: string;
  /** The header's model is a fallback for this one. */
  insteadOf?: string;
  /** A limit of output tokens. It also ends when room is made. */
  maxTokens?: number;
};

/** One attempt at a model request. The log is synced up to here before it is sent. */
export type RequestStart = {
  /** The request is made of the events up to and including this one. */
  position: number;
  /** Of the header and the history at that position. */
  digest: string;
  /** From 1. */
  attempt: number;
  /** Present for a side request. */
  purpose?: string;
};

/** How the requests from `position` on are written for their server. `llm.wire` rebuilds their bodies from it. */
export type RequestRoute = {
  /** The session that sent them. In a fork's copy it is another than the log's. */
  session: string;
  position: number;
  adapter: string;
  /** The model's name at its provider. */
  model: string;
  /** Only what shapes a body: no address, no header and no key. */
  endpoint: Endpoint;
  /** The release of dshd. */
  version: string;
};

export type RequestFailed = {
  error: Error;
  /** Absent when no further attempt follows. */
  retryInMs?: number;
  /** Present for a side request. */
  purpose?: string;
};

/** A call, with what a frontend needs to show it. The model's history has its own copy, without the traits. */
export type LoggedCall = {
  id: string;
  name: string;
  /** As the model wrote them, so perhaps not JSON. */
  arguments: string;
  replay?: unknown;
  /** Absent if the tool declared none. */
  traits?: ToolTraits;
};

/** The call has passed policy and may have side effects from here on, so it is never run again: a second `tool/started` for an open call is refused. */
export type ToolStarted = {
  id: string;
  /** The final arguments, if a listener changed the model's. */
  arguments?: unknown;
};

export type StepEnd = { step: number };

/** Changes what the model sees from here on, as pruning and compaction do. It is refused if it would part a call from its result. */
export type HistoryReplaced = {
  /** Such as `pruning` or `compaction`. */
  reason: string;
  edits: Edit[];
};

export type Edit = {
  range: Places;
  /** They all get the place `range.from`. */
  messages: Message[];
};

/** The history is again what it was at a position. Rewinding to the position before this event undoes it. It is refused while a step is open. */
export type HistoryRewound = { position: number };

/** A text that the model has been given and that the work stands on. Making room keeps it word for word, as far as the window allows. The event itself adds nothing to the history. */
export type Kept = {
  /** What the model is told that it is, such as `the todo list`. It replaces the last text of this name. */
  name: string;
  /** An empty one ends the keeping. */
  text: string;
  /** How the model gets it back, if there is no room for it. */
  remedy?: string;
};

export type SideReply = {
  /** The position of the `side/request`. */
  request: number;
  reply: Reply;
};

/** A call that a running tool made, as a program does. The model's history has neither it nor its result. */
export type NestedCall = {
  /** The id of the call that made it. */
  parent: string;
  call: LoggedCall;
};

export type NestedResult = { parent: string; result: ToolResult };

/** The data of `todo/written`. It replaces the list. */
export type Todos = { todos: Todo[] };

export type Todo = { content: string; status: TodoStatus };

export type TodoStatus = "pending" | "in_progress" | "completed";

/** The data of `goal/changed`. It replaces the session's goal. */
export type Goal = {
  objective: string;
  status: GoalStatus;
  /** How often the agent has been sent back to it. */
  rounds: number;
  maxRounds: number;
};

export type GoalStatus =
  | "active" | "paused" | "complete" | "out-of-rounds"
  /** The agent needs the user. */
  | "blocked";

/** Gives a subagent a task, and waits until it has ended. Cancelling the call cancels the task. If the parent has its full number of subagents at work, the call waits for a place. Also the data of `subagent/started` in the parent's log, where `subagent` is always present. */
export type Delegate = {
  /** Unique in the parent's session. A repeated call joins the task of the first. */
  key: string;
  /** A few words, for the user. */
  description: string;
  prompt: string;
  /** An earlier subagent, which keeps its history. Left out, a new one is made. */
  subagent?: string;
  /** A new subagent starts with the parent's history. */
  fork?: boolean;
  /** For a new subagent: an agent type, or a preset in place of the parent's. */
  preset?: string;
  /** A model's name or an alias, in place of the agent type's or the parent's. */
  model?: string;
  /** Answer at once. The parent gets the result as a message, and no place is waited for. */
  background?: boolean;
  /** The tool call that asks. */
  callId?: string;
  /** For a new subagent. These two only narrow what it would have without them. */
  permission?: Permission;
  limits?: Limits;
};

/** The data of `subagent/ended`, in the parent's log. */
export type SubagentEnded = {
  /** That of the `subagent/started`. */
  key: string;
  subagent: string;
  outcome: Outcome;
  reply?: string;
  error?: Error;
};

export type Opened = {
  session: string;
  /** Follow from here to see all that comes of this call, and of later ones. */
  next: number;
  /** The session had a log and was not open, so whatever is unfinished there goes on for this caller. */
  resumed?: boolean;
};

/** With both lists empty, the change widens nothing. */
export type PresetWidening = {
  /** The new tools that fetch or have side effects, unless the old preset has a tool of the same kind. */
  tools: string[];
  /** The entries of either preset that guard or confine calls, by their full ids. What the old one's forbid is no longer forbidden, and the new one's can lift a restriction. */
  guards: string[];
};

export type LiveAgent = {
  session: string;
  parent?: string;
  running: boolean;
  /** A client such as `dshd run` has tied its work to itself, with `agents.own`. */
  isOwned?: boolean;
};

/** What is under way, and would end if its session were closed or the daemon stopped. */
export type ListWork = {
  /** That session and its subagents. Left out, all open sessions. */
  session?: string;
};

export type Work = {
  session: string;
  /** Such as `turn`, `subagent`, `job` or `terminal`. */
  kind: string;
  /** For a turn or a subagent, its session's. */
  id: string;
  /** A title or a command. It may be the model's words. */
  description?: string;
};

export type Owned = object;

/** What became of the work that was under way. */
export type Left = { ended: Work[]; kept: Work[] };

export type RunningTurn = {
  session: string;
  title?: string;
  cwd: string;
  /** Milliseconds since 1970. */
  started: number;
  /** The title of the oldest question that waits for the user. It may be the model's words. */
  question?: string;
};

export type Finished = {
  /** The answer for the user. */
  reply: string;
};

export type ActiveCall = { session: string; callId: string };

export type Admission =
  /** These become the step's `user/message` events. */
  | { action: "accept"; input: Input[] }
  /** The input is dropped, and the turn fails with the reason. */
  | { action: "reject"; reason: string };

/** There is enough room now. */
export type Relieved = object;

export type Refused = {
  /** For the user. */
  reason: string;
};

/** Sends the request again, as the log has it now. */
export type Retry = {
  /** The listener limits its own retries, so this one does not count towards the loop's `max_repairs`. */
  bounded?: boolean;
};

/** Keeps the turn going, with a message for the model. */
export type Continue = { content: Block[] };

/** The data of a session's scope. Secrets are in it, so it is held in memory only. */
export type SessionData = {
  session: string;
  cwd: string;
  /** The environment of the client that opened it. */
  env: { [key: string]: string };
  /** The one in force. A subagent's is never wider than its parent's. */
  permission?: Permission;
  preset?: string;
  /** As in the settings. */
  remote?: string;
  plugins?: { [key: string]: EntryConfig };
  /** The sessions that it is a subagent of: the user's own first, its parent last. */
  ancestors?: string[];
  /** These four are as in the settings. */
  agentType?: ActiveAgentType;
  limits?: Limits[];
  systemPrompt?: string;
  appendSystemPrompt?: string;
};

/** Joins the sections that the call's scope sees. */
export type Build = { session: string };

export type Prompt = {
  text?: string;
  /** The changing sections, by name. */
  facts?: { [key: string]: string };
  /** The appended sections, by name. */
  appended?: { [key: string]: string };
};

export type SectionText = { name: string; text: string };

/** A kind of subagent. It has no handler. A subagent keeps what its agent type was at its start. */
export type AgentType = {
  /** When to use it. With none, the model is not told of the agent type, which still works by name. */
  description?: string;
  /** Takes the place of the system prompt's first section. It has no `{{variables}}`. */
  prompt?: string;
  limits?: Limits;
  /** A model's name, or an alias of the config of `subagents`. If no provider has it, the parent's is used. */
  model?: string;
  effort?: string;
  /** It only narrows the parent's. */
  permission?: Permission;
  /** The most steps for one task. */
  maxSteps?: number;
  /** The subagent tools always start it in the background. */
  background?: boolean;
  /** For the subagent's scope. They are logged, and their guards apply to its own subagents too. */
  entries?: { [key: string]: EntryConfig };
};

export type ReadAgentType = { name: string };

/** All of its text may be the model's, so a frontend shows it as text. */
export type Question = {
  /** The question itself, in a sentence. */
  title?: string;
  /** What the user needs to see in order to answer. A frontend shows all of it. */
  exhibits?: Exhibit[];
  choices?: Choice[];
  /** More than one choice may be picked. */
  multiple?: boolean;
  /** The user may type an answer, in place of a choice or beside it. */
  freeText?: boolean;
  /** The tool call that it is about. */
  callId?: string;
};

export type Exhibit = { format: ExhibitFormat; text: string };

export type ExhibitFormat =
  | "text" | "markdown"
  /** A shell command. */
  | "command"
  /** A unified diff. */
  | "diff"
  /** A program or JSON. */
  | "code";

export type Choice = {
  id: string;
  label: string;
  description?: string;
  /** The user who picks it may add a note, which is the answer's `text`. */
  note?: boolean;
};

/** With neither choice nor text, the user dismissed the question. */
export type Answer = {
  /** The ids of the choices. */
  chosen?: string[];
  text?: string;
};

/** Also the data of the log's `approval/asked`. */
export type OpenQuestion = {
  /** The same when the question is asked again after a fault. */
  id: string;
  /** The session that asks, which may be a subagent of the attached one. */
  session: string;
  /** The entry that asks. */
  asker?: string;
  question: Question;
};

export type ReviewSpan =
  | { kind: "turn"; turn: number }
  | { kind: "session" }
  /** The work tree, from where `HEAD` parted from `base`. With `HEAD`, that is all that is not committed. Left out, it is the repository's main branch. */
  | { kind: "branch"; base?: string };

export type ReviewList = {
  files?: ReviewFile[];
  /** The first few paths that the agent changed and no snapshot has, since they are ignored or too large. */
  unsaved?: string[];
  unsavedCount?: number;
  /** Of a branch: what it is compared with. Absent if the directory is in no repository. */
  base?: string;
  /** Of a branch: the commit that it starts from. Absent before the first commit. */
  commit?: string;
  /** Of a branch: the repository's newest branches. */
  branches?: string[];
  /** For the user: what else it lacks. */
  notes?: string[];
};

export type ReviewFile = {
  /** Of a file that was renamed, the new one. */
  path: string;
  oldPath?: string;
  change: FileChange;
  old?: ReviewSide;
  new?: ReviewSide;
  /** In lines. They are absent if the content is withheld, and for the later files of a very large change. */
  added?: number;
  removed?: number;
  withheld?: Withheld;
  /** It changes when either side does. */
  stamp: string;
};

export type FileChange =
  | "added" | "deleted" | "renamed"
  /** Also any kind that the reader does not know. */
  | "modified";

/** A file before or after the change. */
export type ReviewSide = {
  place: SidePlace;
  /** In a snapshot or a revert, the BLAKE3 of the content, in hex. Empty if the file may hold secrets. */
  id: string;
  /** The kind and the permissions, as in `stat` and git: 0o100644 is a file, and 0o120000 a symlink. */
  mode: number;
};

export type SidePlace =
  | "snapshot" | "commit"
  /** The file as it is. */
  | "disk"
  /** What a revert made of it. */
  | "revert";

export type Withheld =
  | "binary" | "too-large"
  /** It may hold secrets. */
  | "secret";

export type WantedDiff = {
  file: ReviewFile;
  /** Left out, 500. */
  maxLines?: number;
  /** Unchanged lines to give too, by their old numbers. */
  context?: LineSpan[];
  /** The `lines` of comments. They are looked for, and given too. */
  quotes?: ReviewLine[][];
};

export type LineSpan = {
  /** From 1. */
  from: number;
  count: number;
};

/** An added line has no `old` number, and a removed line no `new` one. */
export type ReviewLine = {
  old?: number;
  new?: number;
  /** Without its end. It has U+FFFD for what is not UTF-8. */
  text: string;
  /** The changed words: each start and end in `text`, in UTF-16 units. */
  marks?: number[][];
  /** How many bytes of a long line are left out. */
  cut?: number;
  /** Only of a changed line whose end differs from that of others. */
  end?: LineEnding;
};

export type LineEnding = "crlf" | "missing";

export type ReviewDiff = {
  hunks: ReviewHunk[];
  /** The unchanged lines after the last hunk, by their old numbers. */
  hidden?: LineSpan;
  /** How many lines `maxLines` has left out. */
  more: number;
  added: number;
  removed: number;
  /** Where each of `quotes` is now. Null if those lines have changed. */
  quotes: (QuotedLines | null)[];
  /** Names the bytes that were compared, for `changes.revert`. */
  digest?: string;
  withheld?: Withheld;
  /** Why it could not be read. */
  problem?: string;
};

export type ReviewHunk = {
  /** The unchanged lines before it, by their old numbers. */
  hidden?: LineSpan;
  /** The last line before it that looks like the start of a function or a section. */
  heading?: string;
  /** Absent if it has only unchanged lines, or not all of its changes. */
  range?: HunkRange;
  lines: ReviewLine[];
};

/** From a hunk's first change to its last. */
export type HunkRange = { old: LineSpan; new: LineSpan };

export type QuotedLines = {
  lines: LineSpan;
  /** The numbers are old ones, since only removed lines are quoted. */
  isOld: boolean;
};

export type AnnotatedDiff = {
  /** One for each of the first 10,000 lines. Only a line feed ends a line. */
  lines: AnnotatedLine[];
  added: number;
  removed: number;
};

export type AnnotatedLine = {
  kind: DiffLineKind;
  /** The old one of a removed line, and otherwise the new one. */
  number?: number;
  /** As in a `ReviewLine`. They count from after the line's sign. */
  marks?: number[][];
};

export type DiffLineKind =
  | "added" | "removed" | "same" | "hunk" | "meta"
  /** It names a file. */
  | "name";

export type ReviewComment = {
  path: string;
  /** As `changes.read` gave them. */
  lines: ReviewLine[];
  text: string;
};

export type ReviewMessage = {
  /** In Markdown. */
  text: string;
};

export type PastRevert = {
  key: string;
  path: string;
  /** Of a hunk: its lines before the revert. */
  lines?: LineSpan;
  digest: string;
  isUndone: boolean;
};

export type ToolRequest =
  /** The session has the tools. This comes first. */
  | { type: "ready" }
  /** The call has passed policy. Run it, and give its output to `clientTools.finish`. */
  | { type: "call"; id: string; name: string; invocation: Invocation }
  /** Nobody waits for that call any longer. */
  | { type: "cancel"; id: string };

export type ListedCommand = {
  /** Without the slash. */
  name: string;
  description: string;
  usage?: string;
};

export type CommandOutcome = {
  /** The frontend shows it to the user. The model does not see it. */
  text?: string;
  /** The text is a unified diff. */
  isDiff?: boolean;
  /** The text is Markdown. Otherwise it is plain, and its lines and columns are kept. */
  isMarkdown?: boolean;
  /** `commands` logs the text as `command/result`, so that it is shown again later. A frontend that follows the log shows it from there. */
  isLogged?: boolean;
  /** The frontend sends it to the agent, as if the user had typed it. */
  prompt?: string;
  /** The frontend puts it in its composer, for the user to edit. */
  draft?: string;
  /** `commands.run` fails with it. It is for a listener, which would be skipped if it failed itself. */
  error?: Error;
};

/** What a command shows while it runs. The outcome takes the place of it all. */
export type CommandProgress =
  /** `commands` sends it before it calls a plugin's command. */
  | { started: { waitsForTurn: boolean } }
  /** A few words on what it is doing. They replace the last. */
  | { status: string }
  /** The next piece of a text in Markdown. */
  | { markdown: string }
  /** The next piece of a program's output. */
  | { output: string };

export type NamedImages = {
  images: Image[];
  /** A path and a cause, for each image that cannot be attached. */
  refused: string[];
  /** The session's model, if it is known to take no images. */
  textOnlyModel?: string;
};

/** A command as the user typed it. */
export type CommandLine = {
  session: string;
  /** Without the slash. */
  name: string;
  /** All that follows the name, trimmed. */
  arguments: string;
};

export type CommitStatus = {
  /** It changes with the repository, its `HEAD`, its branch and `programs`. */
  state: string;
  /** The top of the work tree. */
  root: string;
  /** Absent if `HEAD` is detached. */
  branch?: string;
  /** Absent before the first commit. */
  head?: string;
  /** Why no commit can be made. */
  obstacle?: CommitObstacle;
  /** At most 5,000, with the staged ones first. */
  files: CommitFile[];
  /** How many more have changed: past that limit, repositories of their own, and names that are not UTF-8. */
  leftOut: number;
  /** What the commit runs outside the sandbox. A frontend must show these. */
  programs: CommitProgram[];
};

export type CommitObstacle =
  | "no-repository" | "no-identity" | "merge" | "rebase" | "cherry-pick" | "revert" | "conflicts"
  /** A staged file's name is not UTF-8. */
  | "staged-name";

export type CommitFile = {
  /** From the top of the work tree. */
  path: string;
  change: FileChange;
  isStaged: boolean;
  /** The work tree differs from the index. */
  isUnstaged: boolean;
  /** By its name, or because the sandbox hides it. The model that drafts does not see its content. */
  looksSecret: boolean;
  /** It goes in unless the user says otherwise: what is staged or, if nothing is, all. Never a secret. */
  isSuggested: boolean;
  /** It changes with the file, and with what is staged of it. */
  version: string;
};

export type CommitProgram = {
  /** A hook's path, or a setting of git with its value. */
  name: string;
  /** It is a hook among the project's own files, which the agent can change. */
  isInWorkTree: boolean;
};

/** A file that goes in, as `commit.status` gave it. */
export type CommitChoice = {
  path: string;
  version: string;
  /** Of a partly staged file, the rest goes in too. */
  isWhole?: boolean;
};

export type CommitMade = {
  /** Abbreviated. */
  id: string;
  subject: string;
  /** What went wrong after the commit was made. */
  warning?: string;
};

export type ExportFormat =
  /** The conversation. Turns that a rewind took back are marked. */
  | "markdown"
  /** Each event of the log on a line. */
  | "jsonl";

export type ExportedFile = {
  /** A name for it, with no folder. */
  name: string;
};

export type DescribedPresets = {
  /** The one that new sessions get. It may not exist. */
  default?: string;
  presets: DescribedPreset[];
};

export type DescribedPreset = {
  name: string;
  description: string;
  /** Absent for a shipped one. */
  file?: string;
  /** Its first mistake, if it has any. */
  problem?: string;
  /** Its patterns for tools that match none now. */
  warnings: string[];
};

export type PresetTool = {
  name: string;
  description: string;
  /** As in `tools.list`. */
  deferred: boolean;
  /** The size of its schema as JSON. */
  bytes: number;
};

export type LostPreset = {
  name: string;
  /** `extensions.remove` has kept its text. */
  canRestore: boolean;
  /** To open the session with, beside another preset: read-only, and no tool that its last request lacked. */
  settings: Settings;
};

export type DescribedSkills = {
  list: SkillList;
  /** The files in the list that this service can edit. */
  editable: string[];
  /** The default preset, if it hides all skills. */
  hiddenBy?: string;
};

export type SkillList = {
  /** In the order of their precedence. */
  skills?: ListedSkill[];
  /** The files that are broken, left out or renamed. */
  problems?: Part[];
};

export type ListedSkill = {
  name: string;
  description: string;
  /** `project`, `user` or `plugin`. */
  source: string;
  file?: string;
  /** What starts it, without the slash. Absent if the user cannot. */
  command?: string;
  isForModel: boolean;
  /** Its line in the prompt's list of skills, if it has one now. */
  inPrompt?: string;
};

/** One thing that a user's file asks for. All of its text may be a stranger's. */
export type Part = {
  file: string;
  /** Such as ``the deny rule `Bash(rm:*)` ``. */
  what: string;
  status: PartStatus;
  /** How it is changed, or why it is left out. */
  reason?: string;
};

export type PartStatus =
  | "honoured" | "changed" | "left-out"
  /** It has a mistake that the user can fix. */
  | "broken";

export type ExtensionText = {
  text: string;
  digest: string;
  /** A key or a token is written in it. */
  hasSecret: boolean;
};

export type ExtensionKind = "preset" | "skill";

export type ExtensionRemoval = {
  digest: string;
  /** The files that go. A link goes without its target. */
  files: string[];
  /** The titles of the sessions that use the preset. */
  sessions: string[];
  /** How many older sessions were not looked at. */
  uncheckedSessions: number;
  /** A shipped preset of that name takes its place. */
  isReplaced: boolean;
};

export type Info = {
  path: string;
  kind: FileKind;
  size: number;
  /** Milliseconds since 1970. */
  modified: number;
};

export type FileKind =
  | "file" | "directory"
  /** A device, a socket, a pipe or a broken link. */
  | "other";

export type Place = {
  path: string;
  /** Absent if nothing is there. */
  kind?: FileKind;
  /** Whether the scope's policy lets `fs` read it. */
  readable: boolean;
  writable: boolean;
};

export type Contents = {
  path: string;
  data: Bytes;
  /** It changes when the content does. */
  version: string;
};

/** Any bytes. On the wire they are a string if they are text, and otherwise `{"base64": ...}`. */
export type Bytes =
  | string
  | { base64: string };

/** `total` is how many lines the file has. It is absent if the file is very large, and its end was not reached. */
export type Lines = { path: string; lines: Line[]; total?: number; version: string };

export type Line = { number: number; text: string; cut: boolean };

export type Expect =
  | "any" | "absent"
  | { version: string };

export type Written = { path: string; version: string };

/** Paths within the scope's directory are relative to it. */
export type Globbed = { paths: string[]; total: number; skipped?: Skipped[] };

/** What a search left out for one reason. `paths` has the first few, and a directory's ends with a slash. Only a search that found nothing gives `ignored`, `symlink`, `hidden` and `binary`. */
export type Skipped = { why: SkipReason; paths: string[]; total: number };

export type SkipReason =
  | "ignored" | "symlink" | "unreadable"
  /** The sandbox hides it. */
  | "hidden"
  /** It is binary and large. */
  | "binary"
  /** It is binary and matches. */
  | "binary-match"
  /** The search left it at a line that is too long. */
  | "long-line"
  /** The lines of context passed their limit in it. */
  | "context";

/** `context` has the lines around the matches. Paths within the scope's directory are relative to it. */
export type Grepped = {
  matches: Match[];
  total: number;
  context?: Match[];
  files?: MatchCount[];
  skipped?: Skipped[];
};

export type Match = { path: string; line: Line };

export type MatchCount = { path: string; count: number };

export type SpillFile = {
  path: string;
  /** The file reached its cap, so it has not taken all of the data. */
  capped: boolean;
};

export type Problem = {
  /** From 1. */
  line: number;
  message: string;
};

export type CheckFile = { path: string };

export type StoredImage = {
  /** With `id`, and without `data`. */
  image: Image;
  /** In pixels, as it is stored. */
  size: number[];
  /** As it was given. */
  originalSize: number[];
};

/** All sizes are in tokens. */
export type ContextUse = {
  /** `PROVIDER/MODEL`. Absent if none is set up. */
  model?: string;
  window?: number;
  /** The sum of the parts. What passes `counted` is an estimate. */
  tokens?: number;
  /** The provider's count up to the last reply. Absent before that, and after the history was replaced. */
  counted?: number;
  /** In place of `counted`: a count that is too low for so much text, and is not used. */
  doubted?: number;
  /** The size at which room is made. Absent if that is not known, or nothing would make it. */
  compactsAt?: number;
  /** In the order of `ContextKind`, without those that are empty. How `tokens` is split is an estimate. */
  parts?: ContextPart[];
  /** The largest single texts, tools and images, largest first. */
  largest?: ContextItem[];
};

export type ContextPart = {
  kind: ContextKind;
  tokens: number;
  /** By section, file, tool, server or plugin, largest first. Empty for the kinds that have no names. */
  items: ContextItem[];
};

export type ContextKind =
  | "instructions" | "user" | "replies" | "reasoning" | "results" | "images"
  /** The system prompt, but for the kinds below. */
  | "prompt"
  /** The list of skills. */
  | "skills"
  /** The definitions of tools. */
  | "tools"
  /** The tools and the instructions of MCP servers. */
  | "mcp"
  /** What a compaction has put in place of older messages. */
  | "summary"
  /** The arguments of tool calls. */
  | "calls"
  /** What plugins have told the model. Also any kind that the reader does not know. */
  | "other";

export type ContextItem = {
  kind: ContextKind;
  /** It may be the model's words. */
  name: string;
  tokens: number;
};

/** Each map has the most tokens first. */
export type SpendingReport = {
  total?: Tally;
  /** One for each of `starts`. */
  periods?: PeriodSpending[];
  /** By `PROVIDER/MODEL`. */
  models?: { [key: string]: Tally };
  /** By the directory that the session had at the time. */
  projects?: { [key: string]: Tally };
  /** The sessions that are left out, because their logs cannot be read. */
  unreadable?: string[];
};

export type Tally = {
  replies: number;
  /** How many of them have no cost. That of `usage` is of the others. */
  unpriced: number;
  usage: Usage;
};

export type PeriodSpending = { total: Tally; models: { [key: string]: Tally } };

export type SessionStatus = {
  session?: string;
  title?: string;
  cwd?: string;
  remote?: string;
  model?: Model;
  access?: ModelAccess;
  /** Absent for the model's default. */
  effort?: string;
  preset?: string;
  permission?: Permission;
  /** As in the sandbox's policy, with its further writable paths. */
  exceptions?: string[];
  isPlanning?: boolean;
  /** Its part `instructions` names the instructions files that the model has. */
  context?: ContextUse;
  work?: Work[];
  /** The release of dshd. */
  version?: string;
  /** Why some of the above is absent, as when no model is set up or the remote host is down. */
  problems?: string[];
};

export type BackgroundJob = {
  /** It may be a subagent's. */
  session: string;
  /** Such as `job`, `terminal` or `process`. */
  kind: string;
  id: string;
  /** The model's words. */
  command: string;
  /** How it ended. Absent while it runs. */
  end?: string;
  /** The end of what it has printed, as a terminal would show it. */
  output?: string;
};

export type JobRequest = {
  session: string;
  /** Only this one, with its output. If the plugin has no such job, the answer is empty. */
  id?: string;
  /** End it first, and wait for that. */
  stop?: boolean;
};

export type LocalPlan = {
  /** What the model will be called, as `PROVIDER/MODEL`. */
  model: string;
  /** What to give to `local.install`. */
  source: string;
  /** Where the model will be. */
  path: string;
  /** The `llama-server` that will run it. */
  program: string;
  /** Absent if nothing has to be downloaded. */
  url?: string;
  /** The size of the model's file. That of a default model is approximate. */
  bytes: number;
  /** The machine's memory, if it is known. */
  memoryBytes?: number;
  /** Known only for a default model. */
  license?: string;
};

/** How far a download has come. Once all has come, the file is verified. */
export type Downloaded = { bytes: number; total: number };

export type KnownProvider = {
  name: string;
  /** For people, such as `Anthropic (Claude)`. */
  title: string;
  isCommon: boolean;
  /** It is a server that the user runs, such as Ollama. */
  isLocal: boolean;
  /** The origin that its requests go to. Absent if the user has to give an address. */
  origin?: string;
  /** The address that a variable of `env` puts in the place of its own. */
  movedTo?: string;
  needsKey: boolean;
  hasKey: boolean;
};

/** A way to reach a provider that is not stored yet. */
export type Credentials = {
  /** Left out, a chat-completions server at `baseUrl`. It is named after its host and port. */
  provider?: string;
  /** Left out, a new key is for the provider's own address, whatever a variable says. */
  baseUrl?: string;
  /** Left out, the key that the provider has now, if any. */
  key?: string;
  /** The user's environment. */
  env?: { [key: string]: string };
};

export type ConnectedModel = {
  /** `PROVIDER/MODEL`. */
  model: string;
  /** The file that has the key, if one was stored. */
  keyFile?: string;
  /** What the user should know, such as a variable that goes before what was stored. */
  warnings: string[];
};

export type ProviderConnection = {
  name: string;
  /** For people, such as `Anthropic (Claude)`. */
  title: string;
  /** Its base URL, without a login or a query. */
  address?: string;
  /** Where the key in use is, as in `llm.access`. Absent if none is sent. */
  keySource?: string;
  /** The file with its stored key, if it has one. That key is in use only if `keySource` is the same. */
  keyFile?: string;
  /** `llm.connect` can store a key for it. */
  takesKey: boolean;
  /** Why no request can be sent. */
  error?: Error;
};

export type ProviderRemoval = {
  /** The file that loses its key. */
  keyFile?: string;
  /** The keys that `config.toml` loses or has changed, within the config of `llm`. */
  settings: string[];
  /** The default model, if it is this provider's. */
  defaultModel?: string;
  /** The keys of config that still name one of its models afterwards. */
  namedBy: string[];
  /** The titles of the sessions that have chosen one of its models. Only a preview has them, and it looks at the 30 newest. */
  sessions: string[];
  /** What keeps it set up all the same: `$NAME`, or a key of another layer of config. */
  keptBy: string[];
};

export type CheckedModel = {
  /** `PROVIDER/MODEL`. */
  model: string;
  isFallback: boolean;
  /** How long the answer took. Absent after an error, and if the model's adapter has no probe. */
  answerMs?: number;
  /** With the cause and the remedy. */
  error?: Error;
};

export type ProbeRequest = {
  /** The model's name at its provider. */
  model: string;
  endpoint: Endpoint;
};

export type Elicited = {
  action: ElicitAction;
  /** The form's values, if it is accepted. */
  content?: { [key: string]: unknown };
};

export type ElicitAction = "accept" | "cancel" | "decline";

export type ListedMcpServer = {
  name: string;
  entry: string;
  source: McpServerSource;
  /** Where it is written, if that is known. */
  file?: string;
  state: McpServerState;
  /** Why it does not run, or else which of its parts are left out. */
  reason?: string;
  /** Its URL or its command line, with `(hidden)` for each secret. */
  target?: string;
  headers: McpValue[];
  variables: McpValue[];
  /** Those that the model gets. */
  tools: McpServerTool[];
  /** How many more it has, which the default preset hides. */
  hiddenTools: number;
  isLoggedIn: boolean;
  canSwitch: boolean;
  canEdit: boolean;
  /** Of its lines in `config.toml`. Only a server that has one can be removed. */
  digest?: string;
};

export type McpServerSource =
  | "preset" | "project"
  /** The home's `config.toml`. */
  | "config"
  /** One of an entry's `files`. */
  | "file"
  /** A bundle, a profile, a patch or a plugin. */
  | "other"
  /** Claude Code's own file, or one of its plugins. */
  | "claude";

export type McpServerState =
  | "connecting" | "connected" | "needs-login" | "failed" | "disabled"
  /** Another server has its name. */
  | "shadowed"
  /** It is in a project's file that the user has not trusted. */
  | "untrusted";

/** A header or a variable. */
export type McpValue = {
  name: string;
  /** In a list it is absent unless it only names variables. In a save, absent keeps the value that it has. */
  value?: string;
};

export type McpServerTool = {
  /** As the model calls it. */
  name: string;
  description: string;
};

export type PlannedMcpServer = {
  name: string;
  /** As in a list. */
  target: string;
  /** The command lines that will run as the user, outside the sandbox. */
  commands: string[];
  /** The names of its headers and variables. */
  values: string[];
  /** The parts of what was given that are left out. */
  leftOut: string[];
};

export type McpLoginPage = {
  /** It is https, or on this machine. */
  url: string;
  scopes: string[];
};

export type ActiveSession = {
  session: string;
  status: ActiveStatus;
  /** Its open questions and those of its subagents, oldest first. */
  questions: OpenQuestion[];
  /** The number of its last turn. */
  turn?: number;
  /** When that started, in milliseconds since 1970. Present while it runs. */
  started?: number;
  /** How its last turn ended. Absent while one is open. */
  outcome?: Outcome;
  /** The start of that turn's answer or error. */
  lastWords?: string;
};

export type ActiveStatus =
  | "idle"
  /** A question is open. */
  | "waiting"
  /** It has a turn, and is not open in this daemon, as after a crash. The turn goes on once it is opened. */
  | "interrupted"
  /** A turn has ended since the user last looked, and no frontend is attached in the foreground. */
  | "unread"
  /** As `Unread`, and that turn failed. */
  | "failed"
  /** It or one of its subagents has a turn. */
  | "running";

export type OverviewUpdate = {
  /** As `overview.list` gives them, with the states `failed` and `interrupted` too. */
  sessions: ActiveSession[];
  agents: LiveAgent[];
};

export type PageAddress = {
  port: number;
  /** It carries the token. */
  url: string;
  /** Leads to `url`, once. For a command line, which other programs can read. */
  oneTimeUrl: string;
};

/** What a panel or a card shows. It is data, so a plugin runs no code in the page. */
export type View = {
  markdown: string;
  /** The labels of a panel's buttons. */
  buttons?: string[];
};

export type PanelRequest = {
  session: string;
  /** The button that was pressed. */
  button?: string;
};

export type CardRequest = { arguments: unknown; result: ToolResult };

export type PastTurn = {
  turn: number;
  /** The text of the input that started it. */
  input: string;
  /** It or one of its subagents made a call with side effects. */
  acted: boolean;
  /** The plugin whose input started it. Absent for the user's. */
  source?: string;
  /** A rewind has taken it out of the conversation. */
  isRewound?: boolean;
};

export type PastRewind = {
  /** From 1. */
  rewind: number;
  /** Milliseconds since 1970. */
  time: number;
  /** What it went back to before, such as `turn 3` or `rewind 1`. */
  to?: string;
  /** Left out, it changed both. */
  only?: RewindPart;
};

export type RewindPart = "conversation" | "files";

export type Rewound = {
  /** What was done, in a line for the user. */
  summary: string;
  /** The files that were changed, made or removed, from the session's directory. A folder is listed, with a `/` at its end, only if nothing in it is. */
  files: string[];
  /** Those of `files` that were removed. */
  removed?: string[];
  /** The files that are not as they were then. */
  kept?: KeptFile[];
  /** What git keeps and is not as it was then: each is put back, or says why it stays. */
  refs?: RewoundRef[];
  /** Of a preview: it stands for the turns and rewinds so far, and for the files and refs that would change. */
  digest?: string;
};

export type KeptFile = { path: string; reason: KeptReason };

export type KeptReason =
  /** The user, another session or another program changed it. `all` takes that back too. */
  | "others"
  /** The session changed it, but it is ignored, hidden or too large, so no snapshot has it. */
  | "not-saved"
  /** It changed again while the rewind ran. */
  | "busy";

export type RewoundRef = {
  /** The folder of a repository within the session's own. Absent for that one. */
  repository?: string;
  kind: RefKind;
  /** The name of a branch, a tag or another ref, or the message of a stash. Empty for the other kinds. */
  name: string;
  /** The commit or the branch that it is put back to. */
  to?: string;
  /** It was not there then. */
  removed?: boolean;
  /** Present if it stays as it is. `busy` also stands for a branch that another work tree has checked out. */
  kept?: KeptReason;
};

export type RefKind =
  | "head" | "branch" | "tag" | "stash" | "index" | "config"
  /** The `.git` itself. */
  | "repository"
  /** A merge, rebase, cherry-pick or revert that is under way. */
  | "operation"
  /** Any other ref. Also any kind that the reader does not know. */
  | "other";

export type TurnDiff = {
  /** A unified diff, as git writes it. Empty if nothing changed. */
  text: string;
  /** It was too long, so the files of `leftOut` are not in it. */
  cut: boolean;
  /** The parts of `text`, in its order. */
  files?: DiffPart[];
  /** The changed files that `text` has no room for. */
  leftOut?: DiffPart[];
  /** The turn that it is of, if it is of one. */
  turn?: number;
  /** Of a tree: the commit that it starts from, if there is one. */
  commit?: string;
  /** Of a tree: the top of the repository. Paths start there, and not at the session's directory. */
  root?: string;
  /** For the user: what else it lacks. */
  notes?: string[];
};

export type DiffPart = {
  /** From the session's directory. Of a file that was renamed, the new one. */
  path: string;
  /** How many lines of the text it takes. Only a line feed ends a line. */
  lines: number;
  change?: FileChange;
  /** Of a file that was renamed. */
  oldPath?: string;
  /** In lines. They are absent if the content is not compared. */
  added?: number;
  removed?: number;
  /** Why the text has none of its content. */
  withheld?: Withheld;
};

export type WantedSide = { path: string; side: ReviewSide };

export type SideContent =
  | "too-large"
  /** Of a symlink, its target. */
  | { data: Bytes }
  /** The file has changed again, or its snapshot was removed. */
  | "gone";

/** Its paths are as `fs` takes them, and each covers what is beneath it, up to the next that is named. The permission `full` lifts all that it says of paths and the network. */
export type Policy = {
  /** The scope that it is for, which has a temp directory of its own. */
  scope: string;
  /** For a subagent, the scope of the user's own session, whose `/tmp` and caches it shares. */
  topScope?: string;
  cwd: string;
  permission: Permission;
  network: boolean;
  /** What `workspace-write` may change besides `cwd` and the temp directory. */
  writable: string[];
  /** What can be read and not changed. Nothing beneath it is writable. */
  readOnly: string[];
  /** Those of `readOnly` that no user asked for. On a machine that cannot keep commands from them, commands run all the same, and only the file tools are bound. */
  wherePossible?: string[];
  /** What can be neither read nor changed. */
  hidden: string[];
  /** The names of such files in `cwd` and beneath it, with `*` and `?`. */
  hiddenNames: string[];
  /** The names of the files in the workspace whose secret values are replaced with placeholders. */
  secretNames?: string[];
  /** The paths of more such files. */
  secretFiles?: string[];
  /** What the user has allowed beyond the rest: `PATH` to change it, `read:PATH` to read it, `$NAME` for a variable, `host:NAME` for a host, and `secrets` for the real values in `secretNames` and `secretFiles`. */
  exceptions?: string[];
  /** The paths of `hidden` and `readOnly` that no exception lifts, because they are dshd's own. */
  protected?: string[];
  /** If present, the only hosts that commands reach without a question: names, addresses, `*.DOMAIN` or `*`. */
  allowedHosts?: string[];
  /** Hosts that nobody is asked about, with `*` and `?`. They hold for `web_fetch` under every permission, and for commands where there is `allowedHosts`. */
  deniedHosts?: string[];
  denials?: Denial[];
  /** The names of the variables that commands do not get, with `*` and `?`. */
  secretVariables: string[];
  /** Exceptions to `secretVariables`. */
  passVariables: string[];
  /** The cap on one spill file. */
  spillBytes: number;
  /** How many of a scope's spill files are kept. */
  spillFiles: number;
  /** An unused temp directory is removed after this many days. */
  tempDays: number;
};

/** Paths that are kept from the model by pattern. For `fs` no permission or exception lifts that. For a confined command, those that exist at its start are `hidden` or `readOnly`. */
export type Denial = {
  /** Paths with the wildcards of `.gitignore`, in either case. One with `!` takes from those before it. */
  patterns?: string[];
  /** They only cannot be changed. */
  allowsReading?: boolean;
  holdsFor?: HoldsFor;
};

export type HoldsFor = "all" | "file-tools" | "commands";

export type FoundSession = {
  session: Summary;
  /** The position of the event that matches best, and its text around the match. */
  seq: number;
  excerpt: string;
  /** The words of the excerpt that match, in order. */
  matches?: ExcerptMatch[];
};

/** Counted in Unicode code points. `end` is not part of it. */
export type ExcerptMatch = { start: number; end: number };

export type SessionHits = { hits: FoundSession[]; total: number };

export type Translation = {
  /** For the session's scope, by id. The workspace's config may have an entry of the same id, whose keys win. */
  entries?: { [key: string]: EntryConfig };
  additions?: Additions;
  parts?: Part[];
  /** Further files of the workspace for `dshd trust` to show and copy, because they name programs. */
  toTrust?: WorkspaceFile[];
  offer?: SetupOffer;
};

/** The data that translators add to a session's scope. Read it as part of `Added`. */
export type Additions = {
  /** Variables for the session's commands, over those of its client. */
  env?: { [key: string]: string };
  /** More of those, which could make a program run code that the agent wrote. A command that leaves its session's sandbox does not get them. */
  confinedEnv?: { [key: string]: string };
  /** These eight add to the fields of the sandbox's policy that have the same names. */
  denials?: Denial[];
  deniedHosts?: string[];
  secretVariables?: string[];
  hidden?: string[];
  hiddenNames?: string[];
  readOnly?: string[];
  writable?: string[];
  allowedHosts?: string[];
  /** Further read-only paths, as in `wherePossible` of the policy. */
  readOnlyWherePossible?: string[];
  /** Files of instructions, and folders of them, on the daemon's machine. They count as the user's own. */
  instructions?: string[];
  excludedInstructions?: Exclusion[];
  skills?: SkillSource[];
  skillSettings?: SkillSettings;
  /** The kinds of subagent that it can start. They win over those of the point `agent-types`. */
  agentTypes?: ListedAgentType[];
  /** The agent type that it runs as, unless its settings have one. */
  agentType?: ActiveAgentType;
  limits?: Limits[];
};

/** Instructions files that the model does not get. */
export type Exclusion = {
  /** A glob for absolute paths. */
  pattern: string;
  /** The file that asks for it. */
  file: string;
  /** If not, it leaves the user's own files alone. */
  isTrusted: boolean;
};

/** A folder of skills, or one skill, on the daemon's machine. */
export type SkillSource = {
  path?: string;
  /** Each Markdown file is a skill, and needs no front matter. */
  isCommands?: boolean;
  /** Its skills are named `NAMESPACE:NAME`. */
  namespace?: string;
  /** Each `${NAME}` in their text is replaced. */
  variables?: { [key: string]: string };
};

/** What a user's other files say about skills. */
export type SkillSettings = {
  /** By a skill's name. */
  visibility?: { [key: string]: SkillVisibility };
  /** The commands in a skill's text are not run. */
  noCommands?: boolean;
  /** These two replace the config of `skills`. */
  maxDescriptionChars?: number;
  maxListBytes?: number;
};

/** From the widest to the narrowest. */
export type SkillVisibility =
  | "on" | "off"
  /** The model is not told its description. */
  | "name-only"
  /** The model can neither see nor start it. */
  | "user-only";

export type ListedAgentType = {
  name?: string;
  /** These two are as in `AgentType`. */
  description?: string;
  background?: boolean;
  /** The contribution to `agent-type-sources` that has the rest. Absent for one of the point `agent-types`. */
  source?: string;
};

export type WorkspaceFile = {
  workspace: string;
  /** From the workspace. */
  path: string;
};

/** Files that are followed only if the user agrees. The first session that has a frontend asks. */
export type SetupOffer = {
  /** Such as `your Claude Code set-up in ~/.claude`. */
  what: string;
  /** The key of `config.toml` that gets the answer, as a boolean. */
  key: string;
  /** What the user would get. */
  summary: string;
};

export type Survey = {
  /** Absent for a remote session, whose workspace is not on this machine. */
  cwd?: string;
  env: { [key: string]: string };
  /** What names a program or an endpoint, or allows something, counts only if it is read from here. */
  trusted?: TrustedSnapshot;
  /** A subagent has its parent's guards already. */
  isSubagent?: boolean;
  /** The name of the agent type that the session was started with. */
  agentType?: string;
};

export type TrustedSnapshot = {
  workspace: string;
  /** A folder on the daemon's machine. It holds the files as they were when trusted, each at its path in the workspace, such as `.mcp.json`. Other content gets another folder. */
  path: string;
};

export type KeysAnswer = {
  /** What becomes of each key. */
  parts?: Part[];
  /** Why the skill must not start. */
  refusal?: string;
  /** A key names a program or allows something, so `dshd trust` shows the file if it is a project's. */
  needsTrust?: boolean;
  /** Another agent follows its instructions. */
  runsApart?: boolean;
  /** In place of that of `start`. */
  text?: string;
};

export type KeysUse = {
  name: string;
  file: string;
  /** All of the file. */
  source: string;
  /** What `${NAME}` stands for in it. */
  variables: { [key: string]: string };
  /** Why a key that names a program or allows something must not count. Absent if it may. */
  untrusted?: string;
  /** Without it, the handler changes nothing, and its scope may have no log. */
  start?: SkillStart;
};

export type SkillStart = {
  /** What the model is about to get. */
  text: string;
  arguments: string;
  /** The call whose result the text is. Absent if the user started the skill, and the text is yet to be sent. */
  callId?: string;
};

/** What a list shows of a log's body. It is kept beside the log, so that a list need not read it. */
export type Label = { cwd?: string; title?: string; archived?: boolean };

export type StoredLog = {
  session: string;
  /** Its first event, or why that cannot be read. */
  first?: Event;
  damage?: string;
  label: Label;
  /** Milliseconds since 1970. */
  updated: number;
};

export type Subagent = {
  /** Its session. */
  id: string;
  description: string;
  /** Absent while it is at work. */
  ended?: SubagentEnded;
};

export type Command = {
  /** The program and its arguments. A program that is not there fails with `NOT_FOUND`. */
  argv: string[];
  /** The default is the scope's directory. */
  cwd?: string;
  /** Laid over the scope's environment, which has lost its secrets. */
  env?: { [key: string]: string };
  /** For this command alone, in place of the scope's. */
  permission?: Permission;
  /** For this command alone, besides the `exceptions` of the scope's policy. */
  exceptions?: string[];
  /** Its output is for a model or a person. At its end the world adds lines in brackets to its standard error, which say what the sandbox refused or held back, and the remedy. */
  explain?: boolean;
  /** Its standard error goes where its standard output does, so the two stay in order. */
  mergeOutput?: boolean;
  timeoutMs?: number;
  /** It is a shell that lasts from one command to the next. What it has started counts as left running, and so is named to the user before the session ends it. */
  isShell?: boolean;
  /** The user wrote it, as a hook, so the policy's `denials` do not bind it. */
  isUsersOwn?: boolean;
  /** The user has just typed it. With the permission `full`, it also gets the secret variables, and its output has a placeholder for each known secret. In a terminal it has as many stars. */
  isTyped?: boolean;
};

export type Ran = {
  exit: Exit;
  stdout: Captured;
  stderr: Captured;
  /** The one that it ran under. */
  permission: Permission;
};

export type Exit = {
  /** Absent if a signal ended it. */
  code?: number;
  signal?: number;
  timedOut: boolean;
};

export type Captured = {
  /** The whole output, unless there is an `overflow`. */
  head: string;
  overflow?: Overflow;
};

export type Overflow = {
  /** How many bytes lie between the head and the tail. */
  omitted: number;
  tail: string;
  /** A capped, expiring file with the output from its start. Absent if it could not be written. */
  spill?: string;
  /** The file reached its cap. */
  capped: boolean;
};

/** When the service is reloaded, a process with no input runs on. Any other is ended, and its call fails with `AGAIN`. */
export type Stdin =
  | "closed" | "pipe"
  /** A terminal of its own, whose output is streamed as `stdout`. */
  | { terminal: SubprocessSize };

export type SubprocessSize = { rows: number; columns: number };

/** A chunk of output may end within a character. */
export type Activity =
  /** It comes first. The other methods know the process by this name, in the same scope. */
  | { started: { process: string } }
  | { stdout: Bytes }
  | { stderr: Bytes };

export type RunningProgram = {
  /** Such as `vim`. It has no arguments, which might hold a secret. */
  name: string;
  /** It gets what is typed into the terminal. */
  isForeground: boolean;
};

export type Terms = {
  /** The most steps, those of subagents too. */
  maxSteps?: number;
  /** No request is sent once this much is spent, in the currency of the models' prices. None goes to a model that has no price. */
  maxCost?: number;
  /** Counted from `terms.set`. Then the turn and its subagents are cancelled, with their commands. */
  timeoutMs?: number;
  /** A JSON Schema. The `reply` of each turn that completes is the text of one JSON value that fits it. After a miss the model is asked again, 3 times at most, and then the turn fails. */
  outputSchema?: unknown;
};

export type Reviewed = {
  workspace: string;
  /** Of the files as they are now. */
  digest: string;
  files: ReviewedFile[];
};

export type ReviewedFile = {
  /** From the workspace. */
  path: string;
  change: TrustChange;
  /** From the trusted version, as a unified diff. Absent if it is the same, binary or very long. */
  diff?: string;
};

export type TrustChange = "same" | "new" | "changed" | "removed";

export type SessionPreview = {
  /** By id. */
  entries: { [key: string]: EntryConfig };
  additions: Additions;
};

export type Spending = {
  steps?: number;
  /** Of all replies, also those to side requests such as summaries. `cost` is that of the replies that have one. */
  total?: Usage;
  /** How many replies have no cost, because their model has no price or its server counted no tokens. */
  unpriced?: number;
  /** One for each model and purpose, and another where subagents used it. */
  models?: ModelSpending[];
  /** How many subagents have worked. */
  subagents?: number;
  refused?: RefusedCall[];
  /** The secret variables that a command did not get, and seemed to need. */
  withheld?: string[];
  /** The last term that has ended some of this work. */
  reached?: TermReached;
};

export type ModelSpending = {
  /** `PROVIDER/MODEL`. */
  model: string;
  /** Present for side requests, such as `title` or `summary`. */
  purpose?: string;
  bySubagents: boolean;
  replies: number;
  /** How many of them have no cost. */
  unpriced: number;
  usage: Usage;
};

/** A call that a rule, a guard or the user did not allow, or that needed a user when nobody was there. */
export type RefusedCall = {
  /** It may be a subagent's. */
  session: string;
  callId: string;
  tool: string;
  /** As the model wrote them, cut to 2,000 bytes. */
  arguments: string;
  reason: string;
};

/** The data of the log's `terms/reached`: a term has ended the work of an input. It is in the log of the input's session, ahead of the `turn/end`, which says `cancelled` after a time-out and otherwise `failed`. */
export type TermReached = {
  input: string;
  term: Term;
  /** For the user. */
  message: string;
};

export type Term = "max-steps" | "max-cost" | "timeout" | "output-schema";

export type UserFolder = {
  entries: UserFolderEntry[];
  /** With those that were left out. */
  total: number;
};

export type UserFolderEntry = {
  name: string;
  kind: FileKind;
  /** By git. */
  isIgnored: boolean;
};

export type UserFile = {
  /** Absolute, with no symlinks. */
  path: string;
  kind: UserFileKind;
  size: number;
  /** As `fs.stat` gave it before the file was read. */
  modified: number;
  /** Present if it can be saved. */
  version?: string;
  /** With no BOM, and LF for CRLF. */
  text?: string;
  /** Such as `UTF-16LE`, `BOM` or `CRLF`: how the bytes differ from `text`. A save keeps that. */
  format: string[];
  /** Present for the kind `part`. */
  part?: UserFilePart;
  /** A `data:` address. An SVG file has this and a `text`. */
  image?: string;
  /** So a frontend should not store an edit of it. */
  mayHoldSecrets: boolean;
  /** `text` has placeholders for secrets. A save puts their values back. */
  hasPlaceholders: boolean;
};

export type UserFileKind =
  | "text" | "image" | "binary" | "folder"
  /** Some lines of a text that is large, or has a very long line. */
  | "part"
  /** A text in neither UTF-8 nor UTF-16. It has U+FFFD for the bytes that cannot be read. */
  | "unknown-encoding"
  /** A device, a socket, a pipe or a broken link. */
  | "other";

export type UserFilePart = {
  /** The number of its first line. */
  from: number;
  lines: number;
  /** How many lines the file has, if that is known. */
  total?: number;
  /** How many of its lines have lost their end. */
  cutLines: number;
};

export type UserFileComparison = {
  /** A unified diff. */
  diff: string;
  /** Absent if there is no such file. */
  version?: string;
};

/** Also the data of the log's `shell/ran`. */
export type ShellRan = {
  command: string;
  isPrivate: boolean;
  /** Both outputs, in order, with placeholders for known secrets. A long one has lost its middle. */
  output: string;
  /** Absent if it was stopped. */
  exit?: Exit;
};

export type UserTerminal = {
  id: string;
  /** Tells it from the session's other terminals. The first is 1. */
  number: number;
  /** The name of the program in its foreground, such as `bash` or `vim`. It follows a change within a second. */
  program: string;
  /** How its shell ended. Absent while that runs. Its screen can be read until it is closed. */
  end?: string;
};

export type TerminalOutput = {
  /** Where to go on from, once this is drawn. */
  position: number;
  /** The size to draw it at. */
  size: SubprocessSize;
  /** Reset the terminal first: the text draws the scrollback and the whole screen. */
  isWhole: boolean;
  /** For an xterm, with no sequence cut in two. The service answers queries itself, and takes them out, as it does titles, links and writes to the clipboard. A known secret is replaced by stars. */
  text: string;
};

export type TerminalReceipt = {
  /** How many of this writer's writes have been taken, which is also the number of its next. */
  taken: number;
  /** The service's clock, in milliseconds. */
  time: number;
};

export type WebHit = {
  title: string;
  url: string;
  snippet?: string;
  /** When the page was published, in the provider's words. */
  date?: string;
};

export type WebQuery = {
  query: string;
  /** Further hits are dropped. */
  limit: number;
};
