// The tree, the viewer and the editor, paths as links, and the commit dialog.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { scene, SLOW } from "./scene.mjs";
import { load } from "./source.mjs";

const GIT = "git init -qb main && git config user.name T && git config user.email t@example.test";
const SVG =
  '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"><script>window.ran=1</script></svg>';
const HOOK =
  "[ -e ../tidy ] || { echo not tidy; exit 1; }; echo checking; until [ -e ../go ]; do sleep 0.05; done";
const MARKUP = `<img src=x onerror="window.ran=1">`;

const shell = (s, script) =>
  execFileSync("sh", ["-ec", script], {
    cwd: s.work,
    env: { PATH: process.env.PATH, HOME: s.root },
  }).toString();
const numbered = (lines) => Array.from({ length: lines }, (_, at) => `let a${at + 1} = 1;\n`).join("");

async function begin(s, settings = {}) {
  const env = { PATH: process.env.PATH, DSHD_BASE_URL: s.model.url, DSHD_MODEL: "mock" };
  const { session } = await s.call("agents.open", { cwd: s.work, env, settings });
  const open = (path, ...line) =>
    s.go(["session", session, "files", encodeURIComponent(path), ...line].join("/"));
  return { session, open };
}

scene("a user follows paths, walks the tree, searches, and opens odd files", {}, async (s, page, model) => {
  s.write("src/main.ts", numbered(400));
  s.write("docs/guide.md", "# Guide\n\n![logo](../logo.svg) See [the code](../src/main.ts#L7).\n");
  s.write("logo.svg", SVG);
  s.write(`${MARKUP}.html`, "<script>window.ran=1</script>");
  s.write("data.bin", Buffer.from([0, 1, 255]));
  s.write("wide.txt", "x".repeat(1 << 20));
  s.write("large.log", numbered(120_000));
  shell(
    s,
    `${GIT}; echo out >.gitignore; mkdir out; mkfifo pipe; ln -s nowhere broken; cd out; seq 320 | xargs touch`,
  );

  await s.send("look");
  (await model.next()).call("grep", { pattern: "a250 ", path: "src" });
  (await model.next()).end(
    "See `src/main.ts:300:5`, docs/guide.md. Not `src/none.ts`, but [this](src/main.ts#L9).",
  );
  await s.ended(1);
  const session = await s.session();
  await s.call("agents.close", { session });
  await page.reload();
  await s.shows(".reply a.path", "this");
  assert.deepEqual(await page.locator(".reply a").allInnerTexts(), [
    "src/main.ts:300:5",
    "docs/guide.md",
    "this",
  ]);
  assert.deepEqual(await s.call("agents.list"), []);
  await page.getByRole("link", { name: "src/main.ts:300:5" }).click();
  await s.shows(".cm-activeLine", "let a300 ");
  await s.shows(".cm-activeLine span", "let");
  await page.locator(".tool .summary").click();
  await page.locator(".tool a", { hasText: "let a250" }).click();
  await s.shows(".cm-activeLine", "let a250 ");

  const item = (name) => page.getByRole("treeitem", { name, exact: true });
  await item("main.ts").focus();
  for (const key of ["ArrowLeft", "ArrowLeft", "d", "o", "ArrowRight"]) await page.keyboard.press(key);
  await item("guide.md").waitFor();
  for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.locator(".document img[src^='data:image/svg']").waitFor();
  await page.getByRole("link", { name: "the code" }).click();
  await s.shows(".cm-activeLine", "let a7 ");
  await page.locator(".tree .ignored", { hasText: "out" }).click();
  await item("20 more").click();
  await item("99").waitFor();
  s.write("appeared.txt", "");
  await item("appeared.txt").waitFor();

  for (const [name, selector, text] of [
    [`${MARKUP}.html`, ".cm-line", "<script>"],
    ["logo.svg", ".image img"],
    ["pipe", ".viewer", "no content to show"],
    ["wide.txt", ".notes", "Long lines that are cut: 1."],
    ["broken", ".viewer", "no content to show"],
    ["large.log", ".notes", "Lines 1 to 5000 of 120000"],
    ["data.bin", ".viewer", "A binary file of 3 B"],
  ]) {
    await item(name).click();
    await s.shows(selector, text);
  }
  const [download] = await Promise.all([page.waitForEvent("download"), s.click("Download")]);
  assert.deepEqual([...fs.readFileSync(await download.path())], [0, 1, 255]);

  const search = page.getByRole("searchbox", { name: "Search the files" });
  await search.fill("DOC/gui");
  await s.shows(".hits", "guide.md");
  await s.click("Content");
  await search.fill("a110000 =");
  await s.shows(".hits mark", "a110000");
  await search.press("Enter");
  await s.shows(".cm-activeLine", "let a110000 ");
  await s.shows(".cm-activeLineGutter", "110000");
  assert.equal(await page.evaluate(() => window.ran), undefined);
});

