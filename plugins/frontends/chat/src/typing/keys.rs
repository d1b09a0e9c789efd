//! What each key does.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use dshd_frontend::view::text::{ACCENT, DIM, Line};
use dshd_sdk::api::log::Delivery;

use crate::{Chat, Request};

/// `?` shows what is before the first semicolon, and has room for 26 characters of it in a narrow window.
pub const HELP: &[(&str, &str)] = &[
    ("enter", "Send; during a turn, steer it"),
    (
        "tab",
        "Complete, or queue; it completes a /command or an @file, and during a turn queues the next, which alt-up takes back",
    ),
    ("alt-enter", "New line; so do ctrl-j, shift-enter if the terminal can, and enter after a backslash"),
    ("!command", "Run it in your shell; the model sees the result, unless you type !!command"),
    ("esc", "Interrupt; it stops a running command first, and then the turn"),
    ("ctrl-o", "The whole transcript; search it, and unfold results. So does ctrl-t"),
    ("esc esc", "Edit an earlier message"),
    ("shift-tab", "Change the mode; to plan mode, to read-only, and back"),
    ("ctrl-s", "All sessions; switch to one, or answer its question"),
    ("@", "Name a file or an image; an image is attached, as is one that you drop"),
    ("ctrl-v", "Paste an image"),
    ("up, down", "What you typed before"),
    ("ctrl-r", "Search what you typed; again for an older match"),
    ("alt-b, f", "Back or forward a word; so do ctrl-left and ctrl-right"),
    ("ctrl-w", "Cut back to a space; alt-backspace and alt-d cut a word, ctrl-u and ctrl-k a line"),
    ("ctrl-y", "Put back what was cut; then alt-y for an earlier cut"),
    ("ctrl-_", "Undo; alt-/ redoes"),
    ("alt-e", "Unfold a long paste"),
    ("ctrl-g", "Edit the draft in $EDITOR"),
    ("ctrl-c", "Clear, or interrupt; twice, leave"),
    ("ctrl-d", "Leave; a running turn goes on"),
];

/// The least width of a column of the overview.
const COLUMN: usize = 39;

/// A key as the UI understands it.
#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Enter,
    Tab,
    Escape,
    /// Up is -1.
    Row(isize),
    NewLine,
    Control(char),
    Other,
}

impl Key {
    fn of(KeyEvent { code, modifiers, .. }: KeyEvent) -> Self {
        match (code, modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Enter, _) if modifiers.is_empty() => Self::Enter,
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => Self::NewLine,
            (KeyCode::Tab, _) => Self::Tab,
            (KeyCode::Esc, _) => Self::Escape,
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => Self::Row(-1),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => Self::Row(1),
            (KeyCode::Char(c), true) => Self::Control(c),
            _ => Self::Other,
        }
    }
}

impl Chat {
    /// Says something in the last row until the next key, such as why this one did nothing.
    pub(crate) fn hint(&mut self, text: impl Into<String>) {
        self.hint = Some(text.into());
    }

    pub(crate) fn input(&mut self, event: Event) -> Option<Request> {
        match event {
            Event::Paste(text) => {
                self.hint = None;
                self.paste(&text);
                None
            }
            Event::Mouse(mouse) => {
                self.wheel(mouse.kind);
                None
            }
            Event::FocusGained | Event::FocusLost => {
                self.attention.is_focused = Some(event == Event::FocusGained);
                None
            }
            Event::Key(event) if event.kind != KeyEventKind::Release => self.key(Key::of(event), event),
            _ => None,
        }
    }

