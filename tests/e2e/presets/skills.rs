//! Skills.

use std::path::Path;

use super::*;

fn write_skill(dshd: &Dshd, folder: impl AsRef<Path>, description: &str) {
    let text = format!("---\ndescription: {description}\n---\nThe body of {description}\n");
    dshd.write(folder.as_ref().join("SKILL.md"), text);
}

fn listed(model: &Model) -> Vec<String> {
    let system = last_request(model).texts("system").concat();
    let list = system.split_once("These are your skills.").map_or("", |(_, list)| list);
    list.lines().skip(1).map_while(|line| line.strip_prefix("- ")).map(str::to_owned).collect()
}

#[test]
fn skills_come_from_the_project_up_to_its_root_and_from_the_home_and_the_nearest_wins() {
    let (model, dshd, _) = started("");
    dshd.write(".git/HEAD", "");
    write_skill(&dshd, "app/.agents/skills/a", "near");
    write_skill(&dshd, ".dshd/skills/a", "far");
    write_skill(&dshd, ".claude/skills/b", "root");
    write_skill(&dshd, "../.dshd/skills/above", "outside the project");
    write_skill(&dshd, dshd.home.join("skills/c"), "dshd's");
    write_skill(&dshd, dshd.user.join(".dsh/skills/b"), "shadowed");
    write_skill(&dshd, dshd.user.join(".claude/skills/d"), "user's");
    dshd.write(".claude/skills/README.md", "not a skill");
    let agent = dshd.open(json!({"cwd": dshd.work.join("app")})).unwrap();
    agent.ask("hello");
    assert_eq!(listed(&model), ["a: near", "b: root", "c: dshd's", "d: user's"]);
    assert!(!last_request(&model).text.contains("The body"));

    let loaded = agent.uses("skill", json!({"name": "a"}));
    assert_has(&loaded, "app/.agents/skills/a.\n\nThe body of near");
    assert_has(&agent.uses("skill", json!({"name": "above"})), "there is no skill `above`");
}

#[test]
fn a_file_named_in_lower_case_counts_unless_the_folder_has_both() {
    let (model, dshd, _) = started("");
    for folder in
        [dshd.work.join(".dshd/skills/a"), dshd.work.join(".dshd/skills/b"), dshd.home.join("skills/c")]
    {
        dshd.write(folder.join("skill.md"), "---\ndescription: lower\n---\n");
    }
    write_skill(&dshd, ".dshd/skills/b", "upper");
    dshd.agent().ask("hello");
    assert_eq!(listed(&model), ["a: lower", "b: upper", "c: lower"]);
}

#[test]
fn a_new_skill_reaches_a_running_session_without_breaking_the_prefix() {
    let (model, dshd, _) = started("");
    let agent = dshd.agent();
    agent.ask("one");
    write_skill(&dshd, ".dshd/skills/late", "just written");
    agent.ask("two");
    assert_has(&last_request(&model).texts("user").concat(), "- late: just written");
    assert_eq!(agent.verify(), [] as [Value; 0]);
}

#[test]
fn a_broken_skill_is_reported_once_with_its_cause_and_the_rest_work() {
    let (model, dshd, _) = started("[plugins.skills.config]\nmax_skill_bytes = 100");
    let files: [(&[u8], &str); 2] =
        [(&[b'x'; 101], "`max_skill_bytes`"), (b"---\ndescription: x\n", "no closing `---`")];
    for (number, (text, _)) in files.iter().enumerate() {
        dshd.write(format!(".dshd/skills/bad{number}/SKILL.md"), text);
    }
    write_skill(&dshd, ".dshd/skills/good", "fine");
    let agent = dshd.agent();
    agent.ask("one");
    assert_eq!(listed(&model), ["good: fine"]);
    assert_has(&agent.uses("skill", json!({"name": "bad1"})), "no closing");
    dshd.run(["run", "/bad1"]).fails("no closing");

    let notices = agent.logged("session/notice");
    assert_eq!(notices.len(), files.len());
    for (number, (notice, (_, cause))) in notices.iter().zip(files).enumerate() {
        assert_has(notice["text"].as_str().unwrap(), &format!("bad{number}/SKILL.md"));
        assert_has(notice["text"].as_str().unwrap(), cause);
    }
    assert_has(&dshd.run(["run", "hello"]).ok().stderr, "bad0/SKILL.md");
}

