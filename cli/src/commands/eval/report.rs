//! The results: as tables, as JSON, and as an exit code.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_frontend::{
    terminal::{say, say_json, table},
    view::count,
};
use dshd_sdk::{Context, Result, api::llm::Usage};
use indexmap::IndexMap;
use serde::Serialize;

const NOT_JUDGED: u8 = 1;
const TOO_FEW_SOLVED: u8 = 3;

#[derive(Serialize)]
pub struct Report {
    runs: Vec<Run>,
    totals: Vec<Total>,
    output: PathBuf,
}

#[derive(Serialize)]
pub struct Run {
    pub task: String,
    pub model: Option<String>,
    pub preset: Option<String>,
    pub repeat: u16,
    pub outcome: Outcome,
    pub note: Option<String>,
    #[serde(flatten)]
    pub spent: Spent,
    /// Where its session and files are kept.
    pub folder: Option<PathBuf>,
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Solved,
    Unsolved,
    /// The provider, the task or dshd has failed, so the run was not judged.
    Error,
}

#[derive(Serialize, Clone, Copy, Default)]
pub struct Spent {
    steps: u64,
    input: u64,
    cached: u64,
    output: u64,
    /// Absent if no reply had a price.
    cost: Option<f64>,
    pub ms: u64,
}

/// Of the runs of one model and preset.
#[derive(Serialize, Default)]
struct Total {
    model: Option<String>,
    preset: Option<String>,
    solved: usize,
    unsolved: usize,
    errors: usize,
    #[serde(flatten)]
    spent: Spent,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Solved => "solved",
            Self::Unsolved => "unsolved",
            Self::Error => "error",
        }
    }
}

impl Spent {
    pub fn of(steps: u64, Usage { input, cached, output, cost, .. }: Usage) -> Self {
        Self { steps, input, cached, output, cost, ms: 0 }
    }

    pub fn add(&mut self, more: Self) {
        // The counts are a server's, and may be anything.
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.output = self.output.saturating_add(more.output);
        self.steps += more.steps;
        self.ms += more.ms;
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|sum, cost| sum + cost);
    }
}

impl Report {
    pub fn new(runs: Vec<Run>, output: &Path) -> Self {
        let totals = totals(&runs, |_| "").into_iter().map(|(_, total)| total).collect();
        Self { runs, totals, output: output.to_owned() }
    }

    pub fn save(&self) -> Result<()> {
        let file = self.output.join("results.json");
        fs::write(&file, serde_json::to_string_pretty(self)? + "\n").context(file.display())
    }

    pub fn print(&self, json: bool) -> Result<()> {
        if json {
            return say_json(self);
        }
        let tasks = totals(&self.runs, |run| &run.task);
        let rows = tasks.iter().map(|(task, total)| total.row(task));
        let rows = rows.chain([Default::default()]).chain(self.totals.iter().map(|total| total.row("total")));
        table(["TASK", "MODEL", "PRESET", "SOLVED", "ERRORS", "STEPS", "IN", "OUT", "COST", "TIME"], rows);
        if self.runs.iter().any(|run| run.folder.is_some()) {
            say(format_args!("\nSessions, files and the checks' output are in {}", self.output.display()));
        }
        Ok(())
    }

    pub fn exit_code(&self, percent: u8) -> u8 {
        let is_short =
            |total: &Total| 100 * total.solved < usize::from(percent) * (total.solved + total.unsolved);
        if self.totals.iter().any(|total| total.errors > 0) {
            NOT_JUDGED
        } else if self.totals.iter().any(is_short) {
            TOO_FEW_SOLVED
        } else {
            0
        }
    }
}

/// Adds up the runs that have the same model, preset and group.
fn totals<'a>(runs: &'a [Run], group: impl Fn(&'a Run) -> &'a str) -> Vec<(&'a str, Total)> {
    let mut totals = IndexMap::new();
    for run in runs {
        let new = || Total { model: run.model.clone(), preset: run.preset.clone(), ..Total::default() };
        let total = totals.entry((group(run), &run.model, &run.preset)).or_insert_with(new);
        total.spent.add(run.spent);
        match run.outcome {
            Outcome::Solved => total.solved += 1,
            Outcome::Unsolved => total.unsolved += 1,
            Outcome::Error => total.errors += 1,
        }
    }
    totals.into_iter().map(|((group, ..), total)| (group, total)).collect()
}

impl Total {
    fn row(&self, name: &str) -> [String; 10] {
        let Self { model, preset, solved, unsolved, errors, spent } = self;
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        [
            name.to_owned(),
            or_dash(model.clone()),
            or_dash(preset.clone()),
            format!("{solved}/{}", solved + unsolved),
            errors.to_string(),
            spent.steps.to_string(),
            count(spent.input),
            count(spent.output),
            or_dash(spent.cost.map(|cost| format!("{cost:.4}"))),
            format!("{:.1}s", spent.ms as f64 / 1e3),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, *};

    #[test]
    fn each_model_must_solve_its_share_and_an_error_is_never_a_pass() {
        let cases: [(&[_], u8, u8); 6] = [
            (&[("a", Solved), ("a", Solved)], 100, 0),
            (&[("a", Solved), ("a", Unsolved)], 50, 0),
            (&[("a", Solved), ("a", Unsolved)], 51, 3),
            (&[("a", Solved), ("a", Solved), ("b", Unsolved)], 50, 3),
            (&[("a", Unsolved)], 0, 0),
            (&[("a", Solved), ("a", Error)], 0, 1),
        ];
        for (at, (runs, percent, code)) in cases.into_iter().enumerate() {
            let run = |(model, outcome): &(&str, Outcome)| Run {
                task: "task".into(),
                model: Some(model.to_string()),
                preset: None,
                repeat: 1,
                outcome: *outcome,
                note: None,
                spent: Spent::default(),
                folder: None,
            };
            let report = Report::new(runs.iter().map(run).collect(), Path::new("/"));
            assert_eq!(report.exit_code(percent), code, "case {at}");
        }
    }
}
