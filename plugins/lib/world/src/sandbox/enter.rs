//! Starting a command in its session's sandbox, by the best means that this machine has.

use std::{fs, path::PathBuf, rc::Rc};

use dshd_sdk::{Context, Error, Result, api::sandbox::NO_SANDBOX};

use super::{
    Entered, Request, Running, Sandbox, explain, is_made_since,
    layout::{self, Layout},
    stand_ins::Shown,
};
use crate::{
    copies::Copies,
    git::Repository,
    rules::{Access, Paths, Rules},
    scan::{self, Found, Scanner},
    secrets::{PLACEHOLDER, SecretFile},
    sys::{
        confine::{self, Cover, Covers, Start},
        program::Program,
    },
};

/// In a workspace with more, the changes to the others are undone and not prevented.
const MOUNTED_REPOSITORIES: usize = 100;

impl Sandbox {
    /// The program is still without its arguments.
    pub fn enter(self: &Rc<Self>, mut request: Request) -> Result<(Program, Entered)> {
        self.temp.open_private()?;
        let (rules, session_rules) = (request.rules.clone(), request.session_rules.take());
        let names = scan::names(request.policy);
        let found = Scanner::found(session_rules.as_ref().unwrap_or(&rules), &names);
        self.settle(true);
        let mut running = Running {
            rules: rules.clone(),
            names,
            text: request.argv.join(" "),
            cwd: request.cwd.clone(),
            began: explain::file_time_now(),
            withheld: std::mem::take(&mut request.withheld),
            masked: Vec::new(),
            hidden: found.hidden.iter().cloned().collect(),
            covered: Vec::new(),
            copies: Copies::default(),
            slot: None,
            home_changes: None,
            view: None,
            is_under_bubblewrap: false,
        };
        let stand_ins = self.show_secret_files(&request, &found, &mut running)?;
        // A shell's exports come back from its masked output.
        let has_placeholder = |value: &&mut String| rules.reveals_secrets && value.contains(PLACEHOLDER);
        for value in request.env.values_mut().filter(has_placeholder) {
            *value = self.stand_ins.borrow().unmask(&self.mask.borrow(), value);
        }
        let program = match rules.is_confined() {
            true => self.confine(request, &found, stand_ins, &mut running)?,
            false => Program::new(start(&request).command()),
        };
        let running = Rc::new(running);
        self.running.borrow_mut().push(running.clone());
        self.retarget_pnpm(&running, true);
        Ok((program, Entered { sandbox: self.clone(), running: Some(running) }))
    }

    /// Gives the stand-in of each file that has secrets, and masks the values that the command will get.
    fn show_secret_files(
        &self,
        request: &Request,
        found: &Found,
        running: &mut Running,
    ) -> Result<Vec<(PathBuf, PathBuf)>> {
        let (rules, mut stand_ins, mut mask) =
            (&request.rules, self.stand_ins.borrow_mut(), self.mask.borrow_mut());
        let (mut shown, mark) = (Vec::new(), self.temp.revealed_mark());
        let (was_revealed, mut is_revealed) = (mark.exists(), false);
        for file in &found.secret_files {
            let is_real = !rules.is_confined() || rules.reveals(file);
            match stand_ins.show(file).context(file.display())? {
                Shown::Real => {}
                Shown::Nothing => running.hidden.extend((!is_real).then(|| file.clone())),
                Shown::StandIn(path) => {
                    running.masked.extend((!is_real).then(|| file.clone()));
                    shown.push((file.clone(), path));
                    is_revealed |= is_real;
                    if is_real || was_revealed {
                        stand_ins.add_to(&mut mask, file);
                    }
                }
            }
        }
        self.is_revealed.set(is_revealed || was_revealed);
        if is_revealed && !was_revealed {
            fs::write(&mark, "").context(mark.display())?;
        }
        // git needs the credentials in a remote's URL, so they are only kept out of the output.
        let configs = rules
            .repository
            .iter()
            .filter_map(|repository| SecretFile::read(&repository.common.join("config")).ok());
        let in_config = configs.flat_map(SecretFile::credentials);
        in_config.chain(request.excepted.iter().cloned()).for_each(|secret| mask.add(&secret));
        Ok(shown)
    }

