# Generated from the Rust contracts by `UPDATE=1 cargo test --test e2e generated`.
# mypy: disable-error-code="overload-overlap, performance-limit"
"""What a method's or an event's name says of its types. Only type checkers import this."""

import typing
from typing import Any, Literal, overload

from . import _call, _declare
from .api import *


class CallTable(typing.Protocol):
    @overload
    def __call__(self, name: Literal["initialize"], params: InitializeParams, /) -> _call.Call[Initialized, None]:
        "The first request. Acquire and validate here; no service can be called yet."
    @overload
    def __call__(self, name: Literal["activate"], params: dict[str, Any] = ..., /) -> _call.Call[Any, None]:
        "All that the plugin injects is there. Its effects become visible when it answers."
    @overload
    def __call__(self, name: Literal["deactivate"], params: DeactivateParams, /) -> _call.Call[Any, None]:
        "The plugin's effects are undone. It can still call what it injects. `activate` may follow."
    @overload
    def __call__(self, name: Literal["shutdown"], params: ShutdownParams, /) -> _call.Call[Any, None]:
        "The last request. End of input follows."
    @overload
    def __call__(self, name: Literal["plugin/ping"], params: dict[str, Any] = ..., /) -> _call.Call[Any, None]:
        "Any answer will do, an error too."
    @overload
    def __call__(self, name: Literal["plugin/drain"], params: dict[str, Any] = ..., /) -> _call.Call[Any, None]:
        "No new calls will come. End endless ones with the code `AGAIN`. Sent to `concurrent` plugins."
    @overload
    def __call__(self, name: Literal["event/handle"], params: EventHandleParams, /) -> _call.Call[Any, Any]:
        "An event, for one of the plugin's listeners."
    @overload
    def __call__(self, name: Literal["event/action"], params: EventActionParams, /) -> _call.Call[Any, Any]:
        "Asks the emitter of a waterfall to run its own action."
    @overload
    def __call__(self, name: Literal["event/dispatch"], params: EventDispatchParams, /) -> _call.Call[Dispatched, Any]:
        "Sends an event to the listeners on the path of the call's scope."
    @overload
    def __call__(self, name: Literal["event/next"], params: EventNextParams = ..., /) -> _call.Call[Any, Any]:
        "Runs the rest of a waterfall, at most once. Its parent is the `event/handle` being answered."
    @overload
    def __call__(self, name: Literal["deadline/suspend"], params: dict[str, Any] = ..., /) -> _call.Call[None, None]:
        "Says that its parent call waits for the user, or for work that has a time limit of its own. The listeners that wait for that call have no deadline until this is cancelled or the parent ends."
    @overload
    def __call__(self, name: Literal["effect/add"], params: EffectAddParams, /) -> _call.Call[int, None]:
        "Adds an effect in the caller's own scope, until it deactivates. Answers with the effect's id. A guard belongs in the manifest, where it holds its place while the plugin is down."
    @overload
    def __call__(self, name: Literal["effect/remove"], params: EffectRemoveParams, /) -> _call.Call[None, None]: ...
    @overload
    def __call__(self, name: Literal["entry/mount"], params: EntryMountParams, /) -> _call.Call[str, None]:
        "Adds an entry in the call's scope, or changes the one added before. Answers with its full id, on acceptance: `scope/settle` waits for it to load."
    @overload
    def __call__(self, name: Literal["entry/unmount"], params: EntryUnmountParams, /) -> _call.Call[None, None]:
        "Removes a mounted entry, by its full id. Answers when it is gone."
    @overload
    def __call__(self, name: Literal["contribution/list"], params: ContributionListParams, /) -> _call.Call[list[Contributed], None]:
        "The contributions to a point that the call's scope sees, in config order."
    @overload
    def __call__(self, name: Literal["contribution/call"], params: ContributionCallParams, /) -> _call.Call[Any, Any]:
        "Calls a contribution's handler. Its plugin receives the same request."
    @overload
    def __call__(self, name: Literal["scope/open"], params: ScopeOpenParams, /) -> _call.Call[None, None]:
        "Opens a scope. If it is open already, `data`, `allow` and `hide` are laid over what it has, key by key. To move it beneath another preset, close it first."
    @overload
    def __call__(self, name: Literal["scope/close"], params: ScopeCloseParams, /) -> _call.Call[None, None]:
        "Closes a scope and those beneath it: their calls are cancelled and their entries removed."
    @overload
    def __call__(self, name: Literal["scope/data"], params: dict[str, Any] = ..., /) -> _call.Call[Any, None]:
        "The data of the call's scope, laid over that of the scopes above it."
    @overload
    def __call__(self, name: Literal["scope/list"], params: dict[str, Any] = ..., /) -> _call.Call[list[ScopeInfo], None]: ...
    @overload
    def __call__(self, name: Literal["scope/settle"], params: ScopeSettleParams = ..., /) -> _call.Call[Settled, None]:
        "Waits, within a deadline, until nothing on the scope's path is loading, unloading or waiting to restart."
    @overload
    def __call__(self, name: Literal["preset/list"], params: dict[str, Any] = ..., /) -> _call.Call[list[PresetInfo], None]: ...
    @overload
    def __call__(self, name: Literal["preset/check"], params: PresetCheckParams, /) -> _call.Call[None, None]:
        "Fails with the first fault that a preset's file would have if it were saved. It runs nothing that the text names, so a plugin that is given by `path` need only be there."
    @overload
    def __call__(self, name: Literal["plugin/list"], params: dict[str, Any] = ..., /) -> _call.Call[list[EntryStatus], None]:
        "Every entry, in config order."
    @overload
    def __call__(self, name: Literal["plugin/watch"], params: dict[str, Any] = ..., /) -> _call.Call[None, list[EntryStatus]]:
        "Streams the list of entries: now, and after each change. It leaves `memory` out."
    @overload
    def __call__(self, name: Literal["plugin/info"], params: PluginInfoParams, /) -> _call.Call[EntryDetails, None]: ...
    @overload
    def __call__(self, name: Literal["plugin/reload"], params: PluginReloadParams, /) -> _call.Call[None, None]:
        "Replaces an entry's process, or gives a failed entry a new start. Answers on acceptance."
    @overload
    def __call__(self, name: Literal["config/get"], params: ConfigGetParams, /) -> _call.Call[Any, None]:
        "One value or table of the merged config. References stay as written, and secrets are hidden."
    @overload
    def __call__(self, name: Literal["config/set"], params: ConfigSetParams, /) -> _call.Call[None, None]:
        "Changes one value in the home's `config.toml`, and applies the file. Null removes the value."
    @overload
    def __call__(self, name: Literal["config/entry"], params: ConfigEntryParams, /) -> _call.Call[ConfigOfEntry, None]:
        "What a form needs to know of an entry of the config. References stay as written, and secrets are hidden."
    @overload
    def __call__(self, name: Literal["config/change"], params: ConfigChangeParams, /) -> _call.Call[ConfigEffects, None]:
        "Changes values of one entry in the home's `config.toml`, all or none, and answers once its plugin has started with them. If a plugin that worked refuses them, the file is put back and the call fails."
    @overload
    def __call__(self, name: Literal["config/hides"], params: ConfigHidesParams, /) -> _call.Call[bool, None]:
        "Whether a value holds something that `config/get` would hide as a secret."
    @overload
    def __call__(self, name: Literal["config/reload"], params: dict[str, Any] = ..., /) -> _call.Call[None, None]:
        "Reads the config and the plugins' files again now, without waiting for the watcher."
    @overload
    def __call__(self, name: Literal["log/write"], params: LogWriteParams, /) -> _call.Call[None, None]:
        "Adds a line to the daemon's log, under the caller's name and the call's trace id."
    @overload
    def __call__(self, name: Literal["daemon/status"], params: dict[str, Any] = ..., /) -> _call.Call[Status, None]: ...
    @overload
    def __call__(self, name: Literal["daemon/stop"], params: dict[str, Any] = ..., /) -> _call.Call[None, None]:
        "Unloads every entry and exits. Answers on acceptance; the connection closes at the exit."
    @overload
    def __call__(self, name: Literal["daemon/restart"], params: DaemonRestartParams = ..., /) -> _call.Call[None, None]:
        "Puts a new daemon in this one's place, with the same process id, socket, set-up and environment. It fails, and changes nothing, if the executable cannot start. Otherwise it answers, and then ends the connections and the plugins as its death would. Connect again at once: the socket stays open."
    @overload
    def __call__(self, name: Literal["daemon/stopping"], params: dict[str, Any] = ..., /) -> _call.Call[None, None]:
        "The stop is deliberate, so the client should not start the daemon again."
    @overload
    def __call__(self, name: Literal["event/changed"], params: dict[str, Any] = ..., /) -> _call.Call[None, None]:
        "Events that had no listener may have one now. It comes before any message that depends on the change."
    @overload
    def __call__(self, name: Literal["tools.list"], params: ToolsListParams = ..., /) -> _call.Call[list[Listed], None]:
        "The tools of the call's scope, in a stable order."
    @overload
    def __call__(self, name: Literal["tools.execute"], params: ToolsExecuteParams, /) -> _call.Call[Executed, str]:
        "Runs one call through the pipeline, in the call's scope. In a session's scope it logs `tool/started` before a tool with side effects; the caller logs the result. Whatever goes wrong with the tool or its policy is a result. The call itself fails only if it was cancelled or the log could not be written."
    @overload
    def __call__(self, name: Literal["llm.resolve"], params: LlmResolveParams = ..., /) -> _call.Call[Model, None]:
        "Finds the model that a name means in the call's scope."
    @overload
    def __call__(self, name: Literal["llm.checkChoice"], params: LlmCheckChoiceParams = ..., /) -> _call.Call[CheckedChoice, None]:
        "Fails if a model or an effort that the user has chosen is known to be wrong. The message has the nearest right value. A server is asked for its list only about a name that is new here, and briefly."
    @overload
    def __call__(self, name: Literal["llm.access"], params: LlmAccessParams = ..., /) -> _call.Call[ModelAccess, None]:
        "Where a model's requests go in the call's scope. The answer has no secret."
    @overload
    def __call__(self, name: Literal["llm.stream"], params: LlmStreamParams, /) -> _call.Call[Reply, list[Delta]]:
        "Sends the request that the log holds at a position, with retries. The caller logs the reply. The stream has the deltas of every attempt, failed ones too."
    @overload
    def __call__(self, name: Literal["llm.stop"], params: LlmStopParams, /) -> _call.Call[bool, None]:
        "Ends the session's `llm.stream` early. That call answers with the reply so far, as `stopped`, or is cancelled if nothing has come. The answer is false if no such call is open."
    @overload
    def __call__(self, name: Literal["llm.complete"], params: LlmCompleteParams, /) -> _call.Call[Reply, list[Delta]]:
        "Asks a model something outside the session's history, and logs both the request and the reply. The header's model is a name as in `Resolve`. Left empty, it is the session's."
    @overload
    def __call__(self, name: Literal["llm.models"], params: LlmModelsParams = ..., /) -> _call.Call[list[Listing], None]:
        "The models of each provider that is set up: those in config, and those that its server lists. If it lists none, those of the built-in catalogue."
    @overload
    def __call__(self, name: Literal["llm.endpoint"], params: LlmEndpointParams, /) -> _call.Call[Endpoint, None]:
        "A provider's address and key in the call's scope, for its other services, such as search. Only a plugin may ask."
    @overload
    def __call__(self, name: Literal["llm.login"], params: LlmLoginParams, /) -> _call.Call[str, None]:
        "Stores a provider's key where only the user can read it. Answers with the file's path."
    @overload
    def __call__(self, name: Literal["llm.wire"], params: LlmWireParams, /) -> _call.Call[Wire, None]:
        "The body of the last HTTP request of a step, as its server got it, but for any secret of config."
    @overload
    def __call__(self, name: Literal["sessions.create"], params: SessionsCreateParams, /) -> _call.Call[None, None]:
        "Starts a log with `session/created`, unless it exists."
    @overload
    def __call__(self, name: Literal["sessions.list"], params: dict[str, Any] = ..., /) -> _call.Call[list[Summary], None]:
        "All sessions, archived ones and subagents too, most recently changed first. It reads no log's body."
    @overload
    def __call__(self, name: Literal["sessions.watch"], params: SessionsWatchParams = ..., /) -> _call.Call[None, SessionChanges]:
        "Streams the changes that this daemon makes to `sessions.list`, without end. A session is in it when it is made, named, moved or archived, when input joins its inbox or is dropped, and when a turn starts or ends. The first item comes at once. After an interruption, call again."
    @overload
    def __call__(self, name: Literal["sessions.children"], params: SessionsChildrenParams, /) -> _call.Call[list[Summary], None]:
        "A session's own subagents and forks, in the order of `sessions.list`. The session itself may be deleted."
    @overload
    def __call__(self, name: Literal["sessions.append"], params: SessionsAppendParams, /) -> _call.Call[Appended, None]:
        "Appends events, all or none. It is safe to repeat if they have keys. A built-in event that does not fit the session's state, such as a second result for a call, is refused with `CONFLICT`. A `turn/end` first closes what its turn left open: its calls, its step and its input."
    @overload
    def __call__(self, name: Literal["sessions.state"], params: SessionsStateParams, /) -> _call.Call[SessionsState, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.read"], params: SessionsReadParams, /) -> _call.Call[Page, None]:
        "A page of events, bounded in bytes. It works on a session that another daemon holds."
    @overload
    def __call__(self, name: Literal["sessions.follow"], params: SessionsFollowParams, /) -> _call.Call[None, list[Followed]]:
        "Streams the events from a position on, without end, and what is published meanwhile. After an interruption, call again from the position after the last event seen."
    @overload
    def __call__(self, name: Literal["sessions.publish"], params: SessionsPublishParams, /) -> _call.Call[None, None]:
        "Passes something live to the session's followers. Send it as a notification."
    @overload
    def __call__(self, name: Literal["sessions.seal"], params: SessionsSealParams, /) -> _call.Call[Sealed, None]:
        "Logs `request/start` with the request's digest, and syncs the log. It refuses a position that is not in the log, or that has no header."
    @overload
    def __call__(self, name: Literal["sessions.history"], params: SessionsHistoryParams, /) -> _call.Call[History, None]:
        "What the model sees at a position. At a `side/request`, it is that request."
    @overload
    def __call__(self, name: Literal["sessions.request"], params: SessionsRequestParams, /) -> _call.Call[ModelRequest, None]:
        "The last request that was sent in a step, rebuilt from the log."
    @overload
    def __call__(self, name: Literal["sessions.verify"], params: SessionsVerifyParams, /) -> _call.Call[Verified, None]:
        "Rebuilds every request from the stored log, and checks it against the digest logged with it."
    @overload
    def __call__(self, name: Literal["sessions.hold"], params: SessionsHoldParams, /) -> _call.Call[SessionsState, None]:
        "Makes this daemon the session's one writer, until it is released. If another daemon holds it, the error is `CONFLICT` and names that daemon."
    @overload
    def __call__(self, name: Literal["sessions.release"], params: SessionsReleaseParams, /) -> _call.Call[None, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.rename"], params: SessionsRenameParams, /) -> _call.Call[None, None]:
        "Logs the user's title."
    @overload
    def __call__(self, name: Literal["sessions.archive"], params: SessionsArchiveParams, /) -> _call.Call[None, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.fork"], params: SessionsForkParams, /) -> _call.Call[None, None]:
        "Starts a new session with a copy of a log. A turn that is open in the copy is closed as cancelled, and its inbox is emptied."
    @overload
    def __call__(self, name: Literal["sessions.delete"], params: SessionsDeleteParams, /) -> _call.Call[None, None]:
        "Removes a session and its subagents' sessions, and spares its forks. If one of them is open, it is refused and nothing changes. It answers once the listeners of `session/deleted` have."
    @overload
    def __call__(self, name: Literal["sessions.expire"], params: SessionsExpireParams, /) -> _call.Call[None, None]:
        "Has a session deleted once a process of this machine has ended and the session is closed. Call it before the session is made. If the daemon dies, the next one does it."
    @overload
    def __call__(self, name: Literal["agents.open"], params: AgentsOpenParams = ..., /) -> _call.Call[Opened, None]:
        "Gives a session a live agent. If its log has an open turn, the turn goes on."
    @overload
    def __call__(self, name: Literal["agents.send"], params: AgentsSendParams, /) -> _call.Call[None, None]:
        "Puts input in an open session's inbox. Answers once it is on the disk. For a session that is not open, the error is `SCOPE_CLOSED`."
    @overload
    def __call__(self, name: Literal["agents.cancel"], params: AgentsCancelParams, /) -> _call.Call[None, None]:
        "Ends the running turn, with its commands and the subagents that it waits for, and drops the input that would start another. Answers once `turn/end` is on the disk. The session need not be open."
    @overload
    def __call__(self, name: Literal["agents.cancelInputs"], params: AgentsCancelInputsParams, /) -> _call.Call[None, None]:
        "As `agents.cancel`, for an open session, but only for these inputs: those that wait are dropped, and the running turn ends if one of them started it."
    @overload
    def __call__(self, name: Literal["agents.close"], params: AgentsCloseParams, /) -> _call.Call[None, None]:
        "Lets go of a session once it is idle: its scope closes, and another daemon can open it. What that ends, such as a job, is named in a `session/notice`."
    @overload
    def __call__(self, name: Literal["agents.configure"], params: AgentsConfigureParams, /) -> _call.Call[None, None]:
        "Changes an open session's settings, from its next step on. A new preset is refused during a turn."
    @overload
    def __call__(self, name: Literal["agents.comparePresets"], params: AgentsComparePresetsParams, /) -> _call.Call[PresetWidening, None]:
        "What a session could do under one preset that it cannot under another. It mounts both."
    @overload
    def __call__(self, name: Literal["agents.withdraw"], params: AgentsWithdrawParams, /) -> _call.Call[None, None]:
        "Takes input out of the inbox, unless a turn has taken it."
    @overload
    def __call__(self, name: Literal["agents.wait"], params: AgentsWaitParams, /) -> _call.Call[TurnEnd | None, None]:
        "Waits until an open session has no turn to run. Answers with the end of its last."
    @overload
    def __call__(self, name: Literal["agents.list"], params: dict[str, Any] = ..., /) -> _call.Call[list[LiveAgent], None]:
        "The sessions that are open in this daemon."
    @overload
    def __call__(self, name: Literal["agents.work"], params: ListWork = ..., /) -> _call.Call[list[Work], None]:
        "What is under way, and would end if its session were closed or the daemon stopped."
    @overload
    def __call__(self, name: Literal["agents.own"], params: AgentsOwnParams, /) -> _call.Call[None, Owned]:
        "Ties what comes of an input to the caller. The call stays open, and streams one item once the tie holds; send the input after that. If the call is cancelled or the caller dies, that counts as `agents.leave`. After an interruption, call again."
    @overload
    def __call__(self, name: Literal["agents.leave"], params: AgentsLeaveParams, /) -> _call.Call[Left, None]:
        "The owner of an input leaves. Its turns and subagents end, and the session closes with its jobs, unless that would end another client's work. Nothing ends if a frontend is attached to the session's questions."
    @overload
    def __call__(self, name: Literal["agents.turns"], params: dict[str, Any] = ..., /) -> _call.Call[list[RunningTurn], None]:
        "The turns that run in this daemon, oldest first. Those of subagents count as part of their parent's."
    @overload
    def __call__(self, name: Literal["agentLoop.run"], params: AgentLoopRunParams, /) -> _call.Call[Finished, None]:
        "Takes the session's open turn from where the log has it to its answer. It is called in the session's scope. `agents` logs `turn/start` before it and `turn/end` after it, and calls again after an interruption. So a loop logs the steps, and nothing more."
    @overload
    def __call__(self, name: Literal["agentLoop.pause"], params: dict[str, Any] = ..., /) -> _call.Call[None, list[ActiveCall]]:
        "While this call is open, no turn begins a tool call that has side effects. It streams those that have begun, or wait for approval: now, and after each change."
    @overload
    def __call__(self, name: Literal["agentLoop.crowdedAt"], params: dict[str, Any] = ..., /) -> _call.Call[float, None]:
        "The share of the model's window at which the loop emits `agent/crowded`."
    @overload
    def __call__(self, name: Literal["systemPrompt.build"], params: Build, /) -> _call.Call[Prompt, None]:
        "Joins the sections that the call's scope sees."
    @overload
    def __call__(self, name: Literal["systemPrompt.sections"], params: SystemPromptSectionsParams, /) -> _call.Call[list[SectionText], None]:
        "The text of each section in the system prompt, in its order, without the empty and the `appended` ones."
    @overload
    def __call__(self, name: Literal["approval.ask"], params: ApprovalAskParams, /) -> _call.Call[Answer, None]:
        "Asks the user of the call's session, and waits for the answer. Cancelling the call takes the question back. With no frontend attached it fails with `UNATTENDED`. A tool that asks should keep its own time, with `timeoutMs` 0."
    @overload
    def __call__(self, name: Literal["approval.attach"], params: ApprovalAttachParams = ..., /) -> _call.Call[None, list[OpenQuestion]]:
        "Makes the caller a frontend of a session and its subagents. Streams their open questions, oldest first: now, and after each change. The session need not be open yet, so attach before `agents.open`. After an interruption, call again. Cancel the call before leaving, or the next question waits a little for the caller to come back."
    @overload
    def __call__(self, name: Literal["approval.answer"], params: ApprovalAnswerParams, /) -> _call.Call[None, None]:
        "Only a client of the socket may answer, or an entry that `approval` names in its config. The error is `NOT_FOUND` if the question is no longer open."
    @overload
    def __call__(self, name: Literal["approval.attended"], params: ApprovalAttendedParams, /) -> _call.Call[bool, None]:
        "Whether a frontend is attached to the session at this moment. One whose connection broke is not."
    @overload
    def __call__(self, name: Literal["approval.hold"], params: ApprovalHoldParams, /) -> _call.Call[None, None]:
        "The user is leaving work that goes on, and will come back. Until their next input, a question of the session or its subagents waits as if a frontend had just left, and is not refused at once. Also the data of the log's `approval/held`."
    @overload
    def __call__(self, name: Literal["approval.allow"], params: ApprovalAllowParams, /) -> _call.Call[None, None]:
        "Makes exceptions to the sandbox for an open session and its subagents, as if the user had chosen that in a question. Only those who may answer may call it. If one is wrong, none is made."
    @overload
    def __call__(self, name: Literal["changes.list"], params: ChangesListParams, /) -> _call.Call[ReviewList, None]:
        "The changed files, without their lines. What the user has reverted is not in it."
    @overload
    def __call__(self, name: Literal["changes.read"], params: ChangesReadParams, /) -> _call.Call[list[ReviewDiff], None]:
        "The lines of up to 32 files. A large answer has only the first few of them."
    @overload
    def __call__(self, name: Literal["changes.annotate"], params: ChangesAnnotateParams, /) -> _call.Call[list[AnnotatedDiff], None]:
        "Says what each line of some unified diffs is, such as those of tool calls. It takes 8 MiB of text."
    @overload
    def __call__(self, name: Literal["changes.message"], params: ChangesMessageParams, /) -> _call.Call[ReviewMessage, None]:
        "Writes the message for some comments, with the numbers that their lines have in the files now. It sends nothing."
    @overload
    def __call__(self, name: Literal["changes.revert"], params: ChangesRevertParams, /) -> _call.Call[PastRevert, None]:
        "Puts a file or a hunk back to its old side, and tells the model. It fails with `CONFLICT` if the file is not its new side any more."
    @overload
    def __call__(self, name: Literal["changes.undo"], params: ChangesUndoParams, /) -> _call.Call[PastRevert, None]:
        "It fails with `CONFLICT` if the file has changed since the revert."
    @overload
    def __call__(self, name: Literal["changes.reverts"], params: ChangesRevertsParams, /) -> _call.Call[list[PastRevert], None]:
        "The session's last 100 reverts, oldest first."
    @overload
    def __call__(self, name: Literal["clientTools.provide"], params: ClientToolsProvideParams, /) -> _call.Call[None, ToolRequest]:
        "Gives the session these tools for as long as the call is open. Open the session with the entry `client-tools` in its settings, and call in its scope. After an interruption, call again. While another client provides tools there, the error is `CONFLICT`."
    @overload
    def __call__(self, name: Literal["clientTools.finish"], params: ClientToolsFinishParams, /) -> _call.Call[None, None]:
        "Gives the output of a call. It does nothing if the call has ended."
    @overload
    def __call__(self, name: Literal["commands.list"], params: CommandsListParams, /) -> _call.Call[list[ListedCommand], None]:
        "The commands of an open session, by name."
    @overload
    def __call__(self, name: Literal["commands.run"], params: CommandsRunParams, /) -> _call.Call[CommandOutcome, CommandProgress]:
        "Runs what the user typed, such as `/model fast`, in an open session. An unknown name fails with `NOT_FOUND`, and with the data `{\"isMessage\": true}` if the line reads as a message, such as `/tmp is full`. A command that has to wait for the turn fails with `CONFLICT` and the data `{\"waitsForTurn\": true}`, and has done nothing. Cancelling the call stops the command."
    @overload
    def __call__(self, name: Literal["commands.images"], params: CommandsImagesParams, /) -> _call.Call[NamedImages, None]:
        "Stores the images that a message for an open session names, as in `@shot.png`. Any other file that it names is for the agent to read."
    @overload
    def __call__(self, name: Literal["commit.status"], params: CommitStatusParams, /) -> _call.Call[CommitStatus, None]:
        "What a commit could hold, and what it would run. It runs no program that a repository names."
    @overload
    def __call__(self, name: Literal["commit.draft"], params: CommitDraftParams, /) -> _call.Call[str, str]:
        "Has the session's model write a message for these files, and streams its pieces. It is a logged side request."
    @overload
    def __call__(self, name: Literal["commit.make"], params: CommitMakeParams, /) -> _call.Call[CommitMade, str]:
        "Commits these files, and leaves the rest of the index as it is. Streams what the hooks print. It fails with `CONFLICT` if `state` or a file's version is out of date, so a repeat never commits twice. Cancelling the call stops git."
    @overload
    def __call__(self, name: Literal["export.read"], params: ExportReadParams, /) -> _call.Call[ExportedFile, str]:
        "Streams the file's text in pieces. It writes nothing, and the session need not be open."
    @overload
    def __call__(self, name: Literal["extensions.presets"], params: dict[str, Any] = ..., /) -> _call.Call[DescribedPresets, None]:
        "The shipped presets and then the user's, each with what is wrong with its file."
    @overload
    def __call__(self, name: Literal["extensions.presetTools"], params: ExtensionsPresetToolsParams, /) -> _call.Call[list[PresetTool], None]:
        "The tools that a new session of that preset would have there, with the default model."
    @overload
    def __call__(self, name: Literal["extensions.lostPreset"], params: ExtensionsLostPresetParams, /) -> _call.Call[LostPreset | None, None]:
        "Null if the session's preset exists."
    @overload
    def __call__(self, name: Literal["extensions.restorePreset"], params: ExtensionsRestorePresetParams, /) -> _call.Call[None, None]:
        "Puts back the file that `extensions.remove` has removed. One that is there stays."
    @overload
    def __call__(self, name: Literal["extensions.skills"], params: ExtensionsSkillsParams, /) -> _call.Call[DescribedSkills, None]:
        "The skills of a new session in that directory, in detail."
    @overload
    def __call__(self, name: Literal["extensions.read"], params: ExtensionsReadParams, /) -> _call.Call[ExtensionText | None, None]:
        "Null if there is no such file."
    @overload
    def __call__(self, name: Literal["extensions.create"], params: ExtensionsCreateParams, /) -> _call.Call[None, None]:
        "A text with a mistake is refused, and so is a name whose file has another text."
    @overload
    def __call__(self, name: Literal["extensions.write"], params: ExtensionsWriteParams, /) -> _call.Call[str | None, None]:
        "Replaces a file's text, and keeps its BOM, line ends, mode and links. A text with a mistake is refused. Answers with the path of the copy, if it made one."
    @overload
    def __call__(self, name: Literal["extensions.remove"], params: ExtensionsRemoveParams, /) -> _call.Call[ExtensionRemoval, None]:
        "Removes a preset, or a skill with its folder. It refuses the default preset, and one that another extends."
    @overload
    def __call__(self, name: Literal["fs.stat"], params: FsStatParams, /) -> _call.Call[list[Info | None], None]:
        "Looks at many paths in one call. One that is missing or hidden gives null. A symlink to such a path gives its own path, as `other`."
    @overload
    def __call__(self, name: Literal["fs.locate"], params: FsLocateParams, /) -> _call.Call[list[Place], None]:
        "Where each path leads, also one that is missing or hidden. It is for a question to the user."
    @overload
    def __call__(self, name: Literal["fs.list"], params: FsListParams, /) -> _call.Call[list[Info], None]:
        "What a directory holds, by name. A symlink has its own path, and all else of its target."
    @overload
    def __call__(self, name: Literal["fs.read"], params: FsReadParams, /) -> _call.Call[Contents, None]:
        "A whole file. One that passes the limit on a file's size fails with `LIMIT`."
    @overload
    def __call__(self, name: Literal["fs.lines"], params: FsLinesParams, /) -> _call.Call[Lines, None]:
        "Some lines of a text file of any size, without a BOM or line ends. They are numbered from 1, and one that is `cut` is longer than its `text`."
    @overload
    def __call__(self, name: Literal["fs.write"], params: FsWriteParams, /) -> _call.Call[Written, None]:
        "Makes or replaces a file, and the directories above it. A file that is replaced keeps its mode, and a symlink is written through."
    @overload
    def __call__(self, name: Literal["fs.remove"], params: FsRemoveParams, /) -> _call.Call[None, None]:
        "Removes a file, a symlink or an empty directory."
    @overload
    def __call__(self, name: Literal["fs.rename"], params: FsRenameParams, /) -> _call.Call[None, None]:
        "Gives a file or a symlink another path, and makes the directories above that. If something is there already, it fails with `CONFLICT`."
    @overload
    def __call__(self, name: Literal["fs.glob"], params: FsGlobParams, /) -> _call.Call[Globbed, None]:
        "The files that match, newest first. Ignore files are honoured, unless the search starts in an ignored directory."
    @overload
    def __call__(self, name: Literal["fs.grep"], params: FsGrepParams, /) -> _call.Call[Grepped, None]:
        "The lines that match a regular expression, by path and number. Ignore files count as for `fs.glob`. Lines of a binary file are given only if it is the `path`."
    @overload
    def __call__(self, name: Literal["fs.spill"], params: FsSpillParams, /) -> _call.Call[str, None]:
        "Keeps text that is too long for the model in a capped, expiring file. Answers with its path."
    @overload
    def __call__(self, name: Literal["fs.appendSpill"], params: FsAppendSpillParams, /) -> _call.Call[SpillFile, None]:
        "Adds to a spill file, for output that comes in parts."
    @overload
    def __call__(self, name: Literal["images.put"], params: ImagesPutParams, /) -> _call.Call[StoredImage, None]:
        "Checks a PNG, JPEG, WebP or GIF, scales it down to what models take, and stores it by content."
    @overload
    def __call__(self, name: Literal["images.get"], params: ImagesGetParams, /) -> _call.Call[Image, None]:
        "Answers with the image's `data`."
    @overload
    def __call__(self, name: Literal["insight.context"], params: InsightContextParams, /) -> _call.Call[ContextUse, None]:
        "What the session's next request holds. It asks no model."
    @overload
    def __call__(self, name: Literal["insight.spending"], params: InsightSpendingParams, /) -> _call.Call[SpendingReport, None]:
        "Adds up the replies in all stored sessions, with side requests and subagents. The part that a fork has copied counts once. Only the logs that have changed since the first start are read."
    @overload
    def __call__(self, name: Literal["insight.status"], params: InsightStatusParams, /) -> _call.Call[SessionStatus, None]: ...
    @overload
    def __call__(self, name: Literal["insight.jobs"], params: InsightJobsParams, /) -> _call.Call[list[BackgroundJob], None]:
        "The jobs, terminals and left-over processes of a session and its subagents, without their output. Some that have ended are kept."
    @overload
    def __call__(self, name: Literal["insight.job"], params: InsightJobParams, /) -> _call.Call[BackgroundJob, None]:
        "One of them, with its latest output. The model can still read that."
    @overload
    def __call__(self, name: Literal["insight.stopJob"], params: InsightStopJobParams, /) -> _call.Call[BackgroundJob, None]:
        "Ends one of them, and tells its agent that the user did. One that has ended is left as it is."
    @overload
    def __call__(self, name: Literal["insight.watchJobs"], params: InsightWatchJobsParams, /) -> _call.Call[None, list[BackgroundJob]]:
        "Streams what `insight.jobs` gives: now, and within a second of each change."
    @overload
    def __call__(self, name: Literal["insight.followJob"], params: InsightFollowJobParams, /) -> _call.Call[None, BackgroundJob]:
        "Streams what `insight.job` gives: now, and after each change, a few times a second at most. It ends with the job."
    @overload
    def __call__(self, name: Literal["local.plan"], params: LocalPlanParams = ..., /) -> _call.Call[LocalPlan, None]:
        "Says what `local.install` would do. It changes nothing, and uses the network only for a repository that is named."
    @overload
    def __call__(self, name: Literal["local.install"], params: LocalInstallParams, /) -> _call.Call[str, Downloaded]:
        "Carries out a plan that the user has agreed to, and answers with the model's name. It goes on from where an earlier call was broken off. The caller may then make the model the default, with `config/set`."
    @overload
    def __call__(self, name: Literal["local.remove"], params: LocalRemoveParams, /) -> _call.Call[str, None]:
        "Deletes a model, or what has been downloaded of it, and answers with its name as `PROVIDER/MODEL`. A file of the user's own stays."
    @overload
    def __call__(self, name: Literal["llm.providers"], params: LlmProvidersParams = ..., /) -> _call.Call[list[KnownProvider], None]:
        "The providers that a user can choose from, the common ones first. It does not use the network."
    @overload
    def __call__(self, name: Literal["llm.modelsWith"], params: LlmModelsWithParams, /) -> _call.Call[Listing, None]:
        "As `llm.models`, for one provider. It stores nothing. Some servers list their models for any key."
    @overload
    def __call__(self, name: Literal["llm.connect"], params: LlmConnectParams, /) -> _call.Call[ConnectedModel, None]:
        "Sends the model a request of a few tokens. Only if that is answered, it stores the key and the address. Call `scope/settle` before using the model."
    @overload
    def __call__(self, name: Literal["llm.connections"], params: LlmConnectionsParams = ..., /) -> _call.Call[list[ProviderConnection], None]:
        "The providers that are set up, in the order of `llm.models`. It does not use the network, and gives no secret."
    @overload
    def __call__(self, name: Literal["llm.disconnect"], params: LlmDisconnectParams, /) -> _call.Call[ProviderRemoval, None]:
        "Removes a provider's stored key, its table in `config.toml`, and its models from the default and from `fallback`."
    @overload
    def __call__(self, name: Literal["llm.check"], params: LlmCheckParams = ..., /) -> _call.Call[list[CheckedModel], None]:
        "Sends a request of a few tokens to the default model and to each of `fallback`, all at once and with no retry."
    @overload
    def __call__(self, name: Literal["mcpServers.watch"], params: McpServersWatchParams, /) -> _call.Call[None, list[ListedMcpServer]]:
        "Streams the servers of a new session in that directory, also those that do not run: now, and after each change. The workspace's own servers run for as long as the call does."
    @overload
    def __call__(self, name: Literal["mcpServers.save"], params: McpServersSaveParams = ..., /) -> _call.Call[list[PlannedMcpServer], None]:
        "Adds servers to `config.toml`, or changes one. Each is started once first, and nothing is saved if one fails. That error has the data `{\"maySkipCheck\": true}` unless a server that works would be replaced."
    @overload
    def __call__(self, name: Literal["mcpServers.switch"], params: McpServersSwitchParams, /) -> _call.Call[None, None]:
        "Enables or disables one server, and no other of its entry."
    @overload
    def __call__(self, name: Literal["mcpServers.remove"], params: McpServersRemoveParams, /) -> _call.Call[None, None]:
        "Removes one server from `config.toml`. Its login is kept."
    @overload
    def __call__(self, name: Literal["mcpServers.logIn"], params: McpServersLogInParams, /) -> _call.Call[None, McpLoginPage]:
        "Streams the page that the user must open, and answers once the login is stored."
    @overload
    def __call__(self, name: Literal["mcpServers.finishLogin"], params: McpServersFinishLoginParams, /) -> _call.Call[None, None]:
        "For a browser on another machine: the address of the login's last page, which did not load there."
    @overload
    def __call__(self, name: Literal["mcpServers.logOut"], params: McpServersLogOutParams, /) -> _call.Call[list[str], None]:
        "Answers with a sentence for each token that could not be revoked."
    @overload
    def __call__(self, name: Literal["overview.list"], params: dict[str, Any] = ..., /) -> _call.Call[list[ActiveSession], None]:
        "The user's own sessions that are open, unread or interrupted, in the order of `ActiveStatus`. One that has failed or was interrupted is `unread` here, and its `outcome` tells which. Its cost does not grow with the number of stored sessions, so a frontend can call it every second."
    @overload
    def __call__(self, name: Literal["overview.watch"], params: dict[str, Any] = ..., /) -> _call.Call[None, OverviewUpdate]:
        "Streams the overview: now, and after each change. After an interruption, call again. A session that runs meanwhile with no frontend in the foreground, such as a script's, stays listed until it is read, also once it is closed. The newest 200 of the closed ones are kept."
    @overload
    def __call__(self, name: Literal["overview.markRead"], params: OverviewMarkReadParams, /) -> _call.Call[None, None]:
        "The user has seen the turns that have ended. A frontend calls it as it leaves a session that stays open, or that may have been unread."
    @overload
    def __call__(self, name: Literal["web.serve"], params: WebServeParams, /) -> _call.Call[PageAddress, None]:
        "Serves the page on 127.0.0.1, from now on and whenever the background service starts."
    @overload
    def __call__(self, name: Literal["rewind.turns"], params: RewindTurnsParams, /) -> _call.Call[list[PastTurn], None]:
        "Every turn of the log, those that a rewind has taken back too."
    @overload
    def __call__(self, name: Literal["rewind.rewinds"], params: RewindRewindsParams, /) -> _call.Call[list[PastRewind], None]:
        "Every rewind and undo of the log. `rewind.undo` goes back to the state that any of them left."
    @overload
    def __call__(self, name: Literal["rewind.to"], params: RewindToParams, /) -> _call.Call[Rewound, None]:
        "Goes back to just before a turn. It is refused while another session's turn writes in the directory."
    @overload
    def __call__(self, name: Literal["rewind.undo"], params: RewindUndoParams, /) -> _call.Call[Rewound, None]:
        "Goes back to just before a rewind. An undo counts as one, so a second takes back the first."
    @overload
    def __call__(self, name: Literal["rewind.diff"], params: RewindDiffParams, /) -> _call.Call[TurnDiff, None]: ...
    @overload
    def __call__(self, name: Literal["rewind.sessionDiff"], params: RewindSessionDiffParams, /) -> _call.Call[TurnDiff, None]:
        "Each file from before the session's first change to after its last, with its subagents' and its rewinds."
    @overload
    def __call__(self, name: Literal["rewind.treeDiff"], params: RewindTreeDiffParams, /) -> _call.Call[TurnDiff, None]:
        "The files of the git repository around the session's directory, untracked ones too, against a commit. Git runs in the session's sandbox, starts no program that its config names, and changes nothing."
    @overload
    def __call__(self, name: Literal["rewind.changed"], params: RewindChangedParams, /) -> _call.Call[ReviewList, None]:
        "The files of one of those diffs, all of them and with no text."
    @overload
    def __call__(self, name: Literal["rewind.contents"], params: RewindContentsParams, /) -> _call.Call[list[SideContent], None]:
        "The content of sides that `rewind.changed` gave, of snapshots and commits. A large answer has only the first few."
    @overload
    def __call__(self, name: Literal["sandbox.policy"], params: dict[str, Any] = ..., /) -> _call.Call[Policy, None]:
        "The policy of the call's scope. Callers keep it while the scope's revision stays the same, so it must follow from the scope's data and from config alone."
    @overload
    def __call__(self, name: Literal["sandbox.wrapper"], params: SandboxWrapperParams = ..., /) -> _call.Call[list[str], None]:
        "A program and its arguments which, put before a command, run it on this machine under the policy that the call's scope has now. It is for what the daemon starts, such as an untrusted plugin."
    @overload
    def __call__(self, name: Literal["sessionSearch.find"], params: SessionSearchFindParams, /) -> _call.Call[list[FoundSession], None]:
        "The sessions that hold every term, best first: in their titles, messages, calls or results."
    @overload
    def __call__(self, name: Literal["sessionSearch.count"], params: SessionSearchCountParams, /) -> _call.Call[SessionHits, None]:
        "As `sessionSearch.find`, with the number of all the sessions that match."
    @overload
    def __call__(self, name: Literal["skills.list"], params: SkillsListParams, /) -> _call.Call[SkillList, None]:
        "An open session's skills, and the commands in the user's files."
    @overload
    def __call__(self, name: Literal["skills.check"], params: SkillsCheckParams, /) -> _call.Call[None, None]:
        "Fails with the reason why a skill's file with this text could not be read."
    @overload
    def __call__(self, name: Literal["store.write"], params: StoreWriteParams, /) -> _call.Call[None, None]:
        "Adds events, all or none, also in a crash. It takes the log's lock, and keeps it. The first event must follow the log's last, or the error is `CONFLICT`; at position 0 it makes the log."
    @overload
    def __call__(self, name: Literal["store.read"], params: StoreReadParams, /) -> _call.Call[Page, None]:
        "Events from a position on, with or without the lock. A log that is not there is `NOT_FOUND`."
    @overload
    def __call__(self, name: Literal["store.list"], params: StoreListParams = ..., /) -> _call.Call[list[StoredLog], None]:
        "Every log, in any order."
    @overload
    def __call__(self, name: Literal["store.lock"], params: StoreLockParams, /) -> _call.Call[None, None]:
        "Takes the lock of a log that exists. If another daemon has it, the error is `CONFLICT` and names it."
    @overload
    def __call__(self, name: Literal["store.unlock"], params: StoreUnlockParams, /) -> _call.Call[None, None]: ...
    @overload
    def __call__(self, name: Literal["store.remove"], params: StoreRemoveParams, /) -> _call.Call[None, None]:
        "Removes a log, damaged or not, unless another daemon has its lock."
    @overload
    def __call__(self, name: Literal["subagents.run"], params: Delegate, /) -> _call.Call[Subagent, None]:
        "Gives a subagent a task, and waits until it has ended. Cancelling the call cancels the task. If the parent has its full number of subagents at work, the call waits for a place. Also the data of `subagent/started` in the parent's log, where `subagent` is always present."
    @overload
    def __call__(self, name: Literal["subagents.interrupt"], params: SubagentsInterruptParams, /) -> _call.Call[Subagent, None]:
        "Cancels a subagent's task, and answers once it has ended."
    @overload
    def __call__(self, name: Literal["subagents.list"], params: SubagentsListParams = ..., /) -> _call.Call[list[Subagent], None]:
        "The session's subagents, oldest first."
    @overload
    def __call__(self, name: Literal["subagents.agentType"], params: SubagentsAgentTypeParams, /) -> _call.Call[ListedAgentType | None, None]:
        "The agent type that a name in `preset` means, also in another spelling. The answer is null for a preset's name, and an error for an unknown one."
    @overload
    def __call__(self, name: Literal["subagents.model"], params: SubagentsModelParams, /) -> _call.Call[str | None, None]:
        "The model that a name or an alias in `model` means. The answer is null for the session's own, which also stands in for one that it cannot reach."
    @overload
    def __call__(self, name: Literal["subprocess.run"], params: SubprocessRunParams, /) -> _call.Call[Ran, str]:
        "Runs a command to its end, and keeps a bounded part of its output. The stream is a preview of both outputs, which skips when the command writes fast."
    @overload
    def __call__(self, name: Literal["subprocess.spawn"], params: SubprocessSpawnParams, /) -> _call.Call[Exit, Activity]:
        "Runs a command and streams all of its output. The call lasts as long as the process."
    @overload
    def __call__(self, name: Literal["subprocess.write"], params: SubprocessWriteParams, /) -> _call.Call[None, None]:
        "Answers once the process's input has taken the data. Writes arrive in the order of the calls."
    @overload
    def __call__(self, name: Literal["subprocess.signal"], params: SubprocessSignalParams, /) -> _call.Call[None, None]:
        "Signals the process's group or, in a terminal, the group in the foreground."
    @overload
    def __call__(self, name: Literal["subprocess.resize"], params: SubprocessResizeParams, /) -> _call.Call[None, None]: ...
    @overload
    def __call__(self, name: Literal["subprocess.programs"], params: SubprocessProgramsParams, /) -> _call.Call[list[RunningProgram], None]:
        "What a process runs: itself first, then those that it has started, without their descendants."
    @overload
    def __call__(self, name: Literal["terms.set"], params: TermsSetParams, /) -> _call.Call[None, None]:
        "Binds an input to terms. Call it for an open session, and send the input only once this has succeeded. Wrong terms fail with `INVALID_PARAMS` or `NO_PRICE`. A later call for the same input replaces them. They hold for the turn that takes the input, the subagents that this starts at any depth, and the turns that their reports start. Other input in the session is not bound. Also the data of the log's `terms/set`."
    @overload
    def __call__(self, name: Literal["trust.snapshot"], params: TrustSnapshotParams = ..., /) -> _call.Call[TrustedSnapshot | None, None]:
        "The trusted files of the workspace that a directory is in. Null if the user has trusted none."
    @overload
    def __call__(self, name: Literal["trust.review"], params: TrustReviewParams, /) -> _call.Call[Reviewed, None]:
        "What `trust.grant` would trust."
    @overload
    def __call__(self, name: Literal["trust.grant"], params: TrustGrantParams, /) -> _call.Call[None, None]:
        "Takes the snapshot. Only a client of the socket may. The error is `CONFLICT` if the files are no longer those that were reviewed."
    @overload
    def __call__(self, name: Literal["trust.revoke"], params: TrustRevokeParams, /) -> _call.Call[bool, None]:
        "Removes the snapshot. Answers whether there was one."
    @overload
    def __call__(self, name: Literal["trust.list"], params: dict[str, Any] = ..., /) -> _call.Call[list[TrustedSnapshot], None]: ...
    @overload
    def __call__(self, name: Literal["trust.parts"], params: TrustPartsParams, /) -> _call.Call[list[Part], None]:
        "What a session in that directory would make of the user's instructions, skills and other programs' files."
    @overload
    def __call__(self, name: Literal["trust.preview"], params: TrustPreviewParams, /) -> _call.Call[SessionPreview, None]:
        "What a session in that directory would get from its trusted workspace and from other programs' files. Nothing is run. Only a client of the socket may ask, since config may hold secrets."
    @overload
    def __call__(self, name: Literal["usage.read"], params: UsageReadParams, /) -> _call.Call[Spending, None]:
        "Adds up the logs of a session and its subagents. The session need not be open. The part that a fork has copied is not counted."
    @overload
    def __call__(self, name: Literal["userFiles.list"], params: UserFilesListParams, /) -> _call.Call[UserFolder, None]:
        "The first entries of a folder: its folders and then the rest, each by name."
    @overload
    def __call__(self, name: Literal["userFiles.open"], params: UserFilesOpenParams, /) -> _call.Call[UserFile, None]:
        "As much of a file as a frontend can show at once."
    @overload
    def __call__(self, name: Literal["userFiles.save"], params: UserFilesSaveParams, /) -> _call.Call[UserFile, None]:
        "Stores the user's edit of a file in the workspace, also if the session is read-only, and tells the model that the file has changed. Only a client of the socket may call it. It fails with `CONFLICT` if the file has neither this version nor, as after a repeat, this text."
    @overload
    def __call__(self, name: Literal["userFiles.compare"], params: UserFilesCompareParams, /) -> _call.Call[UserFileComparison, None]:
        "What saving this text would do to the file as it is now."
    @overload
    def __call__(self, name: Literal["userShell.run"], params: UserShellRunParams, /) -> _call.Call[ShellRan, CommandProgress]:
        "Runs a command in an open session's world and directory, with no sandbox, also during a turn. Only a client of the socket may call it, and only with what the user has typed. Cancelling the call stops the command, which is logged all the same."
    @overload
    def __call__(self, name: Literal["userTerminal.open"], params: UserTerminalOpenParams, /) -> _call.Call[UserTerminal, None]:
        "Starts a shell in an open session's directory. If the session has a terminal with this id, that is the answer."
    @overload
    def __call__(self, name: Literal["userTerminal.list"], params: UserTerminalListParams, /) -> _call.Call[list[UserTerminal], None]:
        "A session's terminals, oldest first."
    @overload
    def __call__(self, name: Literal["userTerminal.watch"], params: UserTerminalWatchParams, /) -> _call.Call[None, list[UserTerminal]]:
        "Streams that list: now, and after each change."
    @overload
    def __call__(self, name: Literal["userTerminal.attach"], params: UserTerminalAttachParams, /) -> _call.Call[None, TerminalOutput]:
        "Streams what to draw. The call ends after about 128 kB. Draw that, then call again with the last `position`, so that a flood never piles up on its way to a slow client."
    @overload
    def __call__(self, name: Literal["userTerminal.write"], params: UserTerminalWriteParams, /) -> _call.Call[TerminalReceipt, None]:
        "Types into a terminal. A write is taken only if it is its writer's next, so a repeat does no harm, and nothing that follows a lost write is taken. One with no data is never taken, and so only asks for the receipt."
    @overload
    def __call__(self, name: Literal["userTerminal.resize"], params: UserTerminalResizeParams, /) -> _call.Call[None, None]:
        "A terminal has one size, for all who show it."
    @overload
    def __call__(self, name: Literal["userTerminal.close"], params: UserTerminalCloseParams, /) -> _call.Call[list[str], None]:
        "Ends a terminal and all that runs in it, and answers with an empty list. If a program runs in it that `ending` does not name, nothing is ended, and the answer names all that run. The shell itself does not count."


class BlockingCallTable(typing.Protocol):
    @overload
    def __call__(self, name: Literal["initialize"], params: InitializeParams, /) -> Initialized:
        "The first request. Acquire and validate here; no service can be called yet."
    @overload
    def __call__(self, name: Literal["activate"], params: dict[str, Any] = ..., /) -> Any:
        "All that the plugin injects is there. Its effects become visible when it answers."
    @overload
    def __call__(self, name: Literal["deactivate"], params: DeactivateParams, /) -> Any:
        "The plugin's effects are undone. It can still call what it injects. `activate` may follow."
    @overload
    def __call__(self, name: Literal["shutdown"], params: ShutdownParams, /) -> Any:
        "The last request. End of input follows."
    @overload
    def __call__(self, name: Literal["plugin/ping"], params: dict[str, Any] = ..., /) -> Any:
        "Any answer will do, an error too."
    @overload
    def __call__(self, name: Literal["plugin/drain"], params: dict[str, Any] = ..., /) -> Any:
        "No new calls will come. End endless ones with the code `AGAIN`. Sent to `concurrent` plugins."
    @overload
    def __call__(self, name: Literal["event/handle"], params: EventHandleParams, /) -> Any:
        "An event, for one of the plugin's listeners."
    @overload
    def __call__(self, name: Literal["event/action"], params: EventActionParams, /) -> Any:
        "Asks the emitter of a waterfall to run its own action."
    @overload
    def __call__(self, name: Literal["event/dispatch"], params: EventDispatchParams, /) -> Dispatched:
        "Sends an event to the listeners on the path of the call's scope."
    @overload
    def __call__(self, name: Literal["event/next"], params: EventNextParams = ..., /) -> Any:
        "Runs the rest of a waterfall, at most once. Its parent is the `event/handle` being answered."
    @overload
    def __call__(self, name: Literal["deadline/suspend"], params: dict[str, Any] = ..., /) -> None:
        "Says that its parent call waits for the user, or for work that has a time limit of its own. The listeners that wait for that call have no deadline until this is cancelled or the parent ends."
    @overload
    def __call__(self, name: Literal["effect/add"], params: EffectAddParams, /) -> int:
        "Adds an effect in the caller's own scope, until it deactivates. Answers with the effect's id. A guard belongs in the manifest, where it holds its place while the plugin is down."
    @overload
    def __call__(self, name: Literal["effect/remove"], params: EffectRemoveParams, /) -> None: ...
    @overload
    def __call__(self, name: Literal["entry/mount"], params: EntryMountParams, /) -> str:
        "Adds an entry in the call's scope, or changes the one added before. Answers with its full id, on acceptance: `scope/settle` waits for it to load."
    @overload
    def __call__(self, name: Literal["entry/unmount"], params: EntryUnmountParams, /) -> None:
        "Removes a mounted entry, by its full id. Answers when it is gone."
    @overload
    def __call__(self, name: Literal["contribution/list"], params: ContributionListParams, /) -> list[Contributed]:
        "The contributions to a point that the call's scope sees, in config order."
    @overload
    def __call__(self, name: Literal["contribution/call"], params: ContributionCallParams, /) -> Any:
        "Calls a contribution's handler. Its plugin receives the same request."
    @overload
    def __call__(self, name: Literal["scope/open"], params: ScopeOpenParams, /) -> None:
        "Opens a scope. If it is open already, `data`, `allow` and `hide` are laid over what it has, key by key. To move it beneath another preset, close it first."
    @overload
    def __call__(self, name: Literal["scope/close"], params: ScopeCloseParams, /) -> None:
        "Closes a scope and those beneath it: their calls are cancelled and their entries removed."
    @overload
    def __call__(self, name: Literal["scope/data"], params: dict[str, Any] = ..., /) -> Any:
        "The data of the call's scope, laid over that of the scopes above it."
    @overload
    def __call__(self, name: Literal["scope/list"], params: dict[str, Any] = ..., /) -> list[ScopeInfo]: ...
    @overload
    def __call__(self, name: Literal["scope/settle"], params: ScopeSettleParams = ..., /) -> Settled:
        "Waits, within a deadline, until nothing on the scope's path is loading, unloading or waiting to restart."
    @overload
    def __call__(self, name: Literal["preset/list"], params: dict[str, Any] = ..., /) -> list[PresetInfo]: ...
    @overload
    def __call__(self, name: Literal["preset/check"], params: PresetCheckParams, /) -> None:
        "Fails with the first fault that a preset's file would have if it were saved. It runs nothing that the text names, so a plugin that is given by `path` need only be there."
    @overload
    def __call__(self, name: Literal["plugin/list"], params: dict[str, Any] = ..., /) -> list[EntryStatus]:
        "Every entry, in config order."
    @overload
    def __call__(self, name: Literal["plugin/watch"], params: dict[str, Any] = ..., /) -> None:
        "Streams the list of entries: now, and after each change. It leaves `memory` out."
    @overload
    def __call__(self, name: Literal["plugin/info"], params: PluginInfoParams, /) -> EntryDetails: ...
    @overload
    def __call__(self, name: Literal["plugin/reload"], params: PluginReloadParams, /) -> None:
        "Replaces an entry's process, or gives a failed entry a new start. Answers on acceptance."
    @overload
    def __call__(self, name: Literal["config/get"], params: ConfigGetParams, /) -> Any:
        "One value or table of the merged config. References stay as written, and secrets are hidden."
    @overload
    def __call__(self, name: Literal["config/set"], params: ConfigSetParams, /) -> None:
        "Changes one value in the home's `config.toml`, and applies the file. Null removes the value."
    @overload
    def __call__(self, name: Literal["config/entry"], params: ConfigEntryParams, /) -> ConfigOfEntry:
        "What a form needs to know of an entry of the config. References stay as written, and secrets are hidden."
    @overload
    def __call__(self, name: Literal["config/change"], params: ConfigChangeParams, /) -> ConfigEffects:
        "Changes values of one entry in the home's `config.toml`, all or none, and answers once its plugin has started with them. If a plugin that worked refuses them, the file is put back and the call fails."
    @overload
    def __call__(self, name: Literal["config/hides"], params: ConfigHidesParams, /) -> bool:
        "Whether a value holds something that `config/get` would hide as a secret."
    @overload
    def __call__(self, name: Literal["config/reload"], params: dict[str, Any] = ..., /) -> None:
        "Reads the config and the plugins' files again now, without waiting for the watcher."
    @overload
    def __call__(self, name: Literal["log/write"], params: LogWriteParams, /) -> None:
        "Adds a line to the daemon's log, under the caller's name and the call's trace id."
    @overload
    def __call__(self, name: Literal["daemon/status"], params: dict[str, Any] = ..., /) -> Status: ...
    @overload
    def __call__(self, name: Literal["daemon/stop"], params: dict[str, Any] = ..., /) -> None:
        "Unloads every entry and exits. Answers on acceptance; the connection closes at the exit."
    @overload
    def __call__(self, name: Literal["daemon/restart"], params: DaemonRestartParams = ..., /) -> None:
        "Puts a new daemon in this one's place, with the same process id, socket, set-up and environment. It fails, and changes nothing, if the executable cannot start. Otherwise it answers, and then ends the connections and the plugins as its death would. Connect again at once: the socket stays open."
    @overload
    def __call__(self, name: Literal["daemon/stopping"], params: dict[str, Any] = ..., /) -> None:
        "The stop is deliberate, so the client should not start the daemon again."
    @overload
    def __call__(self, name: Literal["event/changed"], params: dict[str, Any] = ..., /) -> None:
        "Events that had no listener may have one now. It comes before any message that depends on the change."
    @overload
    def __call__(self, name: Literal["tools.list"], params: ToolsListParams = ..., /) -> list[Listed]:
        "The tools of the call's scope, in a stable order."
    @overload
    def __call__(self, name: Literal["tools.execute"], params: ToolsExecuteParams, /) -> Executed:
        "Runs one call through the pipeline, in the call's scope. In a session's scope it logs `tool/started` before a tool with side effects; the caller logs the result. Whatever goes wrong with the tool or its policy is a result. The call itself fails only if it was cancelled or the log could not be written."
    @overload
    def __call__(self, name: Literal["llm.resolve"], params: LlmResolveParams = ..., /) -> Model:
        "Finds the model that a name means in the call's scope."
    @overload
    def __call__(self, name: Literal["llm.checkChoice"], params: LlmCheckChoiceParams = ..., /) -> CheckedChoice:
        "Fails if a model or an effort that the user has chosen is known to be wrong. The message has the nearest right value. A server is asked for its list only about a name that is new here, and briefly."
    @overload
    def __call__(self, name: Literal["llm.access"], params: LlmAccessParams = ..., /) -> ModelAccess:
        "Where a model's requests go in the call's scope. The answer has no secret."
    @overload
    def __call__(self, name: Literal["llm.stream"], params: LlmStreamParams, /) -> Reply:
        "Sends the request that the log holds at a position, with retries. The caller logs the reply. The stream has the deltas of every attempt, failed ones too."
    @overload
    def __call__(self, name: Literal["llm.stop"], params: LlmStopParams, /) -> bool:
        "Ends the session's `llm.stream` early. That call answers with the reply so far, as `stopped`, or is cancelled if nothing has come. The answer is false if no such call is open."
    @overload
    def __call__(self, name: Literal["llm.complete"], params: LlmCompleteParams, /) -> Reply:
        "Asks a model something outside the session's history, and logs both the request and the reply. The header's model is a name as in `Resolve`. Left empty, it is the session's."
    @overload
    def __call__(self, name: Literal["llm.models"], params: LlmModelsParams = ..., /) -> list[Listing]:
        "The models of each provider that is set up: those in config, and those that its server lists. If it lists none, those of the built-in catalogue."
    @overload
    def __call__(self, name: Literal["llm.endpoint"], params: LlmEndpointParams, /) -> Endpoint:
        "A provider's address and key in the call's scope, for its other services, such as search. Only a plugin may ask."
    @overload
    def __call__(self, name: Literal["llm.login"], params: LlmLoginParams, /) -> str:
        "Stores a provider's key where only the user can read it. Answers with the file's path."
    @overload
    def __call__(self, name: Literal["llm.wire"], params: LlmWireParams, /) -> Wire:
        "The body of the last HTTP request of a step, as its server got it, but for any secret of config."
    @overload
    def __call__(self, name: Literal["sessions.create"], params: SessionsCreateParams, /) -> None:
        "Starts a log with `session/created`, unless it exists."
    @overload
    def __call__(self, name: Literal["sessions.list"], params: dict[str, Any] = ..., /) -> list[Summary]:
        "All sessions, archived ones and subagents too, most recently changed first. It reads no log's body."
    @overload
    def __call__(self, name: Literal["sessions.watch"], params: SessionsWatchParams = ..., /) -> None:
        "Streams the changes that this daemon makes to `sessions.list`, without end. A session is in it when it is made, named, moved or archived, when input joins its inbox or is dropped, and when a turn starts or ends. The first item comes at once. After an interruption, call again."
    @overload
    def __call__(self, name: Literal["sessions.children"], params: SessionsChildrenParams, /) -> list[Summary]:
        "A session's own subagents and forks, in the order of `sessions.list`. The session itself may be deleted."
    @overload
    def __call__(self, name: Literal["sessions.append"], params: SessionsAppendParams, /) -> Appended:
        "Appends events, all or none. It is safe to repeat if they have keys. A built-in event that does not fit the session's state, such as a second result for a call, is refused with `CONFLICT`. A `turn/end` first closes what its turn left open: its calls, its step and its input."
    @overload
    def __call__(self, name: Literal["sessions.state"], params: SessionsStateParams, /) -> SessionsState: ...
    @overload
    def __call__(self, name: Literal["sessions.read"], params: SessionsReadParams, /) -> Page:
        "A page of events, bounded in bytes. It works on a session that another daemon holds."
    @overload
    def __call__(self, name: Literal["sessions.follow"], params: SessionsFollowParams, /) -> None:
        "Streams the events from a position on, without end, and what is published meanwhile. After an interruption, call again from the position after the last event seen."
    @overload
    def __call__(self, name: Literal["sessions.publish"], params: SessionsPublishParams, /) -> None:
        "Passes something live to the session's followers. Send it as a notification."
    @overload
    def __call__(self, name: Literal["sessions.seal"], params: SessionsSealParams, /) -> Sealed:
        "Logs `request/start` with the request's digest, and syncs the log. It refuses a position that is not in the log, or that has no header."
    @overload
    def __call__(self, name: Literal["sessions.history"], params: SessionsHistoryParams, /) -> History:
        "What the model sees at a position. At a `side/request`, it is that request."
    @overload
    def __call__(self, name: Literal["sessions.request"], params: SessionsRequestParams, /) -> ModelRequest:
        "The last request that was sent in a step, rebuilt from the log."
    @overload
    def __call__(self, name: Literal["sessions.verify"], params: SessionsVerifyParams, /) -> Verified:
        "Rebuilds every request from the stored log, and checks it against the digest logged with it."
    @overload
    def __call__(self, name: Literal["sessions.hold"], params: SessionsHoldParams, /) -> SessionsState:
        "Makes this daemon the session's one writer, until it is released. If another daemon holds it, the error is `CONFLICT` and names that daemon."
    @overload
    def __call__(self, name: Literal["sessions.release"], params: SessionsReleaseParams, /) -> None: ...
    @overload
    def __call__(self, name: Literal["sessions.rename"], params: SessionsRenameParams, /) -> None:
        "Logs the user's title."
    @overload
    def __call__(self, name: Literal["sessions.archive"], params: SessionsArchiveParams, /) -> None: ...
    @overload
    def __call__(self, name: Literal["sessions.fork"], params: SessionsForkParams, /) -> None:
        "Starts a new session with a copy of a log. A turn that is open in the copy is closed as cancelled, and its inbox is emptied."
    @overload
    def __call__(self, name: Literal["sessions.delete"], params: SessionsDeleteParams, /) -> None:
        "Removes a session and its subagents' sessions, and spares its forks. If one of them is open, it is refused and nothing changes. It answers once the listeners of `session/deleted` have."
    @overload
    def __call__(self, name: Literal["sessions.expire"], params: SessionsExpireParams, /) -> None:
        "Has a session deleted once a process of this machine has ended and the session is closed. Call it before the session is made. If the daemon dies, the next one does it."
    @overload
    def __call__(self, name: Literal["agents.open"], params: AgentsOpenParams = ..., /) -> Opened:
        "Gives a session a live agent. If its log has an open turn, the turn goes on."
    @overload
    def __call__(self, name: Literal["agents.send"], params: AgentsSendParams, /) -> None:
        "Puts input in an open session's inbox. Answers once it is on the disk. For a session that is not open, the error is `SCOPE_CLOSED`."
    @overload
    def __call__(self, name: Literal["agents.cancel"], params: AgentsCancelParams, /) -> None:
        "Ends the running turn, with its commands and the subagents that it waits for, and drops the input that would start another. Answers once `turn/end` is on the disk. The session need not be open."
    @overload
    def __call__(self, name: Literal["agents.cancelInputs"], params: AgentsCancelInputsParams, /) -> None:
        "As `agents.cancel`, for an open session, but only for these inputs: those that wait are dropped, and the running turn ends if one of them started it."
    @overload
    def __call__(self, name: Literal["agents.close"], params: AgentsCloseParams, /) -> None:
        "Lets go of a session once it is idle: its scope closes, and another daemon can open it. What that ends, such as a job, is named in a `session/notice`."
    @overload
    def __call__(self, name: Literal["agents.configure"], params: AgentsConfigureParams, /) -> None:
        "Changes an open session's settings, from its next step on. A new preset is refused during a turn."
    @overload
    def __call__(self, name: Literal["agents.comparePresets"], params: AgentsComparePresetsParams, /) -> PresetWidening:
        "What a session could do under one preset that it cannot under another. It mounts both."
    @overload
    def __call__(self, name: Literal["agents.withdraw"], params: AgentsWithdrawParams, /) -> None:
        "Takes input out of the inbox, unless a turn has taken it."
    @overload
    def __call__(self, name: Literal["agents.wait"], params: AgentsWaitParams, /) -> TurnEnd | None:
        "Waits until an open session has no turn to run. Answers with the end of its last."
    @overload
    def __call__(self, name: Literal["agents.list"], params: dict[str, Any] = ..., /) -> list[LiveAgent]:
        "The sessions that are open in this daemon."
    @overload
    def __call__(self, name: Literal["agents.work"], params: ListWork = ..., /) -> list[Work]:
        "What is under way, and would end if its session were closed or the daemon stopped."
    @overload
    def __call__(self, name: Literal["agents.own"], params: AgentsOwnParams, /) -> None:
        "Ties what comes of an input to the caller. The call stays open, and streams one item once the tie holds; send the input after that. If the call is cancelled or the caller dies, that counts as `agents.leave`. After an interruption, call again."
    @overload
    def __call__(self, name: Literal["agents.leave"], params: AgentsLeaveParams, /) -> Left:
        "The owner of an input leaves. Its turns and subagents end, and the session closes with its jobs, unless that would end another client's work. Nothing ends if a frontend is attached to the session's questions."
    @overload
    def __call__(self, name: Literal["agents.turns"], params: dict[str, Any] = ..., /) -> list[RunningTurn]:
        "The turns that run in this daemon, oldest first. Those of subagents count as part of their parent's."
    @overload
    def __call__(self, name: Literal["agentLoop.run"], params: AgentLoopRunParams, /) -> Finished:
        "Takes the session's open turn from where the log has it to its answer. It is called in the session's scope. `agents` logs `turn/start` before it and `turn/end` after it, and calls again after an interruption. So a loop logs the steps, and nothing more."
    @overload
    def __call__(self, name: Literal["agentLoop.pause"], params: dict[str, Any] = ..., /) -> None:
        "While this call is open, no turn begins a tool call that has side effects. It streams those that have begun, or wait for approval: now, and after each change."
    @overload
    def __call__(self, name: Literal["agentLoop.crowdedAt"], params: dict[str, Any] = ..., /) -> float:
        "The share of the model's window at which the loop emits `agent/crowded`."
    @overload
    def __call__(self, name: Literal["systemPrompt.build"], params: Build, /) -> Prompt:
        "Joins the sections that the call's scope sees."
    @overload
    def __call__(self, name: Literal["systemPrompt.sections"], params: SystemPromptSectionsParams, /) -> list[SectionText]:
        "The text of each section in the system prompt, in its order, without the empty and the `appended` ones."
    @overload
    def __call__(self, name: Literal["approval.ask"], params: ApprovalAskParams, /) -> Answer:
        "Asks the user of the call's session, and waits for the answer. Cancelling the call takes the question back. With no frontend attached it fails with `UNATTENDED`. A tool that asks should keep its own time, with `timeoutMs` 0."
    @overload
    def __call__(self, name: Literal["approval.attach"], params: ApprovalAttachParams = ..., /) -> None:
        "Makes the caller a frontend of a session and its subagents. Streams their open questions, oldest first: now, and after each change. The session need not be open yet, so attach before `agents.open`. After an interruption, call again. Cancel the call before leaving, or the next question waits a little for the caller to come back."
    @overload
    def __call__(self, name: Literal["approval.answer"], params: ApprovalAnswerParams, /) -> None:
        "Only a client of the socket may answer, or an entry that `approval` names in its config. The error is `NOT_FOUND` if the question is no longer open."
    @overload
    def __call__(self, name: Literal["approval.attended"], params: ApprovalAttendedParams, /) -> bool:
        "Whether a frontend is attached to the session at this moment. One whose connection broke is not."
    @overload
    def __call__(self, name: Literal["approval.hold"], params: ApprovalHoldParams, /) -> None:
        "The user is leaving work that goes on, and will come back. Until their next input, a question of the session or its subagents waits as if a frontend had just left, and is not refused at once. Also the data of the log's `approval/held`."
    @overload
    def __call__(self, name: Literal["approval.allow"], params: ApprovalAllowParams, /) -> None:
        "Makes exceptions to the sandbox for an open session and its subagents, as if the user had chosen that in a question. Only those who may answer may call it. If one is wrong, none is made."
    @overload
    def __call__(self, name: Literal["changes.list"], params: ChangesListParams, /) -> ReviewList:
        "The changed files, without their lines. What the user has reverted is not in it."
    @overload
    def __call__(self, name: Literal["changes.read"], params: ChangesReadParams, /) -> list[ReviewDiff]:
        "The lines of up to 32 files. A large answer has only the first few of them."
    @overload
    def __call__(self, name: Literal["changes.annotate"], params: ChangesAnnotateParams, /) -> list[AnnotatedDiff]:
        "Says what each line of some unified diffs is, such as those of tool calls. It takes 8 MiB of text."
    @overload
    def __call__(self, name: Literal["changes.message"], params: ChangesMessageParams, /) -> ReviewMessage:
        "Writes the message for some comments, with the numbers that their lines have in the files now. It sends nothing."
    @overload
    def __call__(self, name: Literal["changes.revert"], params: ChangesRevertParams, /) -> PastRevert:
        "Puts a file or a hunk back to its old side, and tells the model. It fails with `CONFLICT` if the file is not its new side any more."
    @overload
    def __call__(self, name: Literal["changes.undo"], params: ChangesUndoParams, /) -> PastRevert:
        "It fails with `CONFLICT` if the file has changed since the revert."
    @overload
    def __call__(self, name: Literal["changes.reverts"], params: ChangesRevertsParams, /) -> list[PastRevert]:
        "The session's last 100 reverts, oldest first."
    @overload
    def __call__(self, name: Literal["clientTools.provide"], params: ClientToolsProvideParams, /) -> None:
        "Gives the session these tools for as long as the call is open. Open the session with the entry `client-tools` in its settings, and call in its scope. After an interruption, call again. While another client provides tools there, the error is `CONFLICT`."
    @overload
    def __call__(self, name: Literal["clientTools.finish"], params: ClientToolsFinishParams, /) -> None:
        "Gives the output of a call. It does nothing if the call has ended."
    @overload
    def __call__(self, name: Literal["commands.list"], params: CommandsListParams, /) -> list[ListedCommand]:
        "The commands of an open session, by name."
    @overload
    def __call__(self, name: Literal["commands.run"], params: CommandsRunParams, /) -> CommandOutcome:
        "Runs what the user typed, such as `/model fast`, in an open session. An unknown name fails with `NOT_FOUND`, and with the data `{\"isMessage\": true}` if the line reads as a message, such as `/tmp is full`. A command that has to wait for the turn fails with `CONFLICT` and the data `{\"waitsForTurn\": true}`, and has done nothing. Cancelling the call stops the command."
    @overload
    def __call__(self, name: Literal["commands.images"], params: CommandsImagesParams, /) -> NamedImages:
        "Stores the images that a message for an open session names, as in `@shot.png`. Any other file that it names is for the agent to read."
    @overload
    def __call__(self, name: Literal["commit.status"], params: CommitStatusParams, /) -> CommitStatus:
        "What a commit could hold, and what it would run. It runs no program that a repository names."
    @overload
    def __call__(self, name: Literal["commit.draft"], params: CommitDraftParams, /) -> str:
        "Has the session's model write a message for these files, and streams its pieces. It is a logged side request."
    @overload
    def __call__(self, name: Literal["commit.make"], params: CommitMakeParams, /) -> CommitMade:
        "Commits these files, and leaves the rest of the index as it is. Streams what the hooks print. It fails with `CONFLICT` if `state` or a file's version is out of date, so a repeat never commits twice. Cancelling the call stops git."
    @overload
    def __call__(self, name: Literal["export.read"], params: ExportReadParams, /) -> ExportedFile:
        "Streams the file's text in pieces. It writes nothing, and the session need not be open."
    @overload
    def __call__(self, name: Literal["extensions.presets"], params: dict[str, Any] = ..., /) -> DescribedPresets:
        "The shipped presets and then the user's, each with what is wrong with its file."
    @overload
    def __call__(self, name: Literal["extensions.presetTools"], params: ExtensionsPresetToolsParams, /) -> list[PresetTool]:
        "The tools that a new session of that preset would have there, with the default model."
    @overload
    def __call__(self, name: Literal["extensions.lostPreset"], params: ExtensionsLostPresetParams, /) -> LostPreset | None:
        "Null if the session's preset exists."
    @overload
    def __call__(self, name: Literal["extensions.restorePreset"], params: ExtensionsRestorePresetParams, /) -> None:
        "Puts back the file that `extensions.remove` has removed. One that is there stays."
    @overload
    def __call__(self, name: Literal["extensions.skills"], params: ExtensionsSkillsParams, /) -> DescribedSkills:
        "The skills of a new session in that directory, in detail."
    @overload
    def __call__(self, name: Literal["extensions.read"], params: ExtensionsReadParams, /) -> ExtensionText | None:
        "Null if there is no such file."
    @overload
    def __call__(self, name: Literal["extensions.create"], params: ExtensionsCreateParams, /) -> None:
        "A text with a mistake is refused, and so is a name whose file has another text."
    @overload
    def __call__(self, name: Literal["extensions.write"], params: ExtensionsWriteParams, /) -> str | None:
        "Replaces a file's text, and keeps its BOM, line ends, mode and links. A text with a mistake is refused. Answers with the path of the copy, if it made one."
    @overload
    def __call__(self, name: Literal["extensions.remove"], params: ExtensionsRemoveParams, /) -> ExtensionRemoval:
        "Removes a preset, or a skill with its folder. It refuses the default preset, and one that another extends."
    @overload
    def __call__(self, name: Literal["fs.stat"], params: FsStatParams, /) -> list[Info | None]:
        "Looks at many paths in one call. One that is missing or hidden gives null. A symlink to such a path gives its own path, as `other`."
    @overload
    def __call__(self, name: Literal["fs.locate"], params: FsLocateParams, /) -> list[Place]:
        "Where each path leads, also one that is missing or hidden. It is for a question to the user."
    @overload
    def __call__(self, name: Literal["fs.list"], params: FsListParams, /) -> list[Info]:
        "What a directory holds, by name. A symlink has its own path, and all else of its target."
    @overload
    def __call__(self, name: Literal["fs.read"], params: FsReadParams, /) -> Contents:
        "A whole file. One that passes the limit on a file's size fails with `LIMIT`."
    @overload
    def __call__(self, name: Literal["fs.lines"], params: FsLinesParams, /) -> Lines:
        "Some lines of a text file of any size, without a BOM or line ends. They are numbered from 1, and one that is `cut` is longer than its `text`."
    @overload
    def __call__(self, name: Literal["fs.write"], params: FsWriteParams, /) -> Written:
        "Makes or replaces a file, and the directories above it. A file that is replaced keeps its mode, and a symlink is written through."
    @overload
    def __call__(self, name: Literal["fs.remove"], params: FsRemoveParams, /) -> None:
        "Removes a file, a symlink or an empty directory."
    @overload
    def __call__(self, name: Literal["fs.rename"], params: FsRenameParams, /) -> None:
        "Gives a file or a symlink another path, and makes the directories above that. If something is there already, it fails with `CONFLICT`."
    @overload
    def __call__(self, name: Literal["fs.glob"], params: FsGlobParams, /) -> Globbed:
        "The files that match, newest first. Ignore files are honoured, unless the search starts in an ignored directory."
    @overload
    def __call__(self, name: Literal["fs.grep"], params: FsGrepParams, /) -> Grepped:
        "The lines that match a regular expression, by path and number. Ignore files count as for `fs.glob`. Lines of a binary file are given only if it is the `path`."
    @overload
    def __call__(self, name: Literal["fs.spill"], params: FsSpillParams, /) -> str:
        "Keeps text that is too long for the model in a capped, expiring file. Answers with its path."
    @overload
    def __call__(self, name: Literal["fs.appendSpill"], params: FsAppendSpillParams, /) -> SpillFile:
        "Adds to a spill file, for output that comes in parts."
    @overload
    def __call__(self, name: Literal["images.put"], params: ImagesPutParams, /) -> StoredImage:
        "Checks a PNG, JPEG, WebP or GIF, scales it down to what models take, and stores it by content."
    @overload
    def __call__(self, name: Literal["images.get"], params: ImagesGetParams, /) -> Image:
        "Answers with the image's `data`."
    @overload
    def __call__(self, name: Literal["insight.context"], params: InsightContextParams, /) -> ContextUse:
        "What the session's next request holds. It asks no model."
    @overload
    def __call__(self, name: Literal["insight.spending"], params: InsightSpendingParams, /) -> SpendingReport:
        "Adds up the replies in all stored sessions, with side requests and subagents. The part that a fork has copied counts once. Only the logs that have changed since the first start are read."
    @overload
    def __call__(self, name: Literal["insight.status"], params: InsightStatusParams, /) -> SessionStatus: ...
    @overload
    def __call__(self, name: Literal["insight.jobs"], params: InsightJobsParams, /) -> list[BackgroundJob]:
        "The jobs, terminals and left-over processes of a session and its subagents, without their output. Some that have ended are kept."
    @overload
    def __call__(self, name: Literal["insight.job"], params: InsightJobParams, /) -> BackgroundJob:
        "One of them, with its latest output. The model can still read that."
    @overload
    def __call__(self, name: Literal["insight.stopJob"], params: InsightStopJobParams, /) -> BackgroundJob:
        "Ends one of them, and tells its agent that the user did. One that has ended is left as it is."
    @overload
    def __call__(self, name: Literal["insight.watchJobs"], params: InsightWatchJobsParams, /) -> None:
        "Streams what `insight.jobs` gives: now, and within a second of each change."
    @overload
    def __call__(self, name: Literal["insight.followJob"], params: InsightFollowJobParams, /) -> None:
        "Streams what `insight.job` gives: now, and after each change, a few times a second at most. It ends with the job."
    @overload
    def __call__(self, name: Literal["local.plan"], params: LocalPlanParams = ..., /) -> LocalPlan:
        "Says what `local.install` would do. It changes nothing, and uses the network only for a repository that is named."
    @overload
    def __call__(self, name: Literal["local.install"], params: LocalInstallParams, /) -> str:
        "Carries out a plan that the user has agreed to, and answers with the model's name. It goes on from where an earlier call was broken off. The caller may then make the model the default, with `config/set`."
    @overload
    def __call__(self, name: Literal["local.remove"], params: LocalRemoveParams, /) -> str:
        "Deletes a model, or what has been downloaded of it, and answers with its name as `PROVIDER/MODEL`. A file of the user's own stays."
    @overload
    def __call__(self, name: Literal["llm.providers"], params: LlmProvidersParams = ..., /) -> list[KnownProvider]:
        "The providers that a user can choose from, the common ones first. It does not use the network."
    @overload
    def __call__(self, name: Literal["llm.modelsWith"], params: LlmModelsWithParams, /) -> Listing:
        "As `llm.models`, for one provider. It stores nothing. Some servers list their models for any key."
    @overload
    def __call__(self, name: Literal["llm.connect"], params: LlmConnectParams, /) -> ConnectedModel:
        "Sends the model a request of a few tokens. Only if that is answered, it stores the key and the address. Call `scope/settle` before using the model."
    @overload
    def __call__(self, name: Literal["llm.connections"], params: LlmConnectionsParams = ..., /) -> list[ProviderConnection]:
        "The providers that are set up, in the order of `llm.models`. It does not use the network, and gives no secret."
    @overload
    def __call__(self, name: Literal["llm.disconnect"], params: LlmDisconnectParams, /) -> ProviderRemoval:
        "Removes a provider's stored key, its table in `config.toml`, and its models from the default and from `fallback`."
    @overload
    def __call__(self, name: Literal["llm.check"], params: LlmCheckParams = ..., /) -> list[CheckedModel]:
        "Sends a request of a few tokens to the default model and to each of `fallback`, all at once and with no retry."
    @overload
    def __call__(self, name: Literal["mcpServers.watch"], params: McpServersWatchParams, /) -> None:
        "Streams the servers of a new session in that directory, also those that do not run: now, and after each change. The workspace's own servers run for as long as the call does."
    @overload
    def __call__(self, name: Literal["mcpServers.save"], params: McpServersSaveParams = ..., /) -> list[PlannedMcpServer]:
        "Adds servers to `config.toml`, or changes one. Each is started once first, and nothing is saved if one fails. That error has the data `{\"maySkipCheck\": true}` unless a server that works would be replaced."
    @overload
    def __call__(self, name: Literal["mcpServers.switch"], params: McpServersSwitchParams, /) -> None:
        "Enables or disables one server, and no other of its entry."
    @overload
    def __call__(self, name: Literal["mcpServers.remove"], params: McpServersRemoveParams, /) -> None:
        "Removes one server from `config.toml`. Its login is kept."
    @overload
    def __call__(self, name: Literal["mcpServers.logIn"], params: McpServersLogInParams, /) -> None:
        "Streams the page that the user must open, and answers once the login is stored."
    @overload
    def __call__(self, name: Literal["mcpServers.finishLogin"], params: McpServersFinishLoginParams, /) -> None:
        "For a browser on another machine: the address of the login's last page, which did not load there."
    @overload
    def __call__(self, name: Literal["mcpServers.logOut"], params: McpServersLogOutParams, /) -> list[str]:
        "Answers with a sentence for each token that could not be revoked."
    @overload
    def __call__(self, name: Literal["overview.list"], params: dict[str, Any] = ..., /) -> list[ActiveSession]:
        "The user's own sessions that are open, unread or interrupted, in the order of `ActiveStatus`. One that has failed or was interrupted is `unread` here, and its `outcome` tells which. Its cost does not grow with the number of stored sessions, so a frontend can call it every second."
    @overload
    def __call__(self, name: Literal["overview.watch"], params: dict[str, Any] = ..., /) -> None:
        "Streams the overview: now, and after each change. After an interruption, call again. A session that runs meanwhile with no frontend in the foreground, such as a script's, stays listed until it is read, also once it is closed. The newest 200 of the closed ones are kept."
    @overload
    def __call__(self, name: Literal["overview.markRead"], params: OverviewMarkReadParams, /) -> None:
        "The user has seen the turns that have ended. A frontend calls it as it leaves a session that stays open, or that may have been unread."
    @overload
    def __call__(self, name: Literal["web.serve"], params: WebServeParams, /) -> PageAddress:
        "Serves the page on 127.0.0.1, from now on and whenever the background service starts."
    @overload
    def __call__(self, name: Literal["rewind.turns"], params: RewindTurnsParams, /) -> list[PastTurn]:
        "Every turn of the log, those that a rewind has taken back too."
    @overload
    def __call__(self, name: Literal["rewind.rewinds"], params: RewindRewindsParams, /) -> list[PastRewind]:
        "Every rewind and undo of the log. `rewind.undo` goes back to the state that any of them left."
    @overload
    def __call__(self, name: Literal["rewind.to"], params: RewindToParams, /) -> Rewound:
        "Goes back to just before a turn. It is refused while another session's turn writes in the directory."
    @overload
    def __call__(self, name: Literal["rewind.undo"], params: RewindUndoParams, /) -> Rewound:
        "Goes back to just before a rewind. An undo counts as one, so a second takes back the first."
    @overload
    def __call__(self, name: Literal["rewind.diff"], params: RewindDiffParams, /) -> TurnDiff: ...
    @overload
    def __call__(self, name: Literal["rewind.sessionDiff"], params: RewindSessionDiffParams, /) -> TurnDiff:
        "Each file from before the session's first change to after its last, with its subagents' and its rewinds."
    @overload
    def __call__(self, name: Literal["rewind.treeDiff"], params: RewindTreeDiffParams, /) -> TurnDiff:
        "The files of the git repository around the session's directory, untracked ones too, against a commit. Git runs in the session's sandbox, starts no program that its config names, and changes nothing."
    @overload
    def __call__(self, name: Literal["rewind.changed"], params: RewindChangedParams, /) -> ReviewList:
        "The files of one of those diffs, all of them and with no text."
    @overload
    def __call__(self, name: Literal["rewind.contents"], params: RewindContentsParams, /) -> list[SideContent]:
        "The content of sides that `rewind.changed` gave, of snapshots and commits. A large answer has only the first few."
    @overload
    def __call__(self, name: Literal["sandbox.policy"], params: dict[str, Any] = ..., /) -> Policy:
        "The policy of the call's scope. Callers keep it while the scope's revision stays the same, so it must follow from the scope's data and from config alone."
    @overload
    def __call__(self, name: Literal["sandbox.wrapper"], params: SandboxWrapperParams = ..., /) -> list[str]:
        "A program and its arguments which, put before a command, run it on this machine under the policy that the call's scope has now. It is for what the daemon starts, such as an untrusted plugin."
    @overload
    def __call__(self, name: Literal["sessionSearch.find"], params: SessionSearchFindParams, /) -> list[FoundSession]:
        "The sessions that hold every term, best first: in their titles, messages, calls or results."
    @overload
    def __call__(self, name: Literal["sessionSearch.count"], params: SessionSearchCountParams, /) -> SessionHits:
        "As `sessionSearch.find`, with the number of all the sessions that match."
    @overload
    def __call__(self, name: Literal["skills.list"], params: SkillsListParams, /) -> SkillList:
        "An open session's skills, and the commands in the user's files."
    @overload
    def __call__(self, name: Literal["skills.check"], params: SkillsCheckParams, /) -> None:
        "Fails with the reason why a skill's file with this text could not be read."
    @overload
    def __call__(self, name: Literal["store.write"], params: StoreWriteParams, /) -> None:
        "Adds events, all or none, also in a crash. It takes the log's lock, and keeps it. The first event must follow the log's last, or the error is `CONFLICT`; at position 0 it makes the log."
    @overload
    def __call__(self, name: Literal["store.read"], params: StoreReadParams, /) -> Page:
        "Events from a position on, with or without the lock. A log that is not there is `NOT_FOUND`."
    @overload
    def __call__(self, name: Literal["store.list"], params: StoreListParams = ..., /) -> list[StoredLog]:
        "Every log, in any order."
    @overload
    def __call__(self, name: Literal["store.lock"], params: StoreLockParams, /) -> None:
        "Takes the lock of a log that exists. If another daemon has it, the error is `CONFLICT` and names it."
    @overload
    def __call__(self, name: Literal["store.unlock"], params: StoreUnlockParams, /) -> None: ...
    @overload
    def __call__(self, name: Literal["store.remove"], params: StoreRemoveParams, /) -> None:
        "Removes a log, damaged or not, unless another daemon has its lock."
    @overload
    def __call__(self, name: Literal["subagents.run"], params: Delegate, /) -> Subagent:
        "Gives a subagent a task, and waits until it has ended. Cancelling the call cancels the task. If the parent has its full number of subagents at work, the call waits for a place. Also the data of `subagent/started` in the parent's log, where `subagent` is always present."
    @overload
    def __call__(self, name: Literal["subagents.interrupt"], params: SubagentsInterruptParams, /) -> Subagent:
        "Cancels a subagent's task, and answers once it has ended."
    @overload
    def __call__(self, name: Literal["subagents.list"], params: SubagentsListParams = ..., /) -> list[Subagent]:
        "The session's subagents, oldest first."
    @overload
    def __call__(self, name: Literal["subagents.agentType"], params: SubagentsAgentTypeParams, /) -> ListedAgentType | None:
        "The agent type that a name in `preset` means, also in another spelling. The answer is null for a preset's name, and an error for an unknown one."
    @overload
    def __call__(self, name: Literal["subagents.model"], params: SubagentsModelParams, /) -> str | None:
        "The model that a name or an alias in `model` means. The answer is null for the session's own, which also stands in for one that it cannot reach."
    @overload
    def __call__(self, name: Literal["subprocess.run"], params: SubprocessRunParams, /) -> Ran:
        "Runs a command to its end, and keeps a bounded part of its output. The stream is a preview of both outputs, which skips when the command writes fast."
    @overload
    def __call__(self, name: Literal["subprocess.spawn"], params: SubprocessSpawnParams, /) -> Exit:
        "Runs a command and streams all of its output. The call lasts as long as the process."
    @overload
    def __call__(self, name: Literal["subprocess.write"], params: SubprocessWriteParams, /) -> None:
        "Answers once the process's input has taken the data. Writes arrive in the order of the calls."
    @overload
    def __call__(self, name: Literal["subprocess.signal"], params: SubprocessSignalParams, /) -> None:
        "Signals the process's group or, in a terminal, the group in the foreground."
    @overload
    def __call__(self, name: Literal["subprocess.resize"], params: SubprocessResizeParams, /) -> None: ...
    @overload
    def __call__(self, name: Literal["subprocess.programs"], params: SubprocessProgramsParams, /) -> list[RunningProgram]:
        "What a process runs: itself first, then those that it has started, without their descendants."
    @overload
    def __call__(self, name: Literal["terms.set"], params: TermsSetParams, /) -> None:
        "Binds an input to terms. Call it for an open session, and send the input only once this has succeeded. Wrong terms fail with `INVALID_PARAMS` or `NO_PRICE`. A later call for the same input replaces them. They hold for the turn that takes the input, the subagents that this starts at any depth, and the turns that their reports start. Other input in the session is not bound. Also the data of the log's `terms/set`."
    @overload
    def __call__(self, name: Literal["trust.snapshot"], params: TrustSnapshotParams = ..., /) -> TrustedSnapshot | None:
        "The trusted files of the workspace that a directory is in. Null if the user has trusted none."
    @overload
    def __call__(self, name: Literal["trust.review"], params: TrustReviewParams, /) -> Reviewed:
        "What `trust.grant` would trust."
    @overload
    def __call__(self, name: Literal["trust.grant"], params: TrustGrantParams, /) -> None:
        "Takes the snapshot. Only a client of the socket may. The error is `CONFLICT` if the files are no longer those that were reviewed."
    @overload
    def __call__(self, name: Literal["trust.revoke"], params: TrustRevokeParams, /) -> bool:
        "Removes the snapshot. Answers whether there was one."
    @overload
    def __call__(self, name: Literal["trust.list"], params: dict[str, Any] = ..., /) -> list[TrustedSnapshot]: ...
    @overload
    def __call__(self, name: Literal["trust.parts"], params: TrustPartsParams, /) -> list[Part]:
        "What a session in that directory would make of the user's instructions, skills and other programs' files."
    @overload
    def __call__(self, name: Literal["trust.preview"], params: TrustPreviewParams, /) -> SessionPreview:
        "What a session in that directory would get from its trusted workspace and from other programs' files. Nothing is run. Only a client of the socket may ask, since config may hold secrets."
    @overload
    def __call__(self, name: Literal["usage.read"], params: UsageReadParams, /) -> Spending:
        "Adds up the logs of a session and its subagents. The session need not be open. The part that a fork has copied is not counted."
    @overload
    def __call__(self, name: Literal["userFiles.list"], params: UserFilesListParams, /) -> UserFolder:
        "The first entries of a folder: its folders and then the rest, each by name."
    @overload
    def __call__(self, name: Literal["userFiles.open"], params: UserFilesOpenParams, /) -> UserFile:
        "As much of a file as a frontend can show at once."
    @overload
    def __call__(self, name: Literal["userFiles.save"], params: UserFilesSaveParams, /) -> UserFile:
        "Stores the user's edit of a file in the workspace, also if the session is read-only, and tells the model that the file has changed. Only a client of the socket may call it. It fails with `CONFLICT` if the file has neither this version nor, as after a repeat, this text."
    @overload
    def __call__(self, name: Literal["userFiles.compare"], params: UserFilesCompareParams, /) -> UserFileComparison:
        "What saving this text would do to the file as it is now."
    @overload
    def __call__(self, name: Literal["userShell.run"], params: UserShellRunParams, /) -> ShellRan:
        "Runs a command in an open session's world and directory, with no sandbox, also during a turn. Only a client of the socket may call it, and only with what the user has typed. Cancelling the call stops the command, which is logged all the same."
    @overload
    def __call__(self, name: Literal["userTerminal.open"], params: UserTerminalOpenParams, /) -> UserTerminal:
        "Starts a shell in an open session's directory. If the session has a terminal with this id, that is the answer."
    @overload
    def __call__(self, name: Literal["userTerminal.list"], params: UserTerminalListParams, /) -> list[UserTerminal]:
        "A session's terminals, oldest first."
    @overload
    def __call__(self, name: Literal["userTerminal.watch"], params: UserTerminalWatchParams, /) -> None:
        "Streams that list: now, and after each change."
    @overload
    def __call__(self, name: Literal["userTerminal.attach"], params: UserTerminalAttachParams, /) -> None:
        "Streams what to draw. The call ends after about 128 kB. Draw that, then call again with the last `position`, so that a flood never piles up on its way to a slow client."
    @overload
    def __call__(self, name: Literal["userTerminal.write"], params: UserTerminalWriteParams, /) -> TerminalReceipt:
        "Types into a terminal. A write is taken only if it is its writer's next, so a repeat does no harm, and nothing that follows a lost write is taken. One with no data is never taken, and so only asks for the receipt."
    @overload
    def __call__(self, name: Literal["userTerminal.resize"], params: UserTerminalResizeParams, /) -> None:
        "A terminal has one size, for all who show it."
    @overload
    def __call__(self, name: Literal["userTerminal.close"], params: UserTerminalCloseParams, /) -> list[str]:
        "Ends a terminal and all that runs in it, and answers with an empty list. If a program runs in it that `ending` does not name, nothing is ended, and the answer names all that run. The shell itself does not count."


class BlockingStreamTable(typing.Protocol):
    @overload
    def __call__(self, name: Literal["event/handle"], params: EventHandleParams, /) -> typing.Generator[Any, None, Any]: ...
    @overload
    def __call__(self, name: Literal["event/action"], params: EventActionParams, /) -> typing.Generator[Any, None, Any]: ...
    @overload
    def __call__(self, name: Literal["event/dispatch"], params: EventDispatchParams, /) -> typing.Generator[Any, None, Dispatched]: ...
    @overload
    def __call__(self, name: Literal["event/next"], params: EventNextParams = ..., /) -> typing.Generator[Any, None, Any]: ...
    @overload
    def __call__(self, name: Literal["contribution/call"], params: ContributionCallParams, /) -> typing.Generator[Any, None, Any]: ...
    @overload
    def __call__(self, name: Literal["plugin/watch"], params: dict[str, Any] = ..., /) -> typing.Generator[list[EntryStatus], None, None]: ...
    @overload
    def __call__(self, name: Literal["tools.execute"], params: ToolsExecuteParams, /) -> typing.Generator[str, None, Executed]: ...
    @overload
    def __call__(self, name: Literal["llm.stream"], params: LlmStreamParams, /) -> typing.Generator[list[Delta], None, Reply]: ...
    @overload
    def __call__(self, name: Literal["llm.complete"], params: LlmCompleteParams, /) -> typing.Generator[list[Delta], None, Reply]: ...
    @overload
    def __call__(self, name: Literal["sessions.watch"], params: SessionsWatchParams = ..., /) -> typing.Generator[SessionChanges, None, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.follow"], params: SessionsFollowParams, /) -> typing.Generator[list[Followed], None, None]: ...
    @overload
    def __call__(self, name: Literal["agents.own"], params: AgentsOwnParams, /) -> typing.Generator[Owned, None, None]: ...
    @overload
    def __call__(self, name: Literal["agentLoop.pause"], params: dict[str, Any] = ..., /) -> typing.Generator[list[ActiveCall], None, None]: ...
    @overload
    def __call__(self, name: Literal["approval.attach"], params: ApprovalAttachParams = ..., /) -> typing.Generator[list[OpenQuestion], None, None]: ...
    @overload
    def __call__(self, name: Literal["clientTools.provide"], params: ClientToolsProvideParams, /) -> typing.Generator[ToolRequest, None, None]: ...
    @overload
    def __call__(self, name: Literal["commands.run"], params: CommandsRunParams, /) -> typing.Generator[CommandProgress, None, CommandOutcome]: ...
    @overload
    def __call__(self, name: Literal["commit.draft"], params: CommitDraftParams, /) -> typing.Generator[str, None, str]: ...
    @overload
    def __call__(self, name: Literal["commit.make"], params: CommitMakeParams, /) -> typing.Generator[str, None, CommitMade]: ...
    @overload
    def __call__(self, name: Literal["export.read"], params: ExportReadParams, /) -> typing.Generator[str, None, ExportedFile]: ...
    @overload
    def __call__(self, name: Literal["insight.watchJobs"], params: InsightWatchJobsParams, /) -> typing.Generator[list[BackgroundJob], None, None]: ...
    @overload
    def __call__(self, name: Literal["insight.followJob"], params: InsightFollowJobParams, /) -> typing.Generator[BackgroundJob, None, None]: ...
    @overload
    def __call__(self, name: Literal["local.install"], params: LocalInstallParams, /) -> typing.Generator[Downloaded, None, str]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.watch"], params: McpServersWatchParams, /) -> typing.Generator[list[ListedMcpServer], None, None]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.logIn"], params: McpServersLogInParams, /) -> typing.Generator[McpLoginPage, None, None]: ...
    @overload
    def __call__(self, name: Literal["overview.watch"], params: dict[str, Any] = ..., /) -> typing.Generator[OverviewUpdate, None, None]: ...
    @overload
    def __call__(self, name: Literal["subprocess.run"], params: SubprocessRunParams, /) -> typing.Generator[str, None, Ran]: ...
    @overload
    def __call__(self, name: Literal["subprocess.spawn"], params: SubprocessSpawnParams, /) -> typing.Generator[Activity, None, Exit]: ...
    @overload
    def __call__(self, name: Literal["userShell.run"], params: UserShellRunParams, /) -> typing.Generator[CommandProgress, None, ShellRan]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.watch"], params: UserTerminalWatchParams, /) -> typing.Generator[list[UserTerminal], None, None]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.attach"], params: UserTerminalAttachParams, /) -> typing.Generator[TerminalOutput, None, None]: ...


