//! Approving a tool call: one that wants a wider permission, or that a listener wants asked about.

use dshd_sdk::{
    Cx, Next, Point, Result,
    api::{
        agents::SessionData,
        approval::{
            ALWAYS, Choice, DENY, Exhibit, ExhibitFormat, ONCE, Preview, Question, SESSION, UNATTENDED,
        },
        log::Permission,
        tools::{Invocation, PreExecute, Role, Tool, Verdict, asked_permission},
    },
    kernel::ContributionList,
};
use serde_json::Value;

use crate::{
    Approval,
    grants::{self, Grant},
    scripts,
};

impl Approval {
    pub(crate) async fn guard(&self, cx: Cx, call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        let wanted = asked_permission(&call.arguments).filter(|wanted| Some(*wanted) > call.granted);
        // Outside a session there is nobody to ask, and `tools` denies what is left ungranted.
        if (wanted.is_none() && call.ask.is_none()) || call.session.is_none() {
            return next.run(call).await;
        }
        let data: SessionData = cx.scope_data().await?;
        let wider = wanted.filter(|wanted| *wanted > data.permission);
        if (wider.is_some() || call.ask.is_some())
            && let Verdict::Deny { reason } = self.approve(&cx, &call, wider, &data).await?
        {
            return Ok(Verdict::Deny { reason });
        }
        next.run(PreExecute { granted: wider.or(call.granted), ask: None, ..call }).await
    }

    async fn approve(
        &self,
        cx: &Cx,
        call: &PreExecute,
        wider: Option<Permission>,
        data: &SessionData,
    ) -> Result<Verdict> {
        let mut grant = Grant::of(call, wider.unwrap_or(data.permission), data);
        // A listener that sets `ask` wants a question each time, so no grant is used or saved.
        let can_remember = call.ask.is_none();
        let mut shown = Vec::new();
        if can_remember {
            grant.scripts = scripts::versions(cx, call).await?;
            let known = [grants::of_session(cx, data).await?, self.saved.read()?].concat();
            if known.iter().any(|known| known.covers(&grant)) {
                return Ok(Verdict::Allow);
            }
            if known.iter().any(|known| known.covers_call(&grant)) {
                let text = "You allowed this before, but a script that it names has changed since.";
                shown.push(Exhibit::new(ExhibitFormat::Text, text));
            }
        }
        shown.extend(exhibits(cx, call).await?);
        let question = Question {
            title: match wider {
                Some(Permission::Full) => format!("Run `{}` outside the sandbox?", call.name),
                Some(_) => format!("Let `{}` change the workspace?", call.name),
                None => format!("Run `{}`?", call.name),
            },
            exhibits: shown,
            choices: choices(can_remember.then_some(&grant)),
            call_id: Some(call.call_id.clone()),
            ..Question::default()
        };
        let answer = match self.ask_user(cx, data, None, question).await {
            Err(error) if error.code == UNATTENDED => {
                let what = wider.map_or_else(
                    || format!("approved it ({})", call.ask.as_deref().unwrap_or_default()),
                    |wider| format!("granted the permission `{}`", wider.name()),
                );
                return Ok(Verdict::Deny { reason: format!("the user has not {what}, and {error}") });
            }
            answer => answer?,
        };
        match answer.chosen.first().map(String::as_str) {
            Some(ONCE) => {}
            Some(SESSION) => grant.keep_for_session(cx, data).await?,
            Some(ALWAYS) => self.saved.change(|grants| grant.add_to(grants))?,
            _ => {
                let note = answer.text.map(|note| format!(", and says: {note}")).unwrap_or_default();
                return Ok(Verdict::Deny { reason: format!("the user denied it{note}") });
            }
        }
        Ok(Verdict::Allow)
    }
}

fn choices(lasting: Option<&Grant>) -> Vec<Choice> {
    let lasting = lasting.into_iter().flat_map(|Grant { tool, arguments, .. }| {
        let names: Vec<&str> = arguments.keys().map(String::as_str).collect();
        let which =
            if names.is_empty() { String::new() } else { format!(" with this {}", names.join(" and ")) };
        let description = Some(format!("Every `{tool}` call{which}"));
        [(SESSION, "Allow for this session"), (ALWAYS, "Always allow in this directory")]
            .map(|(id, label)| Choice { description: description.clone(), ..Choice::new(id, label) })
    });
    [Choice::new(ONCE, "Allow once")]
        .into_iter()
        .chain(lasting)
        .chain([Choice::new(DENY, "Deny").with_note()])
        .collect()
}

/// The reasons, and then the tool's own preview or else every argument.
async fn exhibits(cx: &Cx, call: &PreExecute) -> Result<Vec<Exhibit>> {
    let mut rest = call.arguments.as_object().cloned().unwrap_or_default();
    rest.retain(|name, value| name != "sandbox_permissions" && !value.is_null());
    let mut take = |name: &str| {
        let text = rest.get(name)?.as_str()?.to_owned();
        rest.shift_remove(name).map(|_| text)
    };
    let why = take("justification").map(|why| format!("The model says: {why}"));
    let command = call.traits().arguments(Role::Command).find_map(take);
    let mut all: Vec<Exhibit> =
        call.ask.clone().into_iter().chain(why).map(|text| Exhibit::new(ExhibitFormat::Text, text)).collect();
    match preview(cx, call).await? {
        Some(preview) => all.push(preview),
        None => {
            all.extend(command.map(|command| Exhibit::new(ExhibitFormat::Command, command)));
            all.extend(
                (!rest.is_empty())
                    .then(|| Exhibit::new(ExhibitFormat::Code, format!("{:#}", Value::from(rest)))),
            );
        }
    }
    Ok(all)
}

/// Only the entry that runs a tool may preview it. If the preview fails, the arguments are shown.
async fn preview(cx: &Cx, call: &PreExecute) -> Result<Option<Exhibit>> {
    let owner = async |point: &str| {
        let offered = cx.call(ContributionList { point: point.to_owned() }).await;
        offered.map(|all| all.into_iter().find(|item| item.name == call.name).map(|item| item.entry))
    };
    let previewer = owner(Preview::NAME).await?;
    if previewer.is_none() || previewer != owner(Tool::NAME).await? {
        return Ok(None);
    }
    let invocation =
        Invocation { call_id: call.call_id.clone(), arguments: call.arguments.clone(), whole: false };
    Ok(cx.invoke::<Preview>(&call.name, &invocation).await.ok())
}
