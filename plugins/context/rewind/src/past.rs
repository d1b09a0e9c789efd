//! What the log says of a session's turns, snapshots and rewinds.

use std::collections::HashMap;

use dshd_sdk::{
    Code, Error, Fold, Handlers, Result,
    api::{
        content::text_of,
        log::{Event, HistoryRewound, Input, LogEvent, ToolStarted, TurnStart},
        rewind::{PastRewind, PastTurn, RewindPart},
    },
    wire,
};

use crate::job::{Activity, Mark, Snapshot};

/// The files before a call of a turn or a subagent, or after the last of them has ended.
#[wire]
pub struct Taken {
    pub turn: u32,
    pub after: bool,
    pub files: Snapshot,
}

impl LogEvent for Taken {
    const TYPE: &str = "rewind/snapshot";
}

/// A turn or one of its subagents acted, and the snapshot before that failed.
#[wire]
pub struct Missed {
    pub turn: u32,
}

impl LogEvent for Missed {
    const TYPE: &str = "rewind/missed";

    fn key(&self) -> Option<String> {
        Some(format!("{}:{}", Self::TYPE, self.turn))
    }
}

/// The state that a rewind left, in the parts that it changed.
#[wire]
pub struct Left {
    pub position: Option<u64>,
    pub files: Option<Snapshot>,
    /// The files as the rewind made them.
    pub made: Option<Snapshot>,
    /// Where it went, such as `turn 3`.
    pub to: Option<String>,
    /// Whether it had any file or ref to change. Older logs do not say.
    pub changes_files: Option<bool>,
}

impl LogEvent for Left {
    const TYPE: &str = "rewind/from";
}

/// A state to go to.
pub struct Target {
    pub name: String,
    /// It is the state that a rewind left.
    pub is_undo: bool,
    pub position: Option<u64>,
    /// Its snapshot and all later ones. Empty if the files stay as they are.
    pub marks: Vec<Mark>,
    /// No call before this time matters to it.
    pub time: u64,
}

#[derive(Clone, Default)]
pub struct Past {
    pub turns: Vec<Turn>,
    pub rewinds: Vec<Rewind>,
    marks: Vec<Mark>,
    /// The text and the source of each input that has started no turn, by its key.
    inputs: HashMap<String, (String, Option<String>)>,
    /// The position of each `history/rewound`, and the one that it went back to.
    jumps: Vec<(u64, u64)>,
}

#[derive(Clone)]
pub struct Turn {
    pub summary: PastTurn,
    /// The position and the time of its `turn/start`.
    start: u64,
    pub time: u64,
    /// How many marks there were before it.
    marks: usize,
    pub has_snapshot: bool,
}

#[derive(Clone)]
pub struct Rewind {
    pub summary: PastRewind,
    position: Option<u64>,
    /// The mark of the files that it left.
    mark: Option<usize>,
}

impl Fold for Past {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|past, input: Input, _| {
            past.inputs.insert(input.key, (text_of(&input.content), input.source));
        });
        on.event(|past, rewound: HistoryRewound, event| past.note_jump(event.seq, rewound.position));
        on.event(Self::note_turn);
        on.event(|past, _: ToolStarted, _| past.note_action());
        on.event(|past, _: Missed, _| past.note_action());
        on.event(|past, taken, _| past.note_snapshot(taken));
        on.event(Self::note_rewind);
    }
}

impl Past {
    pub fn index_of(&self, turn: u32) -> Result<usize> {
        self.turns.iter().position(|past| past.summary.turn == turn).ok_or_else(|| {
            Error::new(
                Code::NOT_FOUND,
                format!("there is no turn {turn}; the session has {}", self.turns.len()),
            )
        })
    }

    pub fn before_turn(&self, turn: u32, only: Option<RewindPart>) -> Result<Target> {
        let index = self.index_of(turn)?;
        let marks = if only == Some(RewindPart::Conversation) { &[] } else { self.marks_from(index)? };
        Ok(Target {
            name: format!("turn {turn}"),
            is_undo: false,
            position: (only != Some(RewindPart::Files)).then(|| self.turns[index].start - 1),
            marks: marks.to_vec(),
            time: self.turns[index].time,
        })
    }

