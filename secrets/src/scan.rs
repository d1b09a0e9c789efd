//! Reading the keys and strings of TOML or JSON without parsing it. A file with a syntax error still
//! holds its secrets.

use crate::key_of_item;

const MARKS: &str = "=:.,{}[]";

#[derive(PartialEq)]
enum Token<'a> {
    Quoted(&'a str),
    Bare(&'a str),
    Mark(char),
}

/// Calls `visit` with each string, after the key of its table and its own key.
pub fn settings(text: &str, mut visit: impl FnMut(&str, &str, &str)) {
    // For each open `{`, the key that it is the value of.
    let mut open: Vec<&str> = Vec::new();
    let (mut table, mut key, mut dotted, mut previous) = ("", "", None, None);
    for line in text.lines() {
        let tokens = tokens(line);
        let is_header = tokens.first() == Some(&Token::Mark('[')) && !tokens.contains(&Token::Mark(','));
        for (at, token) in tokens.iter().enumerate() {
            match (token, tokens.get(at + 1)) {
                (Token::Mark('{'), _) => open.push(key),
                (Token::Mark('}'), _) => key = open.pop().unwrap_or_default(),
                (Token::Mark(_), _) => {}
                (Token::Quoted(word) | Token::Bare(word), next) => match next {
                    Some(Token::Mark('.')) => dotted = Some(*word),
                    Some(Token::Mark(']')) if is_header => (open, dotted) = (vec![*word], None),
                    Some(Token::Mark('=' | ':')) => {
                        table = dotted.take().or(open.last().copied()).unwrap_or_default();
                        (key, previous) = (word, None);
                    }
                    // Without its quotes, the name of a variable is still plain to see.
                    _ if matches!(token, Token::Quoted(_))
                        || (key.ends_with("_env") && previous.is_none()) =>
                    {
                        visit(table, key_of_item(key, previous.replace(word)), word);
                    }
                    _ => dotted = None,
                },
            }
        }
    }
}

/// Up to a comment. A string ends with its line, so a missing quote spoils no other line.
fn tokens(mut line: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    loop {
        line = line.trim_start();
        let length = match line.chars().next() {
            None | Some('#') => return tokens,
            Some('/') if line.starts_with("//") => return tokens,
            Some(quote @ ('"' | '\'')) => {
                let mut is_escaped = false;
                let closes = |c: char| {
                    let was_escaped = is_escaped;
                    is_escaped = !was_escaped && c == '\\' && quote == '"';
                    !was_escaped && c == quote
                };
                let end = line[1..].find(closes).map_or(line.len(), |at| at + 1);
                tokens.push(Token::Quoted(&line[1..end]));
                line.len().min(end + 1)
            }
            Some(mark) if MARKS.contains(mark) => {
                tokens.push(Token::Mark(mark));
                1
            }
            Some(_) => {
                let end = line.find(|c: char| c.is_whitespace() || MARKS.contains(c)).unwrap_or(line.len());
                tokens.push(Token::Bare(&line[..end]));
                end
            }
        };
        line = &line[length..];
    }
}
