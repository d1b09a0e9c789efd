// Adding an MCP server, or editing one. The service reads what is typed, and tries the server before it saves it.

import type { Signal } from "@preact/signals";
import { type api, RpcError } from "dshd/client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call, start } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import { Action, agreed, useOnce } from "../ui/actions.tsx";
import { Dialog, IconButton, Problem, submit, ticked } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { messageOf, tell } from "../ui/toasts.tsx";
import { mayDiscard, Note } from "./extension-parts.tsx";

type Server = api.ListedMcpServer;

interface Row {
  id: string;
  list: "headers" | "variables";
  name: string;
}

/** What the browser may store. `digest` is that of the server when the edit began. */
interface Outline {
  name: string;
  rows: Row[];
  digest?: string | undefined;
}

/** The values by the id of their row, and `target`, which may have a token in it too. */
type Secrets = Record<string, string>;

function draftsOf(server?: Server): [Signal<Outline | null>, Signal<Secrets>] {
  const name = server ? `${server.entry}:${server.name}` : "";
  return [
    draft<Outline | null>(`mcp:${name}`, null),
    draft<Secrets>(`mcp-secrets:${name}`, {}, { isSecret: true }),
  ];
}

export function hasDraft(server?: Server): boolean {
  return draftsOf(server)[0].value !== null;
}

function outlineOf(server?: Server): Outline {
  const rows = (list: Row["list"]): Row[] =>
    (server?.[list] ?? []).map(({ name }) => ({ id: `${list}:${name}`, list, name }));
  return {
    name: server?.name ?? "",
    rows: [...rows("headers"), ...rows("variables")],
    digest: server?.digest,
  };
}

