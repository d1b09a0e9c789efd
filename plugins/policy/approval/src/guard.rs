//! The last guard of a tool call. It has the user approve a wider permission, a call that a listener wants
//! asked about, and exceptions to the sandbox.

use dshd_sdk::{
    Code, Cx, Next, Result,
    api::{
        agents::SessionData,
        approval::{Exhibit, ExhibitFormat},
        log::Permission,
        tools::{PreExecute, Verdict, asked_exceptions, asked_permission},
    },
};

use crate::{
    Approval,
    calls::Approved,
    exceptions::{Sandbox, Wanted},
    offer::{Lasting, Offer, exhibits},
};

impl Approval {
    pub(crate) async fn guard(
        &self,
        cx: Cx,
        mut call: PreExecute,
        next: Next<PreExecute>,
    ) -> Result<Verdict> {
        self.follow_saved(&cx).await;
        let wanted = asked_permission(&call.arguments).filter(|wanted| Some(*wanted) > call.granted);
        let mut asked = asked_exceptions(&call.arguments);
        asked.retain(|asked| !call.granted_exceptions.contains_key(asked));
        // Outside a session there is nobody to ask, and `tools` denies what is left ungranted.
        if (wanted.is_none() && call.ask.is_none() && asked.is_empty()) || call.session.is_none() {
            return next.run(call).await;
        }
        let data: SessionData = cx.scope_data().await?;
        // Checked first, so that the user is not asked about a call that cannot run.
        let exceptions = match self.look_up(&cx, &data, &asked).await {
            Err(error) if error.code == Code::INVALID_PARAMS => {
                return Ok(Verdict::Deny { reason: error.message });
            }
            found => found?,
        };
        let wider = wanted.filter(|wanted| *wanted > data.permission);
        if wider.is_some() || call.ask.is_some() {
            match self.approve_call(&cx, &call, wider, &data).await? {
                Approved::Verdict(Verdict::Allow) => call.granted = wider.or(call.granted),
                Approved::Verdict(denial) => return Ok(denial),
                Approved::Confined => call.stays_confined = true,
            }
            call.ask = None;
        }
        if let Some((sandbox, wanted)) = exceptions
            && let denial @ Verdict::Deny { .. } =
                self.approve_exceptions(&cx, &mut call, &data, &sandbox, wanted).await?
        {
            return Ok(denial);
        }
        next.run(call).await
    }

    async fn look_up(
        &self,
        cx: &Cx,
        data: &SessionData,
        asked: &[String],
    ) -> Result<Option<(Sandbox, Vec<Wanted>)>> {
        if asked.is_empty() {
            return Ok(None);
        }
        let sandbox = self.sandbox(cx, data).await?;
        let wanted = sandbox.look_up(cx, asked).await?;
        Ok(Some((sandbox, wanted)))
    }

    async fn approve_exceptions(
        &self,
        cx: &Cx,
        call: &mut PreExecute,
        data: &SessionData,
        sandbox: &Sandbox,
        wanted: Vec<Wanted>,
    ) -> Result<Verdict> {
        let is_unconfined = sandbox.permission() == Permission::Full
            || (asked_permission(&call.arguments) == Some(Permission::Full) && !call.stays_confined);
        // Who lets a command run with no sandbox need not be asked about less than that.
        let may_be_unconfined = sandbox.permission() == Permission::WorkspaceWrite
            && (call.granted == Some(Permission::Full) || self.has_grant_for_full(cx, call, data).await?);
        let mut unapproved: Vec<Wanted> = Vec::new();
        for wanted in wanted {
            let is_needless = sandbox.allows_without(&wanted) || (is_unconfined && !wanted.is_variable());
            let is_approved = sandbox.has(&wanted) || (may_be_unconfined && wanted.is_part_of_full());
            call.granted_exceptions.insert(wanted.asked.clone(), (!is_needless).then(|| wanted.real.clone()));
            if !is_needless && !is_approved && unapproved.iter().all(|other| other.real != wanted.real) {
                unapproved.push(wanted);
            }
        }
        let mut shown = Vec::new();
        let title = match &unapproved[..] {
            [] => return Ok(Verdict::Allow),
            [one] => sandbox.question(one),
            several => {
                shown.extend(
                    several.iter().map(|one| Exhibit::new(ExhibitFormat::Text, sandbox.question(one))),
                );
                "Allow all of these?".to_owned()
            }
        };
        shown.extend(exhibits(cx, call, &["sandbox_permissions", "sandbox_allow"]).await?);
        let can_last = unapproved.iter().all(|wanted| sandbox.can_keep(wanted));
        let all: Vec<String> = unapproved.into_iter().map(|wanted| wanted.real).collect();
        let lacks = format!("granted the exception `{}` (`/allow` or `--allow` does that)", all.join("`, `"));
        let same = can_last.then(|| Lasting::exceptions(all));
        self.offer(cx, call, data, Offer { title, exhibits: shown, same, similar: None, lacks }).await
    }
}
