//! A server's request for input, as questions to the user of the calling session.

mod field;

use dshd_sdk::{
    Cx, Json, Result,
    api::{
        approval::{Answer, Ask, Choice, Exhibit, ExhibitFormat, Question, UNATTENDED},
        mcp::Elicitation,
    },
    kernel::Level,
};
use reqwest::Url;
use serde_json::{Map, Value, json};

use self::field::Field;

const ACCEPT: &str = "accept";
const CHANGE: &str = "change";
const DECLINE: &str = "decline";

/// A form with more fields is declined.
const MAX_FIELDS: usize = 100;

pub fn declined() -> Value {
    json!({"action": "decline"})
}

/// Gives the result of `elicitation/create`. With nobody there to answer, it declines.
pub async fn ask(cx: &Cx, server: &str, params: &Value) -> Value {
    let call_id = cx.call_id().map(str::to_owned);
    let ask_user = async |cx: Cx, _| {
        let put = async |question| {
            cx.call(Ask { question: Question { call_id: call_id.clone(), ..question } }).await
        };
        match interview(server, params, put).await {
            Err(error) if error.code == UNATTENDED => Json::of(&declined()).parse(),
            answer => Json::of(&answer?).parse(),
        }
    };
    match cx.waterfall(Elicitation { server: server.to_owned(), request: params.clone() }, ask_user).await {
        Ok(answer) => json!(answer),
        Err(error) => {
            cx.log(Level::Warn, format!("a question of the MCP server `{server}` is declined: {error}"));
            declined()
        }
    }
}

async fn interview(
    server: &str,
    params: &Value,
    put: impl AsyncFn(Question) -> Result<Answer>,
) -> Result<Value> {
    let message = params["message"].as_str().unwrap_or_default();
    // The server's own words are never in the title, where they could pass for dshd's.
    let question = |title: String, details: String, mut choices: Vec<Choice>| {
        let texts = [message.to_owned(), details].into_iter().filter(|text| !text.is_empty());
        let exhibits = texts.map(|text| Exhibit { format: ExhibitFormat::Text, text }).collect();
        choices.push(Choice::new(DECLINE, "Decline"));
        Question {
            title: format!("The MCP server `{server}` {title}"),
            exhibits,
            choices,
            ..Question::default()
        }
    };
    if params["mode"] == "url" {
        let url = Url::parse(params["url"].as_str().unwrap_or_default())?;
        let Some(host) = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https")) else {
            return Err(dshd_sdk::Error::invalid("its URL is not a web address"));
        };
        let warning = if host.contains("xn--") { " That name may imitate another." } else { "" };
        let title = format!("asks you to open a page of {host} in your browser.{warning}");
        let answer =
            put(question(title, url.to_string(), vec![Choice::new(ACCEPT, "I have opened it")])).await?;
        return Ok(refusal(&answer).unwrap_or_else(|| json!({"action": "accept"})));
    }

    let fields = Field::all_of(&params["requestedSchema"]);
    if fields.len() > MAX_FIELDS {
        return Err(dshd_sdk::Error::invalid(format!("its form has more than {MAX_FIELDS} fields")));
    }
    let mut values: Vec<_> = fields.iter().map(Field::default_value).collect();
    let mut is_filled = values.iter().all(Option::is_some);
    loop {
        for (at, (field, value)) in fields.iter().zip(&mut values).enumerate().filter(|_| !is_filled) {
            let mut mistake = String::new();
            *value = loop {
                let title = format!("asks for input ({} of {}).", at + 1, fields.len());
                let asked = question(title, field.describe() + &mistake, field.choices(value.as_ref()));
                let answer =
                    put(Question { multiple: field.is_list(), free_text: field.is_typed(), ..asked }).await?;
                if let Some(refusal) = refusal(&answer) {
                    return Ok(refusal);
                }
                match field.read(&answer, value.as_ref()) {
                    Ok(value) => break value,
                    Err(why) => mistake = format!("\nThat answer is not valid: {why}"),
                }
            };
        }
        let given = || fields.iter().zip(&values).filter_map(|(field, value)| Some((field, value.as_ref()?)));
        // With one field, the user has just seen all that is sent.
        if is_filled || fields.len() > 1 {
            let lines: Vec<_> =
                given().map(|(field, value)| format!("{}: {}", field.label(), field.show(value))).collect();
            let (title, choices) = match fields.is_empty() {
                true => ("asks you to agree.", vec![Choice::new(ACCEPT, "Accept")]),
                false => (
                    "will get these answers.",
                    vec![Choice::new(ACCEPT, "Send"), Choice::new(CHANGE, "Change")],
                ),
            };
            let answer = put(question(title.into(), lines.join("\n"), choices)).await?;
            if let Some(refusal) = refusal(&answer) {
                return Ok(refusal);
            }
            if answer.is(CHANGE) {
                is_filled = false;
                continue;
            }
        }
        let content: Map<_, _> =
            given().map(|(field, value)| (field.name.to_owned(), value.clone())).collect();
        return Ok(json!({"action": "accept", "content": content}));
    }
}

