// What stays in view above the composer: the goal, the todos, waiting input, and questions.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { agents, questions, summaryOf } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { CodeBlock, Diff } from "../ui/code.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Fold, IconButton, submit, ticked } from "../ui/parts.tsx";
import { asked, type Phrase, t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";
import { Jobs } from "./panels.tsx";
import { Waiting } from "./waiting.tsx";

const GOAL: Record<api.GoalStatus, Phrase> = {
  active: "Goal",
  paused: "Goal paused",
  complete: "Goal reached",
  blocked: "Goal blocked",
  "out-of-rounds": "Goal out of rounds",
};

export function Dock({ session }: { session: Session }): VNode {
  const { goal, todos, turn } = session.log;
  const [question] = questions.value[session.id] ?? [];
  const helpers = agents.value.filter(({ parent, running }) => running && parent === session.id);
  const plan = session.settings.plugins?.["plan-mode"];
  const isPlanning = plan !== undefined && !plan.disabled;
  // The dock shows what comes of it.
  const command = act((line: string) => session.command(line).then(() => (session.said.value = undefined)));
  return (
    <div class="dock">
      {isPlanning && (
        <div class="row">
          <b>{t("Plan mode")}</b>
          <span class="clip muted">{t("Nothing is changed until you accept a plan.")}</span>
          <button class="quiet" onClick={() => command("/plan off")}>
            {t("Leave")}
          </button>
        </div>
      )}
      {goal && (goal.status !== "complete" || turn) && (
        <div class="row">
          <b>{t(GOAL[goal.status])}</b>
          <span class="clip" title={goal.objective}>
            {goal.objective}
          </span>
          <small>{`${goal.rounds}/${goal.maxRounds}`}</small>
          {goal.status !== "complete" && (
            <button
              class="quiet"
              onClick={() => command(goal.status === "active" ? "/goal pause" : "/goal resume")}
            >
              {goal.status === "active" ? t("Pause") : t("Resume")}
            </button>
          )}
        </div>
      )}
      {(turn ? todos.length > 0 : todos.some(({ status }) => status !== "completed")) && (
        <Todos todos={todos} />
      )}
      {session.log.hasJobs && <Jobs session={session} />}
      {helpers.map(({ session: id }) => (
        <a key={id} class="row" href={href("session", id)}>
          <span class="spinner" /> <b>{t("Subagent")}</b>
          <span class="clip">{summaryOf(id)?.title}</span>
        </a>
      ))}
      <Waiting session={session} />
      {question && (
        <Question key={question.id} open={question} fromSubagent={question.session !== session.id} />
      )}
    </div>
  );
}

function Todos({ todos }: { todos: api.Todo[] }): VNode {
  const done = todos.filter(({ status }) => status === "completed").length;
  const summary = (
    <>
      <b>{t("Todos")}</b>
      <span class="clip">{todos.find(({ status }) => status === "in_progress")?.content}</span>
      <small>{`${done}/${todos.length}`}</small>
    </>
  );
  return (
    <Fold summary={summary}>
      {() => (
        <ul class="todos">
          {todos.map(({ content, status }) => (
            <li class={status}>{content}</li>
          ))}
        </ul>
      )}
    </Fold>
  );
}

/** It takes no focus, so that a key meant for the composer cannot answer it. */
function Question({
  open: { id, question },
  fromSubagent,
}: {
  open: api.OpenQuestion;
  fromSubagent: boolean;
}): VNode {
  const { title = "", exhibits = [], choices = [], multiple, freeText } = question;
  const [text, setText] = useState("");
  const [picked, setPicked] = useState<string[]>([]);
  const answer = act((chosen: string[], note: string) =>
    call("approval.answer", { id, answer: { chosen, text: note.trim() || undefined } }),
  );
  const choose = ({ id, note }: api.Choice): void => {
    if (multiple) setPicked(picked.includes(id) ? picked.filter((other) => other !== id) : [...picked, id]);
    else answer([id], note || freeText ? text : "");
  };
  const noted = choices.findLast(({ note }) => note);

  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const choice =
        event.altKey &&
        !event.ctrlKey &&
        !event.repeat &&
        choices[Number(/^Digit(\d)$/.exec(event.code)?.[1]) - 1];
      if (!choice) return;
      event.preventDefault();
      choose(choice);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });

  return (
    <form
      class="question"
      aria-label={t("Question")}
      onSubmit={submit(() => answer(freeText || !noted ? picked : [noted.id], text))}
    >
      <div class="row spread">
        <b role="alert">
          {fromSubagent && `${t("Subagent")}: `}
          {ticked(asked(title))}
        </b>
        <IconButton icon="close" label={t("Dismiss")} onClick={() => answer([], "")} />
      </div>
      <div class="exhibits">{exhibits.map(exhibit)}</div>
      <div class={`choices ${choices.some(({ description }) => description) ? "described" : ""}`}>
        {choices.map((choice, at) => (
          <button
            type="button"
            aria-pressed={multiple ? picked.includes(choice.id) : undefined}
            onClick={() => choose(choice)}
          >
            <span>{ticked(asked(choice.label))}</span>
            {choice.description && <small>{ticked(asked(choice.description))}</small>}
            {at < 9 && <kbd aria-hidden="true">Alt+{at + 1}</kbd>}
          </button>
        ))}
      </div>
      {(freeText || noted || multiple) && (
        <div class="row">
          {(freeText || noted) && (
            <input
              placeholder={freeText ? t("Your own answer") : t("{}, with a note", asked(noted?.label ?? ""))}
              value={text}
              onInput={(event) => setText(event.currentTarget.value)}
            />
          )}
          <button disabled={!text.trim() && picked.length === 0}>{t("Answer")}</button>
        </div>
      )}
    </form>
  );
}

function exhibit({ format, text }: api.Exhibit): VNode {
  if (format === "markdown") return <Markdown text={text} />;
  // Characters that are invisible, or that reorder others, would hide what is being approved.
  const shown = text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\p{Cf}]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );
  if (format === "diff") return <Diff text={shown} named />;
  if (format === "text") return <p class="plain">{shown}</p>;
  return <CodeBlock text={shown} language={format === "command" ? "bash" : "typescript"} />;
}
