//! A diff's files without their text, and the content of a few of them. A review of any size is read in this way.

use dshd_sdk::{
    Cx, Result,
    api::{
        changes::{ReviewList, ReviewSpan, SideContent, SidePlace},
        rewind::{ListChanged, ReadSides},
    },
};

use super::{branch, in_all_turns, in_turn};
use crate::{Rewind, in_session, job::Task};

/// An answer ends after the side that takes it past this.
pub const BATCH_BYTES: usize = 1 << 20;

/// With a batch before it, and in base64, it still fits the worker's answer.
const SIDE_BYTES: usize = 7 << 20;

pub async fn changed(
    plugin: &Rewind,
    cx: Cx,
    ListChanged { session, span }: ListChanged,
) -> Result<ReviewList> {
    let cx = in_session(&cx, &session);
    match span {
        ReviewSpan::Turn { turn } => Ok(in_turn(plugin, &cx, &session, Some(turn), Task::List).await?.0),
        ReviewSpan::Session => {
            let (list, notes) = in_all_turns(plugin, &cx, &session, Task::List).await?;
            Ok(ReviewList { notes, ..list })
        }
        ReviewSpan::Branch { base } => branch::list(&cx, &plugin.config, base).await,
    }
}

/// It answers for the sides that are in the same place as the first.
pub async fn contents(plugin: &Rewind, cx: Cx, call: ReadSides) -> Result<Vec<SideContent>> {
    let (cx, max_bytes) = (in_session(&cx, &call.session), call.max_bytes.min(SIDE_BYTES));
    let Some(place) = call.sides.first().map(|wanted| wanted.side.place) else { return Ok(Vec::new()) };
    let sides = Vec::from_iter(call.sides.into_iter().take_while(|wanted| wanted.side.place == place));
    match place {
        SidePlace::Snapshot => plugin.enter(&cx).await?.workspace.run(Task::Read { sides, max_bytes }).await,
        SidePlace::Commit => branch::read(&cx, &plugin.config, &sides, max_bytes).await,
        SidePlace::Disk | SidePlace::Revert => Ok(vec![SideContent::Gone; sides.len()]),
    }
}
