//! A skill's body as a template. It is cut into text, commands and placeholders before anything is filled in,
//! so that nothing which is filled in is read as one of those.

use std::collections::HashSet;

use indexmap::IndexMap;

/// Commands in a fenced block of these languages are examples of how to write a skill.
const EXAMPLE_LANGUAGES: [&str; 3] = ["markdown", "md", "yaml"];

#[derive(Debug, PartialEq)]
pub enum Segment<'a> {
    Text(&'a str),
    Command(&'a str),
}

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Variable(&'a str),
    /// The argument at a position.
    Argument(usize),
    AllArguments,
}

/// What the placeholders stand for.
#[derive(Default)]
pub struct Values {
    /// The arguments as they were typed.
    pub typed: String,
    pub words: Vec<String>,
    /// The names of the arguments, by position.
    pub names: Vec<String>,
    pub variables: IndexMap<String, String>,
}

pub fn commands(body: &str) -> impl Iterator<Item = &str> {
    segments(body).into_iter().filter_map(|segment| match segment {
        Segment::Command(command) => Some(command),
        Segment::Text(_) => None,
    })
}

/// A command is `` !`COMMAND` `` after a space or at the start of a line, or a block that opens with ` ```! `.
pub fn segments(body: &str) -> Vec<Segment<'_>> {
    let (mut segments, mut from, mut at) = (Vec::new(), 0, 0);
    // The length of the fence that is open, and whether its block is an example.
    let mut open: Option<(usize, bool)> = None;
    while let Some(next) = body[at..].find('`').map(|found| at + found) {
        let (before, rest) = body.split_at(next);
        let ticks = rest.len() - rest.trim_start_matches('`').len();
        let (after, is_example) = (&rest[ticks..], open.is_some_and(|(_, is_example)| is_example));
        let margin = before.trim_end_matches([' ', '\t']);
        let is_fence = ticks >= 3 && (margin.is_empty() || margin.ends_with('\n'));
        let marked = before.strip_suffix('!').filter(|it| it.is_empty() || it.ends_with(char::is_whitespace));
        let command = match after.strip_prefix('!') {
            _ if is_example => None,
            Some(block) if is_fence => {
                block.split_once(&rest[..ticks]).map(|(command, _)| (next, command, 1))
            }
            _ if ticks == 1 && marked.is_some() => {
                let command = after.split_once('`').map(|(command, _)| command);
                command.filter(|it| !it.contains("\n\n")).map(|command| (next - 1, command, 0))
            }
            _ => None,
        };
        at = next + ticks;
        if let Some((start, command, mark)) = command.filter(|(_, command, _)| !command.trim().is_empty()) {
            segments.extend([Segment::Text(&body[from..start]), Segment::Command(command.trim())]);
            at += mark + command.len() + ticks;
            from = at;
        } else if is_fence {
            let language = after.lines().next().unwrap_or_default().trim();
            open = match open {
                None if language.contains('`') => None,
                None => Some((ticks, EXAMPLE_LANGUAGES.contains(&language))),
                Some((length, _)) if ticks >= length && language.is_empty() => None,
                open => open,
            };
        }
    }
    segments.push(Segment::Text(&body[from..]));
    segments
}

impl Values {
    pub fn new(typed: &str, names: Vec<String>, variables: IndexMap<String, String>) -> Self {
        let words = quoted_words(typed).unwrap_or_else(|| typed.split_whitespace().map(Into::into).collect());
        Self { typed: typed.to_owned(), words, names, variables }
    }

    pub fn pieces<'a>(&'a self, text: &'a str) -> Vec<Piece<'a>> {
        let (mut pieces, mut from) = (Vec::new(), 0);
        for (at, _) in text.match_indices('$') {
            let Some((piece, length)) = (at >= from).then(|| self.placeholder(&text[at + 1..])).flatten()
            else {
                continue;
            };
            let before = &text[from..at];
            let is_escaped = before.ends_with('\\') && !before.ends_with("\\\\");
            match piece {
                Some(Piece::Variable(_)) => {}
                _ if is_escaped => {
                    pieces.push(Piece::Text(&before[..before.len() - 1]));
                    from = at;
                    continue;
                }
                None => continue,
                Some(_) => {}
            }
            pieces.extend([Piece::Text(before)].into_iter().chain(piece));
            from = at + 1 + length;
        }
        pieces.push(Piece::Text(&text[from..]));
        pieces
    }

