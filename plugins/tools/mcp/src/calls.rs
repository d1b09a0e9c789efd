//! Calling a server's tools, and getting its prompts and resources.

use std::rc::Rc;

use dshd_sdk::{
    Code, Cx, Error, Result, Shown,
    api::{
        approval::{Ask, Choice, DENY, Exhibit, ExhibitFormat, ONCE, Question},
        commands::{CommandLine, CommandOutcome},
        content::{Block, text_of},
        log::Permission,
        scope::AnyScope,
        tools::{DENIED, Invocation, Output},
    },
};
use rmcp::{ServiceError, model::ErrorCode};
use serde_json::{Map, Value, json};

use crate::{
    catalog::{Prompt, ServerTool},
    content,
    listing::{Listed, pages},
    server::Server,
    session::Session,
};

impl Server {
    pub async fn call(self: &Rc<Self>, cx: &Cx, name: &str, call: Invocation) -> Result<Output> {
        let tool = self.own_tool(name).await?;
        let read_only = tool.contract.read_only;
        // The server may be outside the sandbox, so only its own hint says whether the tool writes.
        if !read_only && cx.scope_data::<AnyScope>().await?.permission == Some(Permission::ReadOnly) {
            let message =
                format!("the session is read-only, and `{}` does not say that `{name}` is", self.name);
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        if tool.asks {
            self.confirm(cx, name, &call).await?;
        }
        let params = json!({"name": name, "arguments": call.arguments});
        let request = async |session: &Session| session.request(Some(cx), "tools/call", params.clone()).await;
        let mut result = self.ask(read_only || tool.is_idempotent, request).await?;
        // A call may have changed the tools, and the model's next request should have the new ones.
        self.catch_up().await;

        let (mut content, is_whole) = self.blocks(cx, &result["content"]).await;
        let error = (result["isError"] == true).then_some(Code::FAILED);
        let value = match result["structuredContent"].take() {
            Value::Null if call.whole && !is_whole && error.is_none() => return Err(not_whole(name)),
            Value::Null => text_of(&content).into(),
            data if content::has_data(&result["content"], &data) => data,
            data => {
                content.push(Block::text(data.to_string()));
                data
            }
        };
        let content = Some(content).filter(|content| !content.is_empty());
        Ok(Output { value, content, detail: None, error })
    }

    /// What is on offer may be from another session's copy, so this copy's own list counts.
    async fn own_tool(self: &Rc<Self>, name: &str) -> Result<ServerTool> {
        if self.catalog.borrow().is_none() {
            self.ask(true, async |_| Ok(())).await?;
        }
        let catalog = self.catalog.borrow();
        catalog.iter().flat_map(|it| &it.tools).find(|it| it.name == name).cloned().ok_or_else(|| {
            let message = format!("the MCP server `{}` has no tool `{name}` for this session", self.name);
            Error::new(Code::NOT_FOUND, message)
        })
    }

    /// Text that came as a blob is seen only now, so its keys are hidden here.
    async fn blocks(&self, cx: &Cx, items: &Value) -> (Vec<Block>, bool) {
        let (mut blocks, is_whole) = content::blocks(cx, items).await;
        for block in &mut blocks {
            if let Block::Text { text, .. } = block {
                self.handler.echoes.hide(text);
            }
        }
        (blocks, is_whole)
    }

    async fn confirm(&self, cx: &Cx, name: &str, call: &Invocation) -> Result<()> {
        let question = Question {
            title: format!("Call `{name}` of the MCP server `{}`?", self.name),
            exhibits: vec![Exhibit { format: ExhibitFormat::Code, text: format!("{:#}", call.arguments) }],
            choices: vec![Choice::new(ONCE, "Allow once"), Choice::new(DENY, "Deny")],
            call_id: Some(call.call_id.clone()),
            ..Question::default()
        };
        match cx.call(Ask { question }).await {
            Ok(answer) if answer.is(ONCE) => Ok(()),
            Ok(_) => Err(Error::new(DENIED, "the user did not allow the call")),
            Err(error) => {
                Err(Error::new(DENIED, format!("each call of `{name}` needs the user's approval: {error}")))
            }
        }
    }

    /// Each argument takes a word, and the last takes the rest of the line.
    pub async fn prompt(
        self: &Rc<Self>,
        cx: &Cx,
        prompt: &Prompt,
        line: CommandLine,
    ) -> Result<CommandOutcome> {
        let (mut arguments, mut rest) = (Map::new(), line.arguments.as_str());
        for (at, (name, required)) in prompt.arguments.iter().enumerate() {
            let split = rest.split_once(char::is_whitespace).filter(|_| at + 1 < prompt.arguments.len());
            let (word, after) = split.unwrap_or((rest, ""));
            if !word.is_empty() {
                arguments.insert(name.clone(), word.into());
            } else if *required {
                return Err(Error::invalid(format!("usage: /{} {}", line.name, prompt.usage())));
            }
            rest = after.trim_start();
        }
        let params = json!({"name": prompt.name, "arguments": arguments});
        let request =
            async |session: &Session| session.request(Some(cx), "prompts/get", params.clone()).await;
        let result = self.ask(true, request).await?;
        let blocks = content::items(&result["messages"]).iter().flat_map(|it| content::items(&it["content"]));
        let texts: Vec<_> = blocks.map(|block| content::text(block).0).collect();
        Ok(CommandOutcome { prompt: Some(texts.join("\n\n")), ..CommandOutcome::default() })
    }

    pub async fn list_resources(self: &Rc<Self>, cx: &Cx) -> Result<String> {
        let (mut lines, mut failures) = (Vec::new(), Vec::new());
        for (method, key) in
            [("resources/list", "resources"), ("resources/templates/list", "resourceTemplates")]
        {
            let list = async |session: &Session| match pages(session, Some(cx), method, key).await {
                // Many servers know only one of the two requests.
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                    Ok(Listed::default())
                }
                listed => listed,
            };
            match self.ask(true, list).await {
                Ok(listed) => lines.extend(listed.items.iter().map(content::link)),
                Err(error) => failures.push(Error { message: format!("{method} failed: {error}"), ..error }),
            }
        }
        match failures.first() {
            Some(failure) if lines.is_empty() => return Err(failure.clone()),
            _ => lines.extend(failures.iter().map(|failure| format!("[{failure}]"))),
        }
        Ok(if lines.is_empty() { "There are none.".into() } else { lines.join("\n") })
    }

    pub async fn read_resource(self: &Rc<Self>, cx: &Cx, uri: String) -> Result<Shown<String>> {
        let request =
            async |session: &Session| session.request(Some(cx), "resources/read", json!({"uri": uri})).await;
        let mut parts = self.ask(true, request).await?["contents"].take();
        // Where there are several parts, each is shown under its address.
        if let Some(parts) = parts.as_array_mut().filter(|parts| parts.len() > 1) {
            parts.iter_mut().for_each(|part| *part = json!({"resource": part.take()}));
        }
        let (content, is_whole) = self.blocks(cx, &parts).await;
        if cx.wants_whole() && !is_whole {
            return Err(not_whole("read_resource"));
        }
        Ok(Shown { value: text_of(&content), content, detail: None, error: None })
    }
}

fn not_whole(tool: &str) -> Error {
    let message = format!("`{tool}` ran, but its result has binary content, which a program cannot get");
    Error::new(Code::LIMIT, message)
}
