//! The `terms` service: limits on the work that comes of one input, and a schema for its answer.

use dshd_protocol::{Code, contracts, wire};
use serde_json::Value;

use crate::log::LogEvent;

contracts! {
    method(idempotent) "terms.set": SetTerms => ();
}

/// `maxCost` was given for a model whose price is not known.
pub const NO_PRICE: Code = Code(1900);

/// Binds an input to terms. Call it for an open session, and send the input only once this has succeeded.
/// Wrong terms fail with `INVALID_PARAMS` or `NO_PRICE`. A later call for the same input replaces them.
///
/// They hold for the turn that takes the input, the subagents that this starts at any depth, and the turns
/// that their reports start. Other input in the session is not bound.
///
/// Also the data of the log's `terms/set`.
#[wire(public)]
#[derive(Default)]
pub struct SetTerms {
    pub session: String,
    /// The `key` that the input will be sent with.
    pub input: String,
    pub terms: Terms,
    /// As `agents.open` answered: the limits also hold for what the log has unfinished.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
    /// The process of a caller that runs a slash command first. While that lives and no turn has started, the
    /// limits also hold for the work outside turns.
    pub pid: Option<u32>,
}

#[wire(public)]
#[derive(Default)]
pub struct Terms {
    /// The most steps, those of subagents too.
    pub max_steps: Option<u32>,
    /// No request is sent once this much is spent, in the currency of the models' prices. None goes to a model
    /// that has no price.
    pub max_cost: Option<f64>,
    /// Counted from `terms.set`. Then the turn and its subagents are cancelled, with their commands.
    pub timeout_ms: Option<u64>,
    /// A JSON Schema. The `reply` of each turn that completes is the text of one JSON value that fits it. After
    /// a miss the model is asked again, 3 times at most, and then the turn fails.
    pub output_schema: Option<Value>,
}

impl Terms {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The data of the log's `terms/reached`: a term has ended the work of an input. It is in the log of the input's
/// session, ahead of the `turn/end`, which says `cancelled` after a time-out and otherwise `failed`.
#[wire(public)]
pub struct TermReached {
    pub input: String,
    pub term: Term,
    /// For the user.
    pub message: String,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum Term {
    MaxSteps,
    MaxCost,
    Timeout,
    OutputSchema,
}

impl LogEvent for SetTerms {
    const TYPE: &str = "terms/set";
}

impl LogEvent for TermReached {
    const TYPE: &str = "terms/reached";

    fn key(&self) -> Option<String> {
        Some(format!("terms-reached:{}", self.input))
    }
}
