// Presets and skills, as a new session in the directory of `dshd web` gets them.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

import { contributed, refreshPresets } from "../state/catalog.ts";
import { call, start } from "../state/daemon.ts";
import { Action, agreed } from "../ui/actions.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Fold, Problem } from "../ui/parts.tsx";
import { asked, count, type Phrase, said, t } from "../ui/text.ts";
import { tell } from "../ui/toasts.tsx";
import { Editor, NEW, remove, unsaved } from "./document-editor.tsx";
import { Heading, Note, Tools, useReturns } from "./extension-parts.tsx";

const NOTES_SHOWN = 3;

const SOURCES: Record<string, Phrase> = { project: "This project", user: "Yours", plugin: "Plugin" };

export function Presets(): VNode {
  const { value, error, reload } = useLoad(
    () => call("extensions.presets", {}).finally(() => void refreshPresets()),
    [useReturns(), contributed("tools")],
  );
  const files = useFiles("preset", reload);
  const choose = async (name: string): Promise<void> => {
    const body = <PresetTools name={name} />;
    if (
      !(await agreed({
        title: t("Start new sessions with {}?", name),
        body,
        label: t("Make it the default"),
      }))
    )
      return;
    // A broken preset has no tools to list, and would keep new sessions from starting.
    await call("extensions.presetTools", { ...start.peek(), name });
    await call("config/set", { key: "plugins.agents.config.preset", value: name });
    tell(t("New sessions start with {}.", name));
    reload();
  };
  const lost = value?.presets.every(({ name }) => name !== value.default) && value.default;
  return (
    <>
      <Heading title={t("Presets")} about={t("A preset gives a session its tools and its prompt.")}>
        {files.adder("Add a preset")}
      </Heading>
      <Problem text={error} />
      {lost && (
        <Problem
          text={t("The default preset `{}` is gone, so no new session starts. Choose another.", lost)}
        />
      )}
      {value?.presets.map(({ name, description, file, problem, warnings }) => (
        <section key={name} class="card extension" aria-label={name}>
          <div class="title">
            <h3>{name}</h3>
            {name === value.default && <small class="extension-tag">{t("Default")}</small>}
            <div class="choices">
              {name !== value.default && (
                <Action label={t("Make it the default: {}", name)} run={() => choose(name)}>
                  {t("Make it the default")}
                </Action>
              )}
              {file && files.buttons(name, file)}
            </div>
          </div>
          {description && <p class="plain">{asked(description)}</p>}
          <Problem text={problem} />
          {warnings.map((warning) => (
            <Note text={said(warning)} />
          ))}
          <small class="plain">{file ?? t("Comes with dshd")}</small>
          <Fold summary={t("Tools")}>{() => <PresetTools name={name} version={value} />}</Fold>
        </section>
      ))}
      {files.rest(value?.presets.map(({ file }) => file))}
    </>
  );
}

/** It asks again when `version` changes. */
function PresetTools({ name, version }: { name: string; version?: unknown }): VNode {
  const { value, error } = useLoad(
    () => call("extensions.presetTools", { ...start.peek(), name }),
    [name, version],
  );
  if (!value)
    return error ? <Problem text={error} /> : <span class="spinner" role="img" aria-label={t("Loading")} />;
  const [shown, deferred] = [value.filter((tool) => !tool.deferred), value.filter((tool) => tool.deferred)];
  const bytes = shown.reduce((sum, tool) => sum + tool.bytes, 0);
  return (
    <div class="extension-form">
      <small>
        {t("Tools: {}. Their descriptions add {} bytes to each request.", shown.length, count(bytes))}
      </small>
      <Tools tools={shown} />
      {deferred.length > 0 && (
        <>
          <small>{t("The model loads these when it needs them:")}</small>
          <Tools tools={deferred} />
        </>
      )}
    </div>
  );
}

