//! What can be done about each cause of a failure.

use dshd_sdk::{
    Error,
    api::llm::{Cause, Header, Hints},
};

/// The limit to try if the server does not name its own, and the least that a summary can do with.
const SAFE_OUTPUT: u64 = 4096;
const LEAST_OUTPUT: u64 = 512;

/// The end of an error's message: the cause, and what the user can do.
pub fn remedy_for(cause: Cause) -> &'static str {
    match cause {
        Cause::Balance => {
            "; the account is out of credit: add some or raise its budget, or choose another /model"
        }
        Cause::RateLimit => "; this is a rate limit: wait a while, or choose another /model",
        Cause::Quota => "; the plan's quota is used up: wait until it is renewed, or choose another /model",
        Cause::Allowance => {
            "; the request has more tokens than the plan allows in a minute: raise the plan, or choose another /model"
        }
        Cause::Bytes => {
            "; the request has too many bytes for the server or its proxy: raise that limit, or /compact the history"
        }
        Cause::OutputLimit => {
            "; the limit of output tokens is too high: set a lower `max_tokens` for the model"
        }
        Cause::ImageCount | Cause::BadImage => {
            "; the server refuses the images: /compact the history, or /rewind to before them"
        }
        Cause::Schema => {
            "; the server refuses a tool's definition: disable that tool, or choose another /model"
        }
        Cause::Filter => {
            "; the provider's content filter refused it: /rewind to before that content, or choose another /model"
        }
        Cause::Parameter => {
            "; the server refuses a setting: check /effort, and the model's `body`, `omit` and `options`"
        }
        Cause::Roles | Cause::Reasoning | Cause::Unexplained => {
            "; if this repeats, /compact the history, /rewind to an earlier turn, or choose another /model"
        }
    }
}

/// Changes the header of a side request that was refused. False if no change is left that could help.
pub fn repair_side_request(header: &mut Header, error: &Error) -> bool {
    let (hints, before) = (Hints::of(error), header.clone());
    match hints.cause {
        Some(Cause::Roles) => {
            let repairs = header.repairs.get_or_insert_default();
            repairs.without_system = std::mem::replace(&mut repairs.strict_roles, true);
        }
        Some(Cause::Reasoning) => header.repairs.get_or_insert_default().without_reasoning = true,
        Some(Cause::Schema) => header.repairs.get_or_insert_default().plain_schemas = true,
        cause => {
            let limit = hints.max_tokens.or((cause == Some(Cause::OutputLimit)).then_some(SAFE_OUTPUT));
            // Each step is a large one, so that there are few.
            let is_step = |limit: &u64| header.max_tokens.is_none_or(|old| *limit <= old / 4 * 3);
            header.limit_output(limit.filter(|limit| *limit >= LEAST_OUTPUT).filter(is_step));
        }
    }
    *header != before
}
