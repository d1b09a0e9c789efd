//! From a call's command to a program that is ready to start.

use std::{
    cell::RefCell, collections::HashMap, convert::Infallible, ffi::OsString, fs,
    os::unix::process::CommandExt, path::PathBuf, rc::Rc, time::Duration,
};

use dshd_sdk::{
    Context, Error, Result,
    api::{
        log::Permission,
        sandbox::{Exception, NO_SANDBOX, Policy},
        subprocess::Command,
    },
    home::expand_tilde,
    open_files::UserLimit,
};

use super::{ProcessesConfig, child, typed};
use crate::{
    copies::Copies,
    denials,
    environment::{Environment, Withheld},
    network::Gate,
    rules::{Access, Rules, is_in_any},
    sandbox::{Entered, Machine, Request, Sandbox, Variables},
    secrets::Mask,
    sys::{
        confine::{Confiner, Start},
        make_dir,
        program::Program,
    },
};

pub struct Sandboxes {
    machine: Rc<Machine>,
    /// By the scope of the user's own session.
    open: RefCell<HashMap<String, Rc<Sandbox>>>,
}

pub struct Prepared {
    pub program: Program,
    pub rules: Rc<Rules>,
    /// `None` where neither the command nor its session has a sandbox.
    pub entered: Option<Entered>,
    /// Present where no sandbox explains them.
    pub withheld: Option<Withheld>,
    /// For the output of a command that has not entered one.
    pub mask: Mask,
}

impl Sandboxes {
    pub fn new(config: ProcessesConfig, cache_dir: Option<PathBuf>) -> Self {
        let cache_age = Duration::from_hours(24 * u64::from(config.cache_days.max(1)));
        let machine =
            Machine { confiner: Confiner::new(config.sandbox), caches: config.caches, cache_dir, cache_age };
        Self { machine: Rc::new(machine), open: RefCell::default() }
    }

    pub fn has_views(&self) -> bool {
        self.machine.confiner.stage(&[]).is_ok()
    }

    pub fn close(&self, scope: &str) {
        let closed = self.open.borrow_mut().remove(scope);
        drop(closed);
    }

    pub fn close_all(&self) {
        drop(self.open.take());
    }

    /// `given` is the client's environment.
    pub async fn prepare(
        &self,
        policy: &Policy,
        gate: &Gate,
        given: Option<Variables>,
        command: &Command,
    ) -> Result<Prepared> {
        if policy.where_possible.is_empty() {
            return self.prepare_with_denials(policy, gate, given, command).await;
        }
        match self.prepare_with_denials(policy, gate, given.clone(), command).await {
            Err(error) if error.code == NO_SANDBOX => {
                let mut policy = policy.clone();
                policy.read_only.retain(|path| !policy.where_possible.contains(path));
                self.prepare_with_denials(&policy, gate, given, command).await
            }
            prepared => prepared,
        }
    }

    async fn prepare_with_denials(
        &self,
        policy: &Policy,
        gate: &Gate,
        given: Option<Variables>,
        command: &Command,
    ) -> Result<Prepared> {
        let is_confined = command.permission.unwrap_or(policy.permission) != Permission::Full;
        if !is_confined || command.is_users_own || !denials::bind_commands(policy) {
            return self.prepare_under(policy, gate, given, command).await;
        }
        let (rules, scanner) =
            (Rules::new(policy, command.permission, &command.exceptions)?, self.machine.confiner.scanner());
        let (denied, rules) =
            tokio::task::spawn_blocking(move || (denials::find(&rules, scanner), rules)).await?;
        match self
            .prepare_under(&denials::added_to(policy, denied.iter()), gate, given.clone(), command)
            .await
        {
            // Without a mount namespace, nothing within a writable path can be covered.
            Err(error) if error.code == NO_SANDBOX => {
                let possible =
                    denied.iter().filter(|it| it.is_required || rules.access(&it.path) != Access::Write);
                self.prepare_under(&denials::added_to(policy, possible), gate, given, command).await
            }
            prepared => prepared,
        }
    }

