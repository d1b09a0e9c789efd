// A tool call's card: what was asked, and what came of it.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";

import { contributed, summaryOf } from "../state/catalog.ts";
import { href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { textOf, type Tool } from "../state/transcript.ts";
import { CodeBlock, Diff, DiffSize, Json, Output } from "../ui/code.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Fold } from "../ui/parts.tsx";
import { duration, t } from "../ui/text.ts";
import { Pictures } from "./messages.tsx";

/** The arguments that say what a call is about. A command is shown itself, never its description. */
const SUBJECTS = ["command", "operation", "pattern", "file_path", "path", "url", "queries", "name"];

/** Long arguments that are shown whole above the result, and as what. */
const TEXTS = { code: "typescript", script: "typescript", plan: "markdown", prompt: "markdown" };

/** Tools whose card starts open, besides those that change a file. */
const TELLING = new Set(["bash", "run_code", "workflow", "subagent", "subagent_fork"]);

type Arguments = Record<string, unknown>;

export function ToolCard({ session, tool }: { session: Session; tool: Tool }): VNode {
  const { call, result, began, ended } = tool;
  const given = useMemo(() => parse(call.arguments), [call.arguments]);
  const { diff, code } = (result?.detail ?? {}) as Arguments;
  const failed = result?.error !== undefined || (typeof code === "number" && code !== 0);
  const custom = useCustomCard(session, call.name, given, result);
  const summary = (
    <>
      <b>{call.name}</b>
      <code class={`clip ${fitsHeading(subject(given)) ? "whole" : ""}`}>{subject(given)}</code>
      {typeof diff === "string" && <DiffSize text={diff} />}
      {failed && <small class="bad">{typeof code === "number" ? t("exit {}", code) : t("Failed")}</small>}
      {ended === undefined ? (
        <span class="spinner" />
      ) : (
        ended - began >= 1000 && <small>{duration(ended - began)}</small>
      )}
    </>
  );
  const open = TELLING.has(call.name) || typeof diff === "string" || failed || !!custom || !!tool.output;
  return (
    <Fold class="tool" summary={summary} open={open}>
      {() => (
        <>
          {custom ? <Markdown text={custom.markdown} /> : <Request given={given} raw={call.arguments} />}
          {tool.nested?.map((inner) => (
            <ToolCard key={inner.call.id} session={session} tool={inner} />
          ))}
          {tool.subagents?.map((id) => (
            <SubagentLink key={id} id={id} />
          ))}
          {!custom && outcome(tool, given, diff)}
        </>
      )}
    </Fold>
  );
}

/** The view of a plugin that has a card for the tool. Without one, or if it fails, the plain card is shown. */
function useCustomCard(
  session: Session,
  name: string,
  given?: Arguments,
  result?: api.ToolResult,
): api.View | undefined {
  const offered = contributed("cards").split(",").includes(name);
  const draw = async (result: api.ToolResult): Promise<api.View> =>
    await (await session.scope()).invoke("cards", name, { arguments: given, result });
  return useLoad(() => (offered && result ? draw(result) : undefined), [offered, result]).value;
}

function parse(text: string): Arguments | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null ? (value as Arguments) : undefined;
  } catch {
    return undefined;
  }
}

function subject(given: Arguments = {}): string {
  const telling = SUBJECTS.flatMap((name) => given[name] ?? []);
  const shown = telling.length > 0 ? telling : [given.description ?? ""];
  return shown.map((part) => (typeof part === "string" ? part : JSON.stringify(part))).join(" ");
}

function fitsHeading(subject: string): boolean {
  return subject.length <= 100 && !subject.includes("\n");
}

/** What the heading has no room for. */
function Request({ given, raw }: { given: Arguments | undefined; raw: string }): ComponentChildren {
  if (!given) return raw && <CodeBlock text={raw} />;
  const { command } = given;
  if (typeof command === "string")
    return !fitsHeading(subject(given)) && <CodeBlock text={command} language="bash" />;
  for (const [name, language] of Object.entries(TEXTS)) {
    const text = given[name];
    if (typeof text === "string")
      return language === "markdown" ? (
        <Markdown text={text} />
      ) : (
        <CodeBlock text={text} language={language} />
      );
  }
  return !SUBJECTS.some((name) => name in given) && Object.keys(given).length > 0 && <Json value={given} />;
}

function outcome(
  { call, result, output }: Tool,
  given: Arguments | undefined,
  diff: unknown,
): ComponentChildren {
  if (!result) return output && <Output text={output} />;
  if (typeof diff === "string") return <Diff text={diff} />;
  const text = textOf(result.content);
  const isSound = result.error === undefined;
  return (
    <>
      {isSound && call.name === "grep" ? (
        <Matches text={text} />
      ) : isSound && call.name === "read" ? (
        <CodeBlock text={text} language={String(given?.file_path).split(".").pop()} />
      ) : (
        text && <Output text={text} />
      )}
      <Pictures content={result.content} />
    </>
  );
}

/** Lines of `path:number:text`, by file. */
function Matches({ text }: { text: string }): VNode {
  const lines = text
    .split("\n")
    .map((line) => /^(.+?):(\d+): ?(.*)$/.exec(line) ?? [line, "", undefined, line]);
  return (
    <div class="diff">
      {[...Map.groupBy(lines, ([, path]) => path)].map(([path, matches]) => [
        path && (
          <div class="hunk">
            <span>{path}</span>
          </div>
        ),
        matches.map(([, , number, line]) => (
          <div data-number={number}>
            <span>{line}</span>
          </div>
        )),
      ])}
    </div>
  );
}

function SubagentLink({ id }: { id: string }): VNode {
  return (
    <a class="clip subagent" href={href("session", id)}>
      {t("Subagent")} › {summaryOf(id)?.title ?? id}
    </a>
  );
}
