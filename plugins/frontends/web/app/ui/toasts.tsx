// How the result of an action reaches the user, where the screen does not show it.

import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { inPlainWords } from "../state/daemon.ts";
import { IconButton, ticked } from "./parts.tsx";
import { explained, t } from "./text.ts";

const SHOWN_MS = 10_000;

interface Toast {
  text: string;
  role: "alert" | "status";
}

const toasts = signal<Toast[]>([]);

export function messageOf(thrown: unknown): string {
  const error = inPlainWords(thrown);
  if (!(error instanceof Error)) return explained(String(error));
  return explained(error.message, "code" in error ? Number(error.code) : undefined);
}

export function complain(error: unknown): void {
  show({ text: messageOf(error), role: "alert" });
}

export function tell(text: string): void {
  show({ text, role: "status" });
}

/** An event handler that does something, and says so if that fails. For a button, use `Action`. */
export function act<A extends unknown[]>(
  action: (...given: A) => PromiseLike<unknown>,
): (...given: A) => void {
  return (...given) => void action(...given).then(undefined, complain);
}

function show(toast: Toast): void {
  toasts.value = [...toasts.peek().filter(({ text }) => text !== toast.text), toast];
  setTimeout(() => dismiss(toast), SHOWN_MS);
}

function dismiss(toast: Toast): void {
  toasts.value = toasts.peek().filter((other) => other !== toast);
}

export function Toasts(): VNode {
  const box = useRef<HTMLDivElement>(null);
  // Only a popover that was opened after a dialog is drawn over it.
  useLayoutEffect(() => {
    box.current!.togglePopover(false);
    box.current!.togglePopover(toasts.value.length > 0);
  }, [toasts.value]);
  return (
    <div ref={box} class="toasts" popover="manual">
      {toasts.value.map((toast) => (
        <div key={toast.text} class="toast" role={toast.role}>
          <span>{ticked(toast.text)}</span>
          <IconButton icon="close" label={t("Close")} onClick={() => dismiss(toast)} />
        </div>
      ))}
    </div>
  );
}
