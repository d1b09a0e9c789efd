// What stays in view above the composer: the goal, the todos, waiting input, and questions.

import type { api } from "dshd/client";
import type { VNode } from "preact";

import { agents, questions, summaryOf } from "../state/catalog.ts";
import { href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { Action, useSettled } from "../ui/actions.tsx";
import { Fold } from "../ui/parts.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { Jobs } from "./panels.tsx";
import { Question } from "./question.tsx";
import { UnsentAnswers } from "./unsent.tsx";
import { Waiting } from "./waiting.tsx";

const GOAL: Record<Exclude<api.GoalStatus, "complete">, Phrase> = {
  active: "Goal",
  paused: "Goal paused",
  blocked: "Goal blocked",
  "out-of-rounds": "Goal out of rounds",
};

const TODO: Record<api.TodoStatus, Phrase> = {
  pending: "to do",
  in_progress: "in progress",
  completed: "done",
};

export function Dock({ session }: { session: Session }): VNode {
  const { goal, todos, turn } = session.log;
  const [question] = questions.value[session.id] ?? [];
  const helpers = agents.value.filter(({ parent, running }) => running && parent === session.id);
  const plan = session.settings.plugins?.["plan-mode"];
  const isPlanning = plan !== undefined && !plan.disabled;
  // The dock shows what comes of it.
  const command = (line: string) => () => session.command(line).then(() => (session.said.value = undefined));
  const isGoalSettled = useSettled(`${goal?.status} ${goal?.objective}`);
  return (
    <div class="dock">
      {isPlanning && (
        <div class="row">
          <b>{t("Plan mode")}</b>
          <span class="clip muted">{t("Nothing is changed until you accept a plan.")}</span>
          <Action class="quiet" run={command("/plan off")}>
            {t("Leave")}
          </Action>
        </div>
      )}
      {goal && goal.status !== "complete" && (
        <div class="row">
          <b>{t(GOAL[goal.status])}</b>
          <span class="clip" title={goal.objective}>
            {goal.objective}
          </span>
          <small>{`${goal.rounds}/${goal.maxRounds}`}</small>
          <Action
            class="quiet"
            disabled={!isGoalSettled}
            run={command(goal.status === "active" ? "/goal pause" : "/goal resume")}
          >
            {goal.status === "active" ? t("Pause") : t("Resume")}
          </Action>
        </div>
      )}
      {todos.some(({ status }) => turn?.wroteTodos || status !== "completed") && <Todos todos={todos} />}
      {session.log.hasJobs && <Jobs session={session} />}
      {helpers.map(({ session: id }) => (
        <a key={id} class="row" href={href("session", id)}>
          <span class="spinner" /> <b>{t("Subagent")}</b>
          <span class="clip">{summaryOf(id)?.title}</span>
        </a>
      ))}
      <Waiting session={session} />
      <UnsentAnswers session={session} />
      {question && <Question open={question} session={session.id} hasKeys />}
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
            <li class={status}>
              {content}
              <span class="unseen"> ({t(TODO[status])})</span>
            </li>
          ))}
        </ul>
      )}
    </Fold>
  );
}
