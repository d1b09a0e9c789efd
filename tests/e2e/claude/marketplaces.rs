//! Marketplaces, their kinds of source, and dependencies.

use std::fs;

use super::{
    plugins::{MANIFEST, commit, listed, shell, skill},
    *,
};

const CATALOGUE: &str = ".claude-plugin/marketplace.json";

#[test]
fn each_kind_of_source_is_fetched_and_pinned_and_no_script_of_it_runs() {
    let dshd = Dshd::new().env("npm_config_update_notifier", "false");
    let scripts = json!({"prepack": "touch ~/ran", "prepare": "touch ~/ran", "postinstall": "touch ~/ran"});
    dshd.write(
        "package/package.json",
        json!({"name": "packed", "version": "1.2.0", "scripts": scripts}).to_string(),
    );
    dshd.write("package/SKILL.md", skill("Packed"));
    let digest = |kind: &str, file: &str| {
        let sum = format!("hashlib.{kind}(open('{file}', 'rb').read())");
        let text = if kind == "sha512" {
            format!("base64.b64encode({sum}.digest()).decode()")
        } else {
            format!("{sum}.hexdigest()")
        };
        shell(&dshd, &format!("python3 -c \"import base64, hashlib; print({text})\""))
    };
    shell(&dshd, "tar czf packed.tgz package; python3 -m zipfile -c kit.zip package");
    let (integrity, sha256) =
        (format!("sha512-{}", digest("sha512", "packed.tgz")), digest("sha256", "kit.zip"));
    let (work, stated) = (dshd.work.clone(), integrity.clone());
    let server = Model::answers(move |request| match fs::read(work.join(&request.path[1..])) {
        Ok(bytes) => Response::stream().header("content-type", "application/octet-stream").raw(bytes),
        Err(_) => {
            let dist = json!({"tarball": format!("http://{}/packed.tgz", request.headers["host"]), "integrity": stated});
            let versions = json!({"1.2.0": {"name": "packed", "version": "1.2.0", "dist": dist}});
            Response::json(
                200,
                json!({"name": "packed", "dist-tags": {"latest": "1.2.0"}, "versions": versions}),
            )
        }
    });
    let dshd = dshd.env("npm_config_registry", server.origin());
    let (other, old) = commit(&dshd, "other", &[("deep/SKILL.md", &skill("Old"))]);
    commit(&dshd, "other", &[("deep/SKILL.md", &skill("New"))]);
    let zip = format!("{}/kit.zip", server.origin());
    let plugins = json!([
        {"name": "near", "source": "near", "description": "Counts words", "tags": ["prose"]},
        {"name": "held", "source": {"source": "git-subdir", "url": other, "path": "deep", "ref": "main", "sha": old}},
        {"name": "ranged", "source": {"source": "npm", "package": "packed", "version": "^1.0", "registry": server.origin()}},
        {"name": "zipped", "source": {"source": "archive", "url": zip, "sha256": sha256}},
        {"name": "swapped", "source": {"source": "archive", "url": zip, "sha256": "0".repeat(64)}},
        {"name": "made", "source": {"source": "command", "command": "touch made; echo $HOME/../work/package"}},
        {"name": "outside", "source": "../work/package"},
    ]);
    let catalogue =
        json!({"name": "shop", "metadata": {"pluginRoot": "./all"}, "plugins": plugins}).to_string();
    let (url, head) =
        commit(&dshd, "shop", &[(CATALOGUE, &catalogue), ("all/near/SKILL.md", &skill("Near"))]);

    dshd.run(["plugin", "search", "words"]).fails("you have added no marketplace");
    dshd.run(["plugin", "add", &url]).fails(&format!("run `dshd plugin marketplace add {url}`"));
    assert_has(&dshd.run(["plugin", "marketplace", "add", &url]).ok().stdout, "added shop, with 7 plugins");
    let found = dshd.run(["plugin", "search", "WORDS", "prose", "--json"]).json();
    assert_eq!(found, json!([{"id": "near@shop", "installed": false, "description": "Counts words"}]));
    dshd.run(["plugin", "add", "near"]).fails("did you mean `near@shop`?");
    dshd.run(["plugin", "add", "swapped@shop"]).fails("has the SHA-256 digest");
    dshd.run(["plugin", "add", "outside@shop"]).fails("leads out of its folder");
    dshd.run(["plugin", "add", "made@shop"]).fails("add --yes");
    assert!(!dshd.user.join("made").exists());

    let _daemon = dshd.start();
    for (source, id, pin, text) in [
        ("near@shop", "", &*head, "Near"),
        ("held@shop", "", &old, "Old"),
        ("ranged@shop", "", &integrity, "Packed"),
        ("npm:packed@1.2.0", "packed@local", &integrity, "Packed"),
        ("zipped@shop", "", &sha256, "Packed"),
        ("made@shop", "", "digest", "Packed"),
    ] {
        dshd.run(["plugin", "add", source, "--yes"]).ok();
        let row = listed(&dshd, if id.is_empty() { source } else { id });
        assert_has(row["from"].as_str().unwrap(), pin);
        assert_has(&dshd.read(format!("{}/SKILL.md", row["path"].as_str().unwrap())), text);
    }
    assert!(!dshd.user.join("ran").exists());

    // The same catalogue, from the web, is still of this machine, and has no folders.
    dshd.write("shop.json", catalogue.replace(r#""shop""#, r#""web""#));
    dshd.run(["plugin", "marketplace", "add", &format!("{}/shop.json", server.origin())]).ok();
    dshd.run(["plugin", "remove", "near"]).ok();
    dshd.run(["plugin", "add", "near@web"]).fails("add the marketplace by its git URL");
    assert_has(&dshd.run(["plugin", "marketplace", "remove", "shop"]).ok().stdout, "held stays");
    assert_eq!(dshd.run(["plugin", "marketplace", "list", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn a_plugin_brings_those_that_it_needs_in_versions_that_fit_or_nothing_is_installed() {
    let dshd = Dshd::new();
    let needing =
        |name: &str, needs: Value| json!({"name": name, "source": "./empty", "dependencies": needs});
    let plugins = json!([
        {"name": "base", "source": "./base", "defaultEnabled": false},
        needing("app", json!([{"name": "base", "version": "~1.1"}])),
        needing("clash", json!([{"name": "base", "version": "^2"}])),
        needing("far", json!(["base", {"name": "thing", "marketplace": "other"}])),
    ]);
    let catalogue = json!({"name": "shop", "plugins": plugins}).to_string();
    let release = |version: &str| {
        let manifest = json!({"name": "base", "version": version}).to_string();
        let files =
            [(CATALOGUE, &*catalogue), ("empty/README.md", ""), (&format!("base/{MANIFEST}"), &manifest)];
        let (url, _) = commit(&dshd, "shop", &files);
        shell(&dshd, &format!("git -C ../shop tag base--v{version}"));
        url
    };
    let [_, _, url] = ["1.1.0", "1.1.4", "2.0.0"].map(release);
    let _daemon = dshd.start();
    let base = || json!(["version", "state"].map(|key| listed(&dshd, "base@shop")[key].clone()));
    dshd.run(["plugin", "marketplace", "add", &url]).ok();
    dshd.run(["plugin", "add", "far@shop"]).fails("run `dshd plugin add thing@other` first");
    assert_eq!(base(), json!([null, null]));

    dshd.run(["plugin", "add", "app@shop"]).ok();
    dshd.run(["plugin", "add", "clash@shop"]).fails("no tag fits");
    assert_eq!(base(), json!(["1.1.4", "enabled"]));
    _ = ["1.1.5", "2.1.0"].map(release);
    dshd.run(["plugin", "update", "--yes"]).ok();
    assert_eq!(base(), json!(["1.1.5", "enabled"]));
    dshd.run(["plugin", "disable", "base"]).fails("run `dshd plugin disable app@shop` first");
    dshd.run(["plugin", "remove", "base"]).fails("run `dshd plugin remove app@shop` first");
    assert_has(&dshd.run(["plugin", "remove", "app"]).ok().stdout, "nothing needs base now");
}
