// The user's commit: what goes in, its message, and what git will run.

import type { Signal } from "@preact/signals";
import { type api, type Call, type Client, Code, type Params } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";

import { inSession } from "../files/disk.ts";
import { call, daemon, hasCode } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import type { Session } from "../state/session.ts";
import { Action, useOnce, useSettled } from "../ui/actions.tsx";
import { Output } from "../ui/code.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Dialog, Problem, ticked } from "../ui/parts.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { complain, messageOf, tell } from "../ui/toasts.tsx";

/** How often a commit whose answer was lost waits for the connection, a few seconds each time. */
const TRIES = 5;
const OUTPUT_CHARS = 20_000;

const OBSTACLES: Record<api.CommitObstacle, Phrase> = {
  "no-repository": "This directory is in no git repository. Make one with `git init`.",
  "no-identity":
    "git does not know who you are. Set `user.name` and `user.email` with `git config --global`.",
  merge: "A merge is under way. Finish it with `git merge --continue`, or abort it.",
  rebase: "A rebase is under way. Finish it with `git rebase --continue`, or abort it.",
  "cherry-pick": "A cherry-pick is under way. Finish it with `git cherry-pick --continue`, or abort it.",
  revert: "A revert is under way. Finish it with `git revert --continue`, or abort it.",
  conflicts: "Some files have conflicts. Resolve them and `git add` them.",
  "staged-name": "A staged file's name is not UTF-8. Use `git commit`.",
};

const CHANGES: Record<api.FileChange, [letter: string, Phrase]> = {
  added: ["A", "New file"],
  deleted: ["D", "Deleted file"],
  modified: ["M", "Changed file"],
  renamed: ["R", "Changed file"],
};

interface Props {
  session: Session;
  /** Called once a commit is made. */
  onDone?: () => void;
}

export function CommitButton({ session, onDone }: Props): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {t("Commit…")}
      </button>
      {isOpen && <CommitDialog session={session} onDone={onDone} onClose={() => setOpen(false)} />}
    </>
  );
}

/** What the user has chosen for a file, where that is not what the service suggests. */
type Picks = Record<string, "out" | "in" | "whole">;

