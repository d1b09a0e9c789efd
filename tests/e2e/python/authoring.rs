//! How the executable finds, builds and runs a plugin in Python.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;

#[test]
fn a_new_plugin_passes_its_test_and_runs_with_its_requirements() {
    let dshd = Dshd::new();
    dshd.run(["plugin", "new", "words", "--lang", "python"]).ok();
    assert_has(&dshd.run(["plugin", "test", "words"]).ok().stderr, "Ran 1 test");

    dshd.write("words/plugin.py", "import flit_core\n".to_owned() + &dshd.read("words/plugin.py"));
    dshd.run(["plugin", "test", "words"]).fails("No module named 'flit_core'");
    let wheels = installed("wheels");
    dshd.write(
        "words/requirements.txt",
        format!("--no-index\n--find-links {}\nflit_core\n", wheels.display()),
    );
    let daemon = dshd.start();
    dshd.run(["plugin", "add", "words"]).ok();
    assert_eq!(daemon.wait_state("words", "active")["contributes"]["tools"], json!(["count_words"]));
}

#[test]
fn only_a_file_that_uses_the_sdk_is_run_with_it() {
    let dshd = Dshd::new();
    let install = |name: &str, source: &str| {
        let path = dshd.write(dshd.home.join("plugins").join(name), source);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    };
    let manifest = r#"{"lazy": true, "provides": ["own"]}"#;
    install("own.py", &format!("#!/usr/bin/env python3\nprint('{manifest}')"));
    // It has the name of a module that the SDK imports.
    install("json.py", "#!/usr/bin/env python3\nfrom dshd import Plugin\nprint('stray')\nplugin = Plugin()");
    install("helper.py", "import absent");
    install("mixed/index.ts", "export default function () {}");
    install("mixed/plugin.py", "import absent");
    let daemon = dshd.start();
    assert_eq!(daemon.entry("own")["provides"], json!(["own"]));
    assert_eq!(
        [daemon.entry("json")["state"].clone(), daemon.entry("mixed")["state"].clone()],
        ["active"; 2]
    );
    assert_has(daemon.entry("helper")["reason"].as_str().unwrap(), "'absent' (at helper.py:1); install it");
}
