// What each session is doing, and what the user has yet to read.

import { batch, computed, effect, signal } from "@preact/signals";
import type { api } from "dshd/client";

import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { agents, attend, isAttended, notify, summaryOf } from "./catalog.ts";
import { call, keep, link, start } from "./daemon.ts";
import { draftNames } from "./drafts.ts";
import { route } from "./route.ts";

/** Drafts that only keep a place, a search or a mark. Nothing in them waits to be sent. */
const NOT_UNSENT = /^(form:(rename|line|review):|file-search:|review:[^:]+:viewed )/;

/** The client that started a turn gets this long to take it up first, since it has the right environment. */
const RESUME_AFTER_MS = 1500;

/** The processes of a dead daemon may keep a session's lock for a while. */
const RESUME_ATTEMPTS = 8;

const reported = signal(new Map<string, api.ActiveSession>());

/** Why it is not known what the sessions are doing. */
export const activityProblem = signal<string | undefined>(undefined);

const isInFront = signal(false);

/** The session that the user is looking at. */
const inView = computed(() => (isInFront.value && route.value[0] === "session" ? route.value[1] : undefined));

/** The sessions that are open, unread or interrupted. The one in view is read before the service has heard so. */
export const active = computed(() => {
  const [all, seen] = [reported.value, reported.value.get(inView.value ?? "")];
  return seen && isUnread(seen) ? new Map(all).set(seen.session, { ...seen, status: "idle" }) : all;
});

export function isUnread({ status }: api.ActiveSession): boolean {
  return status === "unread" || status === "failed";
}

export function isAtWork({ status }: api.ActiveSession): boolean {
  return status === "running" || status === "waiting" || status === "interrupted";
}

/** What a session needs the user to know. One that is archived has been put aside, and is never unread. */
export function statusOf(session: string): api.ActiveStatus {
  const found = active.value.get(session);
  return !found || (isUnread(found) && summaryOf(session)?.archived) ? "idle" : found.status;
}

const drafted = computed(
  () => new Set(draftNames.value.filter((name) => !NOT_UNSENT.test(name)).flatMap((name) => name.split(":"))),
);

export function hasDraft(session: string): boolean {
  return drafted.value.has(session);
}

export async function markRead({ session, turn }: api.ActiveSession): Promise<void> {
  await call("overview.markRead", { session, turn });
}

/** Has an interrupted turn go on. One that another client has opened meanwhile keeps its environment. */
export async function resume(session: string): Promise<void> {
  attend(session);
  const isOpen = (await call("agents.list", {})).some((agent) => agent.session === session);
  if (!isOpen) await call("agents.open", { session, env: start.peek().env });
}

/** The sessions that this tab last saw at work, and whether that was for a script, which takes up its own turn. */
const wasOwned = new Map<string, boolean>();
const resuming = new Set<string>();

async function resumeSoon(session: string): Promise<void> {
  if (resuming.has(session) || (wasOwned.get(session) ?? !isAttended(session))) return;
  resuming.add(session);
  for (let attempt = 0; attempt < RESUME_ATTEMPTS; attempt++) {
    await new Promise((resolve) => setTimeout(resolve, RESUME_AFTER_MS));
    if (reported.peek().get(session)?.status !== "interrupted") break;
    // If it keeps failing, the session stays listed as interrupted, and Resume there says why.
    await resume(session).catch(() => undefined);
  }
  resuming.delete(session);
}

function onUpdate(update: api.OverviewUpdate): void {
  const before = reported.peek();
  batch(() => {
    reported.value = new Map(update.sessions.map((found) => [found.session, found]));
    agents.value = update.agents;
    activityProblem.value = undefined;
  });
  const owned = new Set(update.agents.filter(({ isOwned }) => isOwned).map(({ session }) => session));
  for (const session of wasOwned.keys()) if (!reported.peek().has(session)) wasOwned.delete(session);
  for (const now of update.sessions) {
    const [session, then] = [now.session, before.get(now.session)];
    if (now.status === "interrupted") void resumeSoon(session);
    else if (isAtWork(now)) wasOwned.set(session, owned.has(session));
    else wasOwned.delete(session);
    // A question that can be answered here must not run out while it is being read.
    if (now.status === "waiting") attend(session);
    const isNews = isUnread(now) && then && (isAtWork(then) || then.turn !== now.turn);
    if (isNews && isAttended(session))
      notify(session, now.status === "failed" ? t("The turn has failed") : t("The turn has ended"));
  }
}

/** The dock needs the agents also if the plugin `overview` is disabled. `keep` tries again every few seconds. */
function onError(error: unknown): void {
  activityProblem.value = messageOf(error);
  reported.value = new Map();
  call("agents.list", {}).then(
    (live) => (agents.value = live),
    () => undefined,
  );
}

export function watchActivity(): void {
  const look = (): void => void (isInFront.value = !document.hidden && document.hasFocus());
  for (const type of ["focus", "blur", "visibilitychange"]) addEventListener(type, look, true);
  look();
  keep((client) => client.call("overview.watch", {}), onUpdate, undefined, onError);
  effect(() => {
    const seen = reported.value.get(inView.value ?? "");
    // A session still runs while a subagent outlasts its turn.
    const hasEnded = seen && (isUnread(seen) || (isAtWork(seen) && seen.outcome));
    if (hasEnded && link.value === "online") markRead(seen).catch(() => undefined);
  });
}
