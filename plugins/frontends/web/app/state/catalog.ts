// What the daemon has: sessions, entries, models, presets, and questions that wait for the user.

import { computed, effect, signal } from "@preact/signals";
import type { api } from "dshd/client";

import { asked, t } from "../ui/text.ts";
import { call, keep, link, start } from "./daemon.ts";
import { remembered } from "./preferences.ts";
import { go } from "./route.ts";

/** No call streams the list of sessions, so changes made elsewhere are looked for this often. */
const POLL_MS = 3000;

export const sessions = signal<api.Summary[]>([]);
export const agents = signal<api.LiveAgent[]>([]);
export const entries = signal<api.EntryStatus[]>([]);
export const presets = signal<api.PresetInfo[]>([]);
export const listings = signal<api.Listing[]>([]);
/** Null if no model is set up; undefined until that is known. */
export const defaultModel = signal<api.Model | null | undefined>(undefined);
/** By the session that was attached to, which also gets its subagents' questions. */
export const questions = signal<Record<string, api.OpenQuestion[]>>({});

export function summaryOf(session: string | undefined): api.Summary | undefined {
  return sessions.value.find(({ id }) => id === session);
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

export async function refreshSessions(): Promise<void> {
  try {
    const [all, live] = await Promise.all([call("sessions.list", {}), call("agents.list", {})]);
    for (const { session } of agents.peek().filter(({ running }) => running)) {
      const hasEnded = !live.some((agent) => agent.session === session && agent.running);
      if (hasEnded && attached.has(session)) notify(session, t("The turn has ended"));
    }
    if (JSON.stringify(all) !== JSON.stringify(sessions.peek())) sessions.value = all;
    if (JSON.stringify(live) !== JSON.stringify(agents.peek())) agents.value = live;
  } catch {
    // The last list stays until the next poll.
  }
}

let modelsRound = 0;

/** Each provider's list comes by itself, and is not waited for, so a silent server hides no other. */
export async function refreshModels(): Promise<void> {
  const [{ env }, round] = [start.peek(), ++modelsRound];
  const resolving = call("llm.resolve", { env }).catch(() => null);
  const all = await call("llm.connections", { env }).catch(() => []);
  const put = (fresh: api.Listing[]): void => {
    if (round !== modelsRound) return;
    const known = [...fresh, ...listings.peek()];
    listings.value = all.flatMap(({ name }) => known.find(({ provider }) => provider === name) ?? []);
  };
  put([]);
  for (const { name: provider } of all) {
    const failed = ({ message }: Error): void => put([{ provider, models: [], error: message }]);
    call("llm.models", { provider, env }).then(put, failed);
  }
  const model = await resolving;
  if (round === modelsRound) defaultModel.value = model;
}

export async function refreshPresets(): Promise<void> {
  presets.value = await call("preset/list", {}).catch(() => []);
}

const attached = new Map<string, AbortController>();
const attendedBefore = remembered<string[]>("attended", [], sessionStorage);

/** Makes this tab a frontend of a session, so that its questions wait also while another is shown. */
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
  keep((client) => client.call("approval.attach", { session }), onQuestions, stop.signal);
}

export function stopAttending(session: string): void {
  attached.get(session)?.abort();
  attached.delete(session);
  attendedBefore.value = [...attached.keys()];
  questions.value = { ...questions.peek(), [session]: [] };
}

function notify(session: string, body: string): void {
  if (document.hasFocus() || !("Notification" in window) || Notification.permission !== "granted") return;
  const title = sessions.peek().find(({ id }) => id === session)?.title ?? "dshd";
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
  effect(() => void (link.value === "online" && [refreshSessions(), refreshPresets()]));
  const poll = (): void => {
    const matters = !document.hidden || agents.peek().some(({ running }) => running);
    if (matters && link.peek() === "online") void refreshSessions();
  };
  setInterval(poll, POLL_MS);
  addEventListener("focus", poll);
}
