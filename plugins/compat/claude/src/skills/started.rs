//! Which skills are in force, as follows from the log.
//!
//! A skill that the model starts is in force at once. One that the user types comes into force with the input
//! that has its text, which may wait behind another turn. Both end when the user's next input starts a turn.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use dshd_matching::Rule;
use dshd_sdk::{
    Cx, Fold, Handlers, Result,
    api::{
        content::text_of,
        log::{Input, InputDropped, LogEvent, Outcome, TurnStart, UserMessage},
        subagents::Delegate,
    },
    wire,
};

#[wire]
#[derive(Default)]
#[serde(default)]
pub struct Started {
    /// The start of the keys of its subagents' tasks.
    pub key: String,
    pub name: String,
    /// Of the input that it comes into force with. Absent if the model started it.
    pub prompt: Option<Fingerprint>,
    pub deny: Vec<Rule>,
    pub allow: Vec<Rule>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// With it, all the rest holds for the subagent alone.
    pub fork: Option<Fork>,
}

#[wire]
#[derive(Eq, Hash)]
pub struct Fingerprint {
    bytes: usize,
    digest: String,
}

#[wire]
pub struct Fork {
    pub task: String,
    pub agent: Option<String>,
}

impl LogEvent for Started {
    const TYPE: &str = "skill/started";
}

pub fn digest(text: &str) -> String {
    blake3::hash(text.trim().as_bytes()).to_hex()[..32].to_owned()
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        Self { bytes: text.trim().len(), digest: digest(text) }
    }

    /// A hook may have added paragraphs to the text.
    fn starts(&self, input: &str) -> bool {
        input.trim().split_at_checked(self.bytes).is_some_and(|(start, rest)| {
            (rest.is_empty() || rest.trim_start_matches([' ', '\t']).starts_with('\n'))
                && digest(start) == self.digest
        })
    }
}

impl Started {
    pub fn changes_turn(&self) -> bool {
        let has_rules = !self.deny.is_empty() || !self.allow.is_empty();
        has_rules || self.model.is_some() || self.effort.is_some() || self.fork.is_some()
    }

    /// What stands in the user's history for a skill that a subagent follows.
    pub fn typed_text(&self, arguments: &str) -> Option<String> {
        self.fork.as_ref().map(|_| format!("/{} {arguments}", self.name).trim_end().to_owned())
    }

    /// Waits for its subagent, and gives what the model is told. `id` tells this task from its others.
    pub async fn run_fork(&self, cx: &Cx, id: &str, call_id: Option<String>) -> Result<Option<String>> {
        let Some(Fork { task, agent }) = self.fork.clone() else { return Ok(None) };
        let task = Delegate {
            key: format!("{}{id}", self.key),
            description: self.name.clone(),
            prompt: task,
            preset: agent,
            model: self.model.clone(),
            call_id,
            ..Delegate::default()
        };
        let (name, ended) = (&self.name, cx.without_deadline(async { cx.call(task).await }).await?.ended);
        Ok(ended.map(|ended| match (ended.outcome, ended.error) {
            (Outcome::Completed, _) => format!(
                "A subagent has followed the skill `{name}`. The user has not seen its report:\n\n{}",
                ended.reply.unwrap_or_default()
            ),
            (_, Some(error)) => format!("The subagent that followed the skill `{name}` failed: {error}"),
            (_, None) => format!("The subagent that followed the skill `{name}` was stopped."),
        }))
    }
}

#[derive(Clone, Default)]
pub struct InForce {
    /// By `prompt`. They stay, since a frontend gives back a cancelled input to be sent again.
    typed: HashMap<Fingerprint, Vec<Arc<Started>>>,
    /// The keys of the user's inputs that wait.
    waiting: HashSet<String>,
    /// By the key of such an input.
    pub queued: HashMap<String, Vec<Arc<Started>>>,
    active: Vec<Arc<Started>>,
    /// Each with the subagents that follow it.
    forks: Vec<(Arc<Started>, Vec<String>)>,
}

impl InForce {
    /// Those that bind the session's own agent, and so also its subagents.
    pub fn active(&self) -> impl DoubleEndedIterator<Item = &Started> {
        self.active.iter().map(AsRef::as_ref).filter(|skill| skill.fork.is_none())
    }

