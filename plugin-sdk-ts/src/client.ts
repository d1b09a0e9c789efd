// A client of the daemon, over any transport. It imports nothing of Node, so it runs in a page too.

import type * as api from "./api.ts";
import { Code } from "./api.ts";
import type { Call } from "./call.ts";
import type { Params } from "./contracts.ts";
import { Cx } from "./cx.ts";
import { RpcError } from "./errors.ts";
import { Peer, type Transport } from "./peer.ts";

export type * as api from "./api.ts";
export { Code } from "./api.ts";
export type { Call } from "./call.ts";
export type { Params, Result } from "./contracts.ts";
export { RpcError } from "./errors.ts";
export type { Transport } from "./peer.ts";

/** An event of a session's log. Skip one whose type you do not know: a plugin made it up. */
export type Logged = Omit<api.Event, "type" | "data"> & api.Record;

/** An event, or something that is shown as it happens and is not logged. */
export type Update = { event: Logged; live?: never } | { live: api.Live; event?: never };

/** Opens a new connection to the daemon. */
export type Dial = () => Promise<Transport>;

/** How many faults in a row a session rides through. */
const RECOVERIES = 5;

/** How long the processes of a dead daemon may keep a session's lock. */
const LOCK_HANDOVER_MS = 10_000;

/** How long a prompt waits for a log that cannot be written, as on a full disk. */
const STALL_MS = 10_000;

/** A connection to a daemon. It is a `Cx` in the root scope, and may call any service. */
export class Client extends Cx {
  readonly #peer: Peer;
  readonly #dial: Dial;
  readonly #defaults: Params<"agents.open">;
  #dialling: Promise<void> | undefined;
  #closed = Promise.resolve();
  /** The end was meant, by this client or by whoever stopped the daemon. */
  #deliberate = false;

  private constructor(dial: Dial, defaults: Params<"agents.open">) {
    const peer = new Peer(({ method }) => {
      if (method === "daemon/stopping") this.#deliberate = true;
    });
    super(peer);
    this.#peer = peer;
    this.#dial = dial;
    this.#defaults = defaults;
  }

  /** `defaults` are for `open`: a new session's `cwd`, and every session's `env`. */
  static async over(dial: Dial, defaults: Params<"agents.open"> = {}): Promise<Client> {
    const client = new Client(dial, defaults);
    await client.reconnect();
    return client;
  }

  /** Opens the session that `options.session` names, or a new one. */
  async open(options: Params<"agents.open"> = {}): Promise<Session> {
    const { cwd, env } = this.#defaults;
    const fresh = options.session === undefined ? { session: randomKey(), create: true, cwd } : {};
    const opened = await openThroughFaults(this, { env, ...fresh, ...withoutUndefined(options) }, false);
    return new Session(this, opened, options.env ?? env);
  }

