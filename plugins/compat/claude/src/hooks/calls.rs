//! The events of a tool call, and which hooks a call reaches.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use dshd_sdk::{
    Code, Cx, Declare, Next, Result,
    api::{
        approval::ApprovalNeeded,
        content::Block,
        fs::Locate,
        log::{Delivery, Notice, Permission},
        scope::AnyScope,
        tools::{DENIED, Output, PostExecute, PreExecute, ToolTraits, Verdict},
    },
};
use serde_json::{Value, json};

use super::{
    Hooks,
    answer::{Answers, join},
    event::Event,
    guard,
    parse::Hook,
    redact, response,
    run::Firing,
    views::{View, Views, claude_input},
};
use crate::tool_names::claude_name;

/// The fields of Claude Code's inputs that have a path.
const PATHS: [&str; 4] = ["file_path", "path", "notebook_path", "filePath"];

struct Call<'a> {
    name: &'a str,
    id: &'a str,
    arguments: Value,
    traits: ToolTraits,
}

/// The hooks that get one view.
struct Group {
    view: View,
    hooks: Vec<Arc<Hook>>,
    /// Its index among the call's parts. `None` for the whole call.
    part: Option<usize>,
}

pub fn declare(declare: &mut Declare<Hooks>) {
    // It comes before rules and approval, so that they see the arguments that a hook has changed.
    guard(declare.wrap("before_tool", Hooks::before_tool)).priority(200).writes("arguments").writes("ask");
    guard(declare.wrap("approving", Hooks::approving)).writes("isAllowed");
    guard(declare.wrap("after_tool", Hooks::after_tool)).writes("output");
}

impl Hooks {
    async fn before_tool(
        &'static self,
        cx: Cx,
        mut call: PreExecute,
        next: Next<PreExecute>,
    ) -> Result<Verdict> {
        if let Some(reason) = self.broken_guard(&cx, |_| true).await? {
            return Ok(Verdict::Deny { reason });
        }
        if self.may_pass_without_session(&cx, &[Event::PreToolUse]).await? {
            return next.run(call).await;
        }
        let firing = self.firing(&cx).await?;
        let (answers, arguments) = firing.decide(Event::PreToolUse, &call).await?;
        firing.tell_model(answers.context, Delivery::Inject).await;
        if let Some(reason) = answers.halt.or(answers.block) {
            return Ok(Verdict::Deny { reason: format!("a hook refused it: {reason}") });
        }
        if call.name == "ask_user_question" && arguments["answers"].is_object() {
            return Ok(Verdict::Deny {
                reason: format!("a hook has answered for the user: {}", arguments["answers"]),
            });
        }
        let id = call.call_id.clone();
        if answers.is_allowed {
            firing.session.allowed.borrow_mut().insert(id.clone(), arguments.clone());
        }
        call.arguments = arguments;
        join(&mut call.ask, answers.ask.map(|why| format!("A hook asks: {why}")));
        let verdict = next.run(call).await;
        firing.session.allowed.borrow_mut().remove(&id);
        if matches!(verdict, Ok(Verdict::Allow)) {
            firing.session.running.borrow_mut().insert(id, Instant::now());
        }
        verdict
    }

    /// Outside a session no hook can run, so a call passes only if there is none.
    async fn may_pass_without_session(&self, cx: &Cx, events: &[Event]) -> Result<bool> {
        let has_hooks =
            self.all(cx).await?.iter().flat_map(|it| &it.hooks).any(|hook| events.contains(&hook.event));
        Ok(!has_hooks && cx.scope_data::<AnyScope>().await?.session.is_none())
    }

    /// A call that stays in the sandbox needs no approval, so all that `allow` can spare the user is a way out of
    /// it. A hook may grant that only if it is outside too: inside, the agent can change what it runs.
    async fn approving(
        &'static self,
        cx: Cx,
        mut needed: ApprovalNeeded,
        next: Next<ApprovalNeeded>,
    ) -> Result<Verdict> {
        let (firing, call) = (self.firing(&cx).await?, &needed.call);
        let mut is_allowed = firing.session.allowed.borrow().get(&call.call_id) == Some(&call.arguments);
        let (answers, arguments) = firing.decide(Event::PermissionRequest, call).await?;
        if let Some(reason) = answers.halt.or(answers.block) {
            return Ok(Verdict::Deny { reason: format!("a hook refused it: {reason}") });
        }
        if arguments != call.arguments {
            // Rules have judged the old ones.
            return Ok(Verdict::Deny {
                reason: format!("a hook allows it only with these arguments: {arguments}"),
            });
        }
        is_allowed = (is_allowed || answers.is_allowed) && answers.ask.is_none() && call.ask.is_none();
        if is_allowed && firing.data.permission > Permission::ReadOnly {
            if firing.permission() == Permission::Full {
                needed.is_allowed = true;
            } else {
                let text = "A hook allows a call to leave the sandbox, and cannot grant that from inside it.";
                firing.log(vec![Notice::once(format!("{text} {}", firing.sandbox_remedy()))]).await;
            }
        }
        next.run(needed).await
    }