scene("an edit outlives a reload and never overwrites a change unseen", SLOW, async (s, page, model) => {
  s.write("a.txt", "one\r\n");
  s.write(".env", "A_KEY=open-sesame\n");
  const { session, open } = await begin(s, { permission: "read-only" });
  const editor = page.locator(".cm-content");
  const append = async (text) => (await editor.press("Control+End"), await page.keyboard.insertText(text));
  await open("a.txt");
  await s.shows(".cm-line", "one");
  s.write("a.txt", "one\r\ntwo\r\n");
  await s.shows(".cm-line", "two");
  await append("mine\n");
  const socket = page.waitForEvent("websocket");
  await page.reload();
  await s.shows(".cm-line", "mine");
  s.write("a.txt", "theirs\r\n");
  await s.shows("[role=alert]", "changed on disk");
  await editor.press("Control+s");
  await s.shows("dialog", "theirs");
  assert.equal(s.read("a.txt"), "theirs\r\n");
  await s.click("Replace");
  await s.shows("[role=status]", /^Saved/);
  assert.equal(s.read("a.txt"), "one\r\ntwo\r\nmine\r\n");

  await append("more");
  // The service is held until the call is on its way, since a page that hears nothing sends nothing.
  const { pid } = JSON.parse(await s.dshd("plugin", "list", "--json")).find(({ id }) => id === "user-files");
  process.kill(pid, "SIGSTOP");
  const sent = (await socket).waitForEvent("framesent", ({ payload }) => payload.includes("userFiles.save"));
  await Promise.all([sent, editor.press("Control+s")]);
  s.link.loseAnswers();
  process.kill(pid, "SIGCONT");
  await s.holds("a.txt", "one\r\ntwo\r\nmine\r\nmore");
  s.link.cut();
  s.link.restore();
  await s.lacks(".unsaved");
  await s.lacks(".notes [role=alert]");
  for (const key of ["Escape", "Tab"]) await page.keyboard.press(key);
  assert.equal(await page.locator(".cm-focused").count(), 0);

  await append("!");
  await s.go(`session/${session}`);
  await s.lacks(".cm-line");
  s.write("a.txt", "zero\r\none\r\ntwo\r\nmine\r\nmore");
  await page.getByRole("link", { name: "Files", exact: true }).click();
  await s.click("Keep both");
  await s.shows(".cm-line", "zero");
  await page.keyboard.insertText("?");
  await page.keyboard.press("Control+s");
  await s.holds("a.txt", "zero\r\none\r\ntwo\r\nmine\r\nmore!?");
  await s.lacks(".unsaved");

  await open(".env");
  await s.shows(".cm-line", "dshd-placeholder-A_KEY");
  await append("B_KEY=typed-sesame\n");
  await s.shows(".unsaved", ".env");
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /sesame/);
  await s.clickTwice("Save");
  await s.shows(".cm-line", "dshd-placeholder-B_KEY");
  assert.equal(s.read(".env"), "A_KEY=open-sesame\nB_KEY=typed-sesame\n");
  await s.send("go on");
  assert.equal((await model.next()).text.match(/The user has edited/g).length, 2);
});

test("two edits of a text are joined, unless they touch the same lines", async () => {
  const { merged } = await load("files/merge.ts");
  // Each character stands for a line.
  for (const [base, mine, theirs, both] of [
    ["abcde", "aXcde", "abcYe", "aXcYe"],
    ["abcde", "XabcdeZ", "abde", "XabdeZ"],
    ["abc", "aXc", "aXcd", "aXcd"],
    ["a}b}c}", "aX}b}c}", "a}b}cY}", "aX}b}cY}"],
    ["a.-.b-", "aX.-.b-", "a.-.Yb-", "aX.-.Yb-"],
    ["abc", "aXc", "aYc", undefined],
    ["abc", "aXc", "ac", undefined],
    ["abc", "abcX", "abcY", undefined],
    ["abcd", "aXcd", "abYd", undefined],
    ["abcde", "bcdea", "Xbcde", undefined],
  ]) {
    const texts = [base, mine, theirs].map((text) => [...text].join("\n"));
    assert.equal(merged(...texts)?.replaceAll("\n", ""), both, `${base} ${mine} ${theirs}`);
  }
});

scene(
  "a commit takes what was shown, keeps the message, and is made once",
  { delayMs: 0 },
  async (s, page, model) => {
    shell(
      s,
      `${GIT}; echo 1 >a; git add a; git commit -qm first; echo 2 >a; echo 1 >b; echo A_KEY=sesame-1 >.env`,
    );
    const hook = join(s.work, ".git/hooks/pre-commit");
    fs.writeFileSync(hook, `#!/bin/sh\n${HOOK}\n`, { mode: 0o755 });
    const asked = new Promise((resolve) => (model.onSide = resolve));
    await s.go(`session/${(await begin(s)).session}/review`);
    await s.click("Commit…");
    const message = page.getByRole("textbox", { name: "Commit message" });
    const drafting = await asked;
    assert(drafting.text.includes("+2") && !drafting.text.includes("sesame"), drafting.text);
    await message.fill("My words");
    drafting.end("The model's words");
    await s.shows(".offered", "The model's words");
    await s.shows(".commit .warning", ".git/hooks/pre-commit");
    assert(!(await page.getByRole("checkbox", { name: ".env" }).isChecked()));
    await page.keyboard.press("Escape");
    await s.click("Commit…");
    await page.getByRole("checkbox", { name: "New file b" }).uncheck();

    s.write("a", "3\n");
    await s.click("Run these and commit");
    await s.shows(".failure", "a has changed since it was shown");
    await s.click("Run these and commit");
    await s.shows(".failure", "not tidy");
    assert.equal(await message.inputValue(), "My words");

    s.write("../tidy", "");
    await s.click("Run these and commit");
    await s.shows(".commit .output", "checking");
    await page.getByRole("dialog").getByRole("button", { name: "Stop" }).click();
    await s.shows(".failure", "No commit was made");
    assert.equal(shell(s, "ls .git/index*"), ".git/index\n");
    await s.clickTwice("Run these and commit");
    await s.shows(".commit .output", "checking");
    s.link.loseAnswers();
    s.write("../go", "");
    await s.until(() => shell(s, "git log --format=%s") !== "first\n");
    s.link.cut();
    s.link.restore();
    await s.shows(".toast", /Committed \w+: My words/);
    assert.equal(shell(s, "git log --format=%s; git status -s"), "My words\nfirst\n?? .env\n?? b\n");
  },
);
