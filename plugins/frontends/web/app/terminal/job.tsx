// One of the agent's jobs or terminals, to look at. Its output stays there for the model to read.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { stopJob } from "../chat/panels.tsx";
import { keep } from "../state/daemon.ts";
import { href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { Action } from "../ui/actions.tsx";
import { Problem } from "../ui/parts.tsx";
import { asked, t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { AddToMessage } from "./quote.tsx";

/** Within this distance of the end, the view follows new output. */
const NEAR_PX = 24;

export function Job({ session, job: listed }: { session: Session; job: api.BackgroundJob }): VNode {
  const [{ followed, error }, setState] = useState<{ followed?: api.BackgroundJob; error?: string }>({});
  useEffect(() => {
    const stop = new AbortController();
    keep(
      (client) => client.call("insight.followJob", { session: session.id, id: listed.id }),
      (followed) => {
        setState({ followed });
        if (followed.end || typeof followed.output !== "string") stop.abort();
      },
      stop.signal,
      (error) => setState((state) => ({ ...state, error: messageOf(error) })),
    );
    return () => stop.abort();
  }, []);

  const view = useRef<HTMLPreElement>(null);
  const [isPaused, shown] = useShown(view, followed?.output ?? "");
  const end = followed?.end ?? listed.end;
  const hasNoOutput = followed && typeof followed.output !== "string";
  return (
    <>
      <div class="head row">
        <code class="plain">{listed.command}</code>
        {listed.session !== session.id && <a href={href("session", listed.session)}>{t("Subagent")}</a>}
      </div>
      <Problem text={error} />
      <pre
        ref={view}
        class="printed"
        tabindex={0}
        role="region"
        aria-label={t("The latest output of {}", listed.id)}
      >
        {shown || (
          <span class="muted">
            {hasNoOutput
              ? t("A command has left it running, so its output is not kept.")
              : followed && t("No output.")}
          </span>
        )}
      </pre>
      <div class="foot">
        <small role="status">
          <b>{`${listed.id}: ${end ? asked(end) : t("Running")}`}</b>
          {" · "}
          {isPaused ? t("Held still while you select or scroll back.") : t("Its latest output, read-only.")}
        </small>
        <div class="row">
          <AddToMessage session={session} text={() => selectedIn(view.current) || shown} />
          <Action
            icon="stop"
            label={t("Stop {}", listed.id)}
            disabled={!!end}
            run={() => stopJob(session.id, listed)}
          />
        </div>
      </div>
    </>
  );
}

/** The text to show, which follows `latest`. New text would undo a selection, and move what is being read. */
function useShown(view: { current: HTMLElement | null }, latest: string): [isPaused: boolean, shown: string] {
  const [isPaused, setPaused] = useState(false);
  const shown = useRef(latest);
  if (!isPaused) shown.current = latest;
  useEffect(() => {
    const element = view.current!;
    const look = (): void => {
      const isBack = element.scrollHeight - element.scrollTop - element.clientHeight > NEAR_PX;
      setPaused(isBack || selectedIn(element) !== "");
    };
    element.addEventListener("scroll", look);
    document.addEventListener("selectionchange", look);
    return () => document.removeEventListener("selectionchange", look);
  }, []);
  useLayoutEffect(() => void (view.current!.scrollTop = view.current!.scrollHeight), [shown.current]);
  return [isPaused, shown.current];
}

function selectedIn(element: HTMLElement | null): string {
  const selection = getSelection();
  return selection && element?.contains(selection.anchorNode) ? selection.toString() : "";
}
