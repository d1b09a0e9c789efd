//! The `subprocess` service on this machine.

mod capture;
mod child;

use std::{
    cell::RefCell, collections::HashMap, convert::Infallible, future::pending, os::unix::process::CommandExt,
    rc::Rc, time::Duration,
};

use capture::{Capture, Preview};
use child::{Child, Control, Launch, Stream};
use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Result,
    api::{
        agents::Work,
        sandbox::Policy,
        subprocess::{
            Activity, Command, Exit, Ran, Resize, RunCommand, SendSignal, Spawn, Stdin, WriteInput,
        },
    },
    draining,
    open_files::UserLimit,
    wire,
};
use indexmap::IndexMap;

use crate::{
    Policies,
    environment::without_secrets,
    network::{Gate, Network},
    rules::{Access, Rules},
    sys::{
        self,
        confine::{Confiner, SandboxConfig},
        mark::Mark,
        program::Program,
        tree::{self, Reaper, Tree},
    },
    temp::Temp,
};

/// How much of a command line a list of work quotes.
const QUOTED_CHARS: usize = 100;

pub struct Processes {
    policies: Policies,
    confiner: Confiner,
    network: Network,
    reaper: Rc<Reaper>,
    grace: Duration,
    caches: IndexMap<String, String>,
    /// By scope and name.
    spawned: RefCell<HashMap<(String, String), Rc<Control>>>,
}

#[wire(config)]
#[serde(default)]
pub struct ProcessesConfig {
    /// How long a command has between TERM and KILL.
    grace_ms: u64,
    /// Variables that name a cache, each with the cache's usual place. Where the sandbox would keep a
    /// command from writing to one, the variable leads into the session's temp directory.
    caches: IndexMap<String, String>,
    /// How this machine enforces the policy of the `sandbox` entry.
    sandbox: SandboxConfig,
}

impl Default for ProcessesConfig {
    fn default() -> Self {
        let caches = [
            ("GOCACHE", "~/.cache/go-build"),
            ("PIP_CACHE_DIR", "~/.cache/pip"),
            ("UV_CACHE_DIR", "~/.cache/uv"),
            ("npm_config_cache", "~/.npm"),
        ];
        let caches = caches.map(|(variable, place)| (variable.into(), place.into())).into();
        Self { grace_ms: 1000, caches, sandbox: SandboxConfig::default() }
    }
}

impl Processes {
    /// It reaps every child of this process from now on, so nothing else here may wait for one.
    pub fn new(config: ProcessesConfig, policies: Policies) -> Result<Self> {
        Ok(Self {
            policies,
            confiner: Confiner::new(config.sandbox),
            network: Network::default(),
            reaper: Reaper::start()?,
            grace: Duration::from_millis(config.grace_ms),
            caches: config.caches,
            spawned: RefCell::default(),
        })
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
        self.network.forget(scope);
        if tree::has_children() {
            Tree::of_scope(scope).end(self.grace).await;
        }
        let scope = scope.to_owned();
        _ = tokio::task::spawn_blocking(move || Temp::clear(&scope)).await;
    }

    async fn run(&self, cx: Cx, RunCommand { command, input, keep_bytes }: RunCommand) -> Result<Ran> {
        let stdin = if input.0.is_empty() { Stdin::Closed } else { Stdin::Pipe };
        let has_limit = command.timeout_ms.is_some();
        let explain = command.explain;
        let (child, rules, gate) = self.start(&cx, command, stdin).await?;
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
        for note in gate.notes().iter().filter(|_| explain) {
            stderr.push(format!("[{note}]\n").as_bytes());
        }
        Ok(Ran { exit, stdout: stdout.finish(), stderr: stderr.finish(), permission: rules.permission })
    }

