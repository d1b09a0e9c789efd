// The review: what a turn, the session or the branch changed.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { entries, services } from "../state/catalog.ts";
import { link } from "../state/daemon.ts";
import { remembered } from "../state/preferences.ts";
import { href, route } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { Counts, spelled } from "../ui/diff.tsx";
import { Icon, IconButton, Problem, ticked } from "../ui/parts.tsx";
import { asked, t } from "../ui/text.ts";
import { CommentsBar } from "./comments.tsx";
import { CommitButton } from "./commit.tsx";
import { FileList } from "./list.tsx";
import { RevertsBar } from "./revert.tsx";
import { focusDiffs, Scroller, scrollToFile, slotOf } from "./scroller.tsx";
import { spanOf, SpanPicker } from "./span.tsx";
import { Changes } from "./state.ts";

/** A narrower pane has no room for the list beside the diffs, nor for two sides. */
const WIDE_PIXELS = 680;

/** The events after which files may have changed. */
const CHANGING = new Set(["tool/result", "turn/end", "shell/ran", "rewind/from", "input/queued"]);

const prefersSplit = remembered("review-split", false);
const prefersList = remembered("review-list", true);

/** What a session showed last. The tab leads back there, to the same filter, folds and place. */
const lastShown = new WeakMap<Session, Changes>();

export function Review({ session }: { session: Session }): VNode {
  const { parent, events } = session.log;
  const given = route.value[2] === "review" ? route.value.slice(3) : [];
  const [last, span] = [lastShown.get(session), spanOf(given)];
  const isLast = last && (given.length === 0 || JSON.stringify(last.span) === JSON.stringify(span));
  const changes = isLast ? last : new Changes(session, span);
  lastShown.set(session, changes);
  const version = events.findLast(({ type }) => CHANGING.has(type))?.seq;
  // The log changes with each word of a reply, and the pane need not.
  const pane = useMemo(() => <Pane changes={changes} version={version} />, [changes, version]);
  if (parent)
    return (
      <div class="review-empty">
        <p>{t("A subagent's changes are part of those of the session that started it.")}</p>
        <a href={href("session", parent, "review", "session")}>{t("Review them there")}</a>
      </div>
    );
  if (entries.value.length > 0 && !["changes", "rewind"].every((name) => services.value.includes(name)))
    return (
      <div class="review-empty">
        <p>{ticked(t("The review needs the plugins `changes` and `rewind`."))}</p>
        <a href={href("settings", "plugins")}>{t("Plugins")}</a>
      </div>
    );
  return pane;
}

function Pane({ changes, version }: { changes: Changes; version: number | undefined }): VNode {
  const pane = useRef<HTMLDivElement>(null);
  const [isWide, setWide] = useState(true);
  const [isListOver, setListOver] = useState(false);
  const { filter } = changes;
  useLayoutEffect(() => {
    const measure = (): void => setWide(pane.current!.clientWidth >= WIDE_PIXELS);
    const observer = new ResizeObserver(measure);
    // The width decides the lines' heights, so it has to be known before the view returns to its place.
    measure();
    observer.observe(pane.current!);
    return () => observer.disconnect();
  }, []);
  const refresh = (): void => void (link.peek() === "online" && changes.refresh());
  useEffect(refresh, [changes, version, link.value]);
  useEffect(() => {
    addEventListener("focus", refresh);
    return () => removeEventListener("focus", refresh);
  }, [changes]);

  const [list, problem] = [changes.list.value, changes.problem.value];
  const all = list?.files ?? [];
  const files = useMemo(() => {
    const words = filter.value.toLowerCase().split(/\s+/);
    return all.filter(({ path, oldPath = "" }) =>
      words.every((word) => `${path} ${oldPath}`.toLowerCase().includes(word)),
    );
  }, [list, filter.value]);
  // Who follows a link here by keyboard goes on in the diffs. After a click, typing still goes to the message.
  useEffect(() => {
    if (list && document.activeElement?.matches(".chat a:focus-visible, body:not(:has(.chat))")) focusDiffs();
  }, [changes, !list]);
  const showsList = all.length > 0 && (isWide ? prefersList.value : isListOver);
  const step = (by: number): void => {
    const file = files[files.findIndex(({ path }) => path === changes.current.peek()) + by];
    if (file) scrollToFile(file.path);
  };
  const pick = (path: string): void => {
    setListOver(false);
    scrollToFile(path);
    setTimeout(focusDiffs);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    // One Esc too many after a comment must not stop the turn.
    if (event.key === "Escape") event.stopPropagation();
    const isTaken = (event.target as Element).closest("textarea, select, input:not([type=checkbox]), dialog");
    if (isTaken || event.ctrlKey || event.metaKey || event.altKey || !["j", "k", "v"].includes(event.key))
      return;
    event.preventDefault();
    focusDiffs();
    if (event.key !== "v") step(event.key === "j" ? 1 : -1);
    else if (!event.repeat)
      slotOf(changes.current.peek() ?? "")
        ?.querySelector<HTMLElement>(".viewed input")
        ?.click();
  };
  return (
    <div ref={pane} class={`review ${isWide ? "wide" : ""}`} onKeyDown={onKeyDown}>
      <div class="review-tools">
        <button
          class="quiet square"
          title={t("Changed files")}
          aria-label={t("Changed files")}
          aria-expanded={showsList}
          onClick={() => (isWide ? (prefersList.value = !showsList) : setListOver(!showsList))}
        >
          <Icon name="list" />
        </button>
        <SpanPicker changes={changes} version={version} />
        <Totals changes={changes} shown={files.length} />
        <span class="steps">
          {([-1, 1] as const).map((by) => {
            const [label, key] = by < 0 ? [t("Previous file"), "k"] : [t("Next file"), "j"];
            return (
              <button
                class="quiet square"
                data-repeats
                title={`${label} (${key})`}
                aria-label={label}
                aria-keyshortcuts={key}
                onClick={() => step(by)}
              >
                <Icon name={by < 0 ? "send" : "down"} />
              </button>
            );
          })}
          {isWide && (
            <button
              class="quiet square"
              data-repeats
              title={t("Side by side")}
              aria-label={t("Side by side")}
              aria-pressed={prefersSplit.value}
              onClick={() => (prefersSplit.value = !prefersSplit.value)}
            >
              <Icon name="columns" />
            </button>
          )}
          <IconButton icon="refresh" label={t("Look for changes")} onClick={refresh} />
        </span>
        <CommitButton session={changes.session} onDone={refresh} />
      </div>
      <Problem text={problem} />
      <div class="review-body">
        {showsList && <FileList {...{ changes, files, filter }} onPick={pick} />}
        <div class="review-main" inert={showsList && !isWide}>
          {files.length > 0 ? (
            <Scroller
              key={JSON.stringify(changes.span)}
              {...{ changes, files }}
              isSplit={isWide && prefersSplit.value}
            />
          ) : (
            <div class="review-empty" tabIndex={-1}>
              {list ? (
                <p role="status">
                  {all.length > 0 ? t("No file matches the filter.") : whyEmpty(changes.span, list)}
                </p>
              ) : (
                !problem && <span class="spinner" role="img" aria-label={t("Loading")} />
              )}
              {list && changes.span.kind === "branch" && !list.base && (
                <a href={href("session", changes.session.id, "review", "session")}>
                  {t("Review this session's changes")}
                </a>
              )}
            </div>
          )}
        </div>
      </div>
      {list && <Notes list={list} span={changes.span} />}
      <RevertsBar changes={changes} />
      <CommentsBar changes={changes} />
    </div>
  );
}

