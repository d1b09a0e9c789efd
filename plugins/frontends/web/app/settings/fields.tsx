// The fields of a plugin's form.

import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";

import { call } from "../state/daemon.ts";
import { Prompt } from "../ui/form.tsx";
import { isComposing, useLoad } from "../ui/hooks.ts";
import { Fold, IconButton, Problem, ticked } from "../ui/parts.tsx";
import { said, t } from "../ui/text.ts";
import { type Edit, type Edits, HIDDEN, keyOf } from "./edits.ts";
import { kindOf, memberOf, type Mistake, type Schema, schemaAt, textOf, valueAt } from "./schema.ts";

/** A field with more lines scrolls. */
const ROWS = 12;

/** Long enough to pass for a key, if the field's name says that it holds one. */
const SAMPLE = "x".repeat(40);

interface Props {
  edits: Edits;
  path: string[];
  showsMistakes: boolean;
}

export function Table(props: Props): VNode {
  const { edits, path } = props;
  const [isAdding, setAdding] = useState(false);
  const schema = schemaAt(edits.root, path);
  const fixed = Object.keys(schema.properties ?? {});
  const typed = edits.within(path).flatMap((edit) => edit.path[path.length] ?? []);
  const present = [edits.config.written, edits.config.effective].flatMap((all) =>
    Object.keys(valueAt(all, path) ?? {}),
  );
  const members = [...new Set([...present, ...typed])].filter(
    (name) => memberOf(schema) && !fixed.includes(name),
  );
  const add = (name: string): Promise<void> => {
    if (members.includes(name)) return Promise.reject(new Error(t("The name {} is taken.", name)));
    return Promise.resolve(edits.mark([...path, name], "added"));
  };
  return (
    <>
      {fixed.map((name) => (
        <Field key={name} {...props} path={[...path, name]} />
      ))}
      {members.map((name) => (
        <Member key={name} {...props} path={[...path, name]} />
      ))}
      {memberOf(schema) && (
        <button type="button" aria-label={t("Add to {}", keyOf(path))} onClick={() => setAdding(true)}>
          {t("Add")}
        </button>
      )}
      {isAdding && (
        // Its form is within the entry's, which must not take its events.
        <div class="apart" onSubmit={(event) => event.stopPropagation()}>
          <Prompt
            name={`member:${edits.id}:${keyOf(path)}`}
            title={t("Name")}
            onDone={add}
            onClose={() => setAdding(false)}
          />
        </div>
      )}
    </>
  );
}

/** A key that the user has named. It is removed when the form is saved. */
function Member(props: Props): VNode {
  const { edits, path } = props;
  const [name, edit] = [path.at(-1)!, edits.at(path)];
  const [isWritten, isRemoved] = [
    valueAt(edits.config.written, path) !== undefined,
    edit?.member === "removed",
  ];
  const toggle = (): void => {
    if (isRemoved) edits.drop([edit!]);
    else if (isWritten) edits.mark(path, "removed");
    else edits.drop(edits.within(path));
  };
  return (
    <div class="member">
      {isRemoved ? (
        <div class="field">
          <s>
            <code>{name}</code>
          </s>
          <small>{t("It is removed when you save.")}</small>
          <Stale edits={edits} edit={edit!} />
        </div>
      ) : (
        <Field {...props} />
      )}
      {(isWritten || edits.within(path).length > 0) && (
        <IconButton
          icon={isRemoved ? "rewind" : "close"}
          label={isRemoved ? t("Keep {}", name) : t("Remove {}", name)}
          onClick={toggle}
        />
      )}
    </div>
  );
}

function Field(props: Props): VNode {
  const { edits, path } = props;
  const schema = schemaAt(edits.root, path);
  return kindOf(schema) === "table" ? (
    <Group {...props} schema={schema} />
  ) : (
    <Value {...props} schema={schema} />
  );
}

function Group({ schema, ...props }: Props & { schema: Schema }): VNode {
  const typed = props.edits.within(props.path);
  // It stays open after a save, which leaves no edit to hold it open.
  const [wasEdited, setEdited] = useState(false);
  if (typed.length > 0 && !wasEdited) setEdited(true);
  const summary = (
    <>
      <code class="clip">{props.path.at(-1)}</code>
      {typed.length > 0 && <small>{t("edited")}</small>}
    </>
  );
  return (
    <Fold summary={summary} open={wasEdited || typed.length > 0}>
      {() => [<Help schema={schema} />, <Table {...props} />]}
    </Fold>
  );
}

