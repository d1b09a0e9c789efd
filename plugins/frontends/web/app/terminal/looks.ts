// A terminal's colours, and the widths of its characters.

import { signal } from "@preact/signals";
import type { ITheme, IUnicodeVersionProvider } from "@xterm/xterm";

import { theme } from "../state/preferences.ts";

const SYSTEM = matchMedia("(prefers-color-scheme: dark)");
const isSystemDark = signal(SYSTEM.matches);
SYSTEM.addEventListener("change", () => (isSystemDark.value = SYSTEM.matches));

/** Each in the light theme, then in the dark one. xterm adjusts any pair of colours that has too little contrast. */
const COLOURS = {
  selectionBackground: ["#3b62d940", "#86a2ff50"],
  black: ["#1d1f24", "#303238"],
  red: ["#c5362f", "#f58d86"],
  green: ["#1a7a45", "#68c792"],
  yellow: ["#9c6200", "#e4b562"],
  blue: ["#3b62d9", "#86a2ff"],
  magenta: ["#8145c2", "#c7a0f5"],
  cyan: ["#0b7285", "#66c6d6"],
  white: ["#d5d7dc", "#c9cbd2"],
  brightBlack: ["#5f646f", "#989ca7"],
  brightRed: ["#a92a24", "#ffaba5"],
  brightGreen: ["#136337", "#8bdcad"],
  brightYellow: ["#7f5000", "#f2cd8a"],
  brightBlue: ["#2c4db5", "#a9bcff"],
  brightMagenta: ["#6a35a5", "#dabdfb"],
  brightCyan: ["#085c6c", "#8edbe8"],
  brightWhite: ["#ffffff", "#ffffff"],
} satisfies Partial<Record<keyof ITheme, [string, string]>>;

/** An effect that calls this runs again when the theme changes. */
export function coloursOf(box: HTMLElement): ITheme {
  const isDark = theme.value === "system" ? isSystemDark.value : theme.value === "dark";
  const { color, backgroundColor } = getComputedStyle(box);
  const named = Object.entries(COLOURS).map(([name, pair]) => [name, pair[Number(isDark)]!] as const);
  const own = {
    foreground: color,
    cursor: color,
    background: backgroundColor,
    cursorAccent: backgroundColor,
  };
  return { ...Object.fromEntries(named), ...own };
}

const COMBINING = /[\p{Mn}\p{Me}\p{Cf}\u1160-\u11ff]/u;
const FLAG_LETTER = /\p{Regional_Indicator}/u;
const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2329\u232a\u2e80-\u303e\u3041-\ua4cf\ua960-\ua97f\uac00-\ud7a3\uf900-\ufaff\ufe10-\ufe19\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{1f200}-\u{1f2ff}\u{20000}-\u{3fffd}]/u;

function wcwidth(code: number): 0 | 1 | 2 {
  if (code < 0x300) return 1;
  const character = String.fromCodePoint(code);
  if (COMBINING.test(character)) return 0;
  return WIDE.test(character) && !FLAG_LETTER.test(character) ? 2 : 1;
}

/** xterm's own table is of Unicode 6, where an emoji has one column. Today's programs give it two. */
export const WIDTHS: IUnicodeVersionProvider = {
  version: "today",
  wcwidth,
  // Bit 0 says that it joins the character before it, and the next two hold the width of the whole.
  charProperties(code, before) {
    const [width, widthBefore] = [wcwidth(code), (before >> 1) & 3];
    return width === 0 && widthBefore > 0 ? (widthBefore << 1) | 1 : width << 1;
  },
};
