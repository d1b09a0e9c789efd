// Where the user writes.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";

import { isCommand, isShell, TakenBack } from "../state/commands.ts";
import { call, link } from "../state/daemon.ts";
import { remembered } from "../state/preferences.ts";
import type { Session } from "../state/session.ts";
import { textOf } from "../state/transcript.ts";
import { isComposing } from "../ui/hooks.ts";
import { IconButton } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";
import { Outcome } from "./commands.tsx";
import { useCompletion } from "./completion.tsx";
import { Picture } from "./messages.tsx";
import { Pickers, Usage } from "./pickers.tsx";

/** As base64, an image of this size still fits in one message. */
const IMAGE_BYTES = 20 << 20;

/** Its keyboard covers half the page, and has no Shift+Enter. */
const TOUCH = matchMedia("(pointer: coarse)");

const askedToNotify = remembered("asked-to-notify", false);

export function Composer({ session }: { session: Session }): VNode {
  const { draft, images, said, commands } = session;
  const [area, files] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const completion = useCompletion(session, area);
  const running = session.log.turn !== undefined;
  const isBlank = !draft.value.trim() && images.value.length === 0;

  useEffect(() => void (TOUCH.matches || area.current?.focus()), []);
  useLayoutEffect(() => {
    const { style } = area.current!;
    style.height = "0";
    style.height = `${area.current!.scrollHeight}px`;
  }, [draft.value]);

  const send = act(async (delivery: api.Delivery) => {
    const [text, attached] = [draft.peek().trim(), images.peek()];
    if ((!text && attached.length === 0) || link.peek() === "lost") return;
    if (session.lacksModel && session.log.items.length === 0) throw new Error(t("Set up a model first."));
    offerNotifications();
    said.value = undefined;
    const content = attached.map((image): api.Block => ({ type: "image", ...image }));
    if (text) content.push({ type: "text", text });
    const runs = isCommand(draft.peek());
    draft.value = "";
    try {
      if (runs) return await session.command(text, running && delivery === "queue");
      images.value = [];
      const sending = (): Promise<void> => session.send(content, delivery);
      await (delivery === "queue" ? commands.after(text, sending) : sending());
    } catch (error) {
      if (runs && !draft.peek()) draft.value = text;
      else session.restore(runs ? content.slice(-1) : content);
      if (!(error instanceof TakenBack)) throw error;
    }
  });

  /** Stopping drops the input that waits, so that comes back to the draft. */
  const stop = act(async () => {
    const { waiting } = session.log;
    const queued = commands.pending.peek().find(({ shown }) => !shown.peek());
    if (queued) commands.stop(queued);
    await session.cancel();
    waiting.toReversed().forEach(({ content }) => session.restore(content));
  });

  const attach = act(async (given: File[]) => {
    for (const file of given) {
      if (file.size > IMAGE_BYTES) throw new Error(t("{} is larger than 20 MiB.", file.name));
      const { image } = await call("images.put", { data: await base64(file) });
      images.value = [...images.peek(), image];
    }
  });
  const takeFiles = (event: Event, transfer: DataTransfer | null): void => {
    // What is copied from a document comes both as text and as a picture of it.
    if (!transfer?.files.length || (event.type === "paste" && transfer.types.includes("text/plain"))) return;
    event.preventDefault();
    attach([...transfer.files]);
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    if (isComposing(event)) return;
    if (completion.takes(event)) return event.preventDefault();
    if (event.key === "Enter" && !event.shiftKey && !TOUCH.matches) {
      send(running && !event.altKey ? "steer" : "queue");
    } else if (event.key === "Escape" && (said.value || running || commands.pending.value.length > 0)) {
      const newest = commands.pending.value.findLast(({ shown }) => shown.value);
      if (said.value) said.value = undefined;
      else if (newest) commands.stop(newest);
      else stop();
    } else if (event.key === "ArrowUp" && !event.altKey && isBlank) {
      const last = session.log.items.findLast((item) => item.kind === "user" && !item.source);
      if (last?.kind === "user") session.restore([{ type: "text", text: textOf(last.content) }]);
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
      <div
        class="composer"
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => takeFiles(event, event.dataTransfer)}
      >
        {completion.menu}
        <div class="row attached">
          {images.value.map((image, at) => (
            <button
              class="quiet"
              title={t("Remove")}
              onClick={() => (images.value = images.peek().toSpliced(at, 1))}
            >
              <Picture image={image} />
            </button>
          ))}
        </div>
        {isShell(draft.value) && (
          <small class="shell">
            {t("A shell command, with no sandbox. A space before the ! sends a message.")}
          </small>
        )}
        <textarea
          ref={area}
          aria-label={t("Message")}
          placeholder={
            running && !TOUCH.matches
              ? t("Enter steers, Alt+Enter queues, Esc stops")
              : t("Describe a task. / for commands, @ for files")
          }
          value={draft.value}
          onInput={(event) => (draft.value = event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={(event) => takeFiles(event, event.clipboardData)}
        />
        <div class="row">
          <input
            ref={files}
            type="file"
            accept="image/*"
            multiple
            hidden
            onChange={({ currentTarget }) => {
              attach([...(currentTarget.files ?? [])]);
              currentTarget.value = "";
            }}
          />
          <IconButton icon="image" label={t("Attach an image")} onClick={() => files.current?.click()} />
          <Pickers session={session} />
          {running && !isBlank && <button onClick={() => send("queue")}>{t("Queue")}</button>}
          {running && isBlank ? (
            <IconButton icon="stop" class="primary" label={t("Stop")} onClick={stop} />
          ) : (
            <IconButton
              icon="send"
              class="primary"
              label={running ? t("Steer") : t("Send")}
              disabled={isBlank || link.value === "lost"}
              onClick={() => send(running ? "steer" : "queue")}
            />
          )}
        </div>
      </div>
      <Usage session={session} />
    </>
  );
}

/** A browser lets a page ask only in answer to something that the user did. */
function offerNotifications(): void {
  if (askedToNotify.peek() || !("Notification" in window)) return;
  askedToNotify.value = true;
  void Notification.requestPermission();
}

function base64(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^.*?,/, ""));
    reader.onerror = () => reject(new Error(`${file.name}: ${reader.error?.message}`));
    reader.readAsDataURL(file);
  });
}
