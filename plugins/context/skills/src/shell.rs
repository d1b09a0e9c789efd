//! Fills arguments into a line of shell, so that they stay data.
//!
//! A plain word is written in its place, where rules and hooks see it. Any other text is given in a variable,
//! which a shell does not parse. A command that would run an argument, as `eval` does, is refused.

use dshd_sdk::{Error, Result};
use dshd_shell::{Command, Line};

use crate::template::{Piece, Values};

/// The start of the names of the variables that hold arguments.
const VARIABLE: &str = "dshd_argument_";
const MAX_PLACEHOLDERS: usize = 100;

const SHELLS: [&str; 11] = ["sh", "bash", "dash", "ash", "ksh", "zsh", "eval", "source", ".", "xargs", "su"];
/// Any of their arguments may be a program.
const EVALUATORS: [&str; 7] = ["ssh", "watch", "parallel", "awk", "gawk", "sed", "trap"];
/// They take a program after one of [`CODE_FLAGS`], or as their input.
const INTERPRETERS: [&str; 9] = ["python", "node", "deno", "bun", "perl", "ruby", "php", "fish", "pwsh"];
const CODE_FLAGS: [&str; 10] = ["-c", "-e", "-E", "-p", "-r", "-ne", "-pe", "--eval", "--print", "eval"];

/// Where a placeholder stands.
#[derive(Clone, Debug, PartialEq)]
enum Place {
    Bare,
    Single,
    Double,
    Comment,
    Heredoc { end: String, is_quoted: bool },
}

pub fn fill(command: &str, values: &Values) -> Result<String> {
    let refuse = |why: &str| Error::invalid(format!("its command `{command}` was not run: {why}"));
    let pieces = values.pieces(command);
    if pieces.len() > 2 * MAX_PLACEHOLDERS + 1 {
        return Err(refuse(&format!("it has more than {MAX_PLACEHOLDERS} placeholders")));
    }
    // `probe` has a variable for each argument, and `inert` a letter. The parser is asked about both.
    let (mut line, mut probe, mut inert) = (String::new(), String::new(), String::new());
    let (mut variables, mut is_all_plain, mut has_input) = (Vec::new(), true, false);
    for piece in &pieces {
        let value = values.value(piece);
        if let Piece::Text(_) | Piece::Variable(_) = piece {
            let text =
                if matches!(piece, Piece::Text(_)) { value.into() } else { place(&inert).quote(value) };
            [&mut line, &mut probe, &mut inert].into_iter().for_each(|line| *line += &text);
            continue;
        }
        let place = place(&inert);
        let words = match (piece, &place) {
            (_, Place::Comment) => Vec::new(),
            (Piece::AllArguments, Place::Bare) => values.words.iter().map(String::as_str).collect(),
            (Piece::Argument(at), _) if *at >= values.words.len() => Vec::new(),
            _ => vec![value],
        };
        let mut written = Vec::new();
        for word in &words {
            is_all_plain &= is_plain(word);
            has_input |= matches!(place, Place::Heredoc { .. }) && !is_plain(word);
            written.push(match &place {
                Place::Heredoc { end, .. } if word.contains(end) => {
                    return Err(refuse(&format!(
                        "an argument has `{end}`, which would end its here-document"
                    )));
                }
                Place::Heredoc { is_quoted: true, .. } => (*word).to_owned(),
                _ if is_plain(word) => (*word).to_owned(),
                _ => {
                    variables.push(format!("{VARIABLE}{}={}; ", variables.len(), Place::Bare.quote(word)));
                    place.expansion(variables.len() - 1)
                }
            });
        }
        line += &written.join(" ");
        if !words.is_empty() {
            probe += &place.expansion(0);
            inert.push('x');
        }
    }
    if probe == inert {
        return Ok(line);
    }
    let (probed, inert) = (Line::parse(&probe), Line::parse(&inert));
    let is_shell = |command: &Command| SHELLS.contains(&command.name());
    let is_unclear = !probed.is_complete && (inert.is_complete || probed.commands.iter().any(is_shell));
    let runs_it = |command: &Command| {
        command.words.first().is_some_and(|program| program.text.contains(VARIABLE))
            || ((!is_all_plain || !command.words.first().is_some_and(|it| it.is_known()))
                && takes_as_code(command, has_input))
    };
    if is_unclear || probed.commands.iter().any(runs_it) {
        return Err(refuse(
            "it would run an argument as code. Have it pass the argument to a script instead",
        ));
    }
    if has_live_subscript(&values.typed) {
        return Err(refuse("a shell may run what the arguments have after `[`; leave that out"));
    }
    Ok(variables.concat() + &line)
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "_-.,:/@%+=".contains(letter))
}

