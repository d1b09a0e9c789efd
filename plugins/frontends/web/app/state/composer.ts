// What a session's composer holds, and how text that was not sent comes back to it.

import { batch, type Signal, signal } from "@preact/signals";
import type { api } from "dshd/client";

import { type Attachment, attachmentIn } from "./attachments.ts";
import { draft } from "./drafts.ts";
import { newId } from "./ids.ts";
import { asMessage, canShareDraft } from "./lines.ts";
import { textOf } from "./transcript.ts";

/** Stands for the id of a session that is not made yet. */
export const NEW = "new";

/** A message or a command, as it is typed. */
export interface Typed {
  text: string;
  attachments: Attachment[];
}

export interface Unsent extends Typed {
  key: string;
  note: string;
}

export interface Composer {
  text: Signal<string>;
  attachments: Signal<Attachment[]>;
  /** Why the text has come back. */
  note: Signal<string>;
  /** What has come back and cannot join the draft, because one of the two is a command. */
  unsent: Signal<Unsent[]>;
  /** What the last slash command had to say. */
  said: Signal<api.CommandOutcome | undefined>;
}

const composers = new Map<string, Composer>();

export function composerOf(session: string): Composer {
  const known = composers.get(session) ?? {
    text: draft(`composer:${session}:text`, ""),
    attachments: draft<Attachment[]>(`composer:${session}:attachments`, []),
    note: draft(`composer:${session}:note`, ""),
    unsent: draft<Unsent[]>(`composer:${session}:unsent`, []),
    said: signal(undefined),
  };
  composers.set(session, known);
  return known;
}

/** A message of the log, or of another view, as the composer would hold it. */
export function typedOf(content: api.Block[]): Typed {
  const attached = content.map(attachmentIn);
  const text = asMessage(textOf(content.filter((_, at) => !attached[at])));
  return { text, attachments: attached.filter((attachment) => attachment !== undefined) };
}

/** Empties the composer. */
export function take({ text, attachments, note }: Composer): Typed {
  const typed = { text: text.peek(), attachments: attachments.peek() };
  batch(() => ([text.value, attachments.value, note.value] = ["", [], ""]));
  return typed;
}

/** Puts these before what the composer holds, in their order. Those that cannot join it wait beside it. */
export function giveBack(composer: Composer, all: Typed[], note = ""): void {
  const held = { text: composer.text.peek(), attachments: composer.attachments.peek() };
  const textsOf = (some: Typed[]): string[] => some.map(({ text }) => text).filter((text) => text.trim());
  const misfit = all.findIndex((_, at) => !canShareDraft(textsOf([...all.slice(0, at + 1), held])));
  const [joining, others] = misfit < 0 ? [all, []] : [all.slice(0, misfit), all.slice(misfit)];
  batch(() => {
    if (joining.length > 0) {
      if (textsOf(joining).length > 0) composer.text.value = textsOf([...joining, held]).join("\n\n");
      composer.attachments.value = [...joining, held].flatMap(({ attachments }) => attachments);
      if (note) composer.note.value = note;
    }
    const unsent = others.map((typed, at) => ({ ...typed, key: newId(), note: misfit + at ? "" : note }));
    composer.unsent.value = [...composer.unsent.peek(), ...unsent];
  });
}

/** Moves one that waits into the composer. What was there joins it, or waits in its place. */
export function edit(composer: Composer, { key, note, ...typed }: Unsent): void {
  batch(() => {
    const held = take(composer);
    composer.unsent.value = composer.unsent.peek().filter((other) => other.key !== key);
    giveBack(composer, held.text.trim() || held.attachments.length > 0 ? [typed, held] : [typed], note);
  });
}

/** Moves all that one composer holds to another. */
export function move(from: Composer, to: Composer): void {
  batch(() => {
    const note = from.note.peek();
    giveBack(to, [take(from)], note);
    to.unsent.value = [...to.unsent.peek(), ...from.unsent.peek()];
    from.unsent.value = [];
  });
}

/** Gives back input that the service has dropped. Each comes back once, however many tabs and calls report it. */
export function giveBackDropped(session: string, inputs: api.Input[], note = ""): void {
  const known = draft<string[]>("dropped-inputs", []);
  const fresh = inputs.filter(({ key, source }) => !source && !known.peek().includes(key));
  if (fresh.length === 0) return;
  known.value = [...known.peek().slice(-200), ...fresh.map(({ key }) => key)];
  giveBack(
    composerOf(session),
    fresh.map(({ content }) => typedOf(content)),
    note,
  );
}
