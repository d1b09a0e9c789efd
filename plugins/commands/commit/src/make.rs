//! Making the commit. It is built in a copy of the index, so a failure leaves the user's own as it was.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        commit::{CommitChoice, CommitFile, CommitMade, MakeCommit},
        sessions::new_key,
        subprocess::{Command, RunCommand},
    },
    wire::serde::Serialize,
};
use tokio::sync::Mutex;

use crate::{
    git::{Git, QUIET, parameters, terminated, whole_output},
    status::{self, Status},
};

const MESSAGE_BYTES: usize = 100_000;

/// How much of the hooks' output an error has.
const OUTPUT_BYTES: usize = 20_000;

/// By session: the lock that lets one commit run at a time, and the last commit, for a caller that lost its answer.
#[derive(Default)]
pub struct Commits(RefCell<HashMap<String, Rc<Mutex<Option<Done>>>>>);

struct Done {
    request: MakeCommit,
    made: CommitMade,
}

impl Commits {
    /// `as_progress` makes an item of the caller's stream from a piece of output.
    pub async fn make<P: Serialize>(
        &self,
        cx: &Cx,
        request: &MakeCommit,
        as_progress: fn(String) -> P,
    ) -> Result<CommitMade> {
        if request.message.trim().is_empty() || request.files.is_empty() {
            return Err(Error::invalid("a commit needs a message and at least one file"));
        } else if request.message.len() > MESSAGE_BYTES {
            return Err(Error::new(
                Code::LIMIT,
                format!("a commit's message may have {MESSAGE_BYTES} bytes"),
            ));
        }
        let lock = self.0.borrow_mut().entry(request.session.clone()).or_default().clone();
        let mut last = lock.lock().await;
        if let Some(done) = last.as_ref().filter(|done| done.request == *request) {
            return Ok(done.made.clone());
        }
        let status = status::read(cx).await?;
        let chosen = check(&status, request)?;

        // From here on there is something to clear up, also if the caller has gone.
        let cancellation = cx.handle_cancel();
        let git = Git { cx: cx.detached(), ..status.git.clone() };
        let work =
            Work { index: format!("{}-dshd-{}", status.index, new_key()), git, status: &status, chosen };
        let commit = async {
            work.stage().await?;
            work.check_has_change().await?;
            if cancellation.token.is_cancelled() {
                return Err(Error::cancelled());
            }
            let command = Command { merge_output: true, ..work.as_user(&["commit", "--quiet", "--file=-"]) };
            let input = request.message.as_str().into();
            let mut call = work.git.cx.call(RunCommand { command, input, keep_bytes: OUTPUT_BYTES });
            while let Some(Some(piece)) = cancellation.token.run_until_cancelled(call.next()).await {
                _ = cx.progress(&as_progress(piece)).await;
            }
            if cancellation.token.is_cancelled() {
                call.cancel();
            }
            let ran = call.await?;
            match ran.exit.code {
                Some(0) => Ok(()),
                _ => {
                    Err(Error::failed(format!("git made no commit:\n{}", ran.stdout.to_string().trim_end())))
                }
            }
        };
        let made = work.finish(commit.await).await?;
        *last = Some(Done { request: request.clone(), made: made.clone() });
        Ok(made)
    }
}

/// A file that goes in, and whether it goes in as the work tree has it.
pub type Chosen<'a> = (&'a CommitFile, bool);

pub fn chosen<'a>(status: &'a Status, choices: &[CommitChoice]) -> Vec<Chosen<'a>> {
    let whole: HashMap<_, _> = choices.iter().map(|it| (it.path.as_str(), it.is_whole)).collect();
    let choose = |file: &'a CommitFile| {
        Some((file, (*whole.get(file.path.as_str())? || !file.is_staged) && file.is_unstaged))
    };
    status.shown.files.iter().filter_map(choose).collect()
}

fn check<'a>(status: &'a Status, request: &MakeCommit) -> Result<Vec<Chosen<'a>>> {
    if let Some(obstacle) = status.shown.obstacle {
        return Err(Error::failed(status::explain(obstacle)));
    } else if status.shown.state != request.state {
        return Err(changed("the branch, its last commit or a hook"));
    }
    let versions: HashSet<_> = status.shown.files.iter().map(|file| (&file.path, &file.version)).collect();
    match request.files.iter().find(|file| !versions.contains(&(&file.path, &file.version))) {
        Some(file) => Err(changed(&file.path)),
        None => Ok(chosen(status, &request.files)),
    }
}

fn changed(what: &str) -> Error {
    Error::new(
        Code::CONFLICT,
        format!("{what} has changed since it was shown, so no commit was made; look again"),
    )
}

struct Work<'a> {
    status: &'a Status,
    git: Git,
    chosen: Vec<Chosen<'a>>,
    /// The copy. Its name is random, so that nobody can have put a link there.
    index: String,
}

