// A form made from a plugin's config schema. It shows what config.toml has, and saves only the fields that were
// edited, so the rest of the file stays as it is, hidden secrets too.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { entries } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { agreed, useOnce } from "../ui/actions.tsx";
import { useClock, useLoad } from "../ui/hooks.ts";
import { Problem, submit, ticked } from "../ui/parts.tsx";
import { said, t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { type Edit, Edits, keyOf } from "./edits.ts";
import { Table } from "./fields.tsx";
import { type Schema, schemaAt, textOf, valueAt } from "./schema.ts";

/** Nothing streams a change that is made elsewhere, so the file is read this often. */
const POLL_MS = 2000;

interface Outcome {
  status?: string;
  problems?: string[];
  /** The fields show their mistakes. */
  wasTried?: boolean;
}

export function setConfig(path: string[], value: unknown): Promise<void> {
  return call("config/set", { key: keyOf(path), value });
}

export function ConfigForm({ id }: { id: string }): VNode {
  const entry = entries.value.find((entry) => entry.id === id);
  const [config, setLatest] = useState<api.ConfigOfEntry>();
  const read = async (): Promise<api.ConfigOfEntry> => {
    const latest = await call("config/entry", { id });
    setLatest((old) => (JSON.stringify(old) === JSON.stringify(latest) ? old : latest));
    return latest;
  };
  const info = useLoad(() => call("plugin/info", { id }), [id, entry?.pid]);
  const { error } = useLoad(read, [id, entry?.pid, useClock(POLL_MS)]);
  const schema = info.value?.manifest.config as Schema | undefined;
  const hasFields = schema && Object.keys(schema.properties ?? {}).length > 0;
  return (
    <>
      <Problem text={info.error ?? error} />
      {hasFields && config && (
        <Fields edits={new Edits(id, schema, config)} read={read} isDisabled={entry?.state === "disabled"} />
      )}
    </>
  );
}

interface FieldsProps {
  edits: Edits;
  read: () => Promise<api.ConfigOfEntry>;
  isDisabled: boolean;
}

function Fields({ edits, read, isDisabled }: FieldsProps): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [{ status, problems = [], wasTried = false }, setOutcome] = useState<Outcome>({});
  const [isBusy, once] = useOnce(0);
  const { id, root, unsaved } = edits;
  // While a save is tried the file has its values, and may lose them again.
  useEffect(() => {
    if (!isBusy)
      edits.drop(
        edits.all.filter((edit) => edits.isSaved(edit) && (edit.member !== "added" || edit.text !== "")),
      );
  }, [edits.config]);

  const save = async (): Promise<Outcome> => {
    const latest = new Edits(id, root, await read());
    const [all, sent] = [latest.all, latest.unsaved];
    if (sent.some((edit) => latest.isStale(edit) || "mistake" in latest.valueOf(edit)))
      return { problems: [t("Nothing was saved. See the marked fields.")], wasTried: true };
    const change = {
      id,
      stamp: latest.config.stamp,
      edits: sent.map((edit) => ({ path: ["config", ...edit.path], ...latest.valueOf(edit) })),
    };
    const { widens } = await call("config/change", { ...change, preview: true });
    if (widens.length > 0 && !(await agreesToWiden(latest, widens, sent))) return {};
    const { notes } = await call("config/change", change);
    const saved = new Edits(id, root, await read());
    saved.drop(all);
    // What was typed meanwhile goes on from the saved value.
    sent.forEach(({ path }) => saved.at(path) && saved.renew(saved.at(path)!));
    return {
      status: isDisabled ? t("Saved. It is checked when you enable the entry.") : t("Saved"),
      problems: notes,
    };
  };
  const run = async (): Promise<void> => {
    if (unsaved.length === 0) return;
    setOutcome({});
    setOutcome(await save().catch((error) => ({ problems: [messageOf(error)] })));
  };
  useEffect(() => {
    if (wasTried) form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [wasTried]);
  const discard = (): void => {
    edits.drop(edits.all);
    setOutcome({});
  };

  return (
    <form
      ref={form}
      class="form"
      aria-label={t("Settings of {}", id)}
      onSubmit={submit(() => once(run))}
      onInput={() => status && setOutcome({})}
    >
      <h3>{t("Settings")}</h3>
      <Table edits={edits} path={[]} showsMistakes={wasTried} />
      <div class={`save ${edits.all.length > 0 || status || problems.length > 0 ? "raised" : ""}`}>
        {problems.map((problem) => (
          <Problem text={problem} />
        ))}
        <div class="row">
          <button class="primary" aria-disabled={isBusy || unsaved.length === 0}>
            {t("Save")}
          </button>
          <button
            type="button"
            aria-disabled={isBusy || edits.all.length === 0}
            onClick={() => isBusy || discard()}
          >
            {t("Discard")}
          </button>
          <small role="status" class={status && !isBusy ? "good" : ""}>
            {isBusy ? t("Checking…") : (status ?? (unsaved.length > 0 && t("{} not saved", unsaved.length)))}
          </small>
        </div>
      </div>
    </form>
  );
}

function agreesToWiden({ id, root, config }: Edits, keys: string[], sent: Edit[]): Promise<boolean> {
  const changes = sent.filter(({ path }) => keys.includes(path[0]!));
  const inOneLine = (text: string): string => text.trim().replaceAll(/\s*\n\s*/g, ", ");
  const body = (
    <div class="effects">
      <p>{t("With this change, more may be allowed than now.")}</p>
      {changes.map(({ path, text }) => {
        const schema = schemaAt(root, path);
        return (
          <div class="card">
            <b>
              <code>{keyOf(path)}</code>
            </b>
            {schema.description && <small>{ticked(said(schema.description.replaceAll("\n", " ")))}</small>}
            <dl>
              <dt>{t("Now")}</dt>
              <dd>{inOneLine(textOf(schema, valueAt(config.effective, path))) || t("Not set")}</dd>
              <dt>{t("Then")}</dt>
              <dd>{inOneLine(text) || t("Not set")}</dd>
            </dl>
            {text === "full" && (
              <p class="bad">
                {t("With full access there is no sandbox: commands can change all that you can.")}
              </p>
            )}
          </div>
        );
      })}
    </div>
  );
  return agreed({ title: t("Let {} allow more?", id), body, label: t("Allow more"), isDangerous: true });
}
