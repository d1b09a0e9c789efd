// The log as it is: a timeline, each event's payload, and the request of any step.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { History, Wire } from "./request.tsx";
import { route } from "./state/route.ts";
import type { Session } from "./state/session.ts";
import { type Event, textOf } from "./state/transcript.ts";
import { Json } from "./ui/code.tsx";
import { Fold, IconButton } from "./ui/parts.tsx";
import { duration, t } from "./ui/text.ts";

/** In pixels. Only the rows in view are drawn. */
const ROW = matchMedia("(pointer: coarse)").matches ? 44 : 28;
/** The timeline has at most this many bars: the newest, or those around the chosen event. */
const BARS = 400;

/** The events that belong to the step that is open. Others, such as a title or new input, only fall in its time. */
const OF_STEP = /^(step|request|assistant|tool|nested)\/|^user\/message$/;

type Lane = "input" | "model" | "tools";

interface Step {
  number: number;
  attempts: api.RequestStart[];
}

interface Row {
  event: Event;
  step?: Step | undefined;
  /** The one that it starts, or whose route or failure it gives. */
  attempt?: api.RequestStart | undefined;
  lane?: Lane;
  /** Until the event that answers it. */
  ms?: number;
}

export function Trajectory({ session }: { session: Session }): VNode {
  const { events } = session.log;
  const all = useMemo(() => measure(events), [events.length]);
  const [filter, setFilter] = useState("");
  const rows = useMemo(() => {
    const wanted = filter.trim().toLowerCase();
    return all.filter(
      ({ event }) => !wanted || `${event.type} ${gist(event)}`.toLowerCase().includes(wanted),
    );
  }, [all, filter]);
  const [seq, setSeq] = useState<number>();
  const place = route.value[3];
  useLayoutEffect(() => setSeq(place ? Number(place) : undefined), [place]);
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
    const page = Math.floor(list.current!.clientHeight / ROW);
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[
      event.key
    ];
    const next = by && !event.altKey && rows[Math.max(0, Math.min(index + by, rows.length - 1))];
    if (!next) return;
    event.preventDefault();
    setSeq(next.event.seq);
  };
  const close = (): void => {
    setSeq(undefined);
    list.current!.focus();
  };

  const first = Math.max(0, Math.floor(top / ROW) - 10);
  const drawn = rows.slice(first, first + 20 + innerHeight / ROW);
  return (
    <div class="split inspecting" onKeyDown={(event) => event.key === "Escape" && chosen && close()}>
      <div class="trajectory">
        <Timeline rows={all} chosen={chosen} onPick={setSeq} />
        <div class="row">
          <input
            type="search"
            aria-label={t("Filter events")}
            placeholder={t("Filter events")}
            value={filter}
            onInput={(e) => setFilter(e.currentTarget.value)}
          />
          <small role="status">{filter && t("Events found: {}", rows.length)}</small>
        </div>
        <div
          ref={list}
          class="events"
          role={rows.length > 0 ? "listbox" : "group"}
          tabindex={0}
          aria-label={t("Events")}
          aria-activedescendant={chosen && drawn.includes(chosen) ? `event-${seq}` : undefined}
          onKeyDown={onKeyDown}
          onScroll={(e) => setTop(e.currentTarget.scrollTop)}
        >
          <div style={{ height: `${rows.length * ROW}px`, paddingTop: `${first * ROW}px` }}>
            {drawn.map(({ event, lane, ms }, at) => (
              <div
                key={event.seq}
                id={`event-${event.seq}`}
                class="row"
                style={{ height: `${ROW}px` }}
                role="option"
                aria-selected={event.seq === seq}
                aria-posinset={first + at + 1}
                aria-setsize={rows.length}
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
      </div>
      {chosen && <Details key={seq} session={session.id} row={chosen} onClose={close} />}
    </div>
  );
}

/** Pairs each event that begins something with the one that ends it. */
function measure(events: Event[]): Row[] {
  const open = new Map<string, Row>();
  let step: Step | undefined;
  return events.map((event) => {
    const { type, data } = event;
    const row: Row = { event };
    if (type === "step/start") step = { number: data.step, attempts: [] };
    const isSide = (type === "request/start" || type === "request/failed") && data.purpose;
    if (OF_STEP.test(type) && !isSide) {
      if (type === "request/start") step?.attempts.push(data);
      row.step = step;
      if (type.startsWith("request/") && type !== "request/header") row.attempt = step?.attempts.at(-1);
    }
    if (type === "step/end") step = undefined;
    const begin = (name: string, lane?: Lane): void => void open.set(name, Object.assign(row, { lane }));
    const end = (name: string): void => {
      const began = open.get(name);
      if (began) began.ms = event.time - began.event.time;
      open.delete(name);
    };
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
    // The list has all that this shows, so it is for the eye and the pointer alone.
    <div class="timeline" aria-hidden="true">
      {Object.entries(lanes).map(([name, label]) => [
        <small>{label}</small>,
        <div class="lane">
          {shown
            .filter(({ lane }) => lane === name)
            .map(({ event, start, ms = 0 }) => (
              <span
                key={event.seq}
                class={event === chosen?.event ? `${name} chosen` : name}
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

function Details({ session, row, onClose }: { session: string; row: Row; onClose: () => void }): VNode {
  const { event, ms, step, attempt } = row;
  const last = step?.attempts.at(-1);
  const side = sideRequestOf(event);
  return (
    <section class="details" aria-label={t("The chosen event")} tabIndex={0}>
      <div class="row spread">
        <h2>{event.type}</h2>
        <IconButton icon="close" label={t("Close")} onClick={onClose} />
      </div>
      <p class="muted">
        {new Date(event.time).toLocaleString()}
        {ms !== undefined && ` · ${duration(ms)}`}
      </p>
      <Json value={event.data} />
      {side !== undefined && (
        <Fold summary={t("The history of this side request")}>
          {() => <History session={session} position={side} />}
        </Fold>
      )}
      {step &&
        last &&
        (attempt && attempt !== last ? (
          <Fold summary={t("The history of attempt {}", step.attempts.indexOf(attempt) + 1)}>
            {() => <History session={session} position={attempt.position} />}
          </Fold>
        ) : (
          <>
            <Fold summary={t("The request of step {}", step.number)}>
              {() => <Wire key={step.attempts.length} session={session} step={step.number} />}
            </Fold>
            <Fold summary={t("The history of step {}", step.number)}>
              {() => <History session={session} position={last.position} />}
            </Fold>
          </>
        ))}
    </section>
  );
}

/** The position of the side request, such as a title's, that an event is about. */
function sideRequestOf({ seq, type, data }: Event): number | undefined {
  if (type === "side/request") return seq;
  if (type === "side/reply") return data.request;
  return type === "request/start" && data.purpose ? data.position : undefined;
}
