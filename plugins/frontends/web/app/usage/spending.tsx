// Tokens and cost of all sessions, by day, model and project.

import type { api } from "dshd/client";
import type { VNode } from "preact";

import { SidebarToggle } from "../sidebar.tsx";
import { call } from "../state/daemon.ts";
import { language, remembered } from "../state/preferences.ts";
import { useClock, useLoad } from "../ui/hooks.ts";
import { Fold, Problem } from "../ui/parts.tsx";
import { count, t } from "../ui/text.ts";
import { Columns, Legend, type Measure, measured, money, type Slice, Tallies, Totals } from "./charts.tsx";

const RANGES = [7, 30, 90];
const REFRESH_MS = 30_000;

/** So many models have a colour of their own. The rest share the next. */
const NAMED_MODELS = 6;

const range = remembered("usage-days", 30);
const chosenMeasure = remembered<Measure>("usage-measure", "tokens");

export function Spending(): VNode {
  const [length, now] = [range.value, useClock(REFRESH_MS)];
  const { value, error } = useLoad(async () => {
    const days = lastDays(length);
    return { days, report: await call("insight.spending", { starts: days.map(Number) }) };
  }, [length, now]);
  return (
    <>
      <header class="bar">
        <SidebarToggle />
        <h1>{t("Usage")}</h1>
      </header>
      <div class="page" tabIndex={0} role="region" aria-label={t("Usage")}>
        <div class="column charts" aria-busy={!error && value?.days.length !== length}>
          <div class="row wrap spread">
            <div class="choices" role="group" aria-label={t("Period")}>
              {RANGES.map((days) => (
                <button aria-pressed={days === length} onClick={() => (range.value = days)}>
                  {t("{} days", days)}
                </button>
              ))}
            </div>
            <div class="choices" role="group" aria-label={t("What the charts show")}>
              {(["tokens", "cost"] as const).map((measure) => (
                <button
                  aria-pressed={measure === chosenMeasure.value}
                  onClick={() => (chosenMeasure.value = measure)}
                >
                  {measure === "cost" ? t("Cost") : t("Tokens")}
                </button>
              ))}
            </div>
          </div>
          <Problem text={error} />
          {value ? (
            <Report {...value} />
          ) : (
            !error && <span class="spinner" role="img" aria-label={t("Loading")} />
          )}
        </div>
      </div>
    </>
  );
}

/** Their midnights in the browser's time zone, up to today's. */
function lastDays(length: number): Date[] {
  const now = new Date();
  return Array.from(
    { length },
    (_, at) => new Date(now.getFullYear(), now.getMonth(), now.getDate() + at + 1 - length),
  );
}

function Report({ days, report }: { days: Date[]; report: api.SpendingReport }): VNode {
  const { total, periods = [], models = {}, projects = {}, unreadable = [] } = report;
  const measure = chosenMeasure.value;
  const damaged = unreadable.length > 0 && (
    <Problem text={t("Left out, because their logs are damaged: {}", unreadable.join(", "))} />
  );
  if (!total?.replies) {
    return (
      <>
        <p class="muted">{t("No model has replied in this period.")}</p>
        {damaged}
      </>
    );
  }

  const ranked = (all: Record<string, api.Tally>): [string, api.Tally][] =>
    Object.entries(all).toSorted(([, one], [, other]) => measured(other, measure) - measured(one, measure));
  const names = ranked(models).map(([name]) => name);
  const series = (model: string): Omit<Slice, "value"> => {
    const at = names.indexOf(model);
    return at < NAMED_MODELS
      ? { label: model, colour: at }
      : { label: t("Other models"), colour: NAMED_MODELS };
  };
  const dates = new Intl.DateTimeFormat(language.value, { month: "short", day: "numeric" });
  const columns = days.map((day, at) => ({
    label: dates.format(day),
    slices: Object.entries(periods[at]?.models ?? {})
      .map(([model, tally]) => ({ ...series(model), value: measured(tally, measure) }))
      .toSorted((one, other) => one.colour - other.colour),
  }));
  const daily = periods.map(({ total }, at) => ({ name: columns[at]?.label, tally: total, colour: 0 }));
  return (
    <>
      <Totals tally={total} />
      {damaged}
      <h2>{t("By day")}</h2>
      <Columns label={t("By day")} columns={columns} format={measure === "cost" ? money : count} />
      <Legend slices={names.slice(0, NAMED_MODELS + 1).map(series)} />
      <Fold summary={t("As a table")}>
        {() => (
          <Tallies
            heading={t("Day")}
            measure={measure}
            rows={daily.filter(({ tally }) => tally.replies).toReversed()}
          />
        )}
      </Fold>
      <h2>{t("By model")}</h2>
      <Tallies
        heading={t("Model")}
        measure={measure}
        rows={ranked(models).map(([name, tally]) => ({ name, tally, colour: series(name).colour }))}
      />
      <h2>{t("By project")}</h2>
      <Tallies
        heading={t("Workspace")}
        measure={measure}
        rows={ranked(projects).map(([name, tally]) => ({ name, tally, colour: 0 }))}
      />
      <small>{t("Subagents and side requests are counted. Deleted sessions are not.")}</small>
    </>
  );
}