#[test]
fn a_broken_link_among_the_skills_is_reported_as_one() {
    let (_model, dshd, _) = started("");
    for root in [dshd.user.join(".claude"), dshd.work.join(".claude")] {
        std::fs::create_dir_all(root.join("skills/file")).unwrap();
        std::fs::create_dir(root.with_file_name(".agents")).unwrap();
        for link in ["skills/folder", "skills/file/SKILL.md", "../.agents/skills"] {
            std::os::unix::fs::symlink("nowhere", root.join(link)).unwrap();
        }
    }
    let shown = dshd.run(["run", "hello"]).ok().stderr;
    assert_eq!(shown.matches("it is a link to something that is missing").count(), 6, "{shown}");
}

#[test]
fn a_skill_is_a_slash_command_unless_a_plugin_has_the_name_or_the_preset_has_no_skills() {
    let (model, dshd, _) = started("");
    let manual = "---\ndescription: Ship\ndisable-model-invocation: true\nargument-hint: WHERE\n---\nDeploy to $ARGUMENTS. See ${CLAUDE_SKILL_DIR}/a";
    dshd.write(".dshd/skills/deploy/SKILL.md", manual);
    dshd.write(".dshd/skills/quiet/SKILL.md", "---\ndescription: Lore\nuser-invocable: false\n---\n");
    write_skill(&dshd, ".dshd/skills/plan", "an impostor");
    let expected = format!("Deploy to staging. See {}/.dshd/skills/deploy/a", dshd.work.display());
    let first = dshd.run(["run", "/deploy staging"]).ok();
    assert_has(&first.stdout, &expected);
    assert_has(&first.stderr, "start this one with /project:plan");
    assert_eq!(listed(&model), ["plan: an impostor", "quiet: Lore"]);

    let agent = dshd.agent();
    assert_has(&agent.uses("skill", json!({"name": "deploy"})), "only the user can start");
    let commands = agent.call("commands.list", json!({})).to_string();
    assert_has(&commands, r#"{"name":"deploy","description":"Ship","usage":"WHERE"}"#);
    assert_has(&commands, r#"{"name":"project:plan","description":"an impostor""#);
    assert!(commands.matches("impostor").count() == 1 && !commands.contains("Lore"), "{commands}");
    assert_has(agent.slash("/project:plan")["prompt"].as_str().unwrap(), "The body of an impostor");
    // The first session has told the user. Another does so only if they type the name.
    assert!(agent.logged("session/notice").is_empty());
    assert_has(agent.slash("/plan")["text"].as_str().unwrap(), "Plan mode is on");
    assert_has(&json!(agent.logged("session/notice")).to_string(), "start this one with /project:plan");
    dshd.run(["run", "--preset", "minimal", "/deploy"]).fails("no command `/deploy`");
}

#[test]
fn a_link_in_a_project_does_not_show_what_the_sandbox_hides() {
    let (model, dshd, _) = started("");
    write_skill(&dshd, dshd.user.join(".ssh"), "secret");
    dshd.write(".dshd/skills/.keep", "");
    std::os::unix::fs::symlink(dshd.user.join(".ssh"), dshd.work.join(".dshd/skills/link")).unwrap();
    write_skill(&dshd, "shared/tidy", "linked");
    std::os::unix::fs::symlink("../../shared/tidy", dshd.work.join(".dshd/skills/tidy")).unwrap();
    dshd.agent().ask("hello");
    assert_eq!(listed(&model), ["tidy: linked"]);
}

#[test]
fn a_long_list_names_the_remaining_skills_without_their_descriptions() {
    let (model, dshd, _) = started("[plugins.skills.config]\nmax_list_bytes = 20\nmax_description_chars = 4");
    ["a", "b"].iter().for_each(|name| write_skill(&dshd, format!(".dshd/skills/{name}"), "一二三四五"));
    dshd.agent().ask("hello");
    assert_eq!(listed(&model), ["a: 一二三四", "b"]);
}

#[test]
fn very_many_commands_do_not_flood_the_prompt_and_all_are_in_the_menu() {
    let (model, dshd, _) = started("");
    for number in 0..1500 {
        dshd.write(format!(".claude/commands/a-long-name-{number}.md"), "Some words. ".repeat(20));
    }
    let agent = dshd.agent();
    agent.ask("hello");
    let system = last_request(&model).texts("system").concat();
    let list = system.split_once("These are your skills.").unwrap().1;
    assert!(list.len() < 17 << 10 && list.contains("more."), "{list}");
    assert_eq!(agent.call("commands.list", json!({})).to_string().matches("a-long-name").count(), 1500);
}

#[test]
fn a_nested_skill_and_one_with_paths_are_listed_once_the_model_uses_their_files() {
    let (model, dshd, _) = started("");
    write_skill(&dshd, ".agents/skills/kitchen/deploy", "of the root");
    write_skill(&dshd, "apps/web/.claude/skills/deploy", "of the web");
    write_skill(&dshd, "apps/api/.claude/skills/migrate", "of the api");
    dshd.write(".claude/skills/styles/SKILL.md", "---\ndescription: CSS\npaths: apps/**/*.{css,scss}\n---\n");
    ["apps/web/a.txt", "apps/web/src/a.css"].iter().for_each(|file| _ = dshd.write(file, "x"));
    let (agent, told) = (dshd.agent(), || last_request(&model).texts("user").concat());
    agent.uses("read", json!({"file_path": "apps/web/a.txt"}));
    assert_eq!(listed(&model), ["deploy: of the root"]);
    assert_has(&told(), "- apps:web:deploy: (For work in apps/web) of the web");
    assert!(!told().contains("styles") && !told().contains("migrate"), "{}", told());
    agent.uses("read", json!({"file_path": "apps/web/src/a.css"}));
    assert_has(&told(), "- styles: CSS");
    assert_has(&agent.uses("skill", json!({"name": "apps/web:deploy"})), "The body of of the web");
    assert_has(agent.slash("/migrate")["prompt"].as_str().unwrap(), "The body of of the api");
    assert_eq!(agent.verify(), [] as [Value; 0]);
}

#[test]
fn a_rule_holds_for_a_skill_by_any_of_its_names() {
    let (_model, dshd, _) =
        started("[plugins.rules.config]\ndeny = [{tool = 'skill', arguments.name = 'ship'}]");
    dshd.write(".claude/skills/ship/SKILL.md", "---\nname: release\n---\nShip it.");
    let agent = dshd.agent();
    for name in ["ship", "/Ship", "release", "project:ship"] {
        assert_has(&agent.uses("skill", json!({"name": name})), "forbids it");
    }
}

#[test]
fn a_skill_whose_restriction_cannot_hold_does_not_start() {
    let (_model, dshd, _) = started("[plugins.claude]\ndisabled = true");
    dshd.write(".dshd/skills/a/SKILL.md", "---\ndisallowed-tools: Write\n---\nGo.");
    dshd.write(".dshd/skills/b/SKILL.md", "---\ndisalowed-tools: Write\n---\nGo.");
    dshd.run(["run", "/a"]).fails("no plugin that is on honours its `disallowed-tools`");
    dshd.run(["run", "/b"]).fails("did you mean `disallowed-tools`");
}
