//! The `clientTools` service, through which a client gives a session tools that run in the client's process.

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;

use crate::tools::{Invocation, Output, Tool};

contracts! {
    method "clientTools.provide": ProvideTools => (), streams ToolRequest;
    method(idempotent) "clientTools.finish": FinishCall => ();
}

/// Gives the session these tools for as long as the call is open. Open the session with the entry
/// `client-tools` in its settings, and call in its scope. After an interruption, call again. While another
/// client provides tools there, the error is `CONFLICT`.
#[wire(public)]
pub struct ProvideTools {
    pub tools: IndexMap<String, Tool>,
}

#[wire(public)]
#[serde(tag = "type")]
pub enum ToolRequest {
    /// The session has the tools. This comes first.
    Ready,
    /// The call has passed policy. Run it, and give its output to `clientTools.finish`.
    Call { id: String, name: String, invocation: Invocation },
    /// Nobody waits for that call any longer.
    Cancel { id: String },
}

/// Gives the output of a call. It does nothing if the call has ended.
#[wire(public)]
pub struct FinishCall {
    pub id: String,
    pub output: Output,
}
