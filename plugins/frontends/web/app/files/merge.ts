// Joins two edits of one text, so that neither the user's nor the agent's has to go.

type Sides = [base: string[], mine: string[], theirs: string[]];

/** Each level costs a pass over the text. What is still not told apart by then counts as a clash. */
const LEVELS = 8;

/** The text with both edits, unless they changed the same or neighbouring lines. */
export function merged(base: string, mine: string, theirs: string): string | undefined {
  return merge([base.split("\n"), mine.split("\n"), theirs.split("\n")], LEVELS)?.join("\n");
}

function merge(sides: Sides, levels: number): string[] | undefined {
  const [base, mine, theirs] = sides;
  if (isSame(base, mine)) return theirs;
  if (isSame(base, theirs) || isSame(mine, theirs)) return mine;
  const cuts = levels > 0 ? sharedLines(sides) : [];
  if (cuts.length === 0) return undefined;
  const parts: string[][] = [];
  let last = [-1, -1, -1];
  for (const cut of [...cuts, sides.map(({ length }) => length)]) {
    const part = merge(sides.map((lines, at) => lines.slice(last[at]! + 1, cut[at])) as Sides, levels - 1);
    if (!part) return undefined;
    parts.push(part, base.slice(cut[0], cut[0]! + 1));
    last = cut;
  }
  return parts.flat();
}

/** The places, in each side, of lines that all have just once and in the same order. */
function sharedLines(sides: Sides): number[][] {
  const places = sides.map((lines) => {
    const found = new Map<string, number>();
    lines.forEach((line, at) => found.set(line, found.has(line) ? -1 : at));
    return found;
  });
  const cuts: number[][] = [];
  for (const line of sides[0]) {
    const cut = places.map((found) => found.get(line) ?? -1);
    if (cut.every((place, at) => place > (cuts.at(-1)?.[at] ?? -1))) cuts.push(cut);
  }
  return cuts;
}

function isSame(a: string[], b: string[]): boolean {
  return a.length === b.length && a.every((line, at) => line === b[at]);
}
