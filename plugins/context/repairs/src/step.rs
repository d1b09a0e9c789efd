//! One change of a request: how it is made, and how the user is told of it.

use std::fmt::{self, Display};

use dshd_sdk::wire;

use crate::history::{BAD_IMAGE, OLD_IMAGE, Request};

#[wire]
pub enum Step {
    /// The refusal may have been a passing fault, which any other guess would get the credit for.
    Unchanged,
    /// So many of them.
    WithoutOldestImages(usize),
    /// By their indexes among the request's images.
    WithoutImages(Vec<usize>),
    PlainSchemas,
    WithoutTools(Vec<String>),
    StrictRoles,
    /// With strict roles too, since a chat template that has no system role wants those.
    WithoutSystem,
    WithoutReasoning,
    /// Some servers refuse a call that has lost its reasoning.
    WithReasoning,
    /// For as long as the model is used.
    OutputLimit(u64),
    /// For this turn, since it follows from the size of the prompt or from the balance.
    TurnLimit(u64),
}

impl Step {
    pub fn apply(&self, request: &mut Request, turn_limit: &mut Option<u64>) {
        let mut repairs = request.header.repairs.clone().unwrap_or_default();
        match self {
            Self::Unchanged => return,
            Self::WithoutOldestImages(count) => {
                return request.leave_out_images(OLD_IMAGE, |index| index < *count);
            }
            Self::WithoutImages(indexes) => {
                return request.leave_out_images(BAD_IMAGE, |index| indexes.contains(&index));
            }
            Self::TurnLimit(tokens) => {
                *turn_limit = Some(*tokens);
                return request.header.limit_output(*turn_limit);
            }
            Self::PlainSchemas => repairs.plain_schemas = true,
            Self::WithoutTools(names) => repairs.without_tools.extend(names.iter().cloned()),
            Self::StrictRoles => repairs.strict_roles = true,
            Self::WithoutSystem => (repairs.without_system, repairs.strict_roles) = (true, true),
            Self::WithoutReasoning => repairs.without_reasoning = true,
            Self::WithReasoning => repairs.without_reasoning = false,
            Self::OutputLimit(tokens) => repairs.output_limit = Some(*tokens),
        }
        request.header.repair(repairs);
    }
}

/// It follows the words "Trying again".
impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unchanged => write!(f, "with no change"),
            Self::WithoutOldestImages(1) => write!(f, "without the oldest image"),
            Self::WithoutOldestImages(count) => write!(f, "without the {count} oldest images"),
            Self::WithoutImages(indexes) => match indexes[..] {
                [index] => write!(f, "without image {} of the history", index + 1),
                _ => write!(f, "without {} of the images", indexes.len()),
            },
            Self::PlainSchemas => write!(f, "with the tools' schemas in a plainer form"),
            Self::WithoutTools(names) => {
                write!(
                    f,
                    "without `{}`, which this model then cannot use in this session",
                    names.join("`, `")
                )
            }
            Self::StrictRoles => write!(f, "with the user and the model taking strict turns"),
            Self::WithoutSystem => write!(f, "with the system prompt as a message of the user"),
            Self::WithoutReasoning => write!(f, "without the model's earlier reasoning"),
            Self::WithReasoning => write!(f, "with the model's earlier reasoning"),
            Self::OutputLimit(tokens) => write!(f, "with a limit of {tokens} output tokens"),
            Self::TurnLimit(tokens) => write!(f, "with a limit of {tokens} output tokens for this turn"),
        }
    }
}
