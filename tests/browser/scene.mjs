// A test with a page, a daemon and a model of its own.

import { join } from "node:path";
import { after, before, test } from "node:test";

import { launch, openScene, PATIENCE_MS } from "./support.mjs";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

export function scene(name, { timeoutMs = 0, ...options }, body) {
  test(name, { timeout: 3 * PATIENCE_MS + timeoutMs }, async (context) => {
    const s = await openScene(browser, options);
    context.after(async () => {
      if (process.env.SHOTS)
        await s.page.screenshot({
          path: join(process.env.SHOTS, `${name.slice(0, 24).replace(/\W+/g, "-")}.png`),
        });
      await s.close();
    });
    await body(s, s.page, s.model);
  });
}

/** The round trip of a slow link. */
export const SLOW = { delayMs: 100 };
