//! TypeScript 7, whose compiler is its language server. `interactive` tests the server of the older versions.

use std::{env, fs, os::unix::fs::symlink, path::PathBuf};

use super::{NPM_PROGRAMS, World};
use crate::support::*;

/// Where `tests/setup` puts it.
fn compiler() -> PathBuf {
    let cache =
        env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    cache.join("dshd-real-tools/typescript/node_modules/.bin/tsc")
}

/// The PATH has only these programs, beside `node`.
fn start(programs: &[PathBuf]) -> World {
    let dshd = Dshd::new();
    let bin = dshd.user.join("bin");
    fs::create_dir(&bin).unwrap();
    let path = env::var_os("PATH").unwrap();
    let node = env::split_paths(&path).map(|dir| dir.join("node")).find(|node| node.exists()).unwrap();
    for program in programs.iter().chain([&node]) {
        symlink(program, bin.join(program.file_name().unwrap())).unwrap();
    }
    let mut world = World::start(dshd.env("PATH", bin));
    world.enable("tool-lsp");
    world.write("app/tsconfig.json", r#"{"compilerOptions": {"lib": ["es5"], "types": []}}"#);
    world.write("app/a.ts", "import { b } from './b';\nexport const a: number = b;\n");
    world
}

fn install(world: &World, program: PathBuf) {
    let link = world.files.join("app/node_modules/.bin/tsc");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(program, link).unwrap();
}

fn ask(world: &mut World, operation: &str) -> super::Called {
    world.tool("lsp", json!({"operation": operation, "file_path": "app/a.ts", "line": 2, "character": 26}))
}

#[test]
fn a_project_s_typescript_7_answers_about_the_files_as_they_are_now() {
    let mut world = start(&[]);
    install(&world, compiler());
    world.write("app/package.json", "{}");
    assert_has(&ask(&mut world, "diagnostics").ok(), "Cannot find module './b'");
    world.write("app/b.ts", "export const b = 1;\n");
    assert_eq!(ask(&mut world, "diagnostics").ok(), "Nothing found.");
    assert_eq!(ask(&mut world, "goToDefinition").ok(), "app/b.ts:1:14: export const b = 1;");
    assert_has(&ask(&mut world, "findReferences").ok(), "app/a.ts:1:10: import");
    assert_has(&ask(&mut world, "hover").ok(), "const b: 1");
    world.write("app/b.ts", "export { b } from 'package';\n");
    assert_eq!(ask(&mut world, "diagnostics").ok(), "Nothing found.");
    world.write("app/node_modules/package/index.d.ts", "export const b: string;\n");
    assert_has(&ask(&mut world, "diagnostics").ok(), "Type 'string' is not assignable");
    fs::remove_file(world.files.join("app/b.ts")).unwrap();
    assert_has(&ask(&mut world, "diagnostics").ok(), "Cannot find module './b'");
}

#[test]
fn servers_that_cannot_start_give_way_and_the_last_remedy_is_named() {
    let mut world = start(&[]);
    install(&world, format!("{NPM_PROGRAMS}/tsc").into());
    ask(&mut world, "diagnostics").fails("install TypeScript 7 or typescript-language-server");
    // As the real one does where it finds only TypeScript 7.
    let wrapper = world.dshd.user.join("bin/typescript-language-server");
    symlink("/bin/false", wrapper).unwrap();
    ask(&mut world, "diagnostics").fails("`typescript-language-server` has ended");
    symlink(compiler(), world.dshd.user.join("bin/tsc")).unwrap();
    assert_has(&ask(&mut world, "diagnostics").ok(), "Cannot find module './b'");
}

#[test]
fn a_project_with_an_older_typescript_gets_the_older_server() {
    let mut world = start(&[format!("{NPM_PROGRAMS}/typescript-language-server").into()]);
    install(&world, format!("{NPM_PROGRAMS}/tsc").into());
    assert_has(&ask(&mut world, "diagnostics").ok(), "Cannot find module './b'");
}
