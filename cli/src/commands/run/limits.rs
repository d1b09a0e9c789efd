//! The flags that become the terms of the run's input. The daemon enforces them.

use std::time::Duration;

use dshd_budget::Schema;
use dshd_sdk::{
    Code, Context, Error, Result,
    api::terms::{NO_PRICE, Terms},
    client::Owner,
};
use serde_json::Value;

use crate::values::{self, WRONG_FLAG};

#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
pub struct Limits {
    /// Stop after this many steps, those of subagents too
    #[arg(long, alias = "max-turns", value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = values::count)]
    max_steps: Option<u32>,
    /// Stop once this much is spent, subagents included
    #[arg(long, alias = "max-budget-usd", value_name = "USD", allow_negative_numbers = true)]
    #[arg(value_parser = values::amount)]
    pub max_cost: Option<f64>,
    /// Stop after this long, such as 90s, 10m or 1h30m
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub timeout: Option<Duration>,
    /// A JSON Schema. The answer is one JSON value that fits it, or the run fails
    #[arg(long, alias = "json-schema", value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    #[arg(value_parser = values::path(schema))]
    pub output_schema: Option<Value>,
}

impl Limits {
    /// Tells whether there are any.
    pub async fn bind(&self, owner: &Owner, has_command: bool) -> Result<bool> {
        let terms = Terms {
            max_steps: self.max_steps,
            max_cost: self.max_cost,
            timeout_ms: self.timeout.map(|limit| u64::try_from(limit.as_millis()).unwrap_or(u64::MAX)),
            output_schema: self.output_schema.clone(),
        };
        if terms.is_empty() {
            return Ok(false);
        }
        match owner.set_terms(terms, has_command).await {
            Err(error) if error.code == NO_PRICE => Err(Error::new(WRONG_FLAG, format!("--max-cost: {error}"))),
            Err(error) if error.code == Code::UNKNOWN_METHOD => Err(error).context(
                "limits and schemas need the plugin `budget`; enable it, or restart a service of an older release",
            ),
            set => set.map(|()| true),
        }
    }
}

/// A file, or the schema itself.
fn schema(path: std::path::PathBuf) -> Result<Value> {
    let text = match path.to_str().filter(|text| text.trim_start().starts_with('{')) {
        Some(text) => text.to_owned(),
        None => values::text_of_file(path)?,
    };
    let schema = serde_json::from_str(&text).context("it is not JSON")?;
    Schema::new(&schema).map(|_| schema)
}
