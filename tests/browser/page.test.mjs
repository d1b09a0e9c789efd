// A session in the web page, as a user meets it. `cargo test --test e2e web` runs these.

import assert from "node:assert/strict";
import { join } from "node:path";

import { scene } from "./scene.mjs";

/** Runs until the test makes the file `go`. */
const HELD = "echo started; until [ -e go ]; do sleep 0.02; done; echo released";
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

scene(
  "a command's prefix is shown in its choice, and is not asked about again",
  {},
  async (s, page, model) => {
    await s.send("Make two repositories");
    (await model.next()).call("bash", { command: "git init -q one", sandbox_permissions: "full" });
    await s.shows(".question .choices", "Always allow git init * in this directory");
    await page.getByRole("button", { name: "Allow git init * for this session" }).click();
    (await model.next()).call("bash", { command: "git init -q two", sandbox_permissions: "full" });
    (await model.next()).end("Made");
    await s.ended(1);
    assert(s.exists("one/.git") && s.exists("two/.git"));
  },
);

scene("commands run beside a turn or wait for it, and stay through a reload", {}, async (s, page, model) => {
  await s.send("Work");
  const turn = await model.next();
  await s.composer.fill(`!${HELD}`);
  await s.shows(".composer .shell", "no sandbox");
  await s.composer.press("Enter");
  await s.shows(".running .output", "started");
  await s.composer.press("Escape");
  await s.shows(".command .bad", "Stopped");

  await s.send("/btw 为什么");
  const side = await model.next();
  side.say("**Because** <b>");
  await s.shows(".running strong", "Because");
  side.end(" of it");
  await s.shows(".command .markdown", "<b> of it");

  await s.send("/init briefly");
  await s.shows(".waiting", "/init");
  await s.send("Then this", "Alt+Enter");
  await s.shows(".waiting", "Then this");
  turn.end("Worked");
  const init = await model.next();
  assert.match(init.text, /started.*Write an AGENTS/s);
  assert.doesNotMatch(init.text, /为什么|Then this/);
  init.end("Drafted");
  (await model.next()).end("Did this");
  await s.ended(3);

  await page.reload();
  await s.shows(".command .output", "started");
  await s.shows(".command strong", "Because");
  await s.send(" !not a command");
  assert.match((await model.next()).text, /"!not a command"/);
});

scene("a coding task waits for an approval, also through a reload", {}, async (s, page, model) => {
  s.write("sum.py", "def add(a, b):\n    return a - b\n");
  // Headless Chromium is always in front, and has nowhere to show a notification.
  await page.evaluate(() => {
    document.hasFocus = () => false;
    window.Notification = class {
      static permission = "granted";
      static requestPermission() {}
      constructor(_, { body }) {
        window.notified = body;
      }
    };
  });
  await s.send("Fix add");
  (await model.next()).call("read", { file_path: "sum.py" });
  (await model.next()).call("edit", { file_path: "sum.py", old_string: "a - b", new_string: "a + b" });
  const outside = join(s.root, "outside.txt");
  const wider = {
    command: `echo done > ${outside}`,
    description: "Harmless",
    sandbox_permissions: "full",
    justification: "To report",
  };
  (await model.next()).call("bash", wider);
  await s.shows(".question", wider.command);
  assert.equal(
    await page.evaluate(() => window.notified),
    await page.locator(".question [role=alert]").innerText(),
  );
  await page.locator(".question input").fill("say why first");
  await s.shows(".question [aria-disabled=false]", "Answer");
  await page.keyboard.press("Enter");
  const denied = await model.next();
  assert.match(denied.text, /say why first/);
  denied.call("bash", wider);
  await s.shows(".question", wider.command);
  await page.reload();
  await s.shows(".question", wider.command);
  assert.match(await page.title(), /^●/);
  assert(!s.exists(outside));
  await page.locator(".question .choices button").first().click();
  (await model.next()).end("Fixed:\n```python\nreturn a + b\n```");
  await s.shows(".reply .hljs-keyword", "return");
  assert.equal(s.read("sum.py"), "def add(a, b):\n    return a + b\n");
  assert.equal(s.read(outside), "done\n");

  await page.getByRole("link", { name: "Trajectory" }).click();
  await page.getByPlaceholder("Filter events").fill("request/start");
  await page.getByRole("option").first().click();
  await s.click("The history of step 1");
  await s.shows(".details .summary", "Fix add");
  await s.click("The request of step 1");
  await s.shows(".details .wire", '"stream": true');
});

