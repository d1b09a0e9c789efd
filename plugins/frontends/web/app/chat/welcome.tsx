// A session with nothing in it yet, and the first run.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { AddProvider, Models } from "../settings/providers.tsx";
import { choices } from "../state/agent.ts";
import { listings, sessions } from "../state/catalog.ts";
import { ask, start } from "../state/daemon.ts";
import { entriesOf, post } from "../state/outbox.ts";
import type { Session } from "../state/session.ts";
import { Action } from "../ui/actions.tsx";
import { Prompt } from "../ui/form.tsx";
import { Icon } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";

export function Welcome({ session }: { session: Session }): VNode {
  const [choosing, setChoosing] = useState(false);
  const isFirstRun = session.lacksModel;
  const known = new Set([start.value.cwd, ...sessions.value.map(({ cwd }) => cwd)]);

  const demo = async (): Promise<void> => {
    const { task, ...chosen } = await ask<{ cwd: string; model: string; task: string }>("demo", {}, {});
    const isUnmade = !session.exists.peek();
    if (!isUnmade) await session.configure(chosen);
    // Its folder and model stay out of the choices, which the next session would get.
    const create = isUnmade ? { ...choices.peek(), ...chosen } : undefined;
    post({ kind: "message", session: session.id, text: task, attachments: [], delivery: "queue", create });
  };
  const move = async (path: string): Promise<void> => {
    const found = await ask<{ Ok: string } | { Err: api.Error }>("folder", { path });
    if ("Err" in found) throw new Error(found.Err.message);
    await session.configure({ cwd: found.Ok });
  };

  return (
    <div class="welcome">
      <div class="column">
        <h2>{isFirstRun ? t("Welcome to dshd") : t("What shall we work on?")}</h2>
        <button class="quiet" title={t("Workspace")} onClick={() => setChoosing(true)}>
          <Icon name="folder" /> <span class="clip">{session.cwd}</span>
        </button>
        {isFirstRun && (
          <>
            {listings.value.length > 0 && <h3>{t("Choose a model")}</h3>}
            <Models />
            <AddProvider />
            <div class="card row spread">
              <span>{t("No key at hand? See a scripted model fix a test with the real tools.")}</span>
              <Action run={demo} disabled={entriesOf(session.id).length > 0}>
                {t("Try the demo")}
              </Action>
            </div>
          </>
        )}
      </div>
      {choosing && (
        <Prompt
          name="workspace"
          title={t("Workspace")}
          initial={session.cwd}
          suggestions={[...known].slice(0, 8)}
          onDone={move}
          onClose={() => setChoosing(false)}
        />
      )}
    </div>
  );
}
