// Where models come from: a card for each provider that is set up.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { defaultModel, listings, refreshModels } from "../state/catalog.ts";
import { call, start } from "../state/daemon.ts";
import { Action, agreed, useOnce } from "../ui/actions.tsx";
import { useClock, useLoad } from "../ui/hooks.ts";
import { Fold, Problem, ticked } from "../ui/parts.tsx";
import { said, t } from "../ui/text.ts";
import { messageOf, tell } from "../ui/toasts.tsx";
import { changed, changes, connect, KeyForm, keyText } from "./connect.tsx";

export { AddProvider } from "./connect.tsx";

/** Nothing streams a key that `dshd login` stores, so the providers are read this often. */
const POLL_MS = 3000;

/** A card shows this many models, and has a filter for the rest. */
const FEW = 12;

type Connection = api.ProviderConnection;

export function Models(): VNode {
  const { env } = start.value;
  const { value, error } = useLoad(
    () => call("llm.connections", { env }),
    [useClock(POLL_MS), changes.value],
  );
  const signature = JSON.stringify(value);
  useEffect(() => void (signature && refreshModels()), [signature]);
  return (
    <>
      <Problem text={error} />
      {value?.map((connection) => (
        <Card key={connection.name} connection={connection} />
      ))}
    </>
  );
}

function Card({ connection }: { connection: Connection }): VNode {
  const { name, title, address, keySource, keyFile, takesKey, error } = connection;
  const listing = listings.value.find(({ provider }) => provider === name);
  const isUnused = keyFile !== undefined && keySource !== undefined && keySource !== keyFile;
  return (
    <section class="card provider" aria-label={title}>
      <div class="row">
        <h2 class="clip">
          {title} {title !== name && <code class="muted">{name}</code>}
        </h2>
        <Action class="quiet" label={t("Remove {}", title)} run={() => remove(connection)}>
          {t("Remove")}
        </Action>
      </div>
      <dl>
        {address && [<dt>{t("Address")}</dt>, <dd>{address}</dd>]}
        <dt>{t("Key")}</dt>
        <dd>
          {ticked(keyText(connection))}
          {isUnused && <p class="warn">{t("The stored key is not used, since this one goes first.")}</p>}
        </dd>
      </dl>
      {error ? (
        <Problem text={error.message} code={error.code} />
      ) : listing ? (
        <Listed listing={listing} />
      ) : (
        <p class="row muted" role="status">
          <span class="spinner" /> {t("Asking for its models…")}
        </p>
      )}
      {takesKey && (
        <Fold summary={<span class="muted">{keySource ? t("Change the key") : t("Add a key")}</span>}>
          {() => (
            <>
              <KeyForm connection={connection} />
              {keyFile && (
                <Action class="quiet" run={() => forget(connection)}>
                  {t("Forget the stored key")}
                </Action>
              )}
            </>
          )}
        </Fold>
      )}
    </section>
  );
}

/** A click makes a model the default, once it has answered. */
function Listed({ listing: { provider, models, error, errorCode } }: { listing: api.Listing }): VNode {
  const [wanted, setWanted] = useState("");
  const [{ checking, status, problem }, setOutcome] = useState<Record<string, string>>({});
  const [isBusy, once] = useOnce();
  const bare = (name: string): string => name.slice(provider.length + 1);
  const found = models.filter(({ name }) => bare(name).toLowerCase().includes(wanted.trim().toLowerCase()));
  const shown = found.filter(({ name }, at) => at < FEW || name === defaultModel.value?.name);
  const choose = async (name: string): Promise<void> => {
    setOutcome({ checking: name });
    try {
      const { warnings } = await connect({ provider }, { model: bare(name) });
      setOutcome(warnings.length > 0 ? { problem: warnings.join("\n") } : { status: name });
    } catch (error) {
      setOutcome({ problem: `${messageOf(error)}\n${t("The default model stays as it was.")}` });
    }
  };
  return (
    <>
      {models.length > 0 && error ? (
        <small class="plain">{ticked(t("Its server gave no list of models: {}", said(error)))}</small>
      ) : (
        <Problem
          text={error ?? (models.length === 0 ? t("The server lists no models.") : "")}
          code={errorCode}
        />
      )}
      {models.length > FEW && (
        <input
          type="search"
          aria-label={t("Find a model")}
          placeholder={t("Find one of {} models", models.length)}
          onInput={(event) => setWanted(event.currentTarget.value)}
        />
      )}
      <div class="choices" role="group" aria-label={t("The default model")}>
        {shown.map(({ name }) => (
          <button
            key={name}
            aria-pressed={name === defaultModel.value?.name}
            aria-disabled={isBusy}
            title={t("Make it the default")}
            onClick={() => once(() => choose(name))}
          >
            {bare(name)}
          </button>
        ))}
        {found.length > shown.length && <small>{t("{} more", found.length - shown.length)}</small>}
      </div>
      <small role="status" class={status ? "good" : ""}>
        {checking ? t("Checking {}…", checking) : status && t("{} is the default model.", status)}
      </small>
      <Problem text={problem} />
    </>
  );
}

async function forget({ name, title, keyFile = "" }: Connection): Promise<void> {
  const body = <p class="plain">{ticked(t("Its stored key is deleted from `{}`.", keyFile))}</p>;
  const label = t("Forget the stored key");
  if (!(await agreed({ title: t("Forget the key of {}?", title), body, label, isDangerous: true }))) return;
  await call("llm.login", { provider: name });
  await changed();
  tell(t("The key of {} is forgotten.", title));
}

async function remove({ name: provider, title, address }: Connection): Promise<void> {
  const which = { provider, env: start.peek().env, ...(address && { address }) };
  const removal = await call("llm.disconnect", { ...which, preview: true });
  const { keyFile, settings, defaultModel, namedBy, sessions, keptBy } = removal;
  const names = (all: string[]): string => all.map((name) => `\`${name}\``).join(", ");
  if (!keyFile && settings.length === 0) {
    const origin = t("{} comes from {}, which this page cannot change.", title, names(keptBy));
    return tell(keptBy.length > 0 ? origin : t("Nothing is stored for {}.", title));
  }
  const facts = [
    keyFile && t("Its stored key is deleted from `{}`.", keyFile),
    settings.length > 0 && t("It is taken out of these settings in config.toml: {}", names(settings)),
    keptBy.length > 0 && t("It stays set up all the same, by {}.", names(keptBy)),
    defaultModel &&
      t(
        "The default model, `{}`, is one of its models. Sessions that follow the default lose it.",
        defaultModel,
      ),
    namedBy.length > 0 && t("These settings still name its models: {}", names(namedBy)),
  ];
  const body = (
    <div class="effects">
      {address && <code class="plain">{address}</code>}
      {facts.map((fact) => fact && <p class="plain">{ticked(fact)}</p>)}
      {sessions.length > 0 && (
        <>
          <p>{t("These recent sessions use it, and will need another model:")}</p>
          <ul>
            {sessions.map((session) => (
              <li class="clip">{session}</li>
            ))}
          </ul>
        </>
      )}
    </div>
  );
  if (!(await agreed({ title: t("Remove {}?", title), body, label: t("Remove"), isDangerous: true }))) return;
  await call("llm.disconnect", which);
  await changed();
  // Its card goes, and the focus would go with it.
  if (keptBy.length === 0) document.querySelector<HTMLElement>(".add-provider button")?.focus();
  tell(
    keptBy.length > 0 ? t("It stays set up all the same, by {}.", names(keptBy)) : t("{} is removed.", title),
  );
}
