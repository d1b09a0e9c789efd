//! Says what each scope may touch. It holds the policy, and the execution world enforces it, so one
//! table of config serves the file tools, commands and remote worlds alike.

mod additions;
mod logins;
mod secret_files;

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
    process::ExitCode,
};

use dshd_sdk::{
    Code, Cx, Declare, Error, Json, Plugin, Result,
    api::{
        agents::scope_of,
        log::Permission,
        sandbox::{Exceptions, GetPolicy, GetWrapper, Policy, allow_list},
        scope::{AnyScope, Trusted},
    },
    contracts,
    home::Home,
    kernel::{DaemonStatus, Initialize},
    wire,
};

/// The argument that makes the executable the wrapper. The policy follows, and then the command.
pub const ROLE: &str = "confine";

/// Becomes the command, confined. It returns only if it cannot.
pub fn confine(arguments: &[String]) -> Result<ExitCode> {
    let [policy, command @ ..] = arguments else {
        return Err(Error::invalid("a policy and a command must follow"));
    };
    dshd_world::exec(&serde_json::from_str(policy)?, command).map(|never| match never {})
}

/// The parts of dshd's home that can be read. The rest of it is hidden.
const READABLE: [&str; 3] = ["packages", "plugins", "skills"];

/// Named apart from the home, because each may be a symlink that leads out of it.
const SECRET: [&str; 8] =
    ["bundles", "config.toml", "data", "keys.toml", "logs", "presets", "profiles", "run"];

contracts! {
    point(()) "restrictions": Restrictions => Config;
}

/// A scope's nearest entry of this plugin. Its handler gives that entry's config.
#[wire]
pub struct Restrictions {}

const CONTRIBUTION: &str = "sandbox";

pub struct Sandbox {
    config: Config,
    home: Home,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Whether commands may use the network, loopback included.
    #[schemars(extend("x-restriction" = "when-false"))]
    network: bool,
    /// If set, the only hosts that commands reach without a question: names, addresses, `*.DOMAIN` or `*`.
    #[schemars(extend("x-restriction" = "only"))]
    allowed_hosts: Option<Vec<String>>,
    /// What `workspace-write` may change besides the session's directory and its temp directory.
    #[schemars(extend("x-restriction" = "allows"))]
    writable: Vec<String>,
    /// What stays unchanged, even within a writable path.
    #[schemars(extend("x-restriction" = "adds"))]
    read_only: Vec<String>,
    /// What can be neither read nor changed. dshd's home always is.
    #[schemars(extend("x-restriction" = "adds"))]
    hidden: Vec<String>,
    /// The names of such files in the session's directory and beneath it, with `*` and `?`.
    #[schemars(extend("x-restriction" = "adds"))]
    hidden_names: Vec<String>,
    /// The names of the files whose secret values are replaced with placeholders, with `*` and `?`.
    #[schemars(extend("x-restriction" = "adds"))]
    secret_names: Vec<String>,
    /// The paths of more such files.
    #[schemars(extend("x-restriction" = "adds"))]
    secret_files: Vec<String>,
    /// The names of the variables that commands do not get, with `*` and `?`, in either case.
    #[schemars(extend("x-restriction" = "adds"))]
    secret_variables: Vec<String>,
    /// Exceptions to `secret_variables`.
    #[schemars(extend("x-restriction" = "allows"))]
    pass_variables: Vec<String>,
    /// The cap on one spill file.
    spill_bytes: u64,
    /// How many of a session's spill files are kept.
    spill_files: usize,
    /// An unused temp directory is removed after this many days.
    temp_days: u32,
}

impl Default for Config {
    fn default() -> Self {
        let list = |items: &[&str]| items.iter().map(ToString::to_string).collect();
        Self {
            network: true,
            allowed_hosts: None,
            writable: Vec::new(),
            read_only: Vec::new(),
            hidden: logins::HIDDEN.split_whitespace().map(str::to_owned).collect(),
            hidden_names: Vec::new(),
            secret_names: list(&[
                ".env",
                ".env.*",
                "*.env",
                ".envrc",
                ".dev.vars",
                ".npmrc",
                ".yarnrc.yml",
                ".netrc",
            ]),
            secret_files: logins::WITH_PLACEHOLDERS.split_whitespace().map(str::to_owned).collect(),
            secret_variables: list(&[
                "*_KEY",
                "*APIKEY",
                "*_TOKEN",
                "*SECRET*",
                "*PASSWORD*",
                "*PASSWD*",
                "*PASSPHRASE*",
                "*_PASS",
                "*_PWD",
                "*_PAT",
            ]),
            pass_variables: Vec::new(),
            spill_bytes: 16 << 20,
            spill_files: 32,
            temp_days: 7,
        }
    }
}

impl Plugin for Sandbox {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().serve(Self::policy).serve(Self::wrapper);
        declare.contribute(CONTRIBUTION, Restrictions {}, async |this: &Self, _, ()| Ok(this.config.clone()));
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        // Such a rule would match no path, and so would silently protect nothing.
        let Config { writable, read_only, hidden, hidden_names, secret_names, secret_files, .. } = &config;
        let is_pattern = |path: &&String| path.contains(['*', '?']) || path.starts_with('$');
        if let Some(path) =
            writable.iter().chain(read_only).chain(hidden).chain(secret_files).find(is_pattern)
        {
            return Err(Error::invalid(format!(
                "`{path}` is not a plain path. A directory covers all beneath it, `~` is your home, and patterns \
                go in `hidden_names`"
            )));
        }
        if let Some(name) = hidden_names
            .iter()
            .chain(secret_names)
            .find(|name| name.contains(['/', '\\', '[', '{', '!', '#']))
        {
            return Err(Error::invalid(format!(
                "`hidden_names` and `secret_names` take the names of files, with `*` and `?`, and not `{name}`. \
                Paths go in `hidden` or `secret_files`"
            )));
        }
        if let Some(host) = config.allowed_hosts.iter().flatten().find(|host| !is_host_pattern(host)) {
            return Err(Error::invalid(format!(
                "`allowed_hosts` takes a name, an IP address in its shortest form, `*.DOMAIN` or `*`, with no \
                scheme, port or path, and not `{host}`"
            )));
        }
        Ok(Self { config, home: Home::at(init.home)? })
    }
}

