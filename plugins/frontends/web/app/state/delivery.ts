// Empties the outbox, in order, whichever screen is on show.

import { effect, signal } from "@preact/signals";
import { type api, Code } from "dshd/client";

import { t } from "../ui/text.ts";
import { complain, messageOf, tell } from "../ui/toasts.tsx";
import { changed, create, open, passes, pause } from "./agent.ts";
import { blockOf, forget, TEXT_MIB } from "./attachments.ts";
import { attend } from "./catalog.ts";
import { mayHaveRun, run } from "./commands.ts";
import { giveBackDropped, NEW } from "./composer.ts";
import { call, daemon, hasCode, start } from "./daemon.ts";
import { type Entry, isTyped, type Message, type Recall, standing } from "./order.ts";
import { change, current, entriesOf, isOwn, outbox, remove, TAB, takeBack, watchTabs } from "./outbox.ts";
import { remembered } from "./preferences.ts";
import type { Event } from "./transcript.ts";

/** A stop that is older ends only the work that the user saw: other work may have begun since. */
const FRESH_MS = 2000;

/** By session, the keys of the last inputs that this tab has sent. If one is dropped, even unseen, it comes back. */
export const sentKeys = remembered<Record<string, string[]>>("sent", {}, sessionStorage);

/** The last message with a named image that was refused. Sent again unchanged, it goes without that image. */
export const refused = signal<string | undefined>(undefined);

const working = signal<string[]>([]);

async function attempt(entry: Entry): Promise<void> {
  try {
    if (isTyped(entry) && !entry.wasTried && !(await changed(entry.session)))
      throw new Error(t("A setting could not be changed, so this was not sent."));
    const unmade = current(entry)?.create;
    if (unmade) await create(entry.session, unmade);
    if (!current(entry)) return;
    if (entry.kind === "command") await run(entry);
    else if (entry.kind === "message") await send(entry);
    else await recall(entry);
  } catch (error) {
    await (passes(error) ? pause() : fail(entry, error));
  }
}

async function send(message: Message): Promise<void> {
  const { session, key, text, delivery } = message;
  attend(session);
  const attached = await Promise.all(message.attachments.map(blockOf));
  // What was sent before must go again as it was.
  const named = message.wasTried ? [] : await namedImages(message, attached);
  // A skill knows its prompt by the first part of the input.
  const content: api.Block[] = [...(text ? [{ type: "text", text } as const] : []), ...attached, ...named];
  if (new Blob([JSON.stringify(content)]).size > TEXT_MIB << 20)
    throw new Error(t("The message is larger than {} MiB. Name a file in it instead.", TEXT_MIB));
  const client = await daemon();
  const images = named.map((image) => ({ id: image.id ?? "", name: t("Image"), image }));
  if (!change(message, { wasTried: true, attachments: [...message.attachments, ...images] })) return;
  sentKeys.value = { ...sentKeys.peek(), [session]: [...(sentKeys.peek()[session] ?? []).slice(-50), key] };
  await whileOpen(session, () => client.call("agents.send", { session, content, delivery, key }));
  remove(message);
  forget(message.attachments);
}

/** The images that it names with `@`. Fails if any image of it would not reach the model. */
async function namedImages(
  { session, typed = "", insists }: Message,
  attached: api.Block[],
): Promise<(api.Block & api.Image)[]> {
  const ids = attached.flatMap((block) => (block.type === "image" ? [block.id] : []));
  if (ids.length === 0 && !typed.includes("@")) return [];
  await open(session);
  const found = await call("commands.images", { session, text: typed }).catch(
    (error: unknown): api.NamedImages => {
      // Without that service, a message still goes.
      if (hasCode(error, Code.UNKNOWN_METHOD)) return { images: [], refused: [] };
      throw error;
    },
  );
  if (found.textOnlyModel && ids.length > 0)
    throw new Error(t("{} takes no images. Choose another model, or remove the image.", found.textOnlyModel));
  const causes = found.refused.slice(0, 5).join("\n");
  if (causes && !insists) {
    refused.value = typed;
    throw new Error(`${t("Cannot attach {}", causes)}\n${t("Send it again to go without.")}`);
  }
  if (causes) tell(t("Sent without {}", causes));
  return found.images.filter(({ id }) => !ids.includes(id)).map((image) => ({ ...image, type: "image" }));
}

