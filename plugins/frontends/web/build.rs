//! Builds the page. The packages go into cargo's folder, so the checkout may be read-only.

use std::{env, fs, io, path::PathBuf, process::Command};

fn main() -> io::Result<()> {
    let (here, out) = (env::current_dir()?, PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")));
    let root = here.join("../../..");
    for source in [
        "app",
        "../../api/src/tools/defaults.json",
        "../../../plugin-sdk-ts/src",
        "../../../package-lock.json",
    ] {
        println!("cargo::rerun-if-changed={source}");
    }

    let (lock, installed) = (fs::read(root.join("package-lock.json"))?, out.join("installed.json"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        fs::write(out.join("package.json"), fs::read(root.join("package.json"))?)?;
        fs::write(out.join("package-lock.json"), &lock)?;
        let flags = ["--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
        run(Command::new("npm").arg("ci").args(flags).current_dir(&out));
        fs::write(installed, lock)?;
    }
    run(Command::new("node").arg(here.join("app/build.mjs")).arg("dist").current_dir(&out));

    let mut rows = Vec::new();
    for file in fs::read_dir(out.join("dist"))? {
        let (name, path) = file.map(|file| (file.file_name(), file.path()))?;
        rows.push(format!("({name:?}, include_bytes!({path:?}))"));
    }
    rows.sort();
    fs::write(out.join("assets.rs"), format!("&[{}]", rows.join(",\n")))
}

fn run(command: &mut Command) {
    match command.status() {
        Ok(status) => assert!(status.success(), "{command:?} failed"),
        Err(error) => panic!("building dshd needs Node.js 20 or later, and npm: {command:?}: {error}"),
    }
}
