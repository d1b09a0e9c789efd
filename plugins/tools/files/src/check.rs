//! Tells the model of the errors that a change brought into a file: those that a checker such as a language
//! server finds, or else those of its syntax. A check that fails or is slow says nothing, since the change stands.

use std::time::Duration;

use dshd_sdk::{
    Cx,
    api::fs::{CheckFile, Checker, Problem},
};
use tokio::time::{Instant, timeout_at};

use crate::{Config, syntax};

/// How many errors of a file are shown.
const SHOWN: usize = 10;

/// A file that is about to get new content.
pub struct Subject<'a> {
    /// Where it is now, and what it holds, unless it is new.
    pub old: Option<(&'a str, &'a [u8])>,
    pub path: &'a str,
    pub data: &'a [u8],
}

pub struct Check<'a> {
    cx: &'a Cx,
    time: Duration,
    /// Each with the checkers that may know it, and what they found before the change.
    subjects: Vec<(Subject<'a>, Baselines)>,
}

type Baselines = Vec<(String, Vec<Problem>)>;

impl<'a> Check<'a> {
    /// Call it before the files are written, since a language server may read them from the disk.
    pub async fn begin(cx: &'a Cx, config: &Config, all: Vec<Subject<'a>>) -> Self {
        let (time, mut subjects) = (Duration::from_millis(config.check_ms), Vec::new());
        let (deadline, checkers) =
            (Instant::now() + time, cx.contributions::<Checker>().await.unwrap_or_default());
        for subject in all.into_iter().filter(|_| !time.is_zero()) {
            let mut baselines = Vec::new();
            for checker in &checkers {
                let before = match subject.old {
                    Some((path, _)) => ask(cx, &checker.name, path, deadline).await,
                    None => Some(Vec::new()),
                };
                baselines.extend(before.map(|before| (checker.name.clone(), before)));
            }
            subjects.push((subject, baselines));
        }
        Self { cx, time, subjects }
    }

    /// The new errors, each as `PATH:LINE: MESSAGE`.
    pub async fn end(self) -> Vec<String> {
        let (deadline, mut errors) = (Instant::now() + self.time, Vec::new());
        for (Subject { old, path, data }, baselines) in self.subjects {
            let mut found: Option<Vec<Problem>> = None;
            for (checker, before) in baselines {
                if let Some(after) = ask(self.cx, &checker, path, deadline).await {
                    found.get_or_insert_default().extend(added(before, after));
                }
            }
            let found = match found {
                Some(found) => found,
                None => {
                    let syntax = syntax::introduced(self.cx, path, old.map(|(_, old)| old), data);
                    timeout_at(deadline + self.time, syntax).await.ok().flatten().into_iter().collect()
                }
            };
            errors.extend(
                found.iter().take(SHOWN).map(|Problem { line, message }| format!("{path}:{line}: {message}")),
            );
            errors.extend((found.len() > SHOWN).then(|| format!("{path}: and {} more", found.len() - SHOWN)));
        }
        errors
    }
}

/// A tool's text, with the errors after it.
pub fn with_errors(text: String, errors: &[String]) -> String {
    if errors.is_empty() {
        text
    } else {
        format!("{text}\nThe change is saved, and brought in errors:\n{}", errors.join("\n"))
    }
}

async fn ask(cx: &Cx, checker: &str, path: &str, deadline: Instant) -> Option<Vec<Problem>> {
    let call = async { cx.invoke::<Checker>(checker, &CheckFile { path: path.to_owned() }).await };
    let answer = timeout_at(deadline, call).await.ok()?;
    cx.warn_on_error("cannot check a file", answer.as_ref());
    answer.ok()?
}

/// Lines move in an edit, so an error is known by its message.
fn added(before: Vec<Problem>, mut after: Vec<Problem>) -> Vec<Problem> {
    for old in before {
        let same = after.iter().enumerate().filter(|(_, new)| new.message == old.message);
        if let Some((at, _)) = same.min_by_key(|(_, new)| new.line.abs_diff(old.line)) {
            after.remove(at);
        }
    }
    after
}
