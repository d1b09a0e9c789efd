//! Admitting a request, and the kernel's own methods: the names with a slash.

use dshd_protocol::{
    Context as _, Error, Id, Json, Meta, Method, Request, Result, did_you_mean,
    kernel::{
        CONTRACTS, ConfigChange, ConfigEntry, ConfigGet, ConfigHides, ConfigReload, ConfigSet,
        ContributionCall, ContributionList, DaemonRestart, DaemonStatus, DaemonStop, DeadlineSuspend,
        EffectAdd, EffectRemove, EntryMount, EntryUnmount, EventDispatch, EventNext, LogWrite, PluginInfo,
        PluginList, PluginReload, PluginWatch, PresetCheck, PresetList, ScopeClose, ScopeClosed, ScopeData,
        ScopeList, ScopeOpen, ScopeSettle,
    },
    limits,
};
use serde::Serialize;

use super::{Cx, Router};
use crate::kernel::{
    calls::{Call, Context, Origin, State},
    effects::Target,
    io::{Action, Io, Name, PeerId, Question},
};

impl Router {
    pub fn serve(&mut self, cx: &mut Cx, peer: PeerId, Request { id, method, meta, params }: Request) {
        let room = cx.io.links[&peer].check_room(id.as_ref(), params.text().len());
        let mut context = Context::new(Origin::Peer(peer, id), cx.supervisor.scope_of(peer).clone());
        context.caller = cx.supervisor.process(peer).map(|process| process.entry.clone());
        let outcome = self.inherit(cx, peer, &method, meta, &mut context).and(room).and_then(|()| {
            if params.is_deeper_than(limits::NESTING) {
                bail!(LIMIT, "params nest deeper than {} levels", limits::NESTING);
            }
            cx.supervisor.check_may_call(peer, &method)?;
            let Some((service, _)) = method.split_once('.').filter(|_| !method.contains('/')) else {
                return self.kernel_method(cx, peer, context.clone(), &method, params);
            };
            let above = cx.supervisor.check_declared(peer, service)?;
            self.call(cx, context.clone(), Target::Method { name: method, above }, params);
            Ok(None)
        });
        if let Some(outcome) = outcome.transpose() {
            cx.reply(&context, outcome);
        }
    }

    /// Fills the context in from `_meta` and the parent call. A parent that has ended counts as none.
    fn inherit(&self, cx: &Cx, peer: PeerId, method: &str, meta: Meta, context: &mut Context) -> Result<()> {
        let (own, scopes) = (context.scope.clone(), cx.supervisor.scopes());
        if let Some(Id::Number(id)) = meta.parent
            && cx.io.links[&peer].served.contains(&id)
            && let Some(Call { context: parent, .. }) = self.calls.get(id)
        {
            (context.scope, context.trace) = (parent.scope.clone(), parent.trace.clone());
            (context.parent, context.depth) = (Some(id), parent.depth + 1);
        }
        context.trace = meta.trace.map(Name::from).or(context.trace.take());
        if method == LogWrite::NAME {
            return Ok(());
        }
        if context.parent.and_then(|id| self.calls.get(id)).is_some_and(|parent| parent.cancelled) {
            return Err(Error::cancelled());
        }
        if context.depth >= limits::CALL_DEPTH {
            bail!(LIMIT, "calls nest deeper than {} at `{method}`; is there a loop?", limits::CALL_DEPTH);
        }
        // The caller's own scope may be closed, since an entry of a closed scope still has to deactivate.
        let scope = meta.scope.as_deref().unwrap_or(&context.scope);
        context.scope = if scope == &*own { own.clone() } else { scopes.check_is_open(scope)?.clone() };
        if !scopes.reaches(&own, &context.scope) {
            bail!(FORBIDDEN, "the scope `{}` is not beneath `{own}`", context.scope);
        }
        Ok(())
    }

