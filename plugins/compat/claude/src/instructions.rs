//! The setting `claudeMdExcludes`. `instructions` reads the files themselves, and reports on each pattern.

use std::path::Path;

use dshd_sdk::api::setup::Exclusion;
use serde_json::Value;

use crate::{report::Report, sources::Sources};

const KEY: &str = "claudeMdExcludes";

/// What an organisation gives to every user of Claude Code on a machine.
const MANAGED: &str = "/etc/claude-code/CLAUDE.md";

pub fn translate(sources: &Sources, report: &mut Report) {
    if Path::new(MANAGED).exists() {
        let why =
            format!("dshd reads no managed file; to follow it, add `@{MANAGED}` to your own instructions");
        report.left_out(MANAGED.as_ref(), "the instructions", why);
    }
    report.take(&[KEY]);
    for file in &sources.settings {
        let values = file.keys.get(KEY).into_iter().filter(|value| !value.is_null());
        let items =
            values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        for item in items {
            let Value::String(pattern) = item else {
                report.broken(
                    &file.path,
                    format_args!("`{item}` in `{KEY}`"),
                    "a pattern is a text in quotes",
                );
                continue;
            };
            let pattern = match pattern.strip_prefix("~/") {
                Some(rest) => format!("{}/{rest}", sources.user_home.display()),
                None => pattern.clone(),
            };
            let exclusion = Exclusion { pattern, file: file.path.clone(), is_trusted: file.is_trusted };
            report.additions().excluded_instructions.push(exclusion);
        }
    }
}
