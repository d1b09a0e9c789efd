// Code, diffs and what programs print.

import hljs from "highlight.js/lib/common";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";

import { Copy } from "./parts.tsx";
import { withPathLinks } from "./paths.tsx";
import { t } from "./text.ts";

/** Past these sizes, colours and rows would hold the page up. */
const HIGHLIGHTED_CHARS = 30_000;
const DIFF_LINES = 400;

// eslint-disable-next-line no-control-regex
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export function CodeBlock({ text, language = "" }: { text: string; language?: string | undefined }): VNode {
  // The highlighter escapes the text, and adds nothing but spans.
  const html = useMemo(() => {
    const can = text.length <= HIGHLIGHTED_CHARS && hljs.getLanguage(language);
    return can ? hljs.highlight(text, { language, ignoreIllegals: true }).value : undefined;
  }, [text, language]);
  return (
    <div class="code">
      <pre tabIndex={0}>
        {html === undefined ? text : <code dangerouslySetInnerHTML={{ __html: html }} />}
      </pre>
      <Copy text={text} />
    </div>
  );
}

export function Json({ value }: { value: unknown }): VNode {
  return <CodeBlock text={JSON.stringify(value, null, 2)} language="json" />;
}

/** A program's output, without its escapes, and each line as its last carriage return left it. */
export function Output({ text, hasLinks }: { text: string; hasLinks?: boolean }): VNode {
  const lines = text.replace(ESCAPES, "").trimEnd().split(/\r*\n/);
  const shown = lines.map((line) => line.slice(line.lastIndexOf("\r") + 1)).join("\n");
  return (
    <div class="output">
      <pre>{hasLinks ? withPathLinks(shown) : shown}</pre>
    </div>
  );
}

interface DiffLine {
  kind: "meta" | "hunk" | "added" | "removed" | "same";
  number?: number;
  text: string;
}

/** A hunk's header says how long it is, which tells a removed `-- comment` from a file's name. */
function parseDiff(diff: string): DiffLine[] {
  let [before, after, beforeLeft, afterLeft] = [0, 0, 0, 0];
  return diff
    .replace(/\n$/, "")
    .split("\n")
    .map((line): DiffLine => {
      const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
      if (hunk) {
        [before, beforeLeft, after, afterLeft] = [+hunk[1]!, +(hunk[2] ?? 1), +hunk[3]!, +(hunk[4] ?? 1)];
        return { kind: "hunk", text: line };
      }
      if (beforeLeft + afterLeft <= 0 || line.startsWith("\\")) return { kind: "meta", text: line };
      const [kind, text] = [
        line[0] === "+" ? "added" : line[0] === "-" ? "removed" : "same",
        line.slice(1),
      ] as const;
      const number = kind === "removed" ? before : after;
      if (kind !== "added") [before, beforeLeft] = [before + 1, beforeLeft - 1];
      if (kind !== "removed") [after, afterLeft] = [after + 1, afterLeft - 1];
      return { kind, number, text };
    });
}

/** `named` keeps the lines that name the files. */
export function Diff({ text, named = false }: { text: string; named?: boolean }): VNode {
  const [limit, setLimit] = useState(DIFF_LINES);
  const isName = ({ kind, text }: DiffLine): boolean =>
    kind === "meta" && /^(---|\+\+\+|diff|index) /.test(text);
  const lines = useMemo(() => parseDiff(text).filter((line) => named || !isName(line)), [text, named]);
  return (
    <div class="diff">
      {lines.slice(0, limit).map(({ kind, number, text }) => (
        <div class={kind} data-number={number}>
          <span>{text}</span>
        </div>
      ))}
      {lines.length > limit && (
        <button class="quiet" onClick={() => setLimit(limit * 5)}>
          {t("{} more lines", lines.length - limit)}
        </button>
      )}
    </div>
  );
}

export function DiffSize({ text }: { text: string }): VNode {
  const lines = useMemo(() => parseDiff(text), [text]);
  const size = (wanted: string): number => lines.filter(({ kind }) => kind === wanted).length;
  return (
    <span class="size">
      <span class="good">+{size("added")}</span> <span class="bad">−{size("removed")}</span>
    </span>
  );
}
