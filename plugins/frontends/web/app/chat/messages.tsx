// The transcript. Only its end is drawn at first, and more as the user scrolls up.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { questions } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { href, route } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { GO_ON, type Item, textOf } from "../state/transcript.ts";
import { useClock, useLoad } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Copy, Fold, IconButton, Problem, ticked } from "../ui/parts.tsx";
import { asked, duration, t } from "../ui/text.ts";
import { Outcome, ShellResult } from "./commands.tsx";
import { Changes, Rewind, Rewound } from "./rewind.tsx";
import { Said } from "./said.tsx";
import { ToolCard } from "./tools.tsx";

/** How many items are drawn at first, and how many are added at a time. */
const FIRST = 40;
const MORE = 12;
/** More is drawn within this many pixels of the top. */
const AHEAD = 1500;

export function Messages({ session }: { session: Session }): VNode {
  const { items, turn, events } = session.log;
  const [scroller, content] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  // Undefined while the view sticks to the end.
  const [held, setHeld] = useState<number>();
  const from = Math.max(0, Math.min(held ?? Infinity, items.length - FIRST));
  // Where drawing ends, after a jump to an event far from the end.
  const [until, setUntil] = useState(Infinity);
  const isWhole = until >= items.length;
  const view = useRef({ sticks: true, top: 0, from }).current;

  const toEnd = (): void => {
    const element = scroller.current;
    if (!element) return;
    element.scrollTop = element.scrollHeight;
    view.top = element.scrollTop;
  };
  const stick = (): void => {
    view.sticks = true;
    setHeld(undefined);
    setUntil(Infinity);
    toEnd();
  };
  const onScroll = (): void => {
    // The last event may come after the chat has gone.
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    const below = scrollHeight - scrollTop - clientHeight;
    if (below < AHEAD) setUntil(isWhole ? Infinity : until + MORE);
    if (below < 8 && isWhole) view.sticks = true;
    else if (scrollTop < view.top) view.sticks = false;
    view.top = scrollTop;
    setHeld(view.sticks ? undefined : scrollTop < AHEAD ? Math.max(0, from - MORE) : from);
  };

  // What is in view stays in its place when more is drawn above it. The first child is the button that draws more.
  const anchor = from < view.from ? (content.current?.children[1] as HTMLElement | undefined) : undefined;
  const anchorTop = anchor ? anchor.offsetTop - scroller.current!.scrollTop : 0;
  useLayoutEffect(() => {
    if (!view.sticks && anchor?.isConnected)
      view.top = scroller.current!.scrollTop = anchor.offsetTop - anchorTop;
    view.from = from;
  }, [from]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => view.sticks && toEnd());
    [scroller.current!, content.current!].forEach((element) => observer.observe(element));
    return () => observer.disconnect();
  }, []);
  // Only a rewind makes a new list.
  useLayoutEffect(stick, [session.sent.value, items]);

  const [, , part, place] = route.value;
  const wanted = part === "chat" && /^\d+$/.test(place ?? "") ? Number(place) : undefined;
  const isLogged = wanted !== undefined && wanted < events.length;
  const marked = useMemo(() => (isLogged ? session.log.indexOf(wanted) : -1), [wanted, isLogged, items]);
  const isMissing = useMemo(() => isLogged && marked < 0, [wanted, isLogged]) && marked < 0;
  const mark = useRef<HTMLDivElement>(null);
  const [jumps, setJumps] = useState(0);
  useLayoutEffect(() => {
    if (marked < 0) return;
    view.sticks = false;
    setHeld(Math.max(0, marked - MORE));
    setUntil(marked + FIRST < items.length ? marked + FIRST : Infinity);
    setJumps(jumps + 1);
  }, [wanted, isLogged]);
  useLayoutEffect(() => {
    if (jumps === 0 || !mark.current) return;
    mark.current.querySelector<HTMLElement>(":scope > .fold > [aria-expanded=false]")?.click();
    mark.current.focus({ preventScroll: true });
    scroller.current!.scrollTop = mark.current.offsetTop - scroller.current!.clientHeight / 4;
    onScroll();
  }, [jumps]);

  // What the user unfolds stays where it is.
  const onClick = ({ target }: MouseEvent): void => {
    if ((target as Element).closest(".summary") && !turn) view.sticks = false;
  };

  return (
    <div class="messages">
      {isMissing && (
        <p class="note missing" role="status">
          {t("A rewind took that message out of the conversation.")}{" "}
          <a href={href("session", session.id, "trajectory", String(wanted))}>
            {t("Show it in the trajectory")}
          </a>
        </p>
      )}
      <div
        ref={scroller}
        class="scroller"
        role="region"
        aria-label={t("Conversation")}
        tabIndex={0}
        onScroll={onScroll}
        onClick={onClick}
      >
        <div ref={content} class="column" role="log" aria-live="off">
          {from > 0 && (
            <button class="quiet" onClick={() => ((view.sticks = false), setHeld(Math.max(0, from - FIRST)))}>
              {t("Earlier messages")}
            </button>
          )}
          {items.slice(from, until).map((item, at) => {
            const kept = <Kept key={item.kind + item.seq} session={session} item={item} />;
            return from + at !== marked ? (
              kept
            ) : (
              <div key={`marked ${item.seq}`} ref={mark} class="marked" aria-current="true" tabIndex={-1}>
                {kept}
              </div>
            );
          })}
          {!isWhole && (
            <button class="quiet" onClick={() => setUntil(until + FIRST)}>
              {t("Later messages")}
            </button>
          )}
          {isWhole && turn && <Progress session={session} />}
        </div>
      </div>
      {held !== undefined && (
        <IconButton icon="down" class="to-end" label={t("To the end")} onClick={stick} />
      )}
      <Announcer session={session} />
    </div>
  );
}

