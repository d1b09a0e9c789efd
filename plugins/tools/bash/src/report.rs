//! What the model is told of a command.

use dshd_sdk::api::{log::Permission, subprocess::Exit};

/// How programs report what the sandbox refuses.
const REFUSALS: [&str; 4] =
    ["permission denied", "read-only file system", "operation not permitted", "eacces"];

/// How git reports a hidden file that it would track.
const DEVICE_IN_GIT: [&str; 2] = ["can only add regular files", "unsupported file type"];

/// The output, and then each note on a line of its own.
pub fn report(output: &str, notes: impl IntoIterator<Item = Option<String>>) -> String {
    let output = if output.is_empty() { "(no output)" } else { output.trim_end_matches('\n') };
    notes.into_iter().flatten().fold(output.to_owned(), |text, note| format!("{text}\n[{note}]"))
}

pub fn describe_exit(exit: Exit) -> String {
    match exit {
        Exit { timed_out: true, .. } => "timed out".into(),
        Exit { code: Some(code), .. } => format!("exit code {code}"),
        Exit { signal, .. } => format!("ended by signal {}", signal.unwrap_or_default()),
    }
}

pub fn sandbox_hint(output: &str, permission: Permission) -> Option<String> {
    let output = output.to_ascii_lowercase();
    let has =
        |signs: &[&str]| permission != Permission::Full && signs.iter().any(|sign| output.contains(sign));
    if has(&DEVICE_IN_GIT) {
        return Some("The sandbox hides files such as .env. Leave them out: git add -A -- ':!.env'".into());
    }
    let name = permission.name();
    has(&REFUSALS).then(|| {
        format!(
            "The {name} sandbox may have refused this. Use $TMPDIR for /tmp, or see sandbox_permissions. \
        The user can add a path to `writable` in the config of `sandbox`."
        )
    })
}
