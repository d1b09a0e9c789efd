//! MCP's kinds of content, as the model is shown them.

use base64::{Engine, prelude::BASE64_STANDARD};
use dshd_sdk::{
    Cx,
    api::{content::Block, images::PutImage},
};
use serde_json::Value;

/// For the items of a tool's result, or the parts of a resource. Also says whether none is left out.
pub async fn blocks(cx: &Cx, content: &Value) -> (Vec<Block>, bool) {
    let (mut blocks, mut is_whole) = (Vec::new(), true);
    for item in items(content) {
        let inner = item.get("resource").unwrap_or(item);
        let is_image = item["type"] == "image"
            || inner["mimeType"]
                .as_str()
                .is_some_and(|kind| kind.starts_with("image/") && !kind.contains("svg"));
        let (text, has_all) = match encoded(inner).filter(|_| is_image) {
            Some(data) => match cx.call(PutImage { data: data.to_owned() }).await {
                Ok(stored) => {
                    blocks.extend(address(item).map(Block::text));
                    blocks.push(Block::Image(stored.image));
                    continue;
                }
                Err(error) => (format!("[An image is left out: {error}]"), false),
            },
            None => text(item),
        };
        is_whole &= has_all;
        blocks.push(Block::text(text));
    }
    (blocks, is_whole)
}

/// Some servers give one item in the place of a list.
pub fn items(content: &Value) -> &[Value] {
    match content {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// Also says whether the text has all of the item.
pub fn text(item: &Value) -> (String, bool) {
    let inner = item.get("resource").unwrap_or(item);
    let (text, has_all) = match (inner.as_str().or(inner["text"].as_str()), encoded(inner)) {
        (Some(text), _) => (text.to_owned(), true),
        _ if item["type"] == "resource_link" => (format!("Resource: {}", link(item)), true),
        (_, Some(data)) => match decoded(data).filter(|_| item["type"] != "audio") {
            Some(text) => (text, true),
            None => {
                let kind = inner["mimeType"].as_str().unwrap_or("unknown");
                (format!("[Content of the type {kind} is left out.]"), false)
            }
        },
        _ => (format!("[A block that is no valid content, as the server sent it:] {item}"), true),
    };
    (address(item).map(|address| address + "\n").unwrap_or_default() + &text, has_all)
}

fn encoded(item: &Value) -> Option<&str> {
    item["data"].as_str().or(item["blob"].as_str())
}

/// Servers also send text as a blob.
fn decoded(data: &str) -> Option<String> {
    let text = String::from_utf8(BASE64_STANDARD.decode(data).ok()?).ok()?;
    (!text.contains(|c: char| c.is_control() && !c.is_whitespace())).then_some(text)
}

/// The line above an embedded resource.
fn address(item: &Value) -> Option<String> {
    item["resource"]["uri"].as_str().map(|uri| format!("Resource {uri}:"))
}

/// One line for a resource or a template.
pub fn link(resource: &Value) -> String {
    let fields = ["uri", "uriTemplate", "name", "title", "description", "mimeType"];
    let texts = fields.into_iter().filter_map(|field| resource[field].as_str().map(str::to_owned));
    let parts: Vec<_> = texts.chain(resource["size"].as_u64().map(|size| format!("{size} bytes"))).collect();
    if parts.is_empty() { format!("[No valid resource:] {resource}") } else { parts.join(" - ") }
}

/// Whether a result's content already has its `structuredContent`, so that the model need not get it twice.
pub fn has_data(content: &Value, data: &Value) -> bool {
    let texts: Vec<&str> = items(content).iter().filter_map(|item| item["text"].as_str()).collect();
    let says = |text: &str, data: &Value| {
        data.as_str() == Some(text)
            || serde_json::from_str(text).is_ok_and(|said: Value| is_same(&said, data))
    };
    let has = |data: &Value| {
        // Python's SDK gives a list as one block for each item.
        let is_spread = |list: &Vec<Value>| {
            !list.is_empty()
                && list.len() == texts.len()
                && texts.iter().zip(list).all(|(text, it)| says(text, it))
        };
        (data == content && !items(content).is_empty())
            || texts.iter().any(|text| says(text, data))
            || data.as_array().is_some_and(is_spread)
    };
    // SDKs put a value that is no object under one of these keys.
    let only = data.as_object().filter(|fields| fields.len() == 1);
    let wrapped = only.and_then(|fields| fields.get("result").or(fields.get("content")));
    let is_quoted = |written: String| data.is_object() && texts.iter().any(|text| text.contains(&written));
    has(data) || wrapped.is_some_and(has) || is_quoted(data.to_string()) || is_quoted(format!("{data:#}"))
}

/// One side may write 1 where the other has 1.0.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_is_added_unless_the_text_has_all_of_it() {
        let cases: [(&[&str], Value, bool); 9] = [
            (&["2 rows"], json!({"rows": ["a", "b"]}), false),
            (&["2"], json!({"rows": 2}), false),
            (&[r#"{"a": 1}"#], json!({"a": 1, "b": 2}), false),
            (&[], json!({"result": []}), false),
            (&["Found:", "{\"b\": 2.0,\n \"a\": 1}"], json!({"a": 1, "b": 2}), true),
            (&[r#"Found: {"a":1}."#], json!({"a": 1}), true),
            (&["hello"], json!({"result": "hello"}), true),
            (&["a", "2"], json!({"result": ["a", 2]}), true),
            (&["[1, 2]"], json!([1, 2]), true),
        ];
        for (texts, data, expected) in cases {
            let content = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
            assert_eq!(has_data(&content, &data), expected, "{texts:?}");
        }
    }

    #[test]
    fn each_kind_of_block_is_shown_or_named() {
        for (item, expected, has_all) in [
            (json!("bare"), "bare", true),
            (json!({"type": "resource", "resource": {"uri": "a:b", "text": "c"}}), "Resource a:b:\nc", true),
            (
                json!({"type": "resource", "resource": {"uri": "a:b", "blob": "aGk="}}),
                "Resource a:b:\nhi",
                true,
            ),
            (json!({"type": "resource_link", "uri": "a:b", "size": 2}), "Resource: a:b - 2 bytes", true),
            (json!({"blob": "AA==", "mimeType": "x/y"}), "[Content of the type x/y is left out.]", false),
            (
                json!({"text": 7}),
                r#"[A block that is no valid content, as the server sent it:] {"text":7}"#,
                true,
            ),
        ] {
            assert_eq!(text(&item), (expected.to_owned(), has_all), "{item}");
        }
    }
}
