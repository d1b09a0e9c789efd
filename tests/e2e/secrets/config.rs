//! Commands get no secret that config holds or names, whatever state the config is in.

use super::{MARK, assert_no_secret};
use crate::{support::*, world::World};

const PROVIDER: &str = "[plugins.llm.config.providers.own]\n";

/// What a command finds in its environment and in every file of the test's.
fn search(world: &mut World) -> String {
    let command = format!("env; grep -Rsh -D skip M.RKED {}; true", world.dshd.root().display());
    world.bash(&command)
}

fn with_variables(dshd: Dshd, names: &[&str]) -> Dshd {
    names.iter().fold(dshd, |dshd, name| dshd.env(name, format!("{MARK}-{name}")))
}

#[test]
fn a_preset_or_a_profile_gives_nothing_away_when_it_is_broken_or_not_in_use() {
    let dshd = with_variables(Dshd::new(), &["OF_BROKEN", "OF_PROFILE"]);
    let keyed = format!("{PROVIDER}api_key = '{MARK}'\n");
    let files = [
        ("presets/broken.toml", format!("{keyed}api_key_env = 'OF_BROKEN'\ndescription = oops")),
        ("presets/broken.toml~", keyed.clone()),
        ("presets/comment.toml", format!("# {MARK}")),
        ("profiles/unused.toml", format!("{keyed}headers.x-team = '${{env:OF_PROFILE}}'")),
    ];
    files.iter().for_each(|(path, text)| _ = dshd.write(dshd.home.join(path), text));
    let linked = dshd
        .write(dshd.user.join("dotfiles/p.toml"), format!("{PROVIDER}base_url = 'http://me:{MARK}@host' ]"));
    std::os::unix::fs::symlink(linked, dshd.home.join("presets/linked.toml")).unwrap();
    assert_no_secret("what a command found", &search(&mut World::start(dshd)));
}

#[test]
fn a_variable_is_hidden_from_an_open_session_once_a_preset_names_it() {
    let mut world = World::start(with_variables(Dshd::new(), &["LATER"]));
    assert_has(&world.bash("env"), "LATER=");
    world.dshd.replace(world.dshd.home.join("presets/new.toml"), format!("{PROVIDER}api_key_env = 'LATER'"));
    world.daemon.call("config/reload", json!({}));
    assert_no_secret("the environment", &world.bash("env"));
}

#[test]
fn config_get_hides_a_key_in_a_header_a_url_or_an_argument() {
    let dshd = Dshd::new();
    dshd.config(&format!(
        "{PROVIDER}base_url = 'http://me:{MARK}@host/v1'\nheaders.x-gateway = 'Bearer {MARK}'
        [plugins.mcp.config.servers.s]\ncommand = 'true'\nargs = ['--token', '{MARK}', '--key=${{KEY}}']"
    ));
    let header = "plugins.llm.config.providers.own.headers.x-gateway";
    assert_no_secret("one value", &dshd.run(["config", "get", header]).ok().stdout);
    for args in [&["config", "get", "plugins"][..], &["--dump-config"]] {
        let shown = dshd.run(args).ok().stdout;
        assert_no_secret("the config", &shown);
        assert!(shown.contains("http://me:(hidden)@host/v1") && shown.contains("--key=${KEY}"), "{shown}");
    }
}

#[test]
fn a_trusted_workspace_s_config_is_hidden_only_if_a_secret_is_written_in_it() {
    let dshd = with_variables(Dshd::new(), &["OF_TOML", "OF_JSON"]);
    let configure = |dshd: &Dshd, toml: &str, json: &str| {
        dshd.write(
            ".dshd/config.toml",
            format!("[plugins.mcp.config.servers.a]\ncommand = 'true'\nenv.A_TOKEN = '{toml}'"),
        );
        dshd.write(
            ".mcp.json",
            json!({"mcpServers": {"b": {"command": "true", "env": {"B_TOKEN": json}}}}).to_string(),
        );
        dshd.run(["trust"]).ok();
    };
    configure(&dshd, "${OF_TOML}", "${OF_JSON}");
    let mut world = World::start(dshd);
    assert_no_secret("what a command found", &search(&mut world));
    assert_has(&world.bash("cat .dshd/config.toml .mcp.json"), "${OF_TOML}'{");

    world.write(".dshd/config.toml~", format!("token = '{MARK}'"));
    configure(&world.dshd, MARK, MARK);
    assert_no_secret("the files", &world.bash("cat .dshd/* .mcp.json"));
    world.tool("read", json!({"file_path": ".dshd/config.toml"})).fails("it is hidden");
}

#[test]
fn what_one_server_is_given_reaches_neither_commands_nor_another_server() {
    let dshd = with_variables(Dshd::new(), &["OF_TOML", "OF_JSON"]);
    let env = json!({"A_TOKEN": "${OF_JSON}", "B_TOKEN": MARK});
    dshd.write(
        dshd.user.join("mcp.json"),
        json!({"mcpServers": {"a": {"command": "true", "env": env}}}).to_string(),
    );
    dshd.config(&format!(
        "[plugins.mcp.config]\nfiles = ['~/mcp.json']\nretries = 0
        servers.b = {{ command = 'true', env.GITHUB_PAT = '${{OF_TOML}}' }}
        servers.c = {{ command = 'sh', args = ['-c', 'env > $$; mv $$ inherited'], cwd = '{}' }}",
        dshd.work.display()
    ));
    let mut world = World::start(dshd);
    until("the other server has run", || world.files.join("inherited").exists());
    assert_no_secret("what a command or the other server found", &search(&mut world));
}

#[test]
fn common_names_and_logins_in_urls_are_secret_by_default() {
    let dshd = with_variables(Dshd::new(), &["GITHUB_PAT", "MYSQL_PWD", "DB_PASSWD", "DB_PASS"]);
    let dshd = dshd
        .env("DATABASE_URL", format!("postgres://me:{MARK}@host/db"))
        .env("PASSED_URL", "db://me:pw@host");
    let dshd = dshd.env("OLDPWD", "/usr").env("PLAIN_URL", "ssh://git@host/a");
    dshd.config("[plugins.sandbox.config]\npass_variables = ['PASSED_URL']");
    let env = World::start(dshd).bash("env");
    assert_no_secret("the environment", &env);
    ["PASSED_URL=", "OLDPWD=/usr", "PLAIN_URL="].iter().for_each(|kept| assert_has(&env, kept));
}
