//! Printing. Text from users, models, tools and plugins stays text: it cannot control the terminal.

use std::{
    borrow::Cow,
    cell::RefCell,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use console::{Alignment, measure_text_width, pad_str, style};
use dshd_sdk::Result;
use serde::Serialize;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Shows each control character but newline and tab as a sign, and reads CRLF as a newline.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let shown = |c: char| match c {
        _ if !is_unsafe(c) => c,
        '\0'..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// The overrides of writing direction count, because they can make a command read as another.
fn is_unsafe(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// [`safe`], with each run of white space as one space.
pub fn one_line(text: &str) -> String {
    safe(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}

/// Prints a line on standard output: made [`safe`] for a terminal, and unchanged for a pipe or file.
pub fn say(text: impl Display) {
    let text = text.to_string();
    if io::stdout().is_terminal() { say_styled(safe(&text)) } else { say_styled(text) }
}

/// Prints a line whose untrusted parts are already safe. If it cannot be written, the program ends.
pub fn say_styled(text: impl Display) {
    match writeln!(io::stdout(), "{text}") {
        Ok(()) => {}
        // As a shell reports a death by SIGPIPE.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(141),
        Err(error) => {
            complain(format_args!("cannot write the output: {error}"));
            std::process::exit(1)
        }
    }
}

/// Prints a value as JSON: indented for a terminal, and otherwise on one line.
pub fn say_json(value: &impl Serialize) -> Result<()> {
    let value = serde_json::to_value(value)?;
    say(if io::stdout().is_terminal() { format!("{value:#}") } else { value.to_string() });
    Ok(())
}

/// Prints an error or a warning on standard error.
pub fn complain(message: impl Display) {
    if HELD.with_borrow_mut(|held| held.as_mut().map(|held| held.push(message.to_string()))).is_some() {
        return;
    }
    _ = writeln!(io::stderr(), "{} {}", style("dshd:").for_stderr().red(), safe(&message.to_string()));
}

thread_local!(static HELD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) });

/// While this lives, complaints wait, since they would spoil what is being drawn. Those not taken are printed then.
pub struct HeldComplaints(());

impl HeldComplaints {
    pub fn begin() -> Self {
        HELD.set(Some(Vec::new()));
        Self(())
    }

    pub fn take(self) -> Vec<String> {
        HELD.take().unwrap_or_default()
    }
}

impl Drop for HeldComplaints {
    fn drop(&mut self) {
        HELD.take().into_iter().flatten().for_each(complain);
    }
}

/// Asks on standard error, and waits for a line. Only a yes counts.
pub fn confirm(question: &str) -> io::Result<bool> {
    write!(io::stderr(), "{question}")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Prints aligned columns under their headings. Each cell is put on [`one_line`].
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
    let rows: Vec<_> = std::iter::once(headings.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0));
    for (at, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        let line = cells.collect::<Vec<_>>().join("  ");
        let line = style(line.trim_end());
        say_styled(if at == 0 { line.bold() } else { line });
    }
}

/// The signals that ask a program to end. Once this exists, they no longer end it by themselves.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn listen() -> Result<Self> {
        Ok(Self([
            signal(SignalKind::hangup())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ]))
    }

    /// Drops each Ctrl-C so far, which was meant for a program that had the terminal meanwhile.
    pub fn forget_interrupts(&mut self) -> Result<()> {
        self.0[1] = signal(SignalKind::interrupt())?;
        Ok(())
    }

    /// Waits for one, and gives the exit code by which a shell reports it. Cancel-safe.
    pub async fn next(&mut self) -> u8 {
        let [hangup, interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = hangup.recv() => 129,
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    }
}
