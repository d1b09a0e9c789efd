// A session's slash commands and `!commands` that run, and what waits for them or for the turn.

import { type Signal, signal } from "@preact/signals";
import { type api, type Call, Code, RpcError } from "dshd/client";

import { t } from "../ui/text.ts";
import { daemon } from "./daemon.ts";

/** A line that starts with a path, such as `/etc/hosts is empty`, is no command. */
const SLASH = /^\/[^\s/]+(\s|$)/;

/** A line that starts with a space, or with an image in Markdown, is a message. */
const SHELL = /^!(?!\[(?![ []))(!?)/;

/** How much of a running command's output is kept. */
const LIVE_CHARS = 20_000;

export interface Pending {
  line: string;
  /** What it has streamed. Absent while it waits. */
  shown: Signal<{ began: number; status: string; markdown: string; output: string } | undefined>;
  stop: AbortController;
  /** Resolves once later input need not wait for it. */
  passed: PromiseWithResolvers<void>;
}

/** It was stopped before it began, so its text goes back to the draft. */
export class TakenBack extends Error {}

export function isShell(draft: string): boolean {
  return SHELL.test(draft);
}

export function isCommand(draft: string): boolean {
  return isShell(draft) || SLASH.test(draft.trim());
}

export class Commands {
  /** In the order of typing. */
  readonly pending = signal<Pending[]>([]);
  readonly #session: string;

  constructor(session: string) {
    this.#session = session;
  }

  /** Gives no outcome for a `!command`, which the log shows. */
  run(line: string, queued: boolean): Promise<api.CommandOutcome | undefined> {
    return this.#track(line, async (own, earlier) => {
      for (let waits = queued; ; waits = true) {
        if (waits) {
          await unlessStopped(own, earlier);
          await unlessStopped(own, (await daemon()).call("agents.wait", { session: this.#session }));
        }
        try {
          return await this.#attempt(own, waits);
        } catch (error) {
          if (!(error instanceof RpcError)) throw error;
          if (error.code === Code.CANCELLED)
            return isShell(line) ? undefined : { text: t("Stopped {}", line) };
          if (!(error.data as { waitsForTurn?: boolean } | undefined)?.waitsForTurn) throw error;
          own.shown.value = undefined;
        }
      }
    });
  }

  /** Sends a queued message once the commands before it have run. */
  async after(text: string, send: () => Promise<void>): Promise<void> {
    if (this.pending.peek().length === 0) return send();
    await this.#track(text, (own, earlier) => unlessStopped(own, earlier).then(send));
  }

  /** Stops one, and takes back what waits behind it. */
  stop(one: Pending): void {
    const all = this.pending.peek();
    const behind = all.slice(all.indexOf(one) + 1).filter(({ shown }) => !shown.peek());
    [...behind.toReversed(), one].forEach(({ stop }) => stop.abort());
  }

  async #track<T>(line: string, work: (own: Pending, earlier: Promise<unknown>) => Promise<T>): Promise<T> {
    const earlier = Promise.all(this.pending.peek().map(({ passed }) => passed.promise));
    const own: Pending = {
      line,
      shown: signal(undefined),
      stop: new AbortController(),
      passed: Promise.withResolvers(),
    };
    this.pending.value = [...this.pending.peek(), own];
    try {
      return await work(own, earlier);
    } finally {
      this.pending.value = this.pending.peek().filter((other) => other !== own);
      // The command's own prompt is sent first.
      setTimeout(own.passed.resolve);
    }
  }

  async #attempt(own: Pending, afterTurn: boolean): Promise<api.CommandOutcome | undefined> {
    const [client, session, { line }] = [await daemon(), this.#session, own];
    if (own.stop.signal.aborted) throw new TakenBack();
    const shell = SHELL.exec(line);
    const call: Call<api.CommandOutcome | api.ShellRan, api.CommandProgress> = shell
      ? client.call("userShell.run", {
          session,
          command: line.slice(shell[0].length).trim(),
          isPrivate: shell[1] === "!",
        })
      : client.call("commands.run", { session, line, afterTurn });
    own.stop.signal.addEventListener("abort", () => call.cancel());
    let shown = (own.shown.value = { began: Date.now(), status: "", markdown: "", output: "" });
    for await (const item of call) {
      if ("started" in item && !item.started.waitsForTurn && !afterTurn) own.passed.resolve();
      if ("status" in item) shown = { ...shown, status: item.status };
      if ("markdown" in item) shown = { ...shown, markdown: shown.markdown + item.markdown };
      if ("output" in item) shown = { ...shown, output: (shown.output + item.output).slice(-LIVE_CHARS) };
      own.shown.value = shown;
    }
    const result = await call;
    return "command" in result ? undefined : result;
  }
}

function unlessStopped({ stop: { signal } }: Pending, wait: PromiseLike<unknown>): Promise<unknown> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(new TakenBack());
    signal.addEventListener("abort", () => reject(new TakenBack()));
    wait.then(resolve, reject);
  });
}
