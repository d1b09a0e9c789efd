// Every screen, checked by axe-core and for its width. `SHOTS=FOLDER` keeps a picture of each.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";

import axe from "axe-core";

import { scene } from "./scene.mjs";
import { load } from "./source.mjs";

const { zh } = await load("zh/index.ts");

const DESKTOP = { viewport: { width: 1440, height: 900 } };
const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

/** Between them, the first two have each width, theme and language. */
const LOOKS = [
  ["desktop-light", { ...DESKTOP, colorScheme: "light", locale: "en-GB" }],
  ["phone-dark", { ...PHONE, colorScheme: "dark", locale: "zh-CN" }],
  ["desktop-dark", { ...DESKTOP, colorScheme: "dark", locale: "zh-CN" }],
  ["phone-light", { ...PHONE, colorScheme: "light", locale: "en-GB" }],
].slice(0, process.env.SHOTS ? 4 : 2);

const CODE = `// Whether a year has 366 days.\nexport function isLeap(year) {\n  return year % 4 === 0 && year % 100 !== 0;\n}\n`;
const REPLY =
  "The rule in `leap.js:3` left out **400**.\n\n| Year | Leap |\n|---|---|\n| 2000 | yes |\n\n```js\nisLeap(2000); // true\n```\n\nSee [the rule](https://example.invalid).";

const config = `
[plugins.mcp]
config.servers.docs = { command = "false" }
[plugins.llm.config.providers.env.models.mock]
context_window = 100000
price = { input = 3, output = 10 }`;

/** One session that has done some of everything, and one that waits for an approval. */
async function work(s, model) {
  s.write("leap.js", CODE);
  s.write("README.md", "# Calendar\n\nTells [leap years](leap.js).\n");
  s.write(
    join(s.home, "skills/tidy/SKILL.md"),
    "---\nname: tidy\ndescription: Tidies the code.\n---\nTidy.\n",
  );
  const git =
    "git init -q && git config user.name Test && git config user.email test@example.invalid && git add . && git commit -qm Start";
  execFileSync("sh", ["-c", git], { cwd: s.work });
  await s.send("Fix the leap year rule");
  const first = await model.next();
  first.think("Only the year 2000 fails.");
  first.call("read", { file_path: "leap.js" });
  (await model.next()).call("todo_write", { todos: [{ content: "Fix the rule", status: "in_progress" }] });
  (await model.next()).call("edit", {
    file_path: "leap.js",
    old_string: "!== 0;",
    new_string: "!== 0 || year % 400 === 0;",
  });
  (await model.next()).call("bash", { command: "seq 40; exit 1" });
  (await model.next()).call("bash", { command: "echo watching; sleep 600", run_in_background: true });
  (await model.next()).end(REPLY);
  await s.ended(1);
  const done = await s.session();
  await s.go("");
  await s.shows(".welcome");
  await s.send("Publish it");
  (await model.next()).call("bash", { command: "git push origin main", sandbox_permissions: "full" });
  await s.shows(".question");
  return { done: `session/${done}`, asking: `session/${await s.session()}` };
}

