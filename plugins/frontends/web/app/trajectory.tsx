// The log as it is: a timeline, each event's payload, and the request of any step.

import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { call } from "./state/daemon.ts";
import type { Session } from "./state/session.ts";
import { type Event, textOf } from "./state/transcript.ts";
import { Json } from "./ui/code.tsx";
import { useLoad } from "./ui/hooks.ts";
import { Copy, Fold, IconButton, Problem } from "./ui/parts.tsx";
import { duration, t } from "./ui/text.ts";

/** In pixels, as in the style sheet. Only the rows in view are drawn. */
const ROW = 28;
/** The timeline has at most this many bars: the newest, or those around the chosen event. */
const BARS = 400;

/** A longer body, as one with images, is shown up to here. Copying takes all of it. */
const BODY_CHARS = 200_000;

type Lane = "input" | "model" | "tools";

interface Row {
  event: Event;
  step: number;
  lane?: Lane;
  /** Until the event that answers it. */
  ms?: number;
}

export function Trajectory({ session }: { session: Session }): VNode {
  const { events } = session.log;
  const all = useMemo(() => measure(events), [events.length]);
  const [filter, setFilter] = useState("");
  const rows = useMemo(
    () => all.filter(({ event }) => !filter || `${event.type} ${gist(event)}`.includes(filter)),
    [all, filter],
  );
  const [seq, setSeq] = useState<number>();
  const [top, setTop] = useState(0);
  const list = useRef<HTMLDivElement>(null);
  const chosen = seq === undefined ? undefined : all[seq];
  const index = rows.findIndex((row) => row === chosen);

  useLayoutEffect(() => {
    const element = list.current!;
    if (index >= 0)
      element.scrollTop = Math.min(
        index * ROW,
        Math.max(element.scrollTop, (index + 1) * ROW - element.clientHeight),
      );
  }, [index]);
  const onKeyDown = (event: KeyboardEvent): void => {
    const next = !event.altKey && rows[index + ({ ArrowDown: 1, ArrowUp: -1 }[event.key] ?? NaN)];
    if (!next) return;
    event.preventDefault();
    setSeq(next.event.seq);
  };

  const first = Math.max(0, Math.floor(top / ROW) - 10);
  return (
    <div class="split">
      <section class="trajectory">
        <Timeline rows={all} chosen={chosen} onPick={setSeq} />
        <input
          type="search"
          placeholder={t("Filter events")}
          value={filter}
          onInput={(e) => setFilter(e.currentTarget.value)}
        />
        <div
          ref={list}
          class="events"
          role="listbox"
          tabindex={0}
          aria-label={t("Events")}
          onKeyDown={onKeyDown}
          onScroll={(e) => setTop(e.currentTarget.scrollTop)}
        >
          <div style={{ height: `${rows.length * ROW}px`, paddingTop: `${first * ROW}px` }}>
            {rows.slice(first, first + 20 + innerHeight / ROW).map(({ event, lane, ms }) => (
              <div
                key={event.seq}
                class="row"
                role="option"
                aria-selected={event.seq === seq}
                onClick={() => setSeq(event.seq)}
              >
                <small>{event.seq}</small>
                <code class={lane}>{event.type}</code>
                <span class="clip">{gist(event).slice(0, 200)}</span>
                <small>{ms !== undefined && duration(ms)}</small>
              </div>
            ))}
          </div>
        </div>
      </section>
      {chosen && <Details key={seq} session={session} row={chosen} onClose={() => setSeq(undefined)} />}
    </div>
  );
}

/** Pairs each event that begins something with the one that ends it. */
function measure(events: Event[]): Row[] {
  const open = new Map<string, Row>();
  let step = 0;
  return events.map((event) => {
    if (event.type === "step/start") step = event.data.step;
    const row: Row = { event, step };
    const begin = (name: string, lane?: Lane): void => void open.set(name, Object.assign(row, { lane }));
    const end = (name: string): void => {
      const began = open.get(name);
      if (began) began.ms = event.time - began.event.time;
      open.delete(name);
    };
    const { type, data } = event;
    if (type === "user/message") row.lane = "input";
    else if (type === "turn/start" || type === "step/start") begin(type);
    else if (type === "turn/end" || type === "step/end") end(type.replace("end", "start"));
    else if (type === "request/start" && !data.purpose) begin("request", "model");
    else if (type === "assistant/message" || (type === "request/failed" && !data.purpose)) end("request");
    else if (type === "tool/call") begin(`call ${data.id}`, "tools");
    else if (type === "tool/result") end(`call ${data.id}`);
    else if (type === "nested/call") begin(`call ${data.call.id}`, "tools");
    else if (type === "nested/result") end(`call ${data.result.id}`);
    return row;
  });
}

