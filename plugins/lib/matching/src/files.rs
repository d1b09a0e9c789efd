//! The files that a call reads or changes, for a rule's `reads` and `writes`.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use dshd_path_patterns::{PathPatterns, fixed_part};
use dshd_sdk::{
    Code, Cx, Result,
    api::fs::{FileKind, Locate, Place},
};
use dshd_shell::NamedFile;

use crate::{Rule, paths::absolute};

#[derive(Default)]
pub struct Files {
    cwd: PathBuf,
    named: Vec<NamedFile>,
    /// Where those, and the starts of the patterns, lead.
    places: HashMap<String, Place>,
}

impl Files {
    pub fn new(cwd: PathBuf, named: Vec<NamedFile>) -> Self {
        Self { cwd, named, places: HashMap::new() }
    }

    /// Asks `fs`, since the files may be on another machine.
    pub async fn locate(&mut self, cx: &Cx, rules: &[&Rule]) -> Result<()> {
        if self.named.is_empty() {
            return Ok(());
        }
        let starts =
            rules.iter().flat_map(|rule| rule.reads.iter().chain(&rule.writes)).map(|it| fixed_part(it));
        let named = self.named.iter().map(|file| file.path.to_string_lossy().into_owned());
        let paths: BTreeSet<String> = starts.chain(named).chain([".".to_owned()]).collect();
        let mut batches = vec![Vec::from_iter(paths)];
        while let Some(mut paths) = batches.pop() {
            match cx.call(Locate { paths: paths.clone() }).await {
                Ok(places) => self.places.extend(paths.into_iter().zip(places)),
                Err(error) if error.is_interruption() || error.code == Code::UNAVAILABLE => {
                    return Err(error);
                }
                Err(error) if error.code == Code::UNKNOWN_METHOD => break,
                // One path that leads nowhere, such as a loop of links, must not cost the others their places.
                Err(_) if paths.len() > 1 => batches.extend([paths.split_off(paths.len() / 2), paths]),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Whether the rule names one of them, as it is written or where it leads.
    pub fn any_named_by(&self, rule: &Rule) -> bool {
        [(&rule.reads, false), (&rule.writes, true)].into_iter().any(|(patterns, is_changed)| {
            let mut files = self.named.iter().filter(|file| file.is_changed == is_changed).peekable();
            let patterns = files.peek().map(|_| self.compile(patterns, true)).unwrap_or_default();
            files.any(|file| self.covered(&patterns, &file.path).contains(&true))
        })
    }

    /// Whether for each of them a rule names both how it is written and where it leads.
    pub fn all_named_by(&self, rules: &[&Rule]) -> bool {
        let is_named = |file: &NamedFile| {
            rules.iter().any(|rule| {
                let patterns = self.compile(if file.is_changed { &rule.writes } else { &rule.reads }, false);
                self.covered(&patterns, &file.path) == [true, true]
            })
        };
        !self.named.is_empty() && self.named.iter().all(is_named)
    }

    fn compile(&self, patterns: &[String], ignores_case: bool) -> PathPatterns {
        PathPatterns::new(patterns, ignores_case, |path| self.forms(path))
    }

    fn covered(&self, patterns: &PathPatterns, path: &Path) -> Vec<bool> {
        let path = &*path.to_string_lossy();
        let is_directory = self.places.get(path).is_some_and(|place| place.kind == Some(FileKind::Directory));
        self.forms(path).iter().map(|form| patterns.covers(form, is_directory)).collect()
    }

    fn forms(&self, path: &str) -> Vec<PathBuf> {
        let real = self.places.get(path).map(|place| PathBuf::from(&place.path));
        [absolute(&self.cwd, path).into()].into_iter().chain(real).collect()
    }
}
