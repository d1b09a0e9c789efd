// The page: the sessions on the left, and one session or another screen beside them.

import { effect, signal, untracked } from "@preact/signals";
import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";

import { SessionView } from "./session/view.tsx";
import { Sidebar, sidebarToggled } from "./sidebar.tsx";
import { questions, summaryOf, watchDaemon } from "./state/catalog.ts";
import { link, silent, stayConnected } from "./state/daemon.ts";
import { route } from "./state/route.ts";
import { Session } from "./state/session.ts";
import { Confirmations, ignoreRepeatedPresses } from "./ui/actions.tsx";
import { lazy } from "./ui/lazy.tsx";
import { Problem, ticked } from "./ui/parts.tsx";
import { WithPaths } from "./ui/paths.tsx";
import { t } from "./ui/text.ts";
import { messageOf, Toasts } from "./ui/toasts.tsx";

/** The screens that show no session, by the first part of their address. */
const SCREENS = new Map([
  ["sessions", lazy(async () => (await import("./sessions/overview.tsx")).Overview)],
  ["usage", lazy(async () => (await import("./usage/spending.tsx")).Spending)],
  ["settings", lazy(async () => (await import("./settings/index.tsx")).Settings)],
]);

const current = signal<Session | undefined>(undefined);

effect(() => {
  const [page = "", id] = route.value;
  untracked(() => {
    const shown = current.value;
    const stays = page === "session" ? shown?.id === id : !SCREENS.has(page) && shown?.exists.value === false;
    if (stays) return;
    shown?.dispose();
    current.value = SCREENS.has(page) ? undefined : new Session(page === "session" ? id : undefined);
  });
});

effect(() => {
  const title = summaryOf(current.value?.id)?.title;
  const waits = Object.values(questions.value).some((open) => open.length > 0);
  document.title = `${waits ? "● " : ""}${title ? `${title} · ` : ""}dshd`;
});

function Main(): VNode {
  const [fault, retry] = useErrorBoundary((error) => reportError(error)) as [unknown, () => void];
  useEffect(retry, [route.value]);
  if (fault) return <Problem text={messageOf(fault)} />;
  const Screen = SCREENS.get(route.value[0] ?? "");
  if (Screen) return <Screen />;
  return (
    <WithPaths session={current.value!}>
      <SessionView session={current.value!} />
    </WithPaths>
  );
}

function App(): VNode {
  return (
    <div class={`app ${sidebarToggled.value ? "toggled" : ""}`}>
      <Sidebar />
      <main>
        {(link.value === "lost" || silent.value) && (
          <div class="banner" role="alert">
            {ticked(t("The connection is lost. Trying again; if dshd was stopped, run `dshd web`."))}
          </div>
        )}
        <Main key={current.value?.id} />
      </main>
      <Confirmations />
      <Toasts />
    </div>
  );
}

void stayConnected();
watchDaemon();
ignoreRepeatedPresses();
render(<App />, document.body);