function Totals({ changes, shown }: { changes: Changes; shown: number }): VNode {
  const files = changes.list.value?.files ?? [];
  const sum = (part: "added" | "removed"): number => files.reduce((sum, file) => sum + (file[part] ?? 0), 0);
  // Few files lack counts after a revert, and they soon get them. After a very large change, many do.
  const late = files
    .filter((file) => file.added === undefined && !file.withheld)
    .map((file) => changes.countsOf(file));
  const [added, removed] = (["added", "removed"] as const).map((part) =>
    late.reduce((sum, counts) => sum + (counts?.[part] ?? 0), sum(part)),
  );
  const viewed = files.filter((file) => changes.isViewed(file)).length;
  const count =
    shown < files.length
      ? t("{} of {} files", shown, files.length)
      : files.length === 1
        ? t("1 file")
        : t("{} files", files.length);
  return (
    <span class="totals">
      {files.length > 0 && (
        <>
          <span role="status">{count}</span> <Counts added={added!} removed={removed!} />
          {late.includes(undefined) && <small>{t("or more")}</small>}
          {viewed > 0 && <small>{t("{} viewed", viewed)}</small>}
        </>
      )}
    </span>
  );
}

function whyEmpty(span: api.ReviewSpan, { base, commit, unsavedCount }: api.ReviewList): string {
  if (span.kind !== "branch")
    return unsavedCount
      ? t("Only files that cannot be compared were changed.")
      : t(
          "There is no change to show. Files that git ignores are not compared, and what you reverted is left out.",
        );
  if (!base) return t("This folder is in no git repository.");
  if (!commit) return t("This repository has no commit and no files yet.");
  return t("No file differs from {}. Files that git ignores are not compared.", spelled(base));
}

/** What the diff lacks. It is below the diffs, so a new note moves nothing. */
function Notes({ list, span }: { list: api.ReviewList; span: api.ReviewSpan }): VNode | null {
  const { unsaved = [], unsavedCount = 0, notes = [], files = [] } = list;
  const names = [
    ...unsaved.map(spelled),
    ...(unsavedCount > unsaved.length ? [t("{} more", unsavedCount - unsaved.length)] : []),
  ];
  const all = [
    span.kind === "branch" &&
      !list.commit &&
      files.length > 0 &&
      t("There is no commit yet, so every file is new."),
    names.length > 0 && t("Changed, but ignored or too large, so not compared: {}", names.join(", ")),
    ...notes.map((note) => spelled(asked(note))),
  ].filter(Boolean);
  if (all.length === 0) return null;
  return (
    <div class="review-bar notes" role="note" tabIndex={0}>
      {all.map((note) => (
        <p class="plain">{note}</p>
      ))}
    </div>
  );
}