scene("input steers, queues and stops a running turn", {}, async (s, page, model) => {
  await s.send("Start");
  (await model.next()).call("bash", { command: HELD });
  await s.shows(".tool .output", "started");
  await page.reload();
  await s.shows(".tool .output", /^started$/);
  await s.send("Use tabs");
  await s.shows(".waiting", "Steering");
  await s.send("Afterwards", "Alt+Enter");
  await s.send("Never mind", "Alt+Enter");
  await page.locator(".waiting", { hasText: "Never mind" }).getByRole("button").click();
  await s.lacks(".waiting", "Never mind");
  s.write("go", "");
  const steered = await model.next();
  assert.match(steered.text, /released.*Use tabs/);
  assert.doesNotMatch(steered.text, /Afterwards/);
  steered.end("Tabs it is.");

  const queued = await model.next();
  assert.match(queued.text, /Afterwards/);
  queued.refuse(429, { "retry-after": "90" });
  await s.shows(".progress", /Trying again in [1-8]\d s/);
  await s.send("Not lost", "Alt+Enter");
  await s.shows(".waiting", "Not lost");
  await page.locator("h1").click();
  await page.keyboard.press("Escape");
  await s.shows(".end", "Stopped");
  await page.waitForFunction(() => document.querySelector("textarea").value === "Not lost");
  await page.keyboard.type(", ever");
  assert.equal(await s.composer.inputValue(), "Not lost, ever");
});

scene("a reply that was stopped stays, and is marked", {}, async (s, page, model) => {
  await s.send("Tell me");
  (await model.next()).say("The first half");
  await s.shows(".streaming", "The first half");
  await page.locator("h1").click();
  await page.keyboard.press("Escape");
  await s.shows(".end", "Stopped");
  await page.reload();
  await s.shows(".reply", /^The first half\s*The reply was stopped\.$/);
});

scene("a reload in mid-stream, a second tab and a restart show the same", {}, async (s, page, model) => {
  await s.send("Tell me");
  const reply = await model.next();
  reply.say("The first half, ");
  await s.shows(".streaming", "The first half,");
  await s.composer.fill("an unsent draft");
  await page.reload();
  await s.shows(".streaming", "The first half,");
  assert.equal(await s.composer.inputValue(), "an unsent draft");
  reply.say("and the second");
  await s.shows(".streaming", /^The first half, and the second$/);
  reply.end(".");
  await s.ended(1);
  assert.equal(await page.locator(".reply").innerText(), "The first half, and the second.");
  const other = await s.context.newPage();
  await other.goto(page.url());
  await other.locator(".end").waitFor();
  assert.equal(await other.getByRole("log").innerText(), await page.getByRole("log").innerText());
  await other.close();

  await s.send("Again");
  (await model.next()).say("Cut short");
  await s.shows(".streaming", "Cut short");
  assert.deepEqual(s.errors, []);
  const { pid } = await s.call("daemon/status");
  process.kill(pid, "SIGSTOP");
  await s.shows(".banner", "connection is lost").finally(() => process.kill(pid, "SIGKILL"));
  await s.dshd("start");
  (await model.next()).end("Picked up.");
  await s.ended(2);
  await s.lacks(".banner");
  assert.deepEqual(await page.locator(".reply").allInnerTexts(), [
    "The first half, and the second.",
    "Picked up.",
  ]);

  await s.send("Once more");
  (await model.next()).say("Before it");
  await s.shows(".streaming", "Before it");
  await s.composer.fill("a draft through it");
  await s.dshd("restart");
  (await model.next()).end("After it.");
  await s.ended(3);
  await s.lacks(".banner");
  assert.equal(await page.locator(".reply").last().innerText(), "After it.");
  assert.equal(await s.composer.inputValue(), "a draft through it");
  const log = await page.getByRole("log").innerText();
  assert.equal(log.match(/after a fault/g).length, 1);
  assert.match(log, /dshd was restarted, and the turn goes on/);
  // Chromium itself logs each attempt that nobody answers.
  s.errors.splice(
    0,
    Infinity,
    ...s.errors.filter((error) => !/net::ERR_|WebSocket connection|status of 500/.test(error)),
  );
});

