//! `/copy`: the last answer, to the clipboard.

use std::{env, process::Stdio, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use dshd_frontend::{
    sessions::each_event,
    view::{plural, text::DIM},
};
use dshd_sdk::{Error, Result, api::log::Record, client::Session};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use crate::Chat;

/// A variable that says which clipboard is there, and the program that fills it.
const PROGRAMS: &[(&str, &[&str])] = &[
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
];
const PROGRAM_TIMEOUT: Duration = Duration::from_secs(2);

impl Chat {
    pub(super) fn copy(&mut self, what: String) {
        let session = self.session();
        let copying = async move {
            let text = match (what.to_lowercase().as_str(), last_answer(&session).await?) {
                ("", answer) => answer,
                ("code", answer) => {
                    last_code(&answer).ok_or_else(|| Error::invalid("the last answer has no code block"))?
                }
                _ => {
                    return Err(Error::invalid(
                        "use /copy for the last answer, or /copy code for its last code block",
                    ));
                }
            };
            Ok((by_program(&text).await, text))
        };
        self.spawn(copying, |chat, (is_copied, text)| {
            let lines = plural(text.lines().count(), "line");
            if is_copied {
                return chat.on.transcript.note(&format!("Copied {lines}"), DIM);
            }
            chat.screen.send(&format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text)));
            chat.on
                .transcript
                .note(&format!("Asked the terminal to copy {lines}; not every terminal allows that"), DIM);
        });
    }
}

/// As the model wrote it, in Markdown.
async fn last_answer(session: &Session) -> Result<String> {
    let mut answer = None;
    each_event(&*session.connection().await?, session.id(), &["turn/end"], |event| {
        if let Some(Record::TurnEnd(end)) = event.record()? {
            answer = end.reply.filter(|reply| !reply.trim().is_empty()).or(answer.take());
        }
        Ok(())
    })
    .await?;
    answer.ok_or_else(|| Error::invalid("there is no answer to copy yet"))
}

fn last_code(markdown: &str) -> Option<String> {
    let (mut last, mut is_inside) = (None, false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => (last, is_inside) = (Some(String::new()), true),
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            Event::Text(text) if is_inside => last.iter_mut().for_each(|code| code.push_str(&text)),
            _ => {}
        }
    }
    // A shell would run a pasted command at its line break.
    last.map(|code| code.trim_end().to_owned())
}

async fn by_program(text: &str) -> bool {
    for (_, argv) in PROGRAMS.iter().filter(|(variable, _)| env::var_os(variable).is_some()) {
        let copying = async {
            let mut command = Command::new(argv[0]);
            command.args(&argv[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let mut child = command.kill_on_drop(true).spawn().ok()?;
            child.stdin.take()?.write_all(text.as_bytes()).await.ok()?;
            child.wait().await.ok()
        };
        if timeout(PROGRAM_TIMEOUT, copying)
            .await
            .is_ok_and(|ended| ended.is_some_and(|status| status.success()))
        {
            return true;
        }
    }
    false
}
