//! Processes that last from call to call: the persistent shell, terminals and language servers.

use super::{World, in_both_worlds};
use crate::support::*;

in_both_worlds! {
    the_persistent_shell_keeps_its_state_through_bad_commands,
    the_persistent_shell_is_replaced_when_it_must_be,
    a_terminal_shows_a_full_screen_program_as_a_person_sees_it,
    a_terminal_runs_a_shell_that_can_be_interrupted_and_closed,
    a_real_language_server_answers_about_the_files_as_they_are_now,
}

fn narrow(world: &World) {
    world
        .daemon
        .call("agents.configure", json!({"session": world.session, "settings": {"permission": "read-only"}}));
}

fn the_persistent_shell_keeps_its_state_through_bad_commands(world: &mut World) {
    world.enable("tool-shell");
    world.bash("mkdir sub; cd sub; X='it'\\''s'; greet() { echo \"hello $1\"; }");
    for broken in ["echo \"abc", "echo $(abc", "f() {"] {
        assert_has(&world.bash(broken), "unexpected");
    }
    for (command, expected) in [
        ("echo next", "next"),
        ("greet \"$X\" in; basename $PWD", "hello it's\nsub"),
        ("printf 'no newline'; false", "no newline\n[exit code 1]"),
        ("cat; read x", "(no output)\n[exit code 1]"),
        ("cat <<END\n一\nEND", "一"),
        ("sleep 600 & echo ok", "ok"),
        ("-x 2>/dev/null", "(no output)\n[exit code 127]"),
        ("exec >/dev/null; echo gone", "(no output)"),
        ("echo $X >&2; exec >&2", "it's"),
    ] {
        assert_eq!(world.bash(command), expected, "{command}");
    }
    let long = world.bash("seq 200000");
    assert!(long.len() < 51_000 && long.starts_with("1\n2\n") && long.ends_with("\n200000"));
}

fn the_persistent_shell_is_replaced_when_it_must_be(world: &mut World) {
    world.enable("tool-shell");
    assert_has(&world.bash("X=1; echo bye; exit 3"), "bye\n[exit code 3]\n[The shell has ended.");
    assert_eq!(world.bash("echo x$X; X=1; echo $$ > pids"), "x");
    world
        .tool("bash", json!({"command": "echo so far; sleep 600", "timeoutMs": 1000}))
        .fails("so far\n[timed out]");
    assert!(!is_alive(world.pids("pids")[0]));

    let call = world.begin_tool("bash", json!({"command": "echo $$ > cancelled; sleep 600"}));
    let pid = world.pids("cancelled")[0];
    world.client.cancel(call);
    until("the shell has ended", || !is_alive(pid));
    assert_eq!(world.bash("touch a; echo x$X"), "x");
    narrow(world);
    assert_has(&world.bash("touch b"), "Read-only file system");
}

fn a_terminal_shows_a_full_screen_program_as_a_person_sees_it(world: &mut World) {
    world.enable("tool-terminal");
    world.write("note", "first line\n二 line\n");
    let id = world.tool("terminal_open", json!({"command": "vim --clean note"})).value["sessionId"].clone();
    let screen =
        world.tool("terminal_read", json!({"sessionId": id, "waitFor": "All", "timeoutMs": 60_000})).ok();
    assert!(screen.starts_with("first line\n二 line\n~\n") && !screen.contains('\x1b'), "{screen}");
    let keys = json!({"sessionId": id, "text": "cwlast\x1b", "submit": false, "waitFor": "last line"});
    assert!(world.tool("terminal_send", keys).ok().starts_with("last line\n"));
    let quit = json!({"sessionId": id, "text": ":wq", "waitFor": "never shown"});
    assert_has(&world.tool("terminal_send", &quit).ok(), "exit code 0]");
    assert_eq!(world.read("note"), "last line\n二 line\n");
    world.tool("terminal_send", quit).fails("has ended (exit code 0)");
}

