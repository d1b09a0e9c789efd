use std::{path::PathBuf, process::Stdio};

use dshd_protocol::{Context, Error, Result, home::Home, kernel::Status};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

/// How to start a daemon.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Launch {
    /// The `dshd` executable.
    pub program: PathBuf,
    pub home: Home,
    pub profile: Option<String>,
    /// Absolute paths.
    pub patches: Vec<PathBuf>,
    pub safe_mode: bool,
}

impl Launch {
    pub fn of(program: PathBuf, home: Home) -> Self {
        Self { program, home, profile: None, patches: Vec::new(), safe_mode: false }
    }

    /// The `dshd` on the `PATH`, in the home that the environment names.
    pub fn from_env() -> Result<Self> {
        Ok(Self::of("dshd".into(), Home::from_env()?))
    }

    /// Returns once the daemon listens. A private one lives as long as its child's `stdin`.
    pub(super) async fn spawn(&self, private: bool) -> Result<(Child, Status)> {
        let mut command = Command::new(&self.program);
        command.args(["serve", "--launched", if private { "private" } else { "service" }]);
        command.args(self.profile.iter().map(|name| format!("--profile={name}")));
        command.args(self.patches.iter().flat_map(|patch| ["--patch".as_ref(), patch.as_os_str()]));
        command.args(self.safe_mode.then_some("--safe-mode"));
        command.env("DSHD_HOME", self.home.path()).stdout(Stdio::piped());
        if private {
            command.stdin(Stdio::piped());
        } else {
            // Whoever reads this program's output would otherwise wait for the service to end.
            command.stdin(Stdio::null()).stderr(Stdio::null());
        }
        let mut child = command.spawn().context(format_args!("cannot run {}", self.program.display()))?;

        let mut report = String::new();
        if let Some(output) = child.stdout.take() {
            BufReader::new(output).read_line(&mut report).await?;
        }
        if let Ok(Ok(status)) = serde_json::from_str::<Result<Status>>(&report) {
            return Ok((child, status));
        }
        let exit = child.wait().await?;
        match serde_json::from_str::<Result<Status>>(&report) {
            Ok(Err(error)) => Err(error),
            _ => {
                Err(Error::failed(format!("the daemon ended as it started ({exit}); `dshd serve` shows why")))
            }
        }
    }
}