    fn confine(
        &self,
        mut request: Request,
        found: &Found,
        stand_ins: Vec<(PathBuf, PathBuf)>,
        running: &mut Running,
    ) -> Result<Program> {
        let (machine, rules) = (&*self.machine, &*request.rules.clone());
        let layout = match self.layout.get() {
            Some(layout) => layout,
            None => {
                let made = Layout::new(machine, &self.temp.private, rules, &request.env)?;
                self.layout.get_or_init(|| made)
            }
        };
        let (mut paths, mut links) = (rules.present.clone(), Vec::new());
        for (file, _) in
            stand_ins.iter().filter(|(file, _)| layout.shadow_home.is_some() && rules.is_unnamed(file))
        {
            links.push((file.clone(), self.stand_ins.borrow().link(file, rules.reveals(file))?));
        }
        layout.redirect(machine, rules, &links, &mut request.env, &mut paths)?;
        (running.copies, running.home_changes) = (layout.copies.clone(), layout.home_changes(rules));
        running.slot = Some(layout.slot.dir.clone());
        found
            .repositories
            .iter()
            .for_each(|repository| self.git.borrow_mut().watch(rules, repository, |_| false));

        let is_lasting = machine.cache_dir.is_some();
        let cover =
            |(file, stand_in): (PathBuf, PathBuf)| match is_lasting && rules.access(&file) == Access::Write {
                true => (file, Cover::Writable(stand_in)),
                false => (file, Cover::ReadOnly(stand_in)),
            };
        let mut more: Covers =
            stand_ins.into_iter().filter(|(file, _)| running.masked.contains(file)).map(cover).collect();
        more.extend(running.hidden.iter().map(|file| (file.clone(), Cover::Unreadable)));
        let start = start(&request);
        let Ok(stage) = &layout.stage else {
            let tmp = Copies::tmp(&self.temp.private);
            if is_lasting && paths.contains_key(&tmp.changes) {
                self.tmp_links.borrow_mut().add(&tmp, &running.text);
            }
            return self.without_view(rules, paths, more, &start, running);
        };
        let search_path = request.env.get("PATH").map_or("", String::as_str);
        layout.show_real_tmp(stage, rules, &[&running.text, search_path], &mut paths);
        if rules.access(&self.temp.private) == Access::Write {
            paths.insert(self.temp.private.clone(), Access::Read);
        }
        // A mount could not be removed, so a repository that the session has cloned into its workspace gets none.
        let is_users = |repository: &&Repository| {
            Some(*repository) == rules.repository.as_ref() || !is_made_since(&repository.common, self.began)
        };
        let mounted = found.repositories.iter().filter(is_users).take(MOUNTED_REPOSITORIES);
        let of_git =
            self.git.borrow_mut().covers(rules, mounted).context("guarding git's hooks and config")?;
        running.covered = of_git.keys().cloned().collect();
        let fixed =
            paths.clone().into_iter().chain(of_git.keys().map(|path| (path.clone(), Access::Read))).collect();
        more.extend(of_git);
        let view = layout.view(machine, stage, rules, &paths, layout::plan(&paths, &fixed, more))?;
        running.view = Some(view.clone());
        machine.confiner.in_view(view, &start)
    }

    /// With Landlock alone if that is enough, and otherwise with bubblewrap.
    fn without_view(
        &self,
        rules: &Rules,
        paths: Paths,
        more: Covers,
        start: &Start,
        running: &mut Running,
    ) -> Result<Program> {
        let confiner = &self.machine.confiner;
        let hidden: Paths =
            paths.clone().into_iter().chain(more.keys().map(|file| (file.clone(), Access::Hidden))).collect();
        let hole = confiner.hole(&hidden);
        if confiner.has_landlock() && hole.is_none() {
            return confiner.with_landlock(&hidden, rules.permission, start);
        }
        let Err(why) = confiner.check_bubblewrap() else {
            running.is_under_bubblewrap = true;
            return confiner.with_bubblewrap(&layout::plan(&paths, &paths, more), start);
        };
        Err(match hole.filter(|_| confiner.has_landlock()) {
            Some(file) if running.masked.iter().any(|masked| masked == file) => Error::new(
                NO_SANDBOX,
                format!(
                    "the command was not run: {} holds secrets, and keeping them from programs needs a mount namespace, \
                    which cannot be made here. Run it again with sandbox_allow: [\"secrets\"], which asks the user once. \
                    The values then stay masked in the output.",
                    file.display()
                ),
            ),
            Some(hole) => confine::refusal(
                &format!("protecting {} needs a mount namespace, which cannot be made here", hole.display()),
                "allow unprivileged user namespaces, move that path out of the workspace, or stop hiding it \
                 (`lift.hidden` and `lift.hidden_names` in the config of `sandbox`)",
                &why,
            ),
            None => confine::refusal(
                "Landlock is missing or too old",
                "use Linux 6.2 or later with Landlock enabled",
                &why,
            ),
        })
    }
}

fn start<'a>(request: &'a Request) -> Start<'a> {
    Start { program: request.program, cwd: &request.cwd, env: &request.env, gate: request.gate }
}
