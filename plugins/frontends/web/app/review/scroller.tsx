// The column of diffs. Only the files near the view are drawn, and what is in view stays put when others change.

import type { api } from "dshd/client";
import type { RefObject, VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { t } from "../ui/text.ts";
import { FileView } from "./file.tsx";
import { type Changes, FIRST_LINES } from "./state.ts";

/** For a guess at the height of a file that has not been drawn. */
const [HEADER_PIXELS, LINE_PIXELS, CONTEXT_LINES] = [60, 20, 7];

/** On a return to the review, this many files are drawn at once, so that the place is found by real heights. */
const FILES_AT_RETURN = 8;

const listeners = new WeakMap<Element, (isNear: boolean) => void>();

interface Props {
  changes: Changes;
  files: api.ReviewFile[];
  isSplit: boolean;
}

export function Scroller({ changes, files, isSplit }: Props): VNode {
  const scroller = useRef<HTMLDivElement>(null);
  const [observer, setObserver] = useState<IntersectionObserver>();
  useLayoutEffect(() => {
    const made = new IntersectionObserver(
      (entries) => entries.forEach(({ target, isIntersecting }) => listeners.get(target)?.(isIntersecting)),
      { root: scroller.current, rootMargin: "600px 0px" },
    );
    setObserver(made);
    return () => made.disconnect();
  }, []);
  useAnchor(scroller, changes);
  const [left] = useState(() => {
    const at = files.findIndex(({ path }) => path === changes.current.peek());
    const paths = at < 0 ? [] : files.slice(at, at + FILES_AT_RETURN).map(({ path }) => path);
    return { paths, depth: changes.depth };
  });
  useLayoutEffect(() => {
    if (observer && left.paths[0]) scrollToFile(left.paths[0], left.depth);
    if (observer) left.paths = [];
  }, [observer]);
  const slots = useMemo(
    () =>
      observer &&
      files.map((file) => (
        <Slot
          key={file.path}
          {...{ changes, file, isSplit, observer }}
          startsNear={left.paths.includes(file.path)}
        />
      )),
    [files, isSplit, observer],
  );
  return (
    <div ref={scroller} class="review-diffs" role="group" aria-label={t("Changes")} tabIndex={0}>
      <div>{slots}</div>
    </div>
  );
}

interface SlotProps extends Omit<Props, "files"> {
  file: api.ReviewFile;
  observer: IntersectionObserver;
  startsNear: boolean;
}

function Slot({ changes, file, isSplit, observer, startsNear }: SlotProps): VNode {
  const slot = useRef<HTMLDivElement>(null);
  const [{ isNear, height }, setState] = useState<{ isNear?: boolean; height?: number }>({
    isNear: startsNear,
  });
  useLayoutEffect(() => {
    const element = slot.current!;
    listeners.set(element, (isNear) => {
      if (isNear) setState((state) => ({ ...state, isNear }));
      // One that has the focus stays, or the focus would be lost.
      else if (element.firstChild && !element.contains(document.activeElement))
        setState({ height: element.firstElementChild!.clientHeight });
    });
    observer.observe(element);
    return () => observer.unobserve(element);
  }, []);
  const lines = file.withheld ? 0 : (file.added ?? FIRST_LINES / 4) + (file.removed ?? 0) + CONTEXT_LINES;
  const guess = height ?? HEADER_PIXELS + LINE_PIXELS * Math.min(lines, FIRST_LINES);
  return (
    <div
      ref={slot}
      class="review-slot"
      data-path={file.path}
      style={{ height: isNear ? undefined : `${guess}px` }}
    >
      {isNear && <FileView {...{ changes, file, isSplit }} height={guess} />}
    </div>
  );
}

export function slotOf(path: string): HTMLElement | null {
  return document.querySelector(`.review-slot[data-path="${CSS.escape(path)}"]`);
}

/** For when the control that has the focus is about to go. */
export function focusDiffs(): void {
  document.querySelector<HTMLElement>(".review-diffs, .review-empty")?.focus({ preventScroll: true });
}

export function scrollToFile(path: string, depth = 0): void {
  const slot = slotOf(path);
  const scroller = slot?.closest(".review-diffs");
  if (!scroller || !slot) return;
  // The browser's own event comes a frame later, and a file may change its height before that.
  scroller.dispatchEvent(new Event("scroll"));
  scroller.scrollTop = slot.offsetTop + Math.min(depth, slot.clientHeight - 1);
  scroller.dispatchEvent(new Event("scroll"));
}

/** Browsers anchor to an element, if at all. A line may be drawn anew, so this goes by its file and its key. */
function useAnchor(ref: RefObject<HTMLElement | null>, changes: Changes): void {
  useLayoutEffect(() => {
    const [scroller, content] = [ref.current!, ref.current!.firstElementChild as HTMLElement];
    const place = (element: Element): number =>
      element.getBoundingClientRect().top - content.getBoundingClientRect().top;
    /** The best first. `offset` is from the top of the view. */
    let anchors: { slot: Element; key?: string; offset: number }[] = [];
    let lastTop = 0;

    const choose = (): void => {
      const top = (lastTop = scroller.scrollTop);
      const slot = firstBelow(content.children, top + 1, place);
      changes.current.value = slot?.dataset.path;
      if (!slot) return void (anchors = []);
      changes.depth = top - place(slot);
      const [rows, next] = [slot.querySelectorAll("[data-line]"), slot.nextElementSibling];
      const isEntered = place(slot) < top - 1;
      const first = isEntered ? firstBelow(rows, top, place) : undefined;
      const seen = first ? [...rows].slice([...rows].indexOf(first)).slice(0, 40) : [];
      // A file that is scrolled into from below is still to get its real height.
      const isNextRead = isEntered && !first && next && place(next) < top + scroller.clientHeight;
      anchors = [
        ...seen.map((row) => ({ slot, key: (row as HTMLElement).dataset.line, offset: place(row) - top })),
        ...(isNextRead ? [next, slot] : [slot]).map((slot) => ({ slot, offset: place(slot) - top })),
      ];
      if (next) anchors.push({ slot: next, offset: 0 });
    };
    const restore = (): void => {
      // What the user has scrolled since the last event stays. A column that became shorter has moved by itself.
      const isAtEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - 1;
      const scrolled = isAtEnd && scroller.scrollTop < lastTop ? 0 : scroller.scrollTop - lastTop;
      for (const { slot, key, offset } of anchors.filter(({ slot }) => slot.isConnected)) {
        const element = key ? slot.querySelector(`[data-line="${CSS.escape(key)}"]`) : slot;
        if (!element) continue;
        const isFolded = element === slot && -offset >= slot.clientHeight;
        const top = place(element) - (isFolded ? 0 : offset) + scrolled;
        if (Math.abs(top - scroller.scrollTop) >= 1) scroller.scrollTop = top;
        break;
      }
      choose();
    };
    // A scroll event may come between a change of the diffs and the observer's call.
    let height = 0;
    const update = (): void => {
      if (content.offsetHeight === height) choose();
      else restore();
      height = content.offsetHeight;
    };
    const observer = new ResizeObserver(update);
    observer.observe(content);
    scroller.addEventListener("scroll", update, { passive: true });
    return () => observer.disconnect();
  }, []);
}

/** The first of some elements, in order, whose bottom is below a place. */
function firstBelow(
  elements: ArrayLike<Element>,
  top: number,
  place: (element: Element) => number,
): HTMLElement | undefined {
  let [low, high] = [0, elements.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (place(elements[middle]!) + elements[middle]!.clientHeight > top) high = middle;
    else low = middle + 1;
  }
  return elements[low] as HTMLElement | undefined;
}
