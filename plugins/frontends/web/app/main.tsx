// The page: the sessions on the left, and one session or the settings beside them.

import { effect, signal, untracked } from "@preact/signals";
import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";

import { SessionView } from "./chat/view.tsx";
import { Settings } from "./settings/index.tsx";
import { Sidebar, sidebarToggled } from "./sidebar.tsx";
import { questions, summaryOf, watchDaemon } from "./state/catalog.ts";
import { link, silent, stayConnected } from "./state/daemon.ts";
import { route } from "./state/route.ts";
import { Session } from "./state/session.ts";
import { Problem, ticked } from "./ui/parts.tsx";
import { t } from "./ui/text.ts";
import { messageOf, Toasts } from "./ui/toasts.tsx";

const current = signal<Session | undefined>(undefined);

effect(() => {
  const [page, id] = route.value;
  untracked(() => {
    const shown = current.value;
    const stays =
      page === "session" ? shown?.id === id : page !== "settings" && shown?.exists.value === false;
    if (stays) return;
    shown?.dispose();
    current.value = page === "settings" ? undefined : new Session(page === "session" ? id : undefined);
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
  return current.value ? <SessionView session={current.value} /> : <Settings />;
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
      <Toasts />
    </div>
  );
}

void stayConnected();
watchDaemon();
render(<App />, document.body);
