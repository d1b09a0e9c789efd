// Many sessions in the web page: the view of all, the sidebar, the search, the menu, and a link that fails.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { buildSync } from "esbuild";

import { scene, SLOW } from "./scene.mjs";
import { REPOSITORY } from "./support.mjs";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const wider = (command) => ({ command, sandbox_permissions: "full", justification: "A test" });

/** Starts a session from outside the page, and gives the model's request. */
async function begin(s, session, content, cwd = s.work) {
  const env = { PATH: process.env.PATH, DSHD_BASE_URL: s.model.url, DSHD_MODEL: "mock" };
  await s.call("agents.open", { session, create: true, cwd, env });
  await s.call("agents.send", {
    session,
    content: typeof content === "string" ? [{ type: "text", text: content }] : content,
  });
  return s.model.next();
}

/** Opens a session in the page, so that the tab attends it. */
async function visit(s, session, title) {
  await s.go(`session/${session}`);
  await s.shows(".bubble", title);
}

const rowIn = (page, group, hasText) =>
  page.getByRole("region", { name: group, exact: true }).locator("[data-session]", { hasText });

scene(
  "one view tells which sessions need the user, and answers and stops them",
  SLOW,
  async (s, page, model) => {
    const deploy = await begin(s, "deploy", "Deploy it");
    await visit(s, "deploy", "Deploy it");
    const tests = await begin(s, "tests", "Run the tests");
    await visit(s, "tests", "Run the tests");
    const lint = await begin(s, "lint", "Lint it");
    const endless = await begin(s, "endless", "Think for ever");

    // A script's question is refused at once, also while its session is on show.
    const run = s.dshd("run", "Nightly job");
    const nightly = await model.next();
    await page.locator(".session", { hasText: "Nightly job" }).click();
    await s.shows(".bubble", "Nightly job");
    nightly.call("bash", wider("touch ../script"));
    const refusal = await model.next();
    assert.match(refusal.text, /nobody is there/);

    // A turn that ends in a tab which is not in front is unread, although it is on show.
    await visit(s, "tests", "Run the tests");
    const focus = (has) =>
      page.evaluate((has) => ((document.hasFocus = () => has), dispatchEvent(new Event("blur"))), has);
    await focus(false);
    tests.end("All 12 <b>pass</b>");
    await page.locator(".session", { hasText: "Run the tests" }).getByLabel("Finished, unread").waitFor();
    await s.go("sessions");
    await focus(true);
    lint.refuse(400);
    refusal.end("The night is done");
    await run;
    deploy.call("bash", wider("touch ../deployed"));
    await rowIn(page, "Waiting for you", /Deploy it.*work.*touch \.\.\/deployed/s).waitFor();
    await rowIn(page, "Finished, unread", "All 12 <b>pass</b>").waitFor();
    await rowIn(page, "Finished, unread", "The night is done").waitFor();
    await rowIn(page, "Failed", /Lint it.*busy/s).waitFor();
    assert.deepEqual(await page.locator("main h2").allInnerTexts(), [
      "Waiting for you 1",
      "Running 1",
      "Finished, unread 2",
      "Failed 1",
    ]);
    assert.equal(await page.title(), "● (2 unread, 1 failed) dshd");
    await page.locator(".session", { hasText: "Lint it" }).getByLabel("Failed").waitFor();

    // The clicks come in the frame after the rows have moved, so a slow machine cannot make them late.
    const allow = page.getByRole("button", { name: "Allow once" });
    await allow.click({ trial: true });
    await page.getByLabel("Stop “Think for ever”").click({ trial: true });
    await page.evaluate(async () => {
      const list = document.querySelector(".all-sessions");
      list.before(Object.assign(document.createElement("p"), { textContent: "A banner" }));
      await new Promise((drawn) =>
        requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(drawn))),
      );
      for (const target of list.querySelectorAll(".choices button, .row > button, .row > a"))
        target.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 }));
    });
    await allow.click({ trial: true });
    assert.equal(await page.title(), "● (2 unread, 1 failed) dshd");
    assert(!s.exists("../deployed"));
    await rowIn(page, "Running", "Think for ever").waitFor();
    await allow.click();
    (await model.next()).end("Deployed");
    await rowIn(page, "Finished, unread", "Deployed").waitFor();
    assert(s.exists("../deployed"));

    endless.say("Hm");
    await s.call("agents.send", { session: "endless", content: [{ type: "text", text: "And then this" }] });
    await page.getByLabel("Stop “Think for ever”").click();
    await s.shows("dialog", /Stop “Think for ever”\?.*And then this/s);
    await page.locator("dialog .danger").click();
    await rowIn(page, "Unsent drafts", /Think for ever.*Stopped/s).waitFor();
    await page.locator("[data-session=endless] a:focus").waitFor();
    await page.getByLabel("Mark “Nightly job” as read").click();
    await rowIn(page, "Earlier", "The night is done").waitFor();

    await page.getByLabel("Filter by").fill("FAILED work");
    await s.shows("main [role=status]", "1 of 5");
    await page.locator("[data-session=lint] a:not([data-moving])").click();
    const isRead = ({ session, status }) => session !== "lint" || status === "idle";
    await s.until(async () => (await s.call("overview.list")).every(isRead));
    assert.equal(await page.title(), "(2 unread) Lint it · dshd");
  },
);

