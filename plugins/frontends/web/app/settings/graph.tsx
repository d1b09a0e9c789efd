// The entries by scope. Each stands to the right of all that it injects, and a line joins the two. On a narrow
// screen they are a plain list.

import type { api } from "dshd/client";
import type { VNode } from "preact";

import { href } from "../state/route.ts";
import { said, t } from "../ui/text.ts";

/** In pixels. */
const NODE = { width: 148, height: 26 };
const CELL = { width: 180, height: 33 };
const HEADING = 36;

/** A taller layer goes on in the next column. */
const ROWS = 20;

type Entry = api.EntryStatus;

interface Place {
  x: number;
  y: number;
}

interface Props {
  entries: Entry[];
  scopes: api.ScopeInfo[];
  chosen: Entry | undefined;
  /** The others are left out. */
  shown: Entry[];
}

/** The entries from which `user` gets these services. */
export function providersOf(
  entries: Entry[],
  scopes: api.ScopeInfo[],
  user: Entry,
  services: string[],
): Entry[] {
  const provider = (scope: string | undefined, service: string): Entry | undefined => {
    if (scope === undefined) return undefined;
    const here = entries.find(
      (entry) =>
        entry !== user &&
        entry.scope === scope &&
        entry.state !== "disabled" &&
        entry.provides.includes(service),
    );
    return here ?? provider(scopes.find(({ name }) => name === scope)?.parent, service);
  };
  return [...new Set(services.flatMap((service) => provider(user.scope, service) ?? []))];
}

export function stateOf({ state, reason }: Entry): string {
  return reason ? `${t(state)}: ${said(reason)}` : t(state);
}

export function Graph({ entries, scopes, chosen, shown }: Props): VNode {
  const providers = (entry: Entry, services: string[]): Entry[] =>
    providersOf(entries, scopes, entry, services).filter((used) => shown.includes(used));

  const depths = new Map<Entry, number>();
  const depth = (entry: Entry): number => {
    if (!depths.has(entry)) {
      // Setting it first ends a cycle.
      depths.set(entry, 0);
      const below = providers(entry, entry.inject).filter(({ scope }) => scope === entry.scope);
      depths.set(entry, Math.max(-1, ...below.map(depth)) + 1);
    }
    return depths.get(entry)!;
  };

  const places = new Map<Entry, Place>();
  const tops = new Map<string, number>();
  let [width, height] = [0, 0];
  for (const [scope, members] of Map.groupBy(shown, ({ scope }) => scope)) {
    tops.set(scope, height + 8);
    const top = height + HEADING;
    let column = 0;
    for (const [, layer] of [...Map.groupBy(members, depth)].sort(([a], [b]) => a - b)) {
      layer.forEach((entry, at) => {
        const place = {
          x: (column + Math.floor(at / ROWS)) * CELL.width,
          y: top + (at % ROWS) * CELL.height,
        };
        places.set(entry, place);
        [width, height] = [Math.max(width, place.x + NODE.width), Math.max(height, place.y + CELL.height)];
      });
      column += Math.ceil(layer.length / ROWS);
    }
  }

  const near = new Set<Entry>();
  const edges = shown.flatMap((user) =>
    (["inject", "optional"] as const).flatMap((kind) =>
      providers(user, user[kind]).map((used) => {
        const isLit = user === chosen || used === chosen;
        if (isLit) near.add(user).add(used);
        const d = curve(places.get(used)!, places.get(user)!);
        return (isLit || kind === "inject") && <path class={`${kind} ${isLit ? "lit" : ""}`} d={d} />;
      }),
    ),
  );

  const node = ([entry, { x, y }]: [Entry, Place]): VNode => (
    <a
      key={entry.id}
      class={`node ${near.has(entry) ? "near" : ""}`}
      href={href("settings", "plugins", entry.id)}
      aria-current={entry === chosen && "page"}
      data-state={entry.state}
      title={stateOf(entry)}
      style={{ left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` }}
    >
      <span class={`dot ${entry.state}`} />
      <span class="clip">{entry.id.replace(`${entry.scope}/`, "")}</span>
      {entry.restarts > 0 && <small aria-hidden="true">↻{entry.restarts}</small>}
    </a>
  );
  return (
    <div class="graph-box">
      <div class="graph" style={{ width: `${width}px`, height: `${height}px` }}>
        <svg aria-hidden="true">{edges}</svg>
        {[...tops].map(([scope, top]) => (
          <div key={scope} class="scope" role="group" aria-label={scope}>
            <h2 style={{ top: `${top}px` }}>{scope}</h2>
            {[...places].filter(([entry]) => entry.scope === scope).map(node)}
          </div>
        ))}
      </div>
    </div>
  );
}

/** Joins the facing sides of two nodes, or the right sides of two in one column. */
function curve(a: Place, b: Place): string {
  const [left, right] = a.x <= b.x ? [a, b] : [b, a];
  const [x1, y1, y2] = [left.x + NODE.width, left.y + NODE.height / 2, right.y + NODE.height / 2];
  const [x2, bend] = left.x === right.x ? [x1, 28] : [right.x, -28];
  return `M${x1} ${y1}C${x1 + 28} ${y1} ${x2 + bend} ${y2} ${x2} ${y2}`;
}
