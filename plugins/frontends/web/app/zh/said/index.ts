// The Chinese for what the daemon and the built-in plugins say. Only the Chinese page loads it.
//
// A description is looked up whole. An error is made of clauses from several places, so each clause is translated
// by itself. A key of `errors` has `{}` for each value, and its Chinese may reorder them as `{1}`, `{2}`.

import * as changes from "./changes.ts";
import * as config from "./config.ts";
import * as extensions from "./extensions.ts";
import * as fieldsAToM from "./fields-a-m.ts";
import * as fieldsNToZ from "./fields-n-z.ts";
import * as files from "./files.ts";
import * as kernel from "./kernel.ts";
import * as models from "./models.ts";
import * as plugins from "./plugins.ts";
import * as terminal from "./terminal.ts";
import * as work from "./work.ts";

type Table = Record<string, string>;

const PARTS: { descriptions?: Table; errors?: Table }[] = [
  changes,
  config,
  extensions,
  fieldsAToM,
  fieldsNToZ,
  files,
  kernel,
  models,
  plugins,
  terminal,
  work,
];

export const descriptions = new Map(PARTS.flatMap((part) => Object.entries(part.descriptions ?? {})));
export const errors = PARTS.flatMap((part) => Object.entries(part.errors ?? {}));

const HEADINGS = new Map([
  [-32700, "无法解析消息"],
  [-32600, "请求无效"],
  [-32601, "没有这项服务或方法"],
  [-32602, "输入有误"],
  [-32603, "内部错误"],
  [-32800, "已取消"],
  [-32001, "插件中途退出，结果未知"],
  [-32002, "所需的插件未在运行"],
  [-32003, "不允许此操作"],
  [-32004, "超出了限制"],
  [-32005, "会话已关闭"],
  [-32006, "操作被中断，请重试"],
  [-32007, "找不到所需的内容"],
  [-32008, "内容已被改动或正被占用"],
  [-32009, "连接已断开"],
  [1000, "会话日志已损坏"],
  [1001, "无法写入会话日志"],
  [1002, "会话已删除，但仍有残留"],
  [1100, "模型不可用"],
  [1101, "密钥被拒绝或缺失"],
  [1102, "服务器拒绝了请求"],
  [1103, "请求超出了模型的窗口"],
  [1104, "服务器暂时出错"],
  [1105, "无法连接服务器"],
  [1106, "服务器不接受图片"],
  [1107, "回复过长"],
  [1200, "调用被拒绝"],
  [1201, "调用超时"],
  [1300, "沙箱不可用"],
  [1400, "无人回答问题"],
  [1900, "模型的价格未知"],
]);
const OTHER_HEADING = "出错了";

/** A longer text is the output of a program, and stays as it is. */
const LONGEST = 4000;

const SEPARATORS: Table = { ": ": "：", "; ": "；", ". ": "。", ".": "。", ":": "：" };
const CLAUSE = /(?:`[^`\n]*`|(?![:;.] )[^\n])*/y;
const SEPARATOR = /[:;.](?: |(?=\n|$))|\s*/y;
const PROSE = /[a-z]{2,} [a-z]+ [a-z]{2,}/i;

const patterns = [...errors, ...Object.entries(config.foreign)]
  .toSorted(([a], [b]) => b.length - a.length)
  .map(([english, chinese]) => {
    const literal = english.replaceAll(/[.*+?^$()|[\]\\]|{(?!})|(?<!{)}/g, "\\$&");
    const source = literal
      .replaceAll("`{}`", "`([^`\\n]*)`")
      .replaceAll("{}", "((?:(?![:;] )[^\\n]){1,300}?)");
    return [new RegExp(`${source}(?=$|\\n|[:;.](?:\\s|$))`, "y"), chinese] as const;
  });

export function translated(text: string): string {
  return attempt(text).result;
}

/** Nothing, unless all of it is known. */
export function wholly(text: string): string | undefined {
  const { result, isWhole } = attempt(text);
  return isWhole ? result : undefined;
}

/** It leaves its own result as it is, so an error may pass through it twice. */
export function explained(message: string, code = 0): string {
  const [first] = message.split("\n", 1);
  if (first === OTHER_HEADING || [...HEADINGS.values()].includes(first!)) return message;
  const { result, isWhole } = attempt(message);
  return isWhole ? result : `${HEADINGS.get(code) ?? OTHER_HEADING}\n${result}`;
}

function attempt(text: string): { result: string; isWhole: boolean } {
  if (text.length > LONGEST) return { result: text, isWhole: false };
  const whole = descriptions.get(text);
  if (whole) return { result: whole, isWhole: true };
  const take = (pattern: RegExp, at: number): RegExpExecArray | null => (
    (pattern.lastIndex = at),
    pattern.exec(text)
  );
  let [result, hasProse] = ["", false];
  for (let at = 0; at < text.length;) {
    const [pattern = CLAUSE, chinese] = patterns.find(([pattern]) => take(pattern, at)) ?? [];
    const [clause, ...values] = take(pattern, at)!;
    const [separator] = take(SEPARATOR, at + clause.length)!;
    let next = 0;
    result +=
      chinese?.replaceAll(/{(\d?)}/g, (_, place: string) => values[place ? Number(place) - 1 : next++]!) ??
      clause;
    result += (chinese && SEPARATORS[separator]) || separator;
    hasProse ||= !chinese && PROSE.test(clause.replaceAll(/`[^`]*`/g, "`"));
    at += clause.length + separator.length;
  }
  // A reason names each service of a chain, so this one phrase repeats within a clause.
  result = result.replaceAll("`, which needs `", "`，它需要 `");
  return { result, isWhole: !hasProse && /\p{Script=Han}/u.test(result) };
}
