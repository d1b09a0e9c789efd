//! The text of `/context`. Numbers come first in a row, so that they line up whatever the names are.

use dshd_sdk::api::insight::{ContextItem, ContextKind, ContextPart, ContextUse};

use crate::text::{clipped, count, percent};

const BAR_COLUMNS: u64 = 36;
const NAME_COLUMNS: usize = 30;

/// How many of a part's items are named, and how many of the largest of all.
const ITEMS: usize = 4;
const LARGEST: usize = 5;

/// `all` names every item.
pub fn show(used: &ContextUse, all: bool) -> String {
    let ContextUse { model, window, tokens, compacts_at, parts, largest, .. } = used;
    let mut lines = Vec::from_iter(model.clone());
    match *window {
        Some(window) => {
            lines.push(format!(
                "{} of {} tokens ({})",
                count(*tokens),
                count(window),
                percent(*tokens, window)
            ));
            let filled = tokens.saturating_mul(BAR_COLUMNS).div_ceil(window.max(1)).min(BAR_COLUMNS);
            lines.push("█".repeat(filled as usize) + &"░".repeat((BAR_COLUMNS - filled) as usize));
        }
        None => lines.push(format!("{} tokens", count(*tokens))),
    }
    lines.push(String::new());
    let row = |size: u64, name: &str| {
        format!("{:>6}  {name} {}", count(size), percent(size, window.unwrap_or(*tokens)))
    };
    let mut is_abridged = false;
    for ContextPart { kind, tokens, items } in parts {
        lines.push(row(*tokens, heading(*kind)));
        // Each file and server is one that the user can take out. One more item is as short as a row for the rest.
        let is_whole =
            all || matches!(kind, ContextKind::Instructions | ContextKind::Mcp) || items.len() <= ITEMS + 1;
        let (named, rest) = items.split_at(if is_whole { items.len() } else { ITEMS });
        lines.extend(named.iter().map(|item| item_row(item, "  ")));
        if !rest.is_empty() {
            lines.push(format!(
                "{:>6}    {} more",
                count(rest.iter().map(|item| item.tokens).sum()),
                rest.len()
            ));
            is_abridged = true;
        }
    }
    lines.extend(window.map(|window| row(window.saturating_sub(*tokens), "Free")));
    lines.push("\nLargest".to_owned());
    lines.extend(largest.iter().take(if all { usize::MAX } else { LARGEST }).map(|item| item_row(item, "")));
    lines.push(String::new());
    lines.push(match (window, *compacts_at) {
        (None, _) => {
            "The window's size is not known, so compaction comes only when the server refuses a request. \
            Set `context_window` for the model."
                .to_owned()
        }
        (_, None) => "No automatic compaction is set up.".to_owned(),
        (_, Some(at)) if at <= *tokens => format!("Compaction is due: it comes at {}.", count(at)),
        (_, Some(at)) => format!("Compaction at {}, in {} more.", count(at), count(at - tokens)),
    });
    lines.push(certainty(used));
    lines.extend(is_abridged.then(|| "/context all names every item.".to_owned()));
    lines.join("\n")
}

fn item_row(item: &ContextItem, indent: &str) -> String {
    format!("{:>6}  {indent}{}", count(item.tokens), clipped(&item.name, NAME_COLUMNS - indent.len()))
}

fn certainty(ContextUse { tokens, counted, doubted, .. }: &ContextUse) -> String {
    match (*counted, *doubted) {
        (Some(counted), _) if counted == *tokens => {
            "The total is the provider's count.\nThe parts are estimates.".to_owned()
        }
        (Some(counted), _) => {
            format!("The provider counted {}.\nThe rest and the parts are estimates.", count(counted))
        }
        (None, Some(low)) => {
            format!(
                "All sizes are estimates. The provider counted {}, which is too few for this text.",
                count(low)
            )
        }
        (None, None) => "All sizes are estimates, until the provider has counted.".to_owned(),
    }
}

fn heading(kind: ContextKind) -> &'static str {
    match kind {
        ContextKind::Prompt => "System prompt",
        ContextKind::Instructions => "Instructions files",
        ContextKind::Skills => "List of skills",
        ContextKind::Tools => "Tools",
        ContextKind::Mcp => "MCP servers",
        ContextKind::Summary => "Summary",
        ContextKind::User => "Your messages",
        ContextKind::Replies => "Replies",
        ContextKind::Reasoning => "Reasoning",
        ContextKind::Calls => "Tool calls",
        ContextKind::Results => "Tool results",
        ContextKind::Images => "Images",
        ContextKind::Other => "Notes from plugins",
    }
}
