//! Lets the agent extend itself: it inspects the runtime, tries plugins in its own session, and writes
//! presets. What it writes is untrusted, and nothing outlasts the session unless the user agrees.

mod inspect;
mod trials;

use std::{fs, path::Path};

use dshd_sdk::{
    Context, Cx, Declare, Error, Plugin, Result,
    api::{
        approval::{Ask, Choice, Exhibit, ExhibitFormat, Question},
        skills::Skill,
        tools::DENIED,
    },
    home::Home,
    kernel::{ConfigReload, Initialize, Level, PresetCheck, PresetList},
    tool, wire,
};

pub struct Creator {
    config: Config,
    home: Home,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Patterns for the methods that the agent's plugins may call. Those that write or run something
    /// take a `permission` on trust, so granting one lets a plugin out of the sandbox.
    #[schemars(extend("x-restriction" = "allows"))]
    grants: Vec<String>,
    /// Patterns for the keys of the scope's data that they may read. `env` and `plugins` hold secrets.
    #[schemars(extend("x-restriction" = "allows"))]
    data: Vec<String>,
    /// Patterns for the events that they may listen to.
    #[schemars(extend("x-restriction" = "allows"))]
    events: Vec<String>,
    /// Patterns for the points that they may contribute to. `models` and `catalogs` are sent keys.
    #[schemars(extend("x-restriction" = "allows"))]
    points: Vec<String>,
    /// How many plugins one session may try at a time.
    max_plugins: usize,
    /// How many of a plugin's last log lines the agent is shown.
    log_lines: usize,
}

impl Default for Config {
    fn default() -> Self {
        let list = |names: &str| names.split(' ').map(String::from).collect();
        Self {
            grants: list("scope/data fs.stat fs.list fs.read fs.lines fs.glob fs.grep"),
            data: list("session cwd permission preset remote ancestors"),
            events: list(
                "agent/* commands/* llm/stream session/deleted scope/closed entry/deactivated \
                tools/pre-execute tools/starting tools/execute tools/post-execute tools/file-used tools/spill",
            ),
            points: list("tools prompt commands skills searchers panels cards"),
            max_plugins: 8,
            log_lines: 20,
        }
    }
}

impl Plugin for Creator {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["approval", "sandbox"]);
        declare.add(Self::inspect_runtime).add(Self::write_preset);
        declare.add(Self::try_plugin).add(Self::remove_plugin).add(Self::keep_plugin);
        declare.add(Self::confine_afresh).add(Self::forget_trials);
        let description =
            "How to write a plugin or a preset for dshd. Load it before try_plugin or write_preset.";
        declare.offer(
            "extend-dshd",
            Skill { description: description.into(), text: include_str!("skill.md").into() },
        );
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, home: Home::at(init.home)? })
    }
}

impl Creator {
    /// Check a preset, and ask the user to save it.
    #[tool(category = "plugins", timeout_ms = 0)]
    async fn write_preset(&self, cx: Cx, name: String, toml: String) -> Result<String> {
        check_name(&name)?;
        cx.call(PresetCheck { name: name.clone(), text: toml.clone() })
            .await
            .context("the preset was not saved")?;
        let question = match cx.call(PresetList {}).await?.iter().any(|preset| preset.name == name) {
            true => format!("Change the preset `{name}`, for every session that uses it?"),
            false => format!("Save the preset `{name}`?"),
        };
        let installed =
            install(&cx, &question, &self.home.join(format!("presets/{name}.toml")), &toml).await?;
        reload(&cx).await;
        Ok(format!("{installed} Use it with `--preset {name}`."))
    }
}

/// Writes a file where the daemon loads it, if the user agrees to the very text that is written.
async fn install(cx: &Cx, question: &str, path: &Path, text: &str) -> Result<String> {
    let replaces = if path.exists() { " It replaces the file that is there." } else { "" };
    let question = Question {
        title: format!("{question} It goes to {}.{replaces}", path.display()),
        exhibits: vec![Exhibit { format: ExhibitFormat::Code, text: text.to_owned() }],
        choices: vec![Choice::new("install", "Install"), Choice::new("no", "No").with_note()],
        ..Question::default()
    };
    let answer = cx.call(Ask { question }).await.context("nothing was installed")?;
    if !answer.is("install") {
        let note = answer.text.map(|note| format!(": {note}")).unwrap_or_default();
        return Err(Error::new(DENIED, format!("the user declined, so nothing was installed{note}")));
    }
    write(path, text)?;
    Ok(format!("Installed as {}.", path.display()))
}

/// The daemon never sees half of the file.
fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| dshd_sdk::saved::replace(path, text, 0o666)).context(path.display())
}

/// A daemon that watches no files needs to be told. An error in the user's own config does not fail the tool.
async fn reload(cx: &Cx) {
    if let Err(error) = cx.call(ConfigReload {}).await {
        cx.log(Level::Warn, format!("the config was not reloaded: {error}"));
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.is_empty() || name.len() > 64 || !name.chars().all(is_plain) {
        return Err(Error::invalid("a name is 1 to 64 letters, digits, `-` or `_`"));
    }
    Ok(())
}
