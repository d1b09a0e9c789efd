// An editor made of the official ACP client: `node editor.mjs DSHD SCENARIO`. It checks what it is sent
// against the protocol's schema, which the client alone would only repair or drop.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

import * as acp from "@agentclientprotocol/sdk";

const require = createRequire(import.meta.url);
const Ajv = require(
  require.resolve("ajv/dist/2020.js", { paths: [require.resolve("@modelcontextprotocol/sdk/types.js")] }),
);
const ajv = new Ajv({ strict: false, validateFormats: false });
ajv.addSchema({ $defs: require("@agentclientprotocol/sdk/schema/v1/schema.json").$defs }, "acp");
const conforms = (type, value) =>
  assert.ok(ajv.validate(`acp#/$defs/${type}`, value), JSON.stringify([value, ajv.errors]));
const SENT = {
  "session/update": "SessionNotification",
  "session/request_permission": "RequestPermissionRequest",
};

const [executable, scenario] = process.argv.slice(2);
const cwd = process.cwd();
const text = (text) => ({ type: "text", text });

async function editor(work, onPermission = () => assert.fail("nothing should be asked")) {
  const child = spawn(executable, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
  const { readable, writable } = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));
  const updates = [];
  const arrivals = new EventTarget();
  const checking = new TransformStream({
    transform(message, stream) {
      if (SENT[message.method]) conforms(SENT[message.method], message.params);
      if (message.method === "session/update") updates.push(message.params.update);
      arrivals.dispatchEvent(new Event("message"));
      stream.enqueue(message);
    },
  });
  const of = (kind) => updates.filter((update) => update.sessionUpdate === kind);
  const seen = {
    of,
    text: (kind) =>
      of(kind)
        .map((update) => update.content.text)
        .join(""),
    async until(holds) {
      while (!updates.some(holds)) await once(arrivals, "message");
    },
  };
  const result = await acp
    .client({ name: "test" })
    .onRequest("session/request_permission", ({ params }) => onPermission(params, seen))
    .onNotification("session/update", () => {})
    .connectWith({ readable: readable.pipeThrough(checking), writable }, async (agent) => {
      const hello = await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
      conforms("InitializeResponse", hello);
      return work(agent, seen, child);
    });
  child.stdin.end();
  assert.deepEqual(await once(child, "exit"), [0, null]);
  return result;
}

