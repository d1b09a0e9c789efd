//! Setting a model up in place: at the first run, and with `/login`.

mod calls;
mod panel;

use dshd_frontend::view::text::{DIM, NOTICE};
use dshd_sdk::{
    Result,
    api::{llm::Model, log::Delivery, login::is_not_set_up},
};

use self::panel::Login;
use crate::Chat;

#[derive(Default)]
pub struct FirstRun {
    state: State,
    /// The messages that wait for a model.
    held: Vec<(String, Delivery)>,
}

#[derive(Default, PartialEq)]
enum State {
    /// The daemon is being asked for the session's model.
    #[default]
    Unknown,
    NotSetUp,
    /// There is a model, or a fault that a turn will report.
    Settled,
}

impl Chat {
    /// Gives the message back if it can be sent now.
    pub(crate) fn hold_for_model(&mut self, text: String, delivery: Delivery) -> Option<String> {
        match self.first_run.state {
            State::Settled => return Some(text),
            // One may have been set up from another terminal since.
            State::NotSetUp => {
                self.first_run.state = State::Unknown;
                self.resolve_model();
            }
            State::Unknown => {}
        }
        self.first_run.held.push((text, delivery));
        None
    }

    pub(crate) fn model_resolved(&mut self, resolved: Result<Model>) {
        self.model = resolved.as_ref().ok().cloned();
        match resolved {
            Err(error) if is_not_set_up(&error) => {
                self.first_run.state = State::NotSetUp;
                // The rest of a draft that is being typed must not go to the panel.
                let is_typing = self.first_run.held.is_empty() && !self.composer.text().is_empty();
                if self.panel.is_none() && !is_typing {
                    self.open_login(String::new());
                } else if self.panel_as::<Login>().is_none() {
                    self.login_closed();
                }
            }
            resolved => {
                if let Err(error) = resolved {
                    self.on.transcript.note(&format!("{error}\n/login sets up a model"), NOTICE);
                }
                self.send_held();
            }
        }
    }

    /// `wanted` is the name of a provider, or empty.
    pub(crate) fn open_login(&mut self, wanted: String) {
        self.panel = Some(Box::new(Login::open(self, wanted)));
    }

    fn send_held(&mut self) {
        self.first_run.state = State::Settled;
        for (text, delivery) in std::mem::take(&mut self.first_run.held) {
            self.send(text, delivery);
        }
    }

    /// The user has set nothing up.
    fn login_closed(&mut self) {
        if self.first_run.state == State::NotSetUp {
            self.on.transcript.note("No model is set up. /login sets one up", NOTICE);
            let held = std::mem::take(&mut self.first_run.held);
            held.iter().rev().for_each(|(text, _)| self.composer.restore(text));
        }
    }

    fn logged_in(&mut self, model: Model, key_file: Option<String>, warnings: Vec<String>) {
        let key = key_file.map(|path| format!(" The key is in {path}.")).unwrap_or_default();
        self.on.transcript.note(&format!("The default model is now {}.{key}", model.name), DIM);
        warnings.iter().for_each(|warning| self.on.transcript.note(warning, NOTICE));
        self.model = Some(model);
        self.send_held();
    }
}
