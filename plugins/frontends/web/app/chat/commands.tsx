// Slash commands and `!commands`: while they run or wait, and what has come of them.

import type { api } from "dshd/client";
import type { VNode } from "preact";

import { type Running, stopCommand } from "../state/commands.ts";
import type { Command } from "../state/order.ts";
import { Action } from "../ui/actions.tsx";
import { Diff, Output } from "../ui/code.tsx";
import { useClock } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { asked, duration, t } from "../ui/text.ts";

interface RunningProps {
  command: Command;
  shown: Running;
  isSettled: boolean;
}

export function RunningCommand({ command, shown, isSettled }: RunningProps): VNode {
  const now = useClock(1000);
  return (
    <div class="running pending">
      <div class="row">
        <span class="spinner" />
        <span class="clip" role="status">
          {command.text}
        </span>
        <small>{`${asked(shown.status)} ${duration(Math.max(0, now - shown.began))}`}</small>
        <Action
          icon="stop"
          label={t("Stop the command")}
          disabled={!isSettled}
          run={() => stopCommand(command)}
        />
      </div>
      {shown.markdown && <Markdown text={shown.markdown} />}
      {shown.output && <Output text={shown.output.trimEnd().split("\n").slice(-8).join("\n")} />}
    </div>
  );
}

export function Outcome({
  outcome: { text = "", isDiff, isMarkdown },
}: {
  outcome: api.CommandOutcome;
}): VNode {
  if (isDiff) return <Diff text={text} named />;
  return isMarkdown ? <Markdown text={text} /> : <pre>{text}</pre>;
}

export function ShellResult({ ran: { command, isPrivate, output, exit } }: { ran: api.ShellRan }): VNode {
  const ending = exit ? t("exit {}", exit.code ?? `(${exit.signal})`) : t("Stopped {}", "").trim();
  return (
    <div class="command">
      <p class="plain muted">{(isPrivate ? "!!" : "!") + command}</p>
      {output.trim() && <Output text={output} />}
      <small class={exit?.code === 0 ? "" : "bad"}>
        {isPrivate ? `${ending} · ${t("kept from the model")}` : ending}
      </small>
    </div>
  );
}
