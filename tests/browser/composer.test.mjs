// What is typed or attached in the composer is sent once, as what it is, or comes back.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";

import { buildSync } from "esbuild";

import { scene, SLOW } from "./scene.mjs";
import { REPOSITORY } from "./support.mjs";

const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);

const drafted = (page, text) =>
  page.waitForFunction((text) => document.querySelector(".composer textarea")?.value === text, text);

async function inputs(s, session) {
  const { events } = await s.call("sessions.read", { session, types: ["input/queued"] });
  return events.filter(({ data }) => !data.source).map(({ data }) => data.content[0].text);
}

/** Pastes or drops files on an element. */
function give(page, how, selector, files) {
  const given = files.map(([name, type, bytes]) => [name, type, [...Buffer.from(bytes)]]);
  return page.locator(selector).evaluate(
    (target, [how, given]) => {
      const data = new DataTransfer();
      for (const [name, type, bytes] of given)
        data.items.add(new File([Uint8Array.from(bytes)], name, { type }));
      const init = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true };
      target.dispatchEvent(how === "paste" ? new ClipboardEvent(how, init) : new DragEvent(how, init));
    },
    [how, given],
  );
}

test("input goes in order, and only what queues waits for a command", async () => {
  const entryPoints = [join(REPOSITORY, "plugins/frontends/web/app/state/order.ts")];
  const [{ text }] = buildSync({ entryPoints, format: "esm", write: false }).outputFiles;
  const { standing } = await import(`data:text/javascript,${encodeURIComponent(text)}`);
  const kinds = {
    queue: { kind: "message", delivery: "queue" },
    steer: { kind: "message", delivery: "steer" },
    command: { kind: "command" },
    queued: { kind: "command", isQueued: true },
    compact: { kind: "command", holdsQueue: true },
    beside: { kind: "command", isBeside: true },
    stop: { kind: "stop", keys: ["queue", "steer", "beside"] },
    withdraw: { kind: "withdraw", keys: ["logged"] },
  };
  for (const [entries, expected] of [
    ["queue steer command", "due next next"],
    ["command queue", "due next"],
    ["beside queue", "due due"],
    ["queued queue steer command", "due held due next"],
    ["compact queued queue", "due held held"],
    ["steer stop queue", "due next next"],
    ["beside stop", "due due"],
    ["queue withdraw", "due due"],
  ]) {
    const all = entries.split(" ").map((key) => ({ key, ...kinds[key] }));
    assert.equal(standing(all).join(" "), expected, entries);
  }
});

