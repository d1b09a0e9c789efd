// Questions, rewinds and the trajectory: an answer counts only for what was read, and the page says what is so.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";

import { scene, SLOW } from "./scene.mjs";

const GIF = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
const READY = ".question .choices [aria-disabled=false]";

/** Presses all that could answer a question, in the instant in which one with this text appears. */
function pressOnArrival(page, text) {
  return page.evaluate((text) => {
    const observer = new MutationObserver(() => {
      const question = document.querySelector(".question");
      if (!question?.textContent.includes(text)) return;
      observer.disconnect();
      question.querySelectorAll("button").forEach((button) => button.click());
      document.body.dispatchEvent(
        new KeyboardEvent("keydown", { altKey: true, code: "Digit1", bubbles: true }),
      );
    });
    observer.observe(document.body, { childList: true, subtree: true });
  }, text);
}

/** The share of an element's height that is on the screen and not scrolled away. */
function shareInView(page, selector) {
  const measure = (element) =>
    new Promise((resolve) =>
      new IntersectionObserver(([seen]) => resolve(seen.intersectionRatio)).observe(element),
    );
  return page.locator(selector).first().evaluate(measure);
}

scene("an answer counts only for a question that was there to be read", SLOW, async (s, page, model) => {
  const wider = (command) => ["bash", { command, sandbox_permissions: "full", justification: "To test" }];
  const ran = (name) => s.exists(join(s.root, name));
  await s.send("Go");
  (await model.next()).call(...wider("touch ../one"));
  await s.shows(".question", "touch ../one");
  for (const [width, height] of [
    [375, 553],
    [1024, 500],
    [844, 340],
  ]) {
    await page.setViewportSize({ width, height });
    assert((await shareInView(page, ".question pre")) > 0.99, `${width}x${height}`);
  }

  await page.setViewportSize({ width: 375, height: 553 });
  await pressOnArrival(page, "touch ../two");
  const long = `${"echo harmless\n".repeat(40)}touch ../two`;
  const second = model.next().then((request) => request.call(...wider(long)));
  await Promise.all([s.clickTwice("Allow once", 200), second]);
  await s.shows(".question", "touch ../two");
  await s.shows(READY);
  assert.equal(await shareInView(page, ".question .choices"), 0);
  await page.keyboard.press("Alt+1");
  assert((await page.locator(".question").evaluate((box) => box.scrollTop)) > 0, "the key only reads on");

  // The note outlives a reload and another view, and is offered when another tab has answered.
  await page.locator(".question input").fill("not this one");
  await page.reload();
  await page.getByRole("link", { name: "Trajectory" }).click();
  await page.getByRole("link", { name: "Chat", exact: true }).click();
  assert.equal(await page.locator(".question input").inputValue(), "not this one");
  const session = await s.session();
  const asked = await s.call("sessions.read", { session, types: ["approval/asked"] });
  await s.call("approval.answer", { id: asked.events.at(-1).data.id, answer: { chosen: ["deny"] } });
  await s.shows(".unsent", "not this one");
  assert.deepEqual([ran("one"), ran("two")], [true, false]);

  await page.setViewportSize({ width: 1280, height: 800 });
  (await model.next()).call("subagent", { description: "Count sheep", prompt: "Count them" });
  const hide = (hidden) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
      // The press comes with the tab, as a click that raises a window does.
      if (!value) document.querySelector(".question .choices button").click();
    }, hidden);
  await hide(true);
  (await model.next()).call(...wider("touch ../three"));
  await s.shows(".question [role=alert]", "Subagent “Count sheep”");
  await hide(false);
  await s.click("Deny");
  (await model.next()).end("None.");
  const options = [{ label: "Red" }, { label: "Blue" }];
  const questions = ["Hat?", "Coat?"].map((question) => ({ id: question, question, options }));
  (await model.next()).call("ask_user_question", { questions });
  assert(!ran("three"));

  await s.shows(READY, "Red");
  await pressOnArrival(page, "Coat?");
  await page.getByPlaceholder("Your own answer").fill("green");
  for (const key of ["Enter", "Enter", "Alt+1"]) await page.keyboard.press(key);
  await s.shows(".question", "Coat?");
  await s.click("Blue");
  const answered = await model.next();
  assert.match(answered.body.messages.at(-1).content, /^Hat\?.*green.*\nCoat\?.*Blue/);
  answered.say("Do");
  await s.shows(".streaming", "Do");
  assert.equal(await page.locator(".messages [role=status]").allInnerTexts().then(String), "");
  answered.end("ne.");
  await s.shows(".messages [role=status]", "The reply has ended.");
  await s.click("Move to the composer");
  assert.equal(await s.composer.inputValue(), "not this one");
  await s.lacks(".unsent");
});

