//! The `skills` point, for skills that come with a plugin, and the ways to take part in a skill's start.

use std::path::PathBuf;

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;

use crate::setup::Part;

contracts! {
    method(idempotent) "skills.list": ListSkills => SkillList;
    method(idempotent) "skills.check": CheckSkill => ();

    event(Serial) "skills/command": SkillCommand => Option<String>;

    point(()) "skills": Skill => ();
    point(KeysUse) "skill-keys": SkillKeys => KeysAnswer;
}

/// An open session's skills, and the commands in the user's files.
#[wire(public)]
pub struct ListSkills {
    pub session: String,
    /// Also give each skill's `inPrompt`, and among the problems all that is changed or left out of a skill.
    #[serde(default)]
    pub in_detail: bool,
}

/// Fails with the reason why a skill's file with this text could not be read.
#[wire(public)]
pub struct CheckSkill {
    pub text: String,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct SkillList {
    /// In the order of their precedence.
    pub skills: Vec<ListedSkill>,
    /// The files that are broken, left out or renamed.
    pub problems: Vec<Part>,
}

#[wire(public)]
pub struct ListedSkill {
    pub name: String,
    pub description: String,
    /// `project`, `user` or `plugin`.
    pub source: String,
    pub file: Option<PathBuf>,
    /// What starts it, without the slash. Absent if the user cannot.
    pub command: Option<String>,
    pub is_for_model: bool,
    /// Its line in the prompt's list of skills, if it has one now.
    pub in_prompt: Option<String>,
}

/// Instructions that the model loads when it needs them. It has no handler. A skill in a file wins
/// over one of the same name here.
#[wire(public)]
pub struct Skill {
    /// When to use it. The model sees this up front.
    pub description: String,
    pub text: String,
}

/// A command in a skill's text is about to be put to `tools`. A listener refuses it by answering with the reason.
#[wire(public)]
pub struct SkillCommand {
    pub session: String,
    pub skill: String,
    /// With its arguments filled in.
    pub command: String,
    pub call_id: String,
    /// If not, the user started the skill.
    pub by_model: bool,
}

/// Honours further keys of a skill's front matter. Its handler is called only for a skill that has one of them:
/// first with no `start`, and then with one if the skill does start.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct SkillKeys {
    /// Letter case, `-` and `_` make no difference.
    pub keys: Vec<String>,
}

#[wire(public)]
pub struct KeysUse {
    pub name: String,
    pub file: PathBuf,
    /// All of the file.
    pub source: String,
    /// What `${NAME}` stands for in it.
    pub variables: IndexMap<String, String>,
    /// Why a key that names a program or allows something must not count. Absent if it may.
    pub untrusted: Option<String>,
    /// Without it, the handler changes nothing, and its scope may have no log.
    pub start: Option<SkillStart>,
}

#[wire(public)]
pub struct SkillStart {
    /// What the model is about to get.
    pub text: String,
    pub arguments: String,
    /// The call whose result the text is. Absent if the user started the skill, and the text is yet to be sent.
    pub call_id: Option<String>,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct KeysAnswer {
    /// What becomes of each key.
    pub parts: Vec<Part>,
    /// Why the skill must not start.
    pub refusal: Option<String>,
    /// A key names a program or allows something, so `dshd trust` shows the file if it is a project's.
    pub needs_trust: bool,
    /// Another agent follows its instructions.
    pub runs_apart: bool,
    /// In place of that of `start`.
    pub text: Option<String>,
}

/// What a user's other files say about skills.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct SkillSettings {
    /// By a skill's name.
    pub visibility: IndexMap<String, SkillVisibility>,
    /// The commands in a skill's text are not run.
    pub no_commands: bool,
    /// These two replace the config of `skills`.
    pub max_description_chars: Option<usize>,
    pub max_list_bytes: Option<usize>,
}

impl SkillSettings {
    /// What restricts more holds.
    pub fn add(&mut self, more: Self) {
        for (name, visibility) in more.visibility {
            let own = self.visibility.entry(name).or_default();
            *own = visibility.max(*own);
        }
        self.no_commands |= more.no_commands;
        self.max_description_chars = more.max_description_chars.or(self.max_description_chars);
        self.max_list_bytes = more.max_list_bytes.or(self.max_list_bytes);
    }
}

/// From the widest to the narrowest.
#[wire(public)]
#[derive(Copy, Eq, PartialOrd, Ord, Default)]
pub enum SkillVisibility {
    #[default]
    On,
    /// The model is not told its description.
    NameOnly,
    /// The model can neither see nor start it.
    UserOnly,
    Off,
}
