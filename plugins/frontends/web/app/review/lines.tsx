// A file's hunks, unified or side by side, with its comments between the lines.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";

import { type Color, painted, spelled } from "../ui/diff.tsx";
import { t } from "../ui/text.ts";
import { colorsOf } from "./colors.ts";
import { CommentCard } from "./comments.tsx";
import { isLink, OpenLink } from "./file.tsx";
import { type Side, usePicking } from "./picking.ts";
import { Revert } from "./revert.tsx";
import { focusDiffs } from "./scroller.tsx";
import type { Changes, Comment, Loaded } from "./state.ts";

/** How many hidden lines a press shows. */
const STEP = 20;

type Line = api.ReviewLine;

interface Props {
  changes: Changes;
  comments: Comment[];
  loaded: Loaded | undefined;
  isSplit: boolean;
  isLoading: boolean;
}

export function Lines({ changes, comments, loaded, isSplit, isLoading }: Props): VNode {
  const { hunks = [], hidden, more = 0 } = loaded?.diff ?? {};
  const all = useMemo(() => hunks.flatMap(({ lines }) => lines), [loaded?.diff.hunks]);
  const colors = useMemo(() => colorsOf(loaded?.file.path ?? "", hunks), [all]);
  const { picked, focused, handlers } = usePicking(changes, loaded?.file.path ?? "", all);

  const covered = new Map(comments.map((comment) => [comment, loaded ? linesOf(comment, loaded, all) : []]));
  const selected = new Set([...picked, ...[...covered.values()].flat()]);
  const after = Map.groupBy(comments, (comment) => covered.get(comment)!.at(-1));
  const cards = (line: Line | undefined): VNode[] =>
    (after.get(line) ?? []).map((comment) => {
      const isLoose = !line && comment.lines.length > 0;
      const at = loaded?.comments.indexOf(comment.id) ?? -1;
      const isOutdated = isLoose && loaded?.diff.quotes[at] === null;
      return (
        <CommentCard key={comment.id} {...{ changes, comment, isOutdated }} lines={covered.get(comment)!} />
      );
    });

  // One flat list with stable keys, so that a newer diff keeps the elements of what has not changed.
  const [rows, indexes, keys] = [
    isLoading ? [] : cards(undefined),
    new Map(all.map((it, at) => [it, at])),
    keysOf(all),
  ];
  for (const hunk of hunks) {
    const first = hunk.lines.find((line) => !line.old || !line.new) ?? hunk.lines[0]!;
    rows.push(<HunkBar key={`@${keys.get(first)}`} {...{ changes, hunk }} loaded={loaded!} />);
    for (const pair of isSplit ? paired(hunk.lines) : hunk.lines.map((line) => [line])) {
      const key = keys.get((pair[0] ?? pair[1])!)!;
      const cells = pair.map((line, column) => {
        const [at, side] = [
          line && indexes.get(line)!,
          isSplit ? (["old", "new"] as const)[column] : undefined,
        ];
        const isStop = at === Math.min(focused, all.length - 1) && (side !== "old" || !line?.new);
        return line ? (
          cell(line, at!, side, { isStop, isSelected: selected.has(line), colors: colors.get(line) })
        ) : (
          <div class="cell none" />
        );
      });
      rows.push(
        <div key={key} class="line" data-line={key}>
          {cells}
        </div>,
        ...[...new Set(pair)].flatMap((line) => (line ? cards(line) : [])),
      );
    }
  }
  const state = loaded && changes.stateOf(loaded.file.path);
  const showMore = (): void => {
    const added = Math.min(2 * all.length, 5000);
    if (more <= added) focusDiffs();
    state!.maxLines.value += added;
  };
  const digits = String(
    Math.max(...all.slice(-8).flatMap((line) => [line.old ?? 0, line.new ?? 0]), 10),
  ).length;
  return (
    <div class={`review-lines ${isSplit ? "two" : ""}`} style={{ "--digits": digits }} {...handlers}>
      {rows}
      {isLoading && <span class="spinner" role="img" aria-label={t("Loading")} />}
      {hidden && hunks.length > 0 && (
        <div class="hunk-bar">
          <Expand changes={changes} path={loaded!.file.path} hidden={hidden} isLast />
        </div>
      )}
      {state && more > 0 && (
        <div class="hunk-bar">
          <button class="quiet" data-repeats onClick={showMore}>
            {t("Show more: {} lines are left out", more)}
          </button>
        </div>
      )}
    </div>
  );
}

interface Look {
  /** Tab stops at one line of a file. The arrow keys go on from there. */
  isStop: boolean;
  isSelected: boolean;
  colors: Color[] | undefined;
}

