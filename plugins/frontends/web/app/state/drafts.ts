// What the user has given and not yet sent or saved. A draft outlives its component, a reload and the tab, and
// all tabs share it.

import { type Signal, signal } from "@preact/signals";

const PREFIX = "dshd:draft:";

const drafts = new Map<string, { value: Signal<unknown>; blank: unknown }>();

/** The keys of those that a reload would lose. */
const inMemoryOnly = new Set<string>();

/** The names of those that are not blank, here or in another tab. */
export const draftNames = signal<string[]>([]);

function listDrafts(): void {
  const keys = new Set([...Object.keys(localStorage), ...inMemoryOnly]);
  const names = [...keys].filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  if (names.sort().join() !== draftNames.peek().join()) draftNames.value = names;
}
listDrafts();

/**
 * The draft of this name, such as `comments:SESSION`. Its value is JSON. Set it to `blank` once it is sent.
 *
 * A secret is never stored, and a long text may not fit. Leaving the page then asks first.
 */
export function draft<T>(name: string, blank: T, { isSecret = false } = {}): Signal<T> {
  const key = PREFIX + name;
  const known = drafts.get(key);
  if (known) return known.value as Signal<T>;

  const value = signal(parse(localStorage.getItem(key), blank));
  drafts.set(key, { value, blank });
  // Unlike an effect's, this subscription does not end with the component that happens to ask first.
  queueMicrotask(() =>
    value.subscribe((now) => {
      const text = JSON.stringify(now);
      inMemoryOnly.delete(key);
      if (text === JSON.stringify(blank)) localStorage.removeItem(key);
      else if (isSecret || !store(key, text)) inMemoryOnly.add(key);
      listDrafts();
    }),
  );
  return value;
}

/** The names of the stored drafts that start so. */
export function storedDrafts(start: string): string[] {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
  return keys.map((key) => key.slice(PREFIX.length));
}

/** Drops the drafts whose names have this part between colons, such as the id of a session that is deleted. */
export function dropDrafts(part: string): void {
  for (const key of new Set([...Object.keys(localStorage), ...drafts.keys()])) {
    if (!key.startsWith(PREFIX) || !key.split(":").includes(part)) continue;
    const known = drafts.get(key);
    if (known) known.value.value = known.blank;
    localStorage.removeItem(key);
  }
  listDrafts();
}

function parse<T>(stored: string | null, blank: T): T {
  return stored === null ? blank : (JSON.parse(stored) as T);
}

/** False if the storage is full. */
function store(key: string, text: string): boolean {
  try {
    if (localStorage.getItem(key) !== text) localStorage.setItem(key, text);
    return true;
  } catch {
    return false;
  }
}

addEventListener("storage", ({ key }) => {
  listDrafts();
  const known = drafts.get(key ?? "");
  // The event's own value may be older than what this tab has stored since.
  if (key && known && !inMemoryOnly.has(key))
    known.value.value = parse(localStorage.getItem(key), known.blank);
});

addEventListener("beforeunload", (event) => {
  if (inMemoryOnly.size > 0) event.preventDefault();
});
