// The settings of providers and plugins: nothing that works is replaced by what does not, and nothing typed is lost.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { after } from "node:test";

import { scene, SLOW } from "./scene.mjs";

/** Each team takes its own key. `bare` has no list of models, and `silent` never answers. */
const teams = createServer((request, response) => {
  const [, team, ...rest] = request.url.split("/");
  const refuse = (status, message) => response.writeHead(status).end(JSON.stringify({ error: { message } }));
  if (team === "silent") return;
  if (rest[0] !== "v1" || (team === "bare" && request.method === "GET")) return refuse(404, "Not Found");
  if (request.method === "GET")
    return response.end(JSON.stringify({ data: [{ id: `${team}-1` }, { id: `${team}-2` }] }));
  if (request.headers.authorization === "Bearer sk-sees-no-model")
    return refuse(404, "The model does not exist");
  if (!request.headers.authorization?.startsWith(`Bearer sk-${team}`))
    return refuse(401, "That is no valid key");
  const chunk = { choices: [{ index: 0, delta: { content: "OK" }, finish_reason: "stop" }] };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
});
await once(teams.listen(0, "127.0.0.1").unref(), "listening");
after(() => teams.closeAllConnections());
const { port } = teams.address();
const at = (team) => `http://127.0.0.1:${port}/${team}/v1`;

const PROVIDERS = `[plugins.llm.config]
list_ms = 600_000
providers.quiet = { base_url = "${at("silent")}", api_key_env = "LANG" }
providers.deepseek = { base_url = "${at("deep")}", api_key = "sk-deep-in-config" }`;

scene(
  "a provider is stored once it has answered, and its card says what is so",
  { ...SLOW, setUp: false, config: PROVIDERS },
  async (s, page) => {
    const [config, keys] = ["config.toml", "keys.toml"].map((file) => () => s.read(join(s.home, file)));
    const [add, card] = [page.locator(".add-provider"), (hasText) => page.locator(".provider", { hasText })];
    const connect = async (address, key, model = "") => {
      await add.locator("[name=address]").fill(address);
      await add.locator("[name=key]").fill(key);
      await add.locator("[name=model]").fill(model);
      await s.click("Connect");
    };
    await page
      .getByLabel("Model", { exact: true })
      .locator("option", { hasText: "deep-1" })
      .waitFor({ state: "attached" });
    await s.go("settings/providers");
    await card("deep-2").getByText("providers.deepseek.api_key").waitFor();
    await card("Asking for its models").getByText("From the variable LANG").waitFor();

    await add.getByLabel("Provider").selectOption({ label: "Azure OpenAI" });
    await add.locator("[name=address-azure][required]").waitFor();
    await add.getByLabel("Provider").selectOption("deepseek");
    await s.shows(".add-provider .warn", "It goes before a stored key");
    await add.locator("[name=key]").fill("sk-deep-pasted");
    await s.click("Save");
    await s.shows(".provider .warn", "The stored key is not used");
    const stored = keys();
    await add.locator("[name=key]").fill("sk-mistyped");
    await s.click("Save");
    await s.shows(".add-provider .problem", /no valid key[^]*Nothing was stored/);
    const credentials = { provider: "deepseek", key: "sk-sees-no-model" };
    await assert.rejects(s.call("llm.connect", { credentials }), /the stored key stays/);
    assert.equal(keys(), stored);

    await s.click("Use a local server");
    for (const address of ["http://me:sesame@host/v1", "http://host/v1?key=sesame"]) {
      await add.locator("[name=address]").fill(address.slice(0, 16));
      await add.locator("[name=address]").fill(address);
      assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /sesame/);
    }
    await connect(at("teamA"), "sk-teamA");
    await s.shows("[role=status]", "teamA-1 has answered");
    const before = [config(), keys()];
    await connect(`${at("teamA")}/`, "sk-mistyped");
    await s.shows(".add-provider .problem", "no valid key");
    await connect(at("teamA").replace("v1", "v2"), "sk-teamA-new");
    await s.shows(".add-provider .problem", "give the name of a model");
    assert.deepEqual([config(), keys()], before);
    await connect(at("teamB"), "sk-teamB");
    await s.shows("[role=status]", "teamB-1 has answered");
    await connect(at("bare"), "sk-bare", "unlisted");
    await card(at("bare")).getByRole("button", { name: "unlisted" }).waitFor();
    await card(at("teamB")).getByRole("button", { name: "teamB-2" }).waitFor();

    const model = `local-${port}/teamA-2`;
    await s.click("teamA-2");
    await s.shows("[role=status]", `${model} is the default model`);
    await s.call("agents.open", { session: "uses-it", create: true, cwd: s.work, settings: { model } });
    await s.click(`Remove local-${port}`);
    await s.shows("dialog", new RegExp(`keys.toml.*providers.local-${port}, model.*${model}.*uses-it`));
    await s.click("Remove");
    await s.lacks(".provider", at("teamA"));
    assert.doesNotMatch(config() + keys(), /teamA/);
    assert.match(config() + keys(), /teamB\/v1[^]*sk-teamB/);
    assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /sk-/);
  },
);