function cell(line: Line, at: number, side: Side | undefined, { isStop, isSelected, colors }: Look): VNode {
  const kind = !line.old ? "added" : !line.new ? "removed" : "";
  const label = line.new ? t("Comment on line {}", line.new) : t("Comment on removed line {}", line.old!);
  return (
    <div class={`cell ${kind} ${isSelected ? "selected" : ""}`} data-at={at} data-side={side}>
      <button class="number" data-repeats tabIndex={isStop ? 0 : -1} aria-label={label}>
        {side !== "new" && <span data-number={line.old} />}
        {side !== "old" && <span data-number={line.new} />}
      </button>
      <span class="sign">{!line.old ? "+" : !line.new ? "−" : ""}</span>
      <Code line={line} colors={colors} />
    </div>
  );
}

/** In characters. A deeper line would have no room on a phone. */
const MOST_HANG = 12;

/** The file is drawn again for each letter of a comment, and its code need not be. */
function Code({ line, colors }: { line: Line; colors: Color[] | undefined }): VNode {
  const text = useMemo(() => <span>{painted(line.text, line.marks, colors)}</span>, [line]);
  // A wrapped line goes on under its own start, so the code keeps its shape. A negative indent would move tab stops.
  const hang = line.text.includes("\t") ? 0 : Math.min(line.text.search(/[^ ]|$/), MOST_HANG);
  return (
    <code style={hang > 0 ? { paddingLeft: `${hang}ch`, textIndent: `-${hang}ch` } : undefined}>
      {text}
      {line.cut && <small>{t("{} more bytes are left out", line.cut)}</small>}
      {line.end && <small>{line.end === "crlf" ? "CRLF" : t("No newline at the end")}</small>}
    </code>
  );
}

/** The old side seldom changes, so its numbers name the lines. An added line goes by its text. */
function keysOf(lines: Line[]): Map<Line, string> {
  const counts = new Map<string, number>();
  return new Map(
    lines.map((line) => {
      if (line.old) return [line, String(line.old)];
      const start = line.text.slice(0, 80);
      counts.set(start, (counts.get(start) ?? 0) + 1);
      return [line, `+${counts.get(start)} ${start}`];
    }),
  );
}

/** Removed lines on the left, across from the added ones that follow them. */
function paired(lines: Line[]): (Line | undefined)[][] {
  const rows: (Line | undefined)[][] = [];
  let free = 0;
  for (const line of lines) {
    if (line.old && line.new) free = rows.push([line, line]);
    else if (line.old) rows.push([line, undefined]);
    else (rows[free++] ??= [undefined, undefined])[1] = line;
  }
  return rows;
}

/** The lines on show that a comment is about. Until the service has looked for them, they are where they were. */
function linesOf({ id, lines }: Comment, { comments, diff }: Loaded, all: Line[]): Line[] {
  const isQuoted = (line: Line): boolean =>
    lines.some(({ old, new: now, text }) => old === line.old && now === line.new && text === line.text);
  const place = diff.quotes[comments.indexOf(id)];
  if (!place) return place === null ? [] : all.filter(isQuoted);
  const { from, count } = place.lines;
  const has = (number = 0): boolean => number >= from && number < from + count;
  return all.filter((line) => (place.isOld ? has(line.old) : line.new ? has(line.new) : isQuoted(line)));
}

function HunkBar({
  changes,
  loaded,
  hunk,
}: {
  changes: Changes;
  loaded: Loaded;
  hunk: api.ReviewHunk;
}): VNode | null {
  const { file, diff } = loaded;
  const isPart = hunk.range && file.old && file.new && !isLink(file);
  if (!isPart && !hunk.hidden) return null;
  return (
    <div class="hunk-bar">
      {hunk.hidden && <Expand changes={changes} path={file.path} hidden={hunk.hidden} />}
      <code class="clip">{spelled(hunk.heading ?? "")}</code>
      {isPart && <OpenLink changes={changes} path={file.path} line={hunk.range!.new.from} />}
      {isPart && <Revert {...{ changes, file, diff, hunk }} />}
    </div>
  );
}

interface ExpandProps {
  changes: Changes;
  path: string;
  hidden: api.LineSpan;
  isLast?: boolean;
}

/** Shows hidden lines, at each end of the gap that has a hunk. */
function Expand({ changes, path, hidden: { from, count }, isLast }: ExpandProps): VNode {
  const { context } = changes.stateOf(path);
  const [start, end] = [
    { from, count: STEP },
    { from: Math.max(from, from + count - STEP), count: STEP },
  ];
  const spans = isLast ? [start] : from === 1 ? [end] : [start, end];
  const show = (): void => {
    // This button goes with the last of its lines.
    if (count <= STEP * spans.length) focusDiffs();
    context.value = [...context.value, ...spans.map((span) => ({ ...span, count: Math.min(STEP, count) }))];
  };
  return (
    <button class="quiet expand" data-repeats title={t("Show more lines")} onClick={show}>
      <span aria-hidden="true">↕</span> {count === 1 ? t("1 unchanged line") : t("{} unchanged lines", count)}
    </button>
  );
}
