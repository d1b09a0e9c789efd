//! Decides whether markup is a call or a quote. Only markup that ends the text, and stands by itself, runs.

use dshd_sdk::api::llm::Stop;

use super::{
    Markup,
    parse::{self, Call},
    scan::{BARS, Scan},
};

pub enum Verdict {
    Run(Vec<Call>),
    /// The model is asked again, and told this reason.
    Ask(&'static str),
}

pub const AMONG_TEXT: &str = "it stands among other text";
const BROKEN: &str = "it is incomplete, or its arguments are not valid JSON";
const CUT: &str = "it was cut at the limit of output tokens, so do the work in smaller calls";
const ECHO: &str = "it repeats text from a file, a result or the user";
const EXAMPLE: &str = "it looks like an example";
const TOO_MANY: &str = "it has too many calls";

/// Each attempt to read broken markup, and each search for an echo, may go through all of a text.
const MAX_BROKEN: usize = 16;
const MAX_CALLS: usize = 64;

/// Words that announce an example, in the line before it.
const ANNOUNCEMENTS: &[&str] = &[
    "example",
    "e.g.",
    "for instance",
    "like this",
    "like so",
    "look like",
    "looks like",
    "format is",
    "syntax is",
    "would be",
    "would write",
    "would send",
    "contains:",
    "例如",
    "示例",
];

/// A line that ends with a colon shows what follows it, unless it starts with words of intent such as these.
const INTENTS: &[&str] = &[
    "let me ",
    "let's ",
    "i'll ",
    "i will ",
    "i need to ",
    "i'm going to ",
    "now ",
    "first, i",
    "next, i",
    "我来",
    "让我",
    "我先",
];

/// Words for markup itself. A model that is about to make a call has no reason to use them.
const ABOUT_MARKUP: &[&str] = &["markup", "show you", "written as", "<tool_call>"];

/// Where the markup starts that must not stay in the text, and what becomes of it.
pub fn judge(text: &str, stop: Stop, markup: &Markup) -> Option<(usize, Verdict)> {
    let (mut scan, mut broken) = (Scan::default(), 0);
    // Markup on lines of its own, with text after it.
    let mut among_text = None;
    // A model that was told how to call and how to quote, and writes a likely quote again, means it as one.
    let ask_once = |start, why| (markup.asks == 0).then_some((start, Verdict::Ask(why)));
    while broken < MAX_BROKEN && scan.find(text, &markup.tools, true) {
        let (start, starts_line) = (scan.at, scan.is_at_line_start());
        let (before, rest) = text.split_at(start);
        if let Some(fenced) = rest.strip_prefix("```json") {
            // Some small models write each call as a reply with nothing but this fence.
            let is_all = parse::calls(fenced).is_some_and(|(_, length)| fenced[length..].trim() == "```");
            if is_all {
                return ask_once(start, "it is a block of JSON and no call");
            }
            scan.skip_opener(text);
            continue;
        }
        let is_bare = rest.starts_with(['{', '[']) && !rest.starts_with("[TOOL_CALLS]");
        let stands_alone = starts_line || follows_sentence(before, rest);
        let ask = |why| Some((among_text.unwrap_or(start), Verdict::Ask(why)));
        let Some((calls, length)) = parse::calls(rest) else {
            let is_meant = match is_bare {
                true => before.trim().is_empty() && !rest.contains("\"description\""),
                false => stands_alone,
            };
            if is_meant {
                return ask(if stop == Stop::Length { CUT } else { BROKEN });
            }
            broken += 1;
            scan.skip_opener(text);
            continue;
        };
        let (written, after) = rest.split_at(length);
        // A tool's name alone is data.
        let is_data = is_bare && !["\"arguments\"", "\"parameters\""].iter().any(|key| written.contains(key));
        if is_data || !after.trim_start().is_empty() {
            among_text = among_text.or((starts_line && !is_data).then_some(start));
            scan.skip_to(start + length);
            continue;
        }
        return if stop == Stop::Length {
            ask(CUT)
        } else if among_text.is_some() || broken > 0 {
            ask(AMONG_TEXT)
        } else if calls.len() > MAX_CALLS {
            ask(TOO_MANY)
        } else if markup.sources.have_text(written) {
            ask_once(start, ECHO)
        } else if calls.iter().any(|call| markup.sources.have_call(call)) {
            ask(ECHO)
        } else if is_announced(before) {
            ask(EXAMPLE)
        } else if !stands_alone || (is_bare && !before.trim().is_empty()) {
            ask(AMONG_TEXT)
        } else {
            Some((start, Verdict::Run(calls)))
        };
    }
    let start = among_text?;
    match text[..start].trim().is_empty() && !markup.sources.have_text(text) {
        true => Some((start, Verdict::Ask(AMONG_TEXT))),
        false => ask_once(start, AMONG_TEXT),
    }
}

/// The templates that have special tokens for calls put them right after the text, on the same line.
fn follows_sentence(before: &str, markup: &str) -> bool {
    let is_token = markup.starts_with("[TOOL_CALLS]") || markup[1..].starts_with(BARS);
    is_token && (before.ends_with([':', '：']) || before.trim_end().ends_with(['.', '!', '。', '！']))
}

fn is_announced(before: &str) -> bool {
    let line = before.trim_end().rsplit('\n').next().unwrap_or_default().to_lowercase();
    // In Markdown a block quote goes on to the next blank line.
    let is_in_quote = line.trim_start().starts_with('>') && !before.ends_with("\n\n");
    let sentence = line.rsplit(". ").next().unwrap_or_default().trim_start().replace('’', "'");
    let shows = line.ends_with([':', '：']) && !INTENTS.iter().any(|words| sentence.starts_with(words));
    is_in_quote || shows || ANNOUNCEMENTS.iter().chain(ABOUT_MARKUP).any(|words| has_words(&line, words))
}

/// Not as part of a name, such as `example.py`.
fn has_words(line: &str, words: &str) -> bool {
    let is_apart = |rest: &str| matches!(rest, "" | ".") || rest.starts_with([' ', ':', ',', '：', '，']);
    line.match_indices(words).any(|(at, _)| is_apart(&line[at + words.len()..]))
}
