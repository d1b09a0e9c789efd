//! `dshd plugin dev`. The daemon reloads a plugin whose files change; this builds, and shows what happens.

use std::{path::PathBuf, time::Duration};

use dshd_daemon::logs::Line;
use dshd_frontend::terminal::{complain, say};
use dshd_sdk::{
    Context, Result,
    home::Home,
    kernel::{EntryStatus, PluginWatch, State},
};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::watch;

use super::install;
use crate::{authoring::project::Project, commands::logs::Tail, options::Options};

/// How often the log is read, and so how long a burst of saves may take and still be one build.
const TICK: Duration = Duration::from_millis(100);

/// Runs until it is interrupted, or the daemon is stopped.
pub async fn run(options: &Options, project: &Project) -> Result<()> {
    let (home, id) = (Home::from_env()?, &install::entry_id(&project.id));
    let (_watcher, mut saves) = watch_rust(project)?;
    project.build().unwrap_or_else(complain);
    let mut log = Tail::from_end(&home);
    install::link(&home, project)?;
    let client = options.service().await?;
    say(format_args!(
        "watching {}; it stays installed until `dshd plugin remove {id}`",
        project.path.display()
    ));
    let (mut shown, mut ticks) = (Shown::default(), tokio::time::interval(TICK));
    loop {
        let daemon = client.connection().await?;
        shown.update(&install::load(&daemon, id).await?, true);
        let mut changes = daemon.call(PluginWatch {});
        loop {
            tokio::select! {
                entries = changes.next() => {
                    let Some(entries) = entries else { break };
                    // Saving Rust restarts the old executable too, which is not worth reporting.
                    entries.iter().filter(|entry| entry.id == *id).for_each(|entry| shown.update(entry, !project.is_rust()));
                }
                _ = ticks.tick() => {
                    log.read().into_iter().for_each(|line| show(line, id));
                    if saves.borrow_and_update().has_changed() {
                        say("building");
                        match project.build() {
                            Ok(()) => break,
                            Err(error) => complain(error),
                        }
                    }
                }
            }
        }
    }
}

fn watch_rust(project: &Project) -> Result<(RecommendedWatcher, watch::Receiver<()>)> {
    let (saved, saves) = watch::channel(());
    let notice = move |event: notify::Result<notify::Event>| {
        let is_source =
            |path: &PathBuf| path.ends_with("Cargo.toml") || path.extension().is_some_and(|it| it == "rs");
        if event.is_ok_and(|event| event.paths.iter().any(is_source)) {
            saved.send_replace(());
        }
    };
    let mut watcher =
        RecommendedWatcher::new(notice, Config::default().with_event_kinds(EventKindMask::CORE))?;
    if project.is_rust() {
        let folders = [
            (project.path.clone(), RecursiveMode::NonRecursive),
            (project.path.join("src"), RecursiveMode::Recursive),
        ];
        for (folder, mode) in folders.into_iter().filter(|(folder, _)| folder.exists()) {
            watcher.watch(&folder, mode).context(format_args!("cannot watch {}", folder.display()))?;
        }
    }
    Ok((watcher, saves))
}

/// What the author was last told of the entry.
#[derive(Default)]
struct Shown {
    text: String,
    pid: Option<u32>,
}

impl Shown {
    fn update(&mut self, entry: &EntryStatus, tell_reloads: bool) {
        if entry.reloading || matches!(entry.state, State::Loading | State::Unloading) {
            return;
        }
        if tell_reloads && entry.state == State::Active && entry.reason.is_none() {
            let old = std::mem::replace(&mut self.pid, entry.pid);
            if old.is_some() && old != entry.pid {
                say(format_args!("{} was reloaded", entry.id));
            }
        }
        let text = install::describe(entry);
        if text != self.text {
            say(&text);
            self.text = text;
        }
    }
}

/// Prints a line of the log, if it is of the entry or one of its children.
fn show(Line { plugin, message, .. }: Line, id: &str) {
    // The state is shown anyway, with more.
    if let Some(plugin) = plugin.filter(|plugin| plugin.split('/').next() == Some(id) && message != "active")
    {
        say(format_args!("  {plugin}: {message}"));
    }
}
