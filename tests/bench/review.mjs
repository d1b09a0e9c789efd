// How fast the review opens a large diff: `DSHD=target/release/dshd node tests/bench/review.mjs`.

import { execFileSync } from "node:child_process";

import { launch, openScene } from "../browser/support.mjs";

const ROUNDS = Number(process.env.ROUNDS ?? 5);

/** One turn changes each `every`th line of each file. */
const CASES = [
  { name: "500 files", files: 500, lines: 200, every: 40 },
  { name: "5,000 files", files: 5000, lines: 200, every: 40 },
  { name: "50 MB", files: 50, lines: 10_000, every: 1 },
];

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1].toFixed(0);

/** In the page: the time from a change to the frame that has a changed line of a file. */
async function timeToLines({ hash, path }) {
  const began = performance.now();
  if (hash) location.hash = hash;
  else document.querySelector(`[data-path="${path}"]`).scrollIntoView();
  while (!document.querySelector(`[data-path="${path}"] .cell.removed`))
    await new Promise(requestAnimationFrame);
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - began;
}

async function measure(s, { name, files, lines, every }) {
  const pathOf = (file) => `src/${String(file).padStart(4, "0")}.ts`;
  for (let file = 0; file < files; file++) {
    const line = (_, at) => `export const value${at} = compute("old", ${file}, ${at});\n`;
    s.write(pathOf(file), Array.from({ length: lines }, line).join(""));
  }
  const commit = "git -c user.name=t -c user.email=t@example.invalid commit -qm one";
  execFileSync("sh", ["-ec", `git init -qb main; git add .; ${commit}`], { cwd: s.work });
  await s.send("Change them");
  (await s.model.next()).call("bash", { command: `sed -i '0~${every}s/old/new/' src/*` });
  (await s.model.next()).end("Changed.");
  await s.ended(1);

  const [session, { page }] = [await s.session(), s];
  for (const span of ["turn/1", "session", "branch"]) {
    const [opens, jumps] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      await s.go(`session/${session}`);
      await page.reload();
      await s.ended(1);
      opens.push(
        await page.evaluate(timeToLines, { hash: `#/session/${session}/review/${span}`, path: pathOf(0) }),
      );
      jumps.push(await page.evaluate(timeToLines, { path: pathOf(files - 1) }));
    }
    const first = `the first time ${opens[0].toFixed(0)} ms`;
    console.log(
      `${name}, ${span}: opens in ${median(opens)} ms (${first}), the last file in ${median(jumps)} ms`,
    );
  }
}

const browser = await launch();
try {
  console.log(`From a click to the lines on show, median of ${ROUNDS}`);
  for (const one of CASES) {
    const s = await openScene(browser, { viewport: { width: 1440, height: 900 } });
    await measure(s, one).finally(() => s.close());
  }
} finally {
  await browser.close();
}
