// Forms that keep what was typed until it has been taken.

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { draft } from "../state/drafts.ts";
import { useOnce } from "./actions.tsx";
import { Dialog, Problem, submit } from "./parts.tsx";
import { t } from "./text.ts";
import { messageOf } from "./toasts.tsx";

type Fields = Record<string, string>;
type Field = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

interface FormProps {
  /** Of its draft. */
  name: string;
  /** Of the button that submits it. */
  label: string;
  /** Takes the named fields, trimmed. What it answers is shown as the result. */
  action: (fields: Fields) => Promise<string | void>;
  /** Text fields and selects with a `name` and no `value`. A password, or one with `data-secret`, is not stored. */
  children: ComponentChildren;
}

/** An address with a password or a query, which may hold a key. */
const SECRET_ADDRESS = /^[^\s:]*:[^\s@]*@|^[^\s?]*\?[^\s=]*=/;

/** If its action fails, it says why and keeps what was typed. */
export function Form({ name, label, action, children }: FormProps): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [typed, secrets] = [
    draft<Fields>(`form:${name}`, {}),
    draft<Fields>(`secrets:${name}`, {}, { isSecret: true }),
  ];
  const [{ said, error }, setResult] = useState<{ said?: string; error?: string }>({});
  // One that was refused may be corrected and sent again at once.
  const [isBusy, once] = useOnce(0);
  const [isPaused, pause] = useOnce();
  const fields = (): Field[] => [...(form.current?.querySelectorAll<Field>("[name]") ?? [])];
  const draftOf = (field: Field): typeof typed =>
    field.matches("[type=password], [data-secret]") || SECRET_ADDRESS.test(field.value.trim())
      ? secrets
      : typed;

  const shown = { ...typed.value, ...secrets.value };
  useLayoutEffect(() => {
    for (const field of fields()) {
      const value = shown[field.name] ?? ("defaultValue" in field ? field.defaultValue : field.value);
      if (field.value !== value) field.value = value;
    }
  });
  const onInput = ({ target }: Event): void => {
    const [field, kept] = [target as Field, draftOf(target as Field)];
    // A field may have been in the other draft until this key.
    for (const one of [typed, secrets])
      if (field.name in one.peek())
        one.value = Object.fromEntries(Object.entries(one.peek()).filter(([name]) => name !== field.name));
    const isChanged = !("defaultValue" in field) || field.value !== field.defaultValue;
    if (field.name && isChanged) kept.value = { ...kept.peek(), [field.name]: field.value };
    if (said) setResult({});
  };
  const run = async (): Promise<void> => {
    const sent = [typed, secrets].map((kept) => [kept, kept.peek()] as const);
    setResult({});
    try {
      const said = await action(Object.fromEntries(fields().map(({ name, value }) => [name, value.trim()])));
      // What was typed while it ran stays.
      for (const [kept, then] of sent) if (kept.peek() === then) kept.value = {};
      pause(() => undefined);
      setResult({ said: said ?? undefined });
    } catch (error) {
      setResult({ error: messageOf(error) });
    }
  };
  return (
    <form ref={form} class="row wrap" onInput={onInput} onSubmit={submit(() => isPaused || once(run))}>
      {children}
      <button class="primary" aria-disabled={isBusy || isPaused}>
        {label}
      </button>
      <small role="status" class="good">
        {said}
      </small>
      <Problem text={error} />
    </form>
  );
}

interface PromptProps {
  /** Of its draft. */
  name: string;
  title: string;
  initial?: string;
  suggestions?: string[];
  onDone: (text: string) => PromiseLike<unknown>;
  onClose: () => void;
}

/** Asks for one line of text, and closes once that has been taken. */
export function Prompt({ name, title, initial = "", suggestions = [], onDone, onClose }: PromptProps): VNode {
  const [, once] = useOnce();
  const done = async (text: string): Promise<void> => {
    await onDone(text);
    onClose();
  };
  return (
    <Dialog title={title} onClose={onClose}>
      <Form name={name} label={t("Save")} action={({ text = "" }) => done(text)}>
        <input required autofocus name="text" aria-label={title} defaultValue={initial} />
      </Form>
      {suggestions.map((suggestion) => (
        <button key={suggestion} class="quiet suggestion" onClick={() => once(() => done(suggestion))}>
          {suggestion}
        </button>
      ))}
    </Dialog>
  );
}
