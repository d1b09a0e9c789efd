//! Profiles: named kinds of subagent, each with its own prompt, tools and model. A call names one in
//! `preset`, and the subagent runs under its parent's preset.

use dshd_protocol::{contracts, kernel::EntryConfig, wire};
use indexmap::IndexMap;
use wildmatch::WildMatch;

use crate::settings::Permission;

contracts! {
    point(()) "profiles": Profile => ();
    point(ReadProfile) "profile-sources": ProfileSource => Profile;
}

/// A kind of subagent. It has no handler. A subagent keeps what its profile was at its start.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Profile {
    /// When to use it. With none, the model is not told of the profile, which still works by name.
    pub description: String,
    /// Takes the place of the system prompt's first section. It has no `{{variables}}`.
    pub prompt: String,
    pub limits: Limits,
    /// A model's name, or an alias of the config of `subagents`. If no provider has it, the parent's is used.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// It only narrows the parent's.
    pub permission: Option<Permission>,
    /// The most steps for one task.
    pub max_steps: Option<u32>,
    /// The subagent tools always start it in the background.
    pub background: bool,
    /// For the subagent's scope. They are logged, and their guards apply to its own subagents too.
    pub entries: IndexMap<String, EntryConfig>,
}

/// What a session and all its subagents may use. Each item is a name with `*` and `?`, in any letter case.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Limits {
    /// Left out, all tools.
    pub tools: Option<Vec<String>>,
    pub hidden_tools: Vec<String>,
    /// The profiles and presets of the subagents that it may start. The empty name is for a call that names none.
    pub subagents: Option<Vec<String>>,
    pub hidden_subagents: Vec<String>,
}

/// Gives the profiles that a translator has listed in its additions. Its handler is called in the parent's
/// scope when a subagent starts, and an error refuses that subagent.
#[wire(public)]
#[derive(Default)]
pub struct ProfileSource {}

#[wire(public)]
pub struct ReadProfile {
    pub name: String,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct ListedProfile {
    pub name: String,
    /// These two are as in [`Profile`].
    pub description: String,
    pub background: bool,
    /// The contribution to `profile-sources` that has the rest. Absent for one of the point `profiles`.
    pub source: Option<String>,
}

/// The profile that a session runs as.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct ActiveProfile {
    pub name: String,
    /// These two are as in [`Profile`].
    pub prompt: String,
    pub max_steps: Option<u32>,
}

/// What the data of any scope says of profiles: from the session's settings, and from translators.
#[doc(hidden)]
#[wire]
#[derive(Default)]
#[serde(default)]
pub struct Profiled {
    profile: Option<ActiveProfile>,
    limits: Vec<Limits>,
    additions: Translated,
}

#[wire]
#[derive(Default)]
#[serde(default)]
struct Translated {
    profile: Option<ActiveProfile>,
    limits: Vec<Limits>,
    profiles: Vec<ListedProfile>,
}

impl Profiled {
    pub fn active(&self) -> Option<&ActiveProfile> {
        self.profile.as_ref().or(self.additions.profile.as_ref())
    }

    /// The translators' profiles, and then those of the point that have other names.
    pub fn offered(&self, of_point: impl IntoIterator<Item = (String, Profile)>) -> Vec<ListedProfile> {
        let mut all = self.additions.profiles.clone();
        for (name, Profile { description, background, .. }) in of_point {
            if all.iter().all(|listed| !listed.name.eq_ignore_ascii_case(&name)) {
                all.push(ListedProfile { name, description, background, source: None });
            }
        }
        all
    }

    /// A tool that does the work of others is allowed when they all are.
    pub fn may_use(&self, tool: &str, stands_for: &[String]) -> bool {
        self.limits().all(|Limits { tools, hidden_tools, .. }| match stands_for {
            [] => passes(tool, tools.as_deref(), hidden_tools),
            others => {
                passes(tool, None, hidden_tools)
                    && others.iter().all(|other| passes(other, tools.as_deref(), hidden_tools))
            }
        })
    }

    pub fn may_start(&self, name: &str) -> bool {
        self.limits().all(|limits| passes(name, limits.subagents.as_deref(), &limits.hidden_subagents))
    }

    fn limits(&self) -> impl Iterator<Item = &Limits> {
        self.limits.iter().chain(&self.additions.limits)
    }
}

fn passes(name: &str, allowed: Option<&[String]>, hidden: &[String]) -> bool {
    let has =
        |patterns: &[String]| patterns.iter().any(|it| WildMatch::new_case_insensitive(it).matches(name));
    allowed.is_none_or(has) && !has(hidden)
}