scene("a rewind puts back the files and the conversation, and can be undone", {}, async (s, page, model) => {
  s.write("a.txt", "-- one\n");
  await s.send("Change it");
  (await model.next()).call("bash", { command: "echo two > a.txt; echo new > b.txt" });
  (await model.next()).end("Changed.");
  await page.getByRole("link", { name: "Changes" }).click();
  await s.shows(".review .removed", "-- one");
  await s.shows(".review h2", "b.txt");
  await page.goBack();

  s.write("mine.txt", "typed\n");
  await s.click("Rewind");
  await s.shows(".planned li", "b.txt Will be removed");
  await s.shows(".planned li", "mine.txt Stays");
  await page.getByLabel("Also take back").check();
  await s.shows(".planned li", "mine.txt Will be removed");
  await s.click("Conversation and files");
  await s.lacks(".reply");
  await s.holds("a.txt", "-- one\n");
  await s.click("Undo");
  await s.shows(".planned li", "mine.txt Will be restored");
  await s.click("Go back");
  await s.shows(".reply", "Changed.");
  await s.holds("a.txt", "two\n");
  await s.holds("b.txt", "new\n");

  await s.click("Edit and resend");
  await s.click("Conversation and files");
  await page.waitForFunction(() => document.querySelector("textarea").value === "Change it");
  await s.send("Leave it");
  const resent = await model.next();
  assert.doesNotMatch(resent.text, /Change it/);
  resent.end("Left.");
  await s.shows(".reply", "Left.");
  await page.reload();
  await s.ended(1);
  assert.deepEqual(await page.locator(".bubble, .reply").allInnerTexts(), ["Leave it", "Left."]);
  assert.deepEqual([s.read("a.txt"), s.exists("b.txt")], ["-- one\n", false]);
  assert.equal(s.read("mine.txt"), "typed\n");
});

scene(
  "the dialogs of a turn name its files as they are, and the branches that go back",
  {},
  async (s, page, model) => {
    await s.send("Start");
    const commit = "git -c user.name=t -c user.email=t@example.invalid commit --allow-empty -m one";
    (await model.next()).call("bash", { command: `git init -b main; ${commit}; git branch old` });
    (await model.next()).end("Started.");
    await s.ended(1);
    await s.send("Go on");
    const files = String.raw`mkdir 'a b'; printf 'x\rdiff --git a/y b/y\n' > 'a b/"c"'`;
    (await model.next()).call("bash", { command: `git branch -d old; ${files}` });
    (await model.next()).end("Done.");
    await s.ended(2);
    await page.getByRole("link", { name: "Changes" }).last().click();
    await s.shows(".review .added", "diff --git");
    assert.deepEqual(await page.locator(".review h2").allInnerTexts(), ['a b/"c"']);
    await page.goBack();
    await page.getByRole("button", { name: "Rewind" }).last().click();
    await s.shows(".planned li", "Branch old");
  },
);

