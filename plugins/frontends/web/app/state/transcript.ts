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
  | { type: "rewind/from"; data: { position?: number } };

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
  | { kind: "rewound"; what: "conversation" | "files" | "rewind" }
  | { kind: "end"; end: api.TurnEnd; ms: number; wrote: boolean }
);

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
  turn: { number: number; began: number; input: string; wrote: boolean } | undefined;
  /** The reply that is on its way. */
  streaming: { reasoning: string; text: string } | undefined;
  retry: { at: number; error: string } | undefined;
  stalled: string | undefined;
  /** A call has asked to run in the background. */
  hasJobs = false;
  readonly usage = { input: 0, cached: 0, output: 0, cost: 0 };
  /** The tokens that the last request and its reply took up. */
  context = 0;

  /** What each rewind found, by its position, so that a later one can bring it back. */
  readonly #before = new Map<number, Item[]>();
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
          this.context = (data.usage?.input ?? 0) + (data.usage?.output ?? 0);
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
        if (question) this.items.push({ seq, kind: "answer", question, answer: data.answer });
        break;
      }
      case "todo/written":
        this.todos = data.todos;
        break;
      case "goal/changed":
        this.goal = data;
        break;
      case "history/replaced":
        this.items.push({ seq, kind: "replaced", reason: data.reason });
        break;
      case "rewind/from":
        if (data.position === undefined) this.items.push({ seq, kind: "rewound", what: "files" });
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
    const undoes = this.events[position + 1]?.type === "rewind/from";
    this.items.push({ seq, kind: "rewound", what: undoes ? "rewind" : "conversation" });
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
