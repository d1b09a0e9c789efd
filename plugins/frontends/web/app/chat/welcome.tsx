// A session with nothing in it yet, and the first run.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { AddProvider, Models } from "../settings/providers.tsx";
import { listings, sessions } from "../state/catalog.ts";
import { ask, start } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { Prompt } from "../ui/form.tsx";
import { Icon } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";

export function Welcome({ session }: { session: Session }): VNode {
  const [choosing, setChoosing] = useState(false);
  const isFirstRun = session.lacksModel;
  const known = new Set([start.value.cwd, ...sessions.value.map(({ cwd }) => cwd)]);

  const demo = act(async () => {
    const { task, ...choices } = await ask<{ cwd: string; model: string; task: string }>("demo", {}, {});
    await session.configure(choices);
    await session.send([{ type: "text", text: task }]);
  });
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
              <button onClick={demo}>{t("Try the demo")}</button>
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
