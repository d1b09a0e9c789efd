// A session's settings, and what it has used.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { changing } from "../state/agent.ts";
import { defaultModel, listings, presets } from "../state/catalog.ts";
import { call, start } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { useLoad } from "../ui/hooks.ts";
import { Prompt } from "../ui/form.tsx";
import { baseName, count, percent, t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";
import { focusComposer, TOUCH } from "./focus.ts";
import { mayChange, PERMISSIONS } from "./widening.tsx";

const EFFORTS = ["off", "low", "medium", "high", "max"];

/** No model can have this name. */
const OTHER = " ";

export function Pickers({ session }: { session: Session }): VNode {
  const [naming, setNaming] = useState(false);
  const defaults = useLoad(() => call("config/get", { key: "plugins.agents.config" }), []).value as
    api.Settings | undefined;
  const { model, effort = "", preset, permission } = { ...defaults, ...session.settings };
  const models = listings.value.flatMap(({ models }) => models.map(({ name }) => name));
  const askAndChange = async (settings: api.Settings): Promise<void> => {
    if (await mayChange(session, { preset, permission }, settings)) await session.configure(settings);
  };
  const change = act((settings: api.Settings) => changing(session.id, askAndChange(settings)));
  const same = (name: string): [string, string] => [name, name];
  return (
    <div class="pickers">
      <Picker
        label={t("Preset")}
        value={preset ?? ""}
        options={presets.value.map(({ name }) => same(name))}
        onPick={(preset) => change({ preset })}
      />
      <Picker
        label={t("Model")}
        value={model ?? session.log.model ?? defaultModel.value?.name ?? ""}
        options={[...models.map(same), [OTHER, t("Another model…")]]}
        onPick={(model) => (model === OTHER ? setNaming(true) : change({ model }))}
      />
      <Picker
        label={t("Effort")}
        value={effort}
        options={[["", t("Default effort")], ...EFFORTS.map(same)]}
        onPick={(effort) => change({ effort })}
      />
      <Picker
        label={t("Permission")}
        value={permission ?? ""}
        options={Object.entries(PERMISSIONS).map(([name, label]) => [name, t(label)])}
        onPick={(permission) => change({ permission: permission as api.Permission })}
      />
      {naming && (
        <Prompt
          name="model"
          title={t("Model, as PROVIDER/MODEL")}
          onDone={(model) => session.configure({ model })}
          onClose={() => setNaming(false)}
        />
      )}
    </div>
  );
}

interface PickerProps {
  label: string;
  value: string;
  options: [value: string, label: string][];
  onPick: (value: string) => void;
}

/** The select is unseen, over a label. So it shows what the log has, not a choice that was refused. */
function Picker({ label, value, options, onPick }: PickerProps): VNode {
  const shown = options.find(([known]) => known === value)?.[1];
  const pick = (select: HTMLSelectElement): void => {
    const picked = select.value;
    select.value = value;
    if (!TOUCH.matches) focusComposer();
    onPick(picked);
  };
  return (
    <span class="picker" data-value={value} title={label}>
      <span class="clip">{baseName(value ? (shown ?? value) : label)}</span>
      <select
        aria-label={label}
        value={value}
        onKeyDown={onClosedKey}
        onChange={(event) => pick(event.currentTarget)}
      >
        {shown === undefined && <option value={value}>{value || label}</option>}
        {options.map(([value, label]) => (
          <option value={value}>{label}</option>
        ))}
      </select>
    </span>
  );
}

/** A browser lets letters and arrows change a closed select. Here a letter is text, and an arrow opens the list. */
function onClosedKey(event: KeyboardEvent & { currentTarget: HTMLSelectElement }): void {
  if (/^\S$/u.test(event.key) && !event.metaKey) {
    focusComposer();
  } else if (/^(Arrow|Page|Home$|End$)/.test(event.key) && !event.altKey) {
    event.preventDefault();
    if ("showPicker" in event.currentTarget) event.currentTarget.showPicker();
  }
}

export function Usage({ session }: { session: Session }): VNode {
  const { usage, context, model } = session.log;
  const resolved = useLoad(
    () => (model ? call("llm.resolve", { model, env: start.peek().env }) : undefined),
    [model],
  );
  const window = resolved.value?.contextWindow;
  const parts = [
    t(
      "Context {}",
      window ? `${count(context)} / ${count(window)} (${percent(context / window)})` : count(context),
    ),
    t("{} in, {} out", count(usage.input), count(usage.output)),
    t("{} cached", percent(usage.cached / usage.input)),
    usage.cost > 0 && t("Cost {}", usage.cost.toFixed(usage.cost < 1 ? 4 : 2)),
  ];
  return <small class="usage clip">{usage.input > 0 && parts.filter(Boolean).join(" · ")}</small>;
}
