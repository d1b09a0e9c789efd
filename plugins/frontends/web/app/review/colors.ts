// Syntax colours for the lines of a diff.

import type { api } from "dshd/client";
import hljs from "highlight.js/lib/common";

import type { Color } from "../ui/diff.tsx";
import { baseName } from "../ui/text.ts";

/** Of one file. More would hold the page up, so its later lines are plain. */
const COLORED_CHARS = 120_000;

/** What the highlighter writes: a span's start, its end, a line's end, an escaped character, or other text. */
const PIECES = /<span class="([^"]*)">|(<\/span>)|(\n)|(&[^;]+;)|[^<\n&]+/g;

/** Each side of a hunk is read as one text, so that a comment of several lines keeps its colour. */
export function colorsOf(path: string, hunks: api.ReviewHunk[]): Map<api.ReviewLine, Color[]> {
  const [colors, language] = [new Map<api.ReviewLine, Color[]>(), baseName(path).split(".").pop()!];
  if (!hljs.getLanguage(language)) return colors;
  let left = COLORED_CHARS;
  for (const { lines } of hunks) {
    for (const side of ["old", "new"] as const) {
      if (side === "old" && lines.every((line) => line.new)) continue;
      const own = lines.filter((line) => line[side] && (left -= line.text.length + 1) > 0);
      const text = own.map((line) => line.text).join("\n");
      const found = byLine(hljs.highlight(text, { language, ignoreIllegals: true }).value);
      own.forEach((line, at) => colors.set(line, found[at] ?? []));
    }
  }
  return colors;
}

function byLine(html: string): Color[][] {
  const [lines, open]: [Color[][], string[]] = [[[]], []];
  for (const [piece, start, end, lineEnd, escaped] of html.matchAll(PIECES)) {
    const line = lines.at(-1)!;
    if (start !== undefined) open.push(start);
    else if (end) open.pop();
    else if (lineEnd) lines.push([]);
    else {
      const [last, name, length] = [line.at(-1), open.at(-1) ?? "", escaped ? 1 : piece.length];
      if (last?.[1] === name) last[0] += length;
      else line.push([(last?.[0] ?? 0) + length, name]);
    }
  }
  return lines;
}