  /** Dials again if the connection was lost. After a deliberate end it fails. */
  async reconnect(): Promise<void> {
    if (this.#deliberate) throw new RpcError(Code.DISCONNECTED, "the connection to the daemon was closed");
    if (this.#peer.connected) return;
    this.#dialling ??= this.#dial()
      .then((transport) => void (this.#closed = this.#peer.run(transport)))
      .finally(() => (this.#dialling = undefined));
    await this.#dialling;
  }

  /** Resolves when the present connection ends: to true if that was meant, and to false if it was lost. */
  async closed(): Promise<boolean> {
    await this.#closed;
    return this.#deliberate;
  }

  /** Ends the connection. Turns that are running go on. */
  close(): void {
    this.#deliberate = true;
    this.#peer.close();
  }
}

/** An open session. Its methods ride through the death of a plugin, and of the daemon. */
export class Session {
  readonly id: string;
  readonly #client: Client;
  readonly #env: Params<"agents.open">["env"];
  /** All that `prompt` waits for lies at or after this position. */
  #next: number;

  /** @internal */
  constructor(client: Client, opened: api.Opened, env: Params<"agents.open">["env"]) {
    this.id = opened.session;
    this.#client = client;
    this.#env = env;
    this.#next = opened.next;
  }

  /** Sends input, and resolves to the end of the turn that answers it. `terms` are as for `send`. */
  async prompt(
    content: string | api.Block[],
    onUpdate?: (update: Update) => void,
    terms?: api.Terms,
  ): Promise<api.TurnEnd> {
    const from = this.#next;
    const key = await this.send(content, undefined, terms);
    let taken = false;
    let stalledAt: number | undefined;
    for await (const update of this.follow(from)) {
      const { event, live } = update;
      if (event?.type === "turn/start" || event?.type === "user/message") taken ||= event.data.input === key;
      if (taken) onUpdate?.(update);
      if (event) stalledAt = undefined;
      if (live && "stalled" in live) {
        const { code, message } = live.stalled;
        stalledAt ??= Date.now();
        const mayPass = code === Code.UNWRITABLE || code === Code.UNAVAILABLE;
        if (!mayPass || Date.now() - stalledAt >= STALL_MS) throw new RpcError(code, message);
      }
      if (event?.type === "input/dropped" && event.data.key === key && !taken) {
        throw new RpcError(Code.CANCELLED, `the input was dropped: ${event.data.reason}`);
      }
      if (event?.type === "turn/end" && taken) {
        this.#next = Math.max(this.#next, event.seq + 1);
        return event.data;
      }
    }
    throw new RpcError(Code.SCOPE_CLOSED, `the session ${this.id} ended before it answered`);
  }

  /**
   * Puts input in the inbox. Resolves to its key once it is on the disk. `terms` limit the work that comes of
   * it, or give a schema for its answer.
   */
  async send(input: string | api.Block[], delivery?: api.Delivery, terms?: api.Terms): Promise<string> {
    const content: api.Block[] = typeof input === "string" ? [{ type: "text", text: input }] : input;
    const key = randomKey();
    if (terms)
      await this.#insist(() => this.#client.call("terms.set", { session: this.id, input: key, terms }));
    await this.#insist(() => this.#client.call("agents.send", { session: this.id, content, key, delivery }));
    return key;
  }

  /** Yields each event from a sequence number on, once, and what is live meanwhile, until `signal` aborts. */
  async *follow(from = 0, signal?: AbortSignal): AsyncGenerator<Update, void> {
    const follow = (): Call<unknown, api.Followed[]> =>
      this.#client.call("sessions.follow", { session: this.id, from });
    for await (const updates of this.#endless(follow, signal)) {
      for (const update of updates as Update[]) {
        if (update.event) from = update.event.seq + 1;
        yield update;
      }
    }
  }

  /**
   * Attends the session until `signal` aborts: yields its open questions and its subagents', now and after
   * each change. A session that nobody attends has its approvals refused at once.
   */
  async *questions(signal?: AbortSignal): AsyncGenerator<api.OpenQuestion[], void> {
    yield* this.#endless(() => this.#client.call("approval.attach", { session: this.id }), signal);
  }

  /** Resolves to false if the question is no longer open, as when another frontend has answered it. */
  async answer(id: string, answer: api.Answer): Promise<boolean> {
    try {
      await this.#client.call("approval.answer", { id, answer });
      return true;
    } catch (error) {
      if (error instanceof RpcError && error.code === Code.NOT_FOUND) return false;
      throw error;
    }
  }

  /** Ends the running turn and its commands. */
  async cancel(): Promise<void> {
    await this.#insist(() => this.#client.call("agents.cancel", { session: this.id }));
  }

  /** Lets go of the session once it is idle. */
  async close(): Promise<void> {
    await this.#client.call("agents.close", { session: this.id });
  }

  /** The items of a call that is made again after each fault. */
  async *#endless<T>(start: () => Call<unknown, T>, signal?: AbortSignal): AsyncGenerator<T, void> {
    for (let faults = 0; !signal?.aborted; faults++) {
      const call = start();
      const cancel = (): void => call.cancel();
      signal?.addEventListener("abort", cancel);
      try {
        for await (const item of call) {
          faults = 0;
          yield item;
        }
        return;
      } catch (error) {
        // A quiet session may be interrupted by any number of reloads.
        if (error instanceof RpcError && error.interrupted) faults = 0;
        if (!signal?.aborted) await this.#recover(error, faults);
      } finally {
        signal?.removeEventListener("abort", cancel);
      }
    }
  }

  async #insist<T>(call: () => PromiseLike<T>): Promise<T> {
    for (let faults = 0; ; faults++) {
      try {
        return await call();
      } catch (error) {
        await this.#recover(error, faults);
      }
    }
  }

  /** Throws the error, unless it is one after which the call is worth making again. */
  async #recover(error: unknown, faults: number): Promise<void> {
    if (!(error instanceof RpcError) || faults >= RECOVERIES) throw error;
    if (error.interrupted) return;
    if (error.code !== Code.DISCONNECTED && error.code !== Code.SCOPE_CLOSED) throw error;
    await this.#client.reconnect();
    const open = { session: this.id, env: this.#env };
    await openThroughFaults(this.#client, open, error.code === Code.DISCONNECTED);
  }
}

/** `afterDeath` says that the daemon has just died, so that its processes may still have the session's lock. */
async function openThroughFaults(
  client: Client,
  open: Params<"agents.open">,
  afterDeath: boolean,
): Promise<api.Opened> {
  let patientUntil = afterDeath ? Date.now() + LOCK_HANDOVER_MS : 0;
  for (let faults = 0; ;) {
    try {
      return await client.call("agents.open", open);
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      if (error.code === Code.CONFLICT && Date.now() < patientUntil) {
        await new Promise((resolve) => setTimeout(resolve, 20));
      } else if (error.code === Code.DISCONNECTED && faults++ < RECOVERIES) {
        await client.reconnect();
        patientUntil = Date.now() + LOCK_HANDOVER_MS;
      } else if (!error.interrupted || faults++ >= RECOVERIES) throw error;
    }
  }
}

/** The part of a WebSocket that `webSocket` uses. */
interface MessageSocket {
  addEventListener(type: "open" | "error" | "close" | "message", listener: (event: object) => void): void;
  send(text: string): void;
  close(): void;
}

/** A transport with one message a frame: `Client.over(() => webSocket(new WebSocket(url)))`. */
export function webSocket(socket: MessageSocket): Promise<Transport> {
  const transport: Transport = {
    listen(onMessage, onClose) {
      socket.addEventListener("message", (event) => onMessage((event as { data: string }).data));
      socket.addEventListener("close", onClose);
    },
    send: (text) => socket.send(text),
    close: () => socket.close(),
  };
  return new Promise((resolve, reject) => {
    socket.addEventListener("open", () => resolve(transport));
    socket.addEventListener("error", () =>
      reject(new RpcError(Code.DISCONNECTED, "the daemon cannot be reached")),
    );
  });
}

function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(10)), (byte) => (byte % 36).toString(36)).join("");
}

function withoutUndefined<T extends object>(options: T): T {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as T;
}
