// A unified diff that a tool or a command wrote. The text is on show at once, and `changes` then says what its lines are.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";

import { services } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { useLoad } from "./hooks.ts";
import { t } from "./text.ts";

/** More rows would hold the page up. */
const ROWS = 400;

/** A call takes four bytes for each of these. */
const CALL_CHARS = 2_000_000;
const KEPT_ANSWERS = 1000;

/** What is invisible, or reorders other characters. A tab and an emoji's selector do no harm. */
const UNSEEN = /((?:(?!\t|\ufe0f)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])+)/gu;

const answers = new Map<string, api.AnnotatedDiff>();
let batch: { texts: Set<string>; chars: number; done: Promise<void> } | undefined;

/** All the diffs that are drawn together share a call. */
async function annotate(text: string): Promise<api.AnnotatedDiff | undefined> {
  if (!batch || batch.chars + text.length > CALL_CHARS) {
    const texts = new Set<string>();
    const send = async (): Promise<void> => {
      if (batch?.texts === texts) batch = undefined;
      const found = await call("changes.annotate", { texts: [...texts] });
      for (const old of [...answers.keys()].slice(0, -KEPT_ANSWERS)) answers.delete(old);
      [...texts].forEach((text, at) => answers.set(text, found[at]!));
    };
    batch = { texts, chars: 0, done: new Promise((resolve) => setTimeout(resolve)).then(send) };
  }
  batch.texts.add(text);
  batch.chars += text.length;
  await batch.done;
  return answers.get(text);
}

function useAnnotated(text: string): api.AnnotatedDiff | undefined {
  const canAsk = services.value.includes("changes") && text.length <= CALL_CHARS;
  const load = async (): Promise<{ text: string; diff?: api.AnnotatedDiff }> => ({
    text,
    diff: answers.get(text) ?? (canAsk ? await annotate(text) : undefined),
  });
  const { value } = useLoad(load, [text, canAsk]);
  return value?.text === text ? value.diff : answers.get(text);
}

/** `named` keeps the lines that name the files, and shows the whole text, as an approval needs. */
export function Diff({ text, named = false }: { text: string; named?: boolean }): VNode {
  const [limit, setLimit] = useState(ROWS);
  const lines = useMemo(() => text.replace(/\n$/, "").split(/\r?\n/), [text]);
  const annotated = useAnnotated(text)?.lines;
  const row = (line: string, at: number): VNode | false => {
    const { kind, number, marks } = annotated?.[at] ?? {};
    return (
      (named || kind !== "name") && (
        <div class={kind === "name" ? "meta" : kind} data-number={number}>
          <span>{painted(number === undefined ? line : line.slice(1), marks)}</span>
        </div>
      )
    );
  };
  const blocks = Array.from({ length: named ? Math.ceil((lines.length - limit) / ROWS) : 0 }, (_, at) =>
    lines.slice(limit + at * ROWS, limit + (at + 1) * ROWS),
  );
  return (
    <div class="diff">
      {lines.slice(0, limit).map(row)}
      {blocks.map((block) => (
        <div class="rest">
          <span>{block.map(spelled).join("\n")}</span>
        </div>
      ))}
      {!named && lines.length > limit && (
        <button class="quiet" onClick={() => setLimit(limit * 5)}>
          {t("{} more lines", lines.length - limit)}
        </button>
      )}
    </div>
  );
}

export function DiffSize({ text }: { text: string }): VNode | null {
  const annotated = useAnnotated(text);
  return annotated ? <Counts {...annotated} /> : null;
}

export function Counts({ added, removed }: { added: number; removed: number }): VNode {
  return (
    <span class="size">
      <span class="good">+{added}</span> <span class="bad">−{removed}</span>
    </span>
  );
}

/** The text with an escape for each character that cannot be seen. */
export function spelled(text: string): string {
  const escape = (one: string): string => (one === "\n" ? "\\n" : `\\u{${one.codePointAt(0)!.toString(16)}}`);
  return text.replace(UNSEEN, (run) => Array.from(run, escape).join(""));
}

/** The end of a run of text in a line, and its class. */
export type Color = [end: number, name: string];

/** A line with its changed words marked, and in its colours. */
export function painted(text: string, marks: number[][] = [], colors: Color[] = []): ComponentChildren {
  const parts: ComponentChildren[] = [];
  for (let [at, mark, color] = [0, 0, 0]; at < text.length;) {
    while ((marks[mark]?.[1] ?? Infinity) <= at) mark++;
    while ((colors[color]?.[0] ?? Infinity) <= at) color++;
    const [[start = Infinity, stop = Infinity] = [], [until = Infinity, name] = []] = [
      marks[mark],
      colors[color],
    ];
    const end = Math.min(text.length, until, start <= at ? stop : start);
    const part = text
      .slice(at, end)
      .split(UNSEEN)
      .map((run, index) => (index % 2 ? <span class="escape">{spelled(run)}</span> : run));
    parts.push(
      start <= at ? <mark class={name}>{part}</mark> : name ? <span class={name}>{part}</span> : part,
    );
    at = end;
  }
  return parts;
}
