// Logging in to an MCP server. The login waits for as long as its dialog is open.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { call, daemon, start } from "../state/daemon.ts";
import { Form } from "../ui/form.tsx";
import { Dialog, Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { messageOf, tell } from "../ui/toasts.tsx";

export function Login({ name, onClose }: { name: string; onClose: () => void }): VNode {
  const [{ page, error }, setState] = useState<{ page?: api.McpLoginPage; error?: string }>({});
  useEffect(() => {
    const stop = new AbortController();
    const logIn = async (): Promise<void> => {
      const client = await daemon();
      if (stop.signal.aborted) return;
      const login = client.call("mcpServers.logIn", { ...start.peek(), name });
      stop.signal.addEventListener("abort", () => login.cancel());
      for await (const page of login) setState({ page });
      tell(t("Logged in to {}.", name));
      onClose();
    };
    logIn().catch((error) => stop.signal.aborted || setState({ error: messageOf(error) }));
    return () => stop.abort();
  }, [name]);
  return (
    <Dialog title={t("Log in to {}", name)} onClose={onClose}>
      <Problem text={error} />
      {!page && !error && <p role="status">{t("Asking the server how to log in…")}</p>}
      {page && (
        <>
          {page.scopes.length > 0 && <p class="plain">{t("dshd asks for: {}", page.scopes.join(", "))}</p>}
          <p>
            <a class="button primary" href={page.url} target="_blank" rel="noreferrer">
              {t("Open {}", new URL(page.url).host)}
            </a>
          </p>
          <p class="muted">
            {t("If this browser is on another machine, the last page will not load. Paste its address here.")}
          </p>
          <Form
            name={`mcp-login:${name}`}
            label={t("Log in")}
            action={({ url = "" }) => call("mcpServers.finishLogin", { name, url })}
          >
            <input name="url" required data-secret autocomplete="off" aria-label={t("Address")} />
          </Form>
        </>
      )}
    </Dialog>
  );
}
