//! git in the session's world, with every way closed in which a repository could name a program.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        log::Permission,
        subprocess::{Command, Ran, RunCommand},
    },
};

/// The user's `PATH` may have a folder of the workspace, in which the model could put a `git` of its own.
const SYSTEM_PATH: &str = "/usr/bin:/usr/local/bin:/bin:/run/current-system/sw/bin";

const TIMEOUT_MS: u64 = 120_000;
const OUTPUT_BYTES: usize = 8 << 20;

/// These change no commit, so they also hold where the user's programs run.
pub const QUIET: [(&str, &str); 3] =
    [("core.fsmonitor", ""), ("gc.auto", "0"), ("maintenance.auto", "false")];

#[derive(Clone)]
pub struct Git {
    pub cx: Cx,
    /// The top of the work tree, once it is known.
    pub root: Option<String>,
    /// Laid over all of git's config.
    pub settings: Vec<(String, String)>,
}

impl Git {
    pub fn new(cx: &Cx) -> Self {
        let settings = QUIET.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        Self { cx: cx.clone(), root: None, settings }
    }

    /// It has no sandbox, because within one git would see placeholders and the model's own hooks and config.
    pub fn command(&self, argv: &[&str]) -> Command {
        let settings = parameters(self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let env = [
            ("PATH", SYSTEM_PATH),
            ("LC_ALL", "C"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_ALLOW_PROTOCOL", ""),
            ("GIT_CONFIG_PARAMETERS", settings.as_str()),
        ];
        Command {
            argv: argv.iter().map(ToString::to_string).collect(),
            cwd: self.root.clone(),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            permission: Some(Permission::Full),
            timeout_ms: Some(TIMEOUT_MS),
            ..Command::default()
        }
    }

    pub async fn run(&self, command: Command, input: &str) -> Result<Ran> {
        let call = self.cx.call(RunCommand { command, input: input.into(), keep_bytes: OUTPUT_BYTES });
        call.await.map_err(|error| match error.code {
            Code::NOT_FOUND => Error::failed(format!("cannot run git from {SYSTEM_PATH}: {error}")),
            _ => error,
        })
    }

    /// All that a command prints. It is an error if it fails.
    pub async fn output(&self, argv: &[&str], input: &str) -> Result<String> {
        whole_output(self.run(self.command(argv), input).await?)
    }

    /// Absent before the first commit.
    pub async fn head(&self) -> Result<Option<String>> {
        let ran = self.run(self.command(&["git", "rev-parse", "--verify", "--quiet", "HEAD"]), "").await?;
        Ok((ran.exit.code == Some(0)).then(|| ran.stdout.head.trim().to_owned()))
    }
}

pub fn whole_output(ran: Ran) -> Result<String> {
    if ran.exit.timed_out {
        Err(Error::failed(format!("git took more than {} s", TIMEOUT_MS / 1000)))
    } else if ran.exit.code != Some(0) {
        Err(Error::failed(format!("git failed: {}", ran.stderr.head.trim())))
    } else if ran.stdout.overflow.is_some() {
        Err(Error::new(Code::LIMIT, "too many files have changed; name the generated ones in .gitignore"))
    } else {
        Ok(ran.stdout.head)
    }
}

/// Settings as git passes `-c` on to its own children, so they bind each git of a script.
pub fn parameters<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let escaped = |text: &str| text.replace('\'', r"'\''");
    let all = settings.into_iter().map(|(key, value)| format!("'{}'='{}'", escaped(key), escaped(value)));
    Vec::from_iter(all).join(" ")
}

/// A list as git and `xargs -0` read it.
pub fn terminated<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    items.into_iter().flat_map(|item| [item, "\0"]).collect()
}
