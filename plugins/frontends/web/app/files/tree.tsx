// The tree of the session's directory. A folder is loaded when it is opened, and again when it changes.

import { type Signal, signal } from "@preact/signals";
import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { call, daemon, link } from "../state/daemon.ts";
import { fileHref } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { Icon } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { inSession, usePoll } from "./disk.ts";

const FIRST_ENTRIES = 300;
/** The service gives no more. */
const MOST_ENTRIES = 5000;
const TYPING_MS = 700;
const TOP = ".";

interface Folder {
  limit: number;
  listed?: api.UserFolder;
  error?: string;
  modified?: number | undefined;
  /** A huge folder is slow to list, so one that keeps changing is not listed again before this time. */
  restsUntil?: number;
}

/** The open folders, by path. They stay open while the user looks at another view. */
const OPEN = new WeakMap<Session, Signal<Map<string, Folder>>>();

interface Row {
  /** A path. That of a note is its folder's, with a slash. */
  id: string;
  parent: string;
  level: number;
  name: string;
  entry?: api.UserFolderEntry;
  /** It is a note that loads more, or loads again after an error. */
  hasMore?: boolean;
}

interface TreeProps {
  session: Session;
  /** It is selected, and the folders above it are opened. */
  path: string;
  isFolder: boolean;
}

