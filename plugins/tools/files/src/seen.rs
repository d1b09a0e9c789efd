//! Which versions of which files the model has seen. The log is the record.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use dshd_sdk::{
    Code, Cx, Error, Fold, Handlers, Result,
    api::{
        fs::{Contents, Written},
        log::NestedResult,
        scope::AnyScope,
        tools::{FileDetail, ToolResult},
    },
    wire,
};

/// What this process has shown or written, by scope. A result reaches the log only after its call.
#[derive(Default)]
pub struct Seen(RefCell<HashMap<String, Versions>>);

/// By path.
#[derive(Clone, Default)]
struct Versions(HashMap<String, HashSet<String>>);

/// What is logged of a file that was changed.
#[wire]
pub struct Detail {
    #[serde(flatten)]
    pub file: FileDetail,
    /// The model changed a part of a file that it had not seen, so it does not know this version either.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unseen: bool,
}

impl Detail {
    pub fn new(Written { path, version }: Written, diff: Option<String>) -> Self {
        Self { file: FileDetail { path, version, diff }, unseen: false }
    }
}

impl Fold for Versions {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|this, result: ToolResult, _| this.add_result(&result));
        on.event(|this, nested: NestedResult, _| this.add_result(&nested.result));
    }
}

impl Versions {
    fn add(&mut self, FileDetail { path, version, .. }: &FileDetail) {
        self.0.entry(path.clone()).or_default().insert(version.clone());
    }

    fn add_result(&mut self, result: &ToolResult) {
        let Some(detail) = &result.detail else { return };
        let each = detail["files"].as_array().map_or(std::slice::from_ref(detail), Vec::as_slice);
        each.iter()
            .filter(|file| file["unseen"] != true)
            .flat_map(FileDetail::all_in)
            .for_each(|file| self.add(&file));
    }

    /// `None` if no version of the file is known.
    fn has(&self, Contents { path, version, .. }: &Contents) -> Option<bool> {
        self.0.get(path).map(|seen| seen.contains(version))
    }
}

impl Seen {
    pub fn note(&self, cx: &Cx, file: &FileDetail) {
        self.0.borrow_mut().entry(cx.scope().to_owned()).or_default().add(file);
    }

    /// Notes a file that was changed, if the model knows all that it now holds.
    pub fn written(&self, cx: &Cx, detail: Detail, is_known: bool) -> Detail {
        if is_known {
            self.note(cx, &detail.file);
        }
        Detail { unseen: !is_known, ..detail }
    }

    pub fn forget(&self, scope: &str) {
        self.0.borrow_mut().remove(scope);
    }

    pub async fn has(&self, cx: &Cx, file: &Contents) -> Result<bool> {
        Ok(self.look_up(cx, file).await? == Some(true))
    }

    pub async fn require(&self, cx: &Cx, file: &Contents) -> Result<()> {
        let why = match self.look_up(cx, file).await? {
            Some(true) => return Ok(()),
            Some(false) => "has changed since you read it; read it again",
            None => "exists, and you have not read it; read it first",
        };
        Err(Error::new(Code::CONFLICT, format!("{} {why}", file.path)))
    }

    async fn look_up(&self, cx: &Cx, file: &Contents) -> Result<Option<bool>> {
        let noted = self.0.borrow().get(cx.scope()).and_then(|versions| versions.has(file));
        if noted == Some(true) {
            return Ok(noted);
        }
        let AnyScope { session: Some(session), .. } = cx.scope_data().await? else { return Ok(noted) };
        Ok(cx.fold::<Versions>(&session).await?.has(file).max(noted))
    }
}
