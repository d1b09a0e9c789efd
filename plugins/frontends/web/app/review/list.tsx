// The list of a review's files. Its rows have one height, so only those in view are drawn.

import type { Signal } from "@preact/signals";
import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { Counts, spelled } from "../ui/diff.tsx";
import { Icon } from "../ui/parts.tsx";
import { baseName, t } from "../ui/text.ts";
import { written } from "./comments.tsx";
import { CHANGES } from "./file.tsx";
import type { Changes } from "./state.ts";

const ROW_PIXELS = 44;
const SPARE_ROWS = 10;

interface Props {
  changes: Changes;
  files: api.ReviewFile[];
  filter: Signal<string>;
  onPick: (path: string) => void;
}

export function FileList({ changes, files, filter, onPick }: Props): VNode {
  const scroller = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const current = changes.current.value;
  useLayoutEffect(() => {
    const [list, place] = [scroller.current!, ROW_PIXELS * files.findIndex(({ path }) => path === current)];
    if (place >= 0)
      list.scrollTop = Math.min(place, Math.max(list.scrollTop, place + ROW_PIXELS - list.clientHeight));
  }, [current]);

  const commented = new Set(written(changes).map(({ path }) => path));
  const first = Math.max(0, Math.min(top, files.length) - SPARE_ROWS);
  const shown = files.slice(first, top + Math.ceil(innerHeight / ROW_PIXELS) + SPARE_ROWS);
  const row = (file: api.ReviewFile, at: number): VNode => {
    const { path, change } = file;
    const [counts, isViewed, name] = [changes.countsOf(file), changes.isViewed(file), baseName(path)];
    return (
      <li key={path} aria-posinset={first + at + 1} aria-setsize={files.length}>
        <button
          class={isViewed ? "is-viewed" : ""}
          title={spelled(path)}
          aria-current={path === current}
          onClick={() => onPick(path)}
        >
          <span
            class={`change ${change}`}
            role="img"
            aria-label={isViewed ? t("Viewed") : t(CHANGES[change])}
          >
            {isViewed ? <Icon name="check" /> : change[0]!.toUpperCase()}
          </span>
          <span class="names">
            <span class="clip">{spelled(name)}</span>
            <span class="row">
              <small class="clip">{spelled(path.slice(0, -name.length - 1))}</small>
              {commented.has(path) && <Icon name="comment" />}
              {counts && <Counts {...counts} />}
            </span>
          </span>
        </button>
      </li>
    );
  };
  return (
    <nav class="review-list" aria-label={t("Changed files")}>
      <input
        type="search"
        aria-label={t("Filter the files")}
        placeholder={t("Filter the files")}
        value={filter.value}
        onInput={(event) => (filter.value = event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && files[0] && onPick(files[0].path)}
      />
      <div ref={scroller} onScroll={() => setTop(Math.floor(scroller.current!.scrollTop / ROW_PIXELS))}>
        <ul style={{ height: `${files.length * ROW_PIXELS}px`, paddingTop: `${first * ROW_PIXELS}px` }}>
          {shown.map(row)}
        </ul>
      </div>
    </nav>
  );
}
