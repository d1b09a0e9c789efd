//! Presets, and the abilities of the standard agent.

mod cancels;
mod editor;
mod goals;
mod kept;
mod owners;
mod plan;
mod scopes;
mod skills;
mod small;
mod subagents;
mod tools;
mod typed;

use crate::support::*;

/// A message that tells [`obedient`] what to reply, one item for each step: a text, or a list of calls.
fn orders(steps: Value) -> String {
    format!("DO {steps}")
}

/// A message that orders one call.
fn order(tool: &str, arguments: Value) -> String {
    orders(json!([[[tool, arguments]]]))
}

/// A model that follows the newest [`orders`], and then repeats the last message that it got. It
/// keeps no state, so it suits subagents and crashes.
fn obedient() -> Model {
    Model::answers(|request| {
        let messages = request.messages();
        let text = |message: &Value| match &message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        let step = messages.iter().enumerate().rev().find_map(|(at, message)| {
            let said = Some(text(message)).filter(|_| message["role"] == "user")?;
            let steps =
                serde_json::Deserializer::from_str(said.split_once("DO ")?.1).into_iter::<Value>().next()?;
            Some(
                steps.ok()?[messages[at..].iter().filter(|later| later["role"] == "assistant").count()]
                    .clone(),
            )
        });
        match step.unwrap_or_default() {
            Value::String(reply) => Response::text(&reply),
            Value::Array(calls) => {
                Response::calls(calls.iter().map(|call| (call[0].as_str().unwrap(), call[1].clone())))
            }
            _ => Response::text(&text(messages.last().unwrap())),
        }
    })
}

/// A running daemon with the [`obedient`] model.
fn started(config: &str) -> (Model, Dshd, Daemon) {
    let model = obedient();
    let dshd = Dshd::with(&model);
    dshd.config(config);
    let daemon = dshd.start();
    (model, dshd, daemon)
}

impl Dshd {
    /// Waits until this many [`HELD`] commands have started.
    fn until_held(&self, commands: usize) {
        until("the commands run", || self.held().len() >= commands);
    }

    /// The process ids of the [`HELD`] commands.
    fn held(&self) -> Vec<u32> {
        let ran = std::fs::read_to_string(self.work.join("ran")).unwrap_or_default();
        ran.lines().filter_map(|pid| pid.parse().ok()).collect()
    }
}

impl Agent {
    /// Has the model make one call in a turn, and gives the text of its result.
    #[track_caller]
    fn uses(&self, tool: &str, arguments: Value) -> String {
        self.begin(&order(tool, arguments));
        self.wait_for_reply();
        self.results().pop().unwrap()
    }

    /// Queues a message under a key of its own, so that it may be the same as an earlier one.
    fn begin(&self, text: &str) {
        self.call("agents.send", json!({"content": [{"type": "text", "text": text}]}));
    }

    #[track_caller]
    fn wait_for_reply(&self) -> String {
        let end = self.wait();
        end["reply"].as_str().unwrap_or_else(|| panic!("the turn has no reply: {end}")).to_owned()
    }

    fn results(&self) -> Vec<String> {
        let text = |result: &Value| result["content"][0]["text"].as_str().unwrap().to_owned();
        self.logged("tool/result").iter().map(text).collect()
    }

    #[track_caller]
    fn slash(&self, line: &str) -> Value {
        self.call("commands.run", json!({"line": line}))
    }
}

/// Stands for a person who answers a session's questions.
struct Person {
    client: Client,
    stream: u64,
    answered: Vec<Value>,
}

impl Person {
    fn at(dshd: &Dshd, agent: &Agent) -> Self {
        let mut client = Client::connect(&dshd.socket());
        let stream = client.start("approval.attach", json!({"session": agent.id}));
        client.progress(stream);
        Self { client, stream, answered: Vec::new() }
    }

    /// Answers the next question, and returns it.
    fn answer(&mut self, answer: Value) -> Value {
        loop {
            let mut open = self.client.progress(self.stream)[0].clone();
            if !open.is_null() && !self.answered.contains(&open) {
                self.client.call("approval.answer", json!({"id": open["id"], "answer": answer})).unwrap();
                self.answered.push(open.clone());
                return open["question"].take();
            }
        }
    }
}

fn tool_names(request: &Request) -> Vec<&str> {
    let tools = request.body["tools"].as_array().into_iter().flatten();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn last_request(model: &Model) -> Request {
    model.requests().pop().unwrap()
}

fn bash(command: &str) -> Value {
    json!({"command": command})
}
