//! Where a path leads, and what the policy allows there.

use std::fs;

use dshd_sdk::{
    Error, Result,
    api::fs::{Locate, Place},
};

use super::{Job, read::info};
use crate::{resolve::Resolved, rules::Access};

impl Job {
    pub(super) fn places(&self, Locate { paths }: Locate) -> Result<Vec<Place>> {
        let locate = |path: &String| {
            let real = Resolved::of(&self.rules.absolute(path))?.real;
            // With its bytes replaced, it would name another file than the one that the user is asked about.
            let not_text = || Error::invalid(format!("{path} leads to a path that is not UTF-8"));
            Ok(Place {
                path: real.to_str().ok_or_else(not_text)?.to_owned(),
                kind: fs::metadata(&real).ok().map(|found| info(&real, &found).kind),
                readable: self.rules.check(&real, Access::Read).is_ok(),
                // An exception for a file with secrets gives more than writing.
                writable: self.rules.check(&real, Access::Write).is_ok() && !self.may_hold_secrets(&real),
            })
        };
        paths.iter().map(locate).collect()
    }
}
