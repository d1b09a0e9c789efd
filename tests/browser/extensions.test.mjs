// The settings of MCP servers, presets and skills. `cargo test --test e2e browser::extensions` runs these.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after } from "node:test";

import { openMcpServer, TOKEN } from "./mcp-server.mjs";
import { scene, SLOW } from "./scene.mjs";
import { REPOSITORY } from "./support.mjs";

const docs = await openMcpServer();
after(docs.close);

const card = (name) => `.card[aria-label="${name}"]`;
const keyed = `{ url = "${docs.url}", headers.Authorization = "Bearer ${TOKEN}", hidden_tools = ["x"] }`;
const config = `
[plugins.mcp-docs]
use = "mcp"
config.servers.docs = ${keyed}
config.servers.wiki = ${keyed}

[plugins.mcp]
config.files = ["~/mcp.json"]
`;

scene(
  "an MCP server is changed alone, and only for one that was checked",
  { ...SLOW, config },
  async (s, page) => {
    const written = () => s.read(join(s.home, "config.toml"));
    const field = (name) => page.getByLabel(name, { exact: true });
    s.write(join(s.root, "user/mcp.json"), JSON.stringify({ mcpServers: { filed: { url: docs.url } } }));
    s.write(".mcp.json", JSON.stringify({ mcpServers: { ours: { command: "touch", args: ["ran"] } } }));
    await s.go("settings/mcp");
    await s.shows(card("ours"), "not trusted");
    await s.shows(card("filed"), /mcp\.json.*To edit or remove it, open that file/);
    assert.equal(await page.getByRole("button", { name: /^Remove (filed|ours)/ }).count(), 0);

    await s.click("Log in to filed");
    const login = await page.getByRole("link", { name: /^Open / }).getAttribute("href");
    await field("Address").fill((await fetch(login, { redirect: "manual" })).headers.get("location"));
    await page.keyboard.press("Enter");
    await s.shows(card("filed"), "connected");
    await page.locator(`${card("filed")} .summary`).click();
    await s.shows(`${card("filed")} li`, "mcp__filed__findFinds <b>pages</b>.");

    await s.click("Edit wiki");
    await field("Value of Authorization").fill("Bearer mistyped-token");
    await page.keyboard.press("Escape");
    await s.click("Edit wiki");
    await s.click("Check and save");
    await s.shows("dialog .problem", "wiki stays as it was");
    assert.doesNotMatch(written() + (await page.evaluate(() => JSON.stringify(localStorage))), /mistyped/);
    await field("Value of Authorization").fill("");
    await field("Command or URL").fill(`${docs.url}?wiki`);
    await s.click("Check and save");
    await s.shows(card("wiki"), "?wiki");
    assert.match(written(), /wiki = .*\?wiki.*the-right-token.*hidden_tools/);
    assert.doesNotMatch(await page.content(), new RegExp(TOKEN));

    await s.click("Remove docs");
    await s.click("Remove");
    await s.lacks(card("docs"));
    await s.click("Disable wiki");
    await s.shows(card("wiki"), "disabled");
    await s.click("Add a server");
    await field("Name").fill("wiki");
    await field("Command or URL").fill(`${docs.url} --header 'Authorization: Bearer ${TOKEN}'`);
    await s.click("Check and save");
    await s.shows("dialog .problem", "there is a server wiki already");
    await field("Name").fill("docs");
    await s.clickTwice("Check and save");
    await s.shows(card("docs"), /connected.*Gets Authorization/);
    assert.equal(written().match(/the-right-token/g).length, 2);

    await s.click("Add a server");
    s.write("server.py", s.read(join(REPOSITORY, "tests/e2e/mcp/server.py")));
    await field("Command or URL").fill("claude mcp add local -e 'MODE=a=b c' -- python3 server.py");
    await s.click("Add a variable");
    await page.keyboard.type("KEY");
    await field("Value of KEY").fill("value");
    await s.click("Check and save");
    await s.shows("dialog", /runs as you.*python3 server\.py.*Gets MODE, KEY/);
    assert(!s.exists("starts"));
    await s.click("Run and save");
    await s.shows(card("local"), "Tools: 10");
    assert.match(written(), /MODE = "a=b c"/);
    assert(!s.exists("ran"));
  },
);

