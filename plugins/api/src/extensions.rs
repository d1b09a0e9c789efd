//! The `extensions` service: the presets and skills that a session would have, and the user's own files of them.
//! Only a client of the socket may call it.

use std::path::PathBuf;

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;

use crate::{settings::Settings, skills::SkillList};

contracts! {
    method(idempotent) "extensions.presets": DescribePresets => DescribedPresets;
    method(idempotent) "extensions.presetTools": ListPresetTools => Vec<PresetTool>;
    method(idempotent) "extensions.lostPreset": FindLostPreset => Option<LostPreset>;
    method(idempotent) "extensions.restorePreset": RestorePreset => ();
    method(idempotent) "extensions.skills": DescribeSkills => DescribedSkills;
    method(idempotent) "extensions.read": ReadExtension => Option<ExtensionText>;
    method(idempotent) "extensions.create": CreateExtension => ();
    method(idempotent) "extensions.write": WriteExtension => Option<PathBuf>;
    method(idempotent) "extensions.remove": RemoveExtension => ExtensionRemoval;
}

/// The shipped presets and then the user's, each with what is wrong with its file.
#[wire(public)]
pub struct DescribePresets {}

#[wire(public)]
pub struct DescribedPresets {
    /// The one that new sessions get. It may not exist.
    pub default: Option<String>,
    pub presets: Vec<DescribedPreset>,
}

#[wire(public)]
pub struct DescribedPreset {
    pub name: String,
    pub description: String,
    /// Absent for a shipped one.
    pub file: Option<PathBuf>,
    /// Its first mistake, if it has any.
    pub problem: Option<String>,
    /// Its patterns for tools that match none now.
    pub warnings: Vec<String>,
}

/// The tools that a new session of that preset would have there, with the default model.
#[wire(public)]
pub struct ListPresetTools {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
    pub name: String,
}

#[wire(public)]
pub struct PresetTool {
    pub name: String,
    pub description: String,
    /// As in `tools.list`.
    pub deferred: bool,
    /// The size of its schema as JSON.
    pub bytes: usize,
}

/// Null if the session's preset exists.
#[wire(public)]
pub struct FindLostPreset {
    pub session: String,
}

#[wire(public)]
pub struct LostPreset {
    pub name: String,
    /// `extensions.remove` has kept its text.
    pub can_restore: bool,
    /// To open the session with, beside another preset: read-only, and no tool that its last request lacked.
    pub settings: Settings,
}

/// Puts back the file that `extensions.remove` has removed. One that is there stays.
#[wire(public)]
pub struct RestorePreset {
    pub name: String,
}

/// The skills of a new session in that directory, in detail.
#[wire(public)]
pub struct DescribeSkills {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
}

#[wire(public)]
pub struct DescribedSkills {
    pub list: SkillList,
    /// The files in the list that this service can edit.
    pub editable: Vec<PathBuf>,
    /// The default preset, if it hides all skills.
    pub hidden_by: Option<String>,
}

/// Null if there is no such file.
#[wire(public)]
pub struct ReadExtension {
    /// An absolute path in the home's `presets` or `skills`.
    pub file: PathBuf,
}

#[wire(public)]
pub struct ExtensionText {
    pub text: String,
    pub digest: String,
    /// A key or a token is written in it.
    pub has_secret: bool,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum ExtensionKind {
    Preset,
    Skill,
}

/// A text with a mistake is refused, and so is a name whose file has another text.
#[wire(public)]
pub struct CreateExtension {
    pub kind: ExtensionKind,
    pub name: String,
    pub text: String,
}

/// Replaces a file's text, and keeps its BOM, line ends, mode and links. A text with a mistake is refused.
/// Answers with the path of the copy, if it made one.
#[wire(public)]
pub struct WriteExtension {
    pub file: PathBuf,
    pub text: String,
    /// Of the text that the user started from, or absent if the file is gone. Otherwise the error is `CONFLICT`.
    pub digest: Option<String>,
    /// Keep a copy of the text that is replaced.
    #[serde(default)]
    pub keeps_copy: bool,
}

/// Removes a preset, or a skill with its folder. It refuses the default preset, and one that another extends.
#[wire(public)]
pub struct RemoveExtension {
    pub file: PathBuf,
    /// That of an earlier answer. Without it, nothing is removed.
    pub digest: Option<String>,
}

#[wire(public)]
#[derive(Default)]
pub struct ExtensionRemoval {
    pub digest: String,
    /// The files that go. A link goes without its target.
    pub files: Vec<PathBuf>,
    /// The titles of the sessions that use the preset.
    pub sessions: Vec<String>,
    /// How many older sessions were not looked at.
    pub unchecked_sessions: usize,
    /// A shipped preset of that name takes its place.
    pub is_replaced: bool,
}