scene(
  "a turn outlives the daemon, and no action outlives the link",
  { delayMs: 0 },
  async (s, page, model) => {
    await page.clock.install();
    await page.addInitScript(() => {
      document.hasFocus = () => false;
      window.notices = [];
      window.Notification = class {
        static permission = "granted";
        static requestPermission() {}
        constructor(_, { body }) {
          window.notices.push(body);
        }
      };
    });
    const sockets = [];
    page.on("websocket", (socket) => sockets.push(socket));
    await page.reload();
    const kill = async () => {
      // Chromium logs each attempt that nobody answers.
      s.link.cut();
      process.kill((await s.call("daemon/status")).pid, "SIGKILL");
    };
    await begin(s, "long", "A long task");
    await visit(s, "long", "A long task");
    await s.go("sessions");
    await rowIn(page, "Running", "A long task").waitFor();
    await kill();
    await s.dshd("start");
    s.link.restore();
    const resumed = await model.next();
    await rowIn(page, "Running", "A long task").waitFor();
    assert.deepEqual(await page.evaluate(() => window.notices), []);
    // It comes in pieces, and each of those starts with the sign that marks one.
    const answer = "+".repeat(100_000) + "好".repeat(30_000);
    resumed.end(`\`\`\`\n${answer}\n\`\`\``);
    await s.until(() => page.evaluate(() => window.notices.join() === "The turn has ended"));
    await visit(s, "long", "A long task");
    await s.shows(".reply", "+++");

    // An action is refused while the link is down, and does not run once it is back.
    const act = async (name) => (await s.click("Session actions"), s.click(name));
    s.link.cut();
    await s.shows(".banner", "connection is lost");
    await act("Fork");
    await page.clock.fastForward(2000);
    await s.shows(".toast", "so this was not done");
    s.link.restore();
    await s.lacks(".banner");
    assert.equal((await s.call("sessions.list")).length, 1);

    // A link that hangs is dialled again. A fork whose answer was lost is not made twice.
    await s.click("Session actions");
    await page.getByRole("button", { name: "Fork" }).click({ trial: true });
    s.link.loseAnswers();
    await s.click("Fork");
    await s.until(async () => (await s.call("sessions.list")).length === 2);
    for (let round = 0; round < 3; round++) await page.clock.fastForward(5000);
    await s.shows(".toast", "may or may not have been done");
    // The browser's idle connections hang too, and each would cost a dial.
    s.link.cut();
    s.link.restore();
    await s.lacks(".banner");
    await act("Fork");
    await s.shows("h1", "A long task (fork)");
    assert.equal((await s.call("sessions.list")).length, 2);

    // While nothing is answered, as behind a long upload, the server's signs of life keep the link.
    const [{ pid }, socket] = [await s.call("daemon/status"), sockets.at(-1)];
    await begin(s, "unseen", "Left behind");
    await page.locator(".session", { hasText: "Left behind" }).getByLabel("Running").waitFor();
    process.kill(pid, "SIGSTOP");
    try {
      for (let round = 0; round < 2; round++) {
        await socket.waitForEvent("framereceived", ({ payload }) => payload === "+");
        await page.clock.fastForward(5000);
        await page.clock.fastForward(4000);
      }
      assert(!socket.isClosed() && sockets.at(-1) === socket);
    } finally {
      s.link.cut();
      process.kill(pid, "SIGKILL");
    }

    // With a new token, the old tab says why it is cut off. A new tab knows that the turn has not ended.
    fs.rmSync(join(s.home, "data/web/token"));
    const address = (await s.dshd("web", "--no-open")).trim();
    s.link.restore();
    await s.shows(".banner", "no longer takes this page's token");
    const later = await s.context.newPage();
    await later.goto(`${s.url.split("?")[0]}${new URL(address).search}#/sessions`);
    await rowIn(later, "Interrupted", "Left behind").getByRole("button", { name: "Resume" }).click();
    (await model.next()).end("Caught up");
    await rowIn(later, "Finished, unread", "Caught up").waitFor();
    await page.goto("about:blank");
    s.errors.splice(0, Infinity, ...s.errors.filter((error) => !/status of (401|500)/.test(error)));
  },
);

