//! What all sessions have spent, by period, model and project.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use dshd_sdk::{
    Code, Cx, Error, Fold, Handlers, Result,
    api::{
        insight::{PeriodSpending, SpendingReport, Tally},
        llm::{Reply, Stop, Usage},
        log::{Event, SessionCreated, SessionMoved, SideReply},
        sessions::{DAMAGED, List},
    },
};
use indexmap::IndexMap;
use jiff::{Span, ZonedDateTime};
use tokio::sync::Mutex;

use crate::cost::brief;

const MOST_PERIODS: usize = 1000;
const MOST_DAYS: u16 = 366;

/// Every time zone's midnight falls on a quarter of an hour.
const QUARTER_MS: u64 = 15 * 60_000;

/// A log that changed so recently could change again within the same tick of the store's clock.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// By session, with the time of the log's last change. Nothing is stored, so a deleted session leaves nothing.
#[derive(Default)]
pub struct Tallies(Mutex<HashMap<String, (u64, Spent)>>);

impl Tallies {
    pub async fn report(&self, cx: &Cx, starts: &[u64]) -> Result<SpendingReport> {
        if !(1..=MOST_PERIODS).contains(&starts.len()) || !starts.is_sorted() {
            return Err(Error::invalid(format!(
                "`starts` must be 1 to {MOST_PERIODS} times in rising order"
            )));
        }
        let mut known = self.0.lock().await;
        let settled = UNIX_EPOCH.elapsed()?.saturating_sub(CLOCK_TICK).as_millis();
        let periods = vec![PeriodSpending::default(); starts.len()];
        let mut report = SpendingReport { periods, ..SpendingReport::default() };
        for session in cx.call(List {}).await?.into_iter().filter(|session| session.updated >= starts[0]) {
            let spent = match known.remove(&session.id).filter(|(updated, _)| *updated == session.updated) {
                Some((_, spent)) => spent,
                None => match cx.fold::<Spent>(&session.id).await {
                    Err(error) if error.code == Code::NOT_FOUND => continue,
                    Err(error) if error.code == DAMAGED => {
                        report.unreadable.push(session.id);
                        continue;
                    }
                    spent => spent?,
                },
            };
            spent.add_to(&mut report, starts);
            if u128::from(session.updated) < settled {
                known.insert(session.id, (session.updated, spent));
            }
        }
        let daily = report.periods.iter_mut().map(|period| &mut period.models);
        for tallies in daily.chain([&mut report.models, &mut report.projects]) {
            tallies.sort_by(|one, its, other, others| tokens(others).cmp(&tokens(its)).then(one.cmp(other)));
        }
        Ok(report)
    }
}

/// The replies of one session.
#[derive(Clone, Default)]
struct Spent {
    cwd: Arc<str>,
    /// The end of the copied part of a fork.
    copied: Option<u64>,
    /// By time, model and directory.
    tallies: BTreeMap<(u64, String, Arc<str>), Tally>,
}

impl Fold for Spent {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|spent, created: SessionCreated, _| {
            (spent.cwd, spent.copied) = (created.cwd.into(), created.forked_from.map(|at| at.position));
        });
        on.event(|spent, moved: SessionMoved, _| spent.cwd = moved.cwd.into());
        on.event(Self::take);
        on.event(|spent, side: SideReply, event| spent.take(side.reply, event));
    }
}

impl Spent {
    fn take(&mut self, Reply { model, usage, stop, .. }: Reply, event: &Event) {
        // A provider counts only at the end of a reply.
        if stop != Stop::Stopped && self.copied.is_none_or(|copied| event.seq > copied) {
            let key = (event.time - event.time % QUARTER_MS, model, self.cwd.clone());
            let cost = usage.known_cost();
            let tally = Tally { replies: 1, unpriced: cost.is_none().into(), usage: Usage { cost, ..usage } };
            add(self.tallies.entry(key).or_default(), tally);
        }
    }

    fn add_to(&self, report: &mut SpendingReport, starts: &[u64]) {
        for ((time, model, cwd), &tally) in &self.tallies {
            let Some(period) = starts.partition_point(|start| start <= time).checked_sub(1) else { continue };
            add(&mut report.total, tally);
            add(&mut report.periods[period].total, tally);
            add(report.periods[period].models.entry(model.clone()).or_default(), tally);
            add(report.models.entry(model.clone()).or_default(), tally);
            add(report.projects.entry(cwd.to_string()).or_default(), tally);
        }
    }
}

pub fn add(sum: &mut Tally, Tally { replies, unpriced, usage }: Tally) {
    (sum.replies, sum.unpriced) = (sum.replies + replies, sum.unpriced + unpriced);
    sum.usage += usage;
}

fn tokens(Tally { usage, .. }: &Tally) -> u64 {
    usage.input.saturating_add(usage.output)
}

/// The start of each day that `/usage` is asked for, up to today's.
pub fn last_days(typed: &str, now: &ZonedDateTime) -> Result<Vec<ZonedDateTime>> {
    let days = if typed.is_empty() { Some(7) } else { typed.parse().ok() };
    let days = days.filter(|days| (1..=MOST_DAYS).contains(days));
    let days = days.ok_or_else(|| Error::invalid(format!("give a number of days from 1 to {MOST_DAYS}")))?;
    let start =
        |ago: u16| now.date().checked_sub(Span::new().days(ago))?.to_zoned_datetime(now.time_zone().clone());
    (0..days).rev().map(|ago| start(ago).map_err(Error::failed)).collect()
}

/// The text of `/usage`.
pub fn show(report: &SpendingReport, days: &[ZonedDateTime]) -> String {
    let block = |heading: &str, rows: Vec<String>| format!("{heading}\n{}", rows.join("\n"));
    let named = |all: &IndexMap<String, Tally>| all.iter().map(|(name, its)| brief(name, *its)).collect();
    let since = days[0].date();
    let mut blocks = vec![format!("No model has replied since {since}.")];
    if report.total.replies > 0 {
        let used = days.iter().zip(&report.periods).filter(|(_, period)| period.total.replies > 0);
        let daily = used.map(|(day, period)| brief(&day.date().to_string(), period.total));
        blocks = vec![
            block("By day", daily.collect()),
            block("By model", named(&report.models)),
            block("By directory", named(&report.projects)),
            block("All sessions", vec![brief(&format!("Since {since}"), report.total)]),
        ];
    }
    if !report.unreadable.is_empty() {
        blocks.push(format!("Left out, because their logs are damaged: {}", report.unreadable.join(", ")));
    }
    blocks.join("\n\n")
}

#[cfg(test)]
mod tests {
    use jiff::{civil::date, tz::TimeZone};

    #[test]
    fn days_start_at_local_midnight_also_when_the_clocks_change() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = date(2026, 3, 30).at(0, 30, 0, 0).to_zoned_datetime(zone).unwrap();
        let starts: Vec<_> =
            super::last_days("3", &now).unwrap().iter().map(|day| day.timestamp().to_string()).collect();
        assert_eq!(starts, ["2026-03-27T23:00:00Z", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"]);
        assert_eq!(super::last_days("", &now).unwrap().len(), 7);
        for wrong in ["0", "367", "-1", "week"] {
            assert!(super::last_days(wrong, &now).is_err(), "{wrong}");
        }
    }
}
