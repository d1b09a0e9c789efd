//! The setting `sandbox`. dshd's sandbox is always on, so only the list of hosts waits for `enabled`.

use std::{net::IpAddr, path::Path};

use dshd_matching::Rule;
use dshd_path_patterns::{escape, fixed_part};
use dshd_sdk::api::sandbox::{Denial, HoldsFor};
use serde_json::Value;

use super::{
    Key, Purpose, Settings,
    rule::{host_of, with_argument},
    translate,
};

const GROUPS: [&str; 3] = ["sandbox.filesystem", "sandbox.network", "sandbox.credentials"];

impl<'a> Settings<'a> {
    pub(super) fn confine(&mut self) {
        let mut keys = Vec::new();
        for key in self.keys_of("sandbox") {
            if GROUPS.contains(&&*key.lower()) { keys.extend(self.keys_in(&key)) } else { keys.push(key) }
        }
        // An untrusted file can turn it on, and not off.
        let switches = || keys.iter().filter(|key| key.lower() == "sandbox.enabled");
        let is_on_by_trust = switches().rfind(|key| key.file.is_trusted).is_some_and(Key::is_on);
        let is_on = is_on_by_trust || switches().any(|key| !key.file.is_trusted && key.is_on());
        let mut hosts = is_on.then(|| self.fetched_hosts());
        for key in &keys {
            match &*key.lower() {
                "sandbox.network.alloweddomains" | "sandbox.network.allow" => {
                    // A list that the same untrusted project has brought only restricts.
                    self.allow_hosts(key, hosts.as_mut(), key.file.is_trusted || !is_on_by_trust);
                }
                "sandbox.network.denieddomains" | "sandbox.network.deny" | "sandbox.network.ask" => {
                    self.deny_hosts(key);
                }
                "sandbox.filesystem.allowwrite" | "sandbox.filesystem.allow" => {
                    for (path, _) in self.items(key, "path", false) {
                        self.make_writable(key, path, Some(start_of(key)));
                    }
                }
                "sandbox.filesystem.denyread"
                | "sandbox.filesystem.denywrite"
                | "sandbox.filesystem.deny"
                | "sandbox.filesystem.ask"
                | "sandbox.credentials.files" => self.deny_paths(key),
                "sandbox.credentials.envvars" => {
                    for (name, _) in self.items(key, "name", true) {
                        self.report.additions().secret_variables.push(name.to_owned());
                        self.tell(
                            key,
                            name,
                            Some(&format!("commands do not get it until you allow `${name}`")),
                        );
                    }
                }
                _ if self.is_known(key, None) => {}
                _ => self.set_switch(key),
            }
        }
        // Commands are held to the denied hosts only where there is a list of allowed ones.
        let is_denial = |key: &Key| {
            ["denieddomains", "deny", "ask"].iter().any(|it| key.lower() == format!("sandbox.network.{it}"))
                && key.value.as_array().is_none_or(|items| !items.is_empty())
        };
        self.report.additions().allowed_hosts =
            hosts.or(keys.iter().any(is_denial).then(|| vec!["*".into()]));
    }

    fn set_switch(&mut self, key: &Key) {
        let (file, what) = (&key.file.path, key.what());
        let why = match &*key.lower() {
            "sandbox.enabled" if key.is_on() => {
                let how = "commands ask before they reach a host that is not allowed, and `web_fetch` is refused one";
                return self.report.changed(file, what, how);
            }
            "sandbox.allowunsandboxedcommands" if key.is_off() => {
                let reason =
                    Some(format!("`allowUnsandboxedCommands` in {}; use `sandbox_allow`", file.display()));
                self.deny.push(Rule { reason, ..with_argument("bash", "sandbox_permissions", "full") });
                // Such a rule would give a command its exceptions unasked.
                self.allow.clear();
                return self.report.honoured(file, what);
            }
            "sandbox.allowunsandboxedcommands"
            | "sandbox.failifunavailable"
            | "sandbox.autoallowbashifsandboxed"
                if key.is_on() =>
            {
                return self.report.honoured(file, what);
            }
            "sandbox.enabled" | "sandbox.failifunavailable" | "sandbox.filesystem.disabled" => {
                "only `--permission full` turns the sandbox off"
            }
            "sandbox.autoallowbashifsandboxed" => {
                "a command in the sandbox runs unasked; an `ask` rule for `Bash` asks"
            }
            "sandbox.excludedcommands" => "such a command runs in the sandbox, and can ask to leave it",
            "sandbox.filesystem.allowread" => {
                "the workspace stays readable in a denied folder; for another path, use `/allow read:PATH`"
            }
            "sandbox.network.allowunixsockets" | "sandbox.network.allowallunixsockets" => {
                "a command can ask for a socket, and `/allow PATH` allows one"
            }
            "sandbox.network.strictallowlist" => {
                "a host that is not listed is put to you, or refused if nobody is there"
            }
            "sandbox.network.allowlocalbinding" => "a command can always listen on a port",
            "sandbox.credentials.preset" => "the logins of common tools are always hidden",
            _ if key.value.is_array() && key.may_restrict() => return self.misspelt(key),
            _ => "dshd's sandbox has nothing like it",
        };
        self.report.left_out(file, what, why);
    }

