//! Keeps the agent from the files that restrict it.

use std::path::Path;

use crate::report::Report;

/// The agent changes it only with the user's approval. On a machine whose sandbox cannot cover a path in the
/// workspace, that holds only for the file tools.
pub fn protect(path: &Path, report: &mut Report) {
    let (path, all) = (path.display().to_string(), &mut report.additions().read_only_where_possible);
    if !all.contains(&path) {
        all.push(path);
    }
}
