//! What a commit could hold, what stands in its way, and what it would run.

use std::collections::{BTreeMap, HashMap};

use dshd_sdk::{
    Cx, Result,
    api::{
        commit::{CommitFile, CommitObstacle, CommitProgram, CommitStatus},
        fs::Locate,
        rewind::FileChange,
        sandbox::GetPolicy,
    },
};
use wildmatch::WildMatch;

use crate::{
    digest,
    git::{Git, terminated, whole_output},
    programs,
};

const MAX_FILES: usize = 5000;

/// Besides the names that the sandbox masks or hides.
const SECRET_NAMES: &str = "*.pem *.key *.p12 *.pfx *.jks *.keystore *.tfstate id_rsa id_dsa id_ecdsa id_ed25519 \
    .pypirc .pgpass .git-credentials credentials credentials.json secrets.json secrets.toml secrets.yaml secrets.yml";
const TEMPLATES: [&str; 4] = [".example", ".sample", ".template", ".dist"];

pub struct Status {
    pub shown: CommitStatus,
    /// At the top of the work tree, with hooks and filters off.
    pub git: Git,
    /// git's own path.
    pub program: String,
    pub index: String,
    /// Also those that `shown` leaves out.
    pub changes: Changes,
    pub stamps: HashMap<String, String>,
}

pub type Changes = BTreeMap<String, Change>;

#[derive(Debug, Default, PartialEq)]
pub struct Change {
    kind: FileChange,
    pub is_staged: bool,
    is_unstaged: bool,
    /// A mode and an object, as `git update-index --index-info` takes them. Empty for an untracked file.
    pub in_head: String,
    in_index: String,
}

pub async fn read(cx: &Cx) -> Result<Status> {
    let (git, shown) = (Git::new(cx), CommitStatus::default());
    let (program, index, changes, stamps) = Default::default();
    let mut status = Status { shown, git, program, index, changes, stamps };
    let ran = status.git.run(status.git.command(&["git", "rev-parse", "--show-toplevel"]), "").await?;
    if ran.stderr.head.contains("not a git repository") {
        status.shown.obstacle = Some(CommitObstacle::NoRepository);
        return Ok(status);
    }
    let root = whole_output(ran)?;
    status.shown.root = root.strip_suffix('\n').unwrap_or(&root).to_owned();
    status.git.root = Some(status.shown.root.clone());

    let probed = status.probe().await?;
    status.shown.programs.extend(programs::find_and_disable(&mut status.git).await?);
    let argv = "git status --porcelain=v2 -z --branch --no-ahead-behind --no-renames -uall --ignore-submodules=dirty";
    let listed = status.git.output(&Vec::from_iter(argv.split(' ')), "").await?;
    status.changes = parse(&listed, &mut status.shown);
    status.list_files().await?;

    let CommitStatus { root, branch, head, programs, .. } = &status.shown;
    let mut parts =
        vec![root.as_str(), &probed, branch.as_deref().unwrap_or(""), head.as_deref().unwrap_or("")];
    parts.extend(programs.iter().map(|program| program.name.as_str()));
    status.shown.state = digest(&parts);
    Ok(status)
}

impl Status {
    /// Gives all that the script printed, which changes with a hook's content.
    async fn probe(&mut self) -> Result<String> {
        let printed = self.git.output(&["sh", "-c", include_str!("probe.sh")], "").await?;
        let mut fields = printed.split('\0');
        let mut next = || fields.next().unwrap_or_default();
        (self.program, self.index) = (next().to_owned(), next().to_owned());
        self.shown.obstacle = match next() {
            "" => None,
            "identity" => Some(CommitObstacle::NoIdentity),
            "MERGE_HEAD" => Some(CommitObstacle::Merge),
            "CHERRY_PICK_HEAD" => Some(CommitObstacle::CherryPick),
            "REVERT_HEAD" => Some(CommitObstacle::Revert),
            _ => Some(CommitObstacle::Rebase),
        };
        while let (Some(name), Some(real), Some(_)) = (fields.next(), fields.next(), fields.next()) {
            let inner = real.strip_prefix(&self.shown.root).and_then(|rest| rest.strip_prefix('/'));
            let is_in_work_tree = inner.is_some_and(|inner| !inner.starts_with(".git/"));
            self.shown.programs.push(CommitProgram { name: name.to_owned(), is_in_work_tree });
        }
        Ok(printed)
    }

    async fn list_files(&mut self) -> Result<()> {
        let can_name = |path: &str| !path.contains(char::REPLACEMENT_CHARACTER) && !path.ends_with('/');
        if self.changes.iter().any(|(path, change)| change.is_staged && !can_name(path)) {
            self.shown.obstacle.get_or_insert(CommitObstacle::StagedName);
        }
        let mut listed = Vec::from_iter(self.changes.iter().filter(|(path, _)| can_name(path)));
        listed.sort_by_key(|(_, change)| (!change.is_staged, change.in_head.is_empty()));
        listed.truncate(MAX_FILES);
        let paths = Vec::from_iter(listed.iter().map(|(path, _)| path.as_str()));
        self.stamps = stamps(&self.git, &paths).await?;
        let secrets = look_secret(&self.git.cx, &self.shown.root, &paths).await?;
        let has_staged = listed.iter().any(|(_, change)| change.is_staged);
        for ((path, change), looks_secret) in listed.into_iter().zip(secrets) {
            let stamp = self.stamps.get(path).map_or("", String::as_str);
            self.shown.files.push(CommitFile {
                path: path.clone(),
                change: change.kind,
                is_staged: change.is_staged,
                is_unstaged: change.is_unstaged,
                looks_secret,
                is_suggested: change.is_staged == has_staged
                    && (!looks_secret || change.kind == FileChange::Deleted),
                version: digest(&[&change.in_index, stamp]),
            });
        }
        self.shown.left_out = self.changes.len() - self.shown.files.len();
        Ok(())
    }
}

