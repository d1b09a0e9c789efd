//! The names of the files, and the limits.

use dshd_sdk::wire;

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Of each group, the first name that a directory has is read.
    pub names: Vec<Vec<String>>,
    /// Folders of Markdown files. One with `paths` in its front matter is given once a matching file is touched.
    pub rules: Vec<String>,
    /// Those of `names` and `rules` that are also read in the directories above the project.
    pub above: Vec<String>,
    /// Files and folders outside a project that its instructions may import or link to.
    #[schemars(extend("x-widens" = true))]
    pub outside: Vec<String>,
    /// For the files of the prompt together, and for those that one touched file brings. The project's are cut
    /// before the user's.
    pub max_bytes: usize,
    /// How long a turn waits for each look at git's state. With 0, the model is not told of git.
    pub git_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        let names = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"];
        let above = ["CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules", "CLAUDE.local.md"];
        Self {
            names: names.map(|name| vec![name.to_owned()]).into(),
            rules: vec![".claude/rules".to_owned()],
            above: above.map(String::from).into(),
            outside: Vec::new(),
            max_bytes: 64 << 10,
            git_ms: 500,
        }
    }
}

/// A path as it is, then with its last part in the letter cases that people use. One call to `fs` can look
/// for these in all directories, where listing them would take a call each.
pub fn spellings(path: &str) -> Vec<String> {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let lower = name.to_lowercase();
    let (first, rest) = lower.split_at(lower.ceil_char_boundary(1));
    let mut all = vec![path.to_owned()];
    for name in [lower.clone(), first.to_uppercase() + rest, name.to_uppercase()] {
        let other = format!("{folder}{name}");
        if !all.contains(&other) {
            all.push(other);
        }
    }
    all
}

/// Whether a name is that of the user's own file in a project.
pub fn is_local(name: &str) -> bool {
    name.to_lowercase().contains(".local.")
}
