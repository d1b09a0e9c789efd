// Where the user writes.

import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";

import { stopCommand } from "../state/commands.ts";
import { canStop, isDemo, leaveDemo, runningCommand, stop, submit } from "../state/input.ts";
import { asMessage, isShell } from "../state/lines.ts";
import { remembered } from "../state/preferences.ts";
import type { Session } from "../state/session.ts";
import { Action, useSettled } from "../ui/actions.tsx";
import { isComposing } from "../ui/hooks.ts";
import { IconButton, ticked } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { complain } from "../ui/toasts.tsx";
import { attach, Attached, useFiles } from "./attached.tsx";
import { Outcome } from "./commands.tsx";
import { useCompletion } from "./completion.tsx";
import { focusComposer, TOUCH } from "./focus.ts";
import { Pickers, Usage } from "./pickers.tsx";
import { typedLine, wordsOf } from "./said.tsx";

const askedToNotify = remembered("asked-to-notify", false);

export function Composer({ session }: { session: Session }): VNode {
  const { composer } = session;
  const { text: draft, attachments, said, note } = composer;
  const [area, files] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const [completion, filesHover] = [useCompletion(session, area), useFiles(session)];
  const running = session.log.turn !== undefined;
  const isBlank = !draft.value.trim() && attachments.value.length === 0;

  useEffect(() => void (TOUCH.matches || area.current?.focus()), []);
  useLayoutEffect(() => {
    const { style } = area.current!;
    style.height = "0";
    style.height = `${area.current!.scrollHeight}px`;
  }, [draft.value]);

  const send = (queues: boolean): void => {
    try {
      submit(session, queues);
      offerNotifications();
    } catch (error) {
      complain(error);
    }
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    if (isComposing(event)) return;
    if (completion.takes(event)) return event.preventDefault();
    if (event.key === "Enter" && !event.shiftKey && !TOUCH.matches) {
      // A key that is held would send again what has come back.
      if (!event.repeat) send(event.altKey);
    } else if (event.key === "Escape" && (said.value || canStop(session))) {
      const command = runningCommand(session);
      if (said.value) said.value = undefined;
      else if (command) stopCommand(command);
      else if (!event.repeat) stop(session);
    } else if (event.key === "ArrowUp" && !event.altKey && isBlank) {
      const item = session.log.items.findLast((item) => item.kind === "user" && !item.source);
      if (item?.kind === "user")
        draft.value = typedLine({ session, item }) ?? asMessage(wordsOf(item.content));
    } else {
      return;
    }
    event.preventDefault();
  };

  // After a click elsewhere, typing still goes to the draft, and Esc still stops the turn.
  useEffect(() => {
    const onStrayKey = (event: KeyboardEvent): void => {
      const isTaken = document.querySelector(
        ":is(input, textarea, select, [contenteditable]):focus, :modal, [popover=auto]:popover-open",
      );
      if ((event.target as Element).closest?.(".xterm, .cm-editor, dialog, [popover]")) return;
      if (isTaken || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "Escape") onKeyDown(event);
      else if (/^\S$/u.test(event.key)) area.current?.focus();
    };
    addEventListener("keydown", onStrayKey);
    return () => removeEventListener("keydown", onStrayKey);
  });

  return (
    <>
      {said.value?.text && (
        <div class="said row spread" role="status">
          <Outcome outcome={said.value} />
          <IconButton icon="close" label={t("Close")} onClick={() => (said.value = undefined)} />
        </div>
      )}
      {isDemo(session) && !running && session.log.items.length > 0 && (
        <div class="demo-over row spread">
          <span>{t("That was a script. For a task of your own, set up a model.")}</span>
          <button onClick={() => leaveDemo(session)}>{t("Set up a model")}</button>
        </div>
      )}
      <div class={`composer ${filesHover ? "target" : ""}`}>
        {completion.menu}
        {note.value && (
          <div class="row returned">
            <p role="alert">{ticked(note.value)}</p>
            <IconButton
              icon="close"
              label={t("Close")}
              onClick={() => ((note.value = ""), focusComposer())}
            />
          </div>
        )}
        <Attached composer={composer} />
        {isShell(draft.value) && (
          <small class="shell">
            {t("A shell command, with no sandbox. A space before the ! sends a message.")}
          </small>
        )}
        <div {...completion.box}>
          <textarea
            ref={area}
            aria-label={t("Message")}
            {...completion.field}
            placeholder={
              filesHover
                ? t("Drop images or text files to attach them")
                : running && !TOUCH.matches
                  ? t("Enter steers, Alt+Enter queues, Esc stops")
                  : t("Describe a task. / for commands, @ for files")
            }
            value={draft.value}
            // A new session's draft moves when the session is made, which may be after the last drawing.
            onInput={({ currentTarget: { value } }) => {
              session.draft.value = value;
              if (!value) note.value = "";
            }}
            onKeyDown={onKeyDown}
          />
        </div>
        <div class="row controls">
          <input
            ref={files}
            type="file"
            multiple
            hidden
            onChange={({ currentTarget }) => {
              attach(session.composer, [...(currentTarget.files ?? [])]);
              currentTarget.value = "";
            }}
          />
          <IconButton
            icon="plus"
            label={t("Attach images or text files")}
            onClick={() => files.current?.click()}
          />
          <Pickers session={session} />
          <Buttons session={session} isBlank={isBlank} send={send} />
        </div>
      </div>
      <Usage session={session} />
    </>
  );
}

interface ButtonsProps {
  session: Session;
  isBlank: boolean;
  send: (queues: boolean) => void;
}

/** Each has a place of its own, counted from the right, so that none takes the second click on another. */
function Buttons({ session, isBlank, send }: ButtonsProps): VNode {
  const [running, stops] = [session.log.turn !== undefined, canStop(session)];
  const isSettled = useSettled(running);
  const pressed = (action: () => void) => (): void => {
    action();
    if (!TOUCH.matches) focusComposer();
  };
  return (
    <div class="row buttons">
      {running && !isBlank && (
        <Action key="queue" disabled={!isSettled} run={pressed(() => send(true))}>
          {t("Queue")}
        </Action>
      )}
      {stops && (
        <Action key="stop" icon="stop" class="stop" label={t("Stop")} run={pressed(() => stop(session))} />
      )}
      <Action
        key="send"
        icon="send"
        class="primary"
        label={running ? t("Steer") : t("Send")}
        disabled={isBlank}
        run={pressed(() => send(false))}
      />
    </div>
  );
}

/** A browser lets a page ask only in answer to something that the user did. */
function offerNotifications(): void {
  if (askedToNotify.peek() || !("Notification" in window)) return;
  askedToNotify.value = true;
  void Notification.requestPermission();
}
