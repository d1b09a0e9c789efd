// The question before a setting gives the agent more than it had.

import type { api } from "dshd/client";

import { call } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { agreed } from "../ui/actions.tsx";
import { ticked } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";

/** From the narrowest to the widest. */
export const PERMISSIONS = {
  "read-only": "Read only",
  "workspace-write": "Write in workspace",
  full: "Full access",
} as const;

/** True at once if the change widens nothing. */
export async function mayChange(session: Session, now: api.Settings, to: api.Settings): Promise<boolean> {
  if (to.permission) return mayPermit(session, now.permission ?? "read-only", to.permission);
  if (!to.preset || to.preset === now.preset) return true;
  const effects = await effectsOf(session, now.preset ?? "", to.preset);
  if (effects.length === 0) return true;
  return agreed({
    title: t("Change the preset to {}?", to.preset),
    body: effects.map((effect) => <p class="plain">{ticked(effect)}</p>),
    label: t("Change the preset"),
    isDangerous: true,
  });
}

async function mayPermit({ cwd }: Session, from: api.Permission, to: api.Permission): Promise<boolean> {
  const names = Object.keys(PERMISSIONS);
  if (names.indexOf(to) <= names.indexOf(from)) return true;
  return to === "full"
    ? agreed({
        title: t("Give this session full access?"),
        body: t(
          "There will be no sandbox. The agent can read, change and delete all that you can, also your keys and files outside the workspace, without asking.",
        ),
        label: t("Give full access"),
        isDangerous: true,
      })
    : agreed({
        title: t("Let this session write in the workspace?"),
        body: t("The agent can change and delete files in {} and its git repository, without asking.", cwd),
        label: t("Allow writing"),
        isDangerous: true,
      });
}

async function effectsOf({ id, exists }: Session, from: string, to: string): Promise<string[]> {
  const listed = (names: string[]): string => names.map((name) => `\`${name}\``).join(", ");
  const widened = call("agents.comparePresets", { from, to }).then(
    ({ tools, guards }) => [
      tools.length > 0 && t("The agent gets tools of a kind that it has not had: {}.", listed(tools)),
      guards.length > 0 &&
        t("What is forbidden now may be allowed, because these rules change: {}.", listed(guards)),
    ],
    // Not knowing is no reason to skip the question.
    (error) => [
      t("It may give the agent more than it has. The presets cannot be compared: {}", messageOf(error)),
    ],
  );
  const work = exists.peek() ? await call("agents.work", { session: id }).catch(() => []) : [];
  const ended = work.filter(({ kind }) => kind !== "turn").map(({ id, description }) => description ?? id);
  return [...(await widened), ended.length > 0 && t("This work ends: {}.", listed(ended))].filter(
    (effect) => effect !== false,
  );
}
