// One session in the view of all: where it is, its last words, its question, and what can be done from here.

import type { api } from "dshd/client";
import type { RefObject, VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";

import { Question } from "../chat/question.tsx";
import { active, markRead, resume, statusOf } from "../state/activity.ts";
import { agents } from "../state/catalog.ts";
import { call, link } from "../state/daemon.ts";
import { href } from "../state/route.ts";
import { Action, useSettled } from "../ui/actions.tsx";
import { t } from "../ui/text.ts";
import { stop } from "./ending.tsx";
import { Name, StatusMark, When } from "./marks.tsx";
import { folderOf, nameOf } from "./names.ts";
import { useMoves } from "./places.ts";
import { plainWords } from "./words.ts";

const WORDS_CHARS = 400;

interface LastTurn {
  outcome?: api.Outcome | "interrupted" | undefined;
  lastWords?: string | undefined;
}

export function Row({ summary, now }: { summary: api.Summary; now: number }): VNode {
  const { id } = summary;
  const [found, status, name] = [active.value.get(id), statusOf(id), nameOf(id)];
  const row = useRef<HTMLLIElement>(null);
  const moves = useMoves(row);
  const isLocked = !useSettled(`${moves} ${status} ${found?.turn}`);
  const stored = useStoredTurn(row, found || summary.damage ? undefined : summary);
  const { outcome, lastWords } = found ?? stored ?? {};
  const [question, ...further] = found?.questions ?? [];
  // A command may ask a question while no turn runs.
  const hasWork = status === "waiting" ? found?.started !== undefined : status !== "idle";
  const isScript = agents.value.some((agent) => agent.session === id && agent.isOwned);

  const note = {
    failed: status === "failed" ? undefined : t("Failed"),
    cancelled: t("Stopped"),
    interrupted: t("Interrupted"),
    completed: undefined,
  }[outcome ?? "completed"];
  const start = lastWords?.slice(0, WORDS_CHARS);
  // An error's message is not Markdown.
  const said = useMemo(() => (start && outcome !== "failed" ? plainWords(start) : start), [start, outcome]);
  const words =
    status === "interrupted"
      ? t("dshd stopped during this turn. It can go on from where it was.")
      : status === "running" && !lastWords
        ? t(isScript ? "Working for a script" : "Working")
        : (summary.damage ?? said);

  return (
    <li ref={row} class={`is-${status}`} data-session={id}>
      <div class="row">
        {status !== "idle" && <StatusMark status={status} />}
        {/* A key is meant for what has the focus, wherever that has moved. */}
        <a
          href={href("session", id)}
          data-moving={isLocked || undefined}
          onClick={(event) => isLocked && event.detail > 0 && event.preventDefault()}
        >
          <Name summary={summary} />{" "}
          <small class="where" title={summary.cwd}>
            <span class="clip">{folderOf(summary)}</span>{" "}
            <When key={now} time={found?.started ?? summary.updated} />
          </small>{" "}
          {!question && (
            <span class="words clip">
              {note && <b class={outcome === "failed" ? "bad" : ""}>{note} </b>}
              {words}
            </span>
          )}
        </a>
        {status === "interrupted" && (
          <Action label={t("Resume “{}”", name)} disabled={isLocked} run={() => resume(id)}>
            {t("Resume")}
          </Action>
        )}
        {status === "unread" || status === "failed" ? (
          <Action
            icon="check"
            label={t("Mark “{}” as read", name)}
            disabled={isLocked}
            run={() => markRead(found!)}
          />
        ) : (
          hasWork && (
            <Action label={t("Stop “{}”", name)} disabled={isLocked} run={() => stop(found!)}>
              {t("Stop")}
            </Action>
          )
        )}
      </div>
      {question && (
        <div class="asking" role="group" aria-label={name}>
          <Question open={question} session={id} place={moves} />
          {further.length > 0 && <small>{t("{} more after this one", further.length)}</small>}
        </div>
      )}
    </li>
  );
}

/** By the session's id and the time of its last change. */
const storedTurns = new Map<string, LastTurn>();
let reading: Promise<unknown> = Promise.resolve();

/** The state of a closed session costs a read of its log. So it is asked for in view only, and one at a time. */
function useStoredTurn(
  row: RefObject<HTMLElement | null>,
  summary: api.Summary | undefined,
): LastTurn | undefined {
  const key = summary ? `${summary.id} ${summary.updated}` : "";
  const [, setRead] = useState("");
  const isOnline = link.value === "online";
  useEffect(() => {
    if (!summary || !isOnline || storedTurns.has(key)) return;
    let isInView = false;
    const read = async (): Promise<void> => {
      if (!isInView || storedTurns.has(key)) return;
      const { turn, ended } = await call("sessions.state", { session: summary.id });
      const lastWords = (ended?.reply ?? ended?.error?.message)?.slice(0, WORDS_CHARS);
      storedTurns.set(key, { outcome: turn ? "interrupted" : ended?.outcome, lastWords });
      setRead(key);
    };
    const observer = new IntersectionObserver((seen) => {
      isInView = seen.at(-1)!.isIntersecting;
      // Opening the session says what is wrong with it.
      reading = reading.then(read).catch(() => undefined);
    });
    observer.observe(row.current!);
    return () => {
      isInView = false;
      observer.disconnect();
    };
  }, [key, isOnline]);
  return storedTurns.get(key);
}
