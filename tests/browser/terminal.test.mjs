// The user's terminals, the agent's jobs, and panels.

import assert from "node:assert/strict";

import { scene, SLOW } from "./scene.mjs";

const SCREEN = ".xterm-rows";
const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

const inputOf = (page) => page.getByRole("textbox", { name: "Terminal input. Shift+F6 leaves it." });
const agree = (page, name) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click();

/** Opens a terminal in the session on show, and waits for its prompt. */
async function openTerminal(s) {
  s.write("../user/.bashrc", "PS1='ready> '\n");
  const session = await s.session();
  await s.go(`session/${session}/terminal`);
  await s.clickTwice("Open a terminal");
  await s.shows(SCREEN, "ready>");
  return session;
}

async function run(page, line) {
  await page.keyboard.insertText(line);
  await page.keyboard.press("Enter");
}

scene(
  "a terminal outlives the page, keeps its keys and escapes to itself, and asks before it ends a program",
  { permissions: ["clipboard-read", "clipboard-write"] },
  async (s, page, model) => {
    await s.send("Think");
    const reply = await model.next();
    const session = await openTerminal(s);
    assert.equal((await s.call("userTerminal.list", { session })).length, 1);
    await s.shows(".terminals", "No sandbox. The model does not see this terminal.");

    // The page's shortcuts go to the program, and Esc does not stop the turn.
    await run(page, "stty raw -echo; echo reads-$((1+1)); head -c 10 > keys; stty sane");
    await s.shows(SCREEN, "reads-2");
    for (const key of ["Control+k", "Alt+ArrowDown", "Alt+1", "Control+Shift+O", "Escape"])
      await page.keyboard.press(key);
    await s.holds("keys", "\x0b\x1b[1;3B\x1b1\x1b");
    reply.end("Thought.");
    await s.shows(".chat", "Thought.");

    await page.evaluate(() => navigator.clipboard.writeText("echo 粘贴-$((2+2))\x1b[201~\n"));
    const escapes = String.raw`\e]52;c;aGk=\a\e]0;owned\a\e]8;;http://example.invalid\alink\e]8;;\a<b>\n`;
    await run(page, `clear; printf '${escapes}'; read -srd R -p $'\\e[6n' at; echo "at$\{at#??}"`);
    await s.shows(SCREEN, /link<b>\s*at2;1\s*ready>/);
    assert.doesNotMatch(await page.title(), /owned/);
    assert.equal(await page.locator(".xterm a, .xterm [class*=underline]").count(), 0);
    // A paste cannot end itself, so its line waits for Enter.
    await page.keyboard.press("Control+Shift+V");
    await s.shows(SCREEN, "echo 粘贴-$((2+2))[201~");
    assert.doesNotMatch(await page.locator(SCREEN).innerText(), /粘贴-4/);
    await page.keyboard.press("Control+c");
    await s.shows(SCREEN, /ready>\s*$/);

    const devtools = await s.context.newCDPSession(page);
    await devtools.send("Input.imeSetComposition", { text: "ni", selectionStart: 2, selectionEnd: 2 });
    await devtools.send("Input.insertText", { text: "你好" });
    await s.shows(SCREEN, "ready> 你好");
    await page.keyboard.press("Control+u");

    s.write("notes.txt", "first 宽字 line\n");
    await run(page, "vim -u NONE -N -n notes.txt");
    await s.shows(".terminals > .tabs", "1: vim");
    await page.reload();
    await inputOf(page).and(page.locator(":focus")).waitFor({ state: "attached" });
    const second = await s.context.newPage();
    await second.goto(page.url());
    for (const tab of [second, page])
      await tab.locator(SCREEN, { hasText: /^first 宽字 line\s*~/ }).waitFor();
    await second.setViewportSize({ width: 1500, height: 1000 });
    await s.shows(".terminals", "It has the size of another window");
    await second.close();

    await s.click("Close terminal 1");
    await s.shows("dialog", /Close terminal 1\?\s*This ends vim\./);
    await s.click("Cancel");
    await inputOf(page).focus();
    await s.shows(".terminals", "No sandbox.");
    await page.keyboard.type("Aok");
    await page.keyboard.press("Escape");
    await page.keyboard.type(":wq\n");
    // An answer to an old query would be in the file, or at the prompt.
    await s.holds("notes.txt", "first 宽字 lineok\n");
    await s.shows(SCREEN, /at2;1.*notes\.txt\s*ready>\s*$/s);

    await page.setViewportSize({ width: 1000, height: 600 });
    await run(page, "clear; while sleep 0.1; do stty size > size; done & echo chosen other");
    const rows = () => page.locator(`${SCREEN} > div`).count();
    await s.until(
      async () => (await rows()) < 32 && s.exists("size") && parseInt(s.read("size")) === (await rows()),
    );
    const { x, y } = await page.locator(`${SCREEN} > div`, { hasText: /^chosen/ }).boundingBox();
    await page.mouse.dblclick(x + 12, y + 6);
    await page.keyboard.press("Control+Shift+C");
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "chosen");
    await page.keyboard.press("Shift+F6");
    await page.locator(".terminals > .tabs > [aria-current=page]:focus").waitFor();
    await s.click("Add to the message");
    await page.getByRole("checkbox", { name: "Screen reader" }).check();
    await s.shows(".xterm-accessibility-tree", "chosen other");

    await s.click("Close terminal 1");
    await agree(page, "End and close");
    await s.shows(".terminals", "A terminal in this session's folder");
    await s.go(`session/${session}`);
    assert.equal(await s.composer.inputValue(), "```text\nchosen\n```\n");
  },
);