const PLUGINS = `# About the prompt

[plugins.system-prompt.config]
# My words
append = """
One.

Two."""

[plugins.llm.config]
# Mine

retries = 3 # few
fallback = [
  "own/a", # the first
  # the second
  "own/b",
]
providers.own = { base_url = "${at("own")}", api_key = "sk-own-secret" }`;

scene(
  "a plugin's form saves what was typed, and only over what it showed",
  { delayMs: 0, config: PLUGINS },
  async (s, page) => {
    const config = () => s.read(join(s.home, "config.toml"));
    const get = (key) => s.call("config/get", { key: `plugins.${key}` });
    const field = (name) => page.locator(".form").getByLabel(name, { exact: true });
    const storage = () => page.evaluate(() => JSON.stringify(localStorage));
    const save = async () => (await s.click("Save"), s.shows(".save [role=status]", /^Saved$/));

    await s.go("settings/plugins/system-prompt");
    await field("append").press("Control+End");
    await page.keyboard.type("!");
    await s.until(async () => (await storage()).includes("Two.!"));
    await s.go("settings/plugins/llm");
    await field("idle_ms").fill("30s");
    await field("retries").fill("30s");
    await s.click("Save");
    await s.shows(".field .problem", "Write a whole number");
    await field("retries").fill("");
    await field("fallback").fill("own/b\nown/c");
    await s.until(async () => (await storage()).includes("own/c"));
    await page.reload();
    await s.call("config/set", { key: "plugins.llm.config.idle_ms", value: 9000 });
    await s.call("config/set", { key: "plugins.llm.config.list_ms", value: 8000 });
    await s.click("Save");
    await s.shows(".save .problem", "Nothing was saved");
    await s.shows(".stale", "9000");
    assert.equal(await field("list_ms").inputValue(), "8000");
    await s.click("Keep mine");
    await save();
    assert.match(
      config(),
      /# Mine\n\n# few\nfallback = \[\n *# the first\n *# the second\n *"own\/b",\n *"own\/c",\n\]/,
    );
    assert.match(config(), /idle_ms = 30000\nlist_ms = 8000/);

    await s.click("providers");
    await s.click("own");
    assert.equal(await field("api_key").inputValue(), "(hidden)");
    const working = config();
    await field("api_key").fill("sk-own-typed");
    await field("base_url").fill("nowhere");
    await s.click("Save");
    await s.shows(".save .problem", /nothing was changed.*must be a whole URL/);
    assert.equal(config(), working);
    assert.match(await storage(), /nowhere/);
    assert.doesNotMatch((await storage()) + (await page.locator("body").innerText()), /sk-own/);
    await s.click("Discard");

    await s.go("settings/plugins/system-prompt");
    await save();
    assert.equal(await get("system-prompt.config.append"), "One.\n\nTwo.!");
    assert.match(config(), /^# About the prompt\n\n.*\n# My words\n/);

    await s.go("settings/plugins/agents");
    await field("permission").selectOption("full");
    await s.click("Save");
    await s.shows("dialog", /workspace-write.*full.*no sandbox/);
    await page.keyboard.press("Enter");
    await s.lacks("dialog");
    assert.equal(await get("agents.config.permission"), "workspace-write");
    await s.click("Save");
    await s.click("Allow more");
    await s.shows(".save [role=status]", /^Saved$/);
    assert.equal(await get("agents.config.permission"), "full");

    const env = { DSHD_BASE_URL: s.model.url, DSHD_MODEL: "mock" };
    await s.call("agents.open", { session: "busy", create: true, cwd: s.work, env });
    await s.call("agents.send", { session: "busy", content: [{ type: "text", text: "A long task" }] });
    await s.model.next();
    for (const [id, says] of [
      ["sessions", /stop too: .*agents.*may fail.*A long task/],
      ["web", "This page ends"],
      ["sandbox", "the commands fail"],
      ["approval", /Nobody can be asked.*tools\/pre-execute/],
    ]) {
      await s.go(`settings/plugins/${id}`);
      await s.shows(".details h2", id);
      await s.click("Disable");
      await s.shows("dialog", says);
      if (id !== "approval") await s.click("Cancel");
    }
    await page.locator("dialog").getByRole("button", { name: "Disable" }).click();
    await s.shows(".node[data-state=disabled]", "approval");
    assert.equal(config().match(/disabled = true/g).length, 1);
  },
);

const PHONE = { locale: "zh-CN", viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

scene("on a phone, in Chinese, the plugins are read and reached by keyboard", PHONE, async (s, page) => {
  const pastTheEdge = () =>
    page
      .locator("main *")
      .evaluateAll((all) =>
        all.filter((it) => it.getBoundingClientRect().right > 361).map((it) => it.outerHTML),
      );
  await s.go("session/gone");
  await s.shows(".problem", "没有会话 gone");
  await s.go("settings/plugins");
  await page.locator(".node[title='已停用: 已在配置中停用']").first().waitFor();
  assert.deepEqual(await pastTheEdge(), []);

  await page.getByRole("searchbox", { name: "查找插件" }).fill("sandb");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await s.shows("h2:focus", "sandbox");
  await s.shows(".details p", "规定每个会话可以触及什么");
  await s.shows(".details .links a", "tool-web");
  await s.shows(".field small", "命令是否可以使用网络");
  assert.deepEqual(await pastTheEdge(), []);
  await page.keyboard.press("Escape");
  await s.shows(".node:focus", "sandbox");
});
