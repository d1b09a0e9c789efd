//! Write a plugin for dshd. This one gives the model a tool:
//!
//! ```no_run
//! use dshd_sdk::{Result, tool};
//!
//! /// Count the words in a text.
//! #[tool(read_only)]
//! async fn count_words(text: String) -> Result<usize> {
//!     Ok(text.split_whitespace().count())
//! }
//!
//! dshd_sdk::main!(count_words);
//! ```
//!
//! A plugin with config or state implements [`Plugin`]. Handlers reach other plugins through [`Cx`].
//!
//! A plugin runs on one thread, so its state needs no locks. A handler that blocks stops the others,
//! and the daemon kills a plugin that stops answering: give long work to `spawn_blocking`.

mod activation;
mod call;
pub mod client;
mod cx;
mod declare;
mod events;
mod fold;
mod plugin;
mod rewindable;
mod runtime;
mod spool;
mod tools;
#[doc(hidden)]
pub mod utf8;

pub use activation::{Added, draining, effect, spawn};
pub use call::Call;
pub use client::Connection;
pub use cx::{Cx, Offered};
pub use declare::{Declare, ListenerOptions};
pub use dshd_api as api;
pub use dshd_api::tools::{ResultFormat, Role, ToolKind};
pub use dshd_protocol::{
    Code, Context, Data, Error, Event, Json, Method, Point, Result, contracts, did_you_mean, home, kernel,
    manifest, open_files, peer::Cancellation, saved, socket, wire,
};
pub use dshd_sdk_macros::{listener, tool};
pub use events::Next;
pub use fold::{Fold, Handlers};
pub use plugin::{Definition, NoConfig, Plugin};
pub use rewindable::Rewindable;
pub use spool::Spool;
pub use tools::{Shown, ToolOptions, ToolReturn};

/// Writes `fn main` for a plugin: `main!(tool, listener, ...)`, or `main!(impl Type)` for a [`Plugin`].
///
/// The first form may start with the services that it calls: `main!(inject = ["fs"], tool)`.
#[macro_export]
macro_rules! main {
    (impl $plugin:ty) => {
        fn main() -> ::std::process::ExitCode {
            $crate::Definition::of::<$plugin>().main(env!("CARGO_PKG_NAME"))
        }
    };
    (inject = [$($service:literal),* $(,)?], $($item:path),+ $(,)?) => {
        struct Stateless;

        impl $crate::Plugin for Stateless {
            type Config = $crate::NoConfig;

            fn declare(declare: &mut $crate::Declare<Self>) {
                declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().inject(&[$($service),*])$(.add($item))+;
            }

            async fn initialize(_: Self::Config, _: $crate::kernel::Initialize) -> $crate::Result<Self> {
                Ok(Self)
            }
        }

        $crate::main!(impl Stateless);
    };
    ($($item:path),+ $(,)?) => {
        $crate::main!(inject = [], $($item),+);
    };
}
