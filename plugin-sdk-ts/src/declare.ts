// What a plugin adds. One statement gives both the manifest's line and its handler.

import type * as api from "./api.ts";
import { type Events, type Methods, MODES, type Points } from "./api.ts";
import type { Call } from "./call.ts";
import type { Answer, Awaitable, EventOf, Method, Payload, PointData } from "./contracts.ts";
import type { Cx } from "./cx.ts";
import { type Infer, jsonSchemaOf, type Schema, type Shape, withDefaults } from "./schema.ts";

/** Every handler takes its input, then the call's context. */
export type Handler<M extends Method<unknown, unknown, unknown>> = (
  input: M["input"],
  cx: Cx<M["progress"]>,
) => Awaitable<M["output"]>;

/**
 * Runs the rest of a waterfall, with changes to the fields that the listener `writes`. Awaiting it
 * passes its stream on; iterating it takes the stream over.
 */
export type Next<E extends keyof Events> = (
  changes?: Partial<Payload<E>>,
) => Call<Answer<E>, Events[E]["progress"]>;

export interface ListenerOptions {
  /** Shown in traces and in `dshd plugin info`. */
  name?: string;
  /** Higher runs first. The default is 0, and equals run in config order. */
  priority?: number;
  /** The event fails if this listener fails or is absent. Otherwise it would be skipped. */
  guard?: boolean;
  /** How long it may take, not counting `next` and waits for the user. 0 is no limit. */
  timeoutMs?: number;
}

export interface WrapOptions<E extends keyof Events> extends ListenerOptions {
  /** The fields of the payload that it may change. */
  writes?: (keyof Payload<E> & string)[];
}

export interface ToolDefinition<S extends Shape> extends Omit<PointData<"tools">, "input" | "output"> {
  name: string;
  description: string;
  input?: S;
  output?: Schema<unknown>;
  /** Returns any JSON value, which the model gets as text, or a `Shown`. */
  run: (input: Infer<S>, cx: Cx<string>, invocation: api.Invocation) => unknown;
}

/** A tool's value, with its own text for the model. */
export class Shown {
  /** @internal */
  readonly output: api.Output;

  constructor(
    value: unknown,
    content: string | api.Block[],
    rest: Pick<api.Output, "detail" | "error"> = {},
  ) {
    this.output = {
      value,
      content: typeof content === "string" ? [{ type: "text", text: content }] : content,
      ...rest,
    };
  }
}

type AnyHandler = (input: never, cx: Cx<unknown>, mode?: api.Mode) => unknown;

/** What a request is looked up by. */
export function route(kind: "method" | "contribution" | "listener", ...names: unknown[]): string {
  return JSON.stringify([kind, ...names]);
}

const TOOL_KEYS: Record<keyof ToolDefinition<Shape>, 0> = {
  name: 0,
  description: 0,
  input: 0,
  output: 0,
  run: 0,
  readOnly: 0,
  timeoutMs: 0,
  category: 0,
  examples: 0,
  errors: 0,
  kind: 0,
  roles: 0,
  heading: 0,
  resultFormat: 0,
  standsFor: 0,
  models: 0,
};
const LISTENER_KEYS: Record<keyof WrapOptions<never>, 0> = {
  name: 0,
  priority: 0,
  guard: 0,
  timeoutMs: 0,
  writes: 0,
};

/** Tells apart the listeners that have no name of their own. */
let listeners = 0;

export class Declare {
  /** @internal */
  readonly effects: api.Effect[] = [];
  /** @internal */
  readonly handlers = new Map<string, AnyHandler>();
  /** @internal The daemon has been told, so nothing can be added. */
  sealed = false;

  /** Gives the model a tool. */
  tool<S extends Shape>(definition: ToolDefinition<S>): void {
    if (typeof definition !== "object")
      throw new TypeError("`tool` takes one object: `{ name, description, input, run }`");
    checkKeys("a tool", definition, TOOL_KEYS);
    const { name, run, input, output, ...rest } = definition;
    if (!/^[\w-]{1,64}$/.test(typeof name === "string" ? name : "")) {
      throw new TypeError(
        `a tool's \`name\` is 1 to 64 letters, digits, \`_\` or \`-\`, and not ${JSON.stringify(name)}`,
      );
    }
    if (typeof run !== "function") throw new TypeError(`the tool \`${name}\` needs a function \`run\``);
    if (typeof rest.description !== "string")
      throw new TypeError(`the tool \`${name}\` needs a \`description\``);
    const schema = jsonSchemaOf(input ?? {});
    if (schema.type !== "object")
      throw new TypeError(`the \`input\` of \`${name}\` must be an object; name its fields`);
    this.contribute(
      "tools",
      name,
      { ...rest, input: schema, output: output && jsonSchemaOf(output) },
      async (call, cx) => {
        const value: unknown = await run(withDefaults(schema, call.arguments) as Infer<S>, cx, call);
        return value instanceof Shown ? value.output : { value };
      },
    );
  }

  /** Adds a section to the system prompt: a fixed text, or a function that is asked for it. */
  section(
    name: string,
    text: string | Handler<Points["prompt"]>,
    options: Omit<PointData<"prompt">, "text"> = {},
  ): void {
    if (typeof text === "string") this.contribute("prompt", name, { ...options, text });
    else this.contribute("prompt", name, options, text);
  }

  /** Adds a model adapter. Its models are called `NAME/MODEL`. */
  model(name: string, generate: Handler<Points["models"]>, options: PointData<"models"> = {}): void {
    this.contribute("models", name, options, generate);
  }

