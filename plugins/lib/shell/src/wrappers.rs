//! The programs that run a command which their arguments give.

use crate::Word;

pub enum Runs {
    Command(Vec<Word>),
    Script(Word),
    /// The script on its standard input.
    Input,
    Unknown,
}

/// The options that take a value, and the number of other arguments before the command.
struct Usage {
    short: &'static str,
    /// These take one only in the same word.
    optional: &'static str,
    long: &'static str,
    operands: usize,
}

/// What the command runs besides its own program.
pub fn inner(words: &[Word]) -> Vec<Runs> {
    let Some((program, arguments)) = words.split_first() else { return Vec::new() };
    let name = program.file_name();
    let operands = &arguments[usize::from(arguments.first().is_some_and(|first| first.text == "--"))..];
    match name {
        "sh" | "bash" | "dash" | "ash" | "ksh" | "mksh" | "zsh" => shell(arguments).into_iter().collect(),
        "." | "source" => {
            arguments.first().filter(|it| is_stream(it)).map(|_| Runs::Unknown).into_iter().collect()
        }
        "eval" => vec![Runs::Script(joined(operands))],
        "trap" => operands.first().cloned().map(Runs::Script).into_iter().collect(),
        "coproc" if arguments.get(1).is_some_and(|it| it.text == "{") => {
            vec![Runs::Command(arguments[1..].to_vec())]
        }
        "find" => find(arguments),
        _ => usage(name).and_then(|usage| wrapped(name, &usage, arguments)).into_iter().collect(),
    }
}

fn usage(name: &str) -> Option<Usage> {
    let (short, long, operands) = match name {
        "builtin" | "busybox" | "command" | "nohup" | "setsid" => ("", "", 0),
        // After `time`, `!` or `coproc`, the grammar takes a keyword for a program.
        "!" | "{" | "coproc" | "do" | "elif" | "else" | "if" | "then" | "until" | "while" => ("", "", 0),
        "chroot" => ("", "groups userspec", 1),
        "chrt" => ("DPT", "sched-deadline sched-period sched-runtime", 1),
        "doas" => ("aCu", "", 0),
        "env" => ("aCSu", "argv0 chdir split-string unset", 0),
        "exec" => ("a", "", 0),
        "flock" => ("cEw", "command conflict-exit-code timeout wait", 1),
        "ionice" => ("cn", "class classdata", 0),
        "nice" => ("n", "adjustment", 0),
        "stdbuf" => ("eio", "error input output", 0),
        "su" => ("cGgsw", "command group shell supp-group whitelist-environment", 1),
        "sudo" => (
            "aCcDghpRrTtUu",
            "chdir chroot close-from command-timeout group host other-user prompt role type user",
            0,
        ),
        "taskset" => ("", "", 1),
        "time" => ("fo", "format output", 0),
        "timeout" => ("ks", "kill-after signal", 1),
        "watch" => ("nq", "equexit interval", 0),
        "xargs" => ("adEILnPs", "arg-file delimiter max-args max-chars max-procs process-slot-var", 0),
        _ => return None,
    };
    Some(Usage { short, optional: if name == "xargs" { "eil" } else { "" }, long, operands })
}

fn wrapped(name: &str, usage: &Usage, arguments: &[Word]) -> Option<Runs> {
    let (options, mut command) = usage.split(arguments);
    while name != "watch" && command.first().is_some_and(is_assignment) {
        command = &command[1..];
    }
    let option =
        |names: &[&str]| options.iter().find(|(name, _)| names.contains(name)).map(|(_, value)| value);
    match name {
        "command" if option(&["v", "V"]).is_some() => None,
        "env" if let Some(split) = option(&["S", "split-string"]) => {
            Some(Runs::Script(joined([&Word::known("env"), split].into_iter().chain(command))))
        }
        "flock" | "su" if let Some(script) = option(&["c", "command"]) => Some(Runs::Script(script.clone())),
        "su" => Some(Runs::Input),
        "sudo" | "doas" if command.is_empty() && option(&["s", "i", "shell", "login"]).is_some() => {
            Some(Runs::Input)
        }
        "watch" => Some(Runs::Script(joined(command))),
        // One variable may hold both an operand and the command.
        _ if command.is_empty() => arguments.iter().any(|it| !it.is_known()).then_some(Runs::Unknown),
        "xargs" => Some(Runs::Command(match option(&["I", "i", "replace"]) {
            Some(marker) => filled_in(command, if marker.text.is_empty() { "{}" } else { &marker.text }),
            None => [command, &[Word::default().unknown_if(true)]].concat(),
        })),
        _ => Some(Runs::Command(command.to_vec())),
    }
}

