// How a session is shown in a list. Each state has a shape and words of its own.

import type { api } from "dshd/client";
import type { VNode } from "preact";

import { hasDraft } from "../state/activity.ts";
import { Icon, type IconName } from "../ui/parts.tsx";
import { ago, type Phrase, t } from "../ui/text.ts";
import { forkTagOf, fullDate, titleOf } from "./names.ts";

type Shown = Exclude<api.ActiveStatus, "idle">;

export const STATUS_WORDS: Record<Shown, Phrase> = {
  waiting: "Waiting for you",
  interrupted: "Interrupted",
  running: "Running",
  unread: "Finished, unread",
  failed: "Failed",
};

const ICONS: Partial<Record<Shown, IconName>> = {
  waiting: "comment",
  interrupted: "pause",
  failed: "warning",
};

export function StatusMark({ status }: { status: Shown }): VNode {
  const [icon, words] = [ICONS[status], t(STATUS_WORDS[status])];
  return (
    <span class={`state-mark is-${status}`} role="img" aria-label={words} title={words}>
      {icon ? <Icon name={icon} /> : <span class={status === "running" ? "spinner" : "dot"} />}
    </span>
  );
}

export function DraftMark(): VNode {
  return (
    <span class="state-mark" role="img" aria-label={t("Unsent draft")} title={t("Unsent draft")}>
      <Icon name="edit" />
    </span>
  );
}

/** The tags stay in view when the title is cut. */
export function Name({ summary }: { summary: api.Summary }): VNode {
  const tag = summary.damage ? t("damaged") : summary.parent ? t("Subagent") : forkTagOf(summary.id);
  return (
    <span class="session-name">
      <span class={`clip ${summary.damage ? "bad" : ""}`}>{titleOf(summary)}</span>{" "}
      {tag && <span class="session-tag">{tag}</span>}
      {hasDraft(summary.id) && <DraftMark />}
    </span>
  );
}

export function When({ time }: { time: number }): VNode {
  return <time title={fullDate(time)}>{ago(time)}</time>;
}
