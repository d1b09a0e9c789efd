use super::*;

const GUIDE: &str = include_str!("../../../docs/guides/ci.md");

pub fn block(language: &str) -> &'static str {
    GUIDE.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

/// The job's scripts of several lines, which are all but the one that installs.
fn scripts() -> Vec<String> {
    let script = |rest: &str| {
        rest.lines().map_while(|line| line.strip_prefix("          ")).collect::<Vec<_>>().join("\n")
    };
    block("yaml").split("run: |\n").skip(1).map(script).collect()
}

#[test]
fn the_job_of_the_guide_reviews_a_change_and_gives_json() {
    let finding = json!({"file": "a.py", "line": 1, "problem": "It divides by zero."});
    let review = json!({"verdict": "request-changes", "findings": [finding]});
    let model = Model::plays([
        Response::call("read", json!({"file_path": "a.py"})),
        Response::text(&format!("```json\n{review:#}\n```")),
        Response::text(r#"{"verdict": "approve", "findings": []}"#),
        Response::error(401, "Incorrect API key"),
    ]);
    let dshd = priced(&model).env("GITHUB_BASE_REF", "main").env("GITHUB_STEP_SUMMARY", "summary");
    dshd.write(".github/review.json", block("json"));
    let commit = "git add -A; git -c user.name=n -c user.email=n@example.com commit -qm change";
    let history = format!(
        "git init -q; {commit}; git update-ref refs/remotes/origin/main HEAD; echo 1/0 > a.py; {commit}"
    );
    shell(&dshd, &history).wait().ok();
    let [reviews, reports] = &scripts()[..] else { panic!("the job has other steps: {:#?}", scripts()) };

    let totals = shell(&dshd, reviews).wait().json();
    assert_eq!((totals["outcome"].as_str(), totals["cost"].as_f64()), (Some("completed"), Some(2.0)));
    assert_has(&model.request(0).texts("user").concat(), "+1/0");
    assert_eq!(dshd.read("review.json"), format!("{review}\n"));
    assert_eq!(shell(&dshd, reports).wait().code, Some(1));
    assert_eq!(dshd.read("summary"), "- a.py:1 It divides by zero.\n");

    shell(&dshd, &format!("{reviews}\n{reports}")).wait().ok();
    shell(&dshd, reviews).wait().fails("Incorrect API key");
}
