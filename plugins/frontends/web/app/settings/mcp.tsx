// The MCP servers of a new session in the directory of `dshd web`, also those that do not run.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { call, keep, start } from "../state/daemon.ts";
import { Action, agreed, useSettled } from "../ui/actions.tsx";
import { Fold, Problem, ticked } from "../ui/parts.tsx";
import { type Phrase, said, t } from "../ui/text.ts";
import { messageOf, tell } from "../ui/toasts.tsx";
import { focusHeading, Heading, Note, Tools } from "./extension-parts.tsx";
import { hasDraft, ServerForm } from "./mcp-form.tsx";
import { Login } from "./mcp-login.tsx";

type Server = api.ListedMcpServer;

const STATES: Record<api.McpServerState, [Phrase, dot: string]> = {
  connecting: ["connecting", "loading"],
  connected: ["connected", "active"],
  "needs-login": ["needs a login", "pending"],
  failed: ["failed", "failed"],
  disabled: ["disabled", "disabled"],
  shadowed: ["not used", "disabled"],
  untrusted: ["not trusted", "disabled"],
};

/** Each with where to change a server that this page cannot. */
const SOURCES: Record<api.McpServerSource, [Phrase, Phrase]> = {
  config: ["Your config", "To edit it, open that file."],
  file: ["A JSON file", "To edit or remove it, open that file."],
  other: ["A profile or a plugin", "To edit or remove it, change the profile or plugin that has it."],
  preset: ["The default preset", "To change it, edit that preset."],
  project: ["This project", "To change it, edit the project's file, and run `dshd trust`."],
  claude: ["Claude Code", "To change it, use `claude mcp`, or `dshd plugin` if it comes with a plugin."],
};

export function McpServers(): VNode {
  const [{ servers, error }, setState] = useState<{ servers?: Server[]; error?: string }>({});
  const [open, setOpen] = useState<{ editing?: Server }>();
  useEffect(() => {
    const stop = new AbortController();
    keep(
      (client) => client.call("mcpServers.watch", start.peek()),
      (servers) => setState({ servers }),
      stop.signal,
      (error) => setState((state) => ({ ...state, error: messageOf(error) })),
    );
    return () => stop.abort();
  }, []);
  return (
    <>
      <Heading title={t("MCP servers")} about={t("What a new session in {} gets.", start.value.cwd)}>
        <button onClick={() => setOpen({})}>{t(hasDraft() ? "Continue adding" : "Add a server")}</button>
      </Heading>
      <Problem text={error} />
      {!servers && !error && <span class="spinner" role="img" aria-label={t("Loading")} />}
      {servers?.length === 0 && <p class="card muted">{t("There is no MCP server yet.")}</p>}
      {servers?.map((server) => (
        <ServerCard
          key={`${server.entry} ${server.name}`}
          server={server}
          place={servers.map(({ name }) => name).join()}
          onEdit={() => setOpen({ editing: server })}
        />
      ))}
      {open && <ServerForm server={open.editing} onClose={() => setOpen(undefined)} />}
    </>
  );
}

interface CardProps {
  server: Server;
  /** Changes when the cards move. */
  place: string;
  onEdit: () => void;
}

function ServerCard({ server, place, onEdit }: CardProps): VNode {
  const { name, entry, state, reason, tools, hiddenTools, digest } = server;
  const [[stateName, dot], [source, howToChange]] = [STATES[state], SOURCES[server.source]];
  const [isLoggingIn, setLoggingIn] = useState(false);
  const isOff = state === "disabled";
  const isSettled = useSettled(`${place} ${isOff}`);
  const values = [...server.headers, ...server.variables].map(({ name }) => name);
  return (
    <section class="card extension" aria-label={name}>
      <div class="title">
        <span class={`dot ${dot}`} />
        <h3>{name}</h3>
        <small role="status">{t(stateName)}</small>
        <div class="choices">
          {state === "needs-login" && (
            <button class="primary" aria-label={t("Log in to {}", name)} onClick={() => setLoggingIn(true)}>
              {t("Log in")}
            </button>
          )}
          {server.isLoggedIn && (
            <Action label={t("Log out of {}", name)} run={() => logOut(name)}>
              {t("Log out")}
            </Action>
          )}
          {state === "failed" && (
            <Action label={t("Reconnect {}", name)} run={() => call("plugin/reload", { id: entry })}>
              {t("Reconnect")}
            </Action>
          )}
          {server.canEdit && (
            <button aria-label={t("Edit {}", name)} onClick={onEdit}>
              {t(hasDraft(server) ? "Continue editing" : "Edit")}
            </button>
          )}
          {server.canSwitch && (
            <Action
              label={t(isOff ? "Enable {}" : "Disable {}", name)}
              disabled={!isSettled}
              run={() => call("mcpServers.switch", { entry, name, enabled: isOff })}
            >
              {t(isOff ? "Enable" : "Disable")}
            </Action>
          )}
          {digest && (
            <Action label={t("Remove {}", name)} run={() => remove(server, digest)}>
              {t("Remove")}
            </Action>
          )}
        </div>
      </div>
      {server.target && <code class="plain">{server.target}</code>}
      {state === "failed" ? (
        <Problem text={reason} />
      ) : (
        reason && state !== "needs-login" && <Note text={said(reason)} />
      )}
      {state === "untrusted" && <Note text={t("It runs once you have run `dshd trust` in the project.")} />}
      {hiddenTools > 0 && <Note text={t("The default preset hides {} of its tools.", hiddenTools)} />}
      <small class="plain">
        {[t(source), server.file, values.length > 0 && t("Gets {}", values.join(", "))]
          .filter(Boolean)
          .join(" · ")}
        {!server.canEdit && <div>{ticked(t(howToChange))}</div>}
      </small>
      {tools.length > 0 && (
        <Fold summary={t("Tools: {}", tools.length)}>{() => <Tools tools={tools} />}</Fold>
      )}
      {isLoggingIn && <Login name={name} onClose={() => setLoggingIn(false)} />}
    </section>
  );
}

async function remove({ name, entry, isLoggedIn }: Server, digest: string): Promise<void> {
  const body = [
    t("It is taken out of config.toml, with its headers and variables. Other servers stay."),
    isLoggedIn && t("Its login is kept, unless you log out first."),
  ];
  const question = { title: t("Remove {}?", name), body: body.filter(Boolean).join(" "), label: t("Remove") };
  if (!(await agreed({ ...question, isDangerous: true }))) return;
  await call("mcpServers.remove", { entry, name, digest });
  tell(t("Removed {}.", name));
  focusHeading();
}

async function logOut(name: string): Promise<void> {
  const body = t("Its tokens are revoked. No session can use it until you log in again.");
  if (!(await agreed({ title: t("Log out of {}?", name), body, label: t("Log out") }))) return;
  const warnings = await call("mcpServers.logOut", { ...start.peek(), name });
  tell([t("Logged out of {}.", name), ...warnings].join(" "));
}
