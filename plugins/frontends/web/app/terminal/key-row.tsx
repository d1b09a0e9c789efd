// The keys that a phone's keyboard lacks.

import type { Signal } from "@preact/signals";
import type { Terminal } from "@xterm/xterm";
import type { VNode } from "preact";

import { t } from "../ui/text.ts";

const ARROWS = [
  ["←", "Left arrow", "D"],
  ["↓", "Down arrow", "B"],
  ["↑", "Up arrow", "A"],
  ["→", "Right arrow", "C"],
] as const;

export function KeyRow({ xterm, isCtrlDown }: { xterm: Terminal; isCtrlDown: Signal<boolean> }): VNode {
  const arrow = (letter: string): string => {
    if (isCtrlDown.peek()) return `\x1b[1;5${letter}`;
    return `\x1b${xterm.modes.applicationCursorKeysMode ? "O" : "["}${letter}`;
  };
  const key = (shown: string, data: () => string, name?: string): VNode => (
    <button data-repeats aria-label={name} onClick={() => xterm.input(data())}>
      {shown}
    </button>
  );
  // The focus stays in the terminal, or the phone's keyboard would close.
  return (
    <div class="keys" role="group" aria-label={t("Keys")} onMouseDown={(event) => event.preventDefault()}>
      {key("Esc", () => "\x1b")}
      {key("Tab", () => "\t")}
      <button
        data-repeats
        aria-pressed={isCtrlDown.value}
        onClick={() => ((isCtrlDown.value = !isCtrlDown.value), xterm.focus())}
      >
        Ctrl
      </button>
      {key("^C", () => "\x03", "Ctrl+C")}
      {ARROWS.map(([shown, name, letter]) => key(shown, () => arrow(letter), t(name)))}
    </div>
  );
}

/** What a key gives while Ctrl is down. */
export function withCtrl(key: string): string {
  return /^[ @-_a-z]$/.test(key) ? String.fromCharCode(key.charCodeAt(0) & 0x1f) : key;
}
