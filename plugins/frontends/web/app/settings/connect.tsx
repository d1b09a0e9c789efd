// The forms that set a provider up. The `llm` service stores a key or an address only once a model has answered.

import { signal } from "@preact/signals";
import { type api, Code, type Params, RpcError } from "dshd/client";
import type { VNode } from "preact";

import { defaultModel, refreshModels } from "../state/catalog.ts";
import { call, start } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import { Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Problem, ticked } from "../ui/parts.tsx";
import { said, t } from "../ui/text.ts";
import { messageOf, tell } from "../ui/toasts.tsx";

/** The server was reached, and refused the request. */
const REFUSED = 1102;

/** Counts the changes that this page has made to the providers. */
export const changes = signal(0);

export async function changed(): Promise<void> {
  await call("scope/settle", {});
  changes.value++;
  await refreshModels();
}

export async function connect(
  credentials: api.Credentials,
  options: Omit<Params<"llm.connect">, "credentials">,
): Promise<api.ConnectedModel> {
  const connected = await call("llm.connect", {
    credentials: { ...credentials, env: start.peek().env },
    ...options,
  });
  await changed();
  return connected;
}

/** Where the key in use comes from. */
export function keyText({ keySource, keyFile }: api.ProviderConnection): string {
  if (!keySource) return t("None");
  if (keySource === keyFile) return t("Stored in `{}`", keyFile);
  if (keySource.startsWith("$")) return t("From the variable `{}`", keySource.slice(1));
  return t("From `{}` in the config", keySource.replace(/ in config$/, ""));
}

export function AddProvider(): VNode {
  const isServer = draft("provider-kind", false);
  return (
    <section class="card add-provider" aria-label={t("Add a provider")}>
      <div class="tabs">
        <button aria-current={!isServer.value && "page"} onClick={() => (isServer.value = false)}>
          {t("Paste a key")}
        </button>
        <button aria-current={isServer.value && "page"} onClick={() => (isServer.value = true)}>
          {t("Use a local server")}
        </button>
      </div>
      {isServer.value ? <ServerForm /> : <VendorForm />}
    </section>
  );
}

function ServerForm(): VNode {
  const add = ({ address = "", key, model }: Record<string, string>): Promise<string> =>
    adopt({ baseUrl: address, ...(key && { key }) }, model);
  return (
    <Form name="server" label={t("Connect")} action={add}>
      <label class="whole">
        {t("Address")}
        <input
          name="address"
          required
          spellcheck={false}
          autocapitalize="off"
          placeholder="http://localhost:8080/v1"
        />
      </label>
      <label>
        {t("Key, if needed")}
        <input name="key" type="password" autocomplete="off" />
      </label>
      <ModelField name="model" label={t("Model, if the server lists none")} />
    </Form>
  );
}

function VendorForm(): VNode {
  const { env } = start.value;
  const load = (): Promise<[api.KnownProvider[], api.ProviderConnection[]]> =>
    Promise.all([call("llm.providers", { env }), call("llm.connections", { env })]);
  const { value: [known, connections] = [[], []], error } = useLoad(load, [changes.value]);
  // None is chosen at first, so that a key does not go to the wrong company.
  const chosen = draft("provider-name", "");
  const offered = known.filter(({ isLocal, needsKey }) => !isLocal && needsKey);
  const provider = offered.find(({ name }) => name === chosen.value);
  const connection = connections.find(({ name }) => name === provider?.name);
  const [name, address] = [chosen.value, connection?.address ?? provider?.origin];
  const add = ({
    key = "",
    [`address-${name}`]: baseUrl,
    [`model-${name}`]: model,
  }: Record<string, string>): Promise<string> =>
    adopt({ provider: name, key, ...(baseUrl && { baseUrl }) }, model);
  return (
    <>
      <Problem text={error} />
      <Form name="provider-key" label={t("Save")} action={add}>
        <label>
          {t("Provider")}
          <select
            required
            value={provider?.name ?? ""}
            onChange={(event) => (chosen.value = event.currentTarget.value)}
          >
            <option value="">{t("Choose…")}</option>
            {offered.map(({ name, title }) => (
              <option value={name}>{title}</option>
            ))}
          </select>
        </label>
        <label>
          {t("Key")}
          <input name="key" type="password" autocomplete="off" required placeholder="sk-…" />
        </label>
        {provider && (
          <>
            <label key={name}>
              {address ? t("Address, if it is another") : t("Address")}
              <input
                name={`address-${name}`}
                required={!address}
                spellcheck={false}
                autocapitalize="off"
                placeholder={address ?? t("Your endpoint, or the name of the resource")}
              />
            </label>
            <ModelField name={`model-${name}`} label={t("Model to check it with, if not the usual one")} />
            {connection && <KeyInUse connection={connection} />}
          </>
        )}
      </Form>
    </>
  );
}

/** A new key for a provider that is set up, at the address that it has. */
export function KeyForm({ connection }: { connection: api.ProviderConnection }): VNode {
  const { name: provider, title } = connection;
  return (
    <Form name={`key-of:${provider}`} label={t("Save")} action={({ key = "" }) => adopt({ provider, key })}>
      <input
        name="key"
        type="password"
        autocomplete="off"
        required
        aria-label={t("New key for {}", title)}
        placeholder="sk-…"
      />
      <KeyInUse connection={connection} />
    </Form>
  );
}

function KeyInUse({ connection }: { connection: api.ProviderConnection }): VNode | null {
  const { keySource, keyFile } = connection;
  if (!keySource || keySource === keyFile) return null;
  const text = t(
    "The key in use: {}. It goes before a stored key, until you remove it there.",
    keyText(connection),
  );
  return <small class="whole warn plain">{ticked(text)}</small>;
}

function ModelField({ name, label }: { name: string; label: string }): VNode {
  return (
    <label>
      {label}
      <input name={name} autocomplete="off" spellcheck={false} autocapitalize="off" />
    </label>
  );
}

/** With no default model yet, the one that was named becomes it, or else the provider's only one. */
async function adopt(credentials: api.Credentials, model?: string): Promise<string> {
  const options = { keepsAddress: true, ...(model && { model, keepsDefault: true }) };
  const connected = await connect(credentials, options).catch((error: unknown) => {
    // After a lost connection, it is not known what the service did.
    if (!(error instanceof RpcError) || (error.code < 0 && error.code !== Code.INVALID_PARAMS)) throw error;
    const mayLackList = error.code === REFUSED && !model && !credentials.provider;
    const advice = mayLackList ? ` ${t("If the address is right, give the name of a model.")}` : "";
    throw new Error(`${messageOf(error)}\n${t("Nothing was stored.")}${advice}`);
  });
  const [provider = ""] = connected.model.split("/");
  if (!defaultModel.peek()) {
    const [listing] = model ? [] : await call("llm.models", { provider, env: start.peek().env });
    if (model || listing?.models.length === 1)
      await connect({ provider }, { model: connected.model.slice(provider.length + 1) });
  }
  // The form may be gone by now, as at the first run.
  connected.warnings.forEach((warning) => tell(said(warning)));
  return connected.warnings.length > 0 ? t("Saved") : t("Saved. {} has answered.", connected.model);
}
