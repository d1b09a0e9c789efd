//! The `apply_patch` tool, for the models that were trained on it.

mod commit;
mod hunks;
mod parse;

use std::collections::HashSet;

use dshd_sdk::{
    Code, Cx, Declare, Error, Result, Shown, ToolKind,
    api::{
        approval::{Exhibit, ExhibitFormat, Preview},
        fs::{Contents, FileKind, ReadFile, Stat},
        tools::{Completion, Invocation, Wider},
    },
    tool, wire,
};
use parse::{Action, Section};
use serde_json::{Value, json};

use crate::{
    Files, change,
    check::{Check, Subject, with_errors},
    cut, diff, notebook,
    seen::Detail,
    unchanged,
};

const NAME: &str = "apply_patch";
const ARGUMENTS: [&str; 4] = ["input", "paths", "sandbox_permissions", "justification"];

/// What a patch will do to one file.
struct Change<'a> {
    /// As the patch has it.
    path: &'a str,
    /// Where that leads.
    real: String,
    to: Option<&'a str>,
    /// `None` if the file is new, or is only moved or deleted and cannot be read whole.
    old: Option<Contents>,
    /// `None` if the file is only moved, or is deleted.
    new: Option<Vec<u8>>,
    /// The model knows all of the new content.
    is_known: bool,
}

#[wire]
struct Patched {
    paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    errors: Vec<String>,
}

pub fn declare(declare: &mut Declare<Files>) {
    declare.add(Files::apply_patch).contribute(NAME, Completion {}, complete).contribute(
        NAME,
        Preview {},
        preview,
    );
}

impl Files {
    /// Add, update, move or delete files, all or nothing:
    ///
    /// *** Begin Patch
    ///
    /// *** Add File: PATH
    ///
    /// +line
    ///
    /// *** Update File: PATH
    ///
    /// *** Move to: PATH (optional)
    ///
    /// @@ an earlier line (optional)
    ///
    /// context after a space, -old, +new
    ///
    /// *** Delete File: PATH
    ///
    /// *** End Patch
    #[tool(
        kind = ToolKind::Edit, path = "paths", heading = &[],
        stands_for = &["edit", "write"], models = &["*gpt-5*", "*gpt-6*", "*/*codex*"],
        error = Code::CONFLICT, error = Code::NOT_FOUND, error = Code::FORBIDDEN
    )]
    async fn apply_patch(
        &self,
        cx: Cx,
        #[schemars(extend("x-aliases" = ["patch", "patchText"]))] input: String,
        #[schemars(extend("x-unlisted" = true))] paths: Option<Vec<String>>,
        #[schemars(transform = crate::undescribed)] sandbox_permissions: Option<Wider>,
        #[serde(rename = "justification")] _justification: Option<String>,
    ) -> Result<Shown<Patched>> {
        let sections = parse::parse(&input).map_err(Error::invalid)?;
        // Policy has judged `paths`, so the patch may touch no others.
        let Some(paths) = paths.filter(|paths| *paths == parse::paths(&sections)) else {
            return Err(nothing_changed(Error::invalid(
                "a hook or a listener changed the patch or its `paths`, and the two no longer agree",
            )));
        };
        let changes = self.plan(&cx, &sections).await.map_err(nothing_changed)?;
        let check =
            Check::begin(&cx, &self.config, changes.iter().filter_map(Change::subject).collect()).await;
        let written = commit::commit(&cx, &changes, sandbox_permissions.map(Into::into)).await?;
        let mut files = Vec::new();
        for (change, written) in changes.iter().zip(written) {
            let Some(mut written) = written else { continue };
            if let Some(to) = change.to {
                let moved = cx
                    .call(Stat { paths: vec![to.to_owned()] })
                    .await
                    .ok()
                    .and_then(|mut found| found.pop()?);
                written.path = moved.map_or(written.path, |moved| moved.path);
            }
            files.push(self.seen.written(&cx, Detail::new(written, None), change.is_known));
        }
        let errors = check.end().await;
        let text = with_errors(changes.iter().map(Change::summary).collect::<Vec<_>>().join("\n"), &errors);
        let detail = json!({"files": files, "diff": cut(diffs(&changes), &self.config)});
        Ok(Shown::new(Patched { paths, errors }, text).with_detail(&detail))
    }

    /// Works out every change before any is made.
    async fn plan<'a>(&self, cx: &Cx, sections: &'a [Section<'a>]) -> Result<Vec<Change<'a>>> {
        let (mut changes, mut named) = (Vec::new(), HashSet::new());
        for Section { path, action } in sections {
            let read = cx.call(ReadFile { path: (*path).to_owned() }).await;
            let real = match &read {
                Ok(file) => &file.path,
                // Its data is where the path leads.
                Err(error) => error.data.as_ref().and_then(|real| real.as_str()).unwrap_or(path),
            };
            let mut change =
                Change { path, real: real.to_owned(), to: None, old: None, new: None, is_known: true };
            match action {
                Action::Add { content, replaces } => {
                    change.old = match read {
                        Err(error) if matches!(error.code, Code::NOT_FOUND | Code::FORBIDDEN) => None,
                        read => Some(read?),
                    };
                    if let Some(old) = change.old.as_ref().filter(|_| !replaces) {
                        self.seen.require(cx, old).await?;
                    }
                    let old = change.old.as_ref().map_or(&[][..], |old| &old.data.0);
                    change.new = Some(change::rewrite(old, content).map_err(unchanged(path))?);
                }
                Action::Update { to, hunks } if !hunks.is_empty() => {
                    let old = read?;
                    let apply = |file: &[u8]| Ok((hunks::apply(file, hunks)?, ()));
                    change.new = Some(notebook::change(path, &old.data.0, apply).map_err(unchanged(path))?.0);
                    change.is_known = self.seen.has(cx, &old).await?;
                    (change.to, change.old) = (to.filter(|to| to != path), Some(old));
                }
                Action::Update { to, .. } => (change.to, change.old) = (*to, movable(cx, path, read).await?),
                Action::Delete => change.old = movable(cx, path, read).await?,
            }
            if change.new.is_none() {
                change.real = own_path(cx, path).await?;
                change.old.take_if(|old| old.path != change.real);
            }
            if !named.insert(change.real.clone()) {
                return Err(Error::invalid(format!(
                    "the patch names {} twice; use two patches",
                    change.real
                )));
            }
            changes.push(change);
        }
        Ok(changes)
    }
}

