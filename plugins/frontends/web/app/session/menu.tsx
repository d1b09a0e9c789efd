// What can be done to a session as a whole.

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { agents, refreshSessions, stopAttending, summaryOf } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { go } from "../state/route.ts";
import { newId, type Session } from "../state/session.ts";
import { Prompt } from "../ui/form.tsx";
import { Dialog, Icon } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";
import { ExportItems } from "./export.tsx";

export function SessionMenu({ session }: { session: Session }): VNode {
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const { id } = session;
  const summary = summaryOf(id);
  const close = (): void => setDialog(undefined);

  const rename = (title: string): Promise<unknown> => call("sessions.rename", { session: id, title });
  const fork = act(async () => {
    const into = newId();
    await call("sessions.fork", { session: id, into });
    go("session", into);
    await refreshSessions();
  });
  const archive = act(async () => {
    await call("sessions.archive", { session: id, archived: !summary?.archived });
    if (!summary?.archived) await call("agents.close", { session: id });
  });
  const remove = act(async () => {
    if (agents.peek().some((agent) => agent.session === id && agent.running)) await session.cancel();
    // With nothing on show, nothing opens the session again.
    go();
    await erase(id);
    await refreshSessions();
  });

  return (
    <>
      <button class="quiet square" popovertarget="actions" aria-label={t("Session actions")}>
        <Icon name="more" />
      </button>
      <div id="actions" popover="auto" onClick={(event) => event.currentTarget.hidePopover()}>
        <button onClick={() => setDialog("rename")}>{t("Rename")}</button>
        <button onClick={fork}>{t("Fork")}</button>
        <ExportItems session={id} />
        <button onClick={archive}>{summary?.archived ? t("Unarchive") : t("Archive")}</button>
        <button class="bad" onClick={() => setDialog("delete")}>
          {t("Delete")}
        </button>
      </div>
      {dialog === "rename" && (
        <Prompt
          name={`rename:${id}`}
          title={t("Rename")}
          initial={summary?.title}
          onDone={rename}
          onClose={close}
        />
      )}
      {dialog === "delete" && (
        <Dialog title={t("Delete this session?")} onClose={close}>
          <p>{t("Its log is removed for good. Its forks and the workspace's files stay.")}</p>
          <div class="row">
            <button onClick={close}>{t("Cancel")}</button>
            <button class="danger" onClick={remove}>
              {t("Delete")}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}

async function erase(session: string): Promise<void> {
  // Its subagents' sessions go too, and the page may have opened one by itself.
  const all = await call("sessions.list", {});
  const family = new Set([session]);
  for (const member of family) {
    stopAttending(member);
    await call("agents.close", { session: member });
    for (const { id, parent } of all) if (parent === member) family.add(id);
  }
  await call("sessions.delete", { session });
}
