//! Whether a command may reach a host: by the list, or by asking the user.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use dshd_sdk::{
    Cx,
    api::{
        approval::{Answer, Ask, Choice, DENY, Exhibit, ExhibitFormat, ONCE, Question, SESSION},
        sandbox::allow_list,
        subprocess::Command,
    },
};
use tokio::{
    sync::{Mutex, watch},
    task::spawn_local,
};
use tokio_util::sync::CancellationToken;
use wildmatch::WildMatch;

use super::{Clock, Refusals, Refused};

/// How much of a command line a question quotes.
const QUOTED_CHARS: usize = 2000;

#[derive(Default)]
pub struct Session {
    allowed: RefCell<HashSet<String>>,
    /// Held during a question, since its answer may settle the next one.
    turn: Mutex<()>,
}

type Verdict = Result<(), Refused>;

/// For one command, and all that it starts.
pub struct Hosts {
    /// The last of its processes has ended, which takes its questions back.
    pub ended: CancellationToken,
    listed: Vec<String>,
    denied: Vec<WildMatch>,
    session: Rc<Session>,
    asker: Option<Cx>,
    command: String,
    /// `None` while the question is open.
    verdicts: RefCell<HashMap<String, watch::Receiver<Option<Verdict>>>>,
    refusals: Rc<Refusals>,
    clock: Clock,
}

impl Hosts {
    pub fn new(
        listed: Vec<String>,
        denied: &[String],
        session: Rc<Session>,
        asker: Option<Cx>,
        command: &Command,
        refusals: Rc<Refusals>,
        clock: Clock,
    ) -> Rc<Self> {
        let mut command = command.argv.join(" ");
        if let Some((end, _)) = command.char_indices().nth(QUOTED_CHARS) {
            command.replace_range(end.., "…");
        }
        let (ended, verdicts) = Default::default();
        let denied = denied.iter().map(|pattern| WildMatch::new(&pattern.to_lowercase())).collect();
        Rc::new(Self { ended, listed, denied, session, asker, command, verdicts, refusals, clock })
    }

    /// A command's connections to one host share one question, which stays open if one of them gives up.
    pub async fn allow(self: &Rc<Self>, host: &str) -> Verdict {
        if self.denied.iter().any(|pattern| pattern.matches(&host.trim_end_matches('.').to_lowercase())) {
            return Err(Refused::DeniedHost(host.into(), Some("their settings forbid it".into())));
        }
        if allow_list::covers(&self.listed, host) || self.session.allowed.borrow().contains(host) {
            return Ok(());
        }
        let mut verdict =
            self.verdicts.borrow_mut().entry(host.into()).or_insert_with(|| self.ask(host)).clone();
        let _pause = self.clock.pause();
        let given = verdict.wait_for(Option::is_some).await.ok().and_then(|given| given.clone());
        given.unwrap_or_else(|| Err(Refused::Host(host.into())))
    }

    /// Notes it for the model.
    pub fn refuse(&self, refused: Refused) -> Refused {
        self.refusals.add(refused.clone());
        refused
    }

    fn ask(self: &Rc<Self>, host: &str) -> watch::Receiver<Option<Verdict>> {
        let (this, host, (sender, verdict)) = (self.clone(), host.to_owned(), watch::channel(None));
        // It is noted now, since the command may end before the answer comes.
        let unanswered = self.refuse(Refused::Host(host.clone()));
        spawn_local(async move {
            let Some(Some(answer)) = this.ended.run_until_cancelled(this.answer(&host)).await else { return };
            this.refusals.remove(&unanswered);
            let is_allowed = answer.is(ONCE) || answer.is(SESSION);
            let denial = || this.refuse(Refused::DeniedHost(host, answer.text));
            _ = sender.send(Some(is_allowed.then_some(()).ok_or_else(denial)));
        });
        verdict
    }

    /// `None` if nobody can be asked.
    async fn answer(&self, host: &str) -> Option<Answer> {
        let (cx, _turn) = (self.asker.as_ref()?, self.session.turn.lock().await);
        if self.session.allowed.borrow().contains(host) {
            return Some(Answer { chosen: vec![SESSION.into()], text: None });
        }
        let question = Question {
            title: format!("Let this command reach {host}?"),
            exhibits: vec![Exhibit { format: ExhibitFormat::Command, text: self.command.clone() }],
            choices: vec![
                Choice::new(ONCE, "Allow for this command"),
                Choice::new(SESSION, "Allow for this session"),
                Choice::new(DENY, "Deny").with_note(),
            ],
            ..Question::default()
        };
        let answer = cx.call(Ask { question }).await.ok()?;
        if answer.is(SESSION) {
            self.session.allowed.borrow_mut().insert(host.into());
        }
        Some(answer)
    }
}
