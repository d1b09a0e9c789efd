//! `dshd session export`.

use dshd_frontend::{
    sessions::{each_event, local_time},
    terminal::{one_line, say},
    view::subject,
};
use dshd_markdown::{Rewinds, markdown};
use dshd_sdk::{Cx, Json, Result, api::sessions::Summary};

#[derive(clap::ValueEnum, Clone, Copy, Default)]
pub enum Format {
    #[default]
    Jsonl,
    #[value(alias = "md")]
    Markdown,
}

pub async fn print(cx: &Cx, session: &Summary, format: Format) -> Result<()> {
    if let Format::Markdown = format {
        say(format_args!("# {}\n", one_line(session.title.as_ref().unwrap_or(&session.id))));
        say(format_args!(
            "Session `{}`, begun {} in {}",
            session.id,
            local_time(session.created),
            session.cwd
        ));
    }
    let rewinds = Rewinds::read(cx, &session.id).await?;
    each_event(cx, &session.id, &[], |event| {
        match format {
            Format::Jsonl => say(Json::of(&event).text()),
            Format::Markdown => {
                markdown(&event, &rewinds, subject)?.iter().for_each(|block| say(format_args!("\n{block}")));
            }
        }
        Ok(())
    })
    .await
}
