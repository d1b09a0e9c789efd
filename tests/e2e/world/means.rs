//! Running a test with each of the sandbox's means, as the user who runs the tests and as an ordinary one.

use std::{fs, os::unix::process::CommandExt, process::Command};

use nix::unistd::geteuid;

use super::World;
use crate::support::*;

pub const SECRET: &str = "sesame";
/// As on Ubuntu 24.04, and in most containers.
pub const WITHOUT_NAMESPACES: &str = "max_landlock_abi = 3\nnamespaces = false\nbubblewrap = '/nonexistent'";
const NOBODY: u32 = 65534;

/// The config of `subprocess.sandbox`, and whether to give up root.
#[derive(Clone, Copy)]
pub struct Means(pub &'static str, pub bool);

/// Runs each of the functions after the colon as a test, with each of the means before it.
macro_rules! with_means {
    ($($means:ident)*: $($test:ident),* $(,)?) => { with_means!(@ [$($means)*] [$($test)*]); };
    (@ [$($means:ident)*] $tests:tt) => { $(with_means!(@ $means $tests);)* };
    (@ $means:ident [$($test:ident)*]) => {
        mod $means {
            $(#[test] fn $test() { super::$test(super::Means::$means()) })*
        }
    };
}
pub(crate) use with_means;

impl Means {
    pub fn newest() -> Self {
        Self("", true)
    }

    pub fn as_the_tester() -> Self {
        Self("", false)
    }

    pub fn abi_3() -> Self {
        Self("max_landlock_abi = 3", true)
    }

    pub fn bubblewrap() -> Self {
        Self("max_landlock_abi = 0", true)
    }

    pub fn no_namespaces() -> Self {
        Self(WITHOUT_NAMESPACES, true)
    }

    /// Runs a script outside the sandbox, as the user's own shell would, and gives its output.
    #[track_caller]
    pub fn shell(self, world: &World, script: &str) -> String {
        let mut command = world.dshd.program("bash");
        if self.1 && geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        Running::spawn(command.args(["-ec", script])).wait().ok().stdout.trim_end().to_owned()
    }

    /// All that the scratch folder holds becomes the user's, so that only the sandbox protects it.
    pub fn start(self, dshd: Dshd, sandbox: &str) -> World {
        let Self(means, is_ordinary) = self;
        dshd.config(&format!(
            "[plugins.subprocess.config.sandbox]\n{means}\n[plugins.sandbox.config]\n{sandbox}"
        ));
        let dshd = dshd.env("PATH", "/usr/local/bin:/usr/bin:/bin");
        if !(is_ordinary && geteuid().is_root()) {
            return World::start(dshd);
        }
        let owner = format!("{NOBODY}:{NOBODY}");
        assert!(Command::new("chown").args(["-hR", &owner]).arg(dshd.root()).status().unwrap().success());
        // The checkout may lie where that user cannot go.
        let executable = dshd.root().join("dshd");
        fs::hard_link(EXECUTABLE, &executable)
            .or_else(|_| fs::copy(EXECUTABLE, &executable).map(drop))
            .unwrap();
        Running::spawn(dshd.program(executable).arg("start").uid(NOBODY).gid(NOBODY)).wait().ok();
        let mut world = World::attach(dshd, None);
        assert_eq!(world.bash("id -u"), NOBODY.to_string());
        world
    }
}

/// The command fails, and neither for a missing program nor for its syntax.
#[track_caller]
pub fn refused(world: &mut World, command: &str) {
    let called = world.tool("bash", json!({"command": command}));
    assert_eq!(called.value["code"], 1, "`{command}` gave: {}", called.text);
    assert!(!called.text.contains(SECRET), "`{command}` gave: {}", called.text);
}

#[track_caller]
pub fn works(world: &mut World, command: &str) {
    let called = world.tool("bash", json!({"command": command}));
    assert_eq!(called.value["code"], 0, "`{command}` gave: {}", called.text);
}

/// Runs a command with exceptions that nobody is asked about. Gives its exit code, and its output with the notes.
#[track_caller]
pub fn allowed(world: &mut World, exceptions: &[&str], command: &str) -> (i64, String) {
    let argv = ["bash", "-c", command];
    let command = json!({"argv": argv, "exceptions": exceptions, "explain": true, "mergeOutput": true});
    let ran = world.call("subprocess.run", json!({"command": command, "keepBytes": 100_000})).unwrap();
    (
        ran["exit"]["code"].as_i64().unwrap_or(-1),
        ran["stdout"]["head"].as_str().unwrap().trim_end().to_owned(),
    )
}

#[track_caller]
pub fn told(world: &mut World, command: &str) -> String {
    allowed(world, &[], command).1
}

/// Runs a command, and then again with the exception that the sandbox has advised. Gives that exception.
#[track_caller]
pub fn follow_advice(world: &mut World, command: &str) -> String {
    let text = told(world, command);
    let advised = text.split_once("sandbox_allow: [\"").expect(&text).1.split('"').next().unwrap().to_owned();
    let (code, text) = allowed(world, &[&advised], command);
    assert!(code == 0 && !text.contains("sandbox_allow"), "`{command}` with {advised} gave: {text}");
    advised
}
