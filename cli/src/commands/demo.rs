//! `dshd demo`.

use std::{
    fs,
    io::{self, IsTerminal},
    process::{Command, ExitCode},
};

use dshd_frontend::view::{
    Screen,
    text::{ACCENT, BOLD, GOOD, Line, NOTICE},
};
use dshd_sdk::{
    Context, Error, Result,
    api::content::Block,
    client::{Client, Launch},
    home::Home,
};

use super::run::Run;
use crate::{choice::Choice, options::Options};

const TASK: &str = include_str!("../../../plugins/demo/task.txt").trim_ascii_end();
const REPLIES: &str = include_str!("../../../plugins/demo/replies.toml");
const PROJECT: [(&str, &str); 2] = [
    ("leap.sh", include_str!("../../../plugins/demo/leap.sh")),
    ("test.sh", include_str!("../../../plugins/demo/test.sh")),
];

/// See a failing test fixed by a scripted model and the real tools, with no key and no network
///
/// It works in a scratch project and a scratch home, and removes both.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd demo")]
pub struct Demo {}

impl Demo {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let scratch = tempfile::Builder::new().prefix("dshd-demo-").tempdir().context("a scratch folder")?;
        let (project, script) = (scratch.path().join("project"), scratch.path().join("replies.toml"));
        fs::create_dir(&project)?;
        PROJECT.iter().try_for_each(|(name, text)| fs::write(project.join(name), text))?;
        let pace = if io::stderr().is_terminal() { 35 } else { 0 };
        fs::write(&script, format!("pace_ms = {pace}\n{REPLIES}"))?;

        let mut screen = Screen::stderr();
        let mut say = |mark, text, style| {
            screen.print(&[Line::new(mark, ACCENT).hanging().with(text, style), Line::default()]);
        };
        say(
            "",
            "The model is scripted: its replies come from a file. The daemon, the plugins and the tools are real.",
            NOTICE,
        );
        say("› ", TASK, BOLD);

        let launch = Launch { home: Home::at(scratch.path().join("home"))?, ..options.launch()? };
        std::env::set_current_dir(&project)?;
        let choice = Choice { model: Some(format!("scripted/{}", script.display())), ..Choice::default() };
        let client = Client::private(launch).await?;
        let outcome = Run { choice, ..Run::default() }.perform(&client, vec![Block::text(TASK)]).await;
        client.close().await;
        if !outcome.as_ref().is_ok_and(|code| *code == ExitCode::SUCCESS) {
            return outcome;
        }

        // The scripted model reports success whatever happened, so run the test here.
        if !Command::new("sh").arg("test.sh").output()?.status.success() {
            return Err(Error::failed("the test still fails; `dshd doctor` may show why"));
        }
        say("", "The test passes now. For a real model, set DEEPSEEK_API_KEY and try `dshd run TASK`.", GOOD);
        outcome
    }
}
