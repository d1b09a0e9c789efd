// What the user has sent and the service has not acknowledged. Each entry is a draft of its own, so it outlives the
// tab, and two tabs never write over each other's.

import { batch, computed, effect, type Signal, signal } from "@preact/signals";

import { complain } from "../ui/toasts.tsx";
import { type Choices, created } from "./agent.ts";
import { summaryOf } from "./catalog.ts";
import { composerOf, giveBack, NEW } from "./composer.ts";
import { draft, storedDrafts } from "./drafts.ts";
import { newId } from "./ids.ts";
import { asMessage } from "./lines.ts";
import { type Command, type Entry, isTyped, type Message } from "./order.ts";
import { route } from "./route.ts";

const START = "outbox:";
const CLOSED = "dshd:closed-tab";

export const TAB = newId();

const names = signal(storedDrafts(START));
addEventListener("storage", ({ key }) => key?.includes(START) && note(storedDrafts(START)));

/** In the order of sending. */
export const outbox = computed(() =>
  names.value.flatMap((name) => slot(name).value ?? []).sort((a, b) => a.at - b.at),
);

/** This tab, and the closed ones whose entries it has taken over. */
export const ownTabs = signal([TAB]);

export function entriesOf(session: string): Entry[] {
  return outbox.value.filter((entry) => entry.session === session);
}

export function isOwn({ tab }: Entry): boolean {
  return ownTabs.value.includes(tab);
}

type Fresh<E> = E extends Entry ? Omit<E, "key" | "at" | "tab"> : never;

export function post(fresh: Fresh<Entry>): Entry {
  const at = Math.max(Date.now(), (outbox.peek().at(-1)?.at ?? 0) + 1);
  const entry = { ...fresh, key: newId(), at, tab: TAB };
  slot(nameOf(entry)).value = entry;
  note([nameOf(entry)]);
  return entry;
}

/** As it is now. Null once it is sent or taken back. */
export function current(entry: Entry): Entry | null {
  return slot(nameOf(entry)).peek();
}

/** False if it is gone. */
export function change(entry: Entry, changes: Partial<Message> | Partial<Command>): boolean {
  const now = current(entry);
  if (now) slot(nameOf(entry)).value = { ...now, ...changes } as Entry;
  return now !== null;
}

export function remove(entry: Entry): void {
  slot(nameOf(entry)).value = null;
}

/** Resolves once a reload cannot lose it: it is stored, or, if it is too long for that, has left the outbox. */
export async function untilSafe(entry: Entry): Promise<void> {
  // A new draft is stored in a microtask.
  await Promise.resolve();
  if (storedDrafts(START).includes(nameOf(entry))) return;
  const left = Promise.withResolvers<void>();
  await left.promise.finally(slot(nameOf(entry)).subscribe((now) => now ?? left.resolve()));
}

/** The new session that has been sent something and may not be made yet. */
export function creation(session?: string): { session: string; create: Choices } | undefined {
  const found = outbox.peek().find((entry) => entry.create && (session ?? entry.session) === entry.session);
  return found?.create && { session: found.session, create: found.create };
}

/** Takes some of a session's entries out, and gives their text back to its composer, or to `home`'s. */
export function takeBack(entries: Entry[], why = "", home?: string): void {
  const all = entries.flatMap((entry) => current(entry) ?? []).filter(isTyped);
  if (!all[0]) return;
  const { session, create } = all[0];
  home ??= create && !summaryOf(session) ? NEW : session;
  const back = all.map(({ typed, text, attachments }) => ({ text: typed ?? asMessage(text), attachments }));
  batch(() => {
    all.forEach(remove);
    giveBack(composerOf(home), back, why);
  });
  const [page, shown = NEW] = route.peek();
  if (why && (shown !== home || (page ?? "session") !== "session")) complain(why);
}

/**
 * Calls `takeOver` with the entries of each tab that is gone. A tab holds a lock of its name while it lives. The tab
 * that gets the lock next keeps it, so no third one takes the same entries.
 */
export function watchTabs(takeOver: (entries: Entry[]) => void): void {
  const asked = new Set([TAB]);
  const hold = (tab: string, then?: () => void): void =>
    void navigator.locks.request(`dshd:tab:${tab}`, () => new Promise(() => then?.()));
  const claim = (tab: string): void =>
    batch(() => {
      takeOver(outbox.peek().filter((entry) => entry.tab === tab));
      ownTabs.value = [...ownTabs.peek(), tab];
    });
  if (!navigator.locks) {
    // A page from another machine with no HTTPS has no locks. It takes over what it finds, and from a tab that says so.
    new Set(outbox.peek().map(({ tab }) => tab)).forEach(claim);
    addEventListener("pagehide", () => localStorage.setItem(CLOSED, TAB));
    return addEventListener("storage", ({ key, newValue }) => key === CLOSED && newValue && claim(newValue));
  }
  hold(TAB);
  effect(() => {
    for (const { tab } of outbox.value) {
      if (!asked.has(tab)) hold(tab, () => claim(tab));
      asked.add(tab);
    }
  });
}

// Making it again would put back the settings that it started with.
effect(() => {
  for (const entry of outbox.value)
    if (entry.create && created.value.includes(entry.session)) change(entry, { create: undefined });
});

function nameOf({ session, key }: Entry): string {
  return `${START}${session}:${key}`;
}

function slot(name: string): Signal<Entry | null> {
  return draft<Entry | null>(name, null);
}

function note(found: string[]): void {
  names.value = [...new Set([...names.peek().filter((name) => slot(name).peek()), ...found])];
}
