//! The change as the reviewer gets it: the diff if it fits, and otherwise the names of the files.

use dshd_markdown::fenced;
use dshd_sdk::{
    Code, Result,
    api::{log::Permission, subprocess::Captured},
};

use crate::{git::Git, target::Change};

/// The plain diff, whatever the config says. Filters, as of Git LFS, do run, with the session's permission.
const DIFF: [&str; 5] = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--find-renames"];

/// Each costs a process. The reviewer reads the others itself.
const UNTRACKED_SHOWN: usize = 30;

pub struct Material {
    pub text: String,
    /// False if the reviewer has to fetch a part of the change.
    pub is_whole: bool,
}

impl Material {
    /// `None` if nothing has changed. The diffs together have at most `room` bytes, and leave out the files
    /// in `hidden`.
    pub async fn of(git: &Git<'_>, change: &Change, hidden: &[String], room: usize) -> Result<Option<Self>> {
        let mut material = Self { text: String::new(), is_whole: true };
        let Change::Commits { base, tip } = change else {
            let head = match git.commit("HEAD").await? {
                Some(_) => "HEAD".to_owned(),
                None => git.empty_tree().await?,
            };
            material.add_diff(git, &[&head], hidden, room).await?;
            material.add_untracked(git, room).await?;
            return Ok(Some(material).filter(|material| !material.text.is_empty()));
        };
        let (from, range) = match base {
            Some(base) => (base.clone(), format!("{base}..{tip}")),
            None => (git.empty_tree().await?, tip.clone()),
        };
        material.add_diff(git, &[&from, tip], hidden, room).await?;
        if material.text.is_empty() {
            return Ok(None);
        }
        let log = git
            .output(&["log", "-50", "--no-show-signature", "--format=%h %s%n%b", &range, "--"], room / 8)
            .await?;
        material.text += &format!(
            "What its commits say:\n{}\n\nThe working tree may be at another version. \
            `git show {tip}:PATH` gives a file as the change left it.",
            listed(&log)
        );
        Ok(Some(material))
    }

    async fn add_diff(&mut self, git: &Git<'_>, ends: &[&str], hidden: &[String], room: usize) -> Result<()> {
        let excluded = Vec::from_iter(hidden.iter().map(|path| format!(":(exclude,literal){path}")));
        let paths = Vec::from_iter(["--"].into_iter().chain(excluded.iter().map(String::as_str)));
        let diff = git.output(&[&DIFF[..], ends, &paths].concat(), room).await?;
        let command = format!("git diff {}", ends.join(" "));
        if diff.overflow.is_some() {
            let files = git.output(&[&DIFF[..], &["--numstat"], ends, &paths].concat(), room / 4).await?;
            self.is_whole = false;
            self.text += &format!(
                "The diff is too large to give here. Read it in parts with `{command} -- PATH`, the riskiest files \
                first, and skip generated ones. Lines added and removed in each file:\n{}\n\n",
                listed(&files)
            );
        } else if !diff.head.is_empty() {
            self.text += &format!("The output of `{command}`:\n{}\n\n", fenced("diff", &diff.head));
        }
        Ok(())
    }

    async fn add_untracked(&mut self, git: &Git<'_>, room: usize) -> Result<()> {
        let found = git.output(&["ls-files", "-z", "--others", "--exclude-standard"], room / 4).await?;
        let mut unread = Vec::new();
        // What follows the last NUL is empty, or a name that was cut.
        let names = found.head.rsplit_once('\0').into_iter().flat_map(|(whole, _)| whole.split('\0'));
        for (at, name) in names.enumerate() {
            let left = room.saturating_sub(self.text.len());
            match if at < UNTRACKED_SHOWN && left > 0 { new_file(git, name, left).await? } else { None } {
                Some(diff) => {
                    self.text +=
                        &format!("A new file that git does not track yet:\n{}\n\n", fenced("diff", &diff))
                }
                None => unread.push(name),
            }
        }
        if found.overflow.is_some() {
            unread.push("[and more: `git status --short` lists them]");
        }
        if !unread.is_empty() {
            self.is_whole = false;
            self.text += &format!(
                "These new files are part of the change. Read them:\n{}\n\n",
                fenced("", &unread.join("\n"))
            );
        }
        Ok(())
    }
}

/// It is read in the sandbox whatever the session's permission, so that a stray `.env` has placeholders.
async fn new_file(git: &Git<'_>, name: &str, room: usize) -> Result<Option<String>> {
    let path = format!("./{name}");
    let arguments = [&DIFF[..], &["--no-index", "--", "/dev/null", &path]].concat();
    match git.run(&arguments, room, Some(Permission::ReadOnly)).await {
        Ok(ran) => Ok(Some(ran.stdout.head).filter(|diff| !diff.is_empty() && ran.stdout.overflow.is_none())),
        Err(error) if error.code == Code::CANCELLED => Err(error),
        Err(_) => Ok(None),
    }
}

fn listed(output: &Captured) -> String {
    fenced("", &output.to_string())
}
