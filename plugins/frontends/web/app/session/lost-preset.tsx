// The way on for a session whose preset is gone. It never gives the session more than it had without asking.

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { presets, refreshPresets } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { Action, agreed } from "../ui/actions.tsx";
import { useLoad } from "../ui/hooks.ts";
import { ticked } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";

export function LostPreset({ session }: { session: Session }): VNode | null {
  // The page's list of presets may only be old.
  const { value: lost } = useLoad(
    () => call("extensions.lostPreset", { session: session.id }).finally(() => void refreshPresets()),
    [session.id],
  );
  const [chosen, setChosen] = useState<string>();
  if (!lost) return null;
  const { name, canRestore, settings } = lost;
  const preset = chosen ?? presets.value[0]?.name ?? "";
  const restore = async (): Promise<void> => {
    await call("extensions.restorePreset", { name });
    await refreshPresets();
  };
  const move = async (): Promise<void> => {
    const tools = settings.limits?.flatMap(({ tools }) => tools ?? []) ?? [];
    const body = [
      t("The session becomes read-only, and gets no tool that it did not have: {}.", tools.join(", ") || "–"),
      t("Rules and plugins of {} no longer apply. You can widen the permission later.", name),
    ].join("\n\n");
    if (await agreed({ title: t("Go on with {}?", preset), body, label: t("Go on") }))
      await session.open({ settings: { ...settings, preset } });
  };
  return (
    <div class="lost-preset" role="group" aria-label={t("Preset")}>
      <span role="alert">{ticked(t("This session's preset `{}` is gone.", name))}</span>
      {canRestore && (
        <Action class="primary" run={restore}>
          {t("Restore it")}
        </Action>
      )}
      <select
        aria-label={t("Another preset")}
        value={preset}
        onChange={(event) => setChosen(event.currentTarget.value)}
      >
        {presets.value.map(({ name }) => (
          <option>{name}</option>
        ))}
      </select>
      <Action run={move}>{t("Go on with {}", preset)}</Action>
    </div>
  );
}