    /// The placeholder that follows a `$`, and its length. One for a position that has no argument stays as it is.
    fn placeholder<'a>(&'a self, text: &str) -> Option<(Option<Piece<'a>>, usize)> {
        let word =
            |text: &str| text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let position = |digits: &str| {
            let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
            is_number.then(|| digits.parse().ok().filter(|at| *at < self.words.len()).map(Piece::Argument))
        };
        if let Some(inside) = text.strip_prefix('{') {
            let is_it = |name: &str| inside.strip_prefix(name).is_some_and(|rest| rest.starts_with('}'));
            let (name, value) = self.variables.iter().find(|(name, _)| is_it(name))?;
            return Some((Some(Piece::Variable(value)), name.len() + 2));
        }
        if let Some(rest) = text.strip_prefix("ARGUMENTS") {
            let index = rest.strip_prefix('[').map(|rest| rest.split_at(word(rest)));
            let index = index.filter(|(_, rest)| rest.starts_with(']'));
            let one = index.and_then(|(digits, _)| Some((position(digits)?, digits.len() + 2)));
            let (piece, length) = one.unwrap_or((Some(Piece::AllArguments), 0));
            return Some((piece, "ARGUMENTS".len() + length));
        }
        if let Some(piece) = position(&text[..word(text)]) {
            return Some((piece, word(text)));
        }
        let is_it = |name: &str| !name.is_empty() && text.strip_prefix(name).is_some_and(|it| word(it) == 0);
        let named = self.names.iter().enumerate().filter(|(_, name)| is_it(name));
        named.max_by_key(|(_, name)| name.len()).map(|(at, name)| (Some(Piece::Argument(at)), name.len()))
    }

    pub fn value<'a>(&'a self, piece: &Piece<'a>) -> &'a str {
        match *piece {
            Piece::Text(text) | Piece::Variable(text) => text,
            Piece::Argument(at) => self.words.get(at).map_or("", String::as_str),
            Piece::AllArguments => &self.typed,
        }
    }

    pub fn fill(&self, text: &str) -> String {
        self.pieces(text).iter().map(|piece| self.value(piece)).collect()
    }

    /// Whether each argument has a placeholder in the text.
    pub fn are_all_in(&self, text: &str) -> bool {
        let mut unused: HashSet<usize> = (0..self.words.len()).collect();
        for piece in self.pieces(text) {
            match piece {
                Piece::AllArguments => unused.clear(),
                Piece::Argument(at) => _ = unused.remove(&at),
                _ => {}
            }
        }
        unused.is_empty()
    }
}

/// As a shell splits them, but a quote inside a word, as in "don't", is a letter. `None` if a quote is left open.
fn quoted_words(typed: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut letters = typed.chars().peekable();
    while let Some(letter) = letters.next() {
        match (letter, quote) {
            ('\\', None | Some('"')) => {
                let escaped = letters
                    .next_if(|next| "\"\\".contains(*next) || (quote.is_none() && "' ".contains(*next)));
                word.get_or_insert_default().push(escaped.unwrap_or('\\'));
            }
            (_, Some(open)) if letter == open => quote = None,
            ('"' | '\'', None) if word.as_ref().is_none_or(|word| word.ends_with('=')) => {
                word.get_or_insert_default();
                quote = Some(letter);
            }
            (_, None) if letter.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_in_one_pass() {
        for (text, typed, expected) in [
            ("<$ARGUMENTS>", r#""a b"  c"#, r#"<"a b"  c>"#),
            ("$0|$ARGUMENTS[1]|$2|$ARGUMENTS[2]", r#""a b" c"#, "a b|c|$2|$ARGUMENTS[2]"),
            ("$from-$to-$to-do|$total", "x y", "x-y-|$total"),
            ("$0 $1 $10 $1st", r#"'a "b' --m="c d""#, r#"a "b --m=c d $10 $1st"#),
            ("$0|$1|$2", r"don't a\ b C:\x", r"don't|a b|C:\x"),
            ("$0|$1", r#""open end"#, r#""open|end"#),
            (r"\$0.50 \$ARGUMENTS \$from \$9 \$x \\$0", "a", r"$0.50 $ARGUMENTS $from $9 \$x \\a"),
            (r"${DIR} \${DIR} ${OTHER} $DIR", "", r"/$0 \/$0 ${OTHER} $DIR"),
            ("$0 $1 $ARGUMENTS", "$1 ${DIR}", "$1 ${DIR} $1 ${DIR}"),
            ("$ARGUMENTS[x] é$0é $", "ü", "ü[x] éüé $"),
        ] {
            let names = ["from", "to", "to-do"].map(String::from).into();
            let values = Values::new(typed, names, [("DIR".to_owned(), "/$0".to_owned())].into());
            assert_eq!(values.fill(text), expected, "{text} with {typed}");
        }
    }

    #[test]
    fn a_command_stands_after_a_space_or_in_a_marked_block_and_not_in_an_example() {
        for (body, expected) in [
            ("!`a` and\t!`b c`.", "<a> and\t<b c>."),
            ("KEY=!`a` `!` and `b` !`` !`open", "KEY=!`a` `!` and `b` !`` !`open"),
            ("x\n  ```!\na `b`\nc\n```\ny !`d`", "x\n  <a `b`\nc>\ny <d>"),
            ("```\n!`a`\n```", "```\n<a>\n```"),
            ("```markdown\n!`a`\n```\n!`b`", "```markdown\n!`a`\n```\n<b>"),
            ("````md\n```!\na\n```\n!`b`\n````\n!`c`", "````md\n```!\na\n```\n!`b`\n````\n<c>"),
            ("Wow !`a\n\nb`", "Wow !`a\n\nb`"),
        ] {
            let show = |segment| match segment {
                Segment::Text(text) => str::to_owned(text),
                Segment::Command(command) => format!("<{command}>"),
            };
            assert_eq!(segments(body).into_iter().map(show).collect::<String>(), expected);
        }
    }
}
