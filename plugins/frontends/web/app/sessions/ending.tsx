// Stopping, archiving and deleting a session. Each says first what it would end.

import { type api, Code } from "dshd/client";
import type { VNode } from "preact";

import { active, isAtWork, markRead } from "../state/activity.ts";
import { agents, sessions, stopAttending } from "../state/catalog.ts";
import { giveBackDropped } from "../state/composer.ts";
import { call, hasCode } from "../state/daemon.ts";
import { read } from "../state/delivery.ts";
import { dropDrafts } from "../state/drafts.ts";
import { go, route } from "../state/route.ts";
import { textOf } from "../state/transcript.ts";
import { agreed } from "../ui/actions.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { tell } from "../ui/toasts.tsx";
import { nameOf } from "./names.ts";

const KINDS = new Map<string, Phrase>([
  ["turn", "The running turn"],
  ["message", "A waiting message"],
  ["subagent", "Subagent"],
  ["job", "Job"],
  ["terminal", "The agent's terminal"],
  ["user's terminal", "Your terminal"],
]);

type Ending = Pick<api.Work, "kind" | "id" | "description">;

function waitingIn({ inbox, turn }: api.SessionsState): api.Input[] {
  return inbox.filter(({ key, delivery }) => delivery !== "inject" && key !== turn?.input);
}

function messagesOf(state: api.SessionsState): Ending[] {
  const own = waitingIn(state).filter(({ source }) => !source);
  return own.map(({ key, content }) => ({
    kind: "message",
    id: key,
    description: textOf(content) || t("Image"),
  }));
}

/** A turn is taken from the log, so that one which is interrupted counts too. */
async function endingsOf(session: string): Promise<Ending[]> {
  const unlessDamaged = (error: unknown): undefined => {
    if (!hasCode(error, Code.DAMAGED)) throw error;
  };
  const [work, state] = await Promise.all([
    call("agents.work", { session }),
    call("sessions.state", { session }).catch(unlessDamaged),
  ]);
  const turn = state?.turn ? [{ kind: "turn", id: String(state.turns) }] : [];
  return [...turn, ...(state ? messagesOf(state) : []), ...work.filter(({ kind }) => kind !== "turn")];
}

function Endings({ all }: { all: Ending[] }): VNode | null {
  if (all.length === 0) return null;
  return (
    <div
      class="endings"
      role="group"
      aria-label={t("This will end:")}
      tabIndex={all.length > 3 ? 0 : undefined}
    >
      <b>{t("This will end:")}</b>
      <ul>
        {all.map(({ kind, description }) => (
          <li>
            {KINDS.has(kind) ? t(KINDS.get(kind)!) : kind} {description && <code>{description}</code>}
          </li>
        ))}
      </ul>
    </div>
  );
}

/** Asks again if more has begun while the user was reading. With no `text`, it asks only if something would end. */
async function agreedToEnd(
  session: string,
  title: string,
  label: string,
  text?: string,
): Promise<Ending[] | undefined> {
  for (let shown: Ending[] | undefined; ;) {
    const all = await endingsOf(session);
    const isKnown = ({ kind, id }: Ending): boolean =>
      !!shown?.some((it) => it.kind === kind && it.id === id);
    if ((shown ?? !text) && all.every(isKnown)) return all;
    const body = [text && <p>{text}</p>, <Endings all={all} />];
    if (!(await agreed({ title, label, body, isDangerous: true }))) return undefined;
    shown = all;
  }
}

/** Stops the turn that was shown, and the subagents that outlast it. A later turn is left alone. */
export async function stop(shown: api.ActiveSession): Promise<void> {
  const { session } = shown;
  const [state, name] = [await call("sessions.state", { session }), nameOf(session)];
  if (state.turns !== shown.turn)
    return tell(t("“{}” has begun another turn, so nothing was stopped.", name));
  const messages = messagesOf(state);
  const question = { title: t("Stop “{}”?", name), label: t("Stop"), body: <Endings all={messages} /> };
  if (messages.length > 0 && !(await agreed({ ...question, isDangerous: true }))) return;

  const keys = [...waitingIn(state).map(({ key }) => key), ...(state.turn ? [state.turn.input] : [])];
  if (shown.status === "interrupted") await call("agents.cancel", { session });
  else if (keys.length > 0) await call("agents.cancelInputs", { session, keys });
  await giveBackWaiting(session, state);
  const family = familyOf(
    session,
    agents.peek().map(({ session: id, parent }) => ({ id, parent })),
  );
  const helpers = agents.peek().filter((it) => it.running && it.parent && family.has(it.session));
  await Promise.all(helpers.map((helper) => call("agents.cancel", { session: helper.session })));
  // An answer that came just before the press is still news.
  if (state.turn) await markRead(shown);
  tell(state.turn || helpers.length > 0 ? t("Stopped “{}”.", name) : t("“{}” had finished already.", name));
}

/** The messages that waited in `before`, and that no step has taken since, go to the session's draft. */
async function giveBackWaiting(session: string, before: api.SessionsState): Promise<void> {
  const events = await read(session, before.seq, ["input/dropped"]);
  const dropped = new Set(events.map((event) => event.type === "input/dropped" && event.data.key));
  giveBackDropped(
    session,
    waitingIn(before).filter(({ key }) => dropped.has(key)),
  );
}

export async function archive(session: string): Promise<void> {
  const name = nameOf(session);
  const endings = await agreedToEnd(session, t("Archive “{}”?", name), t("Archive"));
  if (!endings) return;
  if (endings.length > 0) {
    const state = await call("sessions.state", { session });
    await call("agents.cancel", { session });
    await giveBackWaiting(session, state);
  }
  await call("sessions.archive", { session, archived: true });
  await call("agents.close", { session });
  tell(t("Archived “{}”.", name));
}

export async function remove(session: string, hasDraft: boolean): Promise<void> {
  const name = nameOf(session);
  const text = [
    t("Its log is removed for good. Its forks and the workspace's files stay."),
    hasDraft ? t("Its unsent draft goes too.") : "",
  ];
  const endings = await agreedToEnd(session, t("Delete “{}”?", name), t("Delete"), text.join(" "));
  if (!endings) return;
  const known = active.peek().get(session);
  if (endings.length > 0 || (known && isAtWork(known))) await call("agents.cancel", { session });
  // With nothing on show, nothing opens the session again.
  if (route.peek()[1] === session) go();
  // Its subagents' sessions go too, and one may be open by itself.
  const family = familyOf(session, sessions.peek());
  for (const member of family) await call("agents.close", { session: member });
  try {
    await call("sessions.delete", { session });
  } catch (error) {
    if (hasCode(error, Code.LEFT_BEHIND)) family.forEach(forget);
    throw error;
  }
  family.forEach(forget);
  tell(t("Deleted “{}”.", name));
}

function forget(session: string): void {
  stopAttending(session);
  dropDrafts(session);
}

/** A session and its subagents at every depth. */
function familyOf(session: string, all: { id: string; parent?: string | undefined }[]): Set<string> {
  const [family, children] = [new Set([session]), Map.groupBy(all, ({ parent }) => parent)];
  for (const member of family) for (const { id } of children.get(member) ?? []) family.add(id);
  return family;
}
