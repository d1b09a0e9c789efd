// What the user typed for a question that has gone without it.

import type { VNode } from "preact";
import { useEffect } from "preact/hooks";

import { questions } from "../state/catalog.ts";
import type { Session } from "../state/session.ts";
import { Action, agreed, useSettled } from "../ui/actions.tsx";
import { Copy } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { answering, forgetAnswer, unsentAnswers } from "./question.tsx";

export function UnsentAnswers({ session }: { session: Session }): VNode | null {
  const open = questions.value[session.id];
  if (!open) return null;
  const isLeft = (id: string): boolean => !open.some((one) => one.id === id) && !answering.value.includes(id);
  const left = Object.entries(unsentAnswers(session.id).value).filter(([id]) => isLeft(id));
  return (
    <>
      {left.map(([id, { text }]) => (
        <Unsent key={id} session={session} id={id} text={text} />
      ))}
    </>
  );
}

function Unsent({ session, id, text }: { session: Session; id: string; text: string }): VNode | null {
  const { answers, parent } = session.log;
  // The answer may have arrived while the reply to its call was lost.
  const isDone = answers.has(id) && (!text.trim() || answers.get(id)?.text === text.trim());
  const isSettled = useSettled(id);
  const forget = (): void => forgetAnswer(session.id, id);
  const move = (): void => {
    session.restore([{ type: "text", text }]);
    forget();
    document.querySelector<HTMLElement>(".composer textarea")?.focus();
  };
  const discard = async (): Promise<void> => {
    if (await agreed({ title: t("Discard this text?"), body: text, label: t("Discard"), isDangerous: true }))
      forget();
  };
  useEffect(() => void (isDone && forget()), [isDone]);
  if (isDone || !text.trim()) return null;
  return (
    <div class="row wrap unsent">
      <p class="plain" role="status">
        <b>{t("Not sent, because its question is gone:")}</b> {text}
      </p>
      {parent ? (
        <Copy text={text} />
      ) : (
        <Action class="quiet" disabled={!isSettled} run={move}>
          {t("Move to the composer")}
        </Action>
      )}
      <Action class="quiet" disabled={!isSettled} run={discard}>
        {t("Discard")}
      </Action>
    </div>
  );
}
