//! Looks at repositories, through `subprocess` and so in the session's sandbox. It changes nothing.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::subprocess::{Command, RunCommand},
};

const TIMEOUT_MS: u64 = 20_000;
const KEEP_BYTES: usize = 1 << 20;
const TEMP_DIRS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// What git says where there is no repository. After any other failure there may be one.
const NOTHING_THERE: [&str; 3] = ["not a git repository", "No such file or directory", "Not a directory"];

pub struct World<'a> {
    pub cx: &'a Cx,
    dirs: OnceCell<Dirs>,
}

pub struct Dirs {
    /// The session's.
    pub own: PathBuf,
    home: PathBuf,
    temp: Option<PathBuf>,
}

pub struct Repository<'a> {
    world: &'a World<'a>,
    /// Git, with the options that lead it here.
    git: Vec<String>,
    /// Of the work tree. `None` in a bare repository.
    pub top: Option<PathBuf>,
    /// From the top to where the command runs.
    pub prefix: PathBuf,
    /// Where its history is.
    pub common_dir: PathBuf,
}

impl<'a> World<'a> {
    pub fn new(cx: &'a Cx) -> Self {
        Self { cx, dirs: OnceCell::new() }
    }

    /// The output, or `Err` within `Ok` with what the program said as it failed.
    pub async fn run(&self, argv: Vec<String>) -> Result<Result<String>> {
        let env = [("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let command = Command { argv, env, timeout_ms: Some(TIMEOUT_MS), ..Command::default() };
        let ran =
            self.cx.call(RunCommand { command, input: Default::default(), keep_bytes: KEEP_BYTES }).await?;
        match ran.exit.code {
            _ if ran.exit.timed_out => Err(Error::failed("looking at the repository took too long")),
            Some(0) => Ok(Ok(ran.stdout.head)),
            _ => Ok(Err(Error::failed(format!("{:?}", ran.stderr.head.lines().next().unwrap_or_default())))),
        }
    }

    pub async fn shell(&self, script: &str, arguments: Vec<String>) -> Result<Vec<String>> {
        let argv = ["sh", "-c", script, "sh"].map(String::from).into_iter().chain(arguments).collect();
        Ok(self.run(argv).await??.split_terminator('\0').map(str::to_owned).collect())
    }

    pub async fn dirs(&self) -> Result<&Dirs> {
        if let Some(dirs) = self.dirs.get() {
            return Ok(dirs);
        }
        let found = self.shell(r#"printf '%s\0' "$(pwd -P)" "$HOME" "$TMPDIR""#, Vec::new()).await?;
        let [own, home, temp] = &found[..] else {
            return Err(Error::failed("`sh` did not name the directory"));
        };
        let temp = (!temp.is_empty()).then(|| temp.into());
        Ok(self.dirs.get_or_init(|| Dirs { own: own.into(), home: home.into(), temp }))
    }

    /// `None` if there is none, or no git.
    pub async fn repository(&'a self, dir: &Path, options: &[String]) -> Result<Option<Repository<'a>>> {
        let dir = self.dirs().await?.absolute(dir);
        let git =
            ["git", "-c", "core.fsmonitor=", "-c", "core.quotePath=false", "-C", &dir.to_string_lossy()];
        let git: Vec<_> = git.map(String::from).into_iter().chain(options.iter().cloned()).collect();
        let ask = async |args: &[&str]| {
            self.run(git.iter().cloned().chain(args.iter().map(ToString::to_string)).collect()).await
        };
        let paths = ["rev-parse", "--absolute-git-dir", "--show-prefix", "--show-toplevel"];
        let found = match ask(&paths).await {
            Err(error) if error.code == Code::NOT_FOUND => return Ok(None),
            Ok(Err(_)) => ask(&paths[..2]).await?,
            found => found?,
        };
        let found = match found {
            Err(error) if NOTHING_THERE.iter().any(|words| error.message.contains(words)) => return Ok(None),
            found => found?,
        };
        let mut lines = found.lines().map(PathBuf::from);
        let (git_dir, prefix, top) =
            (lines.next().unwrap_or_default(), lines.next().unwrap_or_default(), lines.next());
        let linked = git_dir.parent().filter(|dir| dir.ends_with("worktrees") && !git_dir.ends_with(".git"));
        let common_dir = linked.and_then(Path::parent).unwrap_or(&git_dir).to_owned();
        Ok(Some(Repository { world: self, git, top, prefix, common_dir }))
    }
}

impl Dirs {
    pub fn absolute(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| self.own.join(path), |rest| self.home.join(rest))
    }
}

impl Repository<'_> {
    /// What a failure of git leaves unknown is an error.
    pub async fn git(&self, args: &[&str], more: &[String]) -> Result<String> {
        self.attempt(args, more).await?
    }

    /// `None` if git says no.
    pub async fn query(&self, args: &[&str]) -> Result<Option<String>> {
        Ok(self.attempt(args, &[]).await?.ok().map(|text| text.trim_end().to_owned()))
    }

    async fn attempt(&self, args: &[&str], more: &[String]) -> Result<Result<String>> {
        let args = args.iter().map(ToString::to_string).chain(more.iter().cloned());
        self.world.run(self.git.iter().cloned().chain(args).collect()).await
    }

    /// Whether it lies in a temp directory, and has nothing to do with the session's own.
    pub async fn is_scratch(&self) -> Result<bool> {
        let (Dirs { own, home, temp }, dir) = (self.world.dirs().await?, &self.common_dir);
        let is_temp = temp.as_ref().is_some_and(|temp| dir.starts_with(temp))
            || (TEMP_DIRS.iter().any(|temp| dir.starts_with(temp)) && !dir.starts_with(home));
        Ok(is_temp && !dir.starts_with(own) && !self.is_own().await?)
    }

    /// Whether it shares its history with the session's directory.
    pub async fn is_own(&self) -> Result<bool> {
        let own = self.world.repository(Path::new(""), &[]).await?;
        Ok(own.is_some_and(|own| own.common_dir == self.common_dir))
    }

    /// The files whose content is in no commit, from the top. One that was deleted has none to lose.
    pub async fn changes(&self, paths: &[String], staged: bool, untracked: bool) -> Result<Vec<String>> {
        if self.top.is_none() {
            return Ok(Vec::new());
        }
        let untracked = if untracked { "-unormal" } else { "-uno" };
        let status = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", untracked, "--"];
        let listed = self.git(&status, paths).await?;
        let entries: Vec<_> = listed.split('\0').filter_map(|entry| entry.split_at_checked(3)).collect();
        let is_conflict = |state: &str| state.contains('U') || state == "AA " || state == "DD ";
        // What a merge that has stopped has staged is in the commits that it merges.
        let staged = staged && !entries.iter().any(|(state, _)| is_conflict(state));
        let is_lost = |state: &str| {
            state.trim_end().get(1..).is_some_and(|in_tree| in_tree.starts_with(['M', 'T', 'A', '?']))
                || (staged && state.starts_with(['M', 'T', 'A']))
        };
        let lost = entries.iter().filter(|(state, _)| !is_conflict(state) && is_lost(state));
        Ok(lost.map(|(_, path)| (*path).to_owned()).collect())
    }

    /// The subjects of the commits that these arguments of `git log` choose.
    pub async fn commits(&self, revisions: &[String]) -> Result<Vec<String>> {
        let log = ["log", "--no-show-signature", "--ignore-missing", "--format=\"%s\""];
        let listed = self.git(&log, &[revisions, &["--".to_owned()]].concat()).await?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// Whether each file that `range` changes is the same in the two of `compared`, or in it and the work tree.
    pub async fn has_changes_of(&self, range: &str, compared: &[&str]) -> Result<bool> {
        let names = async |revisions: &[&str]| {
            let diff = ["diff", "--name-only", "--no-renames", "--no-relative", "--end-of-options"];
            self.query(&[&diff, revisions, &["--"]].concat()).await
        };
        let (Some(changed), Some(differing)) = (names(&[range]).await?, names(compared).await?) else {
            return Ok(false);
        };
        let differing: std::collections::HashSet<_> = differing.lines().collect();
        Ok(!changed.is_empty() && !changed.lines().any(|name| differing.contains(name)))
    }
}
