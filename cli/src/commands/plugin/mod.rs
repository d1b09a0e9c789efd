//! `dshd plugin`: the entries, their states, and switching them.

mod author;
mod dev;
mod install;
mod packages;

use std::process::ExitCode;

use dshd_daemon::{Role, config};
use dshd_frontend::terminal::{complain, one_line, say, say_json, table};
use dshd_sdk::{
    Code, Connection, Error, Result, did_you_mean,
    kernel::{
        ConfigSet, EntryDetails, EntryStatus, PluginInfo, PluginList, PluginReload, ROOT, ScopeList,
        ScopeSettle, State,
    },
};

use self::{
    author::Author,
    packages::{Packages, Shelf},
};
use crate::{
    entries::{has_trouble, state_name},
    options::Options,
};

/// Show, switch, write and install plugins
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd plugin list
  dshd plugin add https://example.com/words.git
  dshd plugin new words")]
pub struct Plugin {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the entries, each with its state and the reason for it, and Claude Code's plugins
    #[command(after_help = "Examples:
  dshd plugin list
  dshd plugin list --json | jq '.[] | select(.state == \"failed\")'")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one entry: its services, listeners and contributions, restarts and memory. For a plugin of Claude
    /// Code's, what it runs and what becomes of its parts
    #[command(after_help = "Examples:
  dshd plugin info tools")]
    Info {
        id: String,
        /// Print JSON, with the whole manifest
        #[arg(long)]
        json: bool,
    },
    /// Show which entry needs which
    #[command(after_help = "Examples:
  dshd plugin graph
  dshd plugin graph --dot | dot -Tsvg > graph.svg")]
    Graph {
        /// Print Graphviz's format
        #[arg(long)]
        dot: bool,
    },
    /// Switch on an entry, in config.toml, or a plugin of Claude Code's
    #[command(after_help = "Examples:
  dshd plugin enable tool-lsp")]
    Enable { id: String },
    /// Switch off an entry, in config.toml, or a plugin of Claude Code's. It needs no daemon
    #[command(after_help = "Examples:
  dshd plugin disable greeter")]
    Disable { id: String },
    /// Give an entry a new process, or a failed one a new start
    #[command(after_help = "Examples:
  dshd plugin reload greeter")]
    Reload { id: String },
    #[command(flatten)]
    Packages(Packages),
    #[command(flatten)]
    Author(Author),
}

impl Plugin {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        if let Command::Info { id, .. } | Command::Enable { id } | Command::Disable { id } = &self.command
            && let Some(shelf) = Shelf::having(options, id).await?
        {
            match &self.command {
                Command::Info { json, .. } => shelf.info(id, *json)?,
                command => shelf.switch(id, matches!(command, Command::Enable { .. }))?,
            }
            return Ok(ExitCode::SUCCESS);
        }
        match self.command {
            Command::List { json } => {
                let entries = options.with_daemon(async |daemon| daemon.call(PluginList {}).await).await?;
                let shelf = Shelf::read(options).await?;
                if json {
                    let entries = entries.iter().map(serde_json::to_value);
                    let packages = shelf.rows().map(serde_json::to_value);
                    say_json(&entries.chain(packages).collect::<Result<Vec<_>, _>>()?)?
                } else {
                    list(entries);
                    shelf.list();
                }
                super::config::report_skipped(&super::config::setup(options).await?, "plugins");
                if options.running().await?.is_none() {
                    complain("not running; this is what a command boots for itself");
                }
            }
            Command::Info { id, json } => {
                let details =
                    options.with_daemon(async |daemon| daemon.call(PluginInfo { id }).await).await?;
                if json { say_json(&details)? } else { info(&details) }
            }
            Command::Graph { dot } => options.with_daemon(async |daemon| graph(daemon, dot).await).await?,
            Command::Enable { id } => switch(options, &id, false).await?,
            Command::Disable { id } => switch(options, &id, true).await?,
            Command::Reload { id } => {
                let daemon = options
                    .running()
                    .await?
                    .ok_or_else(|| Error::failed("not running; start it with `dshd start`"))?;
                daemon.call(PluginReload { id: id.clone() }).await?;
                report(&settled_status(&daemon, &id).await?)?;
            }
            Command::Packages(command) => return command.run(options).await,
            Command::Author(command) => return command.run(options).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn list(entries: Vec<EntryStatus>) {
    let row = |entry: EntryStatus| {
        let reason = entry.reason.filter(|_| entry.state != State::Disabled).unwrap_or_default();
        let pid = entry.pid.map(|pid| pid.to_string()).unwrap_or_default();
        let (memory, restarts) = (entry.memory.map(size).unwrap_or_default(), entry.restarts.to_string());
        [entry.id, state_name(entry.state), pid, memory, restarts, entry.provides.join(", "), reason]
    };
    table(["ID", "STATE", "PID", "MEMORY", "RESTARTS", "PROVIDES", "REASON"], entries.into_iter().map(row));
}

fn info(EntryDetails { status, manifest, path }: &EntryDetails) {
    let flags = [(manifest.seamless, "seamless"), (manifest.exclusive, "exclusive"), (manifest.lazy, "lazy")];
    let flags: Vec<&str> = flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).collect();
    let mut fields = vec![
        ("id", status.id.clone()),
        (
            "plugin",
            format!(
                "{} ({})",
                status.plugin,
                path.as_ref().map_or("built in".into(), |path| path.to_string_lossy())
            ),
        ),
        ("from", path.as_deref().and_then(packages::origin_of).unwrap_or_default()),
        ("about", manifest.description.clone()),
        ("scope", status.scope.clone()),
        ("state", state_name(status.state)),
        ("reason", status.reason.clone().unwrap_or_default()),
        ("pid", status.pid.map(|pid| pid.to_string()).unwrap_or_default()),
        ("memory", status.memory.map(size).unwrap_or_default()),
        ("restarts", status.restarts.to_string()),
        ("flags", flags.join(", ")),
        ("provides", status.provides.join(", ")),
        ("injects", status.inject.join(", ")),
        ("optional", status.optional.join(", ")),
        ("after", manifest.after.join(", ")),
    ];
    fields.extend(manifest.defines.iter().map(|definition| ("emits", definition.event.clone())));
    fields.extend(status.listens.iter().map(|listener| {
        let writes = if listener.writes.is_empty() {
            String::new()
        } else {
            format!(", writes {}", listener.writes.join(", "))
        };
        (
            if listener.guard { "guards" } else { "listens" },
            format!("{} (priority {}{writes})", listener.event, listener.priority),
        )
    }));
    fields.extend(
        status.contributes.iter().map(|(point, names)| ("adds", format!("{point}: {}", names.join(", ")))),
    );
    for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
        say(format_args!("{name:<9} {}", value.replace('\n', "\n          ")));
    }
}

