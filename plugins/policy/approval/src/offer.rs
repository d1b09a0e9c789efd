//! The question about a tool call: what it shows, its choices, and what each choice keeps.

use dshd_sdk::{
    Cx, Point, Result,
    api::{
        agents::SessionData,
        approval::{
            ALWAYS, ALWAYS_SIMILAR, ApprovalNeeded, Choice, DENY, Exhibit, ExhibitFormat, ONCE, Preview,
            Question, SESSION, SESSION_SIMILAR, UNATTENDED,
        },
        tools::{Invocation, PreExecute, Role, Tool, Verdict},
    },
    kernel::ContributionList,
};
use serde_json::{Map, Value};

use crate::{
    Approval,
    grants::{Grant, Term},
};

pub struct Offer {
    pub title: String,
    pub exhibits: Vec<Exhibit>,
    /// What lasts if the user wants it to. Its text describes the choices.
    pub same: Option<Lasting>,
    /// More than the call needs. Its text is a part of the labels, since an editor shows nothing else.
    pub similar: Option<Lasting>,
    /// For the model, if nobody is there. It follows "the user has not".
    pub lacks: String,
}

pub struct Lasting {
    pub text: String,
    pub kept: Kept,
}

pub enum Kept {
    Calls(Vec<Grant>),
    Exceptions(Vec<String>),
}

impl Approval {
    pub(crate) async fn offer(
        &self,
        cx: &Cx,
        call: &PreExecute,
        data: &SessionData,
        offer: Offer,
    ) -> Result<Verdict> {
        if let Some(verdict) = verdict_of_listeners(cx, call).await? {
            return Ok(verdict);
        }
        let choices = offer.choices();
        let Offer { title, exhibits, same, similar, lacks } = offer;
        let question =
            Question { title, exhibits, choices, call_id: Some(call.call_id.clone()), ..Question::default() };
        let answer = match self.ask_user(cx, data, None, question).await {
            Err(error) if error.code == UNATTENDED => {
                return Ok(Verdict::Deny { reason: format!("the user has not {lacks}, and {error}") });
            }
            answer => answer?,
        };
        let (lasting, term) = match answer.chosen.first().map(String::as_str) {
            Some(ONCE) => return Ok(Verdict::Allow),
            Some(SESSION) => (same, Term::Session),
            Some(ALWAYS) => (same, Term::Always),
            Some(SESSION_SIMILAR) => (similar, Term::Session),
            Some(ALWAYS_SIMILAR) => (similar, Term::Always),
            _ => {
                let note = answer.text.map(|note| format!(", and says: {note}")).unwrap_or_default();
                return Ok(Verdict::Deny { reason: format!("the user denied it{note}") });
            }
        };
        let grants = match lasting.expect("an answer is one of the choices").kept {
            Kept::Calls(grants) => grants,
            Kept::Exceptions(all) => all.into_iter().map(|one| Grant::exception(one, term, data)).collect(),
        };
        self.keep(cx, data, grants, term).await.map(|()| Verdict::Allow)
    }
}

async fn verdict_of_listeners(cx: &Cx, call: &PreExecute) -> Result<Option<Verdict>> {
    let mut is_allowed = false;
    let pass = async |_, needed: ApprovalNeeded| {
        is_allowed = needed.is_allowed;
        Ok(Verdict::Allow)
    };
    let needed = ApprovalNeeded { call: call.clone(), is_allowed: false };
    Ok(match cx.guarded_waterfall(needed, &["call", "isAllowed"], pass).await? {
        Verdict::Allow => (is_allowed && call.ask.is_none()).then_some(Verdict::Allow),
        denial => Some(denial),
    })
}

impl Offer {
    fn choices(&self) -> Vec<Choice> {
        let same = self.same.iter().flat_map(|Lasting { text, .. }| {
            [(SESSION, "Allow for this session"), (ALWAYS, "Always allow in this directory")]
                .map(|(id, label)| Choice { description: Some(text.clone()), ..Choice::new(id, label) })
        });
        let similar = self.similar.iter().flat_map(|Lasting { text, .. }| {
            [
                Choice::new(SESSION_SIMILAR, format!("Allow {text} for this session")),
                Choice::new(ALWAYS_SIMILAR, format!("Always allow {text} in this directory")),
            ]
        });
        let (once, deny) = (Choice::new(ONCE, "Allow once"), Choice::new(DENY, "Deny").with_note());
        [once].into_iter().chain(same).chain([deny]).chain(similar).collect()
    }
}

impl Lasting {
    pub fn exceptions(all: Vec<String>) -> Self {
        Self { text: "For every command and file tool".into(), kept: Kept::Exceptions(all) }
    }
}

/// The reasons, and then the tool's own preview or else every argument that the title does not speak of.
pub async fn exhibits(cx: &Cx, call: &PreExecute, left_out: &[&str]) -> Result<Vec<Exhibit>> {
    let mut rest = call.arguments.as_object().cloned().unwrap_or_default();
    rest.retain(|name, value| !left_out.contains(&name.as_str()) && !value.is_null());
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
            let has_command = command.is_some();
            all.extend(command.map(|command| Exhibit::new(ExhibitFormat::Command, command)));
            all.extend((!rest.is_empty()).then(|| match has_command {
                true => Exhibit::new(ExhibitFormat::Text, labelled(&rest)),
                false => Exhibit::new(ExhibitFormat::Code, format!("{:#}", Value::from(rest))),
            }));
        }
    }
    Ok(all)
}

/// A line for each argument. One with a line break stays JSON, so that it cannot pass for a further argument.
fn labelled(arguments: &Map<String, Value>) -> String {
    let line = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) if !text.contains(char::is_control) => format!("{}: {text}", name.escape_debug()),
        _ => format!("{}: {value}", name.escape_debug()),
    };
    arguments.iter().map(line).collect::<Vec<_>>().join("\n")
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
