//! Finding the calls that were refused, and the variables that commands missed.

use std::collections::HashMap;

use dshd_sdk::{
    Code, Result,
    api::{
        approval::{Answered, DENY, OpenQuestion, Question, UNATTENDED},
        content::{ToolCall, text_of},
        log::{Event, LogEvent, LoggedCall, NestedCall, NestedResult, Record},
        sandbox::WITHHOLDS,
        tools::{DENIED, ToolResult},
        usage::{RefusedCall, Spending},
    },
};

pub const TYPES: [&str; 6] = [
    LoggedCall::TYPE,
    NestedCall::TYPE,
    ToolResult::TYPE,
    NestedResult::TYPE,
    OpenQuestion::TYPE,
    Answered::TYPE,
];

/// The question about a plan has no `deny`: its other choice goes on planning.
const APPROVE_PLAN: &str = "approve";

const TEXT_BYTES: usize = 2000;

/// The start of the reason of a call whose approval was refused.
const NOT_APPROVED: &str = "not approved: ";

/// Whether the user was asked for it. Otherwise a rule or the sandbox has refused it, or it was itself a question.
pub fn is_approval(call: &RefusedCall) -> bool {
    call.reason.starts_with(NOT_APPROVED)
}

#[derive(Clone, Default)]
pub struct Calls {
    /// Those with no result yet, oldest first. Each with the question about it that got a no, if one did.
    open: Vec<(ToolCall, Option<String>)>,
    /// The open approvals by their ids.
    asked: HashMap<String, Question>,
}

impl Calls {
    pub fn take(&mut self, session: &str, event: &Event, spending: &mut Spending) -> Result<()> {
        match event.record()? {
            Some(Record::ToolCall(logged) | Record::NestedCall(NestedCall { call: logged, .. })) => {
                self.open.push((ToolCall { arguments: cut(&logged.arguments), ..logged.call }, None));
            }
            Some(Record::ToolResult(result) | Record::NestedResult(NestedResult { result, .. })) => {
                self.end(session, &result, spending);
            }
            // Another `approval` plugin may log these in another shape.
            _ if event.kind == OpenQuestion::TYPE => {
                if let Ok(OpenQuestion { id, question, .. }) = event.data.parse()
                    && question.choices.iter().any(|choice| [DENY, APPROVE_PLAN].contains(&&*choice.id))
                {
                    self.asked.insert(id, question);
                }
            }
            _ => event.data.parse().into_iter().for_each(|answered| self.answer(answered)),
        }
        Ok(())
    }

    /// A command that may not reach a host goes on, so its result does not say that anything was refused.
    fn answer(&mut self, Answered { id, answer }: Answered) {
        let Some(Question { call_id: call, title, .. }) = self.asked.remove(&id) else { return };
        let verdict = match answer {
            None => "Nobody was there to answer",
            Some(answer) if answer.chosen.is_empty() || answer.is(DENY) => "The user said no",
            Some(_) => return,
        };
        let is_asked = |(open, _): &&mut (ToolCall, _)| call.as_ref().is_none_or(|id| *id == open.id);
        if let Some((_, refusal)) = self.open.iter_mut().find(is_asked) {
            *refusal = Some(format!("{title} {verdict}"));
        }
    }

    fn end(&mut self, session: &str, result: &ToolResult, spending: &mut Spending) {
        let Some(at) = self.open.iter().position(|(call, _)| call.id == result.id) else { return };
        let ((call, question), text) = (self.open.remove(at), text_of(&result.content));
        let is_refused = matches!(result.error, Some(DENIED | UNATTENDED | Code::FORBIDDEN));
        let mark = if question.is_some() { NOT_APPROVED } else { "" };
        if let Some(reason) = is_refused.then(|| cut(&text)).or(question) {
            let ToolCall { id: call_id, name: tool, arguments, .. } = call;
            spending.refused.push(RefusedCall {
                session: session.to_owned(),
                call_id,
                tool,
                arguments,
                reason: format!("{mark}{reason}"),
            });
        }
        let note = text.lines().rev().find_map(|line| line.strip_prefix('[')?.strip_prefix(WITHHOLDS));
        let names = note.and_then(|note| note.split_once(". ")).map(|(names, _)| names.split(", "));
        spending.withheld.extend(names.into_iter().flatten().map(str::to_owned));
    }
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(TEXT_BYTES)].to_owned()
}
