//! What one path would hold without the session's own changes to it.

use std::collections::HashMap;

use super::tree::{Entry, Kind, State, is, is_saved};

/// Who made a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Agent,
    Rewind,
    /// The user, another session or another program.
    Other,
}

/// Each state that a path has had, with the state that a rewind takes it to. A change by the agent leads
/// back to where the state before it led. Anyone else's change leads to itself, and so stays.
#[derive(Default)]
pub struct Origins {
    of: HashMap<State, State>,
    /// The agent changed or removed something that no snapshot has.
    pub lost: bool,
}

const UNSAVED: State = Some(Entry::LEFT_OUT);

impl Origins {
    pub fn of(&self, state: State) -> State {
        self.of.get(&key(state)).copied().unwrap_or(key(state))
    }

    /// Changes are noted in the order in which they were made.
    pub fn note(&mut self, old: State, new: State, author: Author) {
        let origin = self.of(old);
        self.of.entry(key(old)).or_insert(origin);
        let by_agent = author == Author::Agent;
        if !is_saved(new) {
            // A new ignored file stays. One that became ignored, or too large, can still be put back.
            let can_go_back = origin != key(old) || (old.is_some() && author != Author::Other);
            self.of.insert(UNSAVED, if can_go_back { origin } else { UNSAVED });
            self.lost |= by_agent && !can_go_back && is(new, Kind::TooLarge);
            self.lost |= by_agent && !is_saved(origin) && is(old, Kind::TooLarge);
        } else if !is_saved(old) {
            // It may have been there all along, so it is not taken for a new file.
            let can_go_back = author != Author::Other && is_saved(origin);
            self.of.entry(new).or_insert(if can_go_back { origin } else { new });
            self.lost |= by_agent && !is_saved(origin) && (new.is_none() || is(old, Kind::TooLarge));
        } else if by_agent {
            self.of.insert(new, origin);
        } else {
            // A return to an earlier state keeps that state's origin. So one rewind can follow another.
            self.of.entry(new).or_insert(if author == Author::Rewind { origin } else { new });
        }
    }
}

fn key(state: State) -> State {
    if is_saved(state) { state } else { UNSAVED }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter is a file's content, `-` no file, and `?` an ignored one. Between two states stands who made
    /// the change: `>` the agent, `<` a rewind, `.` someone else.
    #[track_caller]
    fn check(history: &str, expected: char) {
        let state = |letter: u8| match letter {
            b'-' => None,
            b'?' => UNSAVED,
            _ => Some(Entry::file(0o644, [letter; 32])),
        };
        let (mut origins, history) = (Origins::default(), history.as_bytes());
        for change in history.windows(3).step_by(2) {
            let author = match change[1] {
                b'>' => Author::Agent,
                b'<' => Author::Rewind,
                _ => Author::Other,
            };
            origins.note(state(change[0]), state(change[2]), author);
        }
        assert_eq!(origins.of(state(history[history.len() - 1])), state(expected as u8));
    }

    #[test]
    fn the_agents_changes_go_back_as_far_as_someone_elses() {
        check("a>b>c", 'a');
        check("->a", '-');
        check("a>b.u", 'u');
        check("a>b.u>c", 'u');
        check("-.u>-", 'u');
        check("a.u>a", 'u');
    }

    #[test]
    fn a_rewind_does_not_bring_back_what_an_earlier_one_was_asked_to_drop() {
        check("a>b>c.u<b", 'a');
        check("-.u<-", '-');
    }

    #[test]
    fn a_rewind_is_undone_also_if_it_was_cut_short() {
        check("u<a", 'u');
        check("u<a.u", 'u');
        check("a>b<a.b", 'a');
    }

    #[test]
    fn a_file_that_was_ignored_is_not_taken_for_a_new_one() {
        check("?>a", 'a');
        check("?>a>b", 'a');
        check("->?", '?');
    }

    #[test]
    fn a_file_that_became_ignored_goes_back_unless_someone_else_changed_it() {
        check("a>?>b", 'a');
        check("a>?.u", 'u');
        check("a.?", '?');
        check("a>b.?.b", 'a');
    }
}