scene("on a slow link that breaks, each message is sent once or comes back", SLOW, async (s, page, model) => {
  // A picker takes no letters, and a new session keeps its settings and a long draft.
  await s.shows(".picker > .clip", "Write in workspace");
  await page.getByLabel("Permission").focus();
  await page.getByLabel("Permission").selectOption("read-only");
  await page.keyboard.type("fix ");
  await page.getByLabel("Effort").focus();
  await page.keyboard.type("the bug");
  assert.equal(await s.composer.inputValue(), "fix the bug");
  const long = "A long line. ".repeat(40_000);
  await s.composer.fill(long);
  await page.reload();
  await drafted(page, long);
  await s.composer.fill("First");
  await s.shows(".picker > .clip", "standard");

  // The session is made, and the page does not learn of it.
  s.link.loseAnswers();
  await s.composer.press("Enter");
  await s.until(async () => (await s.call("sessions.list")).length === 1);
  s.link.cut();
  await s.send("Second");
  await s.shows(".waiting", /Waits for the connection\s*Second/);
  s.link.restore();
  await page.reload();
  const session = await s.session();
  const first = await model.next();
  assert.equal(first.body.reasoning_effort, undefined);
  await s.shows(".picker > .clip", "Read only");
  await s.shows(".waiting", /Queued\s*Second/);
  assert.deepEqual(await inputs(s, session), ["First", "Second"]);
  assert.equal((await s.call("sessions.list")).length, 1);

  await s.click("Withdraw");
  await drafted(page, "Second");
  await s.composer.press("Alt+Enter");
  await s.shows(".waiting", /Queued\s*Second/);
  first.say("Half a reply");
  await s.shows(".streaming", "Half a reply");
  await s.composer.fill("A draft");
  await s.clickTwice("Stop");
  await drafted(page, "Second\n\nA draft");
  await s.ended(1);
  await s.shows(".reply", "Half a reply");

  // A message does not overtake a setting.
  await s.composer.fill("Go on");
  await page.getByLabel("Effort").selectOption("high");
  await page.keyboard.press("Enter");
  const second = await model.next();
  assert.equal(second.body.reasoning_effort, "high");
  assert.match(second.text, /"assistant","content":"Half a reply/);
  await s.shows(".progress");
  await s.send("Steer one");
  await page.keyboard.insertText("Steer two");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await drafted(page, "Steer one\n\nSteer two");
  await s.ended(2);

  // A queued command and what waits behind it outlive navigation, and come back after a reload.
  await s.send("Work");
  let turn = await model.next();
  await s.shows(".progress");
  await s.send("!echo once >> ran", "Alt+Enter");
  await s.send("Behind it", "Alt+Enter");
  await s.shows(".waiting", /Queued\s*Behind it/);
  await page.reload();
  await drafted(page, "!echo once >> ran");
  await s.shows(".returned", "It has not run");
  await s.shows(".unsent", "Behind it");
  await s.shows(".progress");
  await s.composer.press("Alt+Enter");
  await s.click("Edit");
  await s.composer.press("Alt+Enter");
  await s.go("settings/appearance");
  turn.end("Worked");
  turn = await model.next();
  assert.match(turn.text, /echo once.*Behind it/s);

  // A tab closes before it has its answers. The other sends its message, and does not run its command again.
  await s.go(`session/${session}`);
  const other = await s.context.newPage();
  await other.goto(page.url());
  await other.locator(".progress").waitFor();
  await s.send("!echo twice | tee -a ran; sleep 60");
  await s.shows(".running .output", "twice");
  s.link.loseAnswers();
  await s.send("Last but one", "Alt+Enter");
  await s.send("Last", "Alt+Enter");
  await s.until(async () => (await inputs(s, session)).includes("Last but one"));
  await page.close();
  s.link.cut();
  s.link.restore();
  await drafted(other, "!echo twice | tee -a ran; sleep 60");
  await other.locator(".returned", { hasText: "may have run" }).waitFor();
  await other.locator(".waiting", { hasText: /Queued\s*Last$/ }).waitFor();
  assert.deepEqual((await inputs(s, session)).slice(-4), ["Work", "Behind it", "Last but one", "Last"]);
  assert.equal(s.read("ran"), "once\ntwice\n");
});

scene("attachments and commands arrive as what they are, and widening asks", {}, async (s, page, model) => {
  await s.composer.fill("/ini");
  const option = await page.getByRole("option", { name: "/init", selected: true }).getAttribute("id");
  assert.equal(await s.composer.getAttribute("aria-activedescendant"), option);
  await page.getByRole("combobox", { expanded: true }).waitFor();
  await s.send("/init briefly");
  (await model.next()).end("Drafted");
  await s.shows(".bubble > .plain", /^\/init briefly$/);
  await s.shows("h1", "/init briefly");
  await s.ended(1);

  await give(page, "drop", ".messages", [
    ["a.png", "image/png", PIXEL],
    ["notes.txt", "text/plain", "one\r\ntwo"],
  ]);
  await give(page, "paste", "h1", [["a.bin", "", [0, 255]]]);
  await s.shows(".attached img");
  await s.send("/plan Look at these");
  await s.shows(".returned", "Cannot attach a.bin");
  await page.reload();
  await s.shows(".attached .problem", "neither an image nor UTF-8 text");
  await s.click("Remove a.bin");
  await s.composer.press("Enter");
  const planned = await model.next();
  assert.match(planned.text, /Look at these.*data:image\/png.*notes.txt\\">\\none\\ntwo/);
  planned.end("Looked");
  await s.shows(".bubble .summary", "notes.txt");
  await s.ended(2);

  // Enter comes long before the upload ends. A PNG may have anything after its end.
  const buffer = Buffer.concat([PIXEL, randomBytes(11 << 20)]);
  s.write("large.png", buffer);
  await s.composer.fill("/tmp is full, why?");
  await page.locator("input[type=file]").setInputFiles(join(s.work, "large.png"));
  await page.keyboard.press("Enter");
  const asked = await model.next();
  assert.match(JSON.stringify(asked.body.messages.at(-1)), /\/tmp is full, why\?.*data:image/);
  asked.end("It is");
  await s.ended(3);
  await s.send("/compcat all of it");
  await s.shows(".returned", "did you mean /compact?");
  await drafted(page, "/compcat all of it");

  s.write("my shot.png", PIXEL);
  await s.send('See @"my shot.png" and @none.png now');
  await s.shows(".returned", "none.png: there is no such file");
  await s.composer.press("Enter");
  const named = await model.next();
  assert.match(JSON.stringify(named.body.messages.at(-1)), /my shot.*data:image/);
  named.refuse(400, {}, "This model does not support image input");
  (await model.next()).end("Blind");
  await s.shows(".note", "takes no images");
  await s.ended(4);
  await give(page, "paste", "h1", [["b.png", "image/png", PIXEL]]);
  await s.send("And this");
  await s.shows(".returned", "takes no images");
  await s.click("Remove b.png");

  const summary = new Promise((resolve) => (model.onSide = resolve));
  await s.send("/compact ");
  await Promise.race([summary, model.next()]);
  await s.shows(".running", "/compact");
  await s.send("After it");
  await s.shows(".waiting", /Queued\s*After it/);
  await s.click("Stop the command");
  await s.shows(".said", "Stopped /compact");
  await drafted(page, "After it");

  const settings = async () => (await s.call("sessions.state", { session: await s.session() })).settings;
  await page.getByLabel("Permission").selectOption("full");
  await s.shows("dialog", "no sandbox");
  await page.keyboard.press("Enter");
  await s.lacks("dialog");
  assert.equal((await settings()).permission, "workspace-write");
  await page.getByLabel("Permission").selectOption("full");
  await s.click("Give full access");
  await s.shows(".picker > .clip", "Full access");
  s.write(
    join(s.home, "presets/careful.toml"),
    '[plugins.rules]\nconfig.deny = ["bash"]\n[hide]\ntools = ["web_*"]',
  );
  await s.call("config/reload");
  await s.call("agents.configure", { session: await s.session(), settings: { preset: "careful" } });
  await s.shows(".picker > .clip", "careful");
  await page.getByLabel("Preset").selectOption("standard");
  await s.shows("dialog", /web_fetch.*preset:careful\/rules/s);
  await s.click("Cancel");
  assert.equal((await settings()).preset, "careful");
});

const PHONE = { setUp: false, viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

scene("on a phone, the demo runs once and leads to a model, and Stop is there", PHONE, async (s, page) => {
  await s.clickTwice("Try the demo");
  const session = await s.session();
  await s.shows(".demo-over");
  await s.composer.fill("!echo started; sleep 60");
  await s.click("Send");
  await s.shows(".running .output", "started");
  await s.composer.fill("Now my own task");
  await s.click("Stop");
  await s.shows(".command .bad", "Stopped");
  assert.equal((await s.call("sessions.list")).length, 1);
  await s.click("Send");
  await s.shows("h2", "Welcome to dshd");
  await s.shows(".returned", "The demo cannot answer this");
  assert.equal(await s.composer.inputValue(), "Now my own task");
  assert.equal((await inputs(s, session)).length, 1);
  assert(await page.locator(".composer").evaluate((box) => box.scrollWidth <= box.clientWidth));
});
