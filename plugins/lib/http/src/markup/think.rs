//! Reasoning between tags at the start of a reply's text.

use dshd_sdk::api::content::Block;
use serde_json::json;

pub struct Tags {
    pub open: &'static str,
    pub close: &'static str,
    /// Whether chat templates take it back in a message's text.
    goes_back: bool,
}

pub const THINK: &Tags = &ALL[0];

const ALL: &[Tags] = &[
    Tags { open: "<think>", close: "</think>", goes_back: true },
    Tags { open: "<thinking>", close: "</thinking>", goes_back: true },
    Tags { open: "<thought>", close: "</thought>", goes_back: true },
    Tags { open: "<seed:think>", close: "</seed:think>", goes_back: true },
    Tags { open: "<mm:think>", close: "</mm:think>", goes_back: true },
    Tags { open: "[THINK]", close: "[/THINK]", goes_back: true },
    Tags { open: "◁think▷", close: "◁/think▷", goes_back: true },
    Tags { open: "<|channel>thought", close: "<channel|>", goes_back: false },
    Tags { open: "<|channel|>analysis<|message|>", close: "<|end|>", goes_back: false },
];

/// In Harmony, this comes between the reasoning and the answer.
const ANSWER_HEADER: &str = "<|start|>assistant<|channel|>final<|message|>";

/// The fields of a reasoning block's replay data: its opening tag, and whether the model left that out.
const TAG: &str = "textTag";
const OPENED_BY_TEMPLATE: &str = "openedByTemplate";

pub enum Lead {
    Opens(&'static Tags),
    Text,
    Undecided,
}

pub fn lead(text: &str) -> Lead {
    match ALL.iter().find(|tags| text.starts_with(tags.open)) {
        Some(tags) => Lead::Opens(tags),
        None if ALL.iter().any(|tags| tags.open.starts_with(text)) => Lead::Undecided,
        None => Lead::Text,
    }
}

impl Tags {
    /// How much of `text` is surely reasoning, and whether the closing tag follows that.
    pub fn reasoning_in(&self, text: &str) -> (usize, bool) {
        if let Some(at) = text.find(self.close) {
            return (at, true);
        }
        let mut tail = text.len().saturating_sub(self.close.len())..text.len();
        let partial = tail.find(|at| text.get(*at..).is_some_and(|end| self.close.starts_with(end)));
        (partial.unwrap_or(text.len()), false)
    }
}

/// The length of the header that `text` starts with. `None` if it takes more text to tell.
pub fn answer_header(text: &str) -> Option<usize> {
    match text.starts_with(ANSWER_HEADER) {
        true => Some(ANSWER_HEADER.len()),
        false => (!ANSWER_HEADER.starts_with(text)).then_some(0),
    }
}

/// The reasoning, unless it is empty, and the answer. With `may_be_open`, the chat template may have written
/// the opening tag.
pub fn split(text: &str, may_be_open: bool) -> Option<(Option<Block>, &str)> {
    let text = text.trim_start();
    let (tags, (reasoning, answer), was_open) = match lead(text) {
        Lead::Opens(tags) => {
            let rest = &text[tags.open.len()..];
            (tags, rest.split_once(tags.close).unwrap_or((rest, "")), false)
        }
        _ if may_be_open => (THINK, text.split_once(THINK.close).filter(is_end_of_reasoning)?, true),
        _ => return None,
    };
    // The reasoning is not trimmed: frontends expect it to start with what they were sent live.
    let answer = answer.trim_start();
    let replay = Some(json!({ TAG: tags.open, OPENED_BY_TEMPLATE: was_open }));
    let block =
        (!reasoning.trim().is_empty()).then(|| Block::Reasoning { text: reasoning.to_owned(), replay });
    Some((block, &answer[answer_header(answer).unwrap_or(0)..]))
}

/// A closing tag with no opening one counts only on a line of its own, outside a code fence.
fn is_end_of_reasoning((before, after): &(&str, &str)) -> bool {
    (before.is_empty() || before.ends_with('\n'))
        && (after.is_empty() || after.starts_with(['\n', '\r']))
        && !before.contains(THINK.open)
        && ["```", "~~~"].iter().all(|fence| before.matches(fence).count() % 2 == 0)
}

pub fn was_opened_by_template(block: &Block) -> bool {
    matches!(block, Block::Reasoning { replay: Some(replay), .. } if replay[OPENED_BY_TEMPLATE] == true)
}

/// Undoes [`split`], or with `keep` false drops the reasoning. A server that sent it in the text may know no
/// field for it, and some models, such as MiniMax's, do worse without it.
pub fn put_back(content: &mut Vec<Block>, keep: bool) {
    let found = content.iter().enumerate().find_map(|(at, block)| {
        let Block::Reasoning { text, replay: Some(replay) } = block else { return None };
        let Tags { open, close, goes_back } = ALL.iter().find(|tags| replay[TAG] == tags.open)?;
        Some((at, (keep && *goes_back).then(|| format!("{open}{text}{close}\n\n"))))
    });
    let Some((at, tagged)) = found else { return };
    content.remove(at);
    match (tagged, content.get_mut(at)) {
        (Some(tagged), Some(Block::Text { text, .. })) => text.insert_str(0, &tagged),
        (Some(tagged), _) => content.insert(at, Block::text(tagged)),
        (None, _) => {}
    }
}
