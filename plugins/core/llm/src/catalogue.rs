//! What is known of each vendor's models. The table is sorted text that is searched in place, so it costs
//! a start nothing, and a look-up only the few pages that it reads. `make-catalogue.py` writes it.

use dshd_sdk::api::llm::{Reasoning, ReasoningKind};

use crate::config::Price;

static TABLE: &str = include_str!("catalogue.tsv");

#[derive(Debug, Default, PartialEq)]
pub struct Facts {
    /// The most that a request may hold. For some models that is less than their whole window.
    pub context_window: Option<u64>,
    pub output_limit: Option<u64>,
    pub images: Option<bool>,
    pub reasoning: Option<Reasoning>,
    /// Each price with the number of input tokens above which it holds, lowest first.
    pub prices: Vec<(u64, Price)>,
}

impl Facts {
    /// The price of a whole request with this many input tokens.
    pub fn price(&self, input: u64) -> Option<Price> {
        let tier = self.prices.iter().rfind(|(above, _)| *above == 0 || input > *above);
        tier.map(|(_, price)| *price)
    }
}

/// The facts of a model, or of the one that it is a dated snapshot, an alias or a variant of.
pub fn find(vendor: &str, model: &str) -> Option<Facts> {
    let model = model.strip_prefix("models/").unwrap_or(model);
    let exact = |model: &str| line(vendor, model).and_then(parse);
    exact(model).or_else(|| exact(undated(model)?)).or_else(|| {
        // A variant such as `:nitro` has a price of its own.
        let (base, _) = model.split_once(':')?;
        Some(Facts { prices: Vec::new(), ..exact(base)? })
    })
}

/// A model's name as its vendor spells it.
pub fn spelling(vendor: &str, model: &str) -> Option<&'static str> {
    name_of(line(vendor, model)?).get(vendor.len() + 1..)
}

pub fn models_of(vendor: &str) -> impl Iterator<Item = &'static str> {
    let start = format!("{vendor}/");
    lines_from(&start).map_while(move |line| name_of(line).strip_prefix(start.as_str()))
}

fn line(vendor: &str, model: &str) -> Option<&'static str> {
    let name = format!("{vendor}/{model}");
    lines_from(&name).next().filter(|line| folded(name_of(line)).eq(folded(&name)))
}

/// The lines from the first whose name is not before this one. The comments at the top sort before any name.
fn lines_from(name: &str) -> std::str::Lines<'static> {
    let (mut low, mut high) = (0, TABLE.len());
    while low < high {
        let middle = TABLE.floor_char_boundary(low.midpoint(high));
        let start = TABLE[..middle].rfind('\n').map_or(0, |end| end + 1);
        let line = TABLE[start..].split_inclusive('\n').next().unwrap_or_default();
        if folded(name_of(line)).lt(folded(name)) {
            low = start + line.len();
        } else {
            high = start;
        }
    }
    TABLE[low..].lines()
}

fn name_of(line: &str) -> &str {
    line.split('\t').next().unwrap_or_default()
}

/// Vendors spell one model as `Opus-4.5` and as `opus-4-5`.
pub fn folded(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().map(|byte| if byte == b'.' { b'-' } else { byte.to_ascii_lowercase() })
}

pub fn undated(model: &str) -> Option<&str> {
    ["-latest", "-dddddddd", "@dddddddd", "-dddd-dd-dd"].iter().find_map(|shape| {
        let (base, end) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        let fits =
            |(byte, wanted): (u8, u8)| if wanted == b'd' { byte.is_ascii_digit() } else { byte == wanted };
        end.bytes().zip(shape.bytes()).all(fits).then_some(base)
    })
}

