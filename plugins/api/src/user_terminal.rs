//! The `userTerminal` service: the user's own terminals in a session's world.
//!
//! A terminal runs the user's shell with no sandbox, as a `!command` does. It is not logged, and the model is told
//! nothing of it. Only a client of the socket may call the service. A terminal outlives its clients, and ends
//! when it or its session is closed.

use dshd_protocol::{contracts, wire};

use crate::{fs::Bytes, subprocess::Size};

contracts! {
    method(idempotent) "userTerminal.open": OpenUserTerminal => UserTerminal;
    method(idempotent) "userTerminal.list": ListUserTerminals => Vec<UserTerminal>;
    method "userTerminal.watch": WatchUserTerminals => (), streams Vec<UserTerminal>;
    method "userTerminal.attach": AttachUserTerminal => (), streams TerminalOutput;
    method(idempotent) "userTerminal.write": WriteUserTerminal => TerminalReceipt;
    method(idempotent) "userTerminal.resize": ResizeUserTerminal => ();
    method(idempotent) "userTerminal.close": CloseUserTerminal => Vec<String>;
}

/// Starts a shell in an open session's directory. If the session has a terminal with this id, that is the answer.
#[wire(public)]
pub struct OpenUserTerminal {
    pub session: String,
    /// The caller makes it up: up to 64 letters, digits and dashes.
    pub id: String,
    /// From 2 to 500 rows, and from 10 to 500 columns.
    pub size: Size,
}

#[wire(public)]
pub struct UserTerminal {
    pub id: String,
    /// Tells it from the session's other terminals. The first is 1.
    pub number: u32,
    /// The name of the program in its foreground, such as `bash` or `vim`. It follows a change within a second.
    pub program: String,
    /// How its shell ended. Absent while that runs. Its screen can be read until it is closed.
    pub end: Option<String>,
}

/// A session's terminals, oldest first.
#[wire(public)]
pub struct ListUserTerminals {
    pub session: String,
}

/// Streams that list: now, and after each change.
#[wire(public)]
pub struct WatchUserTerminals {
    pub session: String,
}

/// Streams what to draw. The call ends after about 128 kB. Draw that, then call again with the last `position`,
/// so that a flood never piles up on its way to a slow client.
#[wire(public)]
pub struct AttachUserTerminal {
    pub session: String,
    pub id: String,
    /// Without it, or if it is too far back, the stream starts with the whole screen.
    pub from: Option<u64>,
}

#[wire(public)]
pub struct TerminalOutput {
    /// Where to go on from, once this is drawn.
    pub position: u64,
    /// The size to draw it at.
    pub size: Size,
    /// Reset the terminal first: the text draws the scrollback and the whole screen.
    pub is_whole: bool,
    /// For an xterm, with no sequence cut in two. The service answers queries itself, and takes them out, as it
    /// does titles, links and writes to the clipboard. A known secret is replaced by stars.
    pub text: String,
}

/// Types into a terminal. A write is taken only if it is its writer's next, so a repeat does no harm, and nothing
/// that follows a lost write is taken. One with no data is never taken, and so only asks for the receipt.
#[wire(public)]
#[derive(Default)]
pub struct WriteUserTerminal {
    pub session: String,
    pub id: String,
    /// The caller makes it up, like an id.
    pub writer: String,
    /// A writer's first is 0.
    pub number: u64,
    /// At most 1 MiB may wait for the program to read it.
    pub data: Bytes,
    /// It is not taken after this time, by the clock of the receipts. Keys that a stalled connection delivers
    /// late would otherwise run when nobody expects it.
    pub expires: Option<u64>,
}

#[wire(public)]
#[derive(Copy)]
pub struct TerminalReceipt {
    /// How many of this writer's writes have been taken, which is also the number of its next.
    pub taken: u64,
    /// The service's clock, in milliseconds.
    pub time: u64,
}

/// A terminal has one size, for all who show it.
#[wire(public)]
pub struct ResizeUserTerminal {
    pub session: String,
    pub id: String,
    pub size: Size,
}

/// Ends a terminal and all that runs in it, and answers with an empty list. If a program runs in it that `ending`
/// does not name, nothing is ended, and the answer names all that run. The shell itself does not count.
#[wire(public)]
#[derive(Default)]
pub struct CloseUserTerminal {
    pub session: String,
    pub id: String,
    /// The programs that the user has agreed to end.
    #[serde(default)]
    pub ending: Vec<String>,
}
