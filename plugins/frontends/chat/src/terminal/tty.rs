//! The keyboard, and the terminal's modes.

use std::{
    env, fs,
    io::{self, Write},
    os::fd::AsFd,
    panic,
    sync::Once,
};

use crossterm::{
    event::{
        DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange, Event,
        EventStream, KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
    },
    execute,
    style::Print,
    terminal,
};
use dshd_sdk::{Context, Error, Result};
use futures_util::StreamExt;
use tokio::{io::Interest, net::unix::pipe};

/// A terminal with no stack of titles is left with an empty one, and then shows its own.
const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b]2;\x1b\\\x1b[23;2t";

/// The terminal is raw for as long as this lives.
pub struct Keyboard {
    events: EventStream,
    /// Never read. It reports an error once the terminal is gone.
    line: pipe::Receiver,
}

impl Keyboard {
    pub fn take() -> Result<Self> {
        static ON_PANIC: Once = Once::new();
        ON_PANIC.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
        });
        let line = pipe::Receiver::from_owned_fd_unchecked(io::stdin().as_fd().try_clone_to_owned()?)?;
        terminal::enable_raw_mode().context("cannot take the terminal")?;
        let keyboard = Self { events: EventStream::new(), line };
        // A terminal that knows these flags tells Shift-Enter from Enter.
        let flags = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
        execute!(io::stdout(), EnableBracketedPaste, EnableFocusChange, flags, Print(SAVE_TITLE))?;
        Ok(keyboard)
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Result<Event> {
        tokio::select! {
            Some(event) = self.events.next() => event.context("the terminal"),
            _ = self.line.ready(Interest::ERROR) => Err(Error::failed("the terminal has gone")),
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    _ = execute!(
        io::stdout(),
        PopKeyboardEnhancementFlags,
        DisableFocusChange,
        DisableBracketedPaste,
        Print(RESTORE_TITLE)
    );
    _ = terminal::disable_raw_mode();
}

/// Terminals paste a line's end as a carriage return.
pub fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Lets the user change a text in `$VISUAL` or `$EDITOR`. The keyboard must not be taken.
pub async fn edit(text: &str) -> Result<String> {
    let named =
        ["VISUAL", "EDITOR"].into_iter().find_map(|name| env::var(name).ok().filter(|set| !set.is_empty()));
    let editor = named.unwrap_or_else(|| "vi".to_owned());
    let mut file = tempfile::Builder::new().prefix("dshd-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    // The variable is a command line, such as `code --wait`.
    let mut shell = tokio::process::Command::new("sh");
    let status = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status().await?;
    if !status.success() {
        return Err(Error::failed(format!(
            "the editor `{editor}` failed ({status}), so the draft is unchanged"
        )));
    }
    let edited = fs::read(file.path()).context("the edited draft")?;
    Ok(with_newlines(encoding_rs::UTF_8.decode(&edited).0.trim_end()))
}
