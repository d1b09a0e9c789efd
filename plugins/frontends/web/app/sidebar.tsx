// The sessions by workspace, and the search for them.

import { effect, signal } from "@preact/signals";
import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { agents, questions, sessions } from "./state/catalog.ts";
import { call } from "./state/daemon.ts";
import { go, href, route } from "./state/route.ts";
import { isComposing, useClock, useLoad } from "./ui/hooks.ts";
import { Fold, Icon, IconButton, Problem } from "./ui/parts.tsx";
import { ago, baseName, t } from "./ui/text.ts";

const PER_WORKSPACE = 12;
const NARROW = matchMedia("(max-width: 760px)");

/** Hides the sidebar on a wide screen, and shows it on a narrow one. */
export const sidebarToggled = signal(false);
effect(() => void (route.value && NARROW.matches && (sidebarToggled.value = false)));

export function SidebarToggle(): VNode {
  return (
    <IconButton
      icon="menu"
      label={t("Sessions")}
      onClick={() => (sidebarToggled.value = !sidebarToggled.value)}
    />
  );
}

export function Sidebar(): VNode {
  const [query, setQuery] = useState("");
  const [nav, search] = [useRef<HTMLElement>(null), useRef<HTMLInputElement>(null)];
  const links = (): HTMLElement[] => [...(nav.current?.querySelectorAll<HTMLElement>("a.session") ?? [])];

  useEffect(() => {
    addEventListener("keydown", (event) => {
      const [command, key] = [event.ctrlKey || event.metaKey, event.key.toLowerCase()];
      if (command && key === "k") {
        sidebarToggled.value = NARROW.matches;
        requestAnimationFrame(() => search.current?.select());
      } else if (command && event.shiftKey && key === "o") {
        go();
      } else if (event.altKey && stepOf(event)) {
        links()[links().findIndex((link) => link.ariaCurrent === "page") + stepOf(event)]?.click();
      } else {
        return;
      }
      event.preventDefault();
    });
  }, []);

  const onKeyDown = (event: KeyboardEvent): void => {
    if (isComposing(event) || event.altKey) return;
    if (stepOf(event))
      (links()[links().indexOf(event.target as HTMLElement) + stepOf(event)] ?? search.current)?.focus();
    else if (event.key === "Enter" && event.target === search.current) links()[0]?.click();
    else if (event.key === "Escape") setQuery("");
    else return;
    event.preventDefault();
  };

  return (
    <>
      <nav ref={nav} class="sidebar" aria-label={t("Sessions")} onKeyDown={onKeyDown}>
        <a class="button" href={href()} title="Ctrl+Shift+O">
          <Icon name="plus" /> {t("New session")}
        </a>
        <a class="button quiet" href={href("sessions")}>
          <Icon name="list" /> {t("All sessions")}
        </a>
        <input
          ref={search}
          type="search"
          placeholder={`${t("Search")}  Ctrl+K`}
          aria-label={t("Search")}
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
        <div class="list">{query.trim() ? <Found query={query} /> : <Workspaces />}</div>
        <a class="button quiet" href={href("usage")}>
          <Icon name="chart" /> {t("Usage")}
        </a>
        <a class="button quiet" href={href("settings", "plugins")}>
          <Icon name="settings" /> {t("Plugins and settings")}
        </a>
      </nav>
      <div class="scrim" onClick={() => (sidebarToggled.value = false)} />
    </>
  );
}

function stepOf({ key }: KeyboardEvent): number {
  return key === "ArrowDown" ? 1 : key === "ArrowUp" ? -1 : 0;
}

function Workspaces(): VNode {
  useClock(60_000);
  const listed = sessions.value.filter(
    ({ id, parent, title, damage }) => !parent && (title ?? damage ?? id === route.value[1]),
  );
  const byPlace = Map.groupBy(
    listed.filter(({ archived }) => !archived),
    ({ cwd }) => cwd,
  );
  const archived = listed.filter(({ archived }) => archived);
  return (
    <>
      {[...byPlace].map(([cwd, members]) => (
        <Fold key={cwd} open summary={<span title={cwd}>{baseName(cwd)}</span>}>
          {() => <Rows members={members} />}
        </Fold>
      ))}
      {archived.length > 0 && <Fold summary={t("Archived")}>{() => <Rows members={archived} />}</Fold>}
    </>
  );
}

function Rows({ members }: { members: api.Summary[] }): VNode {
  const [limit, setLimit] = useState(PER_WORKSPACE);
  return (
    <>
      {members.slice(0, limit).map((summary) => (
        <Row key={summary.id} summary={summary} />
      ))}
      {members.length > limit && (
        <button class="quiet" onClick={() => setLimit(limit * 4)}>
          {t("{} more", members.length - limit)}
        </button>
      )}
    </>
  );
}

function Found({ query }: { query: string }): VNode {
  const { value, error } = useLoad(() => call("sessionSearch.find", { query }), [query]);
  return (
    <>
      <Problem text={error} />
      {value?.length === 0 && <p class="muted">{t("Nothing was found.")}</p>}
      {value?.map(({ session, excerpt }) => (
        <Row key={session.id} summary={session} excerpt={excerpt} />
      ))}
    </>
  );
}

function Row({
  summary: { id, title, updated, damage },
  excerpt,
}: {
  summary: api.Summary;
  excerpt?: string;
}): VNode {
  const running = agents.value.some((agent) => agent.session === id && agent.running);
  return (
    <a
      class="session"
      href={href("session", id)}
      aria-current={route.value[1] === id && "page"}
      title={damage ?? title}
    >
      <span class={`clip ${damage ? "bad" : ""}`}>{title ?? (damage ? id : t("New session"))}</span>
      {questions.value[id]?.length ? (
        <span class="dot pending" title={t("Waiting for you")} />
      ) : running ? (
        <span class="spinner" title={t("Working")} />
      ) : (
        <time>{ago(updated)}</time>
      )}
      {excerpt && <small>{excerpt}</small>}
    </a>
  );
}
