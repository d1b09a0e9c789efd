//! The `ask_user_question` tool.

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, Shown,
    api::approval::{Ask, Choice, Question, UNATTENDED},
    kernel::Initialize,
    tool, wire,
};

pub struct AskUser {
    config: Config,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The most questions in one call.
    max_questions: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_questions: 10 }
    }
}

#[wire]
struct Asked {
    id: String,
    question: String,
    options: Option<Vec<Offer>>,
    #[serde(rename = "multi_select")]
    multi_select: Option<bool>,
}

#[wire]
struct Offer {
    label: String,
    description: Option<String>,
}

/// With neither labels nor text, the user dismissed the question.
#[wire]
struct Answered {
    id: String,
    selected: Vec<String>,
    text: Option<String>,
}

impl Plugin for AskUser {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.optional(&["approval"]).add(Self::ask_user_question);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }
}

impl AskUser {
    /// Ask what only the user can decide.
    #[tool(read_only, category = "user", timeout_ms = 0, error = UNATTENDED, heading = &[])]
    async fn ask_user_question(&self, cx: Cx, questions: Vec<Asked>) -> Result<Shown<Vec<Answered>>> {
        let limit = self.config.max_questions;
        if questions.len() > limit {
            let message = format!("ask at most {limit} questions at once (`max_questions` of `tool-ask`)");
            return Err(Error::new(Code::LIMIT, message));
        }
        if questions.is_empty() || questions.iter().any(|asked| asked.question.trim().is_empty()) {
            return Err(Error::invalid("give at least one question, and none that is blank"));
        }
        let (mut answers, mut lines, mut error) = (Vec::new(), Vec::new(), None);
        for asked in questions {
            match ask(&cx, asked).await {
                Ok(answer) => {
                    lines.push(describe(&answer));
                    answers.push(answer);
                }
                // The answers that the user gave before leaving are kept.
                Err(Error { code: UNATTENDED, .. }) => {
                    lines.push(
                        "Nobody is there to answer. Decide yourself, and say what you assumed.".to_owned(),
                    );
                    error = Some(UNATTENDED);
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Shown { error, ..Shown::new(answers, lines.join("\n")) })
    }
}

async fn ask(cx: &Cx, Asked { id, question, options, multi_select }: Asked) -> Result<Answered> {
    // The model's labels need not differ, so a choice goes by its number.
    let choice = |(Offer { label, description }, number): (Offer, u32)| Choice {
        description,
        ..Choice::new(number.to_string(), label)
    };
    let choices: Vec<Choice> = options.into_iter().flatten().zip(1..).map(choice).collect();
    let question = Question {
        title: question,
        choices: choices.clone(),
        multiple: multi_select == Some(true),
        free_text: true,
        call_id: cx.call_id().map(str::to_owned),
        ..Question::default()
    };
    let answer = cx.call(Ask { question }).await?;
    let chosen = choices.into_iter().filter(|choice| answer.chosen.contains(&choice.id));
    let selected = chosen.map(|choice| choice.label).collect();
    Ok(Answered { id, selected, text: answer.text.filter(|text| !text.trim().is_empty()) })
}

fn describe(Answered { id, selected, text }: &Answered) -> String {
    match selected.iter().chain(text).cloned().collect::<Vec<_>>().join("; ") {
        nothing if nothing.is_empty() => format!("{id}: (the user dismissed the question)"),
        answer => format!("{id}: {answer}"),
    }
}
