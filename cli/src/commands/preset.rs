//! `dshd preset`.

use std::{fs, io::Write, process::ExitCode};

use dshd_daemon::{
    Role, Setup,
    config::{self, PresetFile},
};
use dshd_frontend::terminal::{complain, say, say_json, table};
use dshd_sdk::{
    Code, Connection, Context, Error, Result,
    api::{sessions::new_key, tools},
    did_you_mean,
    kernel::{ConfigReload, ScopeClose, ScopeOpen, ScopeSettle},
};
use serde_json::json;

use crate::options::Options;

const TEMPLATE: &str = r#"
# Take tools away. Under [allow], name the only ones to keep.
# [hide]
# tools = ["web_*", "subagent*"]

# Add to the prompt. With `identity` in place of `text`, replace its first section.
# [plugins.persona]
# config.text = "Answer in French."

# Run a plugin for this preset's sessions alone.
# [plugins.words]
# path = "~/src/words"
"#;

/// Show and make presets: the sets of tools and prompts that sessions run with
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd preset list
  dshd preset new reviewer && dshd run --preset reviewer 'review the last commit'")]
pub struct Preset {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the presets, and what is wrong with any
    #[command(after_help = "Examples:
  dshd preset list --json | jq -r '.[].name'")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a preset's config, with the file that each value came from, and its tools
    #[command(after_help = "Examples:
  dshd preset show minimal")]
    Show { name: String },
    /// Write a preset for you to edit, and print its path
    #[command(after_help = "Examples:
  dshd preset new reviewer
  dshd preset new tiny --from minimal")]
    New {
        name: String,
        /// The preset that it extends [default: the shipped one of that name, or standard]
        #[arg(long, value_name = "NAME")]
        from: Option<String>,
    },
}

impl Preset {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let setup = options.setup(Role::Service)?;
        let presets = config::presets(&setup)?;
        match self.command {
            Command::List { json } => {
                list(presets, json)?;
                super::config::report_skipped(&setup, "presets");
            }
            Command::Show { name } => return show(options, find(&presets, &name)?).await,
            Command::New { name, from } => {
                let default = find(&presets, &name).map_or("standard", |same| &same.name);
                create(&setup, &name, find(&presets, from.as_deref().unwrap_or(default))?)?;
                // The next command may use it before the watcher has seen it. A reload that is refused for
                // another file does not undo the new preset.
                if let Some(daemon) = options.running().await? {
                    _ = daemon.call(ConfigReload {}).await;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn find<'a>(presets: &'a [PresetFile], name: &str) -> Result<&'a PresetFile> {
    presets.iter().find(|preset| preset.name == name).ok_or_else(|| {
        let hint = Some(did_you_mean(name, presets.iter().map(|preset| &preset.name)))
            .filter(|hint| !hint.is_empty());
        let hint = hint.as_deref().unwrap_or("; see `dshd preset list`");
        Error::new(Code::NOT_FOUND, format!("there is no preset `{name}`{hint}"))
    })
}

fn list(presets: Vec<PresetFile>, json: bool) -> Result<()> {
    if json {
        let row = |PresetFile { name, description, problems, .. }| json!({ "name": name, "description": description, "problems": problems });
        return say_json(&presets.into_iter().map(row).collect::<Vec<_>>());
    }
    table(
        ["NAME", "DESCRIPTION"],
        presets.iter().map(|preset| [preset.name.clone(), preset.description.clone()]),
    );
    presets.iter().for_each(report);
    Ok(())
}

async fn show(options: &Options, preset: &PresetFile) -> Result<ExitCode> {
    say(preset.merged.trim_end());
    if !preset.problems.is_empty() {
        report(preset);
        return Ok(ExitCode::FAILURE);
    }
    let names = options.with_daemon(async |daemon| tools_of(daemon, &preset.name).await).await?;
    say(format_args!("\n# Tools: {}", names.join(", ")));
    Ok(ExitCode::SUCCESS)
}

fn report(preset: &PresetFile) {
    preset.problems.iter().for_each(|problem| complain(format_args!("preset `{}`: {problem}", preset.name)));
}

/// Plugins may add tools as they start, so this asks in a scope of the preset.
async fn tools_of(daemon: &Connection, preset: &str) -> Result<Vec<String>> {
    let name = format!("show:{}", new_key());
    daemon
        .call(ScopeOpen { name: name.clone(), preset: Some(preset.to_owned()), ..ScopeOpen::default() })
        .await?;
    let scope = daemon.within(&name);
    let listed = scope.call(ScopeSettle::default()).await.and(scope.call(tools::List::default()).await);
    daemon.call(ScopeClose { name }).await?;
    Ok(listed?.into_iter().map(|tool| tool.schema.name).collect())
}

fn create(setup: &Setup, name: &str, from: &PresetFile) -> Result<()> {
    if !dshd_daemon::is_name(name) {
        return Err(Error::invalid(format!(
            "`{name}` cannot be a preset's name; use letters, digits, `-` and `_`"
        )));
    }
    let folder = setup.home.join("presets");
    let path = folder.join(format!("{name}.toml"));
    if path.exists() {
        return Err(Error::new(
            Code::CONFLICT,
            format!("{} exists; edit it, or choose another name", path.display()),
        ));
    }
    let text = format!("description = \"Based on {0}\"\nextends = \"{0}\"\n{TEMPLATE}", from.name);
    fs::create_dir_all(folder)
        .and_then(|()| fs::File::create_new(&path)?.write_all(text.as_bytes()))
        .context(format_args!("cannot write {}", path.display()))?;
    say(path.display());
    Ok(())
}