    async fn prepare_under(
        &self,
        policy: &Policy,
        gate: &Gate,
        given: Option<Variables>,
        command: &Command,
    ) -> Result<Prepared> {
        if command.argv.iter().any(|argument| argument.contains('\0')) {
            return Err(Error::invalid("the command holds a NUL character, which no program can be given"));
        }
        let is_confined = command.permission.unwrap_or(policy.permission) != Permission::Full;
        let shortened = is_confined.then(|| without_missing(policy));
        let policy = shortened.as_ref().unwrap_or(policy);
        let mut rules = Rules::new(policy, command.permission, &command.exceptions)?;
        if make_writable_paths(&rules, policy, command) {
            rules = Rules::new(policy, command.permission, &command.exceptions)?;
        }
        let cwd = command.cwd.as_ref().map_or_else(|| rules.cwd.clone(), |cwd| rules.absolute(cwd));
        if !cwd.is_dir() && !Copies::of(&rules).locate(&rules, &cwd).is_dir() {
            return Err(Error::failed(format!("there is no directory {} to run in", cwd.display())));
        }
        let whole = given.as_ref().filter(|_| command.is_typed && !is_confined).cloned();
        let Environment { variables: mut env, withheld, excepted } =
            Environment::new(given, policy, &command.exceptions);
        let mut mask = Mask::default();
        if let Some(whole) = whole {
            env.extend(withheld.iter().map(|name| (name.clone(), whole[name].clone())));
            let (policy, scanner) = (policy.clone(), self.machine.confiner.scanner());
            mask =
                tokio::task::spawn_blocking(move || typed::known_secrets(&policy, &whole, scanner)).await??;
        }
        env.insert("PWD".into(), cwd.to_string_lossy().into_owned());
        env.extend(rules.temp.iter().map(|temp| ("TMPDIR".into(), temp.dir.to_string_lossy().into_owned())));
        env.extend(command.env.clone());
        gate.add_variables(&mut env);
        let path = child::locate(&command.argv, &cwd, env.get("PATH"))?;

        // The model's command that the user has let out of the sandbox still must not show it their secrets.
        let is_let_out = !rules.is_confined()
            && policy.permission != Permission::Full
            && command.explain
            && !command.is_typed;
        let session_rules = is_let_out.then(|| Rules::new(policy, None, &[])).transpose()?;
        let rules = Rc::new(rules);
        let unexplained = (!rules.is_confined() && !withheld.is_empty())
            .then(|| Withheld { names: withheld.clone(), command: command.argv.join(" ") });
        let (mut program, entered) = if rules.is_confined() || is_let_out {
            for search in
                self.machine.confiner.scanner().due(session_rules.as_ref().unwrap_or(&rules), policy)
            {
                tokio::task::spawn_blocking(|| search.run()).await??;
            }
            let (argv, sandbox) = (&command.argv, self.of(policy, &rules)?);
            let request = Request {
                policy,
                gate,
                rules: rules.clone(),
                session_rules,
                argv,
                program: &path,
                cwd,
                env,
                withheld,
                excepted,
            };
            sandbox.enter(request).map(|(program, entered)| (program, Some(entered)))?
        } else {
            (Program::new(Start { program: &path, cwd: &cwd, env: &env, gate }.command()), None)
        };
        program.command.args(&command.argv[1..]);
        let limit = UserLimit::get();
        // SAFETY: `apply` only makes system calls.
        #[allow(unsafe_code)]
        let program = unsafe { program.before_exec(move || limit.apply()) };
        Ok(Prepared { program, rules, entered, withheld: unexplained, mask })
    }

