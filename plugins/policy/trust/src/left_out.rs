//! Tells a session which of the user's config and plugins are not loaded. Most users never run `dshd status`.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use dshd_sdk::{
    Cx, Next, Result,
    api::{
        agents::{Admission, PreStep, SessionData},
        fs::Stat,
        log::Notice,
        scope::Trusted,
        sessions::Append,
    },
    kernel::{DaemonStatus, EntryStatus, PluginWatch, ROOT, State},
};

use crate::{Trust, names};

/// The least time between two checks in one turn.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

impl Trust {
    /// It checks during turns too: the daemon may reject a config edit that the user relies on.
    pub(crate) async fn before_step(&self, cx: Cx, step: PreStep, next: Next<PreStep>) -> Result<Admission> {
        if self.is_due(&step) {
            let data: SessionData = cx.scope_data().await?;
            if step.turn_steps > 0 {
                self.follow(&cx, &data).await?;
            }
            if data.ancestors.is_empty() {
                let mut notices = config_problems(&cx, &data).await?;
                if step.step <= 1 && data.remote.is_some() {
                    // The turn itself reports a host that cannot be reached.
                    notices.extend(self.remote_workspace_notice(&cx).await.ok().flatten());
                }
                add_notices(&cx, &data, notices).await?;
            }
        }
        next.run(step).await
    }

    fn is_due(&self, step: &PreStep) -> bool {
        let mut checked = self.checked.borrow_mut();
        checked.retain(|_, time| time.elapsed() < CHECK_INTERVAL);
        let is_due = step.turn_steps == 0 || !checked.contains_key(&step.session);
        if is_due {
            checked.insert(step.session.clone(), Instant::now());
        }
        is_due
    }

    /// The workspace is searched for as on this machine: up to the root of its repository, and never in the home.
    async fn remote_workspace_notice(&self, cx: &Cx) -> Result<Option<String>> {
        let places = cx.call(Stat { paths: vec![".".into(), "~".into()] }).await?;
        let [Some(cwd), home] = &places[..] else { return Ok(None) };
        let is_home = |dir: &Path| home.as_ref().is_some_and(|home| dir == Path::new(&home.path));
        let dirs: Vec<&Path> = Path::new(&cwd.path).ancestors().filter(|dir| !is_home(dir)).collect();
        let trusted = &self.workspaces.config.paths;
        let wanted = || [Path::new(".git")].into_iter().chain(trusted.iter().map(AsRef::as_ref));
        let paths = dirs.iter().flat_map(|dir| wanted().map(|path| dir.join(path).display().to_string()));
        let found = cx.call(Stat { paths: paths.collect() }).await?;
        let by_dir = || found.chunks(trusted.len() + 1);
        let root = by_dir().position(|found| found[0].is_some()).unwrap_or(0);
        Ok(dirs.iter().zip(by_dir()).take(root + 1).find_map(|(dir, found)| {
            let present = trusted.iter().zip(&found[1..]).filter(|(_, found)| found.is_some());
            let present: Vec<_> = present.map(|(path, _)| path.clone()).collect();
            (!present.is_empty()).then(|| {
                format!(
                    "Not loaded from {}: {}. A remote session loads nothing from its workspace, so the rules and \
                    hooks there are off. Put those that you need in a preset.",
                    dir.display(),
                    names(&present)
                )
            })
        }))
    }
}

pub async fn add_notices(cx: &Cx, data: &SessionData, notices: Vec<String>) -> Result<()> {
    if !notices.is_empty() {
        cx.call(Append::new(&data.session, notices.into_iter().map(Notice::once))).await?;
    }
    Ok(())
}

pub async fn config_problems(cx: &Cx, data: &SessionData) -> Result<Vec<String>> {
    // Unlike `plugin/list`, it does not measure every process.
    let (status, mut watch) = (cx.call(DaemonStatus {}), cx.call(PluginWatch {}));
    let entries = watch.next().await.unwrap_or_default();
    drop(watch);
    let (mut problems, mut notices) = (status.await?.problems, Vec::new());
    let Trusted { trusted_entries, .. } = cx.scope_data().await?;
    let preset = data.preset.as_ref().map(|preset| format!("preset:{preset}"));
    let applies = |entry: &&EntryStatus| {
        entry.scope == ROOT || Some(&entry.scope) == preset.as_ref() || trusted_entries.contains(&entry.id)
    };
    for entry in entries.iter().filter(applies) {
        let is_down = entry.state == State::Failed || is_shadowed(entry, &entries);
        let guarded = entry.listens.iter().filter(|listener| listener.guard);
        let guarded: Vec<String> = guarded.map(|listener| format!("`{}`", listener.event)).collect();
        let how = match (is_down, entry.rejected) {
            (true, _) if guarded.is_empty() => "is not running".to_owned(),
            (true, _) => format!("is not running, so what it guards is refused ({})", guarded.join(", ")),
            (false, true) => "runs as it was before".to_owned(),
            (false, false) => continue,
        };
        let reason = entry.reason.as_deref().unwrap_or_default();
        problems.retain(|problem| !reason.ends_with(problem));
        notices.push(format!("The plugin `{}` {how}: {reason}", entry.id));
    }
    problems.extend(notices);
    Ok(problems)
}

/// Whether it stays pending forever, because an earlier entry of its scope has its service.
fn is_shadowed(entry: &EntryStatus, all: &[EntryStatus]) -> bool {
    let wraps =
        |entry: &EntryStatus, service| entry.inject.contains(service) || entry.optional.contains(service);
    let earlier = all.iter().take_while(|other| other.id != entry.id);
    let mut beside = earlier.filter(|other| other.scope == entry.scope && other.state != State::Unloading);
    entry.state == State::Pending
        && beside.any(|other| {
            let mut shared = entry.provides.iter().filter(|service| other.provides.contains(service));
            shared.any(|service| wraps(entry, service) == wraps(other, service))
        })
}
