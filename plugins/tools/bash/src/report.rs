//! What the model is told of a command.

use dshd_sdk::api::subprocess::Exit;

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
