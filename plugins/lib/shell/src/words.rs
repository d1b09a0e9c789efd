//! A word of a command, as its program gets it.

use tree_sitter::Node;

/// Stands for a part that is too long to copy, such as a command's output.
const SOME_VALUE: &str = "${_}";
const LONGEST_VARIABLE: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Word {
    /// Without its quotes and escapes. A variable stays as it is written.
    pub text: String,
    /// Where in `text` the first part starts that is known only when the command runs.
    pub unknown_from: Option<usize>,
    /// Whether the shell may replace it with the names of files.
    pub is_glob: bool,
    /// Where the first `{` outside quotes is.
    brace: Option<usize>,
}

impl Word {
    pub fn is_known(&self) -> bool {
        self.unknown_from.is_none()
    }

    pub fn file_name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn known(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub(crate) fn unknown_if(self, is_unknown: bool) -> Self {
        Self { unknown_from: is_unknown.then_some(0), ..self }
    }

    pub(crate) fn mark_unknown(&mut self, from: usize) {
        self.unknown_from = Some(self.unknown_from.map_or(from, |earlier| earlier.min(from)));
    }

    /// Adds a node's text. The grammar nests these kinds only a few levels deep.
    pub(crate) fn push(&mut self, node: Node, source: &str) {
        let text = &source[node.byte_range()];
        match node.kind() {
            "command_name" | "concatenation" | "variable_assignment" | "translated_string" => {
                node.children(&mut node.walk()).for_each(|part| self.push(part, source));
            }
            "raw_string" => self.text += between(text, "'", "'"),
            "ansi_c_string" if !text.contains('\\') => self.text += between(text, "$'", "'"),
            "string" => {
                let mut from = node.start_byte() + text.find('"').map_or(0, |quote| quote + 1);
                for part in node.named_children(&mut node.walk()).filter(|it| it.kind() != "string_content") {
                    // The grammar counts the spaces before an expansion as a part of it.
                    let start = part.end_byte() - source[part.byte_range()].trim_start().len();
                    self.text += &unescape(source.get(from..start).unwrap_or_default(), "$`\"\\");
                    self.push_unknown(&source[start..part.end_byte()]);
                    from = part.end_byte();
                }
                let rest = source.get(from..node.end_byte()).unwrap_or_default();
                self.text += &unescape(between(rest, "", "\""), "$`\"\\");
            }
            // `$"text"` is the text, translated.
            "$" if source[node.end_byte()..].starts_with('"') => {}
            "ansi_c_string" | "regex" => self.push_unknown(text),
            _ if node.child_count() == 0 => self.push_unquoted(text),
            _ => self.push_unknown(text),
        }
    }

    fn push_unknown(&mut self, text: &str) {
        self.mark_unknown(self.text.len());
        let is_variable = text.len() <= LONGEST_VARIABLE && !text.contains(['(', '`']);
        self.text += if is_variable { text } else { SOME_VALUE };
    }

    fn push_unquoted(&mut self, text: &str) {
        let mut chars = text.chars();
        while let Some(char) = chars.next() {
            match char {
                '\\' => {
                    self.text.extend(chars.next().filter(|escaped| *escaped != '\n'));
                    continue;
                }
                '*' | '?' => self.is_glob = true,
                ']' if !self.text.is_empty() => self.is_glob = true,
                '$' | '`' => self.mark_unknown(self.text.len()),
                '{' => _ = self.brace.get_or_insert(self.text.len()),
                // `{a,b}` and `{a..c}` become several words.
                ',' | '.'
                    if let Some(brace) = self.brace
                        && (char == ',' || self.text.ends_with('.')) =>
                {
                    self.mark_unknown(brace);
                }
                _ => {}
            }
            self.text.push(char);
        }
    }
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> &'a str {
    let text = text.strip_prefix(open).unwrap_or(text);
    text.strip_suffix(close).unwrap_or(text)
}

/// Removes the backslash before each of `special`, and joins continued lines.
pub(crate) fn unescape(text: &str, special: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(char) = chars.next() {
        match chars.next_if(|next| char == '\\' && (*next == '\n' || special.contains(*next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(char)),
        }
    }
    plain
}

/// The position of each character that has no backslash before it.
pub(crate) fn unescaped(text: &str) -> impl Iterator<Item = usize> {
    let mut is_escaped = false;
    text.char_indices().filter_map(move |(at, char)| {
        let was_escaped = is_escaped;
        is_escaped = char == '\\' && !was_escaped;
        (!was_escaped).then_some(at)
    })
}
