//! `/copy`: the last answer, to the clipboard.

use dshd_frontend::{
    sessions::each_event,
    view::{plural, text::DIM},
};
use dshd_sdk::{Error, Result, api::log::Record, client::Session};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::{Chat, terminal::clipboard};

impl Chat {
    pub(crate) fn copy(&mut self, what: String) {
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
            Ok((clipboard::write(&text).await, text))
        };
        self.spawn(copying, |chat, (is_copied, text)| {
            let lines = plural(text.lines().count(), "line");
            if is_copied {
                return chat.on.transcript.note(&format!("Copied {lines}"), DIM);
            }
            chat.screen.send(&clipboard::terminal_request(&text));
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