    fn of(&self, policy: &Policy, rules: &Rules) -> Result<Rc<Sandbox>> {
        let (scope, mut open) = (policy.top_scope.as_ref().unwrap_or(&policy.scope), self.open.borrow_mut());
        // A cleaner of `/tmp` may have removed its files.
        if let Some(sandbox) = open.get(scope).filter(|sandbox| sandbox.is_whole()) {
            return Ok(sandbox.clone());
        }
        open.remove(scope);
        let sandbox = Rc::new(Sandbox::new(self.machine.clone(), rules.temp.clone()?)?);
        open.insert(scope.clone(), sandbox.clone());
        Ok(sandbox)
    }
}

/// Most of the logins that the defaults name are not on a given machine. A command's sandbox has nothing to
/// do for those, and following their symlinks would be a quarter of its cost.
fn without_missing(policy: &Policy) -> Policy {
    let list = |dir: &str| -> Option<Vec<OsString>> {
        fs::read_dir(expand_tilde(dir.as_ref())).ok()?.map(|entry| Some(entry.ok()?.file_name())).collect()
    };
    let listed = ["~/.config/", "~/.local/share/", "~/"].map(|dir| (dir, list(dir)));
    let is_missing = |path: &str| {
        listed.iter().any(|(dir, names)| {
            let name = path.strip_prefix(dir).and_then(|inner| inner.split('/').next());
            // A file system may ignore case, and a name that is not ASCII may be spelt in several ways.
            let name = name.filter(|name| name.is_ascii() && !name.trim_matches('.').is_empty());
            name.zip(names.as_ref())
                .is_some_and(|(name, names)| !names.iter().any(|other| other.eq_ignore_ascii_case(name)))
        })
    };
    let mut policy = policy.clone();
    for paths in [&mut policy.hidden, &mut policy.secret_files] {
        paths.retain(|path| !is_missing(path));
    }
    policy
}

/// The kernel can allow only paths that exist. So a directory that ends in a slash is made, as is a file
/// that this command alone is allowed. One that cannot be made stays unwritable. Whether any was made.
fn make_writable_paths(rules: &Rules, policy: &Policy, command: &Command) -> bool {
    let excepted = |texts: &'_ [String]| -> Vec<String> {
        let paths = texts.iter().filter_map(|text| {
            if let Exception::Write(path) = Exception::parse(text) { Some(path) } else { None }
        });
        paths.map(str::to_owned).collect()
    };
    let lasting = policy
        .writable
        .iter()
        .cloned()
        .chain(excepted(&policy.exceptions))
        .filter(|path| path.ends_with('/'));
    let make = |path: String| {
        let real = crate::resolve::Resolved::of(&rules.absolute(&path)).ok()?.real;
        let is_needed = rules.paths.get(&real) == Some(&Access::Write) && !rules.present.contains_key(&real);
        let is_within_writable = real.parent().is_some_and(|dir| rules.access(dir) == Access::Write);
        match is_needed && !is_in_any(&real, &rules.protected) {
            true if path.ends_with('/') => make_dir(&real).ok(),
            true if !is_within_writable => {
                make_dir(real.parent()?).and_then(|_| fs::File::create_new(&real)).ok()
            }
            _ => None,
        }
    };
    rules.is_confined() && lasting.chain(excepted(&command.exceptions)).filter_map(make).count() > 0
}

/// Replaces this process with the command, which runs under the policy in the current directory.
pub fn exec(policy: &Policy, argv: &[String]) -> Result<Infallible> {
    let cwd = Some(std::env::current_dir()?.to_string_lossy().into_owned());
    let command = Command { argv: argv.to_vec(), cwd, ..Command::default() };
    let sandboxes = Sandboxes::new(ProcessesConfig::default(), None);
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let Prepared { program, entered, .. } =
        runtime.block_on(sandboxes.prepare(policy, &Gate::alone(policy), None, &command))?;
    // A process with a second thread cannot enter a user namespace.
    drop(runtime);
    if entered.as_ref().is_some_and(Entered::is_in_domain) {
        sandboxes.machine.confiner.limit_signals()?;
    }
    Err(program.into_command().exec()).context(format_args!("starting `{}`", argv[0]))
}
