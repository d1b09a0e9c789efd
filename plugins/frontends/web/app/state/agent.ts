// Making a session and giving it a live agent, also when it is not on show.

import { batch, signal } from "@preact/signals";
import { type api, Code, RpcError } from "dshd/client";

import { attend } from "./catalog.ts";
import { call, daemon, start } from "./daemon.ts";
import { draft } from "./drafts.ts";

export type Choices = api.Settings & { cwd?: string };

/** What the next new session will be made with. */
export const choices = draft<Choices>("choices", {});

/** The sessions that this tab has made. */
export const created = signal<string[]>([]);

/** By session: whether the changes of settings that are under way have all succeeded. */
const changes = new Map<string, Promise<boolean>>();

/** Makes later input wait for a change, so that a message never overtakes a narrower permission. */
export function changing(session: string, change: Promise<void>): Promise<void> {
  const succeeded = change.then(() => true).catch(() => false);
  const all = Promise.all([changed(session), succeeded]).then((each) => {
    if (changes.get(session) === all) changes.delete(session);
    return each.every(Boolean);
  });
  changes.set(session, all);
  return change;
}

export async function changed(session: string): Promise<boolean> {
  return (await changes.get(session)) ?? true;
}

/** It is safe to repeat. */
export async function create(session: string, { cwd, ...settings }: Choices): Promise<void> {
  attend(session);
  // `start` comes with the connection.
  await daemon();
  const { env, cwd: here } = start.peek();
  await call("agents.open", { session, create: true, cwd: cwd ?? here, settings, env });
  if (created.peek().includes(session)) return;
  batch(() => {
    created.value = [...created.peek(), session];
    choices.value = {};
  });
}

export async function isOpen(session: string): Promise<boolean> {
  attend(session);
  return (await call("agents.list", {})).some((agent) => agent.session === session);
}

/** One that another frontend has opened keeps its environment. */
export async function open(session: string): Promise<void> {
  if (!(await isOpen(session))) await call("agents.open", { session, env: start.peek().env });
}

/** Whether a call has failed only because the link or a plugin went down under it. */
export function passes(error: unknown): boolean {
  return error instanceof RpcError && (error.interrupted || error.code === Code.DISCONNECTED);
}

/** The pause before such a call is made again. */
export function pause(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, 200));
}