    fn key(&mut self, key: Key, event: KeyEvent) -> Option<Request> {
        self.hint = None;
        let about_to_leave = std::mem::take(&mut self.about_to_leave);
        let about_to_go_back = std::mem::take(&mut self.about_to_go_back);
        self.attention.last_key = tokio::time::Instant::now();
        let (is_empty, is_running) = (self.composer.text().is_empty(), self.on.transcript.running.is_some());
        let is_busy = is_running || self.commands.is_active();
        match key {
            Key::Control('z') => return Some(Request::Suspend),
            Key::Control('l') => self.screen.clear(),
            _ if self.panel.is_some() => self.with_panel(|panel, chat| panel.key(chat, key, event)),
            Key::Control('o' | 't') => self.open_pager(),
            _ if self.question_key(key, event) => {}
            _ if self.completion_key(key) => {}
            Key::Enter | Key::Tab if self.switching => self.hint("not sent: the session is still opening"),
            // The shell needs the backslash, to join the lines.
            Key::Enter if self.is_shell_draft() && self.composer.before_caret().ends_with('\\') => {
                self.composer.insert("\n")
            }
            Key::Enter if self.composer.continue_line() => {}
            Key::Enter => return self.submit(if is_running { Delivery::Steer } else { Delivery::Queue }),
            Key::Tab if is_running => return self.submit(Delivery::Queue),
            Key::Control('c') if !is_empty => {
                self.completion = None;
                self.history.add(&self.composer.clear());
            }
            Key::Control('c') if about_to_leave => return Some(Request::Leave { keep: false }),
            Key::Control('c') if !is_busy => self.about_to_leave = true,
            Key::Escape if about_to_go_back => self.pick_earlier_message(),
            Key::Escape if is_empty && !is_busy => {
                self.about_to_go_back = true;
                self.hint("esc again edits an earlier message");
                // A message that was only just sent has no turn yet.
                self.interrupt();
            }
            Key::Control('c') | Key::Escape => {
                if !is_busy {
                    self.hint("no turn is running");
                }
                self.interrupt();
            }
            Key::Control('s') => self.open_board(None),
            _ if event.code == KeyCode::BackTab => self.next_mode(),
            Key::Control('d')
                if is_empty || self.asking.as_ref().is_some_and(|asking| asking.is_focused()) =>
            {
                return Some(Request::Leave { keep: false });
            }
            Key::Control('g') => return Some(Request::Editor),
            Key::Control('r') => self.search_history(),
            Key::Control('v') => self.paste_clipboard(),
            Key::Row(-1) if event.modifiers == KeyModifiers::ALT => self.take_back_last(),
            Key::Row(step) => {
                self.completion = None;
                if !self.composer.step(step, self.screen.width() - 1)
                    && !self.history.browse(step, &mut self.composer)
                {
                    self.hint(if step < 0 {
                        "nothing older in the history"
                    } else {
                        "nothing newer in the history"
                    });
                }
            }
            Key::NewLine => {
                self.composer.insert("\n");
                self.complete();
            }
            Key::Tab => {
                self.complete();
                if self.completion.is_none() {
                    self.hint("tab completes a /command or an @file");
                }
            }
            Key::Control(_) | Key::Other => {
                self.hint = self.composer.edit(event).err();
                self.complete();
            }
        }
        None
    }
}

/// The hint for a key that has no use where it was pressed.
pub fn unused(KeyEvent { code, modifiers, .. }: KeyEvent) -> String {
    let names = [
        (KeyModifiers::CONTROL, "ctrl-"),
        (KeyModifiers::ALT, "alt-"),
        (KeyModifiers::SUPER, "super-"),
        (KeyModifiers::SHIFT, "shift-"),
    ];
    let held: String =
        names.iter().filter(|(key, _)| modifiers.contains(*key)).map(|(_, name)| *name).collect();
    let key = if code == KeyCode::BackTab { KeyCode::Tab } else { code };
    format!("{held}{} does nothing here", key.to_string().to_lowercase())
}

/// The keys in as many columns as fit, each with the start of what [`HELP`] says.
pub fn overview(width: usize, height: usize) -> Vec<Line> {
    let columns = (width / COLUMN).max(1);
    let (count, room) = (HELP.len().div_ceil(columns), width / columns);
    let row = |at: usize| {
        let cells = HELP.iter().skip(at).step_by(count).enumerate();
        cells.fold(Line::default(), |row, (column, (key, what))| {
            let short = what.split(';').next().unwrap_or(what);
            let gap = " ".repeat((column * room).saturating_sub(row.width()));
            row.with(gap, DIM)
                .join(&Line::new(format!("  {key:<10} "), ACCENT).with(short, DIM).clipped(room))
        })
    };
    let mut rows: Vec<_> = (0..count.min(height.saturating_sub(1))).map(row).collect();
    rows.push(Line::new("  /help has more · esc closes", DIM));
    rows
}
