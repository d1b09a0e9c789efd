// The session's files as the services give them, kept up with the disk.

import { type api, Code } from "dshd/client";
import { useEffect, useRef, useState } from "preact/hooks";

import { call, daemon, hasCode, link } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { baseName, t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";

/** No world can be watched, so what is on show is looked at this often. */
const POLL_MS = 1000;

/** A smaller file fits one message. A download is put together in memory, so it has a limit too. */
const READ_BYTES = 8 << 20;
const DOWNLOAD_BYTES = 512 << 20;

/** Makes a call that needs the session to be open, and opens it only if it is not. */
export async function inSession<T>(session: Session, work: () => PromiseLike<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!hasCode(error, Code.SCOPE_CLOSED)) throw error;
    await session.open();
    return await work();
  }
}

export function openFile(session: Session, path: string, from?: number): Promise<api.UserFile> {
  return inSession(session, () => call("userFiles.open", { session: session.id, path, from }));
}

/** Gives what `fs.stat` says of the paths, again and again while the page is in front. */
export function usePoll(
  session: Session,
  paths: string[],
  onInfo: (path: string, info: api.Info | null) => unknown,
): void {
  const latest = useRef({ paths, onInfo });
  latest.current = { paths, onInfo };
  useEffect(() => {
    let [isWanted, timer] = [true, 0];
    const poll = async (): Promise<void> => {
      const { paths } = latest.current;
      if (document.hidden || link.peek() !== "online" || paths.length === 0) return;
      const found = await (await daemon()).within(`session:${session.id}`).call("fs.stat", { paths });
      if (isWanted)
        await Promise.all(paths.map((path, at) => latest.current.onInfo(path, found[at] ?? null)));
    };
    // A failure changes nothing on show, and the next poll tries again.
    const again = (): void => {
      if (isWanted) timer = setTimeout(() => void poll().then(again, again), POLL_MS);
    };
    again();
    return () => ((isWanted = false), clearTimeout(timer));
  }, [session]);
}

export interface Opened {
  /** As it was last read, also if it is gone since. */
  file?: api.UserFile | undefined;
  error?: string | undefined;
  isMissing?: boolean;
}

/** The file at a path, and a way to put a newer state in its place. */
export function useFile(
  session: Session,
  path: string,
  from: number,
): [Opened, (file: api.UserFile) => void] {
  const [state, setState] = useState<Opened & { path?: string }>({});
  // An answer counts only if nothing was asked or saved after it.
  const round = useRef(0);
  const load = async (): Promise<void> => {
    const mine = ++round.current;
    try {
      const file = await openFile(session, path, from);
      if (mine === round.current) setState({ path, file });
    } catch (error) {
      if (mine !== round.current || hasCode(error, Code.DISCONNECTED)) return;
      const failure = { path, error: messageOf(error), isMissing: hasCode(error, Code.NOT_FOUND) };
      setState((old) => ({ ...failure, file: old.path === path ? old.file : undefined }));
    }
  };
  const isOnline = link.value === "online";
  useEffect(() => void (path && isOnline && load()), [path, from, isOnline]);
  const { file, error } = state;
  usePoll(session, state.path === path ? [path] : [], (polled, info) => {
    const isSame = error ? !info : info?.modified === file?.modified && info?.size === file?.size;
    return polled !== path || isSame || load();
  });
  const replace = (file: api.UserFile): void => {
    round.current++;
    setState((old) => (old.path === path ? { path, file } : old));
  };
  return [state.path === path ? state : {}, replace];
}

/** Its type is one that no browser shows, so the content cannot run in this page's origin. */
export async function download(session: Session, { path, size }: api.UserFile): Promise<void> {
  if (size > DOWNLOAD_BYTES)
    throw new Error(t("The page downloads files of up to {}.", sizeOf(DOWNLOAD_BYTES)));
  const [scope, parts] = [await session.scope(), [] as BlobPart[]];
  const add = (data: api.Bytes): unknown =>
    parts.push(typeof data === "string" ? data : Uint8Array.from(atob(data.base64), (c) => c.charCodeAt(0)));
  if (size <= READ_BYTES) {
    add((await scope.call("fs.read", { path })).data);
  } else {
    const reading = scope.call("subprocess.spawn", { command: { argv: ["cat", "--", path] } });
    for await (const activity of reading) if ("stdout" in activity) add(activity.stdout);
    if ((await reading).code !== 0) throw new Error(t("{} could not be read.", path));
  }
  const address = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: address, download: baseName(path) }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

export function sizeOf(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}
