// The left half: the search by name or by content, the files with unsaved edits, and the tree.

import type { api, Call } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { link } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import { remembered } from "../state/preferences.ts";
import { fileHref } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { isComposing } from "../ui/hooks.ts";
import { Problem } from "../ui/parts.tsx";
import { baseName, t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { editedPaths } from "./edits.ts";
import { Tree } from "./tree.tsx";

const PAUSE_MS = 150;
const SHOWN = 200;
/** `fs` gives the newest names first, so more are fetched than shown, and the best are picked here. */
const FETCHED_NAMES = 2000;

const byContent = remembered("files-by-content", false);
const withIgnored = remembered("files-with-ignored", false);

interface Found {
  hits: { path: string; line?: api.Line }[];
  total: number;
  /** How many files could not be searched, or not to their end. */
  skipped: number;
}

export function Explorer({
  session,
  path,
  isFolder,
}: {
  session: Session;
  path: string;
  isFolder: boolean;
}): VNode {
  const query = draft(`file-search:${session.id}:`, "");
  const [box, text, edited] = [useRef<HTMLDivElement>(null), query.value.trim(), editedPaths(session.id)];
  const onKeyDown = (event: KeyboardEvent): void => {
    const stops = [
      ...box.current!.querySelectorAll<HTMLElement>("[type=search], .hits a, .tree [tabindex='0']"),
    ];
    const at = stops.indexOf(event.target as HTMLElement);
    if (at < 0 || event.defaultPrevented || event.altKey || isComposing(event)) return;
    if (event.key === "ArrowDown") stops[at + 1]?.focus();
    else if (event.key === "ArrowUp") stops[at - 1]?.focus();
    else if (event.key === "Enter" && at === 0 && text) stops[1]?.click();
    else if (event.key === "Escape" && text) {
      stops[0]!.focus();
      query.value = "";
    } else return;
    event.preventDefault();
  };
  return (
    <div ref={box} class="explorer" onKeyDown={onKeyDown}>
      <input
        type="search"
        aria-label={t("Search the files")}
        placeholder={t("Search the files")}
        value={query.value}
        onInput={({ currentTarget }) => (query.value = currentTarget.value)}
      />
      {text ? (
        <>
          <div class="row wrap options">
            <div class="row switch">
              <button aria-pressed={!byContent.value} onClick={() => (byContent.value = false)}>
                {t("Name")}
              </button>
              <button aria-pressed={byContent.value} onClick={() => (byContent.value = true)}>
                {t("Content")}
              </button>
            </div>
            <label class="row">
              <input
                type="checkbox"
                checked={withIgnored.value}
                onChange={() => (withIgnored.value = !withIgnored.value)}
              />
              {t("Ignored")}
            </label>
          </div>
          <Hits session={session} text={text} />
        </>
      ) : (
        <>
          {edited.length > 0 && (
            <nav class="unsaved" aria-label={t("Not saved")}>
              {edited.map((path) => (
                <a
                  key={path}
                  class="row"
                  href={fileHref(session.id, path)}
                  title={`${path} (${t("Not saved")})`}
                >
                  <span class="dot" />
                  <span class="clip">{path}</span>
                </a>
              ))}
            </nav>
          )}
          <Tree session={session} path={path} isFolder={isFolder} />
        </>
      )}
    </div>
  );
}

function Hits({ session, text }: { session: Session; text: string }): VNode {
  const inputs = [text, byContent.value, withIgnored.value, link.value];
  const [{ found, error, key }, setState] = useState<{ found?: Found; error?: string; key?: string }>({});
  useEffect(() => {
    const [stop, key] = [new AbortController(), inputs.join()];
    const run = (): void =>
      void search(session, text, stop.signal).then(
        (found) => stop.signal.aborted || setState({ found, key }),
        (error) => stop.signal.aborted || setState({ error: messageOf(error), key }),
      );
    const timer = setTimeout(run, PAUSE_MS);
    return () => (clearTimeout(timer), stop.abort());
  }, inputs);
  // The hits of an earlier text must not be there for Enter to open.
  if (key !== inputs.join()) return <small role="status">{t("Searching")}</small>;
  if (!found) return <Problem text={error} />;
  const { hits, total, skipped } = found;
  return (
    <>
      <small role="status">
        {total === 0
          ? t("Nothing was found.")
          : total > hits.length
            ? t("The first {} of {} matches", hits.length, total.toLocaleString("en"))
            : t("Matches: {}", total)}
        {skipped > 0 && ` ${t("(files not searched in full: {})", skipped)}`}
      </small>
      <div class="hits">
        {hits.map(({ path, line }, at) => (
          <>
            {line && path !== hits[at - 1]?.path && (
              <b class="clip" title={path}>
                {path}
              </b>
            )}
            <a
              class="row"
              href={fileHref(session.id, path, line?.number)}
              title={line ? `${path}:${line.number}` : path}
            >
              {line ? <small>{line.number}</small> : <span class="clip name">{baseName(path)}</span>}
              {line ? (
                marked(line.text.trim(), text)
              ) : (
                <small class="clip">{path.slice(0, Math.max(0, path.lastIndexOf("/")))}</small>
              )}
            </a>
          </>
        ))}
      </div>
    </>
  );
}

/** A line from shortly before its match, since the list is narrow. */
function marked(line: string, text: string): VNode {
  const at = line.search(new RegExp(literal(text), "i"));
  if (at < 0) return <code class="clip">{line}</code>;
  return (
    <code class="clip">
      {at > 12 ? `…${line.slice(at - 8, at)}` : line.slice(0, at)}
      <mark>{line.slice(at, at + text.length)}</mark>
      {line.slice(at + text.length)}
    </code>
  );
}

async function search(session: Session, text: string, stop: AbortSignal): Promise<Found> {
  const [scope, ignored] = [await session.scope(), withIgnored.peek()];
  stop.throwIfAborted();
  const stoppable = <T,>(call: Call<T>): Call<T> => (
    stop.addEventListener("abort", () => call.cancel()),
    call
  );
  const count = (skipped: api.Skipped[] = []): number =>
    skipped
      .filter(({ why }) => !["ignored", "symlink", "binary"].includes(why))
      .reduce((sum, it) => sum + it.total, 0);
  if (byContent.peek()) {
    const ignoreCase = text === text.toLowerCase();
    const grep = { pattern: literal(text), limit: SHOWN, maxLineChars: 200, ignoreCase, ignored };
    const { matches, total, skipped } = await stoppable(scope.call("fs.grep", grep));
    return { hits: matches, total, skipped: count(skipped) };
  }
  const glob = { pattern: globOf(text), limit: FETCHED_NAMES, ignored };
  const { paths, total, skipped } = await stoppable(scope.call("fs.glob", glob));
  const wanted = baseName(text).toLowerCase();
  const rank = (path: string): number =>
    (baseName(path).toLowerCase().startsWith(wanted) ? 0 : 1000) + baseName(path).length;
  const best = paths.toSorted((a, b) => rank(a) - rank(b)).slice(0, SHOWN);
  return { hits: best.map((path) => ({ path })), total, skipped: count(skipped) };
}

function literal(text: string): string {
  return text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&");
}

/** In either case. A space or `*` stands for anything, and the parts before a slash are of folders. */
function globOf(text: string): string {
  const part = (name: string): string =>
    `*${name}*`
      .replace(/[\\?[\]{}!]/g, "\\$&")
      .replace(/[\s*]+/g, "*")
      .replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);
  return `**/${text
    .replace(/^\.?\//, "")
    .split("/")
    .map(part)
    .join("/**/")}`;
}