/** Tells a screen reader when a turn has ended or must wait. A question and a failure are alerts of their own. */
function Announcer({ session }: { session: Session }): VNode {
  const { items, events, retry } = session.log;
  // What was in the log when the chat was opened is no news.
  const known = useRef(0);
  known.current ||= events.length;
  const last = items.findLast((item) => item.kind === "end" || item.seq < known.current);
  const end = last?.kind === "end" && last.seq >= known.current ? last.end : undefined;
  return (
    <p class="unseen announcer" role="status">
      {end && end.outcome !== "failed" && (
        <span key={end.turn}>
          {end.outcome === "completed" ? t("The reply has ended.") : t("The turn was stopped.")}
        </span>
      )}
      {retry && <span key="retry">{t("The request failed, and will be tried again.")}</span>}
    </p>
  );
}

interface Props {
  session: Session;
  item: Item;
}

function Kept(props: Props): VNode {
  return useMemo(() => <Message {...props} />, [props.item]);
}

function Message({ session, item }: Props): VNode {
  switch (item.kind) {
    case "user":
      return item.source ? (
        <Fold class="aside" open={item.turn !== undefined} summary={sourceLabel(item.source)}>
          {() => <p class="plain">{textOf(item.content)}</p>}
        </Fold>
      ) : (
        <div class="user">
          <div class="bubble">
            <Pictures content={item.content} />
            <Said session={session} item={item} />
          </div>
          <div class="hover row">
            <Copy text={textOf(item.content)} />
            {item.turn !== undefined && <Rewind session={session} turn={item.turn} content={item.content} />}
          </div>
        </div>
      );
    case "reply":
      return (
        <div class="reply">
          <Reasoning text={item.reasoning} />
          {item.text.trim() && <Markdown text={item.text} />}
          {item.stop === "length" && (
            <p class="note">{t("The reply was cut at the limit of output tokens.")}</p>
          )}
          {item.stop === "stopped" && <p class="note">{t("The reply was stopped.")}</p>}
          {item.stop === "oversized" && (
            <p class="note">{t("The reply was cut, because it grew too long.")}</p>
          )}
        </div>
      );
    case "tool":
      return <ToolCard session={session} tool={item.tool} />;
    case "answer":
      return (
        <p class="note">
          {ticked(asked(item.question.title ?? ""))} — {answerText(item.question, item.answer)}
        </p>
      );
    case "notice":
      return <p class="note plain">{ticked(item.text)}</p>;
    case "command":
      return (
        <div class="command">
          <p class="plain muted">{item.line}</p>
          <Outcome outcome={item.outcome} />
        </div>
      );
    case "shell":
      return <ShellResult ran={item.ran} />;
    case "resumed":
      return <p class="note">{t("The turn went on after a fault: {}", item.cause)}</p>;
    case "replaced":
      return <p class="note rule">{t("The model's history was shortened ({})", item.reason)}</p>;
    case "rewound":
      return <Rewound session={session} item={item} />;
    case "round":
      return (
        <Fold
          class="aside"
          summary={t("Round {} of {} towards the goal", item.goal.rounds, item.goal.maxRounds)}
        >
          {() => <p class="plain">{textOf(item.content)}</p>}
        </Fold>
      );
    case "reached":
      return (
        <p class="note">
          <b class="good">{t("Goal reached")}</b> {item.objective}
        </p>
      );
    case "end":
      return (
        <div class="end" data-outcome={item.end.outcome}>
          {item.end.outcome === "failed" && (
            <Problem text={item.end.error?.message ?? t("Failed")} code={item.end.error?.code} />
          )}
          <div class="row muted">
            <small>
              {item.end.outcome === "cancelled"
                ? t("Stopped after {}", duration(item.ms))
                : duration(item.ms)}
            </small>
            {item.end.reply && <Copy text={item.end.reply} />}
            {item.wrote && <Changes session={session} turn={item.end.turn} />}
          </div>
        </div>
      );
  }
}

