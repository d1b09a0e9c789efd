import {
  type EntryConfig,
  type Events,
  IDEMPOTENT,
  type Level,
  type Meta,
  type Methods,
  type Points,
  type SessionData,
} from "./api.ts";
import { Call, type CallOptions } from "./call.ts";
import type { Answer, Awaitable, EventOf, Params, Payload, PointData, Result } from "./contracts.ts";
import { cancelled } from "./errors.ts";
import type { Peer, Request } from "./peer.ts";

/** A contribution as a scope sees it. */
export interface Offered<Data> {
  name: string;
  /** The entry that contributes it. */
  entry: string;
  data: Data;
}

/** Params that may be left out when none of them is required. */
type Given<T> = object extends T ? [params?: T] : [params: T];

interface Served extends Request {
  handlesCancel?: boolean;
  ended?: boolean;
}

/**
 * The context of a call: its scope, its trace and its cancellation, which the calls made through it
 * inherit. `Progress` is what the call being answered streams.
 */
export class Cx<Progress = never> {
  readonly #peer: Peer;
  readonly #meta: Meta;
  readonly #served: Served | undefined;

  /** @internal */
  constructor(peer: Peer, meta: Meta = {}, served?: Served) {
    this.#peer = peer;
    this.#meta = meta;
    this.#served = served;
  }

  /** Calls a method of a service, or of the kernel. */
  call<M extends keyof Methods>(
    method: M,
    ...[params]: Given<Params<M>>
  ): Call<Result<M>, Methods[M]["progress"]> {
    return this.#start(method, params, { idempotent: IDEMPOTENT.has(method) });
  }

  /** Calls a method that `Methods` does not list. An `idempotent` one is repeated if its callee is interrupted. */
  callRaw(method: string, params?: unknown, { idempotent = false } = {}): Call<unknown, unknown> {
    return this.#start(method, params, { idempotent });
  }

  /** Calls a method, and does not wait to hear how it went. */
  notify<M extends keyof Methods>(method: M, params: Params<M>): void {
    this.#peer.notify(method, this.#meta, params);
  }

  /** The contributions to a point, in config order. */
  async contributions<P extends keyof Points>(point: P): Promise<Offered<PointData<P>>[]> {
    return (await this.call("contribution/list", { point })) as Offered<PointData<P>>[];
  }

  /** Calls the handler of a contribution. */
  invoke<P extends keyof Points>(
    point: P,
    name: string,
    input: Points[P]["input"],
  ): Call<Points[P]["output"], Points[P]["progress"]> {
    return this.#start("contribution/call", { point, name, input });
  }

  /** The scope's data. In a session, that is its id, directory, environment and permission. */
  async scopeData<Data = SessionData>(): Promise<Data> {
    return (await this.call("scope/data")) as Data;
  }

  /** Adds a child entry in this scope, until the plugin deactivates. Resolves to its undo. */
  async mount(id: string, entry: EntryConfig): Promise<() => Promise<void>> {
    const mounted = await this.call("entry/mount", { id, entry });
    return async () => await this.detached().call("entry/unmount", { id: mounted });
  }

  /** Tells the listeners, and does not wait for them. */
  emit<E extends EventOf<"emit">>(event: E, payload: Payload<E>): void {
    this.notify("event/dispatch", { event, mode: "emit", payload });
  }

  /** Runs all listeners at once, and waits for them. */
  async parallel<E extends EventOf<"parallel">>(event: E, payload: Payload<E>): Promise<void> {
    await this.call("event/dispatch", { event, mode: "parallel", payload });
  }

  /** Asks the listeners in order, until one answers other than null. */
  async serial<E extends EventOf<"serial">>(event: E, payload: Payload<E>): Promise<Answer<E>> {
    return (await this.call("event/dispatch", { event, mode: "serial", payload })).result as Answer<E>;
  }

