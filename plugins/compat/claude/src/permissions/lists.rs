//! The lists `deny`, `ask` and `allow`.

use dshd_matching::Rule;
use dshd_path_patterns::escape;
use dshd_sdk::api::{
    agent_types::Limits,
    sandbox::{Denial, HoldsFor},
    setup::PartStatus,
};

use super::{Key, Purpose, Settings, Translated, for_workflows, split, translate};

/// People deny these to keep noise from the model, or a hand from generated files. Builds and git need them.
const NEEDED_BY_PROGRAMS: &str = ".git node_modules vendor .venv venv __pycache__ site-packages target build dist \
    out bin obj coverage .next .nuxt .turbo .cache .gradle .terraform .dart_tool .pytest_cache .mypy_cache pods \
    .output .svelte-kit .astro .parcel-cache .tox .ruff_cache .yarn .pnpm-store _build deps \
    deriveddata logs tmp temp generated package-lock.json pnpm-lock.yaml go.sum bun.lockb";
const NEEDED_ENDINGS: [&str; 7] = [".lock", ".log", ".pyc", ".map", ".min.js", ".min.css", ".tsbuildinfo"];

/// A path that starts with one slash and one of these was probably meant to be absolute.
const ROOTS: [&str; 7] = ["/etc/", "/home/", "/Users/", "/root/", "/var/", "/usr/", "/proc/"];

impl<'a> Settings<'a> {
    pub(super) fn restrict(&mut self, key: &Key<'a>, purpose: Purpose) {
        let rules = self.rules(key, true);
        self.add_restrictions(key, purpose, &rules);
    }

    /// Claude Code's older form of `Read` rules.
    pub(super) fn ignore(&mut self, key: &Key<'a>) {
        let rules: Vec<_> =
            self.strings(key, true).iter().map(|pattern| format!("Read({pattern})")).collect();
        self.add_restrictions(key, Purpose::Deny, &rules);
    }

    pub(super) fn allow(&mut self, key: &Key<'a>) {
        let known = self.known_items(key);
        for text in self.rules(key, false) {
            let what = format_args!("the allow rule `{text}`");
            if !key.file.is_trusted {
                if !known.contains(&*text) {
                    self.report.untrusted(&key.file.path, what);
                }
                continue;
            }
            let mut translated = translate(&text, Purpose::Allow, self.root(key.file));
            if let Some(how) =
                translated.files.take().filter(|it| !it.is_read).and_then(|it| self.allow_edits(&it))
            {
                translated = translated.changed(how);
            }
            translated.report(self.report, &key.file.path, what);
            self.allow.extend(translated.rules);
            self.allowed.push((key.file, text));
        }
    }

    fn rules(&mut self, key: &Key<'a>, is_guard: bool) -> Vec<String> {
        match key.value.as_str() {
            Some(list) => split(list),
            None => self.strings(key, is_guard).into_iter().map(Into::into).collect(),
        }
    }

    fn add_restrictions(&mut self, key: &Key<'a>, purpose: Purpose, texts: &[String]) {
        let (file, list) = (key.file, if purpose == Purpose::Deny { "deny" } else { "ask" });
        let all: Vec<_> = texts.iter().map(|text| translate(text, purpose, self.root(file))).collect();
        let negations: Vec<(usize, bool, String)> = (all.iter().enumerate())
            .filter_map(|(at, it)| {
                it.files.as_ref().map(|files| (at, files.is_read, files.patterns[0].clone()))
            })
            .filter(|(_, _, pattern)| pattern.starts_with('!'))
            .collect();
        let known = self.known_items(key);
        for (at, (text, mut translated)) in texts.iter().zip(all).enumerate() {
            match translated.files.take() {
                Some(files) if files.patterns[0].starts_with('!') => translated.rules.clear(),
                Some(mut files) => {
                    let later =
                        negations.iter().filter(|it| files.is_relative && it.0 > at && it.1 == files.is_read);
                    files.patterns.extend(later.map(|(_, _, pattern)| pattern.clone()));
                    let patterns = self.also_from_project(key, files.patterns);
                    for rule in &mut translated.rules {
                        *(if rule.reads.is_empty() { &mut rule.writes } else { &mut rule.reads }) =
                            patterns.clone();
                    }
                    translated = self.keep_from_world(translated, purpose, patterns, files.is_read);
                    if ROOTS.iter().any(|root| text.split_once('(').is_some_and(|it| it.1.starts_with(root)))
                    {
                        translated =
                            translated.changed("as in Claude Code, only `//` starts at the root of the disk");
                    }
                }
                None => {}
            }
            let is_limit = purpose == Purpose::Deny && self.deny_elsewhere(&translated);
            if let Some(workflows) = for_workflows(&translated.rules).filter(|_| !is_limit) {
                let reason = format!(
                    "A workflow starts subagents, and `{text}` in {} restricts that.",
                    file.path.display()
                );
                self.ask.push(Rule { reason: Some(reason), ..workflows });
                translated =
                    translated.changed("each workflow asks, and a skill starts its own agent unasked");
            }
            if !known.contains(&**text) {
                translated.report(self.report, &file.path, format_args!("the {list} rule `{text}`"));
            }
            let place = file.path.display();
            for mut rule in translated.rules {
                let (rules, reason) = match (purpose, &translated.reason) {
                    (Purpose::Deny, Some(why)) if translated.status == PartStatus::Broken => {
                        (&mut self.deny, format!("`{text}` in {place} has a mistake: {why}"))
                    }
                    (Purpose::Deny, _) => (&mut self.deny, format!("`{text}` in {place}")),
                    _ => (&mut self.ask, format!("The rule `{text}` in {place} asks for it.")),
                };
                rule.reason = Some(reason);
                rules.push(rule);
            }
        }
    }