function gist({ type, data }: Event): string {
  if (type === "tool/call") return `${data.name} ${data.arguments}`;
  if (type === "request/header") return data.header.model;
  const hasContent = type === "user/message" || type === "assistant/message" || type === "tool/result";
  return hasContent || type === "input/queued" ? textOf(data.content) : JSON.stringify(data);
}

/** The time between turns is left out, or a night's pause would flatten all else. */
function Timeline({
  rows,
  chosen,
  onPick,
}: {
  rows: Row[];
  chosen?: Row | undefined;
  onPick: (seq: number) => void;
}): VNode {
  const bars = useMemo(() => {
    let [paused, ended] = [0, 0];
    return rows.flatMap((row) => {
      if (row.event.type === "turn/end") ended = row.event.time;
      if (row.event.type === "turn/start" && ended) paused += row.event.time - ended;
      return row.lane ? [{ ...row, start: row.event.time - paused }] : [];
    });
  }, [rows]);
  const near = chosen ? bars.findLastIndex(({ event }) => event.seq <= chosen.event.seq) : bars.length;
  const shown = bars.slice(Math.max(0, Math.min(near - BARS / 2, bars.length - BARS))).slice(0, BARS);
  const origin = shown[0]?.start ?? 0;
  const length = Math.max(1, ...shown.map(({ start, ms = 0 }) => start + ms - origin));
  const lanes = { input: t("Input"), model: t("Model"), tools: t("Tools") };
  return (
    <div class="timeline">
      {Object.entries(lanes).map(([name, label]) => [
        <small>{label}</small>,
        <div class="lane">
          {shown
            .filter(({ lane }) => lane === name)
            .map(({ event, start, ms = 0 }) => (
              <button
                key={event.seq}
                class={name}
                tabindex={-1}
                aria-pressed={event === chosen?.event}
                title={`${event.type} ${duration(ms)}`}
                style={{ left: `${(99.5 * (start - origin)) / length}%`, width: `${(99.5 * ms) / length}%` }}
                onClick={() => onPick(event.seq)}
              />
            ))}
        </div>,
      ])}
      <small class="length">{duration(length)}</small>
    </div>
  );
}

function Details({
  session,
  row: { event, step, ms },
  onClose,
}: {
  session: Session;
  row: Row;
  onClose: () => void;
}): VNode {
  return (
    <aside class="details">
      <div class="row spread">
        <h2>{event.type}</h2>
        <IconButton icon="close" label={t("Close")} onClick={onClose} />
      </div>
      <p class="muted">
        {new Date(event.time).toLocaleString()}
        {ms !== undefined && ` · ${duration(ms)}`}
      </p>
      <Json value={event.data} />
      {step > 0 && (
        <>
          <Fold summary={t("The request of step {}", step)}>
            {() => <Request session={session.id} step={step} />}
          </Fold>
          <Fold summary={t("The HTTP body of step {}", step)}>
            {() => <Wire session={session.id} step={step} />}
          </Fold>
        </>
      )}
    </aside>
  );
}

function Request({ session, step }: { session: string; step: number }): VNode {
  const { value, error } = useLoad(() => call("sessions.request", { session, step }), [session, step]);
  if (!value) return <Problem text={error} />;
  const { system, tools, ...sampling } = value.header;
  return (
    <>
      <div class="row spread">
        <small class="clip">{value.digest}</small>
        <Copy text={JSON.stringify(value, null, 2)} />
      </div>
      <Json value={sampling} />
      <Fold summary={t("System prompt")}>{() => <p class="plain">{system}</p>}</Fold>
      <Fold summary={`${t("Tools")} (${tools.length})`}>{() => <Json value={tools} />}</Fold>
      {value.messages.map((message) => (
        <Fold
          summary={[<b>{message.role}</b>, <span class="clip">{textOf(message.content).slice(0, 200)}</span>]}
        >
          {() => <Json value={message} />}
        </Fold>
      ))}
    </>
  );
}

function Wire({ session, step }: { session: string; step: number }): VNode {
  const { value, error } = useLoad(() => call("llm.wire", { session, step }), [session, step]);
  if (!value) return <Problem text={error} />;
  const { body, warning } = value;
  return (
    <>
      <Problem text={warning} />
      <div class="row spread">
        <small>{body.length > BODY_CHARS && t("Only its start is shown. Copy it to get all of it.")}</small>
        <Copy text={body} />
      </div>
      <p class="plain wire">{body.slice(0, BODY_CHARS)}</p>
    </>
  );
}
