//! The text of `/cost`.

use dshd_sdk::api::usage::{ModelSpending, Spending};

use crate::text::{count, percent};

pub fn show(Spending { models: all, subagents, unpriced, .. }: &Spending) -> String {
    if all.is_empty() {
        return "No model has replied yet.".to_owned();
    }
    let of = |is_its: &dyn Fn(&ModelSpending) -> bool| Sum::of(all.iter().filter(|row| is_its(row)));
    let (models, mut blocks) = (distinct(all.iter().map(|row| row.model.as_str())), Vec::new());
    for model in &models {
        blocks.push(format!("{model}\n{}", of(&|row| row.model == *model).rows()));
    }
    if models.len() > 1 {
        blocks.push(format!("All models\n{}", of(&|_| true).rows()));
    }

    let own = all.iter().filter(|row| !row.by_subagents);
    let mut shares = Vec::new();
    for purpose in distinct(own.filter_map(|row| row.purpose.as_deref())) {
        let sum = of(&|row| !row.by_subagents && row.purpose.as_deref() == Some(purpose));
        shares.push(sum.brief(&format!("Side requests: {purpose}")));
    }
    if all.iter().any(|row| row.by_subagents) {
        shares.push(of(&|row| row.by_subagents).brief(&format!("Subagents: {subagents}")));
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

#[derive(Default)]
struct Sum {
    replies: u32,
    unpriced: u32,
    input: u64,
    cached: u64,
    cache_written: u64,
    output: u64,
    cost: Option<f64>,
}

impl Sum {
    fn of<'a>(rows: impl Iterator<Item = &'a ModelSpending>) -> Self {
        rows.fold(Self::default(), |sum, ModelSpending { replies, unpriced, usage, .. }| Self {
            replies: sum.replies + replies,
            unpriced: sum.unpriced + unpriced,
            input: sum.input.saturating_add(usage.input),
            cached: sum.cached.saturating_add(usage.cached),
            cache_written: sum.cache_written.saturating_add(usage.cache_written),
            output: sum.output.saturating_add(usage.output),
            cost: usage.cost.map(|cost| cost + sum.cost.unwrap_or(0.0)).or(sum.cost),
        })
    }

    fn rows(&self) -> String {
        let row = |label: &str, value: String| format!("  {label:<8}  {value}");
        let mut rows =
            vec![row("Cost", cost(self.cost, self.unpriced)), row("Requests", self.replies.to_string())];
        if self.input == 0 && self.output == 0 {
            rows.push(row("Tokens", "not counted by the server".to_owned()));
        } else {
            let hits = format!("{} ({} of the input)", count(self.cached), percent(self.cached, self.input));
            rows.extend([row("Input", count(self.input)), row("Cached", hits)]);
            rows.extend((self.cache_written > 0).then(|| row("To cache", count(self.cache_written))));
            rows.push(row("Output", count(self.output)));
        }
        rows.join("\n")
    }

    fn brief(&self, name: &str) -> String {
        format!(
            "  {name}\n    {} in, {} out, {}",
            count(self.input),
            count(self.output),
            cost(self.cost, self.unpriced)
        )
    }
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
