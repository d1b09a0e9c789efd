import type { Event, Page } from "./api.ts";
import type { Cx } from "./cx.ts";

/** Past this many sessions, a fold's states are dropped. Each is rebuilt from its log when it is next asked for. */
const KEPT_STATES = 512;

/** How a fold takes each type of event that it reads. A handler returns the new state, and leaves the old as it is. */
export type Handlers<State> = Record<string, (state: State, data: never, event: Event) => State>;

interface Folded<State> {
  state: State;
  /** What tells the last event that it took from one that has taken its position. */
  last?: Pick<Event, "seq" | "time" | "key">;
}

/** State that is built from a session's events, so it survives crashes, reloads and forks. */
export class Fold<State> {
  readonly #initial: State;
  readonly #handlers: Handlers<State>;
  readonly #kept = new Map<string, Folded<State> & { created?: number }>();

  constructor(initial: State, handlers: Handlers<State>) {
    this.#initial = initial;
    this.#handlers = handlers;
  }

  /** The state at the end of a session's log. Only the events since the last call are read. It calls `sessions`. */
  async of(cx: Pick<Cx, "call">, session: string): Promise<State> {
    // A session may be deleted and its id used again, even for a fork with copies of the same events.
    const created = (await cx.call("sessions.read", { session, limit: 1 })).events[0]?.time;
    const kept = this.#kept.get(session);
    let folded = await this.#advance(cx, session, kept?.created === created ? kept : undefined);
    while (!folded) folded = await this.#advance(cx, session);
    if (this.#kept.size >= KEPT_STATES) this.#kept.clear();
    this.#kept.set(session, { ...folded, created });
    return folded.state;
  }

  /**
   * Reading starts at the last event that the state has taken. If the log no longer has that event, as when a
   * write failed and was taken back, the state is wrong and there is no answer.
   */
  async #advance(
    cx: Pick<Cx, "call">,
    session: string,
    { state, last }: Folded<State> = { state: this.#initial },
  ): Promise<Folded<State> | undefined> {
    let expected = last;
    let from: number | undefined = last?.seq ?? 0;
    while (from !== undefined) {
      const page: Page = await cx.call("sessions.read", {
        session,
        from,
        types: Object.keys(this.#handlers),
      });
      for (const event of page.events) {
        const { seq, time, key } = event;
        const handler = this.#handlers[event.type];
        if (expected && (expected.seq !== seq || expected.time !== time || expected.key !== key)) return;
        if (!expected && handler) state = handler(state, event.data as never, event);
        [expected, last] = [undefined, { seq, time, key }];
      }
      from = page.next ?? undefined;
    }
    return expected ? undefined : { state, last };
  }
}