function CommitDialog({ session, onDone, onClose }: Props & { onClose: () => void }): VNode {
  const load = (): Promise<api.CommitStatus> =>
    inSession(session, () => call("commit.status", { session: session.id }));
  const { value: status, error: statusError, reload } = useLoad(load, []);
  const [picks, setPicks] = useState<Picks>({});
  const pickOf = (file: api.CommitFile): Picks[string] =>
    picks[`/${file.path}`] ?? (file.isSuggested ? "in" : "out");
  const files = (status?.files ?? [])
    .filter((file) => pickOf(file) !== "out")
    .map((file) => ({ path: file.path, version: file.version, isWhole: pickOf(file) === "whole" }));
  // Thousands of rows are not drawn again for each key of the message.
  const list = useMemo(
    () =>
      status?.root && (
        <FileList status={status} pickOf={pickOf} onPick={(more) => setPicks({ ...picks, ...more })} />
      ),
    [status, picks],
  );

  const typed = draft(`commit:${session.id}:`, "");
  const drafting = useDrafting(session, typed);
  const message = typed.value || drafting.shown;
  const canDraft = files.length > 0 && !session.lacksModel && !status?.obstacle;
  useEffect(() => void (canDraft && !typed.peek() && drafting.start(files)), [!status]);

  const [{ running, output, error, failedAt }, setRun] = useState<{
    running?: Call<unknown, string>;
    output?: string;
    error?: string;
    /** The list that the failed commit was made from. */
    failedAt?: api.CommitStatus | undefined;
  }>({});
  const isSettled = useSettled(status && [status.state, ...status.files.map((file) => file.version)].join());
  // After a failure the list is read again, and a second try waits for it.
  const isReady =
    isSettled && status !== failedAt && !status?.obstacle && files.length > 0 && message.trim() !== "";
  const [isBusy, once] = useOnce();
  const isMounted = useRef(true);
  useEffect(() => () => void (isMounted.current = false), []);

  const make = async (client: Client, request: Params<"commit.make">): Promise<api.CommitMade> => {
    try {
      const running = client.call("commit.make", request);
      let output = "";
      setRun({ running });
      for await (const piece of running)
        setRun({ running, output: (output = (output + piece).slice(-OUTPUT_CHARS)) });
      return await running;
    } catch (error) {
      // The service makes it once, so it is asked again if the connection is soon back.
      for (let tries = 0; tries < TRIES && hasCode(error, Code.DISCONNECTED); tries++) {
        await new Promise((resolve) => setTimeout(resolve));
        const again = await daemon().catch(() => undefined);
        if (again && again !== client) return await make(again, request);
      }
      throw error;
    }
  };
  const commit = async (): Promise<void> => {
    drafting.stop();
    typed.value = message;
    try {
      const request = { session: session.id, state: status!.state, files, message };
      const made = await inSession(session, async () => await make(await daemon(), request));
      if (typed.peek() === message) typed.value = otherMessage(session).value = "";
      tell(t("Committed {}: {}", made.id, made.subject));
      if (made.warning) complain(made.warning);
      onClose();
      onDone?.();
    } catch (error) {
      if (!isMounted.current) return complain(error);
      setRun({
        error: hasCode(error, Code.CANCELLED) ? t("Stopped. No commit was made.") : messageOf(error),
        failedAt: status,
      });
      reload();
    }
  };
  const submit = (): void => void (isReady && once(commit));

  const title = !status?.root
    ? t("Commit")
    : status.branch
      ? t("Commit to {}", status.branch)
      : t("Commit on a detached HEAD");
  return (
    <Dialog title={title} onClose={onClose}>
      <div class="commit">
        <Problem text={status?.obstacle ? t(OBSTACLES[status.obstacle]) : statusError} />
        {status?.root && !status.branch && !status.obstacle && (
          <p class="warning">
            {ticked(t("The commit will be on no branch. `git switch -c NAME` makes one."))}
          </p>
        )}
        {status?.root && !status.head && <p class="muted">{t("This will be the first commit.")}</p>}
        {!status && !statusError && <span class="spinner" role="img" aria-label={t("Loading")} />}
        {list}
        <textarea
          autofocus
          rows={5}
          aria-label={t("Commit message")}
          placeholder={drafting.coming || t("Commit message")}
          value={message}
          onInput={({ currentTarget }) => drafting.type(currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit()}
        />
        {drafting.other && (
          <div class="row offered">
            <p class="plain">{drafting.other}</p>
            <button onClick={drafting.swap}>{t("Use this one")}</button>
          </div>
        )}
        <Problem text={drafting.error && t("No message was drafted: {}", drafting.error)} />
        {!!status?.programs.length && !status.obstacle && <Programs programs={status.programs} />}
        {output && <Output text={output} />}
        {error && (
          <div class="failure" role="region" tabIndex={0} aria-label={t("Failed")}>
            <Problem text={error} />
          </div>
        )}
        <div class="row wrap">
          {!session.lacksModel && (
            <Action
              disabled={!drafting.isRunning && (!canDraft || isBusy)}
              run={() => (drafting.isRunning ? drafting.stop() : drafting.start(files))}
            >
              {drafting.isRunning && <span class="spinner" />}
              {drafting.isRunning ? t("Stop drafting") : t("Draft a message")}
            </Action>
          )}
          <small role="status">{running && t("Committing")}</small>
          {running && <Action run={() => running.cancel()}>{t("Stop")}</Action>}
          <button class="primary" aria-disabled={!isReady || isBusy} onClick={submit}>
            {status?.programs.length ? t("Run these and commit") : t("Commit")}
          </button>
        </div>
      </div>
    </Dialog>
  );
}

interface Drafting {
  isRunning?: boolean;
  /** As much of a draft as has come. */
  coming?: string;
  /** The draft that stands in the field, until the user types. */
  shown: string;
  /** A text that did not go in the field, because the user's own is there; or theirs, once they have swapped. */
  other: string;
  error?: string;
  start: (files: api.CommitChoice[]) => void;
  stop: () => void;
  type: (text: string) => void;
  swap: () => void;
}

function otherMessage(session: Session): Signal<string> {
  return draft(`commit-other:${session.id}:`, "");
}

function useDrafting(session: Session, typed: Signal<string>): Drafting {
  const [state, setState] = useState<Pick<Drafting, "isRunning" | "coming" | "error">>({});
  const [[shown, setShown], other] = [useState(""), otherMessage(session)];
  const stopper = useRef<AbortController>(null);
  const stop = (): void => (stopper.current?.abort(), setState({}));
  useEffect(() => () => stopper.current?.abort(), []);
  const run = async (files: api.CommitChoice[], { signal }: AbortController): Promise<void> => {
    try {
      setState({ isRunning: true });
      const client = await daemon();
      if (signal.aborted) return;
      const drafted = client.call("commit.draft", { session: session.id, files });
      signal.addEventListener("abort", () => drafted.cancel());
      let coming = "";
      for await (const piece of drafted)
        if (!signal.aborted) setState({ isRunning: true, coming: (coming += piece) });
      const text = await drafted;
      if (signal.aborted) return;
      if (typed.value) other.value = text;
      else setShown(text);
      setState({});
    } catch (error) {
      if (!signal.aborted) setState({ error: messageOf(error) });
    }
  };
  return {
    ...state,
    shown,
    other: other.value,
    stop,
    start: (files) => void run(files, (stopper.current = new AbortController())),
    type: (text) => (setShown(""), (typed.value = text)),
    swap: () => ([typed.value, other.value] = [other.value, typed.value]),
  };
}

interface FileListProps {
  status: api.CommitStatus;
  pickOf: (file: api.CommitFile) => Picks[string];
  onPick: (picks: Picks) => void;
}

function FileList({ status: { files, leftOut }, pickOf, onPick }: FileListProps): VNode {
  if (files.length + leftOut === 0) return <p class="muted">{t("There is nothing to commit.")}</p>;
  const pick = (some: api.CommitFile[], choice: Picks[string]): void =>
    onPick(Object.fromEntries(some.map(({ path }) => [`/${path}`, choice])));
  const taken = files.filter((file) => pickOf(file) !== "out").length;
  const untaken = files.filter((file) => pickOf(file) === "out" && !file.looksSecret);
  const hasAll = taken > 0 && untaken.length === 0;
  return (
    <fieldset aria-label={t("Files")}>
      <label class="row all">
        <input
          type="checkbox"
          checked={hasAll}
          indeterminate={taken > 0 && !hasAll}
          onChange={() => (hasAll ? pick(files, "out") : pick(untaken, "in"))}
        />
        {t("{} of {} files", taken, files.length)}
      </label>
      <ul>
        {files.map((file) => {
          const [choice, [letter, change]] = [pickOf(file), CHANGES[file.change]];
          const isPartly = file.isStaged && file.isUnstaged;
          return (
            <li key={file.path}>
              <label class="row">
                <input
                  type="checkbox"
                  checked={choice !== "out"}
                  onChange={() => pick([file], choice === "out" ? "in" : "out")}
                />
                <code class={file.change} role="img" title={t(change)} aria-label={t(change)}>
                  {letter}
                </code>
                <span class="plain">{file.path}</span>
                {file.looksSecret && <small class="bad">{t("looks secret")}</small>}
                {file.isStaged && <small>{isPartly ? t("partly staged") : t("staged")}</small>}
              </label>
              {isPartly && choice !== "out" && (
                <label class="row rest">
                  <input
                    type="checkbox"
                    checked={choice === "whole"}
                    onChange={() => pick([file], choice === "whole" ? "in" : "whole")}
                  />
                  <small>{t("Also what is not staged of {}", file.path)}</small>
                </label>
              )}
            </li>
          );
        })}
      </ul>
      {leftOut > 0 && <small>{t("{} more are not listed, and stay out.", leftOut)}</small>}
    </fieldset>
  );
}

function Programs({ programs }: { programs: api.CommitProgram[] }): VNode {
  return (
    <div class="warning">
      <p>{t("git runs these outside the sandbox. They may run files that the agent wrote.")}</p>
      <ul>
        {programs.map(({ name, isInWorkTree }) => (
          <li class="plain">
            <code>{name}</code> {isInWorkTree && t("(the agent can change this file)")}
          </li>
        ))}
      </ul>
    </div>
  );
}