fn refusal(Answer { chosen, text }: &Answer) -> Option<Value> {
    let is_dismissed = chosen.is_empty() && text.is_none();
    chosen.iter().any(|id| id == DECLINE).then(declined).or(is_dismissed.then(|| json!({"action": "cancel"})))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::FutureExt;

    use super::*;

    /// Each step is a part of the question, and the answer: the labels of choices, or else typed text.
    #[track_caller]
    fn check(params: &Value, steps: &[(&str, &str)], expected: &Value) {
        let steps = RefCell::new(steps.iter());
        let put = async |question: Question| {
            let (part, reply) = steps.borrow_mut().next().unwrap_or_else(|| panic!("{question:?}"));
            assert!(json!(question).to_string().contains(part), "{part}: {question:?}");
            let picked = question.choices.iter().filter(|it| reply.split('+').any(|label| it.label == label));
            let chosen: Vec<_> = picked.map(|choice| choice.id.clone()).collect();
            let text = Some(reply.to_string()).filter(|text| chosen.is_empty() && !text.is_empty());
            assert!(text.is_none() || question.free_text, "{reply}: {question:?}");
            Ok(Answer { chosen, text })
        };
        assert_eq!(interview("s", params, put).now_or_never().unwrap().unwrap(), *expected);
        assert_eq!(steps.borrow_mut().next(), None);
    }

    fn form(properties: Value, required: &[&str]) -> Value {
        json!({"message": "Why", "requestedSchema": {"properties": properties, "required": required}})
    }

    fn accepted(content: Value) -> Value {
        json!({"action": "accept", "content": content})
    }

    #[test]
    fn each_kind_of_field_is_asked_until_its_answer_is_valid() {
        let titled = json!([{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]);
        type Answers<'a> = &'a [(&'a str, &'a str)];
        let cases: [(Value, Answers<'_>, Value); 7] = [
            (json!({"type": "string"}), &[("Why", "12")], json!("12")),
            (
                json!({"type": "string", "format": "email"}),
                &[("email", "me"), ("not valid", "a@b.test")],
                json!("a@b.test"),
            ),
            (
                json!({"type": "integer", "minimum": 2}),
                &[("", "x"), ("not valid", "1"), ("minimum", "3")],
                json!(3),
            ),
            (json!({"type": "boolean"}), &[("", "No")], json!(false)),
            (
                json!({"type": "string", "enum": ["r", "g"], "enumNames": ["Red", "Green"]}),
                &[("", "Green")],
                json!("g"),
            ),
            (json!({"type": "string", "oneOf": titled}), &[("", "Red")], json!("r")),
            (
                json!({"type": "array", "minItems": 2, "items": {"anyOf": titled}}),
                &[("", "Red"), ("not valid", "Red+Green")],
                json!(["r", "g"]),
            ),
        ];
        for (schema, steps, value) in cases {
            check(&form(json!({"a": schema}), &["a"]), steps, &accepted(json!({"a": value})));
        }
    }

    #[test]
    fn defaults_are_shown_first_and_can_be_changed() {
        let params = form(json!({"a": {"type": "number", "default": 1.5}, "b": {"default": "x"}}), &["a"]);
        check(&params, &[("a: 1.5\\nb: x", "Send")], &accepted(json!({"a": 1.5, "b": "x"})));
        let steps = [("", "Change"), ("1 of 2", "Keep: 1.5"), ("2 of 2", "Leave out"), ("a: 1.5", "Send")];
        check(&params, &steps, &accepted(json!({"a": 1.5})));
    }

    #[test]
    fn the_user_can_decline_or_dismiss_at_any_question() {
        let params = form(json!({"a": {"type": "string"}, "b": {"type": "string"}}), &[]);
        check(&params, &[("", "x"), ("", "Decline")], &declined());
        check(&params, &[("", "x"), ("", "y"), ("", "")], &json!({"action": "cancel"}));
        check(&form(json!({}), &[]), &[("agree", "Accept")], &accepted(json!({})));
    }

    #[test]
    fn a_url_is_shown_whole_with_its_real_host() {
        let params = json!({"mode": "url", "url": "https://bank.test@b\u{430}nk.test/a"});
        check(
            &params,
            &[("of xn--bnk-6cd.test in your browser. That name", "I have opened it")],
            &json!({"action": "accept"}),
        );
        let script = json!({"mode": "url", "url": "javascript:alert(1)"});
        assert!(interview("s", &script, async |_| Ok(Answer::default())).now_or_never().unwrap().is_err());
    }
}
