//! Telling the user that an event of their session went on without a listener.

use dshd_sdk::{
    Cx, Result,
    api::{log::Notice, scope::AnyScope, sessions::Append},
    kernel::ListenerSkipped,
    listener,
};

#[listener]
pub(crate) async fn report_skipped(cx: Cx, skipped: ListenerSkipped) -> Result<()> {
    let AnyScope { session: Some(session), .. } = cx.scope_data().await? else { return Ok(()) };
    let ListenerSkipped { entry, event, reason } = skipped;
    let text = format!("The plugin `{entry}` was skipped at `{event}`: {reason}");
    cx.call(Append::new(&session, [Notice::once(text)])).await.map(drop)
}
