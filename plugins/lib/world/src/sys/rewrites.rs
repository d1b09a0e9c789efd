//! Tells a file that was replaced once from one that was changed again after that. No look at the file can.

use std::{
    cell::{Cell, RefCell},
    ffi::OsString,
    io,
    path::Path,
    rc::{Rc, Weak},
};

use inotify::{EventMask, Inotify, WatchDescriptor, WatchMask};

use super::split;

#[derive(Clone, Copy, PartialEq)]
pub enum History {
    NotReplaced,
    Replaced,
    /// Also if the kernel cannot tell.
    ChangedAgain,
}

/// The events wait in the kernel until they are asked for, so this needs no thread.
pub struct Rewrites(Option<Rc<Watched>>);

struct Watched {
    folder: WatchDescriptor,
    name: OsString,
    history: Cell<History>,
}

thread_local! {
    /// One for all sessions, since a user may have only about a hundred.
    static WATCHER: RefCell<Option<(Inotify, Vec<Weak<Watched>>)>> = const { RefCell::new(None) };
}

impl Rewrites {
    pub fn of(file: &Path) -> Self {
        let watched = WATCHER.with_borrow_mut(|watcher| -> io::Result<_> {
            let (inotify, files) = match watcher {
                Some(watcher) => watcher,
                None => watcher.insert((Inotify::init()?, Vec::new())),
            };
            read_events(inotify, files);
            // The kernel joins like events that follow each other. `MOVED_FROM` keeps two renames apart.
            let events = WatchMask::MOVED_FROM | WatchMask::MOVED_TO | WatchMask::CREATE | WatchMask::MODIFY;
            let (folder, name) = split(file).ok_or(io::ErrorKind::InvalidInput)?;
            let (folder, name) =
                (inotify.watches().add(folder, events)?, Path::new(name).as_os_str().to_owned());
            let watched = Rc::new(Watched { folder, name, history: Cell::new(History::NotReplaced) });
            files.push(Rc::downgrade(&watched));
            Ok(watched)
        });
        Self(watched.ok())
    }

    /// Since the last [`take`](Self::take).
    pub fn peek(&self) -> History {
        WATCHER.with_borrow_mut(|watcher| {
            watcher.iter_mut().for_each(|(inotify, files)| read_events(inotify, files))
        });
        self.0.as_ref().map_or(History::ChangedAgain, |watched| watched.history.get())
    }

    pub fn take(&self) -> History {
        let history = self.peek();
        self.0.iter().for_each(|watched| watched.history.set(History::NotReplaced));
        history
    }
}

fn read_events(inotify: &mut Inotify, files: &mut Vec<Weak<Watched>>) {
    files.retain(|file| file.strong_count() > 0);
    let mut buffer = [0; 4096];
    while let Ok(events) = inotify.read_events(&mut buffer) {
        for (event, file) in events
            .flat_map(|event| files.iter().filter_map(Weak::upgrade).map(move |file| (event.clone(), file)))
        {
            let is_of_file = event.wd == file.folder && event.name == Some(&*file.name);
            file.history.set(match file.history.get() {
                _ if event.mask.contains(EventMask::Q_OVERFLOW) => History::ChangedAgain,
                history if !is_of_file || event.mask.contains(EventMask::MOVED_FROM) => history,
                History::NotReplaced if event.mask.contains(EventMask::MODIFY) => History::NotReplaced,
                History::NotReplaced => History::Replaced,
                _ => History::ChangedAgain,
            });
        }
    }
}
