//! What a server says of its own model.

use dshd_sdk::{Cx, Result};

use crate::{Environment, Llm, providers::Route};

impl Llm {
    /// The route for a model's name, or for the default model.
    pub(crate) async fn route(&self, cx: &Cx, name: Option<&str>, env: Option<Environment>) -> Result<Route> {
        self.providers(cx, env).await?.find(name)
    }
}
