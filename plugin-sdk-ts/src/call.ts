import type { Error as WireError, Id, Meta } from "./api.ts";
import { RpcError } from "./errors.ts";
import type { Peer, Waiter } from "./peer.ts";

/** How often an idempotent call is made again after its callee was interrupted. */
const REPEATS = 5;

/** A reader that is this far behind pauses the source, until a quarter of it is left. */
const STREAM_WINDOW = 1 << 20;

/** The same while nothing is read, as when a caller writes a process's input before it reads any output. */
const STREAM_SLACK = 16 << 20;

export interface CallOptions {
  idempotent?: boolean;
  /** Takes the stream of a call that is awaited without being iterated. An item counts as read once this resolves. */
  unread?: (item: unknown) => Promise<void>;
  action?: Waiter["action"];
}

/**
 * A call that has been sent. Await it for its result, perhaps after reading its stream with
 * `for await`. Leaving that loop early cancels the call.
 */
export class Call<Output, Progress = never> implements PromiseLike<Output>, AsyncIterable<Progress> {
  readonly #peer: Peer;
  readonly #unread: CallOptions["unread"];
  readonly #result: Promise<Output>;
  #id: Id = 0;
  #repeats: number;
  #items: [item: Progress, size: number][] = [];
  /** The size of the items that have come and were not read yet. */
  #backlog = 0;
  #paused = false;
  #reader: "none" | "awaiting" | "iterating" | "left" = "none";
  #ended = false;
  #wake: (() => void) | undefined;

  /** @internal */
  constructor(peer: Peer, method: string, meta: Meta, params: unknown, options: CallOptions = {}) {
    this.#peer = peer;
    this.#unread = options.unread;
    this.#repeats = options.idempotent ? REPEATS : 0;
    // By the time of the answer, the stack no longer shows who called.
    const origin = new Error();
    this.#result = new Promise((resolve, reject) => {
      const done = (wire: WireError | undefined, result: unknown): void => {
        const error = wire && new RpcError(wire.code, wire.message, wire.data);
        if (error?.interrupted && this.#repeats-- > 0) return send();
        this.#ended = true;
        this.#wake?.();
        if (!error) return resolve(result as Output);
        error.stack = origin.stack?.replace(/.*/, () => `${error.name}: ${error.message}`) ?? "";
        reject(error);
      };
      const progress = (item: unknown, size: number): void => this.#progress(item, size);
      const waiter = { done, progress, action: options.action };
      const send = (): void => {
        this.#id = peer.call(method, meta, params, waiter);
      };
      send();
    });
    // The caller may be busy with the stream, or with other calls, when this one fails.
    this.#result.catch(() => undefined);
  }

  /** Asks the callee to stop. The call settles once it has. */
  cancel(): void {
    this.#repeats = 0;
    this.#peer.cancel(this.#id);
  }

  then<A = Output, B = never>(
    onResult?: ((result: Output) => A | PromiseLike<A>) | null,
    onError?: ((error: RpcError) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    if (this.#reader === "none") {
      this.#reader = "awaiting";
      for (const [item, size] of this.#items.splice(0)) this.#passOn(item, size);
    }
    return this.#result.then(onResult, onError);
  }

  catch<B>(onError: (error: RpcError) => B | PromiseLike<B>): Promise<Output | B> {
    return this.then(undefined, onError);
  }

  finally(onEnd: () => void): Promise<Output> {
    return this.then().finally(onEnd);
  }

  /** Yields the stream, then throws if the call failed. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Progress, void> {
    this.#reader = "iterating";
    try {
      while (!this.#ended || this.#items.length > 0) {
        if (this.#items.length === 0) await new Promise<void>((wake) => (this.#wake = wake));
        for (const [item, size] of this.#items.splice(0)) {
          this.#taken(size);
          yield item;
        }
      }
      await this.#result;
    } finally {
      if (!this.#ended) {
        this.cancel();
        // Nobody reads the rest, and a callee that tidies up must not wait for that.
        [this.#reader, this.#items, this.#backlog] = ["left", [], 0];
        this.#pace(false);
      }
    }
  }

  #progress(item: unknown, size: number): void {
    // The caller would see the start of the stream twice.
    this.#repeats = 0;
    if (this.#reader === "left") return;
    this.#backlog += size;
    this.#pace(this.#paused || this.#backlog > STREAM_SLACK);
    if (this.#reader === "awaiting") return this.#passOn(item, size);
    this.#items.push([item as Progress, size]);
    this.#wake?.();
  }

  #passOn(item: unknown, size: number): void {
    if (!this.#unread) return this.#taken(size);
    // It has been sent on already, so the slack of a stream that nobody reads does not apply.
    this.#pace(this.#paused || this.#backlog > STREAM_WINDOW);
    void this.#unread(item).then(() => this.#taken(size));
  }

  #taken(size: number): void {
    this.#backlog -= size;
    this.#pace(this.#backlog > (this.#paused ? STREAM_WINDOW / 4 : STREAM_WINDOW));
  }

  #pace(paused: boolean): void {
    if (paused !== this.#paused) this.#peer.pace(this.#id, paused);
    this.#paused = paused;
  }
}