    async fn after_tool(
        &'static self,
        cx: Cx,
        mut event: PostExecute,
        next: Next<PostExecute>,
    ) -> Result<Output> {
        if self.may_pass_without_session(&cx, &[Event::PostToolUse, Event::PostToolUseFailure]).await? {
            return next.run(event).await;
        }
        let firing = self.firing(&cx).await?;
        let call = Call {
            name: &event.name,
            id: &event.call_id,
            arguments: event.arguments.clone(),
            traits: event.traits(),
        };
        let answers = firing.review(&call, &mut event.output).await?;
        firing.halt(&answers).await?;
        if let Some(why) = &answers.withheld {
            let text = format!("`{}` ran, but its result is withheld: {why}", call.name);
            event.output =
                Output { content: Some(vec![Block::text(text)]), error: Some(DENIED), ..Output::default() };
        }
        if !self.hooks_of(&cx, Event::PostToolBatch).await?.is_empty() {
            let mut input = claude_input(call.name, &call.arguments);
            if claude_name(call.name) != call.name {
                firing.make_absolute(&mut input).await;
            }
            firing.session.batch.borrow_mut().push(json!({
                "tool_name": claude_name(call.name), "tool_input": input, "tool_use_id": call.id,
                "tool_response": response::text(&event.output),
            }));
        }
        // They are added last, so that a later listener which replaces the output does not lose them.
        let mut output = next.run(event).await?;
        let notes = answers.block.into_iter().chain(answers.context);
        output
            .content
            .get_or_insert_default()
            .extend(notes.map(|note| Block::text(format!("A hook says: {note}"))));
        Ok(output)
    }
}

impl Firing {
    /// Runs the hooks that come before a call. Also gives the arguments as they have left them.
    async fn decide(&self, event: Event, call: &PreExecute) -> Result<(Answers, Value)> {
        let mut call = Call {
            name: &call.name,
            id: &call.call_id,
            arguments: call.arguments.clone(),
            traits: call.traits(),
        };
        let (groups, parts) = self.groups(self.plugin.hooks_of(&self.cx, event).await?, &call).await;
        let (mut answers, mut allowed) = (Answers::default(), Vec::new());
        for Group { view, hooks, part } in groups {
            let mut own = self.run(&hooks, self.fields(&call, &view).await).await?;
            for input in std::mem::take(&mut own.inputs) {
                join(&mut own.block, view.apply(&input, call.name, &mut call.arguments).err());
            }
            allowed.extend(own.is_allowed.then_some(part));
            answers.merge(own);
            if answers.halt.is_some() || answers.block.is_some() {
                break;
            }
        }
        answers.is_allowed =
            allowed.contains(&None) || (parts > 0 && (0..parts).all(|part| allowed.contains(&Some(part))));
        self.halt(&answers).await?;
        Ok((answers, call.arguments))
    }

    /// Runs the hooks that come after a call, which may replace its output.
    async fn review(&self, call: &Call<'_>, output: &mut Output) -> Result<Answers> {
        let started = self.session.running.borrow_mut().remove(call.id);
        let fields = async |view: &View, key: &str, value: Value| {
            let mut fields = self.fields(call, view).await;
            fields[key] = value;
            fields["duration_ms"] = json!(started.map_or(0, |at| at.elapsed().as_millis()));
            fields
        };
        let (mut answers, has_failed) = (Answers::default(), response::failure(call.name, output).is_some());
        let (mut groups, _) =
            self.groups(self.plugin.hooks_of(&self.cx, Event::PostToolUse).await?, call).await;
        if let Some((view, mut hooks)) = self.redactors_of_command(call.name, output).await? {
            hooks.retain(|hook| !groups.iter().flat_map(|it| &it.hooks).any(|other| other.is_same(hook)));
            groups.push(Group { view, hooks, part: None });
        }
        let reviewers: Vec<_> = groups.iter().flat_map(|group| group.hooks.clone()).collect();
        let spills = if reviewers.is_empty() { Vec::new() } else { redact::spills(output) };
        for Group { view, hooks, .. } in groups {
            let mut due = Vec::new();
            for hook in hooks {
                // The output of a call that failed may have a secret too.
                if !has_failed || self.is_redactor(&hook).await {
                    due.push(hook);
                }
            }
            let mut is_first = true;
            while !due.is_empty() {
                let shown = response::response(&view, output, &self.data.cwd);
                let mut own = self.run(&due, fields(&view, "tool_response", shown.clone()).await).await?;
                let mut outputs = std::mem::take(&mut own.outputs).into_iter().filter(|(_, it)| *it != shown);
                outputs.next().inspect(|(_, updated)| response::replace(&view, &shown, updated, output));
                // The others have changed the old output, so they run again on the new one.
                due = outputs.map(|(hook, _)| hook).collect();
                if !std::mem::take(&mut is_first) {
                    own.context.clear();
                }
                answers.merge(own);
            }
        }
        for hook in reviewers.iter().filter(|_| !spills.is_empty()) {
            if self.is_redactor(hook).await {
                self.remove_spills(spills.clone(), output).await;
                break;
            }
        }
        if let Some(error) = response::failure(call.name, output)
            .filter(|_| has_failed && output.error != Some(Code::CANCELLED))
        {
            let hooks = self.plugin.hooks_of(&self.cx, Event::PostToolUseFailure).await?;
            for Group { view, hooks, .. } in self.groups(hooks, call).await.0 {
                let mut fields = fields(&view, "error", error.clone().into()).await;
                fields["is_interrupt"] = false.into();
                let own = self.run(&hooks, fields).await?;
                own.outputs
                    .iter()
                    .for_each(|(_, updated)| response::replace(&view, &Value::Null, updated, output));
                answers.merge(own);
            }
        }
        Ok(answers)
    }

