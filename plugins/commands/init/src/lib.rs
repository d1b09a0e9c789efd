//! `/init`: a prompt that has the agent draft the project's instructions, or improve those that it has.

use dshd_sdk::{
    Cx, Declare, NoConfig, Plugin, Result,
    api::{
        commands::{Command, CommandLine, CommandOutcome},
        fs::Locate,
    },
    kernel::Initialize,
};

/// The files that `instructions` reads, the preferred one first.
const FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];

const GUIDANCE: &str = "\
Every coding agent in this project gets that file at the start of each session, so each line has a cost.

First look at the project: its README, build and package files, CI config, a few sources and tests, the latest \
commits, and rules for other tools such as .cursor/rules or .github/copilot-instructions.md.

The file should hold what a capable newcomer would get wrong, or would take long to find:
- the exact commands to build, to format, to lint, to run all tests and to run one
- how the parts fit together, where the names of the folders do not tell
- conventions that differ from the usual ones of the language, those of commits too
- traps, such as generated files, needed services, and what must not be touched

Write only what you have seen in the project. Leave out general advice, lists of files, and secrets. Keep it \
under about 60 lines, in the language of the project's own docs. If the directory holds no project yet, say so \
and write nothing. Change no other file, and do not commit. End with a few lines on what you wrote, and on what you could not check.";

pub struct Init;

impl Plugin for Init {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().optional(&["fs"]);
        let command = Command::new().with_description("Draft an AGENTS.md, or improve the one that exists");
        let command = command.with_usage("[WISHES]".to_owned()).with_waits_for_turn(true);
        declare
            .contribute("init", command.with_is_replaceable(true), async |_, cx, line| init(&cx, line).await);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

async fn init(cx: &Cx, CommandLine { arguments, .. }: CommandLine) -> Result<CommandOutcome> {
    let places = cx.call(Locate { paths: FILES.map(Into::into).into() }).await?;
    let present: Vec<_> = FILES
        .into_iter()
        .zip(places)
        .filter(|(_, place)| place.kind.is_some())
        .map(|(name, _)| name)
        .collect();
    let mut prompt = match present.split_first() {
        None => {
            "Write an AGENTS.md in the working directory. If a directory above has one, do not repeat it."
                .to_owned()
        }
        Some((first, others)) => {
            let others: String =
                others.iter().map(|other| format!(" Read {other} too, and do not repeat it.")).collect();
            format!(
                "Improve the {first} in the working directory. It is the user's: read it first, and then make small \
                edits. Do not replace it or start a second file. Keep each rule and its wording, even if the file is \
                long; add what is missing, and correct only what the project shows to be wrong.{others}"
            )
        }
    };
    prompt += &format!("\n\n{GUIDANCE}");
    if !arguments.is_empty() {
        prompt += &format!("\n\nThese wishes of the user come before all of the above: {arguments}");
    }
    Ok(CommandOutcome { prompt: Some(prompt), ..CommandOutcome::default() })
}