export function ServerForm({ server, onClose }: { server?: Server | undefined; onClose: () => void }): VNode {
  const [kept, secrets] = draftsOf(server);
  const outline = kept.value ?? outlineOf(server);
  const target = secrets.value.target ?? server?.target ?? "";
  const [result, setResult] = useState<{ isChecking?: boolean; error?: string; maySkipCheck?: boolean }>({});
  const [isBusy, once] = useOnce(0);
  const change = (changes: Partial<Outline>, typed: Secrets = {}): void => {
    kept.value = { ...(kept.peek() ?? outline), ...changes };
    secrets.value = { ...secrets.peek(), ...typed };
    setResult((result) => ({ ...result, maySkipCheck: false }));
  };
  const clear = (): void => {
    [kept.value, secrets.value] = [null, {}];
    onClose();
  };
  const storedOf = ({ list, name }: Row): api.McpValue | undefined =>
    server?.[list].find((stored) => stored.name === name);
  const valuesOf = (list: Row["list"]): api.McpValue[] =>
    outline.rows
      .filter((row) => row.list === list)
      .map((row) => ({ name: row.name.trim(), value: secrets.peek()[row.id]?.trim() || undefined }))
      .filter(({ name, value }) => name || value);

  const save = async (skipCheck: boolean): Promise<void> => {
    const [name, headers, variables] = [outline.name.trim(), valuesOf("headers"), valuesOf("variables")];
    const asked = { ...start.peek(), name, target, headers, variables, digest: outline.digest, skipCheck };
    const sent = kept.peek();
    setResult({});
    try {
      const planned = await call("mcpServers.save", { ...asked, preview: true });
      if (!(await agreedTo(planned))) return;
      setResult({ isChecking: true });
      await call("mcpServers.save", asked);
      tell(t("Saved {}.", planned.map(({ name }) => name).join(", ")));
      // What was typed while it ran stays.
      if (kept.peek() === sent) clear();
      setResult({});
    } catch (error) {
      const data = error instanceof RpcError ? (error.data as { maySkipCheck?: boolean } | null) : null;
      setResult({ error: messageOf(error), maySkipCheck: data?.maySkipCheck === true });
    }
  };
  const addRow = (list: Row["list"]): void =>
    change({ rows: [...outline.rows, { id: String(Math.random()), list, name: "" }] });

  return (
    <Dialog title={server ? t("Edit {}", server.name) : t("Add a server")} onClose={onClose}>
      <form class="extension-form" onSubmit={submit(() => once(() => save(false)))}>
        {!server && (
          <label>
            {t("Name")}
            <input
              autofocus
              autocapitalize="off"
              value={outline.name}
              onInput={(event) => change({ name: event.currentTarget.value })}
            />
          </label>
        )}
        <label>
          {t("Command or URL")}
          <textarea
            required
            rows={3}
            spellcheck={false}
            autocapitalize="off"
            autocomplete="off"
            value={target}
            onInput={(event) => change({}, { target: event.currentTarget.value })}
          />
        </label>
        {!server && (
          <small>{ticked(t("Or paste a `claude mcp add` line, or JSON with `mcpServers`."))}</small>
        )}
        {outline.rows.map((row) => {
          const stored = storedOf(row);
          const kind = t(row.list === "headers" ? "Header" : "Variable");
          const rename = (name: string): void =>
            change({ rows: outline.rows.map((other) => (other === row ? { ...row, name } : other)) });
          return (
            <div key={row.id} class="row wrap pair">
              <small>{kind}</small>
              <input
                ref={(input) => void (!row.name && input && !input.dataset.seen && see(input))}
                aria-label={kind}
                placeholder={t("Name")}
                autocapitalize="off"
                value={row.name}
                onInput={(event) => rename(event.currentTarget.value)}
              />
              <input
                type="password"
                autocomplete="new-password"
                aria-label={t("Value of {}", row.name || kind)}
                placeholder={stored ? (stored.value ?? t("Unchanged")) : t("Value")}
                value={secrets.value[row.id] ?? ""}
                onInput={(event) => change({}, { [row.id]: event.currentTarget.value })}
              />
              <IconButton
                icon="close"
                label={t("Remove {}", row.name || kind)}
                onClick={() => change({ rows: outline.rows.filter((other) => other !== row) })}
              />
            </div>
          );
        })}
        <div class="choices">
          <button type="button" onClick={() => addRow("headers")}>
            {t("Add a header")}
          </button>
          <button type="button" onClick={() => addRow("variables")}>
            {t("Add a variable")}
          </button>
        </div>
        <small>
          {ticked(t("Values are not shown again. `${TOKEN}` takes one from the session's environment."))}
        </small>
        {server && outline.digest !== server.digest && (
          <Note
            text={t("The server was changed after you began. Discard this edit to see it as it is now.")}
          />
        )}
        <Problem text={result.error} />
        <div class="choices">
          <button class="primary" aria-disabled={isBusy}>
            {t("Check and save")}
          </button>
          {kept.value && (
            <Action run={async () => (await mayDiscard()) && clear()} disabled={isBusy}>
              {t("Discard")}
            </Action>
          )}
          {result.maySkipCheck && (
            <Action run={() => once(() => save(true))}>{t("Save it all the same")}</Action>
          )}
          <small role="status">{result.isChecking && t("Starting the server…")}</small>
        </div>
      </form>
    </Dialog>
  );
}

/** A new row takes the focus, once. */
function see(input: HTMLInputElement): void {
  input.dataset.seen = "true";
  queueMicrotask(() => input.focus());
}

/** One URL that is read as it was typed needs no question. */
async function agreedTo(planned: api.PlannedMcpServer[]): Promise<boolean> {
  const runs = planned.some(({ commands }) => commands.length > 0);
  if (!runs && planned.length === 1 && planned[0]!.leftOut.length === 0) return true;
  const body = (
    <div class="extension-form">
      {runs && <p>{t("A command runs as you, outside the sandbox: now, and whenever dshd runs.")}</p>}
      {planned.map(({ name, target, commands, values, leftOut }) => (
        <div key={name} class="card">
          <b class="plain">{name}</b>
          {[...new Set([target, ...commands])].map((line) => (
            <code class="plain">{line}</code>
          ))}
          {values.length > 0 && <small class="plain">{t("Gets {}", values.join(", "))}</small>}
          {leftOut.map((part) => (
            <Note text={t("Left out: {}", part)} />
          ))}
        </div>
      ))}
    </div>
  );
  const title = t(runs ? "Run and save {}?" : "Save {}?", planned.map(({ name }) => name).join(", "));
  return await agreed({ title, body, label: t(runs ? "Run and save" : "Save"), isDangerous: runs });
}
