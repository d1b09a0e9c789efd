//! What MCP servers ask of the user.

use dshd_protocol::{contracts, wire};
use serde_json::{Map, Value};

contracts! {
    event(Waterfall) "mcp/elicitation": Elicitation => Elicited;
}

/// What `/mcp` says in a session that has no server.
#[doc(hidden)]
pub const NO_SERVERS: &str = "This session has no MCP server.\nAdd one in a shell:\n  \
    dshd mcp add NAME -- COMMAND\n  dshd mcp add NAME URL\nA project's own need `dshd trust`.";

/// A server asks for input during a call of this scope. The emitter's own action asks the user. If the event
/// fails, the request is declined.
#[wire(public)]
pub struct Elicitation {
    pub server: String,
    /// The params of MCP's `elicitation/create`.
    pub request: Value,
}

#[wire(public)]
pub struct Elicited {
    pub action: ElicitAction,
    /// The form's values, if it is accepted.
    pub content: Option<Map<String, Value>>,
}

#[wire(public)]
#[derive(Copy, Eq, PartialOrd, Ord)]
pub enum ElicitAction {
    Accept,
    Cancel,
    Decline,
}