scene("a rewind does what it showed, once, and the chat says what is so", {}, async (s, page, model) => {
  await s.send("Knit");
  (await model.next()).call("todo_write", { todos: [{ content: "Cast on", status: "pending" }] });
  (await model.next()).call("create_goal", { objective: "A scarf" });
  (await model.next()).call("bash", { command: "echo wool > scarf" });
  (await model.next()).end("Begun.");
  const round = await model.next();
  await s.shows(".aside", "Round 1 of 20");
  round.call("update_goal", { action: "complete" });
  (await model.next()).end("Knitted.");
  await s.shows(".note", "Goal reached");
  const session = await s.session();
  const rewinds = async () => (await s.call("rewind.rewinds", { session })).length;

  await s.ended(1);
  await s.call("rewind.to", { session, turn: 1, only: "files" });
  await s.shows(".rule", "The files were rewound");
  await s.clickTwice("Undo");
  await s.shows(".planned", "scarf Will be restored");
  await page.getByRole("button", { name: "Go back" }).dblclick();
  await s.shows(".rule", "The rewind was undone");
  await s.holds("scarf", "wool\n");
  assert.equal(await rewinds(), 2);

  await s.send("Rest");
  const resting = await model.next();
  assert.match(resting.text, /undone a rewind/);
  await s.shows(".progress");
  assert.doesNotMatch(await page.locator(".dock").innerText(), /Goal/);
  resting.call("create_goal", { objective: "A hat" });
  (await model.next()).call("update_goal", { action: "blocked" });
  (await model.next()).end("Rested.");
  await s.ended(2);
  await s.shows(".dock", "A hat");
  await s.call("rewind.to", { session, turn: 2, only: "files" });
  await s.shows(".rule", "No file had to be restored");

  await page.getByRole("button", { name: "Rewind", exact: true }).first().press("Enter");
  await s.click("Conversation and files");
  await s.shows(".rule", "The conversation and the files were rewound");
  assert.equal(await page.locator(".dock").innerText(), "");
  await s.until(() => !s.exists("scarf"));

  await s.send("Sew");
  (await model.next()).call("bash", { command: "touch shirt" });
  (await model.next()).end("Sewn.");
  await s.ended(1);
  await s.click("Undo");
  await s.shows("dialog .leaving", "Sew");
  await s.shows(".planned", "shirt Will be removed");
  await page.getByRole("button", { name: "Go back" }).click({ trial: true });
  s.write("shirt", "mine\n");
  await s.click("Go back");
  await s.shows(".toast", "changed since the preview");
  await s.shows(".planned", "shirt Stays");
  assert.equal(await rewinds(), 4);
  await s.click("Go back");
  await s.shows(".dock", "Goal blocked");
  await s.shows(".dock", "Todos");

  const download = async (name) => {
    await s.click("Session actions");
    const [file] = await Promise.all([page.waitForEvent("download"), s.click(name)]);
    return fs.readFileSync(await file.path(), "utf8");
  };
  assert.match(
    await download("Export Markdown"),
    /^# (A title|Knit)\n[^]*## User\n\nKnit[^]*## User \(rewound\)\n\nSew/,
  );
  assert.equal(JSON.parse((await download("Export JSON lines")).split("\n")[0]).type, "session/created");
  await s.holds("scarf", "wool\n");
  assert.deepEqual(fs.readdirSync(s.work).sort(), ["scarf", "shirt"]);

  const { events } = await s.call("sessions.read", { session, types: ["user/message"] });
  await s.go(`session/${session}/chat/${events.at(-1).seq}`);
  await s.shows(".missing", "A rewind took that message out");
  await page.getByRole("link", { name: "Show it in the trajectory" }).click();
  await s.shows(".details", "Sew");
});

