// One end of a connection to the daemon. It imports nothing of Node, so it runs in a page too.

import { Code, type Error as WireError, type Id, type Meta } from "./api.ts";
import { cancelled, RpcError, toWire } from "./errors.ts";

/** Carries whole JSON-RPC messages as text: lines of a socket, or frames of a WebSocket. */
export interface Transport {
  listen(onMessage: (text: string) => void, onClose: () => void): void;
  send(text: string): void;
  /** Resolves when the reader has caught up. */
  drained?(): Promise<void>;
  close(): void;
}

/** What hears of a call that was made. */
export interface Waiter {
  /** `size` is the length of the item's message. */
  progress(item: unknown, size: number): void;
  done(error: WireError | undefined, result?: unknown): void;
  /** The call is a waterfall, and its listeners have reached the emitter's own action. */
  action?: ((request: Request) => unknown) | undefined;
}

/** A request from the other end. */
export interface Request {
  id: Id | undefined;
  method: string;
  meta: Meta;
  params: Record<string, unknown>;
  /** Aborts with the reason `"orphaned"` if the caller went away, and `"cancelled"` if it asked. */
  cancellation: AbortController;
}

interface Message {
  id?: Id | null;
  method?: string;
  params?: { _meta?: Meta; id: Id; call: Id; value?: unknown; orphaned?: boolean };
  result?: unknown;
  error?: WireError;
}

const MESSAGE_BYTES = 32 << 20;
const LOST = { code: Code.DISCONNECTED, message: "the connection to the daemon was lost" };

export class Peer {
  #transport: Transport | undefined;
  #lastId = 0;
  readonly #made = new Map<Id, Waiter>();
  readonly #served = new Map<Id, AbortController>();
  /** The streams that their callers have paused. */
  readonly #paused = new Map<Id, { resumed: Promise<void>; resume: () => void }>();
  readonly #answer: (request: Request) => unknown;

  constructor(answer: (request: Request) => unknown) {
    this.#answer = answer;
  }

  get connected(): boolean {
    return this.#transport !== undefined;
  }

  /** Talks over the transport, and resolves when it closes. Another may follow it. */
  run(transport: Transport): Promise<void> {
    this.#transport = transport;
    return new Promise((resolve) => {
      transport.listen(
        (text) => this.#receive(JSON.parse(text) as Message, text.length),
        () => {
          this.#transport = undefined;
          const waiters = [...this.#made.values()];
          this.#made.clear();
          for (const waiter of waiters) waiter.done(LOST);
          resolve();
        },
      );
    });
  }

  close(): void {
    this.#transport?.close();
  }

  /** Sends the request at once, so calls reach the daemon in the order in which they were made. */
  call(method: string, meta: Meta, params: unknown, waiter: Waiter): Id {
    const id = ++this.#lastId;
    try {
      if (!this.connected) throw new RpcError(LOST.code, LOST.message);
      this.#send({ id, method, params: withMeta(params, meta) });
      this.#made.set(id, waiter);
    } catch (error) {
      queueMicrotask(() => waiter.done(toWire(error)));
    }
    return id;
  }

  notify(method: string, meta: Meta, params: unknown): void {
    this.#send({ method, params: withMeta(params, meta) });
  }

  cancel(id: Id): void {
    if (this.#made.has(id)) this.#send({ method: "$/cancelRequest", params: { id } });
  }

  /** Pauses or resumes the stream of a call that was made. */
  pace(id: Id, paused: boolean): void {
    if (this.#made.has(id)) this.#send({ method: paused ? "$/pause" : "$/resume", params: { id } });
  }

  /** A stream that is cancelled while it is paused takes no more items. */
  async progress(id: Id, value: unknown): Promise<void> {
    if (this.#paused.has(id) && this.#served.get(id)?.signal.aborted) throw cancelled();
    this.#send({ method: "$/progress", params: { id, value } });
    await this.#transport?.drained?.();
    await this.#paused.get(id)?.resumed;
  }

  #pause(id: Id): void {
    const signal = this.#served.get(id)?.signal;
    if (!signal || this.#paused.has(id)) return;
    let resume = (): void => undefined;
    const resumed = new Promise<void>((resolve) => (resume = resolve));
    this.#paused.set(id, { resumed, resume });
    if (signal.aborted) resume();
  }

  #resume(id: Id): void {
    this.#paused.get(id)?.resume();
    // Items may have been refused since the cancel, and further ones would leave a gap.
    if (!this.#served.get(id)?.signal.aborted) this.#paused.delete(id);
  }

  #send(message: object): void {
    const text = encode({ jsonrpc: "2.0", ...message });
    if (text.length > MESSAGE_BYTES / 3 && new TextEncoder().encode(text).length >= MESSAGE_BYTES) {
      throw new RpcError(
        Code.LIMIT,
        "a message is larger than 32 MiB; send it in parts, or pass a file's path",
      );
    }
    this.#transport?.send(text);
  }

  #receive({ id, method, params, result, error }: Message, size: number): void {
    if (method === undefined) {
      const waiter = this.#made.get(id ?? "");
      this.#made.delete(id ?? "");
      waiter?.done(error, result);
    } else if (method === "$/progress" && params) {
      this.#made.get(params.id)?.progress(params.value, size);
    } else if (method === "$/pause" && params) {
      this.#pause(params.id);
    } else if (method === "$/resume" && params) {
      this.#resume(params.id);
    } else if (method === "$/cancelRequest" && params) {
      this.#served.get(params.id)?.abort(params.orphaned ? "orphaned" : "cancelled");
      this.#resume(params.id);
    } else {
      const { _meta: meta = {}, ...rest } = params ?? {};
      const request = {
        id: id ?? undefined,
        method,
        meta,
        params: rest,
        cancellation: new AbortController(),
      };
      const action = method === "event/action" && params ? this.#made.get(params.call)?.action : undefined;
      void this.#serve(request, action ?? this.#answer);
    }
  }

  async #serve(request: Request, answer: (request: Request) => unknown): Promise<void> {
    const { id } = request;
    if (id !== undefined) this.#served.set(id, request.cancellation);
    try {
      const result = (await answer(request)) ?? null;
      if (id !== undefined) this.#send({ id, result });
    } catch (error) {
      if (id !== undefined) this.#fail(id, error);
    }
    if (id === undefined) return;
    this.#served.delete(id);
    this.#resume(id);
  }

  #fail(id: Id, error: unknown): void {
    try {
      this.#send({ id, error: toWire(error) });
    } catch (unsendable) {
      this.#send({ id, error: toWire(unsendable) });
    }
  }
}

/** Params that are not an object have no place for `_meta`, and go without. */
function withMeta(params: unknown, meta: Meta): unknown {
  const isObject = params === undefined || (typeof params === "object" && !Array.isArray(params));
  return isObject ? { ...params, _meta: meta } : params;
}

/** Slicing a string can halve a character, and the wire is UTF-8, which has no halves. */
function encode(message: object): string {
  const text = JSON.stringify(message);
  if (!text.includes("\\ud")) return text;
  return JSON.stringify(message, (_, value: unknown) =>
    typeof value === "string" ? value.toWellFormed() : value,
  );
}
