// What can be done to a session as a whole.

import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";

import { archive, remove } from "../sessions/ending.tsx";
import { nameOf } from "../sessions/names.ts";
import { hasDraft } from "../state/activity.ts";
import { summaryOf } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { go, route } from "../state/route.ts";
import { newId } from "../state/ids.ts";
import type { Session } from "../state/session.ts";
import { Action } from "../ui/actions.tsx";
import { Prompt } from "../ui/form.tsx";
import { Icon } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { tell } from "../ui/toasts.tsx";
import { ExportItems } from "./export.tsx";

/** The id of each fork that got no answer, by its source and position. Asking again then makes no second one. */
const unanswered = new Map<string, string>();

async function fork({ id, log }: Session): Promise<void> {
  const [position, name] = [log.events.at(-1)?.seq, nameOf(id)];
  const key = `${id}:${position}`;
  const into = unanswered.get(key) ?? newId();
  unanswered.set(key, into);
  await call("sessions.fork", { session: id, into, position });
  unanswered.delete(key);
  if (route.peek()[1] === id) go("session", into);
  tell(t("Forked “{}”.", name));
}

async function unarchive(session: string): Promise<void> {
  await call("sessions.archive", { session, archived: false });
  tell(t("“{}” is back in the list.", nameOf(session)));
}

export function SessionMenu({ session }: { session: Session }): VNode {
  const [isRenaming, setRenaming] = useState(false);
  const [opener, menu] = [useRef<HTMLButtonElement>(null), useRef<HTMLDivElement>(null)];
  const { id } = session;
  const summary = summaryOf(id);

  const items = (): HTMLElement[] => [...menu.current!.querySelectorAll<HTMLElement>("button, a")];
  const close = (): void => {
    menu.current!.hidePopover();
    // A dialog gives the focus back to what had it.
    opener.current!.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const [all, at] = [items(), items().indexOf(event.target as HTMLElement)];
    const to = { ArrowDown: (at + 1) % all.length, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (event.key === "Escape") close();
    else if (to === undefined || event.altKey) return;
    else all.at(to)?.focus();
    event.preventDefault();
  };
  const onFocusOut = ({ relatedTarget: to }: FocusEvent): void => {
    if (to instanceof Node && to !== opener.current && !menu.current!.contains(to))
      menu.current!.togglePopover(false);
  };

  return (
    <>
      <button ref={opener} class="quiet square" popovertarget="actions" aria-label={t("Session actions")}>
        <Icon name="more" />
      </button>
      <div
        ref={menu}
        id="actions"
        popover="auto"
        role="group"
        aria-labelledby="actions-of"
        onClick={({ target }) => (target as Element).closest("button, a") && close()}
        onKeyDown={onKeyDown}
        onFocusOut={onFocusOut}
      >
        <small id="actions-of" class="clip">
          {nameOf(id)}
        </small>
        <button autofocus onClick={() => setRenaming(true)}>
          {t("Rename")}
        </button>
        <Action run={() => fork(session)}>{t("Fork")}</Action>
        {summary?.archived ? (
          <Action run={() => unarchive(id)}>{t("Unarchive")}</Action>
        ) : (
          <Action run={() => archive(id)}>{t("Archive")}</Action>
        )}
        <ExportItems session={id} />
        <Action class="bad" run={() => remove(id, hasDraft(id))}>
          {t("Delete")}
        </Action>
      </div>
      {isRenaming && (
        <Prompt
          name={`rename:${id}`}
          title={t("Rename")}
          initial={summary?.title}
          onDone={(title) => call("sessions.rename", { session: id, title })}
          onClose={() => setRenaming(false)}
        />
      )}
    </>
  );
}