impl Work<'_> {
    /// git on the copy. If the user was shown programs, it has their environment and config, as in their own shell.
    fn as_user(&self, arguments: &[&str]) -> Command {
        let mut command = self.git.command(&[&[self.status.program.as_str()][..], arguments].concat());
        if !self.status.shown.programs.is_empty() {
            let env = [("GIT_CONFIG_PARAMETERS", parameters(QUIET)), ("GIT_TERMINAL_PROMPT", "0".into())];
            let env = env.into_iter().chain([("GIT_NO_LAZY_FETCH", "1".into())]);
            command.env = env.map(|(name, value)| (name.into(), value)).collect();
            (command.is_typed, command.timeout_ms) = (true, None);
        }
        command.env.insert("GIT_INDEX_FILE".into(), self.index.clone());
        command
    }

    async fn stage(&self) -> Result<()> {
        // git compares a file's time with that of the index, so the copy must keep it.
        let copy = r#"[ ! -f "$1" ] || cp -p -- "$1" "$2""#;
        self.git.output(&["sh", "-c", copy, "sh", &self.status.index, &self.index], "").await?;

        let taken: HashSet<_> = self.chosen.iter().map(|(file, _)| &file.path).collect();
        let left =
            self.status.changes.iter().filter(|(path, change)| change.is_staged && !taken.contains(path));
        let as_in_head =
            String::from_iter(left.map(|(path, change)| format!("{}\t{path}\0", change.in_head)));
        let mut unstage = self.git.command(&["git", "update-index", "-z", "--index-info"]);
        unstage.env.insert("GIT_INDEX_FILE".into(), self.index.clone());
        whole_output(self.git.run(unstage, &as_in_head).await?)?;

        let paths =
            Vec::from_iter(self.chosen.iter().filter(|(_, whole)| *whole).map(|(it, _)| it.path.as_str()));
        let add = self.as_user(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]);
        whole_output(self.git.run(add, &terminated(paths.iter().copied())).await?)?;
        // The agent may be at work, and may have written since the check.
        let stamps = status::stamps(&self.git, &paths).await?;
        match paths.into_iter().find(|path| stamps.get(*path) != self.status.stamps.get(*path)) {
            Some(path) => Err(changed(path)),
            None => Ok(()),
        }
    }

    /// With nothing to commit, git prints a status. That runs the filters of submodules, which nobody was shown.
    async fn check_has_change(&self) -> Result<()> {
        let diff = "git diff --cached --quiet --no-ext-diff --no-textconv --ignore-submodules=none";
        let mut command = self.git.command(&Vec::from_iter(diff.split(' ')));
        command.env.insert("GIT_INDEX_FILE".into(), self.index.clone());
        let ran = self.git.run(command, "").await?;
        if ran.exit.code == Some(1) {
            return Ok(());
        }
        whole_output(ran)?;
        Err(Error::failed("there is nothing to commit: the chosen files are as the last commit has them"))
    }

    async fn finish(&self, outcome: Result<()>) -> Result<CommitMade> {
        let lock = format!("{}.lock", self.index);
        let removed = self.git.output(&["rm", "-f", "--", &self.index, &lock], "").await;
        self.git.cx.warn_on_error("cannot remove the copy of git's index", removed);
        // One that is stopped in its `post-commit` hook has been made all the same.
        if let Err(error) = outcome
            && (error.code != Code::CANCELLED || self.git.head().await? == self.status.shown.head)
        {
            return Err(error);
        }
        let warning = self.update_index().await.err().map(|error| {
            format!("git's index still has the old files ({error}); run `git reset` to bring it up to date")
        });
        let line =
            self.git.output(&["git", "log", "-1", "--no-show-signature", "--format=%h %s"], "").await?;
        let (id, subject) = line.trim_end().split_once(' ').unwrap_or((line.trim_end(), ""));
        Ok(CommitMade { id: id.to_owned(), subject: subject.to_owned(), warning })
    }

    /// Gives the user's index what went in, which a hook may have changed or added to.
    async fn update_index(&self) -> Result<()> {
        let diff =
            "git diff-tree -r -z --raw --root --no-renames --no-commit-id --ignore-submodules=none HEAD";
        let printed = self.git.output(&Vec::from_iter(diff.split(' ')), "").await?;
        let fields = Vec::from_iter(printed.split('\0'));
        // A chosen file that the commit does not change is as the last commit had it.
        let unchanged =
            self.chosen.iter().filter_map(|(file, _)| self.status.changes.get_key_value(&file.path));
        let unchanged = unchanged.filter(|(_, change)| change.is_staged);
        let mut entries = String::from_iter(unchanged.map(|(path, it)| format!("{}\t{path}\0", it.in_head)));
        for [record, path] in fields.as_chunks::<2>().0 {
            if let [_, mode, _, object, _] = Vec::from_iter(record.split(' '))[..] {
                entries += &format!("{mode} {object}\t{path}\0");
            }
        }
        self.git.output(&["git", "update-index", "-z", "--index-info"], &entries).await?;
        // The new entries have no times yet, so git's plumbing would take their files for changed.
        _ = self.git.output(&["git", "update-index", "-q", "--ignore-submodules", "--refresh"], "").await;
        Ok(())
    }
}