async fn graph(daemon: &Connection, dot: bool) -> Result<()> {
    let (mut entries, scopes) = (daemon.call(PluginList {}).await?, daemon.call(ScopeList {}).await?);
    entries.retain(|entry| entry.state != State::Disabled);
    let provider = |entry: &EntryStatus, service: &String| {
        let parent = |name: &&String| scopes.iter().find(|scope| scope.name == **name)?.parent.as_ref();
        let provides = |other: &&EntryStatus| other.id != entry.id && other.provides.contains(service);
        let mut path = std::iter::successors(Some(&entry.scope), parent);
        path.find_map(|scope| entries.iter().filter(provides).find(|other| other.scope == *scope))
            .map(|other| &other.id)
    };
    let mut lines = Vec::new();
    for entry in &entries {
        let (id, state) = (&entry.id, state_name(entry.state));
        let place = if entry.scope == ROOT { String::new() } else { format!(", in {}", entry.scope) };
        lines.push(if dot {
            format!("  {id:?} [label={:?}];", format!("{id}\n{state}"))
        } else {
            format!("{id} ({state}{place})")
        });
        let needs = entry
            .inject
            .iter()
            .map(|service| (service, false))
            .chain(entry.optional.iter().map(|service| (service, true)));
        for (service, optional) in needs {
            lines.push(match (provider(entry, service), dot) {
                (None, true) if optional => continue,
                (to, true) => {
                    let to = to.cloned().unwrap_or_else(|| format!("{service}?"));
                    format!(
                        "  {id:?} -> {to:?} [label={service:?}, style={}];",
                        if optional { "dashed" } else { "solid" }
                    )
                }
                (to, false) => {
                    let to = to.map_or("nothing provides it".to_owned(), |to| format!("from {to}"));
                    format!("  {} {} ({to})", if optional { "may use" } else { "needs  " }, one_line(service))
                }
            });
        }
    }
    say(if dot { format!("digraph dshd {{\n{}\n}}", lines.join("\n")) } else { lines.join("\n") });
    Ok(())
}

async fn switch(options: &Options, id: &str, disabled: bool) -> Result<()> {
    let running = options.running().await?;
    let setup = super::config::setup(options).await?;
    let mut ids = config::ids(&dshd_daemon::Setup { safe_mode: false, ..setup.clone() })?;
    // A built-in plugin that no bundle lists gets an entry.
    ids.extend(setup.shipped.plugins.iter().filter(|_| !disabled).map(|manifest| manifest.name.clone()));
    if !ids.iter().any(|known| known == id) {
        let hint = match id.rsplit_once('/') {
            Some((owner, _)) => format!("; it comes with `{owner}`"),
            None => did_you_mean(id, ids),
        };
        return Err(Error::new(Code::NOT_FOUND, format!("the config has no entry `{id}`{hint}")));
    }
    let change =
        ConfigSet { key: format!("plugins.{}.disabled", toml_edit::Key::new(id)), value: disabled.into() };
    match running.filter(|_| !setup.safe_mode) {
        Some(daemon) => {
            daemon.call(change).await?;
            let entry = settled_status(&daemon, id).await?;
            if (entry.state == State::Disabled) != disabled {
                return Err(Error::failed(format!(
                    "config.toml is changed, but a --patch file overrides it for `{id}`"
                )));
            }
            report(&entry)
        }
        None => {
            config::set(&options.setup(Role::Service)?, &change)?;
            say(format_args!(
                "{id} is {} from the next start",
                if disabled { "disabled" } else { "enabled" }
            ));
            Ok(())
        }
    }
}

/// The entry's status once it has stopped loading and unloading.
async fn settled_status(daemon: &Connection, id: &str) -> Result<EntryStatus> {
    let status = async || daemon.call(PluginInfo { id: id.to_owned() }).await.map(|details| details.status);
    let scope = status().await?.scope;
    while !daemon.within(&scope).call(ScopeSettle { strict: true }).await?.settled {
        // It may be another entry that is slow.
        let entry = status().await?;
        if !entry.reloading && !matches!(entry.state, State::Loading | State::Unloading) {
            break;
        }
    }
    status().await
}

fn report(entry: &EntryStatus) -> Result<()> {
    let line = format!("{} is {}", entry.id, state_name(entry.state));
    match &entry.reason {
        Some(reason) if has_trouble(entry) => Err(Error::failed(format!("{line}: {reason}"))),
        _ => {
            say(line);
            Ok(())
        }
    }
}

fn size(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
