//! Takes the output of each `!!command` out of the events that a confined token reads. People use `!!` for a
//! command that prints a secret, such as `gh auth token`.

use dshd_sdk::{
    Json, Result,
    api::{
        log::{Event, LogEvent},
        sessions::{Followed, Page},
        user_shell::ShellRan,
    },
};

const WITHHELD: &str = "[The gateway does not give this token the output of a `!!command`.]";

/// For the result of `sessions.read`.
pub fn without_in_page(output: Json) -> Result<Json> {
    if !output.text().contains(ShellRan::TYPE) {
        return Ok(output);
    }
    let mut page: Page = output.parse()?;
    page.events.iter_mut().try_for_each(withhold)?;
    Ok(Json::of(&page))
}

/// For an item of `sessions.follow`.
pub fn without_in_item(output: Json) -> Result<Json> {
    if !output.text().contains(ShellRan::TYPE) {
        return Ok(output);
    }
    let mut items: Vec<Followed> = output.parse()?;
    for item in &mut items {
        if let Followed::Event(event) = item {
            withhold(event)?;
        }
    }
    Ok(Json::of(&items))
}

fn withhold(event: &mut Event) -> Result<()> {
    if event.kind == ShellRan::TYPE {
        let ran: ShellRan = event.data.parse()?;
        if ran.is_private {
            event.data = Json::of(&ShellRan { output: WITHHELD.to_owned(), ..ran });
        }
    }
    Ok(())
}