  /** Adds the slash command `/NAME`. */
  command(name: string, options: PointData<"commands">, run: Handler<Points["commands"]>): void {
    this.contribute("commands", name, options, run);
  }

  /** Contributes an item to any point. One that is data alone needs no handler. */
  contribute<P extends keyof Points>(
    point: P,
    name: string,
    data: PointData<P>,
    handler?: Handler<Points[P]>,
  ): void {
    this.#register({ contribute: { point, item: { ...data, name } } });
    if (handler) this.#handle(route("contribution", point, name), `\`${name}\` of \`${point}\``, handler);
  }

  /** Answers a method, and so provides its service. */
  serve<M extends keyof Methods>(method: M, handler: Handler<Methods[M]>): void {
    this.serveRaw(method, handler);
  }

  /** Answers a method that `Methods` does not list. */
  serveRaw(method: string, handler: (params: never, cx: Cx<unknown>) => unknown): void {
    const service = /^([^./]+)\.[^/]+$/.exec(method)?.[1];
    if (!service) throw new TypeError(`\`${method}\` is not a method's name; write SERVICE.METHOD`);
    if (!this.effects.some((effect) => "provide" in effect && effect.provide === service)) {
      this.#register({ provide: service });
    }
    this.#handle(route("method", method), `\`${method}\``, handler);
  }

  /** Listens to an event. In a serial one, an answer other than null ends it. */
  on<E extends EventOf<"emit" | "parallel" | "serial">>(
    event: E,
    listener: Handler<Events[E]>,
    options: ListenerOptions = {},
  ): void {
    this.#listen("on", event, options, listener);
  }

  /** Listens to a waterfall, around the rest of it. */
  wrap<E extends EventOf<"waterfall">>(
    event: E,
    listener: (payload: Payload<E>, next: Next<E>, cx: Cx<Events[E]["progress"]>) => Awaitable<Answer<E>>,
    options: WrapOptions<E> = {},
  ): void {
    this.#listen("wrap", event, options, async (payload: Payload<E>, cx) => {
      const received = fieldsAsText(payload);
      let rest: Call<Answer<E>, Events[E]["progress"]> | undefined;
      const next: Next<E> = (changes) => {
        const now = fieldsAsText({ ...payload, ...changes });
        const changed = [...new Set([...received.keys(), ...now.keys()])].filter(
          (f) => now.get(f) !== received.get(f),
        );
        const values = changed.map((field): [string, unknown] => [
          field,
          JSON.parse(now.get(field) ?? "null"),
        ]);
        return (rest = cx.relaying("event/next", { changes: Object.fromEntries(values) }));
      };
      const answer = await listener(payload, next, cx);
      if (answer !== undefined) return answer;
      // One that only watches need not return what `next` gave.
      if (rest) return await rest;
      throw new TypeError(
        `a listener of \`${event}\` gave no answer and did not call \`next\`; return \`next()\``,
      );
    });
  }

  #listen(
    how: "on" | "wrap",
    event: string,
    options: Omit<api.Listener, "event">,
    handler: AnyHandler,
  ): void {
    checkKeys("a listener", options, LISTENER_KEYS);
    checkEvent(how, event, MODES.get(event));
    const name = options.name ?? `#${++listeners}`;
    this.#register({ listen: { ...options, event, name } });
    this.#handle(
      route("listener", event, name),
      `the listener \`${name}\` of \`${event}\``,
      (payload, cx, mode) => {
        // The mode of another plugin's event is known only when it comes.
        checkEvent(how, event, mode);
        return handler(payload, cx);
      },
    );
  }

  #register(effect: api.Effect): void {
    this.assertOpen();
    this.effects.push(effect);
  }

  #handle(key: string, what: string, handler: AnyHandler): void {
    this.assertOpen();
    if (typeof handler !== "function") throw new TypeError(`the handler of ${what} is not a function`);
    if (this.handlers.has(key))
      throw new TypeError(`${what} is declared twice; give one of them another name`);
    this.handlers.set(key, handler);
  }

  /** @internal */
  protected assertOpen(): void {
    if (this.sealed) throw new TypeError("the plugin is running, so its manifest is fixed; use `plugin.add`");
  }
}

// Nothing checks a plugin's types before it runs, and a slip would leave a guard off without a word.

function checkKeys(what: string, given: object, known: object): void {
  const slip = Object.keys(given).find((key) => !Object.hasOwn(known, key));
  if (slip) throw new TypeError(`${what} has no \`${slip}\`; it takes ${Object.keys(known).join(", ")}`);
}

function checkEvent(how: "on" | "wrap", event: string, mode: api.Mode | undefined): void {
  if (mode === undefined) {
    const kin = [...MODES.keys()].filter((known) => known.split("/")[0] === event.split("/")[0]);
    if (kin.length > 0) throw new TypeError(`there is no event \`${event}\`; there are ${kin.join(", ")}`);
  } else if (mode === "waterfall" && how === "on") {
    throw new TypeError(`\`${event}\` is a waterfall; listen to it with \`wrap\`, not \`on\``);
  } else if (mode !== "waterfall" && how === "wrap") {
    throw new TypeError(`\`${event}\` is not a waterfall; listen to it with \`on\`, not \`wrap\``);
  }
}

function fieldsAsText(payload: object): Map<string, string> {
  const fields = Object.entries(payload).filter(([, value]) => value !== undefined);
  return new Map(fields.map(([field, value]) => [field, JSON.stringify(value)]));
}
