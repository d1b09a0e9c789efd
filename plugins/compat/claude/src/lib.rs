//! Claude Code's files, in a project and in the home.
//!
//! `claude` only translates: files in, and ordinary entries and scope data out, with a word on each part.
//! `trust` asks it, and only where such files exist. `hooks` runs the hooks.

mod agents;
mod file;
pub mod flags;
mod hooks;
mod instructions;
mod mcp;
mod offer;
pub mod packages;
mod permissions;
mod report;
mod settings;
mod skills;
mod sources;
mod text;
mod tool_names;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::{
        log::Permission,
        setup::{Survey, Translation, Translator},
    },
    kernel::Initialize,
    wire,
};
pub use hooks::Hooks;
pub use skills::SkillTurn;

use crate::{report::Report, sources::Sources};

/// Each takes its own keys of the settings, and its own files.
#[rustfmt::skip]
const TRANSLATORS: &[fn(&Sources, &mut Report)] = &[
    hooks::translate,
    text::translate,
    instructions::translate,
    mcp::translate,
    skills::translate,
    agents::translate,
    permissions::translate_settings,
    packages::translate,
];

pub struct Claude {
    config: Arc<Config>,
    home: PathBuf,
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Config {
    /// Whether to follow the files in `~/.claude`. Left out, you are asked once.
    home: Option<bool>,
    /// What the hooks of `~/.claude` and of Claude Code's plugins run under. The default is the session's.
    #[schemars(extend("x-restriction" = "allows"))]
    hooks_permission: Option<Permission>,
}

impl Plugin for Claude {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        let paths = [
            ".claude",
            ".mcp.json",
            // With a `.claude` folder, any other letter case is found too.
            ".MCP.json",
            ".MCP.JSON",
            ".dshd/hooks.json",
            "~/.claude",
            "$CLAUDE_CONFIG_DIR",
            "$DSHD_HOME/packages",
        ];
        declare.contribute("claude", Translator { paths: paths.map(Into::into).into() }, Self::translate);
        declare.add(skills::declare);
        agents::declare(declare);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config: Arc::new(config), home: init.home })
    }
}

impl Claude {
    async fn translate(&self, cx: Cx, survey: Survey) -> Result<Translation> {
        let (config, home) = (self.config.clone(), self.home.clone());
        // Reading waits for a save that is under way.
        let work = move || {
            let follows = config.home == Some(true);
            let mut translation = translate(&config, &home, survey.clone(), follows);
            if config.home.is_none() && !survey.is_subagent {
                offer::add(&mut translation, &survey, || translate(&config, &home, survey.clone(), true));
            }
            translation
        };
        let mut translation = tokio::task::spawn_blocking(work).await?;
        packages::add_own_servers(&cx, &mut translation).await;
        Ok(translation)
    }
}

fn translate(config: &Arc<Config>, dshd_home: &Path, survey: Survey, follows_home: bool) -> Translation {
    let mut report = Report::default();
    let sources = Sources::read(config.clone(), dshd_home, survey, follows_home, &mut report);
    TRANSLATORS.iter().for_each(|translate| translate(&sources, &mut report));
    packages::hide_secrets(&sources, report.finish(&sources))
}
