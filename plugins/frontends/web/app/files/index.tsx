// The session's files: a tree with search, and the file that the address names.

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { route } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { shortPath } from "../ui/paths.tsx";
import { t } from "../ui/text.ts";
import { useFile } from "./disk.ts";
import { Explorer } from "./search.tsx";
import { Viewer } from "./viewer.tsx";

/** Of a large file, this many lines are shown above the one that the address names. */
const LINES_ABOVE = 20;

export function Files({ session }: { session: Session }): VNode | null {
  const path = shortPath(session.cwd, route.value[3] ?? "").replace(/^\.\/|(?<=.)\/$/g, "");
  const line = Math.max(0, Number.parseInt(route.value[4] ?? "")) || undefined;
  const [opened, replace] = useFile(session, path, Math.max(1, (line ?? 1) - LINES_ABOVE));
  const showsFile = path !== "" && opened.file?.kind !== "folder";

  // A narrow pane shows one half at a time, and the other may have had the focus.
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const focused = document.activeElement;
    if (focused !== document.body && focused?.checkVisibility()) return;
    box.current?.querySelector<HTMLElement>(showsFile ? ".viewer" : ".explorer [tabindex='0']")?.focus();
  }, [showsFile, path]);

  // Until its log is read, the session's directory is not known.
  if (session.log.events.length === 0) return null;
  return (
    <div ref={box} class={`files ${showsFile ? "shows-file" : ""}`}>
      <Explorer session={session} path={path} isFolder={!showsFile} />
      {showsFile ? (
        <Viewer key={path} session={session} path={path} line={line} opened={opened} replace={replace} />
      ) : (
        <p class="viewer nothing muted">{t("Choose a file to read or edit it.")}</p>
      )}
    </div>
  );
}
