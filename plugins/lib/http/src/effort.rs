//! Finds the level of effort that a model has for the one that was asked for.

use dshd_sdk::{
    Error, Result,
    api::llm::{Reasoning, ReasoningKind},
};

/// The levels that vendors use, lowest first.
pub const EFFORTS: [&str; 6] = ["minimal", "low", "medium", "high", "xhigh", "max"];

/// The tokens of thinking for a level, on a model that takes a budget. With no level, those of `medium`.
pub fn thinking_budget(effort: Option<&str>) -> u64 {
    match effort {
        Some("minimal") => 1_024,
        Some("low") => 4_096,
        Some("high") => 16_384,
        Some("xhigh" | "max") => 24_000,
        _ => 8_192,
    }
}

/// `off`, a level that the model takes, or `None` to leave it to the server.
pub fn nearest(asked: &str, reasoning: &Reasoning, model: &str) -> Result<Option<String>> {
    let Reasoning { kind, optional, efforts } = reasoning;
    let rank = |level: &str| EFFORTS.iter().position(|known| *known == level);
    let level = match asked {
        _ if *kind == ReasoningKind::None => return Ok(None),
        "off" | "none" if *optional => "off",
        "off" | "none" if *kind == ReasoningKind::Switch => return Ok(None),
        "off" | "none" => efforts.first().map_or("low", String::as_str),
        _ if efforts.is_empty() && *kind != ReasoningKind::Budget => asked,
        _ if efforts.iter().any(|level| level == asked) => asked,
        _ => {
            let own: Vec<&str> = efforts.iter().map(String::as_str).collect();
            let levels = if own.is_empty() { &EFFORTS[..] } else { &own[..] };
            // Of two that are as near, the higher comes first.
            let distances =
                levels.iter().rev().filter_map(|level| Some((rank(level)?.abs_diff(rank(asked)?), *level)));
            let Some((_, level)) = distances.min_by_key(|(distance, _)| *distance) else {
                let levels = levels.join(", ");
                return Err(Error::invalid(format!(
                    "`{model}` has no effort `{asked}`; choose one of {levels} with --effort or /effort"
                )));
            };
            level
        }
    };
    Ok(Some(level.to_owned()))
}

#[cfg(test)]
mod tests {
    use ReasoningKind::{Adaptive, Budget, Effort, Switch};

    use super::*;

    fn reasoning(kind: ReasoningKind, optional: bool, efforts: &str) -> Reasoning {
        Reasoning { kind, optional, efforts: efforts.split_whitespace().map(str::to_owned).collect() }
    }

    #[test]
    fn an_effort_that_the_model_lacks_goes_to_the_nearest() {
        for (kind, optional, efforts, asked, expected) in [
            (Effort, true, "low high max", "low", Some("low")),
            (Effort, true, "low high max", "medium", Some("high")),
            (Effort, true, "low high max", "minimal", Some("low")),
            (Effort, true, "low medium high", "max", Some("high")),
            (Effort, true, "low high", "none", Some("off")),
            (Effort, true, "", "turbo", Some("turbo")),
            (Adaptive, false, "medium high", "off", Some("medium")),
            (Adaptive, false, "", "off", Some("low")),
            (Budget, true, "", "xhigh", Some("xhigh")),
            (Switch, false, "", "off", None),
            (ReasoningKind::None, true, "", "off", None),
            (ReasoningKind::None, true, "", "high", None),
        ] {
            let found = nearest(asked, &reasoning(kind, optional, efforts), "m").unwrap();
            assert_eq!(found.as_deref(), expected, "{asked} for {kind:?} with {efforts}");
        }
    }

    #[test]
    fn a_word_that_is_no_level_gets_an_error_with_the_model_s_levels() {
        let error = nearest("hihg", &reasoning(Effort, true, "low high"), "m").unwrap_err();
        assert_eq!(
            error.message,
            "`m` has no effort `hihg`; choose one of low, high with --effort or /effort"
        );
    }
}
