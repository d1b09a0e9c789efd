// A careless user on a bad link. `SEED=7 STEPS=1000` runs another, longer series.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

import { scene, SLOW } from "./scene.mjs";

const SEED = Number(process.env.SEED ?? 1);
const STEPS = Number(process.env.STEPS ?? 150);

/** With these the user gives up text on purpose, approves later calls, or leaves what the test can follow. */
const SPARED =
  /^(Delete|Discard|Remove|Always allow|Allow .*for this session|Full access|Plugins and settings|Attach|Export|Download|Copy|Terminal)/;

/** Fields whose text is meant to go somewhere, unlike that of a search. */
const FIELDS = ".composer textarea, .question :is(input, textarea):not([type=checkbox]), .pane textarea";

function generator(seed) {
  const next = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  return { below: (limit) => Math.floor(next() * limit), of: (all) => all[Math.floor(next() * all.length)] };
}

/** Asks for approvals, edits a file and talks, until `isDone`. Each command leaves its name in the file `ran`. */
async function playModel(model, random, isDone) {
  for (let number = 1; ; number++) {
    const request = await model.next();
    const move = isDone() ? "end" : random.of(["ask", "ask", "ask", "write", "talk", "end"]);
    if (move === "ask")
      request.call("bash", { command: `echo call${number}x >> ran`, sandbox_permissions: "full" });
    else if (move === "write") request.call("bash", { command: `echo line ${number} >> notes.txt` });
    else if (move === "end") request.end("Done.");
    else (request.say("Let me think"), setTimeout(() => request.end(" about it."), 700));
  }
}

/** Collects what the composer holds at each Enter, and at each press of one of its buttons. */
async function noteSubmissions(page) {
  const submitted = [];
  await page.exposeFunction("noteSubmission", (text) => submitted.push(text));
  await page.addInitScript(() => {
    const note = ({ target }) => {
      const composer = target.closest(".composer");
      if (composer) noteSubmission(composer.querySelector("textarea").value);
    };
    addEventListener("click", (event) => event.target.closest("button") && note(event), true);
    addEventListener("keydown", (event) => event.key === "Enter" && note(event), true);
  });
  await page.reload();
  await page.locator(".composer").waitFor();
  return submitted;
}

/** The middles of the elements that a pointer can reach, and the call that each one would answer. */
function reachable(page, selector) {
  return page.evaluate(
    ([selector, spared]) =>
      [...document.querySelectorAll(selector)].flatMap((element) => {
        const { left, top, width, height } = element.getBoundingClientRect();
        const [x, y, name] = [
          left + width / 2,
          top + height / 2,
          (element.ariaLabel ?? element.textContent).trim(),
        ];
        if (
          !element.contains(document.elementFromPoint(x, y)) ||
          element.disabled ||
          new RegExp(spared).test(name)
        )
          return [];
        return [{ x, y, name, call: /call\d+x/.exec(element.closest(".question")?.textContent)?.[0] }];
      }),
    [selector, SPARED.source],
  );
}