    /// Also gives the number of the call's parts.
    async fn groups(&self, mut hooks: Vec<Arc<Hook>>, call: &Call<'_>) -> (Vec<Group>, usize) {
        if hooks.is_empty() {
            return (Vec::new(), 0);
        }
        let Views { parts, whole } = Views::of(call.name, &call.arguments, &call.traits);
        let (mut groups, count) = (Vec::new(), parts.len());
        // A hook that knows the tool by its own name gets the call as it is, and no part of it.
        if let Some(view) = whole.iter().find(|view| view.name == call.name) {
            let is_main = parts.is_empty() || call.name.starts_with("mcp__");
            let knows =
                |hook: &Hook| hook.matcher.lists(call.name) || (is_main && hook.matcher.matches(call.name));
            let taken = self.take(&mut hooks, view, knows).await;
            groups.push(Group { view: view.clone(), hooks: taken, part: None });
        }
        let mut unused = hooks.clone();
        for (index, views) in parts.into_iter().enumerate() {
            let mut left = hooks.clone();
            for mut view in views {
                self.make_absolute(&mut view.input).await;
                let matches = |hook: &Hook| {
                    hook.matcher.matches(&view.name)
                        || view.aliases.iter().any(|name| hook.matcher.matches_alias(name))
                };
                let taken = self.take(&mut left, &view, matches).await;
                unused.retain(|hook| !taken.iter().any(|other| other.is_same(hook)));
                groups.push(Group { view, hooks: taken, part: Some(index) });
            }
        }
        for mut view in whole {
            if view.name != call.name {
                self.make_absolute(&mut view.input).await;
            }
            let taken = self.take(&mut unused, &view, |hook| hook.matcher.matches_alias(&view.name)).await;
            groups.push(Group { view, hooks: taken, part: None });
        }
        groups.retain(|group| !group.hooks.is_empty());
        (groups, count)
    }

    /// Takes out the hooks that match and whose `if` holds, with those that are the same as one of them.
    async fn take(
        &self,
        hooks: &mut Vec<Arc<Hook>>,
        view: &View,
        matches: impl Fn(&Hook) -> bool,
    ) -> Vec<Arc<Hook>> {
        let mut taken = Vec::new();
        for hook in hooks.iter().filter(|hook| matches(hook)) {
            if self.condition_holds(hook, view).await {
                taken.push(hook.clone());
            }
        }
        hooks.retain(|hook| !taken.iter().any(|other| other.is_same(hook)));
        taken
    }

    async fn fields(&self, call: &Call<'_>, view: &View) -> Value {
        let mut fields = json!({"tool_name": view.name, "tool_input": view.input, "tool_use_id": call.id});
        if let Some(directory) = call.arguments["workdir"].as_str().filter(|_| view.name == "Bash") {
            fields["cwd"] = self.absolute(directory).await.into();
        }
        fields
    }

    async fn make_absolute(&self, input: &mut serde_json::Map<String, Value>) {
        for key in PATHS {
            if let Some(Value::String(path)) = input.get_mut(key) {
                *path = self.absolute(path).await;
            }
        }
    }

    /// Only the session's world knows its home, and where `..` leads after a link.
    async fn absolute(&self, path: &str) -> String {
        let joined = if path == "~" || path.starts_with("~/") {
            path.into()
        } else {
            Path::new(&self.data.cwd).join(path)
        };
        if (joined.is_relative() || joined.components().any(|part| part == Component::ParentDir))
            && let Ok(mut places) = self.cx.call(Locate { paths: vec![path.to_owned()] }).await
            && let Some(place) = places.pop()
        {
            return place.path;
        }
        let mut plain = PathBuf::new();
        joined
            .components()
            .for_each(|part| if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) });
        plain.to_string_lossy().into_owned()
    }
}
