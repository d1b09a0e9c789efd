//! A mark that identifies a command's processes, even after they have left its session and their parent.
//!
//! A variable is lost to `env -i`, and to a server that writes its title over its environment. So the
//! mark is also the soft limit on file locks, which every child inherits and Linux does not enforce.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    ops::RangeInclusive,
};

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::program::Program;

const VARIABLE: &str = "DSHD_COMMAND";

/// The low bits of a limit stand for the command, and the others for its scope.
const COMMAND_BITS: u64 = (1 << 24) - 1;

pub struct Mark {
    /// The start of the variable's value.
    value: String,
    limits: RangeInclusive<u64>,
}

impl Mark {
    /// Matches every command of the scope.
    pub fn of_scope(scope: &str) -> Self {
        // Far from "unlimited", and from any limit that a user would set.
        let first = ((hash(scope) >> 2) | (1 << 62)) & !COMMAND_BITS;
        Self { value: format!("{scope} "), limits: first..=first | COMMAND_BITS }
    }

    pub fn of_command(scope: &str, name: &str) -> Self {
        let Self { value, limits } = Self::of_scope(scope);
        let limit = limits.start() | (hash(name) & COMMAND_BITS);
        Self { value: value + name, limits: limit..=limit }
    }

    #[allow(unsafe_code)]
    pub fn put_on(&self, mut program: Program) -> Program {
        program.command.env(VARIABLE, &self.value);
        let limit = *self.limits.start();
        let set_limit = move || {
            // Under a hard limit this fails, and only the variable marks the process.
            _ = getrlimit(Resource::RLIMIT_LOCKS)
                .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_LOCKS, limit, hard));
            Ok(())
        };
        // SAFETY: it only makes system calls.
        unsafe { program.before_exec(set_limit) }
    }

    pub fn is_on(&self, pid: i32) -> bool {
        let entry = format!("{VARIABLE}={}", self.value);
        let has_variable =
            |all: Vec<u8>| all.split(|byte| *byte == 0).any(|found| found.starts_with(entry.as_bytes()));
        lock_limit(pid).is_some_and(|limit| self.limits.contains(&limit))
            || fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_variable)
    }
}

fn lock_limit(pid: i32) -> Option<u64> {
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
    limits.split_once("Max file locks")?.1.split_whitespace().next()?.parse().ok()
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
