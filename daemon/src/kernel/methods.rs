//! The kernel's own methods: the names with a slash.

use dshd_protocol::{
    Code, Context as _, Error, Json, Method, Result, did_you_mean,
    kernel::{
        CONTRACTS, ConfigGet, ConfigReload, ConfigSet, ContributionCall, ContributionList, DaemonStatus,
        DaemonStop, DeadlineSuspend, EffectAdd, EffectRemove, EntryMount, EntryUnmount, EventDispatch,
        EventNext, LogWrite, PluginInfo, PluginList, PluginReload, PluginWatch, PresetCheck, PresetInfo,
        PresetList, ScopeClose, ScopeData, ScopeInfo, ScopeList, ScopeOpen, ScopeSettle, Settled,
    },
};
use serde::Serialize;

use super::{
    Action, CallId, Kernel, PeerId, Question,
    calls::{Context, Origin, State},
    route::Target,
};

impl Kernel {
    /// Returns the answer, unless a call has begun that will give it later.
    pub(super) fn kernel_method(
        &mut self,
        peer: PeerId,
        origin: Origin,
        context: Context,
        method: &str,
        params: Json,
    ) -> Result<Option<Json>> {
        macro_rules! params {
            ($type:ty) => {
                params.parse::<$type>().context(format_args!("the params of `{method}`"))?
            };
        }
        let own = self.own_scope(Some(peer));
        match method {
            EventDispatch::NAME => return self.dispatch_or_hold(origin, context, params!(EventDispatch)),
            EventNext::NAME => self.next(origin, context, params!(EventNext))?,
            DeadlineSuspend::NAME => return self.suspend_deadlines(origin, context),

            EffectAdd::NAME => return now(&self.add_effect(peer, params!(EffectAdd))?),
            EffectRemove::NAME => {
                self.remove_effect(peer, params!(EffectRemove));
                return now(&());
            }
            EntryMount::NAME => self.mount(origin, context, params!(EntryMount))?,
            EntryUnmount::NAME => self.unmount(origin, context, params!(EntryUnmount))?,

            ContributionList::NAME => {
                return now(&self.list_contributions(&context.scope, &params!(ContributionList).point));
            }
            ContributionCall::NAME => {
                let ContributionCall { point, name, .. } = params!(ContributionCall);
                self.call(origin, context, Target::Contribution { point, name }, params);
            }

            ScopeOpen::NAME => return now(&self.open_scope(&own, &context.scope, params!(ScopeOpen))?),
            ScopeClose::NAME => return now(&self.close_scope(&own, params!(ScopeClose))?),
            ScopeData::NAME => return now(&self.scope_data(peer, &context.scope)),
            ScopeList::NAME => return now(&self.list_scopes()),
            ScopeSettle::NAME => {
                let call = self.begin(
                    origin,
                    context,
                    State::Settling { strict: params!(ScopeSettle).strict },
                    None,
                    0,
                );
                self.parked.insert(call);
                self.set_deadline(call, Some(self.timing.settle));
                self.resume(call);
            }
            PresetCheck::NAME => self.ask(origin, context, Question::CheckPreset(params!(PresetCheck))),
            PresetList::NAME => return now(&self.list_presets()),

            PluginWatch::NAME => {
                let call = self.begin(origin, context, State::Watching, None, 0);
                self.parked.insert(call);
                self.watched = self.statuses();
                self.progress(call, Json::of(&self.watched));
            }
            PluginList::NAME => self.ask(origin, context, Question::List),
            PluginInfo::NAME => {
                self.ask(origin, context, Question::Info(self.known(params!(PluginInfo).id)?))
            }
            PluginReload::NAME => {
                self.ask(origin, context, Question::Reload(Some(self.known(params!(PluginReload).id)?)));
            }
            ConfigGet::NAME => self.ask(origin, context, Question::GetConfig(params!(ConfigGet).key)),
            ConfigReload::NAME => self.ask(origin, context, Question::Reload(None)),
            ConfigSet::NAME => self.ask(origin, context, Question::SetConfig(params!(ConfigSet))),
            DaemonStatus::NAME => self.ask(origin, context, Question::Status),
            DaemonStop::NAME => {
                self.stop();
                return now(&());
            }
            LogWrite::NAME => {
                let LogWrite { level, message } = params!(LogWrite);
                self.log_in(&context, level, message);
                return now(&());
            }
            _ => {
                let hint = did_you_mean(method, CONTRACTS.iter().map(|contract| contract.name));
                let message =
                    format!("the daemon has no method `{method}`, and a service's is `SERVICE.METHOD`{hint}");
                return Err(Error::new(Code::UNKNOWN_METHOD, message));
            }
        }
        Ok(None)
    }

    fn ask(&mut self, origin: Origin, context: Context, question: Question) {
        let call = self.begin(origin, context, State::Asked, None, 0);
        self.actions.push(Action::Ask(call, question));
    }

    fn known(&self, id: String) -> Result<String> {
        if self.entries.contains_key(id.as_str()) {
            return Ok(id);
        }
        let hint = did_you_mean(&id, self.entries.keys());
        Err(Error::new(Code::NOT_FOUND, format!("there is no entry `{id}`{hint}")))
    }

    pub(super) fn answer_settle(&mut self, call: CallId, settled: bool) {
        let revision = self.revision(&self.calls[&call].context.scope);
        self.end(call, Ok(Json::of(&Settled { settled, revision })));
    }

    fn list_scopes(&self) -> Vec<ScopeInfo> {
        let open = self.scopes.iter().filter(|(_, scope)| !scope.closed);
        open.map(|(name, scope)| ScopeInfo {
            name: name.to_string(),
            parent: scope.parent.as_deref().map(str::to_owned),
        })
        .collect()
    }

    fn list_presets(&self) -> Vec<PresetInfo> {
        let presets = self.presets.iter();
        presets
            .map(|(name, preset)| PresetInfo { name: name.clone(), description: preset.description.clone() })
            .collect()
    }
}

fn now(answer: &impl Serialize) -> Result<Option<Json>> {
    Ok(Some(Json::of(answer)))
}
