// Presets and skills: those that come with dshd or a plugin, and the user's own files in its home.

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { contributed, presets, refreshPresets } from "../state/catalog.ts";
import { ask, call } from "../state/daemon.ts";
import { useLoad } from "../ui/hooks.ts";
import { Form } from "../ui/form.tsx";
import { Dialog, Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";
import { setConfig } from "./form.tsx";

interface Listed {
  name: string;
  description: string;
}

export function Presets(): VNode {
  const chosen = useLoad(() => call("config/get", { key: "plugins.agents.config.preset" }), []);
  const choose = act((name: string) =>
    setConfig(["plugins", "agents", "config", "preset"], name).then(chosen.reload),
  );
  const status = useLoad(() => call("daemon/status", {}), [presets.value]);
  return (
    <>
      {status.value?.problems.map((problem) => (
        <Problem text={problem} />
      ))}
      <Documents
        kind="presets"
        known={presets.value}
        template={'description = ""\nextends = "standard"\n\n# [hide]\n# tools = ["web_*"]\n'}
        onChange={() => call("config/reload", {}).finally(() => void refreshPresets())}
        extra={(name) => (
          <button
            aria-pressed={name === chosen.value}
            title={t("Make it the default")}
            onClick={() => choose(name)}
          >
            {t("Default")}
          </button>
        )}
      />
    </>
  );
}

export function Skills(): VNode {
  const { value = [] } = useLoad(
    () => call("contribution/list", { point: "skills" }),
    [contributed("skills")],
  );
  return (
    <>
      <p class="muted">{t("These skills serve every workspace. Type / in a session to see its own too.")}</p>
      <Documents
        kind="skills"
        known={value.map(({ name, data }) => ({ name, description: (data as Listed).description }))}
        template={"---\ndescription: When to use it.\n---\n\nWhat to do.\n"}
      />
    </>
  );
}

interface Props {
  kind: "presets" | "skills";
  known: Listed[];
  template: string;
  onChange?: () => Promise<void>;
  extra?: (name: string) => VNode;
}

function Documents({ kind, known, template, onChange, extra }: Props): VNode {
  const {
    value: own = {},
    error,
    reload,
  } = useLoad(() => ask<Record<string, string>>("documents", { kind }), [kind]);
  const [editing, setEditing] = useState<{ name: string; was?: string | undefined }>();
  const write = async (name: string, text?: string): Promise<void> => {
    const refusal = await ask<string | null>("documents", {}, { kind, name, text, was: editing?.was });
    if (refusal) throw new Error(refusal);
    setEditing(undefined);
    reload();
    act(async () => await onChange?.())();
  };
  const remove = act(async (name: string) => confirm(t("Delete {}?", name)) && (await write(name)));
  const describe = (name: string): string | undefined =>
    known.find((listed) => listed.name === name)?.description ??
    /^description:(.*)/m.exec(own[name] ?? "")?.[1];
  return (
    <>
      <Problem text={error} />
      {[...new Set([...known.map(({ name }) => name), ...Object.keys(own)])].map((name) => (
        <div key={name} class="card">
          <div class="row">
            <h3 class="clip">{name}</h3>
            {Object.hasOwn(own, name) && (
              <button onClick={() => setEditing({ name, was: own[name] })}>{t("Edit")}</button>
            )}
            {extra?.(name)}
          </div>
          <p class="muted">{describe(name)}</p>
        </div>
      ))}
      <div>
        <button onClick={() => setEditing({ name: "" })}>{t("Add")}</button>
      </div>
      {editing && (
        <Dialog wide title={editing.name || t("Add")} onClose={() => (setEditing(undefined), reload())}>
          <Form
            name={`${kind}:${editing.name}`}
            label={t("Save")}
            action={({ name = editing.name, text }) => write(name, `${text}\n`)}
          >
            {!editing.name && <input name="name" required aria-label={t("Name")} placeholder={t("Name")} />}
            <textarea
              name="text"
              rows={18}
              spellcheck={false}
              aria-label={t("Text")}
              defaultValue={editing.was ?? template}
            />
            {editing.name && (
              <button type="button" class="bad" onClick={() => remove(editing.name)}>
                {t("Delete")}
              </button>
            )}
          </Form>
        </Dialog>
      )}
    </>
  );
}
