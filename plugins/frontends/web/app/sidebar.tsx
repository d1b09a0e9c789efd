// The sessions by workspace, and the search for them. On a narrow screen it is a drawer.

import { computed, effect, signal } from "@preact/signals";
import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { DraftMark, Name, StatusMark, When } from "./sessions/marks.tsx";
import { folderOf, nameOf } from "./sessions/names.ts";
import { active, hasDraft, statusOf } from "./state/activity.ts";
import { sessions } from "./state/catalog.ts";
import { draftNames } from "./state/drafts.ts";
import { remembered } from "./state/preferences.ts";
import { go, href, route } from "./state/route.ts";
import { isComposing, useClock } from "./ui/hooks.ts";
import { lazy } from "./ui/lazy.tsx";
import { Fold, Icon, IconButton } from "./ui/parts.tsx";
import { t } from "./ui/text.ts";

const PER_WORKSPACE = 12;
const WORKSPACES = 12;

/** These use the same keys for something else. */
const OWN_KEYS = ".xterm, .cm-editor, dialog";

const Found = lazy(async () => (await import("./sessions/search.tsx")).Found);
const query = remembered("search", "", sessionStorage);

const NARROW = matchMedia("(max-width: 760px)");
const isNarrow = signal(NARROW.matches);

/** Hides the sidebar on a wide screen, and shows it on a narrow one. */
export const sidebarToggled = signal(false);
export const isDrawerOpen = computed(() => isNarrow.value && sidebarToggled.value);

function closeDrawer(): void {
  if (NARROW.matches) sidebarToggled.value = false;
}
effect(() => void (route.value && closeDrawer()));
NARROW.addEventListener("change", () => ([isNarrow.value, sidebarToggled.value] = [NARROW.matches, false]));

/** How many sessions wait for the user, or have something that the user has not read. */
const needing = computed(
  () => [...active.value.keys()].map(statusOf).filter((it) => it !== "idle" && it !== "running").length,
);

export function SidebarToggle(): VNode {
  const isShown = isNarrow.value === sidebarToggled.value;
  const news = !isShown && needing.value > 0 ? t("{} need you", needing.value) : undefined;
  return (
    <button
      type="button"
      class="quiet square sidebar-toggle"
      title={news ?? t("Sessions")}
      aria-label={t("Sessions")}
      aria-expanded={isShown}
      onClick={() => (sidebarToggled.value = !sidebarToggled.value)}
    >
      <Icon name="menu" />
      {news && <span class="dot" />}
    </button>
  );
}

