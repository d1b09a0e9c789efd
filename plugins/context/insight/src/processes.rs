//! The processes that commands have left running, as with `server &`. To the user they are jobs too.

use dshd_sdk::{
    Cx, Error, Result,
    api::{
        agents::Work,
        insight::BackgroundJob,
        log::Permission,
        subprocess::{Command, RunCommand},
    },
};

const KIND: &str = "process";

/// Ends a process and its descendants. Those that have not gone after two seconds are killed.
const STOP: &str = r#"
tree() { echo "$1"; for child in $(cat /proc/"$1"/task/*/children 2>/dev/null); do tree "$child"; done; }
all=$(tree "$1")
kill $all
for round in $(seq 40); do
    all=$(for pid in $all; do kill -0 "$pid" 2>/dev/null && echo "$pid"; done)
    [ -n "$all" ] || exit 0
    [ "$round" != 20 ] || kill -KILL $all
    sleep 0.1
done
exit 1"#;

pub fn as_job(Work { session, kind, id, description }: Work) -> Option<BackgroundJob> {
    let pid: u32 = id.parse().ok().filter(|pid| kind == KIND && *pid > 1)?;
    let command = description.unwrap_or_default();
    Some(BackgroundJob { session, kind, id: format!("{KIND}-{pid}"), command, end: None, output: None })
}

/// `cx` is in the scope of the job's session.
pub async fn stop(cx: &Cx, job: &BackgroundJob) -> Result<BackgroundJob> {
    let pid = job.id.trim_start_matches(KIND).trim_start_matches('-');
    // A sandbox sees no other command's processes. Outside it, no program may come from where the model writes.
    let command = Command {
        argv: ["/bin/sh", "-c", STOP, "sh", pid].map(String::from).into(),
        cwd: Some("/".to_owned()),
        env: [("PATH".to_owned(), "/usr/bin:/bin".to_owned())].into(),
        permission: Some(Permission::Full),
        ..Command::default()
    };
    let ran = cx.call(RunCommand { command, input: Default::default(), keep_bytes: 1000 }).await?;
    match ran.exit.code {
        Some(0) => Ok(BackgroundJob { end: Some("killed".to_owned()), ..job.clone() }),
        _ => Err(Error::failed(format!("{} has not ended. {}", job.id, ran.stderr.head.trim()))),
    }
}
