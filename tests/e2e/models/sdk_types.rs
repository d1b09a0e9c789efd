//! Our requests, checked by the TypeScript compiler against the types of the vendors' own SDKs.
//! `tests/vendor-sdks/install` installs them.

use std::{env, os::unix::fs::symlink, path::PathBuf};

use super::{
    dialects::Vendor,
    histories::{Action, Scene},
    *,
};

const TYPES: &str = r#"
import type { MessageCreateParamsStreaming as Messages } from "@anthropic-ai/sdk/resources/messages";
import type { ChatCompletionStreamRequest$Outbound } from "@mistralai/mistralai/models/components/chatcompletionstreamrequest.js";
import type { ChatRequest$Outbound as OpenRouter } from "@openrouter/sdk/models/chatrequest.js";
import type { ChatCompletionCreateParamsStreaming as Chat } from "openai/resources/chat/completions";
import type { ResponseCreateParamsStreaming as Responses } from "openai/resources/responses/responses";

// Mistral's type is that of its SDK's output, in which two fields always have their defaults filled in.
type Unfilled<T> = T extends (infer E)[] ? Unfilled<E>[]
  : T extends object ? { [K in keyof T as Exclude<K, "prefix" | "index">]: Unfilled<T[K]> } : T;
type Mistral = Unfilled<ChatCompletionStreamRequest$Outbound>;
"#;

/// A vendor, the type of its requests, and the fields that it has added to that type.
const CHECKS: [(&str, &str, &[&str]); 9] = [
    ("plain", "Chat", &["reasoning_content"]),
    ("deepseek", "Chat", &["thinking", "reasoning_content"]),
    ("gemini", "Chat", &["extra_content"]),
    ("groq", "Chat", &["reasoning"]),
    ("minimax", "Chat", &["thinking", "reasoning_split", "reasoning_details"]),
    ("mistral", "Mistral", &[]),
    ("openrouter", "OpenRouter", &[]),
    ("anthropic", "Messages", &[]),
    ("openai", "Responses", &[]),
];

fn remove(value: &mut Value, fields: &[&str]) {
    match value {
        Value::Object(object) => {
            object.retain(|name, _| !fields.contains(&name.as_str()));
            object.values_mut().for_each(|inner| remove(inner, fields));
        }
        Value::Array(items) => items.iter_mut().for_each(|inner| remove(inner, fields)),
        _ => {}
    }
}

/// In OpenAI's types, an assistant's message with no id has a string as its content. Some builds of
/// llama.cpp refuse that, so we send parts, as for a message that has an id.
fn give_messages_ids(body: &mut Value) {
    for item in body.get_mut("input").and_then(Value::as_array_mut).into_iter().flatten() {
        if item["role"] == "assistant" && item.get("id").is_none() {
            (item["id"], item["status"]) = (json!("msg"), json!("completed"));
        }
    }
}

#[test]
fn requests_pass_the_types_of_the_vendors_sdks() {
    let cache =
        env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let modules = cache.join("dshd-vendor-sdks/node_modules");
    assert!(modules.exists(), "run tests/vendor-sdks/install");

    let mut scene = Scene::new();
    scene.play(Vendor::named("plain"), Action::Images);
    let mut source = TYPES.to_owned();
    for (name, kind, extensions) in CHECKS {
        scene.play(Vendor::named(name), Action::Calls);
        let mut body = scene.ask(Vendor::named(name)).body;
        remove(&mut body, extensions);
        give_messages_ids(&mut body);
        source += &format!("export const {name} = {body:#} satisfies {kind};\n");

        // The check would notice a field that the type does not have.
        let history = if kind == "Responses" { "input" } else { "messages" };
        body[history][1]["unheard_of"] = json!(true);
        source += &format!("// @ts-expect-error\nexport const wrong_{name} = {body} satisfies {kind};\n");
    }
    let dshd = &scene.dshd;
    dshd.write("bodies.mts", &source);
    symlink(modules, dshd.work.join("node_modules")).unwrap();
    let mut tsc = dshd.program(format!("{REPOSITORY}/node_modules/.bin/tsc"));
    tsc.args(["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "bodies.mts"]);
    let checked = tsc.output().unwrap();
    assert!(
        checked.status.success(),
        "{}",
        String::from_utf8_lossy(&[checked.stdout, checked.stderr].concat())
    );
}
