//! The slash command `/rewind`.

use dshd_sdk::{
    Cx, Declare, Error, Result,
    api::{
        commands::{Command, CommandLine, CommandOutcome},
        rewind::{ListRewinds, ListTurns, RewindPart, RewindTo, UndoRewind},
    },
};

use crate::Rewind;

const USAGE: &str = "[TURN [conversation|files] | undo [N] | list] [all] [preview]";

pub fn declare(declare: &mut Declare<Rewind>) {
    let command = |text, usage: &str| Command::new().with_description(text).with_usage(usage.to_owned());
    declare.contribute("rewind", command("Go back to before a turn", USAGE), rewind);
}

async fn rewind(plugin: &'static Rewind, cx: Cx, line: CommandLine) -> Result<CommandOutcome> {
    let (session, arguments) = (line.session, line.arguments.to_lowercase());
    let mut words: Vec<_> = arguments.split_whitespace().collect();
    if matches!(words[..], [] | ["list"]) {
        return list(plugin, cx, session).await;
    }
    let (all, preview) = (words.contains(&"all"), words.contains(&"preview"));
    words.retain(|word| !matches!(*word, "all" | "preview"));
    let misuse = || Error::invalid(format!("use /rewind {USAGE}"));
    let number = |word: &str| word.parse().map_err(|_| misuse());
    let mut draft = None;
    let rewound = match words[..] {
        ["undo"] | ["undo", _] => {
            let rewind = words.get(1).map(|word| number(word)).transpose()?;
            plugin.undo(cx, UndoRewind { session, rewind, all, preview, expect: None }).await?
        }
        [turn] | [turn, "both" | "conversation" | "files"] => {
            let only = match words.get(1) {
                Some(&"conversation") => Some(RewindPart::Conversation),
                Some(&"files") => Some(RewindPart::Files),
                _ => None,
            };
            let turn = number(turn)?;
            if only != Some(RewindPart::Files) && !preview {
                let turns = plugin.turns(cx.clone(), ListTurns { session: session.clone() }).await?;
                draft = turns
                    .into_iter()
                    .find(|past| past.turn == turn && past.source.is_none())
                    .map(|past| past.input);
            }
            plugin.to(cx, RewindTo { session, turn, only, all, preview, expect: None }).await?
        }
        _ => return Err(misuse()),
    };
    let hint =
        if rewound.keeps_others() && !all { " Add `all` to take others' changes back too." } else { "" };
    Ok(CommandOutcome { draft, ..CommandOutcome::text(format!("{rewound}{hint}")) })
}

async fn list(plugin: &'static Rewind, cx: Cx, session: String) -> Result<CommandOutcome> {
    let mut text = String::new();
    for past in plugin.turns(cx.clone(), ListTurns { session: session.clone() }).await? {
        let start: String =
            past.input.split_whitespace().flat_map(|word| word.chars().chain([' '])).take(70).collect();
        text += &format!("{:>3}  {}\n", past.turn, start.trim_end());
    }
    for past in plugin.rewinds(cx, ListRewinds { session }).await? {
        text += &format!("undo {}  {past}\n", past.rewind);
    }
    Ok(CommandOutcome::text(format!("{text}Go back with /rewind {USAGE}")))
}
