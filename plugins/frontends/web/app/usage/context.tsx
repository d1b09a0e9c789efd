// What fills a session's context window, and what the session has spent.

import type { api } from "dshd/client";
import type { VNode } from "preact";

import { call } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { useLoad } from "../ui/hooks.ts";
import { Fold, Problem } from "../ui/parts.tsx";
import { count, percent, type Phrase, t } from "../ui/text.ts";
import { Columns, Legend, Stack, Swatch, Tallies, Totals } from "./charts.tsx";

const KINDS: Record<api.ContextKind, Phrase> = {
  prompt: "System prompt",
  instructions: "Instructions files",
  skills: "List of skills",
  tools: "Tools",
  mcp: "MCP servers",
  summary: "Summary",
  user: "Your messages",
  replies: "Replies",
  reasoning: "Reasoning",
  calls: "Tool calls",
  results: "Tool results",
  images: "Images",
  other: "Notes from plugins",
};

/** The events after which the next request, or the cost, is another. */
const CHANGES = /^(step\/end|turn\/end|side\/reply|session\/settings|history\/|rewind\/)/;

const CHARTED_REQUESTS = 100;

export function Context({ session }: { session: Session }): VNode {
  const { id, log } = session;
  const changed = log.events.findLast(({ type }) => CHANGES.test(type))?.seq;
  const used = useLoad(() => session.open().then(() => call("insight.context", { session: id })), [changed]);
  const spent = useLoad(() => call("usage.read", { session: id }), [changed]);
  return (
    <div class="page charts" tabIndex={0}>
      <h2>{t("Context window")}</h2>
      <Problem text={used.error} />
      {used.value && <Window used={used.value} />}
      <Growth session={session} />
      <h2>{t("This session")}</h2>
      <Problem text={spent.error} />
      {spent.value && <Spent spent={spent.value} />}
    </div>
  );
}

function colourOf(kind: api.ContextKind): number {
  return Object.keys(KINDS).indexOf(kind);
}

function Window({ used }: { used: api.ContextUse }): VNode {
  const { model, window, tokens = 0, compactsAt, counted, parts = [], largest = [] } = used;
  const whole = Math.max(window ?? 0, tokens);
  const filled = window
    ? t("{} of {} tokens ({})", count(tokens), count(window), percent(tokens / window))
    : t("{} tokens. The window's size is not known.", count(tokens));
  const slices = parts.map(({ kind, tokens }) => ({
    label: t(KINDS[kind]),
    value: tokens,
    colour: colourOf(kind),
  }));
  return (
    <>
      <p class="row wrap spread">
        <b>{filled}</b> <span class="muted plain">{model}</span>
      </p>
      <div class="window" role="img" aria-label={filled}>
        <Stack slices={slices} whole={whole} />
        {compactsAt !== undefined && (
          <span class="limit" style={{ left: `${(100 * compactsAt) / whole}%` }} />
        )}
      </div>
      <small>
        {compactsAt !== undefined &&
          `${t("The mark is at {}, where the history is compacted.", count(compactsAt))} `}
        {counted === undefined
          ? t("All sizes are estimates.")
          : t("The provider counted {}. The parts are estimates.", count(counted))}
      </small>
      <div class="parts">
        {parts
          .filter(({ tokens }) => tokens > 0)
          .map((part) => (
            <Part key={part.kind} part={part} all={tokens} />
          ))}
      </div>
      <Fold summary={t("Largest items")}>{() => <Items items={largest} />}</Fold>
    </>
  );
}

function Part({ part: { kind, tokens, items }, all }: { part: api.ContextPart; all: number }): VNode {
  const summary = (
    <>
      <Swatch colour={colourOf(kind)} />
      <span class="clip">{t(KINDS[kind])}</span>
      <Stack whole={all} slices={[{ label: percent(tokens / all), value: tokens, colour: colourOf(kind) }]} />
      <span class="amount">{count(tokens)}</span>
    </>
  );
  if (items.length === 0) return <div class="row">{summary}</div>;
  return <Fold summary={summary}>{() => <Items items={items} />}</Fold>;
}

function Items({ items }: { items: api.ContextItem[] }): VNode {
  return (
    <ul class="items">
      {items.map(({ kind, name, tokens }) => (
        <li class="row">
          <Swatch colour={colourOf(kind)} />
          <span class="plain">{name}</span>
          <span class="amount">{count(tokens)}</span>
        </li>
      ))}
    </ul>
  );
}

/** The input of each request, as the provider counted it. */
function Growth({ session }: { session: Session }): VNode | null {
  const all = session.log.events.flatMap((event) =>
    event.type === "assistant/message" && event.data.usage?.input ? [event.data.usage] : [],
  );
  if (all.length < 2) return null;
  const [hit, missed] = [
    { label: t("From the cache"), colour: 2 },
    { label: t("New"), colour: 0 },
  ];
  const columns = all.map(({ input = 0, cached = 0 }, at) => ({
    label: String(at + 1),
    slices: [
      { ...hit, value: cached },
      { ...missed, value: input - cached },
    ],
  }));
  const [first, last] = [count(all[0]?.input ?? 0), count(all.at(-1)?.input ?? 0)];
  return (
    <>
      <h2>{t("Input of each request")}</h2>
      <Columns
        label={t("From {} tokens in the first request to {} in the last", first, last)}
        columns={columns.slice(-CHARTED_REQUESTS)}
        format={count}
      />
      <Legend slices={[hit, missed]} />
    </>
  );
}

function Spent({ spent: { total = {}, unpriced = 0, models = [] } }: { spent: api.Spending }): VNode {
  if (models.length === 0) return <p class="muted">{t("No model has replied yet.")}</p>;
  const replies = models.reduce((all, { replies }) => all + replies, 0);
  const rows = models.map(({ model, purpose, bySubagents, ...tally }) => ({
    name: [model, bySubagents && t("Subagent"), purpose && t("side request: {}", purpose)]
      .filter(Boolean)
      .join(" · "),
    tally,
    colour: 0,
  }));
  return (
    <>
      <Totals tally={{ replies, unpriced, usage: total }} />
      <Tallies heading={t("Model")} measure="tokens" rows={rows} />
    </>
  );
}