impl Usage {
    /// Each option with its value, and the command after them.
    fn split<'a>(&self, mut rest: &'a [Word]) -> (Vec<(&'a str, Word)>, &'a [Word]) {
        let (mut options, mut operands) = (Vec::new(), self.operands);
        while let [word, after @ ..] = rest {
            let attached = |value: &str| Word::known(value).unknown_if(!word.is_known());
            let mut wants_value = None;
            if let Some(long) = word.text.strip_prefix("--") {
                let (name, value) = long.split_once('=').unwrap_or((long, ""));
                // A long option may be cut short.
                let full = self.long.split(' ').find(|full| !name.is_empty() && full.starts_with(name));
                match full {
                    Some(full) if name == long => wants_value = Some(full),
                    _ => options.push((full.unwrap_or(name), attached(value))),
                }
            } else if let Some(letters) = word.text.strip_prefix('-') {
                for (at, letter) in letters.char_indices() {
                    let (name, value) = letters[at..].split_at(letter.len_utf8());
                    match (self.short.contains(letter), value) {
                        (false, _) if !self.optional.contains(letter) => {
                            options.push((name, Word::default()));
                            continue;
                        }
                        (true, "") => wants_value = Some(name),
                        _ => options.push((name, attached(value))),
                    }
                    break;
                }
            } else if operands > 0 {
                operands -= 1;
            } else {
                break;
            }
            rest = after;
            if let (Some(name), [value, after @ ..]) = (wants_value, rest) {
                options.push((name, value.clone()));
                rest = after;
            }
        }
        (options, rest)
    }
}

fn is_assignment(word: &Word) -> bool {
    word.text[..word.unknown_from.unwrap_or(word.text.len())].contains('=')
}

fn shell(arguments: &[Word]) -> Option<Runs> {
    let (mut words, mut has_script, mut reads_input) = (arguments.iter(), false, false);
    while let Some(word) = words.next() {
        match word.text.as_str() {
            "--version" | "--help" => return None,
            "--rcfile" | "--init-file" => _ = words.next(),
            long if long.starts_with("--") => {}
            letters if letters.starts_with(['-', '+']) && word.is_known() => {
                has_script |= letters.contains('c');
                reads_input |= letters.contains('s');
                letters.matches(['o', 'O']).for_each(|_| _ = words.next());
            }
            _ if has_script => return Some(Runs::Script(word.clone())),
            _ if reads_input => break,
            // A variable may hold `-c`.
            _ => return (is_stream(word) || word.text.starts_with('-')).then_some(Runs::Unknown),
        }
    }
    Some(Runs::Input)
}

/// Whether a script's path may be a pipe, as `<(...)` is.
pub fn is_stream(path: &Word) -> bool {
    path.text.starts_with("/dev/") || (path.unknown_from == Some(0) && !path.text.contains('/'))
}

fn find(arguments: &[Word]) -> Vec<Runs> {
    let (mut words, mut commands) = (arguments.iter(), Vec::new());
    while words.any(|word| matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir")) {
        let mut last = "";
        let command = words.by_ref().take_while(|word| {
            let before = std::mem::replace(&mut last, &word.text);
            word.text != ";" && (before, &*word.text) != ("{}", "+")
        });
        commands.push(Runs::Command(filled_in(command, "{}")));
    }
    commands
}

/// The words, of which the wrapper will replace each `marker`.
fn filled_in<'a>(words: impl IntoIterator<Item = &'a Word>, marker: &str) -> Vec<Word> {
    let mut words: Vec<Word> = words.into_iter().cloned().collect();
    for word in words.iter_mut().filter(|word| word.text.len() >= marker.len()) {
        if let Some(at) = word.text.find(marker) {
            word.mark_unknown(at);
        }
    }
    words
}

fn joined<'a>(words: impl IntoIterator<Item = &'a Word>) -> Word {
    let words: Vec<&Word> = words.into_iter().collect();
    let text = words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ");
    Word::known(&text).unknown_if(words.iter().any(|word| !word.is_known()))
}
