// The input that no turn has taken: in the agent's inbox, on its way there, or back and not sent.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";

import { fileIn, forget } from "../state/attachments.ts";
import { running } from "../state/commands.ts";
import { edit, type Typed, type Unsent } from "../state/composer.ts";
import { link } from "../state/daemon.ts";
import { isRecalled, withdraw } from "../state/input.ts";
import { isTyped, standing } from "../state/order.ts";
import { entriesOf, isOwn } from "../state/outbox.ts";
import type { Session } from "../state/session.ts";
import { Action, agreed, useSettled } from "../ui/actions.tsx";
import { ticked } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { RunningCommand } from "./commands.tsx";
import { focusComposer, TOUCH } from "./focus.ts";
import { wordsOf } from "./said.tsx";

/** More than fits on a row. */
const ROW_CHARS = 2000;

export function Waiting({ session }: { session: Session }): VNode {
  const [{ waiting, events }, { composer }, entries] = [session.log, session, entriesOf(session.id)];
  const [stands, unsent] = [standing(entries), composer.unsent.value];
  // When a row goes, the next one moves under the pointer.
  const keys = new Set([...waiting, ...entries.filter(isTyped), ...unsent].map(({ key }) => key));
  const isSettled = useSettled([...keys].join());
  const button = (icon: "close" | "edit" | "trash", label: string, run: () => unknown): VNode => (
    <Action
      icon={icon}
      label={label}
      disabled={!isSettled}
      run={async () => (await run(), TOUCH.matches || focusComposer())}
    />
  );
  const withdrawal = (key: string): VNode | false =>
    !isRecalled(session, key) && button("close", t("Withdraw"), () => withdraw(session, key));
  const discard = async ({ key, text, attachments }: Unsent): Promise<void> => {
    const body = gist({ text, attachments });
    if (!(await agreed({ title: t("Discard this text?"), body, label: t("Discard"), isDangerous: true })))
      return;
    composer.unsent.value = composer.unsent.peek().filter((other) => other.key !== key);
    forget(attachments);
  };
  const isLogged = (key: string): boolean =>
    events.findLast(({ type, data }) => type === "input/queued" && data.key === key) !== undefined;
  const onItsWay = link.value === "online" ? t("Sending") : t("Waits for the connection");

  return (
    <>
      {waiting.map(({ key, delivery, content }) => (
        <Row
          key={key}
          state={delivery === "queue" ? t("Queued") : t("Steering")}
          text={session.typedLines.get(key) ?? gistOf(content)}
        >
          {withdrawal(key)}
        </Row>
      ))}
      {entries.map((entry, at) => {
        const [{ key }, shown] = [entry, running.value[entry.key]];
        if (!isTyped(entry))
          return (
            entry.kind === "stop" && (
              <Row key={key} state={t("Stopping")} text={link.value === "online" ? "" : onItsWay} />
            )
          );
        if (entry.kind === "command" && shown)
          return <RunningCommand key={key} command={entry} shown={shown} isSettled={isSettled} />;
        if (entry.wasTried && isLogged(key)) return null;
        const isHeld = stands[at] === "held" || (entry.kind === "command" && entry.isQueued);
        const state =
          entry.kind === "command" && entry.wasTried ? t("Working") : isHeld ? t("Queued") : onItsWay;
        return (
          <Row key={key} state={state} text={gist({ ...entry, text: entry.typed ?? entry.text })}>
            {isOwn(entry) && withdrawal(key)}
          </Row>
        );
      })}
      {unsent.map((one) => (
        <div key={one.key} class="row waiting unsent">
          <b>{t("Not sent")}</b>
          <span class="clip">{gist(one)}</span>
          {button("edit", t("Edit"), () => edit(composer, one))}
          {button("trash", t("Discard"), () => discard(one))}
          {one.note && <p role="alert">{ticked(one.note)}</p>}
        </div>
      ))}
    </>
  );
}

function Row({
  state,
  text,
  children,
}: {
  state: string;
  text: string;
  children?: ComponentChildren;
}): VNode {
  return (
    <div class="row waiting pending">
      <b role="status">{state}</b>
      <span class="clip">{text}</span>
      {children}
    </div>
  );
}

function gist({ text, attachments }: Typed): string {
  return [text.slice(0, ROW_CHARS).trim(), ...attachments.map(({ name }) => name)]
    .filter(Boolean)
    .join(" · ");
}

function gistOf(content: api.Block[]): string {
  const names = content.map((block) => (block.type === "image" ? t("Image") : fileIn(block)?.name));
  return [wordsOf(content).slice(0, ROW_CHARS), ...names].filter(Boolean).join(" · ");
}