impl Sandbox {
    async fn wrapper(&self, cx: Cx, GetWrapper { permission }: GetWrapper) -> Result<Vec<String>> {
        let mut policy = self.policy(cx, GetPolicy {}).await?;
        policy.permission = permission.unwrap_or(policy.permission);
        let executable = std::env::current_exe()?.to_string_lossy().into_owned();
        Ok(vec![executable, ROLE.into(), Json::of(&policy).text().into()])
    }

    /// A subagent is served by the entry of the session that it descends from. The restrictions of its
    /// own preset, and of the subagents above it, are added.
    async fn config_for(&self, cx: &Cx, scope: &AnyScope) -> Result<Config> {
        let mut config = self.config.clone();
        for session in scope.ancestors.iter().chain(&scope.session).skip(1) {
            let cx = cx.within(scope_of(session));
            // The root's entry, whose id has no slash, is part of every other's config. One that is
            // down is not listed, and the call then waits for it or fails.
            let nearest = cx.contribution::<Restrictions>(CONTRIBUTION).await?;
            if nearest.is_none_or(|offered| offered.entry.contains('/')) {
                let more = match cx.invoke::<Restrictions>(CONTRIBUTION, &()).await {
                    Err(error) if error.code == Code::UNKNOWN_METHOD => continue,
                    more => more?,
                };
                config.network &= more.network;
                config.allowed_hosts = match (config.allowed_hosts, more.allowed_hosts) {
                    (Some(ours), Some(theirs)) => Some(allow_list::common(&ours, &theirs)),
                    (ours, theirs) => ours.or(theirs),
                };
                config.read_only.extend(more.read_only);
                config.hidden.extend(more.hidden);
                config.hidden_names.extend(more.hidden_names);
                config.secret_names.extend(more.secret_names);
                config.secret_files.extend(more.secret_files);
                config.secret_variables.extend(more.secret_variables);
            }
        }
        Ok(config)
    }

    async fn policy(&self, cx: Cx, _: GetPolicy) -> Result<Policy> {
        let status = cx.call(DaemonStatus {});
        let scope: AnyScope = cx.scope_data().await?;
        let Trusted { trusted_snapshot, .. } = cx.scope_data().await?;
        let Exceptions { sandbox_exceptions } = cx.scope_data().await?;
        let status = status.await?;
        let (home, config) = (&self.home, self.config_for(&cx, &scope).await?);
        let read_only = READABLE.map(|part| home.join(part)).into_iter().chain(status.sources);
        let hidden = [home.path().to_owned(), home.socket_dir()].into_iter();
        let hidden = hidden.chain(SECRET.map(|part| home.join(part)));
        let trusted = scope.cwd.iter().filter(|_| trusted_snapshot.is_some());
        let hidden = hidden.chain(status.secrets.files.into_iter().flat_map(secret_files::with_backups));
        let hidden = hidden.chain(trusted.flat_map(|cwd| secret_files::of_workspace(cwd)));
        let hidden = joined(Vec::new(), hidden.chain(status.socket.parent().map(Path::to_owned)));
        let read_only = joined(Vec::new(), read_only);
        // What a subagent's own preset restricts, no approval of its parent's opens.
        let own = |all: &[String], inherited: &[String]| {
            all.iter().filter(|path| !inherited.contains(path)).cloned().collect()
        };
        let protected = [
            own(&config.hidden, &self.config.hidden),
            own(&config.read_only, &self.config.read_only),
            hidden.clone(),
            read_only.clone(),
        ];
        let mut policy = Policy {
            protected: protected.concat(),
            scope: cx.scope().to_owned(),
            cwd: scope.cwd.clone().unwrap_or_else(|| "~".into()),
            permission: scope.permission.unwrap_or(Permission::ReadOnly),
            network: config.network,
            writable: config.writable,
            read_only: [config.read_only, read_only].concat(),
            where_possible: Vec::new(),
            hidden: [config.hidden, hidden].concat(),
            hidden_names: config.hidden_names,
            secret_names: config.secret_names,
            secret_files: config.secret_files,
            top_scope: scope.ancestors.first().map(|session| scope_of(session)),
            exceptions: sandbox_exceptions,
            allowed_hosts: config.allowed_hosts,
            denied_hosts: Vec::new(),
            denials: Vec::new(),
            secret_variables: config.secret_variables.into_iter().chain(status.secrets.variables).collect(),
            pass_variables: config.pass_variables,
            spill_bytes: config.spill_bytes,
            spill_files: config.spill_files,
            temp_days: config.temp_days,
        };
        additions::add(&cx, &scope, &mut policy).await?;
        Ok(policy)
    }
}

/// A `*` elsewhere would allow more than it seems to: `10.0.0.*` fits the name `10.0.0.example.com`.
fn is_host_pattern(pattern: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    pattern == "*"
        || pattern.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().to_string().eq_ignore_ascii_case(pattern))
        || pattern.strip_prefix("*.").unwrap_or(pattern).split('.').all(is_label)
}

fn joined(mut paths: Vec<String>, more: impl Iterator<Item = PathBuf>) -> Vec<String> {
    paths.extend(more.map(|path| path.to_string_lossy().into_owned()));
    paths.sort();
    paths.dedup();
    paths
}
