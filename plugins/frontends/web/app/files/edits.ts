// Edits that are not saved yet.

import type { Signal } from "@preact/signals";

import { draft } from "../state/drafts.ts";

export interface Edit {
  text: string;
  /** Of the file that it was made from. */
  version: string;
  /** The text of that version. */
  base: string;
}

function slot(session: string, path: string, isSecret: boolean): Signal<Edit | null> {
  return draft<Edit | null>(`${isSecret ? "secret-edit" : "edit"}:${session}:${path}`, null, { isSecret });
}

function listed(session: string): Signal<string[]> {
  return draft<string[]>(`edited:${session}:`, []);
}

export function editOf(session: string, path: string): Edit | null {
  return slot(session, path, true).value ?? slot(session, path, false).value;
}

/** An edit of a file that may hold secrets is kept in memory alone. */
export function setEdit(session: string, path: string, edit: Edit | null, isSecret = false): void {
  slot(session, path, isSecret).value = edit;
  slot(session, path, !isSecret).value = null;
  const paths = listed(session);
  if (paths.peek().includes(path) !== !!edit)
    paths.value = edit ? [...paths.peek(), path] : paths.peek().filter((other) => other !== path);
}

export function editedPaths(session: string): string[] {
  return listed(session).value.filter((path) => editOf(session, path));
}
