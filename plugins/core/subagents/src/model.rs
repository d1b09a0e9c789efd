//! Finds the model that a profile or an alias asks for, among those that the user can reach.

use dshd_sdk::{
    Cx, Result,
    api::{
        llm::{GetEndpoint, ListModels, Resolve},
        log::Notice,
        sessions::{Append, GetState},
        subagents::FindModel,
    },
};
use wildmatch::WildMatch;

use crate::{Config, Subagents, parent::Parent};

const INHERIT: &str = "inherit";

const ALIASES: [(&str, &str); 5] = [
    ("haiku", "*claude*haiku*"),
    ("sonnet", "*claude*sonnet*"),
    ("opus", "*claude*opus*"),
    ("fable", "*claude*fable*"),
    (INHERIT, INHERIT),
];

impl Config {
    pub(crate) fn alias(&self, name: &str) -> Option<&str> {
        let own = self.models.iter().map(|(alias, model)| (alias.as_str(), model.as_str()));
        own.chain(ALIASES).find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map(|(_, model)| model)
    }
}

impl Subagents {
    pub(crate) async fn find_model(&'static self, cx: Cx, asked: FindModel) -> Result<Option<String>> {
        self.model_for(&cx, &*self.caller(&cx).await?, &asked.name).await
    }

    /// `None` for the parent's model. The user is told if it is not the one that was asked for.
    pub(crate) async fn model_for(&self, cx: &Cx, parent: &Parent, wished: &str) -> Result<Option<String>> {
        let pattern = match self.config.alias(wished) {
            Some(INHERIT) => return Ok(None),
            Some(model) if !model.contains('*') => return Ok(Some(model.to_owned())),
            alias => alias.unwrap_or(wished),
        };
        let setting = cx.call(GetState { session: parent.session.clone() }).await?.settings.model;
        let own = cx.call(Resolve { model: setting, env: None }).await?.name;
        if best(pattern, [own.as_str()]).is_some() {
            return Ok(None);
        }
        let key = (own.clone(), pattern.to_owned());
        if let Some(known) = parent.models.borrow().get(&key) {
            return Ok(Some(known.clone()));
        }
        // A gateway may have a model of the alias's own name.
        let found = search(cx, provider_of(&own), [pattern, wished]).await;
        let setting = format!("To choose, set `models.{wished}` in the config of `{}`.", self.id);
        let text = match &found {
            Some(model) => format!("Subagents that ask for the model `{wished}` use {model}. {setting}"),
            None => format!(
                "Subagents that ask for the model `{wished}` use {own}, because this session has no such model. {setting}"
            ),
        };
        cx.call(Append::new(&parent.session, [Notice::once(text)])).await?;
        parent.models.borrow_mut().insert(key, found.clone().unwrap_or(own));
        Ok(found)
    }
}

/// The session's provider comes first. The work of a session with a local model stays on this machine.
async fn search(cx: &Cx, provider: &str, patterns: [&str; 2]) -> Option<String> {
    let among = async |provider: Option<String>| {
        let listings = cx.call(ListModels { provider, env: None }).await.ok()?;
        let mut pairs =
            listings.iter().flat_map(|listing| patterns.map(|pattern| (pattern, &listing.models)));
        pairs
            .find_map(|(pattern, models)| best(pattern, models.iter().map(|it| &*it.name)))
            .map(str::to_owned)
    };
    if let Some(found) = among(Some(provider.to_owned())).await {
        return Some(found);
    }
    let url = cx.call(GetEndpoint { provider: provider.to_owned() }).await.ok()?.base_url?;
    // Hosted providers use TLS, and servers on this machine or its network seldom do.
    let is_hosted = url
        .strip_prefix("https://")
        .is_some_and(|host| !["localhost", "127.", "[::1]"].iter().any(|local| host.starts_with(local)));
    if is_hosted { among(None).await } else { None }
}

fn provider_of(model: &str) -> &str {
    model.split('/').next().unwrap_or_default()
}

/// The newest of the names that match, with or without their provider and their date.
fn best<'a>(pattern: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Providers spell one model as `opus-4.5` and as `opus-4-5`.
    let fold = |name: &str| name.to_lowercase().replace('.', "-");
    let pattern = fold(pattern);
    let forms = [pattern.clone(), format!("*/{pattern}"), format!("*/{pattern}-20??????")];
    let forms = forms.map(|form| WildMatch::new(&form));
    let rank = |name: &&str| {
        let numbers = name.rsplit('/').next().unwrap_or_default().split(|it: char| !it.is_ascii_digit());
        let version: Vec<u8> = numbers.filter_map(|number| number.parse().ok()).collect();
        // A variant such as `:batch` comes last.
        (!name.contains(':'), version, std::cmp::Reverse(name.len()))
    };
    names.into_iter().filter(|name| forms.iter().any(|form| form.matches(&fold(name)))).max_by_key(rank)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_model_that_matches_is_chosen() {
        let names = [
            "a/claude-3-5-haiku-20241022",
            "a/claude-haiku-4-5-20251001",
            "a/claude-haiku-4-5",
            "r/maker/claude-opus-4.5",
            "r/maker/claude-opus-4.10",
            "r/maker/claude-opus-5:batch",
        ];
        for (pattern, expected) in [
            ("*claude*haiku*", Some(names[2])),
            ("*claude*opus*", Some(names[4])),
            ("claude-opus-4-5", Some(names[3])),
            ("claude-3-5-haiku", Some(names[0])),
            ("a/Claude-Haiku-4-5", Some(names[2])),
            ("claude-opus-4", None),
        ] {
            assert_eq!(best(pattern, names), expected, "{pattern}");
        }
    }
}
