//! Holds a session to what its skills ask. It is an entry of the session's own, mounted when the first such skill
//! starts. Its listeners are guards, so they keep their places while it is down, and hear of subagents too.

use dshd_matching::{Call, Rule, any_may_match};
use dshd_sdk::{
    Code, Cx, Declare, Error, Next, NoConfig, Plugin, Result,
    api::{
        agents::{Admission, PreStep, Request, SessionData, scope_of},
        content::Block,
        llm::{Header, Resolve},
        log::{Delivery, Input, Permission},
        sessions::new_key,
        tools::{PreExecute, Verdict, asked_exceptions, asked_permission},
    },
    kernel::Initialize,
};

use super::started::InForce;

pub struct SkillTurn {
    /// The one that it is mounted in.
    session: String,
}

impl Plugin for SkillTurn {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Gives one session the tools, model and subagent that its skills ask for");
        declare.seamless().lazy().inject(&["sessions"]).optional(&["fs", "llm", "subagents"]);
        // Just before `rules`, so that it sees the final arguments.
        declare.wrap("judge", Self::judge).guard().priority(i32::MIN + 3).writes("granted");
        declare.wrap("choose", Self::choose).guard().writes("header");
        // After hooks, which may refuse the input.
        declare.wrap("fork", Self::fork).guard().priority(-100);
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        let session = init.id.rsplit_once('/').and_then(|(scope, _)| scope.strip_prefix(&scope_of("")));
        let session = session
            .ok_or_else(|| Error::invalid("`claude` mounts it by itself; take it out of the config"))?;
        Ok(Self { session: session.to_owned() })
    }
}

impl SkillTurn {
    async fn judge(&self, cx: Cx, mut call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        let (state, data): (InForce, SessionData) = (cx.fold(&self.session).await?, cx.scope_data().await?);
        let (sessions, traits) = ([data.ancestors, vec![data.session]].concat(), call.traits());
        let skills: Vec<_> = state.active().chain(state.followed_by(&sessions)).collect();
        for skill in skills.iter().filter(|skill| !skill.deny.is_empty()) {
            for tool in traits.stands_for.iter().chain([&call.name]) {
                if any_may_match(&cx, &skill.deny, tool, &call.arguments, &traits).await? {
                    return Ok(Verdict::Deny { reason: format!("the skill `{}` forbids it", skill.name) });
                }
            }
        }
        let wants_more =
            asked_permission(&call.arguments).is_some() || !asked_exceptions(&call.arguments).is_empty();
        let allow: Vec<&Rule> =
            skills.iter().flat_map(|skill| &skill.allow).filter(|it| it.names(&call.name)).collect();
        if wants_more && !allow.is_empty() && data.permission > Permission::ReadOnly {
            let is_allowed = Call::new(&cx, &call.arguments, &traits, &allow).await?.is_allowed_by(&allow);
            call.granted = is_allowed.then_some(Permission::Full).or(call.granted);
        }
        next.run(call).await
    }

    async fn choose(&self, cx: Cx, mut request: Request, next: Next<Request>) -> Result<Header> {
        let (state, header) = (cx.fold::<InForce>(&self.session).await?, &mut request.header);
        let effort = if request.session == self.session {
            if let Some(model) = state.active().rev().find_map(|skill| skill.model.clone()) {
                header.model = cx.call(Resolve { model: Some(model), env: None }).await?.name;
            }
            state.active().rev().find_map(|skill| skill.effort.clone())
        } else {
            state.followed_by(std::slice::from_ref(&request.session)).find_map(|skill| skill.effort.clone())
        };
        header.effort = effort.or(header.effort.take());
        next.run(request).await
    }

    /// The subagent of a skill that the user typed works within the turn, so a cancel and the turn's limits reach it.
    async fn fork(&self, cx: Cx, step: PreStep, next: Next<PreStep>) -> Result<Admission> {
        let has_input = step.session == self.session && !step.input.is_empty();
        let mut admission = next.run(step).await?;
        let (Admission::Accept { input }, true) = (&mut admission, has_input) else { return Ok(admission) };
        let state: InForce = cx.fold(&self.session).await?;
        for key in input.iter().map(|input| input.key.clone()).collect::<Vec<_>>() {
            for skill in state.queued.get(&key).into_iter().flatten() {
                match skill.run_fork(&cx, &key, None).await {
                    Ok(report) => input.extend(report.map(|report| Input {
                        key: new_key(),
                        delivery: Delivery::Inject,
                        content: vec![Block::text(report)],
                        source: Some("skills".into()),
                    })),
                    Err(error) if error.is_interruption() || error.code == Code::CANCELLED => {
                        return Err(error);
                    }
                    Err(error) => {
                        return Ok(Admission::Reject {
                            reason: format!("the skill `{}` failed: {error}", skill.name),
                        });
                    }
                }
            }
        }
        Ok(admission)
    }
}
