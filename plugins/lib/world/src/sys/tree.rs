//! Reaping this process's descendants, and finding those that belong to one command.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs, io,
    iter::successors,
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    rc::Rc,
    time::{Duration, Instant},
};

use dshd_sdk::api::subprocess::Exit;
use nix::{
    errno::Errno,
    libc,
    sys::{
        prctl,
        signal::{Signal, kill, killpg},
        wait::{Id, WaitPidFlag, waitid},
    },
    unistd::Pid,
};
use procfs::{FromRead, process::Stat};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    task::spawn_local,
    time::sleep,
};

use super::mark::Mark;

const POLL: Duration = Duration::from_millis(10);

/// Each round of KILL catches what was forked during the one before.
const KILL_ROUNDS: usize = 100;

/// Makes this process a subreaper: orphans become its children, so it can find them, and must reap them.
#[derive(Default)]
pub struct Reaper {
    waiting: RefCell<HashMap<i32, oneshot::Sender<Exit>>>,
}

impl Reaper {
    pub fn start() -> io::Result<Rc<Self>> {
        prctl::set_child_subreaper(true)?;
        let (reaper, mut deaths) = (Rc::new(Self::default()), signal(SignalKind::child())?);
        let started = reaper.clone();
        spawn_local(async move {
            while deaths.recv().await.is_some() {
                for (pid, status) in std::iter::from_fn(reap) {
                    let exit = Exit { code: status.code(), signal: status.signal(), timed_out: false };
                    _ = reaper.waiting.borrow_mut().remove(&pid).map(|waiting| waiting.send(exit));
                }
            }
        });
        Ok(started)
    }

    /// Call it right after the spawn, with no `await` between, or the child's exit may be missed.
    pub fn exit_of(&self, child: Pid) -> oneshot::Receiver<Exit> {
        let (sender, exited) = oneshot::channel();
        self.waiting.borrow_mut().insert(child.as_raw(), sender);
        exited
    }

    /// The processes with this mark that have outlived their command, or that one of these lasting
    /// shells has started. Their descendants are left out.
    pub fn left_behind(&self, mark: &Mark, shells: &[i32]) -> Vec<i32> {
        let (all, running) = (all_processes().collect::<Vec<_>>(), self.waiting.borrow());
        // Bubblewrap stays as the parent of the program that it runs.
        let wrapped = |pid: &i32| {
            all.iter().find(|process| process.pid == *pid && process.comm == "bwrap")?;
            all.iter().find(|process| process.ppid == *pid).map(|process| process.pid)
        };
        let parents: Vec<i32> =
            shells.iter().filter_map(|pid| successors(Some(*pid), wrapped).last()).collect();
        let is_left = |Stat { pid, ppid: parent, session, .. }: &Stat| {
            let has_no_command =
                !running.contains_key(session) || (shells.contains(session) && pid != session);
            parents.contains(parent) || (*parent == Pid::this().as_raw() && has_no_command)
        };
        let left = all.iter().filter(|process| is_alive(process) && is_left(process));
        left.map(|process| process.pid).filter(|pid| mark.is_on(*pid)).collect()
    }
}

/// nix's `waitpid` would lose a child that a real-time signal ended.
#[allow(unsafe_code)]
fn reap() -> Option<(i32, ExitStatus)> {
    let mut status = 0;
    // SAFETY: the call writes one integer.
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
    (pid > 0).then(|| (pid, ExitStatus::from_raw(status)))
}

pub fn has_children() -> bool {
    waitid(Id::All, WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT) != Err(Errno::ECHILD)
}

/// The name and the group of a process, then those of its children.
pub fn with_children(pid: Pid) -> Vec<(String, Pid)> {
    let children = all_processes().filter(|process| process.ppid == pid.as_raw());
    let family = stat(pid.as_raw()).into_iter().chain(children).filter(is_alive);
    family.map(|process| (process.comm, Pid::from_raw(process.pgrp))).collect()
}

/// Kills every descendant of this process.
pub fn end_all() {
    Tree { mark: None, leader: None }.kill();
}

/// Those of this process's descendants that have a mark or are in a session, and their descendants.
pub struct Tree {
    /// With `None`, every descendant is a member.
    mark: Option<Mark>,
    leader: Option<Pid>,
}

impl Tree {
    pub fn of_command(mark: Mark, leader: Pid) -> Self {
        Self { mark: Some(mark), leader: Some(leader) }
    }

    pub fn of_scope(scope: &str) -> Self {
        Self { mark: Some(Mark::of_scope(scope)), leader: None }
    }

    /// Sends TERM, waits, then sends KILL. Signals fail for a process that has just ended, which is ignored.
    pub async fn end(&self, grace: Duration) {
        let (mut signalled, deadline) = (self.members(), Instant::now() + grace);
        for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGCONT] {
            signalled.iter().for_each(|pid| _ = kill(*pid, signal));
        }
        while !signalled.is_empty() && Instant::now() < deadline {
            sleep(POLL).await;
            signalled.retain(|pid| stat(pid.as_raw()).as_ref().is_some_and(is_alive));
        }
        signalled.iter().for_each(|pid| _ = kill(*pid, Signal::SIGKILL));
        self.kill();
    }

    pub fn kill(&self) {
        // With no descriptor to spare, no member can be found, but the group can still be signalled.
        if let Some(leader) = self.leader.filter(|_| fs::File::open("/proc").is_err()) {
            _ = killpg(leader, Signal::SIGKILL);
        }
        for members in std::iter::repeat_with(|| self.members()).take(KILL_ROUNDS) {
            if members.into_iter().filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count() == 0 {
                return;
            }
        }
    }

    pub fn members(&self) -> Vec<Pid> {
        let mut children: HashMap<i32, Vec<Stat>> = HashMap::new();
        for process in all_processes() {
            children.entry(process.ppid).or_default().push(process);
        }
        let (mut members, mut open) = (Vec::new(), vec![(Pid::this().as_raw(), self.mark.is_none())]);
        while let Some((parent, inherited)) = open.pop() {
            for process in children.remove(&parent).unwrap_or_default() {
                let is_member = inherited || self.includes(&process);
                members.extend((is_member && is_alive(&process)).then_some(Pid::from_raw(process.pid)));
                open.push((process.pid, is_member));
            }
        }
        members
    }

    fn includes(&self, process: &Stat) -> bool {
        self.leader == Some(Pid::from_raw(process.session))
            || self.mark.as_ref().is_some_and(|mark| mark.is_on(process.pid))
    }
}

/// `procfs::process::all_processes` would open each process's folder as well, which is slower.
fn all_processes() -> impl Iterator<Item = Stat> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| stat(entry.file_name().to_str()?.parse().ok()?))
}

fn stat(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

/// A process whose first thread has exited shows as a zombie while its others run.
fn is_alive(process: &Stat) -> bool {
    process.state != 'Z' || process.num_threads > 1
}
