// From a session's log to what the chat shows. It does no I/O, and knows nothing of the page.

import type { api, Logged } from "dshd/client";

/** How much of a running command's output is kept. */
const LIVE_CHARS = 20_000;

/** The events that plugins log, beside the built-in ones. */
export type Event = Logged | (Omit<api.Event, "type" | "data"> & Added);
type Added =
  | { type: "approval/asked"; data: api.OpenQuestion }
  | { type: "approval/answered"; data: { id: string; answer?: api.Answer } }
  | { type: "command/result"; data: { line: string; outcome: api.CommandOutcome } }
  | { type: "shell/ran"; data: api.ShellRan }
  | { type: "rewind/from"; data: Left };

/** What a rewind logs before it acts. It has `position` and `files` for the parts that it covers. */
interface Left {
  position?: number;
  files?: unknown;
  /** Such as `turn 3` or `rewind 1`. */
  to?: string;
  changesFiles?: boolean;
}

export interface Rewinding {
  what: "conversation" | "files" | "both" | "nothing" | "undone" | "redone";
  /** Its number for `rewind.undo`. Absent if another plugin made it. */
  rewind?: number;
  hasConversation: boolean;
}

export interface Tool {
  call: api.LoggedCall;
  /** Milliseconds since 1970. */
  began: number;
  ended?: number;
  result?: api.ToolResult;
  output?: string;
  nested?: Tool[];
  subagents?: string[];
}

/** An item is never changed, only replaced, so that the page can tell what to draw again. */
export type Item = { seq: number } & (
  | { kind: "user"; content: api.Block[]; source?: string | undefined; turn?: number | undefined }
  | { kind: "reply"; reasoning: string; text: string; stop?: api.Stop | undefined }
  | { kind: "tool"; tool: Tool }
  | { kind: "answer"; question: api.Question; answer?: api.Answer | undefined }
  | { kind: "notice"; text: string }
  | { kind: "command"; line: string; outcome: api.CommandOutcome }
  | { kind: "shell"; ran: api.ShellRan }
  | { kind: "resumed"; cause: string }
  | { kind: "replaced"; reason: string }
  | ({ kind: "rewound" } & Rewinding)
  | { kind: "round"; goal: api.Goal; content: api.Block[] }
  | { kind: "reached"; objective: string }
  | { kind: "end"; end: api.TurnEnd; ms: number; wrote: boolean }
);

/** The source of a message with which a plugin keeps a turn going. */
export const GO_ON = "agent/turn-stopping";

/** What goes back with the conversation, besides its items. */
type Standing = Pick<Transcript, "todos" | "goal" | "context">;

export class Transcript {
  readonly events: Event[] = [];
  /** Those that a rewind has taken back are left out. */
  items: Item[] = [];
  cwd = "";
  parent: string | undefined;
  settings: api.Settings = {};
  model: string | undefined;
  todos: api.Todo[] = [];
  goal: api.Goal | undefined;
  turn: { number: number; began: number; input: string; wrote: boolean; wroteTodos?: boolean } | undefined;
  /** The reply that is on its way. */
  streaming: { reasoning: string; text: string } | undefined;
  retry: { at: number; error: string } | undefined;
  stalled: string | undefined;
  /** A call has asked to run in the background. */
  hasJobs = false;
  readonly usage = { input: 0, cached: 0, output: 0, cost: 0 };
  /** The tokens that the last request and its reply took up. */
  context = 0;
  /** By the question's id. */
  readonly answers = new Map<string, api.Answer | undefined>();

  /** What each rewind found, by its position, so that a later one can bring it back. */
  readonly #before = new Map<number, Item[]>();
  /** Each change, with its position. */
  readonly #standings: [number, Standing][] = [];
  readonly #rewinds: Rewinding[] = [];
  /** The goal has counted a round, whose message is yet to come. */
  #round: api.Goal | undefined;
  readonly #asked = new Map<string, api.Question>();
  #inbox: api.Input[] = [];
  #lastReply = "";

  /** The user's input that no turn has taken yet. */
  get waiting(): api.Input[] {
    return this.#inbox.filter(({ key, source }) => !source && key !== this.turn?.input);
  }

