// What the user has typed into an entry's form, and not yet saved.

import type { Signal } from "@preact/signals";
import type { api } from "dshd/client";

import { call } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import { type Mistake, type Schema, schemaAt, textOf, valueAt, valueOf } from "./schema.ts";

/** What the daemon gives in the place of a secret. */
export const HIDDEN = "(hidden)";

export interface Edit {
  /** Within the entry's config. */
  path: string[];
  text: string;
  /** What the file had when the user began. */
  was: string;
  /** For a member of a table. One that is added is written once it has a value. */
  member?: "added" | "removed";
}

export class Edits {
  readonly #kept: Signal<Record<string, Edit>>;
  /** Text starts here, and is stored only once the daemon has said that it holds no secret. */
  readonly #unstored: Signal<Record<string, Edit>>;
  readonly id: string;
  readonly root: Schema;
  readonly config: api.ConfigOfEntry;

  constructor(id: string, root: Schema, config: api.ConfigOfEntry) {
    [this.id, this.root, this.config] = [id, root, config];
    this.#kept = draft(`config:${id}`, {});
    this.#unstored = draft(`config-secrets:${id}`, {}, { isSecret: true });
  }

  get all(): Edit[] {
    return Object.values({ ...this.#kept.value, ...this.#unstored.value });
  }

  at(path: string[]): Edit | undefined {
    return this.#unstored.value[keyOf(path)] ?? this.#kept.value[keyOf(path)];
  }

  /** Those at a path or beneath it. */
  within(path: string[]): Edit[] {
    return this.all.filter((edit) => path.every((key, at) => edit.path[at] === key));
  }

  /** The field's text as the file has it. */
  saved(path: string[]): string {
    return textOf(schemaAt(this.root, path), valueAt(this.config.written, path));
  }

  type(path: string[], text: string): void {
    const old = this.at(path);
    if (text === this.saved(path) && !old?.member) return this.drop(old ? [old] : []);
    const edit = { path, was: this.#now(path), ...old, text };
    put(this.#unstored, path, edit);
    const judge = (isSecret: boolean): void => {
      if (this.#unstored.peek()[keyOf(path)] !== edit) return;
      put(this.#kept, path, isSecret ? undefined : edit);
      if (!isSecret) put(this.#unstored, path, undefined);
    };
    // Text that is not a value yet cannot be judged by its keys, so each piece is judged by the word before it.
    const read = this.valueOf(edit);
    const words = text.split(/["'\s,:=[\]{}]+/);
    const guess = [text, ...words.slice(1).map((word, at) => ({ [words[at]!]: word }))];
    call("config/hides", { path, value: "value" in read ? read.value : guess }).then(judge, () => undefined);
  }

  mark(path: string[], member: "added" | "removed"): void {
    put(this.#kept, path, { path, text: "", was: this.#now(path), member });
    put(this.#unstored, path, undefined);
  }

  /** One that has been typed on since stays. */
  drop(edits: Edit[]): void {
    for (const { path } of edits.filter((edit) => this.at(edit.path)?.text === edit.text))
      for (const store of [this.#kept, this.#unstored]) put(store, path, undefined);
  }

  /** Whether the file's value has changed since the user began. */
  isStale(edit: Edit): boolean {
    return edit.was !== this.#now(edit.path) && !this.isSaved(edit);
  }

  /** Whether the file has it already, as after a save whose answer was lost. */
  isSaved(edit: Edit): boolean {
    const [read, now] = [this.valueOf(edit), valueAt(this.config.written, edit.path) ?? null];
    return "value" in read && JSON.stringify(read.value) === JSON.stringify(now);
  }

  /** The user has seen the file's value, and wants the edit all the same. */
  renew(edit: Edit): void {
    const store = keyOf(edit.path) in this.#unstored.peek() ? this.#unstored : this.#kept;
    put(store, edit.path, { ...edit, was: this.#now(edit.path) });
  }

  /** Those that a save sends. */
  get unsaved(): Edit[] {
    const removed = this.all.filter(({ member }) => member === "removed");
    const beneath = removed.flatMap((gone) => this.within(gone.path).filter((edit) => edit !== gone));
    const isBlank = ({ member, text }: Edit): boolean => member === "added" && text === "";
    return this.all.filter((edit) => !beneath.includes(edit) && !isBlank(edit) && !this.isSaved(edit));
  }

  valueOf({ path, text }: Edit): { value: unknown } | { mistake: Mistake } {
    return valueOf(schemaAt(this.root, path), path.at(-1)!, text);
  }

  /** Two secrets look alike, so for those any change to the entry counts. */
  #now(path: string[]): string {
    const value = JSON.stringify(valueAt(this.config.written, path) ?? null);
    return value.includes(HIDDEN) ? value + this.config.stamp : value;
  }
}

export function keyOf(path: string[]): string {
  return path.map((part) => (/^[\w-]+$/.test(part) ? part : JSON.stringify(part))).join(".");
}

function put(store: Signal<Record<string, Edit>>, path: string[], edit: Edit | undefined): void {
  const all = { ...store.peek() };
  if (edit) all[keyOf(path)] = edit;
  else delete all[keyOf(path)];
  store.value = all;
}