    /// Those that `WebFetch(domain:...)` allows.
    fn fetched_hosts(&self) -> Vec<String> {
        let texts = self
            .allowed
            .iter()
            .map(|(_, text)| text)
            .filter(|text| text.to_lowercase().starts_with("webfetch"));
        let rules = texts.flat_map(|text| translate(text, Purpose::Match, None).rules);
        rules.flat_map(|rule| rule.hosts).filter(|host| is_listable(host)).collect()
    }

    fn allow_hosts(&mut self, key: &Key<'a>, mut hosts: Option<&mut Vec<String>>, counts: bool) {
        for (written, details) in self.items(key, "domain", false) {
            let (file, what) = (&key.file.path, format!("`{written}` in `{}`", key.name));
            let host = host_of(written).trim_matches(['[', ']']);
            let is_partial = ["access", "path", "when"].iter().any(|name| !details[name].is_null());
            match &mut hosts {
                _ if self.is_known(key, Some(written)) && !counts => {}
                None => self.report.left_out(
                    file,
                    what,
                    "`sandbox.enabled` is not true, so all hosts are allowed",
                ),
                Some(_) if !counts => self.report.untrusted(file, what),
                Some(_) if is_partial || !is_listable(host) => {
                    self.report.changed(
                        file,
                        what,
                        "dshd allows only a whole host or `*.DOMAIN`, so you are asked",
                    );
                }
                Some(hosts) => {
                    hosts.push(host.to_owned());
                    self.tell(key, written, (host_of(written) != written).then_some("it allows every port"));
                }
            }
        }
    }

    fn deny_hosts(&mut self, key: &Key<'a>) {
        for (written, details) in self.items(key, "domain", true) {
            let host = host_of(written).trim_matches(['[', ']']).trim_end_matches('.');
            self.report.additions().denied_hosts.push(host.to_owned());
            let is_wider = host != written || details.is_object() || key.lower().ends_with("ask");
            let how = match host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
                true => Some("it holds for `web_fetch`; commands can always reach this machine"),
                false => is_wider.then_some("every request to that host is refused"),
            };
            self.tell(key, written, how);
        }
    }

    fn deny_paths(&mut self, key: &Key<'a>) {
        for (written, details) in self.items(key, "path", true) {
            let allows_reading = key.lower().ends_with("write") || details["access"] == "write";
            let trimmed = written.strip_suffix("/**").filter(|rest| !rest.is_empty()).unwrap_or(written);
            let pattern = match trimmed.starts_with(['/', '~']) {
                true => trimmed.to_owned(),
                false => format!("{}/{trimmed}", escape(&start_of(key).to_string_lossy())),
            };
            let (fixed, sources) = (fixed_part(&pattern), self.sources);
            let path = self.absolute(&fixed, None);
            let is_plain = !trimmed.contains(['*', '?', '[']);
            let is_wide = path.iter().count() <= 2
                || sources.cwd.iter().chain([&sources.user_home]).any(|it| it.starts_with(&path));
            if is_plain && is_wide && !allows_reading {
                // A denial leaves what holds the workspace or the home alone.
                self.report.additions().hidden.push(fixed);
                self.tell(key, written, Some("it is hidden from the file tools too, but for the workspace"));
                continue;
            }
            let denial = Denial { patterns: vec![pattern], allows_reading, holds_for: HoldsFor::Commands };
            self.report.additions().denials.push(denial);
            self.tell(key, written, Some(match allows_reading {
                true => "it holds for paths that exist, and a command can ask for an exception",
                false => "it holds for files that git has not committed, and a command can ask for an exception",
            }));
        }
    }

    /// Each item is a string, or an object with one or several under `field`. The item comes with each.
    fn items(&mut self, key: &Key<'a>, field: &str, is_guard: bool) -> Vec<(&'a str, &'a Value)> {
        let mut found = Vec::new();
        for item in key.value.as_array().map_or(std::slice::from_ref(key.value), Vec::as_slice) {
            let named =
                Key { file: key.file, name: key.name.clone(), value: item.get(field).unwrap_or(item) };
            found.extend(
                self.strings(&named, is_guard)
                    .into_iter()
                    .filter(|it| !it.is_empty())
                    .map(|text| (text, item)),
            );
        }
        found
    }

    fn tell(&mut self, key: &Key, item: &str, how: Option<&str>) {
        let what = format!("`{item}` in `{}`", key.name);
        match how {
            _ if self.is_known(key, Some(item)) => {}
            Some(how) => self.report.changed(&key.file.path, what, how),
            None => self.report.honoured(&key.file.path, what),
        }
    }
}

/// Where a relative path starts: the project, or `~/.claude`.
fn start_of<'a>(key: &Key<'a>) -> &'a Path {
    key.file.project.as_deref().or(key.file.path.parent()).unwrap_or(&key.file.path)
}

/// In the sandbox's list, a `*` anywhere else would allow more than it seems to.
fn is_listable(host: &str) -> bool {
    host == "*" || !(host.is_empty() || host.strip_prefix("*.").unwrap_or(host).contains(['*', '?']))
}