scene("sessions are told apart, found, and ended only with the user's word", {}, async (s, page, model) => {
  const [one, two] = ["one/app", "two/app"].map((folder) => join(s.root, folder));
  for (const folder of [one, two]) fs.mkdirSync(folder, { recursive: true });
  (await begin(s, "picture", [{ type: "image", mediaType: "image/png", data: PIXEL }], one)).end("A pixel");
  (await begin(s, "zoo", "Visit the zoo", two)).end("😀 It has Zebras and 斑马");
  await s.call("agents.wait", { session: "zoo" });
  await s.shows(".session", "Image");
  await s.shows(".sidebar .summary", "two/app");
  assert.deepEqual(await page.locator(".sidebar .summary").allInnerTexts(), ["two/app", "one/app"]);

  await Promise.all(
    Array.from({ length: 21 }, (_, at) => s.call("sessions.fork", { session: "zoo", into: `copy${at}` })),
  );
  await s.shows(".session", "fork 21");
  await page.keyboard.press("Control+k");
  await page.locator("input[type=search]:focus").fill("zebra 斑马");
  await s.shows(".found [role=status]", "22 sessions");
  assert.equal(await page.locator(".found a").count(), 20);
  await s.click("2 more");
  await page.locator(".found a:nth-of-type(21):focus").waitFor();
  const hit = page.locator(".found a[href*='/zoo/']");
  assert.deepEqual(await hit.locator("mark").allInnerTexts(), ["Zebras", "斑马"]);
  assert.match(await hit.innerText(), new RegExp(`two/app.*${new Date().getFullYear()}`, "s"));
  await s.call("sessions.delete", { session: "copy0" });
  await s.shows(".found [role=status]", "21 sessions");
  await s.lacks(".found a[href*='/copy0/']");
  await hit.click();
  const { events } = await s.call("sessions.read", { session: "zoo", types: ["assistant/message"] });
  assert(page.url().endsWith(`#/session/zoo/chat/${events[0].seq}`));
  await page.getByRole("searchbox").press("Escape");

  // The editor and the terminal have their own use for the page's keys.
  const isTaken = (kind) =>
    page.evaluate((className) => {
      const part = document
        .querySelector("main")
        .appendChild(Object.assign(document.createElement("i"), { className }));
      const key = new KeyboardEvent("keydown", { key: "k", ctrlKey: true, bubbles: true, cancelable: true });
      return (part.dispatchEvent(key), part.remove(), key.defaultPrevented);
    }, kind);
  assert.deepEqual(await Promise.all(["xterm", "cm-editor", "other"].map(isTaken)), [false, false, true]);
  await page.locator("input[type=search]:focus").waitFor();
  await page.getByRole("link", { name: "Skip to the main part" }).press("Enter");
  await page.locator("main:focus").waitFor();

  await s.send("Feed them");
  (await model.next()).call("bash", { command: "sleep 600", timeoutMs: 1 });
  (await model.next()).call("ask_user_question", { questions: [{ id: "f", question: "Which food?" }] });
  await page.getByPlaceholder("Your own answer").fill("hay");
  await page.locator(".session[aria-current=page]").getByLabel("Unsent draft").waitFor();

  // On a phone, by keyboard. Esc closes the drawer and the menu, and does not stop the turn.
  await page.setViewportSize({ width: 360, height: 740 });
  await page.locator(".sidebar-toggle[aria-expanded=false]").press("Enter");
  await page.getByRole("dialog", { name: "Sessions" }).locator("[aria-label=Close]:focus").waitFor();
  await page.locator("main[inert]").waitFor();
  await page.keyboard.press("Escape");
  await page.locator(".sidebar-toggle:focus").waitFor();
  await page.getByLabel("Session actions").press("Enter");
  await page.keyboard.press("Escape");
  await page.locator("[aria-label='Session actions']:focus").press("Enter");
  await page.getByRole("group", { name: "Visit the zoo" }).locator("button:focus").waitFor();
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await s.shows("dialog", /Archive “Visit the zoo”\?.*The running turn.*Job sleep 600/s);
  await page.keyboard.press("Escape");
  await page.locator("[aria-label='Session actions']:focus").waitFor();
  assert.equal((await s.call("agents.work", { session: "zoo" })).length, 2);

  await s.click("Session actions");
  await s.click("Delete");
  await s.shows("dialog", /Delete “Visit the zoo”\?.*unsent draft.*sleep 600/s);
  await s.clickTwice("Delete");
  await s.shows(".toast", "Deleted “Visit the zoo”.");
  assert.deepEqual(await s.call("agents.work"), []);
  assert.doesNotMatch(await page.evaluate(() => Object.keys(localStorage).join()), /:zoo:/);
  assert.equal(await page.locator(".toast").count(), 1);
});

