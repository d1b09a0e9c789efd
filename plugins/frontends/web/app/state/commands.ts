// Running the slash commands and `!commands` of the outbox. None runs twice: one whose answer is lost comes back.

import { signal } from "@preact/signals";
import { type api, type Call, type Client, Code, RpcError } from "dshd/client";

import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { open, passes } from "./agent.ts";
import { composerOf, giveBack, typedOf } from "./composer.ts";
import { call, daemon, hasCode } from "./daemon.ts";
import { SHELL } from "./lines.ts";
import { type Command, type Entry, isTyped, standing } from "./order.ts";
import { change, entriesOf, isOwn, remove, takeBack } from "./outbox.ts";

/** How much of a running command's output is kept. */
const LIVE_CHARS = 20_000;

/** Later input waits this long for a command that has begun, so that it follows what a quick one sets or sends. */
const QUICK_MS = 400;

export interface Running {
  began: number;
  status: string;
  markdown: string;
  output: string;
  cancel: () => void;
}

/** Those that run in this tab, by key. */
export const running = signal<Record<string, Running | undefined>>({});

/** An error that it throws has come before the command began. */
export async function run(command: Command): Promise<void> {
  const { session, text, isQueued } = command;
  await open(session);
  if (isQueued) await call("agents.wait", { session });
  const client = await daemon();
  if (!change(command, { wasTried: true })) return;
  try {
    finish(command, await follow(command, begin(client, command)));
  } catch (error) {
    const data = (error instanceof RpcError && error.data) || {};
    const { waitsForTurn, isMessage } = data as { waitsForTurn?: boolean; isMessage?: boolean };
    if (waitsForTurn)
      change(command, { wasTried: false, isQueued: true, holdsQueue: false, isBeside: false });
    else if (isMessage) change(command, { kind: "message", wasTried: false });
    // A `!command` that has begun answers a cancel with its result. So this one is in no log.
    else if (hasCode(error, Code.CANCELLED) && SHELL.test(text)) takeBack([command], stopped(text));
    else if (hasCode(error, Code.CANCELLED)) finish(command, { text: stopped(text) });
    else if (passes(error)) takeBack([command, ...heldBy(command)], mayHaveRun());
    else takeBack([command, ...heldBy(command)], explained(error));
  }
}

/** Stops one that runs, or takes back one that waits. What waits behind it comes back. */
export function stopCommand(command: Command): void {
  const live = running.peek()[command.key];
  takeBack(live ? heldBy(command) : [command, ...heldBy(command)]);
  live?.cancel();
}

/** Shows what a command has to say, and gives its draft to the composer. */
export function show(session: string, outcome: api.CommandOutcome): void {
  const composer = composerOf(session);
  composer.said.value = outcome.text && !outcome.isLogged ? outcome : undefined;
  if (outcome.draft) giveBack(composer, [typedOf([{ type: "text", text: outcome.draft }])]);
}

export function mayHaveRun(): string {
  return t("The answer to this command was lost, so it may have run. Check that before you send it again.");
}

function stopped(line: string): string {
  return t("Stopped {}", line);
}

function explained(error: unknown): string {
  const isUnknown = hasCode(error, Code.NOT_FOUND) && error.message.startsWith("there is no command");
  return messageOf(error) + (isUnknown ? `\n${t("A space before the / sends it as a message.")}` : "");
}

/** What was typed after it and counts on it having run. */
function heldBy(command: Command): Entry[] {
  const all = entriesOf(command.session);
  const [stands, from] = [standing(all), all.findIndex(({ key }) => key === command.key)];
  const own = all[from];
  if (own?.kind !== "command" || own.isBeside) return [];
  const waits = (entry: Entry, at: number): boolean =>
    at > from && stands[at] !== "due" && isTyped(entry) && isOwn(entry) && !entry.wasTried;
  return all.filter(waits);
}

type Begun = Call<api.CommandOutcome | api.ShellRan, api.CommandProgress>;

function begin(client: Client, { session, key, text: line, isQueued }: Command): Begun {
  const shell = SHELL.exec(line);
  if (!shell) return client.call("commands.run", { session, line, afterTurn: !!isQueued, input: key });
  const command = line.slice(shell[0].length).trim();
  return client.call("userShell.run", { session, command, isPrivate: shell[1] === "!" });
}

/** A `!command` has no outcome to show: the log has it. */
async function follow(command: Command, begun: Begun): Promise<api.CommandOutcome> {
  let shown = { began: Date.now(), status: "", markdown: "", output: "", cancel: () => begun.cancel() };
  let timer: ReturnType<typeof setTimeout> | undefined;
  const publish = (): void => void (running.value = { ...running.peek(), [command.key]: shown });
  try {
    publish();
    for await (const item of begun) {
      if ("started" in item && item.started.waitsForTurn) change(command, { holdsQueue: true });
      else if ("started" in item && !command.isQueued)
        timer = setTimeout(() => change(command, { isBeside: true }), QUICK_MS);
      if ("status" in item) shown = { ...shown, status: item.status };
      if ("markdown" in item) shown = { ...shown, markdown: shown.markdown + item.markdown };
      if ("output" in item) shown = { ...shown, output: (shown.output + item.output).slice(-LIVE_CHARS) };
      publish();
    }
    const result = await begun;
    return "command" in result ? {} : result;
  } finally {
    clearTimeout(timer);
    running.value = Object.fromEntries(Object.entries(running.peek()).filter(([key]) => key !== command.key));
  }
}

/** Its prompt takes its place in the outbox, with its attachments. With no prompt, those come back. */
function finish(command: Command, outcome: api.CommandOutcome): void {
  const { session, attachments } = command;
  show(session, outcome);
  if (outcome.prompt) {
    change(command, { kind: "message", text: outcome.prompt, delivery: "queue", wasTried: false });
  } else {
    remove(command);
    if (attachments.length > 0) giveBack(composerOf(session), [{ text: "", attachments }]);
  }
}
