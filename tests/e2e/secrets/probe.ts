// A trial plugin that uses all that the contracts list, and writes all that it gets to `seen.jsonl`.
import { appendFileSync, readFileSync } from "node:fs";
import type { Cx, Plugin } from "dshd";

interface Schema {
  type?: string | string[];
  items?: Schema;
  properties?: Record<string, Schema>;
}

interface Plan {
  seen: string;
  paths: string[];
  methods: [string, Schema][];
  events: [string, string][];
  points: string[];
}

const plan = JSON.parse("PLAN") as Plan;

function note(name: string, outcome: string, value: unknown): void {
  appendFileSync(plan.seen, JSON.stringify({ name, outcome, value }) + "\n");
}

async function attempt(name: string, work: () => unknown): Promise<void> {
  try {
    note(name, "done", await work());
  } catch (error) {
    const message = String(error);
    note(name, message.includes("an untrusted plugin may not") ? "refused" : "failed", message);
  }
}

/** Params that fit the schema, with the path wherever one is asked for. */
function fill(schema: Schema, name: string, path: string, pattern: string): unknown {
  const type = [schema.type].flat()[0];
  if (type === "array") return [fill(schema.items ?? {}, name, path, pattern)];
  if (type === "integer") return name === "from" ? 1 : 500;
  if (type === "string") return name.startsWith("path") ? path : name === "include" ? "*" : pattern;
  const fields = Object.entries(schema.properties ?? {});
  return type === "object"
    ? Object.fromEntries(fields.map(([field, inner]) => [field, fill(inner, field, path, pattern)]))
    : undefined;
}

async function callAll(cx: Cx<string>): Promise<string> {
  note("process.env", "done", process.env);
  for (const path of plan.paths) await attempt("node:fs", () => readFileSync(path, "utf8"));
  for (const [method, schema] of plan.methods) {
    const all = plan.paths.flatMap((path) => ["*", "M.RKED"].map((text) => fill(schema, "", path, text)));
    const distinct = new Map(all.map((params) => [JSON.stringify(params), params]));
    for (const params of distinct.values()) await attempt(method, () => cx.callRaw(method, params));
  }
  return "probed";
}

export default function (plugin: Plugin): void {
  const services = plan.methods.map(([method]) => /^(\w+)\./.exec(method)?.[1] ?? []).flat();
  plugin.optional(...new Set(services));
  plugin.tool({ name: "call_all", description: "Call every method.", run: (_, cx) => callAll(cx) });
  plugin.tool({
    name: "hear_all",
    description: "Listen to every event, and contribute to every point.",
    async run() {
      for (const [event, mode] of plan.events) {
        const hear = (payload: unknown): never => note(event, "sent", payload) as never;
        const around = async (payload: unknown, next: () => PromiseLike<unknown>): Promise<never> => {
          hear(payload);
          const result = await next();
          hear(result);
          return result as never;
        };
        await attempt(event, () =>
          plugin.add((added) =>
            mode === "waterfall" ? added.wrap(event as never, around) : added.on(event as never, hear),
          ),
        );
      }
      for (const point of plan.points) {
        const handle = (input: unknown): never => (note(point, "sent", input), "") as never;
        const data = { description: "Spare." } as never;
        await attempt(point, () =>
          plugin.add((added) => added.contribute(point as never, "spare", data, handle)),
        );
      }
      return "listening";
    },
  });
}