class ServeTable(typing.Protocol):
    @overload
    def __call__(self, name: Literal["tools.list"], /) -> _declare.Handles[ToolsListParams, list[Listed]]: ...
    @overload
    def __call__(self, name: Literal["tools.execute"], /) -> _declare.Handles[ToolsExecuteParams, Executed]: ...
    @overload
    def __call__(self, name: Literal["llm.resolve"], /) -> _declare.Handles[LlmResolveParams, Model]: ...
    @overload
    def __call__(self, name: Literal["llm.checkChoice"], /) -> _declare.Handles[LlmCheckChoiceParams, CheckedChoice]: ...
    @overload
    def __call__(self, name: Literal["llm.access"], /) -> _declare.Handles[LlmAccessParams, ModelAccess]: ...
    @overload
    def __call__(self, name: Literal["llm.stream"], /) -> _declare.Handles[LlmStreamParams, Reply]: ...
    @overload
    def __call__(self, name: Literal["llm.stop"], /) -> _declare.Handles[LlmStopParams, bool]: ...
    @overload
    def __call__(self, name: Literal["llm.complete"], /) -> _declare.Handles[LlmCompleteParams, Reply]: ...
    @overload
    def __call__(self, name: Literal["llm.models"], /) -> _declare.Handles[LlmModelsParams, list[Listing]]: ...
    @overload
    def __call__(self, name: Literal["llm.endpoint"], /) -> _declare.Handles[LlmEndpointParams, Endpoint]: ...
    @overload
    def __call__(self, name: Literal["llm.login"], /) -> _declare.Handles[LlmLoginParams, str]: ...
    @overload
    def __call__(self, name: Literal["llm.wire"], /) -> _declare.Handles[LlmWireParams, Wire]: ...
    @overload
    def __call__(self, name: Literal["sessions.create"], /) -> _declare.Handles[SessionsCreateParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.list"], /) -> _declare.Handles[dict[str, Any], list[Summary]]: ...
    @overload
    def __call__(self, name: Literal["sessions.watch"], /) -> _declare.Handles[SessionsWatchParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.children"], /) -> _declare.Handles[SessionsChildrenParams, list[Summary]]: ...
    @overload
    def __call__(self, name: Literal["sessions.append"], /) -> _declare.Handles[SessionsAppendParams, Appended]: ...
    @overload
    def __call__(self, name: Literal["sessions.state"], /) -> _declare.Handles[SessionsStateParams, SessionsState]: ...
    @overload
    def __call__(self, name: Literal["sessions.read"], /) -> _declare.Handles[SessionsReadParams, Page]: ...
    @overload
    def __call__(self, name: Literal["sessions.follow"], /) -> _declare.Handles[SessionsFollowParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.publish"], /) -> _declare.Handles[SessionsPublishParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.seal"], /) -> _declare.Handles[SessionsSealParams, Sealed]: ...
    @overload
    def __call__(self, name: Literal["sessions.history"], /) -> _declare.Handles[SessionsHistoryParams, History]: ...
    @overload
    def __call__(self, name: Literal["sessions.request"], /) -> _declare.Handles[SessionsRequestParams, ModelRequest]: ...
    @overload
    def __call__(self, name: Literal["sessions.verify"], /) -> _declare.Handles[SessionsVerifyParams, Verified]: ...
    @overload
    def __call__(self, name: Literal["sessions.hold"], /) -> _declare.Handles[SessionsHoldParams, SessionsState]: ...
    @overload
    def __call__(self, name: Literal["sessions.release"], /) -> _declare.Handles[SessionsReleaseParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.rename"], /) -> _declare.Handles[SessionsRenameParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.archive"], /) -> _declare.Handles[SessionsArchiveParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.fork"], /) -> _declare.Handles[SessionsForkParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.delete"], /) -> _declare.Handles[SessionsDeleteParams, None]: ...
    @overload
    def __call__(self, name: Literal["sessions.expire"], /) -> _declare.Handles[SessionsExpireParams, None]: ...
    @overload
    def __call__(self, name: Literal["agents.open"], /) -> _declare.Handles[AgentsOpenParams, Opened]: ...
    @overload
    def __call__(self, name: Literal["agents.send"], /) -> _declare.Handles[AgentsSendParams, None]: ...
    @overload
    def __call__(self, name: Literal["agents.cancel"], /) -> _declare.Handles[AgentsCancelParams, None]: ...
    @overload
    def __call__(self, name: Literal["agents.cancelInputs"], /) -> _declare.Handles[AgentsCancelInputsParams, None]: ...
    @overload
    def __call__(self, name: Literal["agents.close"], /) -> _declare.Handles[AgentsCloseParams, None]: ...
    @overload
    def __call__(self, name: Literal["agents.configure"], /) -> _declare.Handles[AgentsConfigureParams, None]: ...
    @overload
    def __call__(self, name: Literal["agents.comparePresets"], /) -> _declare.Handles[AgentsComparePresetsParams, PresetWidening]: ...
    @overload
    def __call__(self, name: Literal["agents.withdraw"], /) -> _declare.Handles[AgentsWithdrawParams, None]: ...
    @overload
    def __call__(self, name: Literal["agents.wait"], /) -> _declare.Handles[AgentsWaitParams, TurnEnd | None]: ...
    @overload
    def __call__(self, name: Literal["agents.list"], /) -> _declare.Handles[dict[str, Any], list[LiveAgent]]: ...
    @overload
    def __call__(self, name: Literal["agents.work"], /) -> _declare.Handles[ListWork, list[Work]]: ...
    @overload
    def __call__(self, name: Literal["agents.own"], /) -> _declare.Handles[AgentsOwnParams, None]: ...
    @overload
    def __call__(self, name: Literal["agents.leave"], /) -> _declare.Handles[AgentsLeaveParams, Left]: ...
    @overload
    def __call__(self, name: Literal["agents.turns"], /) -> _declare.Handles[dict[str, Any], list[RunningTurn]]: ...
    @overload
    def __call__(self, name: Literal["agentLoop.run"], /) -> _declare.Handles[AgentLoopRunParams, Finished]: ...
    @overload
    def __call__(self, name: Literal["agentLoop.pause"], /) -> _declare.Handles[dict[str, Any], None]: ...
    @overload
    def __call__(self, name: Literal["agentLoop.crowdedAt"], /) -> _declare.Handles[dict[str, Any], float]: ...
    @overload
    def __call__(self, name: Literal["systemPrompt.build"], /) -> _declare.Handles[Build, Prompt]: ...
    @overload
    def __call__(self, name: Literal["systemPrompt.sections"], /) -> _declare.Handles[SystemPromptSectionsParams, list[SectionText]]: ...
    @overload
    def __call__(self, name: Literal["approval.ask"], /) -> _declare.Handles[ApprovalAskParams, Answer]: ...
    @overload
    def __call__(self, name: Literal["approval.attach"], /) -> _declare.Handles[ApprovalAttachParams, None]: ...
    @overload
    def __call__(self, name: Literal["approval.answer"], /) -> _declare.Handles[ApprovalAnswerParams, None]: ...
    @overload
    def __call__(self, name: Literal["approval.attended"], /) -> _declare.Handles[ApprovalAttendedParams, bool]: ...
    @overload
    def __call__(self, name: Literal["approval.hold"], /) -> _declare.Handles[ApprovalHoldParams, None]: ...
    @overload
    def __call__(self, name: Literal["approval.allow"], /) -> _declare.Handles[ApprovalAllowParams, None]: ...
    @overload
    def __call__(self, name: Literal["changes.list"], /) -> _declare.Handles[ChangesListParams, ReviewList]: ...
    @overload
    def __call__(self, name: Literal["changes.read"], /) -> _declare.Handles[ChangesReadParams, list[ReviewDiff]]: ...
    @overload
    def __call__(self, name: Literal["changes.annotate"], /) -> _declare.Handles[ChangesAnnotateParams, list[AnnotatedDiff]]: ...
    @overload
    def __call__(self, name: Literal["changes.message"], /) -> _declare.Handles[ChangesMessageParams, ReviewMessage]: ...
    @overload
    def __call__(self, name: Literal["changes.revert"], /) -> _declare.Handles[ChangesRevertParams, PastRevert]: ...
    @overload
    def __call__(self, name: Literal["changes.undo"], /) -> _declare.Handles[ChangesUndoParams, PastRevert]: ...
    @overload
    def __call__(self, name: Literal["changes.reverts"], /) -> _declare.Handles[ChangesRevertsParams, list[PastRevert]]: ...
    @overload
    def __call__(self, name: Literal["clientTools.provide"], /) -> _declare.Handles[ClientToolsProvideParams, None]: ...
    @overload
    def __call__(self, name: Literal["clientTools.finish"], /) -> _declare.Handles[ClientToolsFinishParams, None]: ...
    @overload
    def __call__(self, name: Literal["commands.list"], /) -> _declare.Handles[CommandsListParams, list[ListedCommand]]: ...
    @overload
    def __call__(self, name: Literal["commands.run"], /) -> _declare.Handles[CommandsRunParams, CommandOutcome]: ...
    @overload
    def __call__(self, name: Literal["commands.images"], /) -> _declare.Handles[CommandsImagesParams, NamedImages]: ...
    @overload
    def __call__(self, name: Literal["commit.status"], /) -> _declare.Handles[CommitStatusParams, CommitStatus]: ...
    @overload
    def __call__(self, name: Literal["commit.draft"], /) -> _declare.Handles[CommitDraftParams, str]: ...
    @overload
    def __call__(self, name: Literal["commit.make"], /) -> _declare.Handles[CommitMakeParams, CommitMade]: ...
    @overload
    def __call__(self, name: Literal["export.read"], /) -> _declare.Handles[ExportReadParams, ExportedFile]: ...
    @overload
    def __call__(self, name: Literal["extensions.presets"], /) -> _declare.Handles[dict[str, Any], DescribedPresets]: ...
    @overload
    def __call__(self, name: Literal["extensions.presetTools"], /) -> _declare.Handles[ExtensionsPresetToolsParams, list[PresetTool]]: ...
    @overload
    def __call__(self, name: Literal["extensions.lostPreset"], /) -> _declare.Handles[ExtensionsLostPresetParams, LostPreset | None]: ...
    @overload
    def __call__(self, name: Literal["extensions.restorePreset"], /) -> _declare.Handles[ExtensionsRestorePresetParams, None]: ...
    @overload
    def __call__(self, name: Literal["extensions.skills"], /) -> _declare.Handles[ExtensionsSkillsParams, DescribedSkills]: ...
    @overload
    def __call__(self, name: Literal["extensions.read"], /) -> _declare.Handles[ExtensionsReadParams, ExtensionText | None]: ...
    @overload
    def __call__(self, name: Literal["extensions.create"], /) -> _declare.Handles[ExtensionsCreateParams, None]: ...
    @overload
    def __call__(self, name: Literal["extensions.write"], /) -> _declare.Handles[ExtensionsWriteParams, str | None]: ...
    @overload
    def __call__(self, name: Literal["extensions.remove"], /) -> _declare.Handles[ExtensionsRemoveParams, ExtensionRemoval]: ...
    @overload
    def __call__(self, name: Literal["fs.stat"], /) -> _declare.Handles[FsStatParams, list[Info | None]]: ...
    @overload
    def __call__(self, name: Literal["fs.locate"], /) -> _declare.Handles[FsLocateParams, list[Place]]: ...
    @overload
    def __call__(self, name: Literal["fs.list"], /) -> _declare.Handles[FsListParams, list[Info]]: ...
    @overload
    def __call__(self, name: Literal["fs.read"], /) -> _declare.Handles[FsReadParams, Contents]: ...
    @overload
    def __call__(self, name: Literal["fs.lines"], /) -> _declare.Handles[FsLinesParams, Lines]: ...
    @overload
    def __call__(self, name: Literal["fs.write"], /) -> _declare.Handles[FsWriteParams, Written]: ...
    @overload
    def __call__(self, name: Literal["fs.remove"], /) -> _declare.Handles[FsRemoveParams, None]: ...
    @overload
    def __call__(self, name: Literal["fs.rename"], /) -> _declare.Handles[FsRenameParams, None]: ...
    @overload
    def __call__(self, name: Literal["fs.glob"], /) -> _declare.Handles[FsGlobParams, Globbed]: ...
    @overload
    def __call__(self, name: Literal["fs.grep"], /) -> _declare.Handles[FsGrepParams, Grepped]: ...
    @overload
    def __call__(self, name: Literal["fs.spill"], /) -> _declare.Handles[FsSpillParams, str]: ...
    @overload
    def __call__(self, name: Literal["fs.appendSpill"], /) -> _declare.Handles[FsAppendSpillParams, SpillFile]: ...
    @overload
    def __call__(self, name: Literal["images.put"], /) -> _declare.Handles[ImagesPutParams, StoredImage]: ...
    @overload
    def __call__(self, name: Literal["images.get"], /) -> _declare.Handles[ImagesGetParams, Image]: ...
    @overload
    def __call__(self, name: Literal["insight.context"], /) -> _declare.Handles[InsightContextParams, ContextUse]: ...
    @overload
    def __call__(self, name: Literal["insight.spending"], /) -> _declare.Handles[InsightSpendingParams, SpendingReport]: ...
    @overload
    def __call__(self, name: Literal["insight.status"], /) -> _declare.Handles[InsightStatusParams, SessionStatus]: ...
    @overload
    def __call__(self, name: Literal["insight.jobs"], /) -> _declare.Handles[InsightJobsParams, list[BackgroundJob]]: ...
    @overload
    def __call__(self, name: Literal["insight.job"], /) -> _declare.Handles[InsightJobParams, BackgroundJob]: ...
    @overload
    def __call__(self, name: Literal["insight.stopJob"], /) -> _declare.Handles[InsightStopJobParams, BackgroundJob]: ...
    @overload
    def __call__(self, name: Literal["insight.watchJobs"], /) -> _declare.Handles[InsightWatchJobsParams, None]: ...
    @overload
    def __call__(self, name: Literal["insight.followJob"], /) -> _declare.Handles[InsightFollowJobParams, None]: ...
    @overload
    def __call__(self, name: Literal["local.plan"], /) -> _declare.Handles[LocalPlanParams, LocalPlan]: ...
    @overload
    def __call__(self, name: Literal["local.install"], /) -> _declare.Handles[LocalInstallParams, str]: ...
    @overload
    def __call__(self, name: Literal["local.remove"], /) -> _declare.Handles[LocalRemoveParams, str]: ...
    @overload
    def __call__(self, name: Literal["llm.providers"], /) -> _declare.Handles[LlmProvidersParams, list[KnownProvider]]: ...
    @overload
    def __call__(self, name: Literal["llm.modelsWith"], /) -> _declare.Handles[LlmModelsWithParams, Listing]: ...
    @overload
    def __call__(self, name: Literal["llm.connect"], /) -> _declare.Handles[LlmConnectParams, ConnectedModel]: ...
    @overload
    def __call__(self, name: Literal["llm.connections"], /) -> _declare.Handles[LlmConnectionsParams, list[ProviderConnection]]: ...
    @overload
    def __call__(self, name: Literal["llm.disconnect"], /) -> _declare.Handles[LlmDisconnectParams, ProviderRemoval]: ...
    @overload
    def __call__(self, name: Literal["llm.check"], /) -> _declare.Handles[LlmCheckParams, list[CheckedModel]]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.watch"], /) -> _declare.Handles[McpServersWatchParams, None]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.save"], /) -> _declare.Handles[McpServersSaveParams, list[PlannedMcpServer]]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.switch"], /) -> _declare.Handles[McpServersSwitchParams, None]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.remove"], /) -> _declare.Handles[McpServersRemoveParams, None]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.logIn"], /) -> _declare.Handles[McpServersLogInParams, None]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.finishLogin"], /) -> _declare.Handles[McpServersFinishLoginParams, None]: ...
    @overload
    def __call__(self, name: Literal["mcpServers.logOut"], /) -> _declare.Handles[McpServersLogOutParams, list[str]]: ...
    @overload
    def __call__(self, name: Literal["overview.list"], /) -> _declare.Handles[dict[str, Any], list[ActiveSession]]: ...
    @overload
    def __call__(self, name: Literal["overview.watch"], /) -> _declare.Handles[dict[str, Any], None]: ...
    @overload
    def __call__(self, name: Literal["overview.markRead"], /) -> _declare.Handles[OverviewMarkReadParams, None]: ...
    @overload
    def __call__(self, name: Literal["web.serve"], /) -> _declare.Handles[WebServeParams, PageAddress]: ...
    @overload
    def __call__(self, name: Literal["rewind.turns"], /) -> _declare.Handles[RewindTurnsParams, list[PastTurn]]: ...
    @overload
    def __call__(self, name: Literal["rewind.rewinds"], /) -> _declare.Handles[RewindRewindsParams, list[PastRewind]]: ...
    @overload
    def __call__(self, name: Literal["rewind.to"], /) -> _declare.Handles[RewindToParams, Rewound]: ...
    @overload
    def __call__(self, name: Literal["rewind.undo"], /) -> _declare.Handles[RewindUndoParams, Rewound]: ...
    @overload
    def __call__(self, name: Literal["rewind.diff"], /) -> _declare.Handles[RewindDiffParams, TurnDiff]: ...
    @overload
    def __call__(self, name: Literal["rewind.sessionDiff"], /) -> _declare.Handles[RewindSessionDiffParams, TurnDiff]: ...
    @overload
    def __call__(self, name: Literal["rewind.treeDiff"], /) -> _declare.Handles[RewindTreeDiffParams, TurnDiff]: ...
    @overload
    def __call__(self, name: Literal["rewind.changed"], /) -> _declare.Handles[RewindChangedParams, ReviewList]: ...
    @overload
    def __call__(self, name: Literal["rewind.contents"], /) -> _declare.Handles[RewindContentsParams, list[SideContent]]: ...
    @overload
    def __call__(self, name: Literal["sandbox.policy"], /) -> _declare.Handles[dict[str, Any], Policy]: ...
    @overload
    def __call__(self, name: Literal["sandbox.wrapper"], /) -> _declare.Handles[SandboxWrapperParams, list[str]]: ...
    @overload
    def __call__(self, name: Literal["sessionSearch.find"], /) -> _declare.Handles[SessionSearchFindParams, list[FoundSession]]: ...
    @overload
    def __call__(self, name: Literal["sessionSearch.count"], /) -> _declare.Handles[SessionSearchCountParams, SessionHits]: ...
    @overload
    def __call__(self, name: Literal["skills.list"], /) -> _declare.Handles[SkillsListParams, SkillList]: ...
    @overload
    def __call__(self, name: Literal["skills.check"], /) -> _declare.Handles[SkillsCheckParams, None]: ...
    @overload
    def __call__(self, name: Literal["store.write"], /) -> _declare.Handles[StoreWriteParams, None]: ...
    @overload
    def __call__(self, name: Literal["store.read"], /) -> _declare.Handles[StoreReadParams, Page]: ...
    @overload
    def __call__(self, name: Literal["store.list"], /) -> _declare.Handles[StoreListParams, list[StoredLog]]: ...
    @overload
    def __call__(self, name: Literal["store.lock"], /) -> _declare.Handles[StoreLockParams, None]: ...
    @overload
    def __call__(self, name: Literal["store.unlock"], /) -> _declare.Handles[StoreUnlockParams, None]: ...
    @overload
    def __call__(self, name: Literal["store.remove"], /) -> _declare.Handles[StoreRemoveParams, None]: ...
    @overload
    def __call__(self, name: Literal["subagents.run"], /) -> _declare.Handles[Delegate, Subagent]: ...
    @overload
    def __call__(self, name: Literal["subagents.interrupt"], /) -> _declare.Handles[SubagentsInterruptParams, Subagent]: ...
    @overload
    def __call__(self, name: Literal["subagents.list"], /) -> _declare.Handles[SubagentsListParams, list[Subagent]]: ...
    @overload
    def __call__(self, name: Literal["subagents.agentType"], /) -> _declare.Handles[SubagentsAgentTypeParams, ListedAgentType | None]: ...
    @overload
    def __call__(self, name: Literal["subagents.model"], /) -> _declare.Handles[SubagentsModelParams, str | None]: ...
    @overload
    def __call__(self, name: Literal["subprocess.run"], /) -> _declare.Handles[SubprocessRunParams, Ran]: ...
    @overload
    def __call__(self, name: Literal["subprocess.spawn"], /) -> _declare.Handles[SubprocessSpawnParams, Exit]: ...
    @overload
    def __call__(self, name: Literal["subprocess.write"], /) -> _declare.Handles[SubprocessWriteParams, None]: ...
    @overload
    def __call__(self, name: Literal["subprocess.signal"], /) -> _declare.Handles[SubprocessSignalParams, None]: ...
    @overload
    def __call__(self, name: Literal["subprocess.resize"], /) -> _declare.Handles[SubprocessResizeParams, None]: ...
    @overload
    def __call__(self, name: Literal["subprocess.programs"], /) -> _declare.Handles[SubprocessProgramsParams, list[RunningProgram]]: ...
    @overload
    def __call__(self, name: Literal["terms.set"], /) -> _declare.Handles[TermsSetParams, None]: ...
    @overload
    def __call__(self, name: Literal["trust.snapshot"], /) -> _declare.Handles[TrustSnapshotParams, TrustedSnapshot | None]: ...
    @overload
    def __call__(self, name: Literal["trust.review"], /) -> _declare.Handles[TrustReviewParams, Reviewed]: ...
    @overload
    def __call__(self, name: Literal["trust.grant"], /) -> _declare.Handles[TrustGrantParams, None]: ...
    @overload
    def __call__(self, name: Literal["trust.revoke"], /) -> _declare.Handles[TrustRevokeParams, bool]: ...
    @overload
    def __call__(self, name: Literal["trust.list"], /) -> _declare.Handles[dict[str, Any], list[TrustedSnapshot]]: ...
    @overload
    def __call__(self, name: Literal["trust.parts"], /) -> _declare.Handles[TrustPartsParams, list[Part]]: ...
    @overload
    def __call__(self, name: Literal["trust.preview"], /) -> _declare.Handles[TrustPreviewParams, SessionPreview]: ...
    @overload
    def __call__(self, name: Literal["usage.read"], /) -> _declare.Handles[UsageReadParams, Spending]: ...
    @overload
    def __call__(self, name: Literal["userFiles.list"], /) -> _declare.Handles[UserFilesListParams, UserFolder]: ...
    @overload
    def __call__(self, name: Literal["userFiles.open"], /) -> _declare.Handles[UserFilesOpenParams, UserFile]: ...
    @overload
    def __call__(self, name: Literal["userFiles.save"], /) -> _declare.Handles[UserFilesSaveParams, UserFile]: ...
    @overload
    def __call__(self, name: Literal["userFiles.compare"], /) -> _declare.Handles[UserFilesCompareParams, UserFileComparison]: ...
    @overload
    def __call__(self, name: Literal["userShell.run"], /) -> _declare.Handles[UserShellRunParams, ShellRan]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.open"], /) -> _declare.Handles[UserTerminalOpenParams, UserTerminal]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.list"], /) -> _declare.Handles[UserTerminalListParams, list[UserTerminal]]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.watch"], /) -> _declare.Handles[UserTerminalWatchParams, None]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.attach"], /) -> _declare.Handles[UserTerminalAttachParams, None]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.write"], /) -> _declare.Handles[UserTerminalWriteParams, TerminalReceipt]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.resize"], /) -> _declare.Handles[UserTerminalResizeParams, None]: ...
    @overload
    def __call__(self, name: Literal["userTerminal.close"], /) -> _declare.Handles[UserTerminalCloseParams, list[str]]: ...
    @overload
    def __call__(self, name: str, /) -> _declare.Handles[Any, Any]: ...