    async fn spawn(&self, cx: Cx, Spawn { command, input }: Spawn) -> Result<Exit> {
        let (child, ..) = self.start(&cx, command, input).await?;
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

    async fn start(&self, cx: &Cx, command: Command, stdin: Stdin) -> Result<(Child, Rules, Gate)> {
        let policy = self.policies.of(cx).await?;
        let exceptions = [&policy.exceptions[..], &command.exceptions].concat();
        let env = self.policies.environment(cx, &Policy { exceptions, ..policy.clone() }).await?;
        let gate = self.network.gate(cx, &self.policies, &policy, &command).await?;
        let (process, rules) = prepare(&self.confiner, &self.caches, &policy, &gate, env, &command).await?;
        let launch = Launch {
            scope: cx.scope(),
            stdin,
            merge_output: command.merge_output,
            is_shell: command.is_shell,
            timeout: command.timeout_ms.map(Duration::from_millis),
            clock: gate.clock.clone(),
            grace: self.grace,
        };
        let child = Child::start(process, launch, &self.reaper);
        Ok((child.context(format_args!("starting `{}`", command.argv[0]))?, rules, gate))
    }
}

/// Replaces this process with the command, which runs under the policy in the current directory.
pub fn exec(policy: &Policy, argv: &[String]) -> Result<Infallible> {
    let cwd = Some(std::env::current_dir()?.to_string_lossy().into_owned());
    let command = Command { argv: argv.to_vec(), cwd, ..Command::default() };
    let ProcessesConfig { caches, sandbox, .. } = ProcessesConfig::default();
    let (confiner, env) = (Confiner::new(sandbox), without_secrets(None, policy));
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let (process, _) =
        runtime.block_on(prepare(&confiner, &caches, policy, &Gate::alone(policy), env, &command))?;
    // A process with a second thread cannot enter a user namespace.
    drop(runtime);
    Err(process.into_command().exec()).context(format_args!("starting `{}`", argv[0]))
}

async fn prepare(
    confiner: &Confiner,
    caches: &IndexMap<String, String>,
    policy: &Policy,
    gate: &Gate,
    mut env: IndexMap<String, String>,
    command: &Command,
) -> Result<(Program, Rules)> {
    if command.argv.iter().any(|argument| argument.contains('\0')) {
        return Err(Error::invalid("the command holds a NUL character, which no program can be given"));
    }
    let rules = Rules::new(policy, command.permission, &command.exceptions)?;
    let cwd = command.cwd.as_ref().map_or_else(|| rules.cwd.clone(), |cwd| rules.absolute(cwd));
    if !cwd.is_dir() {
        return Err(Error::failed(format!("there is no directory {} to run in", cwd.display())));
    }
    env.insert("PWD".into(), cwd.to_string_lossy().into_owned());
    // Landlock can allow only paths that exist. One that cannot be created stays unwritable.
    let writable = |path: &String| rules.allow(&rules.absolute(path), Access::Write).ok();
    let dirs = policy
        .writable
        .iter()
        .chain(&policy.exceptions)
        .chain(&command.exceptions)
        .filter(|path| path.ends_with('/') && rules.is_confined());
    dirs.filter_map(writable).for_each(|dir| _ = std::fs::create_dir_all(dir));
    if let Ok(temp) = &rules.temp {
        env.insert("TMPDIR".into(), temp.dir.to_string_lossy().into_owned());
        for (variable, usual) in caches {
            let place = writable(env.get(variable).unwrap_or(usual)).unwrap_or_default();
            if place.ancestors().find(|dir| dir.exists()).is_none_or(|dir| rules.access(dir) != Access::Write)
            {
                env.insert(variable.clone(), temp.cache(variable).to_string_lossy().into_owned());
            }
        }
    }
    env.extend(command.env.clone());
    gate.add_variables(&mut env);
    let program = child::locate(&command.argv, &cwd, env.get("PATH"))?;
    let mut process = confiner.command(&rules, policy, gate, &program, &cwd, &env).await?;
    process.command.args(&command.argv[1..]);
    let limit = UserLimit::get();
    // SAFETY: `apply` only makes system calls.
    #[allow(unsafe_code)]
    let process = unsafe { process.before_exec(move || limit.apply()) };
    Ok((process, rules))
}
