// Editing one file. A save names the version that was edited, and replaces another only once the user has seen it.

import { type api, Code } from "dshd/client";
import { useEffect, useMemo, useState } from "preact/hooks";

import { call, hasCode } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { agreed, useOnce } from "../ui/actions.tsx";
import { Diff } from "../ui/code.tsx";
import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { inSession, type Opened } from "./disk.ts";
import { type Edit, editOf, setEdit } from "./edits.ts";
import { merged } from "./merge.ts";

interface Editing {
  edit: Edit | null;
  /** The file is no longer the one that the edit was made from. */
  isStale: boolean;
  result: { isSaved?: boolean; error?: string };
  change: (text: string) => void;
  save: () => void;
  compare: () => void;
  /** Takes the change on disk into the edit, if the two do not clash. It saves nothing. */
  keepBoth: (() => void) | undefined;
  discard: () => Promise<void>;
}

export function useEdit(
  session: Session,
  path: string,
  { file, isMissing }: Opened,
  replace: (file: api.UserFile) => void,
): Editing {
  const [edit, [result, setResult]] = [editOf(session.id, path), useState<Editing["result"]>({})];
  const [[isSaving, once], [, onceToCompare]] = [useOnce(0), useOnce(0)];
  const keep = (edit: Edit | null): void => setEdit(session.id, path, edit, file?.mayHoldSecrets);
  const isStale = !!edit && !isSaving && (!!isMissing || (!!file && file.version !== edit.version));
  // The user has taken the change back, or the answer to a save was lost. During a save, the file is about to change.
  useEffect(() => {
    if (!edit || isSaving || isMissing || edit.text !== file?.text) return;
    keep(null);
    setResult({ isSaved: edit.version !== file.version });
  }, [edit, file, isSaving]);

  const both = useMemo(
    () =>
      isStale && !isMissing && file?.text !== undefined ? merged(edit.base, edit.text, file.text) : undefined,
    [edit, file, isStale, isMissing],
  );

  const target = { session: session.id, path: file?.path ?? path };
  const write = async (text: string, version: string | undefined): Promise<void> => {
    setResult({});
    try {
      const saved = await inSession(session, () => call("userFiles.save", { ...target, text, version }));
      const now = editOf(session.id, path);
      // What was typed meanwhile stays.
      keep(now && now.text !== text ? editFrom(saved, now.text) : null);
      replace(saved);
      setResult({ isSaved: true });
    } catch (error) {
      if (hasCode(error, Code.CONFLICT)) return await confirm();
      setResult({ error: messageOf(error) });
    }
  };
  const confirm = async (): Promise<void> => {
    const text = editOf(session.id, path)?.text;
    if (text === undefined) return;
    const { diff, version } = await inSession(session, () => call("userFiles.compare", { ...target, text }));
    const body = (
      <>
        <p>{t("The lines marked − are on disk and will be lost. Those marked + are yours.")}</p>
        {both !== undefined && <p>{t("To lose neither change, cancel and choose “Keep both”.")}</p>}
        <div class="comparison" role="region" tabIndex={0} aria-label={t("Changes")}>
          <Diff text={diff} />
        </div>
      </>
    );
    const title = t("Replace {} with your version?", path);
    if (await agreed({ title, body, label: t("Replace"), isDangerous: true, wide: true }))
      await write(text, version);
  };
  return {
    edit,
    isStale,
    result,
    change: (text) => keep({ ...(editOf(session.id, path) ?? editFrom(file, text)), text }),
    keepBoth: both === undefined ? undefined : () => keep(editFrom(file, both)),
    save: () => {
      const now = editOf(session.id, path);
      if (now) once(() => write(now.text, now.version));
    },
    compare: () => onceToCompare(confirm),
    async discard() {
      const [title, body] = [t("Discard your edit of {}?", path), t("The file stays as it is on disk.")];
      if (!(await agreed({ title, body, label: t("Discard"), isDangerous: true }))) return;
      keep(null);
      setResult({});
    },
  };
}

function editFrom(file: api.UserFile | undefined, text: string): Edit {
  return { text, version: file?.version ?? "", base: file?.text ?? "" };
}
