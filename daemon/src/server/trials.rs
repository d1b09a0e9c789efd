//! `config/change`: an edit stays only if the entry's plugin starts with it.
//!
//! A lazy entry is started before the edit. Its old process then serves while the new one is tried, so a value
//! that is refused disturbs nobody.

use dshd_protocol::{
    Error, Json, Result,
    kernel::{ConfigChange, ConfigEdit},
};

use super::Server;
use crate::{
    config::Changed,
    kernel::{CallId, Input},
    reloader::Job,
};

pub(super) struct Trial {
    call: CallId,
    change: ConfigChange,
    /// The entry was enabled and had no fault, so there is something to lose.
    worked: bool,
    stops: Vec<String>,
    step: Step,
}

enum Step {
    StartingOld,
    Writing,
    StartingNew(Changed),
}

impl Server {
    pub(super) fn begin_trial(&mut self, call: CallId, change: ConfigChange) {
        let disables = |edit: &ConfigEdit| edit.path == ["disabled"] && edit.value == true;
        let is_disabling = change.edits.iter().any(disables);
        let stops = if is_disabling { self.kernel.supervisor().dependents(&change.id) } else { Vec::new() };
        let is_started_first = !change.preview && !is_disabling;
        let mut trial = Trial { call, change, worked: false, stops, step: Step::StartingOld };
        if is_started_first {
            self.inputs.push_back(Input::Wake(trial.change.id.clone()));
        } else {
            self.write(&mut trial);
        }
        self.trials.push(trial);
    }

    pub(super) fn changed(&mut self, call: CallId, changed: Result<Changed>) {
        let Some(at) = self.trials.iter().position(|trial| trial.call == call) else { return };
        let mut trial = self.trials.remove(at);
        match changed {
            Err(error) => self.inputs.push_back(Input::Answer(call, Err(error))),
            Ok(changed) if trial.change.preview => self.accept_change(trial, changed),
            Ok(changed) => {
                self.inputs.push_back(Input::Wake(trial.change.id.clone()));
                trial.step = Step::StartingNew(changed);
                self.trials.push(trial);
            }
        }
    }

    /// Call it when the kernel has had all its inputs.
    pub(super) fn advance_trials(&mut self) {
        for mut trial in std::mem::take(&mut self.trials) {
            if matches!(trial.step, Step::Writing)
                || !self.kernel.supervisor().entry_has_settled(&trial.change.id)
            {
                self.trials.push(trial);
            } else if let Step::StartingNew(changed) = std::mem::replace(&mut trial.step, Step::Writing) {
                self.judge(trial, changed);
            } else {
                self.write(&mut trial);
                self.trials.push(trial);
            }
        }
    }

    fn write(&self, trial: &mut Trial) {
        let (supervisor, id) = (self.kernel.supervisor(), &trial.change.id);
        trial.worked =
            supervisor.entry(id).is_some_and(|it| it.is_enabled()) && supervisor.refusal(id).is_none();
        trial.step = Step::Writing;
        self.reloader.submit(Job::Change {
            call: trial.call,
            change: trial.change.clone(),
            mounted: self.mounted(),
        });
    }

    fn judge(&mut self, trial: Trial, mut changed: Changed) {
        let id = &trial.change.id;
        match self.kernel.supervisor().refusal(id).map(|why| format!("`{id}` does not start with it: {why}"))
        {
            Some(why) if trial.worked => {
                let (call, undo, cause) = (trial.call, changed.undo, Error::invalid(why));
                self.reloader.submit(Job::Undo { call, undo, cause, mounted: self.mounted() });
            }
            why => {
                changed.effects.notes.extend(why);
                self.accept_change(trial, changed);
            }
        }
    }

    fn accept_change(&mut self, trial: Trial, Changed { mut effects, .. }: Changed) {
        effects.stops = trial.stops;
        self.inputs.push_back(Input::Answer(trial.call, Ok(Json::of(&effects))));
    }
}
