use serde_json::json;

use super::*;
use crate::tokens::example;

#[track_caller]
fn assert_outcome(outcome: Result<()>, refusal: &str, case: impl std::fmt::Display) {
    let message = outcome.err().map(|error| error.message).unwrap_or_default();
    assert!(message.contains(refusal) && message.is_empty() == refusal.is_empty(), "{case}: {message}");
}

#[test]
fn params_that_mount_programs_or_widen_rights_are_refused() {
    let token = example(&["run"], Permission::WorkspaceWrite);
    for (method, params, refusal) in [
        ("agents.open", "null", ""),
        ("agents.open", "[]", ""),
        ("agents.open", r#"[{"settings": {"permission": "read-only", "preset": "minimal"}}]"#, ""),
        ("agents.open", r#"{"settings": {"model": "openrouter/a/b", "limits": [{"tools": []}]}}"#, ""),
        ("agents.open", r#"[null, true, "/"]"#, "one object"),
        ("agents.open", r#"[[null, true, "/"]]"#, "one object"),
        ("agents.open", r#"{"settings": [null, null, null, "full"]}"#, "`settings`"),
        ("agents.open", r#"{"parent": "a"}"#, "may not set `parent`"),
        ("agents.open", r#"{"setings": {}}"#, "did you mean `settings`?"),
        ("agents.open", r#"{"settings": {"permission": "full"}}"#, "widest permission"),
        ("agents.open", r#"{"settings": {}, "settings": {"permission": "full"}}"#, "widest permission"),
        ("agents.open", r#"{"settings": {"permission": "full", "permission": null}}"#, "duplicate"),
        ("agents.open", r#"{"settings": {"\u0070lugins": {}}}"#, "may not set `plugins`"),
        ("agents.open", r#"{"settings": {"remote": "host"}}"#, "may not set `remote`"),
        ("agents.configure", r#"{"settings": {"agentType": {}}}"#, "may not set `agentType`"),
        ("agents.configure", r#"{"settings": {"preset": "creator"}}"#, "--preset"),
        ("agents.configure", r#"{"settings": {"model": " scripted//etc/x"}}"#, "is a file"),
        ("agents.configure", r#"{"settings": {"model": "gguf/../x"}}"#, "is a file"),
        ("agents.configure", r#"{"settings": {"limits": [{"name": "run"}]}}"#, "may not set `name`"),
        ("agents.send", r#"{"source": "hooks"}"#, "may not set `source`"),
        ("export.read", r#"{"format": "markdown"}"#, ""),
        ("export.read", r#"{"format": "jsonl"}"#, "only `markdown`"),
        ("llm.models", r#"{"env": {}}"#, "may not set `env`"),
        ("commands.run", r#"{"line": "/compact the plan"}"#, ""),
        ("commands.run", r#"{"line": " /permission full"}"#, "only these commands"),
        ("commands.run", r#"{"line": "/add-dir /"}"#, "only these commands"),
        ("commands.run", r#"{"line": "/export x"}"#, "only these commands"),
        ("commands.run", r#"{"line": "!id"}"#, "only these commands"),
        ("approval.answer", r#"{"answer": {"chosen": ["session"]}}"#, ""),
        ("approval.answer", r#"{"answer": [["always"]]}"#, "would outlast"),
        ("approval.answer", r#"{"answer": {"chosen": ["always-similar"]}}"#, "would outlast"),
    ] {
        let known = checked(method).unwrap().params;
        let read = Params::read(&serde_json::from_str(params).unwrap());
        assert_outcome(read.and_then(|read| check_params(&token, method, known, &read)), refusal, params);
    }
}

#[test]
fn a_token_reads_beneath_its_directories_and_drives_only_in_them_within_its_permission() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for name in ["app/sub", "app2"] {
        std::fs::create_dir_all(root.join(name)).unwrap();
    }
    std::os::unix::fs::symlink(root.join("app2"), root.join("app/link")).unwrap();
    let token =
        Token { directories: vec![root.join("app")], ..example(&["run"], Permission::WorkspaceWrite) };
    let narrow = json!({"permission": "read-only"});
    for (cwd, settings, reading, driving) in [
        ("app", narrow.clone(), "", ""),
        ("app", json!({"permission": "full"}), "", "permission is full"),
        ("app", json!({}), "", "permission is full"),
        ("app", json!({"permission": "read-only", "remote": "host"}), "", "another machine"),
        ("app/sub", narrow.clone(), "", "only in"),
        ("app/gone", narrow.clone(), "", "only in"),
        ("app2", narrow.clone(), "outside", "outside"),
        ("app/link", narrow.clone(), "outside", "outside"),
        ("app/gone/../../app2", narrow.clone(), "outside", "outside"),
    ] {
        let settings = serde_json::from_value(settings).unwrap();
        let state = State { cwd: root.join(cwd).display().to_string(), settings, ..State::default() };
        assert_outcome(check_reach(&token, &state, Access::Reads), reading, cwd);
        assert_outcome(check_reach(&token, &state, Access::Drives), driving, cwd);
    }
}
