# Generated from the Rust contracts by `UPDATE=1 cargo test --test e2e generated`.
"""The types of every method, event, point and log event. Their keys are those of the wire."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, final

if sys.version_info >= (3, 11):
    from typing import NotRequired
elif TYPE_CHECKING:
    from typing_extensions import NotRequired


@final
class InitializeParams(TypedDict):
    "The first request. Acquire and validate here; no service can be called yet."
    protocol: int
    release: str
    id: str
    "The entry's id."
    scope: str
    config: Any
    "Checked against the manifest's schema, with the defaults filled in."
    dataDir: str
    "A folder for this entry alone. It exists, and outlives the process."
    home: str
    "dshd's home."


@final
class Initialized(TypedDict):
    protocol: NotRequired[int]
    "The version of the wire that the plugin speaks. Left out, it is the daemon's."


@final
class DeactivateParams(TypedDict):
    "The plugin's effects are undone. It can still call what it injects. `activate` may follow."
    reason: Reason


@final
class ShutdownParams(TypedDict):
    "The last request. End of input follows."
    removed: bool
    "The entry is going for good, so it may clear up what it stored."


@final
class EventHandleParams(TypedDict):
    "An event, for one of the plugin's listeners."
    event: str
    mode: Mode
    listener: str
    "The listener's name."
    payload: Any


@final
class EventActionParams(TypedDict):
    "Asks the emitter of a waterfall to run its own action."
    call: Id
    "The id of the emitter's `event/dispatch`."
    payload: Any


@final
class EventDispatchParams(TypedDict):
    "Sends an event to the listeners on the path of the call's scope."
    event: str
    mode: Mode
    payload: NotRequired[Any]
    watch: NotRequired[bool]
    "If nobody listens, the daemon sends `event/changed` as soon as somebody might. Until then the emitter need not dispatch the event in this scope again."
    guarded: NotRequired[list[str]]
    "The fields of a waterfall's payload that no untrusted listener may change, even if no guard writes them."


@final
class Dispatched(TypedDict):
    heard: bool
    "If nobody listens to a waterfall, the emitter runs its action unasked."
    result: NotRequired[Any]
    "The answer of a serial event or a waterfall."


@final
class EventNextParams(TypedDict):
    "Runs the rest of a waterfall, at most once. Its parent is the `event/handle` being answered."
    changes: NotRequired[dict[str, Any]]
    "New values for fields of the payload that the listener declared it writes."


@final
class EffectProvide(TypedDict):
    provide: str


@final
class EffectContributeContribute(TypedDict):
    point: str
    item: Contribution


@final
class EffectContribute(TypedDict):
    contribute: EffectContributeContribute


@final
class Listener(TypedDict):
    event: str
    name: NotRequired[str]
    "Tells a plugin's listeners apart. It is sent back with each event."
    priority: NotRequired[int]
    "Higher runs first, and so further out in a waterfall. Equals run in config order."
    guard: NotRequired[bool]
    "The event fails if this listener fails or is absent. Other listeners are skipped."
    writes: NotRequired[list[str]]
    "The fields of a waterfall's payload that it may change."
    timeoutMs: NotRequired[int]
    "How long it may take, not counting `next` and waits for the user. 0 is no limit. The default is the daemon's `listener_ms`."


@final
class EffectListen(TypedDict):
    listen: Listener


@final
class EffectAddParams(TypedDict):
    "Adds an effect in the caller's own scope, until it deactivates. Answers with the effect's id. A guard belongs in the manifest, where it holds its place while the plugin is down."
    effect: Effect


@final
class EffectRemoveParams(TypedDict):
    id: int


@final
class EntryConfig(TypedDict):
    "One `[plugins.ID]` table of a config file."
    use: NotRequired[str]
    "A built-in or installed plugin. The default is the entry's id."
    path: NotRequired[str]
    "A plugin's folder or file."
    disabled: NotRequired[bool]
    lazy: NotRequired[bool]
    "Overrides the manifest's `lazy`."
    config: NotRequired[dict[str, Any]]


@final
class Untrusted(TypedDict):
    "The terms of a plugin that the user has not vouched for. It adds only new names, and its listeners can neither skip nor follow a guard."
    wrapper: list[str]
    "A program and its arguments, put before the plugin's command whenever that is run."
    grants: list[str]
    "Patterns for the methods that it may call, such as `fs.*`. It needs none to log, to pass a waterfall on, or to add and remove its own effects."
    data: NotRequired[list[str]]
    "Patterns for the keys that `scope/data` gives it. Left out, none."
    events: NotRequired[list[str]]
    "Patterns for the events that it may listen to. Left out, any."
    points: NotRequired[list[str]]
    "Patterns for the points that it may contribute to. Left out, any, though the input of some holds keys."


@final
class EntryMountParams(TypedDict):
    "Adds an entry in the call's scope, or changes the one added before. Answers with its full id, on acceptance: `scope/settle` waits for it to load."
    id: str
    entry: EntryConfig
    keep: NotRequired[bool]
    "The entry belongs to the scope, not to the caller, and so outlives the caller."
    untrusted: NotRequired[Untrusted]


@final
class EntryUnmountParams(TypedDict):
    "Removes a mounted entry, by its full id. Answers when it is gone."
    id: str


@final
class ContributionListParams(TypedDict):
    "The contributions to a point that the call's scope sees, in config order."
    point: str


@final
class Contributed(TypedDict):
    name: str
    entry: str
    data: Any


@final
class ContributionCallParams(TypedDict):
    "Calls a contribution's handler. Its plugin receives the same request."
    point: str
    name: str
    input: NotRequired[Any]


@final
class Tie(TypedDict):
    "Binds a scope to one on another path. That scope's guards apply in it too, and it closes when that scope does."
    scope: str
    services: list[str]
    "Services that are looked up from that scope instead."


@final
class ScopeOpenParams(TypedDict):
    "Opens a scope. If it is open already, `data`, `allow` and `hide` are laid over what it has, key by key. To move it beneath another preset, close it first."
    name: str
    preset: NotRequired[str]
    "Opens it beneath this preset, which is mounted if this is its first use. Without one it is opened beneath the call's scope."
    data: NotRequired[dict[str, Any]]
    allow: NotRequired[dict[str, list[str]]]
    "By point, patterns for the only contributions from above that the scope sees."
    hide: NotRequired[dict[str, list[str]]]
    "By point, patterns for contributions from above that the scope does not see."
    tie: NotRequired[Tie]
    carryTo: NotRequired[str]
    "After `daemon/restart`, the scope's own data is in a scope of this name beneath the root. Other scopes are gone then. Only a client or an entry of the root scope may ask for it."


@final
class ScopeCloseParams(TypedDict):
    "Closes a scope and those beneath it: their calls are cancelled and their entries removed."
    name: str


@final
class ScopeInfo(TypedDict):
    name: str
    parent: NotRequired[str]


@final
class ScopeSettleParams(TypedDict):
    "Waits, within a deadline, until nothing on the scope's path is loading, unloading or waiting to restart."
    strict: NotRequired[bool]
    "Also wait for the retries of entries that have never worked."


@final
class Settled(TypedDict):
    settled: bool
    "False if the deadline passed first."
    revision: int
    "As in `_meta`."


@final
class PresetInfo(TypedDict):
    name: str
    description: str


@final
class PresetCheckParams(TypedDict):
    "Fails with the first fault that a preset's file would have if it were saved. It runs nothing that the text names, so a plugin that is given by `path` need only be there."
    name: str
    text: str


@final
class EntryStatus(TypedDict):
    id: str
    plugin: str
    "The plugin's name."
    scope: str
    state: State
    reason: NotRequired[str | None]
    "Why it is not active, or why its newest version is not the one that serves."
    pid: NotRequired[int | None]
    restarts: int
    reloading: bool
    "A new version is loading beside the one that serves."
    rejected: bool
    "Its newest version proved broken, and an older one stands in."
    memory: NotRequired[int]
    "The proportional set size of its process, in bytes."
    provides: list[str]
    inject: list[str]
    optional: list[str]
    listens: list[Listener]
    contributes: dict[str, list[str]]
    "The names of its contributions, by point."


@final
class PluginInfoParams(TypedDict):
    id: str


@final
class Definition(TypedDict):
    event: str
    mode: Mode
    payload: NotRequired[Any]
    "The JSON Schema of the payload."


@final
class Manifest(TypedDict):
    "A plugin's `plugin.toml`, or what its program prints as JSON when it is run with `--manifest`."
    name: NotRequired[str]
    description: NotRequired[str]
    command: NotRequired[list[str]]
    "The program and its arguments, run in the plugin's folder."
    introspect: NotRequired[bool]
    "The rest of the manifest is what `command` prints when it is run with `--manifest`."
    provides: NotRequired[list[str]]
    "The services that it answers."
    inject: NotRequired[list[str]]
    "Services that must be there before it is activated."
    optional: NotRequired[list[str]]
    "Services that it may call, which are looked up at each call."
    after: NotRequired[list[str]]
    "Entries or services that are activated first, if they are there, and that outlast it at a stop."
    seamless: NotRequired[bool]
    "A restart loses nothing that callers rely on, so dependents stay active through it."
    exclusive: NotRequired[bool]
    "Two of it must never be active at once."
    lazy: NotRequired[bool]
    "It has no process until it is first used."
    concurrent: NotRequired[bool]
    "It answers pings while it has calls open."
    config: NotRequired[Any]
    "The JSON Schema of its config, with the defaults."
    defines: NotRequired[list[Definition]]
    "The events that it emits."
    listens: NotRequired[list[Listener]]
    contributes: NotRequired[dict[str, list[Contribution]]]
    "Its contributions, by point."


@final
class EntryDetails(TypedDict):
    status: EntryStatus
    manifest: Manifest
    path: NotRequired[str]
    "Its folder or file. A built-in plugin has none."


@final
class PluginReloadParams(TypedDict):
    "Replaces an entry's process, or gives a failed entry a new start. Answers on acceptance."
    id: str


@final
class ConfigGetParams(TypedDict):
    "One value or table of the merged config. References stay as written, and secrets are hidden."
    key: str
    "As in `config/set`."


@final
class ConfigSetParams(TypedDict):
    "Changes one value in the home's `config.toml`, and applies the file. Null removes the value."
    key: str
    "A dotted TOML key, such as `plugins.greeter.disabled`."
    value: NotRequired[Any]


@final
class ConfigEntryParams(TypedDict):
    "What a form needs to know of an entry of the config. References stay as written, and secrets are hidden."
    id: str


@final
class ConfigOfEntry(TypedDict):
    written: dict[str, Any]
    "Its `config` table in the home's `config.toml`."
    effective: dict[str, Any]
    "What its plugin gets: with the defaults and the other layers."
    stamp: str
    "It changes when the entry's table in `config.toml` does, and when the daemon restarts."


@final
class ConfigEdit(TypedDict):
    path: list[str]
    "Within the entry's table, such as `[\"config\", \"retries\"]` or `[\"disabled\"]`."
    value: NotRequired[Any]
    "Null removes it."


@final
class ConfigChangeParams(TypedDict):
    "Changes values of one entry in the home's `config.toml`, all or none, and answers once its plugin has started with them. If a plugin that worked refuses them, the file is put back and the call fails."
    id: str
    edits: list[ConfigEdit]
    stamp: NotRequired[str]
    "From `config/entry`. If the table has changed since, and lacks the edits, the call fails with `CONFLICT`."
    preview: NotRequired[bool]
    "Only check the edits, and say what they would do."


@final
class ConfigEffects(TypedDict):
    widens: list[str]
    "The keys of its config that may allow more than before. `disabled` means that it had guards or restrictions."
    stops: list[str]
    "The entries that stop with it, since they need its services."
    notes: list[str]
    "Why an edit has no effect, or why the entry still does not run."


@final
class ConfigHidesParams(TypedDict):
    "Whether a value holds something that `config/get` would hide as a secret."
    path: list[str]
    "As in `config/change`."
    value: Any


@final
class LogWriteParams(TypedDict):
    "Adds a line to the daemon's log, under the caller's name and the call's trace id."
    level: NotRequired[Level]
    message: str


@final
class SecretPlaces(TypedDict):
    "Where the values of config keys such as `api_key` and `token` are. It holds none of the values."
    variables: list[str]
    "Those that `${env:...}` names, or a key such as `api_key_env`."
    files: list[str]
    "Those that `${file:...}` names, and config files in which such a value is written out."


@final
class Status(TypedDict):
    pid: int
    socket: str
    home: str
    profile: str
    patches: list[str]
    safeMode: bool
    sources: list[str]
    "The files and folders outside the home from which it loads config or code."
    secrets: NotRequired[SecretPlaces]
    release: str
    protocol: int
    uptimeSeconds: int
    problems: list[str]
    "What is wrong with the config files. While there is an error, the last good tree runs."
    program: NotRequired[str]
    "The executable that it was started from."
    isReplaced: NotRequired[bool]
    "That file has been replaced or removed since."


@final
class DaemonRestartParams(TypedDict):
    "Puts a new daemon in this one's place, with the same process id, socket, set-up and environment. It fails, and changes nothing, if the executable cannot start. Otherwise it answers, and then ends the connections and the plugins as its death would. Connect again at once: the socket stays open."
    program: NotRequired[str]
    "An absolute path. Left out, the one that the daemon was started from."
    dryRun: NotRequired[bool]
    "Only find out whether the executable can start."


@final
class ScopeClosedPayload(TypedDict):
    scope: str


@final
class EntryDeactivatedPayload(TypedDict):
    "An entry's activation has ended, cleanly or by a fault. Let go of what was kept for it."
    entry: str


@final
class EntryListenerSkippedPayload(TypedDict):
    "An event in this scope went on without a listener, which failed, met its deadline or is not running."
    entry: str
    event: str
    reason: str


@final
class ToolsListParams(TypedDict):
    "The tools of the call's scope, in a stable order."
    model: NotRequired[str]
    "The `PROVIDER/MODEL` that they are for. Without it, those for certain models are left out."
    mayDefer: NotRequired[bool]
    "The caller keeps deferred tools from the model, and unwraps its calls of `call_tool`."
    contextWindow: NotRequired[int]
    "The model's, in tokens. With a small one, tools are deferred sooner."


@final
class ToolSchema(TypedDict):
    name: str
    description: str
    input: Any


@final
class ToolTraits(TypedDict):
    "What a tool does, what its arguments are, and how it is shown. The model sees none of it."
    kind: NotRequired[ToolKind]
    roles: NotRequired[dict[str, Role]]
    "What each argument is, by its name."
    heading: NotRequired[list[str]]
    "The arguments that are shown after the tool's name. An empty list shows the name alone."
    resultFormat: NotRequired[ResultFormat]
    standsFor: NotRequired[list[str]]
    "The tools whose work it does. It is available only where they all are, and their `deny` and `ask` rules apply to it."


@final
class Listed(TypedDict):
    schema: ToolSchema
    "As the model is shown it."
    readOnly: bool
    traits: NotRequired[ToolTraits]
    "To log with each `tool/call`. Absent if the tool declares none."
    deferred: NotRequired[bool]
    "The model is not shown it. It finds it with `load_tools`, and calls it through `call_tool`."


@final
class ToolCall(TypedDict):
    id: str
    name: str
    arguments: str
    "As the model wrote them, so perhaps not JSON."
    replay: NotRequired[Any]


@final
class ToolsExecuteParams(TypedDict):
    "Runs one call through the pipeline, in the call's scope. In a session's scope it logs `tool/started` before a tool with side effects; the caller logs the result. Whatever goes wrong with the tool or its policy is a result. The call itself fails only if it was cancelled or the log could not be written."
    call: ToolCall
    whole: NotRequired[bool]
    "For a program: the limits that are meant for the model do not cut the value."


@final
class BlockText(TypedDict):
    type: Literal["text"]
    text: str
    replay: NotRequired[Any]
    "What the provider needs back with the block. Only its adapter reads it."


@final
class BlockReasoning(TypedDict):
    type: Literal["reasoning"]
    text: str
    replay: NotRequired[Any]


@final
class Image(TypedDict):
    "It has either `data` or `id`. `images.put` turns the first into the second."
    mediaType: str
    data: NotRequired[str]
    "Base64."
    id: NotRequired[str]
    "What `images.get` knows it by."


@final
class BlockImage(TypedDict):
    "It has either `data` or `id`. `images.put` turns the first into the second."
    mediaType: str
    data: NotRequired[str]
    "Base64."
    id: NotRequired[str]
    "What `images.get` knows it by."
    type: Literal["image"]


@final
class BlockToolCall(TypedDict):
    id: str
    name: str
    arguments: str
    "As the model wrote them, so perhaps not JSON."
    replay: NotRequired[Any]
    type: Literal["tool-call"]


@final
class ToolResult(TypedDict):
    "The data of `tool/result`."
    id: str
    "The call's id."
    content: list[Block]
    detail: NotRequired[Any]
    error: NotRequired[KernelCode]
    "Present if the call failed."


@final
class Executed(TypedDict):
    result: ToolResult
    value: Any


@final
class PreExecute(TypedDict):
    "Policy. The tool runs only if every listener calls `next` and the answer is `allow`, and it runs with the arguments that came through. A change to `name`, `readOnly` or `traits` denies the call."
    session: NotRequired[str]
    callId: str
    name: str
    arguments: Any
    readOnly: bool
    traits: NotRequired[ToolTraits]
    "The tool's, with the defaults filled in."
    granted: NotRequired[Permission]
    "A listener writes this when the user has allowed the call a wider permission. Without it, a call that asks for more than its scope has is denied."
    ask: NotRequired[str]
    "A listener writes this to have `approval` ask the user, and it says why. `approval` takes it out once the user agrees. A call that still has it at the end is denied."
    grantedExceptions: NotRequired[dict[str, str | None]]
    "A listener writes this when the user has allowed the call's `sandbox_allow`. Each item of that is a key, and the tool gets the value in its place: a real path, or null to leave out one that is not needed. A call with an item that is not here is denied."
    staysConfined: NotRequired[bool]
    "A listener writes this when the sandbox allows the call as it is. The tool then gets no `sandbox_permissions`."


@final
class VerdictAllow(TypedDict):
    action: Literal["allow"]


@final
class VerdictDeny(TypedDict):
    "The model is told the reason."
    action: Literal["deny"]
    reason: str


@final
class ToolsStartingPayload(TypedDict):
    "A call with side effects has passed policy. It starts once the listeners have answered."
    session: str
    callId: str


@final
class ToolsExecutePayload(TypedDict):
    "Around the tool's handler. Policy has seen the arguments, so a change to them has no effect."
    session: NotRequired[str]
    callId: str
    name: str
    arguments: Any


@final
class Output(TypedDict):
    "What a tool's handler gives. It may also fail: the model is then told the error's message."
    value: NotRequired[Any]
    "For programs. It is not logged."
    content: NotRequired[list[Block]]
    "For the model. Left out, it is the value as text."
    detail: NotRequired[Any]
    "For frontends and plugins. It is logged, and the model does not see it. Its field `diff` is shown as a unified diff of the file at the absolute `path`."
    error: NotRequired[KernelCode]
    "Present if the call failed."


@final
class ToolsPostExecutePayload(TypedDict):
    "The tool has ended, well or not, and the result is not yet logged. Its `content` is filled in."
    session: NotRequired[str]
    callId: str
    name: str
    arguments: Any
    traits: NotRequired[ToolTraits]
    "The tool's, with the defaults filled in."
    output: Output


@final
class ToolsFileUsedPayload(TypedDict):
    "A call has ended with a `FileDetail`. Its result is logged after the listeners have answered."
    session: NotRequired[str]
    path: str
    "As `fs` gave it."


@final
class ToolsSpillPayload(TypedDict):
    "A result is too long for the model. The emitter's own action answers with its head, its tail and the path of a file that has it; a listener may shorten it in another way."
    callId: str
    name: str
    content: list[Block]
    limit: int
    "The bytes of text that the model should get at most."


@final
class Tool(TypedDict):
    "A tool's contract."
    description: NotRequired[str]
    category: NotRequired[str]
    "With many tools, the model gets an index by category. A tool that has none is always shown whole."
    input: NotRequired[Any]
    "The JSON Schema of its arguments."
    output: NotRequired[Any]
    "The JSON Schema of its value."
    errors: NotRequired[list[KernelCode]]
    "The codes that it fails with."
    timeoutMs: NotRequired[int]
    "Left out, the `tools` service's default. 0 for a tool that keeps its own time."
    examples: NotRequired[list[Any]]
    "Arguments that are shown to the model."
    readOnly: NotRequired[bool]
    "It has no side effects, so it may run beside others, and again after a crash."
    models: NotRequired[list[str]]
    "It is listed only for the models whose `PROVIDER/MODEL` matches one of these patterns, and then in place of the tools that it stands for. Left out, it is listed for all."
    kind: NotRequired[ToolKind]
    roles: NotRequired[dict[str, Role]]
    "What each argument is, by its name."
    heading: NotRequired[list[str]]
    "The arguments that are shown after the tool's name. An empty list shows the name alone."
    resultFormat: NotRequired[ResultFormat]
    standsFor: NotRequired[list[str]]
    "The tools whose work it does. It is available only where they all are, and their `deny` and `ask` rules apply to it."


@final
class Invocation(TypedDict):
    "What a tool's handler takes."
    callId: str
    arguments: Any
    "Checked against the tool's schema."
    whole: NotRequired[bool]
    "A program reads the value, and would not notice a cut. Give all of it, or fail with `LIMIT`."


@final
class LlmResolveParams(TypedDict):
    "Finds the model that a name means in the call's scope."
    model: NotRequired[str]
    "`PROVIDER/MODEL`, or a model of the default provider. Left out, the default model."
    env: NotRequired[dict[str, str]]
    "For a caller outside a session. Left out, the environment of the session's scope."


@final
class Price(TypedDict):
    "For a million tokens. The built-in prices are in US dollars."
    input: float
    output: float
    cached: float
    "For input that is read from the provider's cache."


@final
class Model(TypedDict):
    name: str
    "`PROVIDER/MODEL`."
    contextWindow: NotRequired[int]
    "In tokens, if it is known."
    images: bool
    "False if it is known to take none."
    price: NotRequired[Price]
    "Absent if it is not known. A very long prompt may cost more."


@final
class LlmCheckChoiceParams(TypedDict):
    "Fails if a model or an effort that the user has chosen is known to be wrong. The message has the nearest right value. A server is asked for its list only about a name that is new here, and briefly."
    model: NotRequired[str]
    "As in `Resolve`."
    keepsModel: NotRequired[bool]
    "The model is the one in use, and is named only for the effort."
    effort: NotRequired[str]


@final
class CheckedChoice(TypedDict):
    effort: NotRequired[str]
    "The effort as it is to be stored. It is empty for `default`."
    doubts: NotRequired[list[str]]
    "For the user: why a value that is accepted looks wrong."
    unchecked: NotRequired[str]
    "For the user: why nothing is known of the model's name."


@final
class LlmAccessParams(TypedDict):
    "Where a model's requests go in the call's scope. The answer has no secret."
    model: NotRequired[str]
    "As in `Resolve`."


@final
class ModelAccess(TypedDict):
    origin: NotRequired[str]
    "The scheme, host and port of its server."
    keySource: NotRequired[str]
    "Where its key is: `$NAME`, a file's path, or a key of config. Absent if none is sent."


@final
class LlmStreamParams(TypedDict):
    "Sends the request that the log holds at a position, with retries. The caller logs the reply. The stream has the deltas of every attempt, failed ones too."
    session: str
    position: int


@final
class Usage(TypedDict):
    input: NotRequired[int]
    "All input tokens, cached ones too."
    cached: NotRequired[int]
    "The input tokens that were read from the provider's cache."
    cacheWritten: NotRequired[int]
    "The input tokens that were written to it, where that has a price of its own."
    output: NotRequired[int]
    "All output tokens, reasoning too."
    cost: NotRequired[float]
    "In the currency of the model's `price`, if it has one. `llm` fills it in."


@final
class Reply(TypedDict):
    content: list[Block]
    model: NotRequired[str]
    "`PROVIDER/MODEL`. An adapter may leave it for `llm` to fill in."
    stop: NotRequired[Stop]
    usage: NotRequired[Usage]


@final
class DeltaText(TypedDict):
    text: str


@final
class DeltaReasoning(TypedDict):
    reasoning: str


@final
class DeltaCallCall(TypedDict):
    index: int
    "It tells the calls of one reply apart."
    name: str
    arguments: str


@final
class DeltaCall(TypedDict):
    "A piece of a call's arguments, to show progress. An adapter need not send any, and a short call has none."
    call: DeltaCallCall


@final
class LlmStopParams(TypedDict):
    "Ends the session's `llm.stream` early. That call answers with the reply so far, as `stopped`, or is cancelled if nothing has come. The answer is false if no such call is open."
    session: str


@final
class Repairs(TypedDict):
    "What an adapter changes in a request, because the server refused it as it was."
    strictRoles: NotRequired[bool]
    "The user and the model take turns, and no message of the user directly follows a tool's result."
    withoutSystem: NotRequired[bool]
    "The system prompt is sent as the start of the user's first message."
    plainSchemas: NotRequired[bool]
    "Each tool's schema is cut down to the keywords that every server takes."
    withoutTools: NotRequired[list[str]]
    "These tools are left out."
    withoutReasoning: NotRequired[bool]
    "No earlier reasoning or replay data is sent."
    outputLimit: NotRequired[int]
    "The most output tokens that the server takes. The header's `max_tokens` is already within it."


@final
class Header(TypedDict):
    "All of a request but its messages."
    model: str
    "`PROVIDER/MODEL`."
    system: str
    tools: list[ToolSchema]
    effort: NotRequired[str]
    "How hard the model thinks: `off`, or one of its provider's levels."
    temperature: NotRequired[float]
    maxTokens: NotRequired[int]
    repairs: NotRequired[Repairs]
    "Absent until this model's server has refused a request of the session."


Places = TypedDict("Places", {
    "from": "int",
    "to": "int",
})
"A range of the history, with both its ends. A message's place is the position of the event that logged it, so places never go down along the history, and stay put when others are replaced."


@final
class MessageUser(TypedDict):
    role: Literal["user"]
    content: list[Block]


@final
class MessageAssistant(TypedDict):
    role: Literal["assistant"]
    content: list[Block]
    model: str
    "The `PROVIDER/MODEL` that wrote it. Replay data is sent back to that model alone."


@final
class MessageTool(TypedDict):
    "The result of one call. It follows the assistant message that made the call."
    role: Literal["tool"]
    callId: str
    content: list[Block]
    isError: bool


@final
class SideRequest(TypedDict):
    "A request outside the model's history, as for a title or a summary. Append it, give its position to `llm.stream`, and log the answer as `side/reply`."
    purpose: str
    "Such as `title` or `summary`."
    header: Header
    history: NotRequired[Places]
    "This part of the history comes first."
    messages: list[Message]


@final
class LlmCompleteParams(TypedDict):
    "Asks a model something outside the session's history, and logs both the request and the reply. The header's model is a name as in `Resolve`. Left empty, it is the session's."
    session: str
    request: SideRequest


@final
class LlmModelsParams(TypedDict):
    "The models of each provider that is set up: those in config, and those that its server lists. If it lists none, those of the built-in catalogue."
    provider: NotRequired[str]
    "Only this provider's."
    env: NotRequired[dict[str, str]]
    "As in `Resolve`."


@final
class Listing(TypedDict):
    provider: str
    models: list[Model]
    error: NotRequired[str]
    "Why the server's own list is missing."
    errorCode: NotRequired[KernelCode]


@final
class LlmEndpointParams(TypedDict):
    "A provider's address and key in the call's scope, for its other services, such as search. Only a plugin may ask."
    provider: str


@final
class Reasoning(TypedDict):
    "How a model's reasoning is controlled."
    kind: ReasoningKind
    optional: bool
    "Whether the server takes a request that turns it off."
    efforts: NotRequired[list[str]]
    "The levels of effort that it takes, lowest first, without `off`. Empty if they are not known."


@final
class Endpoint(TypedDict):
    "How to reach a model. It holds secrets, so it must never be logged."
    provider: NotRequired[str]
    baseUrl: NotRequired[str]
    apiKey: NotRequired[str]
    headers: NotRequired[dict[str, str]]
    proxy: NotRequired[str]
    "As in the session's `HTTPS_PROXY` or its kin, and its `NO_PROXY`."
    noProxy: NotRequired[str]
    idleMs: NotRequired[int]
    "How long the server may be silent, and how long a whole reply may take."
    deadlineMs: NotRequired[int]
    replyBytes: NotRequired[int]
    "An adapter that holds more of a reply than this gives up, with `OVERSIZED`."
    images: NotRequired[bool]
    "If false, placeholders are sent for images."
    maxTokens: NotRequired[int]
    "These two are for a header that has none."
    effort: NotRequired[str]
    body: NotRequired[dict[str, Any]]
    "Fields to lay over those of each request. A null takes one out."
    options: NotRequired[dict[str, Any]]
    "How this server differs from others of its format. Only the adapter reads it."
    contextWindow: NotRequired[int]
    "The model's window, and the most that it can write in one reply, in tokens, if they are known."
    outputLimit: NotRequired[int]
    reasoning: NotRequired[Reasoning]
    "Absent if it is not known how the model reasons."


@final
class LlmLoginParams(TypedDict):
    "Stores a provider's key where only the user can read it. Answers with the file's path."
    provider: str
    key: NotRequired[str]
    "Left out, the stored key is removed."
    baseUrl: NotRequired[str]
    "The address that the key is for, if that is not the provider's own. A provider that has none, as `azure`, fails with `NO_MODEL` without it."


@final
class LlmWireParams(TypedDict):
    "The body of the last HTTP request of a step, as its server got it, but for any secret of config."
    session: str
    step: int
    "From 1, counted through the whole session."


@final
class Wire(TypedDict):
    body: str
    warning: NotRequired[str]
    "Why it may differ from what was sent."


@final
class LlmStreamPayload(TypedDict):
    "One attempt, around the adapter's call."
    session: str
    position: int
    model: str
    attempt: int


@final
class ModelsData(TypedDict):
    "An adapter speaks one wire format. A provider in `llm`'s config names it; with none, its models are called `ADAPTER/MODEL`."
    description: NotRequired[str]


@final
class Generate(TypedDict):
    "Asks an adapter for one reply. It gets the messages from `sessions.history`, and never retries."
    session: str
    position: int
    model: str
    "The model's name at its provider."
    endpoint: Endpoint
    purpose: NotRequired[str]
    "Present for a side request."


@final
class Served(TypedDict):
    model: str
    "The model's name at its provider."
    contextWindow: NotRequired[int]
    aliases: NotRequired[list[str]]
    "Its other names. `*` stands for any text."


@final
class SessionsCreateParams(TypedDict):
    "Starts a log with `session/created`, unless it exists."
    session: str
    cwd: str
    parent: NotRequired[str]
    "The session whose subagent it is."


@final
class ForkPoint(TypedDict):
    session: str
    position: int


@final
class Summary(TypedDict):
    id: str
    cwd: str
    created: int
    "Milliseconds since 1970."
    updated: int
    title: NotRequired[str]
    "Until one is given, the start of the first input. While no input has had text, it is `(image)`."
    archived: bool
    parent: NotRequired[str]
    forkedFrom: NotRequired[ForkPoint]
    damage: NotRequired[str]
    "Why it cannot be opened."


@final
class SessionsWatchParams(TypedDict):
    "Streams the changes that this daemon makes to `sessions.list`, without end. A session is in it when it is made, named, moved or archived, when input joins its inbox or is dropped, and when a turn starts or ends. The first item comes at once. After an interruption, call again."
    withList: NotRequired[bool]
    "The first item has all sessions. Otherwise it is empty."


@final
class SessionChanges(TypedDict):
    changed: list[Summary]
    deleted: list[str]


@final
class SessionsChildrenParams(TypedDict):
    "A session's own subagents and forks, in the order of `sessions.list`. The session itself may be deleted."
    session: str


@final
class NewEvent(TypedDict):
    "An event that is yet to be appended."
    type: str
    data: Any
    key: NotRequired[str]
    "If the log has an event with this key, this one is not appended."


@final
class SessionsAppendParams(TypedDict):
    "Appends events, all or none. It is safe to repeat if they have keys. A built-in event that does not fit the session's state, such as a second result for a call, is refused with `CONFLICT`. A `turn/end` first closes what its turn left open: its calls, its step and its input."
    session: str
    events: list[NewEvent]
    sync: NotRequired[bool]
    "Answer only once they are on the disk."
    state: NotRequired[bool]
    "Answer with the state after them."


@final
class ActiveAgentType(TypedDict):
    "The agent type that a session runs as."
    name: NotRequired[str]
    prompt: NotRequired[str]
    "These two are as in `AgentType`."
    maxSteps: NotRequired[int]


@final
class Limits(TypedDict):
    "What a session and all its subagents may use. Each item is a name with `*` and `?`, in any letter case."
    name: NotRequired[str]
    "In a session's settings, it replaces the earlier one of this name. A subagent cannot replace its parent's."
    tools: NotRequired[list[str]]
    "Left out, all tools."
    hiddenTools: NotRequired[list[str]]
    subagents: NotRequired[list[str]]
    "The agent types and presets of the subagents that it may start. The empty name is for a call that names none."
    hiddenSubagents: NotRequired[list[str]]
    staysConfined: NotRequired[bool]
    "A call that asks for a wider permission or an exception is refused, whatever the user has allowed."


@final
class Settings(TypedDict):
    "The user's choices. Each field that is present replaces the earlier one."
    model: NotRequired[str]
    "As the user named it."
    effort: NotRequired[str]
    preset: NotRequired[str]
    permission: NotRequired[Permission]
    remote: NotRequired[str]
    "The ssh host on which the session's files and commands are."
    plugins: NotRequired[dict[str, EntryConfig]]
    "Entries of this session alone, such as plan mode's. They are mounted in its scope before any turn, also after a restart. Each replaces the earlier one of its id. Subagents inherit none."
    agentType: NotRequired[ActiveAgentType]
    "The agent type that it runs as. Subagents do not inherit it."
    limits: NotRequired[list[Limits]]
    "These add to the earlier ones. Only one with a name can be replaced. Subagents inherit them."
    systemPrompt: NotRequired[str]
    "Takes the place of the system prompt's first section. It has no `{{variables}}`. Subagents do not inherit it."
    appendSystemPrompt: NotRequired[str]
    "Follows the system prompt's fixed sections. It has no `{{variables}}`. Subagents inherit it."


@final
class Input(TypedDict):
    "Input in the inbox. It leaves as a `user/message`, or by `input/dropped`."
    key: str
    "Chosen by the sender, so that sending again is safe."
    delivery: Delivery
    content: list[Block]
    source: NotRequired[str]
    "The plugin that sent it. Absent for the user."


@final
class PhaseDue(TypedDict):
    "No step is open, and the model has yet to see something: the input, or tool results."
    at: Literal["due"]


@final
class PhaseRequesting(TypedDict):
    "A step is open, and the model has not replied."
    at: Literal["requesting"]


@final
class OpenCall(TypedDict):
    call: ToolCall
    started: bool
    "`tool/started` is logged, so it must not be run again."


@final
class PhaseCalling(TypedDict):
    "The model has replied. These calls have no result yet. With none, the step can end."
    at: Literal["calling"]
    calls: list[OpenCall]


@final
class PhaseAnswered(TypedDict):
    "The last step ended with a reply that made no call."
    at: Literal["answered"]
    reply: str
    stop: NotRequired[Stop]


@final
class OpenTurn(TypedDict):
    trace: str
    input: str
    "The key of the input that started it."
    steps: int
    "How many steps it has started."
    resumes: int
    "How often it has been resumed since its last `step/end`."
    repeats: int
    "How many of its last steps in a row made the same calls and got the same results."
    phase: Phase


@final
class Error(TypedDict):
    "A JSON-RPC error. Its message names the cause and, where there is one, the remedy. Any standard error converts into it, so `?` works in a handler."
    code: KernelCode
    message: str
    data: NotRequired[Any]


@final
class TurnEnd(TypedDict):
    turn: int
    outcome: Outcome
    reply: NotRequired[str]
    "The answer for the user, after `agent/reply`."
    error: NotRequired[Error]


@final
class InputSize(TypedDict):
    place: int
    bytes: int


@final
class Size(TypedDict):
    "How large the next request is."
    bytes: int
    "The header and the messages, as JSON."
    tokens: int
    "An estimate, from what the provider has counted so far."
    usage: NotRequired[Usage]
    "What the provider counted for the last reply. Absent once the history or header was replaced."
    countedBytes: int
    "The part of `bytes` that `usage` covers, input and output together."
    input: NotRequired[InputSize]
    "The largest input in the history that the model has not replied to."


@final
class SessionsState(TypedDict):
    "Where a session stands. It follows from the log alone, so any process can pick the work up."
    seq: int
    "The position of the last event."
    position: int
    "The position for the model's next request: that of the last event that changed what it sees."
    cwd: str
    parent: NotRequired[str]
    title: NotRequired[str]
    "Absent until a `session/titled`."
    settings: Settings
    turns: int
    "How many turns and steps have started."
    steps: int
    inbox: list[Input]
    header: NotRequired[int]
    "The position of the `request/header` in force."
    turn: NotRequired[OpenTurn]
    ended: NotRequired[TurnEnd]
    "How the last turn ended. Absent while one is open."
    size: Size
    facts: dict[str, str]
    "The changing sections of the prompt, by name: the BLAKE3, in hex, of the last text that the header or the history has for each."
    losses: int
    "How often the history has lost more than parts of results, as by a compaction or a rewind."


@final
class Appended(TypedDict):
    seq: int
    "The position of the last of these events, also if it was logged before."
    state: NotRequired[SessionsState]


@final
class SessionsStateParams(TypedDict):
    session: str


SessionsReadParams = TypedDict("SessionsReadParams", {
    "session": "str",
    "from": "NotRequired[int]",
    "types": "NotRequired[list[str]]",
    "limit": "NotRequired[int]",
})
"A page of events, bounded in bytes. It works on a session that another daemon holds."


@final
class Event(TypedDict):
    "An event as it is stored. Its `data` is described by `Record`, unless a plugin made up its type."
    seq: int
    "Its position in the log, from 0, with no gaps."
    type: str
    time: int
    "Milliseconds since 1970."
    data: Any
    key: NotRequired[str]
    "The key that it was appended with."


@final
class Page(TypedDict):
    events: list[Event]
    next: NotRequired[int]
    "Where the next page starts. Absent at the end of the log."


SessionsFollowParams = TypedDict("SessionsFollowParams", {
    "session": "str",
    "from": "NotRequired[int]",
})
"Streams the events from a position on, without end, and what is published meanwhile. After an interruption, call again from the position after the last event seen."


@final
class FollowedEvent(TypedDict):
    event: Event


@final
class LiveDelta(TypedDict):
    "A piece of the reply to the last `request/start`."
    delta: Delta


@final
class LiveOutputOutput(TypedDict):
    callId: str
    text: str


@final
class LiveOutput(TypedDict):
    "A piece of a running tool's output."
    output: LiveOutputOutput


@final
class LiveStalled(TypedDict):
    "The log cannot be written, so not even the turn's end is in it. `agents` keeps trying."
    stalled: Error


@final
class FollowedLive(TypedDict):
    live: Live


@final
class SessionsPublishParams(TypedDict):
    "Passes something live to the session's followers. Send it as a notification."
    session: str
    live: list[Live]


@final
class SessionsSealParams(TypedDict):
    "Logs `request/start` with the request's digest, and syncs the log. It refuses a position that is not in the log, or that has no header."
    session: str
    position: int
    attempt: int
    key: str
    "The key of the append."


@final
class RequestSize(TypedDict):
    "What a server has to count, if it reads all of a request."
    headerBytes: int
    "The system prompt and the tools."
    textBytes: int
    "Those, and the text and calls of the messages. Reasoning is left out, since many servers drop it."


@final
class Sealed(TypedDict):
    model: str
    "The header's model."
    purpose: NotRequired[str]
    "Present for a side request, whose deltas are not published."
    maxEventBytes: NotRequired[int]
    "The largest event that the log takes, and so the largest reply."
    size: NotRequired[RequestSize]


@final
class SessionsHistoryParams(TypedDict):
    "What the model sees at a position. At a `side/request`, it is that request."
    session: str
    position: int
    since: NotRequired[Any]
    "The `cursor` of the answer that the caller still has. Only what is new is sent then."


@final
class History(TypedDict):
    header: NotRequired[Header]
    "Present when the history starts afresh: drop what was kept."
    messages: list[Message]
    "The messages to add."
    places: list[int]
    "The place of each. See `history/replaced`."
    cursor: Any
    more: bool
    "The answer is bounded in bytes, and there is more: ask again with `cursor`."


@final
class SessionsRequestParams(TypedDict):
    "The last request that was sent in a step, rebuilt from the log."
    session: str
    step: int
    "From 1, counted through the whole session."


@final
class ModelRequest(TypedDict):
    position: int
    digest: str
    header: Header
    messages: list[Message]


@final
class SessionsVerifyParams(TypedDict):
    "Rebuilds every request from the stored log, and checks it against the digest logged with it."
    session: str


@final
class PrefixBreak(TypedDict):
    seq: int
    "The position of the `request/start`."
    causes: list[str]
    "The reasons of the replacements since the request before, `rewind`, or the header's changed fields."


@final
class Verified(TypedDict):
    events: int
    requests: int
    mismatches: list[int]
    "The positions of the `request/start` events whose digest differs. Empty if all is well."
    breaks: list[PrefixBreak]
    "The requests that do not extend the one before."


@final
class SessionsHoldParams(TypedDict):
    "Makes this daemon the session's one writer, until it is released. If another daemon holds it, the error is `CONFLICT` and names that daemon."
    session: str


@final
class SessionsReleaseParams(TypedDict):
    session: str


@final
class SessionsRenameParams(TypedDict):
    "Logs the user's title."
    session: str
    title: str


@final
class SessionsArchiveParams(TypedDict):
    session: str
    archived: bool
    "False brings it back."


@final
class SessionsForkParams(TypedDict):
    "Starts a new session with a copy of a log. A turn that is open in the copy is closed as cancelled, and its inbox is emptied."
    session: str
    into: str
    "The new session's id."
    position: NotRequired[int]
    "The last event to copy. Left out, the log's last."
    parent: NotRequired[str]
    "The session whose subagent the new one is."


@final
class SessionsDeleteParams(TypedDict):
    "Removes a session and its subagents' sessions, and spares its forks. If one of them is open, it is refused and nothing changes. It answers once the listeners of `session/deleted` have."
    session: str


@final
class SessionsExpireParams(TypedDict):
    "Has a session deleted once a process of this machine has ended and the session is closed. Call it before the session is made. If the daemon dies, the next one does it."
    session: str
    pid: int


@final
class Workplace(TypedDict):
    cwd: str
    remote: NotRequired[str]


@final
class SessionDeletedPayload(TypedDict):
    "A session's log is gone, so remove what was stored for it. It is emitted in the root scope, for each subagent too, and starts a lazy listener. A listener that is a guard never misses it. Until every guard has succeeded it is emitted again, also after a restart, so a listener may hear it more than once."
    session: str
    parent: NotRequired[str]
    "The session whose subagent it was."
    cwd: str
    "Where it worked last. It is empty if the log was damaged from its start."
    remote: NotRequired[str]
    "The ssh host of `cwd`."
    earlier: NotRequired[list[Workplace]]
    "The other places in which it had turns."
    images: NotRequired[dict[str, int]]
    "The ids of the stored images that its log named, each with the time of the last event that did."


@final
class AgentsOpenParams(TypedDict):
    "Gives a session a live agent. If its log has an open turn, the turn goes on."
    session: NotRequired[str]
    "Left out, a new session is made."
    create: NotRequired[bool]
    "Make the named session if there is none. A client that names its new session can repeat the call."
    cwd: NotRequired[str]
    "Where the agent works. A new session needs it; an old one defaults to where it was."
    env: NotRequired[dict[str, str]]
    "Left empty, an open session keeps the one that it has."
    settings: NotRequired[Settings]
    parent: NotRequired[str]
    "Opens it as a subagent of this open session, whose directory, environment and settings are its defaults. It closes with its parent."
    paused: NotRequired[bool]
    "If the session is not open yet, its unfinished turn, input and subagents wait until input is sent or it is opened without this. If the caller has gone by the end of the call, it stays closed."


@final
class Opened(TypedDict):
    session: str
    next: int
    "Follow from here to see all that comes of this call, and of later ones."
    resumed: NotRequired[bool]
    "The session had a log and was not open, so whatever is unfinished there goes on for this caller."


@final
class AgentsSendParams(TypedDict):
    "Puts input in an open session's inbox. Answers once it is on the disk. For a session that is not open, the error is `SCOPE_CLOSED`."
    session: str
    content: list[Block]
    key: NotRequired[str]
    "With a key, sending the same input again adds nothing."
    delivery: NotRequired[Delivery]
    source: NotRequired[str]
    "The plugin whose own words these are. Absent for the user's."


@final
class AgentsCancelParams(TypedDict):
    "Ends the running turn, with its commands and the subagents that it waits for, and drops the input that would start another. Answers once `turn/end` is on the disk. The session need not be open."
    session: str


@final
class AgentsCancelInputsParams(TypedDict):
    "As `agents.cancel`, for an open session, but only for these inputs: those that wait are dropped, and the running turn ends if one of them started it."
    session: str
    keys: list[str]


@final
class AgentsCloseParams(TypedDict):
    "Lets go of a session once it is idle: its scope closes, and another daemon can open it. What that ends, such as a job, is named in a `session/notice`."
    session: str


@final
class AgentsConfigureParams(TypedDict):
    "Changes an open session's settings, from its next step on. A new preset is refused during a turn."
    session: str
    settings: Settings


AgentsComparePresetsParams = TypedDict("AgentsComparePresetsParams", {
    "from": "str",
    "to": "str",
})
"What a session could do under one preset that it cannot under another. It mounts both."


@final
class PresetWidening(TypedDict):
    "With both lists empty, the change widens nothing."
    tools: list[str]
    "The new tools that fetch or have side effects, unless the old preset has a tool of the same kind."
    guards: list[str]
    "The entries of either preset that guard or confine calls, by their full ids. What the old one's forbid is no longer forbidden, and the new one's can lift a restriction."


@final
class AgentsWithdrawParams(TypedDict):
    "Takes input out of the inbox, unless a turn has taken it."
    session: str
    key: str


@final
class AgentsWaitParams(TypedDict):
    "Waits until an open session has no turn to run. Answers with the end of its last."
    session: str


@final
class LiveAgent(TypedDict):
    session: str
    parent: NotRequired[str]
    running: bool
    isOwned: NotRequired[bool]
    "A client such as `dshd run` has tied its work to itself, with `agents.own`."


@final
class ListWork(TypedDict):
    "What is under way, and would end if its session were closed or the daemon stopped."
    session: NotRequired[str]
    "That session and its subagents. Left out, all open sessions."


@final
class Work(TypedDict):
    session: str
    kind: str
    "Such as `turn`, `subagent`, `job` or `terminal`."
    id: str
    "For a turn or a subagent, its session's."
    description: NotRequired[str]
    "A title or a command. It may be the model's words."


@final
class AgentsOwnParams(TypedDict):
    "Ties what comes of an input to the caller. The call stays open, and streams one item once the tie holds; send the input after that. If the call is cancelled or the caller dies, that counts as `agents.leave`. After an interruption, call again."
    session: str
    input: str
    "The input's key. Later inputs are the caller's too if their keys are this, a slash and more."
    resumed: NotRequired[bool]
    "As `agents.open` answered: once its input is sent, the caller also owns what was unfinished."
    pid: NotRequired[int]
    "The caller's process. While that lives, a call that broke off is expected to be made again."


@final
class AgentsLeaveParams(TypedDict):
    "The owner of an input leaves. Its turns and subagents end, and the session closes with its jobs, unless that would end another client's work. Nothing ends if a frontend is attached to the session's questions."
    session: str
    input: str
    cancel: NotRequired[bool]
    "The owner's turn ends even if a frontend is attached."


@final
class Left(TypedDict):
    "What became of the work that was under way."
    ended: list[Work]
    kept: list[Work]


@final
class RunningTurn(TypedDict):
    session: str
    title: NotRequired[str]
    cwd: str
    started: int
    "Milliseconds since 1970."
    question: NotRequired[str]
    "The title of the oldest question that waits for the user. It may be the model's words."


@final
class AgentLoopRunParams(TypedDict):
    "Takes the session's open turn from where the log has it to its answer. It is called in the session's scope. `agents` logs `turn/start` before it and `turn/end` after it, and calls again after an interruption. So a loop logs the steps, and nothing more."
    session: str


@final
class Finished(TypedDict):
    reply: str
    "The answer for the user."


@final
class ActiveCall(TypedDict):
    session: str
    callId: str


@final
class AgentOpenedPayload(TypedDict):
    "A session's scope was opened, opened again or configured. It is emitted in that scope, where a listener may mount entries, and no new turn runs until it is over. So a listener must not wait for a turn of that session, nor open, configure or close it."
    session: str


@final
class AgentTurnStartingPayload(TypedDict):
    "A turn is about to take its first step, or to go on after a restart. Entries that a listener mounts take part in all of it."
    session: str


@final
class AgentPreStepPayload(TypedDict):
    "Before each step, with the input that the step takes from the inbox, if any."
    session: str
    step: int
    "The step that is about to start."
    turnSteps: int
    "How many steps this turn has had, and how many of the last of them were alike in calls and results."
    repeats: int
    input: list[Input]
    "A listener may rewrite these, take some out, or add its own."


@final
class AdmissionAccept(TypedDict):
    "These become the step's `user/message` events."
    action: Literal["accept"]
    input: list[Input]


@final
class AdmissionReject(TypedDict):
    "The input is dropped, and the turn fails with the reason."
    action: Literal["reject"]
    reason: str


@final
class AgentRequestPayload(TypedDict):
    "Before each model request. The header that comes out is logged, if it differs from the last."
    session: str
    step: int
    header: Header


@final
class AgentCrowdedPayload(TypedDict):
    "The next request nearly fills the model's window, or was refused as too long. Listeners make room by replacing parts of the history, the gentlest first, until one has made enough."
    session: str
    windowBytes: int
    "The size of the window, and the size to get the request under, in the bytes of `State.size`."
    goalBytes: int


@final
class AgentCompactingPayload(TypedDict):
    "The history is about to be replaced with a summary, unless a listener refuses."
    session: str
    isManual: bool
    "The user has asked for it."
    focus: str
    "What the user wants kept. It may be empty."


@final
class Refused(TypedDict):
    reason: str
    "For the user."


@final
class AgentCompactedPayload(TypedDict):
    "The summary is logged. A `user/message` that a listener appends is part of the next request."
    session: str
    isManual: bool
    summary: str


@final
class AgentActingPayload(TypedDict):
    "The turn is about to make its first call with side effects. After a fault it may come again."
    session: str
    turn: int


@final
class ForTurn(TypedDict):
    "The parts of a header that the loop keeps until its turn ends, or the user chooses a model."
    turn: int
    setting: NotRequired[str]
    "The `model` of the session's settings at that time."
    insteadOf: NotRequired[str]
    "The header's model is a fallback for this one."
    maxTokens: NotRequired[int]
    "A limit of output tokens. It also ends when room is made."


@final
class RequestHeader(TypedDict):
    "The model, prompt and tools of the requests from here on. Any but the first breaks the prefix."
    header: Header
    changed: list[str]
    "The fields that differ from the header before."
    facts: NotRequired[dict[str, str]]
    "The changing sections of the prompt, by name, as its system prompt has them."
    forTurn: NotRequired[ForTurn]
    "Absent unless a failure has changed the header for one turn."


@final
class AgentRequestErrorPayload(TypedDict):
    "The request has failed for good, and the turn will too unless a listener fixes the cause. A listener may replace history, or append a changed `request/header`. Of that, the loop keeps `repairs` while the model is the same, and `forTurn`."
    session: str
    step: int
    error: Error
    header: NotRequired[RequestHeader]
    "The request's header. Its `forTurn` is filled in for this turn."
    canMakeRoom: NotRequired[bool]
    "If no listener answers, the loop makes room. If it cannot, the event comes again without this."


@final
class Retry(TypedDict):
    "Sends the request again, as the log has it now."
    bounded: NotRequired[bool]
    "The listener limits its own retries, so this one does not count towards the loop's `max_repairs`."


@final
class AgentResponsePayload(TypedDict):
    "The model has replied, and the reply is not yet logged."
    session: str
    step: int
    reply: Reply


@final
class AgentReplyPayload(TypedDict):
    "The answer on its way to the user. Changing it does not change the model's history."
    session: str
    text: str


@final
class AgentTurnStoppingPayload(TypedDict):
    "The turn is about to end."
    session: str
    reply: str


@final
class Continue(TypedDict):
    "Keeps the turn going, with a message for the model."
    content: list[Block]


@final
class AgentTurnEndedPayload(TypedDict):
    "`turn/end` is logged. It is emitted in the session's scope. The next turn does not wait for its listeners, but the closing of the session does, for a short while."
    session: str
    end: TurnEnd


@final
class AgentClosingPayload(TypedDict):
    "A session's scope closes once the listeners have answered. It is emitted in that scope, and not when the daemon stops. A listener must not send input to the session, nor open, configure or close it."
    session: str


@final
class Build(TypedDict):
    "Joins the sections that the call's scope sees."
    session: str


@final
class Prompt(TypedDict):
    text: NotRequired[str]
    facts: NotRequired[dict[str, str]]
    "The changing sections, by name."
    appended: NotRequired[dict[str, str]]
    "The appended sections, by name."


@final
class SystemPromptSectionsParams(TypedDict):
    "The text of each section in the system prompt, in its order, without the empty and the `appended` ones."
    session: str
    onlyFixed: NotRequired[bool]
    "Leave out the `changing` ones, which a `request/header` has by name."


@final
class SectionText(TypedDict):
    name: str
    text: str


@final
class PromptData(TypedDict):
    "A part of the system prompt. Sections are asked for at the start of each turn, and when the scope's plugins or data change. A new text breaks the provider's cache, unless the section is `changing`."
    text: NotRequired[str]
    "With `{{variables}}`. Left out, the contribution's handler is asked."
    order: NotRequired[int]
    "Lower comes first. Equals come in config order."
    changing: NotRequired[bool]
    "The system prompt keeps the text that this had at the session's first request, and the model gets each new text as a message."
    appended: NotRequired[bool]
    "Like `changing`, but its first text is a message too, so it is never in the system prompt."


@final
class AgentType(TypedDict):
    "A kind of subagent. It has no handler. A subagent keeps what its agent type was at its start."
    description: NotRequired[str]
    "When to use it. With none, the model is not told of the agent type, which still works by name."
    prompt: NotRequired[str]
    "Takes the place of the system prompt's first section. It has no `{{variables}}`."
    limits: NotRequired[Limits]
    model: NotRequired[str]
    "A model's name, or an alias of the config of `subagents`. If no provider has it, the parent's is used."
    effort: NotRequired[str]
    permission: NotRequired[Permission]
    "It only narrows the parent's."
    maxSteps: NotRequired[int]
    "The most steps for one task."
    background: NotRequired[bool]
    "The subagent tools always start it in the background."
    entries: NotRequired[dict[str, EntryConfig]]
    "For the subagent's scope. They are logged, and their guards apply to its own subagents too."


@final
class ReadAgentType(TypedDict):
    name: str


@final
class Exhibit(TypedDict):
    format: ExhibitFormat
    text: str


@final
class Choice(TypedDict):
    id: str
    label: str
    description: NotRequired[str]
    note: NotRequired[bool]
    "The user who picks it may add a note, which is the answer's `text`."


@final
class Question(TypedDict):
    "All of its text may be the model's, so a frontend shows it as text."
    title: NotRequired[str]
    "The question itself, in a sentence."
    exhibits: NotRequired[list[Exhibit]]
    "What the user needs to see in order to answer. A frontend shows all of it."
    choices: NotRequired[list[Choice]]
    multiple: NotRequired[bool]
    "More than one choice may be picked."
    freeText: NotRequired[bool]
    "The user may type an answer, in place of a choice or beside it."
    callId: NotRequired[str]
    "The tool call that it is about."


@final
class ApprovalAskParams(TypedDict):
    "Asks the user of the call's session, and waits for the answer. Cancelling the call takes the question back. With no frontend attached it fails with `UNATTENDED`. A tool that asks should keep its own time, with `timeoutMs` 0."
    question: Question


@final
class Answer(TypedDict):
    "With neither choice nor text, the user dismissed the question."
    chosen: NotRequired[list[str]]
    "The ids of the choices."
    text: NotRequired[str]


@final
class ApprovalAttachParams(TypedDict):
    "Makes the caller a frontend of a session and its subagents. Streams their open questions, oldest first: now, and after each change. The session need not be open yet, so attach before `agents.open`. After an interruption, call again. Cancel the call before leaving, or the next question waits a little for the caller to come back."
    session: NotRequired[str]
    "Left out, the questions of all sessions are streamed, and the caller is a frontend of none."
    inBackground: NotRequired[bool]
    "The caller stays attached while the user looks at something else. It makes no question wait while the session has an owner, so a script is not held up because someone has looked at its session."


@final
class OpenQuestion(TypedDict):
    "Also the data of the log's `approval/asked`."
    id: str
    "The same when the question is asked again after a fault."
    session: str
    "The session that asks, which may be a subagent of the attached one."
    asker: NotRequired[str]
    "The entry that asks."
    question: Question


@final
class ApprovalAnswerParams(TypedDict):
    "Only a client of the socket may answer, or an entry that `approval` names in its config. The error is `NOT_FOUND` if the question is no longer open."
    id: str
    answer: Answer


@final
class ApprovalAttendedParams(TypedDict):
    "Whether a frontend is attached to the session at this moment. One whose connection broke is not."
    session: str
    inForeground: NotRequired[bool]
    "Leave out those that attached with `inBackground`."


@final
class ApprovalHoldParams(TypedDict):
    "The user is leaving work that goes on, and will come back. Until their next input, a question of the session or its subagents waits as if a frontend had just left, and is not refused at once. Also the data of the log's `approval/held`."
    session: str


@final
class ApprovalAllowParams(TypedDict):
    "Makes exceptions to the sandbox for an open session and its subagents, as if the user had chosen that in a question. Only those who may answer may call it. If one is wrong, none is made."
    session: str
    directories: NotRequired[list[str]]
    "Directories that exist, and may be changed."
    exceptions: NotRequired[list[str]]
    "As in `exceptions` of the sandbox's policy. A path must exist, or end in a slash."


@final
class ApprovalNeededPayload(TypedDict):
    "The user is about to be asked whether a call may run, also if nobody is there. A listener may deny it. The answer `allow` only lets the question be asked."
    call: PreExecute
    "With its final arguments."
    isAllowed: bool
    "A listener writes this to allow the call once, with no question. It has no effect if the call has an `ask`, and no untrusted listener may write it."


@final
class ApprovalWaitingPayload(TypedDict):
    "A question is shown to the user. The listeners are cancelled when it is answered or taken back."
    open: OpenQuestion


@final
class ReviewSpanTurn(TypedDict):
    kind: Literal["turn"]
    turn: int


@final
class ReviewSpanSession(TypedDict):
    kind: Literal["session"]


@final
class ReviewSpanBranch(TypedDict):
    "The work tree, from where `HEAD` parted from `base`. With `HEAD`, that is all that is not committed. Left out, it is the repository's main branch."
    kind: Literal["branch"]
    base: NotRequired[str]


@final
class ChangesListParams(TypedDict):
    "The changed files, without their lines. What the user has reverted is not in it."
    session: str
    span: ReviewSpan


@final
class ReviewSide(TypedDict):
    "A file before or after the change."
    place: SidePlace
    id: str
    "In a snapshot or a revert, the BLAKE3 of the content, in hex. Empty if the file may hold secrets."
    mode: int
    "The kind and the permissions, as in `stat` and git: 0o100644 is a file, and 0o120000 a symlink."


@final
class ReviewFile(TypedDict):
    path: str
    "Of a file that was renamed, the new one."
    oldPath: NotRequired[str]
    change: FileChange
    old: NotRequired[ReviewSide]
    new: NotRequired[ReviewSide]
    added: NotRequired[int]
    "In lines. They are absent if the content is withheld, and for the later files of a very large change."
    removed: NotRequired[int]
    withheld: NotRequired[Withheld]
    stamp: str
    "It changes when either side does."


@final
class ReviewList(TypedDict):
    files: NotRequired[list[ReviewFile]]
    unsaved: NotRequired[list[str]]
    "The first few paths that the agent changed and no snapshot has, since they are ignored or too large."
    unsavedCount: NotRequired[int]
    base: NotRequired[str]
    "Of a branch: what it is compared with. Absent if the directory is in no repository."
    commit: NotRequired[str]
    "Of a branch: the commit that it starts from. Absent before the first commit."
    branches: NotRequired[list[str]]
    "Of a branch: the repository's newest branches."
    notes: NotRequired[list[str]]
    "For the user: what else it lacks."


LineSpan = TypedDict("LineSpan", {
    "from": "int",
    "count": "int",
})


@final
class ReviewLine(TypedDict):
    "An added line has no `old` number, and a removed line no `new` one."
    old: NotRequired[int]
    new: NotRequired[int]
    text: str
    "Without its end. It has U+FFFD for what is not UTF-8."
    marks: NotRequired[list[list[int]]]
    "The changed words: each start and end in `text`, in UTF-16 units."
    cut: NotRequired[int]
    "How many bytes of a long line are left out."
    end: NotRequired[LineEnding]
    "Only of a changed line whose end differs from that of others."


@final
class WantedDiff(TypedDict):
    file: ReviewFile
    maxLines: NotRequired[int]
    "Left out, 500."
    context: NotRequired[list[LineSpan]]
    "Unchanged lines to give too, by their old numbers."
    quotes: NotRequired[list[list[ReviewLine]]]
    "The `lines` of comments. They are looked for, and given too."


@final
class ChangesReadParams(TypedDict):
    "The lines of up to 32 files. A large answer has only the first few of them."
    session: str
    files: list[WantedDiff]


@final
class HunkRange(TypedDict):
    "From a hunk's first change to its last."
    old: LineSpan
    new: LineSpan


@final
class ReviewHunk(TypedDict):
    hidden: NotRequired[LineSpan]
    "The unchanged lines before it, by their old numbers."
    heading: NotRequired[str]
    "The last line before it that looks like the start of a function or a section."
    range: NotRequired[HunkRange]
    "Absent if it has only unchanged lines, or not all of its changes."
    lines: list[ReviewLine]


@final
class QuotedLines(TypedDict):
    lines: LineSpan
    isOld: bool
    "The numbers are old ones, since only removed lines are quoted."


@final
class ReviewDiff(TypedDict):
    hunks: list[ReviewHunk]
    hidden: NotRequired[LineSpan]
    "The unchanged lines after the last hunk, by their old numbers."
    more: int
    "How many lines `maxLines` has left out."
    added: int
    removed: int
    quotes: list[QuotedLines | None]
    "Where each of `quotes` is now. Null if those lines have changed."
    digest: NotRequired[str]
    "Names the bytes that were compared, for `changes.revert`."
    withheld: NotRequired[Withheld]
    problem: NotRequired[str]
    "Why it could not be read."


@final
class ChangesAnnotateParams(TypedDict):
    "Says what each line of some unified diffs is, such as those of tool calls. It takes 8 MiB of text."
    texts: list[str]


@final
class AnnotatedLine(TypedDict):
    kind: DiffLineKind
    number: NotRequired[int]
    "The old one of a removed line, and otherwise the new one."
    marks: NotRequired[list[list[int]]]
    "As in a `ReviewLine`. They count from after the line's sign."


@final
class AnnotatedDiff(TypedDict):
    lines: list[AnnotatedLine]
    "One for each of the first 10,000 lines. Only a line feed ends a line."
    added: int
    removed: int


@final
class ReviewComment(TypedDict):
    path: str
    lines: list[ReviewLine]
    "As `changes.read` gave them."
    text: str


@final
class ChangesMessageParams(TypedDict):
    "Writes the message for some comments, with the numbers that their lines have in the files now. It sends nothing."
    session: str
    comments: list[ReviewComment]


@final
class ReviewMessage(TypedDict):
    text: str
    "In Markdown."


@final
class ChangesRevertParams(TypedDict):
    "Puts a file or a hunk back to its old side, and tells the model. It fails with `CONFLICT` if the file is not its new side any more."
    session: str
    key: str
    "A second call with the same key changes nothing."
    file: ReviewFile
    hunk: NotRequired[HunkRange]
    "Left out, the whole file, with its name and mode."
    digest: NotRequired[str]
    "Of the diff or the preview that the user saw. A hunk needs it."
    preview: NotRequired[bool]
    "Only checks that it can be done."


@final
class PastRevert(TypedDict):
    key: str
    path: str
    lines: NotRequired[LineSpan]
    "Of a hunk: its lines before the revert."
    digest: str
    isUndone: bool


@final
class ChangesUndoParams(TypedDict):
    "It fails with `CONFLICT` if the file has changed since the revert."
    session: str
    key: str


@final
class ChangesRevertsParams(TypedDict):
    "The session's last 100 reverts, oldest first."
    session: str


@final
class ClientToolsProvideParams(TypedDict):
    "Gives the session these tools for as long as the call is open. Open the session with the entry `client-tools` in its settings, and call in its scope. After an interruption, call again. While another client provides tools there, the error is `CONFLICT`."
    tools: dict[str, Tool]


@final
class ToolRequestReady(TypedDict):
    "The session has the tools. This comes first."
    type: Literal["ready"]


@final
class ToolRequestCall(TypedDict):
    "The call has passed policy. Run it, and give its output to `clientTools.finish`."
    type: Literal["call"]
    id: str
    name: str
    invocation: Invocation


@final
class ToolRequestCancel(TypedDict):
    "Nobody waits for that call any longer."
    type: Literal["cancel"]
    id: str


@final
class ClientToolsFinishParams(TypedDict):
    "Gives the output of a call. It does nothing if the call has ended."
    id: str
    output: Output


@final
class CommandsListParams(TypedDict):
    "The commands of an open session, by name."
    session: str


@final
class ListedCommand(TypedDict):
    name: str
    "Without the slash."
    description: str
    usage: NotRequired[str]


@final
class CommandsRunParams(TypedDict):
    "Runs what the user typed, such as `/model fast`, in an open session. An unknown name fails with `NOT_FOUND`, and with the data `{\"isMessage\": true}` if the line reads as a message, such as `/tmp is full`. A command that has to wait for the turn fails with `CONFLICT` and the data `{\"waitsForTurn\": true}`, and has done nothing. Cancelling the call stops the command."
    session: str
    line: str
    afterTurn: NotRequired[bool]
    "The user has queued it, so any plugin's command has to wait for the turn."
    input: NotRequired[str]
    "The key with which the frontend will send the command's prompt. With it, `command/prompted` is logged."


@final
class CommandOutcome(TypedDict):
    text: NotRequired[str]
    "The frontend shows it to the user. The model does not see it."
    isDiff: NotRequired[bool]
    "The text is a unified diff."
    isMarkdown: NotRequired[bool]
    "The text is Markdown. Otherwise it is plain, and its lines and columns are kept."
    isLogged: NotRequired[bool]
    "`commands` logs the text as `command/result`, so that it is shown again later. A frontend that follows the log shows it from there."
    prompt: NotRequired[str]
    "The frontend sends it to the agent, as if the user had typed it."
    draft: NotRequired[str]
    "The frontend puts it in its composer, for the user to edit."
    error: NotRequired[Error]
    "`commands.run` fails with it. It is for a listener, which would be skipped if it failed itself."


@final
class CommandProgressStartedStarted(TypedDict):
    waitsForTurn: bool


@final
class CommandProgressStarted(TypedDict):
    "`commands` sends it before it calls a plugin's command."
    started: CommandProgressStartedStarted


@final
class CommandProgressStatus(TypedDict):
    "A few words on what it is doing. They replace the last."
    status: str


@final
class CommandProgressMarkdown(TypedDict):
    "The next piece of a text in Markdown."
    markdown: str


@final
class CommandProgressOutput(TypedDict):
    "The next piece of a program's output."
    output: str


@final
class CommandsImagesParams(TypedDict):
    "Stores the images that a message for an open session names, as in `@shot.png`. Any other file that it names is for the agent to read."
    session: str
    text: str


@final
class NamedImages(TypedDict):
    images: list[Image]
    refused: list[str]
    "A path and a cause, for each image that cannot be attached."
    textOnlyModel: NotRequired[str]
    "The session's model, if it is known to take no images."


@final
class CommandsListPayload(TypedDict):
    "A listener adds the commands that differ from session to session, such as a project's skills, and answers for them in `commands/run`."
    session: str


@final
class CommandLine(TypedDict):
    "A command as the user typed it."
    session: str
    name: str
    "Without the slash."
    arguments: str
    "All that follows the name, trimmed."


@final
class CommandsData(TypedDict):
    "A slash command. Its handler is called in the session's scope, and is cancelled if the user stops it."
    description: NotRequired[str]
    usage: NotRequired[str]
    "What may follow the name, such as `[MODEL]`."
    waitsForTurn: NotRequired[bool]
    "It cannot run during a turn. Frontends hold it until then, and hold messages while it runs."
    isReplaceable: NotRequired[bool]
    "A skill or command of the user's with this name runs in its place."


@final
class CommitStatusParams(TypedDict):
    "What a commit could hold, and what it would run. It runs no program that a repository names."
    session: str


@final
class CommitFile(TypedDict):
    path: str
    "From the top of the work tree."
    change: FileChange
    isStaged: bool
    isUnstaged: bool
    "The work tree differs from the index."
    looksSecret: bool
    "By its name, or because the sandbox hides it. The model that drafts does not see its content."
    isSuggested: bool
    "It goes in unless the user says otherwise: what is staged or, if nothing is, all. Never a secret."
    version: str
    "It changes with the file, and with what is staged of it."


@final
class CommitProgram(TypedDict):
    name: str
    "A hook's path, or a setting of git with its value."
    isInWorkTree: bool
    "It is a hook among the project's own files, which the agent can change."


@final
class CommitStatus(TypedDict):
    state: str
    "It changes with the repository, its `HEAD`, its branch and `programs`."
    root: str
    "The top of the work tree."
    branch: NotRequired[str]
    "Absent if `HEAD` is detached."
    head: NotRequired[str]
    "Absent before the first commit."
    obstacle: NotRequired[CommitObstacle]
    "Why no commit can be made."
    files: list[CommitFile]
    "At most 5,000, with the staged ones first."
    leftOut: int
    "How many more have changed: past that limit, repositories of their own, and names that are not UTF-8."
    programs: list[CommitProgram]
    "What the commit runs outside the sandbox. A frontend must show these."


@final
class CommitChoice(TypedDict):
    "A file that goes in, as `commit.status` gave it."
    path: str
    version: str
    isWhole: NotRequired[bool]
    "Of a partly staged file, the rest goes in too."


@final
class CommitDraftParams(TypedDict):
    "Has the session's model write a message for these files, and streams its pieces. It is a logged side request."
    session: str
    files: list[CommitChoice]


@final
class CommitMakeParams(TypedDict):
    "Commits these files, and leaves the rest of the index as it is. Streams what the hooks print. It fails with `CONFLICT` if `state` or a file's version is out of date, so a repeat never commits twice. Cancelling the call stops git."
    session: str
    state: str
    files: list[CommitChoice]
    message: str


@final
class CommitMade(TypedDict):
    id: str
    "Abbreviated."
    subject: str
    warning: NotRequired[str]
    "What went wrong after the commit was made."


@final
class ExportReadParams(TypedDict):
    "Streams the file's text in pieces. It writes nothing, and the session need not be open."
    session: str
    format: ExportFormat


@final
class ExportedFile(TypedDict):
    name: str
    "A name for it, with no folder."


@final
class DescribedPreset(TypedDict):
    name: str
    description: str
    file: NotRequired[str]
    "Absent for a shipped one."
    problem: NotRequired[str]
    "Its first mistake, if it has any."
    warnings: list[str]
    "Its patterns for tools that match none now."


@final
class DescribedPresets(TypedDict):
    default: NotRequired[str]
    "The one that new sessions get. It may not exist."
    presets: list[DescribedPreset]


@final
class ExtensionsPresetToolsParams(TypedDict):
    "The tools that a new session of that preset would have there, with the default model."
    cwd: str
    env: dict[str, str]
    name: str


@final
class PresetTool(TypedDict):
    name: str
    description: str
    deferred: bool
    "As in `tools.list`."
    bytes: int
    "The size of its schema as JSON."


@final
class ExtensionsLostPresetParams(TypedDict):
    "Null if the session's preset exists."
    session: str


@final
class LostPreset(TypedDict):
    name: str
    canRestore: bool
    "`extensions.remove` has kept its text."
    settings: Settings
    "To open the session with, beside another preset: read-only, and no tool that its last request lacked."


@final
class ExtensionsRestorePresetParams(TypedDict):
    "Puts back the file that `extensions.remove` has removed. One that is there stays."
    name: str


@final
class ExtensionsSkillsParams(TypedDict):
    "The skills of a new session in that directory, in detail."
    cwd: str
    env: dict[str, str]


@final
class ListedSkill(TypedDict):
    name: str
    description: str
    source: str
    "`project`, `user` or `plugin`."
    file: NotRequired[str]
    command: NotRequired[str]
    "What starts it, without the slash. Absent if the user cannot."
    isForModel: bool
    inPrompt: NotRequired[str]
    "Its line in the prompt's list of skills, if it has one now."


@final
class Part(TypedDict):
    "One thing that a user's file asks for. All of its text may be a stranger's."
    file: str
    what: str
    "Such as ``the deny rule `Bash(rm:*)` ``."
    status: PartStatus
    reason: NotRequired[str]
    "How it is changed, or why it is left out."


@final
class SkillList(TypedDict):
    skills: NotRequired[list[ListedSkill]]
    "In the order of their precedence."
    problems: NotRequired[list[Part]]
    "The files that are broken, left out or renamed."


@final
class DescribedSkills(TypedDict):
    list: SkillList
    editable: list[str]
    "The files in the list that this service can edit."
    hiddenBy: NotRequired[str]
    "The default preset, if it hides all skills."


@final
class ExtensionsReadParams(TypedDict):
    "Null if there is no such file."
    file: str
    "An absolute path in the home's `presets` or `skills`."


@final
class ExtensionText(TypedDict):
    text: str
    digest: str
    hasSecret: bool
    "A key or a token is written in it."


@final
class ExtensionsCreateParams(TypedDict):
    "A text with a mistake is refused, and so is a name whose file has another text."
    kind: ExtensionKind
    name: str
    text: str


@final
class ExtensionsWriteParams(TypedDict):
    "Replaces a file's text, and keeps its BOM, line ends, mode and links. A text with a mistake is refused. Answers with the path of the copy, if it made one."
    file: str
    text: str
    digest: NotRequired[str]
    "Of the text that the user started from, or absent if the file is gone. Otherwise the error is `CONFLICT`."
    keepsCopy: NotRequired[bool]
    "Keep a copy of the text that is replaced."


@final
class ExtensionsRemoveParams(TypedDict):
    "Removes a preset, or a skill with its folder. It refuses the default preset, and one that another extends."
    file: str
    digest: NotRequired[str]
    "That of an earlier answer. Without it, nothing is removed."


@final
class ExtensionRemoval(TypedDict):
    digest: str
    files: list[str]
    "The files that go. A link goes without its target."
    sessions: list[str]
    "The titles of the sessions that use the preset."
    uncheckedSessions: int
    "How many older sessions were not looked at."
    isReplaced: bool
    "A shipped preset of that name takes its place."


@final
class FsStatParams(TypedDict):
    "Looks at many paths in one call. One that is missing or hidden gives null. A symlink to such a path gives its own path, as `other`."
    paths: list[str]


@final
class Info(TypedDict):
    path: str
    kind: FileKind
    size: int
    modified: int
    "Milliseconds since 1970."


@final
class FsLocateParams(TypedDict):
    "Where each path leads, also one that is missing or hidden. It is for a question to the user."
    paths: list[str]


@final
class Place(TypedDict):
    path: str
    kind: NotRequired[FileKind]
    "Absent if nothing is there."
    readable: bool
    "Whether the scope's policy lets `fs` read it."
    writable: bool


@final
class FsListParams(TypedDict):
    "What a directory holds, by name. A symlink has its own path, and all else of its target."
    path: str


@final
class FsReadParams(TypedDict):
    "A whole file. One that passes the limit on a file's size fails with `LIMIT`."
    path: str


@final
class BytesBase64(TypedDict):
    base64: str


@final
class Contents(TypedDict):
    path: str
    data: Bytes
    version: str
    "It changes when the content does."


FsLinesParams = TypedDict("FsLinesParams", {
    "path": "str",
    "from": "int",
    "maxLines": "int",
    "maxLineChars": "int",
    "maxBytes": "int",
})
"Some lines of a text file of any size, without a BOM or line ends. They are numbered from 1, and one that is `cut` is longer than its `text`."


@final
class Line(TypedDict):
    number: int
    text: str
    cut: bool


@final
class Lines(TypedDict):
    "`total` is how many lines the file has. It is absent if the file is very large, and its end was not reached."
    path: str
    lines: list[Line]
    total: NotRequired[int]
    version: str


@final
class ExpectVersion(TypedDict):
    version: str


@final
class FsWriteParams(TypedDict):
    "Makes or replaces a file, and the directories above it. A file that is replaced keeps its mode, and a symlink is written through."
    path: str
    data: Bytes
    expect: NotRequired[Expect]
    "If the file is otherwise, the call fails with `CONFLICT`."
    permission: NotRequired[Permission]
    "For this call alone, in place of the scope's."
    isTyped: NotRequired[bool]
    "The user has typed the change. So it may drop a secret, and one that it adds is kept from the model."


@final
class Written(TypedDict):
    path: str
    version: str


@final
class FsRemoveParams(TypedDict):
    "Removes a file, a symlink or an empty directory."
    path: str
    permission: NotRequired[Permission]
    "For this call alone, in place of the scope's."


FsRenameParams = TypedDict("FsRenameParams", {
    "from": "str",
    "to": "str",
    "permission": "NotRequired[Permission]",
})
"Gives a file or a symlink another path, and makes the directories above that. If something is there already, it fails with `CONFLICT`."


@final
class FsGlobParams(TypedDict):
    "The files that match, newest first. Ignore files are honoured, unless the search starts in an ignored directory."
    pattern: str
    "One without a slash matches a file's name at any depth."
    path: NotRequired[str]
    limit: int
    ignored: NotRequired[bool]
    "Also find what ignore files name."


@final
class Skipped(TypedDict):
    "What a search left out for one reason. `paths` has the first few, and a directory's ends with a slash. Only a search that found nothing gives `ignored`, `symlink`, `hidden` and `binary`."
    why: SkipReason
    paths: list[str]
    total: int


@final
class Globbed(TypedDict):
    "Paths within the scope's directory are relative to it."
    paths: list[str]
    total: int
    skipped: NotRequired[list[Skipped]]


@final
class FsGrepParams(TypedDict):
    "The lines that match a regular expression, by path and number. Ignore files count as for `fs.glob`. Lines of a binary file are given only if it is the `path`."
    pattern: str
    path: NotRequired[str]
    "A directory or a file."
    include: NotRequired[str]
    "A pattern as for `fs.glob`."
    limit: int
    maxLineChars: int
    "Of a longer line, the part around the match is given."
    fileType: NotRequired[str]
    "One of ripgrep's file types, or an extension."
    ignored: NotRequired[bool]
    "Also search what ignore files name."
    ignoreCase: NotRequired[bool]
    multiline: NotRequired[bool]
    "A match may span lines, and each of its lines counts."
    before: NotRequired[int]
    "Lines of context before each match."
    after: NotRequired[int]
    "Lines of context after each match."
    byFile: NotRequired[bool]
    "Give `files` in place of `matches`. `limit` and `total` then count files."


@final
class Match(TypedDict):
    path: str
    line: Line


@final
class MatchCount(TypedDict):
    path: str
    count: int


@final
class Grepped(TypedDict):
    "`context` has the lines around the matches. Paths within the scope's directory are relative to it."
    matches: list[Match]
    total: int
    context: NotRequired[list[Match]]
    files: NotRequired[list[MatchCount]]
    skipped: NotRequired[list[Skipped]]


@final
class FsSpillParams(TypedDict):
    "Keeps text that is too long for the model in a capped, expiring file. Answers with its path."
    text: str


@final
class FsAppendSpillParams(TypedDict):
    "Adds to a spill file, for output that comes in parts."
    path: NotRequired[str]
    "From an earlier answer. Without it, a new file is made."
    data: Bytes
    hold: NotRequired[bool]
    "Nobody has been told of the file yet, so newer ones must not push it out. It is held until a call without this, or until its scope closes."


@final
class SpillFile(TypedDict):
    path: str
    capped: bool
    "The file reached its cap, so it has not taken all of the data."


@final
class Problem(TypedDict):
    line: int
    "From 1."
    message: str


@final
class CheckFile(TypedDict):
    path: str


@final
class ImagesPutParams(TypedDict):
    "Checks a PNG, JPEG, WebP or GIF, scales it down to what models take, and stores it by content."
    data: str
    "Base64."


@final
class StoredImage(TypedDict):
    image: Image
    "With `id`, and without `data`."
    size: list[int]
    "In pixels, as it is stored."
    originalSize: list[int]
    "As it was given."


@final
class ImagesGetParams(TypedDict):
    "Answers with the image's `data`."
    id: str


@final
class InsightContextParams(TypedDict):
    "What the session's next request holds. It asks no model."
    session: str


@final
class ContextItem(TypedDict):
    kind: ContextKind
    name: str
    "It may be the model's words."
    tokens: int


@final
class ContextPart(TypedDict):
    kind: ContextKind
    tokens: int
    items: list[ContextItem]
    "By section, file, tool, server or plugin, largest first. Empty for the kinds that have no names."


@final
class ContextUse(TypedDict):
    "All sizes are in tokens."
    model: NotRequired[str]
    "`PROVIDER/MODEL`. Absent if none is set up."
    window: NotRequired[int]
    tokens: NotRequired[int]
    "The sum of the parts. What passes `counted` is an estimate."
    counted: NotRequired[int]
    "The provider's count up to the last reply. Absent before that, and after the history was replaced."
    doubted: NotRequired[int]
    "In place of `counted`: a count that is too low for so much text, and is not used."
    compactsAt: NotRequired[int]
    "The size at which room is made. Absent if that is not known, or nothing would make it."
    parts: NotRequired[list[ContextPart]]
    "In the order of `ContextKind`, without those that are empty. How `tokens` is split is an estimate."
    largest: NotRequired[list[ContextItem]]
    "The largest single texts, tools and images, largest first."


@final
class InsightSpendingParams(TypedDict):
    "Adds up the replies in all stored sessions, with side requests and subagents. The part that a fork has copied counts once. Only the logs that have changed since the first start are read."
    starts: list[int]
    "When each period starts, such as each midnight in the user's time zone: at most 1,000, in rising order, in milliseconds since 1970. The last has no end. A reply's time is rounded down to a quarter of an hour."


@final
class Tally(TypedDict):
    replies: int
    unpriced: int
    "How many of them have no cost. That of `usage` is of the others."
    usage: Usage


@final
class PeriodSpending(TypedDict):
    total: Tally
    models: dict[str, Tally]


@final
class SpendingReport(TypedDict):
    "Each map has the most tokens first."
    total: NotRequired[Tally]
    periods: NotRequired[list[PeriodSpending]]
    "One for each of `starts`."
    models: NotRequired[dict[str, Tally]]
    "By `PROVIDER/MODEL`."
    projects: NotRequired[dict[str, Tally]]
    "By the directory that the session had at the time."
    unreadable: NotRequired[list[str]]
    "The sessions that are left out, because their logs cannot be read."


@final
class InsightStatusParams(TypedDict):
    session: str


@final
class SessionStatus(TypedDict):
    session: NotRequired[str]
    title: NotRequired[str]
    cwd: NotRequired[str]
    remote: NotRequired[str]
    model: NotRequired[Model]
    access: NotRequired[ModelAccess]
    effort: NotRequired[str]
    "Absent for the model's default."
    preset: NotRequired[str]
    permission: NotRequired[Permission]
    exceptions: NotRequired[list[str]]
    "As in the sandbox's policy, with its further writable paths."
    isPlanning: NotRequired[bool]
    context: NotRequired[ContextUse]
    "Its part `instructions` names the instructions files that the model has."
    work: NotRequired[list[Work]]
    version: NotRequired[str]
    "The release of dshd."
    problems: NotRequired[list[str]]
    "Why some of the above is absent, as when no model is set up or the remote host is down."


@final
class InsightJobsParams(TypedDict):
    "The jobs, terminals and left-over processes of a session and its subagents, without their output. Some that have ended are kept."
    session: str


@final
class BackgroundJob(TypedDict):
    session: str
    "It may be a subagent's."
    kind: str
    "Such as `job`, `terminal` or `process`."
    id: str
    command: str
    "The model's words."
    end: NotRequired[str]
    "How it ended. Absent while it runs."
    output: NotRequired[str]
    "The end of what it has printed, as a terminal would show it."


@final
class InsightJobParams(TypedDict):
    "One of them, with its latest output. The model can still read that."
    session: str
    id: str


@final
class InsightStopJobParams(TypedDict):
    "Ends one of them, and tells its agent that the user did. One that has ended is left as it is."
    session: str
    id: str


@final
class InsightWatchJobsParams(TypedDict):
    "Streams what `insight.jobs` gives: now, and within a second of each change."
    session: str


@final
class InsightFollowJobParams(TypedDict):
    "Streams what `insight.job` gives: now, and after each change, a few times a second at most. It ends with the job."
    session: str
    id: str


@final
class JobRequest(TypedDict):
    session: str
    id: NotRequired[str]
    "Only this one, with its output. If the plugin has no such job, the answer is empty."
    stop: NotRequired[bool]
    "End it first, and wait for that."


@final
class LocalPlanParams(TypedDict):
    "Says what `local.install` would do. It changes nothing, and uses the network only for a repository that is named."
    source: NotRequired[str]
    "`OWNER/REPOSITORY`, with `:QUANTIZATION` or `/FILE.gguf` if need be, or the absolute path of a file, or the name of an installed model. Left out, the default for this machine's memory."
    env: NotRequired[dict[str, str]]
    "The user's environment, for `PATH`, `HF_ENDPOINT`, `HF_TOKEN` and proxies."


@final
class LocalPlan(TypedDict):
    model: str
    "What the model will be called, as `PROVIDER/MODEL`."
    source: str
    "What to give to `local.install`."
    path: str
    "Where the model will be."
    program: str
    "The `llama-server` that will run it."
    url: NotRequired[str]
    "Absent if nothing has to be downloaded."
    bytes: int
    "The size of the model's file. That of a default model is approximate."
    memoryBytes: NotRequired[int]
    "The machine's memory, if it is known."
    license: NotRequired[str]
    "Known only for a default model."


@final
class LocalInstallParams(TypedDict):
    "Carries out a plan that the user has agreed to, and answers with the model's name. It goes on from where an earlier call was broken off. The caller may then make the model the default, with `config/set`."
    source: str
    "These two are the plan's. A download that turns out to be much larger is refused."
    bytes: int
    env: NotRequired[dict[str, str]]
    "As in `PlanLocalModel`."


@final
class Downloaded(TypedDict):
    "How far a download has come. Once all has come, the file is verified."
    bytes: int
    total: int


@final
class LocalRemoveParams(TypedDict):
    "Deletes a model, or what has been downloaded of it, and answers with its name as `PROVIDER/MODEL`. A file of the user's own stays."
    model: str


@final
class LlmProvidersParams(TypedDict):
    "The providers that a user can choose from, the common ones first. It does not use the network."
    env: NotRequired[dict[str, str]]
    "The user's environment."


@final
class KnownProvider(TypedDict):
    name: str
    title: str
    "For people, such as `Anthropic (Claude)`."
    isCommon: bool
    isLocal: bool
    "It is a server that the user runs, such as Ollama."
    origin: NotRequired[str]
    "The origin that its requests go to. Absent if the user has to give an address."
    movedTo: NotRequired[str]
    "The address that a variable of `env` puts in the place of its own."
    needsKey: bool
    hasKey: bool


@final
class Credentials(TypedDict):
    "A way to reach a provider that is not stored yet."
    provider: NotRequired[str]
    "Left out, a chat-completions server at `baseUrl`. It is named after its host and port."
    baseUrl: NotRequired[str]
    "Left out, a new key is for the provider's own address, whatever a variable says."
    key: NotRequired[str]
    "Left out, the key that the provider has now, if any."
    env: NotRequired[dict[str, str]]
    "The user's environment."


@final
class LlmModelsWithParams(TypedDict):
    "As `llm.models`, for one provider. It stores nothing. Some servers list their models for any key."
    credentials: Credentials


@final
class LlmConnectParams(TypedDict):
    "Sends the model a request of a few tokens. Only if that is answered, it stores the key and the address. Call `scope/settle` before using the model."
    credentials: Credentials
    model: NotRequired[str]
    "Its name at the provider. It becomes the default model. Left out, the provider's usual model is asked, and the default stays as it is."
    keepsDefault: NotRequired[bool]
    "`model` is only added to the provider's models, as for a server that lists none."
    keepsAddress: NotRequired[bool]
    "A new key with no `baseUrl` is for the address that the provider has now, from a variable or a login."


@final
class ConnectedModel(TypedDict):
    model: str
    "`PROVIDER/MODEL`."
    keyFile: NotRequired[str]
    "The file that has the key, if one was stored."
    warnings: list[str]
    "What the user should know, such as a variable that goes before what was stored."


@final
class LlmConnectionsParams(TypedDict):
    "The providers that are set up, in the order of `llm.models`. It does not use the network, and gives no secret."
    env: NotRequired[dict[str, str]]
    "The user's environment."


@final
class ProviderConnection(TypedDict):
    name: str
    title: str
    "For people, such as `Anthropic (Claude)`."
    address: NotRequired[str]
    "Its base URL, without a login or a query."
    keySource: NotRequired[str]
    "Where the key in use is, as in `llm.access`. Absent if none is sent."
    keyFile: NotRequired[str]
    "The file with its stored key, if it has one. That key is in use only if `keySource` is the same."
    takesKey: bool
    "`llm.connect` can store a key for it."
    error: NotRequired[Error]
    "Why no request can be sent."


@final
class LlmDisconnectParams(TypedDict):
    "Removes a provider's stored key, its table in `config.toml`, and its models from the default and from `fallback`."
    provider: str
    address: NotRequired[str]
    "As `llm.connections` gave it. If the provider has another now, the call fails with `CONFLICT`."
    env: NotRequired[dict[str, str]]
    "The user's environment."
    preview: NotRequired[bool]
    "Only say what would go."


@final
class ProviderRemoval(TypedDict):
    keyFile: NotRequired[str]
    "The file that loses its key."
    settings: list[str]
    "The keys that `config.toml` loses or has changed, within the config of `llm`."
    defaultModel: NotRequired[str]
    "The default model, if it is this provider's."
    namedBy: list[str]
    "The keys of config that still name one of its models afterwards."
    sessions: list[str]
    "The titles of the sessions that have chosen one of its models. Only a preview has them, and it looks at the 30 newest."
    keptBy: list[str]
    "What keeps it set up all the same: `$NAME`, or a key of another layer of config."


@final
class LlmCheckParams(TypedDict):
    "Sends a request of a few tokens to the default model and to each of `fallback`, all at once and with no retry."
    env: NotRequired[dict[str, str]]
    "The user's environment."


@final
class CheckedModel(TypedDict):
    model: str
    "`PROVIDER/MODEL`."
    isFallback: bool
    answerMs: NotRequired[int]
    "How long the answer took. Absent after an error, and if the model's adapter has no probe."
    error: NotRequired[Error]
    "With the cause and the remedy."


@final
class ProbeRequest(TypedDict):
    model: str
    "The model's name at its provider."
    endpoint: Endpoint


@final
class McpElicitationPayload(TypedDict):
    "A server asks for input during a call of this scope. The emitter's own action asks the user. If the event fails, the request is declined."
    server: str
    request: Any
    "The params of MCP's `elicitation/create`."


@final
class Elicited(TypedDict):
    action: ElicitAction
    content: NotRequired[dict[str, Any]]
    "The form's values, if it is accepted."


@final
class McpServersWatchParams(TypedDict):
    "Streams the servers of a new session in that directory, also those that do not run: now, and after each change. The workspace's own servers run for as long as the call does."
    cwd: str
    env: dict[str, str]


@final
class McpValue(TypedDict):
    "A header or a variable."
    name: str
    value: NotRequired[str]
    "In a list it is absent unless it only names variables. In a save, absent keeps the value that it has."


@final
class McpServerTool(TypedDict):
    name: str
    "As the model calls it."
    description: str


@final
class ListedMcpServer(TypedDict):
    name: str
    entry: str
    source: McpServerSource
    file: NotRequired[str]
    "Where it is written, if that is known."
    state: McpServerState
    reason: NotRequired[str]
    "Why it does not run, or else which of its parts are left out."
    target: NotRequired[str]
    "Its URL or its command line, with `(hidden)` for each secret."
    headers: list[McpValue]
    variables: list[McpValue]
    tools: list[McpServerTool]
    "Those that the model gets."
    hiddenTools: int
    "How many more it has, which the default preset hides."
    isLoggedIn: bool
    canSwitch: bool
    canEdit: bool
    digest: NotRequired[str]
    "Of its lines in `config.toml`. Only a server that has one can be removed."


@final
class McpServersSaveParams(TypedDict):
    "Adds servers to `config.toml`, or changes one. Each is started once first, and nothing is saved if one fails. That error has the data `{\"maySkipCheck\": true}` unless a server that works would be replaced."
    cwd: NotRequired[str]
    env: NotRequired[dict[str, str]]
    name: NotRequired[str]
    "It may be empty if `target` has a name."
    target: NotRequired[str]
    "A URL, a command line, a line such as `claude mcp add ...`, or JSON with `mcpServers`."
    headers: NotRequired[list[McpValue]]
    variables: NotRequired[list[McpValue]]
    digest: NotRequired[str]
    "To change a server, its `digest`. The error is `CONFLICT` if it has changed since."
    preview: NotRequired[bool]
    "Only say what would be saved. Nothing is run."
    skipCheck: NotRequired[bool]


@final
class PlannedMcpServer(TypedDict):
    name: str
    target: str
    "As in a list."
    commands: list[str]
    "The command lines that will run as the user, outside the sandbox."
    values: list[str]
    "The names of its headers and variables."
    leftOut: list[str]
    "The parts of what was given that are left out."


@final
class McpServersSwitchParams(TypedDict):
    "Enables or disables one server, and no other of its entry."
    entry: str
    name: str
    enabled: bool


@final
class McpServersRemoveParams(TypedDict):
    "Removes one server from `config.toml`. Its login is kept."
    entry: str
    name: str
    digest: str


@final
class McpServersLogInParams(TypedDict):
    "Streams the page that the user must open, and answers once the login is stored."
    cwd: str
    env: dict[str, str]
    name: str


@final
class McpLoginPage(TypedDict):
    url: str
    "It is https, or on this machine."
    scopes: list[str]


@final
class McpServersFinishLoginParams(TypedDict):
    "For a browser on another machine: the address of the login's last page, which did not load there."
    name: str
    url: str


@final
class McpServersLogOutParams(TypedDict):
    "Answers with a sentence for each token that could not be revoked."
    cwd: str
    env: dict[str, str]
    name: str


@final
class ActiveSession(TypedDict):
    session: str
    status: ActiveStatus
    questions: list[OpenQuestion]
    "Its open questions and those of its subagents, oldest first."
    turn: NotRequired[int]
    "The number of its last turn."
    started: NotRequired[int]
    "When that started, in milliseconds since 1970. Present while it runs."
    outcome: NotRequired[Outcome]
    "How its last turn ended. Absent while one is open."
    lastWords: NotRequired[str]
    "The start of that turn's answer or error."


@final
class OverviewUpdate(TypedDict):
    sessions: list[ActiveSession]
    "As `overview.list` gives them, with the states `failed` and `interrupted` too."
    agents: list[LiveAgent]


@final
class OverviewMarkReadParams(TypedDict):
    "The user has seen the turns that have ended. A frontend calls it as it leaves a session that stays open, or that may have been unread."
    session: str
    turn: NotRequired[int]
    "The last turn that was shown. A later one stays unread."


@final
class WebServeParams(TypedDict):
    "Serves the page on 127.0.0.1, from now on and whenever the background service starts."
    port: NotRequired[int]
    "0 takes a free one. Left out, the one that it had last, or 3080."
    cwd: str
    "The directory that the page offers for a new session."
    env: NotRequired[dict[str, str]]
    "The environment of the sessions that the page opens. It is held in memory only."


@final
class PageAddress(TypedDict):
    port: int
    url: str
    "It carries the token."
    oneTimeUrl: str
    "Leads to `url`, once. For a command line, which other programs can read."


@final
class PanelsData(TypedDict):
    "A panel beside the chat. Its handler is called in the session's scope: when the panel is opened, when a button is pressed, and after each turn. To keep the panel live, it streams views."
    title: str


@final
class View(TypedDict):
    "What a panel or a card shows. It is data, so a plugin runs no code in the page."
    markdown: str
    buttons: NotRequired[list[str]]
    "The labels of a panel's buttons."


@final
class PanelRequest(TypedDict):
    session: str
    button: NotRequired[str]
    "The button that was pressed."


@final
class CardRequest(TypedDict):
    arguments: Any
    result: ToolResult


@final
class RewindTurnsParams(TypedDict):
    "Every turn of the log, those that a rewind has taken back too."
    session: str


@final
class PastTurn(TypedDict):
    turn: int
    input: str
    "The text of the input that started it."
    acted: bool
    "It or one of its subagents made a call with side effects."
    source: NotRequired[str]
    "The plugin whose input started it. Absent for the user's."
    isRewound: NotRequired[bool]
    "A rewind has taken it out of the conversation."


@final
class RewindRewindsParams(TypedDict):
    "Every rewind and undo of the log. `rewind.undo` goes back to the state that any of them left."
    session: str


@final
class PastRewind(TypedDict):
    rewind: int
    "From 1."
    time: int
    "Milliseconds since 1970."
    to: NotRequired[str]
    "What it went back to before, such as `turn 3` or `rewind 1`."
    only: NotRequired[RewindPart]
    "Left out, it changed both."


@final
class RewindToParams(TypedDict):
    "Goes back to just before a turn. It is refused while another session's turn writes in the directory."
    session: str
    turn: int
    only: NotRequired[RewindPart]
    "Left out, both."
    all: NotRequired[bool]
    "Also takes back the changes that the session did not make."
    preview: NotRequired[bool]
    "Changes nothing, and answers with what would be done."
    expect: NotRequired[str]
    "The `digest` of a preview. If the call would now do anything else, it fails with `CONFLICT`."


@final
class KeptFile(TypedDict):
    path: str
    reason: KeptReason


@final
class RewoundRef(TypedDict):
    repository: NotRequired[str]
    "The folder of a repository within the session's own. Absent for that one."
    kind: RefKind
    name: str
    "The name of a branch, a tag or another ref, or the message of a stash. Empty for the other kinds."
    to: NotRequired[str]
    "The commit or the branch that it is put back to."
    removed: NotRequired[bool]
    "It was not there then."
    kept: NotRequired[KeptReason]
    "Present if it stays as it is. `busy` also stands for a branch that another work tree has checked out."


@final
class Rewound(TypedDict):
    summary: str
    "What was done, in a line for the user."
    files: list[str]
    "The files that were changed, made or removed, from the session's directory. A folder is listed, with a `/` at its end, only if nothing in it is."
    removed: NotRequired[list[str]]
    "Those of `files` that were removed."
    kept: NotRequired[list[KeptFile]]
    "The files that are not as they were then."
    refs: NotRequired[list[RewoundRef]]
    "What git keeps and is not as it was then: each is put back, or says why it stays."
    digest: NotRequired[str]
    "Of a preview: it stands for the turns and rewinds so far, and for the files and refs that would change."


@final
class RewindUndoParams(TypedDict):
    "Goes back to just before a rewind. An undo counts as one, so a second takes back the first."
    session: str
    rewind: NotRequired[int]
    "Left out, the last."
    all: NotRequired[bool]
    "Also takes back the changes that the session did not make."
    preview: NotRequired[bool]
    "Changes nothing, and answers with what would be done."
    expect: NotRequired[str]
    "The `digest` of a preview. If the call would now do anything else, it fails with `CONFLICT`."


@final
class RewindDiffParams(TypedDict):
    session: str
    turn: NotRequired[int]
    "Left out, the last turn that made a call with side effects."


@final
class DiffPart(TypedDict):
    path: str
    "From the session's directory. Of a file that was renamed, the new one."
    lines: int
    "How many lines of the text it takes. Only a line feed ends a line."
    change: NotRequired[FileChange]
    oldPath: NotRequired[str]
    "Of a file that was renamed."
    added: NotRequired[int]
    "In lines. They are absent if the content is not compared."
    removed: NotRequired[int]
    withheld: NotRequired[Withheld]
    "Why the text has none of its content."


@final
class TurnDiff(TypedDict):
    text: str
    "A unified diff, as git writes it. Empty if nothing changed."
    cut: bool
    "It was too long, so the files of `leftOut` are not in it."
    files: NotRequired[list[DiffPart]]
    "The parts of `text`, in its order."
    leftOut: NotRequired[list[DiffPart]]
    "The changed files that `text` has no room for."
    turn: NotRequired[int]
    "The turn that it is of, if it is of one."
    commit: NotRequired[str]
    "Of a tree: the commit that it starts from, if there is one."
    root: NotRequired[str]
    "Of a tree: the top of the repository. Paths start there, and not at the session's directory."
    notes: NotRequired[list[str]]
    "For the user: what else it lacks."


@final
class RewindSessionDiffParams(TypedDict):
    "Each file from before the session's first change to after its last, with its subagents' and its rewinds."
    session: str


@final
class RewindTreeDiffParams(TypedDict):
    "The files of the git repository around the session's directory, untracked ones too, against a commit. Git runs in the session's sandbox, starts no program that its config names, and changes nothing."
    session: str
    against: NotRequired[str]
    "A branch, a tag or a commit. The diff starts where `HEAD` parted from it. Left out, `HEAD`."


@final
class RewindChangedParams(TypedDict):
    "The files of one of those diffs, all of them and with no text."
    session: str
    span: ReviewSpan


@final
class WantedSide(TypedDict):
    path: str
    side: ReviewSide


@final
class RewindContentsParams(TypedDict):
    "The content of sides that `rewind.changed` gave, of snapshots and commits. A large answer has only the first few."
    session: str
    sides: list[WantedSide]
    maxBytes: int
    "For one side. More than 7 MiB counts as that."


@final
class SideContentData(TypedDict):
    "Of a symlink, its target."
    data: Bytes


@final
class Denial(TypedDict):
    "Paths that are kept from the model by pattern. For `fs` no permission or exception lifts that. For a confined command, those that exist at its start are `hidden` or `readOnly`."
    patterns: NotRequired[list[str]]
    "Paths with the wildcards of `.gitignore`, in either case. One with `!` takes from those before it."
    allowsReading: NotRequired[bool]
    "They only cannot be changed."
    holdsFor: NotRequired[HoldsFor]


@final
class Policy(TypedDict):
    "Its paths are as `fs` takes them, and each covers what is beneath it, up to the next that is named. The permission `full` lifts all that it says of paths and the network."
    scope: str
    "The scope that it is for, which has a temp directory of its own."
    topScope: NotRequired[str]
    "For a subagent, the scope of the user's own session, whose `/tmp` and caches it shares."
    cwd: str
    permission: Permission
    network: bool
    writable: list[str]
    "What `workspace-write` may change besides `cwd` and the temp directory."
    readOnly: list[str]
    "What can be read and not changed. Nothing beneath it is writable."
    wherePossible: NotRequired[list[str]]
    "Those of `readOnly` that no user asked for. On a machine that cannot keep commands from them, commands run all the same, and only the file tools are bound."
    hidden: list[str]
    "What can be neither read nor changed."
    hiddenNames: list[str]
    "The names of such files in `cwd` and beneath it, with `*` and `?`."
    secretNames: NotRequired[list[str]]
    "The names of the files in the workspace whose secret values are replaced with placeholders."
    secretFiles: NotRequired[list[str]]
    "The paths of more such files."
    exceptions: NotRequired[list[str]]
    "What the user has allowed beyond the rest: `PATH` to change it, `read:PATH` to read it, `$NAME` for a variable, `host:NAME` for a host, and `secrets` for the real values in `secretNames` and `secretFiles`."
    protected: NotRequired[list[str]]
    "The paths of `hidden` and `readOnly` that no exception lifts, because they are dshd's own."
    allowedHosts: NotRequired[list[str]]
    "If present, the only hosts that commands reach without a question: names, addresses, `*.DOMAIN` or `*`."
    deniedHosts: NotRequired[list[str]]
    "Hosts that nobody is asked about, with `*` and `?`. They hold for `web_fetch` under every permission, and for commands where there is `allowedHosts`."
    denials: NotRequired[list[Denial]]
    secretVariables: list[str]
    "The names of the variables that commands do not get, with `*` and `?`."
    passVariables: list[str]
    "Exceptions to `secretVariables`."
    spillBytes: int
    "The cap on one spill file."
    spillFiles: int
    "How many of a scope's spill files are kept."
    tempDays: int
    "An unused temp directory is removed after this many days."


@final
class SandboxWrapperParams(TypedDict):
    "A program and its arguments which, put before a command, run it on this machine under the policy that the call's scope has now. It is for what the daemon starts, such as an untrusted plugin."
    permission: NotRequired[Permission]
    "In place of the scope's."


@final
class SessionSearchFindParams(TypedDict):
    "The sessions that hold every term, best first: in their titles, messages, calls or results."
    query: str
    "Words, or phrases in double quotes. Case and accents are ignored, and a word's start is enough."
    limit: NotRequired[int]
    "Left out, 20."
    rebuild: NotRequired[bool]
    "Make the index afresh from the logs first."


@final
class ExcerptMatch(TypedDict):
    "Counted in Unicode code points. `end` is not part of it."
    start: int
    end: int


@final
class FoundSession(TypedDict):
    session: Summary
    seq: int
    "The position of the event that matches best, and its text around the match."
    excerpt: str
    matches: NotRequired[list[ExcerptMatch]]
    "The words of the excerpt that match, in order."


@final
class SessionSearchCountParams(TypedDict):
    "As `sessionSearch.find`, with the number of all the sessions that match."
    query: str
    limit: NotRequired[int]


@final
class SessionHits(TypedDict):
    hits: list[FoundSession]
    total: int


@final
class TranslatorsData(TypedDict):
    "Reads another program's files. It is asked when a session opens, at each turn and slash command, and every few seconds within a turn. If it fails, so does the turn, since the files may hold guards."
    paths: list[str]
    "It is asked only where one of these exists. A relative path is looked for from the session's directory up to the root of its repository. A path may also start with `~`, `$DSHD_HOME` or another variable."


@final
class Exclusion(TypedDict):
    "Instructions files that the model does not get."
    pattern: str
    "A glob for absolute paths."
    file: str
    "The file that asks for it."
    isTrusted: bool
    "If not, it leaves the user's own files alone."


@final
class SkillSource(TypedDict):
    "A folder of skills, or one skill, on the daemon's machine."
    path: NotRequired[str]
    isCommands: NotRequired[bool]
    "Each Markdown file is a skill, and needs no front matter."
    namespace: NotRequired[str]
    "Its skills are named `NAMESPACE:NAME`."
    variables: NotRequired[dict[str, str]]
    "Each `${NAME}` in their text is replaced."


@final
class SkillSettings(TypedDict):
    "What a user's other files say about skills."
    visibility: NotRequired[dict[str, SkillVisibility]]
    "By a skill's name."
    noCommands: NotRequired[bool]
    "The commands in a skill's text are not run."
    maxDescriptionChars: NotRequired[int]
    "These two replace the config of `skills`."
    maxListBytes: NotRequired[int]


@final
class ListedAgentType(TypedDict):
    name: NotRequired[str]
    description: NotRequired[str]
    "These two are as in `AgentType`."
    background: NotRequired[bool]
    source: NotRequired[str]
    "The contribution to `agent-type-sources` that has the rest. Absent for one of the point `agent-types`."


@final
class Additions(TypedDict):
    "The data that translators add to a session's scope. Read it as part of `Added`."
    env: NotRequired[dict[str, str]]
    "Variables for the session's commands, over those of its client."
    confinedEnv: NotRequired[dict[str, str]]
    "More of those, which could make a program run code that the agent wrote. A command that leaves its session's sandbox does not get them."
    denials: NotRequired[list[Denial]]
    "These eight add to the fields of the sandbox's policy that have the same names."
    deniedHosts: NotRequired[list[str]]
    secretVariables: NotRequired[list[str]]
    hidden: NotRequired[list[str]]
    hiddenNames: NotRequired[list[str]]
    readOnly: NotRequired[list[str]]
    writable: NotRequired[list[str]]
    allowedHosts: NotRequired[list[str]]
    readOnlyWherePossible: NotRequired[list[str]]
    "Further read-only paths, as in `wherePossible` of the policy."
    instructions: NotRequired[list[str]]
    "Files of instructions, and folders of them, on the daemon's machine. They count as the user's own."
    excludedInstructions: NotRequired[list[Exclusion]]
    skills: NotRequired[list[SkillSource]]
    skillSettings: NotRequired[SkillSettings]
    agentTypes: NotRequired[list[ListedAgentType]]
    "The kinds of subagent that it can start. They win over those of the point `agent-types`."
    agentType: NotRequired[ActiveAgentType]
    "The agent type that it runs as, unless its settings have one."
    limits: NotRequired[list[Limits]]


@final
class WorkspaceFile(TypedDict):
    workspace: str
    path: str
    "From the workspace."


@final
class SetupOffer(TypedDict):
    "Files that are followed only if the user agrees. The first session that has a frontend asks."
    what: str
    "Such as `your Claude Code set-up in ~/.claude`."
    key: str
    "The key of `config.toml` that gets the answer, as a boolean."
    summary: str
    "What the user would get."


@final
class Translation(TypedDict):
    entries: NotRequired[dict[str, EntryConfig]]
    "For the session's scope, by id. The workspace's config may have an entry of the same id, whose keys win."
    additions: NotRequired[Additions]
    parts: NotRequired[list[Part]]
    toTrust: NotRequired[list[WorkspaceFile]]
    "Further files of the workspace for `dshd trust` to show and copy, because they name programs."
    offer: NotRequired[SetupOffer]


@final
class TrustedSnapshot(TypedDict):
    workspace: str
    path: str
    "A folder on the daemon's machine. It holds the files as they were when trusted, each at its path in the workspace, such as `.mcp.json`. Other content gets another folder."


@final
class Survey(TypedDict):
    cwd: NotRequired[str]
    "Absent for a remote session, whose workspace is not on this machine."
    env: dict[str, str]
    trusted: NotRequired[TrustedSnapshot]
    "What names a program or an endpoint, or allows something, counts only if it is read from here."
    isSubagent: NotRequired[bool]
    "A subagent has its parent's guards already."
    agentType: NotRequired[str]
    "The name of the agent type that the session was started with."


@final
class SkillsListParams(TypedDict):
    "An open session's skills, and the commands in the user's files."
    session: str
    inDetail: NotRequired[bool]
    "Also give each skill's `inPrompt`, and among the problems all that is changed or left out of a skill."


@final
class SkillsCheckParams(TypedDict):
    "Fails with the reason why a skill's file with this text could not be read."
    text: str


@final
class SkillsCommandPayload(TypedDict):
    "A command in a skill's text is about to be put to `tools`. A listener refuses it by answering with the reason."
    session: str
    skill: str
    command: str
    "With its arguments filled in."
    callId: str
    byModel: bool
    "If not, the user started the skill."


@final
class SkillsData(TypedDict):
    "Instructions that the model loads when it needs them. It has no handler. A skill in a file wins over one of the same name here."
    description: str
    "When to use it. The model sees this up front."
    text: str


@final
class SkillKeysData(TypedDict):
    "Honours further keys of a skill's front matter. Its handler is called only for a skill that has one of them: first with no `start`, and then with one if the skill does start."
    keys: NotRequired[list[str]]
    "Letter case, `-` and `_` make no difference."


@final
class KeysAnswer(TypedDict):
    parts: NotRequired[list[Part]]
    "What becomes of each key."
    refusal: NotRequired[str]
    "Why the skill must not start."
    needsTrust: NotRequired[bool]
    "A key names a program or allows something, so `dshd trust` shows the file if it is a project's."
    runsApart: NotRequired[bool]
    "Another agent follows its instructions."
    text: NotRequired[str]
    "In place of that of `start`."


@final
class SkillStart(TypedDict):
    text: str
    "What the model is about to get."
    arguments: str
    callId: NotRequired[str]
    "The call whose result the text is. Absent if the user started the skill, and the text is yet to be sent."


@final
class KeysUse(TypedDict):
    name: str
    file: str
    source: str
    "All of the file."
    variables: dict[str, str]
    "What `${NAME}` stands for in it."
    untrusted: NotRequired[str]
    "Why a key that names a program or allows something must not count. Absent if it may."
    start: NotRequired[SkillStart]
    "Without it, the handler changes nothing, and its scope may have no log."


@final
class Label(TypedDict):
    "What a list shows of a log's body. It is kept beside the log, so that a list need not read it."
    cwd: NotRequired[str]
    title: NotRequired[str]
    archived: NotRequired[bool]


@final
class StoreWriteParams(TypedDict):
    "Adds events, all or none, also in a crash. It takes the log's lock, and keeps it. The first event must follow the log's last, or the error is `CONFLICT`; at position 0 it makes the log."
    session: str
    events: list[Event]
    sync: bool
    "Answer only once the whole log is on the disk."
    label: NotRequired[Label]
    "Replaces the log's label."


StoreReadParams = TypedDict("StoreReadParams", {
    "session": "str",
    "from": "int",
    "bytes": "int",
})
"Events from a position on, with or without the lock. A log that is not there is `NOT_FOUND`."


@final
class StoreListParams(TypedDict):
    "Every log, in any order."
    childrenOf: NotRequired[str]
    "The store may leave out the logs whose first event does not name this session as `parent` or `forkedFrom`."


@final
class StoredLog(TypedDict):
    session: str
    first: NotRequired[Event]
    "Its first event, or why that cannot be read."
    damage: NotRequired[str]
    label: Label
    updated: int
    "Milliseconds since 1970."


@final
class StoreLockParams(TypedDict):
    "Takes the lock of a log that exists. If another daemon has it, the error is `CONFLICT` and names it."
    session: str


@final
class StoreUnlockParams(TypedDict):
    session: str


@final
class StoreRemoveParams(TypedDict):
    "Removes a log, damaged or not, unless another daemon has its lock."
    session: str


@final
class Delegate(TypedDict):
    "Gives a subagent a task, and waits until it has ended. Cancelling the call cancels the task. If the parent has its full number of subagents at work, the call waits for a place. Also the data of `subagent/started` in the parent's log, where `subagent` is always present."
    key: str
    "Unique in the parent's session. A repeated call joins the task of the first."
    description: str
    "A few words, for the user."
    prompt: str
    subagent: NotRequired[str]
    "An earlier subagent, which keeps its history. Left out, a new one is made."
    fork: NotRequired[bool]
    "A new subagent starts with the parent's history."
    preset: NotRequired[str]
    "For a new subagent: an agent type, or a preset in place of the parent's."
    model: NotRequired[str]
    "A model's name or an alias, in place of the agent type's or the parent's."
    background: NotRequired[bool]
    "Answer at once. The parent gets the result as a message, and no place is waited for."
    callId: NotRequired[str]
    "The tool call that asks."
    permission: NotRequired[Permission]
    "For a new subagent. These two only narrow what it would have without them."
    limits: NotRequired[Limits]


@final
class SubagentEnded(TypedDict):
    "The data of `subagent/ended`, in the parent's log."
    key: str
    "That of the `subagent/started`."
    subagent: str
    outcome: Outcome
    reply: NotRequired[str]
    error: NotRequired[Error]


@final
class Subagent(TypedDict):
    id: str
    "Its session."
    description: str
    ended: NotRequired[SubagentEnded]
    "Absent while it is at work."


@final
class SubagentsInterruptParams(TypedDict):
    "Cancels a subagent's task, and answers once it has ended."
    subagent: str


@final
class SubagentsListParams(TypedDict):
    "The session's subagents, oldest first."
    wait: NotRequired[bool]
    "First wait until none is at work."


@final
class SubagentsAgentTypeParams(TypedDict):
    "The agent type that a name in `preset` means, also in another spelling. The answer is null for a preset's name, and an error for an unknown one."
    name: str


@final
class SubagentsModelParams(TypedDict):
    "The model that a name or an alias in `model` means. The answer is null for the session's own, which also stands in for one that it cannot reach."
    name: str


@final
class Command(TypedDict):
    argv: list[str]
    "The program and its arguments. A program that is not there fails with `NOT_FOUND`."
    cwd: NotRequired[str]
    "The default is the scope's directory."
    env: NotRequired[dict[str, str]]
    "Laid over the scope's environment, which has lost its secrets."
    permission: NotRequired[Permission]
    "For this command alone, in place of the scope's."
    exceptions: NotRequired[list[str]]
    "For this command alone, besides the `exceptions` of the scope's policy."
    explain: NotRequired[bool]
    "Its output is for a model or a person. At its end the world adds lines in brackets to its standard error, which say what the sandbox refused or held back, and the remedy."
    mergeOutput: NotRequired[bool]
    "Its standard error goes where its standard output does, so the two stay in order."
    timeoutMs: NotRequired[int]
    isShell: NotRequired[bool]
    "It is a shell that lasts from one command to the next. What it has started counts as left running, and so is named to the user before the session ends it."
    isUsersOwn: NotRequired[bool]
    "The user wrote it, as a hook, so the policy's `denials` do not bind it."
    isTyped: NotRequired[bool]
    "The user has just typed it. With the permission `full`, it also gets the secret variables, and its output has a placeholder for each known secret. In a terminal it has as many stars."


@final
class SubprocessRunParams(TypedDict):
    "Runs a command to its end, and keeps a bounded part of its output. The stream is a preview of both outputs, which skips when the command writes fast."
    command: Command
    input: NotRequired[Bytes]
    "All of its standard input."
    keepBytes: int
    "How much of each output to keep."


@final
class Exit(TypedDict):
    code: NotRequired[int]
    "Absent if a signal ended it."
    signal: NotRequired[int]
    timedOut: bool


@final
class Overflow(TypedDict):
    omitted: int
    "How many bytes lie between the head and the tail."
    tail: str
    spill: NotRequired[str]
    "A capped, expiring file with the output from its start. Absent if it could not be written."
    capped: bool
    "The file reached its cap."


@final
class Captured(TypedDict):
    head: str
    "The whole output, unless there is an `overflow`."
    overflow: NotRequired[Overflow]


@final
class Ran(TypedDict):
    exit: Exit
    stdout: Captured
    stderr: Captured
    permission: Permission
    "The one that it ran under."


@final
class SubprocessSize(TypedDict):
    rows: int
    columns: int


@final
class StdinTerminal(TypedDict):
    "A terminal of its own, whose output is streamed as `stdout`."
    terminal: SubprocessSize


@final
class SubprocessSpawnParams(TypedDict):
    "Runs a command and streams all of its output. The call lasts as long as the process."
    command: Command
    input: NotRequired[Stdin]


@final
class ActivityStartedStarted(TypedDict):
    process: str


@final
class ActivityStarted(TypedDict):
    "It comes first. The other methods know the process by this name, in the same scope."
    started: ActivityStartedStarted


@final
class ActivityStdout(TypedDict):
    stdout: Bytes


@final
class ActivityStderr(TypedDict):
    stderr: Bytes


@final
class SubprocessWriteParams(TypedDict):
    "Answers once the process's input has taken the data. Writes arrive in the order of the calls."
    process: str
    data: NotRequired[Bytes]
    close: NotRequired[bool]
    "Then ends its input."


@final
class SubprocessSignalParams(TypedDict):
    "Signals the process's group or, in a terminal, the group in the foreground."
    process: str
    signal: str
    "Such as `SIGINT`."


@final
class SubprocessResizeParams(TypedDict):
    process: str
    size: SubprocessSize


@final
class SubprocessProgramsParams(TypedDict):
    "What a process runs: itself first, then those that it has started, without their descendants."
    process: str


@final
class RunningProgram(TypedDict):
    name: str
    "Such as `vim`. It has no arguments, which might hold a secret."
    isForeground: bool
    "It gets what is typed into the terminal."


@final
class Terms(TypedDict):
    maxSteps: NotRequired[int]
    "The most steps, those of subagents too."
    maxCost: NotRequired[float]
    "No request is sent once this much is spent, in the currency of the models' prices. None goes to a model that has no price."
    timeoutMs: NotRequired[int]
    "Counted from `terms.set`. Then the turn and its subagents are cancelled, with their commands."
    outputSchema: NotRequired[Any]
    "A JSON Schema. The `reply` of each turn that completes is the text of one JSON value that fits it. After a miss the model is asked again, 3 times at most, and then the turn fails."


@final
class TermsSetParams(TypedDict):
    "Binds an input to terms. Call it for an open session, and send the input only once this has succeeded. Wrong terms fail with `INVALID_PARAMS` or `NO_PRICE`. A later call for the same input replaces them. They hold for the turn that takes the input, the subagents that this starts at any depth, and the turns that their reports start. Other input in the session is not bound. Also the data of the log's `terms/set`."
    session: str
    input: str
    "The `key` that the input will be sent with."
    terms: Terms
    resumed: NotRequired[bool]
    "As `agents.open` answered: the limits also hold for what the log has unfinished."
    pid: NotRequired[int]
    "The process of a caller that runs a slash command first. While that lives and no turn has started, the limits also hold for the work outside turns."


@final
class TrustSnapshotParams(TypedDict):
    "The trusted files of the workspace that a directory is in. Null if the user has trusted none."
    cwd: NotRequired[str]
    "Left out, the directory of the call's session. A remote session has no snapshot."


@final
class TrustReviewParams(TypedDict):
    "What `trust.grant` would trust."
    cwd: str


@final
class ReviewedFile(TypedDict):
    path: str
    "From the workspace."
    change: TrustChange
    diff: NotRequired[str]
    "From the trusted version, as a unified diff. Absent if it is the same, binary or very long."


@final
class Reviewed(TypedDict):
    workspace: str
    digest: str
    "Of the files as they are now."
    files: list[ReviewedFile]


@final
class TrustGrantParams(TypedDict):
    "Takes the snapshot. Only a client of the socket may. The error is `CONFLICT` if the files are no longer those that were reviewed."
    cwd: str
    digest: str


@final
class TrustRevokeParams(TypedDict):
    "Removes the snapshot. Answers whether there was one."
    cwd: str


@final
class TrustPartsParams(TypedDict):
    "What a session in that directory would make of the user's instructions, skills and other programs' files."
    cwd: str
    env: dict[str, str]
    asTrusted: NotRequired[bool]
    "As if the workspace's present files were trusted. Nothing that they name is run."


@final
class TrustPreviewParams(TypedDict):
    "What a session in that directory would get from its trusted workspace and from other programs' files. Nothing is run. Only a client of the socket may ask, since config may hold secrets."
    cwd: str
    env: dict[str, str]


@final
class SessionPreview(TypedDict):
    entries: dict[str, EntryConfig]
    "By id."
    additions: Additions


UsageReadParams = TypedDict("UsageReadParams", {
    "session": "str",
    "from": "NotRequired[int]",
    "input": "NotRequired[str]",
})
"Adds up the logs of a session and its subagents. The session need not be open. The part that a fork has copied is not counted."


@final
class ModelSpending(TypedDict):
    model: str
    "`PROVIDER/MODEL`."
    purpose: NotRequired[str]
    "Present for side requests, such as `title` or `summary`."
    bySubagents: bool
    replies: int
    unpriced: int
    "How many of them have no cost."
    usage: Usage


@final
class RefusedCall(TypedDict):
    "A call that a rule, a guard or the user did not allow, or that needed a user when nobody was there."
    session: str
    "It may be a subagent's."
    callId: str
    tool: str
    arguments: str
    "As the model wrote them, cut to 2,000 bytes."
    reason: str


@final
class TermReached(TypedDict):
    "The data of the log's `terms/reached`: a term has ended the work of an input. It is in the log of the input's session, ahead of the `turn/end`, which says `cancelled` after a time-out and otherwise `failed`."
    input: str
    term: Term
    message: str
    "For the user."


@final
class Spending(TypedDict):
    steps: NotRequired[int]
    total: NotRequired[Usage]
    "Of all replies, also those to side requests such as summaries. `cost` is that of the replies that have one."
    unpriced: NotRequired[int]
    "How many replies have no cost, because their model has no price or its server counted no tokens."
    models: NotRequired[list[ModelSpending]]
    "One for each model and purpose, and another where subagents used it."
    subagents: NotRequired[int]
    "How many subagents have worked."
    refused: NotRequired[list[RefusedCall]]
    withheld: NotRequired[list[str]]
    "The secret variables that a command did not get, and seemed to need."
    reached: NotRequired[TermReached]
    "The last term that has ended some of this work."


@final
class UserFilesListParams(TypedDict):
    "The first entries of a folder: its folders and then the rest, each by name."
    session: str
    path: str
    limit: int
    "At most 5,000 are given."


@final
class UserFolderEntry(TypedDict):
    name: str
    kind: FileKind
    isIgnored: bool
    "By git."


@final
class UserFolder(TypedDict):
    entries: list[UserFolderEntry]
    total: int
    "With those that were left out."


UserFilesOpenParams = TypedDict("UserFilesOpenParams", {
    "session": "str",
    "path": "str",
    "from": "NotRequired[int]",
})
"As much of a file as a frontend can show at once."


UserFilePart = TypedDict("UserFilePart", {
    "from": "int",
    "lines": "int",
    "total": "NotRequired[int]",
    "cutLines": "int",
})


@final
class UserFile(TypedDict):
    path: str
    "Absolute, with no symlinks."
    kind: UserFileKind
    size: int
    modified: int
    "As `fs.stat` gave it before the file was read."
    version: NotRequired[str]
    "Present if it can be saved."
    text: NotRequired[str]
    "With no BOM, and LF for CRLF."
    format: list[str]
    "Such as `UTF-16LE`, `BOM` or `CRLF`: how the bytes differ from `text`. A save keeps that."
    part: NotRequired[UserFilePart]
    "Present for the kind `part`."
    image: NotRequired[str]
    "A `data:` address. An SVG file has this and a `text`."
    mayHoldSecrets: bool
    "So a frontend should not store an edit of it."
    hasPlaceholders: bool
    "`text` has placeholders for secrets. A save puts their values back."


@final
class UserFilesSaveParams(TypedDict):
    "Stores the user's edit of a file in the workspace, also if the session is read-only, and tells the model that the file has changed. Only a client of the socket may call it. It fails with `CONFLICT` if the file has neither this version nor, as after a repeat, this text."
    session: str
    path: str
    text: str
    version: NotRequired[str]
    "The one that was edited. Left out, the file must not exist."


@final
class UserFilesCompareParams(TypedDict):
    "What saving this text would do to the file as it is now."
    session: str
    path: str
    text: str


@final
class UserFileComparison(TypedDict):
    diff: str
    "A unified diff."
    version: NotRequired[str]
    "Absent if there is no such file."


@final
class UserShellRunParams(TypedDict):
    "Runs a command in an open session's world and directory, with no sandbox, also during a turn. Only a client of the socket may call it, and only with what the user has typed. Cancelling the call stops the command, which is logged all the same."
    session: str
    command: str
    isPrivate: NotRequired[bool]
    "The model is not told of it. Otherwise it gets the command and its output at its next step."


@final
class ShellRan(TypedDict):
    "Also the data of the log's `shell/ran`."
    command: str
    isPrivate: bool
    output: str
    "Both outputs, in order, with placeholders for known secrets. A long one has lost its middle."
    exit: NotRequired[Exit]
    "Absent if it was stopped."


@final
class UserTerminalOpenParams(TypedDict):
    "Starts a shell in an open session's directory. If the session has a terminal with this id, that is the answer."
    session: str
    id: str
    "The caller makes it up: up to 64 letters, digits and dashes."
    size: SubprocessSize
    "From 2 to 500 rows, and from 10 to 500 columns."


@final
class UserTerminal(TypedDict):
    id: str
    number: int
    "Tells it from the session's other terminals. The first is 1."
    program: str
    "The name of the program in its foreground, such as `bash` or `vim`. It follows a change within a second."
    end: NotRequired[str]
    "How its shell ended. Absent while that runs. Its screen can be read until it is closed."


@final
class UserTerminalListParams(TypedDict):
    "A session's terminals, oldest first."
    session: str


@final
class UserTerminalWatchParams(TypedDict):
    "Streams that list: now, and after each change."
    session: str


UserTerminalAttachParams = TypedDict("UserTerminalAttachParams", {
    "session": "str",
    "id": "str",
    "from": "NotRequired[int]",
})
"Streams what to draw. The call ends after about 128 kB. Draw that, then call again with the last `position`, so that a flood never piles up on its way to a slow client."


@final
class TerminalOutput(TypedDict):
    position: int
    "Where to go on from, once this is drawn."
    size: SubprocessSize
    "The size to draw it at."
    isWhole: bool
    "Reset the terminal first: the text draws the scrollback and the whole screen."
    text: str
    "For an xterm, with no sequence cut in two. The service answers queries itself, and takes them out, as it does titles, links and writes to the clipboard. A known secret is replaced by stars."


@final
class UserTerminalWriteParams(TypedDict):
    "Types into a terminal. A write is taken only if it is its writer's next, so a repeat does no harm, and nothing that follows a lost write is taken. One with no data is never taken, and so only asks for the receipt."
    session: str
    id: str
    writer: str
    "The caller makes it up, like an id."
    number: int
    "A writer's first is 0."
    data: Bytes
    "At most 1 MiB may wait for the program to read it."
    expires: NotRequired[int]
    "It is not taken after this time, by the clock of the receipts. Keys that a stalled connection delivers late would otherwise run when nobody expects it."


@final
class TerminalReceipt(TypedDict):
    taken: int
    "How many of this writer's writes have been taken, which is also the number of its next."
    time: int
    "The service's clock, in milliseconds."


@final
class UserTerminalResizeParams(TypedDict):
    "A terminal has one size, for all who show it."
    session: str
    id: str
    size: SubprocessSize


@final
class UserTerminalCloseParams(TypedDict):
    "Ends a terminal and all that runs in it, and answers with an empty list. If a program runs in it that `ending` does not name, nothing is ended, and the answer names all that run. The shell itself does not count."
    session: str
    id: str
    ending: NotRequired[list[str]]
    "The programs that the user has agreed to end."


@final
class WebHit(TypedDict):
    title: str
    url: str
    snippet: NotRequired[str]
    date: NotRequired[str]
    "When the page was published, in the provider's words."


@final
class WebQuery(TypedDict):
    query: str
    limit: int
    "Further hits are dropped."


@final
class Meta(TypedDict):
    "A call's context, which travels in `params._meta`."
    scope: NotRequired[str]
    "Where names are looked up. The default is the parent's scope, then the caller's own."
    trace: NotRequired[str]
    "Ties the calls of one piece of work together. The default is the parent's."
    parent: NotRequired[Id]
    "The id of the request that the sender is answering with this call."
    caller: NotRequired[str]
    "The calling entry, stamped by the daemon. Absent when a client of the socket calls."
    revision: NotRequired[int]
    "Stamped by the daemon. While it stays the same, so do the scope's data, its contributions and who provides its services."


@final
class SessionCreated(TypedDict):
    "The first event of every log."
    format: int
    id: str
    cwd: str
    parent: NotRequired[str]
    "The session whose subagent this is."
    forkedFrom: NotRequired[ForkPoint]
    "The events up to that position are copies, so the two logs are independent."


@final
class RecordSessionCreated(TypedDict):
    type: Literal["session/created"]
    data: SessionCreated


@final
class RecordSessionSettings(TypedDict):
    type: Literal["session/settings"]
    data: Settings


@final
class SessionMoved(TypedDict):
    "The session was opened in another directory."
    cwd: str


@final
class RecordSessionMoved(TypedDict):
    type: Literal["session/moved"]
    data: SessionMoved


@final
class SessionTitled(TypedDict):
    title: str
    source: NotRequired[str]
    "The plugin that made it up. Absent for the user, whose title no plugin's replaces."


@final
class RecordSessionTitled(TypedDict):
    type: Literal["session/titled"]
    data: SessionTitled


@final
class SessionArchived(TypedDict):
    archived: bool


@final
class RecordSessionArchived(TypedDict):
    type: Literal["session/archived"]
    data: SessionArchived


@final
class Notice(TypedDict):
    "Something that a plugin tells the user. Frontends show it, and the model does not see it."
    text: str


@final
class RecordSessionNotice(TypedDict):
    type: Literal["session/notice"]
    data: Notice


@final
class RecordInputQueued(TypedDict):
    type: Literal["input/queued"]
    data: Input


@final
class InputDropped(TypedDict):
    key: str
    reason: str


@final
class RecordInputDropped(TypedDict):
    type: Literal["input/dropped"]
    data: InputDropped


@final
class TurnStart(TypedDict):
    turn: int
    "From 1."
    trace: str
    "The trace id of the turn's calls."
    input: str
    "The key of the input that woke the agent."


@final
class RecordTurnStart(TypedDict):
    type: Literal["turn/start"]
    data: TurnStart


@final
class TurnResumed(TypedDict):
    "The turn was picked up from the log after a fault."
    cause: str


@final
class RecordTurnResumed(TypedDict):
    type: Literal["turn/resumed"]
    data: TurnResumed


@final
class StepStart(TypedDict):
    step: int
    "From 1, counted through the whole session."


@final
class RecordStepStart(TypedDict):
    type: Literal["step/start"]
    data: StepStart


@final
class UserMessage(TypedDict):
    "It is refused while a call waits for its result. Input that is injected waits instead."
    content: list[Block]
    source: NotRequired[str]
    "The plugin that wrote it. Absent for the user."
    input: NotRequired[str]
    "The key of the input that it takes out of the inbox."
    fact: NotRequired[str]
    "The name of the changing section of the prompt whose new text this is."


@final
class RecordUserMessage(TypedDict):
    type: Literal["user/message"]
    data: UserMessage


@final
class RecordRequestHeader(TypedDict):
    type: Literal["request/header"]
    data: RequestHeader


@final
class RequestStart(TypedDict):
    "One attempt at a model request. The log is synced up to here before it is sent."
    position: int
    "The request is made of the events up to and including this one."
    digest: str
    "Of the header and the history at that position."
    attempt: int
    "From 1."
    purpose: NotRequired[str]
    "Present for a side request."


@final
class RecordRequestStart(TypedDict):
    type: Literal["request/start"]
    data: RequestStart


@final
class RequestRoute(TypedDict):
    "How the requests from `position` on are written for their server. `llm.wire` rebuilds their bodies from it."
    session: str
    "The session that sent them. In a fork's copy it is another than the log's."
    position: int
    adapter: str
    model: str
    "The model's name at its provider."
    endpoint: Endpoint
    "Only what shapes a body: no address, no header and no key."
    version: str
    "The release of dshd."


@final
class RecordRequestRoute(TypedDict):
    type: Literal["request/route"]
    data: RequestRoute


@final
class RequestFailed(TypedDict):
    error: Error
    retryInMs: NotRequired[int]
    "Absent when no further attempt follows."
    purpose: NotRequired[str]
    "Present for a side request."


@final
class RecordRequestFailed(TypedDict):
    type: Literal["request/failed"]
    data: RequestFailed


@final
class RecordAssistantMessage(TypedDict):
    type: Literal["assistant/message"]
    data: Reply


@final
class LoggedCall(TypedDict):
    "A call, with what a frontend needs to show it. The model's history has its own copy, without the traits."
    id: str
    name: str
    arguments: str
    "As the model wrote them, so perhaps not JSON."
    replay: NotRequired[Any]
    traits: NotRequired[ToolTraits]
    "Absent if the tool declared none."


@final
class RecordToolCall(TypedDict):
    type: Literal["tool/call"]
    data: LoggedCall


@final
class ToolStarted(TypedDict):
    "The call has passed policy and may have side effects from here on, so it is never run again: a second `tool/started` for an open call is refused."
    id: str
    arguments: NotRequired[Any]
    "The final arguments, if a listener changed the model's."


@final
class RecordToolStarted(TypedDict):
    type: Literal["tool/started"]
    data: ToolStarted


@final
class RecordToolResult(TypedDict):
    type: Literal["tool/result"]
    data: ToolResult


@final
class StepEnd(TypedDict):
    step: int


@final
class RecordStepEnd(TypedDict):
    type: Literal["step/end"]
    data: StepEnd


@final
class RecordTurnEnd(TypedDict):
    type: Literal["turn/end"]
    data: TurnEnd


@final
class Edit(TypedDict):
    range: Places
    messages: list[Message]
    "They all get the place `range.from`."


@final
class HistoryReplaced(TypedDict):
    "Changes what the model sees from here on, as pruning and compaction do. It is refused if it would part a call from its result."
    reason: str
    "Such as `pruning` or `compaction`."
    edits: list[Edit]


@final
class RecordHistoryReplaced(TypedDict):
    type: Literal["history/replaced"]
    data: HistoryReplaced


@final
class HistoryRewound(TypedDict):
    "The history is again what it was at a position. Rewinding to the position before this event undoes it. It is refused while a step is open."
    position: int


@final
class RecordHistoryRewound(TypedDict):
    type: Literal["history/rewound"]
    data: HistoryRewound


@final
class Kept(TypedDict):
    "A text that the model has been given and that the work stands on. Making room keeps it word for word, as far as the window allows. The event itself adds nothing to the history."
    name: str
    "What the model is told that it is, such as `the todo list`. It replaces the last text of this name."
    text: str
    "An empty one ends the keeping."
    remedy: NotRequired[str]
    "How the model gets it back, if there is no room for it."


@final
class RecordContextKept(TypedDict):
    type: Literal["context/kept"]
    data: Kept


@final
class RecordSideRequest(TypedDict):
    type: Literal["side/request"]
    data: SideRequest


@final
class SideReply(TypedDict):
    request: int
    "The position of the `side/request`."
    reply: Reply


@final
class RecordSideReply(TypedDict):
    type: Literal["side/reply"]
    data: SideReply


@final
class NestedCall(TypedDict):
    "A call that a running tool made, as a program does. The model's history has neither it nor its result."
    parent: str
    "The id of the call that made it."
    call: LoggedCall


@final
class RecordNestedCall(TypedDict):
    type: Literal["nested/call"]
    data: NestedCall


@final
class NestedResult(TypedDict):
    parent: str
    result: ToolResult


@final
class RecordNestedResult(TypedDict):
    type: Literal["nested/result"]
    data: NestedResult


@final
class Todo(TypedDict):
    content: str
    status: TodoStatus


@final
class Todos(TypedDict):
    "The data of `todo/written`. It replaces the list."
    todos: list[Todo]


@final
class RecordTodoWritten(TypedDict):
    type: Literal["todo/written"]
    data: Todos


@final
class Goal(TypedDict):
    "The data of `goal/changed`. It replaces the session's goal."
    objective: str
    status: GoalStatus
    rounds: int
    "How often the agent has been sent back to it."
    maxRounds: int


@final
class RecordGoalChanged(TypedDict):
    type: Literal["goal/changed"]
    data: Goal


@final
class RecordSubagentStarted(TypedDict):
    type: Literal["subagent/started"]
    data: Delegate


@final
class RecordSubagentEnded(TypedDict):
    type: Literal["subagent/ended"]
    data: SubagentEnded


@final
class SessionData(TypedDict):
    "The data of a session's scope. Secrets are in it, so it is held in memory only."
    session: str
    cwd: str
    env: dict[str, str]
    "The environment of the client that opened it."
    permission: NotRequired[Permission]
    "The one in force. A subagent's is never wider than its parent's."
    preset: NotRequired[str]
    remote: NotRequired[str]
    "As in the settings."
    plugins: NotRequired[dict[str, EntryConfig]]
    ancestors: NotRequired[list[str]]
    "The sessions that it is a subagent of: the user's own first, its parent last."
    agentType: NotRequired[ActiveAgentType]
    "These four are as in the settings."
    limits: NotRequired[list[Limits]]
    systemPrompt: NotRequired[str]
    appendSystemPrompt: NotRequired[str]


Reason: TypeAlias = Literal["disabled", "removed", "stop", "reload", "dependency", "idle"]
Mode: TypeAlias = Literal["emit", "parallel", "serial", "waterfall"]
Id: TypeAlias = int | str
Contribution: TypeAlias = dict[str, Any]
Effect: TypeAlias = EffectProvide | EffectContribute | EffectListen
"Something that a plugin adds, and that the daemon takes away when the plugin goes. The fourth kind, a child entry, is added with `entry/mount`."
State: TypeAlias = Literal["disabled", "loading", "active", "unloading", "pending", "idle", "failed"]
Level: TypeAlias = Literal["info", "warn", "error"]
ToolKind: TypeAlias = Literal["read", "edit", "delete", "move", "search", "think", "fetch", "execute", "other"]
"What a tool does, as in the Agent Client Protocol. It grants nothing."
Role: TypeAlias = Literal["command", "directory", "path", "url", "code", "markdown", "todos", "description", "other"]
"What an argument is."
ResultFormat: TypeAlias = Literal["file", "matches", "text"]
"What the text of a successful result is."
Block: TypeAlias = BlockText | BlockReasoning | BlockImage | BlockToolCall
KernelCode: TypeAlias = int
"What kind of error it is. The numbers never change. Services define their own from 1000 up."
Permission: TypeAlias = Literal["read-only", "full", "workspace-write"]
"What the model's tools may change, from the narrowest to the widest."
Verdict: TypeAlias = VerdictAllow | VerdictDeny
Stop: TypeAlias = Literal["refusal", "end", "length", "stopped", "oversized"]
Delta: TypeAlias = DeltaText | DeltaReasoning | DeltaCall
"A piece of a reply."
Message: TypeAlias = MessageUser | MessageAssistant | MessageTool
"One message of the model's history."
ReasoningKind: TypeAlias = Literal["none", "effort", "adaptive", "budget", "switch"]
Delivery: TypeAlias = Literal["queue", "steer", "inject"]
Phase: TypeAlias = PhaseDue | PhaseRequesting | PhaseCalling | PhaseAnswered
Outcome: TypeAlias = Literal["completed", "cancelled", "failed"]
Live: TypeAlias = LiveDelta | LiveOutput | LiveStalled
"What is shown as it happens and is not logged, because the log gets the whole afterwards."
Followed: TypeAlias = FollowedEvent | FollowedLive
Owned: TypeAlias = dict[str, Any]
Admission: TypeAlias = AdmissionAccept | AdmissionReject
Relieved: TypeAlias = dict[str, Any]
"There is enough room now."
ExhibitFormat: TypeAlias = Literal["text", "markdown", "command", "diff", "code"]
ReviewSpan: TypeAlias = ReviewSpanTurn | ReviewSpanSession | ReviewSpanBranch
FileChange: TypeAlias = Literal["added", "deleted", "renamed", "modified"]
SidePlace: TypeAlias = Literal["snapshot", "commit", "disk", "revert"]
Withheld: TypeAlias = Literal["binary", "too-large", "secret"]
LineEnding: TypeAlias = Literal["crlf", "missing"]
DiffLineKind: TypeAlias = Literal["added", "removed", "same", "hunk", "meta", "name"]
ToolRequest: TypeAlias = ToolRequestReady | ToolRequestCall | ToolRequestCancel
CommandProgress: TypeAlias = CommandProgressStarted | CommandProgressStatus | CommandProgressMarkdown | CommandProgressOutput
"What a command shows while it runs. The outcome takes the place of it all."
CommitObstacle: TypeAlias = Literal["no-repository", "no-identity", "merge", "rebase", "cherry-pick", "revert", "conflicts", "staged-name"]
ExportFormat: TypeAlias = Literal["markdown", "jsonl"]
PartStatus: TypeAlias = Literal["honoured", "changed", "left-out", "broken"]
ExtensionKind: TypeAlias = Literal["preset", "skill"]
FileKind: TypeAlias = Literal["file", "directory", "other"]
Bytes: TypeAlias = str | BytesBase64
"Any bytes. On the wire they are a string if they are text, and otherwise `{\"base64\": ...}`."
Expect: TypeAlias = Literal["any", "absent"] | ExpectVersion
SkipReason: TypeAlias = Literal["ignored", "symlink", "unreadable", "hidden", "binary", "binary-match", "long-line", "context"]
ContextKind: TypeAlias = Literal["instructions", "user", "replies", "reasoning", "results", "images", "prompt", "skills", "tools", "mcp", "summary", "calls", "other"]
ElicitAction: TypeAlias = Literal["accept", "cancel", "decline"]
McpServerSource: TypeAlias = Literal["preset", "project", "config", "file", "other", "claude"]
McpServerState: TypeAlias = Literal["connecting", "connected", "needs-login", "failed", "disabled", "shadowed", "untrusted"]
ActiveStatus: TypeAlias = Literal["idle", "waiting", "interrupted", "unread", "failed", "running"]
RewindPart: TypeAlias = Literal["conversation", "files"]
KeptReason: TypeAlias = Literal["others", "not-saved", "busy"]
RefKind: TypeAlias = Literal["head", "branch", "tag", "stash", "index", "config", "repository", "operation", "other"]
SideContent: TypeAlias = Literal["too-large", "gone"] | SideContentData
HoldsFor: TypeAlias = Literal["all", "file-tools", "commands"]
SkillVisibility: TypeAlias = Literal["on", "off", "name-only", "user-only"]
"From the widest to the narrowest."
Stdin: TypeAlias = Literal["closed", "pipe"] | StdinTerminal
"When the service is reloaded, a process with no input runs on. Any other is ended, and its call fails with `AGAIN`."
Activity: TypeAlias = ActivityStarted | ActivityStdout | ActivityStderr
"A chunk of output may end within a character."
TrustChange: TypeAlias = Literal["same", "new", "changed", "removed"]
Term: TypeAlias = Literal["max-steps", "max-cost", "timeout", "output-schema"]
UserFileKind: TypeAlias = Literal["text", "image", "binary", "folder", "part", "unknown-encoding", "other"]
TodoStatus: TypeAlias = Literal["pending", "in_progress", "completed"]
GoalStatus: TypeAlias = Literal["active", "paused", "complete", "out-of-rounds", "blocked"]
Record: TypeAlias = RecordSessionCreated | RecordSessionSettings | RecordSessionMoved | RecordSessionTitled | RecordSessionArchived | RecordSessionNotice | RecordInputQueued | RecordInputDropped | RecordTurnStart | RecordTurnResumed | RecordStepStart | RecordUserMessage | RecordRequestHeader | RecordRequestStart | RecordRequestRoute | RecordRequestFailed | RecordAssistantMessage | RecordToolCall | RecordToolStarted | RecordToolResult | RecordStepEnd | RecordTurnEnd | RecordHistoryReplaced | RecordHistoryRewound | RecordContextKept | RecordSideRequest | RecordSideReply | RecordNestedCall | RecordNestedResult | RecordTodoWritten | RecordGoalChanged | RecordSubagentStarted | RecordSubagentEnded
"The built-in types of event."
