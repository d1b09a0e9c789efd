//! The `skills` point, for skills that come with a plugin.

use dshd_protocol::{contracts, wire};

contracts! {
    point(()) "skills": Skill => ();
}

/// Instructions that the model loads when it needs them. It has no handler. A skill in a file wins
/// over one of the same name here.
#[wire(public)]
pub struct Skill {
    /// When to use it. The model sees this up front.
    pub description: String,
    pub text: String,
}
