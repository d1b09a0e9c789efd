//! A program gets the whole value of a tool, or an error.

use crate::support::*;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/server.py");

/// Runs each program in a step of its own, and checks what it returns or throws.
fn check(prepare: impl Fn(&Dshd), cases: &[(&str, &str)]) -> Dshd {
    let calls = cases.iter().map(|(code, _)| Response::call("run_code", json!({"code": code})));
    let model = Model::plays(calls.chain([Response::text("done")]));
    let dshd = Dshd::with(&model);
    prepare(&dshd);
    dshd.run(["run", "--preset", "ptc", "go"]).ok();
    for (result, (_, expected)) in model.request(cases.len()).texts("tool").iter().zip(cases) {
        assert_has(result, expected);
    }
    dshd
}

fn rows(word: &str) -> String {
    (0..20_000).map(|row| format!("{row},{word},1\n")).collect::<String>() + &word.repeat(2000) + "\n"
}

#[test]
fn read_replace_and_write_keeps_every_row_and_every_long_line() {
    let rewrite = "const file = await tools.read({ file_path: 'rows' });
        const content = file.lines.map((line) => line.text.replaceAll('old', 'new') + '\\n').join('');
        await tools.write({ file_path: 'rows', content });
        return 'rewritten'";
    let part = "const { lines } = await tools.read({ file_path: 'many', offset: 11, limit: 3000 });
        return [lines.length, lines[0].number]";
    let prepare = |dshd: &Dshd| {
        dshd.write("rows", rows("old"));
        dshd.write("many", "\n".repeat(250_001));
        dshd.write("wide", "x".repeat((8 << 20) + 1));
    };
    let cases = [
        (rewrite, "rewritten"),
        (part, "[3000,11]"),
        ("await tools.read({ file_path: 'many' })", "read it in parts"),
        ("await tools.read({ file_path: 'wide' })", "read it in parts"),
    ];
    assert!(check(prepare, &cases).read("rows") == rows("new"));
}

#[test]
fn commands_and_searches_give_all_or_fail() {
    let prepare = |dshd: &Dshd| {
        dshd.write("rows", rows("old"));
        (0..150).for_each(|number| _ = dshd.write(format!("dir/{number}.txt"), ""));
    };
    let grep = "const { matches } = await tools.grep({ pattern: 'old' });
        return [matches.length, matches.at(-1).line.text.length]";
    let job = "const { jobId } = await tools.bash({ command: 'cat rows', run_in_background: true });
        await tools.job_output({ job_id: jobId, wait: true })";
    let cases = [
        (job, "printed over 50000 bytes. The whole output is in"),
        ("return [(await tools.bash({ command: 'cat rows' })).output.trim().split('\\n').length]", "[20001]"),
        ("return [(await tools.glob({ pattern: '*.txt' })).paths.length]", "[150]"),
        (grep, "[20001,6000]"),
        ("await tools.bash({ command: 'yes | head -c 9000000' })", "the command ran (exit code 0), but"),
    ];
    check(prepare, &cases);
}

#[test]
fn a_text_that_is_spilled_for_the_model_is_whole_for_a_program() {
    let page = Model::answers(|_| Response::json(200, json!("x".repeat(100_000))));
    let plugin = "export default (plugin) => plugin.contribute('tools', 'long', { description: 'd' },
        () => ({ content: [{ type: 'text', text: 'x'.repeat(100_000) }] }));";
    let prepare = |dshd: &Dshd| {
        dshd.write(dshd.home.join("plugins/long.ts"), plugin);
        dshd.config(&format!(
            "[plugins.tool-web.config]\nallow_private = ['127.0.0.1']\n[plugins.tool-editor]\n\
             [plugins.mcp.config.servers.s]\ncommand = 'python3'\nargs = ['{SERVER}']\ncwd = {:?}",
            dshd.work
        ));
        dshd.write("rows", rows("old"));
    };
    let fetch = format!("return [(await tools.web_fetch({{ url: '{}' }})).content.length]", page.url());
    let view =
        "return [(await tools.str_replace_editor({ command: 'view', path: 'rows' })).split('\\n').length]";
    let cases = [
        ("return [(await tools.long()).length]", "[100000]"),
        (&fetch, "[100002]"),
        (view, "[20001]"),
        ("return [JSON.parse(await tools.mcp__s__echo({ a: 'x'.repeat(1e5) }))[1].a.length]", "[100000]"),
        ("await tools.mcp__s__echo({ fault: 'audio' })", "its result has binary content"),
    ];
    check(prepare, &cases);
}
