//! Which of a session's work is an owner's, by the events of the log.

use std::collections::{HashMap, HashSet};

use dshd_sdk::{
    Cx, Fold, Handlers, Result,
    api::{
        agents::Own,
        log::{Delivery, Input, Record, TurnEnd},
        subagents::{Delegate, SubagentEnded},
    },
};

/// The events that say whose work is whose, without their texts.
#[derive(Clone, Default)]
struct Activity(Vec<Record>);

impl Fold for Activity {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(log), input, _| log.push(Record::InputQueued(Input { content: Vec::new(), ..input })));
        on.event(|Self(log), start, _| log.push(Record::TurnStart(start)));
        on.event(|Self(log), end, _| log.push(Record::TurnEnd(TurnEnd { reply: None, ..end })));
        on.event(|Self(log), task, _| {
            log.push(Record::SubagentStarted(Delegate { prompt: String::new(), ..task }))
        });
        on.event(|Self(log), end, _| log.push(Record::SubagentEnded(SubagentEnded { reply: None, ..end })));
    }
}

#[derive(Default)]
pub struct Share {
    /// The keys of its input, of what plugins sent because of that, and of what its opening has resumed.
    pub inputs: HashSet<String>,
    /// The subagents that its turns have started and that are still at work, by the keys of their tasks.
    pub tasks: HashMap<String, String>,
    /// Another client has had work in the session since the input came, so a job may be either's.
    pub has_others: bool,
}

impl Share {
    /// `found_work` says that something ran for the session already when the input came.
    pub async fn read(cx: &Cx, own: &Own, found_work: bool) -> Result<Self> {
        let Activity(log) = cx.fold(&own.session).await?;
        Ok(Self::of(own, found_work, log.into_iter()))
    }

    pub async fn is_sent(cx: &Cx, session: &str, input: &str) -> Result<bool> {
        let Activity(log) = cx.fold(session).await?;
        Ok(log.iter().any(|record| matches!(record, Record::InputQueued(queued) if queued.key == input)))
    }

    fn of(own: &Own, found_work: bool, log: impl Iterator<Item = Record>) -> Self {
        let mut share = Self { has_others: found_work, ..Self::default() };
        let (mut own_tasks, mut other_tasks) = (Vec::<String>::new(), HashSet::new());
        // Whether the open turn, if there is one, is the owner's.
        let (mut is_own_turn, mut is_sent) = (None, false);
        let is_own_key = |key: &str| {
            key.strip_prefix(&own.input).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        for record in log {
            let is_resumed = own.resumed && !is_sent && !found_work;
            match record {
                Record::InputQueued(input) if is_own_key(&input.key) => {
                    is_sent = true;
                    share.has_others |= is_own_turn == Some(false) || !other_tasks.is_empty();
                    share.inputs.insert(input.key);
                }
                Record::InputQueued(input) if input.delivery != Delivery::Inject => {
                    // The key of a subagent's report ends with that of its task.
                    let follows = input.source.is_some()
                        && is_sent
                        && (!share.has_others || own_tasks.iter().any(|task| input.key.ends_with(task)));
                    if is_resumed || follows {
                        share.inputs.insert(input.key);
                    } else {
                        share.has_others |= is_sent;
                    }
                }
                Record::TurnStart(start) => {
                    let is_own = is_resumed || share.inputs.contains(&start.input);
                    share.has_others |= is_sent && !is_own;
                    is_own_turn = Some(is_own);
                }
                Record::TurnEnd(_) => is_own_turn = None,
                Record::SubagentStarted(task) if is_resumed || is_own_turn == Some(true) => {
                    own_tasks.push(task.key.clone());
                    share.tasks.extend(task.subagent.map(|subagent| (task.key, subagent)));
                }
                Record::SubagentStarted(task) => {
                    share.has_others |= is_sent;
                    other_tasks.insert(task.key);
                }
                Record::SubagentEnded(end) => {
                    share.tasks.remove(&end.key);
                    other_tasks.remove(&end.key);
                }
                _ => {}
            }
        }
        // Without its input, nothing has come of the owner.
        if is_sent { share } else { Self { has_others: true, ..Self::default() } }
    }
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::log::{Outcome, TurnStart};

    use super::*;

    /// `>key` starts a turn, `.` ends it, `+key` starts a task, and any other word is an input. Keys that
    /// start with `report` are a plugin's.
    fn record(word: &str) -> Record {
        let (key, rest) = (word.to_owned(), word[1..].to_owned());
        match &word[..1] {
            ">" => Record::TurnStart(TurnStart { turn: 1, trace: String::new(), input: rest }),
            "." => {
                Record::TurnEnd(TurnEnd { turn: 1, outcome: Outcome::Completed, reply: None, error: None })
            }
            "+" => Record::SubagentStarted(Delegate { key: rest, ..Delegate::default() }),
            _ => {
                let source = word.starts_with("report").then(|| "subagents".to_owned());
                Record::InputQueued(Input { key, delivery: Delivery::Queue, content: vec![], source })
            }
        }
    }

    #[test]
    fn an_owner_has_what_follows_from_its_input_and_not_the_work_of_others() {
        for (resumed, log, inputs, has_others) in [
            (false, "mine >mine report1 theirs", "mine report1", true),
            (false, "theirs >theirs mine report1", "mine", true),
            (false, "report1 >report1 . mine >mine report2", "mine report2", false),
            (false, "theirs >theirs +1 . mine >mine +2 . report1 report2", "mine report2", true),
            (false, "mine >mine . mine/2 >mine/2 report1", "mine mine/2 report1", false),
            (false, "mine >mine . mine2", "mine", true),
            (true, "old >old +1 mine report1", "mine old report1", false),
            (true, "old >old mine report1 theirs", "mine old report1", true),
            (true, "old >old", "", true),
        ] {
            let own = Own { input: "mine".to_owned(), resumed, ..Own::default() };
            let share = Share::of(&own, false, log.split(' ').map(record));
            assert_eq!(share.inputs, inputs.split_whitespace().map(String::from).collect(), "{log}");
            assert_eq!(share.has_others, has_others, "{log}");
        }
    }
}
