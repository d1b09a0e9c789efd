// Notices when a row of a list is no longer where the user saw it.

import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

const rows = new Map<HTMLElement, { place: string; onMove: () => void }>();

function placeOf(row: HTMLElement): string {
  const { top, height } = row.getBoundingClientRect();
  return `${Math.round(top)} ${Math.round(height)}`;
}

function findMoves(): void {
  for (const [row, known] of rows) {
    const place = placeOf(row);
    if (place !== known.place) known.onMove();
    known.place = place;
  }
}

const sizes = new ResizeObserver(findMoves);

/** For the element that scrolls. Call it in the component that decides which rows there are. */
export function useRowsWatched(list: RefObject<HTMLElement | null>): void {
  useLayoutEffect(findMoves);
  useEffect(() => {
    const element = list.current!;
    // The user who scrolls knows that the rows move.
    element.addEventListener("scroll", () => rows.forEach((known, row) => (known.place = placeOf(row))));
    sizes.observe(element);
    return () => sizes.unobserve(element);
  }, []);
}

/** How often a row has moved. */
export function useMoves(row: RefObject<HTMLElement | null>): number {
  const [moves, setMoves] = useState(0);
  useLayoutEffect(() => {
    const element = row.current!;
    rows.set(element, { place: placeOf(element), onMove: () => setMoves((moves) => moves + 1) });
    sizes.observe(element);
    return () => {
      rows.delete(element);
      sizes.unobserve(element);
    };
  }, []);
  return moves;
}
