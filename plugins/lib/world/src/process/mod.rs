//! The `subprocess` service on this machine.

mod capture;
mod child;
mod output;
mod prepare;
mod typed;

use std::{
    cell::RefCell, collections::HashMap, fs::File, future::pending, path::PathBuf, rc::Rc, time::Duration,
};

use capture::{Capture, Preview};
use child::{Child, Control, Launch, Stream};
use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Result,
    api::{
        agents::Work,
        log::Notice,
        scope::AnyScope,
        sessions::Append,
        subprocess::{
            Activity, Command, Exit, ListPrograms, Ran, Resize, RunCommand, SendSignal, Spawn, Stdin,
            WriteInput,
        },
    },
    draining, wire,
};
use indexmap::IndexMap;
pub use prepare::exec;
use prepare::{Prepared, Sandboxes};

use crate::{
    Policies,
    network::Network,
    rules::Rules,
    sandbox::Entered,
    sys::{
        self,
        confine::SandboxConfig,
        mark::Mark,
        tree::{self, Reaper, Tree},
    },
    temp::{Temp, name},
};

/// How much of a command line a list of work quotes.
const QUOTED_CHARS: usize = 100;

pub struct Processes {
    policies: Policies,
    sandboxes: Sandboxes,
    network: Network,
    data_dir: PathBuf,
    reaper: Rc<Reaper>,
    grace: Duration,
    /// By scope and name.
    spawned: RefCell<HashMap<(String, String), Rc<Control>>>,
}

#[wire(config)]
#[serde(default)]
pub struct ProcessesConfig {
    /// How long a command has between TERM and KILL.
    grace_ms: u64,
    /// Variables that name a cache, each with the cache's usual place, or `""` for one that counts only if it is
    /// set. Commands change only a copy of each, as they do of the home's dot directories.
    caches: IndexMap<String, String>,
    /// A project's copies of the caches are removed when it has not been used for this many days.
    cache_days: u32,
    /// How this machine enforces the policy of the `sandbox` entry.
    #[schemars(extend("x-widens" = true))]
    sandbox: SandboxConfig,
}

impl Default for ProcessesConfig {
    fn default() -> Self {
        let caches = [
            ("GOCACHE", "~/.cache/go-build"),
            ("PIP_CACHE_DIR", "~/.cache/pip"),
            ("UV_CACHE_DIR", "~/.cache/uv"),
            ("npm_config_cache", "~/.npm"),
            ("XDG_CACHE_HOME", "~/.cache"),
            ("XDG_CONFIG_HOME", ""),
            ("XDG_DATA_HOME", ""),
            ("XDG_STATE_HOME", ""),
            ("CARGO_HOME", ""),
            ("GOPATH", ""),
            ("GOMODCACHE", ""),
            ("GRADLE_USER_HOME", ""),
            ("PNPM_HOME", ""),
            ("PRE_COMMIT_HOME", ""),
            ("COREPACK_HOME", ""),
        ];
        let caches = caches.map(|(variable, place)| (variable.into(), place.into())).into();
        Self { grace_ms: 1000, caches, cache_days: 30, sandbox: SandboxConfig::default() }
    }
}

impl Processes {
    /// It reaps every child of this process from now on, so nothing else here may wait for one.
    /// The caches are kept in `data_dir`, which commands must not be able to reach.
    pub fn new(config: ProcessesConfig, policies: Policies, data_dir: PathBuf) -> Result<Self> {
        Ok(Self {
            policies,
            reaper: Reaper::start()?,
            grace: Duration::from_millis(config.grace_ms),
            sandboxes: Sandboxes::new(config, Some(data_dir.join("caches"))),
            network: Network::default(),
            data_dir,
            spawned: RefCell::default(),
        })
    }

    /// Whether this machine can give each session a `/tmp`.
    pub fn has_own_tmp(&self) -> bool {
        self.sandboxes.has_views()
    }

    /// Stores what commands have changed in stand-ins, and releases the caches.
    pub fn close(&self) {
        self.sandboxes.close_all();
    }

    /// Serves `subprocess` from the `Processes` that a plugin holds.
    pub fn declare<P>(declare: &mut Declare<P>, processes: fn(&P) -> &Self) {
        declare
            .serve(async move |plugin, cx, call| processes(plugin).run(cx, call).await)
            .serve(async move |plugin, cx, call| processes(plugin).spawn(cx, call).await)
            .serve(async move |plugin, cx, call: WriteInput| {
                processes(plugin).find(&cx, call.process)?.write(&call.data.0, call.close).await
            })
            .serve(async move |plugin, cx, call: SendSignal| {
                processes(plugin).find(&cx, call.process)?.signal(&call.signal)
            })
            .serve(async move |plugin, cx, call: Resize| {
                processes(plugin).find(&cx, call.process)?.resize(call.size)
            })
            .serve(async move |plugin, cx, call: ListPrograms| {
                Ok(processes(plugin).find(&cx, call.process)?.programs())
            });
    }

    /// What the commands of a session's scope have left running, as with `&`.
    pub fn left_running(&self, scope: &str, session: &str) -> Vec<Work> {
        if !tree::has_children() {
            return Vec::new();
        }
        let describe = |pid: i32| {
            let line = sys::command_line(pid);
            let description = (!line.is_empty()).then(|| line.chars().take(QUOTED_CHARS).collect());
            Work { session: session.to_owned(), kind: "process".into(), id: pid.to_string(), description }
        };
        let shells: Vec<i32> = self.spawned.borrow().values().filter_map(|control| control.shell()).collect();
        self.reaper.left_behind(&Mark::of_scope(scope), &shells).into_iter().map(describe).collect()
    }

