// The view of all sessions: first those that need the user, then the rest.

import type { api } from "dshd/client";
import type { RefObject, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { SidebarToggle } from "../sidebar.tsx";
import { active, activityProblem, hasDraft, markRead, statusOf } from "../state/activity.ts";
import { areSessionsKnown, sessions } from "../state/catalog.ts";
import { remembered } from "../state/preferences.ts";
import { href } from "../state/route.ts";
import { Action, useSettled } from "../ui/actions.tsx";
import { useClock } from "../ui/hooks.ts";
import { Problem } from "../ui/parts.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { STATUS_WORDS } from "./marks.tsx";
import { nameOf } from "./names.ts";
import { useMoves, useRowsWatched } from "./places.ts";
import { Row } from "./row.tsx";

const PAGE = 30;

/** In the order in which they are shown. */
const GROUPS = {
  ...STATUS_WORDS,
  drafted: "Unsent drafts",
  rest: "Earlier",
  archived: "Archived",
} satisfies Record<string, Phrase>;

type Group = keyof typeof GROUPS;

const filter = remembered("sessions-filter", "", sessionStorage);

function groupOf({ id, archived }: api.Summary): Group {
  const status = statusOf(id);
  if (status !== "idle") return status;
  return hasDraft(id) ? "drafted" : archived ? "archived" : "rest";
}

function matches(summary: api.Summary, words: string[]): boolean {
  const { id, cwd } = summary;
  const text = `${nameOf(id)} ${cwd} ${id} ${t(GROUPS[groupOf(summary)])}`.toLowerCase();
  return words.every((word) => text.includes(word));
}

export function Overview(): VNode {
  const page = useRef<HTMLDivElement>(null);
  const [limits, setLimits] = useState<Partial<Record<Group, number>>>({});
  const now = useClock(60_000);
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const own = sessions.value.filter(({ parent }) => !parent);
  const listed = words.length > 0 ? own.filter((summary) => matches(summary, words)) : own;
  const groups = Map.groupBy(listed, groupOf);
  // Oldest first, so that a new one moves no other.
  const started = ({ id, created }: api.Summary): number => active.value.get(id)?.started ?? created;
  for (const group of ["waiting", "running"] as const)
    groups.get(group)?.sort((a, b) => started(a) - started(b));
  useRowsWatched(page);
  const onFocusIn = useFocusKept(page);

  return (
    <>
      <header class="bar">
        <SidebarToggle />
        <h1 class="clip">{t("All sessions")}</h1>
      </header>
      <div ref={page} class="page all-sessions" onFocusIn={onFocusIn}>
        <div class="column">
          <div class="row">
            <input
              type="search"
              aria-label={t("Filter by title, folder or state")}
              placeholder={t("Filter by title, folder or state")}
              value={filter.value}
              onInput={(event) => (filter.value = event.currentTarget.value)}
            />
            <small role="status">{words.length > 0 && t("{} of {}", listed.length, own.length)}</small>
          </div>
          <Problem
            text={
              activityProblem.value &&
              t("It is not known which sessions run or wait: {}", activityProblem.value)
            }
          />
          {!areSessionsKnown.value && <span class="spinner" role="img" aria-label={t("Loading")} />}
          {areSessionsKnown.value && listed.length === 0 && (
            <p class="muted">
              {words.length > 0 ? t("Nothing was found.") : t("Nothing yet.")}{" "}
              {words.length === 0 && <a href={href()}>{t("New session")}</a>}
            </p>
          )}
          {(Object.keys(GROUPS) as Group[]).map((group) => {
            const members = groups.get(group);
            const limit = group === "waiting" ? Infinity : (limits[group] ?? PAGE);
            return (
              members && (
                <section key={group} aria-label={t(GROUPS[group])}>
                  <Heading group={group} members={members} />
                  <ul>
                    {members.slice(0, limit).map((summary) => (
                      <Row key={summary.id} summary={summary} now={now} />
                    ))}
                  </ul>
                  {members.length > limit && (
                    <button class="quiet" onClick={() => setLimits({ ...limits, [group]: limit + 2 * PAGE })}>
                      {t("{} more", members.length - limit)}
                    </button>
                  )}
                </section>
              )
            );
          })}
        </div>
      </div>
    </>
  );
}

function Heading({ group, members }: { group: Group; members: api.Summary[] }): VNode {
  const row = useRef<HTMLDivElement>(null);
  const unread =
    group === "unread" || group === "failed" ? members.map(({ id }) => active.value.get(id)!) : [];
  const isSettled = useSettled(
    `${useMoves(row)} ${unread.map(({ session, turn }) => `${session} ${turn}`).join()}`,
  );
  return (
    <div ref={row} class="row spread group-heading">
      <h2>
        {t(GROUPS[group])} <small>{members.length}</small>
      </h2>
      {unread.length > 1 && (
        <Action class="quiet" disabled={!isSettled} run={() => Promise.all(unread.map(markRead))}>
          {t("Mark these {} as read", unread.length)}
        </Action>
      )}
    </div>
  );
}

/** A row that goes to another group is made anew. The focus follows it there, or else stays in the view. */
function useFocusKept(page: RefObject<HTMLElement | null>): (event: FocusEvent) => void {
  const last = useRef<{ element: HTMLElement; session: string | undefined } | undefined>(undefined);
  useLayoutEffect(() => {
    if (!last.current || last.current.element.isConnected || document.activeElement !== document.body) return;
    const rows = [...page.current!.querySelectorAll<HTMLElement>("[data-session]")];
    const row = rows.find(({ dataset }) => dataset.session === last.current!.session) ?? rows[0];
    row?.querySelector("a")?.focus({ preventScroll: true });
  });
  return ({ target }) => {
    const element = target as HTMLElement;
    last.current = { element, session: element.closest<HTMLElement>("[data-session]")?.dataset.session };
  };
}