async function recall(entry: Recall): Promise<void> {
  const { session, keys, queuedFrom, droppedFrom } = entry;
  const client = await daemon();
  const takesAll =
    entry.kind === "stop" && entry.tab === TAB && !entry.wasTried && Date.now() < entry.at + FRESH_MS;
  change(entry, { wasTried: true });
  if (takesAll) await client.call("agents.cancel", { session });
  else if (entry.kind === "stop")
    await whileOpen(session, () => call("agents.cancelInputs", { session, keys }));
  else await whileOpen(session, () => call("agents.withdraw", { session, key: keys[0]! }));

  // Only the log says which of them no step had taken.
  const events = await read(session, queuedFrom, ["input/queued", "input/dropped"]);
  const dropped = events.flatMap(({ type, data, seq }) =>
    type === "input/dropped" && seq >= droppedFrom && (takesAll || keys.includes(data.key)) ? [data.key] : [],
  );
  const inputs = events.flatMap(({ type, data }) =>
    type === "input/queued" && dropped.includes(data.key) ? [data] : [],
  );
  giveBackDropped(session, inputs);
  remove(entry);
  if (entry.kind === "withdraw" && inputs.length === 0)
    tell(t("Too late: the agent has taken that message."));
}

async function fail(entry: Entry, error: unknown): Promise<void> {
  const now = current(entry);
  if (!now) return;
  if (!isTyped(now)) return (remove(now), complain(error));
  let isGone = false;
  try {
    // A write that failed may still have reached the log.
    const events = await read(now.session, 0, [now.wasTried ? "input/queued" : "session/created"]);
    if (events.some(({ type, data }) => type === "input/queued" && data.key === now.key)) return remove(now);
  } catch (unread) {
    if (passes(unread)) return pause();
    isGone = hasCode(unread, Code.NOT_FOUND);
  }
  // What follows it would arrive without it.
  const later = entriesOf(now.session).filter(
    (other) => other.at > now.at && isOwn(other) && !other.wasTried,
  );
  takeBack([now, ...later], messageOf(error), isGone ? NEW : undefined);
}

/** For a call that is safe to repeat. A session is nearly always open, so this does not ask first. */
async function whileOpen(session: string, idempotent: () => PromiseLike<unknown>): Promise<void> {
  try {
    await idempotent();
  } catch (error) {
    if (!hasCode(error, Code.SCOPE_CLOSED)) throw error;
    await call("agents.open", { session, env: start.peek().env });
    await idempotent();
  }
}

export async function read(session: string, first: number, types: string[]): Promise<Event[]> {
  let events: api.Event[] = [];
  for (let from: number | undefined = first; from !== undefined;) {
    const page: api.Page = await call("sessions.read", { session, from, types });
    [events, from] = [events.concat(page.events), page.next];
  }
  return events as Event[];
}

/** A closed tab's messages are sent. Its commands come back, with what waited for them: the moment for them is over. */
function takeOver(entries: Entry[]): void {
  for (const all of Map.groupBy(entries, ({ session }) => session).values()) {
    const holder = all.find((entry) => entry.kind === "command" && !entry.isBeside);
    const back = all.filter(
      ({ kind, at, wasTried }) => kind === "command" || (holder && at > holder.at && !wasTried),
    );
    for (const begun of back.filter(({ wasTried }) => wasTried)) takeBack([begun], mayHaveRun());
    takeBack(back, t("The page was closed before this command had its turn. It has not run."));
  }
}

watchTabs(takeOver);

effect(() => {
  for (const entries of Map.groupBy(outbox.value, ({ session }) => session).values()) {
    const stands = standing(entries);
    for (const entry of entries.filter((entry, at) => stands[at] === "due" && isOwn(entry))) {
      if (working.value.includes(entry.key)) continue;
      working.value = [...working.peek(), entry.key];
      void Promise.resolve(entry)
        .then(attempt)
        .finally(() => (working.value = working.peek().filter((key) => key !== entry.key)));
    }
  }
});
