//! Permission rules such as `Bash(git *)`.

mod bash;
mod paths;
mod rule;
#[cfg(test)]
mod tests;

pub use rule::{Purpose, Translated, split, translate};