    /// A session in a folder of the project must not lose what the project's `./secrets` protects.
    fn also_from_project(&self, key: &Key, patterns: Vec<String>) -> Vec<String> {
        let cwd = self.sources.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok());
        let Some(project) = key.file.project.as_ref().filter(|project| Some(*project) != cwd.as_ref()) else {
            return patterns;
        };
        let start = escape(&project.to_string_lossy());
        let both = |pattern: String| {
            let (sign, rest) = pattern.split_at(usize::from(pattern.starts_with('!')));
            let moved = rest.starts_with(['.', '*']) && !rest.starts_with("..");
            let moved = moved.then(|| format!("{sign}{start}/{}", rest.strip_prefix("./").unwrap_or(rest)));
            [pattern].into_iter().chain(moved)
        };
        patterns.into_iter().flat_map(both).collect()
    }

    /// A rule sees only the paths that a call names. The world also keeps them from searches and programs.
    fn keep_from_world(
        &mut self,
        translated: Translated,
        purpose: Purpose,
        patterns: Vec<String>,
        is_read: bool,
    ) -> Translated {
        if purpose == Purpose::Ask {
            return match is_read {
                true => translated
                    .changed("a call that names such a file asks, and a search of its folder does not"),
                false => translated,
            };
        }
        let is_needed = is_needed_by_programs(&patterns[0]);
        let holds_for = if is_needed { HoldsFor::FileTools } else { HoldsFor::All };
        self.report.additions().denials.push(Denial { patterns, allows_reading: !is_read, holds_for });
        translated.changed(match (is_needed, is_read) {
            (true, _) => "it holds for the file tools and for commands such as `cat`, and not for programs, which need it",
            (false, true) => {
                "it holds for the file tools, searches, mentions and commands such as `cat`, and in the sandbox for \
                programs, on files that git has not committed"
            }
            (false, false) => {
                "it holds for the file tools and for commands such as `rm`, and in the sandbox for programs, on paths \
                that exist"
            }
        })
    }

    /// Has a denial hold where no call is judged. True if that is so for the subagents that it names.
    fn deny_elsewhere(&mut self, translated: &Translated) -> bool {
        // A redirect passes no rule. In this list a `*` crosses dots, which would deny more than the rule does.
        let hosts = translated.rules.iter().flat_map(|rule| &rule.hosts);
        let hosts = hosts.filter(|host| !host.strip_prefix("*.").unwrap_or(host).contains('*'));
        self.report.additions().denied_hosts.extend(hosts.map(|host| host.trim_end_matches('.').to_owned()));
        let mut limits = Limits::default();
        for rule in &translated.rules {
            // A tool stays in sight while its rule has a mistake, so that a call of it gets the cause.
            if rule.is_whole_tool() && translated.status != PartStatus::Broken {
                limits.hidden_tools.push(rule.tool.clone());
            }
            // Workflows and skills start subagents too.
            match rule.arguments.get("preset") {
                _ if rule.tool != "subagent" => {}
                Some(name) => limits.hidden_subagents.push(name.clone()),
                None if rule.is_whole_tool() => {
                    limits.hidden_subagents.push("*".into());
                    limits.hidden_tools.push("workflow".into());
                }
                None => {}
            }
        }
        let names_subagents = !limits.hidden_subagents.is_empty();
        self.report.additions().limits.extend(Some(limits).filter(|limits| *limits != Limits::default()));
        names_subagents
    }
}

/// By the last name that the pattern spells out.
fn is_needed_by_programs(pattern: &str) -> bool {
    let lower = pattern.to_lowercase();
    let name = lower.rsplit('/').find(|name| !name.trim_matches('*').is_empty()).unwrap_or_default();
    NEEDED_BY_PROGRAMS.split_whitespace().any(|known| known == name)
        || NEEDED_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || lower.contains("/.git/")
}
