use std::time::{Duration, Instant};

use super::*;

fn has_push(line: &Line) -> bool {
    line.commands.iter().any(|it| it.name() == "git" && it.words.get(1).is_some_and(|it| it.text == "push"))
}

#[track_caller]
fn check(texts: &[&str], holds: impl Fn(&Line) -> bool) {
    let wrong: Vec<_> = texts.iter().filter(|text| !holds(&Line::parse(text))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_command_is_found_wherever_the_shell_would_run_it() {
    let texts = [
        "git push",
        "FOO=1 BAR='a b' git push",
        "(git push)",
        "{ git push; }",
        "! git push",
        "a && b || c | git push &",
        "a # comment\ngit push",
        "if a; then git push; fi",
        "while git push; do :; done",
        "for a in b c; do git push; done",
        "case a in a) git push;; esac",
        "f() { git push; }; f",
        "echo $(git push)",
        "echo \"a $(git push)\"",
        "echo `git push`",
        "echo `a` `git push`",
        "echo `echo \\`git push\\``",
        "a=$(git push)",
        "export a=$(git push)",
        "echo ${a:-$(git push)}",
        "echo ${a:-`git push`}",
        "echo ${a#$(git push)}",
        "echo $((1 + $(git push)))",
        "[[ -n $(git push) ]]",
        "cat <(git push)",
        "echo > $(git push)",
        "cat <<E\n$(git push)\nE",
        "cat <<E\na\n  $(git push)\nE",
        "cat <<E\n`git push`\nE",
        "cat <<'E' && git push\na\nE",
        "cat <<'E'\na\nE\ngit push",
        "a <<'E' 2>&1 | git push\nb\nE",
        ">log git push",
        "git >log push",
        "a && git 2>&1 push",
        "git <<E push\na\nE",
    ];
    check(&texts, |line| has_push(line) && line.is_complete);
}

#[test]
fn quotes_and_folders_do_not_hide_a_command() {
    let texts = [
        "\"git\" pu'sh'",
        "\\git p\\ush",
        "a\n\\git push",
        "g''it \"\"push",
        "git $'push'",
        "git $\"push\"",
        "git \\\n  push",
        "gi\\\nt push",
        "git\tpush",
        "/usr/bin/git push",
        "~/bin/git push",
    ];
    check(&texts, |line| has_push(line) && line.is_complete);
}

#[test]
fn wrappers_and_inner_shells_do_not_hide_a_command() {
    let texts = [
        "sh -c 'git push'",
        "/bin/bash -lc \"cd a && git push\"",
        "bash -euo pipefail -c 'git push' name",
        "bash --norc -c -- 'git push'",
        "sh -c \"sh -c \\\"git push\\\"\"",
        "bash <<'E'\ngit push\nE",
        "sudo bash -s a <<E\ngit push\nE",
        "bash <<< 'git push'",
        "eval git push",
        "eval 'a;' \"git push\"",
        "eval A=1 git push",
        "eval 'A=1; git push'",
        "trap 'git push' EXIT",
        "trap 'A=1; git push' EXIT",
        "env -i -u A B=$b git push",
        "env a.b=1 git push",
        "env -S 'git push'",
        "sudo -Eu root -- git push",
        "sudo --user root A=1 git push",
        "su root -c 'git push'",
        "command -p git push",
        "exec -a name git push",
        "nohup git push &",
        "time -p git push",
        "time (git push)",
        "time { git push; }",
        "time for a in b; do git push; done",
        "timeout -s KILL 5 git push",
        "timeout --sig KILL --kill-after=1 5 git push",
        "nice -n 5 git push",
        "nice -5 git push",
        "flock lock -c 'git push'",
        "watch -n1 'git push'",
        "a | xargs -n1 -P 2 git push",
        "a | xargs -I {} git push {}",
        "find . -exec a {} + -execdir git push \\;",
        "sudo env A=1 nice timeout 5 sh -c 'exec git push'",
    ];
    check(&texts, |line| has_push(line) && line.is_complete);
}

#[test]
fn text_that_mentions_a_command_is_not_that_command() {
    let texts = [
        "",
        "echo git push",
        "echo 'a; git push' \"(git push)\"",
        "echo '$(git push)' \"\\$(git push) \\`git push\\`\"",
        "echo a\\; git push",
        "git commit -m 'Fix it\n\ngit push'",
        "git commit -m \"$(cat <<'E'\nDon't `git push`\n\ngit push\nE\n)\"",
        "cat <<'E'\n$(git push)\nE",
        "cat <<\"E\"\n`git push`\nE",
        "cat > a <<E\ngit push $a\nE",
        "a # ; git push",
        "command -v git push",
        "sudo -u git push",
        "sh -c 'echo git push'",
        "sh script git push",
        "bash < script",
        "bash --version",
        ". \"$HOME/env\"",
        "echo \"é $a ü\" 日本語",
    ];
    check(&texts, |line| !has_push(line) && line.is_complete);
}

#[test]
fn a_line_is_incomplete_if_it_may_run_what_it_does_not_name() {
    let texts = [
        "$a push",
        "\"$(which git)\" push",
        "g${a}t push",
        "/usr/bin/gi? push",
        "/usr/bin/gi[t] push",
        "{git,push}",
        "$'\\x67it' push",
        "sudo $a",
        "timeout $a",
        "eval \"$a\"",
        "sh -c \"echo $a\"",
        "sh $a 'git push'",
        "a | sh",
        "a | sudo -s",
        "cat <<E | sh\ngit push\nE",
        "sh <<E\necho $a\nE",
        "sh < <(a)",
        "sh < /dev/stdin",
        ". <(a)",
        "a | xargs sh -c",
        "a | xargs env",
        "a | xargs -I% sh -c %",
        "a | xargs -i% sh -c %",
        "find . -exec {} \\;",
        "echo 'a",
        "if a; then",
        "a )",
    ];
    check(&texts, |line| !line.is_complete);
}

#[test]
fn a_command_is_not_lost_where_the_grammar_differs_from_bash() {
    let texts = [
        "echo \\ #; git push",
        "echo a\\\n#; git push",
        "echo a\r#; git push",
        "echo $(a)#; git push",
        "echo a\\\r\ngit push",
        "echo $'\\\\'; git push #'",
        "cat <<E; git push\na\nE",
        "cat <<E;git push\na\nE",
        "cat <<A <<B\na\nA\nb\nB\ngit push",
        "cat <<E\nEa\n'\nE\ngit push #'",
        "cat <<E\n E\n'\nE\ngit push #'",
        "cat <<E'F'\nEF\ngit push\nE'F'",
        "cat <<E\n  $(git \"push\")\nE",
        "coproc name { git push; }",
        "! { git push; }",
        "[ a\ngit push ]",
        "[ a || git push ]",
        "a == b\ngit push",
        "a ==\ngit push",
        "a =~ b;git push",
        "a | b | c\ngit push >log",
        "((git push) )",
        "echo $((git push) )",
        "echo \"${a:-'$(git push)'}\"",
        "A=1 >log\ngit push",
        "{fd}>log git push",
        "echo \"`a 'b'`\" \"'c'.\"\nd=$(git push)\ne=\"f ` a 'g'`\"",
    ];
    check(&texts, |line| has_push(line) || !line.is_complete);
}

#[test]
fn only_simple_commands_in_a_row_are_simple() {
    check(&["a", "A=1 a b", "a; b && c || d | e\nf # g"], |line| line.is_simple);
    check(&["a &", "(a)", "a > b", "A=1; a", "! a", "f() { a; }", "if a; then b; fi"], |line| {
        !line.is_simple
    });
}

#[test]
fn nesting_is_followed_up_to_the_limit() {
    for (open, close) in [("env ", ""), ("eval ", ""), ("a $(", ")")] {
        let nested = |depth| Line::parse(&format!("{}git push{}", open.repeat(depth), close.repeat(depth)));
        assert!(nested(MAX_DEPTH).is_complete && has_push(&nested(MAX_DEPTH)), "{open}");
        assert!(!nested(MAX_DEPTH + 1).is_complete, "{open}");
    }
}

#[test]
fn a_huge_line_takes_little_stack_and_time_and_hides_nothing() {
    let shapes = [
        ("(", " )"),
        ("{ ", "; }"),
        ("$(", ")"),
        ("a \"$(", ")\""),
        ("sh -c \"$(", ")\""),
        ("${a:-", "}"),
        ("if a; then ", "; fi"),
        ("eval ", ""),
        ("sudo ", ""),
        ("a && ", ""),
        ("a | ", ""),
        ("a >b; ", ""),
        ("a=1 ", ""),
        ("# a\n", ""),
        ("cat <<E\n$(", ")\nE\n"),
        (") '", ""),
    ];
    let check = move || {
        for (open, close) in shapes {
            let start = Instant::now();
            let line = Line::parse(&format!("{}git push{}", open.repeat(20_000), close.repeat(20_000)));
            assert!(has_push(&line) || !line.is_complete, "{open}");
            // Quadratic time would be minutes.
            assert!(start.elapsed() < Duration::from_secs(20), "{open}");
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap().join().unwrap();
}
