// How a failed action reaches the user.

import { signal } from "@preact/signals";
import type { VNode } from "preact";

import { IconButton, ticked } from "./parts.tsx";
import { t } from "./text.ts";

const SHOWN_MS = 10_000;

const toasts = signal<string[]>([]);

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function complain(error: unknown): void {
  const message = messageOf(error);
  if (!toasts.peek().includes(message)) toasts.value = [...toasts.peek(), message];
  setTimeout(() => dismiss(message), SHOWN_MS);
}

/** An event handler that does something, and says so if that fails. */
export function act<A extends unknown[]>(
  action: (...given: A) => PromiseLike<unknown>,
): (...given: A) => void {
  return (...given) => void action(...given).then(undefined, complain);
}

function dismiss(message: string): void {
  toasts.value = toasts.peek().filter((other) => other !== message);
}

export function Toasts(): VNode {
  return (
    <div class="toasts">
      {toasts.value.map((message) => (
        <div key={message} class="toast" role="alert">
          <span>{ticked(message)}</span>
          <IconButton icon="close" label={t("Close")} onClick={() => dismiss(message)} />
        </div>
      ))}
    </div>
  );
}
