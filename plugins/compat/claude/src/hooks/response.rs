//! A tool's output in the shape of Claude Code's `tool_response`, and the way back for `updatedToolOutput`.

use dshd_sdk::api::{
    content::{Block, text_of},
    tools::Output,
};
use serde_json::{Value, json};

use super::views::View;

pub fn text(output: &Output) -> String {
    text_of(output.content.as_deref().unwrap_or_default())
}

/// The `error` of a call that Claude Code counts as failed, which a command with an exit code other than 0 is.
pub fn failure(tool: &str, output: &Output) -> Option<String> {
    match output.value["code"].as_i64().filter(|code| *code != 0 && tool == "bash") {
        Some(code) => {
            Some(format!("Exit code {code}\n{}", output.value["output"].as_str().unwrap_or_default()))
        }
        None => output.error.map(|_| text(output)),
    }
}

pub fn response(view: &View, output: &Output, cwd: &str) -> Value {
    let (value, text) = (&output.value, text(output));
    let input = |key: &str| view.input.get(key).cloned().unwrap_or_default();
    let items = |key: &str| value[key].as_array().into_iter().flatten();
    let absolute = |path: &Value| Some(std::path::Path::new(cwd).join(path.as_str()?));
    match view.name.as_str() {
        "Bash" => {
            let stdout = value["output"].as_str().filter(|_| value["jobId"].is_null()).unwrap_or(&text);
            let mut response = json!({"stdout": stdout, "stderr": "", "interrupted": value["timedOut"] == true, "isImage": false});
            if value["jobId"].is_string() {
                response["backgroundTaskId"] = value["jobId"].clone();
            }
            response
        }
        "Read" => {
            let lines: Vec<_> = items("lines").filter_map(|line| line["text"].as_str()).collect();
            let content = if lines.is_empty() { text } else { lines.join("\n") };
            let (count, start) = (content.lines().count(), value["lines"][0]["number"].as_u64().unwrap_or(1));
            let total = value["total"].as_u64().unwrap_or(count as u64);
            let file = json!({"filePath": input("file_path"), "content": content, "numLines": count, "startLine": start, "totalLines": total});
            json!({"type": "text", "file": file})
        }
        "Write" => {
            let diff = diff(output);
            json!({
                "type": if diff.is_empty() || diff.contains("@@ -0,0 ") { "create" } else { "update" },
                "filePath": input("file_path"), "content": input("content"), "structuredPatch": hunks(diff),
                "originalFile": null, "success": true,
            })
        }
        "Edit" | "MultiEdit" => json!({
            "filePath": input("file_path"), "oldString": input("old_string"), "newString": input("new_string"),
            "replaceAll": input("replace_all") == true, "structuredPatch": hunks(diff(output)), "originalFile": null,
            "userModified": false, "success": true,
        }),
        "Glob" if value.is_object() => {
            let paths: Vec<_> = items("paths").filter_map(absolute).collect();
            json!({"numFiles": paths.len(), "truncated": value["total"] != paths.len(), "filenames": paths})
        }
        "Grep" => {
            let mut paths: Vec<_> =
                items("matches").chain(items("files")).filter_map(|it| absolute(&it["path"])).collect();
            paths.dedup();
            let mode = view.input.get("output_mode").cloned().unwrap_or("content".into());
            json!({"mode": mode, "numFiles": paths.len(), "filenames": paths, "numLines": text.lines().count(), "content": text})
        }
        "WebFetch" => {
            let result = value["content"].as_str().unwrap_or(&text);
            json!({"url": input("url"), "code": value["status"], "bytes": result.len(), "result": result})
        }
        "WebSearch" => json!({"query": input("query"), "results": [text]}),
        "TodoWrite" => json!({"oldTodos": [], "newTodos": input("todos")}),
        "ExitPlanMode" => json!({"plan": input("plan"), "isAgent": false}),
        "AskUserQuestion" => {
            let questions = input("questions");
            let answer = |(asked, answer): (&Value, &Value)| {
                let chosen = answer["selected"].as_array().into_iter().flatten().chain([&answer["text"]]);
                let chosen: Vec<_> = chosen.filter_map(Value::as_str).collect();
                (asked["question"].as_str().unwrap_or_default().to_owned(), chosen.join(", "))
            };
            let pairs =
                questions.as_array().into_iter().flatten().zip(value.as_array().into_iter().flatten());
            json!({"answers": pairs.map(answer).collect::<Value>(), "questions": questions})
        }
        "Agent" => json!({
            "status": if value.is_object() && value["ended"].is_null() { "async_launched" } else { "completed" },
            "agentId": value["id"], "agentType": input("subagent_type"), "prompt": input("prompt"),
            "content": [{"type": "text", "text": text}],
        }),
        name if name.starts_with("mcp__") => json!([{"type": "text", "text": text}]),
        _ if value.is_null() => text.into(),
        _ => value.clone(),
    }
}

fn diff(output: &Output) -> &str {
    let detail =
        output.detail.as_ref().filter(|detail| detail["files"].as_array().is_none_or(|all| all.len() < 2));
    detail.and_then(|detail| detail["diff"].as_str()).unwrap_or_default()
}

fn hunks(diff: &str) -> Value {
    let hunk = |text: &str| {
        let (head, body) = text.split_once('\n')?;
        let mut ranges = head.split(' ').filter_map(|range| {
            let range = range.strip_prefix(['-', '+'])?;
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            start.parse::<u64>().ok().zip(count.parse::<u64>().ok())
        });
        let (old, new, lines) = (ranges.next()?, ranges.next()?, body.lines().collect::<Vec<_>>());
        Some(
            json!({"oldStart": old.0, "oldLines": old.1, "newStart": new.0, "newLines": new.1, "lines": lines}),
        )
    };
    format!("\n{diff}").split("\n@@ ").skip(1).filter_map(hunk).collect()
}

/// Replaces all that the model or a program gets. A response of any shape is taken, since the old output may have
/// a secret.
pub fn replace(view: &View, shown: &Value, updated: &Value, output: &mut Output) {
    if shown == updated {
        return;
    }
    let mut new = text_in(updated);
    if new == text_in(shown) && !updated.is_string() {
        // It has changed another field.
        new = updated.to_string();
    }
    let shown_text = match output.value["code"].as_i64().filter(|code| *code != 0 && view.name == "Bash") {
        Some(code) => format!("{}\n[exit code {code}]", new.trim_end()),
        None => new.clone(),
    };
    match output.value.get_mut("output").filter(|_| view.name == "Bash") {
        Some(place) => *place = new.into(),
        None => output.value = new.into(),
    }
    output.content = Some(vec![Block::text(shown_text)]);
}

fn text_in(response: &Value) -> String {
    let joined = |items: Vec<&Value>| {
        items.into_iter().map(text_in).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n")
    };
    match response {
        Value::String(text) => text.clone(),
        Value::Array(items) => joined(items.iter().collect()),
        Value::Object(fields) if fields.contains_key("stdout") => {
            joined(["stdout", "stderr"].iter().filter_map(|key| fields.get(*key)).collect())
        }
        Value::Object(fields) if !fields.contains_key("structuredPatch") => {
            let main = ["text", "file", "content", "result", "results", "filenames"]
                .iter()
                .find_map(|key| fields.get(*key));
            main.map_or_else(|| response.to_string(), text_in)
        }
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
