// What the daemon has: sessions, entries, models, presets, and questions that wait for the user.

import { computed, effect, type Signal, signal } from "@preact/signals";
import { type api, Code } from "dshd/client";

import { asked } from "../ui/text.ts";
import { call, hasCode, keep, link, start } from "./daemon.ts";
import { remembered } from "./preferences.ts";
import { go } from "./route.ts";

/** Changes to the list of sessions that come this close together are drawn once. */
const GATHER_MS = 20;

/** The stream lacks what another daemon does. So the list is read again when the user comes back, at most this often. */
const RELIST_MS = 60_000;

/** The latest first. */
export const sessions = signal<api.Summary[]>([]);
/** Until then, an empty `sessions` says nothing. */
export const areSessionsKnown = signal(false);
export const agents = signal<api.LiveAgent[]>([]);
export const entries = signal<api.EntryStatus[]>([]);
export const presets = signal<api.PresetInfo[]>([]);
export const listings = signal<api.Listing[]>([]);
/** Null if no model is set up; undefined until that is known. */
export const defaultModel = signal<api.Model | null | undefined>(undefined);
/** By the session that was attached to, which also gets its subagents' questions. */
export const questions = signal<Record<string, api.OpenQuestion[]>>({});

const byId = computed(() => new Map(sessions.value.map((summary) => [summary.id, summary])));

export function summaryOf(session: string | undefined): api.Summary | undefined {
  return byId.value.get(session ?? "");
}

/** The services that can be called. */
export const services = computed(() => signature(({ provides }) => provides));

/** Changes when something comes to a point or leaves it. */
export function contributed(point: string): string {
  return signature(({ contributes }) => contributes[point] ?? []).join();
}

function signature(names: (entry: api.EntryStatus) => string[]): string[] {
  return entries.value.filter(({ state }) => state !== "disabled" && state !== "failed").flatMap(names);
}

/** Keeps `sessions` as the daemon has them. Only the first item of the stream has all of them. */
function watchSessions(stop: AbortSignal): void {
  const known = new Map<string, api.Summary>();
  let [isFirst, timer] = [true, 0];
  const publish = (): void => {
    timer = 0;
    if (stop.aborted) return;
    sessions.value = [...known.values()].sort((a, b) => b.updated - a.updated);
    areSessionsKnown.value = true;
  };
  const onChanges = ({ changed, deleted }: api.SessionChanges): void => {
    if (isFirst) known.clear();
    for (const summary of changed) known.set(summary.id, summary);
    for (const id of deleted) {
      known.delete(id);
      if (attached.has(id)) stopAttending(id);
    }
    timer ||= setTimeout(publish, isFirst ? 0 : GATHER_MS);
    isFirst = false;
  };
  keep((client) => ((isFirst = true), client.call("sessions.watch", { withList: true })), onChanges, stop);
}

let modelsRound = 0;

/** Each provider's list comes by itself, and is not waited for, so a silent server hides no other. */
export async function refreshModels(): Promise<void> {
  const [{ env }, round] = [start.peek(), ++modelsRound];
  const resolving = call("llm.resolve", { env }).catch(unlessLost(defaultModel, null));
  const all = await call("llm.connections", { env }).catch(() => undefined);
  const put = (fresh: api.Listing[]): void => {
    if (round !== modelsRound) return;
    const known = [...fresh, ...listings.peek()];
    listings.value = all!.flatMap(({ name }) => known.find(({ provider }) => provider === name) ?? []);
  };
  if (all) put([]);
  for (const { name: provider } of all ?? []) {
    const failed = ({ message }: Error): void => put([{ provider, models: [], error: message }]);
    call("llm.models", { provider, env }).then(put, failed);
  }
  const model = await resolving;
  if (round === modelsRound) defaultModel.value = model;
}

export async function refreshPresets(): Promise<void> {
  presets.value = await call("preset/list", {}).catch(unlessLost(presets, []));
}

/** A lost connection says nothing about what the daemon has, so the old value stays. */
function unlessLost<T>(old: Signal<T>, none: T): (error: unknown) => T {
  return (error) => (hasCode(error, Code.DISCONNECTED) ? old.peek() : none);
}

const attached = new Map<string, AbortController>();
const attendedBefore = remembered<string[]>("attended", [], sessionStorage);

/**
 * Makes this tab a frontend of a session, so that its questions wait also while another is shown. Those of a script's
 * `dshd run` do not.
 */
export function attend(session: string): void {
  if (attached.has(session)) return;
  const stop = new AbortController();
  attached.set(session, stop);
  attendedBefore.value = [...attached.keys()];
  const onQuestions = (open: api.OpenQuestion[]): void => {
    const fresh = open.find(({ id }) => !questions.peek()[session]?.some((known) => known.id === id));
    if (fresh) notify(session, asked(fresh.question.title ?? "").replaceAll("`", ""));
    questions.value = { ...questions.peek(), [session]: open };
  };
  keep((client) => client.call("approval.attach", { session, inBackground: true }), onQuestions, stop.signal);
}

export function isAttended(session: string): boolean {
  return attached.has(session);
}

export function stopAttending(session: string): void {
  attached.get(session)?.abort();
  attached.delete(session);
  attendedBefore.value = [...attached.keys()];
  questions.value = { ...questions.peek(), [session]: [] };
}

export function notify(session: string, body: string): void {
  if (document.hasFocus() || !("Notification" in window) || Notification.permission !== "granted") return;
  const title = byId.peek().get(session)?.title ?? "dshd";
  new Notification(title, { body, tag: session }).onclick = () => {
    focus();
    go("session", session);
  };
}

export function watchDaemon(): void {
  attendedBefore.peek().forEach(attend);
  keep(
    (client) => client.call("plugin/watch"),
    (list) => (entries.value = list),
  );
  // A change to its config gives `llm` a new process.
  const llm = computed(() => entries.value.find(({ id, state }) => id === "llm" && state === "active")?.pid);
  effect(() => void (link.value === "online" && [llm.value, refreshModels()]));
  effect(() => void (link.value === "online" && refreshPresets()));

  let [watching, listedAt] = [new AbortController(), Date.now()];
  watchSessions(watching.signal);
  addEventListener("focus", () => {
    if (Date.now() - listedAt < RELIST_MS) return;
    watching.abort();
    [watching, listedAt] = [new AbortController(), Date.now()];
    watchSessions(watching.signal);
  });
}
