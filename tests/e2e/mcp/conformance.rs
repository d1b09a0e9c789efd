//! The client scenarios of MCP's own conformance suite. `tests/mcp-conformance` installs it, and has the driver.

use std::{fs, time::Duration};

use super::cache;
use crate::support::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/mcp-conformance");

/// Extensions that no revision requires, and that dshd does not have.
const LEFT_OUT: [&str; 4] =
    ["auth/dpop", "auth/dpop-nonce", "auth/enterprise-managed-authorization", "auth/wif-jwt-bearer"];

/// Where a client must refuse, the suite passes one that fails for any cause. So the cause is checked here.
const REFUSALS: [(&str, &str); 7] = [
    ("auth/iss-normalized", "as its issuer"),
    ("auth/iss-supported-missing", "as its issuer"),
    ("auth/iss-unexpected", "as its issuer"),
    ("auth/iss-wrong-issuer", "as its issuer"),
    ("auth/metadata-issuer-mismatch", "issuer mismatch"),
    ("auth/resource-mismatch", "resource mismatch"),
    ("auth/scope-retry-limit", "`mcp:admin`, which was asked for"),
];

/// Runs the scenarios that the flags choose, of which dshd must pass `count`.
fn check(flags: [&str; 2], count: usize) {
    let suite =
        cache().join("dshd-mcp-conformance/node_modules/@modelcontextprotocol/conformance/dist/index.js");
    assert!(suite.exists(), "run tests/setup");
    let model = Model::plays([]);
    let dshd = Dshd::with(&model).env("LEFT_OUT", LEFT_OUT.join(" "));
    dshd.start();
    let (results, driver) = (dshd.root().join("results"), format!("python3 {FOLDER}/driver.py {EXECUTABLE}"));
    let mut node = dshd.program("node");
    node.args(["-r", &format!("{FOLDER}/preload.cjs")]).arg(suite).arg("client").args(flags);
    node.args(["--command", &driver, "--timeout", "150000", "-o"]).arg(&results);
    let output = Running::spawn(&mut node).allow(Duration::from_secs(180)).wait();

    let (mut ran, mut faults) = (0, Vec::new());
    let folders =
        ["", "auth"].iter().flat_map(|group| fs::read_dir(results.join(group)).into_iter().flatten());
    for folder in folders.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("auth")) {
        // A folder's name ends with the time.
        let name = folder.strip_prefix(&results).unwrap().to_str().unwrap();
        let scenario = &name[..name.len() - "-2026-01-01T00-00-00-000Z".len()];
        if LEFT_OUT.contains(&scenario) {
            continue;
        }
        ran += 1;
        let said = dshd.read(folder.join("stdout.txt")) + &dshd.read(folder.join("stderr.txt"));
        let expected =
            REFUSALS.iter().find(|(name, _)| *name == scenario).map_or("called ", |(_, cause)| cause);
        if !said.contains(expected) {
            faults.push(format!("{scenario}: {said}"));
        }
        let checks: Vec<Value> = serde_json::from_str(&dshd.read(folder.join("checks.json"))).unwrap();
        let failed = checks.iter().filter(|it| it["status"] == "FAILURE" || it["status"] == "WARNING");
        faults.extend(failed.map(|it| format!("{scenario}: {} {}", it["description"], it["errorMessage"])));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(ran, count, "{}{}", output.stdout, output.stderr);
}

#[test]
fn the_scenarios_of_2025_03_26_pass() {
    check(["--suite", "backcompat"], 2);
}

#[test]
fn the_scenarios_of_2025_11_25_pass() {
    check(["--requirements", "2025-11-25"], 21);
}

#[test]
fn the_scenarios_of_2026_07_28_pass() {
    check(["--requirements", "2026-07-28"], 35);
}
