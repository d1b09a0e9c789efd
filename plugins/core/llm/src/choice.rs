//! `llm.checkChoice`: whether a model or an effort that the user has typed is wrong.
//!
//! Only a server's own list shows that a name is wrong, since a model may be newer than the catalogue. So a
//! name passes if there is no list.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use dshd_model_http::EFFORTS;
use dshd_sdk::{
    Code, Cx, Error, Result,
    api::llm::{
        Catalog, CheckChoice, CheckedChoice, Endpoint, NO_MODEL, ReasoningKind, Served, UNAUTHORIZED,
        UNREACHABLE,
    },
    did_you_mean,
};
use tokio::time::timeout;
use wildmatch::WildMatch;

use crate::{
    Llm,
    catalogue::{self, folded, undated},
    providers::{Providers, Route},
};

/// How long a user waits for a server's list.
pub const LIST_MS: u64 = 2000;

/// A refusal names all the models of a list that has no more than these.
const NAMED_MODELS: usize = 6;

impl Llm {
    pub(crate) async fn check_choice(&self, cx: Cx, asked: CheckChoice) -> Result<CheckedChoice> {
        let (providers, mut checked) = (self.providers(&cx, None).await?, CheckedChoice::default());
        if let Some(typed) = asked.model.as_deref().filter(|_| !asked.keeps_model) {
            self.check_model(&cx, &providers, typed.trim(), &mut checked).await?;
        }
        let Some(typed) = asked.effort.as_deref().map(str::trim) else { return Ok(checked) };
        checked.effort = Some(match typed.to_lowercase() {
            level if level == "default" => String::new(),
            level if ["", "off", "none"].contains(&&*level) || EFFORTS.contains(&&*level) => level,
            _ => {
                let endpoint = self.route(&cx, asked.model.as_deref(), None).await.map(|it| it.endpoint);
                checked.doubts.extend(judge_effort(typed, &endpoint.unwrap_or_default())?);
                typed.to_owned()
            }
        });
        Ok(checked)
    }

    async fn check_model(
        &self,
        cx: &Cx,
        providers: &Providers<'_>,
        typed: &str,
        checked: &mut CheckedChoice,
    ) -> Result<()> {
        let route = providers.find(Some(typed))?;
        let Route { name, model, endpoint: Endpoint { provider, base_url, .. }, .. } = &route;
        // With no server, a name is a path or the like, which only its adapter can judge.
        let Some(url) = base_url else { return Ok(()) };
        let host = self.config.vendor_at(url);
        let mut own = providers.models_of(provider);
        own.extend(providers.vendors_model(provider));
        let mark = self.checked.join(digest(url, model));
        // A vendor with no address of its own, as Azure, lists models and is asked for deployments.
        let has_deployments =
            host.or(self.config.vendors.get(provider)).is_some_and(|it| it.base_url.is_none());
        if own.contains(&model.as_str())
            || host.is_some_and(|host| catalogue::find(&host.name, model).is_some())
            || providers.find(None).is_ok_and(|default| default.name == *name)
            || has_deployments
            || mark.exists()
        {
            return Ok(());
        }
        let wait = Duration::from_millis(LIST_MS.min(self.config.list_ms));
        let listing = cx.invoke::<Catalog>(&route.adapter, &route.endpoint).into_future();
        let served = timeout(wait, listing).await.unwrap_or(Ok(Vec::new()));
        let is_settled = match served {
            Err(error) if error.code == Code::CANCELLED => return Err(error),
            Ok(served) if served.iter().any(|it| answers_to(it, model)) => true,
            Ok(served) if !served.is_empty() => {
                own.extend(served.iter().map(|it| it.model.trim_start_matches("models/")));
                checked.doubts.push(judge_unlisted(provider, model, typed == name, own)?);
                false
            }
            no_list => {
                let listed = host.into_iter().flat_map(|host| catalogue::models_of(&host.name));
                own.extend_from_slice(&Vec::from_iter(listed));
                let hint = did_you_mean(model, own.iter().filter(|known| is_misspelling(model, known)));
                let text = format!("`{provider}` gave no list of its models, so `{model}` is not checked");
                if !hint.is_empty() {
                    checked.doubts.push(text + &hint);
                    return Ok(());
                }
                checked.unchecked = Some(text + ".");
                // These two come at once and may pass. A server that is slow must not hold up each start.
                !no_list.is_err_and(|error| matches!(error.code, UNREACHABLE | UNAUTHORIZED))
            }
        };
        if is_settled {
            let written = fs::create_dir_all(&self.checked).and_then(|()| fs::write(mark, ""));
            cx.warn_on_error("cannot note that a model was checked", written);
        }
        Ok(())
    }
}

