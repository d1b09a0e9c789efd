// What the composer's keys and buttons do to a session.

import type { api } from "dshd/client";

import { t } from "../ui/text.ts";
import { choices } from "./agent.ts";
import { running, stopCommand } from "./commands.ts";
import { composerOf, giveBackDropped, move, NEW, take } from "./composer.ts";
import { refused, sentKeys } from "./delivery.ts";
import { isCommand, isShell } from "./lines.ts";
import { type Command, type Entry, isTyped, type Message, type Recall } from "./order.ts";
import { creation, entriesOf, isOwn, post, takeBack } from "./outbox.ts";
import { go } from "./route.ts";
import type { Session } from "./session.ts";

type Given<E> = Omit<E, "key" | "at" | "tab" | "session">;

export function postTo(session: Session, given: Given<Message> | Given<Command>): Entry {
  const create = creation(session.id)?.create ?? (session.exists.peek() ? undefined : choices.peek());
  session.sent.value++;
  return post({ ...given, session: session.id, create });
}

/** The demo's model plays a script, and can answer nothing else. */
export function isDemo({ settings: { model = "" } }: Session): boolean {
  return /^scripted\/.*\/dshd-demo-\w+\/demo\.toml$/.test(model);
}

/** Moves the draft to the outbox. A message that does not queue steers the running turn. */
export function submit(session: Session, queues: boolean): void {
  const { composer, log } = session;
  const draft = composer.text.peek();
  if (!draft.trim() && composer.attachments.peek().length === 0) return;
  if (session.lacksModel && log.items.length === 0 && !creation(session.id))
    throw new Error(t("Set up a model first."));
  if (isDemo(session) && !isCommand(draft)) return leaveDemo(session);

  const { attachments } = take(composer);
  // A `!command` sends the model no message to attach them to.
  if (isShell(draft)) composer.attachments.value = attachments;
  composer.said.value = undefined;
  const [typed, isBusy] = [draft.trimEnd(), log.turn !== undefined];
  const given = {
    text: typed.trimStart(),
    typed,
    attachments: isShell(draft) ? [] : attachments,
    delivery: isBusy && !queues ? "steer" : "queue",
    insists: refused.peek() === typed,
  } as const;
  refused.value = undefined;
  if (isCommand(draft)) postTo(session, { ...given, kind: "command", isQueued: isBusy && queues });
  else postTo(session, { ...given, kind: "message" });
}

/** Takes the draft along to a new session. */
export function leaveDemo(session: Session): void {
  const next = composerOf(NEW);
  move(session.composer, next);
  if (next.text.peek()) next.note.value = t("The demo cannot answer this, so it is now in a new session.");
  go();
}

/** Whether there is anything that `stop` would end or take back. */
export function canStop({ id, log }: Session): boolean {
  return log.turn !== undefined || entriesOf(id).some((entry) => isTyped(entry) && isOwn(entry));
}

/** The newest command that runs in this tab. */
export function runningCommand({ id }: Session): Command | undefined {
  return entriesOf(id).findLast((entry): entry is Command => running.value[entry.key] !== undefined);
}

/** Ends the turn, or with none the newest command. All that waits comes back to the composer. */
export function stop(session: Session): void {
  const [{ id, log }, command] = [session, runningCommand(session)];
  const waits = (entry: Entry): boolean => isTyped(entry) && isOwn(entry) && !entry.wasTried;
  takeBack(entriesOf(id).filter(waits));
  if (command && !log.turn) return stopCommand(command);
  // The stop would wait for one that may still send a prompt.
  if (command && !command.isBeside) stopCommand(command);

  // The log on show is behind: it may lack what was sent a moment ago.
  const { inbox, seen } = inputsOf(log.events);
  const sent = [
    ...(sentKeys.peek()[id] ?? []),
    ...entriesOf(id)
      .filter(isTyped)
      .map(({ key }) => key),
  ];
  const keys = [
    ...inbox.keys(),
    ...sent.filter((key) => !seen.has(key)),
    ...(log.turn ? [log.turn.input] : []),
  ];
  if (keys.length > 0) recall(session, "stop", [...new Set(keys)]);
}

/** Takes back one message that waits, in the outbox or in the agent's inbox. */
export function withdraw(session: Session, key: string): void {
  const entry = entriesOf(session.id).find((entry) => entry.key === key);
  if (entry?.kind === "command") stopCommand(entry);
  else if (entry && !entry.wasTried) takeBack([entry]);
  else recall(session, "withdraw", [key]);
}

/** Whether a stop or a withdrawal of this input is on its way. */
export function isRecalled({ id }: Session, key: string): boolean {
  return entriesOf(id).some((entry) => !isTyped(entry) && entry.keys.includes(key));
}

/**
 * Takes the events that the transcript is about to get. A message of this tab's that something else drops, such as a
 * hook or another frontend, comes back too. One that has started a turn is in the chat already.
 */
export function noteInput(session: Session, events: api.Event[]): void {
  for (const { type, data } of events) {
    const { input, line } = (data ?? {}) as { input: string; line: string };
    if (type === "command/prompted") session.typedLines.set(input, line);
  }
  const own = sentKeys.peek()[session.id] ?? [];
  const drops = events.flatMap(({ type, data }) =>
    type === "input/dropped" ? [data as api.InputDropped] : [],
  );
  const dropped = drops.filter(({ key }) => own.includes(key) && !isRecalled(session, key));
  if (!dropped[0]) return;
  const inputs = new Map<string, api.Input>();
  for (const { type, data } of [...session.log.events, ...events]) {
    if (type === "input/queued") inputs.set((data as api.Input).key, data as api.Input);
    if (type === "turn/start") inputs.delete((data as api.TurnStart).input);
  }
  const back = dropped.flatMap(({ key }) => inputs.get(key) ?? []);
  giveBackDropped(session.id, back, t("The agent did not get this: {}", dropped[0].reason));
}

function recall({ id, log: { events } }: Session, kind: Recall["kind"], keys: string[]): void {
  const queuedFrom = Math.min(events.length, ...inputsOf(events).inbox.values());
  post({ kind, session: id, keys, queuedFrom, droppedFrom: events.length });
}

/** The keys of all input in the log, and the positions of that which can still start or join a turn. */
function inputsOf(events: Session["log"]["events"]): { inbox: Map<string, number>; seen: Set<string> } {
  const [inbox, seen] = [new Map<string, number>(), new Set<string>()];
  for (const { type, data, seq } of events) {
    if (type === "input/queued") seen.add(data.key);
    if (type === "input/queued" && data.delivery !== "inject") inbox.set(data.key, seq);
    if (type === "input/dropped") inbox.delete(data.key);
    if (type === "user/message" && data.input) inbox.delete(data.input);
  }
  return { inbox, seen };
}
