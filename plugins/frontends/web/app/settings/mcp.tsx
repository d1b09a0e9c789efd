// MCP servers. Each that is added here is an entry of its own, `mcp-NAME`.

import type { VNode } from "preact";

import { contributed } from "../state/catalog.ts";
import { call, daemon } from "../state/daemon.ts";
import { href } from "../state/route.ts";
import { useClock, useLoad } from "../ui/hooks.ts";
import { Form } from "../ui/form.tsx";
import { Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";
import { setConfig } from "./form.tsx";

const DOTS = { connecting: "loading", connected: "active", failed: "failed" };

interface Server {
  name: string;
  entry: string;
  state: keyof typeof DOTS;
  reason?: string;
  tools: number;
}

export function McpServers(): VNode {
  const { value: servers, error } = useLoad(list, [useClock(1500), contributed("mcp-servers")]);
  const reconnect = act((id: string) => call("plugin/reload", { id }));
  const remove = act(({ name, entry }: Server) =>
    setConfig(
      entry === `mcp-${name}` ? ["plugins", entry] : ["plugins", entry, "config", "servers", name],
      null,
    ),
  );
  return (
    <>
      <Problem text={error} />
      {servers?.map((server) => (
        <div key={server.name} class="card">
          <div class="row">
            <span class={`dot ${DOTS[server.state]}`} />
            <h3 class="clip">{server.name}</h3>
            <a href={href("settings", "plugins", server.entry)}>{t("Settings")}</a>
            <button onClick={() => reconnect(server.entry)}>{t("Reconnect")}</button>
            <button onClick={() => remove(server)}>{t("Remove")}</button>
          </div>
          <Problem text={server.reason} />
          <p class="muted">{`${t(server.state)} · ${t("Tools")}: ${server.tools}`}</p>
        </div>
      ))}
      <div class="card">
        <h3>{t("Add a server")}</h3>
        <Form name="mcp" label={t("Add")} action={add}>
          <input name="name" required pattern="[\w\-]+" aria-label={t("Name")} placeholder={t("Name")} />
          <input name="target" required aria-label={t("Command or URL")} placeholder={t("Command or URL")} />
        </Form>
      </div>
    </>
  );
}

async function list(): Promise<Server[]> {
  const [client, point] = [await daemon(), "mcp-servers"];
  const offered = await client.call("contribution/list", { point });
  const state = ({ name, entry }: { name: string; entry: string }): Promise<unknown> =>
    client
      .call("contribution/call", { point, name, input: { wait: false } })
      .catch(({ message }) => ({ name, entry, state: "failed", reason: message, tools: 0 }));
  return (await Promise.all(offered.map(state))) as Server[];
}

async function add({ name = "", target = "" }: Record<string, string>): Promise<void> {
  if ((await list()).some((server) => server.name === name))
    throw new Error(t("The name {} is taken.", name));
  const words = target.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  const unquoted = words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
  const first = unquoted.findIndex((word) => !/^\w+=/.test(word));
  const [command, ...args] = unquoted.slice(first);
  const env = Object.fromEntries(
    unquoted.slice(0, first).map((word) => word.split(/=(.*)/s, 2) as [string, string]),
  );
  const server = /^https?:\/\//.test(target) ? { url: target } : { command, args, ...(first > 0 && { env }) };
  await setConfig(["plugins", `mcp-${name}`], { use: "mcp", config: { servers: { [name]: server } } });
}