function Value({ edits, path, schema, showsMistakes }: Props & { schema: Schema }): VNode {
  const [id, kind, edit] = [useId(), kindOf(schema), edits.at(path)];
  const [wasLeft, setLeft] = useState(false);
  const holdsSecret = useLoad(
    () => (kind === "text" ? call("config/hides", { path, value: SAMPLE }) : undefined),
    [],
  );
  const [saved, inForce] = [edits.saved(path), textOf(schema, valueAt(edits.config.effective, path))];
  const text = edit?.text ?? saved;
  const read = edit && edits.valueOf(edit);
  const mistake = read && "mistake" in read && (showsMistakes || wasLeft) ? read.mistake : undefined;
  // A reference, such as `${env:KEY}`, is no secret itself.
  const isMasked = holdsSecret.value && text !== HIDDEN && text !== "" && !text.startsWith("$");
  const lines = text.split("\n").length;
  const isShort = !inForce.includes("\n") && inForce.length < 30;
  const placeholder = saved === "" && isShort ? inForce : "";
  const shared = {
    id,
    value: text,
    "aria-describedby": `${id}-help`,
    "aria-invalid": !!mistake || (!!edit && edits.isStale(edit)),
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => {
      setLeft(false);
      edits.type(path, currentTarget.value);
    },
    onBlur: () => setLeft(true),
  };
  const onKeyDown = (event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }): void => {
    const isOneLine =
      kind === "text" && lines === 1 && !event.shiftKey && !matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || isComposing(event) || !(isOneLine || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  };
  const choices = new Set([...(schema.enum ?? []).map((choice) => textOf(schema, choice)), saved]);
  const usual = saved === "" ? inForce : textOf(schema, schema.default ?? undefined);
  const isWide = kind === "lines" || kind === "json" || lines > 1 || saved.length > 24;
  return (
    <div class={`field ${isWide ? "wide" : ""} ${edit ? "edited" : ""}`}>
      <label for={id}>
        <code>{path.at(-1)}</code>
      </label>
      {kind === "choice" ? (
        <select {...shared}>
          <option value="">{usual ? t("Default: {}", usual) : t("Not set")}</option>
          {[...choices].map((choice) => choice && <option>{choice}</option>)}
        </select>
      ) : kind === "number" ? (
        <input {...shared} autocomplete="off" placeholder={placeholder} />
      ) : (
        <textarea
          {...shared}
          class={isMasked ? "masked" : ""}
          rows={Math.min(lines, ROWS)}
          spellcheck={false}
          autocomplete="off"
          autocapitalize="off"
          placeholder={kind === "lines" && !/^[^[]/.test(placeholder) ? t("One on each line") : placeholder}
          onFocus={({ currentTarget }) => text === HIDDEN && currentTarget.select()}
          onKeyDown={onKeyDown}
        />
      )}
      <div id={`${id}-help`} class="notes">
        <Help schema={schema} />
        <Problem text={mistake && advice(mistake, schema)} />
        {edit && <Stale edits={edits} edit={edit} />}
      </div>
      {inForce !== saved && inForce !== "" && (saved !== "" || !isShort) && (
        <Fold class="notes" summary={<small>{t("What is in force")}</small>}>
          {() => <code class="plain">{inForce}</code>}
        </Fold>
      )}
    </div>
  );
}

function Help({ schema: { description } }: { schema: Schema }): VNode | null {
  return description ? <small>{ticked(said(description.replaceAll("\n", " ")))}</small> : null;
}

function Stale({ edits, edit }: { edits: Edits; edit: Edit }): VNode | null {
  if (!edits.isStale(edit)) return null;
  // The pressed button goes, so the focus moves to its field.
  const choose = (choice: () => void) => (event: { currentTarget: HTMLElement }) => {
    const field = event.currentTarget.closest(".field, .member");
    (
      field?.querySelector<HTMLElement>("[id]") ?? field?.parentElement?.querySelector<HTMLElement>(".square")
    )?.focus();
    choice();
  };
  return (
    <div class="stale" role="alert">
      <p>{t("It was changed elsewhere while you edited it. Now it is:")}</p>
      <code class="plain">{edits.saved(edit.path) || t("Not set")}</code>
      <div class="choices">
        <button type="button" onClick={choose(() => edits.drop([edit]))}>
          {t("Take that")}
        </button>
        <button type="button" onClick={choose(() => edits.renew(edit))}>
          {t("Keep mine")}
        </button>
      </div>
    </div>
  );
}

function advice(mistake: Mistake, { minimum, maximum }: Schema): string {
  switch (mistake) {
    case "duration":
      return t("Write milliseconds, or a time such as `30s`, `5min` or `2h`.");
    case "integer":
      return t("Write a whole number, such as `100`.");
    case "number":
      return t("Write a number, such as `0.5`.");
    case "range":
      if (maximum === undefined) return t("It must be at least {}.", minimum ?? 0);
      return minimum === undefined
        ? t("It must be at most {}.", maximum)
        : t("It must be from {} to {}.", minimum, maximum);
    case "list":
      return t("Write a list in JSON, such as `{}`.", '["a", {"key": 1}]');
    case "table":
      return t("Write a table in JSON, such as `{}`.", '{"key": "value"}');
    case "json":
      return t("Write a value in JSON. Text needs double quotes.");
  }
}
