// A tool call's card: what was asked, and what came of it.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";

import defaults from "../../../../api/src/tools/defaults.json" with { type: "json" };
import { contributed, summaryOf } from "../state/catalog.ts";
import { href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { textOf, type Tool } from "../state/transcript.ts";
import { CodeBlock, Diff, DiffSize, Json, Output } from "../ui/code.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Fold, Icon } from "../ui/parts.tsx";
import { PathLink, useFileHref, withPathLinks } from "../ui/paths.tsx";
import { duration, t } from "../ui/text.ts";
import { Pictures } from "./messages.tsx";

/** For a call that is logged without traits: by its tool's name, and under `*` for every tool. */
const DEFAULTS = defaults as Record<string, api.ToolTraits>;

type Arguments = Record<string, unknown>;

export function ToolCard({ session, tool }: { session: Session; tool: Tool }): VNode {
  const { call, result, began, ended } = tool;
  const given = useMemo(() => parse(call.arguments), [call.arguments]);
  const traits = call.traits ?? { ...DEFAULTS["*"], ...DEFAULTS[call.name] };
  const about = subject(traits, given);
  const { diff, code } = (result?.detail ?? {}) as Arguments;
  const failed = result?.error !== undefined || (typeof code === "number" && code !== 0);
  const custom = useCustomCard(session, call.name, given, result);
  const summary = (
    <>
      <b>{call.name}</b>
      <code class={`clip ${fitsHeading(about) ? "whole" : ""}`}>{about}</code>
      {typeof diff === "string" && <DiffSize text={diff} />}
      {failed && <small class="bad">{typeof code === "number" ? t("exit {}", code) : t("Failed")}</small>}
      {ended === undefined ? (
        <span class="spinner" />
      ) : (
        ended - began >= 1000 && <small>{duration(ended - began)}</small>
      )}
    </>
  );
  const open = traits.kind === "execute" || typeof diff === "string" || failed || !!custom || !!tool.output;
  return (
    <Fold
      class="tool"
      summary={summary}
      open={open}
      beside={result && <OpenFile path={texts(traits, given, "path")[0] ?? ""} line={lineOf(given, diff)} />}
    >
      {() => (
        <>
          {custom ? (
            <Markdown text={custom.markdown} />
          ) : (
            <Request traits={traits} given={given} raw={call.arguments} />
          )}
          {tool.nested?.map((inner) => (
            <ToolCard key={inner.call.id} session={session} tool={inner} />
          ))}
          {tool.subagents?.map((id) => (
            <SubagentLink key={id} id={id} />
          ))}
          {!custom && outcome(tool, traits, given, diff)}
        </>
      )}
    </Fold>
  );
}

function OpenFile({ path, line }: { path: string; line: number | undefined }): VNode | null {
  const address = useFileHref({ path, line }, true);
  return address ? (
    <a
      class="button quiet square open-file"
      href={address}
      title={t("Open {}", path)}
      aria-label={t("Open {}", path)}
    >
      <Icon name="file" />
    </a>
  ) : null;
}

/** The first line that a call changed, or read. */
function lineOf(given: Arguments | undefined, diff: unknown): number | undefined {
  const hunk = typeof diff === "string" && /^@@ \S+ \+(\d+).*\n((?: .*\n){0,9})/m.exec(diff);
  return hunk ? Number(hunk[1]) + hunk[2]!.split("\n").length - 1 : Number(given?.offset) || undefined;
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

/** The call's arguments that have this role and are strings. */
function texts({ roles = {} }: api.ToolTraits, given: Arguments | undefined, role: api.Role): string[] {
  const values = Object.keys(roles).map((name) => roles[name] === role && given?.[name]);
  return values.filter((value) => typeof value === "string");
}

/** The arguments of the heading, except code, which is shown below it. */
function headingValues({ heading = [], roles }: api.ToolTraits, given: Arguments = {}): unknown[] {
  return heading.flatMap((name) => (roles?.[name] === "code" ? [] : (given[name] ?? [])));
}

/** What a call is about, such as its command or its file. */
function subject(traits: api.ToolTraits, given?: Arguments): string {
  const values = headingValues(traits, given);
  const shown =
    values.length > 0 || traits.heading?.length === 0 ? values : texts(traits, given, "description");
  return shown.map((part) => (typeof part === "string" ? part : JSON.stringify(part))).join(" ");
}

function fitsHeading(subject: string): boolean {
  return subject.length <= 100 && !subject.includes("\n");
}

/** What the heading has no room for. */
function Request({
  traits,
  given,
  raw,
}: {
  traits: api.ToolTraits;
  given: Arguments | undefined;
  raw: string;
}): ComponentChildren {
  if (!given) return raw && <CodeBlock text={raw} />;
  const inHeading = headingValues(traits, given);
  const isShown = (command: string): boolean =>
    inHeading.includes(command) && fitsHeading(subject(traits, given));
  const blocks = [
    ...texts(traits, given, "command").map(
      (text) => !isShown(text) && <CodeBlock text={text} language="bash" />,
    ),
    ...texts(traits, given, "code").map((text) => <CodeBlock text={text} language="typescript" />),
    ...texts(traits, given, "markdown").map((text) => <Markdown text={text} />),
  ];
  if (blocks.length > 0) return blocks;
  return inHeading.length === 0 && Object.keys(given).length > 0 && <Json value={given} />;
}

function outcome(
  { result, output }: Tool,
  traits: api.ToolTraits,
  given: Arguments | undefined,
  diff: unknown,
): ComponentChildren {
  if (!result) return output && <Output text={output} />;
  if (typeof diff === "string") return <Diff text={diff} />;
  const text = textOf(result.content);
  const format = result.error === undefined ? traits.resultFormat : undefined;
  return (
    <>
      {format === "matches" ? (
        <Matches text={text} />
      ) : format === "file" ? (
        <CodeBlock text={text} language={texts(traits, given, "path")[0]?.split(".").pop()} />
      ) : (
        text && <Output text={text} hasLinks />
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
            <span>
              <PathLink path={path}>{path}</PathLink>
            </span>
          </div>
        ),
        matches.map(([, , number, line]) => (
          <div data-number={number} class="match">
            <span>
              {path ? (
                <PathLink path={path} line={Number(number)}>
                  {line}
                </PathLink>
              ) : (
                withPathLinks(line ?? "")
              )}
            </span>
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