    /// With no number, it is the last rewind.
    pub fn before_rewind(&self, number: Option<u32>) -> Result<Target> {
        let count = self.rewinds.len();
        let found =
            self.rewinds.iter().rfind(|past| number.is_none_or(|number| past.summary.rewind == number));
        let Rewind { summary, position, mark } = found.ok_or_else(|| match number {
            Some(number) => {
                Error::new(Code::NOT_FOUND, format!("there is no rewind {number}; the session has {count}"))
            }
            None => Error::new(Code::NOT_FOUND, "there is no rewind to undo"),
        })?;
        let marks = mark.map_or_else(Vec::new, |mark| self.marks[mark..].to_vec());
        Ok(Target {
            name: format!("rewind {}", summary.rewind),
            is_undo: true,
            position: *position,
            marks,
            time: summary.time,
        })
    }

    /// The snapshots from just before the turn at an index. None if no turn or rewind has changed the files since.
    pub fn marks_from(&self, index: usize) -> Result<&[Mark]> {
        let later = &self.marks[self.turns[index].marks..];
        // The snapshot after the turn before may have been logged late.
        let first = self.marks.len() - later.iter().skip_while(|mark| mark.then == Activity::Idle).count();
        let mut until_first = self.turns[index..].iter().take_while(|turn| turn.marks <= first);
        match until_first.find(|turn| turn.summary.acted) {
            Some(Turn { summary: PastTurn { turn, .. }, has_snapshot: false, .. }) => Err(Error::new(
                Code::NOT_FOUND,
                format!("turn {turn} has no snapshot of the files; only the conversation can be rewound"),
            )),
            _ => Ok(&self.marks[first..]),
        }
    }

    /// The snapshots before the calls of the turn at an index, and the one that follows them, if any does.
    pub fn marks_of(&self, index: usize) -> Result<(&[Mark], Option<&Mark>)> {
        let marks = self.marks_from(index)?;
        let of_later_turns = self.turns.get(index + 1).map_or(0, |next| self.marks.len() - next.marks);
        let own = marks.iter().take(marks.len().saturating_sub(of_later_turns).max(1));
        let own: Vec<_> = own.take_while(|mark| mark.then != Activity::Rewind).collect();
        let count = own.iter().rposition(|mark| mark.then == Activity::Turn).map_or(0, |last| last + 1);
        Ok((&marks[..count], marks.get(count)))
    }

    pub fn snapshot_ids(&self) -> Vec<String> {
        self.marks.iter().map(|mark| mark.snapshot.tree.clone()).collect()
    }

    fn note_turn(&mut self, start: TurnStart, event: &Event) {
        let (input, source) = self.inputs.remove(&start.input).unwrap_or_default();
        let summary = PastTurn { turn: start.turn, input, acted: false, source, is_rewound: false };
        let marks = self.marks.len();
        self.turns.push(Turn { summary, start: event.seq, time: event.time, marks, has_snapshot: false });
    }

    /// Follows the history back from its end. An undo jumps forward over a rewind, and so brings turns back.
    fn note_jump(&mut self, from: u64, to: u64) {
        self.jumps.push((from, to));
        let (mut jumps, mut end) = (self.jumps.iter().rev().peekable(), u64::MAX);
        for turn in self.turns.iter_mut().rev() {
            while let Some(&(from, to)) = jumps.next_if(|(from, _)| *from > turn.start) {
                end = if from <= end { to } else { end };
            }
            turn.summary.is_rewound = turn.start > end;
        }
    }

    fn note_action(&mut self) {
        if let Some(turn) = self.turns.last_mut() {
            turn.summary.acted = true;
        }
    }

    fn note_snapshot(&mut self, Taken { turn, after, files }: Taken) {
        let Some(index) = self.turns.iter().rposition(|past| past.summary.turn == turn) else { return };
        let turn = &mut self.turns[index];
        // Only a snapshot from before the turn's first call shows the files before the turn.
        turn.has_snapshot |= !after && !turn.summary.acted;
        turn.summary.acted |= !after;
        // One that came after the next turn's own would have that turn's changes too.
        if !self.turns[index + 1..].iter().any(|later| later.has_snapshot) {
            self.marks
                .push(Mark { snapshot: files, then: if after { Activity::Idle } else { Activity::Turn } });
        }
    }

    fn note_rewind(&mut self, Left { position, files, made, to, .. }: Left, event: &Event) {
        let only = match (position, &files) {
            (None, _) => Some(RewindPart::Files),
            (_, None) => Some(RewindPart::Conversation),
            _ => None,
        };
        let summary = PastRewind { rewind: self.rewinds.len() as u32 + 1, time: event.time, to, only };
        self.rewinds.push(Rewind { summary, position, mark: files.is_some().then_some(self.marks.len()) });
        self.marks.extend(files.map(|snapshot| Mark { snapshot, then: Activity::Rewind }));
        self.marks.extend(made.map(|snapshot| Mark { snapshot, then: Activity::Idle }));
    }
}
