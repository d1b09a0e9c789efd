//! The files that are made from the Rust contracts and the built-in manifests.

mod catalog;
mod python;
mod reference;
mod typescript;

use std::{env, fs, path::Path};

use catalog::Catalog;

const COMMAND: &str = "UPDATE=1 cargo test --test e2e generated";

#[test]
fn the_typescript_types_match_the_contracts() {
    check("plugin-sdk-ts/src/api.ts", &typescript::module(&Catalog::read()));
}

#[test]
fn the_python_types_match_the_contracts() {
    for (file, module) in python::modules(&Catalog::read()) {
        check(&format!("plugin-sdk-python/src/dshd/{file}"), &module);
    }
}

#[test]
fn the_reference_matches_the_contracts_and_the_manifests() {
    check("docs/reference/api.md", &reference::page(&Catalog::read()));
}

fn check(file: &str, generated: &str) {
    let path = Path::new(crate::support::REPOSITORY).join(file);
    if env::var_os("UPDATE").is_some() && fs::read_to_string(&path).ok().as_deref() != Some(generated) {
        fs::write(&path, generated).unwrap();
    }
    let stored = fs::read_to_string(&path).unwrap();
    let first = stored.lines().zip(generated.lines()).find(|(stored, generated)| stored != generated);
    assert!(stored == generated, "{file} is out of date; run `{COMMAND}`. It first differs at {first:#?}");
}
