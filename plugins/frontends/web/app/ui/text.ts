// Words and numbers in the user's language.

import { effect, signal } from "@preact/signals";

import { language } from "../state/preferences.ts";
import { zhAsked } from "../zh/asked.ts";
import { zh } from "../zh/index.ts";

/** An English phrase. The type checker refuses one that has no translation. */
export type Phrase = keyof typeof zh;

/** Translates a phrase, and puts the values in the places of its `{}`. */
export function t(phrase: Phrase, ...values: (string | number)[]): string {
  const text: string = language.value === "zh" ? zh[phrase] : phrase;
  return text.replaceAll("{}", () => String(values.shift()));
}

/** The Chinese for what plugins say. It is large, so only the Chinese page loads it. */
const loaded = signal<typeof import("../zh/said/index.ts") | undefined>(undefined);
effect(() => {
  // If it does not load, those texts stay in English.
  if (language.value === "zh")
    import("../zh/said/index.ts").then(
      (all) => (loaded.value = all),
      () => undefined,
    );
});

function chinese(): typeof loaded.value {
  return language.value === "zh" ? loaded.value : undefined;
}

/** Translates what is known of a plugin's description, reason or note. Names and values stay. */
export function said(text: string): string {
  return chinese()?.translated(text) ?? text;
}

/** As `said`, for an error. One that is not wholly known gets a heading by its code. */
export function explained(message: string, code?: number): string {
  return chinese()?.explained(message, code) ?? message;
}

/** Translates a question's words or a description, if all of it is a built-in plugin's. Names in backticks stay. */
export function asked(text: string): string {
  const names: string[] = [];
  const phrase = text.replace(/`([^`\n]+)`/g, (_, name: string) => (names.push(name), "`{}`"));
  if (language.value !== "zh" || !Object.hasOwn(zhAsked, phrase)) return chinese()?.wholly(text) ?? text;
  return zhAsked[phrase]!.replaceAll("{}", () => names.shift()!);
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function count(number: number): string {
  return COMPACT.format(number);
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

export function ago(time: number): string {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return t("now");
  if (minutes < 60) return t("{}m", minutes);
  return minutes < 1440 ? t("{}h", Math.floor(minutes / 60)) : t("{}d", Math.floor(minutes / 1440));
}

export function baseName(path: string): string {
  return path.split("/").findLast(Boolean) ?? path;
}

export function percent(share: number): string {
  return `${Math.round(100 * share)}%`;
}
