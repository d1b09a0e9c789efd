//! Telling the user that an event of their session went on without a listener.

use dshd_sdk::{
    Cx, Result,
    api::{log::Notice, sessions::Append},
    kernel::ListenerSkipped,
    listener, wire,
};

/// A scope that is not a session's has none.
#[wire]
struct Place {
    session: Option<String>,
}

#[listener]
pub(crate) async fn report_skipped(cx: Cx, skipped: ListenerSkipped) -> Result<()> {
    let Place { session: Some(session) } = cx.scope_data().await? else { return Ok(()) };
    let ListenerSkipped { entry, event, reason } = skipped;
    let text = format!("The plugin `{entry}` was skipped at `{event}`: {reason}");
    cx.call(Append::new(&session, [Notice::once(text)])).await.map(drop)
}