/// For each path that exists, a text that any write changes. Reading the files could take minutes.
pub async fn stamps(git: &Git, paths: &[&str]) -> Result<HashMap<String, String>> {
    // It fails for a deleted file, and goes on. No path has two slashes in a row.
    let command = git.command(&["xargs", "-0", "-r", "stat", "-c", "%n//%f %s %i %y %z//", "--"]);
    let printed = git.run(command, &terminated(paths.iter().copied())).await?.stdout.head;
    let records = printed.split("//\n").filter_map(|record| record.split_once("//"));
    Ok(records.map(|(path, stamp)| (path.to_owned(), stamp.to_owned())).collect())
}

async fn look_secret(cx: &Cx, root: &str, paths: &[&str]) -> Result<Vec<bool>> {
    let policy = cx.call(GetPolicy {}).await?;
    let names = policy.secret_names.iter().chain(&policy.hidden_names).map(String::as_str);
    let names = Vec::from_iter(names.chain(SECRET_NAMES.split_whitespace()).map(WildMatch::new));
    let is_named = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        names.iter().any(|it| it.matches(name)) && !TEMPLATES.iter().any(|ending| name.ends_with(ending))
    };
    // One link that loops fails the call. The names still count then, and the sandbox still hides.
    let whole = paths.iter().map(|path| format!("{root}/{path}")).collect();
    let places = cx.call(Locate { paths: whole }).await.unwrap_or_default();
    let leads_to_secret = |at: usize| places.get(at).is_some_and(|it| !it.readable || is_named(&it.path));
    Ok(paths.iter().enumerate().map(|(at, path)| is_named(path) || leads_to_secret(at)).collect())
}

fn parse(listed: &str, shown: &mut CommitStatus) -> Changes {
    let mut changes = Changes::new();
    for record in listed.split_terminator('\0') {
        if let Some(head) = record.strip_prefix("# branch.oid ") {
            shown.head = (head != "(initial)").then(|| head.to_owned());
        } else if let Some(branch) = record.strip_prefix("# branch.head ") {
            shown.branch = (branch != "(detached)").then(|| branch.to_owned());
        } else if let Some(path) = record.strip_prefix("? ") {
            // After `git rm --cached` it is listed twice.
            let added = || Change { kind: FileChange::Added, ..Change::default() };
            changes.entry(path.to_owned()).or_insert_with(added).is_unstaged = true;
        } else if record.starts_with("u ") {
            shown.obstacle.get_or_insert(CommitObstacle::Conflicts);
        } else if let ["1", marks, _, head_mode, index_mode, _, head, index, path] =
            Vec::from_iter(record.splitn(9, ' '))[..]
        {
            let kind = match marks.chars().find(|mark| *mark != '.') {
                Some('A') => FileChange::Added,
                Some('D') => FileChange::Deleted,
                _ => FileChange::Modified,
            };
            let (is_staged, is_unstaged) = (!marks.starts_with('.'), !marks.ends_with('.'));
            let (in_head, in_index) = (format!("{head_mode} {head}"), format!("{index_mode} {index}"));
            changes.insert(path.to_owned(), Change { kind, is_staged, is_unstaged, in_head, in_index });
        }
    }
    changes
}

/// The cause and the remedy.
pub fn explain(obstacle: CommitObstacle) -> String {
    let under_way =
        |what| format!("a {what} is under way; finish it with `git {what} --continue`, or abort it");
    match obstacle {
        CommitObstacle::NoRepository => {
            "this directory is in no git repository; make one with `git init`".into()
        }
        CommitObstacle::NoIdentity => {
            "git does not know who you are; set `user.name` and `user.email` with `git config --global`"
                .into()
        }
        CommitObstacle::Merge => under_way("merge"),
        CommitObstacle::Rebase => under_way("rebase"),
        CommitObstacle::CherryPick => under_way("cherry-pick"),
        CommitObstacle::Revert => under_way("revert"),
        CommitObstacle::Conflicts => "some files have conflicts; resolve them and `git add` them".into(),
        CommitObstacle::StagedName => "a staged file's name is not UTF-8; use `git commit`".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_says_how_a_file_changed_and_what_is_staged_of_it() {
        for (listed, expected) in [
            ("1 MM N... 1 2 3 a b x y\0", ("x y", FileChange::Modified, true, true)),
            ("1 .D N... 1 2 3 a b x\0", ("x", FileChange::Deleted, false, true)),
            ("1 A. N... 0 2 3 0 b \"x\n\0", ("\"x\n", FileChange::Added, true, false)),
            ("1 D. N... 1 0 0 a 0 x\0? x\0", ("x", FileChange::Deleted, true, true)),
            ("# branch.oid (initial)\0? 1 x\0", ("1 x", FileChange::Added, false, true)),
        ] {
            let changes = parse(listed, &mut CommitStatus::default());
            let found =
                changes.iter().map(|(path, it)| (path.as_str(), it.kind, it.is_staged, it.is_unstaged));
            assert_eq!(Vec::from_iter(found), [expected]);
        }
    }
}