scene(
  "a session changes its preset, and is renamed, found, forked, archived and deleted",
  {},
  async (s, page, model) => {
    const tools = ({ body }) => body.tools.map((tool) => tool.function.name).sort();
    await page.getByLabel("Effort").selectOption("high");
    await s.send("About zebras");
    const first = await model.next();
    assert(tools(first).includes("grep"));
    assert.equal(first.body.reasoning_effort, "high");
    first.end("Striped.");
    await s.ended(1);
    await page.getByLabel("Preset").selectOption("minimal");
    await s.shows(".picker > .clip", "minimal");
    await s.send("More");
    const second = await model.next();
    assert(tools(second).includes("bash") && !tools(second).includes("grep"));
    second.end("Still striped.");
    await s.ended(2);

    const act = async (name) => (await s.click("Session actions"), s.click(name));
    await act("Rename");
    await page.getByRole("textbox", { name: "Rename" }).fill("Savanna");
    await page.keyboard.press("Enter");
    await s.shows(".session", "Savanna");
    const original = page.url();
    await act("Fork");
    await page.waitForURL((url) => url.href !== original);
    await s.shows(".reply", "Still striped.");
    await act("Archive");
    await s.shows(".sidebar .summary", "Archived");
    await act("Delete");
    await s.click("Delete");
    await s.lacks(".sidebar .summary", "Archived");
    assert.equal((await s.call("sessions.list")).length, 1);

    await page.keyboard.press("Control+k");
    await page.locator("input[type=search]:focus").fill("zebra");
    await s.shows(".session small", "zebras");
    await page.keyboard.press("Enter");
    await page.waitForURL((url) => url.href.startsWith(`${original}/chat/`));
  },
);

scene(
  "what the model writes stays text, and the composer takes what people type",
  {},
  async (s, page, model) => {
    s.write("src/my notes.md", "");
    await s.composer.fill("ni hao");
    await s.composer.dispatchEvent("keydown", { key: "Enter", isComposing: true });
    assert.equal(await s.composer.inputValue(), "ni hao");
    await s.composer.fill("/");
    await s.shows("[role=option]", "/rewind");
    await s.composer.fill("/effort low");
    await s.composer.press("Enter");
    await s.shows(".said", "low");
    await s.composer.pressSequentially("See @note");
    await s.shows("[role=option]", "my notes.md");
    await s.composer.press("Tab");
    await s.composer.evaluate((area, data) => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(
        new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "a.png", { type: "image/png" }),
      );
      area.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }, PIXEL);
    await s.shows(".attached img");
    await s.composer.press("Enter");
    const request = await model.next();
    assert.match(request.text, /data:image\/png/);
    assert(request.text.includes(String.raw`See @\"src/my notes.md\"`));

    const markup = "<img src=x onerror=console.error(1)><script>console.error(2)</script>";
    request.call("bash", { command: `printf '\\033[31mred\\033[0m %s' '${markup}'` });
    (await model.next()).end(
      `${markup}\n\n![chart](${model.url}/a.png) [go](javascript:alert(3)) a &lt; b\n\n- [x] done\n\n| h |\n|--|\n| c |`,
    );
    await s.ended(1);
    await s.shows(".output", `red ${markup}`);
    await s.shows(".reply", markup);
    await s.shows(".reply", "a < b");
    await s.shows(".reply td", "c");
    await s.shows(".bubble img");
    assert.equal(await page.locator(".reply :is(img, script)").count(), 0);
    assert.deepEqual(await page.locator(".reply a").allInnerTexts(), [" chart"]);
  },
);

