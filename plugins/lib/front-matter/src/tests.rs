use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;

#[derive(Serialize, Deserialize)]
struct Front {
    description: Option<String>,
    argument_hint: Option<String>,
    context: Option<String>,
    allowed_tools: Option<List>,
    background: Option<bool>,
    max_turns: Option<u32>,
    hooks: Option<Value>,
}

/// The fields that are set, and the unknown keys.
fn read(yaml: &str) -> Result<Value> {
    let Document { front, unknown, .. } = parse::<Front>(format!("---\n{yaml}\n---\nBody").as_bytes())?;
    let mut front = json!(front);
    front["unknown"] = json!((!unknown.is_empty()).then_some(unknown));
    front.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    Ok(front)
}

#[test]
fn a_text_is_read_whole_whatever_it_holds() {
    for (value, expected) in [
        ("Use when: it fails, as in #12 # note", "Use when: it fails, as in #12"),
        ("One\ntwo\n\n- three", "One two - three"),
        (
            "Do.\nExamples:\n<example>\nContext: a b\nNote: c\n</example>\nuser: \"d e\"",
            "Do. Examples: <example> Context: a b Note: c </example> user: \"d e\"",
        ),
        ("An open <example>", "An open <example>"),
        ("\"Say \"hi\" \\d\"", "Say \"hi\" \\d"),
        ("\"One\nNote: two\"", "One Note: two"),
        ("|\n  One\n  context: two", "One\ncontext: two\n"),
        (">-\n\tOne\n\ttwo", "One two"),
        ("|\n  One\ntwo", "One two"),
        ("See\nhttps://example.com", "See https://example.com"),
    ] {
        let front = read(&format!("description: {value}\nContext: fork")).unwrap();
        assert_eq!(front, json!({"description": expected, "context": "fork"}), "{value}");
    }
}

#[test]
fn a_list_is_read_in_each_of_its_forms() {
    for (value, expected) in [
        ("Bash(git add:*), Read,", &["Bash(git add:*)", "Read"][..]),
        ("**/*.{ts,tsx}, src/** # note", &["**/*.{ts,tsx}", "src/**"]),
        ("[Agent(a, b), \"x,y\", 'z', *.rs,]", &["Agent(a, b)", "x,y", "z", "*.rs"]),
        ("\n  [\n    \"a\",\n    b\n]", &["a", "b"]),
        ("\n- **/*.ts\n# note\n- \"b\"  # note", &["**/*.ts", "b"]),
        ("\"a, b\"", &["a", "b"]),
        ("\"a\", \"b\"", &["a", "b"]),
        ("|\n  a\n  b, c", &["a", "b", "c"]),
        ("[ab]*.c", &["[ab]*.c"]),
        ("[]", &[]),
    ] {
        assert_eq!(read(&format!("allowed-tools: {value}")).unwrap()["allowed_tools"], json!(expected));
    }
    assert_eq!(List(vec!["Read Bash(git add:*)".into()]).words(), ["Read", "Bash(git add:*)"]);
}

#[test]
fn keys_and_values_are_read_as_people_spell_them() {
    for (yaml, expected) in [
        ("Background: \"True\"\nmaxTurns: '7'", json!({"background": true, "max_turns": 7})),
        ("  background: no\n  \"MAX-TURNS\" : 7 #few", json!({"background": false, "max_turns": 7})),
        ("argument_hint: [a] [b]\nallowedTools:", json!({"argument_hint": "[a] [b]"})),
        ("Color: [\ncontext: a\ncontext: a", json!({"context": "a", "unknown": ["Color"]})),
        ("hooks:\n  Stop:\n  - args: [on, 1]", json!({"hooks": {"Stop": [{"args": ["on", 1]}]}})),
        ("hooks:\n- a\n- b:\n    c: true", json!({"hooks": ["a", {"b": {"c": true}}]})),
        ("hooks: a: b", json!({"hooks": "a: b"})),
        ("# only a comment", json!({})),
    ] {
        assert_eq!(read(yaml).unwrap(), expected, "{yaml}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (yaml, cause) in [
        ("context: a\nbackground: maybe", "`background` at line 3 must be `true` or `false`"),
        ("max-turns: many", "line 2 must be a whole number"),
        ("max-turns: -1", "line 2 is not valid"),
        ("allowed-tools: [Read", "line 2 has no closing `]`"),
        ("allowed-tools: Read\nallowedTools: Bash", "line 3 is given twice"),
        ("description: Text\nallowed-tools Read", "line 3 is not of the form"),
        ("description: Text\n  allowed-tools: Read", "line 3 has a key that is indented"),
        ("some words\nallowed-tools: Read", "line 2 is not of the form"),
        ("hooks:\n  a: 1\n  a: 2", "line 4"),
    ] {
        let message = read(yaml).unwrap_err().message;
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn a_rule_at_the_start_of_a_body_is_no_front_matter() {
    for text in ["---\nJust text", "---\n\n# Title\nSome text\n---\nMore", "---\nNote: this"] {
        let document = parse::<Front>(text.as_bytes()).unwrap();
        assert_eq!((document.front.is_none(), &*document.body), (true, text));
    }
    let document = parse::<Front>("\u{feff}---\r\ncontext: a\r\n---\r\n---\r\nBody".as_bytes()).unwrap();
    assert_eq!(document.body, "---\nBody");
}

#[test]
fn any_line_end_gives_the_same_document() {
    for end in ["\n", "\r\n", "\r"] {
        let document =
            parse::<Front>(["---", "context: a", "---", "One", "Two"].join(end).as_bytes()).unwrap();
        assert_eq!((document.front.is_some(), &*document.body), (true, "One\nTwo"), "{end:?}");
    }
}
