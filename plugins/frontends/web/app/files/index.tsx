// The session's files: a tree with search, and the file that the address names.

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { fileHref, route } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { shortPath } from "../ui/paths.tsx";
import { t } from "../ui/text.ts";
import { useFile } from "./disk.ts";
import { Explorer } from "./search.tsx";
import { Viewer } from "./viewer.tsx";

/** Of a large file, this many lines are shown above the one that the address names. */
const LINES_ABOVE = 20;

/** The file that a session showed last. The tab leads back there. */
const lastShown = new WeakMap<Session, string>();

export function Files({ session }: { session: Session }): VNode | null {
  const path = shortPath(session.cwd, route.value[3] ?? "").replace(/^\.\/|(?<=.)\/$/g, "");
  const line = Math.max(0, Number.parseInt(route.value[4] ?? "")) || undefined;
  const [opened, replace] = useFile(session, path, Math.max(1, (line ?? 1) - LINES_ABOVE));
  const showsFile = path !== "" && opened.file?.kind !== "folder";

  // Only on the way in: within the view, an address without a path means the tree.
  useLayoutEffect(() => {
    const last = lastShown.get(session);
    if (!path && last) location.replace(fileHref(session.id, last));
  }, [session]);
  useLayoutEffect(() => void lastShown.set(session, path), [session, path]);

  // A narrow pane shows one half at a time, and the other may have had the focus. A link followed by keyboard
  // hands it on too.
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const focused = document.activeElement;
    const isByKey = focused?.matches(".chat a:focus-visible");
    if (focused !== document.body && focused?.checkVisibility() && !isByKey) return;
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
