//! The words for setting up a model that runs on this machine.

use dshd_sdk::api::local::{Downloaded, LocalPlan};

/// The key of config that names the default model.
pub const MODEL_KEY: &str = "plugins.llm.config.model";

/// What the user agrees to.
pub fn describe(plan: &LocalPlan) -> String {
    let LocalPlan { model, path, program, url, bytes, memory_bytes, license, .. } = plan;
    let mut lines = vec![format!("  Model     {model}")];
    lines.extend(license.as_ref().map(|license| format!("  Licence   {license}")));
    if let Some(url) = url {
        lines.push(format!("  Download  about {}, from {url}", size(*bytes)));
        lines.push(format!("  To        {path}"));
    }
    lines.push(format!("  Run by    {program}"));
    // The window and the system take memory too.
    if let Some(memory) = memory_bytes.filter(|memory| *memory / 3 * 2 < *bytes) {
        lines.push(format!("This machine has {} of memory, which may be too little for it.", size(memory)));
    }
    lines.join("\n")
}

pub fn percent(Downloaded { bytes, total }: Downloaded) -> u64 {
    bytes.saturating_mul(100) / total.max(1)
}

/// Such as ` 40%  1.1 GB of 2.7 GB`.
pub fn progress(downloaded @ Downloaded { bytes, total }: Downloaded) -> String {
    let verifying = if bytes == total { ", verifying" } else { "" };
    format!("{:>3}%  {} of {}{verifying}", percent(downloaded), size(bytes), size(total))
}

fn size(bytes: u64) -> String {
    match bytes {
        1_000_000_000.. => format!("{:.1} GB", bytes as f64 / 1e9),
        _ => format!("{} MB", bytes.div_ceil(1_000_000)),
    }
}
