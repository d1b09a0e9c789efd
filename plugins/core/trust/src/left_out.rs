//! What a session lacks of the user's own config and plugins. Most users never run `dshd status`.

use dshd_sdk::{
    Cx, Result,
    api::agents::SessionData,
    kernel::{DaemonStatus, EntryStatus, PluginWatch, ROOT, State},
};

pub async fn of_the_users(cx: &Cx, data: &SessionData) -> Result<Vec<String>> {
    // Unlike `plugin/list`, it does not measure every process.
    let (status, mut watch) = (cx.call(DaemonStatus {}), cx.call(PluginWatch {}));
    let entries = watch.next().await.unwrap_or_default();
    drop(watch);
    let mut notices = status.await?.problems;
    let preset = data.preset.as_ref().map(|preset| format!("preset:{preset}"));
    let is_its = |entry: &EntryStatus| entry.scope == ROOT || Some(&entry.scope) == preset.as_ref();
    for entry in
        entries.into_iter().filter(|entry| (entry.state == State::Failed || entry.rejected) && is_its(entry))
    {
        let reason = entry.reason.unwrap_or_default();
        if !notices.iter().any(|notice| reason.ends_with(notice)) {
            let how = if entry.rejected { "runs as it was before" } else { "is not running" };
            notices.push(format!("The plugin `{}` {how}: {reason}", entry.id));
        }
    }
    Ok(notices)
}
