// The connection to the daemon. It comes back by itself, and so does every stream that is kept on it.
//
// Nothing else waits for it for more than a moment, since an action that ran minutes later would be a surprise. That
// holds for a read too, which may be the first step of an action. What is on show is read again by `useLoad`.

import { computed, signal } from "@preact/signals";
import { type api, type Call, type Client, Code, type Params, type Result, RpcError } from "dshd/client";

import { t } from "../ui/text.ts";
import { openLine } from "./line.ts";

const REDIAL_MS = 400;
const REDIAL_REFUSED_MS = 5000;

/** After a loss, the browser's idle connections may hang too. So the wait for an answer starts short, and doubles. */
const SHORTEST_DIAL_MS = 2000;
const LONGEST_DIAL_MS = 16_000;

/** How long a call waits for a link that is lost, and for one that is slow. */
const LOST_WAIT_MS = 2000;
const SLOW_WAIT_MS = 6000;

/** The methods that change nothing, by their last word. Any other is taken for an action. */
const READS = /[./](list|read|state|get|find|count|stat|work|turns|diff|status|models|resolve)$/;

const token = new URLSearchParams(location.search).get("token") ?? "";

export const link = signal<"connecting" | "online" | "lost">("connecting");

/** The connection is open, and the daemon does not answer. */
export const silent = signal(false);

/** The server is there, and does not take this page's token. */
export const refused = signal(false);

/** The directory and environment in which `dshd web` was run. */
export const start = signal<{ cwd: string; env: Record<string, string> }>({ cwd: "", env: {} });

const isUsable = computed(() => link.value === "online" && !silent.value);

let next = Promise.withResolvers<Client>();

/** A loss of the connection, in the user's words. */
class Disconnected extends RpcError {
  constructor(message: string) {
    super(Code.DISCONNECTED, message);
  }
}

export function hasCode(error: unknown, code: number): error is RpcError {
  return error instanceof RpcError && error.code === code;
}

/** Gives a call that was cut off plain words. Any other error stays as it is. */
export function inPlainWords(error: unknown, isRead = false): unknown {
  if (!(error instanceof RpcError) || error.code !== Code.DISCONNECTED || error instanceof Disconnected)
    return error;
  return new Disconnected(
    isRead
      ? t("The connection was lost before dshd answered.")
      : t(
          "The connection was lost before dshd answered. This may or may not have been done; look before you try again.",
        ),
  );
}

function notSent(): Disconnected {
  return new Disconnected(
    t("There is no connection to dshd, so this was not done. Try again once it is back."),
  );
}

/** Resolves once there is a connection, however long that takes. Not for anything that the user has pressed. */
export function connected(): Promise<Client> {
  return next.promise;
}

/** The connection. If there is none within a moment, it fails with `DISCONNECTED`. */
export async function daemon(): Promise<Client> {
  if (isUsable.peek()) return connected();
  const limit = link.peek() === "lost" ? LOST_WAIT_MS : SLOW_WAIT_MS;
  const [began, back] = [Date.now(), Promise.withResolvers<void>()];
  const unsubscribe = isUsable.subscribe((is) => is && back.resolve());
  await Promise.race([back.promise, sleep(limit)]);
  unsubscribe();
  // A timer stands still while the machine sleeps.
  if (!isUsable.peek() || Date.now() - began > 2 * limit) throw notSent();
  return connected();
}

export async function call<M extends keyof api.Methods>(method: M, params: Params<M>): Promise<Result<M>> {
  try {
    return await (await daemon()).call(method, ...([params] as never));
  } catch (error) {
    throw inPlainWords(error, READS.test(method));
  }
}

/** Reads an endless call until `stop` aborts, and makes it again whenever it ends. */
export function keep<Item>(
  begin: (client: Client) => Call<unknown, Item>,
  onItem: (item: Item) => void,
  stop?: AbortSignal,
  onError?: (error: unknown) => void,
): void {
  const run = async (): Promise<void> => {
    for (let pause = 100; ; pause = Math.min(2 * pause, 5000)) {
      const client = await connected();
      if (stop?.aborted) return;
      const stream = begin(client);
      const cancel = (): void => stream.cancel();
      stop?.addEventListener("abort", cancel);
      try {
        for await (const item of stream) {
          pause = 100;
          if (!stop?.aborted) onItem(item);
        }
      } catch (error) {
        if (!stop?.aborted && link.peek() === "online") onError?.(error);
      }
      stop?.removeEventListener("abort", cancel);
      await Promise.race([sleep(pause), client.closed()]);
    }
  };
  void run();
}

/** Asks the `web` plugin itself. */
export async function ask<T>(route: string, query: Record<string, string> = {}, body?: object): Promise<T> {
  const post = {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "content-type": "application/json" },
  };
  await daemon();
  const response = await fetch(address(route, query), body && post).catch(() => {
    throw inPlainWords(new RpcError(Code.DISCONNECTED, ""), !body);
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as T;
}

export async function stayConnected(): Promise<never> {
  for (let patience = LONGEST_DIAL_MS; ;) {
    const client = await dial(patience).catch(() => undefined);
    patience = client ? SHORTEST_DIAL_MS : Math.min(2 * patience, LONGEST_DIAL_MS);
    if (client) {
      next.resolve(client);
      link.value = "online";
      await client.closed();
      next = Promise.withResolvers();
    }
    link.value = "lost";
    silent.value = false;
    await sleep(refused.peek() ? REDIAL_REFUSED_MS : REDIAL_MS);
  }
}

async function dial(patience: number): Promise<Client | undefined> {
  const response = await fetch(address("start"), { signal: AbortSignal.timeout(patience) });
  refused.value = response.status === 401;
  if (!response.ok) return undefined;
  start.value = (await response.json()) as typeof start.value;
  const socket = address("socket", { pieces: "true" }).replace("http", "ws");
  return openLine(socket, (isSilent) => (silent.value = isSilent));
}

function address(route: string, query: Record<string, string> = {}): string {
  return new URL(`${route}?${new URLSearchParams({ ...query, token })}`, location.href).href;
}

function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
