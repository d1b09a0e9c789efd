//! The text of `/cost`.

use dshd_sdk::api::{
    insight::Tally,
    usage::{ModelSpending, Spending},
};

use crate::{
    spending::add,
    text::{count, percent},
};

pub fn show(Spending { models: all, subagents, unpriced, .. }: &Spending) -> String {
    if all.is_empty() {
        return "No model has replied yet.".to_owned();
    }
    let of = |is_its: &dyn Fn(&ModelSpending) -> bool| sum(all.iter().filter(|row| is_its(row)));
    let (models, mut blocks) = (distinct(all.iter().map(|row| row.model.as_str())), Vec::new());
    for model in &models {
        blocks.push(format!("{model}\n{}", rows(of(&|row| row.model == *model))));
    }
    if models.len() > 1 {
        blocks.push(format!("All models\n{}", rows(of(&|_| true))));
    }

    let own = all.iter().filter(|row| !row.by_subagents);
    let mut shares = Vec::new();
    for purpose in distinct(own.filter_map(|row| row.purpose.as_deref())) {
        let its = of(&|row| !row.by_subagents && row.purpose.as_deref() == Some(purpose));
        shares.push(brief(&format!("Side requests: {purpose}"), its));
    }
    if all.iter().any(|row| row.by_subagents) {
        shares.push(brief(&format!("Subagents: {subagents}"), of(&|row| row.by_subagents)));
    }
    blocks.extend((!shares.is_empty()).then(|| format!("Of that\n{}", shares.join("\n"))));
    if *unpriced > 0 {
        let requests = if *unpriced == 1 { "1 request".to_owned() } else { format!("{unpriced} requests") };
        blocks.push(format!(
            "The cost of {requests} is not known: the model has no price, or its server counted no tokens. \
             Set the model's `price` in the config of `llm`."
        ));
    }
    blocks.join("\n\n")
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

fn sum<'a>(rows: impl Iterator<Item = &'a ModelSpending>) -> Tally {
    let mut all = Tally::default();
    for &ModelSpending { replies, unpriced, usage, .. } in rows {
        add(&mut all, Tally { replies, unpriced, usage });
    }
    all
}

fn rows(Tally { replies, unpriced, usage }: Tally) -> String {
    let row = |label: &str, value: String| format!("  {label:<8}  {value}");
    let mut rows = vec![row("Cost", cost(usage.cost, unpriced)), row("Requests", replies.to_string())];
    if usage.input == 0 && usage.output == 0 {
        rows.push(row("Tokens", "not counted by the server".to_owned()));
    } else {
        let hits = format!("{} ({} of the input)", count(usage.cached), percent(usage.cached, usage.input));
        rows.extend([row("Input", count(usage.input)), row("Cached", hits)]);
        rows.extend((usage.cache_written > 0).then(|| row("To cache", count(usage.cache_written))));
        rows.push(row("Output", count(usage.output)));
    }
    rows.join("\n")
}

pub fn brief(name: &str, Tally { unpriced, usage, .. }: Tally) -> String {
    format!(
        "  {name}\n    {} in, {} out, {}",
        count(usage.input),
        count(usage.output),
        cost(usage.cost, unpriced)
    )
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
