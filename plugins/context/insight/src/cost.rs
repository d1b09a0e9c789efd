//! The text of `/cost`.

use dshd_sdk::api::{llm::Usage, usage::Spending};

use crate::text::{count, percent};

pub fn show(spent: &Spending) -> String {
    if spent.models.is_empty() {
        return "No model has replied yet.".to_owned();
    }
    let mut lines = Vec::new();
    for model in &spent.models {
        lines.push(model.model.clone());
        lines.extend(rows(&model.usage, model.replies, 0));
    }
    lines.join("\n")
}

fn rows(usage: &Usage, replies: u32, unpriced: u32) -> Vec<String> {
    let row = |label: &str, value: String| format!("  {label:<8}  {value}");
    let hits = format!("{} ({} of the input)", count(usage.cached), percent(usage.cached, usage.input));
    let mut rows =
        vec![row("Requests", replies.to_string()), row("Input", count(usage.input)), row("Cached", hits)];
    rows.extend((usage.cache_written > 0).then(|| row("To cache", count(usage.cache_written))));
    rows.extend([row("Output", count(usage.output)), row("Cost", cost(usage.cost, unpriced))]);
    rows
}

/// What is not known, or is very little, never reads as nothing.
fn cost(known: Option<f64>, unpriced: u32) -> String {
    let amount = match known {
        None => return "not known".to_owned(),
        Some(0.0) if unpriced > 0 => return "not known".to_owned(),
        Some(dollars) if dollars > 0.0 && dollars < 0.0001 && unpriced == 0 => {
            return "under $0.0001".to_owned();
        }
        Some(dollars) if dollars < 1.0 => format!("${dollars:.4}"),
        Some(dollars) => format!("${dollars:.2}"),
    };
    if unpriced > 0 { format!("at least {amount}") } else { amount }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cost_that_is_not_known_or_tiny_never_reads_as_zero() {
        for (known, unpriced, expected) in [
            (None, 2, "not known"),
            (Some(0.0), 1, "not known"),
            (Some(0.0), 0, "$0.0000"),
            (Some(0.00001), 0, "under $0.0001"),
            (Some(0.25), 1, "at least $0.2500"),
            (Some(12.345), 0, "$12.35"),
        ] {
            assert_eq!(super::cost(known, unpriced), expected);
        }
    }
}
