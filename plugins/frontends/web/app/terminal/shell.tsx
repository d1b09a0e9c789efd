// One of the user's terminals, with what goes around it.

import { useSignal } from "@preact/signals";
import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { link } from "../state/daemon.ts";
import type { Session } from "../state/session.ts";
import { Action, useSettled } from "../ui/actions.tsx";
import { IconButton } from "../ui/parts.tsx";
import { asked, t } from "../ui/text.ts";
import { act } from "../ui/toasts.tsx";
import { Display, forScreenReader, LEAVE_KEY } from "./display.ts";
import { KeyRow, withCtrl } from "./key-row.tsx";
import { type Keys, keysOf, legible } from "./keys.ts";
import { AddToMessage } from "./quote.tsx";

interface ShellProps {
  session: Session;
  terminal: api.UserTerminal;
  /** The pane was opened at its address. */
  isFirst: boolean;
  onClose: () => Promise<void>;
  /** Takes the focus out of it. */
  onLeave: () => void;
}

export function Shell({ session, terminal, isFirst, onClose, onLeave }: ShellProps): VNode {
  const { id, number, end } = terminal;
  const [box, keys] = [useRef<HTMLDivElement>(null), keysOf(session.id, id)];
  const [display, setDisplay] = useState<Display>();
  const isCtrlDown = useSignal(false);
  const isOnline = link.value === "online";
  const isSettled = useSettled(id);

  useLayoutEffect(() => {
    const onKeys = (data: api.Bytes): void => {
      if (!keys.held.peek()) keys.isPassword = made.asksForPassword();
      keys.type(isCtrlDown.peek() && typeof data === "string" ? withCtrl(data) : data);
      isCtrlDown.value = false;
    };
    const made = new Display(box.current!, { session: session.id, id }, { onKeys, onLeave });
    setDisplay(made);
    // What is being typed elsewhere must not go on in a shell. After a reload, the composer only got there first.
    const field = document.querySelector<HTMLInputElement>(":is(input, textarea, [contenteditable]):focus");
    if (!field || (isFirst && field.value === "")) made.xterm.focus();
    return () => made.dispose();
  }, []);
  useEffect(() => void (isOnline && keys.check()), [isOnline]);
  useEffect(() => void (display && (display.xterm.options.disableStdin = !!end)), [display, end]);

  const paste = act(async () => display?.paste(await navigator.clipboard.readText()));
  // The terminal comes after its controls, since Tab does not lead out of it.
  return (
    <>
      <div class="foot">
        <small role="status">
          {end ? (
            t("The shell has ended: {}", asked(end))
          ) : display?.isCut.value ? (
            t("It has the size of another window. Click in it to fit it here.")
          ) : (
            <>
              {session.settings.remote && <b>{t("On {}.", session.settings.remote)} </b>}
              <b>{t("No sandbox.")}</b> {t("The model does not see this terminal.")}{" "}
              <span class="for-keyboard">{t("{} leaves it.", LEAVE_KEY)}</span>
            </>
          )}
        </small>
        <label class="row">
          <input
            type="checkbox"
            checked={forScreenReader.value}
            onChange={(event) => (forScreenReader.value = event.currentTarget.checked)}
          />
          <small>{t("Screen reader")}</small>
        </label>
        <div class="row">
          <AddToMessage session={session} text={() => display?.text() ?? ""} />
          <button class="quiet for-touch" onClick={paste}>
            {t("Paste")}
          </button>
          <IconButton icon="copy" label={t("Copy")} onClick={() => display?.copy()} />
          <Action
            icon="trash"
            label={t("Close terminal {}", number)}
            disabled={!isSettled || !isOnline}
            run={onClose}
          />
        </div>
      </div>
      <div class={`screen ${keys.held.value && display?.isCursorHigh() ? "high" : ""}`}>
        <Unsent keys={keys} canSend={!end} onDone={() => display?.xterm.focus()} />
        <div ref={box} class="cells" />
      </div>
      {display && !end && <KeyRow xterm={display.xterm} isCtrlDown={isCtrlDown} />}
    </>
  );
}

interface UnsentProps {
  keys: Keys;
  canSend?: boolean;
  onDone?: () => void;
}

/** The keys that are held, and the choice of what becomes of them. */
export function Unsent({ keys, canSend = false, onDone }: UnsentProps): VNode | null {
  const held = keys.held.value;
  const isKnown = link.value === "online" && keys.isChecked.value;
  const isSettled = useSettled(isKnown && held);
  if (!held) return null;
  return (
    <div class="held-keys row wrap">
      <span role="alert">
        {isKnown ? t("These keys did not arrive:") : t("These keys may not have arrived:")}
      </span>
      <code tabindex={0}>{keys.isPassword ? "••••••••" : legible(held)}</code>
      {canSend && (
        <Action disabled={!isKnown || !isSettled} run={() => (keys.send(), onDone?.())}>
          {t("Send them")}
        </Action>
      )}
      <button onClick={() => (keys.discard(), onDone?.())}>{t("Discard")}</button>
    </div>
  );
}
