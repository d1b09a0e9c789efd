//! Where tree-sitter-bash reads a text otherwise than bash does, and reports no error.

use tree_sitter::Node;

use crate::{
    syntax::{children, part},
    words::unescaped,
};

/// A text that runs the same commands, without two common forms that the grammar gets wrong.
pub fn respell(source: &str) -> String {
    // It takes a redirection or a pipe after a heredoc's delimiter, but not both.
    let without_redirect = |line: &str| match line.split_once("<<") {
        Some((before, after)) => format!("{before}<<{}", after.replacen(" 2>&1 |", " |", 1)),
        None => line.to_owned(),
    };
    indent_backslashes(&source.split_inclusive('\n').map(without_redirect).collect::<String>())
}

/// The grammar joins a line that starts with a backslash to the one before. A space keeps them apart.
fn indent_backslashes(source: &str) -> String {
    let (mut indented, mut from) = (String::new(), 0);
    for newline in unescaped(source).filter(|at| source[*at..].starts_with("\n\\")) {
        indented += &source[from..=newline];
        indented.push(' ');
        from = newline + 1;
    }
    indented + &source[from..]
}

/// Whether bash may end the node at another place, and run a part of it as a command.
pub fn is_misread(node: Node, source: &str) -> bool {
    let text = &source[node.byte_range()];
    match node.kind() {
        "comment" => !starts_word(&source[..node.start_byte()]),
        "ansi_c_string" => {
            unescaped(text).filter(|at| text[*at..].starts_with('\'')).nth(1) != text.len().checked_sub(1)
        }
        "heredoc_redirect" => heredoc_ends_right(node, source) != Some(true),
        "test_command" => text.starts_with("[ ") && has_separator(node, source),
        // What follows `==` is a pattern to the grammar, also outside `[[ ]]`.
        "command" => children(node)
            .iter()
            .any(|it| it.kind() == "regex" && source[it.byte_range()].contains([';', '&', '|', '\n', ' '])),
        _ => false,
    }
}

/// Whether bash would start a word after this text. Only there does `#` start a comment.
fn starts_word(before: &str) -> bool {
    let mut before = before.trim_end_matches("\\\n").chars().rev();
    before.next().is_none_or(|last| " \t\n;&|(".contains(last) && before.next() != Some('\\'))
}

/// To bash, the end is the first line that has the delimiter and nothing else.
fn heredoc_ends_right(node: Node, source: &str) -> Option<bool> {
    let delimiter = part(node, "heredoc_start", source)?.replace(['\'', '"', '\\'], "");
    let end = children(node).pop().filter(|last| last.kind() == "heredoc_end")?;
    let indent: &[char] = if part(node, "<<-", source).is_some() { &['\t'] } else { &[] };
    Some(
        !delimiter.contains([';', '&', '|', '<', '>', '(', ')'])
            && source[end.byte_range()] == delimiter
            && source[..end.start_byte()].trim_end_matches(indent).ends_with('\n')
            && source[end.end_byte()..].chars().next().is_none_or(|next| next == '\n'),
    )
}

/// `[` is an ordinary command, so an operator or a newline ends it.
fn has_separator(test: Node, source: &str) -> bool {
    let mut pending = vec![test];
    while let Some(node) = pending.pop() {
        let parts = children(node);
        let has_newline = |pair: &[Node]| {
            source[pair[0].end_byte()..pair[1].start_byte()].replace("\\\n", "").contains('\n')
        };
        if parts.iter().any(|it| matches!(it.kind(), "&&" | "||" | "|" | "&"))
            || parts.windows(2).any(has_newline)
        {
            return true;
        }
        pending.extend(parts.into_iter().filter(|it| it.kind().ends_with("_expression")));
    }
    false
}
