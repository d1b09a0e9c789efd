// The parts that the charts are made of. A chart is a picture of a table that stands beside it.

import type { api } from "dshd/client";
import type { ComponentChildren, VNode } from "preact";

import { count, percent, t } from "../ui/text.ts";

export interface Slice {
  label: string;
  value: number;
  /** Its place in the palette. */
  colour: number;
}

export type Measure = "tokens" | "cost";

export function measured({ usage }: api.Tally, measure: Measure): number {
  return measure === "cost" ? (usage.cost ?? 0) : (usage.input ?? 0) + (usage.output ?? 0);
}

/** What is not known, or is very little, never reads as nothing. */
export function costOf({ usage: { cost }, unpriced }: api.Tally): string {
  if (!cost && unpriced > 0) return t("not known");
  return unpriced > 0 ? t("at least {}", money(cost ?? 0)) : money(cost ?? 0);
}

export function money(amount: number): string {
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  return `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`;
}

export function Swatch({ colour }: { colour: number }): VNode {
  return <span class="swatch paint" style={{ "--colour": colour }} />;
}

/** Slices end to end, on a track that stands for `whole`. */
export function Stack({ slices, whole }: { slices: Slice[]; whole: number }): VNode {
  return (
    <div class="stack">
      {slices.map(
        ({ label, value, colour }) =>
          value > 0 && (
            <span
              class="paint"
              title={label}
              style={{ "--colour": colour, flexBasis: `${(100 * value) / whole}%` }}
            />
          ),
      )}
    </div>
  );
}

interface ColumnsProps {
  label: string;
  columns: { label: string; slices: Slice[] }[];
  format: (value: number) => string;
}

/** One stack for each day or request, from the first on the left. */
export function Columns({ label, columns, format }: ColumnsProps): VNode {
  const sum = (slices: Slice[]): number => slices.reduce((all, { value }) => all + value, 0);
  const top = roundedUp(Math.max(...columns.map(({ slices }) => sum(slices))));
  const marked = new Set([0, columns.length - 1]);
  return (
    <div class="columns" role="img" aria-label={label}>
      <div class="scale">
        {[top, top / 2, 0].map((value) => (
          <small>{format(value)}</small>
        ))}
      </div>
      <div class="plot">
        {columns.map(({ label, slices }) => (
          <Stack
            whole={top}
            slices={slices.map((slice) => ({
              ...slice,
              label: `${label} · ${slice.label}: ${format(slice.value)}`,
            }))}
          />
        ))}
      </div>
      <div class="marks">
        {[...marked].map((at) => (
          <small>{columns[at]?.label}</small>
        ))}
      </div>
    </div>
  );
}

/** To a number whose half is round too. */
function roundedUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * ([1, 2, 3, 4, 6, 8].find((times) => times * unit >= value) ?? 10);
}

export function Legend({ slices }: { slices: Pick<Slice, "label" | "colour">[] }): VNode {
  return (
    <ul class="legend">
      {slices.map(({ label, colour }) => (
        <li>
          <Swatch colour={colour} /> {label}
        </li>
      ))}
    </ul>
  );
}

export function Totals({ tally }: { tally: api.Tally }): VNode {
  const { input = 0, cached = 0, output = 0 } = tally.usage;
  const figures = [
    [t("Cost"), costOf(tally)],
    [t("Input tokens"), count(input)],
    [t("Output tokens"), count(output)],
    [t("From the cache"), percent(cached / (input || 1))],
    [t("Requests"), count(tally.replies)],
  ];
  return (
    <>
      <dl class="figures">
        {figures.map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {tally.unpriced > 0 && (
        <p class="muted">
          {t(
            "Requests with no known cost: {}. Their model has no price, or its server counted no tokens.",
            tally.unpriced,
          )}
        </p>
      )}
    </>
  );
}

interface TalliesProps {
  heading: string;
  rows: { name: ComponentChildren; tally: api.Tally; colour: number }[];
  measure: Measure;
}

/** A table with a bar in each row. */
export function Tallies({ heading, rows, measure }: TalliesProps): VNode {
  const most = Math.max(...rows.map(({ tally }) => measured(tally, measure)));
  return (
    <table class="tallies">
      <thead>
        <tr>
          {[heading, t("Input"), t("Output"), t("Cost")].map((name) => (
            <th scope="col">{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(({ name, tally, colour }) => (
          <tr>
            <th scope="row">
              {name}
              <Stack whole={most} slices={[{ label: "", value: measured(tally, measure), colour }]} />
            </th>
            <td>{count(tally.usage.input ?? 0)}</td>
            <td>{count(tally.usage.output ?? 0)}</td>
            <td>{costOf(tally)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
