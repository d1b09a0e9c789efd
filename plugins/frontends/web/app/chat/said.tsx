// The words of a message of the user's: what was typed, with the attached files and a command's prompt folded.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";

import { fileIn } from "../state/attachments.ts";
import type { Session } from "../state/session.ts";
import { textOf } from "../state/transcript.ts";
import { Fold } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";

/** How much of an attached file is drawn. */
const SHOWN_CHARS = 100_000;

interface Props {
  session: Session;
  item: { seq: number; content: api.Block[] };
}

/** The command that the user typed, if this message is its prompt. */
export function typedLine({ session, item }: Props): string | undefined {
  const { input = "" } = (session.log.events[item.seq]?.data ?? {}) as { input?: string };
  return session.typedLines.get(input);
}

export function wordsOf(content: api.Block[]): string {
  return textOf(content.filter((block) => !fileIn(block)));
}

export function Said(props: Props): VNode {
  const [line, words] = [typedLine(props), wordsOf(props.item.content)];
  const files = props.item.content.flatMap((block) => fileIn(block) ?? []);
  const folded = line === undefined ? files : [{ name: t("Prompt"), text: words }, ...files];
  return (
    <>
      <p class="plain" tabIndex={mayScroll(line ?? words) ? 0 : undefined}>
        {line ?? withFixedWidthCode(words)}
      </p>
      {folded.map(({ name, text }) => (
        <Fold class="aside" summary={<span class="clip">{name}</span>}>
          {() => (
            <p class="plain" tabIndex={0}>
              {text.slice(0, SHOWN_CHARS)}
              {text.length > SHOWN_CHARS && `\n${t("Only its start is shown. Copy it to get all of it.")}`}
            </p>
          )}
        </Fold>
      ))}
    </>
  );
}

/** Every character stays as it was typed. What is between two fences lines up, as in a review's comments. */
function withFixedWidthCode(text: string): ComponentChildren {
  return text
    .split(/^(?=```)/m)
    .map((part, at) => (at % 2 === (text.startsWith("```") ? 0 : 1) ? <code>{part}</code> : part));
}

/** Only such a text is a stop for the Tab key. */
function mayScroll(text: string): boolean {
  return text.length > 200 || text.split("\n").length > 6;
}
