// One session: its heading, its chat, and the view that is open beside the chat or in its place.

import { signal } from "@preact/signals";
import type { FunctionComponent, VNode } from "preact";

import { Chat } from "../chat/index.tsx";
import { Panels, panelsShown } from "../chat/panels.tsx";
import { nameOf } from "../sessions/names.ts";
import { SidebarToggle } from "../sidebar.tsx";
import { presets, questions } from "../state/catalog.ts";
import { remembered } from "../state/preferences.ts";
import { href, route } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { lazy } from "../ui/lazy.tsx";
import { Icon, IconButton, Problem } from "../ui/parts.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { SessionMenu } from "./menu.tsx";

interface View {
  title: Phrase;
  Pane: FunctionComponent<{ session: Session }>;
  /** It leaves no room for the chat. */
  isWide?: boolean;
}

/** By the third part of the address. */
const VIEWS = new Map<string, View>([
  ["review", { title: "Review", Pane: lazy(async () => (await import("../review/index.tsx")).Review) }],
  ["files", { title: "Files", Pane: lazy(async () => (await import("../files/index.tsx")).Files) }],
  [
    "terminal",
    { title: "Terminal", Pane: lazy(async () => (await import("../terminal/index.tsx")).Terminals) },
  ],
  ["context", { title: "Context", Pane: lazy(async () => (await import("../usage/context.tsx")).Context) }],
  [
    "trajectory",
    {
      title: "Trajectory",
      Pane: lazy(async () => (await import("../trajectory.tsx")).Trajectory),
      isWide: true,
    },
  ],
]);

const LostPreset = lazy(async () => (await import("./lost-preset.tsx")).LostPreset);

const ROOMY = matchMedia("(min-width: 1200px)");
const isRoomy = signal(ROOMY.matches);
ROOMY.addEventListener("change", () => (isRoomy.value = ROOMY.matches));

const keepsChat = remembered("chat-beside", true);

export function SessionView({ session }: { session: Session }): VNode {
  const { id, log } = session;
  const view = session.exists.value ? VIEWS.get(route.value[2] ?? "") : undefined;
  const fitsBoth = view !== undefined && !view.isWide && isRoomy.value;
  const showsChat = !view || (fitsBoth && keepsChat.value);
  return (
    <>
      <header class="bar">
        <SidebarToggle />
        {log.parent && <a href={href("session", log.parent)}>{t("Parent")} ›</a>}
        <h1 class="clip" title={session.cwd}>
          {nameOf(id)}
        </h1>
        {session.settings.remote && <small class="clip">{t("on {}", session.settings.remote)}</small>}
        {session.exists.value && (
          <>
            <nav class="tabs" aria-label={t("Views")}>
              <a href={href("session", id)} aria-current={!view && "page"}>
                {t("Chat")}
              </a>
              {[...VIEWS].map(([name, one]) => (
                <a href={href("session", id, name)} aria-current={one === view && "page"}>
                  {t(one.title)}
                </a>
              ))}
            </nav>
            {fitsBoth ? (
              <ChatToggle />
            ) : (
              <IconButton
                disabled={view !== undefined}
                icon="panel"
                label={t("Panels")}
                onClick={() => (panelsShown.value = !panelsShown.value)}
              />
            )}
            <SessionMenu session={session} />
          </>
        )}
      </header>
      <Problem text={session.problem.value ?? log.stalled} />
      {log.settings.preset &&
        presets.value.length > 0 &&
        presets.value.every(({ name }) => name !== log.settings.preset) && <LostPreset session={session} />}
      {!showsChat && !!questions.value[id]?.length && (
        <a class="banner" href={href("session", id)}>
          <span role="alert">{t("A question waits in the chat")}</span>
        </a>
      )}
      <div class="split">
        {showsChat && <Chat key="chat" session={session} />}
        {view ? (
          <section key={view.title} class="pane" aria-label={t(view.title)}>
            <view.Pane session={session} />
          </section>
        ) : (
          panelsShown.value && log.events.length > 0 && <Panels session={session} />
        )}
      </div>
    </>
  );
}

function ChatToggle(): VNode {
  return (
    <button
      class="quiet square"
      title={t("Show the chat beside it")}
      aria-label={t("Show the chat beside it")}
      aria-expanded={keepsChat.value}
      onClick={() => (keepsChat.value = !keepsChat.value)}
    >
      <Icon name="comment" />
    </button>
  );
}