/** A module of the page that needs no browser. */
function load(path) {
  const app = join(REPOSITORY, "plugins/frontends/web/app");
  const options = { entryPoints: [join(app, path)], bundle: true, format: "esm", write: false };
  return import(`data:text/javascript,${encodeURIComponent(buildSync(options).outputFiles[0].text)}`);
}

test("a folder is named by as few parts as tell it from the others", async () => {
  const { folderNames } = await load("sessions/folders.ts");
  for (const names of [
    { "/a/app": "app", "/a/lib": "lib" },
    { "/x/a/app": "x/a/app", "/y/a/app": "y/a/app", "/y/b/app": "b/app" },
    { "/app": "/app", "/home/app": "home/app", "/": "/", "": "" },
    { "/a/app": "/a/app", "/a/app/": "/a/app/" },
  ])
    assert.deepEqual(Object.fromEntries(folderNames(Object.keys(names))), names);
});

test("a session's last words are shown without their Markdown", async () => {
  const { plainWords } = await load("sessions/words.ts");
  for (const [reply, words] of [
    ["## Done\n\n**All** of `a_b.rs`, see [this](x).", "Done All of a_b.rs, see this."],
    ["| File | Is |\n|---|---|\n| `a` | *gone* |", "File, Is · a, gone"],
    ["Run:\n```sh\nls *.c\ncut off", "Run: ls *.c cut off"],
    ["- one\n- two\n\n> so", "one · two so"],
    ["<b>1 < 2</b> & 3", "<b>1 < 2</b> & 3"],
  ])
    assert.equal(plainWords(reply), words);
});

test("a link that carries a long message is slow, and one that brings nothing is dead", async () => {
  const { healthOf } = await load("state/line.ts");
  for (const [missedBeats, quietMs, isCarrying, health] of [
    [1, 600, false, "fine"],
    [2, 600, false, "silent"],
    [500, 600, false, "silent"],
    [500, 600, true, "fine"],
    [500, 6000, true, "silent"],
    [500, 15_000, true, "dead"],
    [0, 15_000, false, "dead"],
  ])
    assert.equal(healthOf({ missedBeats, quietMs, isCarrying }), health);
});
