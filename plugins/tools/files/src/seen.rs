//! Which versions of which files the model has seen. The log is the record, and this a cache of it.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{fs::Contents, scope::AnyScope, sessions::Read, tools::FileDetail},
    wire,
};

/// By scope.
#[derive(Default)]
pub struct Seen(RefCell<HashMap<String, Known>>);

#[derive(Default)]
struct Known {
    /// By path.
    versions: HashMap<String, HashSet<String>>,
    /// The position in the log up to which `versions` has it all.
    read_to: u64,
}

/// A `tool/result`, or the `nested/result` that holds one.
#[wire]
struct Logged {
    detail: Option<FileDetail>,
    result: Option<Box<Logged>>,
}

impl Seen {
    pub fn note(&self, cx: &Cx, FileDetail { path, version, .. }: &FileDetail) {
        self.with(cx, |known| known.versions.entry(path.clone()).or_default().insert(version.clone()));
    }

    pub fn forget(&self, scope: &str) {
        self.0.borrow_mut().remove(scope);
    }

    pub async fn require(&self, cx: &Cx, Contents { path, version, .. }: &Contents) -> Result<()> {
        let is_current =
            || self.with(cx, |known| known.versions.get(path).map(|seen| seen.contains(version)));
        if is_current() != Some(true) {
            self.catch_up(cx).await?;
        }
        let why = match is_current() {
            Some(true) => return Ok(()),
            Some(false) => "has changed since you read it; read it again",
            None => "exists, and you have not read it; read it first",
        };
        Err(Error::new(Code::CONFLICT, format!("{path} {why}")))
    }

    async fn catch_up(&self, cx: &Cx) -> Result<()> {
        let AnyScope { session: Some(session), .. } = cx.scope_data().await? else { return Ok(()) };
        let types = vec!["tool/result".to_owned(), "nested/result".to_owned()];
        let mut next = Some(self.with(cx, |known| known.read_to));
        while let Some(from) = next {
            let page =
                cx.call(Read { session: session.clone(), from, types: types.clone(), limit: None }).await?;
            for event in page.events {
                // Other tools log details of other shapes.
                let logged = event.data.parse::<Logged>().ok();
                if let Some(detail) =
                    logged.and_then(|logged| logged.detail.or_else(|| logged.result?.detail))
                {
                    self.note(cx, &detail);
                }
                self.with(cx, |known| known.read_to = event.seq + 1);
            }
            next = page.next;
        }
        Ok(())
    }

    fn with<T>(&self, cx: &Cx, look: impl FnOnce(&mut Known) -> T) -> T {
        look(self.0.borrow_mut().entry(cx.scope().to_owned()).or_default())
    }
}
