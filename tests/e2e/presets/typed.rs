//! What the services make of a line that the user has typed, and of a change of preset.

use super::*;

#[test]
fn an_unknown_command_is_a_message_only_if_it_reads_as_one() {
    let (_model, dshd, daemon) = started("");
    let agent = dshd.agent();
    for (line, is_message) in [
        ("/tmp is full, why?", true),
        ("/tmp 满了", true),
        ("/api returns an error", true),
        ("/tmp", false),
        ("/nonesuch now", false),
        ("/compcat all of it", false),
        ("/login openai sk-secret", false),
    ] {
        let error = daemon.try_call("commands.run", json!({"session": agent.id, "line": line})).unwrap_err();
        assert_has(&error.message, "there is no command");
        assert_eq!(error.data["isMessage"] == true, is_message, "{line}");
    }
}

#[test]
fn a_preset_widens_if_it_adds_a_kind_of_tool() {
    let (_model, _dshd, daemon) = started("");
    let compare = |from, to| daemon.call("agents.comparePresets", json!({"from": from, "to": to}));
    for narrower in ["minimal", "small"] {
        assert_eq!(compare("standard", narrower), json!({"tools": [], "guards": []}), "{narrower}");
        assert_has(&compare(narrower, "standard")["tools"].to_string(), "web_fetch");
    }
    assert_ne!(compare("standard", "creator")["tools"], json!([]));
    assert!(!daemon.call("scope/list", json!({})).to_string().contains("compare:"));
}