fn a_terminal_runs_a_shell_that_can_be_interrupted_and_closed(world: &mut World) {
    world.enable("tool-terminal");
    let id = world.tool("terminal_open", "{}").value["sessionId"].clone();
    let send = |world: &mut World, text: &str, awaited: &str| {
        let screen =
            world.tool("terminal_send", json!({"sessionId": id, "text": text, "waitFor": awaited})).ok();
        assert!(screen.contains(awaited) && !screen.contains("has not appeared"), "{screen}");
        screen
    };
    // The program waits for the terminal to say where its cursor is.
    send(world, r#"read -sd R -p $'\e[6n' place; echo "column=${place#*;}""#, "column=1");
    assert!(
        !send(world, "seq 101 200; sh -c 'echo $((6 * 7))nd; exec sleep 600'", "42nd").contains("\n101\n")
    );
    assert_has(
        &world.tool("terminal_read", json!({"sessionId": id, "scrollback": 100})).ok(),
        "\n101\n102\n",
    );
    world.tool("terminal_signal", json!({"sessionId": id, "signal": "SIGINT"})).ok();
    send(world, "echo status=$?; echo $$ > pids", "status=130");
    assert_has(&world.tool("terminal_list", "{}").ok(), "(running): bash");

    let pid = world.pids("pids")[0];
    narrow(world);
    world.tool("terminal_send", json!({"sessionId": id, "text": "touch a"})).fails("wider permission");
    world.tool("terminal_close", json!({"sessionId": id})).ok();
    assert!(!is_alive(pid));
    world.tool("terminal_read", json!({"sessionId": id})).fails("there is no terminal");
}

fn a_real_language_server_answers_about_the_files_as_they_are_now(world: &mut World) {
    world.enable("tool-lsp");
    world.write("tsconfig.json", r#"{"compilerOptions": {"lib": ["es5"], "types": []}}"#);
    let shapes = "export interface Shape {}\r\nexport class Box implements Shape {}\r\n";
    world.write("a b/形.ts", format!("\u{feff}{shapes}"));
    world
        .write("main.ts", "import { Box } from './a b/形';\nexport const n: number = ['😀😀', new Box()];\n");
    let ask = |world: &mut World, operation: &str, file: &str, line: u32, character: u32| {
        world.tool(
            "lsp",
            json!({"operation": operation, "file_path": file, "line": line, "character": character}),
        )
    };
    let class = "a b/形.ts:2:14: export class Box implements Shape {}";
    assert_eq!(ask(world, "goToDefinition", "main.ts", 2, 37).ok(), class);
    assert_has(&ask(world, "hover", "main.ts", 2, 14).ok(), "const n: number");
    assert_has(&ask(world, "diagnostics", "main.ts", 1, 1).ok(), "main.ts:2:14: error: Type ");
    assert_has(&ask(world, "goToImplementation", "a b/形.ts", 1, 18).ok(), class);
    assert_has(&ask(world, "findReferences", "a b/形.ts", 2, 14).ok(), "\nmain.ts:2:37: export const n");

    world.write("main.ts", "export const n: number = 1;\n");
    assert_eq!(ask(world, "diagnostics", "main.ts", 1, 1).ok(), "Nothing found.");
    ask(world, "hover", "main.ts", 9, 1).fails("the file ends at line 1");
    ask(world, "hover", "tsconfig.json", 1, 1).fails("there is no language server");
}

#[test]
fn a_language_server_that_is_missing_dies_or_is_unreadable_is_named() {
    let mut world = World::configured(
        "[plugins.tool-lsp]\ndisabled = false\n[plugins.tool-lsp.config.servers]\n\
         absent = { command = ['no-such-server'], languages = { one = 'one', two = 'two' } }\n\
         dying = { command = ['sh', 'server.sh'], languages = { two = 'two' } }",
    );
    for (file, script, expected) in [
        ("a.one", "", "install no-such-server"),
        ("a.two", "echo banner; echo no licence >&2", "`sh` has ended: no licence"),
        ("a.two", "sleep 600 & echo gone >&2", "has ended: gone"),
        ("a.two", r"printf 'Content-Length: 3\r\n\r\nNaN'; sleep 600", "not valid JSON"),
    ] {
        world.write("server.sh", script);
        world.write(file, "x");
        world.tool("lsp", json!({"operation": "diagnostics", "file_path": file})).fails(expected);
    }
    world
        .tool("lsp", json!({"operation": "hover", "file_path": "a.two"}))
        .fails("needs `line` and `character`");
}
