// How lines are picked for a comment.

import type { api } from "dshd/client";
import { useRef, useState } from "preact/hooks";

import { addComment, setLines } from "./comments.tsx";
import type { Changes } from "./state.ts";

type Line = api.ReviewLine;
export type Side = "old" | "new";

/** Lines by their index in the file's diff. Side by side, only those of one side count. */
interface Picked {
  anchor: number;
  head: number;
  side?: Side;
}

interface Picking {
  picked: Line[];
  focused: number;
  handlers: Record<"onPointerDown" | "onPointerOver", (event: PointerEvent) => void> & {
    onClick: (event: MouseEvent) => void;
    onKeyDown: (event: KeyboardEvent) => void;
  };
}

/**
 * A mouse clicks or drags over numbers, and a finger taps a line. A Shift-click or a second tap stretches the comment
 * that was just begun. On a keyboard, Shift and the arrows pick lines, and Enter takes them.
 */
export function usePicking(changes: Changes, path: string, all: Line[]): Picking {
  const [pick, setPick] = useState<Picked>();
  const [focused, setFocused] = useState(0);
  const press = useRef<{ drag?: Picked; begun?: { id: string; from: Picked }; isTouch?: boolean }>(
    {},
  ).current;
  const linesIn = ({ anchor, head, side }: Picked): Line[] =>
    all.slice(Math.min(anchor, head), Math.max(anchor, head) + 1).filter((line) => !side || line[side]);
  const spotOf = ({ target }: Event): Picked | undefined => {
    const { at, side } = (target as Element).closest<HTMLElement>("[data-at]")?.dataset ?? {};
    return at === undefined ? undefined : { anchor: +at, head: +at, side: side as Side | undefined };
  };
  const isOnNumber = ({ target }: Event): boolean => !!(target as Element).closest(".number");
  const take = (picked: Picked, stretches: boolean): void => {
    const open = changes.comments
      .peek()
      .find(({ id }) => id === press.begun?.id && id === changes.editing.peek());
    setPick(undefined);
    setFocused(picked.head);
    if (open && stretches && (!press.isTouch || !open.text))
      setLines(changes, open.id, linesIn({ ...press.begun!.from, head: picked.head }));
    else press.begun = { id: addComment(changes, path, linesIn(picked)), from: picked };
  };

  const onPointerDown = (event: PointerEvent): void => {
    press.isTouch = event.pointerType === "touch";
    if (press.isTouch || event.button !== 0 || !isOnNumber(event)) return;
    press.drag = spotOf(event);
    const end = (): void => {
      if (press.drag && press.drag.head !== press.drag.anchor) take(press.drag, false);
      else setPick(undefined);
      press.drag = undefined;
    };
    addEventListener("pointerup", end, { once: true });
  };
  const onPointerOver = (event: PointerEvent): void => {
    const spot = press.drag && spotOf(event);
    if (spot) setPick((press.drag = { ...press.drag!, head: spot.head }));
  };
  const onClick = (event: MouseEvent): void => {
    const [spot, isKey] = [spotOf(event), event.detail === 0];
    // Quick taps on two lines that are close count as a double tap.
    if (!spot || !((press.isTouch && !isKey) || (isOnNumber(event) && event.detail < 2))) return;
    take(isKey && pick?.head === spot.head ? pick : spot, !isKey && (event.shiftKey || !!press.isTouch));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const [spot, step] = [isOnNumber(event) && spotOf(event), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!spot || event.altKey || !(step || (event.key === "Escape" && pick))) return;
    event.preventDefault();
    const head = Math.max(0, Math.min(all.length - 1, spot.head + (step ?? 0)));
    setPick(step && event.shiftKey ? { anchor: pick?.anchor ?? spot.head, head } : undefined);
    setFocused(head);
    [...(event.currentTarget as Element).querySelectorAll<HTMLElement>(`[data-at="${head}"] .number`)]
      .pop()
      ?.focus();
  };
  return {
    picked: pick ? linesIn(pick) : [],
    focused,
    handlers: { onPointerDown, onPointerOver, onClick, onKeyDown },
  };
}
