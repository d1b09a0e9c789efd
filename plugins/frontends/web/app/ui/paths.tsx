// Paths in replies and cards. One that exists becomes a link to its file, at its line.

import { batch, type Signal, signal } from "@preact/signals";
import { type api, Code } from "dshd/client";
import { type ComponentChildren, createContext, type FunctionComponent, type VNode } from "preact";
import { useContext, useEffect, useMemo } from "preact/hooks";

import { agents } from "../state/catalog.ts";
import { daemon, hasCode, link } from "../state/daemon.ts";
import { fileHref } from "../state/route.ts";
import type { Session } from "../state/session.ts";

/** Paths that are asked about within this time share one call. */
const GATHER_MS = 150;
const PATHS_IN_CALL = 1000;
const PATHS_IN_TEXT = 200;
const PATH_CHARS = 300;

/** What may be a path in running text, with `:12`, `:12:5`, `#L12` or `(12,5)`. */
const WORD = /[\w@~+./-]+(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?|\(\d+,\d+\))?/g;
const PLACE = /^(.+?)(?::(\d+)(?:[:-]\d+)?|#L(\d+)(?:-L?\d+)?|\((\d+),\d+\))?$/s;

export interface Place {
  path: string;
  line?: number | undefined;
}

interface Paths {
  finder: Finder;
  /** When it changes, files may have come or gone. */
  round: string;
  isInLink?: boolean;
  /** For a Markdown file: its folder, and what draws an image of the workspace. */
  document?: { folder: string; Image: FunctionComponent<{ path: string; label: string }> };
}

export const PathsContext = createContext<Paths | undefined>(undefined);

/** Finds out which paths exist. It never opens the session, since that would go on with an unfinished turn. */
class Finder {
  readonly #found = new Map<string, { info: Signal<api.Info | null>; askedAt?: string }>();
  readonly #waiting = new Set<string>();
  readonly session: Session;

  constructor(session: Session) {
    this.session = session;
  }

  entry(path: string): { info: Signal<api.Info | null>; askedAt?: string } {
    if (!this.#found.has(path)) this.#found.set(path, { info: signal(null) });
    return this.#found.get(path)!;
  }

  ask(path: string, round: string): void {
    const entry = this.entry(path);
    // A missing file may have been made by any event since.
    const now = `${round} ${this.session.log.events.length}`;
    if (entry.info.peek() ? entry.askedAt?.startsWith(`${round} `) : entry.askedAt === now) return;
    entry.askedAt = now;
    if (this.#waiting.size === 0) setTimeout(() => void this.#flush(), GATHER_MS);
    this.#waiting.add(path);
  }

  async #flush(): Promise<void> {
    const all = [...this.#waiting];
    this.#waiting.clear();
    for (let at = 0; at < all.length; at += PATHS_IN_CALL) {
      const paths = all.slice(at, at + PATHS_IN_CALL);
      // They stay as they are, and are asked about again in the next round.
      const found = await this.#stat(paths).catch(() => []);
      batch(() => found.forEach((info, index) => (this.entry(paths[index]!).info.value = info)));
    }
  }

  async #stat(paths: string[]): Promise<(api.Info | null)[]> {
    const [client, { id, cwd, settings }] = [await daemon(), this.session];
    try {
      return await client.within(`session:${id}`).call("fs.stat", { paths });
    } catch (error) {
      if (!hasCode(error, Code.SCOPE_CLOSED) || settings.remote) throw error;
      return await client.call("fs.stat", { paths: paths.map((path) => joinPath(cwd, path)) });
    }
  }
}

export function WithPaths({ session, children }: { session: Session; children: ComponentChildren }): VNode {
  const finder = useMemo(() => new Finder(session), [session]);
  // A remote session's files can be looked for only while it is open.
  const isReached = !session.settings.remote || agents.value.some((agent) => agent.session === session.id);
  const round = `${session.log.turn?.began}/${link.value}/${isReached}`;
  const paths = useMemo(() => ({ finder, round }), [finder, round]);
  return <PathsContext.Provider value={paths}>{children}</PathsContext.Provider>;
}

export function joinPath(folder: string, path: string): string {
  return /^(\/|~\/)/.test(path) ? path : `${folder}/${path}`;
}

/** A path as the tree has it: from the session's directory, if it is in there. */
export function shortPath(cwd: string, path: string): string {
  const start = cwd.endsWith("/") ? cwd : `${cwd}/`;
  return path.startsWith(start) ? path.slice(start.length) : path;
}

export function placeOf(text: string): Place {
  const [, path = "", ...lines] = PLACE.exec(text) ?? [];
  return { path, line: Number(lines.find(Boolean)) || undefined };
}

/** Where a place is shown, once it is known to exist. A bare word that names a folder is seldom meant as one. */
export function useFileHref({ path, line }: Place, takesFolder = path.includes("/")): string | undefined {
  const paths = useContext(PathsContext);
  const isFit = !paths?.isInLink && path.length <= PATH_CHARS && /[^./~]/.test(path) && !/[\n\0]/.test(path);
  useEffect(() => void (isFit && paths?.finder.ask(path, paths.round)), [path, paths]);
  const info = isFit && paths?.finder.entry(path).info.value;
  if (!paths || !info || (info.kind === "directory" && !takesFolder)) return undefined;
  const { id, cwd } = paths.finder.session;
  return fileHref(id, shortPath(cwd, info.path), line);
}

interface PathLinkProps extends Place {
  takesFolder?: boolean;
  children: ComponentChildren;
}

export function PathLink({ children, takesFolder, ...place }: PathLinkProps): ComponentChildren {
  const href = useFileHref(place, takesFolder);
  return href ? (
    <a class="path" href={href}>
      {children}
    </a>
  ) : (
    children
  );
}

/** A plain text, with a link for each path in it. */
export function withPathLinks(text: string): ComponentChildren {
  const parts: ComponentChildren[] = [];
  let taken = 0;
  for (const { 0: match, index } of text.matchAll(WORD)) {
    if (parts.length >= 2 * PATHS_IN_TEXT) break;
    if (match.length > PATH_CHARS || match.startsWith("//")) continue;
    const word = match.replace(/\.+$/, "");
    const place = placeOf(word);
    if (!/\.[a-z]\w*$|[a-z]\/|\/[a-z]/i.test(place.path) && !(place.line && /^[a-z]/i.test(word))) continue;
    parts.push(text.slice(taken, index), <PathLink {...place}>{word}</PathLink>);
    taken = index + word.length;
  }
  return taken === 0 ? text : [...parts, text.slice(taken)];
}