/// A URL may hold a secret, and a name anything. If a release changes the hash, each server is asked once more.
fn digest(url: &str, model: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (url, model).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Servers take more names than they list: with or without a date, `latest`, a variant or the maker.
fn answers_to(served: &Served, model: &str) -> bool {
    fn plain(name: &str) -> &str {
        let name = name.trim_start_matches("models/").trim_end_matches("[1m]").trim_end_matches(":latest");
        undated(name).unwrap_or(name)
    }
    let base = model.rsplit_once(':').map(|(base, _)| base);
    [&served.model].into_iter().chain(&served.aliases).any(|listed| {
        let names = [plain(listed), plain(listed.rsplit('/').next().unwrap_or(listed))];
        names.iter().any(|name| folded(name).eq(folded(plain(model))))
            || base == Some(listed.as_str())
            || WildMatch::new(listed).matches(model)
    })
}

/// Names that differ only in their numbers are other models, such as a newer one.
fn is_misspelling(typed: &str, known: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    letters(typed) != letters(known)
}

/// For a name that its server's list lacks. `PROVIDER/MODEL` is how the user insists, so then only a slip of
/// the hand is refused, and otherwise the answer is a warning.
fn judge_unlisted(provider: &str, model: &str, insists: bool, mut known: Vec<&str>) -> Result<String> {
    known.sort_unstable();
    known.dedup();
    let slip = did_you_mean(model, known.iter().filter(|known| is_misspelling(model, known)));
    let has_it = |name: &&&str| name.to_lowercase().contains(&model.to_lowercase());
    let longer = known.iter().filter(has_it).min_by_key(|name| name.len());
    let hint = match (did_you_mean(model, &known), longer) {
        (hint, _) if !hint.is_empty() => hint,
        (_, Some(name)) => format!("; did you mean `{name}`?"),
        _ if known.len() <= NAMED_MODELS => format!("; it has {}.", known.join(", ")),
        _ => format!("; see `dshd models {provider}`."),
    };
    let remedy = match (slip.is_empty(), insists) {
        (true, true) => {
            return Ok(format!("`{provider}` does not list `{model}`, so a request may fail{hint}"));
        }
        (true, false) => format!("write `{provider}/{model}`"),
        (false, _) => format!("add it to `providers.{provider}.models` in the config of `llm`"),
    };
    Err(Error::new(NO_MODEL, format!("`{provider}` has no model `{model}`{hint} To use it anyway, {remedy}")))
}

/// For a word that is none of the usual levels. A model that is not known may have levels of its own, so for it
/// only a slip of the hand is refused, and otherwise the answer is a warning.
fn judge_effort(typed: &str, endpoint: &Endpoint) -> Result<Option<String>> {
    let mut own = endpoint.reasoning.iter().flat_map(|it| &it.efforts).chain(&endpoint.effort);
    if own.any(|level| level == typed) {
        return Ok(None);
    }
    let is_known = endpoint.reasoning.as_ref().is_some_and(|it| {
        !it.efforts.is_empty() || matches!(it.kind, ReasoningKind::None | ReasoningKind::Budget)
    });
    let (word, levels) = (typed.to_lowercase(), [&["default", "off"][..], &EFFORTS[..]].concat());
    let begun =
        levels.iter().find(|level| word.len() > 1 && level.starts_with(&word) || word.starts_with(**level));
    let hint = match (did_you_mean(typed, &levels), begun) {
        (hint, _) if !hint.is_empty() => hint,
        (_, Some(level)) => format!("; did you mean `{level}`?"),
        _ if is_known => ".".to_owned(),
        _ => {
            return Ok(Some(format!(
                "`{typed}` is no usual effort, so a request may fail. {}.",
                choices(endpoint)
            )));
        }
    };
    Err(Error::invalid(format!("there is no effort `{typed}`{hint} {}", choices(endpoint))))
}

/// Such as `Choose from default, off, low, high`.
pub fn choices(endpoint: &Endpoint) -> String {
    let reasoning = endpoint.reasoning.as_ref();
    let off = reasoning.is_none_or(|it| it.optional || it.kind == ReasoningKind::None).then_some("off");
    let levels = match reasoning.map(|it| &it.efforts).filter(|own| !own.is_empty()) {
        Some(own) => own.iter().map(String::as_str).collect(),
        None => EFFORTS.to_vec(),
    };
    format!("Choose from {}", Vec::from_iter(["default"].into_iter().chain(off).chain(levels)).join(", "))
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::llm::Reasoning;

    use super::*;

    #[test]
    fn a_listed_model_answers_to_its_usual_other_names() {
        for (listed, typed, expected) in [
            ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5", true),
            ("gpt-5.1", "gpt-5.1-2025-11-13", true),
            ("grok-4", "grok-4-latest", true),
            ("qwen3:latest", "qwen3", true),
            ("qwen3:latest", "qwen3:32b", false),
            ("meta/llama", "meta/llama:nitro", true),
            ("Qwen/Qwen3-8B", "qwen3-8b", true),
            ("models/gemini-3", "gemini-3", true),
            ("openai/*", "openai/anything", true),
            ("gpt-5.1", "gpt-5", false),
            ("mock", "模型", false),
        ] {
            assert_eq!(answers_to(&Served::new(listed), typed), expected, "{listed} {typed}");
        }
    }

    #[test]
    fn an_unlisted_name_passes_only_in_full_and_if_it_is_no_slip() {
        for (typed, insists, expected) in [
            (
                "nosuch",
                false,
                "refused: `p` has no model `nosuch`; it has big-4, flash. To use it anyway, write `p/nosuch`",
            ),
            ("nosuch", true, "`p` does not list `nosuch`"),
            (
                "flsah",
                true,
                "refused: `p` has no model `flsah`; did you mean `flash`? To use it anyway, add it",
            ),
            ("big-5", true, "`p` does not list `big-5`, so a request may fail; did you mean `big-4`?"),
            ("fla", false, "refused: `p` has no model `fla`; did you mean `flash`?"),
        ] {
            let judged = judge_unlisted("p", typed, insists, vec!["flash", "big-4"]);
            let text = judged.unwrap_or_else(|error| format!("refused: {}", error.message));
            assert!(text.starts_with(expected), "{text}");
        }
    }

    #[test]
    fn an_unusual_effort_is_refused_unless_the_model_may_have_it() {
        for (typed, efforts, expected) in [
            ("hihg", None, "refused: there is no effort `hihg`; did you mean `high`?"),
            ("med", None, "refused: there is no effort `med`; did you mean `medium`?"),
            ("maximum", None, "refused: there is no effort `maximum`; did you mean `max`?"),
            ("turbo", None, "`turbo` is no usual effort"),
            (
                "turbo",
                Some("low high"),
                "refused: there is no effort `turbo`. Choose from default, low, high",
            ),
            ("turbo", Some("low turbo"), "right"),
        ] {
            let reasoning = efforts.map(|levels: &str| Reasoning {
                kind: ReasoningKind::Effort,
                optional: false,
                efforts: levels.split(' ').map(str::to_owned).collect(),
            });
            let text = match judge_effort(typed, &Endpoint { reasoning, ..Endpoint::default() }) {
                Ok(doubt) => doubt.unwrap_or("right".to_owned()),
                Err(error) => format!("refused: {}", error.message),
            };
            assert!(text.starts_with(expected), "{text}");
        }
    }
}
