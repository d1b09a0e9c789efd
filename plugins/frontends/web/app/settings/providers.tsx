// Where models come from.

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { defaultModel, listings, refreshModels } from "../state/catalog.ts";
import { call, start } from "../state/daemon.ts";
import { Form } from "../ui/form.tsx";
import { Fold, Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";
import { ConfigForm, setConfig } from "./form.tsx";

const LLM = ["plugins", "llm", "config"];
const BUILT_IN = {
  deepseek: "DeepSeek",
  anthropic: "Anthropic",
  openai: "OpenAI",
  gemini: "Gemini",
  openrouter: "OpenRouter",
  mistral: "Mistral",
  xai: "xAI",
  groq: "Groq",
  together: "Together",
  fireworks: "Fireworks",
  cerebras: "Cerebras",
  moonshot: "Moonshot",
  "moonshot-cn": "Moonshot (CN)",
  zai: "Z.ai",
  "zai-cn": "Z.ai (CN)",
  qwen: "Qwen",
  "qwen-cn": "Qwen (CN)",
  minimax: "MiniMax",
  "minimax-cn": "MiniMax (CN)",
  siliconflow: "SiliconFlow",
  "siliconflow-cn": "SiliconFlow (CN)",
};

export function Providers(): VNode {
  return (
    <>
      <Models />
      <AddProvider />
      <Fold summary={t("All settings")}>{() => <ConfigForm id="llm" />}</Fold>
    </>
  );
}

/** The models of each provider that is set up. A click makes one the default. */
export function Models(): VNode {
  const choose = act((model: string) => setConfig([...LLM, "model"], model));
  const forget = act((provider: string) => call("llm.login", { provider }).then(refreshModels));
  return (
    <>
      {listings.value.map(({ provider, models, error }) => (
        <div key={provider} class="card">
          <div class="row spread">
            <h3>{provider}</h3>
            <button class="quiet" onClick={() => forget(provider)}>
              {t("Forget the stored key")}
            </button>
          </div>
          <Problem text={error} />
          <div class="choices">
            {models.map(({ name }) => (
              <button
                aria-pressed={name === defaultModel.value?.name}
                title={t("Make it the default")}
                onClick={() => choose(name)}
              >
                {name.slice(provider.length + 1)}
              </button>
            ))}
          </div>
        </div>
      ))}
    </>
  );
}

export function AddProvider(): VNode {
  const [isServer, setIsServer] = useState(false);
  return (
    <div class="card">
      <div class="tabs">
        <button aria-current={!isServer && "page"} onClick={() => setIsServer(false)}>
          {t("Paste a key")}
        </button>
        <button aria-current={isServer && "page"} onClick={() => setIsServer(true)}>
          {t("Use a local server")}
        </button>
      </div>
      {isServer ? (
        <Form key="server" name="server" label={t("Connect")} action={addServer}>
          <input name="address" required aria-label={t("Address")} placeholder="http://localhost:8080/v1" />
          <input
            name="key"
            type="password"
            autocomplete="off"
            aria-label={t("Key")}
            placeholder={t("Key, if needed")}
          />
        </Form>
      ) : (
        <Form
          key="key"
          name="provider-key"
          label={t("Save")}
          action={({ provider = "", key }) => adopt(provider, key)}
        >
          <select name="provider" aria-label={t("Provider")}>
            {Object.entries(BUILT_IN).map(([name, label]) => (
              <option value={name}>{label}</option>
            ))}
          </select>
          <input
            name="key"
            type="password"
            autocomplete="off"
            required
            aria-label={t("Key")}
            placeholder="sk-…"
          />
        </Form>
      )}
    </div>
  );
}

/** The provider is named after the server's host and port. One that does not answer is taken out again. */
async function addServer({ address = "", key }: Record<string, string>): Promise<void> {
  const url = URL.parse(address.includes("://") ? address : `http://${address}`);
  if (!url?.protocol.startsWith("http") || /\s/.test(address))
    throw new Error(t("{} is not an address.", address));
  if (url.pathname === "/") url.pathname = "/v1";
  const name = url.host.replace(/^(127\.0\.0\.1|localhost)/, "local").replace(/\W+/g, "-");
  const isNew = !listings.peek().some(({ provider }) => provider === name);
  await setConfig([...LLM, "providers", name, "base_url"], url.href);
  await call("scope/settle", {});
  try {
    await adopt(name, key);
  } catch (error) {
    if (isNew && key) await call("llm.login", { provider: name });
    if (isNew) await setConfig([...LLM, "providers", name], null);
    throw error;
  }
}

/** Stores the key once it has worked. If there is no default model yet, and the provider has just one, that becomes it. */
async function adopt(provider: string, key: string | undefined): Promise<void> {
  const { env } = start.peek();
  if (key) await call("llm.connect", { credentials: { provider, key, env } });
  const [listing] = await call("llm.models", { provider, env });
  const model = listing?.models[0]?.name;
  if (!model) throw new Error(listing?.error ?? t("The server lists no models."));
  if (listing.models.length === 1 && !(await call("llm.resolve", { env }).catch(() => undefined))) {
    await setConfig([...LLM, "model"], model);
    await call("scope/settle", {});
  }
  await refreshModels();
}