export function Sidebar(): VNode {
  const [nav, search] = [useRef<HTMLDivElement>(null), useRef<HTMLInputElement>(null)];
  const links = (): HTMLElement[] => [...(nav.current?.querySelectorAll<HTMLElement>("a.session") ?? [])];
  const isDrawer = isDrawerOpen.value;

  useEffect(() => {
    addEventListener("keydown", (event) => {
      if (event.defaultPrevented || (event.target instanceof Element && event.target.closest(OWN_KEYS)))
        return;
      const [command, key] = [event.ctrlKey || event.metaKey, event.key?.toLowerCase()];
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

  useLayoutEffect(() => {
    if (!isDrawer) return;
    nav.current!.querySelector("button")!.focus();
    // Wherever the focus is, this Esc must not stop the turn behind the drawer.
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== "Escape" || isComposing(event)) return;
      event.stopPropagation();
      closeDrawer();
    };
    addEventListener("keydown", onKey, true);
    return () => {
      removeEventListener("keydown", onKey, true);
      // By then the rest is no longer inert, and a new screen may have taken the focus.
      requestAnimationFrame(() => {
        if (!document.activeElement?.closest("main"))
          document.querySelector<HTMLElement>(".sidebar-toggle")?.focus();
      });
    };
  }, [isDrawer]);

  const onKeyDown = (event: KeyboardEvent): void => {
    if (isComposing(event) || event.altKey) return;
    const isInSearch = event.target === search.current;
    if (stepOf(event))
      (links()[links().indexOf(event.target as HTMLElement) + stepOf(event)] ?? search.current)?.focus();
    else if (event.key === "Enter" && isInSearch)
      nav.current?.querySelector<HTMLElement>(".found:not([aria-busy=true]) a")?.click();
    else if (event.key === "Escape" && (isInSearch || query.peek())) {
      query.value = "";
      search.current?.focus();
    } else return;
    event.preventDefault();
  };
  const current = (page: string | undefined): "page" | false => route.value[0] === page && "page";

  return (
    <>
      <div
        ref={nav}
        class="sidebar"
        role={isDrawer ? "dialog" : "navigation"}
        aria-modal={isDrawer || undefined}
        aria-label={t("Sessions")}
        onKeyDown={onKeyDown}
        onClick={({ target }) => (target as Element).closest("a") && closeDrawer()}
      >
        <div class="row">
          <a class="button" href={href()} title="Ctrl+Shift+O">
            <Icon name="plus" /> <span class="clip">{t("New session")}</span>
            {route.value.length > 0 && draftNames.value.some((name) => name.startsWith("composer:new:")) && (
              <DraftMark />
            )}
          </a>
          {isDrawer && <IconButton icon="close" label={t("Close")} onClick={closeDrawer} />}
        </div>
        <a class="button quiet" href={href("sessions")} aria-current={current("sessions")}>
          <Icon name="list" /> <span class="clip">{t("All sessions")}</span>
          {needing.value > 0 && (
            <span class="session-count" role="img" aria-label={t("{} need you", needing.value)}>
              {needing.value}
            </span>
          )}
        </a>
        <input
          ref={search}
          type="search"
          placeholder={isNarrow.value ? t("Search") : `${t("Search")}  Ctrl+K`}
          aria-label={t("Search")}
          value={query.value}
          onInput={(event) => (query.value = event.currentTarget.value)}
        />
        <div class="list">{query.value.trim() ? <Found query={query.value.trim()} /> : <Workspaces />}</div>
        <a class="button quiet" href={href("usage")} aria-current={current("usage")}>
          <Icon name="chart" /> {t("Usage")}
        </a>
        <a class="button quiet" href={href("settings", "plugins")} aria-current={current("settings")}>
          <Icon name="settings" /> {t("Plugins and settings")}
        </a>
      </div>
      <div class="scrim" onClick={closeDrawer} />
    </>
  );
}

function stepOf({ key }: KeyboardEvent): number {
  return key === "ArrowDown" ? 1 : key === "ArrowUp" ? -1 : 0;
}

/** Such a session is listed however old it is, and also with no title. */
function matters({ id }: api.Summary): boolean {
  return id === route.value[1] || hasDraft(id) || statusOf(id) !== "idle";
}

function Workspaces(): VNode {
  const [limit, setLimit] = useState(WORKSPACES);
  const listed = sessions.value.filter((it) => !it.parent && (it.title ?? it.damage ?? matters(it)));
  const isAside = ({ id, archived }: api.Summary): boolean => archived && statusOf(id) === "idle";
  const places = [
    ...Map.groupBy(
      listed.filter((it) => !isAside(it)),
      ({ cwd }) => cwd,
    ),
  ];
  const shown = places.filter(([, members], at) => at < limit || members.some(matters));
  const archived = listed.filter(isAside);
  return (
    <>
      {shown.map(([cwd, members]) => (
        <Fold
          key={cwd}
          open
          summary={
            <span class="clip" title={cwd}>
              {folderOf({ cwd }) || t("damaged")}
            </span>
          }
        >
          {() => <Rows members={members} />}
        </Fold>
      ))}
      {places.length > shown.length && (
        <button class="quiet" onClick={() => setLimit(limit * 4)}>
          {t("{} more folders", places.length - shown.length)}
        </button>
      )}
      {archived.length > 0 && <Fold summary={t("Archived")}>{() => <Rows members={archived} />}</Fold>}
    </>
  );
}

function Rows({ members }: { members: api.Summary[] }): VNode {
  const [limit, setLimit] = useState(PER_WORKSPACE);
  const shown = members.filter((summary, at) => at < limit || matters(summary));
  const now = useClock(60_000);
  return (
    <>
      {shown.map((summary) => (
        <Row key={summary.id} summary={summary} now={now} />
      ))}
      {members.length > shown.length && (
        <button class="quiet" onClick={() => setLimit(limit * 4)}>
          {t("{} more", members.length - shown.length)}
        </button>
      )}
    </>
  );
}

/** `now` has it drawn again as time passes. */
function Row({ summary, now }: { summary: api.Summary; now: number }): VNode {
  const status = statusOf(summary.id);
  return (
    <a
      class={`session is-${status}`}
      href={href("session", summary.id)}
      aria-current={route.value[1] === summary.id && "page"}
      title={summary.damage ?? nameOf(summary.id)}
    >
      <Name summary={summary} />
      {status === "idle" ? <When key={now} time={summary.updated} /> : <StatusMark status={status} />}
    </a>
  );
}