scene(
  `random input loses no text, and runs nothing twice or unapproved (seed ${SEED})`,
  { ...SLOW, timeoutMs: 2000 * STEPS },
  async (s, page, model) => {
    const [random, typed, approved, story] = [generator(SEED), [], new Set(), []];
    let isDone = false;
    void playModel(model, generator(SEED + 1), () => isDone);
    // No rewind or revert takes an ignored file back.
    s.write(".gitignore", "ran\n");
    s.write("ran", "");
    execFileSync("git", ["init", "-q"], { cwd: s.work });
    page.on("dialog", (dialog) => dialog.accept());
    const submitted = await noteSubmissions(page);
    // Text that has come back to the composer, as after "Edit and resend", may be sent again on purpose.
    const allowed = (word) => Math.max(1, submitted.filter((text) => text.includes(word)).length);

    const press = async (selector, times) => {
      const target = random.of(await reachable(page, selector));
      if (!target) return;
      if (target.name.startsWith("Allow once")) approved.add(target.call);
      // Half of the double clicks are too slow or shaky for the browser to count them.
      const isCounted = random.below(2) === 0;
      await page.mouse.move(target.x, target.y);
      for (let click = 1; click <= times; click++) {
        const options = { clickCount: isCounted ? click : 1 };
        if (click > 1) await sleep(random.below(120));
        await Promise.all([page.mouse.down(options), page.mouse.up(options)]);
      }
      return target.name;
    };
    const type = async (selector, textOf, key) => {
      const word = `word${story.length}x`;
      const field = random.of(await page.locator(selector).all());
      // In one step, so that the field cannot go away half-way.
      const insert = (field, text) => {
        field.focus();
        if (document.activeElement !== field) return false;
        field.setSelectionRange(field.value.length, field.value.length);
        return document.execCommand("insertText", false, text);
      };
      if (!(await field?.evaluate(insert, textOf(word), { timeout: 500 }).catch(() => false))) return;
      typed.push(word);
      if (key) await page.keyboard.press(key);
      return word;
    };
    // The page itself must load, so a reload waits until the link is well again.
    const faults = [];
    const later = (work, ms) => void faults.push(sleep(ms).then(work));
    const reload = async () => {
      await Promise.all(faults);
      await page.reload();
      await page.locator(".bar").waitFor();
    };
    const moves = {
      click: [5, () => press("button, a[href^='#']", 1)],
      "double-click": [4, () => press("button, a[href^='#']", 2)],
      answer: [4, () => press(".question button", 1 + random.below(2))],
      "press by the composer": [2, () => press(".bottom button", 2)],
      type: [3, () => type(FIELDS, (word) => `${word} `)],
      send: [5, () => type(".composer textarea", (word) => `${word} `, random.of(["Enter", "Alt+Enter"]))],
      "run a command": [
        1,
        async () =>
          (await s.composer.count()) &&
          !(await s.composer.inputValue()) &&
          type(".composer textarea", (word) => `!echo ${word} >> ran #`, "Enter"),
      ],
      escape: [1, () => page.keyboard.press("Escape")],
      "go to the chat": [
        3,
        () =>
          page.evaluate(
            () =>
              (location.hash = location.hash.startsWith("#/session/")
                ? location.hash.split("/").slice(0, 3).join("/")
                : (document.querySelector("a[href^='#/session/']")?.hash ?? "")),
          ),
      ],
      read: [3, () => sleep(550)],
      reload: [1, reload],
      "drop the link": [1, () => (s.link.cut(), later(s.link.restore, random.below(500)))],
      "lose answers": [1, () => (s.link.loseAnswers(), later(() => (s.link.cut(), s.link.restore()), 400))],
    };
    const weighted = Object.entries(moves).flatMap(([name, [weight]]) => Array(weight).fill(name));
    while (story.length < STEPS) {
      const isAway = (await s.composer.count()) === 0;
      const name = isAway && random.below(3) === 0 ? "go to the chat" : random.of(weighted);
      story.push(`${name} ${(await moves[name][1]()) ?? ""}`);
      await sleep(random.below(60));
    }

    isDone = true;
    await reload();

    // What a stop has dropped comes back only once the page has heard the answer.
    await page.waitForFunction(() => !Object.keys(localStorage).some((key) => key.includes(":outbox:")));

    // What was dropped from another screen comes back when its session is shown.
    let shown = "";
    for (const { id } of await s.call("sessions.list")) {
      await s.go("usage");
      await s.lacks(".chat");
      await s.go(`session/${id}`);
      await page.locator(".welcome, [role=log] > *").first().waitFor();
      shown += await page.locator(".chat").innerText();
    }

    // The page is closed before the logs are read, so no text is between the two.
    await page.goto("about:blank");
    const kept = JSON.stringify(await s.context.storageState());
    const logs = [];
    for (const { id, forkedFrom } of await s.call("sessions.list")) {
      const events = (await s.dshd("session", "export", id)).trim().split("\n").map(JSON.parse);
      logs.push(events.filter(({ seq }) => seq > (forkedFrom?.position ?? 0)));
    }
    const taken = logs.flatMap((events) => {
      const dropped = new Set(
        events.filter(({ type }) => type === "input/dropped").map(({ data }) => data.key),
      );
      return events.filter(({ type, data }) =>
        type === "input/queued"
          ? !data.source && !dropped.has(data.key)
          : /^(approval\/answered|shell\/ran)$/.test(type),
      );
    });
    const told = (what) => `${what}, after:\n${story.map((step, at) => `${at} ${step}`).join("\n")}`;
    const eventsWith = (word) => logs.flat().filter((event) => JSON.stringify(event).includes(word));
    for (const word of typed) {
      const times = taken.filter(({ data }) => JSON.stringify(data).includes(word)).length;
      assert(
        times > 0 || kept.includes(word) || shown.includes(word),
        told(`${word} is lost; the logs have ${JSON.stringify(eventsWith(word))}`),
      );
      assert(times <= allowed(word), told(`${word} was sent ${times} times`));
    }
    const ran = s.read("ran").split("\n").filter(Boolean);
    for (const name of ran) {
      const times = ran.filter((other) => other === name).length;
      assert(times <= allowed(name), told(`${name} ran ${times} times`));
    }
    for (const call of ran.filter((name) => name.startsWith("call")))
      assert(approved.has(call), told(`${call} was not approved`));
    assert(taken.length > 0, told("nothing reached the daemon"));
    console.log(
      `${typed.length} texts, ${taken.length} taken, ${ran.length} commands, ${logs.length} sessions`,
    );
  },
);
