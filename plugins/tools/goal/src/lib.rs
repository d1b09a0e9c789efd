//! Goals: the agent is sent back to an objective until it is met, or the rounds have run out.
//!
//! The goal is the last `goal/changed` in the log that no rewind has taken back. While it is active,
//! [`GoalDriver`] is an entry of the session's own, so a session without one pays nothing.

mod driver;

pub use driver::GoalDriver;
use dshd_sdk::{
    Code, Cx, Declare, Error, Fold, Handlers, Plugin, Result, Rewindable, Shown,
    api::{
        agents::{Configure, SessionData},
        commands::{Command, CommandLine, CommandOutcome},
        log::{HistoryRewound, Outcome, Settings, TurnEnd},
        sessions::Append,
        tasks::{Goal, GoalStatus},
    },
    kernel::{EntryConfig, Initialize},
    tool, wire,
};

const DRIVER: &str = "goal-driver";

pub struct Goals {
    config: Config,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The rounds of a goal that names no number.
    #[schemars(range(min = 1))]
    rounds: u32,
    /// The most that the model may ask for.
    #[schemars(range(min = 1))]
    max_rounds: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { rounds: 20, max_rounds: 200 }
    }
}

#[wire]
#[derive(Copy)]
enum Action {
    Edit,
    Pause,
    Resume,
    Complete,
    Blocked,
}

impl Plugin for Goals {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().inject(&["agents", "sessions"]);
        declare.add(Self::create_goal).add(get_goal).add(Self::update_goal);
        let description = "Have the agent work until an objective is met".to_owned();
        let usage = Some("[OBJECTIVE | pause | resume | done]".to_owned());
        declare.contribute("goal", Command { description, usage, ..Command::default() }, Self::command);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }
}

impl Goals {
    /// If the user asks for it, set a goal that you are sent back to until it is complete.
    #[tool(category = "goals", error = Code::CONFLICT)]
    async fn create_goal(
        &self,
        cx: Cx,
        objective: String,
        max_goal_rounds: Option<u32>,
    ) -> Result<Shown<Goal>> {
        if let Some(goal) = current(&cx).await?.filter(|goal| goal.status == GoalStatus::Active) {
            let message = format!("edit or complete the goal that is set. {}", describe(&goal));
            return Err(Error::new(Code::CONFLICT, message));
        }
        save(&cx, self.new_goal(objective, max_goal_rounds)).await.map(shown)
    }

    /// Change the goal; `edit` takes `objective`.
    #[tool(category = "goals", error = Code::NOT_FOUND)]
    async fn update_goal(
        &self,
        cx: Cx,
        action: Action,
        objective: Option<String>,
        max_goal_rounds: Option<u32>,
    ) -> Result<Shown<Goal>> {
        let mut goal = changed(&cx, action).await?;
        if action == Action::Edit {
            if objective.is_none() && max_goal_rounds.is_none() {
                return Err(Error::invalid("`edit` needs `objective` or `max_goal_rounds`"));
            }
            goal.objective = objective.unwrap_or(goal.objective);
            goal.max_rounds = self.bounded(max_goal_rounds).unwrap_or(goal.max_rounds);
        }
        save(&cx, goal).await.map(shown)
    }

    async fn command(&self, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
        let goal = match line.arguments.to_lowercase().as_str() {
            "" => return Ok(CommandOutcome::text(describe_any(current(&cx).await?.as_ref()))),
            "pause" | "stop" | "off" => changed(&cx, Action::Pause).await?,
            "resume" => changed(&cx, Action::Resume).await?,
            "done" | "complete" | "clear" => changed(&cx, Action::Complete).await?,
            _ => self.new_goal(line.arguments, None),
        };
        let goal = save(&cx, goal).await?;
        let prompt = (goal.status == GoalStatus::Active).then(|| goal.objective.clone());
        Ok(CommandOutcome { prompt, ..CommandOutcome::text(describe(&goal)) })
    }

    fn new_goal(&self, objective: String, rounds: Option<u32>) -> Goal {
        let max_rounds = self.bounded(rounds).unwrap_or(self.config.rounds);
        Goal { objective, status: GoalStatus::Active, rounds: 0, max_rounds }
    }

    fn bounded(&self, rounds: Option<u32>) -> Option<u32> {
        rounds.filter(|rounds| *rounds > 0).map(|rounds| rounds.min(self.config.max_rounds))
    }
}