/** By name: its address, what shows that it is ready, and what is done to reach it. */
function screens({ done, asking }, page, t) {
  const press = (name) => () =>
    page
      .getByRole("button", { name: t(name) })
      .first()
      .click();
  const openSidebar = async () => (await page.locator(".sidebar").isVisible()) || press("Sessions")();
  const search = () => openSidebar().then(() => page.locator(".sidebar input").fill("leap"));
  const openTerminal = () =>
    page
      .locator(".xterm-rows")
      .or(page.getByRole("button", { name: t("New terminal") }))
      .first()
      .click();
  return {
    welcome: ["", ".welcome"],
    chat: [done, ".end"],
    commands: [done, "[role=option]", () => page.locator(".composer textarea").fill("/c")],
    menu: [done, "[popover=auto]:popover-open", press("Session actions")],
    rewind: [done, "dialog li", press("Rewind")],
    question: [asking, ".question [aria-disabled=false]"],
    widen: [asking, "dialog", () => page.getByLabel(t("Permission")).selectOption("full")],
    review: [`${done}/review/session`, ".review .added mark"],
    comment: [
      `${done}/review/branch`,
      ".review textarea",
      () => page.getByRole("button", { name: t("Comment on line {}", 2) }).click(),
    ],
    commit: [`${done}/review/branch`, "dialog .all", press("Commit…")],
    tree: [`${done}/files`, "[role=treeitem]"],
    editor: [`${done}/files/leap.js/3`, ".cm-line span"],
    markdown: [`${done}/files/README.md`, ".document a"],
    jobs: [
      `${done}/terminal`,
      ".terminals pre",
      () => page.locator(".terminals nav a", { hasText: "watching" }).click(),
    ],
    terminal: [`${done}/terminal`, ".xterm-rows", openTerminal],
    context: [`${done}/context`, ".figures"],
    trajectory: [`${done}/trajectory`, ".events .row"],
    event: [`${done}/trajectory/1`, ".details"],
    sessions: ["sessions", ".question [aria-disabled=false]"],
    usage: ["usage", ".tallies"],
    plugins: ["settings/plugins", ".plugins a"],
    plugin: ["settings/plugins/compaction", ".details input"],
    providers: ["settings/providers", ".provider .choices button"],
    presets: ["settings/presets", ".card"],
    editing: ["settings/presets", "dialog textarea", press("Add a preset")],
    mcp: ["settings/mcp", ".card .problem"],
    server: ["settings/mcp", "dialog :is(input, textarea)", press("Add a server")],
    skills: ["settings/skills", ".card"],
    appearance: ["settings/appearance", ".field"],
    search: ["", ".sidebar mark", search],
  };
}

async function faultsOf(page) {
  const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  const pastTheEdge = await page.evaluate(() => {
    const scrolls = (box) =>
      box &&
      ((/auto|scroll/.test(getComputedStyle(box).overflowX) && !box.matches(".page, .scroller, dialog")) ||
        scrolls(box.parentElement));
    const isPast = (control) =>
      control.checkVisibility() &&
      control.getBoundingClientRect().right > innerWidth + 1 &&
      !scrolls(control);
    return [...document.querySelectorAll("button, a, input, select")]
      .filter(isPast)
      .map(({ outerHTML }) => outerHTML.slice(0, 120));
  });
  return [
    ...serious.flatMap(({ id, nodes }) =>
      nodes.slice(0, 3).map(({ html, any }) => `${id}: ${html.slice(0, 120)} ${any[0]?.message ?? ""}`),
    ),
    ...pastTheEdge.map((control) => `past the edge: ${control}`),
  ];
}

scene(
  "no screen has a serious fault of accessibility, or a control past its edge",
  { config, timeoutMs: 600_000 },
  async (s, _, model) => {
    const sessions = await work(s, model);
    const faults = [];
    for (const [look, options] of LOOKS) {
      const page = await s.openElsewhere(options);
      await page.evaluate(axe.source);
      const t = (phrase, value) => (options.locale === "zh-CN" ? zh[phrase] : phrase).replace("{}", value);
      for (const [name, [path, ready, reach]] of Object.entries(screens(sessions, page, t))) {
        // Once it is drawn, nothing of the last screen can pass for this one.
        await page.evaluate((path) => {
          location.hash = `#/${path}`;
          return new Promise((drawn) => setTimeout(() => requestAnimationFrame(() => setTimeout(drawn))));
        }, path);
        await reach?.();
        await page.locator(ready).first().waitFor();
        faults.push(...(await faultsOf(page)).map((fault) => `${look} ${name}: ${fault}`));
        if (process.env.SHOTS)
          await page.screenshot({ path: join(process.env.SHOTS, `${look}-${name}.png`) });
        // Elsewhere Esc would stop the turn.
        if (await page.locator("dialog, [popover=auto]:popover-open, [role=option]").count())
          await page.keyboard.press("Escape");
      }
      await page.context().close();
    }
    assert.deepEqual(faults, []);
  },
);