scene("todos, questions, jobs, subagents and a plan are shown in place", {}, async (s, page, model) => {
  s.write("stock.txt", "silk\nwool\n");
  await s.send("Organise");
  const todos = [
    { content: "Look", status: "completed" },
    { content: "Leap", status: "in_progress" },
  ];
  (await model.next()).call("todo_write", { todos });
  await s.shows(".dock", /Leap.*1\/2/);
  (await model.next()).call("bash", { command: HELD, timeoutMs: 1 });
  await s.shows(".job", "echo started");
  await page
    .locator(".job")
    .getByRole("button", { name: /^Stop job-/ })
    .click();
  await page.getByRole("dialog").getByRole("button", { name: "Stop" }).click();
  await s.lacks(".job");
  (await model.next()).call("ask_user_question", { questions: [{ id: "c", question: "Which colour?" }] });
  await s.shows(".question", "Which colour?");
  await page.getByPlaceholder("Your own answer").fill("mauve");
  await s.shows(".question [aria-disabled=false]", "Answer");
  await page.keyboard.press("Enter");
  const answered = await model.next();
  assert.match(answered.text, /mauve/);
  answered.call("subagent", { description: "Count sheep", prompt: "Count the sheep" });
  const child = await model.next();
  await page.locator("a.subagent").click();
  await s.shows(".chat", "Count the sheep");
  child.end("Seven sheep.");
  await s.shows(".reply", "Seven sheep.");
  await page.getByRole("link", { name: "Parent" }).click();
  (await model.next()).end("Organised.");
  await s.shows(".reply", "Organised.");
  await s.ended(1);

  await s.send("/plan ");
  await s.shows(".dock", "Plan mode");
  await s.send("Plan it");
  (await model.next()).call("exit_plan_mode", { plan: "# The plan\n1. Shear" });
  await s.shows(".question h1", "The plan");
  await s.shows(".question [aria-disabled=false]", "Yes");
  await page.keyboard.press("Alt+1");
  (await model.next()).end("Shorn.");
  await s.lacks(".dock", "Plan mode");
  await s.ended(2);

  await s.send("/goal Knit a scarf");
  const round = await model.next();
  await s.shows(".dock", "Knit a scarf");
  await s.click("Pause");
  await s.shows(".dock", "Goal paused");
  round.call("grep", { pattern: "wool" });
  (await model.next()).end("Resting.");
  await page.locator(".tool .summary", { hasText: "grep" }).click();
  await s.shows(".diff [data-number='2']", "wool");

  await s.ended(3);
  await s.click("Session actions");
  await s.click("Delete");
  await s.click("Delete");
  // The subagent's session goes too.
  await s.until(async () => (await s.call("sessions.list")).length === 0);
});

scene(
  "the page is small, and fits a dark phone in Chinese",
  { locale: "zh-CN", colorScheme: "dark", viewport: { width: 375, height: 700 }, hasTouch: true },
  async (s, page, model) => {
    const loaded = await page.evaluate(() =>
      performance.getEntries().reduce((sum, { transferSize = 0 }) => sum + transferSize, 0),
    );
    assert(loaded > 20_000 && loaded < 400_000, `${loaded} bytes`);
    // Another program that had this port has left something behind.
    await page.evaluate(() => localStorage.setItem("theme", "not JSON"));
    await page.reload();
    const composer = page.getByRole("textbox", { name: "消息" });
    await composer.pressSequentially("你好\n世界");
    assert.equal(await composer.inputValue(), "你好\n世界");
    await s.click("发送");
    const command = `echo ${"wide".repeat(60)}`;
    (await model.next()).call("bash", { command, sandbox_permissions: "full", justification: "测试" });
    await s.shows(".question", "在沙箱之外运行 bash 吗？");
    await s.click("允许一次");
    (await model.next()).end(`**注意：**你好！\`${"long".repeat(60)}\``);
    await s.ended(1);
    await s.shows(".reply strong", "注意：");
    for (const selector of ["html", ".scroller", ".composer", ".bar"]) {
      assert(
        await page.locator(selector).evaluate((box) => box.scrollWidth <= box.clientWidth),
        `${selector} overflows`,
      );
    }
    await s.click("会话");
    await page.getByRole("link", { name: "新会话" }).click();
    await s.lacks(".sidebar");
    await s.click("会话");
    await page.locator(".session").click();
    await s.ended(1);
  },
);
