//! Tells emphasis from code that only looks like it, such as `__init__.py` or `a*b*c`.

use std::ops::Range;

use pulldown_cmark::Tag;

/// The marks on each side of an emphasis, if the writer meant them as text.
pub fn written_marks<'a>(tag: &Tag, source: &'a str, range: Range<usize>) -> Option<&'a str> {
    let whole = source.get(range.clone())?;
    let length = if *tag == Tag::Strong || whole.starts_with("~~") { 2 } else { 1 };
    let (marks, inner) = (whole.get(..length)?, whole.get(length..whole.len().checked_sub(length)?)?);
    let (before, after) = (&source[..range.start], &source[range.end..]);

    let is_word = |c: char| c.is_ascii_alphanumeric();
    let is_name = inner.chars().all(|c| is_word(c) || c == '_');
    let is_glued = before.ends_with(is_word) || before.ends_with([')', ']']);
    let in_path =
        before.ends_with(['/', '.']) || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_word));
    let is_text = match marks {
        "__" => is_name || in_path,
        "_" => in_path || (is_name && inner.contains('_')),
        "*" => {
            let is_pattern = before.ends_with(['/', '.', '_', '-', '=']) || inner.starts_with(['.', '/']);
            is_pattern || (inner.is_ascii() && (is_glued || after.starts_with(is_word)))
        }
        "**" => {
            let is_power = is_glued && inner.is_ascii() && after.starts_with(is_word);
            is_power || (inner.starts_with('/') && inner.ends_with('/') && after.starts_with('/'))
        }
        _ => marks == "~",
    };
    is_text.then_some(marks)
}