    /// Returns the answer, unless a call has begun that will give it later.
    fn kernel_method(
        &mut self,
        cx: &mut Cx,
        peer: PeerId,
        context: Context,
        method: &str,
        params: Json,
    ) -> Result<Option<Json>> {
        macro_rules! params {
            ($type:ty) => {
                params.parse::<$type>().context(format_args!("the params of `{method}`"))?
            };
        }
        let Cx { io, supervisor } = cx;
        let scope = context.scope.clone();
        match method {
            EventDispatch::NAME => return self.dispatch(cx, context, params!(EventDispatch)),
            EventNext::NAME => self.next(cx, context, params!(EventNext))?,
            DeadlineSuspend::NAME => return self.suspend_timeouts(io, context),

            EffectAdd::NAME => return now(supervisor.add_effect(io, peer, params!(EffectAdd).effect)?),
            EffectRemove::NAME => {
                supervisor.remove_effect(io, peer, params!(EffectRemove).id);
                return now(());
            }
            EntryMount::NAME => {
                let begin = |io: &mut Io| self.calls.begin(io, context, State::Asked);
                supervisor.mount(io, peer, scope, params!(EntryMount), begin)?;
            }
            EntryUnmount::NAME => {
                let EntryUnmount { id } = params!(EntryUnmount);
                supervisor.unmount(io, peer, &id)?;
                self.calls.park(io, context, State::Unmounting(id.into()), None);
            }

            ContributionList::NAME => {
                return now(supervisor.contributions(&scope, &params!(ContributionList).point));
            }
            ContributionCall::NAME => {
                let ContributionCall { point, name, .. } = params!(ContributionCall);
                self.call(cx, context, Target::Contribution { point, name }, params);
            }

            ScopeOpen::NAME => return now(supervisor.open_scope(io, peer, &scope, params!(ScopeOpen))?),
            ScopeClose::NAME => return now(self.close_scope(cx, peer, &params!(ScopeClose).name)?),
            ScopeData::NAME => return now(supervisor.scope_data(peer, &scope)),
            ScopeList::NAME => return now(supervisor.scopes().list()),
            ScopeSettle::NAME => {
                let state = State::Settling { strict: params!(ScopeSettle).strict };
                let call = self.calls.park(io, context, state, Some(io.timing.settle));
                self.resume(cx, call);
            }
            PresetCheck::NAME => self.ask(io, context, Question::CheckPreset(params!(PresetCheck))),
            PresetList::NAME => return now(supervisor.presets()),

            PluginWatch::NAME => {
                let call = self.calls.park(io, context, State::Watching, None);
                self.watched = supervisor.statuses();
                self.progress(cx, call, Json::of(&self.watched));
            }
            PluginList::NAME => self.ask(io, context, Question::List),
            PluginInfo::NAME => {
                self.ask(io, context, Question::Info(supervisor.known(params!(PluginInfo).id)?))
            }
            PluginReload::NAME => {
                self.ask(io, context, Question::Reload(Some(supervisor.known(params!(PluginReload).id)?)));
            }
            ConfigGet::NAME => self.ask(io, context, Question::GetConfig(params!(ConfigGet).key)),
            ConfigReload::NAME => self.ask(io, context, Question::Reload(None)),
            ConfigSet::NAME => self.ask(io, context, Question::SetConfig(params!(ConfigSet))),
            ConfigEntry::NAME => {
                self.ask(io, context, Question::EntryConfig(supervisor.known(params!(ConfigEntry).id)?));
            }
            ConfigChange::NAME => {
                let mut change = params!(ConfigChange);
                change.id = supervisor.known(change.id)?;
                self.ask(io, context, Question::ChangeConfig(change));
            }
            ConfigHides::NAME => self.ask(io, context, Question::HidesValue(params!(ConfigHides))),
            DaemonStatus::NAME => self.ask(io, context, Question::Status),
            DaemonRestart::NAME => self.ask(io, context, Question::Restart(params!(DaemonRestart))),
            DaemonStop::NAME => {
                supervisor.stop(io);
                return now(());
            }
            LogWrite::NAME => {
                let LogWrite { level, message } = params!(LogWrite);
                context.log(io, level, message);
                return now(());
            }
            _ => {
                let hint = did_you_mean(method, CONTRACTS.iter().map(|contract| contract.name));
                bail!(
                    UNKNOWN_METHOD,
                    "the daemon has no method `{method}`, and a service's is `SERVICE.METHOD`{hint}"
                );
            }
        }
        Ok(None)
    }

    fn close_scope(&mut self, cx: &mut Cx, peer: PeerId, name: &str) -> Result<()> {
        let closing = cx.supervisor.scopes().closed_with(cx.supervisor.scope_of(peer), name)?;
        self.calls.in_scopes(&closing).into_iter().for_each(|call| self.cancel(cx, call, false));
        for name in closing.iter().rev() {
            let parent = cx.supervisor.close_scope(cx.io, name);
            self.announce(cx, &parent, ScopeClosed { scope: name.to_string() });
        }
        Ok(())
    }

    fn ask(&mut self, io: &mut Io, context: Context, question: Question) {
        let call = self.calls.begin(io, context, State::Asked);
        io.act(Action::Ask(call, question));
    }
}

fn now(answer: impl Serialize) -> Result<Option<Json>> {
    Ok(Some(Json::of(&answer)))
}