export function Tree({ session, path, isFolder }: TreeProps): VNode {
  if (!OPEN.has(session)) OPEN.set(session, signal(new Map([[TOP, { limit: FIRST_ENTRIES }]])));
  const open = OPEN.get(session)!;
  const [focused, setFocused] = useState(path);
  const [list, typed] = [useRef<HTMLDivElement>(null), useRef({ text: "", at: 0 })];

  const update = (folder: string, change: Partial<Folder>): void => {
    const old = open.peek().get(folder);
    if (old) open.value = new Map(open.peek()).set(folder, { ...old, ...change });
  };
  const load = async (folder: string): Promise<void> => {
    const limit = open.peek().get(folder)?.limit ?? FIRST_ENTRIES;
    try {
      const listing = { session: session.id, path: folder, limit };
      const [[info], listed] = await inSession(session, async () => {
        const scope = (await daemon()).within(`session:${session.id}`);
        return await Promise.all([
          scope.call("fs.stat", { paths: [folder] }),
          call("userFiles.list", listing),
        ]);
      });
      update(folder, {
        listed,
        modified: info?.modified,
        error: "",
        restsUntil: Date.now() + listed.total / 5,
      });
    } catch (error) {
      update(folder, { error: messageOf(error), modified: undefined });
    }
  };
  const expand = (folder: string): void => {
    if (open.peek().has(folder)) return;
    open.value = new Map(open.peek()).set(folder, { limit: FIRST_ENTRIES });
    void load(folder);
  };
  const collapse = (folder: string): void => {
    open.value = new Map([...open.peek()].filter(([other]) => !`${other}/`.startsWith(`${folder}/`)));
  };

  const isOnline = link.value === "online";
  useEffect(() => void (isOnline && open.peek().forEach((_, folder) => void load(folder))), [isOnline]);
  useEffect(() => {
    if (!path || /^(\/|~\/|\.\.)/.test(path)) return;
    const parts = path.split("/").slice(0, isFolder ? undefined : -1);
    parts.forEach((_, at) => expand(parts.slice(0, at + 1).join("/")));
    setFocused(path);
  }, [path, isFolder]);
  usePoll(session, [...open.value.keys()], (folder, info) => {
    const known = open.peek().get(folder);
    if (!known?.listed || known.modified === info?.modified || Date.now() < known.restsUntil!) return;
    return load(folder);
  });

  const rows = rowsOf(open.value, TOP, 1);
  const current = rows.find(({ id }) => id === focused) ?? rows[0];
  const element = (row?: Row): HTMLElement | undefined =>
    list.current?.children[rows.indexOf(row!)] as HTMLElement;
  const selected = rows.find(({ id }) => id === path);
  useEffect(() => element(selected)?.scrollIntoView({ block: "nearest" }), [selected?.id]);

  const activate = ({ id, parent, entry, hasMore }: Row): void => {
    if (hasMore) {
      const { limit, error } = open.peek().get(parent)!;
      if (!error) update(parent, { limit: Math.min(MOST_ENTRIES, 4 * limit) });
      // The note goes, and the focus passes to the row that takes its place.
      const at = rows.findIndex((row) => row.id === id) - (error ? 1 : 0);
      const refocus = (): void => {
        if (document.activeElement === document.body)
          (list.current?.children[at] as HTMLElement | undefined)?.focus();
      };
      void load(parent).then(() => setTimeout(refocus));
    } else if (entry?.kind === "directory") {
      (open.peek().has(id) ? collapse : expand)(id);
    } else if (entry) {
      location.hash = fileHref(session.id, id);
    }
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const row = rows[[...list.current!.children].indexOf(event.target as Element)];
    if (!row || event.altKey || event.ctrlKey || event.metaKey) return;
    const [at, isOpen, { key }] = [rows.indexOf(row), open.peek().has(row.id), event];
    const steps: Record<string, number> = {
      ArrowUp: at - 1,
      ArrowDown: at + 1,
      Home: 0,
      End: rows.length - 1,
    };
    if (key in steps) element(rows[steps[key]!])?.focus();
    else if (key === "Enter" || key === " ") activate(row);
    else if (key === "ArrowRight" && isOpen) element(rows[at + 1])?.focus();
    else if (key === "ArrowRight") void (row.entry?.kind === "directory" && expand(row.id));
    else if (key === "ArrowLeft" && isOpen) collapse(row.id);
    else if (key === "ArrowLeft") element(rows.find(({ id }) => id === row.parent))?.focus();
    else if (key.length === 1) {
      const earlier = event.timeStamp - typed.current.at < TYPING_MS ? typed.current.text : "";
      typed.current = { text: earlier + key.toLowerCase(), at: event.timeStamp };
      const order = [...rows.slice(earlier ? at : at + 1), ...rows];
      element(order.find(({ name }) => name.toLowerCase().startsWith(typed.current.text)))?.focus();
    } else return;
    event.preventDefault();
  };

  return (
    <div ref={list} class="tree" role="tree" aria-label={t("Files")} onKeyDown={onKeyDown}>
      {rows.map((row) => {
        const { id, level, name, entry } = row;
        const isDirectory = entry?.kind === "directory";
        return (
          <div
            key={id}
            role="treeitem"
            class={!entry ? `remark ${row.hasMore ? "more" : ""}` : entry.isIgnored ? "ignored" : ""}
            style={{ "--level": level }}
            title={entry?.isIgnored ? `${name} (${t("ignored")})` : name}
            tabIndex={row === current ? 0 : -1}
            aria-level={level}
            aria-selected={row === selected}
            aria-expanded={isDirectory ? open.value.has(id) : undefined}
            onFocus={() => setFocused(id)}
            onClick={({ detail }) => detail > 1 || activate(row)}
          >
            {entry && <Icon name={isDirectory ? "chevron" : "file"} />}
            <span class={entry && "clip"}>{name}</span>
          </div>
        );
      })}
    </div>
  );
}

function rowsOf(open: Map<string, Folder>, parent: string, level: number): Row[] {
  const folder = open.get(parent);
  if (!folder) return [];
  const remark = (name: string, hasMore = false): Row => ({ id: `${parent}/`, parent, level, name, hasMore });
  if (folder.error) return [remark(folder.error), { ...remark(t("Try again"), true), id: `${parent}//` }];
  if (!folder.listed) return [remark(t("Loading"))];
  const { entries, total } = folder.listed;
  const rows = entries.flatMap((entry): Row[] => {
    const id = parent === TOP ? entry.name : `${parent}/${entry.name}`;
    const inner = entry.kind === "directory" ? rowsOf(open, id, level + 1) : [];
    return [{ id, parent, level, name: entry.name, entry }, ...inner];
  });
  const left = (total - entries.length).toLocaleString("en");
  if (total === 0) rows.push(remark(t("Empty")));
  else if (entries.length === total) return rows;
  else if (entries.length < MOST_ENTRIES) rows.push(remark(t("{} more", left), true));
  else rows.push(remark(t("{} more are left out. Search finds them.", left)));
  return rows;
}
