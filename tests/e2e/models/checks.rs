//! The trial requests of `dshd doctor` and `dshd login`.

use super::wire::{Format, Said};
use crate::support::*;

/// It repeats a wrong key, as some servers do.
fn server(format: Format) -> Model {
    Model::answers(move |request| match request.headers.values().find(|value| value.contains("sk-")) {
        _ if request.method == "GET" => Response::error(404, "not found"),
        Some(key) if key.ends_with("sk-right-key") => format.response(&Said::text("OK"), "a"),
        key => Response::error(401, &format!("{key:?} is no valid key")),
    })
}

#[test]
fn the_doctor_asks_each_model_once_and_names_the_cause_and_the_remedy() {
    let formats = [Format::Chat, Format::Messages, Format::Responses];
    let (servers, gate) = (formats.map(server), Gate::new());
    let silent = Model::plays([Response::stream().gate(&gate)]);
    let table = |name: &str, format: Format, server: &Model, key: &str| {
        let (adapter, url) = (format.adapter(), server.url());
        format!("providers.{name} = {{ adapter = '{adapter}', base_url = '{url}', api_key = '{key}' }}\n")
    };
    let mut config = "[plugins.llm.config]\nmodel = 'p0/m'\n".to_owned();
    config.extend((0..3).map(|at| table(&format!("p{at}"), formats[at], &servers[at], "sk-right-key")));
    let dshd = Dshd::new();
    dshd.config(&format!("{config}fallback = ['p1/m', 'p2/m']"));
    let report = dshd.run(["doctor"]).ok().stdout;
    assert_eq!(report.matches("; it answered in").count(), 3, "{report}");
    for (server, limit) in servers.iter().zip(["max_tokens", "max_tokens", "max_output_tokens"]) {
        let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
        assert!(request.body[limit] == 16 && request.text.len() < 400, "{}", request.text);
    }

    config += &table("wrong", Format::Chat, &servers[0], "sk-wrong-key");
    config += &table("silent", Format::Chat, &silent, "none");
    dshd.config(&format!("{config}check_ms = 1500\nfallback = ['wrong/m', 'silent/m', 'nosuch/m']"));
    let report = dshd.run(["doctor"]);
    assert_eq!(report.code, Some(1));
    for part in [
        "FAIL  fallback wrong/m",
        "check `providers.wrong.api_key`",
        "no answer came in",
        "no provider `nosuch`",
    ] {
        assert_has(&report.stdout, part);
    }

    dshd.run(["run", "--model", "wrong/m", "go"]).fails("401");
    let log = dshd.run(["logs", "--plugin", "llm"]).ok().stdout;
    assert!(log.contains("failed: wrong/m") && log.contains("401"), "{log}");
    assert!(!(dshd.log() + &report.stdout).contains("sk-wrong-key"));
}

#[test]
fn the_doctor_sums_a_large_set_up_up_and_still_shows_what_is_broken() {
    let dshd = Dshd::new();
    for number in 0..40 {
        let skill = format!("---\nname: s{number}\ndescription: Does it\n---\nDo it.");
        dshd.write(format!(".claude/skills/s{number}/SKILL.md"), skill);
    }
    dshd.write(".claude/settings.json", r#"{"deny": ["Bash"]}"#);
    let report = dshd.run(["doctor"]).stdout;
    assert!(report.lines().count() < 25 && report.contains("`deny` must be inside"), "{report}");
    assert_has(&report, "`dshd doctor --all` lists all");
    assert_has(&dshd.run(["doctor", "--all"]).stdout, "s39/SKILL.md");
}

#[test]
fn a_checked_login_replaces_a_key_only_with_one_that_works() {
    let model = server(Format::Chat);
    let dshd = Dshd::new().env("DEEPSEEK_API_KEY", "sk-of-the-variable");
    let (url, keys) = (model.url(), dshd.write(dshd.home.join("keys.toml"), "deepseek = 'old'\n"));
    let mut terminal = dshd.terminal(["login", "--url", &url]);
    terminal.shows("Key for deepseek");
    until("the echo is off", || !terminal.is_restored());
    terminal.keys("sk-wrong-key\r").shows("Nothing was stored");
    assert_eq!((terminal.wait(), dshd.read(&keys).as_str()), (Some(1), "deepseek = 'old'\n"));

    let stored = dshd.pipe("sk-right-key", ["login", "--check", "--url", &url]).ok();
    assert_has(&stored.stderr, "DEEPSEEK_API_KEY is set, and goes before the stored key");
    assert_has(&dshd.read(&keys), "sk-right-key");
    assert!(!dshd.home.join("config.toml").exists());
}
