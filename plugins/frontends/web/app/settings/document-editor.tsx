// Editing and deleting one of the user's own presets or skills.

import type { Signal } from "@preact/signals";
import { type api, Code } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call, hasCode } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import { Action, agreed, useOnce } from "../ui/actions.tsx";
import { useClock, useLoad } from "../ui/hooks.ts";
import { Dialog, Problem, submit } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { messageOf, tell } from "../ui/toasts.tsx";
import { focusHeading, mayDiscard, Note } from "./extension-parts.tsx";

/** Stands for the file of a preset or skill that is not saved yet. */
export const NEW = "";

const LOOK_MS = 2000;

const TEMPLATES = {
  preset: 'description = ""\nextends = "standard"\n\n# [hide]\n# tools = ["web_*"]\n',
  skill: "---\ndescription: When to use it.\n---\n\nWhat to do.\n",
};

interface Draft {
  name: string;
  text: string;
  /** Of the text that it began from. */
  digest?: string | undefined;
}

/** By file. Those of files that hold a secret are not stored. */
function draftsOf(kind: api.ExtensionKind, isSecret: boolean): Signal<Record<string, Draft>> {
  return draft<Record<string, Draft>>(`${kind}s${isSecret ? "-with-secrets" : ""}`, {}, { isSecret });
}

/** The files that have changes which are not saved. */
export function unsaved(kind: api.ExtensionKind): string[] {
  return Object.keys({ ...draftsOf(kind, false).value, ...draftsOf(kind, true).value });
}

interface EditorProps {
  kind: api.ExtensionKind;
  file: string;
  title: string;
  onClose: () => void;
}

export function Editor({ kind, file, title, onClose }: EditorProps): VNode {
  const isNew = file === NEW;
  const onDisk = useLoad(
    async () => (isNew ? null : await call("extensions.read", { file })),
    [useClock(LOOK_MS)],
  );
  const [[stored, secret], disk] = [[draftsOf(kind, false), draftsOf(kind, true)], onDisk.value];
  const current = (): Draft | undefined => secret.value[file] ?? stored.value[file];
  const kept = current();
  const shown = kept ?? {
    name: "",
    text: isNew ? TEMPLATES[kind] : (disk?.text ?? ""),
    digest: disk?.digest,
  };
  const hasChanged = kept !== undefined && disk !== undefined && kept.digest !== disk?.digest;
  const [error, setError] = useState<string>();
  const [isBusy, once] = useOnce(0);

  const keep = (next?: Draft): void => {
    const place = disk?.hasSecret || file in secret.peek() ? secret : stored;
    for (const drafts of [stored, secret]) {
      const others = Object.entries(drafts.peek()).filter(([other]) => other !== file);
      drafts.value = Object.fromEntries(next && drafts === place ? [...others, [file, next]] : others);
    }
  };
  const save = async (replaces: boolean): Promise<void> => {
    const { name, text } = shown;
    setError(undefined);
    try {
      const digest = replaces ? disk?.digest : shown.digest;
      const copy = await (isNew
        ? call("extensions.create", { kind, name: name.trim(), text })
        : call("extensions.write", { file, text, digest, keepsCopy: replaces }));
      tell(copy ? t("Saved. The text that it replaced is in {}.", copy) : t("Saved"));
      // What was typed while it ran stays.
      if (current() !== kept) return onDisk.reload();
      keep();
      onClose();
    } catch (error) {
      setError(messageOf(error));
      if (hasCode(error, Code.CONFLICT)) onDisk.reload();
    }
  };
  const discard = async (): Promise<void> => {
    if (!(await mayDiscard())) return;
    keep();
    onClose();
  };

  return (
    <Dialog wide title={title} onClose={onClose}>
      <form class="extension-form" onSubmit={submit(() => once(() => save(false)))}>
        {isNew ? (
          <label>
            {t("Name")}
            <input
              required
              autofocus
              autocapitalize="off"
              value={shown.name}
              onInput={(event) => keep({ ...shown, name: event.currentTarget.value })}
            />
          </label>
        ) : (
          <small class="plain">{file}</small>
        )}
        {hasChanged && (
          <div role="alert">
            <Note
              text={t(
                disk
                  ? "The file was changed on disk after you began. Take over what you need, then replace it."
                  : "The file was deleted after you began.",
              )}
            />
          </div>
        )}
        <div class="versions">
          <label>
            {t(hasChanged ? "Your text" : "Text")}
            <textarea
              rows={hasChanged ? 12 : 18}
              spellcheck={false}
              autocapitalize="off"
              readOnly={!isNew && !kept && disk === undefined}
              value={shown.text}
              onInput={(event) => keep({ ...shown, text: event.currentTarget.value })}
            />
          </label>
          {hasChanged && disk && (
            <label>
              {t("On disk")}
              <textarea readOnly rows={12} value={disk.text} />
            </label>
          )}
        </div>
        <Problem text={error ?? onDisk.error} />
        <div class="choices">
          <button class="primary" aria-disabled={isBusy}>
            {t("Save")}
          </button>
          {kept && <Action run={discard}>{t("Discard")}</Action>}
          {hasChanged && (
            <Action run={() => once(() => save(true))}>
              {t(disk ? "Replace it, and keep a copy" : "Make the file again")}
            </Action>
          )}
        </div>
      </form>
    </Dialog>
  );
}

export async function remove(name: string, file: string): Promise<void> {
  const { digest, files, sessions, uncheckedSessions, isReplaced } = await call("extensions.remove", {
    file,
  });
  const list = (label: string, items: string[]): VNode => (
    <ul class="extension-list" tabIndex={0} aria-label={label}>
      {items.map((item) => (
        <li>{item}</li>
      ))}
    </ul>
  );
  const body = (
    <div class="extension-form">
      <p>{t("Files that are deleted: {}", files.length)}</p>
      {list(t("Files"), files)}
      {isReplaced && (
        <Note text={t("The preset of this name that comes with dshd takes its place. It may allow more.")} />
      )}
      {sessions.length > 0 && (
        <>
          <p>
            {t("Sessions that use it: {}.", sessions.length)}{" "}
            {!isReplaced && t("To go on with one, you restore the preset or choose another there.")}
          </p>
          {list(t("Sessions"), sessions)}
        </>
      )}
      {uncheckedSessions > 0 && (
        <p class="muted">{t("Older sessions not looked at: {}", uncheckedSessions)}</p>
      )}
    </div>
  );
  if (!(await agreed({ title: t("Delete {}?", name), body, label: t("Delete"), isDangerous: true }))) return;
  await call("extensions.remove", { file, digest });
  tell(t("Deleted {}.", name));
  focusHeading();
}
