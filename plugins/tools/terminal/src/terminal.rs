//! One terminal: a process in the execution world, and the screen that its output draws.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use dshd_sdk::{
    Call, Code, Cx, Error, Result, Spool,
    api::{
        log::Permission,
        subprocess::{Activity, Command, Exit, SendSignal, Size, Spawn, Stdin, WriteInput},
    },
    spawn,
};
use tokio::{
    sync::{Mutex, Notify, mpsc, watch},
    task::yield_now,
    time::timeout,
};
use vt100::{
    Callbacks, Parser, Screen,
    capture::{BasicFormattedCaptureState, RowContents, basic_formatted_to_plain},
};

use crate::{Config, osc::OscLimit};

/// If this many replies are waiting, the program is not reading them, and further ones are dropped.
const WAITING_ANSWERS: usize = 16;

pub struct Terminal {
    pub scope: String,
    pub id: String,
    pub command: String,
    /// The one that its sandbox was made for.
    pub permission: Option<Permission>,
    pub exceptions: Vec<String>,
    process: String,
    parser: RefCell<Parser<Overflow>>,
    osc_limit: RefCell<OscLimit>,
    /// The rows that have left the scrollback since the last view.
    dropped: Mutex<Spool>,
    /// The row, counted from the terminal's first, that the cursor was in at the last view.
    seen: Cell<usize>,
    /// How it ended. Watchers are also woken by each change of the screen.
    end: watch::Sender<Option<String>>,
    kill: Notify,
}

impl Terminal {
    pub async fn open(
        cx: &Cx,
        command: Command,
        permission: Option<Permission>,
        exceptions: Vec<String>,
        config: &Config,
    ) -> Result<Rc<Self>> {
        let (cx, text) = (cx.detached(), command.argv.join(" "));
        let input = Stdin::Terminal(Size { rows: config.rows.get(), columns: config.columns.get() });
        let mut call = cx.call(Spawn { command, input });
        let Some(Activity::Started { process }) = call.next().await else {
            return Err(call.await.err().unwrap_or_else(|| Error::failed("the terminal did not open")));
        };
        let parser = Parser::new_with_callbacks(
            config.rows,
            config.columns,
            config.scrollback_lines,
            Overflow::default(),
        );
        let terminal = Rc::new(Self {
            scope: cx.scope().to_owned(),
            // Random, so that an id from before a restart names no other terminal.
            id: format!("term-{:04x}", fastrand::u16(..)),
            command: text,
            permission,
            exceptions,
            process,
            parser: parser.into(),
            osc_limit: RefCell::default(),
            dropped: Spool::new(&cx).into(),
            seen: Cell::new(0),
            end: watch::Sender::new(None),
            kill: Notify::new(),
        });
        spawn(terminal.clone().follow(cx, call));
        Ok(terminal)
    }

    async fn follow(self: Rc<Self>, cx: Cx, mut call: Call<Exit, Activity>) {
        let (answers, mut unsent) = mpsc::channel::<String>(WAITING_ANSWERS);
        let process = self.process.clone();
        spawn(async move {
            while let Some(text) = unsent.recv().await {
                // It fails only if the program has ended.
                _ = cx.call(WriteInput { process: process.clone(), data: text.into(), close: false }).await;
            }
        });
        loop {
            tokio::select! {
                activity = call.next() => match activity {
                    Some(Activity::Stdout(bytes)) => self.draw(&bytes.0, &answers).await,
                    Some(_) => {}
                    None => break,
                },
                () = self.kill.notified() => call.cancel(),
            }
        }
        self.end.send_replace(Some(match call.await {
            Ok(Exit { code: Some(code), .. }) => format!("exit code {code}"),
            Ok(Exit { signal, .. }) => format!("ended by signal {}", signal.unwrap_or_default()),
            Err(error) if error.code == Code::CANCELLED => "closed".into(),
            Err(error) => format!("lost: {error}"),
        }));
    }

