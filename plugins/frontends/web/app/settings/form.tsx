// A form made from a plugin's config schema. Each field writes its own key alone, so the rest of
// config.toml stays as it is, hidden secrets too.

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { entries } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { useLoad } from "../ui/hooks.ts";
import { Prompt } from "../ui/form.tsx";
import { Fold, IconButton, Problem, ticked } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { act, messageOf } from "../ui/toasts.tsx";

/** What the daemon gives in the place of a secret. */
const HIDDEN = "(hidden)";

interface Schema {
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  const?: unknown;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  anyOf?: Schema[];
  oneOf?: Schema[];
  $ref?: string;
  "x-restriction"?: string;
  $defs?: Record<string, Schema>;
}

interface Props {
  root: Schema;
  schema: Schema;
  path: string[];
  value: unknown;
  save: (path: string[], value: unknown) => Promise<void>;
}

export function setConfig(path: string[], value: unknown): Promise<void> {
  return call("config/set", { key: keyOf(path), value });
}

function keyOf(path: string[]): string {
  return path.map((part) => (/^[\w-]+$/.test(part) ? part : JSON.stringify(part))).join(".");
}

export function ConfigForm({ id }: { id: string }): VNode {
  const path = ["plugins", id, "config"];
  const pid = entries.value.find((entry) => entry.id === id)?.pid;
  const load = (): Promise<[{ manifest: { config?: unknown } }, unknown]> =>
    Promise.all([call("plugin/info", { id }), call("config/get", { key: keyOf(path) })]);
  const { value: [info, value] = [], error, reload } = useLoad(load, [id, pid]);
  const schema = info?.manifest.config as Schema | undefined;
  if (!schema || Object.keys(schema.properties ?? {}).length === 0) return <Problem text={error} />;
  const save = (path: string[], value: unknown): Promise<void> => setConfig(path, value).then(reload);
  return (
    <div class="form">
      <h3>{t("Settings")}</h3>
      <Table root={schema} schema={schema} path={path} value={value} save={save} />
    </div>
  );
}

/** Follows a reference, and leaves out the null of an optional value. */
function plain(schema: Schema, root: Schema): Schema {
  const { $ref, anyOf, oneOf, ...own } = schema;
  const forms = (anyOf ?? oneOf ?? []).filter(({ type }) => type !== "null");
  const inner = $ref ? root.$defs?.[$ref.replace("#/$defs/", "")] : forms.length === 1 ? forms[0] : undefined;
  if (inner) return { ...plain(inner, root), ...own };
  const choices = own.enum ?? forms.flatMap((form) => form.enum ?? form.const ?? []);
  const types = [own.type ?? []].flat().filter((type) => type !== "null");
  return {
    ...own,
    ...(types.length === 1 && { type: types[0] }),
    enum: choices.filter((choice) => choice !== null),
  };
}

function Table({ schema, path, value, ...shared }: Props): VNode {
  // A new member is written once one of its fields is.
  const [added, setAdded] = useState<string[]>([]);
  const [adding, setAdding] = useState(false);
  const values = (value ?? {}) as Record<string, unknown>;
  const member = typeof schema.additionalProperties === "object" ? schema.additionalProperties : undefined;
  const members = member ? [...new Set([...Object.keys(values), ...added])] : [];
  const field = (name: string, schema: Schema): VNode => (
    <Field
      key={name}
      {...shared}
      schema={plain(schema, shared.root)}
      path={[...path, name]}
      value={values[name]}
    />
  );
  const remove = act(async (name: string) => {
    await shared.save([...path, name], null);
    setAdded(added.filter((other) => other !== name));
  });
  return (
    <>
      {Object.entries(schema.properties ?? {}).map(([name, schema]) => field(name, schema))}
      {members.map((name) => (
        <div key={name} class="member">
          {field(name, member!)}
          <IconButton icon="close" label={t("Remove")} onClick={() => remove(name)} />
        </div>
      ))}
      {member && <button onClick={() => setAdding(true)}>{t("Add")}</button>}
      {adding && (
        <Prompt
          name="key"
          title={t("Name")}
          onDone={(name) => Promise.resolve(setAdded([...added, name]))}
          onClose={() => setAdding(false)}
        />
      )}
    </>
  );
}

/** Restrictions add up, so a value that leaves out one of another layer does not take it away. */
async function checkLifted(path: string[], wanted: unknown): Promise<void> {
  const items = (value: unknown): string[] => [value].flat().map((item) => JSON.stringify(item));
  const kept = items(await call("config/get", { key: keyOf(path) })).filter(
    (it) => !items(wanted).includes(it),
  );
  if (kept.length === 0 || kept.some((item) => item.startsWith("{"))) return;
  const key = keyOf([...path.slice(0, -1), "lift", ...path.slice(-1)]);
  throw new Error(t("Saved, but another layer's restriction stays. To lift it, set {} in config.toml.", key));
}

function Field(props: Props): VNode {
  const { schema, path, value, save } = props;
  const [error, setError] = useState<string>();
  // What was typed stays in the field until it is saved.
  const [typed, setTyped] = useState<string>();
  const name = path.at(-1);
  const help = schema.description && <small>{ticked(schema.description.replaceAll("\n", " "))}</small>;
  if (schema.properties || typeof schema.additionalProperties === "object") {
    return <Fold summary={<code>{name}</code>}>{() => [help, <Table {...props} />]}</Fold>;
  }

  const isText = schema.type === "string" || typeof schema.enum?.[0] === "string";
  const shown =
    typed ??
    (value === undefined || value === null ? "" : isText ? (value as string) : JSON.stringify(value));
  const commit = async (text: string): Promise<void> => {
    try {
      if (text.includes(HIDDEN)) throw new Error(t("Type the hidden value again, or edit config.toml."));
      const wanted: unknown = text === "" ? null : isText ? text : JSON.parse(text);
      await save(path, wanted);
      if (wanted !== null && (schema["x-restriction"] ?? "allows") !== "allows")
        await checkLifted(path, wanted);
      setError(undefined);
      setTyped(undefined);
    } catch (error) {
      setError(messageOf(error));
    }
  };
  const choices = schema.type === "boolean" ? [true, false] : (schema.enum ?? []);
  return (
    <label class="field">
      <code>{name}</code>
      {choices.length > 0 ? (
        <select value={shown} onChange={(event) => void commit(event.currentTarget.value)}>
          <option value="" />
          {choices.map((choice) => (
            <option>{isText ? (choice as string) : JSON.stringify(choice)}</option>
          ))}
        </select>
      ) : (
        <input
          value={shown}
          spellcheck={false}
          placeholder={isText ? "" : schema.type === "array" ? "[ ]" : schema.type === "object" ? "{ }" : ""}
          onInput={(event) => setTyped(event.currentTarget.value)}
          onChange={(event) => void commit(event.currentTarget.value)}
        />
      )}
      {help}
      <Problem text={error} />
    </label>
  );
}