function sourceLabel(source: string): string {
  if (source === GO_ON) return t("The agent was told to go on");
  return source === "rewind" ? t("The agent was told which files changed") : t("A message from {}", source);
}

function answerText({ choices = [] }: api.Question, answer: api.Answer | undefined): string {
  if (!answer) return t("Nobody was there to answer");
  const labels = (answer.chosen ?? []).map((id) => choices.find((choice) => choice.id === id)?.label ?? id);
  return [...labels.map(asked), answer.text].filter(Boolean).join(", ") || t("Dismissed");
}

function Reasoning({ text, live = false }: { text: string; live?: boolean }): VNode | null {
  if (!text.trim()) return null;
  const glimpse = live
    ? text
        .trimEnd()
        .slice(-90)
        .replace(/^[^]*\n/, "")
    : text.slice(0, 200);
  const summary = (
    <>
      {t("Reasoning")} <span class="clip glimpse">{glimpse}</span>
    </>
  );
  return (
    <Fold class="aside" summary={summary}>
      {() => <p class="plain">{text.trim()}</p>}
    </Fold>
  );
}

function Progress({ session }: { session: Session }): VNode {
  const { streaming, retry, turn } = session.log;
  useClock(500);
  const seconds = (ms: number): number => Math.max(0, Math.ceil(ms / 1000));
  return (
    <>
      {streaming && (streaming.reasoning || streaming.text) && (
        <div class="reply streaming">
          <Reasoning text={streaming.reasoning} live={!streaming.text} />
          {streaming.text && <Markdown text={streaming.text} />}
        </div>
      )}
      <p class="row muted progress">
        <span class="spinner" />
        {retry
          ? t("Trying again in {} s: {}", seconds(retry.at - Date.now()), retry.error)
          : questions.value[session.id]?.length
            ? t("Waiting for you")
            : `${t("Working")} · ${seconds(Date.now() - (turn?.began ?? 0))} s`}
      </p>
    </>
  );
}

export function Pictures({ content }: { content: api.Block[] }): VNode {
  return <>{content.map((block) => block.type === "image" && <Picture image={block} />)}</>;
}

export function Picture({ image: { id, data, mediaType } }: { image: api.Image }): VNode | null {
  const stored = useLoad(() => (id ? call("images.get", { id }) : undefined), [id]).value?.data ?? data;
  return stored ? <img class="picture" alt={t("Image")} src={`data:${mediaType};base64,${stored}`} /> : null;
}