scene(
  "on a phone, an address opens the chat at its event, and the trajectory has each request as it was sent",
  {
    viewport: { width: 360, height: 740 },
    hasTouch: true,
    isMobile: true,
    config: "[plugins.titles.config]\nmax_chars = 20\ndelay_ms = 0",
  },
  async (s, page, model) => {
    const provider = { base_url: model.url, max_tokens: 321, body: { seed: 7 }, images: false };
    await s.call("config/set", {
      key: "plugins.llm.config.providers.mine",
      value: { ...provider, options: { drop_reasoning: true } },
    });
    const session = "phone";
    await s.call("agents.open", { session, create: true, cwd: s.work, settings: { model: "mine/mock" } });
    await s.go(`session/${session}`);
    const titled = new Promise((resolve) => (model.onSide = (side) => (side.end("A title"), resolve())));
    await s.composer.fill("First, a message too long for a title");
    await s.click("Send");
    const first = await model.next();
    first.think("Hmm.");
    first.end("One.");
    await Promise.all([s.ended(1), titled]);
    const style = (selector, name) =>
      page
        .locator(selector)
        .first()
        .evaluate((it, name) => getComputedStyle(it)[name], name);
    assert.deepEqual(
      [await style(".glimpse", "opacity"), await style(".hover button", "opacity")],
      ["1", "1"],
    );
    const image = { type: "image", mediaType: "image/gif", data: GIF };
    await s.call("agents.send", { session, content: [{ type: "text", text: "Second" }, image] });
    const second = await model.next();
    second.end("Two.");
    await s.ended(2);

    await page.getByRole("link", { name: "Trajectory" }).click();
    const list = page.getByRole("listbox", { name: "Events" });
    const open = async (filter, key) => {
      await page.getByRole("searchbox", { name: "Filter events" }).fill(filter);
      await list.press(key);
      const active = page.locator(`#${await list.getAttribute("aria-activedescendant")}`);
      assert((await active.innerText()).toLowerCase().includes(filter.split(" ")[0].toLowerCase()));
      return (await page.locator(".details .summary").allInnerTexts()).join();
    };
    assert.equal(await open("TURN/START", "End"), "");
    assert.equal(await open('purpose":"title', "End"), "The history of this side request");
    await s.click("The history of this side request");
    await s.shows(".details .summary", "First");
    assert.match(await open("step/start", "End"), /^The request of step 2/);
    await s.click("The request of step 2");
    assert.deepEqual(JSON.parse(await page.locator(".wire").innerText()), second.body);
    assert.deepEqual([second.body.seed, /Hmm|base64/.test(second.text)], [7, false]);
    assert(await page.locator(".pane").evaluate((box) => box.scrollWidth <= innerWidth));
    await page.keyboard.press("Escape");
    await s.lacks(".details");
    assert(await list.evaluate((it) => it === document.activeElement));

    const notices = Array.from({ length: 300 }, (_, at) => ({
      type: "session/notice",
      data: { text: `Notice ${at}` },
    }));
    const { seq } = await s.call("sessions.append", { session, events: notices });
    await s.go(`session/${session}/chat/${seq - 199}`);
    await page.reload();
    await s.shows(".marked", "Notice 100");
    assert((await shareInView(page, ".marked")) > 0.99);
    const { events } = await s.call("sessions.read", { session, types: ["user/message"] });
    await s.go(`session/${session}/chat/${events.findLast(({ data }) => !data.source).seq}`);
    await s.shows(".marked", "Second");
    assert((await shareInView(page, ".marked")) > 0.99);
    await s.click("To the end");
    await s.shows(".note", "Notice 299");
  },
);
