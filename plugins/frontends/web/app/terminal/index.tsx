// The user's terminals and the agent's jobs, as tabs.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { call, keep, link } from "../state/daemon.ts";
import { useJobs } from "../state/jobs.ts";
import { go, href, route } from "../state/route.ts";
import { newId } from "../state/ids.ts";
import type { Session } from "../state/session.ts";
import { Action, agreed } from "../ui/actions.tsx";
import { Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { Job } from "./job.tsx";
import { keysOf } from "./keys.ts";
import { Shell, Unsent } from "./shell.tsx";

/** A new terminal has this size until it is shown. */
const FIRST_SIZE = { rows: 24, columns: 80 };

/** By session, the tab that was shown last. */
const lastShown = new Map<string, string>();

export function Terminals({ session }: { session: Session }): VNode {
  const { terminals, error } = useTerminals(session.id);
  const jobs = useJobs(session.id);
  const [id, tabs] = [route.value[3], useRef<HTMLElement>(null)];
  const at = (id: string): string => href("session", session.id, "terminal", id);
  const ids = [...(terminals ?? []), ...(jobs ?? [])].map(({ id }) => id);
  const terminal = terminals?.find((terminal) => terminal.id === id);
  const job = jobs?.find((job) => job.id === id);
  const [firstId] = useState(id);
  // It stays the same until an answer has come, so trying again after a lost answer opens no second terminal.
  const [nextId, setNextId] = useState(newId);

  // The address always names the tab. If that one ends, keys must not go on to another.
  useLayoutEffect(() => {
    const last = lastShown.get(session.id);
    const first = last && ids.includes(last) ? last : ids[0];
    if (id) lastShown.set(session.id, id);
    else if (terminals && first && first !== nextId) location.replace(at(first));
  }, [id, terminals, jobs]);

  // If a terminal goes while it is typed into, the next keys would otherwise reach the composer, and so the model.
  const none = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (id && document.activeElement === document.body) none.current?.focus();
  }, [terminal === undefined]);

  const open = async (): Promise<void> => {
    await session.open();
    await call("userTerminal.open", { session: session.id, id: nextId, size: FIRST_SIZE });
    setNextId(newId());
    // The user may have gone elsewhere meanwhile.
    if (tabs.current) go("session", session.id, "terminal", nextId);
  };
  const close = async (closed: api.UserTerminal): Promise<void> => {
    if (!(await closeTerminal(session.id, closed)) || !tabs.current) return;
    keysOf(session.id, closed.id).discard();
    const other = terminals?.findLast(({ id }) => id !== closed.id);
    go("session", session.id, "terminal", ...(other ? [other.id] : []));
    tabs.current.querySelector("button")?.focus();
  };
  const leave = (): void => tabs.current?.querySelector<HTMLElement>("[aria-current=page]")?.focus();
  const isOffline = link.value !== "online";

  return (
    <div class="terminals">
      <nav ref={tabs} class="tabs" aria-label={t("Terminals and jobs")}>
        {terminals?.map((one) => (
          <a key={one.id} href={at(one.id)} aria-current={one === terminal && "page"}>
            <span class="clip">{nameOf(one)}</span>
          </a>
        ))}
        <Action key="new" icon="plus" label={t("New terminal")} disabled={isOffline} run={open} />
        {!!jobs?.length && <small key="agent">{t("The agent's")}</small>}
        {jobs?.map((one) => (
          <a key={one.id} href={at(one.id)} aria-current={one === job && "page"} title={one.command}>
            <span
              class={`dot ${one.end ? "disabled" : "active"}`}
              role="img"
              aria-label={one.end ?? t("Running")}
            />
            <span class="clip">{one.command || one.id}</span>
          </a>
        ))}
      </nav>
      <Problem text={error} />
      {terminal ? (
        <Shell
          key={id}
          session={session}
          terminal={terminal}
          isFirst={id === firstId}
          onClose={() => close(terminal)}
          onLeave={leave}
        />
      ) : job ? (
        <Job key={id} session={session} job={job} />
      ) : (
        terminals && (
          <>
            {id && <Unsent keys={keysOf(session.id, id)} />}
            <div
              ref={none}
              class="page none"
              tabindex={-1}
              onKeyDown={(event) =>
                event.target === none.current && event.key.length === 1 && event.stopPropagation()
              }
            >
              <h2>{id && jobs ? t("This one has ended") : t("A terminal in this session's folder")}</h2>
              <p class="muted">
                {t("It runs your own shell, with no sandbox. The model does not see it.")}{" "}
                {t("The agent's jobs and terminals are shown here too.")}
              </p>
              <Action class="primary" icon="plus" disabled={isOffline} run={open}>
                {t("Open a terminal")}
              </Action>
            </div>
          </>
        )
      )}
    </div>
  );
}

function useTerminals(session: string): { terminals?: api.UserTerminal[]; error?: string } {
  const [state, setState] = useState<ReturnType<typeof useTerminals>>({});
  useEffect(() => {
    const stop = new AbortController();
    keep(
      (client) => client.call("userTerminal.watch", { session }),
      (terminals) => setState({ terminals }),
      stop.signal,
      (error) => setState({ terminals: [], error: messageOf(error) }),
    );
    return () => stop.abort();
  }, [session]);
  return state;
}

function nameOf({ number, program, end }: api.UserTerminal): string {
  return `${number}: ${end ? t("ended") : program}`;
}

/** Asks first if a program runs in it. False if the user says no. */
async function closeTerminal(session: string, { id, number }: api.UserTerminal): Promise<boolean> {
  for (let ending: string[] = []; ;) {
    ending = await call("userTerminal.close", { session, id, ending });
    if (ending.length === 0) return true;
    const [title, body] = [
      t("Close terminal {}?", number),
      t("This ends {}.", [...new Set(ending)].join(", ")),
    ];
    if (!(await agreed({ title, body, label: t("End and close"), isDangerous: true }))) return false;
  }
}