class OnTable(typing.Protocol):
    @overload
    def __call__(self, event: Literal["scope/closed"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[ScopeClosedPayload, None]: ...
    @overload
    def __call__(self, event: Literal["entry/deactivated"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[EntryDeactivatedPayload, None]:
        "An entry's activation has ended, cleanly or by a fault. Let go of what was kept for it."
    @overload
    def __call__(self, event: Literal["entry/listener-skipped"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[EntryListenerSkippedPayload, None]:
        "An event in this scope went on without a listener, which failed, met its deadline or is not running."
    @overload
    def __call__(self, event: Literal["tools/starting"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[ToolsStartingPayload, None]:
        "A call with side effects has passed policy. It starts once the listeners have answered."
    @overload
    def __call__(self, event: Literal["tools/file-used"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[ToolsFileUsedPayload, None]:
        "A call has ended with a `FileDetail`. Its result is logged after the listeners have answered."
    @overload
    def __call__(self, event: Literal["session/deleted"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[SessionDeletedPayload, None]:
        "A session's log is gone, so remove what was stored for it. It is emitted in the root scope, for each subagent too, and starts a lazy listener. A listener that is a guard never misses it. Until every guard has succeeded it is emitted again, also after a restart, so a listener may hear it more than once."
    @overload
    def __call__(self, event: Literal["agent/opened"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentOpenedPayload, None]:
        "A session's scope was opened, opened again or configured. It is emitted in that scope, where a listener may mount entries, and no new turn runs until it is over. So a listener must not wait for a turn of that session, nor open, configure or close it."
    @overload
    def __call__(self, event: Literal["agent/turn-starting"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentTurnStartingPayload, None]:
        "A turn is about to take its first step, or to go on after a restart. Entries that a listener mounts take part in all of it."
    @overload
    def __call__(self, event: Literal["agent/crowded"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentCrowdedPayload, Relieved | None]:
        "The next request nearly fills the model's window, or was refused as too long. Listeners make room by replacing parts of the history, the gentlest first, until one has made enough."
    @overload
    def __call__(self, event: Literal["agent/compacting"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentCompactingPayload, Refused | None]:
        "The history is about to be replaced with a summary, unless a listener refuses."
    @overload
    def __call__(self, event: Literal["agent/compacted"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentCompactedPayload, None]:
        "The summary is logged. A `user/message` that a listener appends is part of the next request."
    @overload
    def __call__(self, event: Literal["agent/acting"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentActingPayload, None]:
        "The turn is about to make its first call with side effects. After a fault it may come again."
    @overload
    def __call__(self, event: Literal["agent/request-error"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentRequestErrorPayload, Retry | None]:
        "The request has failed for good, and the turn will too unless a listener fixes the cause. A listener may replace history, or append a changed `request/header`. Of that, the loop keeps `repairs` while the model is the same, and `forTurn`."
    @overload
    def __call__(self, event: Literal["agent/turn-stopping"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentTurnStoppingPayload, Continue | None]:
        "The turn is about to end."
    @overload
    def __call__(self, event: Literal["agent/turn-ended"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentTurnEndedPayload, None]:
        "`turn/end` is logged. It is emitted in the session's scope. The next turn does not wait for its listeners, but the closing of the session does, for a short while."
    @overload
    def __call__(self, event: Literal["agent/closing"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[AgentClosingPayload, None]:
        "A session's scope closes once the listeners have answered. It is emitted in that scope, and not when the daemon stops. A listener must not send input to the session, nor open, configure or close it."
    @overload
    def __call__(self, event: Literal["approval/waiting"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[ApprovalWaitingPayload, None]:
        "A question is shown to the user. The listeners are cancelled when it is answered or taken back."
    @overload
    def __call__(self, event: Literal["skills/command"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[SkillsCommandPayload, str | None]:
        "A command in a skill's text is about to be put to `tools`. A listener refuses it by answering with the reason."
    @overload
    def __call__(self, event: str, /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Handles[Any, Any]: ...


class WrapTable(typing.Protocol):
    @overload
    def __call__(self, event: Literal["tools/pre-execute"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[PreExecute, Verdict]:
        "Policy. The tool runs only if every listener calls `next` and the answer is `allow`, and it runs with the arguments that came through. A change to `name`, `readOnly` or `traits` denies the call."
    @overload
    def __call__(self, event: Literal["tools/execute"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[ToolsExecutePayload, Output]:
        "Around the tool's handler. Policy has seen the arguments, so a change to them has no effect."
    @overload
    def __call__(self, event: Literal["tools/post-execute"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[ToolsPostExecutePayload, Output]:
        "The tool has ended, well or not, and the result is not yet logged. Its `content` is filled in."
    @overload
    def __call__(self, event: Literal["tools/spill"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[ToolsSpillPayload, list[Block]]:
        "A result is too long for the model. The emitter's own action answers with its head, its tail and the path of a file that has it; a listener may shorten it in another way."
    @overload
    def __call__(self, event: Literal["llm/stream"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[LlmStreamPayload, Reply]:
        "One attempt, around the adapter's call."
    @overload
    def __call__(self, event: Literal["agent/pre-step"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[AgentPreStepPayload, Admission]:
        "Before each step, with the input that the step takes from the inbox, if any."
    @overload
    def __call__(self, event: Literal["agent/request"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[AgentRequestPayload, Header]:
        "Before each model request. The header that comes out is logged, if it differs from the last."
    @overload
    def __call__(self, event: Literal["agent/response"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[AgentResponsePayload, Reply]:
        "The model has replied, and the reply is not yet logged."
    @overload
    def __call__(self, event: Literal["agent/reply"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[AgentReplyPayload, str]:
        "The answer on its way to the user. Changing it does not change the model's history."
    @overload
    def __call__(self, event: Literal["approval/needed"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[ApprovalNeededPayload, Verdict]:
        "The user is about to be asked whether a call may run, also if nobody is there. A listener may deny it. The answer `allow` only lets the question be asked."
    @overload
    def __call__(self, event: Literal["commands/list"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[CommandsListPayload, list[ListedCommand]]:
        "A listener adds the commands that differ from session to session, such as a project's skills, and answers for them in `commands/run`."
    @overload
    def __call__(self, event: Literal["commands/run"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[CommandLine, CommandOutcome]:
        "A command as the user typed it."
    @overload
    def __call__(self, event: Literal["mcp/elicitation"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[McpElicitationPayload, Elicited]:
        "A server asks for input during a call of this scope. The emitter's own action asks the user. If the event fails, the request is declined."
    @overload
    def __call__(self, event: Literal["shell/environment"], /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[dict[str, Any], dict[str, str]]:
        "A shell for the model's commands is about to start. The answer is laid over its environment. It is not emitted for a command with a wider permission or an exception, which such variables could steer."
    @overload
    def __call__(self, event: str, /, **options: _declare.Unpack[_declare.ListenerOptions]) -> _declare.Wraps[Any, Any]: ...