scene(
  "keys arrive once and in order, or wait for the user, and a flood holds nothing up",
  SLOW,
  async (s, page, model) => {
    await s.send("Talk");
    const reply = await model.next();
    await openTerminal(s);
    await page.keyboard.type("echo the quick brown fox >> log\n");
    await s.holds("log", "the quick brown fox\n");

    // The first line arrives, and the page does not hear of that. The second cannot leave.
    s.link.loseAnswers();
    await run(page, "echo once >> log");
    await s.holds("log", "the quick brown fox\nonce\n");
    s.link.cut();
    await s.shows(".held-keys", "may not have arrived");
    await page.keyboard.type("echo held");
    s.link.restore();
    await s.shows(".held-keys", /did not arrive:echo held/);
    await page.keyboard.type(" >> log\n");
    await s.shows(".held-keys code", /^echo held >> log⏎$/);
    assert.equal(s.read("log"), "the quick brown fox\nonce\n");
    await s.click("Send them");
    await s.holds("log", "the quick brown fox\nonce\nheld\n");

    s.link.cut();
    await s.shows(".banner", "connection is lost");
    await page.keyboard.type("rm log\n");
    s.link.restore();
    await s.shows(".held-keys", /did not arrive:.*rm log⏎/);
    await s.click("Discard");

    await run(page, "yes flood");
    await s.shows(SCREEN, /^(flood\s*){20}/);
    reply.say("Still streaming");
    await s.shows(".chat", "Still streaming");
    await page.keyboard.press("Control+c");
    await run(page, "printf '\\177'; wc -l log; exit 3");
    await s.shows(SCREEN, "3 log");
    await s.shows(".terminals", "The shell has ended: exit code 3");

    await s.call("userTerminal.close", { session: await s.session(), id: page.url().split("/").at(-1) });
    await s.shows(".terminals", "This one has ended");
    await page.keyboard.type("hunter2");
    assert.equal(await s.composer.inputValue(), "");
  },
);

const PANEL = `let presses = 0;
export default (plugin) => {
  plugin.contribute("panels", "counter", { title: "Counter" }, ({ button }) => {
    if (button) presses++;
    return { markdown: "Pressed " + presses, buttons: ["Count"] };
  });
};`;

scene(
  "on a phone, the agent's jobs are live, and a terminal has the keys that it needs",
  PHONE,
  async (s, page, model) => {
    await s.composer.fill("Serve");
    await s.click("Send");
    s.write(".env", "DB_PASSWORD=sesame-in-a-file\n");
    const command = "cat .env; until [ -e go ]; do sleep 0.05; done; echo '<i>'later; sleep 600";
    (await model.next()).call("bash", { command, timeoutMs: 1 });
    const next = await model.next();
    const [id] = /job-\w{6}/.exec(next.text);
    await page.getByRole("link", { name: id }).click();
    await s.shows(".printed", "DB_PASSWORD=dshd-placeholder");
    s.write("go", "");
    await s.shows(".printed", "<i>later");
    next.call("job_output", { job_id: id });
    const read = await model.next();
    assert.match(read.body.messages.at(-1).content, /<i>later/);
    read.end("Serving.");

    await s.clickTwice(`Stop ${id}`);
    await s.shows("dialog", `Stop ${id}?${command}`);
    await agree(page, "Stop");
    await s.shows(".terminals", `${id}: killed`);

    s.write("../user/.bashrc", "PS1='ready> '\n");
    await s.click("New terminal");
    await s.shows(SCREEN, "ready>");
    await run(page, "stty raw -echo; echo reads-$((1+1)); head -c 10 > keys; stty sane");
    await s.shows(SCREEN, "reads-2");
    for (const name of ["Esc", "Tab", "Up arrow", "Up arrow", "Ctrl"])
      await page.getByRole("button", { name, exact: true }).tap();
    await page.keyboard.type("dd");
    await s.holds("keys", "\x1b\t\x1b[A\x1b[A\x04d");
    const widths = await page
      .locator(".terminals button:visible, .xterm-screen")
      .evaluateAll((all) =>
        all.map((one) => one.getBoundingClientRect()).filter(({ right, width }) => right > 360 || width < 44),
      );
    assert.deepEqual(widths, []);

    s.write("../counter.ts", PANEL);
    await s.call("config/set", { key: "plugins.counter.path", value: `${s.root}/counter.ts` });
    await s.go(`session/${await s.session()}`);
    await s.click("Panels");
    await s.clickTwice("Count");
    await s.shows(".panels", "Pressed 1");
    await page.getByRole("button", { name: "Count", exact: true }).click({ trial: true });
    await s.shows(".panels", "Pressed 1");
    await s.click("Close the panels");
    await s.lacks(".panels");
  },
);
