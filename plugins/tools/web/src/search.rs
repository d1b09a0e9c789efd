//! `web_search`, on top of the `searchers` point.

use dshd_sdk::{
    Code, Context, Cx, Error, Result, Shown, ToolKind,
    api::web::{Searcher, WebHit, WebQuery},
    did_you_mean, tool, wire,
};
use futures_util::future::join_all;

use crate::{Web, brief, require_network};

#[wire]
pub struct Searched {
    query: String,
    hits: Vec<WebHit>,
    /// Why this query failed, when another did not.
    error: Option<String>,
}

impl Web {
    /// Search the web. Gives titles, URLs and snippets.
    #[tool(
        kind = ToolKind::Search, heading = &["queries"],
        read_only, category = "web", timeout_ms = 0, error = Code::FORBIDDEN, error = Code::UNAVAILABLE
    )]
    pub(crate) async fn web_search(&self, cx: Cx, queries: Vec<String>) -> Result<Shown<Vec<Searched>>> {
        require_network(&cx).await?;
        let most = self.config.max_queries;
        if !(1..=most).contains(&queries.len()) || queries.iter().any(|query| query.trim().is_empty()) {
            return Err(Error::invalid(format!("give from 1 to {most} queries, none of them blank")));
        }
        let searchers = self.searchers(&cx).await?;
        let outcomes =
            join_all(queries.iter().map(|query| self.in_time(self.search(&cx, &searchers, query)))).await;
        if let (Err(error), true) = (&outcomes[0], outcomes.iter().all(Result::is_err)) {
            return Err(error.clone());
        }
        let searched = queries.into_iter().zip(outcomes).map(|(query, outcome)| match outcome {
            Ok(hits) => Searched { query, hits, error: None },
            Err(error) => Searched { query, hits: Vec::new(), error: Some(error.message) },
        });
        let searched: Vec<Searched> = searched.collect();
        let text = searched.iter().map(describe).collect::<Vec<_>>().join("\n\n");
        Ok(Shown::new(searched, text))
    }

    /// One that the user has added is meant to be used, so later entries come first.
    async fn searchers(&self, cx: &Cx) -> Result<Vec<String>> {
        let all: Vec<String> =
            cx.contributions::<Searcher>().await?.into_iter().rev().map(|item| item.name).collect();
        match &self.config.searcher {
            None => Ok(all),
            Some(name) if all.contains(name) => Ok(vec![name.clone()]),
            Some(name) => Err(Error::new(
                Code::UNAVAILABLE,
                format!(
                    "the config of `tool-web` names the searcher `{name}`, and there is none{}",
                    did_you_mean(name, &all)
                ),
            )),
        }
    }

    /// A provider that fails is not replaced by another, which the user may not want to see their queries.
    async fn search(&self, cx: &Cx, searchers: &[String], query: &str) -> Result<Vec<WebHit>> {
        let limit = self.config.max_hits;
        let chars = if cx.wants_whole() { usize::MAX } else { self.config.max_snippet_chars };
        let mut remedies = String::new();
        for name in searchers {
            match cx.invoke::<Searcher>(name, &WebQuery { query: query.trim().to_owned(), limit }).await {
                Err(error) if error.code == Code::UNAVAILABLE => remedies += &format!("\n{name}: {error}"),
                answer => {
                    let hits = answer.context(format_args!("the search with {name} failed"))?;
                    let trim = |hit: WebHit| WebHit {
                        title: brief(&hit.title, chars),
                        snippet: hit.snippet.map(|text| brief(&text, chars)).filter(|text| !text.is_empty()),
                        date: hit.date.filter(|date| !date.is_empty()),
                        ..hit
                    };
                    return Ok(hits.into_iter().take(limit).map(trim).collect());
                }
            }
        }
        let message = format!("no search provider is set up. The user can set one up:{remedies}");
        Err(Error::new(Code::UNAVAILABLE, message))
    }
}

fn describe(Searched { query, hits, error }: &Searched) -> String {
    let mut lines = vec![format!("## {query}")];
    for WebHit { title, url, snippet, date } in hits {
        lines.push(format!(
            "- [{title}]({url}){}",
            date.as_ref().map(|date| format!(" ({date})")).unwrap_or_default()
        ));
        lines.extend(snippet.iter().map(|snippet| format!("  {snippet}")));
    }
    lines.extend(hits.is_empty().then(|| error.clone().unwrap_or_else(|| "Nothing was found.".to_owned())));
    lines.join("\n")
}
