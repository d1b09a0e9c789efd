// What every screen has: the tab's title, the link past the sidebar, and the word on a lost connection.

import type { VNode } from "preact";

import { isDrawerOpen } from "../sidebar.tsx";
import { active, statusOf } from "../state/activity.ts";
import { questions, summaryOf } from "../state/catalog.ts";
import { link, refused, silent } from "../state/daemon.ts";
import { ticked } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { nameOf } from "./names.ts";

/** Such as `● (2 unread, 1 failed) Fix the build · dshd`. The dot says that a question waits. */
export function tabTitle(session: string | undefined): string {
  const all = [...active.value.keys()].map(statusOf);
  const waits = all.includes("waiting") || Object.values(questions.value).some((open) => open.length > 0);
  const counts = (["unread", "failed", "interrupted"] as const).flatMap((status) => {
    const count = all.filter((other) => other === status).length;
    return count > 0 ? [t(`{} ${status}`, count)] : [];
  });
  const name = session && summaryOf(session)?.title && `${nameOf(session)} ·`;
  return [waits && "●", counts.length > 0 && `(${counts.join(", ")})`, name, "dshd"]
    .filter(Boolean)
    .join(" ");
}

export function SkipLink(): VNode {
  // The part of the address after `#` is the route, so the link must not change it.
  const skip = (event: Event): void => {
    event.preventDefault();
    document.getElementById("main")?.focus();
  };
  return (
    <a class="button skip-link" href="#main" inert={isDrawerOpen.value} onClick={skip}>
      {t("Skip to the main part")}
    </a>
  );
}

export function ConnectionBanner(): VNode | null {
  if (link.value !== "lost" && !silent.value) return null;
  return (
    <div class="banner" role="alert">
      {ticked(
        refused.value
          ? t("dshd no longer takes this page's token. Run `dshd web`, and open the address that it prints.")
          : t("The connection is lost. Trying again; if dshd was stopped, run `dshd web`."),
      )}
    </div>
  );
}
