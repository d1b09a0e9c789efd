// One file of a review: its heading, and its lines or the reason why there are none.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";

import { link } from "../state/daemon.ts";
import { fileHref } from "../state/route.ts";
import { Counts, spelled } from "../ui/diff.tsx";
import { Icon, IconButton, Problem } from "../ui/parts.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { addComment } from "./comments.tsx";
import { Lines } from "./lines.tsx";
import { Revert } from "./revert.tsx";
import type { Changes } from "./state.ts";

const [LINK, SUBMODULE] = [0o120000, 0o160000];

export const CHANGES = {
  added: "Added",
  deleted: "Deleted",
  renamed: "Renamed",
  modified: "Modified",
} as const satisfies Record<api.FileChange, Phrase>;

const WITHHELD = {
  binary: "A binary file. Its content is not shown.",
  secret: "It may hold secrets, so its content is not shown.",
  "too-large": "It is too large to compare, so its content is not shown.",
} as const satisfies Record<api.Withheld, Phrase>;

interface Props {
  changes: Changes;
  file: api.ReviewFile;
  isSplit: boolean;
  /** What it takes until its lines are read. */
  height: number;
}

export function FileView({ changes, file, isSplit, height }: Props): VNode {
  const { path, oldPath } = file;
  const state = changes.stateOf(path);
  const comments = changes.comments.value.filter((comment) => comment.path === path);
  const [isViewed, counts] = [changes.isViewed(file), changes.countsOf(file)];
  const isOpen = state.isOpen.value ?? !isViewed;
  const isSubmodule = [file.old, file.new].some((side) => side?.mode === SUBMODULE);
  const needsLines = isOpen && !file.withheld && !isSubmodule;
  const want = (): void => void (needsLines && link.peek() === "online" && changes.want(file, comments));
  const quoted = comments.map(({ id, lines }) => `${id} ${lines.length}`).join();
  useEffect(want, [file, needsLines, quoted, state.context.value, state.maxLines.value, link.value]);
  useEffect(() => () => changes.forget(path), []);

  const loaded = needsLines ? state.loaded.value : undefined;
  const [name, withheld] = [spelled(path), file.withheld ?? loaded?.diff.withheld];
  const line = loaded?.diff.hunks.find(({ range }) => range)?.range?.new.from;
  const note = isSubmodule
    ? t("A submodule. Use git to see its changes.")
    : withheld && t(WITHHELD[withheld]);
  const isSame = loaded?.diff.digest && !note && loaded.diff.added + loaded.diff.removed === 0;
  return (
    <section class="review-file" style={{ minHeight: needsLines && !loaded ? `${height}px` : undefined }}>
      <header>
        <h2>
          <button class="summary" aria-expanded={isOpen} onClick={() => (state.isOpen.value = !isOpen)}>
            <Icon name="chevron" />
            <code>
              {oldPath && <span class="muted">{spelled(oldPath)} → </span>}
              {name}
            </code>
          </button>
        </h2>
        <span class="facts">
          {[file.change !== "modified" && t(CHANGES[file.change]), modeOf(file)].map(
            (fact) => fact && <small>{fact}</small>,
          )}
          {counts && <Counts {...counts} />}
          {!isOpen && comments.length > 0 && <small>{t("Comments: {}", comments.length)}</small>}
        </span>
        <IconButton
          icon="comment"
          label={t("Comment on {}", name)}
          onClick={() => ((state.isOpen.value = true), addComment(changes, path, []))}
        />
        {file.new && <OpenLink changes={changes} path={path} line={line} />}
        {!isSubmodule && <Revert changes={changes} file={loaded?.file ?? file} diff={loaded?.diff} />}
        <label class="viewed">
          <input
            type="checkbox"
            aria-label={t("Viewed: {}", name)}
            checked={isViewed}
            onChange={() => changes.setViewed(loaded?.file ?? file, !isViewed)}
          />
          {t("Viewed")}
        </label>
      </header>
      {isOpen && (
        <>
          {loaded?.diff.problem && (
            <div class="row failure">
              <Problem text={loaded.diff.problem} />
              <button onClick={() => void changes.refresh().then(want)}>{t("Try again")}</button>
            </div>
          )}
          <Lines {...{ changes, comments, loaded, isSplit }} isLoading={needsLines && !loaded} />
          {note && <p class="remark">{note}</p>}
          {isSame && (
            <p class="remark">{file.old && file.new ? t("Its content is the same.") : t("An empty file.")}</p>
          )}
        </>
      )}
    </section>
  );
}

export function OpenLink({ changes, path, line }: { changes: Changes; path: string; line?: number }): VNode {
  const label = line ? t("Open {} at line {}", spelled(path), line) : t("Open {}", spelled(path));
  // A path that starts with `~` would be taken for one in the home.
  const address = fileHref(changes.session.id, path.replace(/^~/, "./~"), line);
  return (
    <a class="button quiet square" href={address} title={label} aria-label={label}>
      <Icon name="file" />
    </a>
  );
}

export function isLink(file: api.ReviewFile): boolean {
  return [file.old, file.new].some((side) => side?.mode === LINK);
}

function modeOf({ old, new: now }: api.ReviewFile): string | undefined {
  const name = ({ mode }: api.ReviewSide): string =>
    mode === LINK ? t("Symlink") : (mode & 0o7777).toString(8);
  if (old && now && old.mode !== now.mode) return `${name(old)} → ${name(now)}`;
  return (now ?? old)?.mode === LINK ? t("Symlink") : undefined;
}
