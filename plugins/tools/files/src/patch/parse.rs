//! Reading a patch in the format of OpenAI's Codex.

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

/// What a patch does to one file.
#[derive(Debug, PartialEq)]
pub struct Section<'a> {
    pub path: &'a str,
    pub action: Action<'a>,
}

#[derive(Debug, PartialEq)]
pub enum Action<'a> {
    /// With `replaces`, the patch has deleted the file first.
    Add {
        content: String,
        replaces: bool,
    },
    Delete,
    Update {
        to: Option<&'a str>,
        hunks: Vec<Hunk<'a>>,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk<'a> {
    /// Lines that come before it in the file, such as those that start its class and its function.
    pub anchors: Vec<&'a str>,
    /// Each with its mark: a space, `-` or `+`.
    pub lines: Vec<(char, &'a str)>,
    pub ends_file: bool,
    /// It is the first of its section. Any other is looked for after the one before it.
    pub is_first: bool,
}

/// Every path that the sections name.
pub fn paths<'a>(sections: &[Section<'a>]) -> Vec<&'a str> {
    let target = |section: &Section<'a>| match section.action {
        Action::Update { to, .. } => to,
        _ => None,
    };
    sections.iter().flat_map(|section| [Some(section.path), target(section)]).flatten().collect()
}

pub fn parse(patch: &str) -> Result<Vec<Section<'_>>, String> {
    let lines: Vec<&str> = patch.lines().collect();
    // A shell's here-document or a code fence may be around it.
    let begin = lines
        .iter()
        .position(|line| line.trim() == BEGIN)
        .ok_or(format!("a patch starts with the line `{BEGIN}`"))?;
    let end = lines.iter().rposition(|line| line.trim() == END).filter(|end| *end > begin);
    let end = end.ok_or(format!("a patch ends with the line `{END}`"))?;
    if let Some(line) = lines[..begin].iter().chain(&lines[end + 1..]).find(|line| line.starts_with("*** ")) {
        return Err(format!("`{line}` is outside the patch"));
    }
    let (mut sections, mut blanks) = (Vec::new(), 0);
    for (line, number) in lines[..end].iter().zip(1..).skip(begin + 1) {
        // An empty line is a line of the file that has lost its mark, unless it only sets parts of the patch apart.
        if line.is_empty() {
            blanks += 1;
            continue;
        }
        let blanks = std::mem::take(&mut blanks);
        let blanks = if line.starts_with("***") || line.starts_with("@@") { 0 } else { blanks };
        let taken =
            std::iter::repeat_n("", blanks).chain([*line]).try_for_each(|line| take(&mut sections, line));
        taken.map_err(|why| {
            format!("line {number} of the patch, `{}`: {why}", crate::nearest::clipped(line))
        })?;
    }
    for Section { path, action } in &mut sections {
        if let Action::Update { to, hunks } = action {
            hunks.retain(|hunk| !hunk.lines.is_empty());
            if hunks.is_empty() && to.is_none() {
                return Err(format!("the patch has no lines for {path}"));
            }
        }
    }
    if sections.is_empty() { Err("the patch names no file".into()) } else { Ok(sections) }
}

