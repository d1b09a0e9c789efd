// Enabling and disabling an entry. What goes with it is shown first.

import { type api, Code } from "dshd/client";

import { entries } from "../state/catalog.ts";
import { call, hasCode } from "../state/daemon.ts";
import { agreed } from "../ui/actions.tsx";
import { ticked } from "../ui/parts.tsx";
import { type Phrase, t } from "../ui/text.ts";
import { complain, tell } from "../ui/toasts.tsx";

/** What is lost with a built-in guard, by the plugin's name. */
const WITHOUT = new Map<string, Phrase>([
  ["approval", "Nobody can be asked any more. Calls that need an approval are denied, and the others run."],
  ["sandbox", "No policy says what a session may touch, so the file tools and the commands fail."],
  ["trust", "A workspace's own config, plugins and hooks are no longer loaded, nor are its rules."],
  ["history-guard", "Commands that destroy git history or uncommitted work run with no question."],
  ["rules", "Its rules no longer deny a call, or ask about one."],
]);

export async function switchEntry(entry: api.EntryStatus, disabled: boolean): Promise<void> {
  const { id } = entry;
  const change = { id, edits: [{ path: ["disabled"], value: disabled }] };
  const effects = disabled ? await call("config/change", { ...change, preview: true }) : undefined;
  const going = entries.peek().filter((other) => other.id === id || effects?.stops.includes(other.id));
  const endsPage = disabled && going.some(({ provides }) => provides.includes("web"));
  if (effects && !(await agreesToDisable(entry, effects, endsPage))) return;
  try {
    const { notes } = await call("config/change", change);
    if (notes.length > 0) complain(notes.join("\n"));
    else tell(disabled ? t("`{}` is disabled", id) : t("`{}` is enabled", id));
  } catch (error) {
    // The answer would have come through the page's own server.
    if (!(endsPage && hasCode(error, Code.DISCONNECTED))) throw error;
  }
}

async function agreesToDisable(
  entry: api.EntryStatus,
  effects: api.ConfigEffects,
  endsPage: boolean,
): Promise<boolean> {
  const [{ id, plugin, provides, listens }, { stops, widens }] = [entry, effects];
  const turns = await call("agents.turns", {}).catch(() => []);
  if (provides.length === 0 && widens.length === 0 && turns.length === 0) return true;
  const names = (all: string[]): string => [...new Set(all)].map((name) => `\`${name}\``).join(", ");
  const [guarded, loss] = [
    listens.filter(({ guard }) => guard).map(({ event }) => event),
    WITHOUT.get(plugin),
  ];
  const warnings = [
    endsPage && t("This page ends. To get it back, run `dshd plugin enable {}` and then `dshd web`.", id),
    loss && t(loss),
    guarded.length > 0 && t("It is a guard. These events go on without its check: {}", names(guarded)),
    !loss &&
      guarded.length === 0 &&
      widens.length > 0 &&
      t("The restrictions in its settings no longer hold."),
  ];
  const body = (
    <div class="effects">
      {warnings.map((warning) => warning && <p class="bad">{ticked(warning)}</p>)}
      {stops.length > 0 && <p>{ticked(t("These entries need it, and stop too: {}", names(stops)))}</p>}
      {provides.length > 0 && !endsPage && !loss && (
        <p>{ticked(t("Calls to {} fail until you enable it again.", names(provides)))}</p>
      )}
      {turns.length > 0 ? (
        <>
          <p>
            {endsPage
              ? t("These turns go on without the page:")
              : t("These turns are running, and may fail or lose a tool:")}
          </p>
          <ul>
            {turns.map(({ session, title }) => (
              <li class="clip">{title ?? session}</li>
            ))}
          </ul>
        </>
      ) : (
        <p class="muted">{t("No turn is running.")}</p>
      )}
    </div>
  );
  return agreed({ title: t("Disable {}?", id), body, label: t("Disable"), isDangerous: true });
}
