//! The whole diff of a `write` or an `edit`, for the user who is asked to approve it. It names the
//! file that would really change, after symlinks.

use dshd_sdk::{
    Code, Cx, Declare, Error, Result,
    api::{
        approval::{Exhibit, ExhibitFormat, Preview},
        fs::ReadFile,
        tools::Invocation,
    },
    wire,
};

use crate::{Files, change, diff};

#[wire]
struct Write {
    #[serde(rename = "file_path")]
    path: String,
    content: String,
}

#[wire]
struct Edit {
    #[serde(rename = "file_path")]
    path: String,
    #[serde(flatten)]
    edits: change::Edits,
}

pub fn declare(declare: &mut Declare<Files>) {
    declare.contribute("write", Preview {}, write).contribute("edit", Preview {}, edit);
}

async fn write(_: &Files, cx: Cx, call: Invocation) -> Result<Exhibit> {
    let Write { path, content } = serde_json::from_value(call.arguments)?;
    let text = match cx.call(ReadFile { path: path.clone() }).await {
        Ok(old) => {
            diff(&old.path, Some(&old), &change::rewrite(&old.data.0, &content).map_err(Error::invalid)?)
        }
        // Its data is where the path leads.
        Err(Error { code: Code::NOT_FOUND, data, .. }) => {
            diff(data.as_ref().and_then(|real| real.as_str()).unwrap_or(&path), None, content.as_bytes())
        }
        Err(error) => return Err(error),
    };
    Ok(Exhibit { format: ExhibitFormat::Diff, text })
}

async fn edit(_: &Files, cx: Cx, call: Invocation) -> Result<Exhibit> {
    let Edit { path, edits } = serde_json::from_value(call.arguments)?;
    let old = cx.call(ReadFile { path }).await?;
    let (new, _) = edits.apply(&old.path, &old.data.0).map_err(Error::invalid)?;
    Ok(Exhibit { format: ExhibitFormat::Diff, text: diff(&old.path, Some(&old), &new) })
}