export function Skills(): VNode {
  const { value, error, reload } = useLoad(
    () => call("extensions.skills", start.peek()),
    [useReturns(), contributed("skills")],
  );
  const files = useFiles("skill", reload);
  const { skills = [], problems = [] } = value?.list ?? {};
  const byFile = Map.groupBy(problems, ({ file }) => file);
  const [editable, listed] = [new Set(value?.editable), new Set(skills.map(({ file }) => file))];
  const leftOut = [...byFile.keys()].filter((file) => !listed.has(file));
  const problemsOf = (file: string, name?: string): VNode[] =>
    (byFile.get(file) ?? []).map(({ what, status, reason = "" }) => {
      // The card names the skill already.
      const isOfWhole = what === "the skill" || what === `the skill \`${name}\``;
      const why = isOfWhole ? said(reason) : `${said(what)}: ${said(reason)}`;
      const text = t(status === "changed" ? "Note: {}" : "Left out: {}", why);
      return status === "broken" ? <Problem text={text} /> : <Note text={text} />;
    });
  return (
    <>
      <Heading title={t("Skills")} about={t("What a new session in {} gets.", start.value.cwd)}>
        {files.adder("Add a skill")}
      </Heading>
      <Problem text={error} />
      {value?.hiddenBy && <Note text={t("The default preset `{}` uses no skills.", value.hiddenBy)} />}
      {!value && !error && <span class="spinner" role="img" aria-label={t("Loading")} />}
      {value && skills.length + leftOut.length === 0 && (
        <p class="card muted">{t("There is no skill yet.")}</p>
      )}
      {leftOut.map((file) => {
        const name = file.split("/").slice(-2).join("/");
        return (
          <section key={file} class="card extension" aria-label={name}>
            <div class="title">
              <h3>{name}</h3>
              <small>{t("not used")}</small>
              <div class="choices">{editable.has(file) && files.buttons(name, file)}</div>
            </div>
            {problemsOf(file)}
            <small class="plain">{file}</small>
          </section>
        );
      })}
      {skills.map((skill) => (
        <section key={skill.name} class="card extension" aria-label={skill.name}>
          <div class="title">
            <h3>{skill.command ? `/${skill.command}` : skill.name}</h3>
            <small>{audienceOf(skill)}</small>
            <div class="choices">
              {editable.has(skill.file ?? "") && files.buttons(skill.name, skill.file!)}
            </div>
          </div>
          <p class="plain">{skill.description}</p>
          {skill.inPrompt && skill.inPrompt !== `${skill.name}: ${skill.description}` && (
            <small class="plain">{t("The model is told: {}", skill.inPrompt)}</small>
          )}
          {skill.file && <Notes notes={problemsOf(skill.file, skill.name)} />}
          <small class="plain">
            {[t(SOURCES[skill.source] ?? "Plugin"), skill.file].filter(Boolean).join(" · ")}
          </small>
        </section>
      ))}
      {files.rest(value?.editable)}
    </>
  );
}

/** A skill has a note for each rule in its `allowed-tools`, so there may be dozens. */
function Notes({ notes }: { notes: VNode[] }): VNode {
  if (notes.length <= NOTES_SHOWN) return <>{notes}</>;
  return (
    <Fold summary={t("Parts that are changed or left out: {}", notes.length)}>
      {() => <div class="extension-form">{notes}</div>}
    </Fold>
  );
}

function audienceOf({ command, isForModel, inPrompt }: api.ListedSkill): string {
  if (!isForModel) return t(command ? "only for you" : "disabled");
  if (!inPrompt) return t("not in the model's list at the start");
  return command ? "" : t("only for the model");
}

interface Files {
  adder: (label: Phrase) => VNode;
  buttons: (name: string, file: string) => VNode;
  /** The editor, and a way to each draft whose file is no longer in the list. */
  rest: (listed: (string | undefined)[] | undefined) => ComponentChildren;
}

function useFiles(kind: api.ExtensionKind, reload: () => void): Files {
  const [open, setOpen] = useState<{ file: string; title: string }>();
  const drafts = unsaved(kind);
  const edit = (name: string, file: string): VNode => (
    <button aria-label={t("Edit {}", name)} onClick={() => setOpen({ file, title: name })}>
      {t(drafts.includes(file) ? "Continue editing" : "Edit")}
    </button>
  );
  return {
    adder: (label) => (
      <button onClick={() => setOpen({ file: NEW, title: t(label) })}>
        {t(drafts.includes(NEW) ? "Continue adding" : label)}
      </button>
    ),
    buttons: (name, file) => (
      <>
        {edit(name, file)}
        <Action label={t("Delete {}", name)} run={() => remove(name, file).finally(reload)}>
          {t("Delete")}
        </Action>
      </>
    ),
    rest: (listed) => (
      <>
        {drafts
          .filter((file) => file !== NEW && listed && !listed.includes(file))
          .map((file) => (
            <div key={file} class="card row spread">
              <span class="plain">{t("You have unsaved changes to {}, which is gone.", file)}</span>
              {edit(file, file)}
            </div>
          ))}
        {open && (
          <Editor key={open.file} kind={kind} {...open} onClose={() => (setOpen(undefined), reload())} />
        )}
      </>
    ),
  };
}
