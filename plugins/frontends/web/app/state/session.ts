// The session on show: its transcript as the log has it, and what the user can do to it.

import { batch, effect, type Signal, signal, untracked } from "@preact/signals";
import type { api, Call, Client } from "dshd/client";

import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { changed, type Choices, choices, create, created, isOpen, passes } from "./agent.ts";
import { attend, defaultModel, summaryOf } from "./catalog.ts";
import { show } from "./commands.ts";
import { type Composer, composerOf, giveBack, move, NEW, typedOf } from "./composer.ts";
import { call, daemon, keep, start } from "./daemon.ts";
import { newId } from "./ids.ts";
import { noteInput, postTo } from "./input.ts";
import { asMessage, isShell } from "./lines.ts";
import { creation, untilSafe } from "./outbox.ts";
import { go, route } from "./route.ts";
import { type Event, Transcript } from "./transcript.ts";

export class Session {
  readonly id: string;
  /** False for a new one, which has no log until it is first needed. */
  readonly exists: Signal<boolean>;
  readonly problem = signal<string | undefined>(undefined);
  /** The line that was typed for each input that is a command's prompt, by the input's key. */
  readonly typedLines = new Map<string, string>();
  /** How many messages this page has sent. */
  readonly sent = signal(0);

  readonly #transcript = new Transcript();
  readonly #version = signal(0);
  readonly #stop = new AbortController();
  #due = false;
  #madeWith: Choices = {};

  constructor(id?: string) {
    // After a reload, the page goes on with the new session that it had sent a message to.
    this.id = id ?? creation()?.session ?? newId();
    this.exists = signal(id !== undefined);
    if (id !== undefined) void this.#follow(true);
    else this.#awaitCreation();
  }

  get composer(): Composer {
    return composerOf(this.exists.value ? this.id : NEW);
  }

  get draft(): Signal<string> {
    return this.composer.text;
  }

  /** What the last slash command had to say. */
  get said(): Composer["said"] {
    return this.composer.said;
  }

  /** A component that reads this is drawn again when it changes, at most once a frame. */
  get log(): Transcript {
    void this.#version.value;
    return this.#transcript;
  }

  get cwd(): string {
    return this.log.cwd || (this.#choices.cwd ?? start.value.cwd);
  }

  get settings(): api.Settings {
    return this.log.events.length > 0 ? this.log.settings : this.#choices;
  }

  /** What it is made with, until its log says so. */
  get #choices(): Choices {
    return this.exists.value ? this.#madeWith : choices.value;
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
    const [session, unmade] = [this.id, creation(this.id)];
    if (unmade || !this.exists.peek()) await create(session, unmade?.create ?? choices.peek());
    const wasOpen = await isOpen(session);
    if (wasOpen && Object.keys(changes).length === 0) return;
    // Opened from here it would be nobody's subagent, and its parent could not use it again.
    if (this.#transcript.parent) throw new Error(t("This subagent is not at work."));
    await call("agents.open", { session, env: wasOpen ? {} : start.peek().env, ...changes });
  }

  /** The open session's scope, in which its files, tools and contributions are found. */
  async scope(): Promise<ReturnType<Client["within"]>> {
    await changed(this.id);
    await this.open();
    return (await daemon()).within(`session:${this.id}`);
  }

  async configure({ cwd, ...settings }: Choices): Promise<void> {
    if (this.exists.peek() || creation(this.id)) await this.open({ cwd, settings });
    else choices.value = { ...choices.peek(), ...settings, ...(cwd ? { cwd } : {}) };
  }

  /** Resolves once the message cannot be lost. It is sent once; if the service refuses it, it is in the composer. */
  async send(content: api.Block[], delivery: api.Delivery = "queue"): Promise<void> {
    const { text, attachments } = typedOf(content);
    await untilSafe(postTo(this, { kind: "message", text: text.trimStart(), attachments, delivery }));
  }

  /** Runs a slash command for a button, at once. What the user types goes through the outbox. */
  async command(line: string): Promise<void> {
    await this.open();
    const outcome = await call("commands.run", { session: this.id, line });
    show(this.id, outcome);
    if (outcome.prompt) await this.send([{ type: "text", text: outcome.prompt }]);
  }

  /** Puts a message back in the composer, before what is there. A space keeps it from being a command. */
  restore(content: api.Block[]): void {
    giveBack(this.composer, [typedOf(content)]);
  }

  /** Adds text at the end of the draft. A `!command` would run it, so that moves out of the way first. */
  append(text: string): void {
    const { composer, draft } = this;
    const shell = isShell(draft.peek()) ? [{ text: draft.peek(), attachments: [] }] : [];
    const before = shell.length > 0 ? "" : draft.peek().trimEnd();
    draft.value = before ? `${before}\n\n${text}` : asMessage(text);
    giveBack(composer, shell);
  }

  /** This tab may make it, or the one that has its first message. */
  #awaitCreation(): void {
    const appear = (): void =>
      batch(() => {
        void this.#follow(false);
        move(this.composer, composerOf(this.id));
        this.exists.value = true;
        if (route.peek().length === 0) go("session", this.id);
      });
    const stop = effect(() => {
      if (this.exists.value) return;
      if (created.value.includes(this.id) || summaryOf(this.id)) untracked(appear);
      else this.#madeWith = choices.value;
    });
    this.#stop.signal.addEventListener("abort", stop);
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
      noteInput(
        this,
        updates.flatMap((update) => ("event" in update ? [update.event] : [])),
      );
      for (const update of updates) {
        if ("event" in update) log.add(update.event as Event);
        else if ("live" in update) log.show(update.live);
      }
      this.problem.value = undefined;
      this.#changed();
    };
    const onError = (error: unknown): void => {
      if (!passes(error)) this.problem.value = messageOf(error);
    };
    keep(begin, onUpdates, this.#stop.signal, onError);
  }

  async #readPast(): Promise<void> {
    for (let from: number | undefined = 0; from !== undefined && !this.#stop.signal.aborted;) {
      const page: api.Page = await call("sessions.read", { session: this.id, from });
      noteInput(this, page.events);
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
