// Slash commands and `!commands`: while they run or wait, and what has come of them.

import type { api } from "dshd/client";
import type { VNode } from "preact";

import type { Commands, Pending } from "../state/commands.ts";
import { Diff, Output } from "../ui/code.tsx";
import { useClock } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { IconButton } from "../ui/parts.tsx";
import { duration, t } from "../ui/text.ts";

export function PendingCommand({ commands, pending }: { commands: Commands; pending: Pending }): VNode {
  const [now, shown] = [useClock(1000), pending.shown.value];
  return (
    <div class={shown ? "running" : "waiting"}>
      <div class="row">
        {shown ? <span class="spinner" /> : <b>{t("Queued")}</b>}
        <span class="clip">{pending.line}</span>
        {shown && <small>{`${shown.status} ${duration(Math.max(0, now - shown.began))}`}</small>}
        <IconButton
          icon={shown ? "stop" : "close"}
          label={shown ? t("Stop the command") : t("Withdraw")}
          onClick={() => commands.stop(pending)}
        />
      </div>
      {shown?.markdown && <Markdown text={shown.markdown} />}
      {shown?.output && <Output text={shown.output.trimEnd().split("\n").slice(-8).join("\n")} />}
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
