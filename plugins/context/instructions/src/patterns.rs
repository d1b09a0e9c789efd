//! The globs of a rule's `paths`, and of the files to leave out.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::disk::Outcome;

const PATTERN_BYTES: usize = 1000;

#[derive(Clone, Default)]
pub struct Patterns {
    wanted: GlobSet,
    /// Those that start with `!`.
    unwanted: GlobSet,
}

impl Patterns {
    /// For paths from a rule's directory. Also each pattern that matches nothing because it is broken, and why.
    pub fn relative(patterns: &[String]) -> (Self, Vec<(String, String)>) {
        let (mut sets, mut broken) = ([GlobSetBuilder::new(), GlobSetBuilder::new()], Vec::new());
        for written in patterns {
            let (set, pattern) = written.strip_prefix('!').map_or((0, written.as_str()), |rest| (1, rest));
            let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
            if let Err(why) = add(&mut sets[set], pattern) {
                broken.push((written.clone(), why));
            }
        }
        let [wanted, unwanted] = sets.map(|set| {
            set.build().unwrap_or_else(|error| {
                broken.push((patterns.join(", "), error.kind().to_string()));
                GlobSet::empty()
            })
        });
        (Self { wanted, unwanted }, broken)
    }

    pub fn absolute(pattern: &str) -> Outcome<Self> {
        if !pattern.starts_with(['/', '*', '{']) {
            return Err("it is matched against whole paths; start it with `/` or `**/`".to_owned());
        }
        let mut set = GlobSetBuilder::new();
        add(&mut set, pattern)?;
        Ok(Self { wanted: set.build().map_err(|error| error.kind().to_string())?, ..Self::default() })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.wanted.is_match(path) && !self.unwanted.is_match(path)
    }
}

fn add(set: &mut GlobSetBuilder, pattern: &str) -> Outcome<()> {
    if pattern.len() > PATTERN_BYTES {
        return Err(format!("it is longer than {PATTERN_BYTES} bytes"));
    }
    if ["!(", "@(", "+(", "?(", "*("].iter().any(|start| pattern.contains(start)) {
        return Err("groups such as `@(a|b)` and `!(a)` are not supported; use `{a,b}`".to_owned());
    }
    // A folder's name stands for all that it holds.
    let is_name = !pattern.rsplit('/').next().unwrap_or_default().contains('*');
    let pattern = pattern.trim_end_matches('/');
    for pattern in [pattern.to_owned()].into_iter().chain(is_name.then(|| format!("{pattern}/**"))) {
        let glob = GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build();
        set.add(glob.map_err(|error| error.kind().to_string())?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relative(patterns: &[&str]) -> (Patterns, Vec<(String, String)>) {
        Patterns::relative(&patterns.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn a_rule_s_paths_match_from_its_directory() {
        for (patterns, matching, other) in [
            (&["**/*.ts"][..], "a.ts x/y/a.ts .hidden/a.ts", "a.tsx"),
            (&["*.md"], "a.md", "docs/a.md"),
            (&["src/**/*"], "src/a src/x/a", "lib/src/a"),
            (&["ui/*.tsx"], "ui/a.tsx", "ui/x/a.tsx"),
            (&["{a,b}/{c,d}/*.{ts,tsx}"], "a/d/x.ts b/c/x.tsx", "a/b/x.ts"),
            (&["{src/**,*.{js,mjs}}"], "src/x/a a.mjs", "lib/a.js"),
            (&["*.ts{,x}"], "a.ts a.tsx", "a.js"),
            (&["./api", "/db/"], "api api/x/a db/a", "apis/a"),
            (&["src/**", "!**/*.test.ts"], "src/a.ts", "src/a.test.ts"),
            (&[r"old\[1/**", "v[12]/*"], "old[1/a v2/a", "v3/a"),
            (&["app/(shop)/**"], "app/(shop)/a", "app/shop/a"),
        ] {
            let (compiled, broken) = relative(patterns);
            assert_eq!(broken, []);
            assert!(matching.split(' ').all(|path| compiled.matches(path.as_ref())), "{patterns:?}");
            assert!(!other.split(' ').any(|path| compiled.matches(path.as_ref())), "{patterns:?}");
        }
    }

    #[test]
    fn a_broken_pattern_is_named_and_the_others_still_match() {
        for bad in ["old[1/**", "{a,b", "src/!(x)/**", &"{".repeat(5000)] {
            let (compiled, broken) = relative(&[bad, "*.md"]);
            assert_eq!(broken.iter().map(|(pattern, _)| pattern.as_str()).collect::<Vec<_>>(), [bad]);
            assert!(compiled.matches("a.md".as_ref()));
        }
    }

    #[test]
    fn many_braces_are_not_multiplied_out() {
        assert!(relative(&[&"{a,b}".repeat(100)]).0.matches("ab".repeat(50).as_ref()));
    }

    #[test]
    fn a_pattern_to_leave_out_matches_whole_paths() {
        let matches = |pattern| Patterns::absolute(pattern).map(|it| it.matches("/w/.x/old/A.md".as_ref()));
        for pattern in ["**/old/A.md", "/w/.x/old/A.md", "/w/**", "**/o*/**"] {
            assert_eq!(matches(pattern), Ok(true), "{pattern}");
        }
        assert_eq!(matches("/w/*/A.md"), Ok(false));
        assert!(matches("old/A.md").is_err());
    }
}
