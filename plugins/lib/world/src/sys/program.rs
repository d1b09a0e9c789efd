//! Starting a program that has to be confined before it runs.
//!
//! The standard library would fork for that. Copying this process, and faulting its pages back in
//! afterwards, costs a tenth of a step. So the child borrows our memory until its exec, as with `vfork`.

#![allow(unsafe_code)]

use std::{
    convert::Infallible,
    ffi::{CString, OsStr},
    io,
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStrExt, process::CommandExt},
    },
    process::Command,
    ptr,
};

use nix::{
    errno::Errno,
    libc,
    sched::{CloneFlags, clone},
    unistd::{Pid, chdir, dup2_stderr, dup2_stdin, dup2_stdout},
};

const STACK_BYTES: usize = 64 << 10;

type Step = Box<dyn FnMut() -> io::Result<()> + Send + Sync>;

pub struct Program {
    /// Its path, its arguments, its directory and its whole environment.
    pub command: Command,
    steps: Vec<Step>,
}

impl Program {
    pub fn new(command: Command) -> Self {
        Self { command, steps: Vec::new() }
    }

    /// Adds a step that runs in the child, just before its exec.
    ///
    /// # Safety
    /// The child shares this process's memory, and the other threads go on running. So `step` may only make
    /// async-signal-safe calls, and write to nothing but what it owns. It must not allocate or free memory,
    /// take a lock, read the environment or panic. Its error must be an OS error, since others allocate.
    pub unsafe fn before_exec(
        mut self,
        step: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.steps.push(Box::new(step));
        self
    }

    /// For where speed does not matter.
    pub fn into_command(mut self) -> Command {
        for step in self.steps {
            // SAFETY: the contract of `before_exec` includes that of `pre_exec`.
            unsafe { self.command.pre_exec(step) };
        }
        self.command
    }

    /// The caller has to reap the child, even after an error.
    pub fn spawn(self, [input, output, errors]: [OwnedFd; 3]) -> io::Result<Pid> {
        let Self { command, mut steps } = self;
        let arguments = [command.get_program()].into_iter().chain(command.get_args());
        let arguments = c_strings(arguments.map(|argument| argument.as_bytes().to_vec()))?;
        let variable =
            |(name, value): (&OsStr, Option<&OsStr>)| Some([name.as_bytes(), value?.as_bytes()].join(&b'='));
        let variables = c_strings(command.get_envs().filter_map(variable))?;
        let dir =
            CString::new(command.get_current_dir().map_or(&b"."[..], |dir| dir.as_os_str().as_bytes()))?;
        let (argv, envp) = (pointers(&arguments), pointers(&variables));

        let mut exec = || -> io::Result<Infallible> {
            dup2_stdin(&input)?;
            dup2_stdout(&output)?;
            dup2_stderr(&errors)?;
            chdir(dir.as_c_str())?;
            steps.iter_mut().try_for_each(|step| step())?;
            // SAFETY: both lists end in null, and their strings outlive the call.
            unsafe { libc::execvpe(argv[0], argv.as_ptr(), envp.as_ptr()) };
            Err(Errno::last().into())
        };
        let mut failure = None;
        let child = Box::new(|| {
            failure = exec().err();
            127
        });
        // For a script with no `#!`, glibc copies the list of arguments to the stack.
        let mut stack = vec![0; STACK_BYTES + size_of_val(&argv[..])];
        let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;
        // SAFETY: this thread sleeps until the child has exec'd or ended, so the child alone uses what it borrows.
        // The steps keep the contract of `before_exec`.
        let pid = unsafe { clone(child, &mut stack, flags, Some(libc::SIGCHLD)) }?;
        failure.map_or(Ok(pid), Err)
    }
}

fn c_strings(texts: impl Iterator<Item = Vec<u8>>) -> io::Result<Vec<CString>> {
    Ok(texts.map(CString::new).collect::<Result<_, _>>()?)
}

fn pointers(strings: &[CString]) -> Vec<*const libc::c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}