    async fn draw(&self, bytes: &[u8], answers: &mpsc::Sender<String>) {
        let mut dropped = self.dropped.lock().await;
        let (replies, rows) = {
            let mut parser = self.parser.borrow_mut();
            parser.process(&self.osc_limit.borrow_mut().filter(bytes));
            let overflow = parser.callbacks_mut();
            (std::mem::take(&mut overflow.answers), std::mem::take(&mut overflow.rows))
        };
        if !replies.is_empty() {
            _ = answers.try_send(replies);
        }
        dropped.push(basic_formatted_to_plain(&rows).collect::<String>().as_bytes()).await;
        drop(dropped);
        self.end.send_modify(|_| {});
        // Drawing is slow, and the other terminals share this thread.
        yield_now().await;
    }

    pub async fn write(&self, cx: &Cx, keys: String) -> Result<()> {
        self.require_running()?;
        cx.call(WriteInput { process: self.process.clone(), data: keys.into(), close: false }).await
    }

    pub async fn signal(&self, cx: &Cx, signal: String) -> Result<()> {
        self.require_running()?;
        cx.call(SendSignal { process: self.process.clone(), signal }).await
    }

    fn require_running(&self) -> Result<()> {
        self.end().map_or(Ok(()), |end| Err(Error::failed(format!("{} has ended ({end})", self.id))))
    }

    pub async fn close(&self) {
        self.kill.notify_one();
        _ = self.end.subscribe().wait_for(Option::is_some).await;
    }

    pub fn end(&self) -> Option<String> {
        self.end.borrow().clone()
    }

    /// Returns when the program has ended, or else when the screen has the text or, with none, is still.
    pub async fn settled(&self, text: Option<&str>, quiet: Duration) {
        let mut changes = self.end.subscribe();
        match text {
            Some(text) => _ = changes.wait_for(|end| end.is_some() || self.screen(0).contains(text)).await,
            None => while self.end().is_none() && timeout(quiet, changes.changed()).await.is_ok() {},
        }
    }

    /// The screen, and a note if rows have scrolled past since the last view and are not in this one.
    pub async fn view(&self, scrollback: usize) -> (String, Option<String>) {
        let mut dropped = self.dropped.lock().await;
        let (gone, kept, cursor) = {
            let parser = self.parser.borrow();
            let screen = parser.screen();
            if screen.alternate_screen() {
                drop(parser);
                return (self.screen(scrollback), None);
            }
            (parser.callbacks().count, screen.scrollback_len(), usize::from(screen.cursor_position().0))
        };
        let (top, seen) = (gone + kept, self.seen.get());
        let above = top.saturating_sub(seen);
        let note = if seen < gone {
            dropped.push(format!("\n{}\n", self.screen(kept)).as_bytes()).await;
            Some(format!("{above} new lines are above the screen. {}", dropped.save().await))
        } else {
            let remedy = format!("terminal_read with scrollback {above} shows them");
            (above > scrollback).then(|| format!("{above} new lines are above the screen; {remedy}"))
        };
        dropped.clear();
        self.seen.set(top + cursor);
        (self.screen(scrollback), note)
    }

    /// The rows as text, after up to `scrollback` of those that have left the screen.
    pub fn screen(&self, scrollback: usize) -> String {
        let mut parser = self.parser.borrow_mut();
        let screen = parser.screen_mut();
        let (width, mut rows) = (screen.size().1.get(), Vec::new());
        for back in (1..=scrollback.min(screen.scrollback_len())).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, width).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, width));
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    pub fn cursor(&self) -> String {
        let (row, column) = self.parser.borrow().screen().cursor_position();
        format!("cursor at row {}, column {}", row + 1, column + 1)
    }
}

/// What the output gives beside the screen.
#[derive(Default)]
struct Overflow {
    /// Replies to a program's queries, such as for the cursor's position.
    answers: String,
    /// The rows that have left the scrollback, with their colours.
    rows: String,
    format: BasicFormattedCaptureState,
    /// How many rows have left it in all.
    count: usize,
}

impl Callbacks for Overflow {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate_screen: bool) {
        if !alternate_screen {
            self.count += 1;
            // Writing to a string cannot fail.
            _ = row.write_formatted_basic(&mut self.rows, &mut self.format);
        }
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut Screen,
        private: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        kind: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (private, kind, params) {
            (None, 'n', [[6]]) => self.answers += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, 'c', [] | [[0]]) => self.answers += "\x1b[?1;2c",
            _ => {}
        }
    }
}
