// How a press becomes an action: once, and only on something that was there to be read.

import { effect, signal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { route } from "../state/route.ts";
import { Dialog, Icon, type IconName } from "./parts.tsx";
import { t } from "./text.ts";
import { complain } from "./toasts.tsx";

/** Longer than a double click. A press that comes sooner after a change was meant for what was there before. */
const SETTLE_MS = 500;

/**
 * Drops the second click of a double click, and the repeats of a held key, before any handler sees them. A button
 * that is meant to be pressed in a quick series has `data-repeats`.
 */
export function ignoreRepeatedPresses(): void {
  let first: Element | null = null;
  const drop = (event: Event): void => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  const controlOf = ({ target }: Event): Element | null =>
    (target as Element).closest("button, a, label, input");
  const countsOnce = (control: Element | null): boolean =>
    !!control?.matches("button:not([aria-expanded], [data-repeats])");
  const onClick = (event: MouseEvent): void => {
    const control = controlOf(event);
    if (event.detail === 1) first = control;
    else if (event.detail > 1 && control && (control !== first || countsOnce(control))) drop(event);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.repeat && event.key === "Enter" && countsOnce(controlOf(event))) drop(event);
  };
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKeyDown, true);
}

const isVisible = signal(!document.hidden);
document.addEventListener("visibilitychange", () => (isVisible.value = !document.hidden));

/** Whether `subject` has been on show, unchanged, for long enough that a press can be meant for it. */
export function useSettled(subject: unknown): boolean {
  const [settled, setSettled] = useState<{ subject: unknown }>();
  const visible = isVisible.value;
  useEffect(() => {
    setSettled(undefined);
    const timer = visible ? setTimeout(() => setSettled({ subject }), SETTLE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [subject, visible]);
  return visible && settled !== undefined && settled.subject === subject;
}

/** Runs one piece of work at a time. A further press is ignored until it has ended, and a double click is over. */
export function useOnce(pauseMs = SETTLE_MS): [isBusy: boolean, once: (work: () => unknown) => void] {
  const [isBusy, setBusy] = useState(false);
  // The state is one frame behind.
  const busy = useRef(false);
  const once = (work: () => unknown): void => {
    if (busy.current) return;
    setBusy((busy.current = true));
    const pause = new Promise((resolve) => setTimeout(resolve, pauseMs));
    const done = (async () => await work())().catch(complain);
    void Promise.all([pause, done]).then(() => setBusy((busy.current = false)));
  };
  return [isBusy, once];
}

interface ActionProps {
  /** If it fails, a toast says why. */
  run: () => unknown;
  /** Names what it acts on, where the children do not. With an icon and no children, it is required. */
  label?: string;
  icon?: IconName;
  class?: string;
  disabled?: boolean;
  children?: ComponentChildren;
}

/** A button that changes something outside the page. It keeps the focus while it cannot be pressed. */
export function Action({ run, label, icon, class: kind = "", disabled, children }: ActionProps): VNode {
  const [isBusy, once] = useOnce();
  return (
    <button
      type="button"
      class={children ? kind : `quiet square ${kind}`}
      title={label}
      aria-label={label}
      aria-disabled={isBusy || disabled}
      onClick={() => disabled || once(run)}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

interface Confirmation {
  /** A question that names the thing. */
  title: string;
  /** What will happen. */
  body: ComponentChildren;
  /** The verb on the button. */
  label: string;
  /** It destroys work, or widens a permission. */
  isDangerous?: boolean;
  wide?: boolean;
}

const asked = signal<(Confirmation & { answer: (agrees: boolean) => void }) | undefined>(undefined);
effect(() => void (route.value && asked.peek()?.answer(false)));

/** Asks the user before something is done. Going to another screen is a no. */
export function agreed(confirmation: Confirmation): Promise<boolean> {
  if (asked.peek()) return Promise.resolve(false);
  return new Promise((resolve) => {
    asked.value = { ...confirmation, answer: (agrees) => ((asked.value = undefined), resolve(agrees)) };
  });
}

export function Confirmations(): VNode | null {
  const [open, isSettled] = [asked.value, useSettled(asked.value)];
  if (!open) return null;
  const { title, body, label, isDangerous, wide, answer } = open;
  // Cancel has the focus, so a key that was meant for a text field cannot agree.
  return (
    <Dialog key={open} title={title} wide={wide} onClose={() => answer(false)}>
      {typeof body === "string" ? <p class="plain">{body}</p> : body}
      <div class="choices">
        <button autofocus onClick={() => answer(false)}>
          {t("Cancel")}
        </button>
        <Action class={isDangerous ? "danger" : "primary"} disabled={!isSettled} run={() => answer(true)}>
          {label}
        </Action>
      </div>
    </Dialog>
  );
}
