// The part of the address after `#`: `session/ID[/VIEW[/...]]`, `sessions`, `usage`, `settings/PAGE[/ID]`, or
// nothing, for a new session.

import { signal } from "@preact/signals";

export const route = signal(read());
addEventListener("hashchange", () => (route.value = read()));

export function href(...parts: string[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

export function go(...parts: string[]): void {
  location.hash = href(...parts);
  route.value = read();
}

/** Where a file of the session's world is shown. A path that is not absolute starts at its directory. */
export function fileHref(session: string, path: string, line?: number): string {
  return href("session", session, "files", path, ...(line ? [String(line)] : []));
}

function read(): string[] {
  try {
    return location.hash.slice(2).split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}
