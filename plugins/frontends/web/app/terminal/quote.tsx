import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import type { Session } from "../state/session.ts";
import { Action } from "../ui/actions.tsx";
import { Icon } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";

const NOTED_MS = 2000;

/** Adds output to the session's draft, as a block of code. The user still has to send it. */
export function AddToMessage({ session, text }: { session: Session; text: () => string }): VNode | null {
  const [isAdded, setAdded] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setAdded(false), NOTED_MS);
    return () => clearTimeout(timer);
  }, [isAdded]);
  const add = (): void => {
    const output = text().trimEnd();
    if (!output) throw new Error(t("There is no output to add."));
    const longest = (output.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
    const fence = "`".repeat(longest + 1);
    session.append(`${fence}text\n${output}\n${fence}\n`);
    setAdded(true);
  };
  // A subagent's session has no composer.
  return session.log.parent ? null : (
    <>
      <Action class="quiet" run={add}>
        <Icon name={isAdded ? "check" : "comment"} />
        {t("Add to the message")}
      </Action>
      <span class="unseen" role="status">
        {isAdded && t("Added to the message")}
      </span>
    </>
  );
}
