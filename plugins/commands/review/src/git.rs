//! git, in the session's world.

use dshd_sdk::{
    Cx, Error, Result,
    api::{
        fs::Locate,
        log::Permission,
        subprocess::{Captured, Command, Ran, RunCommand},
    },
};

const TIMEOUT_MS: u64 = 60_000;

/// For an answer that is a name, or a list of names.
const ANSWER_BYTES: usize = 1 << 20;

pub struct Git<'a> {
    pub cx: &'a Cx,
    /// The top of the working tree. Until it is known, git runs in the session's directory.
    pub root: Option<String>,
}

impl<'a> Git<'a> {
    /// The error says why there is no repository.
    pub async fn open(cx: &'a Cx) -> Result<Self> {
        let root = Self { cx, root: None }.output(&["rev-parse", "--show-toplevel"], ANSWER_BYTES).await?;
        Ok(Self { cx, root: Some(root.head.trim_end_matches('\n').to_owned()) })
    }

    /// The trimmed output. `None` if git says no, or prints nothing.
    pub async fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let Ran { exit, stdout, .. } = self.run(arguments, ANSWER_BYTES, None).await?;
        Ok(Some(stdout.head.trim().to_owned()).filter(|text| exit.code == Some(0) && !text.is_empty()))
    }

    /// It is an error if git fails.
    pub async fn output(&self, arguments: &[&str], keep_bytes: usize) -> Result<Captured> {
        let Ran { exit, stdout, stderr, .. } = self.run(arguments, keep_bytes, None).await?;
        if exit.code != Some(0) {
            return Err(Error::failed(format!("git {}: {}", arguments[0], stderr.head.trim())));
        }
        Ok(stdout)
    }

    /// The id of the commit that a name means. The name must not start with a dash.
    pub async fn commit(&self, name: &str) -> Result<Option<String>> {
        let id = self.ask(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).await?;
        Ok(id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())))
    }

    /// The tracked files that the sandbox hides. git fails on those in the working tree, or takes them for deleted.
    pub async fn hidden_files(&self) -> Result<Vec<String>> {
        let changed =
            self.output(&["diff-files", "-z", "--name-only", "--ignore-submodules"], ANSWER_BYTES).await?;
        let (root, names) = (self.root.as_deref().unwrap_or("."), changed.head.split_terminator('\0'));
        let paths = names.clone().map(|name| format!("{root}/{name}")).collect();
        let places = self.cx.call(Locate { paths }).await.unwrap_or_default();
        Ok(names.zip(places).filter(|(_, place)| !place.readable).map(|(name, _)| name.to_owned()).collect())
    }

    /// What a first commit is compared with.
    pub async fn empty_tree(&self) -> Result<String> {
        Ok(self.output(&["hash-object", "-t", "tree", "--stdin"], ANSWER_BYTES).await?.head.trim().to_owned())
    }

    pub async fn run(
        &self,
        arguments: &[&str],
        keep_bytes: usize,
        permission: Option<Permission>,
    ) -> Result<Ran> {
        let git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=", "-c", "core.quotePath=false"];
        let command = Command {
            argv: git.iter().chain(arguments).map(ToString::to_string).collect(),
            cwd: self.root.clone(),
            env: [("LC_ALL".into(), "C".into())].into(),
            permission,
            timeout_ms: Some(TIMEOUT_MS),
            ..Command::default()
        };
        let ran = self.cx.call(RunCommand { command, input: Default::default(), keep_bytes }).await?;
        if ran.exit.timed_out {
            return Err(Error::failed(format!(
                "git {} took more than {} s",
                arguments[0],
                TIMEOUT_MS / 1000
            )));
        }
        Ok(ran)
    }
}