    pub fn followed_by<'a>(&'a self, sessions: &'a [String]) -> impl Iterator<Item = &'a Started> {
        let forks =
            self.forks.iter().filter(|(_, subagents)| subagents.iter().any(|it| sessions.contains(it)));
        forks.map(|(skill, _)| skill.as_ref())
    }

    fn start(&mut self, skill: Started) {
        let skill = Arc::new(skill);
        if skill.fork.is_some() {
            self.forks.push((skill.clone(), Vec::new()));
        }
        let list = match &skill.prompt {
            Some(prompt) => self.typed.entry(prompt.clone()).or_default(),
            None => &mut self.active,
        };
        list.retain(|earlier| earlier.name != skill.name);
        list.push(skill);
    }

    fn queue(&mut self, input: Input) {
        if input.source.is_none() {
            let text = text_of(input.content.get(..1).unwrap_or_default());
            let typed = self.typed.iter().filter(|(prompt, _)| prompt.starts(&text));
            let longest = typed.max_by_key(|(prompt, _)| prompt.bytes);
            self.queued.extend(longest.map(|(_, skills)| (input.key.clone(), skills.clone())));
            self.waiting.insert(input.key);
        }
    }

    fn start_turn(&mut self, input: &str) {
        if self.waiting.contains(input) {
            self.active.clear();
        }
    }

    fn take(&mut self, input: &str) -> Vec<Arc<Started>> {
        self.waiting.remove(input);
        self.queued.remove(input).unwrap_or_default()
    }
}

impl Fold for InForce {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|this, skill: Started, _| this.start(skill));
        on.event(|this, input: Input, _| this.queue(input));
        on.event(|this, turn: TurnStart, _| this.start_turn(&turn.input));
        on.event(|this, dropped: InputDropped, _| drop(this.take(&dropped.key)));
        on.event(|this, message: UserMessage, _| {
            let skills = message.input.map(|key| this.take(&key));
            this.active.extend(skills.into_iter().flatten());
        });
        on.event(|this, task: Delegate, _| {
            let forks = this.forks.iter_mut().filter(|(skill, _)| task.key.starts_with(&skill.key));
            forks.for_each(|(_, subagents)| subagents.extend(task.subagent.clone()));
        });
    }
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::{content::Block, log::Delivery};

    use super::*;

    /// `/a` is typed and `+a` is started by the model. `a` is an input with that text, and `*a` a plugin's. `>a`
    /// starts a turn with it, and `^a` steers with it.
    #[test]
    fn a_skill_is_in_force_from_its_input_until_the_users_next_turn() {
        for (log, expected) in [
            ("/a a >a", "a"),
            ("x >x /a a", ""),
            ("/a a\n\nmore >a\n\nmore", "a"),
            ("/a ab >ab", ""),
            ("x >x /a a ^a", "a"),
            ("/a a >a x ^x +b", "a b"),
            ("/a a >a x", "a"),
            ("/a a >a x >x", ""),
            ("x >x +b *r >r", "b"),
            ("/a a >a x >x a >a", "a"),
        ] {
            let mut state = InForce::default();
            for word in log.split(' ') {
                let name = word.trim_start_matches(['/', '+', '*', '>', '^']).to_owned();
                match &word[..1] {
                    "/" => state.start(Started {
                        prompt: Some(Fingerprint::of(&name)),
                        name,
                        ..Started::default()
                    }),
                    "+" => state.start(Started { name, ..Started::default() }),
                    mark @ (">" | "^") => {
                        if mark == ">" {
                            state.start_turn(&name);
                        }
                        let skills = state.take(&name);
                        state.active.extend(skills);
                    }
                    mark => {
                        let (content, source) = (vec![Block::text(&name)], (mark == "*").then(|| "p".into()));
                        state.queue(Input { key: name, delivery: Delivery::Queue, content, source });
                    }
                }
            }
            assert_eq!(Vec::from_iter(state.active().map(|skill| &*skill.name)).join(" "), expected, "{log}");
        }
    }
}
