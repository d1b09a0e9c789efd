// The TypeScript half of the conformance suite. It does all that `probe.rs` does, as the service `ts`.
import { once } from "node:events";
import { appendFileSync } from "node:fs";

import { Code, type Cx, type Event, type Plugin, requestAt, RpcError, s, Service, Shown, textOf } from "dshd";

interface Text {
  text: string;
}

declare module "dshd" {
  interface Events {
    "probe/told": Event<"emit", Text>;
    "probe/gathered": Event<"parallel", Text>;
    "probe/asked": Event<"serial", Text, string | null>;
    "probe/wrapped": Event<"waterfall", Text & { fixed: string }, string, string>;
  }
}

export default class Probe extends Service {
  readonly #config = this.plugin.config({
    greeting: s.string("What it says.").default("hello"),
    fail_at: s.string().optional(),
  });
  #journal = "";
  #remove: (() => Promise<void>) | undefined;

  constructor(plugin: Plugin) {
    super(plugin, "ts");
    plugin.describe("Does what it is asked").inject("greeter").optional("rs", "sessions");
    plugin.define("probe/told", "emit", { text: s.string() });
    plugin.on("probe/told", ({ text }) => this.#note(`told ${text}`));
    plugin.on("probe/gathered", ({ text }) => this.#note(`gathered ${text}`));
    plugin.on("probe/asked", () => "last", { priority: -1 });
    plugin.on("probe/asked", ({ text }) => (text === "ts" ? "ts answers" : null));
    plugin.wrap(
      "probe/wrapped",
      async ({ text }, next, cx) => {
        if (text === "skip") return "skipped";
        if (text === "overstep") return next({ fixed: "changed" });
        const rest = next({ text: `${text}>ts` });
        if (text === "shout") for await (const item of rest) await cx.progress(item.toUpperCase());
        return `ts(${await rest})`;
      },
      { name: "wrapper", priority: 2, guard: true, writes: ["text"] },
    );
    plugin.tool({
      name: "ts_greet",
      description: "Greet someone.",
      input: { name: s.string("Who."), times: s.integer().optional() },
      readOnly: true,
      run: ({ name, times }) => {
        if (name === "") throw new RpcError(Code.FAILED, "nobody to greet");
        return new Shown(times ?? 1, `${this.#config.greeting} ${name}`);
      },
    });
    plugin.section("ts", () => `Say ${this.#config.greeting}.`);
    plugin.command("ts", { description: "Shout" }, (line) => ({ text: line.arguments.toUpperCase() }));
    plugin.model("ts", async (request, cx) => {
      const last = (await requestAt(request, cx)).messages.at(-1);
      const text = `${request.model} heard ${textOf(last?.content)}`;
      await cx.progress([{ text }]);
      return { content: [{ type: "text", text }] };
    });
  }

  override initialize({ dataDir }: { dataDir: string }): void {
    this.#journal = `${dataDir}/journal`;
    this.#step("initialize");
  }

  override async activate(): Promise<void> {
    for (const name of ["a", "b"]) {
      await this.plugin.addEffect(() => {
        this.#note(`set up ${name}`);
        return () => this.#note(`undo ${name}`);
      });
    }
    this.#step("activate");
  }

  override async deactivate(reason: string, cx: Cx): Promise<void> {
    this.#note(`deactivate ${reason}: ${String(await cx.callRaw("greeter.greet", { name: "you" }))}`);
  }

  override shutdown(removed: boolean): void {
    this.#note(`shutdown ${removed}`);
  }

  echo({ value }: { value: unknown }): unknown {
    return value;
  }

  async about(_: object, cx: Cx): Promise<object> {
    const { scope, trace, caller } = cx;
    return { greeting: this.#config.greeting, scope, trace, caller, data: await cx.scopeData() };
  }

  fail(): never {
    throw new RpcError(1234, "as asked", { why: "test" });
  }

  crash(): never {
    throw new TypeError("a bug");
  }

  large(): string {
    return "x".repeat(33 << 20);
  }

  print({ text }: Text, cx: Cx): void {
    process.stdout.write(`printed ${text}\n`);
    cx.log("warn", `logged ${text}`);
  }

  async count({ to }: { to: number }, cx: Cx<number>): Promise<string> {
    for (let n = 1; n <= to; n++) await cx.progress(n);
    return "counted";
  }

  async flood({ to }: { to: number }, cx: Cx<string>): Promise<string> {
    for (let n = 1; n <= to; n++) {
      await cx.progress(`${n}${" ".repeat(100_000)}`);
      this.#note("sent");
    }
    return "flooded";
  }

  async hang({ text }: Text, cx: Cx<string>): Promise<string> {
    const ended =
      text === "drain" ? this.plugin.draining : text === "tidy" ? cx.handleCancel() : new EventTarget();
    await Promise.all([once(ended, "abort"), cx.progress("started")]);
    if (text === "drain") throw new RpcError(Code.AGAIN, "call again");
    this.#note("tidied");
    return "tidied";
  }

  async relay({ method, params }: { method: string; params: unknown }, cx: Cx<unknown>): Promise<unknown> {
    const call = cx.callRaw(method, params);
    for await (const item of call) await cx.progress(item);
    return call;
  }

  async dispatch({ text }: Text, cx: Cx): Promise<unknown> {
    cx.emit("probe/told", { text });
    await cx.parallel("probe/gathered", { text });
    return cx.serial("probe/asked", { text });
  }

  waterfall({ text }: Text, cx: Cx): Promise<string> {
    return cx.waterfall("probe/wrapped", { text, fixed: "fixed" }, async (event, cx) => {
      await cx.progress("acting");
      return event.text;
    });
  }

  async add(): Promise<void> {
    this.#remove = await this.plugin.add((added) => {
      added.tool({ name: "extra", description: "Added later.", run: () => "extra" });
    });
  }

  async remove(): Promise<void> {
    await this.#remove?.();
  }

  async mount({ text }: Text, cx: Cx): Promise<void> {
    await cx.mount("child", { path: text });
  }

  #step(step: string): void {
    if (this.#config.fail_at === step) throw new RpcError(Code.FAILED, `refused to ${step}`);
    this.#note(step);
  }

  #note(line: string): void {
    appendFileSync(this.#journal, `${line}\n`);
  }
}