/// Where bash wants a number or a variable's name, it runs the substitutions in `a[...]`, even from a variable.
fn has_live_subscript(typed: &str) -> bool {
    let typed = typed.replace(['"', '\'', '\\'], "");
    let follows_name = |at: &usize| typed[..*at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let first = typed.match_indices('[').map(|(at, _)| at).find(follows_name);
    first.is_some_and(|at| ["$(", "${", "`", "<(", ">("].iter().any(|start| typed[at..].contains(start)))
}

fn takes_as_code(command: &Command, has_input: bool) -> bool {
    let Some((program, rest)) = command.words.split_first() else { return false };
    let name = command.name().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if EVALUATORS.contains(&name) {
        return (has_input && name == "ssh") || rest.iter().any(|word| word.text.contains(VARIABLE));
    }
    let after_flag = rest.windows(2).filter(|pair| CODE_FLAGS.contains(&pair[0].text.as_str()));
    (INTERPRETERS.contains(&name) || !program.is_known())
        && (after_flag.into_iter().any(|pair| pair[1].text.contains(VARIABLE))
            || (has_input && rest.iter().all(|word| word.text.starts_with('-'))))
}

impl Place {
    fn expansion(&self, number: usize) -> String {
        match self {
            Self::Bare => format!("\"${{{VARIABLE}{number}}}\""),
            Self::Single => format!("'\"${{{VARIABLE}{number}}}\"'"),
            // Only for the probe. The parser takes it for a command if anything runs the document.
            Self::Heredoc { is_quoted: true, .. } => format!("$({VARIABLE})"),
            _ => format!("${{{VARIABLE}{number}}}"),
        }
    }

    fn quote(&self, text: &str) -> String {
        let escaped = |special: &str| {
            text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
        };
        match self {
            _ if is_plain(text) => text.to_owned(),
            Self::Bare => format!("'{}'", Self::Single.quote(text)),
            Self::Single => text.replace('\'', r"'\''"),
            Self::Double => escaped("$`\\\""),
            Self::Comment => String::new(),
            Self::Heredoc { is_quoted: true, .. } => text.to_owned(),
            Self::Heredoc { is_quoted: false, .. } => escaped("$`\\"),
        }
    }
}

/// The place at the end of the start of a command.
fn place(start: &str) -> Place {
    let (mut outer, mut place, mut heredocs, mut rest) = (Vec::new(), Place::Bare, Vec::new(), start);
    while let Some(letter) = rest.chars().next() {
        let before = &start[..start.len() - rest.len()];
        rest = &rest[letter.len_utf8()..];
        match (letter, &place) {
            ('\n', Place::Bare | Place::Comment) => {
                for (end, is_quoted) in heredocs.drain(..) {
                    loop {
                        let Some((line, after)) = rest.split_once('\n') else {
                            return Place::Heredoc { end, is_quoted };
                        };
                        rest = after;
                        if line.trim_start_matches('\t') == end {
                            break;
                        }
                    }
                }
                place = Place::Bare;
            }
            ('\'', Place::Single) | ('"', Place::Double) => place = Place::Bare,
            (_, Place::Single | Place::Comment) => {}
            ('\\', _) => rest = &rest[rest.chars().next().map_or(0, char::len_utf8)..],
            ('(', _) if place == Place::Bare || before.ends_with('$') => {
                outer.push(std::mem::replace(&mut place, Place::Bare));
            }
            (_, Place::Double) => {}
            (')', _) => place = outer.pop().unwrap_or(Place::Bare),
            ('\'', _) => place = Place::Single,
            ('"', _) => place = Place::Double,
            ('#', _) if before.is_empty() || before.ends_with(char::is_whitespace) => place = Place::Comment,
            ('<', _) if rest.starts_with("<<") => rest = &rest[2..],
            ('<', _) if rest.starts_with('<') => {
                let word = rest[1..].trim_start_matches(['-', ' ', '\t']);
                let end;
                (end, rest) = word.split_at(word.find(|c| " \t\n;&|<>()".contains(c)).unwrap_or(word.len()));
                heredocs.push((end.replace(['\'', '"', '\\'], ""), end.contains(['\'', '"', '\\'])));
            }
            _ => {}
        }
    }
    place
}

/// Whether the exit code 1 of this line only says that nothing was found, or that there is a difference.
pub fn may_find_nothing(line: &str) -> bool {
    let line = Line::parse(line);
    line.commands.iter().rfind(|command| !command.is_nested).is_some_and(|last| match last.name() {
        "git" => last.words.iter().any(|word| ["diff", "grep"].contains(&word.text.as_str())),
        name => ["grep", "rg", "egrep", "fgrep", "find", "diff", "test", "["].contains(&name),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(command: &str, typed: &str) -> Result<String> {
        let variables = [("DIR".to_owned(), "/a 'b' \"$c\"".to_owned())].into();
        fill(command, &Values::new(typed, vec!["first".into(), "second".into()], variables))
    }

    fn output(command: &str, typed: &str) -> String {
        let line = filled(command, typed).unwrap();
        let ran = std::process::Command::new("bash").args(["-c", &line]).output().unwrap();
        String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap().trim_end_matches('\n').to_owned()
    }

    #[test]
    fn an_argument_reaches_the_program_as_it_is_wherever_it_stands() {
        let texts =
            ["plain", "a; echo b", "$(echo a) `echo b`", "it's \"so\"", "a\necho b\n#", "* ~ {a,b} \\", ")"];
        for command in [
            "printf %s $0",
            "printf %s \"$ARGUMENTS[0]\"",
            "printf %s '$first'",
            "printf %s \"$(printf %s $0)\"",
            "printf %s \"$(printf %s \"$0\")\"",
            "# it's $0\nx=$0; printf %s \"$x\"",
            "cat <<END\n$0\nEND",
            "cat <<-'END'\n$0\n\tEND",
            "cat <<END >/dev/null\nit's\nEND\ncat <<< $0",
        ] {
            for text in texts {
                let typed = format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
                assert_eq!(output(command, &typed), text, "{command}");
            }
        }
    }

    #[test]
    fn words_are_kept_apart_and_plain_ones_stay_in_sight() {
        assert_eq!(output("printf '<%s>' $ARGUMENTS \"$ARGUMENTS\"", "'a b' c"), "<a b><c><'a b' c>");
        assert_eq!(output("printf '<%s>' ${DIR} \"${DIR}\" '${DIR}'", ""), "</a 'b' \"$c\">".repeat(3));
        assert_eq!(filled("git log $ARGUMENTS $second.", "--oneline").unwrap(), "git log --oneline .");
        for command in ["bash run.sh $0", "python3 run.py $0", "\"$HOME\"/run $0", "${DIR}/run $0"] {
            assert!(filled(command, "'a b'").is_ok(), "{command}");
        }
    }

    #[test]
    fn a_command_that_would_run_an_argument_is_refused() {
        for (command, typed) in [
            ("$ARGUMENTS", "date"),
            ("true && env $0 x", "date"),
            ("eval echo $0", "a"),
            ("bash -c 'echo $0'", "a"),
            ("echo $0 | sh", "date"),
            ("$SHELL -c $0", "date"),
            ("$HOME/x; eval \"$0\"", "date"),
            ("sh <<'END'\necho $0\nEND", "'a > b'"),
            ("cat <<'END'\n$0\nEND", "'a\nEND\ndate'"),
            ("python3 -c \"print('$0')\"", "\"a')\""),
            ("python3 - <<END\nprint('$0')\nEND", "\"a')\""),
            ("ssh host ls $0", "'a; date'"),
            ("echo $(( $0 + 1 ))", "'a[$(date)]'"),
            ("[[ $0 -gt 1 ]]", "a[`date`]"),
        ] {
            assert!(filled(command, typed).is_err(), "{command}");
        }
    }

    #[test]
    fn only_a_search_or_a_comparison_may_end_with_1() {
        for (line, expected) in
            [("ls | grep x", true), ("git diff --quiet", true), ("grep x $(ls); false", false)]
        {
            assert_eq!(may_find_nothing(line), expected, "{line}");
        }
    }
}
