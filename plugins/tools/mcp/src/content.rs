//! MCP's kinds of content, as the model is shown them.

use dshd_sdk::{
    Cx,
    api::{content::Block, images::PutImage},
};
use serde_json::Value;

/// For the items of a tool's result, or the parts of a resource. Also says whether none is left out.
pub async fn blocks(cx: &Cx, items: &Value) -> (Vec<Block>, bool) {
    let (mut blocks, mut is_whole) = (Vec::new(), true);
    for item in items.as_array().into_iter().flatten() {
        let inner = item.get("resource").unwrap_or(item);
        let is_image = inner["mimeType"].as_str().is_some_and(|kind| kind.starts_with("image/"));
        blocks.push(match inner["data"].as_str().or(inner["blob"].as_str()).filter(|_| is_image) {
            Some(data) => match cx.call(PutImage { data: data.to_owned() }).await {
                Ok(stored) => Block::Image(stored.image),
                Err(error) => {
                    is_whole = false;
                    Block::text(format!("[An image is left out: {error}]"))
                }
            },
            None => {
                is_whole &= inner["text"].is_string() || item["type"] == "resource_link";
                Block::text(text(item))
            }
        });
    }
    (blocks, is_whole)
}

pub fn text(item: &Value) -> String {
    let inner = item.get("resource").unwrap_or(item);
    match inner["text"].as_str() {
        Some(text) => text.to_owned(),
        None if item["type"] == "resource_link" => format!("Resource: {}", link(item)),
        None => {
            format!("[Content of the type {} is left out.]", inner["mimeType"].as_str().unwrap_or("unknown"))
        }
    }
}

/// One line for a resource or a template.
pub fn link(resource: &Value) -> String {
    let parts = ["uri", "uriTemplate", "name", "description"]
        .into_iter()
        .filter_map(|field| resource[field].as_str());
    parts.collect::<Vec<_>>().join(" - ")
}
