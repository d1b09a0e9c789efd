//! Files and symlinks in the session's world. `fs` follows a link and knows no modes, so a shell does that part.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        changes::ReviewSide,
        fs::{Contents, Expect, ReadFile, Remove, WriteFile},
        log::Permission,
        subprocess::{Command, RunCommand},
    },
};

use crate::named;

/// Prints the mode in hex, a line feed, and the target of a link. It prints nothing if nothing is there. If a folder
/// of the path is a link, it prints `beneath`, a line feed, and that folder.
const LOOK: &str = r#"above=${1%/*}
while [ "$above" != . ]; do
    [ ! -L "$above" ] || { printf 'beneath\n%s' "${above#./}"; exit 0; }
    above=${above%/*}
done
[ -L "$1" ] || [ -e "$1" ] || exit 0; stat -c %f "$1" && { [ ! -L "$1" ] || readlink -n "$1"; }"#;
const LINK: &str = r#"mkdir -p "${1%/*}" && ln -sn -- "$2" "$1""#;
const KIND_BITS: u32 = 0o170_000;
const TIMEOUT_MS: u64 = 30_000;

/// A file or a symlink.
#[derive(Clone, PartialEq)]
pub struct Entry {
    /// Of a symlink, its target.
    pub data: Vec<u8>,
    pub mode: u32,
}

impl Entry {
    pub fn is_link(&self) -> bool {
        self.mode == ReviewSide::LINK
    }
}

/// What is at a path now.
pub struct Found {
    pub entry: Option<Entry>,
    expect: Expect,
}

/// Neither `fs` nor a program takes this for a home or an option.
fn local(path: &str) -> String {
    format!("./{path}")
}

pub async fn read(cx: &Cx, path: &str) -> Result<Contents> {
    cx.call(ReadFile { path: local(path) }).await
}

pub async fn look(cx: &Cx, path: &str) -> Result<Found> {
    let output = shell(cx, None, LOOK, &[&local(path)]).await?;
    let Some((mode, target)) = output.split_once('\n') else {
        return Ok(Found { entry: None, expect: Expect::Absent });
    };
    // A write would follow the link, and change a file that the review does not show.
    if mode == "beneath" {
        let message = format!("the folder {} is a link now; revert or remove that first", named(target));
        return Err(Error::new(Code::CONFLICT, message));
    }
    let mode = u32::from_str_radix(mode, 16)?;
    match mode & KIND_BITS {
        ReviewSide::LINK => Ok(Found {
            entry: Some(Entry { data: target.into(), mode: ReviewSide::LINK }),
            expect: Expect::Absent,
        }),
        ReviewSide::FILE => {
            let Contents { data, version, .. } = read(cx, path).await?;
            Ok(Found { entry: Some(Entry { data: data.0, mode }), expect: Expect::Version(version) })
        }
        _ => Err(Error::new(Code::CONFLICT, format!("{} is a folder or a special file now", named(path)))),
    }
}

pub async fn has_git_filter(cx: &Cx, path: &str) -> Result<bool> {
    let script = r#"GIT_ALLOW_PROTOCOL= git -c core.fsmonitor= check-attr filter -- "$1""#;
    let output = shell(cx, None, script, &[&local(path)]).await?;
    Ok(!output.ends_with(": unspecified\n") && !output.ends_with(": unset\n"))
}

/// Makes a path hold `wanted`. `permission` is in place of the session's.
pub async fn put(
    cx: &Cx,
    permission: Option<Permission>,
    path: &str,
    Found { mut entry, mut expect }: Found,
    wanted: Option<&Entry>,
) -> Result<()> {
    let path = local(path);
    if entry.as_ref() == wanted {
        return Ok(());
    } else if entry.as_ref().is_some_and(|now| now.is_link() || wanted.is_none_or(Entry::is_link)) {
        cx.call(Remove { path: path.clone(), permission }).await?;
        (entry, expect) = (None, Expect::Absent);
    }
    let Some(wanted) = wanted else { return Ok(()) };
    if wanted.is_link() {
        return shell(cx, permission, LINK, &[&path, str::from_utf8(&wanted.data)?]).await.map(drop);
    }
    if entry.as_ref().is_none_or(|now| now.data != wanted.data) {
        cx.call(WriteFile {
            path: path.clone(),
            data: wanted.data.clone().into(),
            expect,
            permission,
            ..WriteFile::default()
        })
        .await?;
    }
    if entry.is_none_or(|now| now.mode != wanted.mode) {
        let mode = format!("{:o}", wanted.mode & !KIND_BITS);
        shell(cx, permission, r#"chmod "$2" "$1""#, &[&path, &mode]).await?;
    }
    Ok(())
}

async fn shell(cx: &Cx, permission: Option<Permission>, script: &str, arguments: &[&str]) -> Result<String> {
    let argv = ["sh", "-c", script, "sh"].iter().chain(arguments).map(ToString::to_string).collect();
    let command = Command { argv, permission, timeout_ms: Some(TIMEOUT_MS), ..Command::default() };
    let ran = cx.call(RunCommand { command, input: Default::default(), keep_bytes: 64 << 10 }).await?;
    match ran.exit.code {
        Some(0) => Ok(ran.stdout.head),
        _ => Err(Error::failed(format!("a command on the file failed: {}", ran.stderr.head.trim()))),
    }
}
