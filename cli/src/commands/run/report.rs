//! How a run ended: its exit code, what standard error says of it, and the last line of `--json`.

use std::{
    env,
    io::{self, Write},
    process::{self, ExitCode},
    sync::{Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use dshd_budget::{Schema, is_approval, overrun};
use dshd_frontend::{
    terminal::{complain, one_line, say},
    view::plural,
};
use dshd_sdk::{
    Code, Context, Error, Json, Result,
    api::{
        tasks::{Goal, GoalStatus},
        terms::{Term, TermReached},
        usage::{ModelSpending, ReadUsage, RefusedCall, Spending},
    },
    client::Client,
};
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::{Run, output::OutputFile};
use crate::values::WRONG_FLAG;

const FAILED: u8 = 1;
const WRONG_FLAGS: u8 = 2;
pub const LIMIT: u8 = 3;

/// How much of a refused call's arguments is shown.
const ARGUMENT_CHARS: usize = 200;

/// How long a program that must exit now waits for its reader.
const LAST_WRITE: Duration = Duration::from_millis(200);

/// The last line of `--json` as far as it is known, until that is printed.
static OWED: Mutex<Option<Line>> = Mutex::new(None);

pub struct Report {
    /// Absent if it is not saved.
    pub session: Option<String>,
    pub spending: Spending,
    /// False if the events that the run has seen do not tell all of it.
    pub has_all_spending: bool,
    pub reached: Option<TermReached>,
    pub goal: Option<Goal>,
    answer: Option<String>,
    schema: Option<Value>,
    output: Option<OutputFile>,
    timeout: Option<Duration>,
    max_cost: Option<f64>,
    /// Why the work has passed `max_cost`, though it has its answer.
    overrun: Option<String>,
    is_strict: bool,
    is_saved: bool,
    shows_progress: bool,
}

/// The `data` of the line `run/result`. Every field is always there, so that a script need not test for it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    outcome: Outcome,
    exit_code: u8,
    reply: Option<String>,
    output: Option<Box<RawValue>>,
    error: Option<Error>,
    limit: Option<Term>,
    session: Option<String>,
    steps: u32,
    tokens: Tokens,
    cost: Option<f64>,
    models: Vec<ModelSpending>,
    refused: Vec<RefusedCall>,
    withheld: Vec<String>,
}

#[derive(Default, Serialize)]
struct Tokens {
    input: u64,
    cached: u64,
    output: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    Completed,
    /// It completed, and `--strict` does not accept that.
    Incomplete,
    Limit,
    Cancelled,
    #[default]
    Failed,
}

impl Report {
    pub fn new(flags: &Run) -> Self {
        *owed() = flags.json.then(Line::default);
        Self {
            session: None,
            spending: Spending::default(),
            has_all_spending: true,
            reached: None,
            goal: None,
            answer: None,
            schema: flags.limits.output_schema.clone(),
            output: flags.output.clone(),
            timeout: flags.limits.timeout,
            max_cost: flags.limits.max_cost,
            overrun: None,
            is_strict: flags.strict,
            is_saved: !flags.no_save,
            shows_progress: !flags.json && !flags.quiet,
        }
    }

    pub fn opened(&mut self, session: &str) {
        self.session = self.is_saved.then(|| session.to_owned());
        owed().iter_mut().for_each(|line| line.session.clone_from(&self.session));
    }

    pub fn has_schema(&self) -> bool {
        self.schema.is_some()
    }

    /// Gives the answer to print. It is checked here too, since a listener may have changed it after the daemon's check.
    pub fn accept(&mut self, mut answer: String) -> Result<String> {
        if let Some(schema) = &self.schema {
            let value = Schema::new(schema)?.read(&answer).map_err(Error::failed);
            answer = value.context("the answer does not fit the schema")?;
        }
        Ok(self.answer.insert(answer).clone())
    }

    pub fn cancelled(&self) -> Error {
        let remedy =
            self.session.as_ref().map(|id| format!("; go on with `--resume {id}`")).unwrap_or_default();
        Error::new(Code::CANCELLED, format!("the turn was cancelled{remedy}"))
    }

    pub async fn read_spending(&mut self, client: &Client, session: &str, from: u64, input: &str) {
        match client.call(ReadUsage { session: session.to_owned(), from, input: None }).await {
            Ok(spending) => {
                let reached = spending.reached.clone().filter(|reached| reached.input == input);
                (self.spending, self.has_all_spending) = (spending, true);
                self.reached = self.reached.take().or(reached);
            }
            Err(error) if !self.has_all_spending => {
                complain(format_args!("what subagents have spent and were refused is not known: {error}"));
            }
            Err(_) => {}
        }
    }

    /// Comes after the totals are known.
    pub async fn check_cost(&mut self, client: &Client, session: &str, from: u64, input: &str) {
        let Some(limit) = self.max_cost else { return };
        self.overrun = overrun(&self.spending, limit);
        // In a session with a past, the totals may have the work of other clients.
        let own = ReadUsage { session: session.to_owned(), from, input: Some(input.to_owned()) };
        if self.overrun.is_some()
            && from > 0
            && let Ok(spending) = client.call(own).await
        {
            self.overrun = overrun(&spending, limit);
        }
    }

    /// `stopped` is the exit code for what has ended the run early.
    pub fn conclude(mut self, mut outcome: Result<()>, stopped: Option<u8>) -> ExitCode {
        // A command can print any text, so only the names of real variables are passed on.
        self.spending.withheld.retain(|name| env::var_os(name).is_some());
        self.mention_spending();
        if let (Ok(()), None, Some(file), Some(answer)) =
            (&outcome, &self.reached, &self.output, &self.answer)
        {
            outcome = file.write(answer);
        }
        let (outcome, exit_code, limit, error) = self.judge(outcome, stopped);
        error.iter().for_each(complain);
        let Spending { steps, total, unpriced, models, refused, withheld, .. } = self.spending;
        let output = self.schema.and(self.answer.as_deref()).and_then(|text| serde_json::from_str(text).ok());
        let line = Line {
            outcome,
            exit_code,
            output,
            reply: self.answer,
            error,
            limit,
            session: self.session,
            steps,
            tokens: Tokens { input: total.input, cached: total.cached, output: total.output },
            cost: (unpriced == 0).then(|| total.cost.unwrap_or(0.0)),
            models,
            refused,
            withheld,
        };
        let is_owed = owed().take().is_some();
        if is_owed {
            say(line.text());
        }
        exit_code.into()
    }

    fn judge(&self, outcome: Result<()>, stopped: Option<u8>) -> (Outcome, u8, Option<Term>, Option<Error>) {
        let at_limit =
            |term, message: &str| (Outcome::Limit, LIMIT, Some(term), Some(Error::new(Code::LIMIT, message)));
        match (stopped, &self.reached, outcome) {
            (Some(code), _, outcome) if code != LIMIT => (Outcome::Cancelled, code, None, outcome.err()),
            (_, Some(TermReached { term: Term::OutputSchema, message, .. }), _) => {
                (Outcome::Failed, FAILED, None, Some(Error::failed(message)))
            }
            (_, Some(reached), _) => at_limit(reached.term, &reached.message),
            (Some(_), ..) => at_limit(
                Term::Timeout,
                &format!("the time limit of {:?} was reached", self.timeout.unwrap_or_default()),
            ),
            (.., Err(error)) => match error.code {
                WRONG_FLAG => (Outcome::Failed, WRONG_FLAGS, None, Some(Error::invalid(error))),
                Code::CANCELLED => (Outcome::Cancelled, FAILED, None, Some(error)),
                _ => (Outcome::Failed, FAILED, None, Some(error)),
            },
            (.., Ok(())) if let Some(message) = &self.overrun => at_limit(Term::MaxCost, message),
            (.., Ok(())) => match self.shortfall().filter(|_| self.is_strict) {
                Some(why) => {
                    (Outcome::Incomplete, LIMIT, None, Some(Error::failed(format!("--strict: {why}"))))
                }
                None => (Outcome::Completed, 0, None, None),
            },
        }
    }

    fn shortfall(&self) -> Option<String> {
        match (self.spending.refused.iter().filter(|call| is_approval(call)).count(), &self.goal) {
            (1, _) => Some("an approval was refused".to_owned()),
            (refused @ 2.., _) => Some(format!("{refused} approvals were refused")),
            (_, Some(goal)) if goal.status != GoalStatus::Complete => {
                Some(format!("the goal is not met: {}", one_line(&goal.objective)))
            }
            _ => (!self.has_all_spending)
                .then(|| "it is not known whether a subagent was refused an approval".to_owned()),
        }
    }

    fn mention_spending(&self) {
        let Spending { steps, total, subagents, refused, withheld, .. } = &self.spending;
        if *subagents > 0 && self.shows_progress {
            let cost = total.cost.map(|cost| format!(" · cost {cost:.4}")).unwrap_or_default();
            let (subagents, steps) =
                (plural(*subagents as usize, "subagent"), plural(*steps as usize, "step"));
            _ = writeln!(io::stderr(), "In all, with {subagents}: {steps}{cost}");
        }
        for RefusedCall { session, tool, arguments, reason, .. } in refused {
            let is_subagent = self.session.as_ref().is_some_and(|own| own != session);
            let by = if is_subagent { format!(" in subagent {session}") } else { String::new() };
            let arguments = console::truncate_str(&one_line(arguments), ARGUMENT_CHARS, "…").into_owned();
            complain(format_args!("refused{by}: {tool} {arguments}: {}", one_line(reason)));
        }
        for name in withheld {
            complain(format_args!(
                "a command may have needed {name}, which is withheld as a secret; `--allow '${name}'` passes it on"
            ));
        }
    }
}

impl Line {
    fn text(&self) -> String {
        // Not through a `Value`, which would round the long numbers of `output`.
        let (time, data) = (jiff::Timestamp::now().as_millisecond(), Json::of(self));
        format!(r#"{{"type":"run/result","time":{time},"data":{}}}"#, data.text())
    }
}

fn owed() -> std::sync::MutexGuard<'static, Option<Line>> {
    OWED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the program without waiting for the work, whose totals are then missing from the line.
pub fn exit_now(exit_code: u8) -> ! {
    let line = owed().take();
    if let Some(line) = line {
        let (outcome, limit) = if exit_code == LIMIT {
            (Outcome::Limit, Some(Term::Timeout))
        } else {
            (Outcome::Cancelled, None)
        };
        let error = Some(Error::new(Code::CANCELLED, "the run did not wait for its work to end"));
        let (line, (done, is_done)) = (Line { outcome, exit_code, error, limit, ..line }, mpsc::channel());
        // The main thread may be blocked in a write, and hold the lock of standard output.
        thread::spawn(move || done.send(writeln!(io::stdout(), "{}", line.text()).is_ok()));
        _ = is_done.recv_timeout(LAST_WRITE);
    }
    process::exit(exit_code.into())
}

/// Exits as clap does. A `dshd run --json` still gets its last line.
pub fn refuse_flags(error: &clap::Error) -> ! {
    let words = env::args_os().take_while(|word| word != "--");
    if error.use_stderr() && words.skip_while(|word| word != "run").any(|word| word == "--json") {
        let text = error.render().to_string();
        let cause = text.split("\n\nUsage:").next().and_then(|text| text.split("\n\nFor more").next());
        let cause = Error::invalid(one_line(cause.unwrap_or_default().trim_start_matches("error: ")));
        say(Line { exit_code: WRONG_FLAGS, error: Some(cause), cost: Some(0.0), ..Line::default() }.text());
    }
    error.exit()
}
