// The running system: the graph of entries, and all about the chosen one.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { entries } from "../state/catalog.ts";
import { ask, call } from "../state/daemon.ts";
import { go, href, route } from "../state/route.ts";
import { Action, useSettled } from "../ui/actions.tsx";
import { Output } from "../ui/code.tsx";
import { isComposing, useClock, useLoad } from "../ui/hooks.ts";
import { IconButton, Problem, ticked } from "../ui/parts.tsx";
import { said, t } from "../ui/text.ts";
import { tell } from "../ui/toasts.tsx";
import { ConfigForm } from "./form.tsx";
import { Graph, providersOf, stateOf } from "./graph.tsx";
import { switchEntry } from "./switch.tsx";

/** Memory, the log and the config's problems are not streamed, so they are read this often. */
const POLL_MS = 2000;
const LOG_LINES = 100;

interface LogLine {
  timestamp: string;
  level: string;
  message: string;
}

export function Plugins(): VNode {
  const [now, all] = [useClock(POLL_MS), entries.value];
  const [wanted, setWanted] = useState("");
  const scopes = useLoad(() => call("scope/list", {}), [all]).value ?? [];
  const measured = useLoad(() => call("plugin/list", {}), [now]).value ?? [];
  const status = useLoad(() => call("daemon/status", {}), [now]).value;
  const chosen = all.find(({ id }) => id === route.value[2]);
  const troubled = all.filter(({ state, rejected }) => state === "failed" || state === "pending" || rejected);
  const shown = all.filter(({ id, state }) =>
    `${id} ${t(state)}`.toLowerCase().includes(wanted.trim().toLowerCase()),
  );

  // When the details close, the focus goes back to their entry.
  const [section, last] = [useRef<HTMLElement>(null), useRef<string>(undefined)];
  useEffect(() => {
    const link = last.current && `a[href="${href("settings", "plugins", last.current)}"]`;
    if (link && !chosen) section.current?.querySelector<HTMLElement>(link)?.focus();
    last.current = chosen?.id;
  }, [chosen?.id]);

  return (
    <div class="split plugins">
      <section ref={section} class="page" aria-label={t("Plugins")}>
        <div class="row wrap muted">
          <input
            type="search"
            aria-label={t("Find a plugin")}
            placeholder={t("Find a plugin")}
            onInput={(event) => setWanted(event.currentTarget.value)}
          />
          {[...Map.groupBy(all, ({ state }) => state)].map(([state, members]) => (
            <span class="row">
              <span class={`dot ${state}`} /> {members.length} {t(state)}
            </span>
          ))}
          <span>{mebibytes(measured.reduce((sum, { memory = 0 }) => sum + memory, 0))}</span>
        </div>
        {status?.problems.map((problem) => (
          <Problem text={problem} />
        ))}
        <Graph entries={all} scopes={scopes} chosen={chosen} shown={shown} />
        <p class="muted" role="status">
          {shown.length === 0 && all.length > 0 && t("Nothing was found.")}
        </p>
        {troubled.map(({ id, reason }) => (
          <p key={id} class="problem">
            {ticked(`\`${id}\`: ${said(reason ?? "")}`)}
          </p>
        ))}
      </section>
      {chosen && (
        <Entry
          key={chosen.id}
          entry={chosen}
          scopes={scopes}
          memory={measured.find(({ id }) => id === chosen.id)?.memory}
          now={now}
        />
      )}
    </div>
  );
}

interface EntryProps {
  entry: api.EntryStatus;
  scopes: api.ScopeInfo[];
  memory: number | undefined;
  now: number;
}

function Entry({ entry, scopes, memory, now }: EntryProps): VNode {
  const { id, state, pid, restarts } = entry;
  const [all, isDisabled] = [entries.value, state === "disabled"];
  const isSettled = useSettled(isDisabled);
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => heading.current?.focus(), []);
  const info = useLoad(() => call("plugin/info", { id }), [pid]).value;
  const log =
    useLoad(() => ask<LogLine[]>("log", { plugin: id, lines: String(LOG_LINES) }), [now, state]).value ?? [];
  // A preset's entries and mounted ones are not in config.toml.
  const isConfigured = !id.includes("/");
  const needs = (user: api.EntryStatus): api.EntryStatus[] => providersOf(all, scopes, user, user.inject);
  const facts: Record<string, ComponentChildren> = {
    [t("State")]: ticked(stateOf(entry)),
    [t("Process")]: pid && `${pid}${memory ? ` · ${mebibytes(memory)}` : ""}`,
    [t("Restarts")]: String(restarts),
    [t("Plugin")]: info?.path ?? entry.plugin,
    [t("Provides")]: entry.provides.join(", "),
    [t("Injects")]: entry.inject.join(", "),
    [t("May call")]: entry.optional.join(", "),
    [t("Needs")]: links(needs(entry)),
    [t("Needed by")]: links(all.filter((other) => needs(other).includes(entry))),
    [t("Listens to")]: entry.listens.map(({ event }) => event).join(", "),
    [t("Contributes")]: Object.entries(entry.contributes)
      .map(([point, names]) => `${point}: ${names.join(", ")}`)
      .join("\n"),
  };
  const close = (): void => go("settings", "plugins");
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Escape" && !isComposing(event) && !(event.target as Element).closest("dialog"))
      close();
  };
  const reload = async (): Promise<void> => {
    await call("plugin/reload", { id });
    tell(t("Reloading `{}`", id));
  };
  return (
    <aside class="details" aria-label={id} onKeyDown={onKeyDown}>
      <div class="row spread">
        <h2 ref={heading} class="plain" tabIndex={-1}>
          {id}
        </h2>
        <IconButton icon="close" label={t("Close")} onClick={close} />
      </div>
      <p class="muted">{ticked(said(info?.manifest.description ?? ""))}</p>
      <div class="row">
        {isConfigured && (
          <Action disabled={!isSettled} run={() => switchEntry(entry, !isDisabled)}>
            {isDisabled ? t("Enable") : t("Disable")}
          </Action>
        )}
        <Action disabled={isDisabled} run={reload}>
          {t("Reload")}
        </Action>
      </div>
      <dl>{Object.entries(facts).map(([name, value]) => value && [<dt>{name}</dt>, <dd>{value}</dd>])}</dl>
      {isConfigured && <ConfigForm id={id} />}
      <h3>{t("Log")}</h3>
      {log.length > 0 ? (
        <Output text={log.toReversed().map(logLine).join("\n")} />
      ) : (
        <p class="muted">{t("Nothing yet.")}</p>
      )}
    </aside>
  );
}

/** The graph's lines, for those who do not see them. */
function links(others: api.EntryStatus[]): VNode | false {
  return (
    others.length > 0 && (
      <span class="links">
        {others.map(({ id }) => (
          <a href={href("settings", "plugins", id)}>{id}</a>
        ))}
      </span>
    )
  );
}

function logLine({ timestamp, level, message }: LogLine): string {
  return `${new Date(timestamp).toLocaleTimeString("en-GB")} ${level} ${message}`;
}

function mebibytes(bytes: number): string {
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
