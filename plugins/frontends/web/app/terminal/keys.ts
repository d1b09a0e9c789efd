// The way of the keys to a terminal. Each arrives once and in order. Those that cannot arrive soon are held, with
// all that is typed after them, until the user sends or discards them.

import { signal } from "@preact/signals";
import { type api, Code } from "dshd/client";

import { connected, hasCode, link } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import { newId } from "../state/ids.ts";
import { t } from "../ui/text.ts";
import { complain } from "../ui/toasts.tsx";

/** The service refuses a key that takes longer than this to get there. */
const LATE_MS = 10_000;

/** The service's limit. */
const MOST_BYTES = 1 << 20;

const CTRL_C = "\x03";

/** They outlive the pane, so that going elsewhere loses none. */
const all = new Map<string, Keys>();

export function keysOf(session: string, id: string): Keys {
  if (!all.has(id)) all.set(id, new Keys(session, id));
  return all.get(id)!;
}

export class Keys {
  /** What was typed and is held. It may be a password, so it is never stored, and leaving the page asks first. */
  readonly held;
  /** It was typed where a password was asked for. */
  isPassword = false;
  /** The service has said which of them arrived. */
  readonly isChecked = signal(false);

  readonly #terminal: { session: string; id: string };
  #writer = newId();
  /** The writes that have no receipt yet, and the number of the first. */
  #open: api.Bytes[] = [];
  #first = 0;
  /** From this clock to the service's. */
  #offset: number | undefined;

  constructor(session: string, id: string) {
    this.#terminal = { session, id };
    this.held = draft(`keys:${session}:${id}`, "", { isSecret: true });
  }

  type(data: api.Bytes): void {
    const isOnline = link.peek() === "online";
    if (typeof data === "string" && new Blob([data]).size > MOST_BYTES)
      return complain(t("A terminal takes at most 1 MiB at once. Put the text in a file."));
    // As in a shell, it drops what was typed ahead.
    if (data === CTRL_C && isOnline && this.held.peek()) this.discard();
    const canGo = isOnline && !this.held.peek();
    if (!canGo && !isTyped(data)) return;
    this.#open.push(data);
    if (canGo) void this.#write(this.#first + this.#open.length - 1, data);
    else this.#hold();
  }

  /** Asks which writes have arrived, and what time it is there. */
  async check(): Promise<void> {
    await this.#write(0, "");
  }

  send(): void {
    this.held.value = "";
    this.#open.forEach((data, at) => void this.#write(this.#first + at, data));
  }

  discard(): void {
    [this.#writer, this.#open, this.#first, this.held.value] = [newId(), [], 0, ""];
  }

  async #write(number: number, data: api.Bytes): Promise<void> {
    const writer = this.#writer;
    const expires = this.#offset === undefined ? undefined : Date.now() + this.#offset + LATE_MS;
    // Unlike `call`, this does not wait while the daemon is slow to answer, which is when Ctrl-C is needed most.
    const write = (await connected()).call("userTerminal.write", {
      ...this.#terminal,
      writer,
      number,
      data,
      expires,
    });
    const receipt = await Promise.resolve(write).catch((error: unknown) => {
      if (!data || isLost(error)) return undefined;
      complain(error);
      return void this.check();
    });
    if (receipt) this.#offset = receipt.time - Date.now();
    if (writer !== this.#writer) return;
    this.isChecked.value = receipt !== undefined;
    if (receipt) this.#first += this.#open.splice(0, receipt.taken - this.#first).length;
    if (this.held.peek() || (data && number >= this.#first)) this.#hold();
  }

  #hold(): void {
    this.held.value = this.#open.filter(isTyped).join("");
    if (!this.held.peek()) this.discard();
  }
}

function isLost(error: unknown): boolean {
  return hasCode(error, Code.DISCONNECTED);
}

/** A report of the mouse is not worth holding. */
function isTyped(data: api.Bytes): data is string {
  return typeof data === "string" && !data.startsWith("\x1b[<");
}

const NAMES: Record<string, string> = { "\r": "⏎", "\t": "⇥", "\x7f": "⌫", "\x1b": "␛" };
const ARROWS = "↑↓→←";

/** Keys as a person would write them down. */
export function legible(keys: string): string {
  const arrow = (_: string, letter: string): string => ARROWS["ABCD".indexOf(letter)]!;
  return keys
    .replace(/\p{Cc}\[20[01]~/gu, "")
    .replace(/\p{Cc}[[O]([A-D])/gu, arrow)
    .replace(/\p{Cc}/gu, (key) => NAMES[key] ?? `^${String.fromCharCode(key.charCodeAt(0) + 64)}`);
}
