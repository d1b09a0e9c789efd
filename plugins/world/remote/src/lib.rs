//! A remote world: `fs` and `subprocess` from the machine that a launcher leads to.
//!
//! The far side is `dshd world`, a plugin like the local two, with this one in the daemon's place.
//! Before each call, it is sent the policy of the call's scope.

mod far;
mod link;

use std::{rc::Rc, time::Duration};

use dshd_sdk::{
    Code, Cx, Declare, Error, Method, Plugin, Result,
    api::{
        agents::{ListWork, SessionData, WorkSource},
        fs::{
            AppendSpill, Glob, Grep, ListDir, Locate, ReadFile, ReadLines, Remove, Rename, Spill, Stat,
            WriteFile,
        },
        prompt::Section,
        sandbox::{GetPolicy, Policy},
        subprocess::{
            Command, Exit, ListPrograms, Ran, Resize, RunCommand, SendSignal, Spawn, Stdin, WriteInput,
        },
    },
    draining,
    kernel::{Initialize, ScopeClosed},
    open_files::UserLimit,
    wire,
};
use dshd_world::{FilesConfig, Policies, ProcessesConfig};
use far::{Clear, FarConfig, LeftRunning, SetPolicy};
pub use far::{ROLE, serve_far_side};
use link::Link;
use tokio::sync::Mutex;

pub struct Remote {
    config: Config,
    init: Initialize,
    /// The lock is fair, which keeps calls in order.
    link: Mutex<Option<Rc<Link>>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// A command that runs its further arguments on the other machine, such as `["ssh", "HOST"]`.
    launcher: Vec<String>,
    /// The executable there.
    dshd: String,
    /// The directory to work in there. The default is the session's.
    dir: Option<String>,
    /// How long the far side may take to greet. A link that is silent for twice as long is given up.
    #[schemars(range(min = 1))]
    timeout_ms: u64,
    /// As the config of `fs`.
    fs: FilesConfig,
    /// As the config of `subprocess`.
    subprocess: ProcessesConfig,
}

impl Default for Config {
    fn default() -> Self {
        let (fs, subprocess) = Default::default();
        Self { launcher: Vec::new(), dshd: "dshd".into(), dir: None, timeout_ms: 20_000, fs, subprocess }
    }
}

impl Plugin for Remote {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sandbox"]);
        declare
            .serve(Self::forward::<Stat>)
            .serve(Self::forward::<Locate>)
            .serve(Self::forward::<ListDir>)
            .serve(Self::forward::<ReadFile>)
            .serve(Self::forward::<ReadLines>)
            .serve(Self::forward::<WriteFile>)
            .serve(Self::forward::<Remove>)
            .serve(Self::forward::<Rename>)
            .serve(Self::forward::<Glob>)
            .serve(Self::forward::<Grep>)
            .serve(Self::forward::<Spill>)
            .serve(Self::forward::<AppendSpill>)
            .serve(Self::run)
            .serve(Self::spawn)
            .serve(Self::control::<WriteInput>)
            .serve(Self::control::<SendSignal>)
            .serve(Self::control::<ListPrograms>)
            .serve(Self::control::<Resize>);
        // It takes the place of the prompt's own section of this name.
        declare.contribute(
            "directory",
            Section { changing: true, ..Section::default() },
            async |remote, cx, _| {
                let dir = remote.config.dir.clone().unwrap_or(cx.scope_data::<SessionData>().await?.cwd);
                Ok(format!("The working directory is {dir}. Your files and commands are on another machine."))
            },
        );
        declare.contribute("remote processes", WorkSource {}, async |remote, cx, ListWork { session }| {
            remote.control(cx, LeftRunning { session: session.unwrap_or_default() }).await
        });
        declare.listen("clear", async |remote, _, ScopeClosed { scope }| {
            remote.link.lock().await.iter().try_for_each(|link| link.notify(Clear { scope: scope.clone() }))
        });
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        if config.launcher.is_empty() {
            return Err(Error::invalid(r#"config needs a `launcher`, such as ["ssh", "HOST"]"#));
        }
        // The launcher inherits it.
        UserLimit::get().apply()?;
        Ok(Self { config, init, link: Mutex::default() })
    }
}

impl Remote {
    async fn forward<M: Method>(&self, cx: Cx, call: M) -> Result<M::Output> {
        let mut policy = cx.call(GetPolicy {}).await?;
        policy.cwd = self.config.dir.clone().unwrap_or(policy.cwd);
        let link = self.connected(&cx, &policy).await?;
        link.notify(SetPolicy { policy })?;
        link.relay(&cx, call).await
    }

    async fn run(&self, cx: Cx, mut call: RunCommand) -> Result<Ran> {
        add_variables(&cx, &mut call.command).await?;
        match call.command.timeout_ms {
            Some(_) => cx.without_deadline(self.forward(cx.clone(), call)).await,
            None => self.forward(cx, call).await,
        }
    }

    async fn spawn(&self, cx: Cx, mut call: Spawn) -> Result<Exit> {
        add_variables(&cx, &mut call.command).await?;
        let (is_interactive, drain) = (call.input != Stdin::Closed, draining());
        tokio::select! {
            exit = self.forward(cx, call) => exit,
            // Its input would go to the plugin's next process.
            () = drain.cancelled(), if is_interactive => {
                Err(Error::new(Code::AGAIN, "the process was ended because its world is being reloaded"))
            }
        }
    }

    /// For a call about a running process. It needs no policy, and makes no new link.
    async fn control<M: Method>(&self, cx: Cx, call: M) -> Result<M::Output> {
        let link = self.link.lock().await.clone().filter(|link| !link.is_lost());
        link.ok_or_else(|| Error::new(Code::NOT_FOUND, "the process is not running"))?.relay(&cx, call).await
    }

    /// The link, which is made at the first call, and again at the first after it was lost.
    async fn connected(&self, cx: &Cx, policy: &Policy) -> Result<Rc<Link>> {
        let mut current = self.link.lock().await;
        if let Some(link) = current.as_ref().filter(|link| !link.is_lost()) {
            return Ok(link.clone());
        }
        let Config { launcher, dshd, timeout_ms, fs, subprocess, .. } = self.config.clone();
        let init =
            Initialize { config: serde_json::to_value(FarConfig { fs, subprocess })?, ..self.init.clone() };
        // The client's environment has what a launcher needs, such as the socket of an ssh agent.
        let env = Policies::Asked.environment(cx, policy).await?;
        let link = Link::open(&launcher, &dshd, env, init, Duration::from_millis(timeout_ms)).await?;
        Ok(current.insert(Rc::new(link)).clone())
    }
}

/// The far side cannot read the scope's data.
async fn add_variables(cx: &Cx, command: &mut Command) -> Result<()> {
    for (name, value) in Policies::Asked.added_without_secrets(cx, command).await? {
        command.env.entry(name).or_insert(value);
    }
    Ok(())
}