  /**
   * Runs `action` inside the listeners, with the payload as they have left it. They may answer in
   * its place, so it runs at most once. What it streams passes through them, and comes out as the
   * stream of the call that this context is answering.
   */
  async waterfall<E extends EventOf<"waterfall">>(
    event: E,
    payload: Payload<E>,
    action: (payload: Payload<E>, cx: Cx<Events[E]["progress"]>) => Awaitable<Answer<E>>,
  ): Promise<Answer<E>> {
    const act = (request: Request): Promise<Answer<E>> =>
      Cx.answer(this.#peer, request, (cx) => action(request.params.payload as Payload<E>, cx));
    const dispatch = { event, mode: "waterfall", payload };
    const { heard, result } = await this.relaying<Result<"event/dispatch">, never>(
      "event/dispatch",
      dispatch,
      act,
    );
    return heard ? (result as Answer<E>) : await action(payload, this as Cx<unknown>);
  }

  /** Sends one item of the stream of the call being answered. Waits if the reader is far behind. */
  async progress(item: Progress): Promise<void> {
    const served = this.#served;
    // This is what stops a streaming handler that does not watch `signal`.
    if (served?.cancellation.signal.aborted && !served.handlesCancel) throw cancelled();
    if (served?.id !== undefined && !served.ended) await this.#peer.progress(served.id, item);
  }

  /** Writes to the daemon's log, with the trace id. In a handler, `console` does the same. */
  log(level: Level, message: string): void {
    this.detached().notify("log/write", { level, message });
  }

  get scope(): string {
    return this.#meta.scope ?? "root";
  }

  get trace(): string | undefined {
    return this.#meta.trace;
  }

  /** The entry that made the call being answered. Undefined for a client of the socket. */
  get caller(): string | undefined {
    return this.#served?.meta.caller;
  }

  /** Aborts when the call being answered is cancelled. Its reason is `"orphaned"` if the caller went away. */
  get signal(): AbortSignal {
    return (this.#served?.cancellation ?? new AbortController()).signal;
  }

  /**
   * Lets the handler answer a cancelled call itself; without this, the caller is answered at once.
   * Its further calls are refused then, unless they are `detached`.
   */
  handleCancel(): AbortSignal {
    if (this.#served) this.#served.handlesCancel = true;
    return this.signal;
  }

  /**
   * Waits for the user, or for work that has a time limit of its own. Meanwhile the listeners that
   * wait for the call being answered have no deadline.
   */
  async withoutDeadline<T>(wait: PromiseLike<T>): Promise<T> {
    const suspended = this.call("deadline/suspend");
    try {
      return await wait;
    } finally {
      suspended.cancel();
    }
  }

  /** The same context in another scope, which must be the plugin's own or one beneath it. */
  within(scope: string): Cx<Progress> {
    return new Cx(this.#peer, { ...this.#meta, scope }, this.#served);
  }

  /** The same context under another trace id. */
  traced(trace: string): Cx<Progress> {
    return new Cx(this.#peer, { ...this.#meta, trace }, this.#served);
  }

  /** For work that outlives the call: the same scope and trace, with fresh cancellation and depth. */
  detached(): Cx {
    return new Cx(this.#peer, { ...this.#meta, parent: undefined });
  }

  /** @internal Starts a call whose stream, unless it is read, becomes that of the call being answered. */
  relaying<Output, Item>(
    method: string,
    params: unknown,
    action?: CallOptions["action"],
  ): Call<Output, Item> {
    const unread = (item: unknown): Promise<void> => this.progress(item as Progress).catch(() => undefined);
    return this.#start(method, params, { unread, action });
  }

  /** @internal Runs the handler of a request until it ends or is cancelled. */
  static async answer<T>(
    peer: Peer,
    request: Request,
    handler: (cx: Cx<unknown>) => Awaitable<T>,
  ): Promise<T> {
    const served: Served = { ...request };
    const { scope, trace } = request.meta;
    const abandoned = new Promise<never>((_, reject) => {
      request.cancellation.signal.addEventListener(
        "abort",
        () => served.handlesCancel ?? reject(cancelled()),
      );
    });
    try {
      return await Promise.race([
        handler(new Cx(peer, { scope, trace, parent: request.id }, served)),
        abandoned,
      ]);
    } finally {
      served.ended = true;
    }
  }

  #start<Output, Item>(method: string, params: unknown, options?: CallOptions): Call<Output, Item> {
    return new Call(this.#peer, method, this.#meta, params, options);
  }
}
