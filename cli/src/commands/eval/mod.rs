//! `dshd eval`.

mod agent;
mod report;
mod runner;
mod task;
mod workspace;

use std::{
    fs,
    num::NonZero,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use dshd_frontend::terminal::{Signals, complain};
use dshd_sdk::{
    Context, Error, Result,
    api::llm::Resolve,
    client::{Client, environment},
    did_you_mean,
    home::Home,
    kernel::{ConfigGet, PresetList, ScopeSettle},
};
use serde_json::json;

use self::{
    agent::Agent,
    report::Report,
    runner::{Planned, Runner},
    task::Task,
};
use crate::{entries::Faults, options::Options};

/// Run a folder of tasks with given models and presets, and count how many are solved
///
/// A task is a folder with a `task.toml`, which has a `prompt` and a `check`, and with the project in `files`.
/// Each run has a scratch copy of those files, in the sandbox.
///
/// It exits with 0 if enough runs were solved, with 3 if too few were, and with 1 if a run could not be judged,
/// as when the provider is down.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd eval tasks
  dshd eval tasks --preset standard --preset small --repeat 3
  dshd eval tasks --only git --json --require 80
  dshd eval tasks --verify")]
pub struct Eval {
    /// A task's folder, or a folder of tasks
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
    /// A model to run each task with; may be repeated
    #[arg(long = "model", short, value_name = "MODEL")]
    models: Vec<String>,
    /// A preset to run each task with; may be repeated
    #[arg(long = "preset", value_name = "NAME")]
    presets: Vec<String>,
    /// How hard the model thinks, such as off, low or high
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// Run only the tasks whose names have this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// How often to run each task
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZero<u16>,
    /// How many runs go on at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZero<usize>,
    /// The most steps in a turn
    #[arg(long, value_name = "N", default_value = "50")]
    max_steps: NonZero<u32>,
    /// The agent's time for one run, such as 90s or 10m
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    timeout: Duration,
    /// The time for a task's setup, check or solution
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    check_timeout: Duration,
    /// The share of its runs that each model and preset must solve, for exit code 0
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = clap::value_parser!(u8).range(..=100))]
    require: u8,
    /// A new folder for the results, and the failures' sessions and files [default: in ~/.dshd/evals]
    #[arg(long, short, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: Option<PathBuf>,
    /// Keep the sessions and files of solved runs too
    #[arg(long)]
    keep: bool,
    /// Use no model: test that each check fails at first, and passes after the task's `solution`
    #[arg(long, conflicts_with_all = ["models", "presets", "effort"])]
    verify: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

