// The web page's first run and its settings. `cargo test --test e2e web` runs these.

import assert from "node:assert/strict";
import { join } from "node:path";

import { scene } from "./scene.mjs";
import { REPOSITORY } from "./support.mjs";

scene(
  "the first run leads to the demo, or to a model and a first answer",
  { setUp: false },
  async (s, page, model) => {
    await s.shows(".welcome", s.work);
    await s.click("Try the demo");
    await s.ended(1);
    const [{ cwd }] = await s.call("sessions.list");
    assert.match(s.read(join(cwd, "leap.sh")), /% 400/);
    await s.shows(".diff .added", "% 400");

    await page.keyboard.press("Control+Shift+O");
    await s.click("Use a local server");
    await s.send("too early");
    await s.shows(".toast", "Set up a model first.");
    assert.equal(await s.composer.inputValue(), "too early");
    await page.getByLabel("Address").fill("my server");
    await s.click("Connect");
    await s.shows(".problem", "must be a whole URL");
    await page.getByLabel("Address").fill(model.url.replace("/v1", ""));
    await page.getByLabel("Key").fill(" secret-key ");
    await s.click("Connect");
    await s.click("mock");
    await s.shows("h2", "What shall we work on?");
    await s.send("hello");
    const request = await model.next();
    assert.equal(request.headers.authorization, "Bearer secret-key");
    request.end("Hello to you.");
    await s.shows(".reply", "Hello to you.");
    await s.shows(".usage", "75% cached");
    assert.equal((await s.call("sessions.list"))[0].cwd, s.work);
    assert.doesNotMatch(s.read(join(s.home, "config.toml")), /secret-key/);
  },
);

scene(
  "a pasted key is all the set-up, and another workspace can be chosen",
  { setUp: false },
  async (s, page, model) => {
    await s.call("agents.open", { session: "early", create: true, cwd: s.work });
    await s.call("agents.send", { session: "early", content: [{ type: "text", text: "Too early" }] });
    await page.locator(".session", { hasText: "Too early" }).click();
    await s.shows(".end .problem", "No model");
    await s.shows(".bubble", "Too early");
    await page.getByRole("link", { name: "New session" }).first().click();

    await s.call("config/set", { key: "plugins.llm.config.providers.deepseek.base_url", value: model.url });
    await s.call("scope/settle");
    await page.getByRole("combobox", { name: "Provider" }).selectOption("deepseek");
    await page.getByLabel("Key").fill("sk-pasted");
    await s.click("Save");
    await s.shows("h2", "What shall we work on?");
    s.write("inner/here.txt", "");
    await page.getByTitle("Workspace", { exact: true }).click();
    for (const [path, selector] of [
      ["~/nowhere", "dialog .problem"],
      ["inner", ".welcome .clip"],
    ]) {
      await page.getByRole("textbox", { name: "Workspace" }).fill(path);
      await s.click("Save");
      await s.shows(selector, path);
    }
    await s.send("List");
    const request = await model.next();
    assert.equal(request.headers.authorization, "Bearer sk-pasted");
    request.call("bash", { command: "ls" });
    await s.shows(".output", "here.txt");
  },
);

scene(
  "a call is shown as its tool declares, and only a declared diff is drawn as one",
  { config: `[plugins.ship]\npath = "${REPOSITORY}/tests/e2e/traits/ship.ts"` },
  async (s, page, model) => {
    await s.send("Ship it");
    (await model.next()).call("ship", { recipe: "show" });
    await s.shows(".tool .summary code", /^show$/);
    await s.shows(".tool .output", "diff --git");
    (await model.next()).call("stamp", { sheets: ["a.txt"] });
    await s.shows(".tool .diff .added", "inked");
    (await model.next()).call("write", { file_path: "b.txt", content: "written" });
    (await model.next()).end("Shipped.");
    await s.ended(1);
    await s.send("/diff 1");
    await s.shows(".said .diff .added", "written");
    await s.send("/quote it");
    await s.shows(".said > pre", "diff --git");
  },
);

scene(
  "a killed plugin comes back, and its panel and card come and go with it",
  { config: `[plugins.bookmarks]\npath = "${REPOSITORY}/plugins/examples/bookmarks.ts"` },
  async (s, page, model) => {
    await s.send("Mark it");
    (await model.next()).call("bookmark", { place: "a.rs:7", why: "off by one" });
    (await model.next()).end("Marked.");
    await s.shows(".tool strong", "Bookmarked");
    await s.click("Panels");
    await s.shows(".panels li", "off by one");
    await s.click("Clear");
    await s.shows(".panels", "None yet.");
    await s.call("config/set", { key: "plugins.bookmarks.disabled", value: true });
    await s.shows(".panels", "No plugin has added a panel.");
    await s.lacks(".tool strong");
    await s.click("bookmark");
    await s.shows(".tool .output", "Noted.");

    await page.getByRole("link", { name: "Plugins and settings" }).click();
    await page.getByRole("link", { name: "bookmarks" }).click();
    await s.click("Enable");
    await s.shows(".node[data-state=active]", "bookmarks");
    await page.locator(".graph").getByRole("link", { name: "tools", exact: true }).click();
    const pidOf = async (id) => (await s.call("plugin/info", { id })).status.pid;
    process.kill(await pidOf("tools"), "SIGKILL");
    await s.shows(".node[data-state=active]", /^tools↻1$/);
    await s.shows(".details dd", new RegExp(`^${await pidOf("tools")} · [\\d.]+ MiB`));
    await s.shows(".details .output", /SIGKILL|signal/);

    await page.locator(".graph").getByRole("link", { name: "llm", exact: true }).click();
    const retries = page.locator(".field", { has: page.getByText("retries", { exact: true }) });
    await retries.getByRole("textbox").fill("-1");
    await page.keyboard.press("Enter");
    await s.shows(".field .problem", "at least 0");
    const before = await pidOf("llm");
    await retries.getByRole("textbox").fill("2");
    await page.keyboard.press("Enter");
    await s.lacks(".field .problem");
    await s.lacks(".details dd", new RegExp(`^${before}\\b`));
    assert.match(s.read(join(s.home, "config.toml")), /retries = 2/);
  },
);