fn parse(line: &str) -> Option<Facts> {
    let cells: Vec<&str> = line.split('\t').collect();
    let [_, window, output, input, kind, off, efforts, prices] = cells[..] else { return None };
    let kind = match kind {
        "none" => ReasoningKind::None,
        "effort" => ReasoningKind::Effort,
        "adaptive" => ReasoningKind::Adaptive,
        "budget" => ReasoningKind::Budget,
        "switch" => ReasoningKind::Switch,
        _ => return None,
    };
    let tier = |tier: &str| {
        let (above, rates) = tier.split_once(':')?;
        let mut rates = rates.split(',').map(|rate| rate.parse().ok());
        let (input, output, cached, cache_written) =
            (rates.next()??, rates.next()??, rates.next()?, rates.next()?);
        Some((above.parse().ok()?, Price { input, output, cached, cache_written }))
    };
    let efforts = efforts.split(',').filter(|level| *level != "-").map(str::to_owned).collect();
    Some(Facts {
        context_window: Some(window.parse().ok()?),
        output_limit: Some(output.parse().ok()?).filter(|limit| *limit > 0),
        images: Some(input == "images"),
        reasoning: Some(Reasoning { kind, optional: off == "optional", efforts }),
        prices: prices.split(' ').filter(|tier| *tier != "-").map(tier).collect::<Option<_>>()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn every_line_is_found_by_its_name_and_belongs_to_a_vendor() {
        let config = Config::default().complete().unwrap();
        let lines: Vec<_> = TABLE.lines().filter(|line| !line.starts_with('#')).collect();
        for expected in &lines {
            let (vendor, model) = name_of(expected).split_once('/').unwrap();
            assert_eq!(line(vendor, model), Some(*expected));
            assert!(parse(expected).is_some(), "{expected}");
        }
        assert_eq!(config.vendors.keys().flat_map(|vendor| models_of(vendor)).count(), lines.len());
        for (vendor, model) in
            [("", ""), ("openai", ""), ("openai", "gpt"), ("zzz", "模型"), ("openai", "a\tb\n")]
        {
            assert_eq!(find(vendor, model), None);
        }
    }

    /// The catalogue has only models that take tools.
    #[test]
    fn each_default_model_is_in_the_catalogue_with_a_price_and_room_to_work() {
        for (name, vendor) in &Config::default().complete().unwrap().vendors {
            assert_eq!(spelling(name, &vendor.model), Some(vendor.model.as_str()), "{name}");
            let facts = find(name, &vendor.model).unwrap();
            assert!(facts.context_window >= Some(128_000) && facts.price(0).is_some(), "{name}");
        }
    }

    #[test]
    fn a_dated_or_aliased_name_finds_its_model() {
        let cases = [
            ("openai", "gpt-5.1-2025-11-13", "gpt-5.1"),
            ("anthropic", "claude-sonnet-4-6-20260217", "claude-sonnet-4-6"),
            ("anthropic", "claude-sonnet-4-6@20260217", "claude-sonnet-4-6"),
            ("anthropic", "Claude-Sonnet-4.6", "claude-sonnet-4-6"),
            ("xai", "grok-4.7-latest", "grok-4.7"),
            ("gemini", "models/gemini-3.8-flash", "gemini-3.8-flash"),
        ];
        for (vendor, alias, model) in cases {
            assert_eq!(find(vendor, alias), Some(find(vendor, model).unwrap()), "{alias}");
        }
        let variant = find("openrouter", "anthropic/claude-haiku-4.5:nitro").unwrap();
        assert_eq!((variant.context_window, variant.price(0)), (Some(200_000), None));
        assert_eq!(find("openai", "gpt-5.1-tiny"), None);
    }

    #[test]
    fn the_window_is_the_input_limit_and_a_long_prompt_has_the_higher_price() {
        assert_eq!(find("openai", "gpt-5.1").unwrap().context_window, Some(272_000));
        let facts = find("azure", "gpt-5.4").unwrap();
        assert_eq!(facts.context_window, Some(922_000));
        let prices = [0, 272_000, 272_001].map(|tokens| facts.price(tokens).unwrap().input);
        assert_eq!(prices, [2.5, 2.5, 5.0]);
    }
}