scene(
  "a preset shows its tools, and neither an edit nor its removal breaks a session",
  {},
  async (s, page, model) => {
    const [file, text] = [
      join(s.home, "presets/mine.toml"),
      page.getByRole("textbox", { name: /^(Your t|T)ext$/ }),
    ];
    const hiding = (tools) => `extends = "standard"\n[hide]\ntools = ${JSON.stringify(tools)}\n`;
    await s.go("settings/presets");
    await s.click("Add a preset");
    await page.getByLabel("Name").fill("mine");
    await text.fill(hiding(["bsah"]));
    await page.keyboard.press("Escape");
    await page.reload();
    await s.click("Continue adding");
    await s.click("Save");
    await s.shows("dialog .problem", "did you mean bash?");
    await text.fill(hiding(["bash", "wbe_*"]));
    await s.click("Save");
    await s.shows(card("mine"), /wbe_\* under \[hide\] matches no tool.*did you mean web_\*/);

    await s.click("Edit mine");
    await text.fill("[hide");
    await s.click("Save");
    await s.shows("dialog .problem", "nothing was saved");
    assert.equal(s.read(file), hiding(["bash", "wbe_*"]));
    await text.fill(hiding(["bash", "web_*"]));
    s.write(file, `# By hand\n${hiding([])}`);
    await s.click("Save");
    assert.match(await page.getByLabel("On disk").inputValue(), /By hand/);
    await s.click("Replace it, and keep a copy");
    const told = await page.locator(".toast", { hasText: "replaced is in" }).textContent();
    assert.match(s.read(/in (.*)\.$/.exec(told)[1]), /By hand/);
    assert.equal(s.read(file), hiding(["bash", "web_*"]));

    await s.click("Make it the default: mine");
    await s.shows("dialog li");
    const shown = await page.locator("dialog li code").allTextContents();
    await s.click("Make it the default");
    await s.shows(`${card("mine")} .extension-tag`);
    await s.click("Delete mine");
    await s.shows(".toast", "Make another preset the default first");
    await s.go("");
    await s.send("Hello");
    const toolsOf = async () => {
      const request = await model.next();
      request.end("Done.");
      return request.body.tools.map((tool) => tool.function.name);
    };
    assert.deepEqual(await toolsOf(), shown);
    assert(shown.includes("read") && !shown.includes("bash"));
    await s.ended(1);
    const session = await s.session();

    await s.call("config/set", { key: "plugins.agents.config.preset", value: "standard" });
    await s.go("settings/presets");
    await s.click("Delete mine");
    await s.shows("dialog", "Sessions that use it: 1");
    await s.click("Delete");
    await s.lacks(card("mine"));
    await s.go(`session/${session}`);
    await s.click("Restore it");
    await s.lacks(".lost-preset");
    assert.equal(s.read(file), hiding(["bash", "web_*"]));

    await s.call("agents.close", { session });
    fs.rmSync(file);
    await s.call("config/reload");
    await page.reload();
    await s.click("Go on with standard");
    await s.click("Go on");
    await s.lacks(".lost-preset");
    await s.send("Again");
    assert.deepEqual(await toolsOf(), shown);
    assert.equal((await s.call("sessions.state", { session })).settings.permission, "read-only");
  },
);

scene("the skills are those that the model gets, each with its problems", {}, async (s, page, model) => {
  const own = (path) => join(s.home, "skills", path);
  s.write(own("pdf-v1.2/skill.md"), "\ufeff---\r\ndescription: >\r\n  Reads\r\n  PDFs.\r\n---\r\nOld.\r\n");
  s.write(own("pdf-v1.2/scripts/fill.py"), "");
  s.write(own("bare/SKILL.md"), "Just do it.\n");
  s.write(own("broken/SKILL.md"), "---\ndescription: Never closed\n");
  s.write(own("deploy/SKILL.md"), "---\ndescription: Mine.\n---\nA\n");
  s.write(".claude/skills/deploy/SKILL.md", "---\ndescription: Ours.\n---\nB\n");
  s.write(join(s.root, "user/.claude/skills/tidy/SKILL.md"), "---\ndescription: <i>Tidies</i>.\n---\nC\n");
  await s.go("settings/skills");
  await s.shows(card("bare"), "it has no description in front matter");
  await s.shows(`${card("broken/SKILL.md")} .problem`, "no closing");
  await s.shows(card("user:deploy"), /\.claude\/skills\/deploy\/SKILL\.md has the name deploy too/);
  await s.shows(card("deploy"), "This project");
  assert.equal(await page.getByRole("button", { name: /^Edit (deploy|tidy)/ }).count(), 0);
  const shown = [];
  for (const name of ["deploy", "bare", "pdf-v1.2", "tidy"])
    shown.push(`- ${name}: ${await page.locator(`${card(name)} > p.plain`).textContent()}`);

  await s.click("Edit pdf-v1.2");
  const text = page.getByRole("textbox", { name: "Text" });
  await text.fill("---\ndescription: [a, b]\n---\n");
  await s.click("Save");
  await s.shows("dialog .problem", "nothing was saved");
  await text.fill("---\ndescription: >\n  Reads\n  PDFs.\n---\nNew.");
  await s.click("Save");
  await s.holds(
    own("pdf-v1.2/skill.md"),
    "\ufeff---\r\ndescription: >\r\n  Reads\r\n  PDFs.\r\n---\r\nNew.\r\n",
  );

  await s.go("");
  await s.send("Hello");
  const request = await model.next();
  assert(request.body.messages[0].content.includes(`first.\n${shown.join("\n")}`), shown.join("\n"));
  request.end("Done.");

  await s.go("settings/skills");
  await s.click("Delete pdf-v1.2");
  await s.shows("dialog", /deleted: 2.*scripts\/fill\.py.*skill\.md/);
  await s.click("Delete");
  await s.lacks(card("pdf-v1.2"));
  assert.deepEqual(fs.readdirSync(own("")), ["bare", "broken", "deploy"]);
});
