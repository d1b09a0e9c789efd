// The charts of the context window, of tokens and of cost.

import assert from "node:assert/strict";
import { join } from "node:path";

import { scene, SLOW } from "./scene.mjs";

const [MINUTE, DAY] = [60_000, 86_400_000];
/** India's midnight is on no whole hour, and it has no summer time. */
const [ZONE, OFFSET] = ["Asia/Kolkata", 330 * MINUTE];
const PRICED =
  "[plugins.llm.config.providers.env.models.mock]\ncontext_window = 100000\nprice = { input = 1000, output = 1000 }";

function storeLog(s, id, cwd, replies) {
  const reply = ([time, model, usage], at) => [
    {
      type: "side/request",
      time,
      data: { purpose: "title", header: { model, system: "", tools: [] }, messages: [] },
    },
    { type: "side/reply", time, data: { request: 2 * at + 1, reply: { content: [], model, usage } } },
  ];
  const events = [
    { type: "session/created", time: replies[0][0], data: { format: 1, id, cwd } },
    ...replies.flatMap(reply),
  ];
  s.write(
    join(s.home, `sessions/${id}.jsonl`),
    events.map((event, seq) => `${JSON.stringify({ seq, ...event })}\n`).join(""),
  );
}

scene(
  "the charts add up each reply once, by day, model and project",
  { ...SLOW, config: PRICED, timezoneId: ZONE },
  async (s, page, model) => {
    const rows = async (heading) => {
      const table = page
        .getByRole("table")
        .filter({ has: page.getByRole("columnheader", { name: heading, exact: true }) });
      await table.waitFor();
      return table
        .locator("tbody tr")
        .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
    };
    await s.go("usage");
    await s.shows(".charts", "No model has replied in this period.");

    await s.go("");
    s.write("AGENTS.md", "Be brief. ".repeat(200));
    model.onSide = (exchange) => exchange.refuse(400);
    await s.send("List the files");
    (await model.next()).call("bash", { command: "ls" });
    const last = await model.next();
    const session = await s.session();
    await s.go(`session/${session}/context`);
    await s.shows(".figures", "$2.05");
    last.end("One file");
    await s.shows(".figures", "$4.10");
    await page.getByRole("img", { name: /of 100K tokens/ }).waitFor();
    await page.getByRole("img", { name: "From 2K tokens in the first request to 2K in the last" }).waitFor();
    await page.getByRole("button", { name: /Instructions files/ }).click();
    await s.shows(".items", "AGENTS.md");
    await s.ended(1);

    await s.call("sessions.fork", { session, into: "copy" });
    const midnight = Math.floor((Date.now() + OFFSET) / DAY - 3) * DAY - OFFSET;
    storeLog(s, "old", "/srv/<b>shop</b>", [
      [midnight - 10 * DAY, "far/old", { input: 900, output: 1, cost: 100 }],
      [midnight - MINUTE, "far/big", { input: 9000, output: 10, cost: 1 }],
      [midnight + MINUTE, "far/big", { input: 1000, output: 20, cost: 2 }],
      [midnight + MINUTE, "far/free", { input: 30, output: 3 }],
    ]);
    s.write(join(s.home, "sessions/broken.jsonl"), "not a log\n");
    await s.go("usage");
    await s.shows(".figures", "at least $107.10");
    await s.shows(".problem", "damaged: broken");
    await s.click("7 days");
    await s.shows(".figures", "at least $7.10");
    assert.deepEqual(await rows("Workspace"), [
      ["/srv/<b>shop</b>", "10K", "33", "at least $3.00"],
      [s.work, "4K", "100", "$4.10"],
    ]);
    await s.click("Cost");
    assert.deepEqual(await rows("Model"), [
      ["env/mock", "4K", "100", "$4.10"],
      ["far/big", "10K", "30", "$3.00"],
      ["far/free", "30", "3", "not known"],
    ]);
    await s.click("As a table");
    const named = (time) =>
      new Date(time).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: ZONE });
    assert.deepEqual((await rows("Day")).slice(-2), [
      [named(midnight), "1K", "23", "at least $2.00"],
      [named(midnight - DAY), "9K", "10", "$1.00"],
    ]);

    const { text } = await s.call("commands.run", { session, line: "/usage" });
    assert.match(
      text,
      /By model\n {2}far\/big\n {4}10\.0k in, 30 out, \$3\.00\n.*at least \$7\.10\n.*damaged: broken$/s,
    );
  },
);
