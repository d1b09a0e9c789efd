use std::path::Path;

use dshd_matching::Rule;
use dshd_sdk::api::setup::PartStatus::{self, *};

use super::{
    Purpose::{self, *},
    split, translate,
};

fn show(rule: &Rule) -> String {
    let arguments = rule.arguments.iter().map(|(name, pattern)| format!(" {name}={pattern}"));
    let lists = [("reads", &rule.reads), ("writes", &rule.writes), ("hosts", &rule.hosts)];
    let lists = lists.into_iter().flat_map(|(name, list)| list.iter().map(move |it| format!(" {name}={it}")));
    [rule.tool.clone()].into_iter().chain(arguments).chain(lists).collect()
}

/// `expected` has the first rules, and ends in `; …` if there are more.
fn check(cases: &[(&str, Purpose, PartStatus, &str)]) {
    for (text, purpose, status, expected) in cases {
        let translated = translate(text, *purpose, Some(Path::new("/p[1]")));
        let found = translated.rules.iter().map(show).collect::<Vec<_>>().join("; ");
        let fits = expected.strip_suffix('…').map_or(found == *expected, |start| found.starts_with(start));
        assert!(
            fits && translated.status == *status,
            "{text} for {purpose:?}: {:?} {found}",
            translated.status
        );
        assert_eq!(translated.reason.is_none(), *status == Honoured, "{text}");
    }
}

#[test]
fn a_list_is_split_outside_parentheses() {
    assert_eq!(
        split("Bash(git add:*), Read Grep,Agent(a, b)\n"),
        ["Bash(git add:*)", "Read", "Grep", "Agent(a, b)"]
    );
    assert_eq!(split("Bash(echo (a) b) Read"), ["Bash(echo (a) b)", "Read"]);
}

#[test]
fn a_bash_pattern_keeps_its_word_boundary() {
    check(&[
        ("Bash(ls:*)", Deny, Honoured, "bash command=ls; bash command=ls *; terminal_open command=ls; …"),
        ("bash (ls *)", Match, Honoured, "bash command=ls; bash command=ls *; …"),
        ("Bash(ls*)", Ask, Honoured, "bash command=ls*; terminal_open command=ls*; terminal_send text=ls*"),
        (r"Bash(echo \(a\))", Deny, Honoured, "bash command=echo (a); …"),
        ("Bash(*)", Deny, Honoured, "bash; terminal_open; terminal_send"),
        ("Bash(timeout:*)", Deny, Honoured, "bash command=timeout; …"),
        ("Bash(run_in_background : true)", Deny, Honoured, "bash run_in_background=true"),
        (
            "Bash(dangerouslyDisableSandbox:true)",
            Ask,
            Honoured,
            "bash sandbox_permissions=*; bash sandbox_allow=*",
        ),
        ("Bash(command:rm *)", Deny, Changed, "bash command=rm; …"),
        ("Bash(curl:*|sh)", Deny, Changed, "bash command=curl*|sh; …"),
    ]);
}

#[test]
fn only_a_narrow_bash_rule_lifts_the_sandbox() {
    check(&[
        ("Bash(gh pr:*)", Allow, Honoured, "bash command=gh pr; bash command=gh pr *"),
        ("Bash(npm run test*)", Allow, Honoured, "bash command=npm run test*"),
        ("Bash(./deploy.sh now)", Allow, Honoured, "bash command=./deploy.sh now"),
        ("Read(**)", Allow, Honoured, ""),
        ("Edit(src/**)", Allow, Honoured, ""),
        ("Write", Allow, Honoured, ""),
        ("mcp__a", Allow, Honoured, ""),
        ("*", Allow, Honoured, ""),
        ("Bash(gh pr:*", Allow, Broken, ""),
        ("Bsh(gh pr:*)", Allow, Broken, ""),
    ]);
    let wide = [
        "",
        "*",
        "git:*",
        "git * main",
        "* --help",
        "cat a:*",
        "grep a *",
        "python3 a:*",
        "env a b:*",
        "a ?",
    ];
    for pattern in wide {
        check(&[(&format!("Bash({pattern})"), Allow, Changed, "")]);
    }
}

#[test]
fn a_path_has_its_anchor_and_its_depth() {
    check(&[
        ("Read(./.env)", Deny, Honoured, "* reads=**/.env; edit writes=**/.env; …"),
        ("Read(//etc/**)", Ask, Honoured, "* reads=/etc/**"),
        ("Read(~/.ssh/**)", Ask, Honoured, "* reads=~/.ssh/**"),
        ("Read($HOME/a)", Ask, Honoured, "* reads=~/a"),
        ("Read(*.{pem,key})", Ask, Honoured, "* reads=**/*.pem reads=**/*.key"),
        ("Read(!.env.example)", Ask, Honoured, "* reads=!**/.env.example"),
        ("Read(../**)", Ask, Honoured, "* reads=../**"),
        ("Edit(/docs/**)", Deny, Honoured, r"* writes=/p\[1]/docs/**"),
        ("Edit(src/**)", Deny, Honoured, "* writes=**/src/**"),
        ("Edit(src/a/**)", Deny, Honoured, "* writes=./src/a/**"),
        ("Edit(src/**)", Match, Honoured, "edit writes=./src/**; write writes=./src/**; apply_patch …"),
        ("Edit(*.ts)", Match, Honoured, "edit writes=**/*.ts; …"),
        ("Write(a/b)", Deny, Changed, "write writes=./a/b; …"),
        ("NotebookEdit", Deny, Changed, "edit writes=/**/*.ipynb; …"),
    ]);
}

#[test]
fn other_tools_are_matched_by_their_own_specifiers() {
    check(&[
        ("WebFetch(domain:*.a.test)", Deny, Honoured, "web_fetch hosts=*.a.test"),
        ("WebFetch(domain:a.test:8080)", Deny, Changed, "web_fetch hosts=a.test"),
        ("mcp__a", Deny, Honoured, "mcp__a__*"),
        ("mcp__a__*", Deny, Honoured, "mcp__a__*"),
        ("mcp__*", Deny, Honoured, "mcp__*"),
        ("mcp__a__b(repo:x*)", Ask, Honoured, "mcp__a__b repo=x*"),
        ("*", Deny, Honoured, "*"),
        ("Web*", Deny, Honoured, "Web*; web_fetch; web_search"),
        ("Agent(Explore)", Deny, Honoured, "subagent preset=Explore; subagent_fork preset=Explore"),
        ("Task(model:opus)", Deny, Honoured, "subagent model=*opus*; …"),
        ("Skill(deploy *)", Deny, Honoured, "skill name=deploy; skill name=/deploy; skill name=*:deploy"),
        ("Workflow(kit:scan)", Match, LeftOut, ""),
        ("apply_patch", Deny, Honoured, "apply_patch"),
        ("PowerShell(Remove-Item *)", Deny, LeftOut, ""),
        ("// git", Deny, LeftOut, ""),
    ]);
}

#[test]
fn a_restriction_with_a_mistake_still_restricts() {
    check(&[
        ("Bash(rm -rf", Deny, Broken, "bash; terminal_open; terminal_send"),
        ("Bsah(rm:*)", Deny, Broken, "bash command=rm; …"),
        ("rm -rf", Deny, Broken, "bash command=rm -rf; bash command=rm -rf *; …"),
        (".env", Ask, Broken, "* reads=**/.env"),
        ("WebFetch(https://a.test/x)", Deny, Broken, "web_fetch hosts=a.test"),
        ("WebSearch(cats)", Deny, Broken, "web_search"),
        ("mcp__a__b(x)", Deny, Broken, "mcp__a__b"),
    ]);
}