impl Eval {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let tasks = task::load(&self.dir, &self.only)?;
        let mut signals = Signals::listen()?;
        let mut launch = options.launch()?;
        let scratch = tempfile::Builder::new().prefix("dshd-eval-").tempdir().context("a scratch folder")?;
        let root = scratch.path().canonicalize()?;
        // The whole repository would be the agent's workspace.
        if let Some(tree) = root.ancestors().find(|dir| dir.join(".git").exists()) {
            let remedy = "set TMPDIR to a folder outside it";
            return Err(Error::invalid(format!(
                "the temp directory is in the repository {}; {remedy}",
                tree.display()
            )));
        }
        let output = self.make_output(&launch.home)?;
        let outcome = async {
            let mut hidden = task::sources(&self.dir, &tasks)?;
            hidden.extend([root.clone(), output.clone()]);
            let patch = root.join("eval.toml");
            fs::write(&patch, self.patch(&hidden)?).context(patch.display())?;
            launch.patches.push(patch);
            // Never the service, whose config does not hide the checks.
            let client = Client::private(launch).await?;
            let outcome = self.perform(&client, &tasks, &root, &output, &mut signals).await;
            client.close().await;
            outcome
        };
        let outcome = outcome.await;
        // This removes it only if nothing has run.
        _ = fs::remove_dir(&output);
        outcome
    }

    async fn perform(
        &self,
        client: &Client,
        tasks: &[Task],
        scratch: &Path,
        output: &Path,
        signals: &mut Signals,
    ) -> Result<ExitCode> {
        let agents = tokio::select! {
            agents = self.agents(client) => agents?,
            code = signals.next() => return Ok(code.into()),
        };
        // One agent after the other, so that a local server keeps its model loaded and its prompt cached.
        let mut plan = Vec::new();
        for agent in &agents {
            for repeat in 1..=self.repeat.get() {
                plan.extend(tasks.iter().map(|task| Planned { task, agent: agent.as_ref(), repeat }));
            }
        }
        let (runs, signal) = Runner::new(self, client, scratch, output, plan).run_all(signals).await;
        let report = Report::new(runs, output);
        if let Err(error) = report.save() {
            complain(error);
        }
        report.print(self.json)?;
        Ok(signal.unwrap_or_else(|| report.exit_code(self.require)).into())
    }

    /// Each model with each preset, or for `--verify` a single `None`. A wrong name fails here, before any cost.
    async fn agents(&self, client: &Client) -> Result<Vec<Option<Agent>>> {
        let daemon = client.connection().await?;
        daemon.call(ScopeSettle::default()).await?;
        Faults::find(&daemon, None).await.mention();
        if self.verify {
            return Ok(vec![None]);
        }
        let mut presets = self.presets.clone();
        if presets.is_empty() {
            let set = daemon.call(ConfigGet { key: "plugins.agents.config.preset".into() }).await;
            presets.push(set.unwrap_or_default().as_str().unwrap_or("standard").to_owned());
        }
        let known: Vec<_> = daemon.call(PresetList {}).await?.into_iter().map(|preset| preset.name).collect();
        if let Some(name) = presets.iter().find(|name| !known.contains(name)) {
            let hint = did_you_mean(name, &known);
            return Err(Error::invalid(format!("`dshd preset list` has no preset `{name}`{hint}")));
        }
        let default = self.models.is_empty().then_some(None);
        let mut agents = Vec::new();
        for model in self.models.iter().cloned().map(Some).chain(default) {
            let model = daemon.call(Resolve { model, env: Some(environment()) }).await?.name;
            for preset in &presets {
                let agent = Some(Agent { model: model.clone(), preset: preset.clone() });
                if !agents.contains(&agent) {
                    agents.push(agent);
                }
            }
        }
        Ok(agents)
    }

    fn make_output(&self, home: &Home) -> Result<PathBuf> {
        let Some(output) = &self.output else {
            // In the home, where no later run's agent can read it.
            let all = home.join("evals");
            fs::create_dir_all(&all).context(all.display())?;
            let prefix = jiff::ZonedDateTime::now().strftime("%Y-%m-%d-%H%M-").to_string();
            let made = tempfile::Builder::new().prefix(&prefix).tempdir_in(&all).context(all.display())?;
            return Ok(made.keep().canonicalize()?);
        };
        fs::create_dir_all(output).context(output.display())?;
        if fs::read_dir(output).context(output.display())?.next().is_some() {
            return Err(Error::invalid(format!(
                "{} is not empty; give `--output` a new folder",
                output.display()
            )));
        }
        Ok(output.canonicalize()?)
    }

    /// What the daemon lays over the user's config.
    fn patch(&self, hidden: &[PathBuf]) -> Result<String> {
        // Config would read such a path as a pattern or a reference.
        let is_plain = |path: &str| !path.contains(['*', '?']) && !path.contains("${");
        if let Some(path) = hidden.iter().find(|path| !path.to_str().is_some_and(is_plain)) {
            let remedy = "use a path in UTF-8 without `*`, `?` and `${`";
            return Err(Error::invalid(format!("the sandbox cannot hide {}; {remedy}", path.display())));
        }
        let off = json!({ "disabled": true });
        // The user's `allow` rules would grant these with no question. The second is a list that has an item.
        let deny = [("sandbox_permissions", "full"), ("sandbox_allow", "*\"*")].map(|(name, pattern)| {
            json!({ "tool": "*", "arguments": { name: pattern }, "reason": "an evaluation stays in its sandbox" })
        });
        let plugins = json!({
            "eval-rules": { "use": "rules", "config": { "deny": deny } },
            // Another model's work must not count for the one that was named.
            "llm": { "config": { "fallback": [] } },
            "sandbox": { "config": { "hidden": hidden } },
            "loop-guard": { "disabled": false, "config": { "max_steps": self.max_steps } },
            // A title costs a request, nobody rewinds a run, and notes would pass from one run to the next.
            "titles": off, "rewind": off, "notes": off,
        });
        toml::to_string(&json!({ "plugins": plugins })).map_err(Error::failed)
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|time| Duration::try_from(time).ok());
    parsed.filter(|time| time.as_millis() > 0).ok_or("expected a time with its unit, such as 90s, 10m or 1h")
}
