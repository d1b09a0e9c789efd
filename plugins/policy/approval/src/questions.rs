//! Asking and answering a question. Both are logged.

use std::{collections::HashSet, time::Duration};

use dshd_sdk::{
    Code, Cx, Error, Fold, Handlers, Json, Result,
    api::{
        agents::SessionData,
        approval::{
            Answer, Answered, Ask, GiveAnswer, HoldQuestions, OpenQuestion, Question, UNATTENDED, Waiting,
        },
        log::{Input, LogEvent, NewEvent},
        sessions::Append,
    },
    draining, wire,
};

use crate::{
    Approval,
    attendance::{again, audience_of},
    carried::Mark,
};

impl Approval {
    pub(crate) async fn ask(&self, cx: Cx, Ask { question }: Ask) -> Result<Answer> {
        let session = cx.scope_data().await.map_err(|_| unattended())?;
        self.ask_user(&cx, &session, cx.caller(), question).await
    }

    pub(crate) async fn ask_user(
        &self,
        cx: &Cx,
        data: &SessionData,
        asker: Option<&str>,
        question: Question,
    ) -> Result<Answer> {
        self.check(&question)?;
        let session = &data.session;
        let id = blake3::hash(Json::of(&(session, &question)).text().as_bytes()).to_hex()[..16].to_owned();
        let mut open = OpenQuestion { id, session: session.clone(), asker: asker.map(Into::into), question };
        let audience =
            audience_of(cx, [data.ancestors.as_slice(), std::slice::from_ref(session)].concat()).await;
        let log = |event: NewEvent| cx.call(Append::new(session, [event]));
        let ask = async {
            // After the daemon's death, the turn may be back a moment before its frontend is.
            let reconnect = Duration::from_millis(self.config.reconnect_ms);
            let attended = self.carried.take(&open.id)
                || self.open.is_attended(&audience, Duration::ZERO).await
                || cx.fold::<Held>(&audience[0]).await?.is_for(&audience[0])
                || (cx.fold::<Unanswered>(session).await?.0.contains(&open.id)
                    && self.open.is_attended(&audience, reconnect).await);
            if !attended {
                return log(open.clone().into()).await.map(|_| None);
            }
            let _mark = Mark::new(cx, &open.id);
            let posted = self.open.post(open.clone(), audience.clone());
            open = posted.question.clone();
            log(open.clone().into()).await?;
            let announce = async {
                cx.warn_on_error(
                    "cannot announce a question",
                    cx.parallel(Waiting { open: open.clone() }).await,
                );
                std::future::pending().await
            };
            Ok(tokio::select! {
                answer = posted.answer(Duration::from_millis(self.config.away_ms)) => answer,
                never = announce => never,
            })
        };
        let answer = cx.without_deadline(draining().run_until_cancelled(ask)).await.ok_or_else(again)??;
        log(Answered { id: open.id, answer: answer.clone() }.into()).await?;
        answer.ok_or_else(unattended)
    }

    pub(crate) async fn answer(&self, cx: Cx, GiveAnswer { id, answer }: GiveAnswer) -> Result<()> {
        self.check_speaks_for_user(&cx)?;
        let open = self.open.find(&id).ok_or_else(|| {
            Error::new(
                Code::NOT_FOUND,
                format!("the question `{id}` is not open: it was answered or taken back"),
            )
        })?;
        self.open.answer(&id, validated(answer, &open.question)?);
        Ok(())
    }

    pub(crate) async fn hold(&self, cx: Cx, hold: HoldQuestions) -> Result<()> {
        self.check_speaks_for_user(&cx)?;
        cx.call(Append::new(&hold.session, [hold.clone()])).await.map(drop)
    }

    pub(crate) fn check_speaks_for_user(&self, cx: &Cx) -> Result<()> {
        if let Some(entry) = cx.caller().filter(|entry| !self.config.answerers.iter().any(|id| id == entry)) {
            let message = format!(
                "`{entry}` may not answer for the user; it is not in `answerers` in the config of `approval`"
            );
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        Ok(())
    }

    fn check(&self, question: &Question) -> Result<()> {
        let (bytes, limit) = (Json::of(question).text().len(), self.config.max_question_bytes);
        let ids: HashSet<&str> = question.choices.iter().map(|choice| choice.id.as_str()).collect();
        if bytes > limit {
            let message =
                format!("a question of {bytes} bytes is too large to show; `max_question_bytes` is {limit}");
            return Err(Error::new(Code::LIMIT, message));
        }
        Err(Error::invalid(match question {
            _ if question.title.trim().is_empty() => "a question needs a title",
            _ if ids.len() < question.choices.len() => "two choices of the question have the same id",
            _ if ids.is_empty() && !question.free_text => "a question needs choices, or `freeText`",
            _ => return Ok(()),
        }))
    }
}

/// Checks an answer against its question. It trims the text, and puts the choices in the question's order.
fn validated(Answer { chosen, text }: Answer, question: &Question) -> Result<Answer> {
    let ids = || question.choices.iter().map(|choice| choice.id.clone());
    if let Some(id) = chosen.iter().find(|id| !ids().any(|known| known == **id)) {
        let known = ids().collect::<Vec<_>>().join(", ");
        return Err(Error::invalid(format!("`{id}` is not a choice of the question, which has: {known}")));
    }
    let chosen: Vec<String> = ids().filter(|id| chosen.contains(id)).collect();
    let text = text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let takes_note = question.choices.iter().any(|choice| choice.note && chosen.contains(&choice.id));
    if chosen.len() > 1 && !question.multiple {
        return Err(Error::invalid("the question takes one choice"));
    }
    if text.is_some() && !question.free_text && !takes_note {
        return Err(Error::invalid("the question takes text only with a choice that has `note`"));
    }
    Ok(Answer { chosen, text })
}

/// The ids of the questions that were asked and not answered.
#[derive(Clone, Default)]
struct Unanswered(HashSet<String>);

/// An event of another shape, as another `approval` plugin may have logged, is skipped.
#[wire]
struct Asked(Json);

impl LogEvent for Asked {
    const TYPE: &str = OpenQuestion::TYPE;
}

#[wire]
struct Closed(Json);

impl LogEvent for Closed {
    const TYPE: &str = Answered::TYPE;
}

impl Fold for Unanswered {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(ids), Asked(data), _| ids.extend(data.parse().map(|asked: OpenQuestion| asked.id)));
        on.event(|Self(ids), Closed(data), _| {
            _ = data.parse().map(|closed: Answered| ids.remove(&closed.id))
        });
    }
}

/// The session whose questions the user has asked to keep, since their last input. A fork's log names its source.
#[derive(Clone, Default)]
struct Held(Option<String>);

impl Held {
    fn is_for(&self, session: &str) -> bool {
        self.0.as_deref() == Some(session)
    }
}

impl Fold for Held {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|held, HoldQuestions { session }, _| held.0 = Some(session));
        on.event(|held, input: Input, _| _ = held.0.take_if(|_| input.source.is_none()));
    }
}

fn unattended() -> Error {
    Error::new(UNATTENDED, "nobody is there to ask: no frontend is attached to the session")
}
