// The transcript. Only its end is drawn at first, and more as the user scrolls up.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { questions } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { type Item, textOf } from "../state/transcript.ts";
import { useClock, useLoad } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Copy, Fold, IconButton, Problem, ticked } from "../ui/parts.tsx";
import { asked, duration, t } from "../ui/text.ts";
import { Outcome, ShellResult } from "./commands.tsx";
import { Changes, Rewind, Rewound } from "./rewind.tsx";
import { ToolCard } from "./tools.tsx";

/** How many items are drawn at first, and how many are added at a time. */
const FIRST = 40;
const MORE = 12;
/** More is drawn within this many pixels of the top. */
const AHEAD = 1500;

export function Messages({ session }: { session: Session }): VNode {
  const { items, turn } = session.log;
  const [scroller, content] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  // Undefined while the view sticks to the end.
  const [held, setHeld] = useState<number>();
  const from = Math.max(0, Math.min(held ?? Infinity, items.length - FIRST));
  const view = useRef({ sticks: true, top: 0, from, fromEnd: 0 }).current;

  const toEnd = (): void => {
    const element = scroller.current!;
    element.scrollTop = element.scrollHeight;
    view.top = element.scrollTop;
  };
  const stick = (): void => {
    view.sticks = true;
    setHeld(undefined);
    toEnd();
  };
  const onScroll = (): void => {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current!;
    if (scrollHeight - scrollTop - clientHeight < 8) view.sticks = true;
    else if (scrollTop < view.top) view.sticks = false;
    view.top = scrollTop;
    setHeld(view.sticks ? undefined : scrollTop < AHEAD ? Math.max(0, from - MORE) : from);
  };

  if (from < view.from && scroller.current)
    view.fromEnd = scroller.current.scrollHeight - scroller.current.scrollTop;
  useLayoutEffect(() => {
    const element = scroller.current!;
    if (!view.sticks && from < view.from) view.top = element.scrollTop = element.scrollHeight - view.fromEnd;
    view.from = from;
  }, [from]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => view.sticks && toEnd());
    [scroller.current!, content.current!].forEach((element) => observer.observe(element));
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(stick, [session.sent.value]);

  // What the user unfolds stays where it is.
  const onClick = ({ target }: MouseEvent): void => {
    if ((target as Element).closest(".summary") && !turn) view.sticks = false;
  };

  return (
    <div class="messages">
      <div ref={scroller} class="scroller" onScroll={onScroll} onClick={onClick}>
        <div ref={content} class="column" role="log" aria-live="off">
          {from > 0 && (
            <button class="quiet" onClick={() => ((view.sticks = false), setHeld(Math.max(0, from - FIRST)))}>
              {t("Earlier messages")}
            </button>
          )}
          {items.slice(from).map((item) => (
            <Kept key={item.kind + item.seq} session={session} item={item} />
          ))}
          {turn && <Progress session={session} />}
        </div>
      </div>
      {held !== undefined && (
        <IconButton icon="down" class="to-end" label={t("To the end")} onClick={stick} />
      )}
    </div>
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
        <Fold class="aside" open={item.turn !== undefined} summary={t("A message from {}", item.source)}>
          {() => <p class="plain">{textOf(item.content)}</p>}
        </Fold>
      ) : (
        <div class="user">
          <div class="bubble">
            <Pictures content={item.content} />
            <p class="plain">{textOf(item.content)}</p>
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
      return <Rewound session={session} seq={item.seq} what={item.what} />;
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
      <p class="row muted progress" role="status">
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