  add(event: Event): void {
    this.events.push(event);
    this.stalled = undefined;
    const { seq, time, type, data } = event;
    switch (type) {
      case "session/created":
        ({ cwd: this.cwd, parent: this.parent } = data);
        break;
      case "session/moved":
        this.cwd = data.cwd;
        break;
      case "session/settings":
        this.settings = { ...this.settings, ...data };
        break;
      case "session/notice":
        this.items.push({ seq, kind: "notice", text: data.text });
        break;
      case "command/result":
        this.items.push({ seq, kind: "command", ...data });
        break;
      case "shell/ran":
        this.items.push({ seq, kind: "shell", ran: data });
        break;
      case "input/queued":
        this.#inbox = [...this.#inbox, data];
        break;
      case "input/dropped":
        this.#take(data.key);
        break;
      case "turn/start": {
        this.turn = { number: data.turn, began: time, input: data.input, wrote: false };
        // Its message may be logged much later, or never if the turn fails first.
        const input = this.#inbox.find(({ key }) => key === data.input);
        if (input)
          this.items.push({
            seq,
            kind: "user",
            content: input.content,
            source: input.source,
            turn: data.turn,
          });
        break;
      }
      case "turn/resumed":
        this.items.push({ seq, kind: "resumed", cause: data.cause });
        break;
      case "user/message": {
        this.#take(data.input);
        if (data.fact) break;
        if (data.source === GO_ON && this.#round) {
          this.items.push({ seq, kind: "round", goal: this.#round, content: data.content });
          this.#round = undefined;
          break;
        }
        const said = { kind: "user", content: data.content, source: data.source } as const;
        const turn = this.turn && data.input === this.turn.input ? this.turn.number : undefined;
        const at =
          turn === undefined
            ? -1
            : this.items.findLastIndex((item) => item.kind === "user" && item.turn === turn);
        if (at >= 0) this.items[at] = { ...said, seq: this.items[at]!.seq, turn };
        else this.items.push({ ...said, seq, turn });
        break;
      }
      case "request/header":
        this.model = data.header.model;
        break;
      case "request/start":
        if (!data.purpose) [this.streaming, this.retry] = [{ reasoning: "", text: "" }, undefined];
        break;
      case "request/failed":
        if (data.purpose) break;
        this.streaming = undefined;
        this.retry = data.retryInMs ? { at: time + data.retryInMs, error: data.error.message } : undefined;
        break;
      case "assistant/message": {
        const [reasoning, text] = [textOf(data.content, "reasoning"), textOf(data.content)];
        if (reasoning.trim() || text.trim())
          this.items.push({ seq, kind: "reply", reasoning, text, stop: data.stop });
        this.streaming = undefined;
        this.#lastReply = text;
        // A provider counts only at the end of a reply.
        if (data.stop !== "stopped" && data.stop !== "oversized")
          this.#set(seq, { context: (data.usage?.input ?? 0) + (data.usage?.output ?? 0) });
        this.#count(data.usage);
        break;
      }
      case "side/reply":
        this.#count(data.reply.usage);
        break;
      case "tool/call":
        this.items.push({ seq, kind: "tool", tool: { call: data, began: time } });
        break;
      case "tool/started":
        if (this.turn) this.turn.wrote = true;
        this.#change(data.id, ({ call }) => ({
          began: time,
          call: data.arguments ? { ...call, arguments: JSON.stringify(data.arguments) } : call,
        }));
        break;
      case "tool/result":
        this.hasJobs ||= namesJob(data);
        this.#change(data.id, () => ({ result: data, ended: time, output: "" }));
        break;
      case "nested/call":
        this.#change(data.parent, ({ nested = [] }) => ({
          nested: [...nested, { call: data.call, began: time }],
        }));
        break;
      case "nested/result":
        this.hasJobs ||= namesJob(data.result);
        this.#change(data.result.id, () => ({ result: data.result, ended: time, output: "" }));
        break;
      case "subagent/started":
        this.#change(data.callId, ({ subagents = [] }) => ({
          subagents: subagents.concat(data.subagent ?? []),
        }));
        break;
      case "approval/asked":
        this.#asked.set(data.id, data.question);
        break;
      case "approval/answered": {
        const question = this.#asked.get(data.id);
        this.answers.set(data.id, data.answer);
        if (question) this.items.push({ seq, kind: "answer", question, answer: data.answer });
        break;
      }
      case "todo/written":
        this.#set(seq, { todos: data.todos });
        if (this.turn) this.turn.wroteTodos = true;
        break;
      case "goal/changed":
        if (data.status === "complete" && this.goal?.status !== "complete")
          this.items.push({ seq, kind: "reached", objective: data.objective });
        this.#round = data.status === "active" && data.rounds > (this.goal?.rounds ?? 0) ? data : undefined;
        this.#set(seq, { goal: data });
        break;
      case "history/replaced":
        this.items.push({ seq, kind: "replaced", reason: data.reason });
        break;
      case "rewind/from":
        this.#rewinds.push(this.#rewinding(data));
        if (data.position === undefined) this.items.push({ seq, kind: "rewound", ...this.#rewinds.at(-1)! });
        break;
      case "history/rewound":
        this.#rewind(seq, data.position);
        break;
      case "turn/end":
        // A plugin may have changed the answer on its way to the user.
        if (data.reply?.trim() && data.reply.trim() !== this.#lastReply.trim()) {
          this.items.push({ seq, kind: "reply", reasoning: "", text: data.reply });
        }
        this.items.push({
          seq,
          kind: "end",
          end: data,
          ms: time - (this.turn?.began ?? time),
          wrote: !!this.turn?.wrote,
        });
        this.turn = this.streaming = this.retry = undefined;
        break;
    }
  }

  show(live: api.Live): void {
    if ("stalled" in live) {
      this.stalled = live.stalled.message;
    } else if ("output" in live) {
      const { callId, text } = live.output;
      this.#change(callId, ({ output = "" }) => ({ output: (output + text).slice(-LIVE_CHARS) }));
    } else if ("delta" in live && this.streaming) {
      if ("text" in live.delta) this.streaming.text += live.delta.text;
      else if ("reasoning" in live.delta) this.streaming.reasoning += live.delta.reasoning;
    }
  }

  /** Where in `items` an event is shown, or else the item before it. -1 if the conversation does not have it. */
  indexOf(seq: number): number {
    const event = this.events[seq];
    if (!event || this.#isTakenBack(seq)) return -1;
    const { type, data } = event;
    if (type === "input/queued") {
      const said = this.events.find((it) => it.type === "user/message" && it.data.input === data.key);
      if (said) return this.indexOf(said.seq);
    }
    const shows = (item: Item): boolean => {
      if (type === "tool/result") return item.kind === "tool" && item.tool.call.id === data.id;
      // The message that starts a turn has the position of the turn's start.
      return type !== "user/message" || item.seq === seq || (item.kind === "user" && item.turn !== undefined);
    };
    return Math.max(
      0,
      this.items.findLastIndex((item) => item.seq <= seq && shows(item)),
    );
  }

  #isTakenBack(seq: number): boolean {
    let end = Infinity;
    for (const at of [...this.#before.keys()].reverse()) {
      const event = this.events[at];
      if (at > seq && at <= end && event?.type === "history/rewound") end = event.data.position;
    }
    return seq > end;
  }

  /** A new follower gets each stream from its start. */
  dropStreams(): void {
    if (this.streaming) this.streaming = { reasoning: "", text: "" };
    for (const item of this.items)
      if (item.kind === "tool" && item.tool.output) this.#change(item.tool.call.id, () => ({ output: "" }));
  }

  #rewind(seq: number, position: number): void {
    this.#before.set(seq, this.items);
    // The first rewind after the position found all that there was at it.
    const [, found = []] = [...this.#before].find(([at]) => at > position) ?? [];
    this.items = found.filter((item) => item.seq <= position);
    const own = this.events[seq - 1]?.type === "rewind/from" ? this.#rewinds.at(-1) : undefined;
    this.items.push({ seq, kind: "rewound", what: "conversation", hasConversation: true, ...own });

    const { todos = [], goal, context = 0 } = this.#standings.findLast(([at]) => at <= position)?.[1] ?? {};
    // A goal that a rewind brings back waits for the user.
    this.#set(seq, {
      todos,
      context,
      goal: goal?.status === "active" ? { ...goal, status: "paused" } : goal,
    });
  }

  #rewinding({ position, files, to = "", changesFiles = files !== undefined }: Left): Rewinding {
    const [rewind, hasConversation] = [this.#rewinds.length + 1, position !== undefined];
    const undone = this.#rewinds[Number(/^rewind (\d+)$/.exec(to)?.[1]) - 1];
    if (!hasConversation && !changesFiles) return { what: "nothing", rewind, hasConversation };
    if (undone) return { what: undone.what === "undone" ? "redone" : "undone", rewind, hasConversation };
    return {
      what: !hasConversation ? "files" : changesFiles ? "both" : "conversation",
      rewind,
      hasConversation,
    };
  }

  #set(seq: number, change: Partial<Standing>): void {
    const { todos, goal, context } = Object.assign(this, change);
    this.#standings.push([seq, { todos, goal, context }]);
  }

  #take(key: string | undefined): void {
    this.#inbox = this.#inbox.filter((input) => input.key !== key);
  }

  #count(usage: api.Usage = {}): void {
    for (const field of ["input", "cached", "output", "cost"] as const)
      this.usage[field] += usage[field] ?? 0;
  }

  /** Changes the newest call with an id: some servers use the same ids in every step. */
  #change(id: string | undefined, change: (tool: Tool) => Partial<Tool>): void {
    const changed = (tool: Tool): Tool | undefined => {
      if (tool.call.id === id) return { ...tool, ...change(tool) };
      for (const [at, inner] of tool.nested?.entries() ?? []) {
        const found = changed(inner);
        if (found) return { ...tool, nested: tool.nested?.with(at, found) ?? [] };
      }
      return undefined;
    };
    for (let at = this.items.length - 1, item; (item = this.items[at]) && item.kind !== "end"; at--) {
      const tool = item.kind === "tool" && changed(item.tool);
      if (tool) return void (this.items[at] = { seq: item.seq, kind: "tool", tool });
    }
  }
}

export function textOf(content: api.Block[], type: "text" | "reasoning" = "text"): string {
  return content.flatMap((block) => (block.type === type ? [block.text] : [])).join("\n");
}

function namesJob({ detail }: api.ToolResult): boolean {
  return typeof detail === "object" && detail !== null && "jobId" in detail;
}
