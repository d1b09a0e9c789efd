//! Lists that people write in one line.

use serde::{Deserialize, Serialize};

/// A YAML list, or items with commas between them. A comma inside brackets or quotes is part of its item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct List(pub Vec<String>);

impl List {
    /// The items, split also at spaces outside brackets, as in `Read Bash(git add:*)`.
    pub fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(|item| split(item, char::is_whitespace)).collect()
    }
}

pub fn items(text: &str) -> Vec<String> {
    split(text, |letter| letter == ',')
}

fn split(text: &str, is_separator: fn(char) -> bool) -> Vec<String> {
    let (mut depth, mut quote, mut at_start) = (0_usize, None, true);
    let ends_item = |letter: char| {
        match letter {
            _ if quote.is_some() => quote = quote.filter(|quote| *quote != letter),
            '"' | '\'' if at_start => quote = Some(letter),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let ends = depth == 0 && quote.is_none() && is_separator(letter);
        at_start = ends || (at_start && letter.is_whitespace());
        ends
    };
    text.split(ends_item).map(|item| unquoted(item.trim())).filter(|item| !item.is_empty()).collect()
}

fn unquoted(item: &str) -> String {
    let inside = |quote: char| item.strip_prefix(quote)?.strip_suffix(quote);
    match (inside('"'), inside('\'')) {
        (Some(text), _) => serde_json::from_str(item).unwrap_or_else(|_| text.to_owned()),
        (_, Some(text)) => text.replace("''", "'"),
        _ => item.to_owned(),
    }
}