const scenarios = {
  async aside() {
    const sessionId = await editor(async (agent, seen) => {
      const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
      const send = async (...prompt) =>
        (await agent.request("session/prompt", { sessionId, prompt })).stopReason;
      const running = send(text("!echo early-$((1+1)); sleep 600"));
      await seen.until(({ content }) => content?.[0]?.content.text.includes("early-2"));
      await agent.notify("session/cancel", { sessionId });
      assert.equal(await running, "cancelled");
      assert.match(seen.of("tool_call_update").at(-1).content[0].content.text, /early-2\n\[stopped\]/);

      assert.equal(await send(text("/btw why")), "end_turn");
      assert.equal(seen.text("agent_message_chunk"), "- one\n- two\n\n");
      assert.equal(seen.text("user_message_chunk"), "");
      const attached = { type: "resource", resource: { uri: "!touch made", text: "" } };
      await assert.rejects(send(text("!cat "), attached), /takes no mention/);
      assert.equal(await send(attached), "end_turn");
      return sessionId;
    });
    await editor(async (agent, seen) => {
      await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
      assert.match(seen.text("user_message_chunk"), /^!echo.*\/btw why/);
      assert.match(seen.text("agent_message_chunk"), /^```\nearly-2\n\[stopped\]\n```\n\n- one\n- two/);
    });
  },

  async task() {
    const allow = ({ toolCall, options }, seen) => {
      assert.equal(toolCall.toolCallId, seen.of("tool_call").at(-1).toolCallId);
      assert.match(JSON.stringify(toolCall.content), /touch \.\.\/outside/);
      return {
        outcome: {
          outcome: "selected",
          optionId: options.find(({ kind }) => kind === "allow_once").optionId,
        },
      };
    };
    const sessionId = await editor(async (agent, seen) => {
      const opened = await agent.request("session/new", { cwd, mcpServers: [] });
      conforms("NewSessionResponse", opened);
      const { sessionId } = opened;
      const link = { type: "resource_link", name: "a b.txt", uri: pathToFileURL("a b.txt").href };
      assert.deepEqual(await agent.request("session/prompt", { sessionId, prompt: [text("mend"), link] }), {
        stopReason: "end_turn",
      });
      assert.equal(seen.text("agent_thought_chunk"), "Let me see.");
      assert.equal(seen.text("agent_message_chunk"), "It is mended.");
      assert.equal(seen.text("user_message_chunk"), "");
      assert.deepEqual(seen.of("plan")[0].entries, [
        { content: "Mend it", status: "in_progress", priority: "medium" },
      ]);
      const diffs = seen
        .of("tool_call_update")
        .flatMap(({ content }) => content ?? [])
        .filter(({ type }) => type === "diff");
      assert.deepEqual(diffs, [
        { type: "diff", path: `${cwd}/a b.txt`, oldText: "kept\nold", newText: "kept\nnew" },
      ]);

      await agent.request("session/set_mode", { sessionId, modeId: "read-only" });
      await seen.until(({ currentModeId }) => currentModeId === "read-only");
      await seen.until(({ availableCommands }) => availableCommands?.some(({ name }) => name === "model"));
      await agent.request("session/prompt", { sessionId, prompt: [text("/model")] });
      assert.match(seen.text("agent_message_chunk"), /env\/mock/);
      return sessionId;
    }, allow);

    await editor(async (agent, seen) => {
      const listed = await agent.request("session/list", { cwd });
      conforms("ListSessionsResponse", listed);
      assert.deepEqual(
        listed.sessions.map((session) => session.sessionId),
        [sessionId],
      );
      const { modes } = await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
      assert.equal(modes.currentModeId, "read-only");
      assert.match(seen.text("user_message_chunk"), /^mend/);
      assert.equal(seen.text("agent_message_chunk"), "It is mended.");
      assert.equal(seen.of("tool_call").length, 4);
    });
  },

  prefix: () =>
    editor(
      async (agent) => {
        const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
        await agent.request("session/prompt", { sessionId, prompt: [text("go")] });
      },
      ({ options }) => {
        const { optionId, kind } = options.find(({ name }) => name === "Allow `git init *` for this session");
        assert.equal(kind, "allow_always");
        return { outcome: { outcome: "selected", optionId } };
      },
    ),

  cancel: () =>
    editor(async (agent, seen) => {
      const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
      const turn = agent.request("session/prompt", { sessionId, prompt: [text("wait")] });
      await seen.until(({ content }) => JSON.stringify(content ?? "").includes("begun-2"));
      // Editors render Markdown, so output comes in a fence that it cannot close.
      assert.deepEqual(seen.of("tool_call_update").at(-1).content, [
        { type: "content", content: text("````\n``` begun-2\n````") },
      ]);
      await agent.notify("session/cancel", { sessionId });
      assert.deepEqual(await turn, { stopReason: "cancelled" });
      assert.equal(seen.of("tool_call_update").at(-1).status, "failed");

      // ACP's -32000 would send the user to a login that does not exist.
      await assert.rejects(
        agent.request("session/prompt", { sessionId, prompt: [text("again")] }),
        (error) => error.code !== -32000 && /no credit/.test(error.message),
      );
    }),

  async mentions() {
    await editor(async (agent) => {
      const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
      const prompt = ["key", "notes"].map((name) => ({
        type: "resource",
        resource: { uri: pathToFileURL(name).href, text: `content of ${name}` },
      }));
      await agent.request("session/prompt", { sessionId, prompt });
    });
  },

  async stop() {
    const whole = /^The first half\s+\*\(The reply was stopped\.\)\*\s+$/;
    const sessionId = await editor(async (agent, seen) => {
      const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
      const turn = agent.request("session/prompt", { sessionId, prompt: [text("tell me")] });
      await seen.until(({ content }) => content?.text === "The first half");
      await agent.notify("session/cancel", { sessionId });
      assert.deepEqual(await turn, { stopReason: "cancelled" });
      assert.match(seen.text("agent_message_chunk"), whole);
      return sessionId;
    });
    await editor(async (agent, seen) => {
      await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
      assert.match(seen.text("agent_message_chunk"), whole);
    });
  },

  async pickers() {
    const current = (options) => options.map(({ id, currentValue }) => `${id}=${currentValue}`).join(" ");
    const sessionId = await editor(async (agent, seen) => {
      const opened = await agent.request("session/new", { cwd, mcpServers: [] });
      const { sessionId, configOptions } = opened;
      assert.equal(current(configOptions), "model=env/mock effort=default mode=workspace-write");
      assert.deepEqual(
        configOptions.map(({ category }) => category),
        ["model", "thought_level", "mode"],
      );
      // A slow list comes as an update.
      const hasSecond = ({ configOptions }) =>
        configOptions?.[0].options.some(({ value }) => value === "env/second");
      if (!hasSecond(opened)) await seen.until(hasSecond);

      const set = (configId, value) =>
        agent.request("session/set_config_option", { sessionId, configId, value });
      await set("model", "env/second");
      await set("effort", "high");
      const answer = await set("mode", "read-only");
      conforms("SetSessionConfigOptionResponse", answer);
      assert.equal(current(answer.configOptions), "model=env/second effort=high mode=read-only");
      await seen.until(({ currentModeId }) => currentModeId === "read-only");
      await assert.rejects(set("effort", "some"), /not an effort/);
      await assert.rejects(set("colour", "red"), /not an option/);
      await agent.request("session/prompt", { sessionId, prompt: [text("go")] });

      await agent.request("session/prompt", { sessionId, prompt: [text("/model env/unlisted")] });
      await seen.until(({ configOptions }) => configOptions?.[0].currentValue === "env/unlisted");
      assert.equal(seen.of("config_option_update").at(-1).configOptions[0].options[0].value, "env/unlisted");
      await set("effort", "default");
      return sessionId;
    });
    await editor(async (agent) => {
      const loaded = await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
      conforms("LoadSessionResponse", loaded);
      assert.equal(current(loaded.configOptions), "model=env/unlisted effort=default mode=read-only");
    });
  },

  commands: () =>
    editor(async (agent, seen) => {
      await agent.request("session/new", { cwd, mcpServers: [] });
      const lists = () => seen.of("available_commands_update");
      await seen.until(() => lists().length === 1);
      mkdirSync(".dshd/skills/ship", { recursive: true });
      writeFileSync(".dshd/skills/ship/SKILL.md", "---\ndescription: Ships.\n---\nShip it.");
      await seen.until(() => lists().length === 2);
      rmSync(".dshd", { recursive: true });
      await seen.until(() => lists().length === 3);
      assert.deepEqual(
        lists().map(({ availableCommands }) => availableCommands.some(({ name }) => name === "ship")),
        [false, true, false],
      );
    }),

  refusal: () =>
    editor(async (agent, seen) => {
      const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
      const ask = (words) => agent.request("session/prompt", { sessionId, prompt: [text(words)] });
      await ask("prompt kept");
      assert.deepEqual(await ask("prompt refused"), { stopReason: "refusal" });
      await assert.rejects(ask("prompt with effects"), /the model refused/);
      assert.deepEqual(await ask("prompt last"), { stopReason: "end_turn" });
      assert.doesNotMatch(seen.text("agent_message_chunk"), /rewound/);
    }),

  traits: () =>
    editor(async (agent, seen) => {
      const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
      await agent.request("session/prompt", { sessionId, prompt: [text("ship it")] });
      assert.deepEqual(
        seen.of("tool_call").map(({ kind, title }) => `${kind}: ${title}`),
        ["execute: ship show", 'edit: stamp ["a"]'],
      );
      const [printed, edited] = seen.of("tool_call_update").filter(({ status }) => status === "completed");
      assert.match(printed.content[0].content.text, /^```\ndiff --git/);
      assert.deepEqual(edited.content, [
        { type: "diff", path: "/a", oldText: "blank\n", newText: "inked\n" },
      ]);
    }),

  mcp: () =>
    editor(async (agent) => {
      const args = [require.resolve("@modelcontextprotocol/server-everything/dist/index.js")];
      const mcpServers = [
        { name: "all", command: process.execPath, args, env: [{ name: "TOKEN", value: "hush" }] },
      ];
      const { sessionId } = await agent.request("session/new", { cwd, mcpServers });
      await agent.request("session/prompt", { sessionId, prompt: [text("echo")] });
    }),
};

await scenarios[scenario]();