    /// Ends what the commands of a closed scope left running.
    pub async fn clear(&self, scope: &str) {
        if tree::has_children() {
            Tree::of_scope(scope).end(self.grace).await;
        }
        self.sandboxes.close(scope);
        self.network.forget(scope);
        let scope = scope.to_owned();
        _ = tokio::task::spawn_blocking(move || Temp::clear(&scope)).await;
    }

    async fn run(&self, cx: Cx, RunCommand { command, input, keep_bytes }: RunCommand) -> Result<Ran> {
        let stdin = if input.0.is_empty() { Stdin::Closed } else { Stdin::Pipe };
        let has_limit = command.timeout_ms.is_some();
        let (child, rules) = self.start(&cx, command, stdin, false).await?;
        let (control, cancellation) = (child.control.clone(), cx.handle_cancel());
        let capture = || Capture::new(keep_bytes, rules.temp.as_ref().ok());
        let (mut stdout, mut stderr, preview) = (capture(), capture(), Preview::default());
        let stop = async {
            cancellation.token.cancelled().await;
            Error::cancelled()
        };
        let sink = async |stream, chunk: &[u8]| {
            preview.push(chunk);
            match stream {
                Stream::Stdout => stdout.push(chunk),
                Stream::Stderr => stderr.push(chunk),
            }
        };
        let side_tasks = async {
            // A command need not read its input.
            let write = async { _ = control.write(&input.0, true).await };
            let suspend_deadline = async {
                if has_limit {
                    cx.without_deadline(pending::<()>()).await;
                }
            };
            tokio::join!(write, preview.stream(&cx), suspend_deadline);
            pending().await
        };
        let exit = tokio::select! {
            exit = child.watch(stop, sink) => exit?,
            never = side_tasks => never,
        };
        Ok(Ran { exit, stdout: stdout.finish(), stderr: stderr.finish(), permission: rules.permission })
    }

    async fn spawn(&self, cx: Cx, Spawn { command, input }: Spawn) -> Result<Exit> {
        let (child, _) = self.start(&cx, command, input, input != Stdin::Closed).await?;
        let key = (cx.scope().to_owned(), child.name.clone());
        self.spawned.borrow_mut().insert(key.clone(), child.control.clone());
        let (cancellation, drain) = (cx.handle_cancel(), draining());
        let stop = async {
            tokio::select! {
                () = cancellation.token.cancelled() => Error::cancelled(),
                // Its input would go to the plugin's next process.
                () = drain.cancelled(), if input != Stdin::Closed => {
                    Error::new(Code::AGAIN, "the process was ended because `subprocess` is being reloaded")
                }
            }
        };
        // An item is refused only if the call has ended or is cancelled, and `stop` handles that.
        let sink = async |stream, chunk: &[u8]| {
            let activity = match stream {
                Stream::Stdout => Activity::Stdout(chunk.into()),
                Stream::Stderr => Activity::Stderr(chunk.into()),
            };
            _ = cx.progress(&activity).await;
        };
        _ = cx.progress(&Activity::Started { process: child.name.clone() }).await;
        let exit = child.watch(stop, sink).await;
        self.spawned.borrow_mut().remove(&key);
        exit
    }

    fn find(&self, cx: &Cx, process: String) -> Result<Rc<Control>> {
        let key = (cx.scope().to_owned(), process);
        let found = self.spawned.borrow().get(&key).cloned();
        found.ok_or_else(|| Error::new(Code::NOT_FOUND, format!("the process `{}` is not running", key.1)))
    }

    async fn start(
        &self,
        cx: &Cx,
        command: Command,
        stdin: Stdin,
        is_lasting: bool,
    ) -> Result<(Child, Rc<Rules>)> {
        let policy = self.policies.of(cx).await?;
        let gate = self.network.gate(cx, &self.policies, &policy, &command).await?;
        let given = self.policies.for_command(cx, &policy, &command).await?;
        let prepared = self.sandboxes.prepare(&policy, &gate, Some(given), &command);
        let Prepared { program, rules, entered, withheld, mask } = prepared.await?;
        if let Some(entered) = &entered {
            self.tell_gaps(cx, entered).await?;
        }
        let launch = Launch {
            scope: cx.scope(),
            stdin,
            merge_output: command.merge_output,
            is_shell: command.is_shell,
            is_lasting,
            explains: command.explain,
            entered,
            withheld,
            mask,
            gate,
            timeout: command.timeout_ms.map(Duration::from_millis),
            grace: self.grace,
        };
        let child = Child::start(program, launch, &self.reaper);
        Ok((child.context(format_args!("starting `{}`", command.argv[0]))?, rules))
    }

    /// Tells the user once what this machine cannot enforce. A file named after the text records that.
    async fn tell_gaps(&self, cx: &Cx, entered: &Entered) -> Result<()> {
        let Some(text) = entered.sandbox().gaps() else { return Ok(()) };
        let told = self.data_dir.join(format!("told-{}", name(&text)));
        match self.policies {
            _ if told.exists() => return Ok(()),
            Policies::Asked => {
                let Some(session) = cx.scope_data::<AnyScope>().await?.session else { return Ok(()) };
                // A scope may name a session that has no log, as `dshd doctor`'s does. The next command tries again.
                if cx.call(Append::new(&session, [Notice::once(text)])).await.is_err() {
                    return Ok(());
                }
            }
            // The far side cannot reach the log.
            Policies::Sent(_) => entered.sandbox().tell(text),
        }
        // If this fails, the user is told again.
        _ = File::create(told);
        Ok(())
    }
}
