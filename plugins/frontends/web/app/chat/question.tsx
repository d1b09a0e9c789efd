// A question that waits for the user. An answer counts only for one that was there to be read.

import { type Signal, signal } from "@preact/signals";
import type { api } from "dshd/client";
import type { RefObject, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { summaryOf } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import { useOnce, useSettled } from "../ui/actions.tsx";
import { CodeBlock, Diff } from "../ui/code.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Icon, submit, ticked } from "../ui/parts.tsx";
import { asked, t } from "../ui/text.ts";

interface Unsent {
  text: string;
  picked: string[];
}

/** What was typed or picked and not sent, by the question's id. It stays when the question goes. */
export function unsentAnswers(session: string): Signal<Record<string, Unsent>> {
  return draft(`answers:${session}:`, {});
}

export function forgetAnswer(session: string, id: string): void {
  const all = unsentAnswers(session);
  all.value = Object.fromEntries(Object.entries(all.peek()).filter(([other]) => other !== id));
}

/** The ids of the questions whose answers are on their way. */
export const answering = signal<string[]>([]);

/** Counts the times that a question came, went or was paged. Each may put another button under the pointer. */
const moves = signal(0);
const moved = (): void => void (moves.value = moves.peek() + 1);

/** The first click of two may close a dialog or a menu that covered a choice. */
const clicksElsewhere = signal(0);
addEventListener(
  "click",
  ({ target, detail }) => detail > 0 && !(target as Element).closest(".question") && clicksElsewhere.value++,
  true,
);

interface QuestionProps {
  open: api.OpenQuestion;
  /** The id of the session that it is shown for. If another one asks, that is named as a subagent. */
  session: string;
  /** Alt and a digit picks a choice. At most one on a screen may have this, and it comes into view. */
  hasKeys?: boolean;
  /** When this changes, as when its row moves in a list, it takes no answer for a moment. */
  place?: string | number;
}

/**
 * It takes no focus, so that a key meant for the composer cannot answer it. The choices come after all that there
 * is to read and scroll with it, so they are never in view before its end.
 */
export function Question(props: QuestionProps): VNode {
  return <Asking key={JSON.stringify(props.open)} {...props} />;
}

function Asking({ open, session, hasKeys = false, place }: QuestionProps): VNode {
  const { id } = open;
  const { exhibits = [], choices = [], multiple, freeText } = open.question;
  const noted = choices.findLast(({ note }) => note);
  const [form, answers] = [useRef<HTMLFormElement>(null), useRef<HTMLDivElement>(null)];
  const isCut = useIsOutOfView(answers);
  const [isSettled, [isBusy, once]] = [useSettled(`${moves.value} ${place}`), useOnce()];
  const [isLocked, isStill] = [
    !isSettled || isBusy,
    useSettled(`${useTop(answers, form)} ${clicksElsewhere.value}`),
  ];

  const unsent = unsentAnswers(session);
  const { text = "", picked = [] } = unsent.value[id] ?? {};
  const keep = (now: Unsent): void => {
    if (now.text || now.picked.length > 0) unsent.value = { ...unsent.peek(), [id]: now };
    else forgetAnswer(session, id);
  };
  const answer = (chosen: string[], note: string): void => {
    if (isLocked) return;
    once(async () => {
      answering.value = [...answering.peek(), id];
      try {
        await call("approval.answer", { id, answer: { chosen, text: note.trim() || undefined } });
        const typed = unsent.peek()[id]?.text ?? "";
        keep({ text: typed === note ? "" : typed, picked: [] });
      } finally {
        answering.value = answering.peek().filter((other) => other !== id);
      }
    });
  };
  const choose = ({ id, note }: api.Choice): void => {
    if (!multiple) answer([id], note || freeText ? text : "");
    else if (!isLocked)
      keep({ text, picked: picked.includes(id) ? picked.filter((other) => other !== id) : [...picked, id] });
  };
  const readOn = (): void => {
    form.current!.scrollIntoView({ block: "nearest" });
    form.current!.scrollBy(0, form.current!.clientHeight * 0.7);
    moved();
  };

  useLayoutEffect(() => {
    const [element, parent] = [form.current!, form.current!.parentElement!];
    moved();
    if (hasKeys) element.scrollIntoView({ block: "nearest" });
    return () => {
      moved();
      // Not to a field or the next question, where a second Enter would do something.
      if (!element.contains(document.activeElement)) return;
      parent.tabIndex = -1;
      parent.focus({ preventScroll: true });
    };
  }, []);

  useLayoutEffect(() => {
    if (!hasKeys) return;
    const onKey = (event: KeyboardEvent): void => {
      const isPress = event.altKey && !event.ctrlKey && !event.repeat;
      const choice = isPress && choices[Number(/^Digit(\d)$/.exec(event.code)?.[1]) - 1];
      // A terminal and an editor have their own uses for these keys.
      if ((event.target as Element).closest(".xterm, .cm-editor")) return;
      if (!choice || isCovered(form.current!)) return;
      event.preventDefault();
      if (isCut) readOn();
      else choose(choice);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });

  const hint = freeText ? t("Your own answer") : t("{}, with a note", asked(noted?.label ?? ""));
  const isBlank = !text.trim() && picked.length === 0;
  return (
    <form
      ref={form}
      class="question"
      aria-label={t("Question")}
      tabIndex={0}
      onSubmit={submit(() => isBlank || answer(freeText || !noted ? picked : [noted.id], text))}
    >
      <div class="row spread">
        <b role="alert">{ticked(titleOf(open, session))}</b>
        <button
          type="button"
          class="quiet square"
          title={t("Dismiss")}
          aria-label={t("Dismiss")}
          aria-disabled={isLocked}
          onClick={() => answer([], "")}
        >
          <Icon name="close" />
        </button>
      </div>
      {exhibits.length > 0 && <div class="exhibits">{exhibits.map(exhibit)}</div>}
      <div ref={answers} class="answers">
        <div class={`choices ${choices.some(({ description }) => description) ? "described" : ""}`}>
          {choices.map((choice, at) => (
            <button
              type="button"
              aria-pressed={multiple ? picked.includes(choice.id) : undefined}
              aria-disabled={isLocked || !isStill}
              aria-keyshortcuts={hasKeys && at < 9 ? `Alt+${at + 1}` : undefined}
              onClick={() => isStill && choose(choice)}
            >
              <span>{ticked(asked(choice.label))}</span>
              {choice.description && <small>{ticked(asked(choice.description))}</small>}
              {hasKeys && at < 9 && <kbd aria-hidden="true">Alt+{at + 1}</kbd>}
            </button>
          ))}
        </div>
        {(freeText || noted || multiple) && (
          <div class="row">
            {(freeText || noted) && (
              <input
                aria-label={hint}
                placeholder={hint}
                value={text}
                onInput={(event) => keep({ text: event.currentTarget.value, picked })}
              />
            )}
            <button aria-disabled={isLocked || isBlank}>{t("Answer")}</button>
          </div>
        )}
      </div>
      {isCut && (
        <div class="rest">
          <button type="button" tabIndex={-1} data-repeats onClick={readOn}>
            <Icon name="down" />
            {t("Read on")}
          </button>
        </div>
      )}
    </form>
  );
}

function titleOf({ session: asker, question }: api.OpenQuestion, session: string): string {
  const title = asked(question.title ?? "");
  if (asker === session) return title;
  const name = summaryOf(asker)?.title?.replaceAll("`", "");
  return `${name ? t("Subagent “{}”", name) : t("Subagent")}: ${title}`;
}

/**
 * Where `element` is on the screen, as of the last time that something around `form` changed its size. When the composer
 * grows, another choice comes under the pointer.
 */
function useTop(element: RefObject<HTMLElement | null>, form: RefObject<HTMLElement | null>): number {
  const [top, setTop] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() =>
      setTop(Math.round(element.current?.getBoundingClientRect().top ?? 0)),
    );
    for (let box = form.current; box; box = box.parentElement) observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return top;
}

function useIsOutOfView(element: RefObject<HTMLElement | null>): boolean {
  const [isOut, setOut] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((seen) => setOut(!seen.at(-1)!.isIntersecting));
    observer.observe(element.current!);
    return () => observer.disconnect();
  }, []);
  return isOut;
}

/** Whether a dialog or a panel is in front of it, or it is out of view. */
function isCovered(element: HTMLElement): boolean {
  const { left, top, width, height } = element.getBoundingClientRect();
  return !element.contains(document.elementFromPoint(left + width / 2, top + height / 2));
}

function exhibit({ format, text }: api.Exhibit): VNode {
  if (format === "markdown") return <Markdown text={text} />;
  // Characters that are invisible, or that reorder others, would hide what is being approved.
  const shown = text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\p{Cf}]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );
  if (format === "diff") return <Diff text={shown} named />;
  if (format === "text") return <p class="plain">{shown}</p>;
  return <CodeBlock text={shown} language={format === "command" ? "bash" : "typescript"} />;
}
