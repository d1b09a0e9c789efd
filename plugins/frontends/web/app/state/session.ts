// The session on show: its transcript as the log has it, and what the user can do to it.

import { batch, effect, type Signal, signal } from "@preact/signals";
import { type api, type Call, type Client, Code, RpcError } from "dshd/client";

import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { attend, defaultModel } from "./catalog.ts";
import { Commands, isShell } from "./commands.ts";
import { call, daemon, keep, start } from "./daemon.ts";
import { go, route } from "./route.ts";
import { type Event, textOf, Transcript } from "./transcript.ts";

/** A longer draft does not outlast a reload: the browser's storage is small, and throws when full. */
const KEPT_DRAFT_CHARS = 500_000;

export class Session {
  readonly id: string;
  /** False for a new one, which has no log until it is first needed. */
  readonly exists: Signal<boolean>;
  /** What a new session will be made with. */
  readonly choices = signal<api.Settings & { cwd?: string }>({});
  readonly problem = signal<string | undefined>(undefined);
  readonly draft: Signal<string>;
  readonly images = signal<api.Image[]>([]);
  /** What the last slash command had to say. */
  readonly said = signal<api.CommandOutcome | undefined>(undefined);
  readonly commands: Commands;
  /** How many messages this page has sent. */
  readonly sent = signal(0);

  readonly #transcript = new Transcript();
  readonly #version = signal(0);
  readonly #stop = new AbortController();
  #due = false;

  constructor(id?: string) {
    this.id = id ?? newId();
    this.commands = new Commands(this.id);
    this.exists = signal(id !== undefined);
    this.draft = signal(sessionStorage.getItem(`draft:${id ?? ""}`) ?? "");
    const keepDraft = effect(() => {
      if (this.exists.value && id === undefined) sessionStorage.removeItem("draft:");
      const kept = this.draft.value.length <= KEPT_DRAFT_CHARS ? this.draft.value : "";
      sessionStorage.setItem(`draft:${this.exists.value ? this.id : ""}`, kept);
    });
    this.#stop.signal.addEventListener("abort", keepDraft);
    if (id !== undefined) void this.#follow(true);
  }

  /** A component that reads this is drawn again when it changes, at most once a frame. */
  get log(): Transcript {
    void this.#version.value;
    return this.#transcript;
  }

  get cwd(): string {
    return this.log.cwd || (this.choices.value.cwd ?? start.value.cwd);
  }

  get settings(): api.Settings {
    return this.log.events.length > 0 ? this.log.settings : this.choices.value;
  }

  /** The first run: there is nothing yet to send a message to. */
  get lacksModel(): boolean {
    return defaultModel.value === null && !this.settings.model;
  }

  dispose(): void {
    this.#stop.abort();
  }

  /** Gives it a live agent. One that another frontend has opened keeps its environment. */
  async open(changes: { cwd?: string; settings?: api.Settings } = {}): Promise<void> {
    const session = this.id;
    attend(session);
    // `start` comes with the connection.
    await daemon();
    if (this.exists.peek()) {
      const isOpen = (await call("agents.list", {})).some((agent) => agent.session === session);
      if (isOpen && Object.keys(changes).length === 0) return;
      // Opened from here it would be nobody's subagent, and its parent could not use it again.
      if (this.#transcript.parent) throw new Error(t("This subagent is not at work."));
      await call("agents.open", { session, env: isOpen ? {} : start.peek().env, ...changes });
    } else {
      const { cwd = start.peek().cwd, ...settings } = this.choices.peek();
      await call("agents.open", { session, create: true, cwd, settings, env: start.peek().env });
      if (this.exists.peek()) return;
      void this.#follow(false);
      batch(() => {
        this.exists.value = true;
        if (route.peek().length === 0 && !this.#stop.signal.aborted) go("session", session);
      });
    }
  }

  /** The open session's scope, in which its files, tools and contributions are found. */
  async scope(): Promise<ReturnType<Client["within"]>> {
    await this.open();
    return (await daemon()).within(`session:${this.id}`);
  }

  async configure({ cwd, ...settings }: api.Settings & { cwd?: string }): Promise<void> {
    if (this.exists.peek()) await this.open({ cwd, settings });
    else this.choices.value = { ...this.choices.peek(), ...settings, ...(cwd ? { cwd } : {}) };
  }

  /** The key makes it safe to send again if the connection is lost on the way. */
  async send(content: api.Block[], delivery: api.Delivery = "queue"): Promise<void> {
    this.sent.value++;
    for (const key = newId(); ;) {
      try {
        await this.open();
        return await call("agents.send", { session: this.id, content, delivery, key });
      } catch (error) {
        if (!(error instanceof RpcError && error.code === Code.DISCONNECTED)) throw error;
        await new Promise((resolve) => setTimeout(resolve));
      }
    }
  }

  async command(line: string, queued = false): Promise<void> {
    await this.open();
    const outcome = await this.commands.run(line, queued);
    this.said.value = outcome?.text && !outcome.isLogged ? outcome : undefined;
    if (outcome?.draft) this.restore([{ type: "text", text: outcome.draft }]);
    if (outcome?.prompt) await this.send([{ type: "text", text: outcome.prompt }]);
  }

  /** Puts a message back in the composer, before what is there. A space keeps it from being a `!command`. */
  restore(content: api.Block[]): void {
    const text = textOf(content);
    this.draft.value = [isShell(text) ? ` ${text}` : text, this.draft.peek()].filter(Boolean).join("\n\n");
    this.images.value = [...content.filter((block) => block.type === "image"), ...this.images.peek()];
  }

  async cancel(): Promise<void> {
    await call("agents.cancel", { session: this.id });
  }

  async #follow(hasPast: boolean): Promise<void> {
    const [session, log] = [this.id, this.#transcript];
    attend(session);
    // Following gives the same events, and says what is wrong, but not when the past is over.
    if (hasPast) await this.#readPast().catch(() => undefined);
    const begin = (client: Client): Call<unknown, api.Followed[]> => {
      log.dropStreams();
      this.#changed();
      // A turn that the daemon's death left open goes on once its session is opened again.
      if (log.turn && !log.parent) this.open().catch(onError);
      return client.call("sessions.follow", { session, from: log.events.length });
    };
    const onUpdates = (updates: api.Followed[]): void => {
      for (const update of updates) {
        if ("event" in update) log.add(update.event as Event);
        else if ("live" in update) log.show(update.live);
      }
      this.problem.value = undefined;
      this.#changed();
    };
    const onError = (error: unknown): void => {
      const passes = error instanceof RpcError && (error.interrupted || error.code === Code.DISCONNECTED);
      if (!passes) this.problem.value = messageOf(error);
    };
    keep(begin, onUpdates, this.#stop.signal, onError);
  }

  async #readPast(): Promise<void> {
    for (let from: number | undefined = 0; from !== undefined && !this.#stop.signal.aborted;) {
      const page: api.Page = await call("sessions.read", { session: this.id, from });
      for (const event of page.events) this.#transcript.add(event as Event);
      from = page.next;
    }
  }

  #changed(): void {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      this.#version.value++;
    });
  }
}

export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => (byte % 36).toString(36)).join("");
}
