// The review: reading a diff, commenting on it, and reverting a part of it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { scene, SLOW } from "./scene.mjs";

const numbered = (count) =>
  Array.from({ length: count }, (_, at) => `const value${at + 1} = "old";\n`).join("");

async function turn(s, number, command) {
  await s.call("agents.send", { session: await s.session(), content: [{ type: "text", text: "Go on" }] });
  (await s.model.next()).call("bash", { command });
  (await s.model.next()).end("Done.");
  await s.ended(number);
}

const named = (page, name, role = "button") => page.getByRole(role, { name, exact: true });
const isFocused = (locator) => locator.and(locator.page().locator(":focus")).waitFor();

scene(
  "comments outlast a reload and a change of the diff, and are sent once",
  { ...SLOW, viewport: { width: 1440, height: 900 } },
  async (s, page, model) => {
    s.write("a.js", numbered(60));
    s.write("b.js", numbered(200));
    await s.send("Change them");
    (await model.next()).call("bash", {
      command: "sed -i '10s/old/new/; 40s/old/new/' a.js; sed -i '0~4s/old/new/' b.js",
    });
    (await model.next()).end("Changed.");
    await page.getByRole("link", { name: "Changes" }).click();
    const [a, b] = ["a.js", "b.js"].map((path) => page.locator(`[data-path="${path}"]`));
    await a.locator(".added mark.hljs-string", { hasText: /^new$/ }).first().waitFor();
    await s.shows(".totals", "2 files +52 −52");
    assert.match(await named(a, "Open a.js at line 40", "link").getAttribute("href"), /files\/a.js\/40$/);
    await a.getByRole("button", { name: "23 unchanged lines" }).click();
    await named(a, "Comment on line 25").waitFor();

    const field = named(page, "Comment", "textbox");
    await named(a, "Comment on line 9").dragTo(named(a, "Comment on line 10"));
    await isFocused(field);
    await page.keyboard.type("Why new?");
    await page.keyboard.press("Escape");
    await named(a, "Comment on line 39").focus();
    for (const key of ["ArrowDown", "Shift+ArrowDown", "Enter"]) await page.keyboard.press(key);
    await isFocused(field);
    await page.keyboard.type("Half a thought");
    await page.reload();
    await s.shows(".review-comment", "Lines 9–10Why new?");
    await s.shows(".review-comment", "Line 40Half a thought");

    await page.getByLabel("What to review").selectOption("session");
    await page.getByLabel("Viewed: a.js").check();
    await s.shows(".totals", "1 viewed");
    await page.keyboard.press("j");
    await s.shows(".review-list [aria-current=true]", "b.js");
    const read = named(b, "Comment on removed line 100");
    await read.scrollIntoViewIfNeeded();
    await page.evaluate(() => new Promise(requestAnimationFrame));
    const { y } = await read.boundingBox();
    await turn(s, 2, "sed -i '1i // one\\n// two' a.js b.js; sed -i '42s/new/newer/' a.js; seq 9 > 0.txt");
    await s.shows(".totals", "3 files");
    await b.getByText("// two").waitFor();
    await s.lacks(".totals", "viewed");
    await s.until(async () => Math.abs((await read.boundingBox()).y - y) < 2);
    await named(page, "Files", "link").click();
    await s.shows("[role=treeitem]", "b.js");
    await named(page, "Review", "link").click();
    await s.until(async () => Math.abs((await read.boundingBox()).y - y) < 2);

    await page.getByRole("searchbox", { name: "Filter the files" }).fill("A.JS");
    await s.shows(".totals", "1 of 3 files");
    await s.shows(".review-comment", "Lines 11–12Why new?");
    await s.shows(".review-comment", "These lines have changed since");
    await s.click("Side by side");
    await s.shows(".line:has(.removed):has(.added)", /value10 = "old".*value10 = "new"/);

    await s.clickTwice("Send 2 comments");
    const sent = await model.next();
    await named(page, "Stop").waitFor();
    await page.locator(".review-diffs").press("Escape");
    s.link.cut();
    s.link.restore();
    sent.end("Noted.");
    await s.shows(".reply", "Noted.");
    await s.ended(3);
    await s.lacks(".review-comment");
    // A mark of "Viewed" is stored too, but is no unsent draft.
    await s.lacks(".sidebar .session [aria-label*=draft i]");
    const { content } = sent.body.messages.at(-1);
    const quote = '```diff\n const value9 = "old";\n-const value10 = "old";\n+const value10 = "new";\n```';
    assert(content.includes(`\`a.js\`, lines 11-12:\n${quote}\nWhy new?`), content);
    assert.match(
      content,
      /line 40 when I read it.*\n.*\n-const value40.*\n\+const value40.*\n.*\nHalf a thought/,
    );
    assert.equal(
      (await s.dshd("session", "export", await s.session())).match(/"input\/queued".*Why new/g).length,
      1,
    );
  },
);

