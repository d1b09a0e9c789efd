// The page's logic that needs no browser: the Chinese for what plugins say, and the text of a form's fields.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { load } from "./source.mjs";
import { REPOSITORY } from "./support.mjs";

const APP = join(REPOSITORY, "plugins/frontends/web/app");
const read = (path) => fs.readFileSync(join(REPOSITORY, path), "utf8");

const said = await load("zh/said/index.ts");
const { plain, textOf, valueOf } = await load("settings/schema.ts");

test("each built-in description has its Chinese, and no Chinese has lost its description", () => {
  const english = new Set();
  const collect = (key, value) => {
    if (key === "description" && typeof value === "string" && value) english.add(value.replaceAll("\n", " "));
    return key === "default" ? undefined : value;
  };
  const executable = process.env.DSHD ?? join(REPOSITORY, "target/debug/dshd");
  for (const [, name] of read("cli/src/builtins.rs").matchAll(/\("([\w-]+)", Definition::of/g)) {
    const { description, config, contributes } = JSON.parse(
      execFileSync(executable, ["builtin", name, "--manifest"]),
    );
    JSON.stringify([{ description }, config, contributes?.commands], collect);
  }
  for (const file of fs.readdirSync(join(REPOSITORY, "plugins/presets")))
    english.add(/^description = "(.*)"$/m.exec(read(`plugins/presets/${file}`))[1]);
  const lacking = [...english].filter((text) => !said.descriptions.has(text));
  const unused = [...said.descriptions.keys()].filter((text) => !english.has(text));
  assert.deepEqual({ lacking, unused }, { lacking: [], unused: [] });
});

test("each translated clause is in the source, and keeps its values", () => {
  const folders = ["daemon/src", "protocol/src", "plugins", "plugin-sdk-ts/src"];
  const files = folders.flatMap((folder) =>
    fs.readdirSync(join(REPOSITORY, folder), { recursive: true }).map((file) => join(folder, file)),
  );
  const source = files
    .filter((file) => /(?<!tests)\.rs$|^plugin-sdk-ts.*\.ts$/.test(file))
    .map((file) =>
      read(file)
        .split("#[cfg(test)]\nmod tests {")[0]
        .replaceAll(/\\\n\s*/g, ""),
    )
    .join("\n");
  const isLost = ([english]) => english.split(/{}|`/).some((piece) => !source.includes(piece.trim()));
  assert.deepEqual(said.errors.filter(isLost), []);
  const values = (text) => text.match(/{\d?}/g)?.length;
  assert.deepEqual(
    said.errors.filter(([english, chinese]) => values(english) !== values(chinese)),
    [],
  );

  const index = fs.readFileSync(join(APP, "zh/said/index.ts"), "utf8");
  for (const file of fs.readdirSync(join(APP, "zh/said")))
    assert(file === "index.ts" || index.includes(`"./${file}"`), `zh/said/index.ts leaves ${file} out`);
});

test("an error is translated by its clauses, and one that is not wholly known gets a heading", () => {
  for (const [message, code, expected] of [
    [
      "there is no session `a: b`; see `dshd session list`",
      -32007,
      "没有会话 `a: b`；请查看 `dshd session list`",
    ],
    ["there is no entry `cancelled`; did you mean `$&{}`?", 0, "没有条目 `cancelled`；是不是 `$&{}`？"],
    ["waiting for `db` from `store`", 0, "等待 `store` 提供 `db`"],
    ["waiting for `a`, which needs `b`, which nothing provides", 0, "等待 `a`，它需要 `b`，但没有条目提供它"],
    ["cannot read /a b/c.txt: Permission denied (os error 13)", 0, "无法读取 /a b/c.txt：没有权限"],
    [
      "x/m: Bad key for this team (HTTP 401); check X_API_KEY",
      1101,
      "密钥被拒绝或缺失\nx/m: Bad key for this team (HTTP 401); 请检查 X_API_KEY",
    ],
    [
      "the file 说明.md could not be merged",
      -32008,
      "内容已被改动或正被占用\nthe file 说明.md could not be merged",
    ],
    ["busy", 7, "出错了\nbusy"],
    ["请先设置模型。", undefined, "请先设置模型。"],
  ]) {
    assert.equal(said.explained(message, code), expected);
    assert.equal(said.explained(expected), expected);
  }
  assert.equal(said.wholly("Is it done; did you mean `this`?"), undefined);
});

test("a field's text gives a value or names its mistake, and a value comes back from its text", () => {
  const [count, lines] = [
    { type: "integer", minimum: 0 },
    { type: "array", items: { type: "string" } },
  ];
  for (const [schema, name, text, expected] of [
    [count, "idle_ms", "30s", { value: 30_000 }],
    [count, "idle_ms", " 1.1 min", { value: 66_000 }],
    [count, "idle_ms", "soon", { mistake: "duration" }],
    [count, "retries", "30s", { mistake: "integer" }],
    [count, "retries", "１２", { value: 12 }],
    [count, "retries", "1,000", { mistake: "integer" }],
    [count, "retries", "1.5", { mistake: "integer" }],
    [count, "retries", "18446744073709551615", { mistake: "integer" }],
    [count, "retries", "-1", { mistake: "range" }],
    [count, "retries", " ", { value: null }],
    [lines, "hosts", " a b \n\n[c]*\n", { value: ["a b", "[c]*"] }],
    [lines, "hosts", '["a",', { mistake: "list" }],
    [{ type: "object" }, "body", "{a: 1}", { mistake: "table" }],
  ])
    assert.deepEqual(valueOf(plain(schema, {}), name, text), expected, text);
  for (const [written, values] of [
    [lines, [[], [""], [" a"], ["a\nb"], ['["a"]'], ["[a]", "b"]]],
    [{ type: ["string", "null"] }, [" a\n\nb\n", "null", "12"]],
    [{ type: ["boolean", "null"] }, [true, false]],
    [{ oneOf: [{ enum: ["a"] }, { const: "true" }] }, ["a", "true"]],
    [{ anyOf: [{ const: "auto" }, { type: "integer" }] }, ["auto", 3]],
  ]) {
    const schema = plain(written, {});
    for (const value of values) assert.deepEqual(valueOf(schema, "key", textOf(schema, value)), { value });
  }
});