/// Show the goal.
#[tool(read_only, category = "goals")]
async fn get_goal(cx: Cx) -> Result<Shown<Option<Goal>>> {
    let goal = current(&cx).await?;
    let text = describe_any(goal.as_ref());
    Ok(Shown::new(goal, text))
}

async fn current(cx: &Cx) -> Result<Option<Goal>> {
    Ok(last_change(cx).await?.map(Change::into_goal))
}

/// The last `goal/changed` of a log.
#[derive(Clone)]
struct Change {
    goal: Goal,
    key: Option<String>,
    /// The goal was active, and a turn has been cancelled since, or a rewind has brought it back. That pauses
    /// it, also if the pause is not logged yet.
    is_cancelled: bool,
}

impl Change {
    fn into_goal(self) -> Goal {
        Goal { status: if self.is_cancelled { GoalStatus::Paused } else { self.goal.status }, ..self.goal }
    }
}

async fn last_change(cx: &Cx) -> Result<Option<Change>> {
    let SessionData { session, .. } = cx.scope_data().await?;
    Ok(cx.fold::<LastChange>(&session).await?.0.get().cloned())
}

#[derive(Clone, Default)]
struct LastChange(Rewindable<Change>);

impl Fold for LastChange {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(last), goal: Goal, event| {
            last.set(event.seq, Change { goal, key: event.key.clone(), is_cancelled: false });
        });
        on.event(|last, end: TurnEnd, event| {
            if end.outcome == Outcome::Cancelled {
                last.pause(event.seq);
            }
        });
        on.event(|last, HistoryRewound { position }, event| {
            last.0.rewind(event.seq, position);
            last.pause(event.seq);
        });
    }
}

impl LastChange {
    fn pause(&mut self, seq: u64) {
        if let Some(active) = self.0.get().filter(|last| last.goal.status == GoalStatus::Active).cloned() {
            self.0.set(seq, Change { is_cancelled: true, ..active });
        }
    }
}

/// The goal with the status that an action gives it.
async fn changed(cx: &Cx, action: Action) -> Result<Goal> {
    let goal =
        current(cx).await?.filter(|goal| goal.status != GoalStatus::Complete || action == Action::Complete);
    let goal = goal.ok_or_else(|| Error::new(Code::NOT_FOUND, "there is no unfinished goal"))?;
    let (status, rounds) = match (action, goal.status) {
        (Action::Edit, status) | (Action::Pause, status @ GoalStatus::OutOfRounds) => (status, goal.rounds),
        (Action::Pause, _) => (GoalStatus::Paused, goal.rounds),
        // Only a goal whose turn has ended gets new rounds, or the model could keep one going for ever.
        (Action::Resume, GoalStatus::OutOfRounds) => (GoalStatus::Active, 0),
        (Action::Resume, _) => (GoalStatus::Active, goal.rounds),
        (Action::Complete, _) => (GoalStatus::Complete, goal.rounds),
        (Action::Blocked, _) => (GoalStatus::Blocked, goal.rounds),
    };
    Ok(Goal { status, rounds, ..goal })
}

/// The driver comes before the goal and goes after it, so no crash leaves an active goal without one.
async fn save(cx: &Cx, goal: Goal) -> Result<Goal> {
    if goal.objective.trim().is_empty() {
        return Err(Error::invalid("the objective is empty"));
    }
    let SessionData { session, .. } = cx.scope_data().await?;
    let drive = |is_on: bool| {
        let entry = EntryConfig { disabled: !is_on, ..EntryConfig::default() };
        let settings = Settings { plugins: [(DRIVER.to_owned(), entry)].into(), ..Settings::default() };
        cx.call(Configure { session: session.clone(), settings })
    };
    if goal.status == GoalStatus::Active {
        drive(true).await?;
    }
    cx.call(Append::new(&session, [goal.clone()]).synced()).await?;
    if goal.status != GoalStatus::Active {
        drive(false).await?;
    }
    Ok(goal)
}

fn shown(goal: Goal) -> Shown<Goal> {
    let text = describe(&goal);
    Shown::new(goal, text)
}

fn describe_any(goal: Option<&Goal>) -> String {
    goal.map_or_else(|| "There is no goal.".to_owned(), describe)
}

fn describe(Goal { objective, status, rounds, max_rounds }: &Goal) -> String {
    let status = match status {
        GoalStatus::Active => "active",
        GoalStatus::Paused => "paused",
        GoalStatus::Complete => "complete",
        GoalStatus::Blocked => "blocked",
        GoalStatus::OutOfRounds => "unfinished",
    };
    format!("The goal is {status}, with {rounds} of {max_rounds} rounds used: {objective}")
}
