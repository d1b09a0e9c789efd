//! Ordinary work in small projects, with the real tools. Every package is one that the test has made.

use std::{env, path::PathBuf};

use super::{World, means::*};
use crate::support::*;

/// The tools are in the tester's home, where another user may not be able to go.
const MEANS: [Means; 2] = [Means("", false), Means(WITHOUT_NAMESPACES, false)];

fn start(means: Means) -> World {
    let home = env::home_dir().unwrap();
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| home.join(".cache"), PathBuf::from);
    let tools = cache.join("dshd-real-tools").display().to_string();
    let cargo = PathBuf::from(env!("CARGO")).with_file_name("").display().to_string();
    let path = format!("{tools}/node_modules/.bin:{tools}/venv/bin:{cargo}:{}", env::var("PATH").unwrap());
    let dshd = Dshd::new()
        .env("PATH", path)
        .env("RUSTUP_HOME", env::var_os("RUSTUP_HOME").unwrap_or(home.join(".rustup").into()));
    dshd.write(dshd.user.join(".gitconfig"), "[user]\nname = a\nemail = a@b");
    dshd.write(dshd.user.join(".npmrc"), "offline=true\nupdate-notifier=false");
    dshd.config(&format!("[plugins.subprocess.config.sandbox]\n{}", means.0));
    let world = World::start(dshd);
    means.shell(&world, "git init -q");
    world
}

/// Runs each command as the model would. None may fail, or get a note from the sandbox.
#[track_caller]
fn play(world: &mut World, commands: &[&str]) {
    for command in commands {
        let called = world.tool("bash", json!({"command": command}));
        assert!(
            called.value["code"] == 0 && !called.text.contains("sandbox_"),
            "`{command}` gave: {}",
            called.text
        );
    }
}

#[test]
fn pnpm_adds_a_package_beside_the_user_s_and_leaves_no_store_in_the_repository() {
    for means in MEANS {
        let mut world = start(means);
        world.write(".gitignore", "node_modules");
        world.write("package.json", "{}");
        let pack = r#"mkdir ../package; for name in a b c; do
            echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" > ../package/package.json; tar czf ../$name.tgz -C .. package; done"#;
        means.shell(&world, &format!("{pack}; pnpm add ../a.tgz; git add -A; git commit -qm first"));
        play(&mut world, &["pnpm add ../b.tgz", "test -f node_modules/b/package.json"]);
        assert_eq!(
            means.shell(&world, "pnpm add ../c.tgz >&2; git status --short"),
            " M package.json\n M pnpm-lock.yaml"
        );
    }
}

#[test]
fn vite_serves_without_restarts_and_vitest_gets_the_settings() {
    let mut world = start(MEANS[0]);
    world.write(".env", format!("VITE_API_URL=http://api\nSTRIPE_SECRET={SECRET}\n"));
    world.write("index.html", "<p>%VITE_API_URL%</p>");
    world.write(
        "a.test.js",
        "test('settings', () => expect(import.meta.env.VITE_API_URL).toBe('http://api'))",
    );
    play(&mut world, &["vitest run --globals"]);
    let job =
        world.tool("bash", json!({"command": "vite --host 127.0.0.1 --port 0", "run_in_background": true}));
    let job = &job.value["jobId"];
    let ready = world.tool("job_output", json!({"job_id": job, "wait_for": "Local:"})).ok();
    let url = ready.split_whitespace().find(|word| word.starts_with("http://")).expect(&ready);
    for _ in 0..3 {
        let fetch = format!(
            "python3 -c 'import urllib.request as u; print(u.urlopen(\"{url}\").read())'; echo > /dev/null"
        );
        assert_has(&world.bash(&fetch), "<p>http://api</p>");
    }
    let later = world.tool("job_output", json!({"job_id": job})).ok();
    assert!(!later.contains("restart"), "{later}");
}

#[test]
fn uv_installs_and_a_commit_runs_the_user_s_pre_commit() {
    for means in MEANS {
        let mut world = start(means);
        let hook =
            "{id: a, name: check, language: system, entry: 'touch .git/checked', pass_filenames: false}";
        world.write(".pre-commit-config.yaml", format!("repos: [{{repo: local, hooks: [{hook}]}}]"));
        for (file, text) in [
            ("a.py", "b = 1"),
            ("a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1"),
            ("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"),
            ("a-1.dist-info/RECORD", ""),
        ] {
            world.write(format!("../wheel/{file}"), text);
        }
        means.shell(
            &world,
            "pre-commit install; cd ../wheel; /usr/bin/python3 -m zipfile -c ../a-1-py3-none-any.whl *",
        );
        play(
            &mut world,
            &[
                "uv venv -q --offline --python /usr/bin/python3 && . .venv/bin/activate",
                "uv pip install --offline ../a-1-py3-none-any.whl && python -c 'import a'",
                "git add -A && git commit -qm first && test -e .git/checked",
            ],
        );
    }
}

#[test]
fn cargo_fetches_a_crate_and_go_builds_with_its_cache() {
    for means in MEANS {
        let mut world = start(means);
        world.write("../needed/Cargo.toml", "[package]\nname = 'needed'\nedition = '2024'");
        world.write("../needed/src/lib.rs", "");
        means.shell(&world, "cd ../needed; git init -q; git add -A; git commit -qm first");
        world.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2024'\n[lib]\ndoctest = false");
        world.write("src/lib.rs", "use needed as _; #[test] fn passes() {}");
        world.write("main.go", "package main\nfunc main() {}");
        play(
            &mut world,
            &[
                "cargo add -q --git file://$(realpath ../needed) && cargo test -q",
                "go mod init example.test/a && go run .",
            ],
        );
        assert_eq!(means.shell(&world, "ls -A ~ | xargs"), ".gitconfig .npmrc");
    }
}
