//! From a page to Markdown.

use dshd_sdk::Result;
use htmd::{Element, HtmlToMarkdown, element_handler::Handlers, node::Node};
use url::Url;

/// What a reader does not see, or would skip.
const SKIPPED: [&str; 8] = ["head", "script", "style", "noscript", "template", "svg", "iframe", "nav"];

/// Links become whole URLs, so that they can be fetched as they stand.
pub fn of_html(html: &str, base: Url, max_depth: usize) -> Result<String> {
    let link = move |handlers: &dyn Handlers, element: &Element| {
        let (text, target, mark) = match element.tag {
            "img" => (element.node.attr("alt")?.to_string(), element.node.attr("src"), "!"),
            _ => {
                (handlers.walk_children_content(element.node, element.context), element.node.attr("href"), "")
            }
        };
        let target =
            target.filter(|target| !target.starts_with('#')).and_then(|target| base.join(&target).ok());
        let is_plain = element.context.literal || text.trim().is_empty();
        Some(
            match target.filter(|target| !is_plain && matches!(target.scheme(), "http" | "https" | "mailto"))
            {
                Some(target) => {
                    text.replacen(text.trim(), &format!("{mark}[{}]({target})", text.trim()), 1).into()
                }
                None => text.into(),
            },
        )
    };
    let converter =
        HtmlToMarkdown::builder().skip_tags(SKIPPED.into()).add_handler(vec!["a", "img"], link).build();
    let tree = converter.html_to_tree(html)?;
    // The converter recurses, and would run out of stack.
    if visible(tree.root()).any(|(_, depth)| depth > max_depth) {
        let texts = visible(tree.root()).filter_map(|(node, _)| Some(node.text()?.to_string()));
        return Ok(texts.collect::<Vec<_>>().join(" "));
    }
    let title = tree.root().find(|node| node.tag_name() == Some("title"));
    let title = title.and_then(|title| Some(format!("Title: {}\n\n", title.first_child()?.text()?.trim())));
    Ok(title.unwrap_or_default() + &converter.convert(&tree)?)
}

/// The nodes that are not skipped, in order, with their depths.
fn visible(root: Node<'_>) -> impl Iterator<Item = (Node<'_>, usize)> {
    let mut stack = vec![(root, 0)];
    std::iter::from_fn(move || {
        let (node, depth) = stack.pop()?;
        let children = std::iter::successors(node.last_child(), Node::prev_sibling);
        let shown = children.filter(|child| child.tag_name().is_none_or(|tag| !SKIPPED.contains(&tag)));
        stack.extend(shown.map(|child| (child, depth + 1)));
        Some((node, depth))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_page_keeps_what_a_reader_sees_with_whole_links() {
        let deep = "<span>".repeat(5000) + "bottom<script>run()</script>";
        for (html, expected) in [
            ("<title> A &amp; B </title><style>p { color: red }</style><p>Text", "Title: A & B\n\nText"),
            ("<nav>Menu</nav><h1>Guide</h1><script>run()</script>", "# Guide"),
            ("<a href='../next?a=1'>the <b>next</b></a>", "[the **next**](https://a.example/docs/next?a=1)"),
            ("<a href='#top'>top</a>.<img src='data:image/png;base64,AA' alt='Dot'>", "top.Dot"),
            ("<pre><code>let a = 1;</code></pre>", "```\nlet a = 1;\n```"),
            (&deep, "bottom"),
        ] {
            let base = "https://a.example/docs/a/".parse().unwrap();
            assert_eq!(super::of_html(html, base, 200).unwrap(), expected);
        }
    }
}