fn take<'a>(sections: &mut Vec<Section<'a>>, line: &'a str) -> Result<(), &'static str> {
    let path_after = |start: &str| line.strip_prefix(start).map(str::trim).filter(|path| !path.is_empty());
    let mut earlier =
        |path: &str| sections.iter().position(|section| section.path == path).map(|at| sections.remove(at));
    let section = if let Some(path) = path_after("*** Add File:") {
        let earlier = earlier(path);
        if earlier.as_ref().is_some_and(|earlier| earlier.action != Action::Delete) {
            return Err(TWICE);
        }
        Section { path, action: Action::Add { content: String::new(), replaces: earlier.is_some() } }
    } else if let Some(path) = path_after("*** Delete File:") {
        earlier(path).map_or(Ok(Section { path, action: Action::Delete }), |_| Err(TWICE))?
    } else if let Some(path) = path_after("*** Update File:") {
        let mut hunks = match earlier(path).map(|earlier| earlier.action) {
            Some(Action::Update { to: None, hunks }) => hunks,
            Some(_) => return Err(TWICE),
            None => Vec::new(),
        };
        hunks.push(Hunk { is_first: true, ..Hunk::default() });
        Section { path, action: Action::Update { to: None, hunks } }
    } else {
        return match sections.last_mut().map(|section| &mut section.action) {
            Some(Action::Add { content, .. }) => {
                let text = line.strip_prefix('+').or(line.is_empty().then_some(""));
                content.extend([text.ok_or("each line of a new file starts with `+`")?, "\n"]);
                Ok(())
            }
            Some(Action::Update { to: to @ None, .. }) if path_after("*** Move to:").is_some() => {
                *to = path_after("*** Move to:");
                Ok(())
            }
            Some(Action::Update { hunks, .. }) => take_in_update(hunks, line),
            _ => Err("expected `*** Add File: `, `*** Update File: ` or `*** Delete File: `, and a path"),
        };
    };
    sections.push(section);
    Ok(())
}

const TWICE: &str = "the patch has named this file before; use two patches";

fn take_in_update<'a>(hunks: &mut Vec<Hunk<'a>>, line: &'a str) -> Result<(), &'static str> {
    if line.starts_with("@@") && hunks.last().is_some_and(|hunk| !hunk.lines.is_empty()) {
        hunks.push(Hunk::default());
    }
    let hunk = hunks.last_mut().expect("an update starts with a hunk");
    match line.chars().next() {
        Some('@') if line.starts_with("@@") => {
            // The numbers of a unified diff are not needed.
            let numbered = line.strip_prefix("@@ -").and_then(|rest| rest.split_once(" @@"));
            let anchor = numbered.map_or(&line[2..], |_| "").trim().trim_end_matches("@@").trim_end();
            hunk.anchors.extend(Some(anchor).filter(|anchor| !anchor.is_empty()));
        }
        Some(mark @ (' ' | '-' | '+')) => hunk.lines.push((mark, &line[1..])),
        None if hunk.lines.is_empty() => {}
        None => hunk.lines.push((' ', "")),
        _ if line.trim_end() == "*** End of File" => hunk.ends_file = true,
        _ => return Err("each line of a change starts with a space, `-`, `+` or `@@`"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_is_found() {
        let patch = "<<'EOF'\r\n*** Begin Patch\r\n*** Add File: a b\r\n+*** Delete File: text\r\n\r\n*** Update File: c\r\n\
            *** Move to: d\r\n*** Delete File: e\r\n*** Delete File: f\r\n*** Add File: f\r\n*** End Patch\r\nEOF";
        let sections = parse(patch).unwrap();
        assert_eq!(paths(&sections), ["a b", "c", "d", "e", "f"]);
        assert_eq!(
            sections[0].action,
            Action::Add { content: "*** Delete File: text\n".into(), replaces: false }
        );
        assert_eq!(sections[3].action, Action::Add { content: String::new(), replaces: true });
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (body, why) in [
            ("", "names no file"),
            ("--- a\n", "line 2 of the patch, `--- a`: expected"),
            ("*** Add File: a\ntext\n", "line 3 of the patch, `text`: each line of a new file"),
            ("*** Add File:\n", "and a path"),
            ("*** Update File: a\n@@\ntext\n", "starts with a space"),
            ("*** Update File: a\n@@\n", "no lines for a"),
            ("*** Delete File: a\n-text\n", "expected"),
            ("*** Add File: a\n*** Delete File: a\n", "named this file before"),
        ] {
            let said = parse(&format!("{BEGIN}\n{body}{END}")).unwrap_err();
            assert!(said.contains(why), "{said}");
        }
        assert!(parse(&format!("{BEGIN}\n*** Add File: a\n+cut")).unwrap_err().contains("ends with"));
        assert!(
            parse(&format!("{BEGIN}\n*** Add File: a\n{END}\n*** Add File: b"))
                .unwrap_err()
                .contains("outside")
        );
    }
}
