// Putting a file or a hunk back, after a question, and the undo of that.

import { type api, Code } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call, hasCode } from "../state/daemon.ts";
import { newId } from "../state/ids.ts";
import { Action, agreed, useSettled } from "../ui/actions.tsx";
import { spelled } from "../ui/diff.tsx";
import { Icon } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { messageOf, tell } from "../ui/toasts.tsx";
import { Quote } from "./comments.tsx";
import { focusDiffs } from "./scroller.tsx";
import type { Changes } from "./state.ts";

const PREVIEWED_LINES = 200;

interface Props {
  changes: Changes;
  file: api.ReviewFile;
  /** As it is on show. */
  diff: api.ReviewDiff | undefined;
  /** Left out, the whole file. */
  hunk?: api.ReviewHunk;
}

export function Revert({ changes, file, diff, hunk }: Props): VNode {
  const { session } = changes;
  const name = nameOf(file.path, hunk?.range?.new);
  const revert = async (): Promise<void> => {
    await session.open();
    const shown = diff ?? (await call("changes.read", { session: session.id, files: [{ file }] }))[0]!;
    const request = { session: session.id, key: newId(), file, hunk: hunk?.range, digest: shown.digest };
    const { digest } = await call("changes.revert", { ...request, preview: true }).catch((error: unknown) => {
      // The diff of a turn or a session lacks the user's later edits, so looking again would not help.
      const isStale = hasCode(error, Code.CONFLICT);
      if (changes.span.kind === "branch" || !isStale || session.log.turn) throw error;
      throw new Error(
        `${messageOf(error)}\n${t("“Not committed” shows the file as it is now, and can revert it.")}`,
      );
    });
    const body = <Preview {...{ changes, file, hunk }} diff={shown} />;
    const title = t("Revert {}?", name);
    if (!(await agreed({ title, body, label: t("Revert"), isDangerous: true, wide: true }))) return;
    await untilAnswered(() => call("changes.revert", { ...request, digest }));
    focusDiffs();
  };
  const run = (): Promise<void> => revert().finally(() => void changes.refresh());
  return <Action icon="rewind" label={t("Revert {}", name)} run={run} />;
}

/** Each has a key, so it can be asked for again if its answer was lost. */
async function untilAnswered(ask: () => Promise<unknown>): Promise<void> {
  try {
    await ask();
  } catch (error) {
    if (!hasCode(error, Code.DISCONNECTED)) throw error;
    await new Promise((resolve) => setTimeout(resolve));
    await ask();
  }
}

function nameOf(path: string, lines: api.LineSpan | undefined): string {
  return lines ? t("{} at line {}", spelled(path), lines.from) : spelled(path);
}

function Preview({ changes, file, diff, hunk }: Props & { diff: api.ReviewDiff }): VNode {
  const lines = (hunk ? [hunk] : diff.hunks).flatMap(({ lines }) => lines);
  const fates = {
    added: t("The file will be removed."),
    deleted: t("The file will be restored."),
    renamed: t("The file will be {} again, with its old content.", spelled(file.oldPath ?? "")),
    modified: t("All changes to this file will be taken back."),
  };
  return (
    <>
      <p class="plain">
        {hunk ? t("This change will be taken back. The rest of the file stays.") : fates[file.change]}{" "}
        {changes.span.kind !== "turn" && t("That includes your own edits in it.")}{" "}
        {t("The agent is told, and you can undo it.")}
      </p>
      {lines.length > 0 && (
        <div class="review-preview" role="group" aria-label={t("Changes")} tabIndex={0}>
          <Quote lines={lines} limit={PREVIEWED_LINES} />
        </div>
      )}
      {!hunk && diff.more > 0 && <p class="muted">{t("{} further lines are not shown.", diff.more)}</p>}
    </>
  );
}

/** The last revert, and on request the earlier ones. The service has them, so they outlast a reload. */
export function RevertsBar({ changes }: { changes: Changes }): VNode | null {
  const [isOpen, setOpen] = useState(false);
  const [last, ...earlier] = changes.reverts.value.filter(({ isUndone }) => !isUndone).reverse();
  const isSettled = useSettled(last && `${last.key} ${earlier.length}`);
  if (!last) return null;
  const row = ({ key, path, lines }: api.PastRevert, ...controls: (VNode | false)[]): VNode => {
    const undo = async (): Promise<void> => {
      await changes.session.open();
      await untilAnswered(() => call("changes.undo", { session: changes.session.id, key }));
      focusDiffs();
      tell(t("The change is back in {}.", spelled(path)));
      await changes.refresh();
    };
    return (
      <div key={key} class="row">
        <span class="plain" role="status">
          {t("Reverted {}", nameOf(path, lines))}
        </span>
        {controls}
        <Action label={t("Undo the revert of {}", nameOf(path, lines))} disabled={!isSettled} run={undo}>
          {t("Undo")}
        </Action>
      </div>
    );
  };
  const toggle = earlier.length > 0 && (
    <button class="quiet" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
      <Icon name="list" />
      {t("{} more", earlier.length)}
    </button>
  );
  return (
    <div class="review-bar reverts">
      {row(last, toggle)}
      {isOpen && toggle && <div class="review-items">{earlier.map((revert) => row(revert))}</div>}
    </div>
  );
}
