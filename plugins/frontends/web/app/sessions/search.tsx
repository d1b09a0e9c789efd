// The sidebar's search: what was said in any session, and where.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { areSessionsKnown, summaryOf } from "../state/catalog.ts";
import { call } from "../state/daemon.ts";
import { href, route } from "../state/route.ts";
import { useLoad } from "../ui/hooks.ts";
import { Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { Name } from "./marks.tsx";
import { folderOf, fullDate } from "./names.ts";

const PAGE = 20;

/** Each search brings the index up to date first, so one is not made for each key. */
const TYPING_MS = 150;

export function Found({ query: typed }: { query: string }): VNode {
  const [{ query, limit }, setAsked] = useState({ query: typed, limit: PAGE });
  useEffect(() => {
    if (typed === query) return;
    const timer = setTimeout(() => setAsked({ query: typed, limit: PAGE }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, query]);
  const { value, error } = useLoad(async () => {
    const hasWord = /[\p{L}\p{N}]/u.test(query);
    const found = hasWord ? await call("sessionSearch.count", { query, limit }) : { hits: [], total: 0 };
    return { ...found, query };
  }, [query, limit]);

  // A session may have been deleted or renamed since.
  const hits = (value?.hits ?? []).flatMap((hit) => {
    const session = areSessionsKnown.value ? summaryOf(hit.session.id) : hit.session;
    return session ? [{ ...hit, session }] : [];
  });
  const more = value ? value.total - value.hits.length : 0;
  const [total, isBusy] = [hits.length + more, !error && value?.query !== typed];

  const box = useRef<HTMLDivElement>(null);
  // The last page takes away the button that has the focus.
  useLayoutEffect(() => {
    if (limit > PAGE && document.activeElement === document.body)
      box.current?.querySelectorAll("a")[limit - PAGE]?.focus();
  }, [value]);

  return (
    <div ref={box} class="found" aria-busy={isBusy}>
      <Problem text={error} />
      <p role="status" class="muted">
        {error
          ? ""
          : isBusy
            ? t("Searching…")
            : total === 0
              ? t("Nothing was found.")
              : total === 1
                ? t("1 session")
                : t("{} sessions", total)}
      </p>
      {hits.map((hit) => (
        <a
          key={hit.session.id}
          class="session"
          href={href("session", hit.session.id, "chat", String(hit.seq))}
          aria-current={route.value[1] === hit.session.id && "page"}
        >
          <Name summary={hit.session} />
          <small class="excerpt">{marked(hit)}</small>
          <small class="where" title={hit.session.cwd}>
            <span class="clip">{folderOf(hit.session)}</span> <time>{fullDate(hit.session.updated)}</time>
          </small>
        </a>
      ))}
      {more > 0 && (
        <button class="quiet" onClick={() => setAsked({ query, limit: value!.hits.length + PAGE })}>
          {t("{} more", more)}
        </button>
      )}
    </div>
  );
}

/** The row is narrow, so it starts this few characters before the first match. */
const LEAD_CHARS = 24;

function marked({ excerpt, matches = [] }: api.FoundSession): ComponentChildren {
  const characters = Array.from(excerpt);
  const part = (start: number, end?: number): string => characters.slice(start, end).join("");
  let at = Math.max(0, (matches[0]?.start ?? 0) - LEAD_CHARS);
  const parts: ComponentChildren[] = at > 0 ? ["…"] : [];
  for (const { start, end } of matches) {
    parts.push(part(at, start), <mark>{part(start, end)}</mark>);
    at = end;
  }
  return [...parts, part(at)];
}
