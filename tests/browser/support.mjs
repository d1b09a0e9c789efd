// What the browser's tests stand on: a scratch home, a mock model, and a page in Chromium.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { EventEmitter, on, once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import { chromium } from "playwright-core";

import { openLink } from "./link.mjs";

export const REPOSITORY = resolve(import.meta.dirname, "../..");
const EXECUTABLE = resolve(process.env.DSHD ?? join(REPOSITORY, "target/debug/dshd"));

/** How long anything may take before the test fails. No test passes by waiting for it. */
export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);

export function launch() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(fs.existsSync);
  assert(executablePath, "there is no chromium on the PATH; run tests/setup, or set CHROMIUM");
  // The page needs no name, so Chromium's own calls home go nowhere.
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  return chromium.launch({ executablePath, args });
}

/**
 * A chat-completions server. The test takes each request with `next`, and answers when it likes. A request without
 * tools, as for a title, goes to `onSide`.
 */
async function mockModel() {
  const emitter = new EventEmitter();
  const requests = on(emitter, "request");
  let calls = 0;
  const server = createServer(async (request, response) => {
    if (request.method === "GET")
      return response.end(JSON.stringify({ data: [{ id: "mock" }, { id: "other" }] }));
    const body = await json(request);
    const chunk = (data) => {
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(`data: ${JSON.stringify(data)}\n\n`);
    };
    const say = (content) => chunk({ choices: [{ index: 0, delta: { content } }] });
    const finish = (delta, finish_reason) => {
      const usage = {
        prompt_tokens: 2000,
        completion_tokens: 50,
        prompt_tokens_details: { cached_tokens: 1500 },
      };
      chunk({ choices: [{ index: 0, delta, finish_reason }], usage });
      response.end("data: [DONE]\n\n");
    };
    const exchange = {
      body,
      headers: request.headers,
      text: JSON.stringify(body.messages),
      say,
      think: (reasoning_content) => chunk({ choices: [{ index: 0, delta: { reasoning_content } }] }),
      end: (content) => finish({ content }, "stop"),
      call(name, given) {
        const call = {
          index: 0,
          id: `call-${++calls}`,
          function: { name, arguments: JSON.stringify(given) },
        };
        finish({ tool_calls: [call] }, "tool_calls");
      },
      refuse: (status, headers, message = "busy") =>
        response.writeHead(status, headers).end(JSON.stringify({ error: { message } })),
    };
    if (body.tools?.length) emitter.emit("request", exchange);
    else model.onSide(exchange);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = {
    onSide: (exchange) => exchange.end("A title"),
    url: `http://127.0.0.1:${server.address().port}/v1`,
    next: async () => (await requests.next()).value[0],
    close: () => server.close().closeAllConnections(),
  };
  return model;
}

/**
 * Runs `dshd web` and opens its address. With a `delayMs`, also one of 0, the page reaches the server through a `link`.
 * `close` fails if the console has had an error.
 */
export async function openScene(
  browser,
  { setUp = true, config = "", folder = "work", delayMs, ...options } = {},
) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "dshd-test-")));
  const [home, work, HOME, TMPDIR] = ["home", folder, "user", "tmp"].map((name) => {
    fs.mkdirSync(join(root, name));
    return join(root, name);
  });
  // With this, a change to the page needs no new executable.
  const assets = process.env.ASSETS
    ? `[plugins.web.config]\nassets = "${resolve(process.env.ASSETS)}"\n`
    : "";
  fs.writeFileSync(join(home, "config.toml"), `${config}\n${assets}`);
  const model = await mockModel();
  const env = { PATH: process.env.PATH, LANG: "C.UTF-8", HOME, TMPDIR, DSHD_HOME: home };
  if (setUp) Object.assign(env, { DSHD_BASE_URL: model.url, DSHD_MODEL: "mock" });
  const dshd = async (...args) => {
    const running = promisify(execFile)(EXECUTABLE, args, { cwd: work, env, maxBuffer: 1 << 28 });
    // `dshd run` reads its input to the end.
    running.child.stdin.end();
    return (await running).stdout;
  };

  const direct = (await dshd("web", "--port", "0", "--no-open")).trim();
  const link = delayMs === undefined ? undefined : await openLink(direct, delayMs);
  const url = link?.url ?? direct;
  const errors = [];
  const open = async (options) => {
    const context = await browser.newContext({
      locale: "en-GB",
      viewport: { width: 1280, height: 800 },
      ...options,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    context.on("console", (message) => {
      // Chromium itself reports each attempt to connect while the link is down.
      const isOfLink =
        link?.wasCut &&
        /^(Failed to load resource: net::|WebSocket connection to .* failed)/.test(message.text());
      if (message.type() === "error" && !isOfLink) errors.push(message.text());
    });
    context.on("weberror", (error) => errors.push(error.error().stack));
    context.on(
      "request",
      (request) =>
        new URL(request.url()).host === new URL(url).host || errors.push(`it asked for ${request.url()}`),
    );
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
  const page = await open(options);
  const context = page.context();

  return {
    ...{ root, home, work, url, link, model, dshd, context, page, errors },
    /** Opens the page in a browser that shares nothing with the first. */
    openElsewhere: open,
    call: async (method, params = {}) => JSON.parse(await dshd("call", method, JSON.stringify(params))),
    read: (path) => fs.readFileSync(resolve(work, path), "utf8"),
    exists: (path) => fs.existsSync(resolve(work, path)),
    write(path, text) {
      fs.mkdirSync(dirname(resolve(work, path)), { recursive: true });
      fs.writeFileSync(resolve(work, path), text);
    },
    /** Waits for something that the page does not show. */
    async until(holds) {
      const deadline = Date.now() + PATIENCE_MS;
      for (; !(await holds()); await sleep(10)) assert(Date.now() < deadline, `waited in vain for ${holds}`);
    },
    /** Waits for a file to have a text. */
    holds(path, text) {
      return this.until(() => this.exists(path) && this.read(path) === text);
    },
    composer: page.getByRole("textbox", { name: "Message" }),
    async send(text, key = "Enter") {
      await this.composer.fill(text);
      await this.composer.press(key);
    },
    click: (name) => page.getByRole("button", { name, exact: true }).last().click(),
    /** Two clicks on the place of a button, as a hand makes them. The browser does not know them for a double click. */
    async clickTwice(name, apartMs = 120) {
      const button = page.getByRole("button", { name, exact: true }).last();
      await button.click({ trial: true });
      const { x, y, width, height } = await button.boundingBox();
      await page.mouse.move(x + width / 2, y + height / 2);
      const click = () => page.mouse.click(x + width / 2, y + height / 2);
      await Promise.all([click(), sleep(apartMs).then(click)]);
    },
    /** Opens a screen, by the part of its address after `#/`. */
    go: (path) => page.evaluate((path) => (location.hash = `#/${path}`), path),
    /** The id of the session on show. */
    session: async () => (
      await page.waitForURL(/#\/session\//),
      page.url().split("#/session/")[1].split("/")[0]
    ),
    /** Waits for an element that has the text. */
    shows: (selector, hasText) => page.locator(selector, { hasText }).first().waitFor(),
    lacks: (selector, hasText) => page.locator(selector, { hasText }).first().waitFor({ state: "hidden" }),
    /** Waits until the chat shows the end of this many turns. */
    ended: (turns) =>
      page
        .locator(".end")
        .nth(turns - 1)
        .waitFor(),
    async close() {
      await context.close();
      link?.close();
      await dshd("stop");
      model.close();
      fs.rmSync(root, { recursive: true, force: true });
      assert.deepEqual(errors, []);
    },
  };
}
