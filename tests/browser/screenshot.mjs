// Makes the README's picture: `cargo build && npm run screenshot`. The tools are real; the model is a mock.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { launch, openScene, REPOSITORY } from "./support.mjs";

const demo = (name) => readFileSync(join(REPOSITORY, "plugins/demo", name), "utf8");

const browser = await launch();
const options = { folder: "calendar", viewport: { width: 1440, height: 850 }, deviceScaleFactor: 1.25 };
const s = await openScene(browser, options);
try {
  const { model, page } = s;
  for (const name of ["leap.sh", "test.sh"]) s.write(name, demo(name));
  for (const task of ["Explain how the tests are run", "Add a script for ISO weeks"]) {
    await s.send(task);
    (await model.next()).end("Done.");
    await s.ended(1);
    await page.getByRole("link", { name: "New session" }).first().click();
    await s.shows(".welcome");
  }

  await s.send("Why does the leap year test fail? Fix it.");
  (await model.next()).call("bash", { command: "sh test.sh" });
  const second = await model.next();
  second.think("Only the year 2000 fails, so the rule for centuries is the place to look.");
  second.call("read", { file_path: "leap.sh" });
  const change = { old_string: "-ne 0 ]", new_string: "-ne 0 ] || [ $(($1 % 400)) -eq 0 ]" };
  (await model.next()).call("edit", { file_path: "leap.sh", ...change });
  (await model.next()).call("bash", { command: "sh test.sh" });
  (await model.next()).end(
    "`is_leap` ruled out every century, but one that divides by **400** is a leap year. The test passes now.",
  );
  await s.ended(1);
  await page.getByRole("link", { name: "Changes" }).click();
  await page.locator(".review .added").getByRole("button").first().click();
  await page.keyboard.type("Add the year 2100 to the test too.");
  await s.lacks(".spinner");
  await page.screenshot({ path: join(REPOSITORY, "docs/guides/web.png") });
} finally {
  await s.close().finally(() => browser.close());
}