scene(
  "a revert asks first, refuses a file that has changed, and is undone after a reload",
  SLOW,
  async (s, page, model) => {
    const before = numbered(30).replaceAll("\n", "\r\n");
    s.write("a.js", before);
    await s.send("Change it");
    (await model.next()).call("bash", {
      command: "sed -i '2s/old/new/; 25s/old/new/' a.js; echo n > new.txt",
    });
    (await model.next()).end("Changed.");
    await page.getByRole("link", { name: "Changes" }).press("Enter");
    await isFocused(page.locator(".review-diffs"));
    await s.click("Revert a.js at line 2");
    await s.shows("dialog .added", 'value2 = "new"');
    const after = s.read("a.js");
    s.write("a.js", `${after}// mine\r\n`);
    await s.click("Revert");
    await s.shows(".toast", "a.js has changed since");
    assert.equal(s.read("a.js"), `${after}// mine\r\n`);

    await s.click("Revert a.js at line 2");
    await s.shows(".toast", "“Not committed” shows the file as it is now");

    s.write("a.js", after);
    await s.click("Revert a.js at line 2");
    await named(page, "Revert").click({ trial: true });
    s.link.loseAnswers();
    await s.clickTwice("Revert");
    await s.holds("a.js", before.replace('value25 = "old"', 'value25 = "new"'));
    s.link.cut();
    s.link.restore();
    await s.shows(".reverts", "Reverted a.js at line 2");
    await s.lacks(".review .added", "value2 =");
    await s.click("Revert new.txt");
    await s.shows("dialog", "The file will be removed.");
    await s.click("Revert");
    await s.shows(".totals", "1 file +1 −1");
    assert(!s.exists("new.txt"));

    await s.call("agents.close", { session: await s.session() });
    await page.reload();
    await s.clickTwice("Undo the revert of new.txt");
    await s.shows(".totals", "2 files");
    assert.deepEqual([s.read("new.txt"), s.read("a.js") === after], ["n\n", false]);
    await s.click("Undo the revert of a.js at line 2");
    await s.holds("a.js", after);
  },
);

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

scene(
  "on a phone, odd files are shown as text, and an empty diff says why",
  PHONE,
  async (s, page, model) => {
    s.write(".gitignore", "ignored\n");
    await s.composer.fill("Build");
    await s.click("Send");
    (await model.next()).call("bash", { command: "echo x > ignored" });
    (await model.next()).end("Built.");
    await page.getByRole("link", { name: "Changes" }).tap();
    await s.shows(".review .notes", "ignored or too large, so not compared: ignored");
    const session = await s.session();
    await page.getByLabel("What to review").selectOption("branch");
    await s.shows(".review-empty", "in no git repository");

    execFileSync("git", ["init", "-q"], { cwd: s.work });
    const names = ["<img src=x>.txt", "a b/c/d.txt", "line\nbreak", 'q"uote.txt'];
    for (const name of names) s.write(name, "<script>alert(1)</script>\nsafe\u202e text\n");
    s.write("a.bin", "\0\x01");
    s.write("long", "x".repeat(1_000_000));
    s.write("tall", "line\n".repeat(20_000));
    for (let at = 0; at < 300; at++) s.write(`z/${at}`, "text\n");
    await s.click("Look for changes");
    await s.shows(".review .notes", "no commit yet");
    await s.shows(".totals", "308 files");
    await s.shows(".review .added", "<script>alert(1)</script>");
    await s.shows(".review .escape", "\\u{202e}");
    assert((await page.locator(".review-file").count()) < 20);
    for (const [filter, heading, said] of [
      ["a.bin", "a.bin", "A binary file"],
      ["long", "long", "998000 more bytes are left out"],
      ["tall", "tall", "19600 lines are left out"],
      ...names.map((name) => [name.slice(0, 4), name.replace("\n", "\\n"), "safe"]),
    ]) {
      await s.click("Changed files");
      await page.getByRole("searchbox", { name: "Filter the files" }).fill(filter);
      await page
        .locator(".review-list li", { hasText: heading.split("/").pop() })
        .first()
        .click();
      await s.lacks(".review-list");
      await page.locator(".review-file", { has: named(page, heading, "heading"), hasText: said }).waitFor();
      assert(await page.locator(".review-diffs").evaluate((it) => it.scrollWidth <= 360));
    }
    await page.locator(".review .added code").first().tap();
    await page.locator(".review .added code").last().tap();
    await s.shows(".review-comment", "Lines 1–2");

    await s.go(`session/${session}`);
    await s.composer.fill("Ask a subagent");
    await s.click("Send");
    (await model.next()).call("subagent", { description: "Look", prompt: "Look" });
    (await model.next()).end("Looked.");
    (await model.next()).end("It looked.");
    await s.ended(2);
    await s.go(`session/${(await s.call("sessions.children", { session }))[0].id}/review`);
    await named(page, "Review them there", "link").tap();
    await page.waitForURL(new RegExp(`${session}/review/session`));
  },
);

const NO_SERVICE = { config: "[plugins.changes]\ndisabled = true\n" };

scene("without the service, an approval still shows all of its diff", NO_SERVICE, async (s, page, model) => {
  await s.send("Write");
  const content = `${"line\n".repeat(1000)}the end\n`;
  (await model.next()).call("write", {
    file_path: `${s.root}/user/a`,
    content,
    sandbox_permissions: "full",
    justification: "to write",
  });
  await s.shows(".question .diff", "+the end");
  await s.go(`session/${await s.session()}/review`);
  await s.shows(".review-empty", "needs the plugins");
});