/// A file that is too large to read, or a broken link, can still be moved or deleted.
async fn movable(cx: &Cx, path: &str, read: Result<Contents>) -> Result<Option<Contents>> {
    let Err(error) = read else { return read.map(Some) };
    let info = cx.call(Stat { paths: vec![path.to_owned()] }).await?.pop().flatten();
    info.filter(|info| info.kind != FileKind::Directory).map(|_| None).ok_or(error)
}

/// Where a path leads without following a symlink at its end, since it is the link that is moved or deleted.
async fn own_path(cx: &Cx, path: &str) -> Result<String> {
    let (dir, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let found = cx.call(Stat { paths: vec![format!("{dir}.")] }).await?.pop().flatten();
    Ok(found.map_or_else(|| path.to_owned(), |dir| format!("{}/{name}", dir.path.trim_end_matches('/'))))
}

impl Change<'_> {
    fn subject(&self) -> Option<Subject<'_>> {
        let old = self.old.as_ref().map(|old| (self.path, &old.data.0[..]));
        Some(Subject { old, path: self.to.unwrap_or(self.path), data: self.new.as_ref()? })
    }

    fn summary(&self) -> String {
        match self {
            Self { real, to: Some(to), .. } => format!("Moved {real} to {to}."),
            Self { real, new: None, .. } => format!("Deleted {real}."),
            Self { real, old: None, .. } => format!("Created {real}."),
            Self { real, .. } => format!("Edited {real}."),
        }
    }
}

/// Each file's diff comes after a line that says what happens to it, since frontends drop a diff's own names.
fn diffs(changes: &[Change]) -> String {
    let one = |change: &Change| {
        let lines = match change {
            Change { real, old, new: Some(new), .. } => diff(real, old.as_ref(), new),
            Change { real, old: Some(old), to: None, .. } if !old.data.0.contains(&0) => {
                diff(real, Some(old), &[])
            }
            _ => String::new(),
        };
        format!("{}\n{lines}", change.summary())
    };
    changes.iter().map(one).collect()
}

fn nothing_changed(error: Error) -> Error {
    Error::new(error.code, format!("No file was changed. {error}"))
}

/// Adds `paths`, by which rules, approvals and hooks know what the patch touches.
async fn complete(_: &Files, _: Cx, mut arguments: Value) -> Result<Value> {
    // One such as `workdir` would change what the paths mean.
    let mut given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    if let Some((name, _)) = given.find(|(name, _)| !ARGUMENTS.contains(&name.as_str())) {
        return Err(Error::invalid(format!("it has no argument `{name}`; the patch goes in `input`")));
    }
    let sections = parse::parse(arguments["input"].as_str().unwrap_or_default()).map_err(Error::invalid)?;
    arguments["paths"] = json!(parse::paths(&sections));
    Ok(arguments)
}

async fn preview(files: &Files, cx: Cx, call: Invocation) -> Result<Exhibit> {
    let sections =
        parse::parse(call.arguments["input"].as_str().unwrap_or_default()).map_err(Error::invalid)?;
    Ok(Exhibit { format: ExhibitFormat::Diff, text: diffs(&files.plan(&cx, &sections).await?) })
}
