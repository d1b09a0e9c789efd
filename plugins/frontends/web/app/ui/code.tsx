// Code, and what programs print.

import hljs from "highlight.js/lib/common";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";

import { Copy } from "./parts.tsx";
import { withPathLinks } from "./paths.tsx";

export { Diff, DiffSize } from "./diff.tsx";

/** Past this size, colours would hold the page up. */
const HIGHLIGHTED_CHARS = 30_000;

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
    <div class="output" tabIndex={0}>
      <pre>{hasLinks ? withPathLinks(shown) : shown}</pre>
    </div>
  );
}
