// What sessions and their folders are called, so that no two look alike.

import { computed } from "@preact/signals";
import type { api } from "dshd/client";

import { sessions, summaryOf } from "../state/catalog.ts";
import { language } from "../state/preferences.ts";
import { t } from "../ui/text.ts";
import { folderNames } from "./folders.ts";

const folders = computed(() => folderNames(sessions.value.map(({ cwd }) => cwd)));

/** A fork starts with its source's title. Those of one title are counted, oldest first. */
const forkNumbers = computed(() => {
  const forks = sessions.value.filter(({ forkedFrom, parent }) => forkedFrom && !parent);
  const alike = Map.groupBy(
    forks.sort((a, b) => a.created - b.created),
    ({ cwd, title }) => `${cwd}\n${title}`,
  );
  return new Map([...alike.values()].flatMap((all) => all.map(({ id }, at) => [id, at + 1] as const)));
});

export function folderOf({ cwd }: Pick<api.Summary, "cwd">): string {
  return folders.value.get(cwd) ?? cwd;
}

export function titleOf(summary: api.Summary | undefined): string {
  if (summary?.title === "(image)") return t("Image");
  return summary?.title ?? (summary?.damage ? summary.id : t("New session"));
}

export function forkTagOf(session: string): string | undefined {
  const number = forkNumbers.value.get(session);
  return number === undefined ? undefined : number === 1 ? t("fork") : t("fork {}", number);
}

/** For a heading or a sentence. */
export function nameOf(session: string): string {
  const [title, tag] = [titleOf(summaryOf(session)), forkTagOf(session)];
  // The terminal UI puts that in the title itself.
  return tag && !title.endsWith(`(${tag})`) ? `${title} (${tag})` : title;
}

export function fullDate(time: number): string {
  const locale = navigator.language.startsWith(language.value) ? navigator.language : language.value;
  return new Date(time).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });
}
