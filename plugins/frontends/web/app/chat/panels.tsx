// The panels that plugins contribute, and the session's background jobs.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { contributed, entries } from "../state/catalog.ts";
import { call, link } from "../state/daemon.ts";
import { useJobs } from "../state/jobs.ts";
import { remembered } from "../state/preferences.ts";
import { href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { Action, agreed, useOnce, useSettled } from "../ui/actions.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Fold, IconButton, Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { complain, messageOf } from "../ui/toasts.tsx";

export const panelsShown = remembered("panels", false);

export function Panels({ session }: { session: Session }): VNode {
  // An entry is listed with its panels while it is still loading, and they can be had only once it is active.
  const active = entries.value.filter(({ state, contributes }) => state === "active" && contributes.panels);
  const { value: panels, error } = useLoad(
    async () => (await session.scope()).contributions("panels"),
    [contributed("panels"), active.length, session.settings.preset],
  );
  const close = (): void => {
    panelsShown.value = false;
    document.querySelector<HTMLElement>(`.bar button[aria-label="${t("Panels")}"]`)?.focus();
  };
  return (
    <aside class="details panels" aria-label={t("Panels")}>
      <div class="row spread">
        <h2>{t("Panels")}</h2>
        <IconButton icon="close" label={t("Close the panels")} onClick={close} />
      </div>
      <Problem text={error} />
      {panels?.length === 0 && <p class="muted">{t("No plugin has added a panel.")}</p>}
      {panels?.map(({ name, entry, data }) => (
        <Fold key={name} open summary={<b>{data.title}</b>}>
          {() => <Panel session={session} name={name} entry={entry} />}
        </Fold>
      ))}
    </aside>
  );
}

function Panel({ session, name, entry }: { session: Session; name: string; entry: string }): VNode {
  const [view, setView] = useState<api.View>();
  const [error, setError] = useState<string>();
  const [isBusy, once] = useOnce();
  const buttons = view?.buttons ?? [];
  const isSettled = useSettled(JSON.stringify(buttons));
  const pid = entries.value.find(({ id, state }) => id === entry && state === "active")?.pid;
  const latest = useRef<AbortController>(undefined);
  const press = useRef<Promise<void>>(undefined);

  /** Shows the views of a call, in place of the last call's. Resolves at the first. */
  const load = (button?: string): Promise<void> => {
    latest.current?.abort();
    const { signal } = (latest.current = new AbortController());
    const first = Promise.withResolvers<void>();
    const show = (view: api.View): void => {
      first.resolve();
      if (signal.aborted) return;
      setView(view);
      setError(undefined);
    };
    const run = async (): Promise<void> => {
      const views = (await session.scope()).invoke("panels", name, { session: session.id, button });
      const cancel = (): void => void (button ? first.promise.then(() => views.cancel()) : views.cancel());
      if (signal.aborted) cancel();
      else signal.addEventListener("abort", cancel);
      for await (const view of views) show(view);
      show(await views);
    };
    let hasAnswered = false;
    void first.promise.then(() => (hasAnswered = true));
    run().catch((error) => {
      // A refresh would wipe the error of a press from the panel.
      if (button && !hasAnswered) complain(`${button}: ${messageOf(error)}`);
      else if (!signal.aborted) setError(messageOf(error));
      first.resolve();
    });
    return first.promise;
  };

  // A refresh waits for a press, so that it neither cuts that off nor shows what was before it.
  useEffect(() => {
    let isWanted = true;
    void Promise.resolve(press.current).then(() => (isWanted ? load() : undefined));
    return () => void (isWanted = false);
  }, [pid, link.value, session.log.turn]);
  useEffect(() => () => latest.current?.abort(), []);

  // A press while the link is down would run whenever that is back.
  const canPress = isSettled && !isBusy && link.value === "online";
  return (
    <>
      <Problem text={error} />
      {view && <Markdown text={view.markdown} />}
      <div class="choices">
        {buttons.map((button) => (
          <button
            aria-disabled={!canPress}
            onClick={() => canPress && once(() => (press.current = load(button)))}
          >
            {button}
          </button>
        ))}
      </div>
    </>
  );
}

/** The jobs that are running. Each leads to its output. */
export function Jobs({ session }: { session: Session }): VNode {
  const running = useJobs(session.id)?.filter(({ end }) => !end);
  return (
    <>
      {running?.map((job) => (
        <div key={job.id} class="row job">
          <a class="row" href={href("session", session.id, "terminal", job.id)}>
            <span class="spinner" /> <b>{job.id}</b> <code class="clip">{job.command}</code>
          </a>
          <Action icon="stop" label={t("Stop {}", job.id)} run={() => stopJob(session.id, job)} />
        </div>
      ))}
    </>
  );
}

/** Asks first. */
export async function stopJob(session: string, { id, command }: api.BackgroundJob): Promise<void> {
  const body = (
    <>
      <pre class="plain">{command}</pre>
      <p>{t("It ends with all that it has started, and the agent is told.")}</p>
    </>
  );
  if (await agreed({ title: t("Stop {}?", id), body, label: t("Stop"), isDangerous: true }))
    await call("insight.stopJob", { session, id });
}
